/* The files of a stream, for the stream's own modules. */
#pragma once

#include <stdatomic.h>

#include "stream/codec.h"
#include "stream/stream.h"

struct SeamStream {
    char *folder;
    _Atomic int64_t head; /* the latest that was seen */
    atomic_bool own_head; /* the writer is in this process, so the file has no news */
    SeamDefinitions *definitions;
};

char *seam_stream_path(const SeamStream *stream, const char *name);
/* A segment is named after its base: the offset of its first block. */
char *seam_segment_path(const SeamStream *stream, int64_t base);
/* The bases of all segments, as rising int64_t. */
GArray *seam_segment_list(const SeamStream *stream, GError **error);
/* The index of the last of `bases` that is below `offset`, or -1. */
int seam_segment_before(const GArray *bases, int64_t offset);
/* It is no failure if the file is gone already. */
bool seam_stream_remove_file(const char *path, GError **error);

/* Tells readers in all processes. */
bool seam_stream_move_head(SeamStream *stream, int64_t head, GError **error);
