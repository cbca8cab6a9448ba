/* The statements that apply a stage (as s) to its target (as m). Rows from a fold, a truncate or a copy all
 * pass here. */
#include "sinks/sql/sql.h"

/* Deleting is quick and leaves the room taken; giving it back is slow. */
enum { ROWS_BEFORE_SHRINKING = 1000 };

const char *seam_sql_same_key(SeamSql *sql, const SeamSqlTarget *target) {
    return seam_sql_each(sql, target->key, "m.{0} = s.{0}", " AND ");
}

const char *seam_sql_assign(SeamSql *sql, const char *column, const char *expression) {
    return SQL(sql, sql->dialect->assignment, column, expression);
}

static void add_assignment(SeamSql *sql, GString *list, const char *column, const char *expression) {
    g_string_append_printf(list, "%s%s", list->len ? ", " : "", seam_sql_assign(sql, column, expression));
}

static const char *unless_gap(SeamSql *sql, const SeamSqlField *field, const char *staged, const char *stored) {
    return SQL(sql, "CASE substr({0}._seam_gaps, {1}, 1) WHEN '1' THEN {2}.{3} ELSE {0}.{3} END", staged,
               seam_sql_number(sql, field->index + 1), stored, field->name);
}

/* Here the stage is what gets updated, so it is m. */
static const char *filling_gaps(SeamSql *sql, const SeamSqlTarget *target, const SeamStaged *staged) {
    g_autoptr(GString) list = g_string_new(NULL);
    for (guint i = 0; i < target->fields->len; i++) {
        const SeamSqlField *field = &g_array_index(target->fields, SeamSqlField, i);
        if (seam_fold_column_has_gaps(staged->gaps, field->index))
            add_assignment(sql, list, field->name, unless_gap(sql, field, "m", "s"));
    }
    add_assignment(sql, list, "_seam_gaps", "NULL");
    return SQL(sql, "{0};",
               SQL(sql, sql->dialect->update_each ? sql->dialect->update_each : sql->dialect->update_join,
                   target->stage, list->str, target->table,
                   seam_sql_each(sql, target->key, "s.{0} = m._seam_from_{1}", " AND "), target->hint));
}

static const char *updating(SeamSql *sql, const SeamSqlTarget *target, GString *list, const char *now,
                            const char *condition) {
    add_assignment(sql, list, "_weld_synced", now);
    add_assignment(sql, list, "_weld_deleted_at", "CASE WHEN s._seam_op >= 3 THEN s._seam_time END");
    if (target->positions)
        add_assignment(sql, list, "_weld_lsn", "s._seam_position");
    return SQL(sql, sql->dialect->update_join, target->table, list->str, target->stage,
               SQL(sql, "s._seam_last = 1 AND {0} AND {1}", condition, seam_sql_same_key(sql, target)), target->hint);
}

static const char *marking_deleted(SeamSql *sql, const SeamSqlTarget *target, const char *now) {
    g_autoptr(GString) list = g_string_new(NULL);
    return SQL(sql, "{0};", updating(sql, target, list, now, "s._seam_op = 4 AND m._weld_deleted_at IS NULL"));
}

static const char *overwriting(SeamSql *sql, const SeamSqlTarget *target, const SeamStaged *staged, const char *now) {
    g_autoptr(GString) list = g_string_new(NULL);
    for (guint i = 0; i < target->fields->len; i++) {
        const SeamSqlField *field = &g_array_index(target->fields, SeamSqlField, i);
        /* A key that matches may still be spelled differently. */
        if (field->in_key && g_str_equal(sql->dialect->exact_form(field->column), "{0}"))
            continue;
        bool gaps = staged->gaps && seam_fold_column_has_gaps(staged->gaps, field->index);
        add_assignment(sql, list, field->name,
                       gaps ? unless_gap(sql, field, "s", "m") : SQL(sql, "s.{0}", field->name));
    }
    for (guint i = 0; i < target->dropped->len; i++)
        add_assignment(sql, list, g_array_index(target->dropped, SeamSqlField, i).name, "NULL");
    return updating(sql, target, list, now, "s._seam_op < 4");
}

/* A copy of some rows also sees changes to the others. It must not take those in with their gaps as NULL. */
static const char *inserting(SeamSql *sql, const SeamSqlTarget *target, const char *now) {
    return SQL(sql,
               "INSERT INTO {0} ({1}, _weld_synced, _weld_deleted_at{2}) SELECT {1}, {3},"
               " CASE WHEN _seam_op = 3 THEN _seam_time END{4} FROM {5} AS s WHERE _seam_last = 1 AND _seam_op < 4"
               " AND NOT EXISTS (SELECT 1 FROM {0} AS m{8} WHERE {6}){7};",
               target->table, seam_sql_each(sql, target->fields, "{0}", ", "), target->positions ? ", _weld_lsn" : "",
               now, target->positions ? ", _seam_position" : "", target->stage, seam_sql_same_key(sql, target),
               target->is_copy ? " AND _seam_gaps IS NULL" : "", target->hint);
}

static const char *emptying(SeamSql *sql, SeamSqlTarget *target, int64_t rows) {
    target->staged_rows += rows;
    if (target->staged_rows < ROWS_BEFORE_SHRINKING)
        return SQL(sql, "DELETE FROM {0}", target->stage);
    target->staged_rows = 0;
    if (sql->dialect->shrink_stage)
        return SQL(sql, sql->dialect->shrink_stage, target->stage);
    return seam_sql_dropping_stage(sql, seam_sql_keep(sql, g_steal_pointer(&target->stage)));
}

bool seam_sql_merge(SeamSql *sql, SeamSqlTable *table, SeamSqlTarget *target, const SeamStaged *staged,
                    GError **error) {
    const char *now = seam_sql_time(sql, g_get_real_time());
    const char *history = "";
    if (target->history) {
        int64_t split = staged->first_sequence == table->last_sequence ? table->last_sequence : 0;
        history = seam_sql_history_statements(sql, target, split, staged->key_only, now);
        table->last_sequence = staged->last_sequence;
    }
    const char *statements = SQL(sql, "{0}{1}{2}{3}", staged->borrows ? filling_gaps(sql, target, staged) : "", history,
                                 staged->key_only ? marking_deleted(sql, target, now) : "",
                                 staged->merges ? overwriting(sql, target, staged, now) : "");
    int64_t matched = 0;
    if (!seam_sql_plan(sql, false, error) || !seam_sql_count(sql, statements, &matched, error))
        return false;
    const char *adding = staged->merges > 0 && matched < staged->merges ? inserting(sql, target, now) : "";
    return seam_sql_run(sql, SQL(sql, "{0}{1}", adding, emptying(sql, target, staged->rows)), error);
}

bool seam_sql_delete_where(SeamSql *sql, SeamSqlTable *table, SeamSqlTarget *target, const SeamTransaction *transaction,
                           const char *condition, GError **error) {
    const char *live = SQL(sql, "WHERE m._weld_deleted_at IS NULL AND {0}", condition);
    if (target->key->len == 0)
        return seam_sql_run(sql,
                            SQL(sql, "UPDATE {0} AS m SET _weld_deleted_at = {1}, _weld_synced = {2} {3}",
                                target->table, seam_sql_time(sql, transaction->time),
                                seam_sql_time(sql, g_get_real_time()), live),
                            error);
    SeamStaged staged = {
        .key_only = true, .first_sequence = transaction->sequence, .last_sequence = transaction->sequence};
    return seam_sql_plan(sql, true, error) &&
           seam_sql_stage_query(sql, target, transaction, target->key, seam_sql_each(sql, target->key, "m.{0}", ", "),
                                seam_sql_number(sql, SEAM_STAGED_KEY_ONLY_DELETE),
                                SQL(sql, "{0} AS m {1}", target->table, live), &staged.rows, error) &&
           (staged.rows == 0 || seam_sql_merge(sql, table, target, &staged, error));
}
