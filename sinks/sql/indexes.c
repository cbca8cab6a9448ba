/* The indexes that seam keeps on a mirror and its history. */
#include "sinks/sql/sql.h"

static const char *history_index(SeamSql *sql, const SeamSqlLayout *layout) {
    return SQL(sql, "{0}_history", layout->key_index);
}

static const char *index_columns(SeamSql *sql, const GArray *fields, bool *whole) {
    *whole = true;
    return sql->dialect->index_columns
               ? seam_sql_keep(sql, sql->dialect->index_columns((SeamSqlField *)fields->data, (int)fields->len, whole))
               : seam_sql_each(sql, fields, "{0}", ", ");
}

const char *seam_sql_key_clause(SeamSql *sql, const GArray *key, bool loose, bool *unique) {
    bool whole;
    const char *columns = index_columns(sql, key, &whole);
    const char *clause = whole && !loose ? sql->dialect->unique_key : sql->dialect->loose_key;
    if (unique)
        *unique = whole;
    return clause ? SQL(sql, clause, columns) : columns;
}

/* An index that is not unique is passed over while its statistics are those of an empty table. */
void seam_sql_choose_hints(SeamSql *sql, const SeamSqlLayout *layout, SeamSqlTarget *target) {
    const char *hint = sql->dialect->index_hint ? sql->dialect->index_hint : "";
    target->hint = g_strdup(target->unique ? "" : SQL(sql, hint, SEAM_SQL_LOOSE_KEY));
    target->history_hint = g_strdup(SQL(sql, hint, seam_sql_name(sql, history_index(sql, layout))));
}

static const char *indexing(SeamSql *sql, const char *table, const char *name, const GArray *fields, const char *more) {
    bool whole;
    return SQL(sql, "CREATE INDEX {0} ON {1} ({2}{3})", seam_sql_name(sql, name), table,
               index_columns(sql, fields, &whole), more);
}

bool seam_sql_index_history(SeamSql *sql, const SeamSqlLayout *layout, const char *history, GError **error) {
    g_autoptr(GArray) key = seam_sql_layout_fields(sql, layout, true);
    return !history || key->len == 0 ||
           seam_sql_alter(sql, layout, indexing(sql, history, history_index(sql, layout), key, ", _weld_valid_to"),
                          error);
}

bool seam_sql_create_indexes(SeamSql *sql, const SeamSqlLayout *layout, GError **error) {
    g_autoptr(GArray) key = seam_sql_layout_fields(sql, layout, true);
    return key->len == 0 ||
           (seam_sql_alter(sql, layout,
                           SQL(sql, sql->dialect->add_key, seam_sql_mirror_name(sql, layout),
                               seam_sql_name(sql, layout->key_index), seam_sql_key_clause(sql, key, false, NULL)),
                           error) &&
            seam_sql_index_history(sql, layout, seam_sql_history_name(sql, layout), error));
}

static bool drop_index(SeamSql *sql, const SeamSqlLayout *layout, const char *table, const char *name, GError **error) {
    return !table ||
           seam_sql_alter(sql, layout,
                          sql->dialect->drop_index
                              ? SQL(sql, sql->dialect->drop_index, table, seam_sql_name(sql, name))
                              : SQL(sql, "DROP INDEX IF EXISTS {0}", seam_sql_qualified(sql, layout->schema, name)),
                          error);
}

/* The further ones come back by themselves, when they are next needed. */
bool seam_sql_drop_indexes(SeamSql *sql, const SeamSqlLayout *layout, GError **error) {
    const char *mirror = seam_sql_mirror_name(sql, layout);
    const char *name;
    json_t *columns;
    json_object_foreach (layout->indexes, name, columns) {
        if (!drop_index(sql, layout, mirror, name, error))
            return false;
    }
    json_object_clear(layout->indexes);
    if (!drop_index(sql, layout, seam_sql_history_name(sql, layout), history_index(sql, layout), error) ||
        !seam_sql_alter(sql, layout, SQL(sql, sql->dialect->drop_key, mirror, seam_sql_name(sql, layout->key_index)),
                        error))
        return false;
    g_autoptr(GArray) key = seam_sql_layout_fields(sql, layout, true);
    for (guint i = 0; i < key->len && sql->dialect->drop_required; i++) {
        const SeamSqlField *field = &g_array_index(key, SeamSqlField, i);
        if (!seam_sql_alter(
                sql, layout,
                SQL(sql, sql->dialect->drop_required, mirror, field->name, seam_sql_type(sql, field->column)), error))
            return false;
    }
    return true;
}

bool seam_sql_ensure_index(SeamSql *sql, SeamSqlTable *table, const int *columns, int count, GError **error) {
    SeamSqlLayout *layout = table->layout;
    const SeamTable *definition = table->definition;
    g_autoptr(json_t) ids = json_array();
    g_autoptr(GArray) fields = seam_sql_fields_new();
    bool starts_key = count <= definition->key_count;
    for (int i = 0; i < count; i++) {
        int id = definition->columns[columns[i]].id;
        const SeamColumn *stored = &layout->table->columns[seam_table_find_id(layout->table, id)];
        json_array_append_new(ids, json_integer(id));
        seam_sql_fields_add(sql, fields, stored->name, stored, i);
        starts_key = starts_key && definition->key[i] == columns[i];
    }
    const char *name;
    json_t *existing;
    json_object_foreach (layout->indexes, name, existing) {
        if (json_equal(existing, ids))
            return true;
    }
    if (starts_key)
        return true;
    name = seam_sql_spare_name(sql);
    json_object_set(layout->indexes, name, ids);
    return seam_sql_alter(sql, layout, indexing(sql, seam_sql_mirror_name(sql, layout), name, fields, ""), error) &&
           seam_sql_layout_store(sql, layout, error);
}

/* Live rows that go here come back with the copy that calls for this. */
bool seam_sql_rekey(SeamSql *sql, SeamSqlTable *table, GError **error) {
    SeamSqlLayout *layout = table->layout;
    const SeamTable *definition = table->definition;
    if (!seam_sql_drop_indexes(sql, layout, error))
        return false;
    layout->table->key_count = 0;
    for (int i = 0; i < definition->key_count; i++)
        seam_table_add_key(layout->table,
                           seam_table_find_id(layout->table, definition->columns[definition->key[i]].id));
    layout->history_current = false;
    g_autoptr(GArray) key = seam_sql_layout_fields(sql, layout, true);
    const char *columns = seam_sql_each(sql, key, "{0}", ", ");
    const char *statement =
        SQL(sql,
            "DELETE FROM {0} WHERE {1}; DELETE FROM {0} WHERE ({2}) IN"
            " (SELECT {2} FROM (SELECT {2} FROM {0} GROUP BY {2} HAVING count(*) > 1) AS repeated)",
            seam_sql_mirror_name(sql, layout), seam_sql_each(sql, key, "{0} IS NULL", " OR "), columns);
    return (key->len == 0 || seam_sql_alter(sql, layout, statement, error)) &&
           seam_sql_create_indexes(sql, layout, error);
}
