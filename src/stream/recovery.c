/* Opening a writer in a folder. Nothing is changed until all up to the last whole commit is known to be sound. */
#include <unistd.h>

#include "stream/folder.h"
#include "stream/reader.h"
#include "stream/writer.h"

static bool reopen_segment(SeamStreamWriter *writer, int64_t base, GError **error) {
    g_autofree char *path = seam_segment_path(writer->stream, base);
    g_auto(SeamBuffer) preamble = {0};
    writer->base = base;
    if (!seam_container_open(&writer->file, path, true, &preamble, error))
        return false;
    if (ftruncate(writer->file.descriptor, writer->file.header_size + writer->end - base) != 0)
        return seam_fail_errno(error, "could not cut the tail off \"%s\"", path);
    return seam_container_sync(&writer->file, error);
}

static bool cut_tail(SeamStreamWriter *writer, GError **error) {
    g_autoptr(GArray) list = writer->stream->ops->list_segments(writer->stream, error);
    if (!list)
        return false;
    const int64_t *bases = (const int64_t *)(void *)list->data;
    int active = seam_segment_before(list, writer->end);
    for (int i = (int)list->len - 1; i > active; i--) { /* newest first, so that a crash leaves no hole */
        g_autofree char *path = seam_segment_path(writer->stream, bases[i]);
        if (!seam_stream_remove_file(path, error) || !seam_sync_folder(seam_folder_of(writer->stream)->path, error))
            return false;
    }
    for (int i = 0; i < active; i++)
        if (!seam_writer_keep_segment(writer, bases[i], bases[i + 1], error))
            return false;
    return active < 0 || reopen_segment(writer, bases[active], error);
}

/* Forgets the chunks that retention has removed, and removes the files that no record names. */
static bool match_chunks(SeamStreamWriter *writer, GError **error) {
    g_autoptr(GHashTable) named = g_hash_table_new(g_str_hash, g_str_equal);
    GQueue *chunks = &writer->ledger->chunks;
    for (guint left = chunks->length; left > 0; left--) {
        SeamLedgerChunk *kept = g_queue_pop_head(chunks);
        if (seam_writer_keep_chunk(writer, kept)) {
            g_queue_push_tail(chunks, kept);
            g_hash_table_add(named, (char *)kept->chunk.name);
        } else {
            seam_ledger_chunk_free(kept);
        }
    }
    g_autoptr(GDir) folder = g_dir_open(seam_folder_of(writer->stream)->path, 0, error);
    if (!folder)
        return false;
    for (const char *name = g_dir_read_name(folder); name; name = g_dir_read_name(folder)) {
        bool stray = g_str_has_suffix(name, SEAM_UNPUBLISHED) ||
                     (g_str_has_prefix(name, "copy-") && !g_hash_table_contains(named, name));
        g_autofree char *path = seam_stream_path(writer->stream, name);
        if (stray && !seam_stream_remove_file(path, error))
            return false;
    }
    return true;
}

bool seam_folder_recover(SeamStreamWriter *writer, GError **error) {
    SeamStream *stream = writer->stream;
    g_autoptr(SeamStreamReader) reader = seam_stream_reader_new(stream);
    writer->end = seam_stream_head(stream);
    if (!seam_stream_find_last_commit(reader, &writer->end, error))
        return false;
    writer->ledger = seam_ledger_read(stream, writer->end, error);
    if (!writer->ledger || !cut_tail(writer, error) || !match_chunks(writer, error) ||
        !seam_stream_move_head(stream, writer->end, error))
        return false;
    seam_folder_of(stream)->own_head = true;
    return true;
}
