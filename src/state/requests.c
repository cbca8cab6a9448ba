/* What commands ask of a running seam: copies and pauses. */
#include "base/stop.h"
#include "state/database.h"

static void take_pause(sqlite3_stmt *row, void *pauses) {
    g_hash_table_add(pauses, seam_state_subject(seam_state_column_text(row, 0), seam_state_column_text(row, 1),
                                                sqlite3_column_int(row, 2)));
    if (sqlite3_column_int(row, 2))
        g_hash_table_add(pauses, seam_state_subject(seam_state_column_text(row, 0), NULL, SEAM_ANY_TABLE));
}

static void take_request(sqlite3_stmt *row, void *by_source) {
    const char *source = (const char *)sqlite3_column_text(row, 0);
    GPtrArray *requests = g_hash_table_lookup(by_source, source);
    if (!requests) {
        requests = g_ptr_array_new_with_free_func(seam_request_free);
        g_hash_table_insert(by_source, g_strdup(source), requests);
    }
    SeamRequest request = {sqlite3_column_int64(row, 1), (SeamRequestKind)sqlite3_column_int(row, 2),
                           sqlite3_column_int(row, 3), g_strdup(seam_state_column_text(row, 4)),
                           seam_state_column_json(row, 5)};
    g_ptr_array_add(requests, g_memdup2(&request, sizeof request));
}

/* The caller holds the mutex. */
static bool refresh(SeamDatabase *state, GError **error) {
    int64_t version = 0;
    SeamStateQuery read_version = {"PRAGMA data_version", .each = seam_state_take_integer, .context = &version};
    if (!seam_state_query(state, &read_version, error))
        return false;
    if (version == state->cached_version)
        return true;
    g_hash_table_remove_all(state->pauses);
    g_hash_table_remove_all(state->requests);
    SeamStateQuery pauses = {"SELECT source, destination, table_id FROM pauses", .each = take_pause,
                             .context = state->pauses};
    SeamStateQuery requests = {"SELECT source, id, kind, table_id, destination, keys FROM requests ORDER BY id",
                               .each = take_request, .context = state->requests};
    bool read = seam_state_query(state, &pauses, error) && seam_state_query(state, &requests, error);
    state->cached_version = read ? version : -1;
    return read;
}

static bool change(SeamDatabase *state, SeamStateQuery query, GError **error) {
    query.durable = true;
    g_rec_mutex_lock(&state->mutex);
    bool changed = seam_state_query(state, &query, error);
    state->cached_version = -1;
    g_rec_mutex_unlock(&state->mutex);
    seam_wake_all();
    return changed;
}

bool seam_database_request(SeamState *base, const char *source, const SeamRequest *request, GError **error) {
    SeamDatabase *state = (SeamDatabase *)base;
    g_autofree char *keys = request->keys ? json_dumps(request->keys, JSON_COMPACT) : NULL;
    SeamStateQuery query = {"INSERT OR IGNORE INTO requests VALUES (NULL, ?1, ?2, ?3, ?4, ?5)",
                            source,
                            request->destination,
                            request->table,
                            request->kind,
                            keys};
    return change(state, query, error);
}

GPtrArray *seam_database_requests(SeamState *base, const char *source, GError **error) {
    SeamDatabase *state = (SeamDatabase *)base;
    G_GNUC_UNUSED g_autoptr(GRecMutexLocker) guard = g_rec_mutex_locker_new(&state->mutex);
    if (!refresh(state, error))
        return NULL;
    const GPtrArray *cached = g_hash_table_lookup(state->requests, source);
    GPtrArray *requests = g_ptr_array_new_with_free_func(seam_request_free);
    for (guint i = 0; cached && i < cached->len; i++) {
        SeamRequest *request = g_memdup2(cached->pdata[i], sizeof *request);
        request->destination = g_strdup(request->destination);
        json_incref(request->keys);
        g_ptr_array_add(requests, request);
    }
    return requests;
}

bool seam_database_remove_request(SeamState *base, int64_t id, GError **error) {
    SeamDatabase *state = (SeamDatabase *)base;
    return change(state, (SeamStateQuery){"DELETE FROM requests WHERE id = ?3", .first = id}, error);
}

bool seam_database_set_paused(SeamState *base, const char *source, const char *destination, int table, bool paused,
                              GError **error) {
    SeamDatabase *state = (SeamDatabase *)base;
    const char *sql = paused ? "INSERT OR IGNORE INTO pauses VALUES (?1, ?2, ?3)"
                             : "DELETE FROM pauses WHERE source = ?1 AND destination = ?2 AND table_id = ?3";
    return change(state, (SeamStateQuery){sql, source, destination, table}, error);
}

bool seam_database_paused(SeamState *base, const char *source, const char *destination, int table) {
    SeamDatabase *state = (SeamDatabase *)base;
    G_GNUC_UNUSED g_autoptr(GRecMutexLocker) guard = g_rec_mutex_locker_new(&state->mutex);
    refresh(state, NULL); /* if the database cannot be read, the last answer stands */
    if (g_hash_table_size(state->pauses) == 0)
        return false;
    g_autofree char *key = seam_state_subject(source, destination, table);
    return g_hash_table_contains(state->pauses, key);
}
