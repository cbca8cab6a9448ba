/* The batch's transaction, over the transport. */
#include "sinks/sql/sql.h"

static bool begin(SeamSql *sql, GError **error) {
    if (sql->in_transaction)
        return true;
    sql->in_transaction = true;
    return sql->transport->run(sql->connection, sql->dialect->begin, NULL, error);
}

bool seam_sql_finish(SeamSql *sql, GError **error) {
    sql->in_transaction = false;
    return sql->transport->run(sql->connection, "COMMIT", NULL, error);
}

bool seam_sql_count(SeamSql *sql, const char *statements, int64_t *rows, GError **error) {
    return begin(sql, error) && sql->transport->run(sql->connection, statements, rows, error);
}

bool seam_sql_run(SeamSql *sql, const char *statements, GError **error) {
    return seam_sql_count(sql, statements, NULL, error);
}

bool seam_sql_load(SeamSql *sql, SeamSqlLoad *load, GError **error) {
    return begin(sql, error) && sql->transport->load(sql->connection, load, error);
}

static bool settle_attempt(SeamSql *sql, bool succeeded, GError **error) {
    return seam_sql_run(
        sql, succeeded ? "RELEASE SAVEPOINT attempt" : "ROLLBACK TO SAVEPOINT attempt; RELEASE SAVEPOINT attempt",
        error);
}

bool seam_sql_try(SeamSql *sql, const char *statements, bool *succeeded, GError **error) {
    g_autoptr(GError) failure = NULL;
    if (!seam_sql_run(sql, "SAVEPOINT attempt", error))
        return false;
    *succeeded = seam_sql_run(sql, statements, &failure);
    if (*succeeded || seam_error_code(failure) != SEAM_ERROR_TRANSIENT)
        return settle_attempt(sql, *succeeded, error);
    g_propagate_error(error, g_steal_pointer(&failure));
    return false;
}

bool seam_sql_try_load(SeamSql *sql, SeamSqlLoad *load, GError **error) {
    g_autoptr(GError) failure = NULL;
    if (!seam_sql_run(sql, "SAVEPOINT attempt", error))
        return false;
    if (seam_sql_load(sql, load, &failure) || load->duplicate_key)
        return settle_attempt(sql, !load->duplicate_key, error);
    g_propagate_error(error, g_steal_pointer(&failure));
    return false;
}

typedef struct {
    GPtrArray *texts;
    int columns;
} Gathering;

static bool gather(void *context, const SeamValue *row, G_GNUC_UNUSED GError **error) {
    const Gathering *gathering = context;
    for (int i = 0; i < gathering->columns; i++)
        g_ptr_array_add(gathering->texts,
                        row[i].kind == SEAM_VALUE_SET ? g_strndup(row[i].bytes.data, row[i].bytes.size) : NULL);
    return true;
}

GPtrArray *seam_sql_texts(SeamSql *sql, const char *query, int columns, GError **error) {
    g_autoptr(GPtrArray) texts = g_ptr_array_new_with_free_func(g_free);
    if (!sql->transport->query(sql->connection, query, NULL, columns, gather, &(Gathering){texts, columns}, error))
        return NULL;
    return g_steal_pointer(&texts);
}

bool seam_sql_any(SeamSql *sql, const char *query, bool *any, GError **error) {
    g_autoptr(GPtrArray) texts = seam_sql_texts(sql, query, 1, error);
    *any = texts && texts->len > 0;
    return texts != NULL;
}

bool seam_sql_plan(SeamSql *sql, bool scans, GError **error) {
    const char *statement = scans ? sql->dialect->plan_scans : sql->dialect->plan_lookups;
    if (!statement || sql->plans_scans == scans)
        return true;
    sql->plans_scans = scans;
    return seam_sql_run(sql, statement, error);
}
