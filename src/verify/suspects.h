/* Keys under which the sides were seen to differ, which may only be because they were read at different moments. */
#pragma once

#include "verify/sides.h"

/* What one side held under a key. */
typedef struct {
    uint64_t hash;
    int64_t rows;
} SeamSighting;

typedef enum { SEAM_LOOK_BEFORE, SEAM_LOOK_MIRROR, SEAM_LOOK_AFTER, SEAM_LOOKS } SeamLook;

typedef struct {
    uint64_t key_hash;
    const SeamValue *key; /* NULL until the row has been seen; with no key, its first values, cut short */
    SeamSighting seen[SEAM_LOOKS];
    SeamValue cursor;     /* at the source, in an incremental table */
    bool moved;           /* the stream shows a change between the looks at the source */
    uint64_t *columns[2]; /* if set, per side, looks store the hash of each value here */
} SeamSuspect;

typedef struct {
    const SeamPair *pair;
    GHashTable *open; /* key_hash to SeamSuspect */
    SeamArena arena;  /* holds them, also once they have left `open` */
    bool overflowed;  /* their keys would take too much memory */
    int cursor;       /* the index of that column, or -1 */
} SeamSuspects;

SeamSuspects *seam_suspects_new(const SeamPair *pair, const GArray *key_hashes);
void seam_suspects_free(SeamSuspects *suspects);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SeamSuspects, seam_suspects_free)

/* How many values a suspect's `key` has. */
int seam_suspects_key_width(const SeamTable *table);
/* Reads the open suspects' rows again: by key where that can be done, else by a scan. */
bool seam_suspects_look(SeamSuspects *suspects, SeamLook look, GError **error);
/* Moves to `differing` those that held still at the source and are unlike the mirror, and drops those that are alike.
 * Those that kept changing stay open. */
bool seam_suspects_settle(SeamSuspects *suspects, GPtrArray *differing, GError **error);
