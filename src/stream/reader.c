#include "stream/reader.h"

#include "stream/container.h"

struct SeamStreamReader {
    SeamStream *stream;
    SeamDecoder *decoder;
    SeamContainer file;
    bool ready;   /* the file's header has been read */
    int64_t base; /* the offset of the file's first block */
    int64_t end;  /* where reading stops, as far as is known */
    bool follows; /* `end` moves with the head */

    SeamBuffer block;
    SeamReader records;
    int64_t records_left;
    int64_t block_offset, next_offset;
};

SeamStreamReader *seam_stream_reader_new(SeamStream *stream) {
    SeamStreamReader *reader = g_new0(SeamStreamReader, 1);
    reader->stream = stream;
    reader->decoder = seam_decoder_new(stream->definitions);
    reader->follows = true;
    return reader;
}

void seam_stream_reader_free(SeamStreamReader *reader) {
    if (!reader)
        return;
    seam_decoder_free(reader->decoder);
    seam_container_clear(&reader->file);
    seam_buffer_clear(&reader->block);
    g_free(reader);
}

/* `ledger` may be NULL. */
static bool take_preamble(SeamStreamReader *reader, const SeamBuffer *preamble, SeamLedger *ledger, GError **error) {
    seam_decoder_forget_tables(reader->decoder);
    SeamReader records = seam_reader_of(preamble->data, preamble->size);
    for (int place = 0; seam_reader_left(&records) > 0; place++) {
        const SeamEntry *entry = seam_decoder_next(reader->decoder, &records);
        if (!entry)
            return seam_container_damaged(&reader->file, 0, "its header is not valid", error);
        if (entry->record.kind == SEAM_RECORD_TABLE)
            seam_decoder_add_table(reader->decoder, entry->record.table);
        if (ledger)
            seam_ledger_add(ledger, entry, place);
    }
    reader->ready = true;
    return true;
}

static bool open_segment(SeamStreamReader *reader, int64_t base, SeamLedger *ledger, GError **error) {
    g_auto(SeamBuffer) preamble = {0};
    reader->base = base;
    reader->ready = false;
    return reader->stream->ops->open_segment(reader->stream, &reader->file, base, &preamble, error) &&
           take_preamble(reader, &preamble, ledger, error);
}

static bool fail_absent(const SeamStreamReader *reader, int64_t offset, GError **error) {
    return reader->stream->ops->fail_absent(reader->stream, offset, error);
}

/* Opens the last segment that starts below `offset`. */
static bool open_segment_before(SeamStreamReader *reader, int64_t offset, SeamLedger *ledger, GError **error) {
    g_autoptr(GArray) bases = reader->stream->ops->list_segments(reader->stream, error);
    if (!bases)
        return false;
    int index = seam_segment_before(bases, offset);
    return index < 0 ? fail_absent(reader, offset - 1, error)
                     : open_segment(reader, g_array_index(bases, int64_t, index), ledger, error);
}

SeamStreamReader *seam_stream_reader_new_chunk(SeamStream *stream, const char *name, bool *gone, GError **error) {
    g_autoptr(SeamStreamReader) reader = seam_stream_reader_new(stream);
    g_auto(SeamBuffer) preamble = {0};
    g_autoptr(GError) failure = NULL;
    bool opened = stream->ops->open_chunk(stream, &reader->file, name, &preamble, &failure) &&
                  take_preamble(reader, &preamble, NULL, &failure);
    *gone = reader->file.missing;
    if (!opened && !*gone)
        g_propagate_error(error, g_steal_pointer(&failure));
    if (!opened)
        return NULL;
    reader->follows = false;
    reader->end = seam_container_end(&reader->file);
    /* Cut between two blocks, a chunk would look whole, so its name says how long it is. */
    const char *size = strrchr(name, '-');
    if (size && g_ascii_strtoll(size + 1, NULL, 10) == reader->end)
        return g_steal_pointer(&reader);
    seam_container_damaged(&reader->file, reader->end, "it is not as long as it was written", error);
    return NULL;
}

/* How far `offset` lies beyond the end of the open file. */
static int64_t beyond_file(const SeamStreamReader *reader, int64_t offset) {
    return offset - reader->base - seam_container_end(&reader->file);
}

bool seam_stream_seek(SeamStreamReader *reader, int64_t offset, GError **error) {
    if (reader->ready && reader->records_left == 0 && offset == reader->next_offset)
        return true;
    int64_t head = seam_stream_head(reader->stream);
    if (offset < 0 || offset > head)
        return fail_absent(reader, offset, error);
    reader->records_left = 0;
    reader->block_offset = reader->next_offset = offset;
    reader->ready = reader->ready && offset >= reader->base && beyond_file(reader, offset) <= 0;
    /* At the head, opening waits for a block: recovery may yet replace a segment there, and earlier ones may
     * be gone. */
    return reader->ready || offset == head || open_segment_before(reader, offset + 1, NULL, error);
}

static bool read_block(SeamStreamReader *reader, GError **error) {
    if (!reader->ready && !open_segment_before(reader, reader->next_offset + 1, NULL, error))
        return false;
    if (beyond_file(reader, reader->next_offset) == 0 && !open_segment(reader, reader->next_offset, NULL, error))
        return false;
    int64_t place = reader->next_offset - reader->base;
    int64_t count = 0;
    if (!seam_container_read(&reader->file, &place, &reader->block, &count, error))
        return false;
    reader->records = seam_reader_of(reader->block.data, reader->block.size);
    reader->records_left = count;
    reader->block_offset = reader->next_offset;
    reader->next_offset = reader->base + place;
    return true;
}

static inline bool next_entry(SeamStreamReader *reader, const SeamEntry **entry, GError **error) {
    *entry = NULL;
    if (G_UNLIKELY(reader->records_left == 0)) {
        if (reader->next_offset >= reader->end && reader->follows)
            reader->end = seam_stream_head(reader->stream);
        if (reader->next_offset >= reader->end) {
            seam_block_reset(&reader->block);
            return true;
        }
        if (!read_block(reader, error))
            return false;
    }
    const SeamEntry *next = seam_decoder_next(reader->decoder, &reader->records);
    if (G_UNLIKELY(!next || (reader->records_left == 1) != (seam_reader_left(&reader->records) == 0))) {
        reader->records.failed = true;
        return seam_container_damaged(&reader->file, reader->block_offset - reader->base,
                                      "a block's records are not valid", error);
    }
    reader->records_left--;
    *entry = next;
    return true;
}

bool seam_stream_next(SeamStreamReader *reader, const SeamRecord **record, GError **error) {
    const SeamEntry *entry = NULL;
    *record = NULL;
    do {
        if (!next_entry(reader, &entry, error))
            return false;
    } while (entry && entry->note);
    *record = entry ? &entry->record : NULL;
    return true;
}

int64_t seam_stream_block_offset(const SeamStreamReader *reader) {
    return reader->block_offset;
}

int64_t seam_stream_next_offset(const SeamStreamReader *reader) {
    return reader->next_offset;
}

int64_t seam_stream_file_time(const SeamStreamReader *reader) {
    return reader->file.created;
}

bool seam_stream_replay(SeamStreamReader *reader, int64_t offset, SeamLedger *ledger, GError **error) {
    if (!open_segment_before(reader, offset, ledger, error))
        return false;
    if (beyond_file(reader, offset) > 0)
        return seam_container_damaged(&reader->file, seam_container_end(&reader->file),
                                      "it ends before the last commit", error);
    ledger->has_records = false;
    reader->follows = false;
    reader->next_offset = reader->base;
    reader->end = offset;
    const SeamEntry *entry = NULL;
    while (next_entry(reader, &entry, error)) {
        if (!entry)
            return true;
        seam_ledger_add(ledger, entry, -1);
    }
    return false;
}

/* Reads a segment from `from`, or from its start if that is later, and sets `*commit` to the end of each commit. */
static bool scan_segment(SeamStreamReader *reader, int64_t base, int64_t from, int64_t *commit, GError **error) {
    if (!open_segment(reader, base, NULL, error))
        return false;
    reader->next_offset = MAX(base, from);
    reader->end = base + seam_container_end(&reader->file);
    const SeamRecord *record = NULL;
    while (seam_stream_next(reader, &record, error)) {
        if (!record)
            return true;
        if (record->kind == SEAM_RECORD_COMMIT)
            *commit = reader->next_offset;
    }
    return false;
}

bool seam_stream_find_last_commit(SeamStreamReader *reader, int64_t *offset, GError **error) {
    g_autoptr(GArray) bases = reader->stream->ops->list_segments(reader->stream, error);
    if (!bases)
        return false;
    int64_t head = *offset;
    reader->follows = false;
    for (guint i = MAX(seam_segment_before(bases, head), 0); i < bases->len; i++) {
        g_autoptr(GError) failure = NULL;
        int64_t base = g_array_index(bases, int64_t, i);
        if (reader->ready && base != reader->end)
            return seam_container_damaged(&reader->file, reader->end - reader->base,
                                          "the next segment does not follow on from it", error);
        /* A segment is synced before the next is made, so only the last can be torn. */
        if (!scan_segment(reader, base, head, offset, &failure) && !(reader->file.damaged && i == bases->len - 1)) {
            g_propagate_error(error, g_steal_pointer(&failure));
            return false;
        }
    }
    /* Retention always leaves a commit, so this is no new stream, whatever became of the head. */
    return *offset > 0 || bases->len == 0 || g_array_index(bases, int64_t, 0) == 0 || fail_absent(reader, 0, error);
}
