/* The replication slot, and where reading from it starts. */
#pragma once

#include "replicators/postgres/driver.h"

typedef struct {
    bool exists;
    bool fits; /* it is this database's, and uses pgoutput */
    bool lost; /* the server has invalidated it */
    int reader;
    SeamLsn restart, confirmed;
    SeamLsn end; /* of the WAL that can be read */
} SeamSlot;

bool seam_postgres_slot_read(SeamPostgresSource *source, const char *name, SeamSlot *slot, GError **error);
/* The same, once no one reads from it. It waits a little, for a reader that has just gone, and then fails. */
bool seam_postgres_slot_await(SeamPostgresSource *source, const char *name, SeamSlot *slot, GError **error);
bool seam_postgres_slot_drop(SeamPostgresSource *source, const char *name, GError **error);

/* A resume point is "position timeline publication", so that another history or publication is noticed. */
typedef struct {
    SeamLsn position;
    uint32_t timeline, publication;
    const char *gap; /* why this is not the resume point that was asked for, or NULL */
} SeamStart;

/* Gets the publication and the slot ready to be read after `resume`, or else from now on. With `backlog`, a
 * first run on the user's slot and publication starts where that slot is. */
bool seam_postgres_slot_prepare(SeamPostgresSource *source, const char *resume, bool backlog, SeamStart *start,
                                GError **error);
/* Whether a timeline history file shows that all up to `position` on `timeline` is part of the present one. */
bool seam_postgres_history_includes(const char *history, uint32_t timeline, SeamLsn position);
