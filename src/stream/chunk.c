#include "stream/schema.h"
#include "stream/storage.h"

struct SeamChunkWriter {
    SeamStream *stream;
    SeamTable *table;
    char *stem; /* of the name, which ends with the size */
    SeamContainer file;
    int64_t end;
    SeamBuffer block;
    int64_t block_rows;
    int64_t flushed_bytes;
    bool finished;
};

SeamChunkWriter *seam_chunk_writer_new(SeamStream *stream, const SeamTable *table, int64_t copy, GError **error) {
    g_autoptr(SeamChunkWriter) writer = g_new0(SeamChunkWriter, 1);
    writer->stream = stream;
    writer->table = seam_table_ref(table);
    writer->stem = g_strdup_printf("copy-%" G_GINT64_FORMAT "-%08x%08x", copy, g_random_int(), g_random_int());
    g_autoptr(GPtrArray) tables = g_ptr_array_new();
    g_ptr_array_add(tables, writer->table);
    g_autofree char *schema = seam_stream_schema(tables);
    g_auto(SeamBuffer) preamble = {0};
    seam_entry_encode(&preamble, &(SeamEntry){{SEAM_RECORD_TABLE, table}});
    if (!stream->ops->create_chunk(stream, &writer->file, writer->stem, schema, seam_buffer_bytes(&preamble), error))
        return NULL;
    return g_steal_pointer(&writer);
}

static bool flush(SeamChunkWriter *writer, GError **error) {
    if (writer->block_rows > 0 && !seam_container_write(&writer->file, &writer->end, seam_buffer_bytes(&writer->block),
                                                        writer->block_rows, error))
        return false;
    writer->flushed_bytes += (int64_t)writer->block.size;
    writer->block_rows = 0;
    seam_block_reset(&writer->block);
    return true;
}

bool seam_chunk_append(SeamChunkWriter *writer, const SeamValue *row, GError **error) {
    seam_change_encode(&writer->block, 0, &(SeamChange){writer->table, SEAM_OP_COPY, .after = row});
    writer->block_rows++;
    return writer->block.size < SEAM_BLOCK_SIZE || flush(writer, error);
}

int64_t seam_chunk_size(const SeamChunkWriter *writer) {
    return writer->flushed_bytes + (int64_t)writer->block.size;
}

char *seam_chunk_finish(SeamChunkWriter *writer, GError **error) {
    if (!flush(writer, error))
        return NULL;
    char *name = writer->stream->ops->finish_chunk(writer->stream, &writer->file, writer->stem, writer->end, error);
    writer->finished = name != NULL;
    return name;
}

void seam_chunk_writer_free(SeamChunkWriter *writer) {
    if (!writer)
        return;
    if (!writer->finished && writer->file.path && writer->stream->ops->discard_chunk)
        writer->stream->ops->discard_chunk(&writer->file);
    seam_container_clear(&writer->file);
    seam_buffer_clear(&writer->block);
    seam_table_unref(writer->table);
    g_free(writer->stem);
    g_free(writer);
}
