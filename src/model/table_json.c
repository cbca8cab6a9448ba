/* A table's definition as JSON, as the stream and destinations store it. */
#include "model/members.h"
#include "model/table.h"

static const char *const action_names[] = {NULL, "cascade", "set_null"};

static json_t *column_to_json(const SeamColumn *column) {
    json_t *json = json_object();
    seam_json_put_integer(json, "id", column->id);
    seam_json_put_string(json, "name", column->name);
    seam_json_put_string(json, "type", seam_type_name(column->type));
    seam_json_put_integer(json, "precision", column->precision);
    seam_json_put_integer(json, "scale", column->scale);
    seam_json_put_string(json, "native", column->native);
    seam_json_put_string(json, "meaning", column->meaning);
    seam_json_put_flag(json, "required", column->required);
    seam_json_put_flag(json, "hashed", column->hashed);
    seam_json_put_string(json, "fill", column->fill);
    json_object_set_new(json, "notes", json_deep_copy(column->notes));
    return json;
}

static json_t *reference_to_json(const SeamReference *reference) {
    json_t *json = json_object();
    json_object_set_new(json, "columns", seam_json_from_strings(reference->columns));
    seam_json_put_string(json, "parent_schema", reference->parent_schema);
    seam_json_put_string(json, "parent_name", reference->parent_name);
    json_object_set_new(json, "parent_columns", seam_json_from_strings(reference->parent_columns));
    seam_json_put_string(json, "on_delete", action_names[reference->on_delete]);
    seam_json_put_string(json, "on_update", action_names[reference->on_update]);
    return json;
}

static void add_to_list(json_t *object, const char *name, json_t *item) {
    if (!json_object_get(object, name))
        json_object_set_new(object, name, json_array());
    json_array_append_new(json_object_get(object, name), item);
}

json_t *seam_table_to_json(const SeamTable *table) {
    json_t *json = json_object();
    seam_json_put_integer(json, "id", table->id);
    seam_json_put_integer(json, "version", table->version);
    seam_json_put_string(json, "schema", table->schema);
    seam_json_put_string(json, "name", table->name);
    seam_json_put_flag(json, "in_default_schema", table->in_default_schema);
    seam_json_put_string(json, "dialect", table->dialect);
    for (int i = 0; i < table->column_count; i++)
        add_to_list(json, "columns", column_to_json(&table->columns[i]));
    for (int i = 0; i < table->key_count; i++)
        add_to_list(json, "key", json_integer(table->key[i]));
    for (guint i = 0; i < table->references->len; i++)
        add_to_list(json, "references", reference_to_json(table->references->pdata[i]));
    seam_json_put_string(json, "mode", table->mode == SEAM_MODE_CDC ? NULL : seam_mode_name(table->mode));
    seam_json_put_flag(json, "history", table->history);
    seam_json_put_flag(json, "soft_deletes", table->soft_deletes);
    if (table->blocked->len)
        json_object_set_new(json, "blocked", seam_json_from_ints(table->blocked));
    seam_json_put_string(json, "origin", table->origin);
    seam_json_put_string(json, "obstacle", table->obstacle);
    seam_json_put_string(json, "remedy", table->remedy);
    json_object_set_new(json, "notes", json_deep_copy(table->notes));
    return json;
}

static bool add_column(SeamTable *table, const json_t *json) {
    SeamColumn column = {
        .id = (int)seam_json_integer(json, "id"),
        .name = (char *)seam_json_string(json, "name"),
        .precision = (int)seam_json_integer(json, "precision"),
        .scale = (int)seam_json_integer(json, "scale"),
        .native = (char *)seam_json_string(json, "native"),
        .meaning = (char *)seam_json_string(json, "meaning"),
        .required = seam_json_flag(json, "required"),
        .hashed = seam_json_flag(json, "hashed"),
        .fill = (char *)seam_json_string(json, "fill"),
        .notes = json_object_get(json, "notes"),
    };
    if (!column.name || !seam_type_from_name(seam_json_string(json, "type"), &column.type))
        return false;
    seam_table_add_copy(table, &column);
    return column.type != SEAM_TYPE_DECIMAL ||
           (column.scale >= 0 && column.scale <= column.precision && column.precision <= SEAM_DECIMAL_DIGITS);
}

static bool add_key(SeamTable *table, const json_t *json) {
    json_int_t index = json_integer_value(json);
    seam_table_add_key(table, (int)index);
    return index >= 0 && index < table->column_count;
}

static bool add_reference(SeamTable *table, const json_t *json) {
    int on_delete = seam_name_index(action_names, G_N_ELEMENTS(action_names), seam_json_string(json, "on_delete"));
    int on_update = seam_name_index(action_names, G_N_ELEMENTS(action_names), seam_json_string(json, "on_update"));
    if (on_delete < 0 || on_update < 0)
        return false;
    *seam_table_add_reference(table) = (SeamReference){
        .columns = seam_json_to_strings(json_object_get(json, "columns")),
        .parent_schema = g_strdup(seam_json_string(json, "parent_schema")),
        .parent_name = g_strdup(seam_json_string(json, "parent_name")),
        .parent_columns = seam_json_to_strings(json_object_get(json, "parent_columns")),
        .on_delete = (SeamAction)on_delete,
        .on_update = (SeamAction)on_update,
    };
    return true;
}

static bool add_blocked(SeamTable *table, const json_t *json) {
    int id = (int)json_integer_value(json);
    g_array_append_val(table->blocked, id);
    return json_is_integer(json);
}

static bool add_each(SeamTable *table, const json_t *list, bool (*add)(SeamTable *, const json_t *)) {
    for (size_t i = 0; i < json_array_size(list); i++)
        if (!add(table, json_array_get(list, i)))
            return false;
    return true;
}

SeamTable *seam_table_from_json(const json_t *json, GError **error) {
    g_autoptr(SeamTable) table = seam_table_new(seam_json_string(json, "dialect"), seam_json_string(json, "schema"),
                                                seam_json_string(json, "name"));
    table->id = (int)seam_json_integer(json, "id");
    table->version = (int)seam_json_integer(json, "version");
    table->in_default_schema = seam_json_flag(json, "in_default_schema");
    table->history = seam_json_flag(json, "history");
    table->soft_deletes = seam_json_flag(json, "soft_deletes");
    table->origin = g_strdup(seam_json_string(json, "origin"));
    table->obstacle = g_strdup(seam_json_string(json, "obstacle"));
    table->remedy = g_strdup(seam_json_string(json, "remedy"));
    table->notes = json_deep_copy(json_object_get(json, "notes"));
    const char *mode = seam_json_string(json, "mode");
    if (table->name && (!mode || seam_mode_from_name(mode, &table->mode)) &&
        add_each(table, json_object_get(json, "columns"), add_column) &&
        add_each(table, json_object_get(json, "key"), add_key) &&
        add_each(table, json_object_get(json, "references"), add_reference) &&
        add_each(table, json_object_get(json, "blocked"), add_blocked))
        return g_steal_pointer(&table);
    seam_fail(error, SEAM_ERROR_PERMANENT, "If a newer seam wrote it, run that version.",
              "the stored definition of table \"%s\" is not valid", table->name ? table->name : "");
    return NULL;
}
