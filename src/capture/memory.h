/* What capture remembers between runs. It lives in the stream's notes, so it is durable together with the records. */
#pragma once

#include "config/config.h"
#include "stream/stream.h"

typedef struct {
    int id;
    SeamTable *source; /* as the source has it, private columns included */
    SeamTable *shared; /* as the stream carries it; NULL until the table is first synced */
    bool active;       /* it exists, is selected, and can be synced as asked */
    bool dropped;
    int last_column_id;
    json_t *private_columns; /* an object from column id to {"rule": "hash" or "block", "name", "inherited"} */
    char *hash_key_print;    /* tells whether the key has changed */
    char *needs_resync;      /* the reason, or NULL */
    json_t *wanted;          /* an array of the copies that it is due; see capture/wanted.h */
    json_t *open_copy;       /* how far its copy has come, or NULL */
    json_t *cursor;          /* {"column": id, "memory": the source's}, or NULL */
    int64_t sync_started, full_sync_started, synced; /* of the last completed copies, by seam's clock */
} SeamTableMemory;

/* The summary of a source's stream, for a command that needs no more of it. */
SeamStreamSummary *seam_memory_recall(const SeamConfig *config, const char *source, GError **error);

/* Every table that capture has known, in order of id. The array owns its SeamTableMemory. */
GPtrArray *seam_memory_tables(const SeamStreamSummary *summary, GError **error);
/* One of those, or NULL. */
const SeamTableMemory *seam_memory_find(const GPtrArray *tables, int id);
/* `source` is borrowed. */
SeamTableMemory *seam_table_memory_new(int id, const SeamTable *source);
void seam_table_memory_free(SeamTableMemory *memory);
bool seam_memory_store_table(SeamStreamWriter *writer, const SeamTableMemory *memory, GError **error);

/* What the source's `identify` said, or NULL before the first capture. Borrowed. */
const char *seam_memory_origin(const SeamStreamSummary *summary);
/* Fails, naming the way out, if the source `found` is not the `known` one, which is NULL before the first capture. */
bool seam_memory_check_origin(const char *known, const char *found, GError **error);
/* Tells this stream from one that had its place before. Set together with the origin. */
const char *seam_memory_stream_id(const SeamStreamSummary *summary);
/* A new object for seam_rules_check_names(). */
json_t *seam_memory_seen_names(const SeamStreamSummary *summary);
bool seam_memory_store_source(SeamStreamWriter *writer, const char *stream_id, const char *origin,
                              const json_t *seen_names, GError **error);
