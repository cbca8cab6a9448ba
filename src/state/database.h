/* The state as an SQLite database in the state folder. */
#pragma once

#include <sqlite3.h>

#include "state/storage.h"

typedef struct {
    SeamState base;
    char *folder;
    GRecMutex mutex; /* guards all below */
    sqlite3 *database;
    GHashTable *statements; /* a literal's address to its sqlite3_stmt */
    GHashTable *locks;      /* path to the descriptor that holds it */
    bool reports_failing;   /* so that a full disk is logged once, not once a table */

    /* What commands have asked for, kept in memory because it is polled. */
    int64_t cached_version; /* SQLite's data_version when they were read; -1 after our own writes to them */
    GHashTable *pauses;
    GHashTable *requests; /* source to an array of SeamRequest */
} SeamDatabase;

typedef void (*SeamStateRowFunc)(sqlite3_stmt *row, void *context);

typedef struct {
    const char *sql;                  /* a literal, which may use any of: */
    const char *source, *destination; /* ?1 and ?2; NULL is stored as '' */
    int64_t first, second;            /* ?3 and ?4 */
    const char *text;                 /* ?5, likewise */
    bool durable;                     /* waits for the disk */
    SeamStateRowFunc each;
    void *context;
} SeamStateQuery;

bool seam_state_query(SeamDatabase *state, const SeamStateQuery *query, GError **error);
/* A row function that stores the first column in the int64_t at `context`. */
void seam_state_take_integer(sqlite3_stmt *row, void *context);
/* NULL for ''. */
const char *seam_state_column_text(sqlite3_stmt *row, int column);
/* NULL for ''. */
json_t *seam_state_column_json(sqlite3_stmt *row, int column);

/* Its SeamStateOps, from locks.c, reports.c and requests.c. */
bool seam_database_lock(SeamState *base, const char *source, const char *destination, GError **error);
bool seam_database_is_locked(SeamState *base, const char *source, const char *destination);
void seam_database_report(SeamState *base, const char *source, const char *destination, int table, const char *text);
json_t *seam_database_reports(SeamState *base, const char *source, GError **error);
bool seam_database_consumer(SeamState *base, const char *source, const char *destination, int64_t first_offset,
                            SeamConsumer *consumer, GError **error);
bool seam_database_set_consumer(SeamState *base, const char *source, const char *destination,
                                const SeamConsumer *consumer, GError **error);
bool seam_database_request(SeamState *base, const char *source, const SeamRequest *request, GError **error);
GPtrArray *seam_database_requests(SeamState *base, const char *source, GError **error);
bool seam_database_remove_request(SeamState *base, int64_t id, GError **error);
bool seam_database_set_paused(SeamState *base, const char *source, const char *destination, int table, bool paused,
                              GError **error);
bool seam_database_paused(SeamState *base, const char *source, const char *destination, int table);
