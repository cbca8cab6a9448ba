/* What the SQL destinations do without a server: names, and PostgreSQL's COPY formats. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "samples.h"
#include "sinks/postgres/dialect.h"
#include "sinks/postgres/rows.h"
#include "sinks/sql/sql.h"
#include "sinks/sqlite/dialect.h"

#define TEN "éééééééééé"

static void test_column_names(G_GNUC_UNUSED void **state) {
    static const struct {
        const SeamSqlDialect *dialect;
        const char *wanted, *pattern;
    } cases[] = {
        {&seam_postgres_dialect, "It's \"odd\"", "It's \"odd\""},
        {&seam_postgres_dialect, "taken", "taken_????????"},
        {&seam_postgres_dialect, "Taken", "Taken"},
        {&seam_sqlite_dialect, "Taken", "Taken_????????"},
        {&seam_postgres_dialect, "xmin", "xmin_????????"},
        {&seam_sqlite_dialect, "_WELD_synced", "_WELD_synced_????????"},
        {&seam_sqlite_dialect, "_seam_op", "_seam_op_????????"},
        {&seam_postgres_dialect, "x" TEN TEN TEN TEN, "x" TEN TEN "éééééé_????????"},
    };
    g_autoptr(SeamTable) table = seam_table_new("test", "public", "t");
    seam_table_add_column(table, "taken", SEAM_TYPE_TEXT);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *name = seam_sql_column_name(cases[i].dialect, table, cases[i].wanted);
        if (!g_pattern_match_simple(cases[i].pattern, name))
            fail_msg("%s became %s", cases[i].wanted, name);
    }
}

static void test_binary_decimals(G_GNUC_UNUSED void **state) {
    static const struct {
        int64_t unscaled;
        int scale;
        uint16_t words[8]; /* groups, weight, sign, scale, then the groups */
    } cases[] = {
        {0, 2, {0, 0, 0, 2}},
        {150, 2, {2, 0, 0, 2, 1, 5000}},
        {-123456789, 0, {3, 2, 0x4000, 0, 1, 2345, 6789}},
        {7, 9, {1, (uint16_t)-3, 0, 9, 7000}},
        {10000, 4, {2, 0, 0, 4, 1, 0}},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        SeamColumn column = {.type = SEAM_TYPE_DECIMAL, .precision = 20, .scale = cases[i].scale};
        g_auto(SeamPostgresRows) rows = {&(SeamSqlField){"d", &column}, 1};
        assert_true(seam_postgres_append_binary(&rows, &(SeamValue){SEAM_VALUE_SET, .decimal = cases[i].unscaled}));
        SeamReader reader = seam_reader_of(rows.out.data, rows.out.size);
        assert_int_equal(seam_reader_be(&reader, 2), 1);
        assert_int_equal(seam_reader_be(&reader, 4), 8 + 2 * cases[i].words[0]);
        for (int word = 0; word < 4 + cases[i].words[0]; word++)
            assert_int_equal(seam_reader_be(&reader, 2), cases[i].words[word]);
    }
}

static void test_text_rows_read_back(G_GNUC_UNUSED void **state) {
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autoptr(SeamTable) table = sample_table(1, "t");
    SeamSqlField fields[SAMPLE_COLUMNS];
    for (int i = 0; i < SAMPLE_COLUMNS; i++)
        fields[i] = (SeamSqlField){"c", &table->columns[i], i};
    for (int round = 0; round < 2000; round++) {
        g_auto(SeamArena) arena = {0};
        g_auto(SeamPostgresRows) rows = {fields, SAMPLE_COLUMNS};
        SeamValue row[SAMPLE_COLUMNS], back[SAMPLE_COLUMNS];
        for (int i = 0; i < SAMPLE_COLUMNS; i++)
            row[i] = g_rand_int_range(random, 0, 8) ? sample_value(random, i, &arena) : (SeamValue){SEAM_VALUE_NULL};
        seam_postgres_append_text(&rows, row);
        assert_true(seam_postgres_parse_text(&rows, rows.out.data, rows.out.size, back));
        for (int i = 0; i < SAMPLE_COLUMNS; i++) {
            seam_postgres_make_storable(&table->columns[i], &row[i], &arena);
            if (!seam_value_identical(i, &row[i], &back[i]))
                fail_msg("round %d: the %s differs", round, seam_type_name(i));
        }
    }
}

static void test_nul_is_replaced(G_GNUC_UNUSED void **state) {
    static const struct {
        SeamType type;
        SeamBytes given;
        const char *stored;
    } cases[] = {
        {SEAM_TYPE_TEXT, {"a\0b", 3}, "a\ufffdb"},
        {SEAM_TYPE_JSON, {"\"\\u0000\"", 8}, "\"\\ufffd\""},
        {SEAM_TYPE_JSON, {"\"\\\\u0000\"", 9}, "\"\\\\u0000\""},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_auto(SeamArena) arena = {0};
        SeamValue value = {SEAM_VALUE_SET, .bytes = cases[i].given};
        bool altered = seam_postgres_make_storable(&(SeamColumn){.type = cases[i].type}, &value, &arena);
        assert_true(seam_bytes_equal(value.bytes, seam_bytes_of(cases[i].stored)));
        assert_int_equal(altered, !seam_bytes_equal(cases[i].given, value.bytes));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_column_names),
        cmocka_unit_test(test_binary_decimals),
        cmocka_unit_test(test_text_rows_read_back),
        cmocka_unit_test(test_nul_is_replaced),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
