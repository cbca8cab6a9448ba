#include "sinks/sqlite/dialect.h"

#include <math.h>

#include "model/text.h"

/* Exact numbers are text, since every numeric affinity would round some of them. */
static char *type_name(const SeamColumn *column) {
    if (column->type <= SEAM_TYPE_INT64)
        return g_strdup("INTEGER");
    if (column->type <= SEAM_TYPE_FLOAT64)
        return g_strdup("REAL");
    return g_strdup(column->type == SEAM_TYPE_BYTES ? "BLOB" : "TEXT");
}

SeamSqliteCell seam_sqlite_cell(const SeamColumn *column, const SeamValue *value, SeamBuffer *scratch) {
    if (value->kind == SEAM_VALUE_NULL || value->kind == SEAM_VALUE_UNCHANGED)
        return (SeamSqliteCell){SEAM_SQLITE_NULL};
    if (column->type <= SEAM_TYPE_INT64)
        return (SeamSqliteCell){SEAM_SQLITE_INTEGER, *value};
    /* SQLite would turn NaN into NULL. */
    if (column->type <= SEAM_TYPE_FLOAT64 && !isnan(value->real))
        return (SeamSqliteCell){SEAM_SQLITE_REAL, *value};
    if (seam_type_has_bytes(column->type))
        return (SeamSqliteCell){column->type == SEAM_TYPE_BYTES ? SEAM_SQLITE_BLOB : SEAM_SQLITE_TEXT, *value};
    scratch->size = 0;
    seam_value_print(scratch, column, value);
    /* SQLite's date functions need the offset's minutes. */
    if (column->type == SEAM_TYPE_TIMESTAMPTZ && value->kind == SEAM_VALUE_SET)
        seam_buffer_append(scratch, ":00", 3);
    return (SeamSqliteCell){SEAM_SQLITE_TEXT, {.bytes = seam_buffer_bytes(scratch)}};
}

static void append_blob(GString *sql, SeamBytes bytes) {
    g_string_append(sql, "X'");
    for (size_t i = 0; i < bytes.size; i++)
        g_string_append_printf(sql, "%02x", (uint8_t)bytes.data[i]);
    g_string_append_c(sql, '\'');
}

static void literal(GString *sql, const SeamColumn *column, const SeamValue *value) {
    g_auto(SeamBuffer) scratch = {0};
    SeamSqliteCell cell = seam_sqlite_cell(column, value, &scratch);
    if (cell.storage == SEAM_SQLITE_INTEGER) {
        g_string_append_printf(sql, "%" G_GINT64_FORMAT, value->integer);
    } else if (cell.storage == SEAM_SQLITE_REAL && isinf(value->real)) {
        g_string_append(sql, value->real < 0 ? "-9e999" : "9e999");
    } else if (cell.storage == SEAM_SQLITE_REAL) {
        g_string_append(
            sql, g_ascii_formatd((char[G_ASCII_DTOSTR_BUF_SIZE]){0}, G_ASCII_DTOSTR_BUF_SIZE, "%.19e", value->real));
    } else if (cell.storage == SEAM_SQLITE_BLOB) {
        append_blob(sql, cell.value.bytes);
    } else if (cell.value.bytes.size > 0 && memchr(cell.value.bytes.data, 0, cell.value.bytes.size)) {
        g_string_append(sql, "CAST(");
        append_blob(sql, cell.value.bytes);
        g_string_append(sql, " AS TEXT)");
    } else {
        seam_sql_append_quoted(sql, cell.value.bytes, '\'');
    }
}

static const char *exact_form(G_GNUC_UNUSED const SeamColumn *column) {
    return "{0}";
}

const SeamSqlDialect seam_sqlite_dialect = {
    .name = "sqlite",
    .quote = '"',
    .longest_name = 1000,
    .ignores_case = true,
    .system_columns = (const char *const[]){NULL},
    .type_name = type_name,
    .literal = literal,
    .exact_form = exact_form,
    .begin = "BEGIN IMMEDIATE",
    .table_exists = "SELECT 1 FROM sqlite_schema WHERE name = {1} COLLATE NOCASE",
    .differs = "{0} IS NOT {1}",
    .update_join = "UPDATE {0} AS m SET {1} FROM {2} AS s WHERE {3}",
    .assignment = "{0} = {1}",
    .create_stage = "CREATE TEMPORARY TABLE {0} ({1})",
    .stage_name = "temp.{0}",
    .shrink_stage = "DELETE FROM {0}",
    .add_key = "CREATE UNIQUE INDEX {1} ON {0} ({2})",
    /* Otherwise a view that waits for this table, or is broken in any other way, would stop it. */
    .rename_large_copy =
        "PRAGMA legacy_alter_table = ON; ALTER TABLE {0} RENAME TO {1}; PRAGMA legacy_alter_table = OFF",
    .drop_key = "DROP INDEX IF EXISTS {1}",
    .add_filled = "ALTER TABLE {0} ADD COLUMN {1} {2}; UPDATE {0} SET {1} = {3}",
    /* SQLite keeps no dependencies, and looks at a view's tables only when it is used, so all views can step aside. */
    .dependent_views = "SELECT printf('DROP VIEW \"%w\"', name), sql || char(10) || ';' || coalesce((SELECT"
                       " group_concat(sql || char(10) || ';', '') FROM sqlite_schema t WHERE t.type = 'trigger'"
                       " AND t.tbl_name = v.name), '') FROM sqlite_schema v WHERE type = 'view'",
};
