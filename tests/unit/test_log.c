#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "base/format.h"
#include "base/log.h"
#include "base/spelling.h"

static void test_redaction(G_GNUC_UNUSED void **state) {
    static const char *const secrets[] = {"postgres",    "password",           "1", "", "Tr0ub4dor",
                                          "Tr0ub4dor&3", "correcthorsebattery"};
    static const char *const cases[][2] = {
        {"password authentication failed for user \"postgres\" on line 1", NULL},
        {"postgres://postgres:postgres@db:1/postgres", "postgres://postgres:***@db:1/postgres"},
        {"mysql://u:never@registered@db/x and postgres://u@db:5/x", "mysql://u:***@db/x and postgres://u@db:5/x"},
        {"postgres:///x?password=1&sslpassword=two&port=1", "postgres:///x?password=***&sslpassword=***&port=1"},
        {"xTr0ub4dorx Tr0ub4dor&3 correcthorsebattery", "x***x *** ***"},
        {"bad \xff byte", "bad \uFFFD byte"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(secrets); i++)
        seam_secret_add(secrets[i]);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *safe = seam_redact(cases[i][0]);
        assert_string_equal(safe, cases[i][1] ? cases[i][1] : cases[i][0]);
    }
    assert_null(seam_redact(NULL));
}

static void test_printable(G_GNUC_UNUSED void **state) {
    g_autofree char *line = seam_format_printable("a\033[2J\r\n\xc2\x9b\xe2\x80\xa8é");
    assert_string_equal(line, "a\\x1b[2J\\x0d\\x0a\\u009b\\u2028é");
    g_autoptr(GString) out = g_string_new(NULL);
    seam_format_lines(out, "one\ntwo", "  ");
    seam_format_padded(out, "表", 4);
    assert_string_equal(out->str, "one\n  two表  ");
}

static void test_amounts(G_GNUC_UNUSED void **state) {
    assert_string_equal(seam_format_count(999).text, "999");
    assert_string_equal(seam_format_count(-123456).text, "-123,456");
    assert_string_equal(seam_format_count(INT64_MAX).text, "9,223,372,036,854,775,807");
    assert_string_equal(seam_format_duration(0).text, "0s");
    assert_string_equal(seam_format_duration(200).text, "3m 20s");
    assert_string_equal(seam_format_duration(3659).text, "1h");
    assert_string_equal(seam_format_bytes(12345678).text, "12.3 MB");
}

static void test_spelling(G_GNUC_UNUSED void **state) {
    static const char *const cases[][2] = {
        {"sns", "Did you mean \"ssn\"?"},
        {"EMAIL", "Did you mean \"email\"?"},
        {"orders", "Did you mean \"sales.orders\"?"},
        {"quantity", "Choose from: email, sales.orders, ssn."},
    };
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    assert_null(seam_spelling_hint("a", names));
    g_ptr_array_add(names, "email");
    g_ptr_array_add(names, "sales.orders");
    g_ptr_array_add(names, "ssn");
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *hint = seam_spelling_hint(cases[i][0], names);
        assert_string_equal(hint, cases[i][1]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_redaction),
        cmocka_unit_test(test_printable),
        cmocka_unit_test(test_amounts),
        cmocka_unit_test(test_spelling),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
