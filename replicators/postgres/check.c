/* What `seam check` and `seam init` say about a PostgreSQL source. */
#include "replicators/postgres/catalog.h"
#include "replicators/postgres/publication.h"
#include "replicators/postgres/slot.h"

static const char server_sql[] =
    "SELECT quote_ident(current_user), quote_ident(current_database()), current_setting('wal_level'),"
    "  current_setting('max_replication_slots')::int - (SELECT count(*) FROM pg_replication_slots),"
    "  current_setting('max_replication_slots')::int + 4, pg_is_in_recovery(), (SELECT string_agg(rolname, '')"
    "  FROM pg_roles WHERE rolname IN ('rds_superuser', 'cloudsqlsuperuser', 'azure_pg_admin'))";
enum { ROLE, DATABASE, WAL_LEVEL, FREE_SLOTS, ENOUGH_SLOTS, IS_STANDBY, SERVICE };

/* Managed services have no ALTER SYSTEM, and are known by a role of theirs. */
static const struct Service {
    const char *role, *wal_level, *grant, *grant_end;
} services[] = {
    {"rds_superuser", "Set rds.logical_replication to 1 in the parameter group, then reboot the instance.",
     "GRANT rds_replication TO", ""},
    {"cloudsqlsuperuser", "Turn the flag cloudsql.logical_decoding on, then restart the instance.", "ALTER ROLE",
     " REPLICATION"},
    {"azure_pg_admin", "Set the server parameter wal_level to logical, then restart the server.", "ALTER ROLE",
     " REPLICATION"},
    {NULL,
     "ALTER SYSTEM SET wal_level = logical; -- then restart PostgreSQL\n"
     "-- On RDS and Aurora set rds.logical_replication to 1; on Cloud SQL turn cloudsql.logical_decoding on.",
     "ALTER ROLE", " REPLICATION"},
};

typedef struct {
    SeamPostgresSource *source;
    const PGresult *server;
    const struct Service *service;
    SeamFindings *findings;
} Check;

static const char *fact(const Check *check, int field) {
    return PQgetvalue(check->server, 0, field);
}

static bool check_reading(const Check *check, const GPtrArray *tables, GError **error) {
    g_autofree char *oids = seam_postgres_table_oids(tables);
    g_autoptr(PGresult) result = seam_postgres_query(
        check->source->postgres,
        "SELECT string_agg(DISTINCT relnamespace::regnamespace::text, ', ')"
        "   FILTER (WHERE NOT has_schema_privilege(relnamespace, 'USAGE')),"
        "  string_agg(oid::regclass::text, ', ') FILTER (WHERE NOT has_any_column_privilege(oid, 'SELECT')),"
        "  string_agg(oid::regclass::text, ', ') FILTER (WHERE row_security_active(oid))"
        " FROM pg_class WHERE oid = ANY ($1::oid[])",
        SEAM_PARAMS(oids), error);
    if (!result)
        return false;
    const char *role = fact(check, ROLE), *schemas = PQgetvalue(result, 0, 0), *unreadable = PQgetvalue(result, 0, 1),
               *guarded = PQgetvalue(result, 0, 2);
    g_autofree char *use = g_strdup_printf("GRANT USAGE ON SCHEMA %s TO %s;", schemas, role);
    g_autofree char *select = g_strdup_printf("GRANT SELECT ON %s TO %s;", unreadable, role);
    g_autofree char *bypass = g_strdup_printf("ALTER ROLE %s BYPASSRLS;", role);
    if (*schemas)
        seam_findings_add(check->findings, SEAM_FINDING_PROBLEM, use, "role %s may not use schema %s", role, schemas);
    if (*unreadable)
        seam_findings_add(check->findings, SEAM_FINDING_PROBLEM, select, "role %s may not read %s", role, unreadable);
    if (*guarded)
        seam_findings_add(check->findings, SEAM_FINDING_PROBLEM, bypass,
                          "row-level security would hide rows of %s from role %s", guarded, role);
    return true;
}

static bool check_sender(const Check *check, GError **error) {
    const SeamPostgresSource *source = check->source;
    if (!g_str_equal(fact(check, WAL_LEVEL), "logical")) {
        seam_findings_add(check->findings, SEAM_FINDING_PROBLEM, check->service->wal_level,
                          "wal_level is \"%s\", but following the log needs \"logical\"", fact(check, WAL_LEVEL));
    }
    g_autoptr(GError) failure = NULL;
    g_autoptr(SeamPostgres) sender =
        seam_postgres_connect(source->endpoint->url, true, source->postgres->stop, &failure);
    if (sender)
        return true;
    if (strstr(failure->message, "max_wal_senders")) {
        seam_findings_add(check->findings, SEAM_FINDING_WARNING, "Raise max_wal_senders, then restart PostgreSQL.",
                          "%s", failure->message);
        return true;
    }
    if (seam_error_code(failure) == SEAM_ERROR_TRANSIENT) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return false;
    }
    g_autofree char *grant =
        g_strdup_printf("%s %s%s;", check->service->grant, fact(check, ROLE), check->service->grant_end);
    seam_findings_add(check->findings, SEAM_FINDING_PROBLEM, grant, "role %s may not replicate: %s", fact(check, ROLE),
                      failure->message);
    return true;
}

static bool check_slot(const Check *check, GError **error) {
    SeamPostgresSource *source = check->source;
    SeamSlot slot;
    if (!seam_postgres_slot_read(source, source->slot, &slot, error))
        return false;
    g_autoptr(GString) name = g_string_new(NULL);
    seam_postgres_append_literal(name, source->slot);
    g_autofree char *create = g_strdup_printf("SELECT pg_create_logical_replication_slot(%s, 'pgoutput');", name->str);
    g_autofree char *recreate = g_strdup_printf("SELECT pg_drop_replication_slot(%s);\n%s", name->str, create);
    g_autofree char *raise = g_strdup_printf("ALTER SYSTEM SET max_replication_slots = %s; -- then restart PostgreSQL",
                                             fact(check, ENOUGH_SLOTS));
    g_autofree char *held = g_format_size(slot.end - MIN(slot.restart, slot.end));
    SeamFindings *findings = check->findings;
    if (!slot.exists && source->given_slot)
        seam_findings_add(findings, SEAM_FINDING_PROBLEM, create, "slot \"%s\" does not exist", source->slot);
    else if (!slot.exists && seam_postgres_integer(check->server, 0, FREE_SLOTS) < 1)
        seam_findings_add(findings, SEAM_FINDING_PROBLEM, raise, "all replication slots are taken");
    else if (!slot.exists)
        seam_findings_add(findings, SEAM_FINDING_OK, NULL, "slot \"%s\" will be created", source->slot);
    else if (!slot.fits)
        seam_findings_add(findings, SEAM_FINDING_PROBLEM, "Name another under `slot`, or let seam make its own.",
                          "slot \"%s\" is not a pgoutput slot of database %s", source->slot, fact(check, DATABASE));
    else if (slot.lost)
        seam_findings_add(findings, source->given_slot ? SEAM_FINDING_PROBLEM : SEAM_FINDING_WARNING,
                          source->given_slot ? recreate : "Run seam, then `seam resync --needed`.",
                          "the server invalidated slot \"%s\", so changes are missing", source->slot);
    else
        seam_findings_add(findings, SEAM_FINDING_OK, NULL, "slot \"%s\" holds %s of WAL", source->slot, held);
    return true;
}

/* Tables whose updates the source refuses, since they are published without a replica identity. */
static bool check_members(const Check *check, GError **error) {
    g_autofree char *names = seam_postgres_query_text(
        check->source->postgres,
        "SELECT string_agg(c.oid::regclass::text, ', ') FROM pg_publication_tables p JOIN pg_namespace n"
        " ON nspname = schemaname JOIN pg_class c ON relnamespace = n.oid AND relname = tablename"
        " WHERE pubname = $1 AND relkind = 'r' AND relreplident <> 'f' AND pg_get_replica_identity_index(c.oid) IS "
        "NULL",
        SEAM_PARAMS(check->source->publication), error);
    if (names && *names)
        seam_findings_add(check->findings, SEAM_FINDING_WARNING,
                          "Give them a primary key, or have the publication's owner take them out of it.",
                          "the source refuses updates of %s: they are in publication \"%s\" without a replica identity",
                          names, check->source->publication);
    return names != NULL;
}

static bool check_publication(const Check *check, const GPtrArray *logged, GError **error) {
    SeamPostgresSource *source = check->source;
    SeamPublication publication;
    g_autoptr(GArray) members = seam_postgres_publication_members(source, logged, error);
    if (!members || !seam_postgres_publication_read(source, &publication, error))
        return false;
    g_autoptr(GString) remedy = g_string_new(NULL);
    if (!publication.oid && !g_array_index(members, SeamMember, 0).addable) {
        g_string_append_printf(remedy, "-- As the tables' owner%s:\n",
                               seam_postgres_flag(check->server, 0, IS_STANDBY) ? ", on the primary" : "");
        seam_postgres_append_create(remedy, source, logged);
        seam_findings_add(check->findings, SEAM_FINDING_PROBLEM, g_strchomp(remedy->str),
                          "publication \"%s\" does not exist%s", source->publication,
                          source->given_publication ? "" : ", and seam's role may not create it");
    } else if (!publication.all_operations) {
        g_string_append(remedy, "ALTER PUBLICATION ");
        seam_postgres_append_name(remedy, source->publication);
        g_string_append(remedy, " SET (publish = 'insert, update, delete, truncate');");
        seam_findings_add(check->findings, SEAM_FINDING_PROBLEM, remedy->str,
                          "publication \"%s\" leaves out some kinds of change", source->publication);
    } else {
        seam_findings_add(check->findings, SEAM_FINDING_OK, NULL, "publication \"%s\" %s", source->publication,
                          publication.oid ? "exists" : "will be created");
    }
    return publication.alterable || check_members(check, error);
}

bool seam_postgres_check(SeamSource *source, const GPtrArray *copied, const GPtrArray *logged, SeamFindings *findings,
                         GError **error) {
    SeamPostgresSource *postgres = (SeamPostgresSource *)source;
    g_autoptr(PGresult) server = seam_postgres_query(postgres->postgres, server_sql, NULL, error);
    if (!server)
        return false;
    Check check = {postgres, server, services, findings};
    while (check.service->role && !strstr(fact(&check, SERVICE), check.service->role))
        check.service++;
    g_autoptr(GPtrArray) all = g_ptr_array_new();
    g_ptr_array_extend(all, (GPtrArray *)copied, NULL, NULL);
    g_ptr_array_extend(all, (GPtrArray *)logged, NULL, NULL);
    if (!check_reading(&check, all, error))
        return false;
    if (logged->len && seam_postgres_flag(server, 0, IS_STANDBY) && postgres->version < 160000) {
        seam_findings_add(findings, SEAM_FINDING_PROBLEM, "Connect to the primary, or give the tables another `mode`.",
                          "a standby's log can be followed only from PostgreSQL 16 on");
        return true;
    }
    return !logged->len ||
           (check_sender(&check, error) && check_slot(&check, error) && check_publication(&check, logged, error));
}

char *seam_postgres_describe(SeamSource *source, GError **error) {
    return seam_postgres_query_text(
        ((SeamPostgresSource *)source)->postgres,
        "SELECT string_agg(line, E'\\n' ORDER BY line) FROM (SELECT 'publication: ' || to_json(pubname)"
        " FROM pg_publication UNION ALL SELECT 'slot: ' || slot_name || CASE WHEN active THEN '  # in use' ELSE '' END"
        " FROM pg_replication_slots WHERE plugin = 'pgoutput' AND database = current_database()) t(line)",
        NULL, error);
}
