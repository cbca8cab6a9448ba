#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "model/text.h"
#include "replicators/postgres/align.h"
#include "replicators/postgres/feed.h"
#include "replicators/postgres/slot.h"
#include "replicators/postgres/types.h"

enum { BOOL = 16, INT8 = 20, INT2 = 21, INT4 = 23, TEXT = 25, FLOAT4 = 700, FLOAT8 = 701, VARCHAR = 1043 };
enum { DATE = 1082, TIME = 1083, TIMESTAMP = 1114, TIMESTAMPTZ = 1184, INTERVAL = 1186, NUMERIC = 1700 };
enum { UUID = 2950, JSONB = 3802 };

#define DIGITS(precision, scale) (((precision) << 16 | ((scale)&0x7ff)) + 4)

/* Spaces are ignored. The memory is exactly as large as the bytes, so that a sanitizer sees any overrun. */
static GBytes *unhex(const char *hex) {
    g_auto(SeamBuffer) bytes = {0};
    for (; *hex; hex += *hex == ' ' ? 1 : 2)
        if (*hex != ' ')
            seam_buffer_byte(&bytes, g_ascii_xdigit_value(hex[0]) << 4 | g_ascii_xdigit_value(hex[1]));
    return g_bytes_new(bytes.data, bytes.size);
}

/* The canonical text of a binary value, or NULL if it is refused. */
static char *decoded(uint32_t oid, int modifier, SeamBytes wire) {
    SeamColumn column = {0};
    assert_true(seam_postgres_map_type(&column, oid, modifier));
    g_auto(SeamArena) arena = {0};
    SeamValue value;
    return seam_postgres_decode(&column, oid, true, wire, &arena, &value) ? seam_value_text(&column, &value) : NULL;
}

static void test_type_modifiers(G_GNUC_UNUSED void **state) {
    static const struct {
        uint32_t oid;
        int modifier;
        SeamType type;
        int precision, scale;
    } cases[] = {
        {VARCHAR, 24, SEAM_TYPE_TEXT, 20, 0},
        {VARCHAR, -1, SEAM_TYPE_TEXT, 0, 0},
        {NUMERIC, -1, SEAM_TYPE_NUMERIC, 0, 0},
        {NUMERIC, DIGITS(38, 38), SEAM_TYPE_DECIMAL, 38, 38},
        {NUMERIC, DIGITS(39, 2), SEAM_TYPE_NUMERIC, 39, 2},
        {NUMERIC, DIGITS(3, -2), SEAM_TYPE_NUMERIC, 0, 0},
        {NUMERIC, DIGITS(2, 5), SEAM_TYPE_NUMERIC, 0, 0},
        {TIMESTAMP, -1, SEAM_TYPE_TIMESTAMP, 0, 6},
        {TIME, 0, SEAM_TYPE_TIME, 0, 0},
        {INTERVAL, 0x7fff0003, SEAM_TYPE_INTERVAL, 0, 3},
        {INTERVAL, 0x0004ffff, SEAM_TYPE_INTERVAL, 0, 6},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        SeamColumn column = {0};
        if (!seam_postgres_map_type(&column, cases[i].oid, cases[i].modifier) || column.type != cases[i].type ||
            column.precision != cases[i].precision || column.scale != cases[i].scale)
            fail_msg("row %zu: %s(%d, %d)", i, seam_type_name(column.type), column.precision, column.scale);
    }
    assert_false(seam_postgres_map_type(&(SeamColumn){0}, 1007, -1));
}

static void test_binary_values(G_GNUC_UNUSED void **state) {
    static const struct {
        uint32_t oid;
        int modifier;
        const char *hex, *text;
    } cases[] = {
        {BOOL, -1, "01", "true"},
        {INT2, -1, "8000", "-32768"},
        {INT4, -1, "ffffffff", "-1"},
        {INT4, -1, "ffffff", NULL},
        {INT4, -1, "ffffffff00", NULL},
        {INT8, -1, "7fffffffffffffff", "9223372036854775807"},
        {FLOAT4, -1, "3dcccccd", "0.1"},
        {FLOAT8, -1, "8000000000000000", "-0"},
        {NUMERIC, -1, "0000 0000 0000 0000", "0"},
        {NUMERIC, -1, "0002 0000 0000 0003 0001 1388", "1.500"},
        {NUMERIC, -1, "0001 fffe 4000 0005 03e8", "-0.00001"},
        {NUMERIC, -1, "0001 0002 0000 0000 000c", "1200000000"},
        {NUMERIC, -1, "0000 0000 f000 0020", "-Infinity"},
        {NUMERIC, -1, "0002 0000 0000 0000 0001", NULL},
        {NUMERIC, DIGITS(12, 2), "0000 0000 c000 0000", "NaN"},
        {NUMERIC, DIGITS(12, 2), "0001 ffff 4000 0002 0064", "-0.01"},
        {NUMERIC, DIGITS(12, 2), "0001 7fff 0000 0002 0064", NULL},
        {DATE, -1, "00000000", "2000-01-01"},
        {DATE, -1, "80000000", "-infinity"},
        {TIME, -1, "000000141dd76000", "24:00:00"},
        {TIMESTAMP, -1, "ffffffffffffffff", "1999-12-31 23:59:59.999999"},
        {TIMESTAMP, -1, "7fffff5bb3b29fff", "294276-12-31 23:59:59.999999"},
        {TIMESTAMPTZ, -1, "7fffffffffffffff", "infinity"},
        {INTERVAL, -1, "00000000000f4240 fffffffe 0000000d", "1 year 1 mon -2 days +00:00:01"},
        {UUID, -1, "0123456789abcdef0123456789abcdef", "01234567-89ab-cdef-0123-456789abcdef"},
        {JSONB, -1, "01 7b7d", "{}"},
        {JSONB, -1, "02 7b7d", NULL},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GBytes) wire = unhex(cases[i].hex);
        SeamBytes bytes = {g_bytes_get_data(wire, NULL), g_bytes_get_size(wire)};
        g_autofree char *text = decoded(cases[i].oid, cases[i].modifier, bytes);
        if (g_strcmp0(text, cases[i].text) != 0)
            fail_msg("%s: got %s", cases[i].hex, text ? text : "a refusal");
    }
}

/* Any digits, cut into groups of four from the point, come back as they were, with or without a declared precision. */
static void test_numeric_round_trip(G_GNUC_UNUSED void **state) {
    g_autoptr(GRand) random = g_rand_new_with_seed(7);
    for (int round = 0; round < 5000; round++) {
        int whole = g_rand_int_range(random, 1, 39), scale = g_rand_int_range(random, 0, 39 - whole);
        int weight = (whole - 1) / 4, groups[20] = {0}, count = weight + 1 + (scale + 3) / 4;
        bool negative = g_rand_boolean(random);
        g_autoptr(GString) text = g_string_new(negative ? "-" : "");
        for (int i = 0; i < whole + scale; i++) {
            static const int powers[] = {1000, 100, 10, 1};
            int digit = i && g_rand_boolean(random) ? 0 : g_rand_int_range(random, 1, 10);
            int place = 4 * (weight + 1) - whole + i;
            g_string_append_printf(text, "%s%d", i == whole ? "." : "", digit);
            groups[place / 4] += digit * powers[place % 4];
        }
        while (count > 1 && !groups[count - 1])
            count--;
        g_auto(SeamBuffer) wire = {0};
        const int header[] = {count, weight, negative ? 0x4000 : 0, scale};
        for (int i = 0; i < 4 + count; i++)
            seam_buffer_append(&wire, &(uint16_t){g_htons(i < 4 ? header[i] : groups[i - 4])}, 2);
        g_autofree char *unlimited = decoded(NUMERIC, -1, seam_buffer_bytes(&wire));
        g_autofree char *declared = decoded(NUMERIC, DIGITS(whole + scale, scale), seam_buffer_bytes(&wire));
        assert_string_equal(unlimited, text->str);
        assert_string_equal(declared, text->str);
    }
}

/* A column for each letter of `names`, numbered by its place; a dot is a dropped one. */
static SeamTable *table_of(const char *names) {
    SeamTable *table = seam_table_new("postgres", "public", "t");
    table->notes = json_pack("{s:i}", "attributes", (int)strlen(names));
    for (int i = 0; names[i]; i++)
        if (names[i] != '.')
            seam_table_add_column(table, (char[]){names[i], '\0'}, SEAM_TYPE_TEXT)->notes =
                json_pack("{s:i, s:i}", "number", i + 1, "type", TEXT);
    return table;
}

static void print_row(GString *out, const SeamTable *table, const SeamValue *row) {
    for (int i = 0; row && i < table->column_count; i++) {
        g_autofree char *text = seam_value_text(&table->columns[i], &row[i]);
        g_string_append(out, text ? text : row[i].kind == SEAM_VALUE_NULL ? "-" : "*");
    }
}

/* As "before>after", with - for NULL and * for what was not sent; NULL if the first `size` bytes are refused. */
static char *row_of(GBytes *wire, size_t size, bool partitioned) {
    g_autoptr(SeamTable) table = table_of("abc");
    SeamLayout layout = {table, 2, (struct SeamField[]){{0, TEXT}, {2, TEXT}}, partitioned};
    g_autofree void *bytes = g_memdup2(g_bytes_get_data(wire, NULL), size);
    SeamReader message = seam_reader_of(bytes, size);
    g_auto(SeamArena) arena = {0};
    SeamValue *before, *after;
    if (!seam_pgoutput_row(&message, &layout, &arena, &before, &after))
        return NULL;
    GString *out = g_string_new(NULL);
    print_row(out, table, before);
    print_row(g_string_append_c(out, '>'), table, after);
    return g_string_free(out, FALSE);
}

static void test_rows(G_GNUC_UNUSED void **state) {
    static const struct {
        const char *name, *hex, *row;
        bool partitioned;
    } cases[] = {
        {"insert", "4e 0002 74 00000001 78 6e", ">x*-"},
        {"large value untouched", "4e 0002 62 00000001 78 75", ">x**"},
        {"key change", "4b 0002 74 00000001 78 6e 4e 0002 74 00000001 79 6e", "x**>y*-"},
        {"whole old row", "4f 0002 74 00000001 78 6e", "x*->"},
        {"a partition's old row", "4f 0002 74 00000001 78 6e", "x**>", true},
        {"too few columns", "4e 0001 6e", NULL},
        {"unknown form", "4e 0002 6e 7a", NULL},
        {"size past the end", "4e 0002 6e 74 ffffffff 78", NULL},
        {"bytes left over", "4e 0002 6e 6e 6e", NULL},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GBytes) wire = unhex(cases[i].hex);
        g_autofree char *row = row_of(wire, g_bytes_get_size(wire), cases[i].partitioned);
        if (g_strcmp0(row, cases[i].row) != 0)
            fail_msg("%s: got %s", cases[i].name, row ? row : "a refusal");
        for (size_t size = 0; row && size < g_bytes_get_size(wire); size++) {
            g_autofree char *cut = row_of(wire, size, false);
            if (cut && !g_str_has_suffix(cut, ">"))
                fail_msg("%s: %zu bytes gave %s", cases[i].name, size, cut);
        }
    }
}

static void test_relation(G_GNUC_UNUSED void **state) {
    g_autoptr(GBytes) wire = unhex("00004001 7300 7400 64 0002 01 696400 00000017 ffffffff 00 7600 00000413 00000018");
    for (size_t size = 1; size <= g_bytes_get_size(wire); size++) {
        g_autofree void *bytes = g_memdup2(g_bytes_get_data(wire, NULL), size);
        SeamReader message = seam_reader_of(bytes, size);
        g_autofree SeamRelation *relation = seam_pgoutput_relation(&message);
        assert_int_equal(relation != NULL, size == g_bytes_get_size(wire));
        if (!relation)
            continue;
        const SeamRelationColumn *columns = relation->columns;
        assert_true(relation->oid == 16385 && relation->count == 2 && !relation->full_identity);
        assert_true(columns[0].key && columns[0].type == INT4 && columns[0].modifier == -1);
        assert_true(!columns[1].key && columns[1].type == VARCHAR && columns[1].modifier == 24);
        assert_string_equal(columns[0].name, "id");
        assert_string_equal(columns[1].name, "v");
    }
}

static void test_align(G_GNUC_UNUSED void **state) {
    static const struct {
        const char *name, *known, *sent, *current, *numbers;
    } cases[] = {
        {"added", "ab", "abc", "abc", "123"},
        {"added, with more to come", "ab", "abc", "abcd", "123"},
        {"dropped", "abc", "ac", "a.c", "13"},
        {"to be dropped", "ab", "abc", "a.c", "123"},
        {"renamed", "ab", "ax", "ax", "12"},
        {"renamed twice", "ab", "ax", "ay", "12"},
        {"names traded", "abc", "acb", "acb", "123"},
        {"replaced", "ab", "ax", "a.x", "13"},
        {"dropped and added again", "abc", "acb", "a.cb", "134"},
        {"added and dropped since", "ab", "abx", "ab.", "123"},
        {"added after one that came and went", "ab", "abx", "ab.x", "124"},
        {"after an old drop", "a.c", "acd", "a.cd", "134"},
        {"table dropped since", "abc", "acd", NULL, "134"},
        {"a column list", "abc", "ac", "abc", NULL},
        {"more than there ever were", "ab", "abc", "ab", NULL},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(SeamTable) known = table_of(cases[i].known), sent = table_of(cases[i].sent);
        g_autoptr(SeamTable) current = cases[i].current ? table_of(cases[i].current) : NULL;
        g_autofree SeamRelation *relation = g_malloc0(sizeof *relation + 8 * sizeof(SeamRelationColumn));
        for (; relation->count < sent->column_count; relation->count++)
            relation->columns[relation->count] = (SeamRelationColumn){sent->columns[relation->count].name, TEXT, -1};
        g_autofree int *numbers = seam_postgres_align(known, relation, current);
        char digits[8] = "";
        for (int j = 0; numbers && j < relation->count; j++)
            digits[j] = (char)('0' + numbers[j]);
        if (g_strcmp0(numbers ? digits : NULL, cases[i].numbers) != 0)
            fail_msg("%s: got \"%s\"", cases[i].name, digits);
    }
}

static void test_positions(G_GNUC_UNUSED void **state) {
    static const char *const texts[] = {"0/1", "16/B374D848", "1/0", "FFFFFFFF/FFFFFFFF"};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        char text[SEAM_LSN_TEXT_SIZE];
        assert_int_equal(seam_lsn_print(seam_lsn_parse(texts[i]), text), strlen(texts[i]));
        assert_string_equal(text, texts[i]);
    }
    assert_int_equal(seam_lsn_parse("1/2 3 4"), 0x100000002);
    assert_int_equal(seam_lsn_parse(""), 0);
    const char *history = "1\t0/3000000\tno recovery target specified\n\n2\t0/5000000\tno recovery target specified\n";
    assert_true(seam_postgres_history_includes(history, 1, 0x3000000));
    assert_false(seam_postgres_history_includes(history, 1, 0x3000001));
    assert_true(seam_postgres_history_includes(history, 2, 0x3000001));
    assert_false(seam_postgres_history_includes(history, 3, 1));
}

static void test_batch_spans(G_GNUC_UNUSED void **state) {
    static const struct {
        uint64_t backlog, reread, span; /* megabytes */
    } cases[] = {{3, 0, 0},       {5, 0, 5},       {40, 0, 40},   {900, 0, 32},  {900, 50, 100},
                 {900, 200, 192}, {900, 400, 112}, {900, 500, 0}, {900, 600, 0}, {5, 200, 0}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        if (seam_feed_batch_span(cases[i].backlog << 20, cases[i].reread << 20) != cases[i].span << 20)
            fail_msg("row %zu", i);
}

static void test_malformed_urls_keep_their_password(G_GNUC_UNUSED void **state) {
    static const char *const urls[] = {
        "postgres://app:se%zzcret@127.0.0.1/shop", "postgres://app:se@cret@127.0.0.1/shop",
        "postgres://app:12/cret@127.0.0.1/shop",   "postgres://app:cret/shop",
        "postgres://app:cret@[::1/shop",           "postgres://app:cret@127.0.0.1/shop?nonsense=1",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(urls); i++) {
        g_autoptr(GError) error = NULL;
        assert_null(seam_postgres_connect(urls[i], false, NULL, &error));
        assert_int_equal(seam_error_code(error), SEAM_ERROR_USAGE);
        assert_string_equal(error->message, "the PostgreSQL URL is malformed");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_type_modifiers),
        cmocka_unit_test(test_binary_values),
        cmocka_unit_test(test_numeric_round_trip),
        cmocka_unit_test(test_rows),
        cmocka_unit_test(test_relation),
        cmocka_unit_test(test_align),
        cmocka_unit_test(test_positions),
        cmocka_unit_test(test_batch_spans),
        cmocka_unit_test(test_malformed_urls_keep_their_password),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
