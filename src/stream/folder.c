#include "stream/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/stop.h"
#include "stream/container.h"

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

SeamStream *seam_stream_open(const char *folder, GError **error) {
    if (!create_folder(folder, error))
        return NULL;
    SeamStream *stream = g_new0(SeamStream, 1);
    stream->folder = g_strdup(folder);
    stream->definitions = seam_definitions_new();
    return stream;
}

void seam_stream_free(SeamStream *stream) {
    if (!stream)
        return;
    seam_definitions_free(stream->definitions);
    g_free(stream->folder);
    g_free(stream);
}

char *seam_stream_path(const SeamStream *stream, const char *name) {
    return g_build_filename(stream->folder, name, NULL);
}

char *seam_segment_path(const SeamStream *stream, int64_t base) {
    return g_strdup_printf("%s/%0*" G_GINT64_FORMAT ".avro", stream->folder, BASE_DIGITS, base);
}

static int compare_bases(const void *a, const void *b) {
    return (*(const int64_t *)a > *(const int64_t *)b) - (*(const int64_t *)a < *(const int64_t *)b);
}

GArray *seam_segment_list(const SeamStream *stream, GError **error) {
    g_autoptr(GDir) folder = g_dir_open(stream->folder, 0, error);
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

int seam_segment_before(const GArray *bases, int64_t offset) {
    int index = (int)bases->len - 1;
    while (index >= 0 && g_array_index(bases, int64_t, index) >= offset)
        index--;
    return index;
}

bool seam_stream_remove_file(const char *path, GError **error) {
    return unlink(path) == 0 || errno == ENOENT || seam_fail_errno(error, "could not remove \"%s\"", path);
}

static bool written_before(const SeamStream *stream, int64_t base, int64_t time) {
    g_autofree char *path = seam_segment_path(stream, base);
    struct stat status;
    return stat(path, &status) == 0 && status.st_mtime < time / G_USEC_PER_SEC;
}

bool seam_stream_start_since(SeamStream *stream, int64_t time, int64_t *offset, GError **error) {
    int64_t head = seam_stream_head(stream);
    g_autoptr(GArray) bases = seam_segment_list(stream, error);
    *offset = 0;
    for (guint i = 0; bases && i < bases->len && (i == 0 || g_array_index(bases, int64_t, i) < head); i++) {
        *offset = g_array_index(bases, int64_t, i);
        if (!written_before(stream, *offset, time))
            break;
    }
    return bases != NULL;
}

bool seam_stream_start(SeamStream *stream, int64_t *offset, GError **error) {
    return seam_stream_start_since(stream, 0, offset, error);
}

static int open_head(const SeamStream *stream, int flags) {
    g_autofree char *path = seam_stream_path(stream, "head");
    return open(path, flags | O_CLOEXEC, 0600);
}

static void raise_head(SeamStream *stream, int64_t head) {
    int64_t known = stream->head;
    while (known < head && !atomic_compare_exchange_weak(&stream->head, &known, head))
        continue;
}

int64_t seam_stream_head(SeamStream *stream) {
    int descriptor = stream->own_head ? -1 : open_head(stream, O_RDONLY);
    if (descriptor < 0)
        return stream->head;
    HeadFile found = {0};
    for (int tries = 0; tries < 3 && pread(descriptor, &found, sizeof found, 0) == sizeof found; tries++) {
        int64_t head = (int64_t)GUINT64_FROM_LE(found.offset);
        if (head_file(head).checksum == found.checksum) {
            raise_head(stream, head);
            break;
        }
    }
    close(descriptor);
    return stream->head;
}

bool seam_stream_move_head(SeamStream *stream, int64_t head, GError **error) {
    HeadFile contents = head_file(head);
    int descriptor = open_head(stream, O_WRONLY | O_CREAT);
    bool written = (descriptor >= 0 && pwrite(descriptor, &contents, sizeof contents, 0) == sizeof contents) ||
                   seam_fail_errno(error, "could not write to \"%s/head\"", stream->folder);
    if (descriptor >= 0)
        close(descriptor);
    if (written) {
        raise_head(stream, head);
        seam_wake_all();
    }
    return written;
}
