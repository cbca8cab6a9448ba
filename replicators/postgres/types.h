/* How PostgreSQL's types map to seam's, and how their values are read off the wire. Needs no connection. */
#pragma once

#include "model/table.h"

enum {
    SEAM_POSTGRES_TEXT = 25,
    SEAM_POSTGRES_BLANK_PADDED = 1042,
    SEAM_POSTGRES_EPOCH_DAYS = 10957, /* its dates count from 2000 */
};

/* Sets `type`, `precision` and `scale` from a base type. False, with nothing set, unless it is a core type: one whose
 * binary form seam_postgres_decode() reads. */
bool seam_postgres_map_type(SeamColumn *column, uint32_t oid, int modifier);

/* Reads a value in the text or binary form of the base type `oid`. It borrows from `wire` or `arena`. False if the
 * bytes are no such value. */
bool seam_postgres_decode(const SeamColumn *column, uint32_t oid, bool binary, SeamBytes wire, SeamArena *arena,
                          SeamValue *value);

/* What a column's `notes` hold. Members that would be 0, false or empty are left out.
 *   number     attnum, which outlasts a rename and is never reused
 *   type       atttypid, and `modifier`: atttypmod + 1
 *   base       the type whose wire form it has, if that is not `type`
 *   textual    it must be sent as text
 *   sql_type   the base type's name, where `native` is not that
 *   operators  the schema of an extension type's operators
 *   collation  if not the type's own
 *   shape      a word for each enum label and composite layout that its text depends on
 *   version    xmin of its pg_attribute row
 *   default    OID of its pg_attrdef row; `identity`; `missing`: atthasmissing
 *   generated  {expression, digest, inputs: {name in the expression: number}}
 *   computed   it is generated and the log lacks it
 *   altered    the log showed a change to it that has not been compared with the catalog yet
 *   stale      its values must be read again */
static inline json_int_t seam_postgres_note(const SeamColumn *column, const char *name) {
    return seam_json_integer(column->notes, name);
}

static inline uint32_t seam_postgres_wire_type(const SeamColumn *column) {
    json_int_t base = seam_postgres_note(column, "base");
    return (uint32_t)(base ? base : seam_postgres_note(column, "type"));
}

static inline bool seam_postgres_is_computed(const SeamColumn *column) {
    return seam_json_flag(column->notes, "computed");
}

static inline bool seam_postgres_is_enum(const SeamColumn *column) {
    return json_object_get(column->notes, "sql_type") && !seam_json_flag(column->notes, "textual");
}

/* The name to cast to at the source. */
static inline const char *seam_postgres_sql_type(const SeamColumn *column) {
    const char *name = seam_json_string(column->notes, "sql_type");
    return name ? name : column->native;
}

/* The index of the column with this attnum, or -1. */
int seam_postgres_find_number(const SeamTable *table, json_int_t number);
/* The column itself, or NULL, also if `table` is. */
const SeamColumn *seam_postgres_column_numbered(const SeamTable *table, json_int_t number);
/* Whether the column has exactly this declared type. */
bool seam_postgres_has_type(const SeamColumn *column, json_int_t oid, json_int_t modifier);

/* Appends a value as a quoted constant, or NULL if it has none. */
void seam_postgres_append_value(GString *sql, const SeamColumn *column, const SeamValue *value);
/* Appends what gives the text that a type's output function prints. A cast to text may give another. */
void seam_postgres_append_output(GString *sql, const char *expression);
/* Appends the operator that compares the column's values for equality. */
void seam_postgres_append_equals(GString *sql, const SeamColumn *column);
