/* Values for the generated columns that the log lacks. The source evaluates their expressions on each change's own
 * values, so they are those of that moment. */
#pragma once

#include "replicators/postgres/driver.h"

/* The rows of one table that wait for one query. */
typedef struct SeamGenerator SeamGenerator;

/* NULL if the log carries all of the table's columns. The table must outlive it. */
SeamGenerator *seam_generator_new(const SeamTable *table);
void seam_generator_free(SeamGenerator *generator);

/* The values must last until the next run, which sets them in `after`. True if that will have to read the row at the
 * source, for a large input that the log left out; the row's transaction must then be visible. */
bool seam_generator_add(SeamGenerator *generator, const SeamValue *before, SeamValue *after);
/* New values are taken from `arena`. If the source refuses the query they are NULL, and `*refusal` is its SQLSTATE,
 * since its message might quote a private value; otherwise that is NULL. */
bool seam_generator_run(SeamGenerator *generator, SeamPostgres *postgres, SeamArena *arena, const char **refusal,
                        GError **error);
