/* What a kind of source provides. The engine chooses the tables, hides private columns, schedules and resumes copies,
 * and retries: after any failure it closes what it opened and starts again from the stream's last commit. */
#pragma once

#include "base/findings.h"
#include "base/stop.h"
#include "config/config.h"
#include "stream/record.h"

typedef struct SeamSourceOps SeamSourceOps;
typedef struct SeamCapture SeamCapture;

/* One connection, driven by one thread at a time. A driver's own struct starts with this. */
typedef struct {
    const SeamSourceOps *ops;
    /* Set by the engine: an earlier reader of the log is fenced off, and `log_open` may end its session. */
    bool displaces;
} SeamSource;

/* A reader of the source's log, driven by the thread that drives its SeamSource. Defined by each driver. */
typedef struct SeamLog SeamLog;

/* The log's end at some moment. */
typedef struct {
    char *position; /* NULL if no position was asked for */
    int64_t time;   /* the source's clock, in microseconds since 1970 */
} SeamMark;

/* Which rows and columns to read. Conditions add up; zero values set none. */
typedef struct {
    const SeamTable *table;
    const bool *columns;      /* per column, whether to read it; the others are given as UNCHANGED */
    const char *part;         /* only this part of the table, as the source named it in a SeamRepair */
    const char *after, *upto; /* bounds from `split`: keys above the one, up to and including the other */
    const SeamValue *keys;    /* only these: `key_count` keys, each of table->key_count values */
    int key_count;
    const SeamColumn *cursor; /* with `since`: only rows where it is `since` or more, or NULL */
    const SeamValue *since;
} SeamSelection;

/* Takes one value per column, borrowed for the call. Failing ends the read. */
typedef bool (*SeamRowFunc)(void *context, const SeamValue *row, GError **error);

struct SeamSourceOps {
    const char *name;           /* the tables' dialect, and the source's name with --from */
    const char *const *schemes; /* of its URLs; NULL-terminated */

    /* `owner` is the state folder's id; what the driver makes at the source carries it. Arguments outlive
     * the source. */
    SeamSource *(*open)(const SeamEndpoint *endpoint, const char *owner, const SeamStop *stop, GError **error);
    void (*close)(SeamSource *source);
    /* Names this database for good, also through a failover, and unlike any other. Needs no replication privilege. */
    char *(*identify)(SeamSource *source, GError **error);

    /* Every user table as it is now, as seam_tables_new(). Ids are 0. A table with an obstacle still has its
     * best key. */
    GPtrArray *(*list_tables)(SeamSource *source, GError **error);
    /* A text that changes whenever `list_tables` would (estimates aside). Asked every few seconds, so it is cheap. */
    char *(*catalog_stamp)(SeamSource *source, GError **error);
    /* Adds what stands in the way of reading `copied` and following `logged` (both of SeamTable). Changes nothing. */
    bool (*check)(SeamSource *source, const GPtrArray *copied, const GPtrArray *logged, SeamFindings *findings,
                  GError **error);
    /* Comment lines for `seam init` on what exists already and could be used. Optional. */
    char *(*describe)(SeamSource *source, GError **error);
    /* Removes what the driver made for `owner`, which may be an earlier one, and nothing else. Optional. */
    bool (*release)(SeamSource *source, const char *owner, GError **error);

    /* ---- Copies. Without `with_position` and `settle`, they need only SELECT, and work on a read replica. */

    /* A reader that reaches the position has passed every transaction that was visible before this call. Even an idle
     * source lets it get there promptly. */
    bool (*mark)(SeamSource *source, bool with_position, SeamMark *mark, GError **error);
    /* Waits until reads see every change to `table` that a log reader resuming at `resume` will not deliver. */
    bool (*settle)(SeamSource *source, const SeamTable *table, const char *resume, GError **error);
    /* Sets `*upto` to a bound (UTF-8 text) about `rows` selected rows past `selection->after`, or to NULL if no more
     * than that remain. The table has a key. */
    bool (*split)(SeamSource *source, const SeamSelection *selection, int64_t rows, char **upto, GError **error);
    /* Streams the rows under one snapshot, with the very values that the log would give. Fails rather than give wrong
     * or too few rows if the table no longer fits its definition, or if policies would hide some. */
    bool (*read)(SeamSource *source, const SeamSelection *selection, SeamRowFunc each, void *context, GError **error);
    /* Before an incremental read: sets `*since` to the canonical text of a cursor value at or below that of every row
     * committed since the call that left `*memory`, late commits included, or to NULL if all rows must be read.
     * Replaces `*memory` (NULL at first), which the engine keeps only if the read that follows is completed. */
    bool (*bound_cursor)(SeamSource *source, const SeamTable *table, const SeamColumn *cursor, json_t **memory,
                         char **since, GError **error);

    /* ---- The log. It reports through capture/events.h. All NULL where there is none. */

    /* Starts after `resume`, or at the log's end if that is "", having first published `tables` (of SeamTable); then it
     * calls seam_capture_commit() with the starting point. If the log no longer reaches back to `resume`, it calls
     * seam_capture_gap() and starts at the log's end. */
    SeamLog *(*log_open)(SeamSource *source, SeamCapture *capture, const char *resume, const GPtrArray *tables,
                         GError **error);
    void (*log_close)(SeamLog *log);
    /* Makes the log carry just `tables`, as `list_tables` gave them. Called after each listing, before its `mark`, also
     * inside a transaction of the log. Optional. */
    bool (*log_publish)(SeamLog *log, const GPtrArray *tables, GError **error);
    /* Delivers what is there, waiting up to `timeout_ms` for something. Returns when nothing more is ready (`*idle`),
     * at a transaction's end after some 50 ms of work, or inside one after a second. */
    bool (*log_read)(SeamLog *log, int timeout_ms, bool *idle, GError **error);
    /* Whether all before a mark's position has been delivered. May prompt the server to say so. */
    bool (*log_reached)(SeamLog *log, const char *position);
    /* All up to this resume point is durable. Called after each sync, and every second even while nothing is read. */
    bool (*log_confirm)(SeamLog *log, const char *resume, GError **error);
    /* `found` is how the catalog described `known` at a moment that the log has now passed, and the log has not altered
     * it since. Reports whatever the log did not tell: seam_capture_alter(), _repair() or _doubt(). */
    bool (*log_reconcile)(SeamLog *log, const SeamTable *known, const SeamTable *found, GError **error);
    /* Waits until reads on the log's SeamSource see the transaction being delivered. */
    bool (*log_await_visible)(SeamLog *log, GError **error);
};

static inline void seam_source_close(SeamSource *source) {
    source->ops->close(source);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SeamSource, seam_source_close)
