/* A libpq connection whose waits can be stopped and whose errors are seam's. One thread drives it at a time. After a
 * failure that has no SQLSTATE, such as a stop or a lost connection, it is good only for closing. */
#pragma once

#include <libpq-fe.h>

#include "base/stop.h"

typedef struct {
    PGconn *conn;
    const SeamStop *stop;
    char sqlstate[6];
} SeamPostgres;

G_DEFINE_AUTOPTR_CLEANUP_FUNC(PGresult, PQclear)

/* Honours libpq's environment and password file. The session prints values as model/text.h says, has no timeouts,
 * searches only pg_catalog, and fails rather than let a row policy hide rows. */
SeamPostgres *seam_postgres_connect(const char *url, bool replication, const SeamStop *stop, GError **error);
void seam_postgres_close(SeamPostgres *postgres);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SeamPostgres, seam_postgres_close)

/* The last result, or the one that starts a COPY. `params` ends with NULL; without it, `sql` may hold several
 * statements. */
PGresult *seam_postgres_query(SeamPostgres *postgres, const char *sql, const char *const *params, GError **error);
/* The same, for statements whose result is of no interest. */
bool seam_postgres_run(SeamPostgres *postgres, const char *sql, const char *const *params, GError **error);
/* The first field of the first row, as a new string; "" for NULL or no row. */
char *seam_postgres_query_text(SeamPostgres *postgres, const char *sql, const char *const *params, GError **error);
/* After one of libpq's PQsend calls: `*result` is NULL once all have come. An error result drains the rest. */
bool seam_postgres_next_result(SeamPostgres *postgres, PGresult **result, GError **error);
/* Waits up to `timeout_ms` until seam_postgres_next_result() would not have to. */
bool seam_postgres_poll_result(SeamPostgres *postgres, int timeout_ms, bool *ready, GError **error);

/* Returns once libpq has handed the bytes to the system, so its buffer stays bounded. */
bool seam_postgres_put_copy(SeamPostgres *postgres, const void *data, size_t size, GError **error);
/* Ends a COPY IN and collects its result. */
bool seam_postgres_end_copy(SeamPostgres *postgres, GError **error);
/* One message of a COPY OUT, to free with PQfreemem(). At the end `*size` is -1 and the result has been collected. */
bool seam_postgres_get_copy(SeamPostgres *postgres, char **data, int *size, GError **error);
/* The same, but `*size` is 0 if no message came in time. */
bool seam_postgres_poll_copy(SeamPostgres *postgres, int timeout_ms, char **data, int *size, GError **error);

/* Of the last failure; "" if the server gave none. */
const char *seam_postgres_sqlstate(const SeamPostgres *postgres);
/* Fails with libpq's own last error, as after a PQsend call that returned 0. */
bool seam_postgres_fail(SeamPostgres *postgres, GError **error);

/* Append an identifier or a string constant, quoted. */
void seam_postgres_append_name(GString *sql, const char *name);
void seam_postgres_append_literal(GString *sql, const char *text);
