/* Folds a table's changes to one row per key, column by column; for history, to one per key and transaction. */
#pragma once

#include "stream/record.h"

typedef struct SeamFold SeamFold;

typedef struct SeamVersion {
    const struct SeamVersion *previous; /* from an earlier transaction; only where versions are kept */
    const SeamTransaction *transaction; /* without its id */
    SeamBytes row;                      /* as seam_row_encode() writes it; the key is always whole */
    /* Values that are still UNCHANGED are those that the destination held before the fold: under the row's own key, or
     * under the key of this other encoded row. */
    const SeamBytes *moved_from;
    SeamOp op; /* INSERT if the key was not live before the transaction, UPDATE or DELETE */
    bool has_gaps;
    bool key_only; /* a delete of a row that the fold knows nothing else about */
} SeamVersion;

typedef struct {
    SeamVersion last;
    SeamBytes key;
    bool was_absent; /* its first change was an insert, so the key was not live before */
} SeamFoldRow;

typedef struct {
    uint64_t rank;
    SeamFoldRow *row;
} SeamFoldEntry;

/* With `keys_by_value`, keys that differ only in spelling (1.0 and 1.00) are one, as they are in some destinations. */
SeamFold *seam_fold_new(const SeamTable *table, bool keep_versions, bool keys_by_value);
void seam_fold_free(SeamFold *fold);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SeamFold, seam_fold_free)

void seam_fold_add(SeamFold *fold, const SeamTransaction *transaction, const SeamChange *change);
size_t seam_fold_bytes(const SeamFold *fold);
/* Roughly in the order of their keys, so that a destination walks its index rather than jumps about in it. No change
 * can be added afterwards. */
const SeamFoldEntry *seam_fold_finish(SeamFold *fold, size_t *count);
/* Whether some version, other than a key-only delete, lacks this column. */
bool seam_fold_column_has_gaps(const SeamFold *fold, int column);
