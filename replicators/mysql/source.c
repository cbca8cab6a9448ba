#include "replicators/mysql/source.h"

#include "replicators/mysql/log.h"

static const char settings_query[] =
    "SHOW GLOBAL VARIABLES WHERE variable_name IN ('server_id', 'server_uuid', 'lower_case_table_names', 'read_only',"
    " 'gtid_mode', 'innodb_native_foreign_keys', 'log_bin', 'binlog_format', 'binlog_row_metadata', 'binlog_row_image',"
    " 'log_slave_updates', 'log_replica_updates', 'binlog_expire_logs_seconds', 'expire_logs_days')";

const char *seam_mysql_setting(const SeamMysqlSource *source, const char *name) {
    const char *value = seam_json_string(source->settings, name);
    return value ? value : "";
}

bool seam_mysql_setting_is(const SeamMysqlSource *source, const char *name, const char *value) {
    return g_str_equal(seam_mysql_setting(source, name), value);
}

void seam_mysql_quote_table(GString *sql, const char *schema, const char *name) {
    seam_mysql_quote_name(sql, schema);
    g_string_append_c(sql, '.');
    seam_mysql_quote_name(sql, name);
}

static bool take_setting(void *settings, MYSQL_ROW row, G_GNUC_UNUSED const unsigned long *sizes,
                         G_GNUC_UNUSED GError **error) {
    json_object_set_new(settings, row[0], json_string(row[1]));
    return true;
}

static void source_close(SeamSource *base) {
    SeamMysqlSource *source = seam_mysql_source_of(base);
    seam_mysql_charsets_free(source->charsets);
    seam_mysql_close(source->connection);
    json_decref(source->settings);
    g_hash_table_unref(source->defaults);
    g_ptr_array_unref(source->children);
    g_free(source->database);
    g_free(source->catalog_digest);
    g_free(source);
}

extern const SeamSourceOps seam_mysql_source;

static SeamSource *source_open(const SeamEndpoint *endpoint, const char *owner, const SeamStop *stop, GError **error) {
    SeamMysql *connection =
        seam_mysql_connect(endpoint->url, &(SeamMysqlOptions){.folder = endpoint->folder, .stop = stop}, error);
    if (!connection)
        return NULL;
    SeamMysqlSource *source = g_new(SeamMysqlSource, 1);
    *source = (SeamMysqlSource){.base = {&seam_mysql_source},
                                .endpoint = endpoint,
                                .owner = owner,
                                .connection = connection,
                                .charsets = seam_mysql_charsets_new(connection),
                                .settings = json_object(),
                                .defaults = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
                                .children = seam_tables_new()};
    g_autoptr(SeamSource) base = &source->base;
    if (!seam_mysql_execute(connection, "SET character_set_results = NULL", error) ||
        !seam_mysql_stream(connection, settings_query, take_setting, source->settings, error))
        return NULL;
    source->server = seam_mysql_setting(source, connection->is_mariadb ? "server_id" : "server_uuid");
    source->folds_names = seam_mysql_setting_is(source, "lower_case_table_names", "1");
    source->has_gtids = connection->is_mariadb || seam_mysql_setting_is(source, "gtid_mode", "ON");
    source->logs_cascades = seam_mysql_setting_is(source, "innodb_native_foreign_keys", "OFF");
    source->database =
        source->folds_names ? g_utf8_strdown(connection->url.database, -1) : g_strdup(connection->url.database);
    return g_steal_pointer(&base);
}

/* Nothing else outlasts a failover. A server with another history is noticed when the log is opened. */
static char *identify(SeamSource *base, G_GNUC_UNUSED GError **error) {
    return g_strconcat("mysql/", seam_mysql_source_of(base)->database, NULL);
}

const SeamSourceOps seam_mysql_source = {
    .name = "mysql",
    .schemes = (const char *const[]){"mysql", "mariadb", NULL},
    .open = source_open,
    .close = source_close,
    .identify = identify,
    .list_tables = seam_mysql_list_tables,
    .catalog_stamp = seam_mysql_catalog_stamp,
    .check = seam_mysql_check,
    .mark = seam_mysql_mark,
    .settle = seam_mysql_settle,
    .split = seam_mysql_split,
    .read = seam_mysql_read,
    .bound_cursor = seam_mysql_bound_cursor,
    .log_open = seam_mysql_log_open,
    .log_close = seam_mysql_log_close,
    .log_read = seam_mysql_log_read,
    .log_reached = seam_mysql_log_reached,
    .log_confirm = seam_mysql_log_confirm,
    .log_reconcile = seam_mysql_log_reconcile,
    .log_await_visible = seam_mysql_log_await_visible,
};
