#include "replicators/postgres/publication.h"

#include "base/log.h"
#include "replicators/postgres/catalog.h"

/* Longer than deadlock_timeout, after which autovacuum gives way. The lock conflicts with no query or row change. */
#define PATIENT "SET LOCAL lock_timeout = '1500ms';"
#define HASTY "SET LOCAL lock_timeout = '100ms';"

/* Columns that later versions added are read through JSON, so that one query serves all. */
bool seam_postgres_publication_read(SeamPostgresSource *source, SeamPublication *publication, GError **error) {
    g_autoptr(PGresult) result = seam_postgres_query(
        source->postgres,
        "SELECT p.oid, NOT (current_setting('default_transaction_read_only')::bool OR pg_is_in_recovery())"
        "  AND coalesce(pg_has_role(pubowner, 'USAGE') AND NOT puballtables,"
        "  has_database_privilege(current_database(), 'CREATE')), pubinsert AND pubupdate AND pubdelete AND"
        "  pubtruncate, pubviaroot, to_jsonb(p) ->> 'pubgencols' = 's'"
        " FROM (SELECT) one LEFT JOIN pg_publication p ON pubname = $1",
        SEAM_PARAMS(source->publication), error);
    if (!result)
        return false;
    bool absent = PQgetisnull(result, 0, 0);
    *publication = (SeamPublication){
        .oid = (uint32_t)seam_postgres_integer(result, 0, 0),
        .alterable = !source->given_publication && seam_postgres_flag(result, 0, 1),
        .all_operations = absent || seam_postgres_flag(result, 0, 2),
        .via_root = absent || seam_postgres_flag(result, 0, 3),
        .stored_columns = absent ? source->version >= 180000 : seam_postgres_flag(result, 0, 4),
    };
    return true;
}

static void member_clear(void *member) {
    g_free(((SeamMember *)member)->membership);
}

GArray *seam_postgres_publication_members(SeamPostgresSource *source, const GPtrArray *tables, GError **error) {
    SeamPublication publication;
    if (!seam_postgres_publication_read(source, &publication, error))
        return NULL;
    g_autofree char *oids = seam_postgres_table_oids(tables);
    g_autofree char *sql = g_strdup_printf(
        "SELECT CASE WHEN (c.relkind = 'r' OR pubviaroot) AND (puballtables OR r.oid IS NOT NULL OR n.oid IS NOT NULL)"
        "  THEN concat_ws('/', p.xmin, coalesce(n.oid, r.oid)) END,"
        "  to_jsonb(r) ->> 'prqual' IS NOT NULL OR to_jsonb(r) ->> 'prattrs' IS NOT NULL,"
        "  pg_has_role(c.relowner, 'USAGE')"
        " FROM unnest($2::oid[]) WITH ORDINALITY t(oid, place) LEFT JOIN pg_class c USING (oid)"
        " LEFT JOIN pg_publication p ON pubname = $1 LEFT JOIN pg_publication_rel r ON prpubid = p.oid"
        "  AND prrelid = t.oid LEFT JOIN %s ORDER BY place",
        source->version >= 150000 ? "pg_publication_namespace n ON pnpubid = p.oid AND pnnspid = c.relnamespace"
                                  : "(SELECT NULL::oid oid) n ON true");
    g_autoptr(PGresult) result =
        seam_postgres_query(source->postgres, sql, SEAM_PARAMS(source->publication, oids), error);
    if (!result)
        return NULL;
    GArray *members = g_array_new(FALSE, FALSE, sizeof(SeamMember));
    g_array_set_clear_func(members, member_clear);
    for (int row = 0; row < PQntuples(result); row++) {
        SeamMember member = {PQgetisnull(result, row, 0) ? NULL : g_strdup(PQgetvalue(result, row, 0)),
                             seam_postgres_flag(result, row, 1),
                             publication.alterable && seam_postgres_flag(result, row, 2)};
        g_array_append_val(members, member);
    }
    return members;
}

void seam_postgres_append_create(GString *sql, const SeamPostgresSource *source, const GPtrArray *tables) {
    g_string_append(sql, "CREATE PUBLICATION ");
    seam_postgres_append_name(sql, source->publication);
    for (guint i = 0; tables && i < tables->len; i++) {
        g_autofree char *name = seam_postgres_table_name(tables->pdata[i]);
        g_string_append_printf(sql, "%s ONLY %s", i ? "," : " FOR TABLE", name);
    }
    g_string_append_printf(sql, " WITH (publish_via_partition_root = true%s);\n",
                           source->version >= 180000 ? ", publish_generated_columns = stored" : "");
}

void seam_postgres_append_alter(GString *sql, const SeamPostgresSource *source, const char *action, const char *table) {
    g_string_append(sql, "ALTER PUBLICATION ");
    seam_postgres_append_name(sql, source->publication);
    g_string_append_printf(sql, " %s TABLE ONLY %s;\n", action, table);
}

/* Gives the server's refusal in `*refusal`, and fails only if the connection does. */
static bool try_altering(SeamPostgresSource *source, const char *timeout, const char *action, const char *tables,
                         GError **refusal, GError **error) {
    g_autoptr(GString) sql = g_string_new(timeout);
    seam_postgres_append_alter(sql, source, action, tables);
    if (seam_postgres_run(source->postgres, sql->str, NULL, refusal) || *seam_postgres_sqlstate(source->postgres))
        return true;
    g_propagate_error(error, g_steal_pointer(refusal));
    return false;
}

/* Acts on the tables that `names` lists: all at once, or else one by one, so that none waits for another. */
static bool alter(SeamPostgresSource *source, const char *action, const PGresult *names, bool *unfinished,
                  GError **error) {
    if (!PQntuples(names))
        return true;
    g_autoptr(GString) all = g_string_new(NULL);
    for (int row = 0; row < PQntuples(names); row++)
        g_string_append_printf(all, "%s%s", row ? ", ONLY " : "", PQgetvalue(names, row, 0));
    g_autoptr(GError) refusal = NULL;
    if (!try_altering(source, HASTY, action, all->str, &refusal, error))
        return false;
    for (int row = 0; refusal && row < PQntuples(names); row++) {
        g_autoptr(GError) reason = NULL;
        if (!try_altering(source, PATIENT, action, PQgetvalue(names, row, 0), &reason, error))
            return false;
        if (reason)
            seam_log_warning("could not yet %s table %s: %s", g_str_equal(action, "ADD") ? "publish" : "unpublish",
                             PQgetvalue(names, row, 0), reason->message);
        *unfinished = *unfinished || reason;
    }
    return true;
}

#define MEMBERS "SELECT prrelid FROM pg_publication_rel JOIN pg_publication p ON p.oid = prpubid WHERE pubname = $1"

bool seam_postgres_publish(SeamPostgresSource *source, const GPtrArray *tables, bool *changed, bool *unfinished,
                           GError **error) {
    *changed = *unfinished = false;
    SeamPublication publication;
    if (!seam_postgres_publication_read(source, &publication, error))
        return false;
    if (!publication.alterable || !publication.oid)
        return true;
    g_autofree char *oids = seam_postgres_table_oids(tables);
    const char *const *params = SEAM_PARAMS(source->publication, oids);
    /* Dropping comes first: until then the source refuses to update a table that has lost its identity. */
    g_autoptr(PGresult) unwanted = seam_postgres_query(
        source->postgres, "SELECT prrelid::regclass FROM (" MEMBERS " EXCEPT SELECT unnest($2::oid[])) t", params,
        error);
    if (!unwanted || !alter(source, "DROP", unwanted, unfinished, error))
        return false;
    g_autoptr(PGresult) missing = seam_postgres_query(
        source->postgres, "SELECT oid::regclass FROM pg_class WHERE oid = ANY ($2::oid[]) AND oid NOT IN (" MEMBERS ")",
        params, error);
    *changed = missing && PQntuples(missing) > 0;
    return missing && alter(source, "ADD", missing, unfinished, error);
}
