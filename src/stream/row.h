/* Rows in Avro's binary encoding. Each value is a union of null, its type, "unchanged" and, for some types,
 * a string. */
#pragma once

#include "model/table.h"

void seam_value_encode(SeamBuffer *out, const SeamColumn *column, const SeamValue *value);
void seam_row_encode(SeamBuffer *out, const SeamTable *table, const SeamValue *values);
/* Fills one value per column, borrowing from the reader's bytes. Bad input sets `reader->failed`. */
void seam_row_decode(SeamReader *reader, const SeamTable *table, SeamValue *values);

/* Whether the type's union has the string, for SPELLED values. */
static inline bool seam_type_may_be_spelled(SeamType type) {
    return type == SEAM_TYPE_DECIMAL || (type >= SEAM_TYPE_DATE && type <= SEAM_TYPE_INTERVAL);
}
