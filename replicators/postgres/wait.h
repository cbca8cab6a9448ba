/* Waiting for other sessions' transactions. */
#pragma once

#include "replicators/postgres/driver.h"

/* Until the table is published and those who are writing to it have finished. What they wrote before it was published
 * is not in the log, and their commit can be in the log before queries see it. */
bool seam_postgres_await_writers(SeamPostgresSource *source, const SeamTable *table, GError **error);
/* Until all transactions that have written anything so far have finished. */
bool seam_postgres_await_transactions(SeamPostgresSource *source, GError **error);
/* Until queries see a transaction whose commit the log has shown. */
bool seam_postgres_await_visible(SeamPostgresSource *source, uint32_t xid, GError **error);
