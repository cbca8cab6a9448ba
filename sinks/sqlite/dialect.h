#pragma once

#include "sinks/sql/backend.h"

extern const SeamSqlDialect seam_sqlite_dialect;

/* What SQLite holds for a value. Text borrows from the value or from `scratch`. */
typedef struct {
    enum { SEAM_SQLITE_NULL, SEAM_SQLITE_INTEGER, SEAM_SQLITE_REAL, SEAM_SQLITE_TEXT, SEAM_SQLITE_BLOB } storage;
    SeamValue value;
} SeamSqliteCell;

SeamSqliteCell seam_sqlite_cell(const SeamColumn *column, const SeamValue *value, SeamBuffer *scratch);
