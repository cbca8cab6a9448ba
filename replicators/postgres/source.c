/* PostgreSQL 13 and later as a source. */
#include "base/log.h"
#include "replicators/postgres/catalog.h"
#include "replicators/postgres/log.h"
#include "replicators/postgres/slot.h"
#include "replicators/postgres/wait.h"

enum { OLDEST_VERSION = 130000, LONGEST_NAME = 63, DIGEST_SIZE = 8 };

char *seam_postgres_object_name(const char *owner, const char *source) {
    g_autofree char *wanted = g_strdup_printf("seam_%s_%s", owner, source);
    g_autofree char *name = g_strcanon(g_ascii_strdown(wanted, -1), G_CSET_a_2_z G_CSET_DIGITS, '_');
    if (g_str_equal(name, wanted) && strlen(name) <= LONGEST_NAME)
        return g_steal_pointer(&name);
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, wanted, -1);
    return g_strdup_printf("%.*s_%.*s", LONGEST_NAME - DIGEST_SIZE - 1, name, DIGEST_SIZE, digest);
}

static SeamPostgresSource *driver(SeamSource *source) {
    return (SeamPostgresSource *)source;
}

static void postgres_close(SeamSource *source) {
    seam_postgres_close(driver(source)->postgres);
    g_free(driver(source)->slot);
    g_free(driver(source)->publication);
    g_free(driver(source)->snapshot);
    g_free(driver(source)->stamp);
    g_free(source);
}

extern const SeamSourceOps seam_postgres_source;

static SeamSource *postgres_open(const SeamEndpoint *endpoint, const char *owner, const SeamStop *stop,
                                 GError **error) {
    g_autoptr(SeamPostgres) postgres = seam_postgres_connect(endpoint->url, false, stop, error);
    /* Copies are parallel already, and passing rows between processes only slows them. */
    if (!postgres || !seam_postgres_run(postgres, "SET max_parallel_workers_per_gather = 0", NULL, error))
        return NULL;
    int version = PQserverVersion(postgres->conn);
    if (version < OLDEST_VERSION) {
        seam_fail(error, SEAM_ERROR_PERMANENT, "Upgrade the source to PostgreSQL 13 or later.",
                  "PostgreSQL %s is too old", PQparameterStatus(postgres->conn, "server_version"));
        return NULL;
    }
    const char *slot = seam_json_string(endpoint->options, "slot");
    const char *publication = seam_json_string(endpoint->options, "publication");
    g_autofree char *own = seam_postgres_object_name(owner, endpoint->name);
    SeamPostgresSource *source = g_new(SeamPostgresSource, 1);
    *source = (SeamPostgresSource){.source = {&seam_postgres_source},
                                   .postgres = g_steal_pointer(&postgres),
                                   .endpoint = endpoint,
                                   .owner = owner,
                                   .version = version,
                                   .slot = g_strdup(slot ? slot : own),
                                   .publication = g_strdup(publication ? publication : own),
                                   .given_slot = slot != NULL,
                                   .given_publication = publication != NULL};
    return &source->source;
}

static char *postgres_identify(SeamSource *source, GError **error) {
    return seam_postgres_query_text(driver(source)->postgres,
                                    "SELECT concat('postgres/', system_identifier, '/', oid)"
                                    " FROM pg_control_system(), pg_database WHERE datname = current_database()",
                                    NULL, error);
}

/* A role that may not look is told no. */
static bool is_also_destination(const SeamPostgresSource *source) {
    g_autofree char *found = seam_postgres_query_text(
        source->postgres, "SELECT 1 FROM _seam.checkpoints WHERE owner = $1", SEAM_PARAMS(source->owner), NULL);
    return found && *found;
}

/* Where seam writes into the database that it reads, it must not mirror its own mirrors, and theirs, without end. */
static GPtrArray *postgres_list_tables(SeamSource *source, GError **error) {
    GPtrArray *tables = seam_postgres_catalog_tables(driver(source), NULL, error);
    bool asked = false;
    for (guint i = tables ? tables->len : 0; i-- > 0;) {
        const SeamTable *table = tables->pdata[i];
        if (table->in_default_schema || seam_table_find_name(table, "_weld_synced") < 0)
            continue;
        if (!asked && !is_also_destination(driver(source)))
            break;
        asked = true;
        g_ptr_array_remove_index(tables, i);
    }
    return tables;
}

static char *postgres_catalog_stamp(SeamSource *source, GError **error) {
    return seam_postgres_catalog_stamp(driver(source), error);
}

static bool postgres_release(SeamSource *base, const char *owner, GError **error) {
    SeamPostgresSource *source = driver(base);
    g_autofree char *name = seam_postgres_object_name(owner, source->endpoint->name);
    if (!(source->given_slot && g_str_equal(source->slot, name)) && !seam_postgres_slot_drop(source, name, error))
        return false;
    if (source->given_publication && g_str_equal(source->publication, name))
        return true;
    g_autofree char *owned = seam_postgres_query_text(
        source->postgres, "SELECT pg_has_role(pubowner, 'USAGE') FROM pg_publication WHERE pubname = $1",
        SEAM_PARAMS(name), error);
    if (!owned || !*owned)
        return owned != NULL;
    g_autofree char *sql = g_strdup_printf("DROP PUBLICATION %s", name);
    if (*owned == 't')
        return seam_postgres_run(source->postgres, sql, NULL, error);
    seam_log_warning("publication \"%s\" belongs to another role, which can remove it with: %s;", name, sql);
    return true;
}

/* Only WAL that is flushed can be read, and with asynchronous commits some may not be. Taking a transaction id makes a
 * commit record, which gets it flushed within moments even on an idle server. */
static bool postgres_mark(SeamSource *source, bool with_position, SeamMark *mark, GError **error) {
#define CLOCK "SELECT (extract(epoch FROM clock_timestamp()) * 1000000)::int8"
    const char *sql = !with_position ? CLOCK
                                     : CLOCK ", CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() ELSE"
                                             " (SELECT CASE WHEN inserted = pg_current_wal_flush_lsn() THEN inserted"
                                             "  WHEN txid_current() > 0 THEN inserted END"
                                             "  FROM pg_current_wal_insert_lsn() inserted) END";
    g_autoptr(PGresult) result = seam_postgres_query(driver(source)->postgres, sql, NULL, error);
    if (result)
        *mark =
            (SeamMark){with_position ? g_strdup(PQgetvalue(result, 0, 1)) : NULL, seam_postgres_integer(result, 0, 0)};
    return result != NULL;
}

static bool postgres_settle(SeamSource *source, const SeamTable *table, G_GNUC_UNUSED const char *resume,
                            GError **error) {
    return seam_postgres_await_writers(driver(source), table, error);
}

static const char *const schemes[] = {"postgres", "postgresql", NULL};

const SeamSourceOps seam_postgres_source = {
    .name = "postgres",
    .schemes = schemes,
    .open = postgres_open,
    .close = postgres_close,
    .identify = postgres_identify,
    .list_tables = postgres_list_tables,
    .catalog_stamp = postgres_catalog_stamp,
    .check = seam_postgres_check,
    .describe = seam_postgres_describe,
    .release = postgres_release,
    .mark = postgres_mark,
    .settle = postgres_settle,
    .split = seam_postgres_split,
    .read = seam_postgres_read,
    .bound_cursor = seam_postgres_bound_cursor,
    .log_open = seam_postgres_log_open,
    .log_close = seam_postgres_log_close,
    .log_publish = seam_postgres_log_publish,
    .log_read = seam_postgres_log_read,
    .log_reached = seam_postgres_log_reached,
    .log_confirm = seam_postgres_log_confirm,
    .log_reconcile = seam_postgres_log_reconcile,
    .log_await_visible = seam_postgres_log_await_visible,
};
