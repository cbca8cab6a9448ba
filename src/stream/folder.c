#include "stream/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/stop.h"
#include "stream/writer.h"

enum { BASE_DIGITS = 20 };

/* Overwritten in place, so the checksum also tells a reader that it met a write half-way. */
typedef struct {
    uint64_t offset, checksum;
} HeadFile;

static HeadFile head_file(int64_t head) {
    uint64_t offset = GUINT64_TO_LE(head);
    return (HeadFile){offset, GUINT64_TO_LE(XXH3_64bits(&offset, sizeof offset))};
}

static bool create_folder(const char *folder, GError **error) {
    if (g_file_test(folder, G_FILE_TEST_IS_DIR))
        return true;
    g_autofree char *parent = g_path_get_dirname(folder);
    g_autofree char *grandparent = g_path_get_dirname(parent);
    if (g_mkdir_with_parents(folder, 0700) != 0)
        return seam_fail_errno(error, "could not create \"%s\"", folder);
    return seam_sync_folder(parent, error) && seam_sync_folder(grandparent, error);
}

char *seam_stream_path(const SeamStream *stream, const char *name) {
    return g_build_filename(seam_folder_of(stream)->path, name, NULL);
}

char *seam_segment_path(const SeamStream *stream, int64_t base) {
    return g_strdup_printf("%s/%0*" G_GINT64_FORMAT ".avro", seam_folder_of(stream)->path, BASE_DIGITS, base);
}

static int compare_bases(const void *a, const void *b) {
    return (*(const int64_t *)a > *(const int64_t *)b) - (*(const int64_t *)a < *(const int64_t *)b);
}

static GArray *list_segments(const SeamStream *stream, GError **error) {
    g_autoptr(GDir) folder = g_dir_open(seam_folder_of(stream)->path, 0, error);
    if (!folder)
        return NULL;
    GArray *bases = g_array_new(false, false, sizeof(int64_t));
    for (const char *name = g_dir_read_name(folder); name; name = g_dir_read_name(folder)) {
        if (strspn(name, G_CSET_DIGITS) != BASE_DIGITS || !g_str_equal(name + BASE_DIGITS, ".avro"))
            continue;
        int64_t base = g_ascii_strtoll(name, NULL, 10);
        g_array_append_val(bases, base);
    }
    g_array_sort(bases, compare_bases);
    return bases;
}

bool seam_stream_remove_file(const char *path, GError **error) {
    return unlink(path) == 0 || errno == ENOENT || seam_fail_errno(error, "could not remove \"%s\"", path);
}

static bool written_before(const SeamStream *stream, int64_t base, int64_t time) {
    g_autofree char *path = seam_segment_path(stream, base);
    struct stat status;
    return stat(path, &status) == 0 && status.st_mtime < time / G_USEC_PER_SEC;
}

static bool start_since(SeamStream *stream, int64_t time, int64_t *offset, GError **error) {
    int64_t head = seam_stream_head(stream);
    g_autoptr(GArray) bases = list_segments(stream, error);
    *offset = 0;
    for (guint i = 0; bases && i < bases->len && (i == 0 || g_array_index(bases, int64_t, i) < head); i++) {
        *offset = g_array_index(bases, int64_t, i);
        if (!written_before(stream, *offset, time))
            break;
    }
    return bases != NULL;
}

static int open_head(const SeamStream *stream, int flags) {
    g_autofree char *path = seam_stream_path(stream, "head");
    return open(path, flags | O_CLOEXEC, 0600);
}

static void raise_head(SeamStream *stream, int64_t head) {
    int64_t known = seam_folder_of(stream)->head;
    while (known < head && !atomic_compare_exchange_weak(&seam_folder_of(stream)->head, &known, head))
        continue;
}

static int64_t read_head(SeamStream *stream) {
    int descriptor = seam_folder_of(stream)->own_head ? -1 : open_head(stream, O_RDONLY);
    if (descriptor < 0)
        return seam_folder_of(stream)->head;
    HeadFile found = {0};
    for (int tries = 0; tries < 3 && pread(descriptor, &found, sizeof found, 0) == sizeof found; tries++) {
        int64_t head = (int64_t)GUINT64_FROM_LE(found.offset);
        if (head_file(head).checksum == found.checksum) {
            raise_head(stream, head);
            break;
        }
    }
    close(descriptor);
    return seam_folder_of(stream)->head;
}

bool seam_stream_move_head(SeamStream *stream, int64_t head, GError **error) {
    HeadFile contents = head_file(head);
    int descriptor = open_head(stream, O_WRONLY | O_CREAT);
    bool written = (descriptor >= 0 && pwrite(descriptor, &contents, sizeof contents, 0) == sizeof contents) ||
                   seam_fail_errno(error, "could not write to \"%s/head\"", seam_folder_of(stream)->path);
    if (descriptor >= 0)
        close(descriptor);
    if (written) {
        raise_head(stream, head);
        seam_wake_all();
    }
    return written;
}

/* ---- Reading */

static SeamLedger *read_ledger(SeamStream *stream, int64_t *head, GError **error) {
    SeamLedger *ledger = seam_ledger_read(stream, *head = read_head(stream), NULL);
    /* The head may have moved on, and retention removed its segment. */
    return ledger ? ledger : seam_ledger_read(stream, *head = read_head(stream), error);
}

static bool fail_absent(const SeamStream *stream, int64_t offset, GError **error) {
    return seam_fail(error, SEAM_ERROR_PERMANENT,
                     "If its files were removed by hand, restore them, or move the state folder aside and copy "
                     "everything again with `seam run --adopt`.",
                     "stream \"%s\" does not hold offset %" G_GINT64_FORMAT, seam_folder_of(stream)->path, offset);
}

static bool open_segment(SeamStream *stream, SeamContainer *file, int64_t base, SeamBuffer *preamble, GError **error) {
    g_autofree char *path = seam_segment_path(stream, base);
    return seam_container_open(file, path, false, preamble, error);
}

static bool open_chunk(SeamStream *stream, SeamContainer *file, const char *name, SeamBuffer *preamble,
                       GError **error) {
    g_autofree char *path = seam_stream_path(stream, name);
    return seam_container_open(file, path, false, preamble, error);
}

/* ---- Writing */

static bool create_chunk(SeamStream *stream, SeamContainer *file, const char *stem, const char *schema,
                         SeamBytes preamble, GError **error) {
    g_autofree char *path = seam_stream_path(stream, stem);
    return seam_container_create(file, path, schema, preamble, error);
}

static char *finish_chunk(SeamStream *stream, SeamContainer *file, const char *stem, int64_t end, GError **error) {
    g_autofree char *name = g_strdup_printf("%s-%" G_GINT64_FORMAT ".avro", stem, end);
    g_autofree char *path = seam_stream_path(stream, name);
    return seam_container_publish(file, path, error) ? g_steal_pointer(&name) : NULL;
}

static void discard_chunk(SeamContainer *file) {
    unlink(file->path);
}

static void release(SeamStreamWriter *writer) {
    seam_folder_of(writer->stream)->own_head = false;
    g_queue_clear_full(&writer->closed, g_free);
}

static bool start_segment(SeamStreamWriter *writer, const char *schema, SeamBytes preamble, GError **error) {
    /* An empty segment has the same name as the next, which replaces it. */
    if (writer->end > writer->base && (!seam_container_sync(&writer->file, error) ||
                                       !seam_writer_keep_segment(writer, writer->base, writer->end, error)))
        return false;
    g_autofree char *path = seam_segment_path(writer->stream, writer->end);
    return seam_container_create(&writer->file, path, schema, preamble, error) &&
           seam_container_publish(&writer->file, path, error);
}

static bool keep(SeamStreamWriter *writer, const SeamEntry *entry, GError **error) {
    return entry->record.kind != SEAM_RECORD_COPY_CHUNK ||
           seam_writer_keep_chunk(writer, g_queue_peek_tail(&writer->ledger->chunks)) ||
           seam_fail_errno(error, "could not find chunk \"%s\"", entry->record.chunk.name);
}

static bool publish(SeamStreamWriter *writer, GError **error) {
    return seam_container_sync(&writer->file, error) &&
           seam_stream_move_head(writer->stream, writer->commit_end, error);
}

static void close_folder(SeamStream *stream) {
    g_free(seam_folder_of(stream)->path);
    g_free(stream);
}

static const SeamStorageOps ops = {
    .close = close_folder,
    .head = read_head,
    .start_since = start_since,
    .read_ledger = read_ledger,
    .list_segments = list_segments,
    .fail_absent = fail_absent,
    .open_segment = open_segment,
    .open_chunk = open_chunk,
    .create_chunk = create_chunk,
    .finish_chunk = finish_chunk,
    .discard_chunk = discard_chunk,
    .recover = seam_folder_recover,
    .release = release,
    .start_segment = start_segment,
    .keep = keep,
    .publish = publish,
    .trim = seam_folder_trim,
};

SeamStream *seam_stream_open(const char *folder, GError **error) {
    if (!create_folder(folder, error))
        return NULL;
    SeamFolder *opened = g_new(SeamFolder, 1);
    *opened = (SeamFolder){{&ops, seam_definitions_new()}, g_strdup(folder)};
    return &opened->base;
}
