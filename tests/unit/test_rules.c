#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "config/pattern.h"
#include "config/rules.h"
#include "config/template.h"

/* The entries start on line 7. */
static SeamConfig *configure(const char *tables) {
    g_autofree char *text = g_strconcat("hash_key: k\ndestinations: {out: {url: 'sqlite:w.db'}}\n"
                                        "sources:\n  shop:\n    url: postgres://db/shop\n    tables: {\n      ",
                                        tables, "}", NULL);
    g_autoptr(GError) error = NULL;
    SeamConfig *config = seam_config_parse("seam.yaml", text, strlen(text), &error);
    if (!config)
        fail_msg("%s", error->message);
    return config;
}

/* Tables called "keyless..." have no key, so the log cannot follow them. */
static SeamTable *make_table(const char *schema, const char *name) {
    static const char *const columns[] = {"id", "email", "ssn", "at"};
    SeamTable *table = seam_table_new("postgres", schema, name);
    table->in_default_schema = g_str_equal(schema, "public");
    for (size_t i = 0; i < G_N_ELEMENTS(columns); i++)
        seam_table_add_column(table, columns[i], SEAM_TYPE_TEXT);
    if (g_str_has_prefix(name, "keyless")) {
        table->obstacle = g_strdup("it has no key");
        table->remedy = g_strdup("ALTER TABLE t\n  ADD PRIMARY KEY (id);");
        table->estimated_bytes = g_str_has_suffix(name, "huge") ? 2000000000 : 0;
    } else {
        seam_table_add_key(table, 0);
    }
    return table;
}

static void test_patterns(G_GNUC_UNUSED void **state) {
    static const struct {
        const char *key, *schema, *name;
        bool matches;
    } cases[] = {
        {"*", "sales", "orders", true},
        {"orders", "public", "orders", true},
        {"orders", "sales", "orders", false},
        {"orders", "public", "Orders", false},
        {"public.orders", "public", "orders", true},
        {"scratch.*", "scratch", "a.b", true},
        {"scratch.*", "public", "scratch.a", false},
        {"tmp_*", "sales", "tmp_a", false},
        {"*.tmp_?", "sales", "tmp_é", true},
        {"a.b", "public", "a.b", true},
        {"a.b.c", "a", "b.c", true},
        {"\"a.b\"", "a", "b", false},
        {"\"a\".b", "public", "a.b", false},
        {"\"a.b\".*", "a.b", "c", true},
        {"\"a*\"", "public", "ab", false},
        {"\"say \"\"hi\"\"\"", "public", "say \"hi\"", true},
        {"\"open", "public", "\"open", true},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(SeamTable) table = make_table(cases[i].schema, cases[i].name);
        SeamPattern pattern;
        seam_pattern_parse(&pattern, cases[i].key);
        bool matches = seam_pattern_matches(&pattern, table);
        seam_pattern_clear(&pattern);
        if (matches != cases[i].matches)
            fail_msg("%s against %s, %s: got %d", cases[i].key, cases[i].schema, cases[i].name, matches);
    }
}

static char *describe(const SeamSourceConfig *source, const SeamTable *table) {
    g_auto(SeamTablePlan) plan = {0};
    g_autoptr(GError) error = NULL;
    if (!seam_rules_plan(source, table, &plan, &error))
        return g_strdup_printf("%s: %s", seam_error_code(error) == SEAM_ERROR_USAGE ? "usage" : "failed",
                               error->message);
    if (!plan.selected)
        return g_strdup("left out");
    GString *text = g_string_new(seam_mode_name(plan.mode));
    g_string_append_printf(text, "%s%s%s%s", plan.fell_back ? " fallback" : "", plan.protect ? " protected" : "",
                           plan.history ? " history" : "", plan.capture_deletes ? " deletes" : "");
    for (guint i = 0; i < plan.hash->len; i++)
        g_string_append_printf(text, " #%s", (const char *)plan.hash->pdata[i]);
    for (guint i = 0; i < plan.block->len; i++)
        g_string_append_printf(text, " -%s", (const char *)plan.block->pdata[i]);
    if (plan.mode != SEAM_MODE_CDC)
        g_string_append_printf(text, " %dm", (int)(seam_schedule_next(plan.schedule, 0) / G_TIME_SPAN_MINUTE));
    return g_string_free(text, false);
}

static void test_plans(G_GNUC_UNUSED void **state) {
    static const char *const cases[][3] = {
        {"'*': {}", "t", "cdc protected"},
        {"other: {}", "t", "left out"},
        {"'*': {}, 'public.*': {skip: true}", "t", "left out"},
        {"t: {skip: false, protected: false}, '*': {skip: true, history: true}", "t", "cdc history"},
        {"'ta*': {schedule: 2m}, 't*': {schedule: 3m, mode: full}", "tab", "full 2m"},
        {"'*.t': {schedule: 2m}, 'public.*': {schedule: 3m, mode: full}", "t", "full 2m"},
        {"t: {block: [], hash: [id]}, '*': {block: [ssn], hash: [email]}", "t", "cdc protected #email #id -ssn"},
        {"t: {hash: [ssn]}, '*': {block: [ssn]}", "t", "cdc protected -ssn"},
        {"'*': {block: [SSN]}", "t", "cdc protected -SSN -ssn"},
        {"t: {mode: merge, cursor: at, capture_deletes: true}", "t", "merge deletes 60m"},
        {"'*': {}", "keyless", "full fallback 60m"},
        {"'*': {mode: append, cursor: at}", "keyless", "append 60m"},
        {"'*': {mode: FULL}", "keyless_huge", "full 60m"},
        {"'*': {}", "keyless_huge", "failed: table \"keyless_huge\" is too large (2.0 GB)"},
        {"'*': {mode: cdc}", "keyless", "usage: table \"keyless\" has mode: cdc, but the log cannot follow it"},
        {"'*': {history: true}", "keyless", "usage: table \"keyless\" has no key, which history needs"},
        {"'*': {mode: merge, cursor: at}", "keyless", "usage: table \"keyless\" has no key, which mode: merge"},
        {"t: {mode: merge}", "t", "usage: table \"t\" has mode: merge, which needs a cursor"},
        {"t: {mode: merge, cursor: gone}", "t", "usage: table \"t\" has no column \"gone\""},
        {"t: {mode: append, cursor: at, hash: [at]}", "t", "usage: table \"t\" cannot use the hashed or blocked"},
        {"t: {block: [id]}", "t", "usage: table \"t\" has \"id\" in its key"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(SeamConfig) config = configure(cases[i][0]);
        g_autoptr(SeamTable) table = make_table("public", cases[i][1]);
        g_autofree char *plan = describe(config->sources->pdata[0], table);
        if (strchr(cases[i][2], ':') ? !g_str_has_prefix(plan, cases[i][2]) : !g_str_equal(plan, cases[i][2]))
            fail_msg("%s: got %s", cases[i][0], plan);
    }
}

static void test_private_anywhere(G_GNUC_UNUSED void **state) {
    g_autoptr(SeamConfig) config = configure("a: {block: [ssn]}, b: {hash: [email]}");
    assert_true(seam_rules_block_anywhere(config->sources->pdata[0], "SSN"));
    assert_true(seam_rules_hash_anywhere(config->sources->pdata[0], "email"));
    assert_false(seam_rules_block_anywhere(config->sources->pdata[0], "email"));
}

/* The error with its hint, or else the warnings. */
static char *check_names(const char *entries, const GPtrArray *tables, json_t *seen) {
    g_autoptr(SeamConfig) config = configure(entries);
    g_autoptr(GPtrArray) warnings = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GError) error = NULL;
    if (!seam_rules_check_names(config->sources->pdata[0], tables, seen, warnings, &error))
        return g_strdup_printf("error: %s. %s", error->message, seam_error_hint(error));
    g_ptr_array_add(warnings, NULL);
    return g_strjoinv("; ", (char **)warnings->pdata);
}

static void test_names(G_GNUC_UNUSED void **state) {
    static const char *const cases[][2] = {
        {"'*': {block: [ssn]}, sales.orders: {}", ""},
        {"custmers: {}", "error: seam.yaml:7: source \"shop\" has no table \"custmers\". Did you mean \"customers\"?"},
        {"orders: {}", "error: seam.yaml:7: source \"shop\" has no table \"orders\". Did you mean \"sales.orders\"?"},
        {"customers: {block: [email,\n        sns]}",
         "error: seam.yaml:8: table \"customers\" has no column \"sns\". Did you mean \"ssn\"?"},
        {"'*': {hash: [emial]}",
         "error: seam.yaml:7: no table that matches \"*\" has a column \"emial\". Did you mean \"email\"?"},
        {"'custmers*': {block: [ssn]}",
         "error: seam.yaml:7: source \"shop\" has no table \"custmers*\". Did you mean \"customers\"?"},
        {"'scratch.*': {}", "seam.yaml:7: no table matches \"scratch.*\""},
        {"customers: {cursor: at}", "seam.yaml:7: cursor has no effect on \"customers\", whose mode is cdc"},
        {"'*': {skip: true}, customers: {}",
         "seam.yaml:7: \"customers\" is skipped by a wider entry; add skip: false to sync it"},
    };
    g_autoptr(GPtrArray) tables = seam_tables_new();
    g_ptr_array_add(tables, make_table("public", "customers"));
    g_ptr_array_add(tables, make_table("sales", "orders"));
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(json_t) seen = json_object();
        g_autofree char *outcome = check_names(cases[i][0], tables, seen);
        assert_string_equal(outcome, cases[i][1]);
    }
}

static void test_names_that_a_migration_removed(G_GNUC_UNUSED void **state) {
    static const char entries[] = "customers: {block: [ssn]}";
    g_autoptr(json_t) seen = json_object();
    g_autoptr(GPtrArray) tables = seam_tables_new();
    g_ptr_array_add(tables, make_table("public", "customers"));
    g_autofree char *before = check_names(entries, tables, seen);
    assert_string_equal(before, "");
    seam_table_remove_column(tables->pdata[0], 2);
    g_autofree char *without_column = check_names(entries, tables, seen);
    assert_string_equal(without_column, "seam.yaml:7: \"customers\" no longer has a column \"ssn\"");
    g_ptr_array_set_size(tables, 0);
    g_autofree char *without_table = check_names(entries, tables, seen);
    assert_string_equal(without_table, "seam.yaml:7: table \"customers\" no longer exists");
}

static void test_template_names_each_table_exactly(G_GNUC_UNUSED void **state) {
    static const char *const names[] = {
        "orders",    "null",        "*",  "a.b",     "\"", "\"a\"", "a\nb: {",
        "a\n",       "#\\",         "<<", "${HOME}", " ",  "1e3",   "\xc2\x85\xe2\x80\xa8\U0001F600",
        "keyless\r", "keyless_huge"};
    g_autoptr(GPtrArray) tables = seam_tables_new();
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_ptr_array_add(tables, make_table("public", names[i]));
        g_ptr_array_add(tables, make_table(names[i], "t"));
    }
    g_autoptr(SeamConfig) urls = seam_config_from_urls("postgres://u:hunter2@db/shop", "sqlite:${w}.db", NULL);
    g_autoptr(GPtrArray) variables = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *text = seam_template_write(urls, tables, "slot: a\rb\nslot: c\n", variables);
    assert_null(strstr(text, "hunter2"));
    assert_int_equal(variables->len, 1);

    g_setenv(variables->pdata[0], "hunter2", true);
    g_autoptr(SeamConfig) config = seam_config_parse("seam.yaml", text, strlen(text), NULL);
    assert_non_null(config);
    const SeamSourceConfig *source = config->sources->pdata[0];
    assert_string_equal(source->endpoint.url, "postgres://u:hunter2@db/shop");
    assert_string_equal(seam_config_find_destination(config, "sqlite")->url, "sqlite:${w}.db");
    json_t *entries = json_object_get(source->endpoint.options, "tables");
    assert_int_equal(json_object_size(entries), tables->len + 1);
    for (guint i = 0; i < tables->len; i++) {
        g_autofree char *key = seam_pattern_for(tables->pdata[i]);
        assert_non_null(json_object_get(entries, key));
        SeamPattern pattern;
        seam_pattern_parse(&pattern, key);
        for (guint j = 0; j < tables->len; j++)
            if (seam_pattern_matches(&pattern, tables->pdata[j]) != (i == j))
                fail_msg("%s against table %u", key, j);
        seam_pattern_clear(&pattern);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_patterns),
        cmocka_unit_test(test_plans),
        cmocka_unit_test(test_private_anywhere),
        cmocka_unit_test(test_names),
        cmocka_unit_test(test_names_that_a_migration_removed),
        cmocka_unit_test(test_template_names_each_table_exactly),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
