#include "state/database.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

enum { FORMAT = 1, BUSY_TIMEOUT_MS = 30000 };

static const char file_name[] = "state.db";

static const char layout[] =
    "BEGIN IMMEDIATE;"
    "CREATE TABLE identity (id TEXT NOT NULL);"
    "INSERT INTO identity VALUES (lower(hex(randomblob(6))));"
    "CREATE TABLE reports (source TEXT, destination TEXT, table_id INTEGER, report TEXT NOT NULL,"
    "  PRIMARY KEY (source, destination, table_id)) WITHOUT ROWID;"
    "CREATE TABLE consumers (source TEXT, destination TEXT, applied INTEGER NOT NULL, staged INTEGER NOT NULL,"
    "  PRIMARY KEY (source, destination)) WITHOUT ROWID;"
    "CREATE TABLE requests (id INTEGER PRIMARY KEY AUTOINCREMENT, source TEXT NOT NULL, destination TEXT NOT NULL,"
    "  table_id INTEGER NOT NULL, kind INTEGER NOT NULL, keys TEXT NOT NULL,"
    "  UNIQUE (source, destination, table_id, kind, keys));"
    "CREATE TABLE pauses (source TEXT, destination TEXT, table_id INTEGER,"
    "  PRIMARY KEY (source, destination, table_id)) WITHOUT ROWID;"
    "PRAGMA user_version = 1;"
    "COMMIT";

static bool fail_database(const SeamDatabase *state, GError **error) {
    int code = sqlite3_errcode(state->database);
    const char *hint = NULL;
    if (code == SQLITE_FULL)
        hint = "Free some disk space; nothing is lost meanwhile.";
    else if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB)
        hint = "Restore the state folder, or move it away and take the destinations over with: seam run --adopt";
    bool passing = code == SQLITE_FULL || code == SQLITE_BUSY || code == SQLITE_IOERR;
    return seam_fail(error, passing ? SEAM_ERROR_TRANSIENT : SEAM_ERROR_PERMANENT, hint, "could not use \"%s/%s\": %s",
                     state->folder, file_name, sqlite3_errmsg(state->database));
}

static bool execute(SeamDatabase *state, const char *sql, GError **error) {
    return sqlite3_exec(state->database, sql, NULL, NULL, NULL) == SQLITE_OK || fail_database(state, error);
}

static bool run(SeamDatabase *state, const SeamStateQuery *query, GError **error) {
    sqlite3_stmt *statement = g_hash_table_lookup(state->statements, query->sql);
    if (!statement) {
        if (sqlite3_prepare_v2(state->database, query->sql, -1, &statement, NULL) != SQLITE_OK)
            return fail_database(state, error);
        g_hash_table_insert(state->statements, (void *)query->sql, statement);
    }
    /* Binding a parameter that the statement lacks fails harmlessly. */
    sqlite3_bind_text(statement, 1, query->source ? query->source : "", -1, SQLITE_STATIC);
    sqlite3_bind_text(statement, 2, query->destination ? query->destination : "", -1, SQLITE_STATIC);
    sqlite3_bind_int64(statement, 3, query->first);
    sqlite3_bind_int64(statement, 4, query->second);
    sqlite3_bind_text(statement, 5, query->text ? query->text : "", -1, SQLITE_STATIC);
    int result = sqlite3_step(statement);
    for (; result == SQLITE_ROW; result = sqlite3_step(statement))
        query->each(statement, query->context);
    bool done = result == SQLITE_DONE || fail_database(state, error);
    sqlite3_reset(statement);
    return done;
}

bool seam_state_query(SeamDatabase *state, const SeamStateQuery *query, GError **error) {
    g_rec_mutex_lock(&state->mutex);
    bool done = (!query->durable || execute(state, "PRAGMA synchronous = FULL", error)) && run(state, query, error);
    if (query->durable)
        execute(state, "PRAGMA synchronous = NORMAL", NULL);
    g_rec_mutex_unlock(&state->mutex);
    return done;
}

void seam_state_take_integer(sqlite3_stmt *row, void *context) {
    *(int64_t *)context = sqlite3_column_int64(row, 0);
}

const char *seam_state_column_text(sqlite3_stmt *row, int column) {
    const char *text = (const char *)sqlite3_column_text(row, column);
    return text && *text ? text : NULL;
}

json_t *seam_state_column_json(sqlite3_stmt *row, int column) {
    const char *text = seam_state_column_text(row, column);
    return text ? json_loads(text, JSON_ALLOW_NUL, NULL) : NULL;
}

static void take_id(sqlite3_stmt *row, void *context) {
    SeamDatabase *state = context;
    g_free(state->base.id);
    state->base.id = g_strdup(seam_state_column_text(row, 0));
}

static bool prepare(SeamDatabase *state, GError **error) {
    int64_t format = 0;
    SeamStateQuery read_format = {"PRAGMA user_version", .each = seam_state_take_integer, .context = &format};
    if (!seam_state_query(state, &read_format, error))
        return false;
    if (format > FORMAT)
        return seam_fail(error, SEAM_ERROR_PERMANENT, "Upgrade seam.",
                         "state folder \"%s\" has format %d, but this seam knows only format %d", state->folder,
                         (int)format, FORMAT);
    if (format == 0 && !(execute(state, "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL", error) &&
                         execute(state, layout, error)))
        return false;
    SeamStateQuery read_id = {"SELECT id FROM identity", .each = take_id, .context = state};
    return execute(state, "PRAGMA synchronous = NORMAL; PRAGMA cache_size = -512", error) &&
           seam_state_query(state, &read_id, error) &&
           (state->base.id ||
            seam_fail(error, SEAM_ERROR_PERMANENT, NULL, "state folder \"%s\" has no id", state->folder));
}

static bool open_database(SeamDatabase *state, GError **error) {
    g_autofree char *path = g_build_filename(state->folder, file_name, NULL);
    /* SQLite would make the file readable by all, and gives its side files the same mode. */
    if (!seam_state_exists(state->folder) &&
        !g_file_set_contents_full(path, "", 0, G_FILE_SET_CONTENTS_NONE, 0600, error))
        return false;
    if (sqlite3_open_v2(path, &state->database, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL) != SQLITE_OK)
        return fail_database(state, error);
    sqlite3_busy_timeout(state->database, BUSY_TIMEOUT_MS);
    return prepare(state, error);
}

/* The folder usually sits beside a seam.yaml that is in Git, and it holds rows. */
static bool create_folder(const char *folder, GError **error) {
    if (g_file_test(folder, G_FILE_TEST_IS_DIR))
        return true;
    if (g_mkdir_with_parents(folder, 0700) != 0)
        return seam_fail_errno(error, "could not create state folder \"%s\"", folder);
    g_autofree char *ignore = g_build_filename(folder, ".gitignore", NULL);
    return g_file_set_contents_full(ignore, "*\n", -1, G_FILE_SET_CONTENTS_NONE, 0600, error);
}

static void finalize_statement(void *statement) {
    sqlite3_finalize(statement);
}

static void close_descriptor(void *descriptor) {
    close(*(int *)descriptor);
    g_free(descriptor);
}

bool seam_state_exists(const char *folder) {
    g_autofree char *path = g_build_filename(folder, file_name, NULL);
    /* One that we may not look at counts, so that opening it gives the reason. */
    return access(path, F_OK) == 0 || errno != ENOENT;
}

static void close_database(SeamState *base) {
    SeamDatabase *state = (SeamDatabase *)base;
    g_hash_table_unref(state->statements);
    sqlite3_close(state->database);
    g_hash_table_unref(state->locks);
    g_hash_table_unref(state->pauses);
    g_hash_table_unref(state->requests);
    g_rec_mutex_clear(&state->mutex);
    g_free(state->folder);
    g_free(state);
}

static const SeamStateOps ops = {
    .close = close_database,
    .lock = seam_database_lock,
    .is_locked = seam_database_is_locked,
    .report = seam_database_report,
    .reports = seam_database_reports,
    .consumer = seam_database_consumer,
    .set_consumer = seam_database_set_consumer,
    .request = seam_database_request,
    .requests = seam_database_requests,
    .remove_request = seam_database_remove_request,
    .set_paused = seam_database_set_paused,
    .paused = seam_database_paused,
};

SeamState *seam_state_open(const char *folder, GError **error) {
    if (!create_folder(folder, error))
        return NULL;
    SeamDatabase *state = g_new0(SeamDatabase, 1);
    g_autoptr(SeamState) base = &state->base;
    base->ops = &ops;
    g_rec_mutex_init(&state->mutex);
    state->folder = g_strdup(folder);
    state->statements = g_hash_table_new_full(NULL, NULL, NULL, finalize_statement);
    state->locks = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, close_descriptor);
    state->pauses = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    state->requests = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref);
    state->cached_version = -1;

    /* Of two processes that start together, one creates the database while the other waits. */
    int turn = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool opened = (turn >= 0 && flock(turn, LOCK_EX) == 0) ||
                  seam_fail_errno(error, "could not open state folder \"%s\"", folder);
    opened = opened && open_database(state, error);
    if (turn >= 0)
        close(turn);
    return opened ? g_steal_pointer(&base) : NULL;
}
