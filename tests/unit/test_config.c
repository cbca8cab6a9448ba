#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "base/log.h"
#include "config/config.h"
#include "config/units.h"
#include "config/url.h"

#define DESTINATIONS "destinations: {out: {url: 'sqlite:w.db'}}\n"
#define SOURCES "sources: {shop: {url: 'postgres://db/shop'}}\n"
/* What follows starts on line 5. */
#define SHOP DESTINATIONS "sources:\n  shop:\n    url: postgres://db/shop\n"

static SeamConfig *parse(const char *text, GError **error) {
    return seam_config_parse("/etc/seam/seam.yaml", text, strlen(text), error);
}

static void test_defaults(G_GNUC_UNUSED void **state) {
    g_autoptr(SeamConfig) config = parse(SHOP, NULL);
    assert_non_null(config);
    assert_string_equal(config->state_dir, "/etc/seam/.seam");
    assert_int_equal(config->retention_seconds, 7 * 86400);
    assert_int_equal(config->max_size, 20000000000);
    assert_null(config->hash_key);
    const SeamSourceConfig *source = seam_config_find_source(config, "shop");
    assert_string_equal(source->endpoint.folder, "/etc/seam");
    assert_in_range(source->copy_workers, 2, 4);
    assert_int_equal(seam_schedule_next(source->schedule, 0), G_TIME_SPAN_HOUR);
    assert_string_equal(seam_config_find_destination(config, "out")->url, "sqlite:w.db");
}

static void test_values_take_the_schemas_type(G_GNUC_UNUSED void **state) {
    g_setenv("WORKERS", "7", true);
    g_autoptr(SeamConfig) config = parse("hash_key: 0123\n" SHOP "    copy_workers: ${WORKERS}\n"
                                         "    slot: $${WORKERS}\n"
                                         "    tables:\n"
                                         "      a: &kept {history: Yes, block: [no, 1e3]}\n"
                                         "      b: {<<: *kept, history: off}\n"
                                         "      c:\n",
                                         NULL);
    assert_non_null(config);
    const SeamSourceConfig *source = config->sources->pdata[0];
    assert_string_equal(config->hash_key, "0123");
    assert_int_equal(source->copy_workers, 7);
    assert_string_equal(seam_json_string(source->endpoint.options, "slot"), "${WORKERS}");
    g_autofree char *tables =
        json_dumps(json_object_get(source->endpoint.options, "tables"), JSON_COMPACT | JSON_SORT_KEYS);
    assert_string_equal(tables, "{\"a\":{\"block\":[\"no\",\"1e3\"],\"history\":true},"
                                "\"b\":{\"block\":[\"no\",\"1e3\"],\"history\":false},\"c\":{}}");
}

static void test_errors_name_line_and_remedy(G_GNUC_UNUSED void **state) {
    static const struct {
        const char *text, *message, *hint;
    } cases[] = {
        {"", ":1: the file is empty", "seam init"},
        {SOURCES, "lacks \"destinations\"", "warehouse"},
        {SHOP "    shedule: 1h\n", ":5: unknown key \"shedule\"", "Did you mean \"schedule\"?"},
        {SHOP "    tables:\n      a: {blok: [ssn]}\n", ":6: unknown key \"blok\"", "Did you mean \"block\"?"},
        {SHOP "    tables:\n      a: {colour: red}\n", ":6: unknown key \"colour\"", "cursor"},
        {SHOP "    tables:\n      a: {block: [x]}\n      a: {}\n", ":7: duplicate key \"a\", also on line 6", "Join"},
        {SHOP "    tables:\n      a: {mode: marge}\n", ":6: unknown mode \"marge\"", "\"merge\""},
        {SHOP "    tables:\n      a: {history: maybe}\n", ":6: \"history\" must be true or false", ""},
        {SHOP "    tables:\n      a: {block: ssn}\n", ":6: \"block\" must be a list", "[ssn, salary]"},
        {SHOP "    tables:\n      a:\n        block:\n", ":7: \"block\" must be a list", ""},
        {SHOP "    tables:\n      a: {hash: [email]}\n", ":6: \"hash\" needs a \"hash_key\"", "SEAM_HASH_KEY"},
        {SHOP "    tables: [a, b]\n", ":5: \"tables\" must hold keys with values", "{orders: {}"},
        {SHOP "    tables:\n", ":5: \"tables\" is empty", "Leave it out"},
        {SHOP "    tables: {a: {skip: true}}\n", ":5: \"tables\" only skips", "\"*\": {}"},
        {SHOP "    tables:\n      *: {}\n", ":6: not valid YAML", "starts with *"},
        {SHOP "\tslot: a\n", ":5: not valid YAML", "tabs"},
        {SHOP "    slot: \"a\\0b\"\n", ":5: the text holds a NUL", ""},
        {SHOP "    slot: \xe9t\xe9\n", ":5: invalid", "UTF-8"},
        {SHOP "    copy_workers: 0\n", ":5: \"copy_workers\" must be a whole number from 1 to 64", ""},
        {SHOP "    schedule: 60\n", ":5: \"60\" is not a schedule", "15m"},
        {SHOP "    slot: ${SEAM_TEST_UNSET}\n", ":5: environment variable \"SEAM_TEST_UNSET\" is not set",
         "Export SEAM_TEST_UNSET"},
        {SHOP "    slot: ${A:-b}\n", ":5: \"${\" is not followed by", "$${"},
        {SHOP "hash_key: ''\n", ":5: \"hash_key\" has no value", ""},
        {SHOP "stream: {max_size: 20}\n", ":5: \"20\" is not a size", "20GB"},
        {SHOP "stream: {retention:7d}\n", ":5: unknown key \"retention:...\"", "a space"},
        {SHOP "---\nstate_dir: x\n", ":6: a second YAML document", "---"},
        {SHOP "    tables: &t {<<: *t}\n", ":5: \"<<\" is nested too deeply", ""},
        {DESTINATIONS "sources: {../up: {url: x}}\n", ":2: \"../up\" cannot be used as a name", "lower-case"},
        {DESTINATIONS "sources: {\"a\\n\": {url: x}}\n", "cannot be used as a name", ""},
        {DESTINATIONS "sources: {a: {url: 'oracle://db'}}\n", ":2: \"oracle\" is no kind of source", "postgres:"},
        {DESTINATIONS "sources: {a: {url: 'postgres://u:a/b@db'}}\n", ":2: it is unclear where", "%2F"},
        {"a: [[[[[[[[[[[[[[[[[[[[]]]]]]]]]]]]]]]]]]]]", ":1: values are nested too deeply", ""},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;
        g_autoptr(SeamConfig) config = parse(cases[i].text, &error);
        const char *hint = error && seam_error_hint(error) ? seam_error_hint(error) : "";
        if (config || !error || seam_error_code(error) != SEAM_ERROR_USAGE ||
            !strstr(error->message, cases[i].message) || !strstr(hint, cases[i].hint))
            fail_msg("%s: got %s (%s)", cases[i].message, error ? error->message : "no error", hint);
    }
}

static void test_aliases_cannot_blow_up(G_GNUC_UNUSED void **state) {
    g_autoptr(GString) text = g_string_new(SHOP "    tables:\n      t0: &t0 {skip: false}\n");
    for (int level = 1; level < 8; level++) {
        g_string_append_printf(text, "      t%d: &t%d {<<: [", level, level);
        for (int i = 0; i < 50; i++)
            g_string_append_printf(text, "*t%d, ", level - 1);
        g_string_append(text, "]}\n");
    }
    g_autoptr(GError) error = NULL;
    assert_null(parse(text->str, &error));
    assert_non_null(strstr(error->message, "too many values"));
}

/* Whatever a slip of the hand does to a good file, the result is a configuration or an error. */
static void test_damaged_files(G_GNUC_UNUSED void **state) {
    static const char good[] = "hash_key: k\nstream: {retention: 1d}\n" SHOP "    schedule: '*/5 1-3 * jan mon'\n"
                               "    tables:\n      '\"a.b\".*': &a {hash: [x]}\n      b: {<<: [*a], mode: full}\n";
    static const char slips[] = " \n\"'{}[]:,-*&<$.#0";
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 1000; round++) {
        g_autofree char *text = g_strdup(good);
        for (int edits = round % 4; edits > 0; edits--)
            text[g_rand_int_range(random, 0, sizeof good - 1)] = slips[g_rand_int_range(random, 0, sizeof slips - 1)];
        g_autoptr(GError) error = NULL;
        g_autoptr(SeamConfig) config = parse(text, &error);
        if (!config == !error || (round % 4 == 0 && !config))
            fail_msg("%s", text);
    }
}

static void test_passwords(G_GNUC_UNUSED void **state) {
    static const char *const cases[][2] = {
        {"postgres://db:5432/shop?user=a@b", "postgres://db:5432/shop?user=a@b"},
        {"postgres://u:p%40ss@db:1,db:2/shop", "postgres://u:p%40ss@db:1,db:2/shop"},
        {"postgres://u:p@s s#?@db/shop", "postgres://u:p%40s%20s%23%3F@db/shop"},
        {"postgres://u@server:100%@[::1]:5/shop", "postgres://u@server:100%25@[::1]:5/shop"},
        {"postgres:///shop?password=a/b&sslpassword=c d", "postgres:///shop?password=a%2Fb&sslpassword=c%20d"},
        {"sqlite:a:b@c.db", "sqlite:a:b@c.db"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *url = seam_url_accept(cases[i][0], NULL);
        assert_string_equal(url, cases[i][1]);
    }

    g_setenv("PASSWORD", "s3/cr@t!", true);
    g_autoptr(SeamConfig) config =
        parse("hash_key: k3y-k3y\n" DESTINATIONS "sources: {a: {url: 'postgres://u:${PASSWORD}@db/x'}}", NULL);
    assert_string_equal(seam_config_find_source(config, "a")->endpoint.url, "postgres://u:s3%2Fcr%40t%21@db/x");
    g_autofree char *safe = seam_redact("s3/cr@t! s3%2Fcr%40t%21 k3y-k3y");
    assert_string_equal(safe, "*** *** ***");
}

static void test_from_urls(G_GNUC_UNUSED void **state) {
    g_autoptr(SeamConfig) config = seam_config_from_urls("postgresql://db/shop", "sqlite:${a} \"\U0001F600\".db", NULL);
    assert_non_null(seam_config_find_source(config, "postgres"));
    assert_string_equal(seam_config_find_destination(config, "sqlite")->url, "sqlite:${a} \"\U0001F600\".db");
    g_autofree char *folder = g_canonicalize_filename(".seam", NULL);
    assert_string_equal(config->state_dir, folder);
}

static void test_units(G_GNUC_UNUSED void **state) {
    static const struct {
        const char *text;
        int64_t seconds, bytes; /* -1: refused */
    } cases[] = {
        {"0", 0, 0},
        {"90s", 90, -1},
        {"1h30m", 5400, -1},
        {"1.5 Hours", 5400, -1},
        {"2w", 1209600, -1},
        {"1.5 gb", -1, 1500000000},
        {"2MiB", -1, 2 << 20},
        {"", -1, -1},
        {"7", -1, -1},
        {"-1d", -1, -1},
        {"1,5h", -1, -1},
        {"1M", -1, -1},
        {"1.2.3s", -1, -1},
        {"99999999w", -1, -1},
        {"99999999TB", -1, -1},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        int64_t seconds = 0, bytes = 0;
        if (!seam_duration_parse(cases[i].text, &seconds, NULL))
            seconds = -1;
        if (!seam_size_parse(cases[i].text, &bytes, NULL))
            bytes = -1;
        if (seconds != cases[i].seconds || bytes != cases[i].bytes)
            fail_msg("\"%s\": got %ld s, %ld bytes", cases[i].text, seconds, bytes);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_defaults),
        cmocka_unit_test(test_values_take_the_schemas_type),
        cmocka_unit_test(test_errors_name_line_and_remedy),
        cmocka_unit_test(test_aliases_cannot_blow_up),
        cmocka_unit_test(test_damaged_files),
        cmocka_unit_test(test_passwords),
        cmocka_unit_test(test_from_urls),
        cmocka_unit_test(test_units),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
