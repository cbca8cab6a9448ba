/* What a running seam tells: its reports, and how far each destination has come. Neither waits for the disk, since
 * losing the latest only shows an older status and keeps the stream a little longer. */
#include "base/log.h"
#include "state/database.h"

void seam_database_report(SeamState *base, const char *source, const char *destination, int table, const char *text) {
    SeamDatabase *state = (SeamDatabase *)base;
    SeamStateQuery query = {text ? "INSERT INTO reports VALUES (?1, ?2, ?3, ?5)"
                                   " ON CONFLICT DO UPDATE SET report = excluded.report WHERE report <> excluded.report"
                                 : "DELETE FROM reports WHERE source = ?1 AND destination = ?2 AND table_id = ?3",
                            source, destination, table, .text = text};
    G_GNUC_UNUSED g_autoptr(GRecMutexLocker) guard = g_rec_mutex_locker_new(&state->mutex);
    g_autoptr(GError) error = NULL;
    bool stored = seam_state_query(state, &query, &error);
    if (!stored && !state->reports_failing)
        seam_log_warning("the status may be out of date: %s", error->message);
    if (!stored || sqlite3_changes(state->database) > 0)
        state->reports_failing = !stored;
}

static void take_report(sqlite3_stmt *row, void *reports) {
    json_array_append_new(reports, json_pack("{s:s?, s:i, s:o}", "destination", seam_state_column_text(row, 0), "table",
                                             sqlite3_column_int(row, 1), "report", seam_state_column_json(row, 2)));
}

json_t *seam_database_reports(SeamState *base, const char *source, GError **error) {
    SeamDatabase *state = (SeamDatabase *)base;
    g_autoptr(json_t) reports = json_array();
    SeamStateQuery query = {"SELECT destination, table_id, report FROM reports WHERE source = ?1 ORDER BY 1, 2", source,
                            .each = take_report, .context = reports};
    return seam_state_query(state, &query, error) ? g_steal_pointer(&reports) : NULL;
}

static void take_consumer(sqlite3_stmt *row, void *consumer) {
    *(SeamConsumer *)consumer = (SeamConsumer){sqlite3_column_int64(row, 0), sqlite3_column_int64(row, 1)};
}

bool seam_database_consumer(SeamState *base, const char *source, const char *destination, int64_t first_offset,
                            SeamConsumer *consumer, GError **error) {
    SeamDatabase *state = (SeamDatabase *)base;
    SeamStateQuery find = {"SELECT applied, staged FROM consumers WHERE source = ?1 AND destination = ?2", source,
                           destination, .each = take_consumer, .context = consumer};
    SeamStateQuery add = {"INSERT OR IGNORE INTO consumers VALUES (?1, ?2, ?3, ?3)", source, destination, first_offset,
                          .durable = true};
    consumer->applied = INT64_MIN;
    if (!seam_state_query(state, &find, error))
        return false;
    return consumer->applied != INT64_MIN ||
           (seam_state_query(state, &add, error) && seam_state_query(state, &find, error));
}

bool seam_database_set_consumer(SeamState *base, const char *source, const char *destination,
                                const SeamConsumer *consumer, GError **error) {
    SeamDatabase *state = (SeamDatabase *)base;
    SeamStateQuery query = {"INSERT INTO consumers VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE"
                            " SET applied = ?3, staged = ?4 WHERE (applied, staged) <> (?3, ?4)",
                            source, destination, consumer->applied, consumer->staged};
    return seam_state_query(state, &query, error);
}
