/* Notices enum labels in the log that no longer exist. One that was added, used and renamed between two looks at the
 * catalog leaves no other trace. */
#pragma once

#include "replicators/postgres/driver.h"

typedef struct SeamLabels SeamLabels;

/* NULL if the table has no enum column to watch. The table must outlive it. */
SeamLabels *seam_labels_new(const SeamTable *table);
void seam_labels_free(SeamLabels *labels);
/* Whether `row`, written by transaction `xid`, has such a label: `*vanished` is set if so. */
bool seam_labels_check(SeamLabels *labels, SeamPostgresSource *source, uint32_t xid, const SeamValue *row,
                       bool *vanished, GError **error);
