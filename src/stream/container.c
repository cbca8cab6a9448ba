#include "stream/container.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>
#include <zstd.h>

#include "stream/avro.h"

enum { LARGE_BUFFER = 4 * 1024 * 1024, LONGEST_KEY = 256 };

static const char magic[] = {'O', 'b', 'j', 1};

static const SeamContainerOps file_ops;

static void close_file(SeamContainer *file) {
    if (file->path)
        file->ops->close(file);
    g_clear_pointer(&file->path, g_free);
}

void seam_container_clear(SeamContainer *file) {
    close_file(file);
    seam_buffer_clear(&file->packed);
    ZSTD_freeCCtx(file->compressor);
    ZSTD_freeDCtx(file->decompressor);
    *file = (SeamContainer){0};
}

void seam_block_reset(SeamBuffer *buffer) {
    if (buffer->capacity > LARGE_BUFFER)
        seam_buffer_clear(buffer);
    buffer->size = 0;
}

static bool open_file(SeamContainer *file, const char *path, int flags, GError **error) {
    close_file(file);
    file->ops = &file_ops;
    file->header_size = 0;
    file->damaged = false;
    file->descriptor = open(path, flags | O_CLOEXEC, 0600);
    file->missing = file->descriptor < 0 && errno == ENOENT;
    if (file->descriptor < 0)
        return seam_fail_errno(error, "could not open \"%s\"", path);
    file->path = g_strdup(path);
    return true;
}

bool seam_container_damaged(SeamContainer *file, int64_t place, const char *what, GError **error) {
    file->damaged = true;
    return file->ops->damaged(file, place, what, error);
}

static bool fail_damaged(const SeamContainer *file, int64_t place, const char *what, GError **error) {
    return seam_fail(error, SEAM_ERROR_PERMANENT,
                     "Restore the file from a backup, or move the state folder aside and copy everything again with "
                     "`seam run --adopt`.",
                     "stream file \"%s\" is damaged at byte %" G_GINT64_FORMAT ": %s", file->path,
                     file->header_size + place, what);
}

int64_t seam_container_end(const SeamContainer *file) {
    return file->ops->end(file);
}

bool seam_container_write(SeamContainer *file, int64_t *place, SeamBytes records, int64_t count, GError **error) {
    return file->ops->write(file, place, records, count, error);
}

bool seam_container_read(SeamContainer *file, int64_t *place, SeamBuffer *records, int64_t *count, GError **error) {
    return file->ops->read(file, place, records, count, error);
}

static int64_t file_end(const SeamContainer *file) {
    return lseek(file->descriptor, 0, SEEK_END) - file->header_size;
}

/* ---- Writing */

static bool write_at(SeamContainer *file, int64_t *place, SeamBytes bytes, GError **error) {
    for (size_t done = 0; done < bytes.size;) {
        ssize_t written = pwrite(file->descriptor, bytes.data + done, bytes.size - done, file->header_size + *place);
        if (written < 0)
            return seam_fail_errno(error, "could not write to \"%s\"", file->path);
        done += written;
        *place += written;
    }
    return true;
}

bool seam_container_compress(SeamContainer *file, SeamBytes bytes, size_t room, GError **error) {
    if (!file->compressor) {
        file->compressor = ZSTD_createCCtx();
        ZSTD_CCtx_setParameter(file->compressor, ZSTD_c_compressionLevel, 1);
        ZSTD_CCtx_setParameter(file->compressor, ZSTD_c_checksumFlag, 1);
    }
    size_t bound = ZSTD_compressBound(bytes.size);
    file->packed.size = 0;
    char *start = seam_buffer_reserve(&file->packed, room + bound + SEAM_MARKER_SIZE) + room;
    size_t size = ZSTD_compress2(file->compressor, start, bound, bytes.data, bytes.size);
    if (ZSTD_isError(size))
        return seam_fail(error, SEAM_ERROR_PERMANENT, NULL, "could not compress a block of \"%s\": %s", file->path,
                         ZSTD_getErrorName(size));
    file->packed.size = room + size;
    return true;
}

bool seam_container_create(SeamContainer *file, const char *path, const char *schema, SeamBytes preamble,
                           GError **error) {
    g_autofree char *temporary = g_strconcat(path, SEAM_UNPUBLISHED, NULL);
    if (!open_file(file, temporary, O_RDWR | O_CREAT | O_TRUNC, error) ||
        !seam_container_compress(file, preamble, 0, error))
        return false;
    file->created = g_get_real_time();
    for (int i = 0; i < SEAM_MARKER_SIZE; i++)
        file->marker[i] = (char)g_random_int();
    /* As text, because some readers take all metadata for UTF-8. */
    g_autofree char *encoded = g_base64_encode((const guchar *)file->packed.data, file->packed.size);
    g_autofree char *format = g_strdup_printf("%d", SEAM_STREAM_FORMAT);
    g_autofree char *created = g_strdup_printf("%" G_GINT64_FORMAT, file->created);
    const char *metadata[][2] = {{"seam.format", format},
                                 {"seam.created", created},
                                 {"seam.preamble", encoded},
                                 {"avro.codec", "zstandard"},
                                 {"avro.schema", schema}};
    g_auto(SeamBuffer) header = {0};
    seam_buffer_append(&header, magic, sizeof magic);
    seam_avro_write_long(&header, G_N_ELEMENTS(metadata));
    for (size_t i = 0; i < G_N_ELEMENTS(metadata); i++) {
        seam_avro_write_bytes(&header, seam_bytes_of(metadata[i][0]));
        seam_avro_write_bytes(&header, seam_bytes_of(metadata[i][1]));
    }
    seam_avro_write_long(&header, 0);
    seam_buffer_append(&header, file->marker, SEAM_MARKER_SIZE);
    int64_t end = 0;
    bool written = write_at(file, &end, seam_buffer_bytes(&header), error);
    file->header_size = end;
    return written;
}

bool seam_container_sync(SeamContainer *file, GError **error) {
    return fdatasync(file->descriptor) == 0 || seam_fail_errno(error, "could not sync \"%s\"", file->path);
}

bool seam_sync_folder(const char *folder, GError **error) {
    g_auto(SeamContainer) file = {0};
    return open_file(&file, folder, O_RDONLY | O_DIRECTORY, error) &&
           (fsync(file.descriptor) == 0 || seam_fail_errno(error, "could not sync \"%s\"", folder));
}

bool seam_container_publish(SeamContainer *file, const char *path, GError **error) {
    g_autofree char *folder = g_path_get_dirname(path);
    if (!seam_container_sync(file, error))
        return false;
    if (rename(file->path, path) != 0)
        return seam_fail_errno(error, "could not rename \"%s\"", file->path);
    g_free(file->path);
    file->path = g_strdup(path);
    return seam_sync_folder(folder, error);
}

static bool write_block(SeamContainer *file, int64_t *place, SeamBytes records, int64_t count, GError **error) {
    char front[2 * SEAM_AVRO_LONGEST_LONG];
    if (!seam_container_compress(file, records, sizeof front, error))
        return false;
    size_t size =
        seam_avro_put_long(seam_avro_put_long(front, count), (int64_t)(file->packed.size - sizeof front)) - front;
    seam_buffer_append(&file->packed, file->marker, SEAM_MARKER_SIZE);
    size_t unused = sizeof front - size;
    memcpy(file->packed.data + unused, front, size);
    bool written = write_at(file, place, (SeamBytes){file->packed.data + unused, file->packed.size - unused}, error);
    seam_block_reset(&file->packed);
    return written;
}

/* ---- Reading */

/* Reads just `size` bytes into `packed`. */
static bool read_at(SeamContainer *file, int64_t *place, int64_t size, GError **error) {
    seam_block_reset(&file->packed);
    if (size > seam_container_end(file) - *place)
        return seam_container_damaged(file, *place, "it ends too early", error);
    char *start = seam_buffer_reserve(&file->packed, size);
    while (file->packed.size < (size_t)size) {
        ssize_t got =
            pread(file->descriptor, start + file->packed.size, size - file->packed.size, file->header_size + *place);
        if (got < 0)
            return seam_fail_errno(error, "could not read \"%s\"", file->path);
        if (got == 0)
            return seam_container_damaged(file, *place, "it ends too early", error);
        file->packed.size += got;
        *place += got;
    }
    return true;
}

/* A marker follows every length, so a whole file has room for the longest one. */
static bool read_length(SeamContainer *file, int64_t *place, int64_t largest, int64_t *length, GError **error) {
    int64_t ahead = *place;
    if (!read_at(file, &ahead, SEAM_AVRO_LONGEST_LONG, error))
        return false;
    SeamReader reader = seam_reader_of(file->packed.data, file->packed.size);
    *length = seam_avro_read_index(&reader, largest);
    if (reader.failed)
        return seam_container_damaged(file, *place, "a length is not valid", error);
    *place += (int64_t)reader.offset;
    return true;
}

/* The size that a frame declares is only a hint: it is not known to be right until the checksum has passed. */
bool seam_container_decompress(SeamContainer *file, SeamBytes frame, SeamBuffer *out) {
    if (!file->decompressor)
        file->decompressor = ZSTD_createDCtx();
    ZSTD_DCtx_reset(file->decompressor, ZSTD_reset_session_only);
    size_t declared = ZSTD_getFrameContentSize(frame.data, frame.size);
    ZSTD_inBuffer input = {frame.data, frame.size};
    seam_block_reset(out);
    for (;;) {
        seam_buffer_reserve(out, MIN(declared, (size_t)LARGE_BUFFER / 2));
        ZSTD_outBuffer output = {out->data, out->capacity, out->size};
        size_t left = ZSTD_decompressStream(file->decompressor, &output, &input);
        out->size = output.pos;
        if (left == 0)
            return input.pos == input.size;
        if (ZSTD_isError(left) || output.pos < output.size)
            return false;
    }
}

static bool check_format(SeamContainer *file, int64_t format, GError **error) {
    return format <= SEAM_STREAM_FORMAT ||
           seam_fail(error, SEAM_ERROR_PERMANENT, "Run the newer seam that wrote it.",
                     "stream file \"%s\" has format %" G_GINT64_FORMAT ", but this seam reads only up to format %d",
                     file->path, format, SEAM_STREAM_FORMAT);
}

/* The schema is for other programs, and is passed over: the preamble says the same. */
static bool read_metadata(SeamContainer *file, int64_t *place, SeamBuffer *preamble, GError **error) {
    int64_t size = 0;
    if (!read_length(file, place, LONGEST_KEY, &size, error) || !read_at(file, place, size, error))
        return false;
    g_autofree char *key = g_strdup(seam_buffer_string(&file->packed));
    if (!read_length(file, place, INT32_MAX, &size, error))
        return false;
    if (!g_str_has_prefix(key, "seam.")) {
        *place += size;
        return true;
    }
    if (!read_at(file, place, size, error))
        return false;
    const char *value = seam_buffer_string(&file->packed);
    if (g_str_equal(key, "seam.format"))
        return check_format(file, g_ascii_strtoll(value, NULL, 10), error);
    if (g_str_equal(key, "seam.created"))
        file->created = g_ascii_strtoll(value, NULL, 10);
    if (!g_str_equal(key, "seam.preamble"))
        return true;
    gsize frame_size = 0;
    g_autofree char *frame = (char *)g_base64_decode(value, &frame_size);
    return seam_container_decompress(file, (SeamBytes){frame, frame_size}, preamble) ||
           seam_container_damaged(file, *place - size, "its header fails the checksum", error);
}

bool seam_container_open(SeamContainer *file, const char *path, bool writable, SeamBuffer *preamble, GError **error) {
    int64_t place = 0;
    int64_t count = 0;
    seam_buffer_clear(preamble);
    if (!open_file(file, path, writable ? O_RDWR : O_RDONLY, error) || !read_at(file, &place, sizeof magic, error))
        return false;
    if (memcmp(file->packed.data, magic, sizeof magic) != 0)
        return seam_container_damaged(file, 0, "it is no Avro file", error);
    if (!read_length(file, &place, INT32_MAX, &count, error))
        return false;
    for (; count > 0; count--)
        if (!read_metadata(file, &place, preamble, error))
            return false;
    if (!read_length(file, &place, 0, &count, error) || !read_at(file, &place, SEAM_MARKER_SIZE, error))
        return false;
    if (!preamble->data)
        return seam_container_damaged(file, 0, "its header is not seam's", error);
    memcpy(file->marker, file->packed.data, SEAM_MARKER_SIZE);
    file->header_size = place;
    return true;
}

static bool read_block(SeamContainer *file, int64_t *place, SeamBuffer *records, int64_t *count, GError **error) {
    int64_t at = *place;
    int64_t size = 0;
    file->damaged = false;
    if (!read_length(file, &at, INT32_MAX, count, error) || !read_length(file, &at, INT64_MAX / 2, &size, error) ||
        !read_at(file, &at, size + SEAM_MARKER_SIZE, error))
        return false;
    if (*count == 0 || memcmp(file->packed.data + size, file->marker, SEAM_MARKER_SIZE) != 0)
        return seam_container_damaged(file, *place, "no block starts there", error);
    if (!seam_container_decompress(file, (SeamBytes){file->packed.data, size}, records))
        return seam_container_damaged(file, *place, "a block fails its checksum", error);
    seam_block_reset(&file->packed);
    *place = at;
    return true;
}

static void close_descriptor(SeamContainer *file) {
    close(file->descriptor);
}

static const SeamContainerOps file_ops = {write_block, read_block, file_end, fail_damaged, close_descriptor};
