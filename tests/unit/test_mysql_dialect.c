#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "sinks/mysql/dialect.h"

static void test_statements_end_outside_quotes(G_GNUC_UNUSED void **state) {
    static const char *const firsts[] = {
        "SELECT 1", "SELECT ';'", "SELECT '\\';'", "SELECT '\\\\'", "SELECT `a;``b`", "SELECT `\\`", "SELECT `'`, '`;'",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(firsts); i++) {
        g_autofree char *both = g_strconcat(firsts[i], "; SELECT ';'", NULL);
        if (seam_mysql_dialect.statement_size(both) != strlen(firsts[i]) ||
            seam_mysql_dialect.statement_size(firsts[i]) != strlen(firsts[i]))
            fail_msg("%s", firsts[i]);
    }
}

static void test_types_and_their_indexes(G_GNUC_UNUSED void **state) {
    static const struct {
        SeamColumn column;
        const char *type, *index;
    } cases[] = {
        {{.type = SEAM_TYPE_TEXT, .precision = 750}, "varchar(750)", "k"},
        {{.type = SEAM_TYPE_TEXT, .precision = 751}, "longtext", "k(255)"},
        {{.type = SEAM_TYPE_TEXT, .hashed = true}, "varchar(64)", "k"},
        {{.type = SEAM_TYPE_BYTES}, "longblob", "k(255)"},
        {{.type = SEAM_TYPE_NUMERIC, .precision = 65, .scale = 30}, "decimal(65,30)", "k"},
        {{.type = SEAM_TYPE_NUMERIC, .precision = 5, .scale = -2}, "longtext", "k(255)"},
        {{.type = SEAM_TYPE_DECIMAL, .precision = 38, .scale = 31}, "longtext", "k(255)"},
        {{.type = SEAM_TYPE_INTERVAL}, "varchar(80)", "k"},
        {{.type = SEAM_TYPE_INTERVAL, .native = "time(0)"}, "time(6)", "k"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        bool whole;
        g_autofree char *type = seam_mysql_dialect.type_name(&cases[i].column);
        g_autofree char *index = seam_mysql_dialect.index_columns(&(SeamSqlField){"k", &cases[i].column}, 1, &whole);
        assert_string_equal(type, cases[i].type);
        assert_string_equal(index, cases[i].index);
        assert_int_equal(whole, g_str_equal(index, "k"));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_statements_end_outside_quotes),
        cmocka_unit_test(test_types_and_their_indexes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
