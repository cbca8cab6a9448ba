/* What the parts of capture share. Only the capture thread touches any of it. */
#pragma once

#include "capture/capture.h"
#include "capture/copier.h"
#include "capture/events.h"
#include "capture/memory.h"
#include "capture/privacy.h"
#include "config/rules.h"

typedef struct {
    SeamTableMemory *memory;
    SeamTablePlan plan; /* valid while active, from the first listing on */
    bool planned;
    SeamVeil *veil;
    bool unsaved, unreported;
    bool touched; /* altered by the log since the catalog was last listed */
    int64_t estimated_rows, estimated_bytes;
    bool listed; /* selected, as of the last listing */

    SeamCopyJob *job;
    bool job_finished;
    bool closing;    /* all that its copy read was visible before the pending survey's mark */
    bool ran_once;   /* with `once`: its schedule has had its turn */
    GError *failure; /* why it cannot be synced or copied */
    int failures;
    int64_t retry_at;
} SeamTracked;

/* The catalog and the log's end, noted together, to be acted on when the log reader gets there. */
typedef struct {
    bool pending;
    bool relist, unreported;
    bool stale;      /* DDL has passed since the listing */
    bool reconciled; /* the listing has been acted on */
    SeamMark mark;
    GPtrArray *listing;
    char *stamp;
    int64_t looked_at;
    int completed;
    int64_t last_request; /* the newest that waited before the mark was taken */
} SeamSurvey;

struct SeamCapture {
    const SeamCaptureSetup *setup;
    const char *name;
    int64_t started;
    SeamSource *source;
    SeamLog *log;
    SeamStreamWriter *writer;
    SeamCopier *copier;

    GPtrArray *tables;  /* of SeamTracked; index = id - 1 */
    GHashTable *lookup; /* followed tables by origin and by name; rebuilt on demand */
    uint64_t generation;
    char *stream_id, *origin;
    json_t *seen_names;
    bool source_unsaved; /* those three */
    bool ready;          /* the source has passed its check */
    bool paused;
    SeamSurvey survey;
    GArray *met_requests; /* int64_t ids, to remove after the next sync */
    int open_copies;
    bool first_tables; /* the tables being added are those of the first run */
    bool reconciling;  /* so definitions change through the survey, not through the log */

    SeamBuffer resume;
    int64_t sequence, time;  /* of the last transaction written */
    bool in_transaction;     /* of the log */
    bool announced;          /* the open transaction's record has been written */
    bool unsynced;           /* records, not just a newer position */
    bool log_changed_memory; /* so the next commit must look for tables to save */
    SeamTransaction transaction;
    SeamBuffer transaction_text;
    SeamBuffer whole_row;
};

static inline SeamTracked *seam_capture_tracked(const SeamCapture *capture, int id) {
    return capture->tables->pdata[id - 1];
}

static inline bool seam_tracked_followed(const SeamTracked *tracked) {
    return tracked->memory->active && tracked->memory->shared->mode == SEAM_MODE_CDC;
}

static inline void seam_tracked_changed(SeamTracked *tracked) {
    tracked->unsaved = tracked->unreported = true;
}

/* tracked.c */
SeamTracked *seam_tracked_add(SeamCapture *capture, SeamTableMemory *memory);
void seam_tracked_free(void *data);
/* "source.table", for messages. */
char *seam_tracked_title(const SeamCapture *capture, const SeamTracked *tracked);
/* Takes the error, and logs it unless it is the one that the table had. NULL clears it. */
void seam_tracked_fail(SeamCapture *capture, SeamTracked *tracked, GError *failure);
/* Takes the wish; see capture/wanted.h. */
void seam_tracked_want(SeamTracked *tracked, json_t *wish);
void seam_tracked_want_whole(SeamTracked *tracked);
/* The same, but the first run's tables are not copied for destinations with `copy: false`. */
void seam_tracked_want_first(const SeamCapture *capture, SeamTracked *tracked);
/* When its schedule next asks for a sync, or 0 if it has none. */
int64_t seam_tracked_next_sync(const SeamTracked *tracked);
void seam_capture_report_tables(SeamCapture *capture);
/* Look-ups may now give something else. */
void seam_capture_tables_moved(SeamCapture *capture);

/* journal.c: outside the log's transactions, each record that needs one gets a transaction of its own. */
bool seam_journal_append(SeamCapture *capture, const SeamRecord *record, GError **error);
/* Dates the records that follow, up to the next commit. */
void seam_journal_date(SeamCapture *capture, int64_t time, const char *position);
/* Commits at the same position in the log, with what has changed in the tables' memory. */
bool seam_journal_commit(SeamCapture *capture, GError **error);

/* define.c */
/* Makes `next`, with ids on the columns that stay, the table's definition, and tells the stream if that concerns it.
 * Destinations keep the table's old name unless `rename`. */
bool seam_define(SeamCapture *capture, SeamTracked *tracked, const SeamTable *next, bool rename, GError **error);
/* A copy of `found` whose columns have the ids of their namesakes in `known`; with `same_object`, through
 * renames too. */
SeamTable *seam_define_match(const SeamTable *known, const SeamTable *found, bool same_object);
/* Stops syncing it. If it is `gone`, its rows are marked deleted. */
bool seam_define_retire(SeamCapture *capture, SeamTracked *tracked, bool gone, GError **error);
bool seam_define_doubt(SeamCapture *capture, SeamTracked *tracked, const char *reason, GError **error);

/* secrecy.c: which columns are private. */
/* Gives a table that is new to seam the rules of its columns' namesakes. */
void seam_secrecy_inherit(SeamCapture *capture, SeamTracked *tracked, const SeamTable *table);
/* Brings the table's `private_columns` in line with its plan, on the way from its definition to `next`. */
void seam_secrecy_update(SeamCapture *capture, SeamTracked *tracked, const SeamTable *next);
/* "hash", "block" or NULL. */
const char *seam_secrecy_rule(const json_t *private_columns, int column);
void seam_secrecy_move(json_t *private_columns, int from, int to);

/* survey.c */
/* Checks the names in the configuration against the catalog. */
bool seam_survey_check(SeamCapture *capture, GError **error);
/* Starts a survey if one is called for, and acts on the pending one if the log has reached it. */
bool seam_survey_step(SeamCapture *capture, GError **error);
void seam_survey_clear(SeamSurvey *survey);

/* reconcile.c */
/* After the log has renamed a table: if the new name has a mirror, that follows the table from here on. */
bool seam_reconcile_rename(SeamCapture *capture, SeamTracked *renamed, GError **error);
/* Brings the tracked tables in line with the survey's listing. */
bool seam_reconcile(SeamCapture *capture, GError **error);

/* copies.c */
/* Whether any copy is open or still to come in this run. */
bool seam_copies_waiting(const SeamCapture *capture);
/* Whether a survey would let a copy begin or end. */
bool seam_copies_due(SeamCapture *capture, bool *due, GError **error);
/* Writes the records of the chunks that are ready. */
bool seam_copies_collect(SeamCapture *capture, GError **error);
/* At a survey's mark: ends the finished copies and begins the wanted ones. */
bool seam_copies_advance(SeamCapture *capture, GError **error);
/* Has destinations copy the table from their mirror of `donor`. */
bool seam_copies_inherit(SeamCapture *capture, const SeamTracked *heir, const SeamTracked *donor, GError **error);
/* Voids the table's open copy, if any, and wants it again. */
bool seam_copies_void(SeamCapture *capture, SeamTracked *tracked, GError **error);
