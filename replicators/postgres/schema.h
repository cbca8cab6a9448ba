/* Follows schema changes, of which the log tells little: it shows a table's columns before the next row change, and
 * never what DDL did to the rows. The rest is found by comparing the catalog with the notes that were kept of it. */
#pragma once

#include "capture/events.h"
#include "replicators/postgres/driver.h"

/* Whether `relation` is just what the log would send for `table`. */
bool seam_postgres_schema_fits(const SeamTable *table, const SeamRelation *relation);
/* Alters `known` so that it fits `relation`. The transaction that sent it must be visible. */
bool seam_postgres_schema_follow(SeamPostgresSource *source, SeamCapture *capture, const SeamTable *known,
                                 const SeamRelation *relation, GError **error);
/* As SeamSourceOps.log_reconcile. */
bool seam_postgres_schema_reconcile(SeamPostgresSource *source, SeamCapture *capture, const SeamTable *known,
                                    const SeamTable *found, GError **error);

/* Remembers a partition that the log has shown, so that it is missed if it is gone before the catalog is next read. */
bool seam_postgres_schema_note_leaf(SeamCapture *capture, const SeamTable *known, uint32_t leaf, GError **error);
/* Has some columns read again, once the definition has caught up with the catalog. */
bool seam_postgres_schema_spoil(SeamCapture *capture, const SeamTable *known, bool (*which)(const SeamColumn *),
                                GError **error);
