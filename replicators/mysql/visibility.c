/* Where the log ends, and when reads see what it holds. A server writes a transaction to the log before it
 * commits it. */
#include "replicators/mysql/source.h"

enum { POLL_MS = 5, XA_POLLS = 50, RENAMED_STATUS = 80200 };

MYSQL_RES *seam_mysql_log_status(SeamMysqlSource *source, GError **error) {
    SeamMysql *connection = source->connection;
    bool renamed = !connection->is_mariadb && connection->version >= RENAMED_STATUS;
    return seam_mysql_query(connection, renamed ? "SHOW BINARY LOG STATUS" : "SHOW MASTER STATUS", error);
}

bool seam_mysql_log_end(SeamMysqlSource *source, SeamMysqlPosition *position, GError **error) {
    g_autoptr(MYSQL_RES) result = seam_mysql_log_status(source, error);
    if (!result)
        return false;
    MYSQL_ROW row = mysql_fetch_row(result);
    if (!row)
        return seam_fail(error, SEAM_ERROR_PERMANENT, "Run \"seam check\".", "the server keeps no binary log");
    *position = (SeamMysqlPosition){
        .server = g_strdup(source->server), .file = g_strdup(row[0]), .offset = g_ascii_strtoull(row[1], NULL, 10)};
    return true;
}

SeamMysqlGtids *seam_mysql_ask_gtids(SeamMysqlSource *source, const char *expression, GError **error) {
    g_autofree char *sql = g_strconcat("SELECT ", expression, NULL);
    g_autofree char *text = seam_mysql_value(source->connection, sql, error);
    SeamMysqlGtids *gtids = text ? seam_mysql_gtids_parse(text) : NULL;
    if (text && !gtids)
        seam_fail(error, SEAM_ERROR_PERMANENT, NULL, "could not understand the server's GTIDs \"%s\"", text);
    return gtids;
}

SeamMysqlGtids *seam_mysql_executed(SeamMysqlSource *source, GError **error) {
    return seam_mysql_ask_gtids(source,
                                source->connection->is_mariadb
                                    ? "CONCAT(@@global.gtid_binlog_state, ',', @@global.gtid_slave_pos)"
                                    : "@@global.gtid_executed",
                                error);
}

/* Marks are file positions even where there are GTIDs: gtid_executed may lag behind what reads already see. */
bool seam_mysql_mark(SeamSource *base, bool with_position, SeamMark *mark, GError **error) {
    SeamMysqlSource *source = seam_mysql_source_of(base);
    g_auto(SeamMysqlPosition) end = {0};
    if (with_position && !seam_mysql_log_end(source, &end, error))
        return false;
    g_autofree char *now =
        seam_mysql_value(source->connection, "SELECT TIMESTAMPDIFF(MICROSECOND, '1970-01-01', NOW(6))", error);
    if (!now)
        return false;
    g_auto(SeamBuffer) text = {0};
    if (with_position)
        seam_mysql_position_print(&end, &text);
    *mark = (SeamMark){with_position ? g_strdup(seam_buffer_string(&text)) : NULL, g_ascii_strtoll(now, NULL, 10)};
    return true;
}

static bool await_gtids(SeamMysqlSource *source, const SeamMysqlGtids *gtids, GError **error) {
    do {
        g_autoptr(SeamMysqlGtids) executed = seam_mysql_executed(source, error);
        if (!executed)
            return false;
        if (seam_mysql_gtids_contain(executed, gtids))
            return true;
    } while (seam_sleep(source->connection->stop, POLL_MS, error));
    return false;
}

/* MariaDB tells which position a snapshot stands for. */
static bool await_snapshot(SeamMysqlSource *source, GError **error) {
    SeamMysql *connection = source->connection;
    g_auto(SeamMysqlPosition) end = {0};
    if (!seam_mysql_log_end(source, &end, error))
        return false;
    do {
        if (!seam_mysql_execute(connection, "START TRANSACTION WITH CONSISTENT SNAPSHOT", error))
            return false;
        g_autoptr(MYSQL_RES) result = seam_mysql_query(connection, "SHOW STATUS LIKE 'binlog_snapshot_%'", error);
        if (!result || !seam_mysql_execute(connection, "COMMIT", error))
            return false;
        MYSQL_ROW file = mysql_fetch_row(result);
        MYSQL_ROW offset = mysql_fetch_row(result);
        if (file && offset && seam_mysql_position_passed(&end, file[1], g_ascii_strtoull(offset[1], NULL, 10)))
            return true;
    } while (seam_sleep(connection->stop, POLL_MS, error));
    return false;
}

static bool take_last_value(void *set, MYSQL_ROW row, const unsigned long *sizes, G_GNUC_UNUSED GError **error) {
    enum { LAST = 3 };
    g_hash_table_add(set, g_base64_encode((const guchar *)row[LAST], sizes[LAST]));
    return true;
}

static gboolean is_absent(void *member, G_GNUC_UNUSED void *value, void *set) {
    return !g_hash_table_contains(set, member);
}

/* Waits, for at most `polls` looks, until each row that the query now gives has once been missing from it. Rows are
 * told apart by their fourth value. */
static bool outlast(SeamMysql *connection, const char *sql, int polls, GError **error) {
    g_autoptr(GHashTable) awaited = NULL;
    do {
        g_autoptr(GHashTable) present = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
        if (!seam_mysql_stream(connection, sql, take_last_value, present, error))
            return false;
        if (awaited)
            g_hash_table_foreach_remove(awaited, is_absent, present);
        else
            awaited = g_steal_pointer(&present);
        if (g_hash_table_size(awaited) == 0 || --polls == 0)
            return true;
    } while (seam_sleep(connection->stop, POLL_MS, error));
    return false;
}

bool seam_mysql_settle(SeamSource *base, G_GNUC_UNUSED const SeamTable *table, const char *resume, GError **error) {
    SeamMysqlSource *source = seam_mysql_source_of(base);
    g_auto(SeamMysqlPosition) position = {0};
    if (!seam_mysql_position_parse(resume, &position, error))
        return false;
    bool by_gtid = position.gtids && source->has_gtids;
    if (by_gtid && !await_gtids(source, position.gtids, error))
        return false;
    /* A snapshot's position runs ahead of an XA COMMIT. One that is still listed a moment later is merely prepared. */
    if (source->connection->is_mariadb)
        return await_snapshot(source, error) && outlast(source->connection, "XA RECOVER", XA_POLLS, error);
    return by_gtid || outlast(source->connection,
                              "SELECT 0, 0, 0, id FROM information_schema.processlist"
                              " WHERE state = 'waiting for handler commit'",
                              G_MAXINT, error);
}
