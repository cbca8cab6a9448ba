/* A header and compressed blocks: an Avro container file with the zstandard codec, in which a place counts from the end
 * of the header, or else a series of messages (series.h). */
#pragma once

#include "base/bytes.h"
#include "base/error.h"

#define SEAM_UNPUBLISHED ".new"

enum { SEAM_STREAM_FORMAT = 1, SEAM_BLOCK_SIZE = 256 * 1024, SEAM_MARKER_SIZE = 16 };

typedef struct SeamContainer SeamContainer;

/* See the functions of the same names. */
typedef struct {
    bool (*write)(SeamContainer *file, int64_t *place, SeamBytes records, int64_t count, GError **error);
    bool (*read)(SeamContainer *file, int64_t *place, SeamBuffer *records, int64_t *count, GError **error);
    int64_t (*end)(const SeamContainer *file);
    bool (*damaged)(const SeamContainer *file, int64_t place, const char *what, GError **error);
    void (*close)(SeamContainer *file);
} SeamContainerOps;

/* Start from {0}. One can be opened or created again and again, and keeps its working memory. */
struct SeamContainer {
    const SeamContainerOps *ops;
    char *path;     /* NULL until it is open */
    void *messages; /* of a series */
    int descriptor;
    int64_t header_size;
    int64_t created; /* in microseconds since 1970 */
    char marker[SEAM_MARKER_SIZE];
    bool damaged; /* the last failure lay in the file's contents */
    bool missing; /* the last failure was that there is no such file */
    SeamBuffer packed;
    struct ZSTD_CCtx_s *compressor;
    struct ZSTD_DCtx_s *decompressor;
};

void seam_container_clear(SeamContainer *file);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SeamContainer, seam_container_clear)

/* Creates it as `path` with SEAM_UNPUBLISHED added. The header carries `preamble`, which is any bytes. */
bool seam_container_create(SeamContainer *file, const char *path, const char *schema, SeamBytes preamble,
                           GError **error);
/* Gives a created file its name, durably. */
bool seam_container_publish(SeamContainer *file, const char *path, GError **error);
/* Writes a block of `count` records at `*place`, which it advances. */
bool seam_container_write(SeamContainer *file, int64_t *place, SeamBytes records, int64_t count, GError **error);
bool seam_container_sync(SeamContainer *file, GError **error);

bool seam_container_open(SeamContainer *file, const char *path, bool writable, SeamBuffer *preamble, GError **error);
/* The place of the file's end. */
int64_t seam_container_end(const SeamContainer *file);
/* Reads the block at `*place`, which it advances. */
bool seam_container_read(SeamContainer *file, int64_t *place, SeamBuffer *records, int64_t *count, GError **error);
/* Fails, saying `what` is wrong there. */
bool seam_container_damaged(SeamContainer *file, int64_t place, const char *what, GError **error);

/* Leaves the frame in `packed`, after `room` unused bytes. */
bool seam_container_compress(SeamContainer *file, SeamBytes bytes, size_t room, GError **error);
bool seam_container_decompress(SeamContainer *file, SeamBytes frame, SeamBuffer *out);

bool seam_sync_folder(const char *folder, GError **error);
/* Empties a buffer, and gives back its memory if an unusual row made it large. */
void seam_block_reset(SeamBuffer *buffer);
