#include "verify/sides.h"

#include <math.h>
#include <xxhash.h>

#include "capture/privacy.h"
#include "model/text.h"
#include "stream/row.h"
#include "verify/sketch.h"

void seam_row_hasher_clear(SeamRowHasher *hasher) {
    seam_arena_clear(&hasher->arena);
    seam_buffer_clear(&hasher->encoded);
}

static uint64_t hash_of(const SeamBuffer *encoded) {
    return XXH3_64bits(encoded->data, encoded->size);
}

/* NaN has many bit patterns, and a mirror that keeps numbers as text keeps their zeros when the scale is raised. */
static inline void normalize(const SeamColumn *column, SeamValue *value) {
    if ((column->type == SEAM_TYPE_FLOAT32 || column->type == SEAM_TYPE_FLOAT64) && isnan(value->real))
        value->real = NAN;
    else if (column->type == SEAM_TYPE_NUMERIC && column->precision)
        value->bytes = seam_number_trimmed(value->bytes);
}

const SeamSeenRow *seam_row_hash(SeamRowHasher *hasher, SeamSide side, const SeamValue *values) {
    const SeamTable *table = hasher->pair->table;
    const SeamSinkOps *sink = hasher->pair->sink->ops;
    seam_arena_reset(&hasher->arena);
    SeamValue *stored = seam_arena_take(&hasher->arena, table->column_count * sizeof *stored);
    for (int i = 0; i < table->column_count; i++) {
        const SeamColumn *column = &table->columns[i];
        stored[i] = values[i];
        if (stored[i].kind != SEAM_VALUE_SET && stored[i].kind != SEAM_VALUE_SPELLED)
            continue;
        if (side == SEAM_SIDE_SOURCE && sink->as_stored)
            sink->as_stored(table, column, &stored[i], &hasher->arena);
        normalize(column, &stored[i]);
    }
    hasher->encoded.size = 0;
    seam_row_encode(&hasher->encoded, table, stored);
    uint64_t hash = hash_of(&hasher->encoded);
    hasher->encoded.size = 0;
    for (int i = 0; i < table->key_count; i++)
        seam_value_encode(&hasher->encoded, &table->columns[table->key[i]], &stored[table->key[i]]);
    uint64_t key = table->key_count ? hash_of(&hasher->encoded) : XXH3_64bits(&hash, sizeof hash);
    hasher->row = (SeamSeenRow){key >> (64 - SEAM_SKETCH_KEY_BITS), hash, values, stored};
    return &hasher->row;
}

uint64_t seam_value_hash(const SeamColumn *column, const SeamValue *stored) {
    g_auto(SeamBuffer) encoded = {0};
    seam_value_encode(&encoded, column, stored);
    return hash_of(&encoded);
}

bool seam_side_has_keys(const SeamPair *pair, SeamSide side) {
    return pair->table->key_count > 0 && (side == SEAM_SIDE_MIRROR || !seam_table_has_hashed_key(pair->table));
}

typedef struct {
    SeamRowHasher *hasher;
    SeamVeil *veil; /* only at the source */
    SeamSeenFunc each;
    void *context;
} Reading;

static bool take_row(void *context, const SeamValue *row, GError **error) {
    const Reading *reading = context;
    reading->each(reading->context,
                  reading->veil ? seam_row_hash(reading->hasher, SEAM_SIDE_SOURCE, seam_veil_row(reading->veil, row))
                                : seam_row_hash(reading->hasher, SEAM_SIDE_MIRROR, row));
    return seam_keep_going(reading->hasher->pair->stop, error);
}

/* Blocked columns are not even read. */
static bool read_source(const SeamPair *pair, const SeamValue *keys, int key_count, Reading *reading, GError **error) {
    g_autofree bool *columns = g_new0(bool, pair->original->column_count + 1);
    for (int i = 0; i < pair->table->column_count; i++) {
        const SeamColumn *column = &pair->table->columns[i];
        if (column->hashed && !pair->hash_key)
            return seam_fail(error, SEAM_ERROR_USAGE, "Set hash_key.", "column \"%s\" is hashed, but there is no key",
                             column->name);
        columns[seam_table_find_id(pair->original, column->id)] = true;
    }
    g_autoptr(SeamVeil) veil = reading->veil = seam_veil_new(pair->original, pair->table, pair->hash_key);
    SeamSelection selection = {pair->original, columns, .keys = keys, .key_count = key_count};
    return pair->source->ops->read(pair->source, &selection, take_row, reading, error);
}

bool seam_side_read(const SeamPair *pair, SeamSide side, const SeamValue *keys, int key_count, SeamSeenFunc each,
                    void *context, GError **error) {
    g_auto(SeamRowHasher) hasher = {pair};
    Reading reading = {&hasher, NULL, each, context};
    if (side == SEAM_SIDE_SOURCE)
        return read_source(pair, keys, key_count, &reading, error);
    SeamLookup lookup = {pair->table, SEAM_TARGET_MIRROR, pair->table->key, keys ? pair->table->key_count : 0,
                         keys,        key_count};
    return pair->sink->ops->read(pair->sink, &lookup, take_row, &reading, error);
}
