/* Loads a copy out of sight, brings it up to its end by replaying the stream over it, and publishes it. */
#include "apply/lane.h"
#include "base/format.h"
#include "base/log.h"
#include "model/text.h"

bool seam_lane_takes_copy(const SeamLane *lane, const SeamCopy *copy) {
    /* Copies of some keys mend what `verify` found in a mirror. */
    if (copy->keys && !lane->sink->ops->read)
        return false;
    return !copy->destinations || g_strv_contains((const char *const *)copy->destinations, lane->applier->destination);
}

static bool discard(SeamLane *lane, SeamLaneTable *table, GError **error) {
    g_clear_pointer(&table->copy, seam_copy_free);
    return lane->sink->ops->copy_begin(lane->sink, table->table, NULL, error);
}

void seam_lane_note_incomplete(const SeamLane *lane, SeamLaneTable *table, const char *what) {
    if (table->incomplete)
        return;
    g_autofree char *label = seam_table_label(table->table);
    const char *source = lane->applier->source;
    seam_log_warning("%s.%s to %s: the log leaves out %s, so no events tell of them. To send the rows as they are now, "
                     "run: seam resync %s.%s",
                     source, label, lane->applier->destination, what, source, label);
    table->incomplete = table->unsaved = true;
}

static bool begin(SeamLane *lane, SeamLaneTable *table, const SeamCopy *copy, GError **error) {
    if (!copy->whole && !table->usable)
        return true;
    g_clear_pointer(&table->copy, seam_copy_free);
    table->copy = seam_copy_duplicate(copy);
    table->copy_offset = seam_stream_block_offset(lane->reader);
    table->copy_rows = 0;
    table->copy_overlaps = false;
    table->incomplete = table->incomplete && !copy->whole;
    if (lane->sink->ops->appends && copy->columns && (int)copy->columns->len > table->table->key_count)
        seam_lane_note_incomplete(lane, table, "changes to some columns");
    lane->batch_copy_steps--; /* nothing is made before the first rows */
    return lane->sink->ops->copy_begin(lane->sink, table->table, copy, error);
}

static bool next_chunk_row(void *reader, const SeamValue **row, GError **error) {
    const SeamRecord *record;
    if (!seam_stream_next(reader, &record, error))
        return false;
    *row = record ? record->change.after : NULL;
    return true;
}

static bool load_chunk(SeamLane *lane, SeamLaneTable *table, const SeamChunk *chunk, GError **error) {
    if (chunk->copy != table->copy->id)
        return true;
    bool gone = false;
    g_autoptr(SeamStreamReader) reader =
        seam_stream_reader_new_chunk(lane->applier->setup.stream, chunk->name, &gone, error);
    if (gone) {
        /* Only a destination that went back in time meets this. What the copy would have changed needs a new one. */
        table->loaded = table->requested = false;
        if (!lane->sink->ops->appends)
            return discard(lane, table, error);
        table->copy->whole = table->copy->all_rows = false; /* it stays open for the changes that are held back */
        return true;
    }
    table->copy_rows += chunk->rows;
    return reader && lane->sink->ops->copy_rows(lane->sink, &lane->transaction, table->table, table->copy,
                                                next_chunk_row, reader, error);
}

static bool defers_rows(const SeamLane *lane, const SeamLaneTable *table) {
    return lane->sink->ops->appends && table->copy->columns;
}

/* Or voids it. */
static bool ends_copy(const SeamRecord *record, const SeamLaneTable *table) {
    return record->kind == SEAM_RECORD_COPY_END && record->table->id == table->id;
}

/* The copy's rows are each from some moment between its begin and its end. Every change states whole values, so
 * applying all changes of that stretch in order leaves each row as it was at the end. */
static bool replay(SeamLane *lane, SeamLaneTable *table, GError **error) {
    bool appends = lane->sink->ops->appends;
    g_autoptr(SeamStreamReader) reader = seam_stream_reader_new(lane->applier->setup.stream);
    g_auto(SeamBuffer) position = {0};
    SeamTransaction transaction = {0};
    if (!seam_stream_seek(reader, table->copy_offset, error))
        return false;
    for (;;) {
        const SeamRecord *record;
        if (!seam_stream_next(reader, &record, error))
            return false;
        if (!record || ends_copy(record, table))
            return true;
        if (record->kind == SEAM_RECORD_TRANSACTION)
            seam_transaction_hold(&transaction, &position, &record->transaction);
        if (!record->table || record->table->id != table->id)
            continue;
        table->changes += appends && record->kind == SEAM_RECORD_CHANGE;
        if (record->kind == SEAM_RECORD_COPY_CHUNK && defers_rows(lane, table) &&
            !load_chunk(lane, table, &record->chunk, error))
            return false;
        if (record->kind == SEAM_RECORD_CHANGE &&
            !lane->sink->ops->change(lane->sink, SEAM_TARGET_COPY, &transaction, &record->change, error))
            return false;
        if (record->kind == SEAM_RECORD_PREDICATE &&
            !seam_lane_predicate(lane, SEAM_TARGET_COPY, &transaction, record, error))
            return false;
    }
}

static bool note_found(void *found, G_GNUC_UNUSED const SeamValue *row, G_GNUC_UNUSED GError **error) {
    return *(bool *)found = true;
}

/* A copy of some keys also says that those of them which it lacks are gone. */
static bool delete_missing_keys(SeamLane *lane, const SeamLaneTable *table, GError **error) {
    const SeamTable *definition = table->table;
    g_autofree SeamValue *key = g_new(SeamValue, definition->key_count);
    g_autofree SeamValue *row = g_new0(SeamValue, definition->column_count);
    g_auto(SeamArena) arena = {0};
    for (size_t i = 0; i < json_array_size(table->copy->keys); i++) {
        seam_arena_reset(&arena);
        if (!seam_key_parse(definition, json_array_get(table->copy->keys, i), &arena, key))
            continue;
        for (int part = 0; part < definition->key_count; part++)
            row[definition->key[part]] = key[part];
        bool found = false;
        SeamLookup lookup = {definition, SEAM_TARGET_COPY, definition->key, definition->key_count, key, 1};
        if (!lane->sink->ops->read(lane->sink, &lookup, note_found, &found, error))
            return false;
        if (!found && !lane->sink->ops->change(lane->sink, SEAM_TARGET_MIRROR, &lane->transaction,
                                               &(SeamChange){definition, SEAM_OP_DELETE, row}, error))
            return false;
    }
    return true;
}

static bool end(SeamLane *lane, SeamLaneTable *table, GError **error) {
    SeamSink *sink = lane->sink;
    const SeamTable *definition = table->table;
    if (!sink->ops->copy_seal(sink, &lane->transaction, definition, table->copy, error) ||
        ((table->copy_overlaps || defers_rows(lane, table)) && !replay(lane, table, error)) ||
        !delete_missing_keys(lane, table, error) ||
        !sink->ops->copy_end(sink, &lane->transaction, definition, table->copy, error))
        return false;
    if (table->copy->whole && !table->copy->from_table) {
        g_autofree char *label = seam_table_label(definition);
        seam_log_info("%s.%s to %s: loaded %s", lane->applier->source, label, lane->applier->destination,
                      seam_format_rows(table->copy_rows).text);
    }
    if (table->copy->whole) {
        table->loaded = table->usable = true;
        table->requested = false;
    }
    g_clear_pointer(&table->copy, seam_copy_free);
    return true;
}

/* Done in one step, in whichever lane, since both tables must stand still meanwhile. Without the other table's mirror
 * at hand, the rows have to come from the source after all. */
static bool inherit(SeamLane *lane, SeamLaneTable *table, const SeamCopy *copy, GError **error) {
    const SeamLaneTable *donor = seam_lane_table(lane, copy->from_table);
    table->unsaved = true;
    if (!lane->sink->ops->copy_mirror || !seam_lane_is_in_step(lane, donor) || !donor->table || !donor->usable) {
        table->loaded = table->requested = false;
        return true;
    }
    return begin(lane, table, copy, error) && lane->sink->ops->copy_mirror(lane->sink, table->table, copy, error) &&
           end(lane, table, error);
}

bool seam_lane_copy_record(SeamLane *lane, SeamLaneTable *table, const SeamRecord *record, GError **error) {
    if (record->kind == SEAM_RECORD_COPY_BEGIN)
        return record->copy->from_table ? inherit(lane, table, record->copy, error)
                                        : begin(lane, table, record->copy, error);
    if (!table->copy)
        return true;
    if (record->kind == SEAM_RECORD_COPY_CHUNK)
        return defers_rows(lane, table) || load_chunk(lane, table, &record->chunk, error);
    if (record->ended_copy == table->copy->id)
        return end(lane, table, error);
    /* Capture voided it, and makes another by itself. */
    table->requested = true;
    return (!lane->sink->ops->appends || replay(lane, table, error)) && discard(lane, table, error);
}

/* History and events must have every change, so only a reset may pass over some of theirs. */
static bool replaces_all_before(const SeamLane *lane, const SeamLaneTable *table, const SeamRecord *record) {
    const SeamCopy *copy = record->copy;
    if (!copy->whole || copy->from_table || !seam_lane_takes_copy(lane, copy))
        return false;
    return copy->reset ||
           (!lane->sink->ops->appends && (!table->loaded || (copy->all_rows && !record->table->history)));
}

bool seam_lane_skip_to_copy(SeamLane *lane, SeamLaneTable *table, GError **error) {
    g_autoptr(SeamStreamReader) reader = seam_stream_reader_new(lane->applier->setup.stream);
    if (!seam_stream_seek(reader, MAX(table->offset, table->searched), error))
        return false;
    for (;;) {
        const SeamRecord *record;
        if (!seam_stream_next(reader, &record, error))
            return false;
        if (!record)
            return true;
        if (record->kind == SEAM_RECORD_COMMIT)
            table->searched = seam_stream_next_offset(reader);
        if (record->kind != SEAM_RECORD_COPY_BEGIN || record->table->id != table->id ||
            seam_stream_block_offset(reader) <= table->offset || !replaces_all_before(lane, table, record))
            continue;
        g_clear_pointer(&table->copy, seam_copy_free);
        table->searched = table->offset = seam_stream_block_offset(reader);
        table->loaded = false;
        table->unsaved = true;
        table->retry_at = table->failures = 0;
        return true;
    }
}
