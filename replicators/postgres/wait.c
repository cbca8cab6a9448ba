#include "replicators/postgres/wait.h"

#include "base/log.h"
#include "replicators/postgres/publication.h"

enum { LONGEST_PAUSE_MS = 200, QUIET_MS = 2000 };

typedef struct {
    int paused_ms;
    bool reported;
} Wait;

/* Sleeps ever longer, and says once, after a while, what for. */
static bool pause_for(SeamPostgresSource *source, Wait *wait, const char *what, const char *whom, GError **error) {
    if (wait->paused_ms >= QUIET_MS && !wait->reported) {
        seam_log_warning("%s: %s is waiting for %s", source->endpoint->name, what, whom);
        wait->reported = true;
    }
    int milliseconds = CLAMP(wait->paused_ms / 2, 1, LONGEST_PAUSE_MS);
    wait->paused_ms += milliseconds;
    return seam_sleep(source->postgres->stop, milliseconds, error);
}

/* A transaction holds locks on its own ids until it ends. Once it is prepared, only that on its real id is left. */
#define OWN_LOCK "granted AND mode = 'ExclusiveLock' AND locktype IN ('virtualxid', 'transactionid')"
#define LOCK_ID "coalesce(virtualxid, transactionid::text)"

/* Waits for the transactions that now hold a lock which meets `condition`. */
static bool await_holders(SeamPostgresSource *source, const char *condition, const char *const *params,
                          const char *what, GError **error) {
    g_autofree char *sql = g_strdup_printf("WITH l AS MATERIALIZED (TABLE pg_locks) SELECT array_agg(" LOCK_ID
                                           ") FROM l WHERE " OWN_LOCK " AND virtualtransaction IN"
                                           " (SELECT virtualtransaction FROM l WHERE granted AND %s)",
                                           condition);
    g_autofree char *ids = seam_postgres_query_text(source->postgres, sql, params, error);
    if (!ids || !*ids)
        return ids != NULL;
    for (Wait wait = {0};;) {
        g_autofree char *whom = seam_postgres_query_text(
            source->postgres,
            "SELECT string_agg(DISTINCT coalesce('the open transaction of process ' || pid, 'prepared transaction ' ||"
            " transactionid::text), ', ') FROM pg_locks WHERE " OWN_LOCK " AND " LOCK_ID " = ANY ($1)",
            SEAM_PARAMS(ids), error);
        if (!whom || !*whom)
            return whom != NULL;
        if (!pause_for(source, &wait, what, whom, error))
            return false;
    }
}

static bool await_published(SeamPostgresSource *source, const SeamTable *table, const char *what, GError **error) {
    g_autoptr(GPtrArray) tables = seam_tables_new();
    g_ptr_array_add(tables, seam_table_ref(table));
    for (Wait wait = {0};;) {
        g_autoptr(GArray) members = seam_postgres_publication_members(source, tables, error);
        if (!members)
            return false;
        /* One that cannot be added has been dropped, or gets an obstacle at the next look at the catalog. */
        const SeamMember *member = &g_array_index(members, SeamMember, 0);
        if (member->membership || !member->addable)
            return true;
        if (!pause_for(source, &wait, what, "the table to be published", error))
            return false;
    }
}

bool seam_postgres_await_writers(SeamPostgresSource *source, const SeamTable *table, GError **error) {
    g_autofree char *label = seam_table_label(table);
    g_autofree char *what = g_strdup_printf("the copy of \"%s\"", label);
    return await_published(source, table, what, error) &&
           await_holders(source,
                         "mode IN ('RowExclusiveLock', 'ShareRowExclusiveLock', 'ExclusiveLock', 'AccessExclusiveLock')"
                         " AND locktype = 'relation' AND database = (SELECT oid FROM pg_database WHERE datname ="
                         " current_database()) AND relation IN (WITH RECURSIVE tree(oid) AS (SELECT $1::oid UNION ALL"
                         " SELECT inhrelid FROM pg_inherits, tree WHERE inhparent = oid) TABLE tree)",
                         SEAM_PARAMS(table->origin), what, error);
}

bool seam_postgres_await_transactions(SeamPostgresSource *source, GError **error) {
    return await_holders(source, "locktype = 'transactionid'", NULL, "the start of replication", error);
}

bool seam_postgres_await_visible(SeamPostgresSource *source, uint32_t xid, GError **error) {
    /* The log's ids have 32 bits; the full one is the nearest to the snapshot's end. */
    g_autofree char *sql = g_strdup_printf(
        "SELECT pg_visible_in_snapshot((last + (%u - last)::bit(32)::int4)::text::xid8, snapshot) FROM"
        " pg_current_snapshot() snapshot, LATERAL (SELECT pg_snapshot_xmax(snapshot)::text::int8) s(last)",
        xid);
    for (Wait wait = {0};;) {
        g_autofree char *visible = seam_postgres_query_text(source->postgres, sql, NULL, error);
        if (!visible || *visible == 't')
            return visible != NULL;
        if (!pause_for(source, &wait, "replication", "a commit that a synchronous standby has yet to confirm", error))
            return false;
    }
}
