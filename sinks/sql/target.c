/* Maps a definition's columns onto the table that receives its rows. */
#include <xxhash.h>

#include "sinks/sql/sql.h"

const char *seam_sql_copy_name(SeamSql *sql, int table, const SeamCopy *copy) {
    if (seam_sql_ddl_commits(sql)) {
        const char *source = sql->setup->source;
        char *start = g_strdup_printf("copy_%016" G_GINT64_MODIFIER "x_%d_", XXH64(source, strlen(source), 0), table);
        seam_sql_keep(sql, start);
        if (!copy)
            return start;
        return seam_sql_keep(sql, g_strdup_printf("%s%016" G_GINT64_MODIFIER "x", start,
                                                  XXH64(sql->stream, strlen(sql->stream), (XXH64_hash_t)copy->id)));
    }
    const char *wanted = SQL(sql, "copy_{0}_{1}", seam_sql_number(sql, table), sql->setup->source);
    return seam_sql_own_name(sql, seam_sql_keep(sql, seam_sql_fit(sql->dialect, wanted, wanted, 0)));
}

SeamSqlTarget *seam_sql_target_new(SeamSql *sql, const SeamSqlTable *table, const SeamCopy *copy) {
    const SeamTable *definition = table->definition, *stored = table->layout->table;
    SeamSqlTarget *target = g_new(SeamSqlTarget, 1);
    const char *name = copy
                           ? seam_sql_qualified(sql, SEAM_SQL_OWN_SCHEMA, seam_sql_copy_name(sql, definition->id, copy))
                           : seam_sql_mirror_name(sql, table->layout);
    bool keeps_history = !copy && definition->history && table->layout->history_current;
    *target = (SeamSqlTarget){.table = g_strdup(name),
                              .history = keeps_history ? g_strdup(seam_sql_history_name(sql, table->layout)) : NULL,
                              .fields = seam_sql_fields_new(),
                              .key = seam_sql_fields_new(),
                              .dropped = seam_sql_fields_new(),
                              .is_copy = copy != NULL,
                              .positions = table->layout->positions};
    for (int i = 0; i < definition->column_count; i++) {
        int index = seam_table_find_id(stored, definition->columns[i].id);
        if (index >= 0 && (!copy || seam_copy_has_column(copy, definition->columns[i].id)))
            seam_sql_fields_add(sql, target->fields, stored->columns[index].name, &stored->columns[index], i);
    }
    for (int i = 0; i < definition->key_count; i++) {
        int index = seam_table_find_id(stored, definition->columns[definition->key[i]].id);
        if (index >= 0)
            seam_sql_fields_add(sql, target->key, stored->columns[index].name, &stored->columns[index],
                                definition->key[i]);
    }
    for (guint i = 0; i < target->fields->len; i++) {
        SeamSqlField *field = &g_array_index(target->fields, SeamSqlField, i);
        field->in_key = seam_table_is_key(definition, field->index);
    }
    seam_sql_key_clause(sql, target->key, false, &target->unique);
    seam_sql_choose_hints(sql, table->layout, target);
    for (int i = 0; !copy && i < stored->column_count; i++)
        if (seam_table_find_id(definition, stored->columns[i].id) < 0)
            seam_sql_fields_add(sql, target->dropped, stored->columns[i].name, &stored->columns[i], -1);
    return target;
}

void seam_sql_target_free(SeamSql *sql, SeamSqlTarget *target) {
    if (!target)
        return;
    if (target->stage)
        g_ptr_array_add(sql->stale_stages, target->stage);
    g_clear_pointer(&target->fold, seam_fold_free);
    g_free(target->table);
    g_free(target->history);
    g_free(target->hint);
    g_free(target->history_hint);
    g_array_unref(target->fields);
    g_array_unref(target->key);
    g_array_unref(target->dropped);
    g_free(target);
}

SeamSqlTarget *seam_sql_target(SeamSql *sql, SeamSqlTable *table, SeamTarget which) {
    if (which == SEAM_TARGET_COPY)
        return table->copy;
    if (!table->mirror)
        table->mirror = seam_sql_target_new(sql, table, NULL);
    return table->mirror;
}

GArray *seam_sql_target_fields(SeamSql *sql, const SeamSqlTable *table, const SeamSqlTarget *target) {
    int own = table->definition->column_count;
    GArray *fields = seam_sql_fields_copy(target->fields);
    seam_sql_fields_add(sql, fields, "_weld_synced", seam_sql_plain(SEAM_TYPE_TIMESTAMPTZ), own + SEAM_OWN_SYNCED);
    seam_sql_fields_add(sql, fields, "_weld_deleted_at", seam_sql_plain(SEAM_TYPE_TIMESTAMPTZ), own + SEAM_OWN_DELETED);
    if (target->positions)
        seam_sql_fields_add(sql, fields, "_weld_lsn", seam_sql_plain(SEAM_TYPE_TEXT), own + SEAM_OWN_POSITION);
    return fields;
}
