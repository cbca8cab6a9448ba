/* Where an incremental read starts. Rows do not say which transaction wrote them, so a cursor value is trusted only
 * once every transaction that was open when it was the highest has ended. If rows turn up below it all the same, as
 * when they are backdated, everything is read.
 *
 * The memory: "trusted", with the count of rows "below" it; and a "candidate", which was the highest "at" some time. */
#include "model/text.h"
#include "replicators/mysql/source.h"

enum { UNSEEN_TRANSACTION_SECONDS = 3600 };

typedef struct {
    SeamMysql *connection;
    const SeamColumn *column;
    GString *name, *table;
} Cursor;

/* The first value of a query, or NULL in `*text` if that is no value of the cursor's type. */
static bool ask_value(const Cursor *cursor, const char *sql, char **text, GError **error) {
    g_autofree char *found = seam_mysql_value(cursor->connection, sql, error);
    if (!found)
        return false;
    g_autofree char *zoned = g_strconcat(found, cursor->column->type == SEAM_TYPE_TIMESTAMPTZ ? "+00" : "", NULL);
    g_auto(SeamArena) arena = {0};
    SeamValue value;
    bool valid = *found && seam_value_parse(cursor->column, seam_bytes_of(zoned), &arena, &value);
    *text = valid ? seam_value_text(cursor->column, &value) : NULL;
    return true;
}

static bool find_highest(const Cursor *cursor, char **highest, GError **error) {
    SeamType type = cursor->column->type;
    SeamMysqlFamily family = seam_mysql_column_type(cursor->column).family;
    if (type == SEAM_TYPE_BYTES || type == SEAM_TYPE_FLOAT32 || family == SEAM_MYSQL_BIT ||
        seam_mysql_has_labels(family))
        return true;
    /* An application may read its clock a little before its transaction begins. */
    bool is_time = type == SEAM_TYPE_TIMESTAMP || type == SEAM_TYPE_TIMESTAMPTZ;
    g_autofree char *sql = g_strdup_printf("SELECT CONVERT(MAX(%s)%s USING utf8mb4) FROM %s", cursor->name->str,
                                           is_time ? " - INTERVAL 1 MINUTE" : "", cursor->table->str);
    return ask_value(cursor, sql, highest, error);
}

static bool ask_number(SeamMysql *connection, const char *sql, int64_t *number, GError **error) {
    g_autofree char *text = seam_mysql_value(connection, sql, error);
    *number = text ? g_ascii_strtoll(text, NULL, 10) : 0;
    return text != NULL;
}

static bool count_below(const Cursor *cursor, const char *text, int64_t *count, GError **error) {
    g_auto(SeamArena) arena = {0};
    SeamValue value;
    *count = INT64_MAX;
    if (!text || !seam_value_parse(cursor->column, seam_bytes_of(text), &arena, &value))
        return true;
    g_autoptr(GString) sql = g_string_new(NULL);
    g_string_printf(sql, "SELECT COUNT(*) FROM %s WHERE %s < ", cursor->table->str, cursor->name->str);
    seam_mysql_put_value(sql, cursor->column, &value);
    return ask_number(cursor->connection, sql->str, count, error);
}

/* How many seconds ago the oldest open transaction began; -1 if there is none. Those of a replica's primary cannot be
 * seen, nor any without the PROCESS privilege. The server lists them in its own time zone. */
static int64_t oldest_transaction_age(SeamMysql *connection) {
    static const char sql[] =
        "SELECT IF(@@read_only OR EXISTS (SELECT 1 FROM information_schema.processlist WHERE user = 'system user'), "
        "'unseen',"
        " COALESCE(1 + TIMESTAMPDIFF(SECOND, MIN(trx_started), GREATEST(NOW(), CONVERT_TZ(NOW(), '+00:00', "
        "'SYSTEM'))), -1))"
        " FROM information_schema.innodb_trx WHERE trx_mysql_thread_id <> CONNECTION_ID() AND NOT trx_is_read_only";
    g_autofree char *text = seam_mysql_value(connection, sql, NULL);
    return !text || g_str_equal(text, "unseen") ? UNSEEN_TRANSACTION_SECONDS : g_ascii_strtoll(text, NULL, 10);
}

static bool advance(const Cursor *cursor, json_t *memory, GError **error) {
    g_autofree char *highest = NULL;
    int64_t now, below;
    if (!find_highest(cursor, &highest, error) ||
        !ask_number(cursor->connection, "SELECT UNIX_TIMESTAMP()", &now, error))
        return false;
    int64_t age = oldest_transaction_age(cursor->connection);
    json_t *candidate = json_object_get(memory, "candidate");
    if (age < 0) {
        json_object_del(memory, "trusted");
        json_object_set_new(memory, "trusted", json_string(highest));
    } else if (candidate && now - age > seam_json_integer(memory, "at")) {
        json_object_set(memory, "trusted", candidate);
    } else if (candidate) {
        g_clear_pointer(&highest, g_free);
    }
    if (highest)
        json_object_update_new(memory, json_pack("{s:s, s:I}", "candidate", highest, "at", (json_int_t)now));
    return count_below(cursor, seam_json_string(memory, "trusted"), &below, error) &&
           json_object_set_new(memory, "below", json_integer(below)) == 0;
}

bool seam_mysql_bound_cursor(SeamSource *base, const SeamTable *table, const SeamColumn *column, json_t **memory,
                             char **since, GError **error) {
    g_autoptr(GString) name = g_string_new(NULL);
    g_autoptr(GString) from = g_string_new(NULL);
    seam_mysql_quote_name(name, column->name);
    seam_mysql_quote_table(from, table->schema, table->name);
    Cursor cursor = {seam_mysql_source_of(base)->connection, column, name, from};
    if (!*memory)
        *memory = json_object();
    g_autofree char *trusted = g_strdup(seam_json_string(*memory, "trusted"));
    int64_t was_below = seam_json_integer(*memory, "below"), below;
    /* The new count comes first: a row that arrives between the two is then noticed twice rather than never. */
    if (!advance(&cursor, *memory, error) || !count_below(&cursor, trusted, &below, error))
        return false;
    *since = below <= was_below && below != INT64_MAX ? g_steal_pointer(&trusted) : NULL;
    return true;
}
