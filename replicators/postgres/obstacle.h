/* Why the log cannot follow a table. Each judge sets the table's `obstacle` and `remedy`, unless it has one already. */
#pragma once

#include "replicators/postgres/publication.h"

/* What holds a table's rows: the table itself, or one of its partitions. */
typedef struct {
    const char *name; /* quoted */
    bool logged, full_identity;
    const json_t *identity; /* an object with a member per column of its identity index, or NULL */
    const char *key_index;  /* the quoted name of the table's key, or "" for its primary key */
} SeamPostgresLeaf;

void seam_postgres_judge_key(SeamTable *table, bool immediate);
void seam_postgres_judge_leaf(SeamTable *table, const SeamPostgresLeaf *leaf, int server_version);
/* Also notes which tables are published. Where nothing at all can be, no table is to blame, and `check` says why. */
bool seam_postgres_judge_publication(SeamPostgresSource *source, const SeamPublication *publication, GPtrArray *tables,
                                     GError **error);
