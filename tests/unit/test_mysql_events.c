#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "model/text.h"
#include "replicators/mysql/assembler.h"
#include "replicators/mysql/gtids.h"
#include "replicators/mysql/images.h"
#include "replicators/mysql/json.h"
#include "replicators/mysql/payload.h"

/* What MySQL 9.6 logged for:
 *   CREATE TABLE t (id int unsigned PRIMARY KEY, d decimal(11,4), t time(2), v varchar(5), e enum('a','b'), b
 * binary(3), j json, x vector(1), w char(2) CHARSET latin1); SET gtid_next =
 * 'aaaaaaaa-bbbb-cccc-dddd-eeeeeeeeeeee:job:300'; INSERT INTO t VALUES (...); UPDATE t SET j = JSON_REMOVE(j,
 * '$.k[1]'); */
static const char tagged_gtid[] =
    "d9b1386b2a43830000590000001f0100000000028400000002a902a902a902a902ed02ed023103310375037503b903b903b903b903b903b9"
    "0304610906066a6f6208000a040c7f3d1dcad711640610c10612430f0b89bb50a0";
static const char begin[] =
    "d9b1386b02438300004800000067010000080009000000000000000100001d000000000000012000a045000000000603737464042d002d00"
    "ff0012ff007300424547494e17749f73";
static const char table_map[] =
    "d9b1386b134383000075000000dc01000000006a000000000001000173000174000903f6130ffefef5f2fe0d0b04021400f701fe030404fe"
    "02fe010101800306fcff003f3f080d0101041302696401640174017601650162016a017801770a03fcff00060502016101620801000c02ff"
    "804037e8b2";
static const char insert[] =
    "d9b1386b1e438300007b0000005702000000006a00000000001100020009ffff000000286bee7fffffacfe047ffffffd02c3a90201073300"
    "000000020032001200010013000800021b000400006b6c6f6e67206b6579030017000501000b0d000c150000000000000004400178040000"
    "000000803f0161b1adc230";
static const char xid[] = "d9b1386b10438300001f0000007602000000000a00000000000000dd9fe552";
static const char gtid[] =
    "d9b1386b21438300004f000000c5020000000000daba4698068111f28ac502fc000000010300000000000000020100000000000000020000"
    "0000000000ae1fcad7116406fcdf01e861010000a5b78e";
static const char partial_update[] =
    "d9b1386b2743830000ab0000003604000000006a00000000001100020009ffffffff000000286bee7fffffacfe047ffffffd02c3a9020107"
    "3300000000020032001200010013000800021b000400006b6c6f6e67206b6579030017000501000b0d000c15000000000000000440017804"
    "0000000000803f01610101000000286bee7fffffacfe047ffffffd02c3a9020107080000000206242e6b5b315d040000000000803f0161aa"
    "a2f4ce";

/* Exactly as large as its content, so that the sanitizer sees any read past the end. */
static GBytes *unhex(const char *hex) {
    size_t size = strlen(hex) / 2;
    uint8_t *bytes = g_malloc(size);
    for (size_t i = 0; i < size; i++)
        bytes[i] = (uint8_t)(g_ascii_xdigit_value(hex[2 * i]) << 4 | g_ascii_xdigit_value(hex[2 * i + 1]));
    return g_bytes_new_take(bytes, size);
}

static SeamBytes bytes_of(GBytes *bytes) {
    return (SeamBytes){g_bytes_get_size(bytes) ? g_bytes_get_data(bytes, NULL) : "", g_bytes_get_size(bytes)};
}

static GBytes *sample(const char *hex) {
    g_autofree char *unchecked = g_strndup(hex, strlen(hex) - 2 * SEAM_MYSQL_CHECKSUM_SIZE);
    return unhex(unchecked);
}

static SeamMysqlEvent event_of(GBytes *bytes) {
    SeamMysqlEvent event;
    assert_true(seam_mysql_event_parse(bytes_of(bytes), &event));
    return event;
}

static void print_value(SeamBuffer *out, const SeamMysqlField *field, const SeamValue *value) {
    SeamColumn column = {.type = field->seam_type, .scale = field->type.scale};
    if (value->kind == SEAM_VALUE_NULL || value->kind == SEAM_VALUE_UNCHANGED)
        seam_buffer_append(out, "NULL", 4);
    else
        seam_value_print(out, &column, value);
}

/* The last image of the row event's first row, or NULL if either event is refused. All text is taken as UTF-8. */
static char *decode(GBytes *map_bytes, GBytes *rows_bytes) {
    SeamMysqlEvent event;
    SeamMysqlRows rows;
    g_autoptr(SeamMysqlTableMap) map =
        seam_mysql_event_parse(bytes_of(map_bytes), &event) ? seam_mysql_table_map_parse(&event, false) : NULL;
    if (!map || map->obstacle || !seam_mysql_event_parse(bytes_of(rows_bytes), &event) ||
        !seam_mysql_event_has_rows(event.type) || !seam_mysql_rows_parse(&event, &rows) ||
        rows.column_count != map->column_count)
        return NULL;
    for (size_t i = 0; i < map->column_count; i++) {
        SeamMysqlField *field = &map->columns[i].field;
        if (map->columns[i].collation == SEAM_MYSQL_BINARY_COLLATION)
            field->type.family = seam_mysql_binary_family(field->type.family);
        field->seam_type = seam_mysql_seam_type(&field->type);
        field->charset = &seam_mysql_utf8;
    }
    g_auto(SeamArena) arena = {0};
    g_auto(SeamBuffer) text = {0};
    g_autofree SeamValue *first = g_new0(SeamValue, map->column_count);
    g_autofree SeamValue *second = g_new0(SeamValue, map->column_count);
    SeamMysqlImages images = {map, &rows, seam_reader_of(rows.images.data, rows.images.size), &arena, &text};
    seam_mysql_image_read(&images, NULL, first);
    if (rows.kind == SEAM_ROWS_UPDATE)
        seam_mysql_image_read(&images, first, second);
    if (images.reader.failed)
        return NULL;
    text.size = 0;
    for (size_t i = 0; i < map->column_count; i++) {
        seam_buffer_append(&text, "|", i > 0);
        print_value(&text, &map->columns[i].field, rows.kind == SEAM_ROWS_UPDATE ? &second[i] : &first[i]);
    }
    return g_strdup(seam_buffer_string(&text));
}

static void test_rows(G_GNUC_UNUSED void **state) {
    g_autoptr(GBytes) map = sample(table_map);
    g_autoptr(GBytes) inserted = sample(insert);
    g_autoptr(GBytes) updated = sample(partial_update);
    g_autofree char *row = decode(map, inserted);
    g_autofree char *patched = decode(map, updated);
    assert_string_equal(row, "4000000000|-83.0507|-00:00:00.03|é|b|\\x070000|"
                             "{\"k\": [1, 2.5, \"x\"], \"long key\": null}|\\x0000803f|a");
    assert_non_null(strstr(patched, "|{\"k\": [1, \"x\"], \"long key\": null}|"));
}

static void test_a_truncated_event_gives_no_row(G_GNUC_UNUSED void **state) {
    g_autoptr(GBytes) map = sample(table_map);
    const char *events[] = {insert, partial_update};
    for (size_t i = 0; i < G_N_ELEMENTS(events); i++) {
        g_autoptr(GBytes) whole = sample(events[i]);
        for (size_t size = 0; size < g_bytes_get_size(whole); size++) {
            g_autoptr(GBytes) cut = g_bytes_new(bytes_of(whole).data, size);
            g_autofree char *row = decode(map, cut);
            if (row)
                fail_msg("event %zu, cut to %zu bytes, gave %s", i, size, row);
        }
    }
}

static GBytes *damaged(GBytes *bytes, GRand *chance) {
    size_t size = g_bytes_get_size(bytes);
    uint8_t *copy = g_memdup2(bytes_of(bytes).data, size);
    copy[g_rand_int_range(chance, 0, (int)size)] ^= (uint8_t)g_rand_int_range(chance, 1, 256);
    return g_bytes_new_take(copy, size);
}

static void test_the_checksum_catches_any_damaged_byte(G_GNUC_UNUSED void **state) {
    g_autoptr(GRand) chance = g_rand_new_with_seed(1);
    g_autoptr(GBytes) intact = unhex(insert);
    for (int round = 0; round <= 5000; round++) {
        g_autoptr(GBytes) event = round ? damaged(intact, chance) : g_bytes_ref(intact);
        SeamBytes bytes = bytes_of(event);
        bool checksums = true;
        assert_int_equal(seam_mysql_event_verify(&bytes, &checksums), round == 0);
    }
}

/* A server may have checksums off. Then some damage cannot be told, but none may crash. */
static void test_damage_without_checksums(G_GNUC_UNUSED void **state) {
    g_autoptr(GRand) chance = g_rand_new_with_seed(2);
    g_autoptr(GBytes) map = sample(table_map);
    g_autoptr(GBytes) rows = sample(partial_update);
    int refused = 0;
    for (int round = 0; round < 20000; round++) {
        g_autoptr(GBytes) event = damaged(round % 2 ? map : rows, chance);
        g_autofree char *row = round % 2 ? decode(event, rows) : decode(map, event);
        refused += !row;
    }
    assert_true(refused > 5000);
}

static void test_values(G_GNUC_UNUSED void **state) {
    static const struct {
        SeamMysqlType type;
        size_t width;
        const char *logged, *printed, *canonical; /* no `canonical` where the logged form is corrupt */
    } cases[] = {
        {{SEAM_MYSQL_INTEGER, 3}, 3, "000080", "-8388608", "-8388608"},
        {{SEAM_MYSQL_INTEGER, 8, 0, true}, 8, "ffffffffffffffff", "18446744073709551615", "18446744073709551615"},
        {{SEAM_MYSQL_BIT, 9}, 2, "0101", "257", "257"},
        {{SEAM_MYSQL_YEAR}, 1, "00", "0000", "0"},
        {{SEAM_MYSQL_DECIMAL, 40, 0}, 0, "7ffffffffffffffffffffffffffffffffffe", "-1", "-1"},
        {{SEAM_MYSQL_DECIMAL, 4, 2}, 0, "8005", "00.05", "0.05"},
        {{SEAM_MYSQL_DECIMAL, 4, 2}, 0, "80ff"},
        {{SEAM_MYSQL_DATE}, 3, "5dc80f", "2020-02-29", "2020-02-29"},
        {{SEAM_MYSQL_DATE}, 3, "5ec80f", "2020-02-30", "NULL"},
        {{SEAM_MYSQL_TIME}, 3, "4b9105", "-838:59:59", "-838:59:59"},
        {{SEAM_MYSQL_TIME}, 3, "80003f"},
        {{SEAM_MYSQL_TIMESTAMP, 0, 3}, 4, "000000010014", "1970-01-01 00:00:01.002", "1970-01-01 00:00:01.002+00"},
        {{SEAM_MYSQL_TIMESTAMP}, 4, "00000000", "0000-00-00 00:00:00", "NULL"},
        {{SEAM_MYSQL_VARCHAR, 9}, 1, "0461eda080", "a\xed\xa0\x80", "a\uFFFD\uFFFD\uFFFD"},
        {{SEAM_MYSQL_INET6}, 1, "0420010db8", "2001:db8::", "2001:db8::"},
        {{SEAM_MYSQL_BINARY, 1}, 1, "020102"},
        {{SEAM_MYSQL_ENUM}, 1, "01"},
        {{SEAM_MYSQL_SET}, 1, "01"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        SeamMysqlField field = {cases[i].type, seam_mysql_seam_type(&cases[i].type), &seam_mysql_utf8, cases[i].width};
        g_autoptr(GBytes) logged = unhex(cases[i].logged);
        SeamReader reader = seam_reader_of(bytes_of(logged).data, bytes_of(logged).size);
        g_auto(SeamArena) arena = {0};
        g_auto(SeamBuffer) text = {0};
        SeamValue read;
        SeamValue parsed;
        seam_mysql_value_read(&field, &reader, &arena, &read);
        if (reader.failed != !cases[i].canonical)
            fail_msg("%s: failed=%d", cases[i].logged, reader.failed);
        if (reader.failed)
            continue;
        print_value(&text, &field, &read);
        assert_string_equal(seam_buffer_string(&text), cases[i].canonical);
        assert_true(seam_mysql_value_parse(&field, seam_bytes_of(cases[i].printed), &arena, &parsed));
        if (!seam_value_identical(field.seam_type, &read, &parsed))
            fail_msg("%s differs between log and copy", cases[i].printed);
    }
}

static void test_json_differences(G_GNUC_UNUSED void **state) {
    enum { REPLACE, INSERT, REMOVE };
    static const struct {
        const char *before;
        int operation;
        const char *path, *after; /* the new value is always true; no `after` where the path leads nowhere */
    } cases[] = {
        {"{\"a\": \"},\\\"\", \"b\": [1]}", REPLACE, "$.b[0]", "{\"a\": \"},\\\"\", \"b\": [true]}"},
        {"[1, 2, 3]", REPLACE, "$[last-1]", "[1, true, 3]"},
        {"{\"a\": 1}", REPLACE, "$.a[0]", "{\"a\": true}"},
        {"{\"b\": 1, \"aaa\": 2}", INSERT, "$.zz", "{\"b\": 1, \"zz\": true, \"aaa\": 2}"},
        {"{\"aa\": 1}", INSERT, "$.\"\\n\"", "{\"\\n\": true, \"aa\": 1}"},
        {"{}", INSERT, "$.\"a b\"", "{\"a b\": true}"},
        {"[1]", INSERT, "$[1]", "[1, true]"},
        {"[1]", INSERT, "$[0]", "[true, 1]"},
        {"{\"a\": [], \"b\": 2}", REMOVE, "$.a", "{\"b\": 2}"},
        {"[1, {\"a\": 2}]", REMOVE, "$[1]", "[1]"},
        {"[1]", REMOVE, "$[0]", "[]"},
        {"[1]", REMOVE, "$[1]"},
        {"[1]", REPLACE, "$.a"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_auto(SeamBuffer) difference = {0};
        g_auto(SeamBuffer) after = {0};
        seam_buffer_byte(&difference, cases[i].operation);
        seam_buffer_byte(&difference, (int)strlen(cases[i].path));
        seam_buffer_append(&difference, cases[i].path, strlen(cases[i].path));
        seam_buffer_append(&difference, "\2\4\1", cases[i].operation == REMOVE ? 0 : 3);
        bool patched = seam_mysql_json_patch(seam_bytes_of(cases[i].before), seam_buffer_bytes(&difference), &after);
        if (g_strcmp0(patched ? seam_buffer_string(&after) : NULL, cases[i].after) != 0)
            fail_msg("%s at %s gave %s", cases[i].before, cases[i].path, seam_buffer_string(&after));
    }
}

static void test_json_that_holds_itself(G_GNUC_UNUSED void **state) {
    g_autoptr(GBytes) loop = unhex("0201000700020000");
    g_auto(SeamBuffer) text = {0};
    assert_false(seam_mysql_json_print(bytes_of(loop), &text));
}

static void test_gtid_events(G_GNUC_UNUSED void **state) {
    g_autoptr(GBytes) bytes = sample(tagged_gtid);
    SeamMysqlEvent event = event_of(bytes);
    SeamMysqlGtid parsed;
    g_auto(SeamBuffer) text = {0};
    assert_true(seam_mysql_gtid_parse(&event, &parsed));
    seam_mysql_gtid_print(&parsed, &text);
    assert_string_equal(seam_buffer_string(&text), "aaaaaaaa-bbbb-cccc-dddd-eeeeeeeeeeee:job:300");
    assert_int_equal(parsed.time / G_TIME_SPAN_SECOND, event.time);
    event.body.size = SEAM_MYSQL_HEADER_SIZE + 40;
    assert_false(seam_mysql_gtid_parse(&event, &parsed));
}

/* How many events the payload gives, or -1. */
static int unpack(SeamBytes body) {
    SeamMysqlPayload payload = {0};
    SeamBytes inner;
    int count = 0;
    bool intact = seam_mysql_payload_open(&payload, &(SeamMysqlEvent){.body = seam_reader_of(body.data, body.size)});
    while (intact && (intact = seam_mysql_payload_next(&payload, &inner)) && payload.is_open)
        count++;
    seam_mysql_payload_clear(&payload);
    return intact ? count : -1;
}

static void test_payload(G_GNUC_UNUSED void **state) {
    g_autofree char *hex = g_strconcat(table_map, insert, xid, NULL);
    g_autoptr(GBytes) events = unhex(hex);
    char body[1000] = {2, 1, 0, 0};
    size_t size = 4 + ZSTD_compress(body + 4, sizeof body - 4, bytes_of(events).data, bytes_of(events).size, 1);
    assert_int_equal(unpack((SeamBytes){body, size}), 3);
    while (size-- > 0)
        assert_int_equal(unpack((SeamBytes){body, size}), -1);
}

static SeamMysqlStep feed(SeamMysqlAssembler *assembler, const char *hex, const char *statement) {
    g_autoptr(GBytes) bytes = sample(hex);
    g_auto(SeamBuffer) edited = {0};
    seam_buffer_append(&edited, bytes_of(bytes).data, bytes_of(bytes).size - (statement ? strlen("BEGIN") : 0));
    seam_buffer_append(&edited, statement, statement ? strlen(statement) : 0);
    SeamMysqlEvent event;
    SeamMysqlStep step;
    assert_true(seam_mysql_event_parse(seam_buffer_bytes(&edited), &event));
    assert_true(seam_mysql_assemble(assembler, &event, &step, NULL));
    return step;
}

/* Returns whether the assembler asked for any to be released. */
static bool feed_inserts(SeamMysqlAssembler *assembler, int count) {
    bool released = false;
    while (count-- > 0)
        released |= feed(assembler, insert, NULL).release;
    return released;
}

static int drain(SeamMysqlAssembler *assembler) {
    g_autoptr(GBytes) expected = sample(insert);
    int count = 0;
    for (SeamBytes event; seam_mysql_spool_next(assembler->held, &event, NULL) && event.size; count++)
        assert_true(seam_bytes_equal(event, bytes_of(expected)));
    return count;
}

static void test_rows_after_a_savepoint_are_held_however_many(G_GNUC_UNUSED void **state) {
    g_autoptr(SeamMysqlAssembler) assembler = seam_mysql_assembler_new();
    feed(assembler, gtid, NULL);
    feed(assembler, begin, "BEGIN");
    feed(assembler, begin, "SAVEPOINT `first`");
    assert_false(feed_inserts(assembler, 40000));
    feed(assembler, begin, "SAVEPOINT `Café`");
    assert_false(feed_inserts(assembler, 40000));
    feed(assembler, begin, "ROLLBACK TO \"CAFE\"");
    assert_false(feed_inserts(assembler, 7));
    assert_true(feed(assembler, xid, NULL).ends);
    assert_int_equal(drain(assembler), 40007);
}

static void test_a_rollback_after_release_is_a_loss(G_GNUC_UNUSED void **state) {
    for (int large = 0; large < 2; large++) {
        g_autoptr(SeamMysqlAssembler) assembler = seam_mysql_assembler_new();
        feed(assembler, gtid, NULL);
        feed(assembler, begin, "BEGIN");
        assert_int_equal(feed_inserts(assembler, large ? 40000 : 1), large);
        assert_int_equal(feed(assembler, begin, "ROLLBACK").loss != NULL, large);
        assert_int_equal(drain(assembler), 0);
    }
}

static void test_a_new_file_abandons_an_unfinished_transaction(G_GNUC_UNUSED void **state) {
    g_autoptr(SeamMysqlAssembler) assembler = seam_mysql_assembler_new();
    SeamMysqlStep step;
    feed(assembler, gtid, NULL);
    feed(assembler, begin, "BEGIN");
    feed_inserts(assembler, 1);
    assert_true(seam_mysql_assemble(assembler, &(SeamMysqlEvent){.type = SEAM_EVENT_FORMAT}, &step, NULL));
    assert_false(assembler->is_open || step.ends || step.loss);
    assert_int_equal(drain(assembler), 0);
}

static void test_unknown_events(G_GNUC_UNUSED void **state) {
    g_autoptr(SeamMysqlAssembler) assembler = seam_mysql_assembler_new();
    g_autoptr(GError) error = NULL;
    SeamMysqlStep step;
    assert_true(
        seam_mysql_assemble(assembler, &(SeamMysqlEvent){.type = 99, .flags = SEAM_EVENT_MAY_IGNORE}, &step, NULL));
    assert_true(seam_mysql_assemble(assembler, &(SeamMysqlEvent){.type = SEAM_EVENT_INCIDENT}, &step, NULL));
    assert_non_null(step.loss);
    assert_false(seam_mysql_assemble(assembler, &(SeamMysqlEvent){.type = 99}, &step, &error));
    assert_string_equal(error->message, "event type 99 is unknown");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_rows),
        cmocka_unit_test(test_a_truncated_event_gives_no_row),
        cmocka_unit_test(test_the_checksum_catches_any_damaged_byte),
        cmocka_unit_test(test_damage_without_checksums),
        cmocka_unit_test(test_values),
        cmocka_unit_test(test_json_differences),
        cmocka_unit_test(test_json_that_holds_itself),
        cmocka_unit_test(test_gtid_events),
        cmocka_unit_test(test_payload),
        cmocka_unit_test(test_rows_after_a_savepoint_are_held_however_many),
        cmocka_unit_test(test_a_rollback_after_release_is_a_loss),
        cmocka_unit_test(test_a_new_file_abandons_an_unfinished_transaction),
        cmocka_unit_test(test_unknown_events),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
