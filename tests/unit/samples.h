/* Seeded tables and values of every type. */
#pragma once

#include <math.h>

#include "model/text.h"

enum { SAMPLE_COLUMNS = SEAM_TYPE_OTHER + 1 };

/* One column of each type, in the order of SeamType. */
static inline SeamTable *sample_table(int id, const char *name) {
    SeamTable *table = seam_table_new("test", "public", name);
    table->id = id;
    table->version = 1;
    table->in_default_schema = true;
    for (int type = 0; type < SAMPLE_COLUMNS; type++)
        seam_table_add_column(table, seam_type_name(type), type)->id = type + 1;
    table->columns[SEAM_TYPE_DECIMAL].precision = SEAM_DECIMAL_DIGITS;
    table->columns[SEAM_TYPE_DECIMAL].scale = 7;
    seam_table_add_key(table, SEAM_TYPE_INT64);
    return table;
}

static inline uint64_t sample_bits(GRand *random) {
    uint64_t high = g_rand_int(random);
    return high << 32 | g_rand_int(random);
}

/* Of any magnitude that fits so many bits. */
static inline int64_t sample_integer(GRand *random, int bits) {
    int64_t number = (int64_t)sample_bits(random);
    return number >> g_rand_int_range(random, 64 - bits, 64);
}

static inline double sample_real(GRand *random, bool single) {
    union {
        uint64_t bits;
        double wide;
        float narrow;
    } any = {sample_bits(random)};
    if (g_rand_boolean(random))
        return single ? any.narrow : any.wide;
    double digits = (double)sample_integer(random, 40);
    double typed = digits / pow(10, g_rand_int_range(random, 0, 12));
    return single ? (float)typed : typed;
}

static inline SeamBytes sample_bytes(GRand *random, SeamArena *arena) {
    size_t size = g_rand_int_range(random, 0, 100);
    char *bytes = seam_arena_take(arena, size);
    for (size_t i = 0; i < size; i++)
        bytes[i] = (char)g_rand_int(random);
    return (SeamBytes){bytes, size};
}

/* SET or SPELLED. */
static inline SeamValue sample_value(GRand *random, SeamType type, SeamArena *arena) {
    static const int bits[] = {[SEAM_TYPE_INT16] = 16, [SEAM_TYPE_INT32] = 32, [SEAM_TYPE_INT64] = 64};
    SeamValue value = {SEAM_VALUE_SET};
    int64_t clock = (int64_t)(sample_bits(random) % G_TIME_SPAN_DAY);
    switch (type) {
    case SEAM_TYPE_BOOL:
        value.integer = g_rand_boolean(random);
        break;
    case SEAM_TYPE_INT16:
    case SEAM_TYPE_INT32:
    case SEAM_TYPE_INT64:
        value.integer = sample_integer(random, bits[type]);
        break;
    case SEAM_TYPE_FLOAT32:
    case SEAM_TYPE_FLOAT64:
        value.real = sample_real(random, type == SEAM_TYPE_FLOAT32);
        break;
    case SEAM_TYPE_DECIMAL:
        value.decimal = sample_integer(random, 64);
        value.decimal *= sample_integer(random, 64);
        break;
    case SEAM_TYPE_TIME:
        value.integer = clock;
        break;
    case SEAM_TYPE_DATE:
    case SEAM_TYPE_TIMESTAMP:
    case SEAM_TYPE_TIMESTAMPTZ:
        return seam_value_moment(type, sample_integer(random, 27), type == SEAM_TYPE_DATE ? 0 : clock, arena);
    case SEAM_TYPE_INTERVAL:
        value.interval.months = (int32_t)sample_integer(random, 32);
        value.interval.days = (int32_t)sample_integer(random, 32);
        value.interval.microseconds = sample_integer(random, 64);
        break;
    case SEAM_TYPE_BYTES:
        value.bytes = sample_bytes(random, arena);
        break;
    case SEAM_TYPE_UUID:
        value.bytes = seam_bytes_of("a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11");
        break;
    default:
        value.bytes = (SeamBytes){"123456789", g_rand_int_range(random, 1, 10)};
    }
    return value;
}

/* Of sample_table(), with values of all kinds. */
static inline void sample_row(GRand *random, SeamValue *row, SeamArena *arena) {
    for (int type = 0; type < SAMPLE_COLUMNS; type++) {
        int choice = g_rand_int_range(random, 0, 10);
        row[type] = choice > 1 ? sample_value(random, type, arena)
                               : (SeamValue){choice ? SEAM_VALUE_UNCHANGED : SEAM_VALUE_NULL};
    }
}
