#include "model/table.h"

static const char *const mode_names[] = {"cdc", "full", "merge", "append"};

const char *seam_mode_name(SeamMode mode) {
    return mode_names[mode];
}

bool seam_mode_from_name(const char *name, SeamMode *mode) {
    int index = seam_name_index(mode_names, G_N_ELEMENTS(mode_names), name);
    if (index >= 0)
        *mode = (SeamMode)index;
    return index >= 0;
}

static void reference_free(void *data) {
    SeamReference *reference = data;
    g_strfreev(reference->columns);
    g_free(reference->parent_schema);
    g_free(reference->parent_name);
    g_strfreev(reference->parent_columns);
    g_free(reference);
}

static void column_clear(SeamColumn *column) {
    g_free(column->name);
    g_free(column->native);
    g_free(column->meaning);
    g_free(column->fill);
    json_decref(column->notes);
}

static void table_clear(void *data) {
    SeamTable *table = data;
    for (int i = 0; i < table->column_count; i++)
        column_clear(&table->columns[i]);
    g_free(table->columns);
    g_free(table->key);
    g_free(table->schema);
    g_free(table->name);
    g_free(table->dialect);
    g_ptr_array_unref(table->references);
    g_array_unref(table->blocked);
    g_free(table->origin);
    g_free(table->obstacle);
    g_free(table->remedy);
    json_decref(table->notes);
}

SeamTable *seam_table_new(const char *dialect, const char *schema, const char *name) {
    SeamTable *table = g_atomic_rc_box_new0(SeamTable);
    table->dialect = g_strdup(dialect);
    table->schema = g_strdup(schema);
    table->name = g_strdup(name);
    table->references = g_ptr_array_new_with_free_func(reference_free);
    table->blocked = g_array_new(false, false, sizeof(int));
    return table;
}

SeamTable *seam_table_copy(const SeamTable *table) {
    SeamTable *copy = seam_table_new(table->dialect, table->schema, table->name);
    copy->id = table->id;
    copy->version = table->version;
    copy->in_default_schema = table->in_default_schema;
    for (int i = 0; i < table->column_count; i++)
        seam_table_add_copy(copy, &table->columns[i]);
    for (int i = 0; i < table->key_count; i++)
        seam_table_add_key(copy, table->key[i]);
    for (guint i = 0; i < table->references->len; i++) {
        const SeamReference *from = table->references->pdata[i];
        *seam_table_add_reference(copy) = (SeamReference){g_strdupv(from->columns),
                                                          g_strdup(from->parent_schema),
                                                          g_strdup(from->parent_name),
                                                          g_strdupv(from->parent_columns),
                                                          from->on_delete,
                                                          from->on_update};
    }
    copy->mode = table->mode;
    copy->history = table->history;
    copy->soft_deletes = table->soft_deletes;
    g_array_append_vals(copy->blocked, table->blocked->data, table->blocked->len);
    copy->origin = g_strdup(table->origin);
    copy->obstacle = g_strdup(table->obstacle);
    copy->remedy = g_strdup(table->remedy);
    copy->estimated_rows = table->estimated_rows;
    copy->estimated_bytes = table->estimated_bytes;
    copy->notes = json_deep_copy(table->notes);
    return copy;
}

SeamTable *seam_table_ref(const SeamTable *table) {
    return g_atomic_rc_box_acquire((SeamTable *)table);
}

void seam_table_unref(SeamTable *table) {
    if (table)
        g_atomic_rc_box_release_full(table, table_clear);
}

GPtrArray *seam_tables_new(void) {
    return g_ptr_array_new_with_free_func((GDestroyNotify)seam_table_unref);
}

SeamColumn *seam_table_add_column(SeamTable *table, const char *name, SeamType type) {
    return seam_table_add_copy(table, &(SeamColumn){.name = (char *)name, .type = type});
}

SeamColumn *seam_table_add_copy(SeamTable *table, const SeamColumn *column) {
    SeamColumn copy = *column; /* before growing: it may be one of the table's own */
    copy.name = g_strdup(column->name);
    copy.native = g_strdup(column->native);
    copy.meaning = g_strdup(column->meaning);
    copy.fill = g_strdup(column->fill);
    copy.notes = json_deep_copy(column->notes);
    table->columns = g_renew(SeamColumn, table->columns, table->column_count + 1);
    table->columns[table->column_count] = copy;
    return &table->columns[table->column_count++];
}

void seam_table_remove_column(SeamTable *table, int index) {
    if (seam_table_is_key(table, index))
        table->key_count = 0;
    for (int i = 0; i < table->key_count; i++)
        table->key[i] -= table->key[i] > index;
    column_clear(&table->columns[index]);
    table->column_count--;
    memmove(&table->columns[index], &table->columns[index + 1], (table->column_count - index) * sizeof(SeamColumn));
}

void seam_table_add_key(SeamTable *table, int index) {
    table->key = g_renew(int, table->key, table->key_count + 1);
    table->key[table->key_count++] = index;
}

SeamReference *seam_table_add_reference(SeamTable *table) {
    SeamReference *reference = g_new0(SeamReference, 1);
    g_ptr_array_add(table->references, reference);
    return reference;
}

int seam_table_find_name(const SeamTable *table, const char *name) {
    for (int i = 0; i < table->column_count; i++)
        if (g_str_equal(table->columns[i].name, name))
            return i;
    return -1;
}

int seam_table_find_id(const SeamTable *table, int id) {
    for (int i = 0; i < table->column_count; i++)
        if (table->columns[i].id == id)
            return i;
    return -1;
}

bool seam_table_is_key(const SeamTable *table, int index) {
    for (int i = 0; i < table->key_count; i++)
        if (table->key[i] == index)
            return true;
    return false;
}

bool seam_table_has_hashed_key(const SeamTable *table) {
    for (int i = 0; i < table->key_count; i++)
        if (table->columns[table->key[i]].hashed)
            return true;
    return false;
}

bool seam_table_same_key(const SeamTable *a, const SeamTable *b) {
    for (int i = 0; i < a->key_count; i++) {
        int index = seam_table_find_id(b, a->columns[a->key[i]].id);
        if (index < 0 || !seam_table_is_key(b, index))
            return false;
    }
    return a->key_count == b->key_count;
}

bool seam_ids_contain(const GArray *ids, int id) {
    for (guint i = 0; i < ids->len; i++)
        if (g_array_index(ids, int, i) == id)
            return true;
    return false;
}

bool seam_table_key_changes(const SeamTable *table, const SeamValue *before, const SeamValue *after) {
    for (int i = 0; i < table->key_count; i++) {
        int column = table->key[i];
        if (before[column].kind != SEAM_VALUE_UNCHANGED &&
            !seam_value_identical(table->columns[column].type, &before[column], &after[column]))
            return true;
    }
    return false;
}

bool seam_row_has_gaps(const SeamTable *table, const SeamValue *row) {
    for (int i = 0; i < table->column_count; i++)
        if (row[i].kind == SEAM_VALUE_UNCHANGED)
            return true;
    return false;
}

bool seam_table_same_name(const SeamTable *a, const SeamTable *b) {
    return g_str_equal(a->name, b->name) && g_strcmp0(a->schema, b->schema) == 0;
}

void seam_table_take_name(SeamTable *table, const SeamTable *from) {
    g_free(table->schema);
    g_free(table->name);
    table->schema = g_strdup(from->schema);
    table->name = g_strdup(from->name);
    table->in_default_schema = from->in_default_schema;
}

char *seam_table_label(const SeamTable *table) {
    return table->in_default_schema ? g_strdup(table->name) : g_strconcat(table->schema, ".", table->name, NULL);
}

bool seam_column_same_type(const SeamColumn *a, const SeamColumn *b) {
    return a->type == b->type && a->precision == b->precision && a->scale == b->scale && a->hashed == b->hashed &&
           g_strcmp0(a->native, b->native) == 0;
}

/* Whether `to` is an exact number with room for so many digits before and after the point. */
static bool holds_digits(const SeamColumn *to, int whole, int scale) {
    if (to->type == SEAM_TYPE_NUMERIC && to->precision == 0)
        return true;
    return (to->type == SEAM_TYPE_DECIMAL || to->type == SEAM_TYPE_NUMERIC) && to->precision - to->scale >= whole &&
           to->scale >= scale;
}

bool seam_column_widens(const SeamColumn *from, const SeamColumn *to) {
    static const int integer_digits[] = {[SEAM_TYPE_INT16] = 5, [SEAM_TYPE_INT32] = 10, [SEAM_TYPE_INT64] = 19};
    bool same = from->type == to->type;
    if (from->hashed != to->hashed)
        return false;
    switch (from->type) {
    case SEAM_TYPE_INT16:
    case SEAM_TYPE_INT32:
    case SEAM_TYPE_INT64:
        return (to->type >= from->type && to->type <= SEAM_TYPE_INT64) ||
               holds_digits(to, integer_digits[from->type], 0);
    case SEAM_TYPE_FLOAT32:
        return same || to->type == SEAM_TYPE_FLOAT64;
    case SEAM_TYPE_DECIMAL:
    case SEAM_TYPE_NUMERIC:
        return from->precision ? holds_digits(to, from->precision - from->scale, from->scale) : same && !to->precision;
    case SEAM_TYPE_TEXT:
    case SEAM_TYPE_BYTES:
        return same && (!to->precision || (from->precision && to->precision >= from->precision));
    case SEAM_TYPE_TIME:
    case SEAM_TYPE_TIMESTAMP:
    case SEAM_TYPE_TIMESTAMPTZ:
    case SEAM_TYPE_INTERVAL:
        return same && to->scale >= from->scale;
    case SEAM_TYPE_JSON:
    case SEAM_TYPE_OTHER:
        return seam_column_same_type(from, to);
    default:
        return same;
    }
}

bool seam_column_carries_over(const SeamColumn *from, const SeamColumn *to) {
    bool has_length = from->type == SEAM_TYPE_TEXT || from->type == SEAM_TYPE_BYTES;
    return seam_column_widens(from, to) || (has_length && seam_column_widens(to, from));
}
