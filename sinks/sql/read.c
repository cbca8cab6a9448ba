/* Reads rows back: for foreign keys' effects, `seam verify` and `seam log`. */
#include "sinks/sql/sql.h"

typedef struct {
    const GArray *fields;
    SeamValue *row;
    SeamRowFunc each;
    void *context;
} Placing;

/* A column that the destination lacks stays NULL. */
static bool place_values(void *context, const SeamValue *values, GError **error) {
    const Placing *placing = context;
    for (guint i = 0; i < placing->fields->len; i++)
        placing->row[g_array_index(placing->fields, SeamSqlField, i).index] = values[i];
    return placing->each(placing->context, placing->row, error);
}

static const SeamSqlField *field_of(const SeamSqlTarget *target, int index) {
    for (guint i = 0; i < target->fields->len; i++)
        if (g_array_index(target->fields, SeamSqlField, i).index == index)
            return &g_array_index(target->fields, SeamSqlField, i);
    return NULL;
}

/* One column takes a list. Several take alternatives, nested in halves since databases limit an expression's depth. */
// NOLINTNEXTLINE(misc-no-recursion): as deep as the logarithm of the tuple count
static const char *matching(SeamSql *sql, const SeamSqlTarget *target, const SeamLookup *lookup, int first, int count) {
    if (lookup->column_count > 1 && count > 1)
        return SQL(sql, "({0} OR {1})", matching(sql, target, lookup, first, count / 2),
                   matching(sql, target, lookup, first + count / 2, count - count / 2));
    g_autoptr(GString) condition = g_string_new(NULL);
    for (int i = 0; i < lookup->column_count; i++) {
        const SeamSqlField *field = field_of(target, lookup->columns[i]);
        if (!field || count == 0)
            return "1 = 0";
        g_string_append_printf(condition, "%s%s IN (", i ? " AND " : "", field->name);
        for (int tuple = first; tuple < first + count; tuple++)
            g_string_append_printf(
                condition, "%s%s", tuple > first ? ", " : "",
                seam_sql_value(sql, field->column, &lookup->values[tuple * lookup->column_count + i]));
        g_string_append_c(condition, ')');
    }
    return condition->len ? seam_sql_keep(sql, g_strdup(condition->str)) : "1 = 1";
}

static const char *selection(SeamSql *sql, const GArray *fields) {
    g_autoptr(GString) list = g_string_new(NULL);
    for (guint i = 0; i < fields->len; i++) {
        const SeamSqlField *field = &g_array_index(fields, SeamSqlField, i);
        const char *form = sql->dialect->read_form ? sql->dialect->read_form(field->column) : "{0}";
        g_string_append_printf(list, "%s%s", i ? ", " : "", SQL(sql, form, field->name));
    }
    return seam_sql_keep(sql, g_strdup(list->str));
}

static bool read_rows(SeamSql *sql, const SeamLookup *lookup, SeamRowFunc each, void *context, GError **error) {
    SeamSqlTable *table = seam_sql_table_to_read(sql, lookup->table, error);
    if (!table)
        return false;
    if (!seam_sql_expect_current(table, error))
        return false;
    bool versions = lookup->target == SEAM_TARGET_HISTORY;
    if (lookup->target != SEAM_TARGET_COPY && (!table->exists || (versions && !table->layout->history)))
        return true;
    SeamSqlTarget *target = seam_sql_target(sql, table, lookup->target);
    if (!seam_sql_flush(sql, table, target, error))
        return false;
    /* Only a sink that applies may add to the destination. */
    if (sql->epoch && lookup->target == SEAM_TARGET_MIRROR && lookup->column_count > 0 &&
        !seam_sql_ensure_index(sql, table, lookup->columns, lookup->column_count, error))
        return false;

    int own = lookup->table->column_count;
    g_autoptr(GArray) fields = seam_sql_fields_copy(target->fields);
    if (versions) {
        seam_sql_fields_add(sql, fields, "_weld_valid_from", seam_sql_plain(SEAM_TYPE_TIMESTAMPTZ),
                            own + SEAM_HISTORY_TIME);
        seam_sql_fields_add(sql, fields, "_weld_op", seam_sql_plain(SEAM_TYPE_TEXT), own + SEAM_HISTORY_OP);
        seam_sql_fields_add(sql, fields, "_weld_lsn", seam_sql_plain(SEAM_TYPE_TEXT), own + SEAM_HISTORY_POSITION);
    }
    const char *query = SQL(sql, "SELECT {0} FROM {1} WHERE {2} {3}{4}", selection(sql, fields),
                            versions ? seam_sql_history_name(sql, table->layout) : target->table,
                            matching(sql, target, lookup, 0, lookup->tuple_count),
                            versions ? "ORDER BY _weld_seq" : "AND _weld_deleted_at IS NULL",
                            lookup->limit ? SQL(sql, " LIMIT {0}", seam_sql_number(sql, lookup->limit)) : "");
    g_autofree SeamValue *row = g_new0(SeamValue, own + SEAM_HISTORY_EXTRAS);
    return sql->transport->query(sql->connection, query, (SeamSqlField *)fields->data, (int)fields->len, place_values,
                                 &(Placing){fields, row, each, context}, error);
}

bool seam_sql_read(SeamSink *sink, const SeamLookup *lookup, SeamRowFunc each, void *context, GError **error) {
    SeamSql *sql = (SeamSql *)sink;
    return seam_sql_leave(sql, read_rows(sql, lookup, each, context, error));
}
