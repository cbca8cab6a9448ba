/* Table definitions, read from PostgreSQL's catalog. A table's `origin` is its OID, and its `notes` hold:
 *   attributes   the highest attnum ever used
 *   partitioned
 *   files        {OID: "file node/how it is attached"} for the table itself or each of its leaf partitions; "" for a
 *                partition that only the log has shown
 *   shifted      the log may have mixed up the columns with higher numbers, which have yet to be read again
 *   published    names the catalog rows that put it in the publication, if any do
 * Columns' notes are listed in types.h. */
#pragma once

#include "replicators/postgres/driver.h"

/* Every user table, or with an `oid` just that one if it still exists. */
GPtrArray *seam_postgres_catalog_tables(SeamPostgresSource *source, const char *oid, GError **error);
char *seam_postgres_catalog_stamp(SeamPostgresSource *source, GError **error);

/* Gives `column` this declared type. One that has been dropped since is taken for text. */
bool seam_postgres_catalog_type(SeamPostgresSource *source, uint32_t oid, int modifier, SeamColumn *column,
                                GError **error);
/* Sets the `fill` of a column that was added to `known`. `*lost` if the catalog cannot say what older rows hold. */
bool seam_postgres_catalog_fill(SeamPostgresSource *source, const SeamTable *known, SeamColumn *column, bool *lost,
                                GError **error);

/* "schema"."name" */
char *seam_postgres_table_name(const SeamTable *table);
/* Their OIDs as an array constant. */
char *seam_postgres_table_oids(const GPtrArray *tables);
