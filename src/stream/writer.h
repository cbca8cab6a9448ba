/* The writer's state, which recovery sets up and retention trims. */
#pragma once

#include "stream/container.h"
#include "stream/ledger.h"

/* A segment that is no longer written to. */
typedef struct {
    int64_t base, end;
    int64_t size, written; /* of the file, in bytes and seconds since 1970 */
} SeamSegment;

struct SeamStreamWriter {
    SeamStream *stream;
    SeamLedger *ledger; /* of all that was appended, committed or not */
    GQueue closed;      /* in a folder: of SeamSegment, oldest first */
    int64_t kept_bytes; /* of those and of the ledger's chunks */

    SeamContainer file;  /* the active segment; none in a new stream */
    int64_t base, end;   /* its offsets */
    int64_t plain_bytes; /* written to it, before compression */
    int64_t commit_end;  /* the offset after the last commit that was written */
    int64_t head;        /* and after the last that was synced */

    /* Records that are not written yet. If `commit_waits`, the ledger's commit belongs after the first of them. */
    SeamBuffer block, spare;
    int64_t count;
    bool commit_waits;
    bool must_end_block; /* at the next commit */
    size_t committed_size;
    int64_t committed_count;
    bool uncommitted;           /* a record has been appended since the last commit */
    guint uncommitted_memories; /* how many of those are notes and tables */
};

/* Between transactions, closes the active segment and repeats the last commit in a new one. */
bool seam_writer_retire_segment(SeamStreamWriter *writer, GError **error);
