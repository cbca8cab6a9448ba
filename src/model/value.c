#include "model/value.h"

#include <math.h>

static const char *const type_names[] = {
    [SEAM_TYPE_BOOL] = "bool",           [SEAM_TYPE_INT16] = "int16",
    [SEAM_TYPE_INT32] = "int32",         [SEAM_TYPE_INT64] = "int64",
    [SEAM_TYPE_FLOAT32] = "float32",     [SEAM_TYPE_FLOAT64] = "float64",
    [SEAM_TYPE_DECIMAL] = "decimal",     [SEAM_TYPE_NUMERIC] = "numeric",
    [SEAM_TYPE_TEXT] = "text",           [SEAM_TYPE_BYTES] = "bytes",
    [SEAM_TYPE_DATE] = "date",           [SEAM_TYPE_TIME] = "time",
    [SEAM_TYPE_TIMESTAMP] = "timestamp", [SEAM_TYPE_TIMESTAMPTZ] = "timestamptz",
    [SEAM_TYPE_INTERVAL] = "interval",   [SEAM_TYPE_UUID] = "uuid",
    [SEAM_TYPE_JSON] = "json",           [SEAM_TYPE_OTHER] = "other",
};

int seam_name_index(const char *const *names, size_t count, const char *name) {
    for (size_t i = 0; i < count; i++)
        if (g_strcmp0(names[i], name) == 0)
            return (int)i;
    return -1;
}

const char *seam_type_name(SeamType type) {
    return type_names[type];
}

bool seam_type_from_name(const char *name, SeamType *type) {
    int index = seam_name_index(type_names, G_N_ELEMENTS(type_names), name);
    if (index >= 0)
        *type = (SeamType)index;
    return index >= 0;
}

static bool borrows(SeamType type, const SeamValue *value) {
    return value->kind == SEAM_VALUE_SPELLED || (value->kind == SEAM_VALUE_SET && seam_type_has_bytes(type));
}

bool seam_value_identical(SeamType type, const SeamValue *a, const SeamValue *b) {
    if (a->kind != b->kind)
        return false;
    if (borrows(type, a))
        return seam_bytes_equal(a->bytes, b->bytes);
    if (a->kind != SEAM_VALUE_SET)
        return true;
    switch (type) {
    case SEAM_TYPE_FLOAT32:
    case SEAM_TYPE_FLOAT64:
        return isnan(a->real) ? isnan(b->real) : a->real == b->real && !signbit(a->real) == !signbit(b->real);
    case SEAM_TYPE_DECIMAL:
        return a->decimal == b->decimal;
    case SEAM_TYPE_INTERVAL:
        return a->interval.months == b->interval.months && a->interval.days == b->interval.days &&
               a->interval.microseconds == b->interval.microseconds;
    default:
        return a->integer == b->integer;
    }
}

void seam_value_keep(SeamType type, SeamValue *value, SeamArena *arena) {
    if (borrows(type, value))
        value->bytes = seam_arena_copy(arena, value->bytes);
}
