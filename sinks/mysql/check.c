#include "sinks/mysql/check.h"

static const char *const privileges[] = {
    "SELECT", "INSERT", "UPDATE", "DELETE", "CREATE", "DROP", "ALTER", "INDEX", "CREATE TEMPORARY TABLES", NULL};

/* A grant names its database by a pattern of LIKE. */
static bool covers(const char *like, const char *database) {
    g_autoptr(GString) glob = g_string_new(NULL);
    for (; *like; like++) {
        if (*like == '\\' && like[1])
            g_string_append_c(glob, *++like);
        else
            g_string_append_c(glob, *like == '%' ? '*' : *like == '_' ? '?' : *like);
    }
    return g_pattern_match_simple(glob->str, database);
}

/* SHOW GRANTS has those of the active roles too, which information_schema lacks. */
static bool is_granted(MYSQL_RES *grants, const char *database, const char *privilege) {
    g_autoptr(GRegex) form = g_regex_new("^GRANT ([A-Z_, ]+) ON (?:\\*|`(.+)`)\\.\\* TO ", 0, 0, NULL);
    mysql_data_seek(grants, 0);
    for (MYSQL_ROW row; (row = mysql_fetch_row(grants));) {
        g_autoptr(GMatchInfo) match = NULL;
        if (!g_regex_match(form, row[0], 0, &match))
            continue;
        g_autofree char *list = g_match_info_fetch(match, 1);
        g_autofree char *like = g_match_info_fetch(match, 2);
        g_auto(GStrv) names = g_strsplit(list, ", ", 0);
        if ((!like || !*like || covers(like, database)) &&
            (g_str_equal(list, "ALL PRIVILEGES") || g_strv_contains((const char *const *)names, privilege)))
            return true;
    }
    return false;
}

static void check_grants(MYSQL_RES *grants, const char *account, const char *database, SeamFindings *findings) {
    g_autoptr(GString) missing = g_string_new(NULL);
    for (const char *const *privilege = privileges; *privilege; privilege++)
        if (!is_granted(grants, database, *privilege))
            g_string_append_printf(missing, "%s%s", missing->len ? ", " : "", *privilege);
    if (missing->len == 0)
        return;
    const char *at = strrchr(account, '@');
    g_autoptr(GString) remedy = g_string_new(NULL);
    g_string_printf(remedy, "GRANT %s ON ", missing->str);
    seam_mysql_quote_name(remedy, database);
    g_string_append(remedy, ".* TO ");
    seam_mysql_quote_text(remedy, (SeamBytes){account, (size_t)(at - account)});
    g_string_append_c(remedy, '@');
    seam_mysql_quote_text(remedy, seam_bytes_of(at + 1));
    g_string_append_c(remedy, ';');
    seam_findings_add(findings, SEAM_FINDING_PROBLEM, remedy->str, "the user lacks %s on the database \"%s\"",
                      missing->str, database);
}

bool seam_mysql_check_destination(SeamMysql *mysql, const char *source, SeamFindings *findings, GError **error) {
    enum { ACCOUNT, VERSION, READ_ONLY, LOGS_STATEMENTS, NEEDS_KEYS };
    g_autofree char *query = g_strdup_printf(
        "SELECT current_user(), version(), @@read_only + 0, @@log_bin AND @@binlog_format = 'STATEMENT', %s",
        mysql->is_mariadb ? "@@innodb_force_primary_key + 0" : "@@sql_require_primary_key + 0");
    g_autoptr(MYSQL_RES) settings = seam_mysql_query(mysql, query, error);
    g_autoptr(MYSQL_RES) grants = settings ? seam_mysql_query(mysql, "SHOW GRANTS", error) : NULL;
    if (!grants)
        return false;
    MYSQL_ROW row = mysql_fetch_row(settings);
    guint before = findings->len;
    if (*row[READ_ONLY] != '0')
        seam_findings_add(findings, SEAM_FINDING_PROBLEM, "Point the URL at the primary.", "the server is read-only");
    if (*row[LOGS_STATEMENTS] != '0')
        seam_findings_add(findings, SEAM_FINDING_PROBLEM, "SET GLOBAL binlog_format = 'ROW';",
                          "binlog_format is \"STATEMENT\", which cannot log writes under READ COMMITTED");
    if (*row[NEEDS_KEYS] != '0')
        seam_findings_add(findings, SEAM_FINDING_PROBLEM,
                          mysql->is_mariadb ? "SET GLOBAL innodb_force_primary_key = OFF;"
                                            : "SET PERSIST sql_require_primary_key = OFF;",
                          "the server refuses tables without a primary key");
    check_grants(grants, row[ACCOUNT], "_seam", findings);
    check_grants(grants, row[ACCOUNT], source, findings);
    if (findings->len == before)
        seam_findings_add(findings, SEAM_FINDING_OK, NULL, "%s %s is writable", mysql->is_mariadb ? "MariaDB" : "MySQL",
                          row[VERSION]);
    return true;
}
