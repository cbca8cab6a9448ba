#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "clients/mysql/url.h"
#include "replicators/mysql/position.h"

#define A "aaaaaaaa-0000-0000-0000-00000000000a"
#define B "bbbbbbbb-0000-0000-0000-00000000000b"

static void assert_prints(const SeamMysqlGtids *gtids, const char *expected) {
    g_auto(SeamBuffer) text = {0};
    seam_mysql_gtids_print(gtids, &text);
    assert_string_equal(seam_buffer_string(&text), expected);
}

static void test_gtid_text(G_GNUC_UNUSED void **state) {
    static const char *const cases[][2] = {
        {"", ""},
        {A ":1-5:7,\n" B ":3", A ":1-5:7," B ":3"},
        {A ":4-6:1-3:9:8:5-12", A ":1-12"},
        {A ":1-383:job:1:other:2-3", A ":1-383," A ":job:1," A ":other:2-3"},
        {"0-1-100,7-4294967295-18446744073709551615,", "0-1-100,7-4294967295-18446744073709551615"},
        {A ":0"},
        {A ":5-4"},
        {A ":"},
        {"aaaa:1"},
        {A ":a_tag_that_is_longer_than_32_letters:1"},
        {"0-1"},
        {"0-4294967296-1"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(SeamMysqlGtids) gtids = seam_mysql_gtids_parse(cases[i][0]);
        if (!gtids != !cases[i][1])
            fail_msg("\"%s\" was %s", cases[i][0], gtids ? "taken" : "refused");
        if (gtids)
            assert_prints(gtids, cases[i][1]);
    }
}

static void test_gtids_in_any_order(G_GNUC_UNUSED void **state) {
    enum { COUNT = 60 };
    g_autoptr(GRand) chance = g_rand_new_with_seed(1);
    g_autoptr(SeamMysqlGtids) gtids = seam_mysql_gtids_parse("");
    bool added[COUNT + 1] = {false};
    for (int round = 0; round < 600; round++) {
        int number = g_rand_int_range(chance, 1, COUNT + 1);
        seam_mysql_gtids_add(gtids, &(SeamMysqlGtid){.number = (uint64_t)number});
        added[number] = true;
        number = g_rand_int_range(chance, 1, COUNT + 1);
        g_autofree char *text = g_strdup_printf("00000000-0000-0000-0000-000000000000:%d", number);
        g_autoptr(SeamMysqlGtids) one = seam_mysql_gtids_parse(text);
        assert_int_equal(seam_mysql_gtids_contain(gtids, one), added[number]);
    }
    assert_prints(gtids, "00000000-0000-0000-0000-000000000000:1-60");
}

static void test_mariadb_keeps_the_last_of_each_domain(G_GNUC_UNUSED void **state) {
    g_autoptr(SeamMysqlGtids) gtids = seam_mysql_gtids_parse("0-1-100");
    seam_mysql_gtids_add(gtids, &(SeamMysqlGtid){.is_mariadb = true, .domain = 0, .server_id = 2, .number = 101});
    seam_mysql_gtids_add(gtids, &(SeamMysqlGtid){.is_mariadb = true, .domain = 3, .server_id = 2, .number = 5});
    assert_prints(gtids, "0-2-101,3-2-5");
}

static void test_gtid_comparisons(G_GNUC_UNUSED void **state) {
    static const struct {
        const char *all, *some;
        bool contain, related;
    } cases[] = {
        {"", "", true, true},
        {A ":1-9," B ":1", A ":2-9", true, true},
        {A ":1-4:6-9", A ":1-9", false, true},
        {A ":1-9", A ":job:1", false, false},
        {B ":1-9", A ":1", false, false},
        {"0-1-9,0-2-12", "0-1-9", true, true},
        {"0-1-8,0-2-12", "0-1-9", false, true},
        {"0-2-12", "0-1-9", false, false},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(SeamMysqlGtids) all = seam_mysql_gtids_parse(cases[i].all);
        g_autoptr(SeamMysqlGtids) some = seam_mysql_gtids_parse(cases[i].some);
        if (seam_mysql_gtids_contain(all, some) != cases[i].contain ||
            seam_mysql_gtids_related(all, some) != cases[i].related)
            fail_msg("\"%s\" and \"%s\"", cases[i].all, cases[i].some);
    }
}

static void test_gtids_in_binary(G_GNUC_UNUSED void **state) {
    static const char *const cases[] = {"", A ":1-5:7," B ":3", A ":1-383," A ":job:1"};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(SeamMysqlGtids) gtids = seam_mysql_gtids_parse(cases[i]);
        g_auto(SeamBuffer) binary = {0};
        seam_mysql_gtids_encode(gtids, &binary);
        for (size_t size = 0; size <= binary.size; size++) {
            SeamReader reader = seam_reader_of(binary.data, size);
            g_autoptr(SeamMysqlGtids) decoded = seam_mysql_gtids_decode(&reader);
            assert_int_equal(decoded != NULL, size == binary.size);
            if (decoded)
                assert_prints(decoded, cases[i]);
        }
    }
}

static void test_positions(G_GNUC_UNUSED void **state) {
    static const char *const cases[] = {A " " A ":1-5 1700000000 4294967300 my log.999999", "7 - 0 4 log.999999",
                                        "7  0 4 log.999999"};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_auto(SeamMysqlPosition) position = {0};
        g_auto(SeamBuffer) text = {0};
        assert_true(seam_mysql_position_parse(cases[i], &position, NULL));
        seam_mysql_position_print(&position, &text);
        assert_string_equal(seam_buffer_string(&text), cases[i]);
        assert_true(seam_mysql_position_passed(&position, "log.1000000", 0));
        assert_false(seam_mysql_position_passed(&position, "log.999999", 3));
    }
    g_auto(SeamMysqlPosition) position = {0};
    g_autoptr(GError) error = NULL;
    assert_false(seam_mysql_position_parse("0/16B3748", &position, &error));
    assert_string_equal(error->message, "\"0/16B3748\" is no position in a binary log");
}

static void test_urls(G_GNUC_UNUSED void **state) {
    static const struct {
        const char *url;
        SeamMysqlTls tls;
        const char *message;
    } cases[] = {
        {"mysql://u@db.example/shop", SEAM_MYSQL_TLS_VERIFY_IDENTITY},
        {"mysql://u@127.0.0.1.example/shop", SEAM_MYSQL_TLS_VERIFY_IDENTITY},
        {"mariadb://u@127.0.0.1:3307/shop", SEAM_MYSQL_TLS_ALLOWED},
        {"mysql://u@[::1]/shop?ssl-ca=ca.pem", SEAM_MYSQL_TLS_VERIFY_IDENTITY},
        {"mysql://u@db.example/shop?ssl-mode=DISABLED", SEAM_MYSQL_TLS_DISABLED},
        {"mysql://u@db/shop?ssl-mode=verify_ca", 0, "ssl-mode \"verify_ca\" needs the authority's certificate"},
        {"mysql://u@db/shop?ssl-mode=on", 0, "unknown ssl-mode \"on\""},
        {"mysql://u@db/shop?sslmode=required", 0, "unknown parameter \"sslmode\" in the MySQL URL"},
        {"mysql://u@db", 0, "the MySQL URL names no database"},
        {"mysql://u:se%cret@db/shop", 0, "the MySQL URL is malformed"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_auto(SeamMysqlUrl) url = {0};
        g_autoptr(GError) error = NULL;
        seam_mysql_url_parse(cases[i].url, NULL, true, &url, &error);
        if (g_strcmp0(error ? error->message : NULL, cases[i].message) != 0 || (!error && url.tls != cases[i].tls))
            fail_msg("%s: %s", cases[i].url, error ? error->message : "wrong TLS mode");
    }
    g_auto(SeamMysqlUrl) url = {0};
    assert_true(seam_mysql_url_parse("mysql://a%40b:p%2F:w@db/my%20shop?ssl-ca=ca.pem", "/etc/seam", true, &url, NULL));
    assert_string_equal(url.user, "a@b");
    assert_string_equal(url.password, "p/:w");
    assert_string_equal(url.database, "my shop");
    assert_string_equal(url.ca, "/etc/seam/ca.pem");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_gtid_text),
        cmocka_unit_test(test_gtids_in_any_order),
        cmocka_unit_test(test_mariadb_keeps_the_last_of_each_domain),
        cmocka_unit_test(test_gtid_comparisons),
        cmocka_unit_test(test_gtids_in_binary),
        cmocka_unit_test(test_positions),
        cmocka_unit_test(test_urls),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
