/* What a kind of destination provides. The engine owns offsets, batching, stepping aside and retries: after any failure
 * it closes the sink, which must undo the open batch, and opens another. */
#pragma once

#include "base/findings.h"
#include "capture/source.h"

typedef struct SeamSinkOps SeamSinkOps;

/* One connection for one source, driven by one thread. A driver's own struct starts with this. */
typedef struct {
    const SeamSinkOps *ops;
    int culprit; /* after a failure, the id of the table that caused it; else 0 */

    /* For a destination that can alter a table only between batches. */
    bool has_unfinished;   /* after `claim`: some table fails `finished`; cleared by the engine */
    bool has_earlier_work; /* set by the engine: the batch holds more than the current source transaction */
    bool wants_commit;     /* the batch must end with the current source transaction; cleared by the engine */
    bool wants_again;      /* after a failure: it is none; make the batch again, with only the earlier work if any */
} SeamSink;

/* A source has two sinks per destination, working at once and never on the same table. */
typedef enum { SEAM_LANE_MAIN, SEAM_LANE_SIDE } SeamLaneId;

/* Outlives the sink. */
typedef struct {
    const SeamEndpoint *endpoint;
    const char *source;
    const char *hash_key; /* for columns that become hashed; may be NULL */
    size_t memory;        /* how many bytes of changes it may hold */
    const SeamStop *stop;
    const SeamEndpoint *source_endpoint; /* set for a sink that writes */
    int partition;                       /* which share of the source's tables it gets; see `takes_partitions` */
    bool displaces; /* the lane's last writer may be frozen with its locks held, so a claim should end its session */
} SeamSinkSetup;

/* Who feeds a source's tables in a destination. */
typedef struct {
    char *owner;  /* the state folder's id */
    char *origin; /* the source database, as its `identify` names it */
    char *stream; /* which stream the offsets and table ids belong to */
} SeamClaim;

void seam_claim_clear(SeamClaim *claim);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SeamClaim, seam_claim_clear)

/* The engine's progress, which the sink stores with the data and gives back as it was. */
typedef struct {
    int64_t offset; /* of the lane; -1 if none was ever stored */
    json_t *tables; /* an object from table id to anything; a commit gives only the members that changed */
} SeamProgress;

typedef enum {
    SEAM_MIRROR_MISSING,
    SEAM_MIRROR_OTHER_KEY, /* it can take no changes before a whole copy */
    SEAM_MIRROR_READY,
} SeamStanding;

/* Where changes and reads go. */
typedef enum { SEAM_TARGET_MIRROR, SEAM_TARGET_COPY, SEAM_TARGET_HISTORY /* reads only */ } SeamTarget;

/* Live rows of a table, or all versions of them. Zero values set no condition. */
typedef struct {
    const SeamTable *table;
    SeamTarget target;
    const int *columns; /* indexes: only rows where these equal one of the `tuple_count` tuples in `values` */
    int column_count;
    const SeamValue *values;
    int tuple_count;
    int limit;
} SeamLookup;

/* Rows read from history, oldest first, have these values after the table's own. */
typedef enum { SEAM_HISTORY_TIME, SEAM_HISTORY_OP, SEAM_HISTORY_POSITION, SEAM_HISTORY_EXTRAS } SeamHistoryExtra;

/* Sets `*row` to the next row, valid until the next call, or to NULL at the end. */
typedef bool (*SeamNextRow)(void *context, const SeamValue **row, GError **error);

struct SeamSinkOps {
    const char *name;
    const char *const *schemes;  /* of its URLs; NULL-terminated */
    const char *const *settings; /* those of the configuration that it takes besides `url`; may be NULL */
    /* It keeps a log of events, not a mirror, so it has no `read` and cannot load out of sight. It gets every change,
     * also before a table's first copy. While a copy is open the table's changes are held back; they come once, after
     * the copy's rows, even if the copy is voided. A copy of some columns comes all in the batch that ends it. */
    bool appends;
    /* Keeps each partition's lanes apart. Partition 0 claims before the others do, and `owner` tells of its claim. */
    bool takes_partitions;

    /* Only connects; stores nothing. */
    SeamSink *(*open)(const SeamSinkSetup *setup, GError **error);
    void (*close)(SeamSink *sink);
    /* Adds what stands in the way of writing. Changes nothing. */
    bool (*check)(SeamSink *sink, SeamFindings *findings, GError **error);
    /* Fills in who feeds the source here, leaving NULLs if nobody does. Changes nothing. */
    bool (*owner)(SeamSink *sink, SeamClaim *claim, GError **error);
    /* Records the claim, fences off every earlier writer of the lane, and then reads the progress. The engine has
     * checked `owner`; `previous` is what it saw, and the call fails if that no longer holds. For a new stream all
     * progress is void, and mirrors are found again by their tables' names. */
    bool (*claim)(SeamSink *sink, SeamLaneId lane, const SeamClaim *previous, const SeamClaim *claim,
                  SeamProgress *progress, GError **error);
    /* The other lane has worked on this table: drop what is cached about it. Called between batches. */
    void (*forget)(SeamSink *sink, int table);

    /* Fails while a change to the table has been committed but could not be carried out. Optional. */
    bool (*finished)(SeamSink *sink, int table, GError **error);

    /* ---- A batch: any of these calls, in stream order, then `commit`. Arguments are borrowed for the call. */

    /* Brings an existing mirror in line with the definition. Precedes the other calls on this version of the table;
     * safe to repeat. */
    bool (*define)(SeamSink *sink, const SeamTransaction *transaction, const SeamTable *table, SeamStanding *standing,
                   GError **error);
    bool (*change)(SeamSink *sink, SeamTarget target, const SeamTransaction *transaction, const SeamChange *change,
                   GError **error);
    bool (*truncate)(SeamSink *sink, SeamTarget target, const SeamTransaction *transaction, const SeamTable *table,
                     GError **error);
    /* Starts loading out of sight, discarding the table's earlier copy; with a NULL `copy` it only discards. A copy
     * outlasts batches and sinks. */
    bool (*copy_begin)(SeamSink *sink, const SeamTable *table, const SeamCopy *copy, GError **error);
    /* Loads a chunk, taking its rows from `next` until that gives NULL. */
    bool (*copy_rows)(SeamSink *sink, const SeamTransaction *transaction, const SeamTable *table, const SeamCopy *copy,
                      SeamNextRow next, void *context, GError **error);
    /* Loads the live rows of another defined table's mirror instead, matching columns by name. Optional. */
    bool (*copy_mirror)(SeamSink *sink, const SeamTable *table, const SeamCopy *copy, GError **error);
    /* All rows are in. The changes made meanwhile follow, with the target COPY, and then `copy_end`. */
    bool (*copy_seal)(SeamSink *sink, const SeamTransaction *transaction, const SeamTable *table, const SeamCopy *copy,
                      GError **error);
    /* Makes the mirror equal to the copy, as far as that reaches. */
    bool (*copy_end)(SeamSink *sink, const SeamTransaction *transaction, const SeamTable *table, const SeamCopy *copy,
                     GError **error);
    /* Makes the batch and the progress durable as one. Fails, as transient, if the lane has been fenced off or its
     * stored offset is no longer the one that this sink last read or wrote. */
    bool (*commit)(SeamSink *sink, const SeamProgress *progress, GError **error);

    /* Streams rows as values of the table's columns, the open batch included; needs no claim. Optional. */
    bool (*read)(SeamSink *sink, const SeamLookup *lookup, SeamRowFunc each, void *context, GError **error);
    /* Turns a source's value into what `read` gives for it, and says whether the destination had to alter it. */
    bool (*as_stored)(const SeamTable *table, const SeamColumn *column, SeamValue *value, SeamArena *arena);
    /* How many values of the table this sink has altered since it was last asked. */
    int64_t (*altered_values)(SeamSink *sink, int table);
};

static inline void seam_sink_close(SeamSink *sink) {
    sink->ops->close(sink);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SeamSink, seam_sink_close)
