/* Where an incremental read starts. A transaction writes cursor values no lower than the highest that was visible when
 * it began, however late it commits. So each call notes the highest value, and which transactions are open; the next
 * read starts from the value that was noted before the oldest of those began. The memory holds:
 *   highest, since   floors: [number of the call, cursor value or null]
 *   open             {transaction: floor}
 *   writers          ids of the open transactions that had written to the table */
#include "model/text.h"
#include "replicators/postgres/catalog.h"
#include "replicators/postgres/types.h"

/* The second field is true where the transaction may be older than its id shows. A standby cannot see the primary's
 * transactions until they write, so one that is always new stands in for them. */
static const char open_sql[] =
    "SELECT coalesce(virtualxid, transactionid::text), l.pid IS NULL FROM pg_locks l"
    " LEFT JOIN pg_stat_activity a USING (pid) WHERE granted AND mode = 'ExclusiveLock' AND CASE WHEN l.pid IS NULL"
    "  THEN locktype = 'transactionid' ELSE locktype = 'virtualxid' AND datname = current_database()"
    "  AND usesysid IS NOT NULL AND (usename, application_name) <> (session_user, current_setting('application_name'))"
    "  END AND NOT pg_is_in_recovery()"
    " UNION ALL SELECT clock_timestamp()::text, false WHERE pg_is_in_recovery()"
    " UNION ALL SELECT id::text, true FROM pg_current_snapshot() s, generate_series(pg_snapshot_xmin(s)::text::int8,"
    "  pg_snapshot_xmax(s)::text::int8 - 1) id WHERE pg_is_in_recovery() AND pg_xact_status(id::text::xid8) ="
    "  'in progress'";

/* Their rows are looked for later, in case they are dated back. That takes a scan, so a large table goes without. */
static const char writers_sql[] =
    "WITH l AS MATERIALIZED (TABLE pg_locks) SELECT array_agg(transactionid) FROM l WHERE locktype = 'transactionid'"
    " AND granted AND virtualtransaction IN (SELECT virtualtransaction FROM l WHERE relation = $1"
    "  AND mode = 'RowExclusiveLock') AND has_table_privilege($1, 'SELECT')"
    " AND (SELECT sum(relpages) FROM pg_class WHERE oid = $1 OR oid IN (SELECT relid FROM pg_partition_tree($1)))"
    "  * current_setting('block_size')::int8 < pg_size_bytes('256 MB')";

typedef struct {
    SeamPostgres *postgres;
    const SeamColumn *cursor;
    const char *column, *from; /* quoted */
} Subject;

/* The canonical text of a query's one value, or null. NULL on failure. */
static json_t *query_value(const Subject *subject, const char *sql, const char *const *params, GError **error) {
    g_autoptr(PGresult) result = seam_postgres_query(subject->postgres, sql, params, error);
    if (!result)
        return NULL;
    g_auto(SeamArena) arena = {0};
    SeamValue value;
    if (!PQntuples(result) || PQgetisnull(result, 0, 0) ||
        !seam_value_parse(subject->cursor, seam_bytes_of(PQgetvalue(result, 0, 0)), &arena, &value))
        return json_null();
    g_autofree char *text = seam_value_text(subject->cursor, &value);
    return json_string(text);
}

/* One row with a date in the future must not hide all that is written until then. */
static json_t *find_highest(const Subject *subject, GError **error) {
    SeamType type = subject->cursor->type;
    bool dated = type == SEAM_TYPE_DATE || type == SEAM_TYPE_TIMESTAMP || type == SEAM_TYPE_TIMESTAMPTZ;
    g_autofree char *sql = g_strdup_printf("SELECT %s FROM %s WHERE %s %s ORDER BY 1 DESC LIMIT 1", subject->column,
                                           subject->from, subject->column, dated ? "<= now()" : "IS NOT NULL");
    return query_value(subject, sql, NULL, error);
}

static bool find_since(const Subject *subject, const json_t *memory, char **since, GError **error) {
    const char *floor = json_string_value(json_array_get(json_object_get(memory, "since"), 1));
    const char *writers = seam_json_string(memory, "writers");
    g_autoptr(json_t) lower = NULL;
    if (floor && writers && *writers) {
        g_autofree char *sql = g_strdup_printf("SELECT %s FROM %s WHERE xmin = ANY ($1) AND %s < $2 ORDER BY 1 LIMIT 1",
                                               subject->column, subject->from, subject->column);
        lower = query_value(subject, sql, SEAM_PARAMS(writers, floor), error);
        if (!lower)
            return false;
    }
    *since = g_strdup(json_is_string(lower) ? json_string_value(lower) : floor);
    return true;
}

static json_int_t call_of(const json_t *floor) {
    return json_integer_value(json_array_get(floor, 0));
}

static json_t *remember(const json_t *memory, json_t *value, const PGresult *open, const char *writers) {
    g_autoptr(json_t) none = json_pack("[i, n]", 0);
    g_autoptr(json_t) highest = json_pack("[I, O]", call_of(json_object_get(memory, "highest")) + 1, value);
    json_t *floors = json_object(), *since = highest;
    for (int row = 0; row < PQntuples(open); row++) {
        json_t *floor = json_object_get(json_object_get(memory, "open"), PQgetvalue(open, row, 0));
        floor = floor ? floor : json_object_get(memory, seam_postgres_flag(open, row, 1) ? "since" : "highest");
        floor = floor ? floor : none;
        json_object_set(floors, PQgetvalue(open, row, 0), floor);
        since = call_of(floor) < call_of(since) ? floor : since;
    }
    return json_pack("{s:O, s:O, s:o, s:s}", "highest", highest, "since", since, "open", floors, "writers", writers);
}

bool seam_postgres_bound_cursor(SeamSource *source, const SeamTable *table, const SeamColumn *cursor, json_t **memory,
                                char **since, GError **error) {
    SeamPostgres *postgres = ((SeamPostgresSource *)source)->postgres;
    g_autoptr(GString) column = g_string_new(NULL);
    seam_postgres_append_name(column, cursor->name);
    g_autofree char *name = seam_postgres_table_name(table);
    g_autofree char *from = g_strconcat(seam_json_flag(table->notes, "partitioned") ? "" : "ONLY ", name, NULL);
    Subject subject = {postgres, cursor, column->str, from};
    /* In this order, a transaction that is not listed has ended before the read, or began after the value was seen. */
    g_autoptr(json_t) highest = find_highest(&subject, error);
    g_autoptr(PGresult) open = highest ? seam_postgres_query(postgres, open_sql, NULL, error) : NULL;
    if (!open)
        return false;
    g_autofree char *writers = seam_postgres_query_text(postgres, writers_sql, SEAM_PARAMS(table->origin), error);
    if (!writers || !find_since(&subject, *memory, since, error))
        return false;
    json_t *next = remember(*memory, highest, open, writers);
    json_decref(*memory);
    *memory = next;
    return true;
}
