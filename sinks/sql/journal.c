/* Changes to tables where DDL commits the open transaction, and so cannot be part of a batch.
 *
 * The statements are stored as steps, in the transaction that stores the layout which they lead to, and are run once
 * that has committed. A step is removed in its own transaction, so one that is no DDL runs exactly once. One that is
 * DDL commits the mark that it has started, and only then is "already done" believed. */
#include "sinks/sql/sql.h"

void seam_sql_journal_add(SeamSql *sql, const SeamSqlLayout *layout, json_t *step) {
    json_array_append_new(sql->journal, json_pack("[i, o]", layout->table->id, step));
}

bool seam_sql_alter(SeamSql *sql, const SeamSqlLayout *layout, const char *statements, GError **error) {
    if (!seam_sql_ddl_commits(sql))
        return seam_sql_run(sql, statements, error);
    for (size_t size; *(statements += strspn(statements, "; ")); statements += size) {
        size = sql->dialect->statement_size(statements);
        seam_sql_journal_add(sql, layout, json_stringn(statements, size));
    }
    return true;
}

bool seam_sql_prepare(SeamSql *sql, const char *statement, GError **error) {
    if (!seam_sql_ddl_commits(sql))
        return seam_sql_run(sql, statement, error);
    if (!sql->aside)
        sql->aside = sql->transport->connect(sql->setup, error);
    return sql->aside && sql->transport->run(sql->aside, statement, NULL, error);
}

/* ---- Running the steps */

static const char *journal(SeamSql *sql) {
    return seam_sql_own(sql, "journal");
}

static const char *of_table(SeamSql *sql, const char *id) {
    return SQL(sql, "source = {0} AND id = {1}", seam_sql_text(sql, sql->setup->source), id);
}

static bool roll_back(SeamSql *sql, GError **error) {
    sql->in_transaction = false;
    return sql->transport->run(sql->connection, "ROLLBACK", NULL, error);
}

/* A step that the server refuses stays, with the reason. */
static bool run_step(SeamSql *sql, const char *which, const char *action, bool started, GError **error) {
    g_autoptr(json_t) step = json_loads(action, JSON_DECODE_ANY, NULL);
    g_autoptr(GError) failure = NULL;
    if (!seam_sql_run(sql, SQL(sql, "UPDATE {0} SET started = 1 WHERE {1}", journal(sql), which), error))
        return false;
    bool done = json_is_string(step) ? seam_sql_run(sql, json_string_value(step), &failure)
                                     : seam_sql_rehash_step(sql, step, &failure);
    if (done || (started && json_is_string(step) && sql->transport->was_done(sql->connection)))
        return seam_sql_run(sql, SQL(sql, "DELETE FROM {0} WHERE {1}", journal(sql), which), error) &&
               seam_sql_finish(sql, error);
    const char *noting = SQL(sql, "UPDATE {0} SET started = {2}, failure = {3} WHERE {1}", journal(sql), which,
                             seam_sql_number(sql, started), seam_sql_text(sql, failure->message));
    if (seam_error_code(failure) != SEAM_ERROR_TRANSIENT &&
        !(roll_back(sql, error) && seam_sql_run(sql, noting, error) && seam_sql_finish(sql, error)))
        return false;
    g_propagate_error(error, g_steal_pointer(&failure));
    return false;
}

/* The lock waits for the statement of a writer that was killed, which the server is still running. */
static bool run_steps(SeamSql *sql, const char *id, GError **error) {
    const char *lock = SQL(sql, "{0}.{1}", sql->setup->source, id);
    if (!sql->transport->lock(sql->connection, lock, true, error))
        return false;
    const char *query =
        SQL(sql, "SELECT step, action, started FROM {0} WHERE {1} ORDER BY step", journal(sql), of_table(sql, id));
    g_autoptr(GPtrArray) steps = seam_sql_texts(sql, query, 3, error);
    bool ok = steps != NULL;
    for (guint i = 0; ok && i < steps->len; i += 3)
        ok = run_step(sql, SQL(sql, "{0} AND step = {1}", of_table(sql, id), steps->pdata[i]), steps->pdata[i + 1],
                      g_str_equal(steps->pdata[i + 2], "1"), error);
    if (!ok)
        roll_back(sql, NULL);
    return sql->transport->lock(sql->connection, lock, false, ok ? error : NULL) && ok;
}

/* One table's refused step does not hold up the others. */
bool seam_sql_journal_resume(SeamSql *sql, GError **error) {
    if (!seam_sql_ddl_commits(sql))
        return true;
    g_autoptr(GPtrArray) ids = seam_sql_texts(sql,
                                              SQL(sql, "SELECT DISTINCT id FROM {0} WHERE source = {1}", journal(sql),
                                                  seam_sql_text(sql, sql->setup->source)),
                                              1, error);
    for (guint i = 0; ids && i < ids->len; i++) {
        g_autoptr(GError) failure = NULL;
        if (run_steps(sql, ids->pdata[i], &failure))
            continue;
        if (seam_error_code(failure) == SEAM_ERROR_TRANSIENT) {
            g_propagate_error(error, g_steal_pointer(&failure));
            return false;
        }
        sql->base.has_unfinished = true;
    }
    return ids != NULL;
}

bool seam_sql_journal_check(SeamSql *sql, int table, GError **error) {
    if (!seam_sql_ddl_commits(sql))
        return true;
    g_autoptr(GPtrArray) failures = seam_sql_texts(sql,
                                                   SQL(sql, "SELECT failure FROM {0} WHERE {1} ORDER BY step LIMIT 1",
                                                       journal(sql), of_table(sql, seam_sql_number(sql, table))),
                                                   1, error);
    if (!failures || failures->len == 0)
        return failures != NULL;
    SeamSqlLayout *layout;
    if (!seam_sql_layout_load(sql, &(SeamTable){.id = table}, &layout, error))
        return false;
    const char *name = layout ? seam_sql_mirror_name(sql, layout) : "a copy";
    g_clear_pointer(&layout, seam_sql_layout_free);
    return seam_fail(error, SEAM_ERROR_PERMANENT,
                     "Remove the cause; seam then goes on with the steps in _seam.journal.", "could not change %s: %s",
                     name, failures->pdata[0] ? (const char *)failures->pdata[0] : "a step is unfinished");
}

/* ---- Committing */

static const char *table_of(SeamSql *sql, const json_t *entry) {
    return seam_sql_number(sql, json_integer_value(json_array_get(entry, 0)));
}

bool seam_sql_conclude(SeamSql *sql, const SeamProgress *progress, GError **error) {
    g_autoptr(json_t) entries = g_steal_pointer(&sql->journal);
    sql->journal = json_array();
    for (size_t i = 0; i < json_array_size(entries); i++) {
        const json_t *entry = json_array_get(entries, i);
        const char *action = seam_sql_keep(sql, json_dumps(json_array_get(entry, 1), JSON_ENCODE_ANY));
        if (!seam_sql_run(sql,
                          SQL(sql, "INSERT INTO {0} VALUES ({1}, {2}, {3}, {4}, 0, NULL)", journal(sql),
                              seam_sql_text(sql, sql->setup->source), table_of(sql, entry),
                              seam_sql_number(sql, (int64_t)i), seam_sql_text(sql, action)),
                          error))
            return false;
    }
    if (!seam_sql_store_progress(sql, progress, error) || !seam_sql_finish(sql, error))
        return false;
    const char *last = "";
    for (size_t i = 0; i < json_array_size(entries); i++) {
        const char *id = table_of(sql, json_array_get(entries, i));
        if (!g_str_equal(id, last) && !run_steps(sql, id, error))
            return false;
        last = id;
    }
    return true;
}

/* Work from earlier source transactions is committed first, in a batch of its own. Work from this one cannot be, so it
 * is undone and made again after the change: see outdated.c. */
bool seam_sql_reshape(SeamSql *sql, const SeamTransaction *transaction, const SeamTable *definition,
                      SeamSqlReshape reshape, GError **error) {
    size_t waiting = json_array_size(sql->journal);
    bool empty = !sql->base.has_earlier_work && !sql->in_transaction && sql->folded_bytes == 0 && waiting == 0;
    if (!reshape(sql, transaction, definition, error))
        return false;
    if (json_array_size(sql->journal) == waiting)
        return true;
    SeamProgress unmoved = {sql->offset};
    if (empty) {
        sql->base.wants_commit = true;
        return seam_sql_conclude(sql, &unmoved, error);
    }
    if (!sql->base.has_earlier_work) {
        json_array_clear(sql->journal);
        seam_sql_forget(&sql->base, definition->id);
        if (!roll_back(sql, error) || !reshape(sql, transaction, definition, error))
            return false;
        if (json_array_size(sql->journal) == 0)
            return seam_fail(error, SEAM_ERROR_PERMANENT, "Run \"seam resync\" for the table.",
                             "the table cannot be made and altered in one transaction");
        if (!seam_sql_conclude(sql, &unmoved, error))
            return false;
    }
    sql->base.wants_again = true;
    return seam_fail(error, SEAM_ERROR_TRANSIENT, NULL, "the batch has to be made again");
}
