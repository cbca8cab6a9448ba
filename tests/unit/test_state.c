#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include <glib/gstdio.h>
#include <sqlite3.h>
#include <unistd.h>

#include "state/state.h"
#include "status/catalog.h"
#include "status/status.h"

/* Two connections stand for a running seam and a command. */
static char *parent, *folder;
static SeamState *running, *command;

static int open_twice(G_GNUC_UNUSED void **state) {
    parent = g_dir_make_tmp("seam-XXXXXX", NULL);
    folder = g_build_filename(parent, ".seam", NULL);
    assert_false(seam_state_exists(folder));
    running = seam_state_open(folder, NULL);
    command = seam_state_open(folder, NULL);
    return !running || !command;
}

static int remove_folder(G_GNUC_UNUSED void **state) {
    seam_state_free(running);
    seam_state_free(command);
    g_autoptr(GDir) files = g_dir_open(folder, 0, NULL);
    for (const char *name = g_dir_read_name(files); name; name = g_dir_read_name(files)) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        GStatBuf file;
        assert_int_equal(g_stat(path, &file), 0);
        assert_int_equal(file.st_mode & 077, 0);
        g_remove(path);
    }
    int failed = g_rmdir(folder) || g_rmdir(parent);
    g_free(folder);
    g_free(parent);
    return failed;
}

static void test_identity(G_GNUC_UNUSED void **state) {
    assert_true(g_regex_match_simple("^[0-9a-f]{12}$", seam_state_id(running), 0, 0));
    assert_string_equal(seam_state_id(running), seam_state_id(command));
    GStatBuf file;
    assert_int_equal(g_stat(folder, &file), 0);
    assert_int_equal(file.st_mode & 0777, 0700);
}

static void test_newer_format_is_refused(G_GNUC_UNUSED void **state) {
    g_autofree char *path = g_build_filename(folder, "state.db", NULL);
    sqlite3 *database = NULL;
    sqlite3_open(path, &database);
    assert_int_equal(sqlite3_exec(database, "PRAGMA user_version = 99", NULL, NULL, NULL), SQLITE_OK);
    sqlite3_close(database);
    g_autoptr(GError) error = NULL;
    assert_null(seam_state_open(folder, &error));
    assert_non_null(strstr(error->message, "has format 99"));
}

static void test_locks(G_GNUC_UNUSED void **state) {
    assert_false(seam_state_is_locked(command, "shop", NULL));
    assert_true(seam_state_lock(running, "shop", NULL, NULL));
    assert_true(seam_state_lock(running, "shop", NULL, NULL));
    assert_true(seam_state_is_locked(running, "shop", NULL));
    assert_true(seam_state_is_locked(command, "shop", NULL));
    assert_true(seam_state_lock(command, "shop", "out", NULL));

    g_autoptr(GError) error = NULL;
    g_autofree char *holder = g_strdup_printf("(process %d)", getpid());
    assert_false(seam_state_lock(command, "shop", NULL, &error));
    assert_non_null(strstr(error->message, holder));
    g_clear_pointer(&running, seam_state_free);
    assert_true(seam_state_lock(command, "shop", NULL, NULL));
}

static void test_pauses_are_seen_at_once(G_GNUC_UNUSED void **state) {
    assert_false(seam_state_paused(running, "shop", NULL, 3));
    assert_true(seam_state_set_paused(command, "shop", NULL, 3, true, NULL));
    assert_true(seam_state_paused(running, "shop", NULL, 3));
    assert_false(seam_state_paused(running, "shop", NULL, 0));
    assert_true(seam_state_set_paused(running, NULL, "shop", 0, true, NULL));
    assert_true(seam_state_paused(running, NULL, "shop", 0));
    assert_false(seam_state_paused(running, "shop", NULL, 0));
    assert_true(seam_state_set_paused(command, "shop", NULL, 3, false, NULL));
    assert_false(seam_state_paused(running, "shop", NULL, 3));
}

static void test_requests(G_GNUC_UNUSED void **state) {
    g_autoptr(json_t) keys = json_pack("[[s#]]", "a\0b", 3);
    SeamRequest whole = {.kind = SEAM_REQUEST_RESYNC, .table = 1}, some = {0, SEAM_REQUEST_KEYS, 1, "out", keys};
    g_autoptr(GPtrArray) none = seam_state_requests(running, "shop", NULL);
    assert_int_equal(none->len, 0);
    assert_true(seam_state_request(command, "shop", &whole, NULL) && seam_state_request(command, "shop", &some, NULL) &&
                seam_state_request(command, "shop", &whole, NULL) && seam_state_request(command, "crm", &whole, NULL));

    g_autoptr(GPtrArray) both = seam_state_requests(running, "shop", NULL);
    assert_int_equal(both->len, 2);
    const SeamRequest *first = both->pdata[0], *second = both->pdata[1];
    assert_true(first->kind == SEAM_REQUEST_RESYNC && !first->destination && !first->keys);
    assert_string_equal(second->destination, "out");
    assert_true(json_equal(second->keys, keys));
    assert_true(seam_state_remove_request(running, first->id, NULL));
    g_autoptr(GPtrArray) rest = seam_state_requests(running, "shop", NULL);
    assert_int_equal(rest->len, 1);
}

static void test_consumers(G_GNUC_UNUSED void **state) {
    SeamConsumer consumer;
    assert_true(seam_state_consumer(running, "shop", "out", 5, &consumer, NULL));
    assert_true(consumer.applied == 5 && consumer.staged == 5);
    assert_true(seam_state_set_consumer(running, "shop", "out", &(SeamConsumer){7, 9}, NULL));
    assert_true(seam_state_consumer(command, "shop", "out", 100, &consumer, NULL));
    assert_true(consumer.applied == 7 && consumer.staged == 9);
}

static SeamConfig *configure(void) {
    static const char text[] = "sources: {shop: {url: 'postgres://db/a'}, crm: {url: 'postgres://db/b'}}\n"
                               "destinations: {out: {url: 'sqlite:w.db'}}";
    return seam_config_parse("seam.yaml", text, strlen(text), NULL);
}

/* Takes JSON with single quotes, or NULL. */
static void report(const char *source, const char *destination, int table, const char *text) {
    g_autofree char *json = text ? g_strdelimit(g_strdup(text), "'", '"') : NULL;
    seam_state_report(running, source, destination, table, json ? json_loads(json, 0, NULL) : NULL);
}

static void test_table_names(G_GNUC_UNUSED void **state) {
    static const struct {
        const char *name;
        int id;
        const char *hint;
    } cases[] = {
        {"shop.orders", 2},
        {"shop.public.orders", 2},
        {"shop.sales.orders", 3},
        {"sales.orders", 3},
        {"crm.orders", 4},
        {"orders", 0, "Name the source too"},
        {"shop.ordres", 0, "Did you mean \"shop.orders\"?"},
    };
    report("shop", NULL, 1, "{'name': 'orders', 'dropped': true}");
    report("shop", NULL, 2, "{'name': 'orders', 'default_schema': 'public'}");
    report("shop", NULL, 3, "{'name': 'sales.orders'}");
    report("crm", NULL, 4, "{'name': 'orders'}");
    g_autoptr(SeamConfig) config = configure();
    g_autoptr(GPtrArray) tables = seam_catalog_list(config, command, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;
        g_autoptr(GPtrArray) found = seam_catalog_find(config, tables, cases[i].name, &error);
        if (cases[i].id ? !found || found->len != 1 || ((SeamKnownTable *)found->pdata[0])->id != cases[i].id
                        : found || !strstr(seam_error_hint(error), cases[i].hint))
            fail_msg("%s", cases[i].name);
    }
    g_autoptr(GPtrArray) live = seam_catalog_select(config, tables, "shop", NULL);
    assert_int_equal(live->len, 2);
}

static void test_status(G_GNUC_UNUSED void **state) {
    static const char loaded[] = "{'loaded': true}";
    static const struct {
        const char *source, *table, *mirror;
        const char *stopped, *going; /* the status while seam is not running, and while it is */
        bool attention;
        const char *text;
    } cases[] = {
        {NULL, "'mode': 'cdc'", "{'loaded': true, 'altered_values': 2}", "completed", "running", false, "2 values"},
        {NULL, "'mode': 'full', 'obstacle': 'no key'", loaded, "completed", "scheduled", false, "shop.t: no key"},
        {NULL, "'mode': 'full', 'copying': true, 'copied_rows': 5, 'estimated_rows': 1000", NULL, "scheduled",
         "running", false, "5 of about 1,000 rows"},
        {NULL, "'mode': 'cdc', 'needs_resync': 'gap'", loaded, "failed", "failed", true, "seam resync shop.t"},
        {NULL, "'mode': 'cdc', 'needs_resync': 'gap', 'dropped': true", NULL, "completed", "completed", false,
         "dropped"},
        {NULL, "'mode': 'cdc'", "{'error': 'denied', 'hint': 'Grant.'}", "failed", "failed", true,
         "shop.t to out: denied\n    Grant."},
        {"{'error': 'shop: down', 'transient': true}", "'mode': 'cdc'", loaded, "delayed", "delayed", true,
         "shop: down"},
    };
    g_autoptr(SeamConfig) config = configure();
    for (size_t i = 0; i < 2 * G_N_ELEMENTS(cases); i++) {
        size_t row = i % G_N_ELEMENTS(cases);
        if (row != i)
            assert_true(seam_state_lock(running, "shop", NULL, NULL) && seam_state_lock(running, "shop", "out", NULL));
        g_autofree char *table = g_strdup_printf("{'name': 't', %s}", cases[row].table);
        report("shop", NULL, 0, cases[row].source);
        report("shop", NULL, 1, table);
        report("shop", "out", 1, cases[row].mirror);
        g_autoptr(json_t) status = seam_status_build(config, command, NULL);
        g_autofree char *text = seam_status_render(status, 0);
        const char *shown = seam_json_string(json_array_get(json_object_get(status, "tables"), 0), "status");
        if (g_strcmp0(shown, row == i ? cases[row].stopped : cases[row].going) != 0 ||
            seam_json_flag(status, "needs_attention") != cases[row].attention || !strstr(text, cases[row].text))
            fail_msg("case %zu:\n%s", i, text);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(test_identity, open_twice, remove_folder),
        cmocka_unit_test_setup_teardown(test_newer_format_is_refused, open_twice, remove_folder),
        cmocka_unit_test_setup_teardown(test_locks, open_twice, remove_folder),
        cmocka_unit_test_setup_teardown(test_pauses_are_seen_at_once, open_twice, remove_folder),
        cmocka_unit_test_setup_teardown(test_requests, open_twice, remove_folder),
        cmocka_unit_test_setup_teardown(test_consumers, open_twice, remove_folder),
        cmocka_unit_test_setup_teardown(test_table_names, open_twice, remove_folder),
        cmocka_unit_test_setup_teardown(test_status, open_twice, remove_folder),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
