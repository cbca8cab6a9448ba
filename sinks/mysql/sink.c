/* MySQL and MariaDB as a destination: the transport. */
#include <mysqld_error.h>

#include "sinks/mysql/check.h"
#include "sinks/mysql/dialect.h"
#include "sinks/mysql/values.h"

enum { SEND_BYTES = 512 << 10, OLDEST_MYSQL = 80017, OLDEST_MARIADB = 100500 };

struct SeamSqlConnection {
    SeamMysql *mysql;
    size_t longest_statement;
};

static void disconnect(SeamSqlConnection *connection) {
    seam_mysql_close(connection->mysql);
    g_free(connection);
}

static const SeamSqlDialect *dialect_of(SeamSqlConnection *connection) {
    return connection->mysql->is_mariadb ? &seam_mariadb_dialect : &seam_mysql_dialect;
}

static unsigned last_error(const SeamSqlConnection *connection) {
    return mysql_errno(connection->mysql->handle);
}

/* MySQL cannot say IF EXISTS when it drops an index, so there being nothing to drop is never an error. */
static bool run(SeamSqlConnection *connection, const char *sql, int64_t *rows, GError **error) {
    for (size_t size; *(sql += strspn(sql, "; ")); sql += size) {
        size = seam_mysql_dialect.statement_size(sql);
        g_autofree char *statement = g_strndup(sql, size);
        if (!seam_mysql_execute(connection->mysql, statement, error)) {
            if (last_error(connection) != ER_CANT_DROP_FIELD_OR_KEY)
                return false;
            g_clear_error(error);
        }
        if (rows)
            *rows = (int64_t)mysql_affected_rows(connection->mysql->handle);
    }
    return true;
}

/* An ALTER that waits for a long reader holds up all later readers, so it gives up in time and is tried again. */
static SeamSqlConnection *connect_to(const SeamSinkSetup *setup, GError **error) {
    SeamMysqlOptions options = {.folder = setup->endpoint->folder,
                                .sql_mode = "STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION",
                                .writes = true,
                                .stop = setup->stop};
    g_autoptr(SeamMysql) mysql = seam_mysql_connect(setup->endpoint->url, &options, error);
    if (!mysql)
        return NULL;
    if (mysql->version < (mysql->is_mariadb ? OLDEST_MARIADB : OLDEST_MYSQL)) {
        seam_fail(error, SEAM_ERROR_PERMANENT, "Use MySQL 8.0.17, MariaDB 10.5 or later.", "version %s is too old",
                  mysql_get_server_info(mysql->handle));
        return NULL;
    }
    g_autofree char *session = g_strdup_printf(
        "SET NAMES utf8mb4 COLLATE %s, lock_wait_timeout = 30; SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED",
        mysql->is_mariadb ? SEAM_MARIADB_COLLATION : SEAM_MYSQL_COLLATION);
    g_autofree char *packet = run(&(SeamSqlConnection){mysql}, session, NULL, error)
                                  ? seam_mysql_value(mysql, "SELECT @@max_allowed_packet - 2", error)
                                  : NULL;
    if (!packet)
        return NULL;
    SeamSqlConnection *connection = g_new(SeamSqlConnection, 1);
    *connection = (SeamSqlConnection){g_steal_pointer(&mysql), g_ascii_strtoull(packet, NULL, 10)};
    return connection;
}

static bool check(SeamSqlConnection *connection, const char *source, SeamFindings *findings, GError **error) {
    return seam_mysql_check_destination(connection->mysql, source, findings, error);
}

static bool was_done(SeamSqlConnection *connection) {
    switch (last_error(connection)) {
    case ER_TABLE_EXISTS_ERROR:
    case ER_NO_SUCH_TABLE:
    case ER_BAD_FIELD_ERROR:
    case ER_DUP_FIELDNAME:
    case ER_DUP_KEYNAME:
    case ER_MULTIPLE_PRI_KEY:
        return true;
    default:
        return false;
    }
}

static bool lock(SeamSqlConnection *connection, const char *name, bool held, GError **error) {
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, name, -1);
    g_autofree char *sql =
        g_strdup_printf(held ? "SELECT get_lock('seam %.32s', 60)" : "SELECT release_lock('seam %.32s')", digest);
    g_autofree char *answer = seam_mysql_value(connection->mysql, sql, error);
    return answer && (g_str_equal(answer, "1") ||
                      seam_fail(error, SEAM_ERROR_TRANSIENT, NULL, "another connection is still altering a table"));
}

/* ---- Reading */

typedef struct {
    const SeamSqlField *fields;
    int count;
    SeamRowFunc each;
    void *context;
    SeamValue *values;
    SeamArena *arena;
} Reading;

static bool read_row(void *context, MYSQL_ROW row, const unsigned long *sizes, GError **error) {
    static const SeamColumn text = {.type = SEAM_TYPE_TEXT};
    const Reading *reading = context;
    seam_arena_reset(reading->arena);
    for (int i = 0; i < reading->count; i++)
        if (!seam_mysql_parse_value(reading->fields ? reading->fields[i].column : &text, (SeamBytes){row[i], sizes[i]},
                                    reading->arena, &reading->values[i]))
            return seam_fail(error, SEAM_ERROR_PERMANENT, "If its columns were altered there, run seam resync --reset.",
                             "the destination holds a value that is not of its column's type");
    return reading->each(reading->context, reading->values, error);
}

static bool query(SeamSqlConnection *connection, const char *sql, const SeamSqlField *fields, int count,
                  SeamRowFunc each, void *context, GError **error) {
    g_autofree SeamValue *values = g_new(SeamValue, count);
    g_auto(SeamArena) arena = {0};
    return seam_mysql_stream(connection->mysql, sql, read_row, &(Reading){fields, count, each, context, values, &arena},
                             error);
}

/* ---- Loading. LOAD DATA LOCAL is off by default, and turns errors into warnings; so rows go as long INSERTs. */

static bool append_row(SeamBuffer *sql, SeamSqlLoad *load, const SeamValue *row, GError **error) {
    for (int i = 0; i < load->field_count; i++) {
        const SeamSqlField *field = &load->fields[i];
        SeamValue value = row[field->index];
        if (seam_mysql_make_storable(field->column, &value)) {
            if (field->in_key && value.kind == SEAM_VALUE_NULL)
                return seam_fail(error, SEAM_ERROR_PERMANENT,
                                 "Change the row at the source and resync the table, or skip it.",
                                 "key column %s has a value that MySQL cannot hold", field->name);
            load->altered_values++;
        }
        seam_buffer_byte(sql, i ? ',' : '(');
        seam_mysql_append_value(sql, field->column, &value);
    }
    seam_buffer_append(sql, "),", 2);
    return true;
}

/* Sends the rows up to `end`, and moves those after it to `start`. */
static bool send_rows(SeamSqlConnection *connection, SeamBuffer *sql, size_t start, size_t end, GError **error) {
    if (end > connection->longest_statement)
        return seam_fail(error, SEAM_ERROR_PERMANENT, "Raise max_allowed_packet on the server.",
                         "a row takes %zu bytes, which is more than max_allowed_packet", end);
    sql->data[end - 1] = '\0';
    if (!seam_mysql_execute(connection->mysql, sql->data, error))
        return false;
    /* Strict mode lets some losses pass, such as spaces cut off and digits rounded. */
    if (mysql_warning_count(connection->mysql->handle) > 0)
        return seam_fail(error, SEAM_ERROR_PERMANENT, "If the table's columns were altered there, change them back.",
                         "the server did not store a value as it was given");
    memmove(sql->data + start, sql->data + end, sql->size - end);
    sql->size -= end - start;
    return true;
}

static bool load_rows(SeamSqlConnection *connection, SeamSqlLoad *load, GError **error) {
    g_autoptr(GString) head = g_string_new(NULL);
    g_string_printf(head, "INSERT INTO %s ", load->table);
    for (int i = 0; i < load->field_count; i++)
        g_string_append_printf(head, "%c%s", i ? ',' : '(', load->fields[i].name);
    g_string_append(head, ") VALUES ");
    g_auto(SeamBuffer) sql = {0};
    seam_buffer_append(&sql, head->str, head->len);

    for (const SeamValue *row; load->next(load->context, &row, error);) {
        size_t end = sql.size;
        if (row && !append_row(&sql, load, row, error))
            return false;
        bool due = !row || sql.size > MIN(SEND_BYTES, connection->longest_statement);
        if (due && end > head->len && !send_rows(connection, &sql, head->len, end, error)) {
            load->duplicate_key = last_error(connection) == ER_DUP_ENTRY;
            return false;
        }
        if (!row)
            return true;
    }
    return false;
}

static bool as_stored(G_GNUC_UNUSED const SeamTable *table, const SeamColumn *column, SeamValue *value,
                      G_GNUC_UNUSED SeamArena *arena) {
    return seam_mysql_make_storable(column, value);
}

extern const SeamSinkOps seam_mysql_sink;

static SeamSink *open_sink(const SeamSinkSetup *setup, GError **error) {
    static const SeamSqlTransport transport = {connect_to, disconnect, check,    run, query,
                                               load_rows,  dialect_of, was_done, lock};
    return seam_sql_open(&seam_mysql_sink, &seam_mysql_dialect, &transport, setup, error);
}

const SeamSinkOps seam_mysql_sink = {.name = "mysql",
                                     .schemes = (const char *const[]){"mysql", "mariadb", NULL},
                                     .open = open_sink,
                                     .as_stored = as_stored,
                                     SEAM_SQL_SINK_OPS};
