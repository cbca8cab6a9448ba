/* What the parts of an applier share.
 *
 * The main lane moves all joined tables together under one offset, which keeps source transactions whole. A table that
 * is being copied, is paused or fails gets an offset of its own and passes to the side lane, which has its own thread
 * and connection, and comes back once it has caught up. Only the lane that holds a table touches it. */
#pragma once

#include "apply/applier.h"

enum { SEAM_JOINED = -1 };

typedef struct {
    int id;

    /* Stored in the destination. */
    int64_t offset; /* the records before it are applied; or SEAM_JOINED */
    bool loaded;    /* the mirror has had a whole copy, and every change since */
    SeamCopy *copy; /* the one being loaded, or NULL */
    int64_t copy_offset, copy_rows;
    bool copy_overlaps; /* the table has changed since the copy began */
    bool incomplete;    /* a destination that appends lacks changes that the log left out */

    bool unsaved;
    int64_t saved_offset;
    SeamTable *table; /* the definition that the lane's sink last got, or NULL */
    bool usable;      /* what the sink said to it */
    bool running;     /* takes part in the batch */
    bool in_batch;    /* and has had a record in it */
    bool leaving;     /* met its copy's begin in the main lane */
    bool requested;   /* needs not ask for a whole copy */
    GError *failure;
    int failures;
    int64_t retry_at, failed_at;
    int64_t searched; /* for a copy to skip to, up to this offset */
    int64_t changes, altered_values;
    bool unreported;

    /* What retention may rely on, as in SeamConsumer; INT64_MAX while joined. Read by the other lane. */
    _Atomic int64_t applied, staged;
} SeamLaneTable;

typedef struct {
    SeamApplier *applier;
    SeamLaneId id;
    SeamSinkSetup sink_setup;
    SeamSink *sink;
    SeamStreamReader *reader;
    GPtrArray *tables; /* of SeamLaneTable or NULL, by id */
    int64_t offset;    /* main: of the joined tables */
    int64_t saved_at, reported_at;
    SeamTransaction transaction;
    SeamBuffer position;

    int64_t batch_bytes;
    int batch_tables, batch_copy_steps;
    bool batch_has_work;
    int64_t batch_reach; /* the end of its last whole transaction */
    int64_t batch_cut;   /* where a batch that is made again must end; else 0 */
    bool some_paused;
    int culprit;

    /* Under the applier's lock. */
    GPtrArray *inbox;
    int64_t reached; /* main: all of its tables have come this far */
    bool holds_work; /* side: it has a table that is neither paused nor failing */
    int64_t idle_at; /* the head when it last found nothing to do, or -1 */
} SeamLane;

struct SeamApplier {
    SeamApplierSetup setup;
    const char *source, *destination;
    SeamStop stop; /* of this attempt */
    SeamClaim claim;
    SeamLane lanes[2];
    _Atomic int64_t saved_offset, commit_time, applied_time;

    GMutex lock;
    json_t *published;
    GPtrArray *tables;     /* owns every SeamLaneTable; by id */
    GHashTable *referrers; /* table id to definition, for those with `references` */
};

static inline SeamLaneTable *seam_lane_table(const SeamLane *lane, int id) {
    return (guint)id < lane->tables->len ? lane->tables->pdata[id] : NULL;
}

/* lane.c */
/* Runs batches until stopped or failed. */
bool seam_lane_run(SeamLane *lane, GError **error);
/* Whether the table, which may be NULL, has a mirror that stands exactly at the record being read. */
bool seam_lane_is_in_step(const SeamLane *lane, const SeamLaneTable *table);
/* Gives the sink the definition if it has not had it. */
bool seam_lane_define(SeamLane *lane, SeamLaneTable *table, const SeamTable *definition, GError **error);

/* progress.c */
void seam_lane_table_free(void *data);
/* The table if the main lane holds it, which it does from the first time that it meets one of its partition. */
SeamLaneTable *seam_lane_meet(SeamLane *lane, int id);
void seam_lane_hold(SeamLane *lane, SeamLaneTable *table);
/* Connects and claims, and resets the lane's tables to what the destination holds. The first call finds the tables. */
bool seam_lane_connect(SeamLane *lane, bool first, GError **error);
bool seam_lane_commit(SeamLane *lane, GError **error);
void seam_lane_report(SeamLane *lane);
/* Records how far the destination has come, for retention and status. */
bool seam_applier_publish(SeamApplier *applier, GError **error);
bool seam_applier_request(SeamApplier *applier, SeamRequestKind kind, int table, GError **error);

/* copying.c */
bool seam_lane_takes_copy(const SeamLane *lane, const SeamCopy *copy);
/* Moves a failing table on to a later whole copy, if the stream has one and nothing that must be kept lies between. */
bool seam_lane_skip_to_copy(SeamLane *lane, SeamLaneTable *table, GError **error);
bool seam_lane_copy_record(SeamLane *lane, SeamLaneTable *table, const SeamRecord *record, GError **error);

/* Says, once until the next whole copy, that a destination which appends cannot be given some changes. */
void seam_lane_note_incomplete(const SeamLane *lane, SeamLaneTable *table, const char *what);

/* cascade.c */
void seam_applier_note_references(SeamApplier *applier, const SeamTable *definition);
bool seam_lane_predicate(SeamLane *lane, SeamTarget target, const SeamTransaction *transaction,
                         const SeamRecord *record, GError **error);
