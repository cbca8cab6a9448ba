/* Works out which columns a Relation message describes. It gives names and types but no numbers, and shows the table at
 * some moment between the known definition and today's catalog. Needs no connection. */
#pragma once

#include "replicators/postgres/pgoutput.h"

/* The attnum of each of the relation's columns, to free with g_free(), or NULL if no history leads from `known` through
 * `relation` to `current`. That is NULL if the table has been dropped. */
int *seam_postgres_align(const SeamTable *known, const SeamRelation *relation, const SeamTable *current);
