/* Names at the destination. Each is chosen once and then stored, so two never land on one. */
#include <xxhash.h>

#include "sinks/sql/sql.h"

enum { SUFFIX_LENGTH = 9 };

static char *allowed(const SeamSqlDialect *dialect, const char *wanted) {
    if (!dialect->allows_character || !g_utf8_validate(wanted, -1, NULL))
        return g_strdup(wanted);
    GString *name = g_string_new(NULL);
    for (const char *at = wanted; *at; at = g_utf8_next_char(at)) {
        gunichar character = g_utf8_get_char(at);
        g_string_append_unichar(name, dialect->allows_character(character, !*g_utf8_next_char(at)) ? character : '_');
    }
    return g_string_free(name, false);
}

char *seam_sql_fit(const SeamSqlDialect *dialect, const char *spelling, const char *identity, int attempt) {
    g_autofree char *wanted = allowed(dialect, spelling);
    size_t length = strlen(wanted);
    if (attempt == 0 && length <= (size_t)dialect->longest_name && g_str_equal(wanted, spelling))
        return g_steal_pointer(&wanted);
    const char *end;
    g_utf8_validate(wanted, (gssize)MIN(length, (size_t)dialect->longest_name - SUFFIX_LENGTH), &end);
    return g_strdup_printf("%.*s_%08x", (int)(end - wanted), wanted,
                           XXH32(identity, strlen(identity), (XXH32_hash_t)attempt));
}

static char *folded(const SeamSqlDialect *dialect, const char *name) {
    return dialect->ignores_case ? g_utf8_casefold(name, -1) : g_strdup(name);
}

bool seam_sql_same_name(const SeamSqlDialect *dialect, const char *a, const char *b) {
    if (!dialect->ignores_case || (g_str_is_ascii(a) && g_str_is_ascii(b)))
        return (dialect->ignores_case ? g_ascii_strcasecmp(a, b) : strcmp(a, b)) == 0;
    g_autofree char *first = folded(dialect, a);
    g_autofree char *second = folded(dialect, b);
    return g_str_equal(first, second);
}

static bool is_listed(const SeamSqlDialect *dialect, const char *const *names, const char *name) {
    for (; *names; names++)
        if (seam_sql_same_name(dialect, *names, name))
            return true;
    return false;
}

static bool column_is_taken(const SeamSqlDialect *dialect, const SeamTable *table, const char *name) {
    static const char *const managed[] = {"_weld_synced",   "_weld_deleted_at", "_weld_lsn", "_weld_valid_from",
                                          "_weld_valid_to", "_weld_op",         "_weld_seq", NULL};
    for (int i = 0; i < table->column_count; i++)
        if (seam_sql_same_name(dialect, table->columns[i].name, name))
            return true;
    return is_listed(dialect, managed, name) || is_listed(dialect, dialect->system_columns, name);
}

char *seam_sql_column_name(const SeamSqlDialect *dialect, const SeamTable *table, const char *wanted) {
    /* The stage has columns that start like this. */
    bool reserved = g_ascii_strncasecmp(wanted, "_seam_", strlen("_seam_")) == 0;
    for (int attempt = reserved;; attempt++) {
        g_autofree char *name = seam_sql_fit(dialect, wanted, wanted, attempt);
        if (!column_is_taken(dialect, table, name))
            return g_steal_pointer(&name);
    }
}

const char *seam_sql_spare_name(SeamSql *sql) {
    return seam_sql_keep(sql, g_strdup_printf("_seam_%08x%08x", g_random_int(), g_random_int()));
}

/* Short, whatever the name, so that every database can index it. */
static const char *reservation(SeamSql *sql, const char *schema, const char *name) {
    g_autofree char *place = folded(sql->dialect, seam_sql_qualified(sql, schema, name));
    return seam_sql_text(sql, seam_sql_keep(sql, g_compute_checksum_for_string(G_CHECKSUM_SHA256, place, -1)));
}

static bool reserve(SeamSql *sql, const char *schema, const char *name, GError **error) {
    bool exists;
    if (!seam_sql_table_exists(sql, schema, name, &exists, error))
        return false;
    if (exists)
        return seam_fail(error, SEAM_ERROR_PERMANENT, "Rename or drop that table, or give the source another name.",
                         "table %s exists already, and seam did not create it", seam_sql_qualified(sql, schema, name));
    return seam_sql_ensure_schema(sql, schema, error) &&
           seam_sql_run(
               sql,
               SQL(sql, "INSERT INTO {0} VALUES ({1})", seam_sql_own(sql, "names"), reservation(sql, schema, name)),
               error);
}

bool seam_sql_place(SeamSql *sql, const SeamTable *definition, const char *suffix, char **schema, char **name,
                    GError **error) {
    const char *source = sql->setup->source;
    const char *home = definition->in_default_schema ? source : SQL(sql, "{0}_{1}", source, definition->schema);
    const char *wanted = sql->dialect->has_schemas ? SQL(sql, "{0}{1}", definition->name, suffix)
                                                   : SQL(sql, "{0}_{1}{2}", home, definition->name, suffix);
    const char *identity = SQL(sql, "{0}.{1}.{2}{3}", source, definition->schema, definition->name, suffix);
    g_autofree char *fitted_home = seam_sql_fit(sql->dialect, home, home, 0);
    for (int attempt = 0;; attempt++) {
        g_autofree char *fitted = seam_sql_fit(sql->dialect, wanted, identity, attempt);
        bool taken;
        if (!seam_sql_any(sql,
                          SQL(sql, "SELECT 1 FROM {0} WHERE place = {1}", seam_sql_own(sql, "names"),
                              reservation(sql, fitted_home, fitted)),
                          &taken, error))
            return false;
        if (taken)
            continue;
        if (!reserve(sql, fitted_home, fitted, error))
            return false;
        g_free(*schema);
        g_free(*name);
        *schema = g_steal_pointer(&fitted_home);
        *name = g_steal_pointer(&fitted);
        return true;
    }
}

bool seam_sql_vacate(SeamSql *sql, const char *schema, const char *name, GError **error) {
    return seam_sql_run(
        sql, SQL(sql, "DELETE FROM {0} WHERE place = {1}", seam_sql_own(sql, "names"), reservation(sql, schema, name)),
        error);
}

bool seam_sql_move_table(SeamSql *sql, const SeamSqlLayout *layout, const char *from_schema, const char *from,
                         const char *name, GError **error) {
    const char *schema = layout->schema;
    if (sql->dialect->move_table)
        return seam_sql_alter(sql, layout,
                              SQL(sql, sql->dialect->move_table, seam_sql_qualified(sql, from_schema, from),
                                  seam_sql_qualified(sql, schema, name)),
                              error);
    /* By way of a spare name, which is free in both schemas. */
    const char *spare = seam_sql_spare_name(sql);
    const char *renaming = "ALTER TABLE {0} RENAME TO {1}";
    if (!seam_sql_run(sql, SQL(sql, renaming, seam_sql_qualified(sql, from_schema, from), seam_sql_name(sql, spare)),
                      error))
        return false;
    if (sql->dialect->has_schemas && !g_str_equal(from_schema, schema) &&
        !seam_sql_run(sql,
                      SQL(sql, "ALTER TABLE {0} SET SCHEMA {1}", seam_sql_qualified(sql, from_schema, spare),
                          seam_sql_name(sql, schema)),
                      error))
        return false;
    return seam_sql_run(sql, SQL(sql, renaming, seam_sql_qualified(sql, schema, spare), seam_sql_name(sql, name)),
                        error);
}
