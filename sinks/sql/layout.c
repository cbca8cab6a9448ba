/* The stored description of a mirror. */
#include "sinks/sql/sql.h"

const char *seam_sql_source_name(const SeamColumn *stored) {
    const char *name = seam_json_string(stored->notes, "source_name");
    return name ? name : stored->name;
}

void seam_sql_layout_name(SeamColumn *stored, const char *name, const char *source_name) {
    json_t *notes = stored->notes ? json_copy(stored->notes) : json_object();
    if (g_str_equal(name, source_name))
        json_object_del(notes, "source_name");
    else
        json_object_set_new(notes, "source_name", json_string(source_name));
    char *copy = g_strdup(name);
    g_free(stored->name);
    stored->name = copy;
    json_decref(stored->notes);
    stored->notes = notes;
    if (json_object_size(notes) == 0)
        g_clear_pointer(&stored->notes, json_decref);
}

SeamColumn seam_sql_layout_form(SeamSql *sql, const SeamTable *definition, const SeamColumn *column) {
    SeamColumn form = *column;
    if (!g_str_equal(definition->dialect, sql->dialect->name))
        form.native = NULL;
    if (sql->dialect->must_unbound && sql->dialect->must_unbound(definition, column))
        form.precision = 0;
    return form;
}

void seam_sql_layout_retype(SeamSql *sql, SeamColumn *stored, const SeamTable *definition, const SeamColumn *column) {
    SeamColumn form = seam_sql_layout_form(sql, definition, column);
    if (form.hashed)
        g_clear_pointer(&stored->fill, g_free);
    stored->type = form.type;
    stored->precision = form.precision;
    stored->scale = form.scale;
    stored->hashed = form.hashed;
    g_free(stored->native);
    stored->native = g_strdup(form.native);
}

SeamColumn *seam_sql_layout_add(SeamSql *sql, SeamSqlLayout *layout, const SeamTable *definition,
                                const SeamColumn *column, const char *name) {
    SeamColumn *stored = seam_table_add_column(layout->table, name, column->type);
    stored->id = column->id;
    stored->required = true;
    seam_sql_layout_retype(sql, stored, definition, column);
    seam_sql_layout_name(stored, name, column->name);
    return stored;
}

SeamSqlLayout *seam_sql_layout_new(SeamSql *sql, const SeamTable *definition) {
    SeamSqlLayout *layout = g_new(SeamSqlLayout, 1);
    *layout = (SeamSqlLayout){.table = seam_table_new(definition->dialect, definition->schema, definition->name),
                              .positions = definition->mode == SEAM_MODE_CDC,
                              .key_index = g_strdup(seam_sql_spare_name(sql)),
                              .indexes = json_object()};
    layout->table->id = definition->id;
    layout->table->version = definition->version;
    layout->table->in_default_schema = definition->in_default_schema;
    for (int i = 0; i < definition->column_count; i++) {
        g_autofree char *name = seam_sql_column_name(sql->dialect, layout->table, definition->columns[i].name);
        seam_sql_layout_add(sql, layout, definition, &definition->columns[i], name);
    }
    for (int i = 0; i < definition->key_count; i++)
        seam_table_add_key(layout->table, definition->key[i]);
    return layout;
}

void seam_sql_layout_free(SeamSqlLayout *layout) {
    seam_table_unref(layout->table);
    g_free(layout->schema);
    g_free(layout->name);
    g_free(layout->history);
    g_free(layout->key_index);
    json_decref(layout->indexes);
    g_free(layout);
}

static const char *of_table(SeamSql *sql, const char *comparison, int64_t id) {
    return SQL(sql, "{0} WHERE source = {1} AND id {2} {3}", seam_sql_own(sql, "tables"),
               seam_sql_text(sql, sql->setup->source), comparison, seam_sql_number(sql, id));
}

bool seam_sql_layout_store(SeamSql *sql, const SeamSqlLayout *layout, GError **error) {
    g_autoptr(json_t) json = json_pack(
        "{s:s, s:s, s:s*, s:b, s:b, s:s, s:O, s:o}", "schema", layout->schema, "name", layout->name, "history",
        layout->history, "history_current", layout->history_current, "positions", layout->positions, "key_index",
        layout->key_index, "indexes", layout->indexes, "table", seam_table_to_json(layout->table));
    if (layout->sequence)
        json_object_set_new(json, "sequence", json_integer(layout->sequence));
    return seam_sql_run(sql,
                        SQL(sql, "DELETE FROM {0}; INSERT INTO {1} VALUES ({2}, {3}, {4})",
                            of_table(sql, "=", layout->table->id), seam_sql_own(sql, "tables"),
                            seam_sql_text(sql, sql->setup->source), seam_sql_number(sql, layout->table->id),
                            seam_sql_text(sql, seam_sql_keep(sql, json_dumps(json, JSON_COMPACT)))),
                        error);
}

static SeamSqlLayout *parse(const char *text, GError **error) {
    g_autoptr(json_t) json = json_loads(text, 0, NULL);
    SeamTable *table = seam_table_from_json(json_object_get(json, "table"), error);
    if (!table)
        return NULL;
    SeamSqlLayout *layout = g_new(SeamSqlLayout, 1);
    *layout = (SeamSqlLayout){.table = table,
                              .schema = g_strdup(seam_json_string(json, "schema")),
                              .name = g_strdup(seam_json_string(json, "name")),
                              .history = g_strdup(seam_json_string(json, "history")),
                              .history_current = seam_json_flag(json, "history_current"),
                              .positions = seam_json_flag(json, "positions"),
                              .key_index = g_strdup(seam_json_string(json, "key_index")),
                              .sequence = seam_json_integer(json, "sequence"),
                              .indexes = json_incref(json_object_get(json, "indexes"))};
    return layout;
}

static void renumber_indexes(json_t *indexes, const SeamTable *table, const int *ids) {
    const char *name;
    json_t *columns;
    json_object_foreach (indexes, name, columns) {
        for (size_t i = 0; i < json_array_size(columns); i++) {
            int index = seam_table_find_id(table, (int)json_integer_value(json_array_get(columns, i)));
            json_array_set_new(columns, i, json_integer(index < 0 ? 0 : ids[index]));
        }
    }
}

/* Columns are found again by name. Those that are not get ids that no definition has. */
static void renumber(SeamSqlLayout *layout, const SeamTable *definition) {
    SeamTable *table = layout->table;
    g_autofree int *ids = g_new(int, table->column_count + 1);
    for (int i = 0; i < table->column_count; i++) {
        int index = seam_table_find_name(definition, seam_sql_source_name(&table->columns[i]));
        bool same =
            index >= 0 && table->columns[i].id > 0 && (definition->columns[index].hashed || !table->columns[i].hashed);
        ids[i] = same ? definition->columns[index].id : INT32_MIN + 1 + i;
    }
    renumber_indexes(layout->indexes, table, ids);
    for (int i = 0; i < table->column_count; i++)
        table->columns[i].id = ids[i];
    table->id = definition->id;
    table->version = 0;
}

static bool adopt_layout(SeamSql *sql, const SeamTable *definition, SeamSqlLayout **layout, GError **error) {
    if (!sql->orphans) {
        g_autoptr(GPtrArray) rows =
            seam_sql_texts(sql, SQL(sql, "SELECT id, layout FROM {0}", of_table(sql, "<", 0)), 2, error);
        if (!rows)
            return false;
        sql->orphans = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
        for (guint i = 0; i < rows->len; i += 2) {
            SeamSqlLayout *orphan = parse(rows->pdata[i + 1], error);
            if (!orphan)
                return false;
            g_hash_table_insert(sql->orphans, seam_table_label(orphan->table),
                                GINT_TO_POINTER((int)g_ascii_strtoll(rows->pdata[i], NULL, 10)));
            seam_sql_layout_free(orphan);
        }
    }
    g_autofree char *label = seam_table_label(definition);
    int id = GPOINTER_TO_INT(g_hash_table_lookup(sql->orphans, label));
    if (!id)
        return true;
    if (!seam_sql_layout_load(sql, &(SeamTable){.id = id}, layout, error))
        return false;
    if (!*layout)
        return true;
    renumber(*layout, definition);
    return seam_sql_run(sql, SQL(sql, "DELETE FROM {0}", of_table(sql, "=", id)), error) &&
           seam_sql_layout_store(sql, *layout, error);
}

bool seam_sql_layout_load(SeamSql *sql, const SeamTable *definition, SeamSqlLayout **layout, GError **error) {
    g_autoptr(GPtrArray) row =
        seam_sql_texts(sql, SQL(sql, "SELECT layout FROM {0}", of_table(sql, "=", definition->id)), 1, error);
    *layout = row && row->len ? parse(row->pdata[0], error) : NULL;
    return row && (row->len == 0 || *layout);
}

bool seam_sql_layout_find(SeamSql *sql, const SeamTable *definition, SeamSqlLayout **layout, GError **error) {
    return seam_sql_layout_load(sql, definition, layout, error) &&
           (*layout || adopt_layout(sql, definition, layout, error));
}

bool seam_sql_layout_remove(SeamSql *sql, const SeamSqlLayout *layout, GError **error) {
    return seam_sql_run(sql, SQL(sql, "DELETE FROM {0}", of_table(sql, "=", layout->table->id)), error) &&
           seam_sql_vacate(sql, layout->schema, layout->name, error);
}

const char *seam_sql_mirror_name(SeamSql *sql, const SeamSqlLayout *layout) {
    return seam_sql_qualified(sql, layout->schema, layout->name);
}

const char *seam_sql_history_name(SeamSql *sql, const SeamSqlLayout *layout) {
    return layout->history ? seam_sql_qualified(sql, layout->schema, layout->history) : NULL;
}

GArray *seam_sql_layout_fields(SeamSql *sql, const SeamSqlLayout *layout, bool key_only) {
    const SeamTable *table = layout->table;
    GArray *fields = seam_sql_fields_new();
    for (int i = 0; i < (key_only ? table->key_count : table->column_count); i++) {
        const SeamColumn *column = &table->columns[key_only ? table->key[i] : i];
        seam_sql_fields_add(sql, fields, column->name, column, i);
    }
    return fields;
}
