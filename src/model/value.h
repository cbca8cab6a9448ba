/* The types and values that every source produces and every destination receives. */
#pragma once

#include "base/bytes.h"

typedef enum {
    SEAM_TYPE_BOOL,        /* integer: 0 or 1 */
    SEAM_TYPE_INT16,       /* integer */
    SEAM_TYPE_INT32,       /* integer */
    SEAM_TYPE_INT64,       /* integer */
    SEAM_TYPE_FLOAT32,     /* real */
    SEAM_TYPE_FLOAT64,     /* real */
    SEAM_TYPE_DECIMAL,     /* decimal, unscaled; 1 <= precision <= 38 and 0 <= scale <= precision */
    SEAM_TYPE_NUMERIC,     /* bytes: any other exact number as plain digits, or NaN, Infinity, -Infinity */
    SEAM_TYPE_TEXT,        /* bytes: UTF-8, which may hold NUL */
    SEAM_TYPE_BYTES,       /* bytes */
    SEAM_TYPE_DATE,        /* integer: days since 1970, proleptic Gregorian */
    SEAM_TYPE_TIME,        /* integer: microseconds since midnight */
    SEAM_TYPE_TIMESTAMP,   /* integer: a wall clock's microseconds since 1970 */
    SEAM_TYPE_TIMESTAMPTZ, /* integer: microseconds since 1970 UTC */
    SEAM_TYPE_INTERVAL,    /* interval */
    SEAM_TYPE_UUID,        /* bytes: 36 characters, lower case */
    SEAM_TYPE_JSON,        /* bytes: JSON text */
    SEAM_TYPE_OTHER,       /* bytes: the source's own text for a built-in type of its own, such as an array */
} SeamType;

typedef enum {
    SEAM_VALUE_NULL,
    SEAM_VALUE_SET,
    SEAM_VALUE_UNCHANGED, /* not sent: the row keeps the value that it had */
    /* bytes: the canonical text of a value that Avro's logical type cannot hold: NaN in a DECIMAL, the TIME 24:00:00,
     * and dates and timestamps outside the years 1 to 9999, infinity included. Such values are never SET. */
    SEAM_VALUE_SPELLED,
} SeamValueKind;

enum { SEAM_DECIMAL_DIGITS = 38, SEAM_FIRST_DAY = -719162, SEAM_LAST_DAY = 2932896 };

__extension__ typedef __int128 SeamDecimal __attribute__((aligned(8)));

typedef struct {
    int32_t months, days;
    int64_t microseconds;
} SeamInterval;

/* Owns nothing: `bytes` lives as long as whoever gave the value says. */
typedef struct {
    SeamValueKind kind;
    union {
        int64_t integer;
        double real;
        SeamDecimal decimal;
        SeamBytes bytes;
        SeamInterval interval;
    };
} SeamValue;

static inline bool seam_type_has_bytes(SeamType type) {
    return type == SEAM_TYPE_NUMERIC || type == SEAM_TYPE_TEXT || type == SEAM_TYPE_BYTES || type >= SEAM_TYPE_UUID;
}

/* The lower-case name used in files and output, and back. */
const char *seam_type_name(SeamType type);
bool seam_type_from_name(const char *name, SeamType *type);

/* Whether both are the very same value: 1.0 is not 1.00, and NaN is NaN. */
bool seam_value_identical(SeamType type, const SeamValue *a, const SeamValue *b);
/* Moves what `value` borrows into `arena`. */
void seam_value_keep(SeamType type, SeamValue *value, SeamArena *arena);

/* The place of `name`, which may be NULL, among an enumeration's names; or -1. */
int seam_name_index(const char *const *names, size_t count, const char *name);
