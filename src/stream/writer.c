#include "stream/writer.h"

enum {
    LARGEST_BLOCK = 1024 * 1024,
    SEGMENT_SIZE = 16 * 1024 * 1024,
    SEGMENT_PLAIN_SIZE = 128 * 1024 * 1024, /* bounds the time that a summary takes */
};

SeamStreamWriter *seam_stream_writer_open(SeamStream *stream, SeamStreamSummary **summary, GError **error) {
    g_autoptr(SeamStreamWriter) writer = g_new0(SeamStreamWriter, 1);
    writer->stream = stream;
    if (!stream->ops->recover(writer, error))
        return NULL;
    writer->head = writer->commit_end = writer->end;
    *summary = seam_ledger_summary(writer->ledger, writer->end);
    return g_steal_pointer(&writer);
}

void seam_stream_writer_free(SeamStreamWriter *writer) {
    if (!writer)
        return;
    writer->stream->ops->release(writer);
    g_clear_pointer(&writer->ledger, seam_ledger_free);
    seam_container_clear(&writer->file);
    seam_buffer_clear(&writer->block);
    seam_buffer_clear(&writer->spare);
    g_free(writer);
}

static bool write_block(SeamStreamWriter *writer, GError **error) {
    int64_t place = writer->end - writer->base;
    if (!seam_container_write(&writer->file, &place, seam_buffer_bytes(&writer->block), writer->count, error))
        return false;
    writer->end = writer->base + place;
    writer->plain_bytes += (int64_t)writer->block.size;
    writer->count = 0;
    seam_block_reset(&writer->block);
    return true;
}

/* Writes all up to the last commit as a block that ends with it. */
static bool write_committed(SeamStreamWriter *writer, GError **error) {
    if (!writer->commit_waits)
        return true;
    int64_t later_count = writer->count - writer->committed_count;
    if (later_count)
        seam_buffer_append(&writer->spare, writer->block.data + writer->committed_size,
                           writer->block.size - writer->committed_size);
    writer->block.size = writer->committed_size;
    writer->count = writer->committed_count + 1;
    SeamEntry commit = seam_ledger_commit(writer->ledger);
    seam_entry_encode(&writer->block, &commit);
    if (!write_block(writer, error))
        return false;
    SeamBuffer emptied = writer->block;
    writer->block = writer->spare;
    writer->spare = emptied;
    writer->count = later_count;
    writer->commit_waits = false;
    writer->commit_end = writer->end;
    return true;
}

static bool write_everything(SeamStreamWriter *writer, GError **error) {
    return write_committed(writer, error) && (writer->count == 0 || write_block(writer, error));
}

static bool start_segment(SeamStreamWriter *writer, GError **error) {
    if (!write_everything(writer, error))
        return false;
    g_auto(SeamBuffer) preamble = {0};
    g_autofree char *schema = seam_ledger_begin_segment(writer->ledger, &preamble);
    if (!writer->stream->ops->start_segment(writer, schema, seam_buffer_bytes(&preamble), error))
        return false;
    writer->base = writer->end;
    writer->plain_bytes = 0;
    return true;
}

static inline bool make_room(SeamStreamWriter *writer, GError **error) {
    return (writer->file.path && writer->end - writer->base < SEGMENT_SIZE &&
            writer->plain_bytes < SEGMENT_PLAIN_SIZE) ||
           start_segment(writer, error);
}

/* Counts the record that was just encoded. */
static inline bool appended(SeamStreamWriter *writer, GError **error) {
    writer->count++;
    writer->uncommitted = true;
    return writer->block.size < LARGEST_BLOCK || write_everything(writer, error);
}

static bool append_entry(SeamStreamWriter *writer, const SeamEntry *entry, GError **error) {
    seam_entry_encode(&writer->block, entry);
    seam_ledger_add(writer->ledger, entry, -1);
    writer->uncommitted_memories += entry->note || entry->record.kind == SEAM_RECORD_TABLE;
    return writer->stream->ops->keep(writer, entry, error) && appended(writer, error);
}

/* A segment's header has the definition for each record in it, so that reading can start at any block. */
static const SeamLedgerTable *place_table(SeamStreamWriter *writer, const SeamTable *table, bool for_rows,
                                          GError **error) {
    const SeamLedgerTable *known = g_hash_table_lookup(writer->ledger->tables, GINT_TO_POINTER(table->id));
    if (G_UNLIKELY(!known || (for_rows && known->table->version != table->version))) {
        seam_fail(error, SEAM_ERROR_PERMANENT, NULL, "version %d of table \"%s\" is not the one that the stream has",
                  table->version, table->name);
        return NULL;
    }
    return known->place >= 0 || start_segment(writer, error) ? known : NULL;
}

static bool append_change(SeamStreamWriter *writer, const SeamChange *change, GError **error) {
    const SeamLedgerTable *known = place_table(writer, change->table, true, error);
    if (!known)
        return false;
    seam_change_encode(&writer->block, known->place, change);
    writer->ledger->has_records = true;
    return appended(writer, error);
}

static bool append_chunk(SeamStreamWriter *writer, const SeamRecord *record, GError **error) {
    /* With no commit left to cut it off, the record will be in the very next block. */
    return write_committed(writer, error) && append_entry(writer, &(SeamEntry){*record, .offset = writer->end}, error);
}

bool seam_stream_append(SeamStreamWriter *writer, const SeamRecord *record, GError **error) {
    g_assert(record->kind != SEAM_RECORD_COMMIT);
    if (!make_room(writer, error))
        return false;
    if (record->kind == SEAM_RECORD_CHANGE)
        return append_change(writer, &record->change, error);
    if (record->kind != SEAM_RECORD_TRANSACTION && record->kind != SEAM_RECORD_TABLE &&
        !place_table(writer, record->table, false, error))
        return false;
    if (record->kind == SEAM_RECORD_COPY_CHUNK)
        return append_chunk(writer, record, error);
    if (record->kind == SEAM_RECORD_COPY_BEGIN && !write_everything(writer, error))
        return false;
    if ((record->kind == SEAM_RECORD_TABLE || record->kind == SEAM_RECORD_COPY_END) && !write_committed(writer, error))
        return false;
    writer->must_end_block = writer->must_end_block || record->kind == SEAM_RECORD_COPY_END ||
                             (record->kind == SEAM_RECORD_COPY_BEGIN && record->copy->from_table);
    return append_entry(writer, &(SeamEntry){*record}, error);
}

bool seam_stream_note(SeamStreamWriter *writer, const char *name, json_t *value, GError **error) {
    g_autofree char *text = value ? json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY) : NULL;
    if (g_strcmp0(text, g_hash_table_lookup(writer->ledger->notes, name)) == 0)
        return true;
    return make_room(writer, error) && append_entry(writer, &(SeamEntry){.note = name, .note_value = text}, error);
}

static void mark_commit(SeamStreamWriter *writer) {
    writer->commit_waits = true;
    writer->committed_size = writer->block.size;
    writer->committed_count = writer->count;
    writer->uncommitted = false;
    writer->uncommitted_memories = 0;
}

bool seam_stream_commit(SeamStreamWriter *writer, SeamBytes resume, int64_t sequence, int64_t time, GError **error) {
    if (!writer->uncommitted && seam_bytes_equal(resume, seam_buffer_bytes(&writer->ledger->resume)))
        return true;
    if (!writer->uncommitted && !make_room(writer, error))
        return false;
    seam_ledger_add(writer->ledger,
                    &(SeamEntry){{SEAM_RECORD_COMMIT, .resume = resume}, .sequence = sequence, .time = time}, -1);
    mark_commit(writer);
    bool goes_on = writer->block.size < SEAM_BLOCK_SIZE && !writer->must_end_block;
    writer->must_end_block = false;
    return goes_on || write_committed(writer, error);
}

bool seam_stream_sync(SeamStreamWriter *writer, GError **error) {
    if (!write_committed(writer, error) ||
        (writer->commit_end != writer->head && !writer->stream->ops->publish(writer, error)))
        return false;
    writer->head = writer->commit_end;
    return true;
}

bool seam_stream_trim(SeamStreamWriter *writer, const SeamRetention *retention, SeamStreamUsage *usage,
                      GError **error) {
    return writer->stream->ops->trim(writer, retention, usage, error);
}

bool seam_writer_retire_segment(SeamStreamWriter *writer, GError **error) {
    if (!start_segment(writer, error))
        return false;
    mark_commit(writer);
    return seam_stream_sync(writer, error);
}
