/* The publication that says which tables the log carries. */
#pragma once

#include "replicators/postgres/driver.h"

typedef struct {
    uint32_t oid;        /* 0 if it does not exist; the rest then says how seam would make it */
    bool alterable;      /* seam may change or create it */
    bool all_operations; /* insert, update, delete and truncate */
    bool via_root, stored_columns;
} SeamPublication;

bool seam_postgres_publication_read(SeamPostgresSource *source, SeamPublication *publication, GError **error);

/* How a table stands to the publication. */
typedef struct {
    char *membership; /* changes with every edit that could have left a hole in the log; NULL if it is not published */
    bool filtered;    /* by a row filter or a column list */
    bool addable;     /* seam may publish it */
} SeamMember;

/* An array with a SeamMember for each of `tables`. */
GArray *seam_postgres_publication_members(SeamPostgresSource *source, const GPtrArray *tables, GError **error);

/* Makes seam's own publication hold just `tables`, as far as its role may. `*changed` if it added any. A table that is
 * locked is left for the next call, with `*unfinished` set. */
bool seam_postgres_publish(SeamPostgresSource *source, const GPtrArray *tables, bool *changed, bool *unfinished,
                           GError **error);

/* Append the statement that creates the publication for `tables`, or that does "ADD" or "DROP" of a quoted table. */
void seam_postgres_append_create(GString *sql, const SeamPostgresSource *source, const GPtrArray *tables);
void seam_postgres_append_alter(GString *sql, const SeamPostgresSource *source, const char *action, const char *table);
