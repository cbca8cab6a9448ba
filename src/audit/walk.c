#include "audit/walk.h"

#include "base/log.h"
#include "model/text.h"

/* Segments are passed over by this machine's clock, and commit times come from the source's. */
#define CLOCK_ALLOWANCE G_TIME_SPAN_HOUR

struct SeamWalk {
    SeamStream *stream;
    SeamStreamSummary *summary;
    SeamStreamReader *log, *chunk;
    int table;
    SeamTransaction transaction;
    SeamArena arena; /* holds the transaction's texts */
    SeamEvent event;
};

SeamWalk *seam_walk_new(const SeamConfig *config, const char *source, GError **error) {
    g_autoptr(SeamWalk) walk = g_new0(SeamWalk, 1);
    if (!(walk->stream = seam_stream_open_source(config, source, error)) ||
        !(walk->summary = seam_stream_summarize(walk->stream, error)))
        return NULL;
    walk->log = seam_stream_reader_new(walk->stream);
    return g_steal_pointer(&walk);
}

void seam_walk_free(SeamWalk *walk) {
    seam_stream_reader_free(walk->chunk);
    seam_stream_reader_free(walk->log);
    seam_stream_summary_free(walk->summary);
    seam_stream_free(walk->stream);
    seam_arena_clear(&walk->arena);
    g_free(walk);
}

const SeamStreamSummary *seam_walk_summary(const SeamWalk *walk) {
    return walk->summary;
}

bool seam_walk_start(SeamWalk *walk, int table, int64_t since, GError **error) {
    int64_t offset = 0;
    walk->table = table;
    walk->transaction = (SeamTransaction){0};
    return seam_stream_start_since(walk->stream, since - CLOCK_ALLOWANCE, &offset, error) &&
           seam_stream_seek(walk->log, offset, error);
}

/* Retention does not wait for people. */
static bool next_in_log(SeamWalk *walk, const SeamRecord **record, GError **error) {
    g_autoptr(GError) failure = NULL;
    int64_t start = 0;
    while (!seam_stream_next(walk->log, record, &failure)) {
        if (!seam_stream_start(walk->stream, &start, NULL) || start <= seam_stream_next_offset(walk->log)) {
            g_propagate_error(error, g_steal_pointer(&failure));
            return false;
        }
        g_clear_error(&failure);
        seam_log_warning("retention removed some changes before they could be shown");
        if (!seam_walk_start(walk, walk->table, 0, error))
            return false;
    }
    return true;
}

static const SeamEvent *event_of(SeamWalk *walk, const SeamRecord *record, SeamTransaction transaction) {
    const SeamTable *latest = g_hash_table_lookup(walk->summary->tables, GINT_TO_POINTER(record->table->id));
    bool newer = latest && latest->version > record->table->version;
    walk->event = (SeamEvent){record, transaction, newer ? latest : record->table};
    return &walk->event;
}

static void enter_transaction(SeamWalk *walk, const SeamTransaction *transaction) {
    seam_arena_reset(&walk->arena);
    walk->transaction = (SeamTransaction){transaction->sequence, transaction->time,
                                          seam_arena_copy(&walk->arena, transaction->position),
                                          seam_arena_copy(&walk->arena, transaction->id)};
}

/* Reads one record, which may or may not be an event. */
static bool step(SeamWalk *walk, const SeamEvent **event, bool *ended, GError **error) {
    const SeamRecord *record = NULL;
    if (walk->chunk) {
        if (!seam_stream_next(walk->chunk, &record, error))
            return false;
        if (record)
            *event = event_of(walk, record, (SeamTransaction){.time = seam_stream_file_time(walk->chunk)});
        else
            g_clear_pointer(&walk->chunk, seam_stream_reader_free);
        return true;
    }
    if (!next_in_log(walk, &record, error))
        return false;
    *ended = !record;
    if (record && record->kind == SEAM_RECORD_TRANSACTION)
        enter_transaction(walk, &record->transaction);
    if (!record || !record->table || (walk->table && record->table->id != walk->table))
        return true;
    if (record->kind == SEAM_RECORD_COPY_CHUNK) {
        bool gone = false;
        walk->chunk = seam_stream_reader_new_chunk(walk->stream, record->chunk.name, &gone, error);
        if (!gone)
            return walk->chunk != NULL;
    }
    *event = event_of(walk, record, walk->transaction);
    return true;
}

bool seam_walk_next(SeamWalk *walk, const SeamEvent **event, GError **error) {
    *event = NULL;
    for (bool ended = false; !ended && !*event;)
        if (!step(walk, event, &ended, error))
            return false;
    return true;
}

bool seam_event_hides(const SeamEvent *event, const SeamColumn *column) {
    const SeamTable *latest = event->latest;
    if (latest == event->record->table)
        return false;
    if (seam_ids_contain(latest->blocked, column->id))
        return true;
    int index = seam_table_find_id(latest, column->id);
    return index >= 0 && latest->columns[index].hashed && !column->hashed;
}

const SeamValue *seam_predicate_row(const SeamRecord *record, const char *const *texts, SeamArena *arena) {
    const SeamTable *table = record->table;
    SeamValue *row = seam_arena_take(arena, table->column_count * sizeof *row);
    for (int i = 0; i < table->column_count; i++)
        row[i].kind = SEAM_VALUE_UNCHANGED;
    for (int i = 0; i < record->predicate.count; i++) {
        int index = seam_table_find_id(table, record->predicate.columns[i]);
        if (index >= 0 &&
            (!texts[i] || !seam_value_parse(&table->columns[index], seam_bytes_of(texts[i]), arena, &row[index])))
            row[index].kind = SEAM_VALUE_NULL;
    }
    return row;
}
