/* The PostgreSQL source's connection, and those of its operations that need no log reader. */
#pragma once

#include "capture/source.h"
#include "clients/postgres/connection.h"
#include "replicators/postgres/pgoutput.h"

typedef struct {
    SeamSource source;
    SeamPostgres *postgres;
    const SeamEndpoint *endpoint;
    const char *owner;
    int version; /* such as 150004 */
    char *slot, *publication;
    bool given_slot, given_publication; /* named in the configuration, so never altered or dropped */
    char *snapshot, *stamp;             /* the last catalog stamp, and the transactions that had ended by then */
} SeamPostgresSource;

/* SQL for how far WAL can be read now, on a primary or a standby. */
#define SEAM_POSTGRES_READABLE_END                                                                                     \
    "CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() ELSE pg_current_wal_flush_lsn() END"

enum { SEAM_POSTGRES_COPY_HEADER = 19 }; /* bytes before the first row of a binary COPY */

/* A NULL-terminated list of query parameters. */
#define SEAM_PARAMS(...) ((const char *const[]){__VA_ARGS__, NULL})

static inline int64_t seam_postgres_integer(const PGresult *result, int row, int field) {
    return g_ascii_strtoll(PQgetvalue(result, row, field), NULL, 10);
}

static inline bool seam_postgres_flag(const PGresult *result, int row, int field) {
    return *PQgetvalue(result, row, field) == 't';
}

/* The name of the slot and publication that seam makes for this owner and source. */
char *seam_postgres_object_name(const char *owner, const char *source);

/* check.c */
bool seam_postgres_check(SeamSource *source, const GPtrArray *copied, const GPtrArray *logged, SeamFindings *findings,
                         GError **error);
char *seam_postgres_describe(SeamSource *source, GError **error);

/* copy.c */
bool seam_postgres_split(SeamSource *source, const SeamSelection *selection, int64_t rows, char **upto, GError **error);
bool seam_postgres_bound_cursor(SeamSource *source, const SeamTable *table, const SeamColumn *cursor, json_t **memory,
                                char **since, GError **error);
bool seam_postgres_read(SeamSource *source, const SeamSelection *selection, SeamRowFunc each, void *context,
                        GError **error);
