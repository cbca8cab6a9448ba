/* The sink that all SQL destinations share: holds the tables, folds their changes, and commits batches. */
#include "sinks/sql/sql.h"

bool seam_sql_leave(SeamSql *sql, bool ok) {
    g_ptr_array_set_size(sql->scratch, 0);
    return ok;
}

SeamSink *seam_sql_open(const SeamSinkOps *ops, const SeamSqlDialect *dialect, const SeamSqlTransport *transport,
                        const SeamSinkSetup *setup, GError **error) {
    SeamSqlConnection *connection = transport->connect(setup, error);
    if (!connection)
        return NULL;
    SeamSql *sql = g_new(SeamSql, 1);
    *sql = (SeamSql){.base.ops = ops,
                     .dialect = transport->dialect ? transport->dialect(connection) : dialect,
                     .transport = transport,
                     .setup = setup,
                     .connection = connection,
                     .journal = json_array(),
                     .plans_scans = true,
                     .tables = g_hash_table_new(NULL, NULL),
                     .scratch = g_ptr_array_new_with_free_func(g_free),
                     .stale_stages = g_ptr_array_new_with_free_func(g_free)};
    return &sql->base;
}

SeamSqlTable *seam_sql_table(SeamSql *sql, int id) {
    return g_hash_table_lookup(sql->tables, GINT_TO_POINTER(id));
}

void seam_sql_table_reset(SeamSql *sql, SeamSqlTable *table) {
    seam_sql_target_free(sql, g_steal_pointer(&table->mirror));
    seam_sql_target_free(sql, g_steal_pointer(&table->copy));
}

static gboolean table_free(G_GNUC_UNUSED void *id, void *data, void *sql) {
    SeamSqlTable *table = data;
    seam_sql_table_reset(sql, table);
    seam_table_unref(table->definition);
    g_clear_pointer(&table->outdated, seam_table_unref);
    g_clear_pointer(&table->layout, seam_sql_layout_free);
    g_free(table);
    return true;
}

void seam_sql_forget(SeamSink *sink, int id) {
    SeamSql *sql = (SeamSql *)sink;
    void *table;
    if (g_hash_table_steal_extended(sql->tables, GINT_TO_POINTER(id), NULL, &table))
        table_free(NULL, table, sql);
}

void seam_sql_close(SeamSink *sink) {
    SeamSql *sql = (SeamSql *)sink;
    sql->transport->close(sql->connection);
    g_clear_pointer(&sql->aside, sql->transport->close);
    json_decref(sql->journal);
    g_free(sql->stream);
    seam_arena_clear(&sql->arena);
    g_hash_table_foreach_remove(sql->tables, table_free, sql);
    g_hash_table_unref(sql->tables);
    g_clear_pointer(&sql->orphans, g_hash_table_unref);
    g_ptr_array_unref(sql->scratch);
    g_ptr_array_unref(sql->stale_stages);
    g_free(sql);
}

bool seam_sql_finished(SeamSink *sink, int id, GError **error) {
    SeamSql *sql = (SeamSql *)sink;
    return seam_sql_leave(sql, seam_sql_journal_check(sql, id, error));
}

bool seam_sql_check(SeamSink *sink, SeamFindings *findings, GError **error) {
    SeamSql *sql = (SeamSql *)sink;
    return sql->transport->check(sql->connection, sql->setup->source, findings, error);
}

static SeamSqlTable *add_table(SeamSql *sql, const SeamTable *definition) {
    SeamSqlTable *table = g_new(SeamSqlTable, 1);
    *table = (SeamSqlTable){.definition = seam_table_ref(definition)};
    g_hash_table_insert(sql->tables, GINT_TO_POINTER(definition->id), table);
    return table;
}

SeamSqlTable *seam_sql_table_to_read(SeamSql *sql, const SeamTable *definition, GError **error) {
    if (sql->epoch)
        return seam_sql_table(sql, definition->id);
    /* Somebody else applies, and may have altered the mirror since the last read. */
    seam_sql_forget(&sql->base, definition->id);
    SeamSqlTable *table = add_table(sql, definition);
    g_auto(SeamClaim) claim = {0};
    if (!seam_sql_owner(&sql->base, &claim, error) ||
        (claim.owner && !seam_sql_layout_load(sql, definition, &table->layout, error)))
        return NULL;
    table->exists = table->layout != NULL;
    return table;
}

/* Somebody may have dropped the mirror, or its history, to have it made anew. */
static bool notice_losses(SeamSql *sql, SeamSqlTable *table, GError **error) {
    SeamSqlLayout *layout = table->layout;
    bool history_exists = false;
    if (!seam_sql_table_exists(sql, layout->schema, layout->name, &table->exists, error) ||
        (layout->history && !seam_sql_table_exists(sql, layout->schema, layout->history, &history_exists, error)))
        return false;
    if (!table->exists && history_exists)
        return seam_fail(error, SEAM_ERROR_PERMANENT,
                         "Restore it, or rename or drop its history too; seam then copies it anew.",
                         "table %s is gone, but its history is still there", seam_sql_mirror_name(sql, layout));
    if (layout->history && !history_exists) {
        g_autofree char *history = g_steal_pointer(&layout->history);
        layout->history_current = false;
        layout->table->version = 0;
        if (!seam_sql_vacate(sql, layout->schema, history, error))
            return false;
    }
    return table->exists || seam_sql_layout_remove(sql, layout, error);
}

bool seam_sql_table_define(SeamSql *sql, const SeamTransaction *transaction, const SeamTable *definition,
                           GError **error) {
    SeamSqlTable *table = seam_sql_table(sql, definition->id);
    if (table) {
        if (!seam_sql_flush(sql, table, table->mirror, error))
            return false;
        seam_sql_table_reset(sql, table);
        seam_table_unref(table->definition);
        g_clear_pointer(&table->outdated, seam_table_unref);
        table->definition = seam_table_ref(definition);
    } else {
        table = add_table(sql, definition);
        if (!seam_sql_journal_check(sql, definition->id, error) ||
            !seam_sql_layout_find(sql, definition, &table->layout, error) ||
            (table->layout && !notice_losses(sql, table, error)))
            return false;
    }
    if (!table->exists || !table->layout) {
        g_clear_pointer(&table->layout, seam_sql_layout_free);
        table->layout = seam_sql_layout_new(sql, definition);
        return true;
    }
    return table->layout->table->version == definition->version || seam_sql_stand_in(sql, table, transaction) ||
           seam_sql_evolve(sql, table, transaction, error);
}

bool seam_sql_define(SeamSink *sink, const SeamTransaction *transaction, const SeamTable *definition,
                     SeamStanding *standing, GError **error) {
    SeamSql *sql = (SeamSql *)sink;
    bool ok = seam_sql_reshape(sql, transaction, definition, seam_sql_table_define, error);
    const SeamSqlTable *table = seam_sql_table(sql, definition->id);
    if (ok && table->exists)
        *standing =
            seam_table_same_key(table->layout->table, table->definition) ? SEAM_MIRROR_READY : SEAM_MIRROR_OTHER_KEY;
    else
        *standing = SEAM_MIRROR_MISSING;
    return seam_sql_leave(sql, ok);
}

static bool flush_all(SeamSql *sql, GError **error) {
    GHashTableIter each;
    g_hash_table_iter_init(&each, sql->tables);
    for (void *data; sql->folded_bytes > 0 && g_hash_table_iter_next(&each, NULL, &data);) {
        SeamSqlTable *table = data;
        if (!seam_sql_leave(sql, seam_sql_flush(sql, table, table->mirror, error) &&
                                     seam_sql_flush(sql, table, table->copy, error)))
            return false;
    }
    return true;
}

bool seam_sql_change(SeamSink *sink, SeamTarget which, const SeamTransaction *transaction, const SeamChange *change,
                     GError **error) {
    SeamSql *sql = (SeamSql *)sink;
    SeamSqlTable *table = seam_sql_table(sql, change->table->id);
    SeamSqlTarget *target = seam_sql_target(sql, table, which);
    if (target->fold)
        sql->folded_bytes -= seam_fold_bytes(target->fold);
    else
        target->fold = seam_fold_new(table->definition, target->history != NULL, sql->dialect->keys_by_value);
    if (G_LIKELY(!table->outdated))
        seam_fold_add(target->fold, transaction, change);
    else if (!seam_sql_fold_outdated(sql, table, target->fold, transaction, change, error))
        return false;
    sql->folded_bytes += seam_fold_bytes(target->fold);
    return sql->folded_bytes < sql->setup->memory || flush_all(sql, error);
}

bool seam_sql_truncate(SeamSink *sink, SeamTarget which, const SeamTransaction *transaction,
                       const SeamTable *definition, GError **error) {
    SeamSql *sql = (SeamSql *)sink;
    SeamSqlTable *table = seam_sql_table(sql, definition->id);
    SeamSqlTarget *target = seam_sql_target(sql, table, which);
    return seam_sql_leave(sql, seam_sql_flush(sql, table, target, error) &&
                                   seam_sql_delete_where(sql, table, target, transaction, "1 = 1", error));
}

bool seam_sql_commit(SeamSink *sink, const SeamProgress *progress, GError **error) {
    SeamSql *sql = (SeamSql *)sink;
    bool ok = flush_all(sql, error);
    for (guint i = 0; ok && i < sql->stale_stages->len; i++)
        ok = seam_sql_run(sql, seam_sql_dropping_stage(sql, sql->stale_stages->pdata[i]), error);
    g_ptr_array_set_size(sql->stale_stages, 0);
    return seam_sql_leave(sql, ok && seam_sql_conclude(sql, progress, error));
}

int64_t seam_sql_altered_values(SeamSink *sink, int id) {
    SeamSqlTable *table = seam_sql_table((SeamSql *)sink, id);
    int64_t count = table ? table->altered_values : 0;
    if (table)
        table->altered_values = 0;
    return count;
}
