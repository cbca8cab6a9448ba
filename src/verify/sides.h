/* The rows of a table and of its mirror, in the one form in which they can be compared. */
#pragma once

#include "apply/sink.h"
#include "config/rules.h"
#include "stream/stream.h"

typedef struct {
    const SeamTable *original; /* as the source has it */
    const SeamTable *table;    /* as destinations do */
    const SeamTablePlan *plan;
    const char *hash_key;
    SeamSource *source;
    SeamStream *stream;
    const char *destination;
    SeamSink *sink;
    const SeamStop *stop;
    const json_t *cursor; /* as in SeamTableMemory */
    int64_t synced;       /* when the table's last copy ended */
    /* Waits until the destination has all that the source had before the call. NULL if that is not to be waited for. */
    bool (*catch_up)(void *context, GError **error);
    void *context;
} SeamPair;

typedef enum { SEAM_SIDE_SOURCE, SEAM_SIDE_MIRROR } SeamSide;

typedef struct {
    uint64_t key;            /* the hash of its key or, if there is none, of all its values */
    uint64_t hash;           /* of all its values */
    const SeamValue *values; /* of the columns of `table` */
    const SeamValue *stored; /* the same, as the destination would give them back */
} SeamSeenRow;

/* Turns rows of `table` into SeamSeenRows. Start from {pair}. */
typedef struct {
    const SeamPair *pair;
    SeamArena arena;
    SeamBuffer encoded;
    SeamSeenRow row;
} SeamRowHasher;

void seam_row_hasher_clear(SeamRowHasher *hasher);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SeamRowHasher, seam_row_hasher_clear)
/* Valid until the next call. */
const SeamSeenRow *seam_row_hash(SeamRowHasher *hasher, SeamSide side, const SeamValue *values);
uint64_t seam_value_hash(const SeamColumn *column, const SeamValue *stored);

typedef void (*SeamSeenFunc)(void *context, const SeamSeenRow *row);

/* Whether rows of that side can be looked up by the key that `table` gives them. */
bool seam_side_has_keys(const SeamPair *pair, SeamSide side);
/* Reads all rows, or with `keys` those `key_count`. The two sides may be read at once, by two threads. */
bool seam_side_read(const SeamPair *pair, SeamSide side, const SeamValue *keys, int key_count, SeamSeenFunc each,
                    void *context, GError **error);
