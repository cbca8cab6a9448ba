/* Reads a source's retained stream for people: each record with its transaction, and copies' rows in their place. */
#pragma once

#include "config/config.h"
#include "stream/stream.h"

typedef struct {
    const SeamRecord *record; /* any kind but a transaction or a commit; a chunk only if retention has removed it */
    /* A copied row has only a time: when seam read it. The time is 0 where the stream no longer tells. */
    SeamTransaction transaction;
    const SeamTable *latest; /* the table's newest definition */
} SeamEvent;

typedef struct SeamWalk SeamWalk;

SeamWalk *seam_walk_new(const SeamConfig *config, const char *source, GError **error);
void seam_walk_free(SeamWalk *walk);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SeamWalk, seam_walk_free)

/* As of the head when the walk was made. */
const SeamStreamSummary *seam_walk_summary(const SeamWalk *walk);
/* Starts at the oldest record, or near `since` if that is not 0. `table` is an id, or 0 for all. */
bool seam_walk_start(SeamWalk *walk, int table, int64_t since, GError **error);
/* Sets `*event` to the next one, valid until the next call, or to NULL at the head. */
bool seam_walk_next(SeamWalk *walk, const SeamEvent **event, GError **error);

/* Whether the column has been blocked or hashed since the event, whose clear values are then not to be shown. */
bool seam_event_hides(const SeamEvent *event, const SeamColumn *column);
/* A predicate's `values` or `new_values` as a row whose other columns are UNCHANGED. */
const SeamValue *seam_predicate_row(const SeamRecord *record, const char *const *texts, SeamArena *arena);
