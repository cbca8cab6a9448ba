/* A stream as files in a folder, for the modules that keep it there. */
#pragma once

#include "stream/storage.h"

typedef struct {
    SeamStream base;
    char *path;
    _Atomic int64_t head; /* the latest that was seen */
    atomic_bool own_head; /* the writer is in this process, so the file has no news */
} SeamFolder;

static inline SeamFolder *seam_folder_of(const SeamStream *stream) {
    return (SeamFolder *)stream;
}

/* folder.c */
char *seam_stream_path(const SeamStream *stream, const char *name);
/* A segment is named after its base. */
char *seam_segment_path(const SeamStream *stream, int64_t base);
/* It is no failure if the file is gone already. */
bool seam_stream_remove_file(const char *path, GError **error);
/* Tells readers in all processes. */
bool seam_stream_move_head(SeamStream *stream, int64_t head, GError **error);

/* recovery.c */
bool seam_folder_recover(SeamStreamWriter *writer, GError **error);

/* retention.c */
/* Adds a segment's file to the writer's `closed`. */
bool seam_writer_keep_segment(SeamStreamWriter *writer, int64_t base, int64_t end, GError **error);
/* Fills in what the chunk's file says, and counts it. False, with errno set, if there is no such file. */
bool seam_writer_keep_chunk(SeamStreamWriter *writer, SeamLedgerChunk *kept);
bool seam_folder_trim(SeamStreamWriter *writer, const SeamRetention *retention, SeamStreamUsage *usage, GError **error);
