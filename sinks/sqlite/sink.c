/* SQLite as a destination: the transport. */
#include <math.h>
#include <sqlite3.h>
#include <unistd.h>

#include "model/text.h"
#include "sinks/sqlite/dialect.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3_stmt, sqlite3_finalize)

enum { BUSY_WAIT_MS = 5, STEPS_BETWEEN_STOP_CHECKS = 100000 };

/* A file has one writer, and SQLite's own waiting is not fair: a busy lane would keep all others out. */
typedef struct {
    uint64_t next, serving;
} Queue;

static GMutex queues_lock;
static GCond queues_moved;
static GData *queues; /* by path */

struct SeamSqlConnection {
    sqlite3 *database; /* NULL until the file exists, or is first written */
    char *path;
    const SeamStop *stop;
    Queue *queue;
    bool has_turn;
};

static void await_turn(SeamSqlConnection *connection) {
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&queues_lock);
    connection->queue = g_datalist_get_data(&queues, connection->path);
    if (!connection->queue)
        g_datalist_set_data(&queues, connection->path, connection->queue = g_new0(Queue, 1));
    for (uint64_t ticket = connection->queue->next++; ticket != connection->queue->serving;)
        g_cond_wait(&queues_moved, &queues_lock);
    connection->has_turn = true;
}

static void end_turn(SeamSqlConnection *connection) {
    if (!connection->has_turn)
        return;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&queues_lock);
    connection->has_turn = false;
    connection->queue->serving++;
    g_cond_broadcast(&queues_moved);
}

static bool fail(const SeamSqlConnection *connection, GError **error) {
    int code = sqlite3_errcode(connection->database) & 0xff;
    bool passing = code == SQLITE_BUSY || code == SQLITE_FULL || code == SQLITE_IOERR || code == SQLITE_INTERRUPT ||
                   code == SQLITE_NOMEM;
    const char *hint = code == SQLITE_CANTOPEN ? "Check that its folder exists and is writable." : NULL;
    return seam_fail(error, passing ? SEAM_ERROR_TRANSIENT : SEAM_ERROR_PERMANENT, hint, "%s: %s", connection->path,
                     sqlite3_errmsg(connection->database));
}

static int wait_if_busy(void *stop, G_GNUC_UNUSED int tries) {
    return seam_sleep(stop, BUSY_WAIT_MS, NULL);
}

static int is_stopped(void *stop) {
    return seam_stopped(stop);
}

static bool open_file(SeamSqlConnection *connection, GError **error) {
    if (sqlite3_open_v2(connection->path, &connection->database,
                        SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX, NULL) != SQLITE_OK)
        return fail(connection, error);
    sqlite3_busy_handler(connection->database, wait_if_busy, (void *)connection->stop);
    sqlite3_progress_handler(connection->database, STEPS_BETWEEN_STOP_CHECKS, is_stopped, (void *)connection->stop);
    /* Otherwise a column that is missing would be read as its name. */
    sqlite3_db_config(connection->database, SQLITE_DBCONFIG_DQS_DML, 0, NULL);
    return true;
}

/* WAL lets users read while seam writes. The caches are sized for seam's bound on memory. */
static bool prepare_to_write(SeamSqlConnection *connection, GError **error) {
    static const char settings[] = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = ON;"
                                   "PRAGMA journal_size_limit = 67108864; PRAGMA cache_size = -8000;"
                                   "PRAGMA temp.cache_size = -4000; PRAGMA temp.secure_delete = OFF";
    return (connection->database || open_file(connection, error)) &&
           (sqlite3_exec(connection->database, settings, NULL, NULL, NULL) == SQLITE_OK || fail(connection, error));
}

static void disconnect(SeamSqlConnection *connection) {
    sqlite3_close(connection->database);
    end_turn(connection);
    g_free(connection->path);
    g_free(connection);
}

static SeamSqlConnection *connect_to(const SeamSinkSetup *setup, GError **error) {
    const char *path = strchr(setup->endpoint->url, ':') + 1;
    path += g_str_has_prefix(path, "//") ? 2 : 0;
    if (!*path || g_str_equal(path, ":memory:")) {
        seam_fail(error, SEAM_ERROR_USAGE, "Write it as sqlite:warehouse.db.", "the URL names no file");
        return NULL;
    }
    g_autofree char *folder = g_canonicalize_filename(setup->endpoint->folder, NULL);
    SeamSqlConnection *connection = g_new(SeamSqlConnection, 1);
    *connection = (SeamSqlConnection){.path = g_canonicalize_filename(path, folder), .stop = setup->stop};
    if (g_file_test(connection->path, G_FILE_TEST_EXISTS) && !open_file(connection, error))
        g_clear_pointer(&connection, disconnect);
    return connection;
}

static bool check(SeamSqlConnection *connection, G_GNUC_UNUSED const char *source, SeamFindings *findings,
                  G_GNUC_UNUSED GError **error) {
    g_autofree char *folder = g_path_get_dirname(connection->path);
    if (access(folder, W_OK | X_OK) != 0 || (connection->database && sqlite3_db_readonly(connection->database, "main")))
        seam_findings_add(findings, SEAM_FINDING_PROBLEM, "Create the folder, and let this user write there.",
                          "\"%s\" cannot be written", connection->path);
    else
        seam_findings_add(findings, SEAM_FINDING_OK, NULL, "\"%s\" can be written", connection->path);
    return true;
}

static bool run(SeamSqlConnection *connection, const char *sql, int64_t *rows, GError **error) {
    if (!connection->has_turn) {
        bool first = !connection->queue;
        await_turn(connection);
        if (first && !prepare_to_write(connection, error))
            return false;
    }
    bool ok = sqlite3_exec(connection->database, sql, NULL, NULL, NULL) == SQLITE_OK || fail(connection, error);
    if (rows)
        *rows = sqlite3_changes64(connection->database);
    if (sqlite3_get_autocommit(connection->database))
        end_turn(connection);
    return ok;
}

static bool read_cell(sqlite3_stmt *statement, int index, const SeamColumn *column, SeamArena *arena,
                      SeamValue *value) {
    int storage = sqlite3_column_type(statement, index);
    SeamType type = column ? column->type : SEAM_TYPE_TEXT;
    value->kind = storage == SQLITE_NULL ? SEAM_VALUE_NULL : SEAM_VALUE_SET;
    if (storage == SQLITE_NULL)
        return true;
    if (type <= SEAM_TYPE_INT64 && storage == SQLITE_INTEGER) {
        value->integer = sqlite3_column_int64(statement, index);
        return true;
    }
    if ((type == SEAM_TYPE_FLOAT32 || type == SEAM_TYPE_FLOAT64) && storage == SQLITE_FLOAT) {
        value->real = sqlite3_column_double(statement, index);
        return true;
    }
    const char *data = sqlite3_column_blob(statement, index);
    value->bytes = (SeamBytes){data ? data : "", (size_t)sqlite3_column_bytes(statement, index)};
    return type == SEAM_TYPE_BYTES || type == SEAM_TYPE_TEXT || seam_value_parse(column, value->bytes, arena, value);
}

static bool query(SeamSqlConnection *connection, const char *sql, const SeamSqlField *fields, int count,
                  SeamRowFunc each, void *context, GError **error) {
    /* Looking makes no file. */
    if (!connection->database)
        return true;
    g_autoptr(sqlite3_stmt) statement = NULL;
    if (sqlite3_prepare_v2(connection->database, sql, -1, &statement, NULL) != SQLITE_OK)
        return fail(connection, error);
    g_autofree SeamValue *values = g_new(SeamValue, count);
    g_auto(SeamArena) arena = {0};
    int status;
    while ((status = sqlite3_step(statement)) == SQLITE_ROW) {
        seam_arena_reset(&arena);
        for (int i = 0; i < count; i++)
            if (!read_cell(statement, i, fields ? fields[i].column : NULL, &arena, &values[i]))
                return seam_fail(error, SEAM_ERROR_PERMANENT, "Run seam resync on the table.",
                                 "column %s holds a value that is not of its type", fields ? fields[i].name : "");
        if (!each(context, values, error))
            return false;
    }
    return status == SQLITE_DONE || fail(connection, error);
}

static bool as_stored(G_GNUC_UNUSED const SeamTable *table, const SeamColumn *column, SeamValue *value,
                      G_GNUC_UNUSED SeamArena *arena) {
    bool is_real = column->type == SEAM_TYPE_FLOAT32 || column->type == SEAM_TYPE_FLOAT64;
    bool negative_zero = value->kind == SEAM_VALUE_SET && is_real && value->real == 0 && signbit(value->real);
    if (negative_zero)
        value->real = 0;
    return negative_zero;
}

static int bind_cell(sqlite3_stmt *statement, int number, const SeamSqliteCell *cell) {
    SeamBytes bytes = cell->value.bytes;
    switch (cell->storage) {
    case SEAM_SQLITE_INTEGER:
        return sqlite3_bind_int64(statement, number, cell->value.integer);
    case SEAM_SQLITE_REAL:
        return sqlite3_bind_double(statement, number, cell->value.real);
    case SEAM_SQLITE_TEXT:
        return sqlite3_bind_text64(statement, number, bytes.size ? bytes.data : "", bytes.size, SQLITE_STATIC,
                                   SQLITE_UTF8);
    case SEAM_SQLITE_BLOB:
        return sqlite3_bind_blob64(statement, number, bytes.size ? bytes.data : "", bytes.size, SQLITE_STATIC);
    default:
        return sqlite3_bind_null(statement, number);
    }
}

static bool insert_rows(SeamSqlConnection *connection, sqlite3_stmt *statement, SeamSqlLoad *load, SeamBuffer *scratch,
                        GError **error) {
    for (;;) {
        const SeamValue *row;
        if (!load->next(load->context, &row, error))
            return false;
        if (!row)
            return true;
        for (int i = 0; i < load->field_count; i++) {
            const SeamColumn *column = load->fields[i].column;
            SeamValue value = row[load->fields[i].index];
            load->altered_values += as_stored(NULL, column, &value, NULL);
            SeamSqliteCell cell = seam_sqlite_cell(column, &value, &scratch[i]);
            if (bind_cell(statement, i + 1, &cell) != SQLITE_OK)
                return fail(connection, error);
        }
        int status = sqlite3_step(statement);
        load->duplicate_key = status == SQLITE_CONSTRAINT;
        if (status != SQLITE_DONE)
            return fail(connection, error);
        sqlite3_reset(statement);
    }
}

static bool load_rows(SeamSqlConnection *connection, SeamSqlLoad *load, GError **error) {
    g_autoptr(GString) sql = g_string_new(NULL);
    g_string_printf(sql, "INSERT INTO %s (", load->table);
    for (int i = 0; i < load->field_count; i++)
        g_string_append_printf(sql, "%s%s", i ? ", " : "", load->fields[i].name);
    for (int i = 0; i < load->field_count; i++)
        g_string_append(sql, i ? ", ?" : ") VALUES (?");
    g_string_append_c(sql, ')');
    g_autoptr(sqlite3_stmt) statement = NULL;
    if (sqlite3_prepare_v2(connection->database, sql->str, -1, &statement, NULL) != SQLITE_OK)
        return fail(connection, error);
    g_autofree SeamBuffer *scratch = g_new0(SeamBuffer, load->field_count);
    bool ok = insert_rows(connection, statement, load, scratch, error);
    for (int i = 0; i < load->field_count; i++)
        seam_buffer_clear(&scratch[i]);
    return ok;
}

extern const SeamSinkOps seam_sqlite_sink;

static SeamSink *open_sink(const SeamSinkSetup *setup, GError **error) {
    static const SeamSqlTransport transport = {connect_to, disconnect, check, run, query, load_rows};
    return seam_sql_open(&seam_sqlite_sink, &seam_sqlite_dialect, &transport, setup, error);
}

const SeamSinkOps seam_sqlite_sink = {.name = "sqlite",
                                      .schemes = (const char *const[]){"sqlite", NULL},
                                      .open = open_sink,
                                      .as_stored = as_stored,
                                      SEAM_SQL_SINK_OPS};
