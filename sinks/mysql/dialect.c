#include "sinks/mysql/dialect.h"

#include "clients/mysql/connection.h"
#include "sinks/mysql/values.h"

/* The index's limits leave room for the part that history adds, and the row's for columns that come later. */
enum { INDEX_BYTES = 3000, INDEX_PARTS = 15, LONGEST_PREFIX = 255, FIXED_BYTES = 32 };
enum { ROW_BYTES = 32000, PAGE_BYTES = 4000, LONGEST_ALWAYS_IN_PAGE = 255, POINTER_BYTES = 41 };

static void literal(GString *sql, const SeamColumn *column, const SeamValue *value) {
    if (column->type == SEAM_TYPE_BYTES) {
        seam_mysql_quote_bytes(sql, value->bytes);
        return;
    }
    g_auto(SeamBuffer) text = {0};
    SeamValue storable = *value;
    seam_mysql_make_storable(column, &storable);
    seam_mysql_append_value(&text, column, &storable);
    g_string_append(sql, seam_buffer_string(&text));
}

static const char *exact_form(G_GNUC_UNUSED const SeamColumn *column) {
    return "{0}";
}

/* A float is printed with only six digits. */
static const char *read_form(const SeamColumn *column) {
    return column->type == SEAM_TYPE_FLOAT32 ? "{0} * 1e0" : "{0}";
}

/* Sorting looks only at the first max_sort_length bytes. */
static const char *sort_form(const SeamColumn *column) {
    return seam_mysql_length(column) ? "unhex(sha2({0}, 256))" : "{0}";
}

static size_t statement_size(const char *statements) {
    const char *at = statements;
    for (char quote = 0; *at && (quote || *at != ';'); at++) {
        if (quote == '\'' && *at == '\\' && at[1])
            at++;
        else if (*at == quote)
            quote = 0;
        else if (!quote && (*at == '\'' || *at == '`'))
            quote = *at;
    }
    return (size_t)(at - statements);
}

static bool allows_character(gunichar character, bool is_last) {
    return character <= 0xFFFF && !(is_last && character < 0x80 && g_ascii_isspace(character));
}

static int character_bytes(const SeamColumn *column) {
    return column->type == SEAM_TYPE_BYTES ? 1 : 4;
}

/* What a column with a bound takes at most, or -1. */
static int most_bytes(const SeamColumn *column) {
    int length = seam_mysql_length(column);
    return length > 0 ? length * character_bytes(column) : length < 0 ? -1 : FIXED_BYTES;
}

/* A row has 64 KB for the columns with a bound, and half a page for those that never move out of it. */
static bool must_unbound(const SeamTable *definition, const SeamColumn *column) {
    if ((column->type != SEAM_TYPE_TEXT && column->type != SEAM_TYPE_BYTES) || most_bytes(column) <= POINTER_BYTES)
        return false;
    int64_t in_row = 0, in_page = 0;
    for (int i = 0; i < definition->column_count; i++) {
        const SeamColumn *other = &definition->columns[i];
        if (other->id == column->id && seam_table_is_key(definition, i))
            return false;
        int bytes = seam_mysql_length(other) ? most_bytes(other) : (int)sizeof(int64_t);
        in_row += MAX(bytes, 0);
        in_page += bytes < 0 || bytes > LONGEST_ALWAYS_IN_PAGE ? POINTER_BYTES : bytes;
    }
    return in_row > ROW_BYTES || in_page > PAGE_BYTES;
}

static char *index_columns(const SeamSqlField *fields, int count, bool *whole) {
    int bytes = 0;
    for (int i = 0; i < count; i++)
        bytes += most_bytes(fields[i].column) < 0 ? INDEX_BYTES + 1 : most_bytes(fields[i].column);
    *whole = bytes <= INDEX_BYTES && count <= INDEX_PARTS;
    count = MIN(count, INDEX_PARTS);
    GString *list = g_string_new(NULL);
    for (int i = 0; i < count; i++) {
        int length = seam_mysql_length(fields[i].column);
        int prefix = MIN(INDEX_BYTES / count / character_bytes(fields[i].column), LONGEST_PREFIX);
        g_string_append_printf(list, "%s%s", i ? ", " : "", fields[i].name);
        if (!*whole && (length < 0 || length > prefix))
            g_string_append_printf(list, "(%d)", prefix);
    }
    return g_string_free(list, false);
}

#define OPTIONS(collation) " ENGINE = InnoDB ROW_FORMAT = DYNAMIC CHARACTER SET utf8mb4 COLLATE " collation

/* Joins are in the order written, and a subquery runs for each row, so that a small batch never scans the mirror.
 * A stage needs a current database, for the alias in `delete_join`. */
// clang-format off
#define DIALECT(collation) {                                                                                           \
    .name = "mysql",                                                                                                   \
    .quote = '`',                                                                                                      \
    .longest_name = 64,                                                                                                \
    .has_schemas = true,                                                                                               \
    .ignores_case = true,                                                                                              \
    .system_columns = (const char *const[]){"DB_ROW_ID", "DB_TRX_ID", "DB_ROLL_PTR", "FTS_DOC_ID", "my_row_id", NULL}, \
    .type_name = seam_mysql_type_name,                                                                                 \
    .literal = literal,                                                                                                \
    .exact_form = exact_form,                                                                                          \
    .begin = "BEGIN",                                                                                                  \
    .plan_lookups = "SET optimizer_switch = 'materialization=off,semijoin=off'",                                       \
    .plan_scans = "SET optimizer_switch = 'materialization=on,semijoin=on'",                                           \
    .table_exists = "SELECT 1 FROM information_schema.tables WHERE table_schema = {0} AND table_name = {1}",           \
    .schema_exists = "SELECT 1 FROM information_schema.schemata WHERE schema_name = {0}",                              \
    .differs = "NOT ({0} <=> {1})",                                                                                    \
    .update_join = "UPDATE {2} AS s STRAIGHT_JOIN {0} AS m{4} ON {3} SET {1}",                                         \
    .assignment = "m.{0} = {1}",                                                                                       \
    .create_stage = "USE _seam; CREATE TEMPORARY TABLE {0} ({1})" OPTIONS(collation),                                  \
    .stage_name = "_seam.{0}",                                                                                         \
    .add_key = "ALTER TABLE {0} ADD {2}",                                                                              \
    .drop_key = "ALTER TABLE {0} DROP PRIMARY KEY; DROP INDEX " SEAM_SQL_LOOSE_KEY " ON {0}",                          \
    .drop_required = "ALTER TABLE {0} MODIFY {1} {2} NULL",                                                            \
    .add_filled = "ALTER TABLE {0} ADD COLUMN {1} {2}; UPDATE {0} SET {1} = {3}",                                      \
    .retype = "ALTER TABLE {0} MODIFY {1} {2}",                                                                        \
    .statement_size = statement_size,                                                                                  \
    .allows_character = allows_character,                                                                              \
    .must_unbound = must_unbound,                                                                                      \
    .index_columns = index_columns,                                                                                    \
    .unique_key = "PRIMARY KEY ({0})",                                                                                 \
    .loose_key = "KEY " SEAM_SQL_LOOSE_KEY " ({0})",                                                                   \
    .read_form = read_form,                                                                                            \
    .sort_form = sort_form,                                                                                            \
    .table_options = OPTIONS(collation),                                                                               \
    .update_each = "UPDATE {0} AS m STRAIGHT_JOIN {2} AS s{4} ON {3} SET {1}",                                         \
    .delete_join = "DELETE m FROM {1} AS s STRAIGHT_JOIN {0} AS m{3} ON {2}",                                          \
    .index_hint = " FORCE INDEX ({0})",                                                                                \
    .drop_stage = "DROP TEMPORARY TABLE {0}",                                                                          \
    .drop_index = "DROP INDEX {1} ON {0}",                                                                             \
    .move_table = "RENAME TABLE {0} TO {1}",                                                                           \
    .tables_from = "SELECT table_name FROM information_schema.tables WHERE table_schema = {0}"                         \
                   " AND table_name LIKE concat(replace({1}, '_', '\\\\_'), '%')",                                     \
}
// clang-format on

const SeamSqlDialect seam_mysql_dialect = DIALECT(SEAM_MYSQL_COLLATION);
const SeamSqlDialect seam_mariadb_dialect = DIALECT(SEAM_MARIADB_COLLATION);
