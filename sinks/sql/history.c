/* The history table: one row per key for each source transaction that changed it. */
#include "sinks/sql/sql.h"

#define OWN_COLUMNS "_weld_valid_from, _weld_valid_to, _weld_op, _weld_seq, _weld_lsn, _weld_synced"

static const char *creating(SeamSql *sql, const char *history, const GArray *fields) {
    return seam_sql_creating(
        sql, "", history,
        SQL(sql,
            "{0}, _weld_valid_from {1}, _weld_valid_to {1}, _weld_op {2}, _weld_seq {3},"
            " _weld_lsn {2}, _weld_synced {1}",
            seam_sql_declare(sql, fields), seam_sql_type(sql, seam_sql_plain(SEAM_TYPE_TIMESTAMPTZ)),
            seam_sql_type(sql, seam_sql_plain(SEAM_TYPE_TEXT)), seam_sql_type(sql, seam_sql_plain(SEAM_TYPE_INT64))));
}

/* A version for each live row m, narrowed by a join and a further condition. */
static const char *opening(SeamSql *sql, const SeamSqlLayout *layout, const char *history, const GArray *fields,
                           const SeamTransaction *moment, const char *join, const char *condition) {
    return SQL(sql,
               "INSERT INTO {0} ({2}, " OWN_COLUMNS ") SELECT {3}, {4}, NULL, 'snapshot', {5}, {6}, {7}"
               " FROM {1} AS m {8} WHERE m._weld_deleted_at IS NULL {9}",
               history, seam_sql_mirror_name(sql, layout), seam_sql_each(sql, fields, "{0}", ", "),
               seam_sql_each(sql, fields, "m.{0}", ", "), seam_sql_time(sql, moment->time),
               seam_sql_number(sql, moment->sequence), seam_sql_position(sql, moment),
               seam_sql_time(sql, g_get_real_time()), join, condition);
}

/* After a time without history: rows that have gone meanwhile get their delete, and changed ones a new version. */
static const char *catching_up(SeamSql *sql, const SeamSqlLayout *layout, const GArray *fields,
                               const SeamTransaction *moment) {
    g_autoptr(GArray) key = seam_sql_layout_fields(sql, layout, true);
    const char *history = seam_sql_history_name(sql, layout);
    const char *same_key = seam_sql_each(sql, key, "m.{0} = s.{0}", " AND ");
    const char *live = SQL(sql, "SELECT 1 FROM {0} AS m WHERE {1} AND m._weld_deleted_at IS NULL",
                           seam_sql_mirror_name(sql, layout), same_key);
    return SQL(sql,
               "INSERT INTO {0} ({1}, " OWN_COLUMNS ") SELECT {1}, {4}, {4}, 'delete', {5}, {6}, {7} FROM {0} AS s"
               " WHERE _weld_valid_to IS NULL AND NOT EXISTS ({2});"
               "UPDATE {0} AS s SET _weld_valid_to = {4}, _weld_synced = {7}"
               " WHERE _weld_valid_to IS NULL AND NOT EXISTS ({2} AND NOT ({3})); {8}",
               history, seam_sql_each(sql, fields, "{0}", ", "), live,
               seam_sql_any_differs(sql, (SeamSqlField *)fields->data, fields->len), seam_sql_time(sql, moment->time),
               seam_sql_number(sql, moment->sequence), seam_sql_position(sql, moment),
               seam_sql_time(sql, g_get_real_time()),
               opening(sql, layout, history, fields, moment,
                       SQL(sql, "LEFT JOIN {0} AS s ON {1} AND s._weld_valid_to IS NULL", history, same_key),
                       "AND s._weld_op IS NULL"));
}

bool seam_sql_start_history(SeamSql *sql, SeamSqlTable *table, const SeamTransaction *transaction, GError **error) {
    SeamSqlLayout *layout = table->layout;
    if (!table->definition->history || layout->history_current)
        return true;
    g_autoptr(GArray) fields = seam_sql_layout_fields(sql, layout, false);
    bool is_new = !layout->history;
    if (is_new &&
        !seam_sql_place(sql, table->definition, SEAM_SQL_HISTORY_SUFFIX, &layout->schema, &layout->history, error))
        return false;
    /* Where a new table shows at once, it is filled out of sight. */
    const char *hidden = is_new && seam_sql_ddl_commits(sql) ? seam_sql_spare_name(sql) : NULL;
    const char *history = hidden ? seam_sql_own(sql, hidden) : seam_sql_history_name(sql, layout);
    if (is_new && !seam_sql_alter(sql, layout, creating(sql, history, fields), error))
        return false;
    layout->history_current = true;
    /* A mirror that is taken over meets its definition outside any transaction. */
    int64_t now = g_get_real_time();
    SeamTransaction moment = transaction->sequence ? *transaction : (SeamTransaction){now, now};
    if (!is_new)
        return seam_sql_plan(sql, true, error) &&
               seam_sql_alter(sql, layout, catching_up(sql, layout, fields, &moment), error);
    return seam_sql_alter(sql, layout, opening(sql, layout, history, fields, &moment, "", ""), error) &&
           seam_sql_index_history(sql, layout, history, error) &&
           (!hidden || seam_sql_move_table(sql, layout, SEAM_SQL_OWN_SCHEMA, hidden, layout->history, error));
}

/* A transaction that was written in parts still gives a key one version: the later part replaces the earlier one's,
 * and says what both did together. */
static const char *rejoining(SeamSql *sql, const SeamSqlTarget *target, const char *split) {
    const char *key = seam_sql_each(sql, target->key, "{0}", ", ");
    const char *same_key = seam_sql_each(sql, target->key, "h.{0} = s.{0}", " AND ");
    const char *removing =
        sql->dialect->delete_join
            ? SQL(sql, sql->dialect->delete_join, target->history, target->stage,
                  SQL(sql, "s._seam_sequence = {0} AND m._weld_seq = {0} AND {1}", split,
                      seam_sql_same_key(sql, target)),
                  target->history_hint)
            : SQL(sql,
                  "DELETE FROM {0} WHERE _weld_seq = {2} AND ({3}) IN (SELECT {3} FROM {1} WHERE _seam_sequence = {2})",
                  target->history, target->stage, split, key);
    return SQL(sql,
               "{3}; UPDATE {1} AS s SET _seam_op = CASE WHEN (SELECT _weld_op FROM {0} AS h{5} WHERE {4}"
               " ORDER BY _weld_seq DESC LIMIT 1) <> 'delete' THEN 2 ELSE 1 END"
               " WHERE _seam_sequence = {2} AND _seam_op IN (1, 2);",
               target->history, target->stage, split, removing, same_key, target->history_hint);
}

const char *seam_sql_history_statements(SeamSql *sql, const SeamSqlTarget *target, int64_t split, bool key_only,
                                        const char *now) {
    const char *same_key = seam_sql_same_key(sql, target);
    const char *closing =
        SQL(sql, sql->dialect->update_join, target->history,
            SQL(sql, "{0}, {1}", seam_sql_assign(sql, "_weld_valid_to", "s._seam_time"),
                seam_sql_assign(sql, "_weld_synced", now)),
            target->stage, SQL(sql, "s._seam_first = 1 AND {0} AND m._weld_valid_to IS NULL", same_key),
            target->history_hint);
    const char *columns = seam_sql_each(sql, target->fields, "{0}", ", ");
    const char *adding = SQL(sql,
                             "INSERT INTO {0} ({2}, " OWN_COLUMNS ") SELECT {2}, _seam_time, _seam_until, CASE _seam_op"
                             " WHEN 0 THEN 'snapshot' WHEN 1 THEN 'insert' WHEN 2 THEN 'update' ELSE 'delete' END,"
                             " _seam_sequence, _seam_position, {3} FROM {1} WHERE _seam_op < 4;",
                             target->history, target->stage, columns, now);
    const char *deleting =
        SQL(sql,
            "INSERT INTO {0} ({2}, " OWN_COLUMNS ") SELECT {4}, s._seam_time, s._seam_time, 'delete',"
            " s._seam_sequence, s._seam_position, {3} FROM {1} AS s JOIN {5} AS m{7} ON {6}"
            " WHERE s._seam_op = 4 AND m._weld_deleted_at IS NULL;",
            target->history, target->stage, columns, now, seam_sql_each(sql, target->fields, "m.{0}", ", "),
            target->table, same_key, target->hint);
    return SQL(sql, "{0}{1}; {2}{3}", split ? rejoining(sql, target, seam_sql_number(sql, split)) : "", closing, adding,
               key_only ? deleting : "");
}
