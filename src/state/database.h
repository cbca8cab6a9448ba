/* The inside of a SeamState, shared by the files of this folder. */
#pragma once

#include <sqlite3.h>

#include "state/state.h"

struct SeamState {
    char *folder, *id;
    GRecMutex mutex; /* guards all below */
    sqlite3 *database;
    GHashTable *statements; /* a literal's address to its sqlite3_stmt */
    GHashTable *locks;      /* path to the descriptor that holds it */
    bool reports_failing;   /* so that a full disk is logged once, not once a table */

    /* What commands have asked for, kept in memory because it is polled. */
    int64_t cached_version; /* SQLite's data_version when they were read; -1 after our own writes to them */
    GHashTable *pauses;
    GHashTable *requests; /* source to an array of SeamRequest */
};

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

bool seam_state_query(SeamState *state, const SeamStateQuery *query, GError **error);
/* A row function that stores the first column in the int64_t at `context`. */
void seam_state_take_integer(sqlite3_stmt *row, void *context);
/* NULL for ''. */
const char *seam_state_column_text(sqlite3_stmt *row, int column);
/* NULL for ''. */
json_t *seam_state_column_json(sqlite3_stmt *row, int column);
