/* Alters a mirror and its history to follow the table's definition. Columns are matched by id. */
#include "model/text.h"
#include "sinks/sql/sql.h"

typedef struct {
    SeamSql *sql;
    SeamSqlLayout *layout;
    const SeamTable *definition;
} Evolution;

static bool alter(const Evolution *evolution, const char *statements, GError **error) {
    return seam_sql_alter(evolution->sql, evolution->layout, statements, error);
}

/* For what a view may stand in the way of. */
static bool try_to_alter(const Evolution *evolution, const char *statements, bool *succeeded, GError **error) {
    *succeeded = true;
    return evolution->sql->dialect->dependent_views ? seam_sql_try(evolution->sql, statements, succeeded, error)
                                                    : alter(evolution, statements, error);
}

/* The template for the mirror and again for the history, with the table as {0}. */
static const char *on_both(const Evolution *evolution, const char *template, const char *first, const char *second,
                           const char *third) {
    SeamSql *sql = evolution->sql;
    const char *mirror = SQL(sql, template, seam_sql_mirror_name(sql, evolution->layout), first, second, third);
    const char *history = seam_sql_history_name(sql, evolution->layout);
    return history ? SQL(sql, "{0}; {1}", mirror, SQL(sql, template, history, first, second, third)) : mirror;
}

static const char *renaming(const Evolution *evolution, const char *from, const char *to) {
    return on_both(evolution, "ALTER TABLE {0} RENAME COLUMN {1} TO {2}", seam_sql_name(evolution->sql, from),
                   seam_sql_name(evolution->sql, to), NULL);
}

static const char *dropping(const Evolution *evolution, const char *name) {
    return on_both(evolution, "ALTER TABLE {0} DROP COLUMN {1}", seam_sql_name(evolution->sql, name), NULL, NULL);
}

static const char *adding(const Evolution *evolution, const SeamColumn *stored, const char *name, const char *fill) {
    SeamSql *sql = evolution->sql;
    g_auto(SeamArena) arena = {0};
    SeamValue value;
    bool filled = fill && seam_value_parse(stored, seam_bytes_of(fill), &arena, &value);
    return on_both(evolution, filled ? sql->dialect->add_filled : "ALTER TABLE {0} ADD COLUMN {1} {2}",
                   seam_sql_name(sql, name), seam_sql_type(sql, stored),
                   filled ? seam_sql_value(sql, stored, &value) : NULL);
}

static bool under_views(const Evolution *evolution, const char *statements, bool *succeeded, GError **error) {
    SeamSql *sql = evolution->sql;
    const SeamSqlLayout *layout = evolution->layout;
    const char *query = sql->dialect->dependent_views;
    g_autoptr(GPtrArray) views =
        query ? seam_sql_texts(sql,
                               SQL(sql, query, seam_sql_text(sql, layout->schema), seam_sql_text(sql, layout->name),
                                   seam_sql_text(sql, layout->history ? layout->history : "")),
                               2, error)
              : g_ptr_array_new();
    if (!views)
        return false;
    for (guint i = 0; i < views->len; i += 2)
        statements = SQL(sql, "{0}; {1}; {2}", views->pdata[i], statements, views->pdata[i + 1]);
    if (views->len > 0 && succeeded)
        return seam_sql_try(sql, statements, succeeded, error);
    if (succeeded)
        *succeeded = true;
    return alter(evolution, statements, error);
}

static bool is_indexed(const SeamSqlLayout *layout, int index) {
    return seam_table_is_key(layout->table, index) || json_object_size(layout->indexes) > 0;
}

/* Takes the values away for sure, and the column too unless a view needs it. */
static bool erase(const Evolution *evolution, int index, GError **error) {
    SeamSql *sql = evolution->sql;
    SeamSqlLayout *layout = evolution->layout;
    SeamColumn *stored = &layout->table->columns[index];
    bool indexed = is_indexed(layout, index), dropped;
    if (indexed && !seam_sql_drop_indexes(sql, layout, error))
        return false;
    if (seam_table_is_key(layout->table, index))
        layout->table->key_count = 0;
    if (!alter(evolution,
               on_both(evolution, "UPDATE {0} SET {1} = NULL WHERE {1} IS NOT NULL", seam_sql_name(sql, stored->name),
                       NULL, NULL),
               error) ||
        !try_to_alter(evolution, dropping(evolution, stored->name), &dropped, error))
        return false;
    stored->id = 0;
    if (dropped)
        seam_table_remove_column(layout->table, index);
    return !indexed || seam_sql_create_indexes(sql, layout, error);
}

static bool must_erase(const SeamTable *definition, const SeamColumn *stored) {
    int id = stored->id < 0 ? -stored->id : stored->id;
    int index = seam_table_find_id(definition, id);
    bool old_clear_values = stored->id < 0 && !stored->hashed && index >= 0 && definition->columns[index].hashed;
    return old_clear_values || seam_ids_contain(definition->blocked, id);
}

/* Adds the column, or gives it its new name. One that the source no longer has makes way, and views move to the new one
 * if they can. */
static bool add(const Evolution *evolution, const SeamColumn *column, const char *fill, GError **error) {
    SeamSql *sql = evolution->sql;
    SeamTable *table = evolution->layout->table;
    const char *making_way = NULL;
    for (int i = 0; i < table->column_count; i++) {
        SeamColumn *stored = &table->columns[i];
        if (seam_table_find_id(evolution->definition, stored->id) >= 0 ||
            !seam_sql_same_name(sql->dialect, stored->name, column->name))
            continue;
        g_autofree char *name = seam_sql_column_name(sql->dialect, table, SQL(sql, "{0}__old", stored->name));
        making_way = renaming(evolution, stored->name, name);
        seam_sql_layout_name(stored, name, name);
    }
    g_autofree char *name = seam_sql_column_name(sql->dialect, table, column->name);
    const char *statements;
    int index = seam_table_find_id(table, column->id);
    if (index >= 0) {
        statements = renaming(evolution, table->columns[index].name, name);
        seam_sql_layout_name(&table->columns[index], name, column->name);
    } else {
        SeamColumn *stored = seam_sql_layout_add(sql, evolution->layout, evolution->definition, column, name);
        stored->required = false;
        stored->fill = seam_sql_ddl_commits(sql) ? g_strdup(fill) : NULL;
        statements = adding(evolution, stored, name, fill);
    }
    bool done = false;
    if (making_way) {
        statements = SQL(sql, "{0}; {1}", making_way, statements);
        if (index < 0 && !under_views(evolution, statements, &done, error))
            return false;
    }
    return done || alter(evolution, statements, error);
}

/* Puts a new column, filled with the old one's values or their hashes, in the old one's place. */
static bool replace(const Evolution *evolution, int index, const SeamColumn *column, GError **error) {
    SeamSql *sql = evolution->sql;
    SeamSqlLayout *layout = evolution->layout;
    SeamColumn *stored = &layout->table->columns[index];
    SeamColumn old = *stored;
    old.fill = NULL;
    g_autofree char *old_native = old.native = g_strdup(stored->native);
    const char *spare = seam_sql_spare_name(sql);
    bool indexed = is_indexed(layout, index), swapped;
    if (indexed && !seam_sql_drop_indexes(sql, layout, error))
        return false;
    seam_sql_layout_retype(sql, stored, evolution->definition, column);
    if (!alter(evolution, adding(evolution, stored, spare, NULL), error))
        return false;
    const char *name = seam_sql_name(sql, stored->name);
    if (!(column->hashed
              ? seam_sql_rehash(sql, layout, &old, spare, error)
              : alter(evolution, on_both(evolution, "UPDATE {0} SET {1} = {2}", seam_sql_name(sql, spare), name, NULL),
                      error)))
        return false;
    const char *taking_its_place = renaming(evolution, spare, stored->name);
    if (!under_views(evolution, SQL(sql, "{0}; {1}", dropping(evolution, stored->name), taking_its_place), &swapped,
                     error))
        return false;
    if (!swapped) {
        /* A view cannot work with the new type, so it keeps the old column, emptied. */
        g_autofree char *aside = seam_sql_column_name(sql->dialect, layout->table, SQL(sql, "{0}__old", stored->name));
        const char *statements =
            SQL(sql, "{0}; {1}; {2}", on_both(evolution, "UPDATE {0} SET {1} = NULL", name, NULL, NULL),
                renaming(evolution, stored->name, aside), taking_its_place);
        old.id = 0;
        seam_sql_layout_add(sql, layout, layout->table, &old, aside);
        if (!alter(evolution, statements, error))
            return false;
    }
    return !indexed || seam_sql_create_indexes(sql, layout, error);
}

static bool retype(const Evolution *evolution, int index, const SeamColumn *column, GError **error) {
    SeamSql *sql = evolution->sql;
    SeamColumn *stored = &evolution->layout->table->columns[index];
    if (column->hashed && !stored->hashed)
        return replace(evolution, index, column, error);
    SeamColumn wanted = seam_sql_layout_form(sql, evolution->definition, column);
    if (!seam_column_carries_over(stored, &wanted)) {
        stored->id = -stored->id;
        return true;
    }
    if (!seam_column_widens(stored, &wanted))
        return true;
    const char *type = seam_sql_type(sql, &wanted);
    bool same = g_str_equal(seam_sql_type(sql, stored), type);
    if (!same && !sql->dialect->retype)
        return replace(evolution, index, column, error);
    /* An index may hold less of a longer value. */
    bool reindex =
        !same && sql->dialect->index_columns && wanted.type > SEAM_TYPE_FLOAT64 && is_indexed(evolution->layout, index);
    if (reindex && !seam_sql_drop_indexes(sql, evolution->layout, error))
        return false;
    seam_sql_layout_retype(sql, stored, evolution->definition, column);
    return same || (under_views(evolution,
                                on_both(evolution, sql->dialect->retype, seam_sql_name(sql, stored->name), type, NULL),
                                NULL, error) &&
                    (!reindex || seam_sql_create_indexes(sql, evolution->layout, error)));
}

static bool is_renamed(const Evolution *evolution, const SeamColumn *stored) {
    int index = seam_table_find_id(evolution->definition, stored->id);
    return index >= 0 && !g_str_equal(seam_sql_source_name(stored), evolution->definition->columns[index].name);
}

static bool evolve_columns(const Evolution *evolution, GError **error) {
    SeamTable *table = evolution->layout->table;
    const SeamTable *definition = evolution->definition;
    for (int i = table->column_count - 1; i >= 0; i--)
        if (must_erase(definition, &table->columns[i]) && !erase(evolution, i, error))
            return false;
    for (int i = 0; i < definition->column_count; i++) {
        int index = seam_table_find_id(table, definition->columns[i].id);
        if (index >= 0 && !retype(evolution, index, &definition->columns[i], error))
            return false;
    }
    /* Renamed columns first step out of the way, since they may be trading names. */
    for (int i = 0; i < table->column_count; i++) {
        SeamColumn *stored = &table->columns[i];
        if (!is_renamed(evolution, stored))
            continue;
        const char *spare = seam_sql_spare_name(evolution->sql);
        if (!alter(evolution, renaming(evolution, stored->name, spare), error))
            return false;
        seam_sql_layout_name(stored, spare, spare);
    }
    for (int i = 0; i < definition->column_count; i++) {
        const SeamColumn *column = &definition->columns[i];
        int index = seam_table_find_id(table, column->id);
        bool retyped = seam_table_find_id(table, -column->id) >= 0;
        if ((index < 0 || is_renamed(evolution, &table->columns[index])) &&
            !add(evolution, column, retyped ? NULL : column->fill, error))
            return false;
    }
    return true;
}

static bool move(const Evolution *evolution, const char *old_schema, char **name, const char *suffix, GError **error) {
    SeamSql *sql = evolution->sql;
    g_autofree char *old_name = g_strdup(*name);
    return seam_sql_vacate(sql, old_schema, old_name, error) &&
           seam_sql_place(sql, evolution->definition, suffix, &evolution->layout->schema, name, error) &&
           seam_sql_move_table(sql, evolution->layout, old_schema, old_name, *name, error);
}

static bool evolve_name(const Evolution *evolution, GError **error) {
    SeamSqlLayout *layout = evolution->layout;
    if (seam_table_same_name(layout->table, evolution->definition))
        return true;
    seam_table_take_name(layout->table, evolution->definition);
    g_autofree char *old_schema = g_strdup(layout->schema);
    return move(evolution, old_schema, &layout->name, "", error) &&
           (!layout->history || move(evolution, old_schema, &layout->history, SEAM_SQL_HISTORY_SUFFIX, error));
}

bool seam_sql_evolve(SeamSql *sql, SeamSqlTable *table, const SeamTransaction *transaction, GError **error) {
    SeamSqlLayout *layout = table->layout;
    const SeamTable *definition = table->definition;
    Evolution evolution = {sql, layout, definition};
    if (seam_sql_ddl_commits(sql) && layout->sequence != transaction->sequence) {
        layout->sequence = transaction->sequence;
        for (int i = 0; i < layout->table->column_count; i++)
            g_clear_pointer(&layout->table->columns[i].fill, g_free);
    }
    if (!evolve_name(&evolution, error) || !evolve_columns(&evolution, error))
        return false;
    if (definition->mode == SEAM_MODE_CDC && !layout->positions) {
        layout->positions = true;
        if (!alter(&evolution,
                   SQL(sql, "ALTER TABLE {0} ADD COLUMN _weld_lsn {1}", seam_sql_mirror_name(sql, layout),
                       seam_sql_type(sql, seam_sql_plain(SEAM_TYPE_TEXT))),
                   error))
            return false;
    }
    layout->table->version = definition->version;
    layout->history_current = layout->history_current && definition->history;
    if (seam_table_same_key(layout->table, definition) && !seam_sql_start_history(sql, table, transaction, error))
        return false;
    return seam_sql_layout_store(sql, layout, error);
}
