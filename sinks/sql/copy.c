/* A copy is loaded into a hidden table. The first becomes the mirror; later ones are compared with it. */
#include "sinks/sql/sql.h"

static void forget_copy(SeamSql *sql, SeamSqlTable *table) {
    seam_sql_target_free(sql, g_steal_pointer(&table->copy));
}

static bool drop_copy(SeamSql *sql, SeamSqlTable *table, const char *name, GError **error) {
    return seam_sql_alter(sql, table->layout,
                          SQL(sql, "DROP TABLE IF EXISTS {0}", seam_sql_qualified(sql, SEAM_SQL_OWN_SCHEMA, name)),
                          error);
}

/* They go after the commit. The new copy's own table may be there from a batch that was undone. */
static bool drop_other_copies(SeamSql *sql, SeamSqlTable *table, const SeamCopy *copy, GError **error) {
    int id = table->definition->id;
    g_autoptr(GPtrArray) names =
        seam_sql_texts(sql,
                       SQL(sql, sql->dialect->tables_from, seam_sql_text(sql, SEAM_SQL_OWN_SCHEMA),
                           seam_sql_text(sql, seam_sql_copy_name(sql, id, NULL))),
                       1, error);
    for (guint i = 0; names && i < names->len; i++) {
        const char *name = names->pdata[i];
        if (!(g_str_equal(name, seam_sql_copy_name(sql, id, copy))
                  ? seam_sql_run(sql, SQL(sql, "DELETE FROM {0}", seam_sql_own(sql, name)), error)
                  : drop_copy(sql, table, name, error)))
            return false;
    }
    return names != NULL;
}

bool seam_sql_copy_begin(SeamSink *sink, const SeamTable *definition, const SeamCopy *copy, GError **error) {
    SeamSql *sql = (SeamSql *)sink;
    SeamSqlTable *table = seam_sql_table(sql, definition->id);
    forget_copy(sql, table);
    return seam_sql_leave(sql, seam_sql_ddl_commits(sql)
                                   ? drop_other_copies(sql, table, copy, error)
                                   : drop_copy(sql, table, seam_sql_copy_name(sql, definition->id, copy), error));
}

/* seam's own columns are the same in every copied row, so where that is free they are added after the load. */
static bool adds_own_later(const SeamSql *sql, const SeamSqlTable *table) {
    return sql->dialect->fills_at_once && table->copy->fields->len > 0;
}

static GArray *loaded_fields(SeamSql *sql, const SeamSqlTable *table) {
    return adds_own_later(sql, table) ? seam_sql_fields_copy(table->copy->fields)
                                      : seam_sql_target_fields(sql, table, table->copy);
}

static bool add_own_columns(SeamSql *sql, const SeamSqlTable *table, const SeamTransaction *transaction,
                            GError **error) {
    const char *values[SEAM_OWN_COUNT] = {[SEAM_OWN_SYNCED] = seam_sql_time(sql, g_get_real_time()),
                                          [SEAM_OWN_DELETED] = "NULL",
                                          [SEAM_OWN_POSITION] = seam_sql_position(sql, transaction)};
    g_autoptr(GArray) fields = seam_sql_target_fields(sql, table, table->copy);
    for (guint i = table->copy->fields->len; i < fields->len; i++) {
        const SeamSqlField *field = &g_array_index(fields, SeamSqlField, i);
        if (!seam_sql_run(sql,
                          SQL(sql, sql->dialect->add_filled, table->copy->table, field->name,
                              seam_sql_type(sql, field->column),
                              values[field->index - table->definition->column_count]),
                          error))
            return false;
    }
    return true;
}

/* Made with the first rows, not at the begin: a thousand copies may begin in one batch. */
static bool ensure_copy(SeamSql *sql, SeamSqlTable *table, const SeamCopy *copy, GError **error) {
    if (table->copy)
        return true;
    if (!seam_sql_expect_current(table, error))
        return false;
    table->copy = seam_sql_target_new(sql, table, copy);
    g_autoptr(GArray) fields = loaded_fields(sql, table);
    const char *columns = seam_sql_declare(sql, fields);
    if (seam_sql_ddl_commits(sql) && table->copy->key->len > 0)
        columns = SQL(sql, "{0}, {1}", columns, seam_sql_key_clause(sql, table->copy->key, false, NULL));
    const char *options = sql->dialect->mirror_options ? sql->dialect->mirror_options : "";
    return seam_sql_prepare(
        sql, SQL(sql, "{0}{1}", seam_sql_creating(sql, "IF NOT EXISTS ", table->copy->table, columns), options), error);
}

typedef struct {
    SeamNextRow next;
    void *context;
    SeamValue *values;
    int count;
} Widening;

static bool next_with_own(void *context, const SeamValue **row, GError **error) {
    Widening *widening = context;
    if (!widening->next(widening->context, row, error))
        return false;
    if (*row)
        *row = memcpy(widening->values, *row, widening->count * sizeof(SeamValue));
    return true;
}

bool seam_sql_copy_rows(SeamSink *sink, const SeamTransaction *transaction, const SeamTable *definition,
                        const SeamCopy *copy, SeamNextRow next, void *context, GError **error) {
    SeamSql *sql = (SeamSql *)sink;
    SeamSqlTable *table = seam_sql_table(sql, definition->id);
    if (!ensure_copy(sql, table, copy, error))
        return seam_sql_leave(sql, false);
    g_autofree SeamValue *values = g_new0(SeamValue, definition->column_count + SEAM_OWN_COUNT);
    values[definition->column_count + SEAM_OWN_SYNCED] = seam_sql_integer_value(g_get_real_time());
    values[definition->column_count + SEAM_OWN_POSITION] = seam_sql_position_value(transaction);
    g_autoptr(GArray) fields = loaded_fields(sql, table);
    Widening widening = {next, context, values, definition->column_count};
    SeamSqlLoad load = {table->copy->table, (SeamSqlField *)fields->data, (int)fields->len, next_with_own, &widening};
    bool ok = seam_sql_load(sql, &load, error);
    table->altered_values += load.altered_values;
    return seam_sql_leave(sql, ok);
}

bool seam_sql_copy_mirror(SeamSink *sink, const SeamTable *definition, const SeamCopy *copy, GError **error) {
    SeamSql *sql = (SeamSql *)sink;
    SeamSqlTable *table = seam_sql_table(sql, definition->id), *donor = seam_sql_table(sql, copy->from_table);
    if (!seam_sql_flush(sql, donor, donor->mirror, error) || !ensure_copy(sql, table, copy, error))
        return seam_sql_leave(sql, false);
    const SeamSqlTarget *from = seam_sql_target(sql, donor, SEAM_TARGET_MIRROR);
    g_autoptr(GString) values = g_string_new(NULL);
    for (int i = 0; i < definition->column_count; i++) {
        int index = seam_table_find_name(donor->definition, definition->columns[i].name);
        g_string_append_printf(values, "%s%s", i ? ", " : "", g_array_index(from->fields, SeamSqlField, index).name);
    }
    const char *statement = SQL(sql, "INSERT INTO {0} ({1}{4}) SELECT {2}{4} FROM {3} WHERE _weld_deleted_at IS NULL",
                                table->copy->table, seam_sql_each(sql, table->copy->fields, "{0}", ", "), values->str,
                                from->table, adds_own_later(sql, table) ? "" : ", _weld_synced, _weld_lsn");
    return seam_sql_leave(sql, seam_sql_run(sql, statement, error));
}

bool seam_sql_copy_seal(SeamSink *sink, const SeamTransaction *transaction, const SeamTable *definition,
                        const SeamCopy *copy, GError **error) {
    SeamSql *sql = (SeamSql *)sink;
    SeamSqlTable *table = seam_sql_table(sql, definition->id);
    if (!ensure_copy(sql, table, copy, error) ||
        (adds_own_later(sql, table) && !add_own_columns(sql, table, transaction, error)))
        return seam_sql_leave(sql, false);
    const char *index = table->exists ? seam_sql_spare_name(sql) : table->layout->key_index;
    const char *statement = SQL(sql, sql->dialect->add_key, table->copy->table, seam_sql_name(sql, index),
                                seam_sql_each(sql, table->copy->key, "{0}", ", "));
    return seam_sql_leave(sql, definition->key_count == 0 || seam_sql_ddl_commits(sql) ||
                                   seam_sql_run(sql, statement, error));
}

/* ---- Publishing */

static bool adopt_grants(SeamSql *sql, const SeamSqlLayout *layout, GError **error) {
    if (!sql->dialect->adopt_grants)
        return true;
    g_autoptr(GPtrArray) grants = seam_sql_texts(
        sql, SQL(sql, sql->dialect->adopt_grants, seam_sql_text(sql, layout->schema), seam_sql_text(sql, layout->name)),
        1, error);
    for (guint i = 0; grants && i < grants->len; i++)
        if (!seam_sql_run(sql, grants->pdata[i], error))
            return false;
    return grants != NULL;
}

/* A thousand small tables are written again in less time than they are renamed. */
static bool rename_or_rewrite(SeamSql *sql, const SeamSqlTable *table, GError **error) {
    const char *copy = table->copy->table, *mirror = seam_sql_mirror_name(sql, table->layout);
    bool large;
    if (!seam_sql_any(sql, SQL(sql, "SELECT 1 FROM {0} LIMIT 1 OFFSET 10000", copy), &large, error))
        return false;
    if (large)
        return seam_sql_run(sql, SQL(sql, sql->dialect->rename_large_copy, copy, mirror), error);
    g_autoptr(GArray) fields = seam_sql_target_fields(sql, table, table->copy);
    return seam_sql_run(sql,
                        SQL(sql, "{0}; INSERT INTO {1} SELECT * FROM {2}; DROP TABLE {2}",
                            seam_sql_creating(sql, "", mirror, seam_sql_declare(sql, fields)), mirror, copy),
                        error) &&
           seam_sql_create_indexes(sql, table->layout, error);
}

static bool become_mirror(SeamSql *sql, SeamSqlTable *table, const char *hidden, GError **error) {
    SeamSqlLayout *layout = table->layout;
    table->exists = true;
    return seam_sql_place(sql, table->definition, "", &layout->schema, &layout->name, error) &&
           (sql->dialect->rename_large_copy
                ? rename_or_rewrite(sql, table, error)
                : seam_sql_move_table(sql, layout, SEAM_SQL_OWN_SCHEMA, hidden, layout->name, error)) &&
           adopt_grants(sql, layout, error);
}

static const char *exact(SeamSql *sql, const SeamSqlField *field, const char *alias) {
    return SQL(sql, sql->dialect->exact_form(field->column), SQL(sql, "{0}{1}", alias, field->name));
}

/* Nested in halves, since databases limit the depth of an expression. */
// NOLINTNEXTLINE(misc-no-recursion): as deep as the logarithm of the column count
const char *seam_sql_any_differs(SeamSql *sql, const SeamSqlField *fields, guint count) {
    if (count == 1)
        return SQL(sql, sql->dialect->differs, exact(sql, fields, "m."), exact(sql, fields, "s."));
    return SQL(sql, "({0} OR {1})", seam_sql_any_differs(sql, fields, count / 2),
               seam_sql_any_differs(sql, fields + count / 2, count - count / 2));
}

/* Each column from the copy if it has it, and else from the mirror. */
static const char *copied_values(SeamSql *sql, const SeamSqlTable *table, const SeamSqlTarget *mirror,
                                 const SeamCopy *copy) {
    g_autoptr(GString) values = g_string_new(NULL);
    for (guint i = 0; i < mirror->fields->len; i++) {
        const SeamSqlField *field = &g_array_index(mirror->fields, SeamSqlField, i);
        bool copied = seam_copy_has_column(copy, table->definition->columns[field->index].id);
        g_string_append_printf(values, "%s%s.%s", i ? ", " : "", copied ? "s" : "m", field->name);
    }
    return seam_sql_keep(sql, g_strdup(values->str));
}

static bool merge_differences(SeamSql *sql, SeamSqlTable *table, const SeamTransaction *transaction,
                              const SeamCopy *copy, GError **error) {
    SeamSqlTarget *mirror = seam_sql_target(sql, table, SEAM_TARGET_MIRROR);
    const SeamSqlTarget *copied = table->copy;
    SeamMode mode = table->definition->mode;
    const char *absent =
        SQL(sql, "(m.{0} IS NULL OR m._weld_deleted_at IS NOT NULL)", g_array_index(mirror->key, SeamSqlField, 0).name);
    const char *differs = seam_sql_any_differs(sql, (SeamSqlField *)copied->fields->data, copied->fields->len);
    const char *condition = SQL(sql,
                                copy->columns                                 ? "NOT {0} AND {1}"
                                : mode == SEAM_MODE_APPEND && !copy->all_rows ? "{0}"
                                                                              : "({0} OR {1})",
                                absent, differs);
    const char *from = SQL(sql, "{0} AS s LEFT JOIN {1} AS m{4} ON {2} WHERE s._weld_deleted_at IS NULL AND {3}",
                           copied->table, mirror->table, seam_sql_same_key(sql, mirror), condition, mirror->hint);
    /* Where copies are how changes arrive at all, history calls them what they are. */
    const char *op = mode == SEAM_MODE_CDC ? "0" : SQL(sql, "CASE WHEN {0} THEN 1 ELSE 2 END", absent);
    SeamStaged staged = {.first_sequence = transaction->sequence, .last_sequence = transaction->sequence};
    if (!seam_sql_plan(sql, copy->all_rows, error) ||
        !seam_sql_stage_query(sql, mirror, transaction, mirror->fields, copied_values(sql, table, mirror, copy), op,
                              from, &staged.rows, error))
        return false;
    staged.merges = staged.rows;
    if (staged.rows > 0 && !seam_sql_merge(sql, table, mirror, &staged, error))
        return false;
    const char *vanished = SQL(sql, "NOT EXISTS (SELECT 1 FROM {0} AS s{2} WHERE {1} AND s._weld_deleted_at IS NULL)",
                               copied->table, seam_sql_same_key(sql, mirror), copied->hint);
    if (copy->all_rows && !seam_sql_delete_where(sql, table, mirror, transaction, vanished, error))
        return false;
    return table->definition->soft_deletes ||
           seam_sql_run(sql, SQL(sql, "DELETE FROM {0} WHERE _weld_deleted_at IS NOT NULL", mirror->table), error);
}

static bool replace_rows(SeamSql *sql, const SeamSqlTable *table, GError **error) {
    g_autoptr(GArray) fields = seam_sql_target_fields(sql, table, table->copy);
    return seam_sql_run(sql,
                        SQL(sql, "DELETE FROM {0}; INSERT INTO {0} ({1}) SELECT {1} FROM {2}",
                            seam_sql_mirror_name(sql, table->layout), seam_sql_each(sql, fields, "{0}", ", "),
                            table->copy->table),
                        error);
}

/* Without a key, a row is new if the copy has it more often than the mirror. Only the columns that the mirror has had
 * from the start are compared: its older rows are NULL in the others. */
static bool append_new_rows(SeamSql *sql, SeamSqlTable *table, const SeamCopy *copy, GError **error) {
    const SeamSqlTarget *copied = table->copy;
    g_autoptr(GString) compared = g_string_new("_seam_all");
    const char *nearby = "1 = 1";
    int cursor = seam_table_find_id(table->definition, copy->cursor);
    for (guint i = 0; i < copied->fields->len; i++) {
        const SeamSqlField *field = &g_array_index(copied->fields, SeamSqlField, i);
        if (field->column->required)
            g_string_append_printf(compared, ", %s",
                                   sql->dialect->sort_form
                                       ? SQL(sql, sql->dialect->sort_form(field->column), field->name)
                                       : exact(sql, field, ""));
        if (field->index == cursor && field->column->required)
            nearby = field->name;
    }
    g_autoptr(GArray) fields = seam_sql_target_fields(sql, table, copied);
    const char *columns = seam_sql_each(sql, fields, "{0}", ", ");
    const char *mirror = seam_sql_mirror_name(sql, table->layout);
    const char *part = SQL(sql, "SELECT {0}, -1 AS _seam_side, 0 AS _seam_all FROM {1} WHERE _weld_deleted_at IS NULL",
                           columns, mirror);
    const char *known = g_str_equal(nearby, "1 = 1")
                            ? part
                            : SQL(sql, "{0} AND {1} IN (SELECT {1} FROM {2}) UNION ALL {0} AND {1} IS NULL", part,
                                  nearby, copied->table);
    return (cursor < 0 || seam_sql_ensure_index(sql, table, &cursor, 1, error)) && seam_sql_plan(sql, true, error) &&
           seam_sql_run(
               sql,
               SQL(sql,
                   "INSERT INTO {0} ({1}) SELECT {1} FROM (SELECT {1}, _seam_side, sum(_seam_side) OVER (PARTITION BY "
                   "{2}"
                   " ORDER BY _seam_side ROWS UNBOUNDED PRECEDING) AS _seam_surplus FROM ({3} UNION ALL"
                   " SELECT {1}, 1, 0 FROM {4}) AS both_sides) AS counted WHERE _seam_side = 1 AND _seam_surplus > 0",
                   mirror, columns, compared->str, known, copied->table),
               error);
}

static bool bring_in(SeamSql *sql, SeamSqlTable *table, const SeamTransaction *transaction, const SeamCopy *copy,
                     GError **error) {
    SeamSqlLayout *layout = table->layout;
    if (copy->reset) {
        layout->history_current = false;
        const char *history = seam_sql_history_name(sql, layout);
        if (!seam_sql_run(sql, SQL(sql, "DELETE FROM {0}", seam_sql_mirror_name(sql, layout)), error) ||
            (history && !seam_sql_run(sql, SQL(sql, "DELETE FROM {0}", history), error)))
            return false;
    }
    if (!seam_table_same_key(layout->table, table->definition) && !seam_sql_rekey(sql, table, error))
        return false;
    seam_sql_target_free(sql, g_steal_pointer(&table->mirror));
    if (copy->reset || (table->definition->key_count == 0 && copy->all_rows))
        return replace_rows(sql, table, error);
    return table->definition->key_count ? merge_differences(sql, table, transaction, copy, error)
                                        : append_new_rows(sql, table, copy, error);
}

/* Where DDL commits, the key has to change before the batch that brings the copy in. */
static bool rekey_ahead(SeamSql *sql, const SeamTransaction *transaction, const SeamTable *definition, GError **error) {
    if (!seam_sql_table(sql, definition->id) && !seam_sql_table_define(sql, transaction, definition, error))
        return false;
    SeamSqlTable *table = seam_sql_table(sql, definition->id);
    return !table->exists || seam_table_same_key(table->layout->table, definition) ||
           (seam_sql_rekey(sql, table, error) && seam_sql_layout_store(sql, table->layout, error));
}

bool seam_sql_copy_end(SeamSink *sink, const SeamTransaction *transaction, const SeamTable *definition,
                       const SeamCopy *copy, GError **error) {
    SeamSql *sql = (SeamSql *)sink;
    if (seam_sql_ddl_commits(sql)) {
        sink->wants_commit = true; /* which is what publishes the table */
        if (!seam_sql_reshape(sql, transaction, definition, rekey_ahead, error))
            return seam_sql_leave(sql, false);
    }
    SeamSqlTable *table = seam_sql_table(sql, definition->id);
    const char *hidden = seam_sql_copy_name(sql, definition->id, copy);
    bool ok = seam_sql_flush(sql, table, table->mirror, error) && seam_sql_flush(sql, table, table->copy, error) &&
              (table->exists ? bring_in(sql, table, transaction, copy, error) && drop_copy(sql, table, hidden, error)
                             : become_mirror(sql, table, hidden, error)) &&
              seam_sql_start_history(sql, table, transaction, error) &&
              seam_sql_layout_store(sql, table->layout, error);
    seam_sql_table_reset(sql, table);
    return seam_sql_leave(sql, ok);
}
