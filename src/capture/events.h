/* What a log reader tells the engine, from within its SeamSourceOps calls. Tables here are the source's side of them:
 * all columns with their own types, private ones included. */
#pragma once

#include "capture/source.h"

/* The table that is followed through the log under this origin or name, or NULL. Borrowed until the
 * generation moves. */
const SeamTable *seam_capture_find_origin(SeamCapture *capture, const char *origin);
const SeamTable *seam_capture_find_name(SeamCapture *capture, const char *schema, const char *name);
/* All of them, as seam_tables_new(). */
GPtrArray *seam_capture_tables(SeamCapture *capture);
/* Changes whenever a look-up might give something else, so that readers can keep what they found. */
uint64_t seam_capture_generation(const SeamCapture *capture);

/* Whether a destination takes no first copy, so that a first run should read what the log has kept for it, if any. */
bool seam_capture_wants_backlog(const SeamCapture *capture);

/* Opens a transaction; `sequence` is ignored. Cheap: one that brings no change leaves nothing in the stream. */
void seam_capture_begin(SeamCapture *capture, const SeamTransaction *transaction);
/* INSERT, UPDATE or DELETE, as in SeamChange. The key must be whole in `before`, or else in `after`. */
bool seam_capture_change(SeamCapture *capture, const SeamTable *table, SeamOp op, const SeamValue *before,
                         const SeamValue *after, GError **error);
bool seam_capture_truncate(SeamCapture *capture, const SeamTable *table, GError **error);
/* The unlogged effect of a foreign key on the rows of `table` whose `columns` (indexes) equal `values` exactly: they
 * are deleted, or with `new_values` set to those. Effects on tables further down follow from their `references`. */
bool seam_capture_cascade(SeamCapture *capture, const SeamTable *table, int count, const int *columns,
                          const SeamValue *values, const SeamValue *new_values, GError **error);
/* Ends the open transaction, if any, and says where reading would carry on. Also for moving past what is of
 * no concern. */
bool seam_capture_commit(SeamCapture *capture, SeamBytes resume, GError **error);

/* From here on, `table` is as `next` says, name included. Columns that stay keep their id; new ones have id 0 and their
 * `fill`. Only the source's own fields of `next` are read. Allowed inside a transaction; free if nothing differs. The
 * engine itself doubts a table whose key changes. */
bool seam_capture_alter(SeamCapture *capture, const SeamTable *table, const SeamTable *next, GError **error);
/* The table is gone: its rows are marked deleted. One that takes its name is copied into the same mirror. */
bool seam_capture_drop(SeamCapture *capture, const SeamTable *table, GError **error);

/* Less than the whole table is in doubt, so it is read again without asking anyone. */
typedef struct {
    const char *part;   /* all columns of this part only, such as a partition; or NULL for: */
    const int *columns; /* these column ids of every row, which also finds the rows that are gone */
    int column_count;   /* may be 0 */
} SeamRepair;

bool seam_capture_repair(SeamCapture *capture, const SeamTable *table, const SeamRepair *repair, GError **error);
/* The log cannot tell what happened to the table: it is copied again or, if protected, marked needs_resync. */
G_GNUC_PRINTF(4, 5)
bool seam_capture_doubt(SeamCapture *capture, const SeamTable *table, GError **error, const char *reason, ...);
/* Part of the log is lost, so every followed table is in doubt. */
bool seam_capture_gap(SeamCapture *capture, const char *reason, GError **error);
/* Asks for the catalog to be read soon, as after DDL that may have made a table. */
void seam_capture_survey_soon(SeamCapture *capture);
