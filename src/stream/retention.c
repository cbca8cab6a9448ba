#include <sys/stat.h>
#include <sys/statvfs.h>

#include "stream/folder.h"
#include "stream/writer.h"

/* The disk is nearly full once less than this, or than a twentieth of a small disk, is free. */
enum { DISK_RESERVE = 512 * 1024 * 1024, DISK_RESERVE_SHARE = 20 };

typedef struct {
    SeamStreamWriter *writer;
    int64_t max_size;
    int64_t expiry; /* what was written at or before this second has had its time */
    int64_t disk_free, disk_reserve;
} Trim;

bool seam_writer_keep_segment(SeamStreamWriter *writer, int64_t base, int64_t end, GError **error) {
    g_autofree char *path = seam_segment_path(writer->stream, base);
    struct stat status;
    if (stat(path, &status) != 0)
        return seam_fail_errno(error, "could not find \"%s\"", path);
    SeamSegment segment = {base, end, status.st_size, status.st_mtime};
    g_queue_push_tail(&writer->closed, g_memdup2(&segment, sizeof segment));
    writer->kept_bytes += segment.size;
    return true;
}

bool seam_writer_keep_chunk(SeamStreamWriter *writer, SeamLedgerChunk *kept) {
    g_autofree char *path = seam_stream_path(writer->stream, kept->chunk.name);
    struct stat status;
    if (stat(path, &status) != 0)
        return false;
    kept->size = status.st_size;
    kept->written = status.st_mtime;
    writer->kept_bytes += kept->size;
    return true;
}

static int64_t total_bytes(const SeamStreamWriter *writer) {
    return writer->kept_bytes + writer->file.header_size + writer->end - writer->base;
}

/* Room is made well before capture would have to wait for it. */
static bool needs_room(const Trim *trim) {
    return total_bytes(trim->writer) > trim->max_size || trim->disk_free < 2 * trim->disk_reserve;
}

static bool remove_file(Trim *trim, const char *path, int64_t size, GError **error) {
    trim->writer->kept_bytes -= size;
    trim->disk_free += size;
    return seam_stream_remove_file(path, error);
}

static bool trim_chunks(Trim *trim, int64_t staged, GError **error) {
    GQueue *chunks = &trim->writer->ledger->chunks;
    while (chunks->head) {
        const SeamLedgerChunk *oldest = chunks->head->data;
        if (oldest->offset >= staged || (oldest->written > trim->expiry && !needs_room(trim)))
            break;
        g_autofree char *path = seam_stream_path(trim->writer->stream, oldest->chunk.name);
        if (!remove_file(trim, path, oldest->size, error))
            return false;
        seam_ledger_chunk_free(g_queue_pop_head(chunks));
    }
    return true;
}

static bool trim_segments(Trim *trim, int64_t applied, GError **error) {
    GQueue *closed = &trim->writer->closed;
    while (closed->head) {
        const SeamSegment *oldest = closed->head->data;
        if (oldest->end > applied || (oldest->written > trim->expiry && !needs_room(trim)))
            break;
        g_autofree char *path = seam_segment_path(trim->writer->stream, oldest->base);
        if (!remove_file(trim, path, oldest->size, error))
            return false;
        g_free(g_queue_pop_head(closed));
    }
    return true;
}

/* A quiet source would never fill its segment, whose rows would then outlive the retention. */
static bool should_retire(const Trim *trim, const SeamRetention *retention, int64_t now) {
    const SeamStreamWriter *writer = trim->writer;
    if (!writer->ledger->has_records || writer->uncommitted || retention->applied <= writer->base)
        return false;
    return writer->file.created / G_USEC_PER_SEC <= now - retention->retention_seconds / 4 ||
           total_bytes(writer) > trim->max_size;
}

bool seam_folder_trim(SeamStreamWriter *writer, const SeamRetention *retention, SeamStreamUsage *usage,
                      GError **error) {
    struct statvfs disk;
    if (statvfs(seam_folder_of(writer->stream)->path, &disk) != 0)
        return seam_fail_errno(error, "could not measure the disk of \"%s\"", seam_folder_of(writer->stream)->path);
    int64_t now = g_get_real_time() / G_USEC_PER_SEC;
    Trim trim = {
        .writer = writer,
        .max_size = retention->max_size,
        .expiry = now - retention->retention_seconds,
        .disk_free = (int64_t)(disk.f_bavail * disk.f_frsize),
        .disk_reserve = MIN((int64_t)(disk.f_blocks * disk.f_frsize / DISK_RESERVE_SHARE), DISK_RESERVE),
    };
    /* The segment in which the last commit ends holds the summary, so it stays. */
    int64_t staged = MIN(retention->staged, writer->head);
    if (!trim_chunks(&trim, staged, error) || !trim_segments(&trim, MIN(retention->applied, writer->head - 1), error))
        return false;
    if (should_retire(&trim, retention, now) &&
        (!seam_writer_retire_segment(writer, error) ||
         !trim_segments(&trim, MIN(retention->applied, writer->head - 1), error)))
        return false;
    *usage = (SeamStreamUsage){total_bytes(writer), 0, trim.disk_free < trim.disk_reserve};
    for (const GList *link = writer->ledger->chunks.tail; link; link = link->prev) {
        const SeamLedgerChunk *kept = link->data;
        if (kept->offset < staged)
            break;
        usage->unstaged_bytes += kept->size;
    }
    return true;
}
