/* Rows in the two formats of PostgreSQL's COPY. */
#pragma once

#include "sinks/sql/backend.h"

/* Changes a value that PostgreSQL cannot hold to the nearest that it can, and says whether it did. */
bool seam_postgres_make_storable(const SeamColumn *column, SeamValue *value, SeamArena *arena);

/* Whether seam knows the binary form of every field's type. */
bool seam_postgres_fields_are_binary(const SeamSqlField *fields, int count);

typedef struct {
    const SeamSqlField *fields;
    int count;
    SeamBuffer out;
    SeamArena arena;
    int64_t altered_values;
} SeamPostgresRows;

void seam_postgres_rows_clear(SeamPostgresRows *rows);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SeamPostgresRows, seam_postgres_rows_clear)

/* False, with nothing appended, if the row has a value that only the text format can carry. */
bool seam_postgres_append_binary(SeamPostgresRows *rows, const SeamValue *row);
void seam_postgres_append_text(SeamPostgresRows *rows, const SeamValue *row);
/* Reads one line of the text format, in place, into one value per field. With no fields they are all text. */
bool seam_postgres_parse_text(SeamPostgresRows *rows, char *line, size_t size, SeamValue *values);
