/* Where a stream's segments and chunks are kept: in a folder (folder.c) or in a broker's topics (topics.c). */
#pragma once

#include <stdatomic.h>

#include "stream/codec.h"
#include "stream/container.h"
#include "stream/stream.h"

typedef struct SeamLedger SeamLedger;
typedef struct SeamLedgerChunk SeamLedgerChunk;

/* Those that stream.h also has do what it says. A segment is known by its base: the offset of its first block. */
typedef struct {
    void (*close)(SeamStream *stream);
    int64_t (*head)(SeamStream *stream);
    bool (*start_since)(SeamStream *stream, int64_t time, int64_t *offset, GError **error);
    /* As of the head, which it gives too. */
    SeamLedger *(*read_ledger)(SeamStream *stream, int64_t *head, GError **error);

    /* The bases of all segments, as rising int64_t. */
    GArray *(*list_segments)(const SeamStream *stream, GError **error);
    /* Fails, saying why the stream may lack the offset. */
    bool (*fail_absent)(const SeamStream *stream, int64_t offset, GError **error);
    bool (*open_segment)(SeamStream *stream, SeamContainer *file, int64_t base, SeamBuffer *preamble, GError **error);
    bool (*open_chunk)(SeamStream *stream, SeamContainer *file, const char *name, SeamBuffer *preamble, GError **error);

    bool (*create_chunk)(SeamStream *stream, SeamContainer *file, const char *stem, const char *schema,
                         SeamBytes preamble, GError **error);
    /* Makes it durable, and returns its name, which ends with a hyphen and `end`. */
    char *(*finish_chunk)(SeamStream *stream, SeamContainer *file, const char *stem, int64_t end, GError **error);
    /* Optional. */
    void (*discard_chunk)(SeamContainer *file);

    /* Gives a new writer its ledger and its offsets, as of the last whole commit. */
    bool (*recover)(SeamStreamWriter *writer, GError **error);
    /* Also after `recover` has failed. */
    void (*release)(SeamStreamWriter *writer);
    /* Closes the writer's segment, if it has one, and gives it another at its end. */
    bool (*start_segment)(SeamStreamWriter *writer, const char *schema, SeamBytes preamble, GError **error);
    /* The writer has appended this record, which is no change, and added it to its ledger. */
    bool (*keep)(SeamStreamWriter *writer, const SeamEntry *entry, GError **error);
    /* Makes all up to the writer's `commit_end` durable, and that the head. */
    bool (*publish)(SeamStreamWriter *writer, GError **error);
    bool (*trim)(SeamStreamWriter *writer, const SeamRetention *retention, SeamStreamUsage *usage, GError **error);
} SeamStorageOps;

/* A storage's own struct starts with this. */
struct SeamStream {
    const SeamStorageOps *ops;
    SeamDefinitions *definitions;
};

/* The index of the last of `bases` that is below `offset`, or -1. */
int seam_segment_before(const GArray *bases, int64_t offset);

SeamStream *seam_stream_open_topics(const SeamConfig *config, const char *source, GError **error);
