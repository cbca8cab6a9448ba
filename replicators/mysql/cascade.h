/* What foreign keys do to the children of a changed row, where the server leaves that out of its log. The engine
 * follows what can be followed by comparing values; the rest is read again. */
#pragma once

#include "replicators/mysql/delivery.h"

/* The foreign keys that point at one table, in terms of its map. */
typedef struct SeamMysqlCascades SeamMysqlCascades;

bool seam_mysql_has_children(SeamMysqlDelivery *delivery, const char *schema, const char *name);
/* The map is bound, and outlives the result. */
SeamMysqlCascades *seam_mysql_cascades_new(SeamMysqlDelivery *delivery, SeamMysqlTableMap *map);
void seam_mysql_cascades_free(SeamMysqlCascades *cascades);

/* One changed row, as values of the map's columns. A delete has no `after`. */
bool seam_mysql_cascades_row(SeamMysqlCascades *cascades, const SeamValue *before, const SeamValue *after,
                             GError **error);
/* Rows were changed that cannot be read. */
void seam_mysql_cascades_unknown(SeamMysqlCascades *cascades);
/* Asks for the repairs that the rows since the last call need. */
bool seam_mysql_cascades_finish(SeamMysqlCascades *cascades, GError **error);

/* Repairs whatever the foreign key may have done unnoticed. */
bool seam_mysql_cascades_missed(SeamMysqlDelivery *delivery, const SeamTable *child, const SeamReference *reference,
                                GError **error);
