/* What `seam check` says about settings and grants. */
#include <mysqld_error.h>

#include "replicators/mysql/dump.h"

enum { OLDEST_MYSQL = 80001, OLDEST_MARIADB = 100500, SHORTEST_RETENTION = 6 * 3600, ADVISED_RETENTION = 7 * 86400 };

typedef struct {
    SeamMysqlSource *source;
    SeamFindings *findings;
    const char *account; /* quoted */
} Check;

static void want_setting(const Check *check, SeamSeverity severity, const char *name, const char *value,
                         const char *consequence) {
    if (seam_mysql_setting_is(check->source, name, value))
        return;
    g_autofree char *remedy =
        check->source->connection->is_mariadb
            ? g_strdup_printf("SET GLOBAL %s = '%s'; -- and add %s = %s to the server's configuration", name, value,
                              name, value)
            : g_strdup_printf("SET PERSIST %s = '%s';", name, value);
    seam_findings_add(check->findings, severity, remedy, "%s is \"%s\", %s", name,
                      seam_mysql_setting(check->source, name), consequence);
}

static void check_retention(const Check *check) {
    const SeamMysqlSource *source = check->source;
    double seconds = g_ascii_strtod(seam_mysql_setting(source, "binlog_expire_logs_seconds"), NULL);
    if (seconds == 0)
        seconds = g_ascii_strtod(seam_mysql_setting(source, "expire_logs_days"), NULL) * 86400;
    if (seconds == 0 || seconds >= SHORTEST_RETENTION)
        return;
    g_autofree char *remedy = g_strdup_printf("SET %s binlog_expire_logs_seconds = %d;",
                                              source->connection->is_mariadb ? "GLOBAL" : "PERSIST", ADVISED_RETENTION);
    seam_findings_add(check->findings, SEAM_FINDING_WARNING, remedy,
                      "the binary log is kept for only %.0f minutes; a longer outage calls for a re-sync",
                      seconds / 60);
}

static bool check_replica(const Check *check, GError **error) {
    const SeamMysqlSource *source = check->source;
    const char *name = *seam_mysql_setting(source, "log_replica_updates") ? "log_replica_updates" : "log_slave_updates";
    if (!seam_mysql_setting_is(source, name, "OFF"))
        return true;
    g_autoptr(MYSQL_RES) result =
        seam_mysql_query(source->connection, "SHOW GLOBAL STATUS LIKE 'Slave_running'", error);
    if (!result)
        return false;
    MYSQL_ROW row = mysql_fetch_row(result);
    g_autofree char *remedy = g_strdup_printf("Add %s = ON to the server's configuration and restart it.", name);
    if ((row && g_str_equal(row[1], "ON")) || !seam_mysql_setting_is(source, "read_only", "OFF"))
        seam_findings_add(check->findings, SEAM_FINDING_PROBLEM, remedy,
                          "the server is a replica, but %s is \"OFF\", so its log lacks what it replicates", name);
    return true;
}

static void check_settings(const Check *check) {
    const SeamMysqlSource *source = check->source;
    want_setting(check, SEAM_FINDING_PROBLEM, "binlog_format", "ROW", "but replication needs \"ROW\"");
    want_setting(check, SEAM_FINDING_PROBLEM, "binlog_row_metadata", "FULL", "but replication needs \"FULL\"");
    want_setting(check, SEAM_FINDING_WARNING, "binlog_row_image", "FULL",
                 "so an insert that leaves out a computed default calls for a re-sync");
    check_retention(check);
    if (!source->has_gtids)
        seam_findings_add(check->findings, SEAM_FINDING_WARNING,
                          "Add gtid_mode = ON and enforce_gtid_consistency = ON to the server's configuration.",
                          "gtid_mode is \"%s\", so seam cannot follow a failover to a replica",
                          seam_mysql_setting(source, "gtid_mode"));
}

/* Makes a finding of a failure for want of the privilege, and passes any other on. */
static bool want_grant(const Check *check, const char *privilege, GError *failure, unsigned number, GError **error) {
    if (number != ER_SPECIFIC_ACCESS_DENIED_ERROR && number != ER_ACCESS_DENIED_ERROR) {
        g_propagate_error(error, failure);
        return false;
    }
    g_error_free(failure);
    g_autofree char *remedy = g_strdup_printf("GRANT %s ON *.* TO %s;", privilege, check->account);
    seam_findings_add(check->findings, SEAM_FINDING_PROBLEM, remedy, "the user lacks the %s privilege", privilege);
    return true;
}

static bool lists(const char *names, const char *name) {
    g_auto(GStrv) each = g_strsplit(names, ",", 0);
    return g_strv_contains((const char *const *)each, name);
}

static bool check_log_status(const Check *check, GError **error) {
    enum { ONLY = 2, EXCEPT = 3 };
    SeamMysqlSource *source = check->source;
    GError *failure = NULL;
    g_autoptr(MYSQL_RES) result = seam_mysql_log_status(source, &failure);
    if (!result)
        return want_grant(check, "REPLICATION CLIENT", failure, mysql_errno(source->connection->handle), error);
    MYSQL_ROW row = mysql_fetch_row(result);
    if (row && (*row[ONLY] ? !lists(row[ONLY], source->database) : lists(row[EXCEPT], source->database)))
        seam_findings_add(check->findings, SEAM_FINDING_PROBLEM,
                          "Remove binlog_do_db and binlog_ignore_db from the server's configuration and restart it.",
                          "the binary log leaves out database \"%s\"", source->database);
    return true;
}

static bool check_grants(const Check *check, GError **error) {
    SeamMysqlSource *source = check->source;
    GError *failure = NULL;
    unsigned number = 0;
    /* Asks for the log's end or, where that may not be known, for a file that does not exist: so nothing is sent. */
    g_auto(SeamMysqlPosition) end = {0};
    if (!seam_mysql_log_end(source, &end, NULL))
        end.file = g_strdup("none");
    g_autoptr(SeamMysqlDump) dump = seam_mysql_dump_open(source, &end, false, &number, &failure);
    if (number == ER_MASTER_FATAL_ERROR_READING_BINLOG) /* it was allowed to try */
        g_clear_error(&failure);
    else if (!dump && !want_grant(check, "REPLICATION SLAVE", g_steal_pointer(&failure), number, error))
        return false;
    /* Without GTIDs, only the list of sessions shows whether a logged transaction has committed. */
    if (source->has_gtids ||
        seam_mysql_execute(source->connection, "SELECT 1 FROM information_schema.innodb_trx LIMIT 1", &failure))
        return true;
    return want_grant(check, "PROCESS", failure, mysql_errno(source->connection->handle), error);
}

static bool check_log(const Check *check, GError **error) {
    const SeamMysql *connection = check->source->connection;
    guint before = check->findings->len;
    if (connection->version < (connection->is_mariadb ? OLDEST_MARIADB : OLDEST_MYSQL)) {
        seam_findings_add(check->findings, SEAM_FINDING_PROBLEM,
                          "Upgrade the server, or give the tables \"mode: full\".",
                          "reading the binary log needs MySQL 8.0 or MariaDB 10.5, but the server is %s",
                          mysql_get_server_info(connection->handle));
        return true;
    }
    check_settings(check);
    if (!seam_mysql_setting_is(check->source, "log_bin", "ON")) {
        seam_findings_add(check->findings, SEAM_FINDING_PROBLEM,
                          "Add log_bin and a server_id to the server's configuration and restart it.",
                          "log_bin is \"OFF\", but replication needs the binary log");
        return check_log_status(check, error);
    }
    if (!check_replica(check, error) || !check_log_status(check, error) || !check_grants(check, error))
        return false;
    if (check->findings->len == before)
        seam_findings_add(check->findings, SEAM_FINDING_OK, NULL, "the binary log is ready");
    return true;
}

static bool check_readable(const Check *check, const GPtrArray *copied, const GPtrArray *logged, GError **error) {
    g_autoptr(MYSQL_RES) result =
        seam_mysql_query(check->source->connection,
                         "SELECT DISTINCT BINARY table_name FROM information_schema.columns"
                         " WHERE table_schema = DATABASE() AND NOT FIND_IN_SET('select', privileges)",
                         error);
    for (MYSQL_ROW row; result && (row = mysql_fetch_row(result));) {
        const char *database = check->source->database;
        if (!seam_mysql_is_among(copied, database, row[0]) && !seam_mysql_is_among(logged, database, row[0]))
            continue;
        g_autoptr(GString) remedy = g_string_new("GRANT SELECT ON ");
        seam_mysql_quote_table(remedy, database, row[0]);
        g_string_append_printf(remedy, " TO %s;", check->account);
        seam_findings_add(check->findings, SEAM_FINDING_PROBLEM, remedy->str, "the user may not read table \"%s\"",
                          row[0]);
    }
    return result != NULL;
}

bool seam_mysql_check(SeamSource *base, const GPtrArray *copied, const GPtrArray *logged, SeamFindings *findings,
                      GError **error) {
    SeamMysqlSource *source = seam_mysql_source_of(base);
    g_autofree char *account =
        seam_mysql_value(source->connection,
                         "SELECT CONCAT(QUOTE(LEFT(u, CHAR_LENGTH(u) - CHAR_LENGTH(h) - 1)), '@', QUOTE(h))"
                         " FROM (SELECT CURRENT_USER() u, SUBSTRING_INDEX(CURRENT_USER(), '@', -1) h) account",
                         error);
    Check check = {source, findings, account};
    return account && check_readable(&check, copied, logged, error) && (logged->len == 0 || check_log(&check, error));
}
