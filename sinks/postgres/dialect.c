#include "sinks/postgres/dialect.h"

#include "model/text.h"
#include "sinks/postgres/rows.h"

static char *type_name(const SeamColumn *column) {
    static const char *const names[] = {
        [SEAM_TYPE_BOOL] = "boolean",        [SEAM_TYPE_INT16] = "smallint",
        [SEAM_TYPE_INT32] = "integer",       [SEAM_TYPE_INT64] = "bigint",
        [SEAM_TYPE_FLOAT32] = "real",        [SEAM_TYPE_FLOAT64] = "double precision",
        [SEAM_TYPE_DECIMAL] = "numeric",     [SEAM_TYPE_NUMERIC] = "numeric",
        [SEAM_TYPE_TEXT] = "text",           [SEAM_TYPE_BYTES] = "bytea",
        [SEAM_TYPE_DATE] = "date",           [SEAM_TYPE_TIME] = "time",
        [SEAM_TYPE_TIMESTAMP] = "timestamp", [SEAM_TYPE_TIMESTAMPTZ] = "timestamptz",
        [SEAM_TYPE_INTERVAL] = "interval",   [SEAM_TYPE_UUID] = "uuid",
        [SEAM_TYPE_JSON] = "jsonb",          [SEAM_TYPE_OTHER] = "text",
    };
    if (column->native)
        return g_strdup(column->native);
    if ((column->type == SEAM_TYPE_DECIMAL || column->type == SEAM_TYPE_NUMERIC) && column->precision > 0)
        return g_strdup_printf("numeric(%d,%d)", column->precision, column->scale);
    return g_strdup(names[column->type]);
}

/* Without a type, so it takes that of the column that it meets. */
static void literal(GString *sql, const SeamColumn *column, const SeamValue *value) {
    g_auto(SeamArena) arena = {0};
    g_auto(SeamBuffer) text = {0};
    SeamValue storable = *value;
    seam_postgres_make_storable(column, &storable, &arena);
    seam_value_print(&text, column, &storable);
    seam_sql_append_quoted(sql, seam_buffer_bytes(&text), '\'');
}

static const char *exact_form(const SeamColumn *column) {
    switch (column->type) {
    case SEAM_TYPE_FLOAT32:
    case SEAM_TYPE_FLOAT64:
    case SEAM_TYPE_NUMERIC:
    case SEAM_TYPE_INTERVAL:
    case SEAM_TYPE_JSON:
    case SEAM_TYPE_OTHER:
        return "{0}::text";
    default:
        return "{0}";
    }
}

#define GRANTS(acl, privilege_on)                                                                                      \
    "SELECT format('GRANT %s TO %s%s;', " privilege_on                                                                 \
    ", CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END,"                                             \
    " CASE WHEN is_grantable THEN ' WITH GRANT OPTION' END) FROM aclexplode(" acl ")"
#define VIEW_GRANTS GRANTS("relacl", "privilege_type || ' ON ' || name")
#define COLUMN_GRANTS GRANTS("attacl", "format('%s (%I) ON %s', privilege_type, attname, name)")

static const char dependent_views[] =
    "WITH RECURSIVE dependent(oid, depth) AS ("
    "  SELECT oid, 0 FROM pg_class WHERE relname IN ({1}, {2})"
    "    AND relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = {0})"
    "  UNION SELECT ev_class, depth + 1 FROM dependent d"
    "    JOIN pg_depend ON refclassid = 'pg_class'::regclass AND refobjid = d.oid AND classid = 'pg_rewrite'::regclass"
    "    JOIN pg_rewrite r ON r.oid = objid AND ev_class <> d.oid WHERE depth < 100)"
    " SELECT format('DROP %s %s', kind, name),"
    "  format('CREATE %s %s %s AS %s %s; ALTER %1$s %2$s OWNER TO %6$s; COMMENT ON %1$s %2$s IS %7$L;', kind, name,"
    "    'WITH (' || array_to_string(reloptions, ', ') || ')', rtrim(pg_get_viewdef(c.oid), ';'),"
    "    CASE WHEN NOT relispopulated THEN 'WITH NO DATA' END, relowner::regrole, obj_description(c.oid, 'pg_class'))"
    "  || array_to_string(ARRAY(" VIEW_GRANTS "    UNION ALL SELECT g.* FROM pg_attribute, LATERAL (" COLUMN_GRANTS
    ") g WHERE attrelid = c.oid"
    "    UNION ALL SELECT format('COMMENT ON COLUMN %s.%I IS %L;', name, attname, col_description(c.oid, attnum))"
    "      FROM pg_attribute WHERE attrelid = c.oid AND col_description(c.oid, attnum) IS NOT NULL"
    "    UNION ALL SELECT pg_get_indexdef(indexrelid) || ';' FROM pg_index WHERE indrelid = c.oid"
    "    UNION ALL SELECT pg_get_triggerdef(oid) || ';' FROM pg_trigger WHERE tgrelid = c.oid), '')"
    " FROM (SELECT oid, max(depth) AS depth FROM dependent GROUP BY oid) d JOIN pg_class c USING (oid),"
    "  LATERAL (SELECT CASE relkind WHEN 'm' THEN 'MATERIALIZED VIEW' ELSE 'VIEW' END, c.oid::regclass::text)"
    "    n(kind, name)"
    " WHERE relkind IN ('v', 'm') ORDER BY depth";

/* A table that is moved into a schema misses the default privileges that one made there would get. */
static const char adopt_grants[] = "SELECT g.* FROM pg_default_acl, LATERAL (" GRANTS(
    "defaclacl",
    "format('%s ON %I.%I', privilege_type, {0}, {1})") ") g WHERE defaclobjtype = 'r' AND defaclrole = (SELECT oid "
                                                       "FROM pg_roles WHERE rolname = current_user)"
                                                       " AND defaclnamespace = (SELECT oid FROM pg_namespace WHERE "
                                                       "nspname = {0})";

const SeamSqlDialect seam_postgres_dialect = {
    .name = "postgres",
    .quote = '"',
    .longest_name = 63,
    .has_schemas = true,
    .keys_by_value = true,
    .system_columns = (const char *const[]){"tableoid", "xmin", "cmin", "xmax", "cmax", "ctid", NULL},
    .type_name = type_name,
    .literal = literal,
    .exact_form = exact_form,
    .begin = "BEGIN ISOLATION LEVEL READ COMMITTED",
    .displace =
        "SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)"
        " WHERE locktype = 'advisory' AND classid = hashtext('seam ' || {0})::oid AND objid = {1} AND objsubid = 2"
        " AND datname = current_database() AND usename = current_user AND pid <> pg_backend_pid();"
        "SELECT pg_advisory_lock_shared(hashtext('seam ' || {0}), {1})",
    .lock_catalog = "SELECT pg_advisory_xact_lock(hashtext('seam catalog'))",
    /* A stage has no statistics, and a wrong guess would scan the mirror for every batch. */
    .plan_lookups = "SET enable_hashjoin = off; SET enable_mergejoin = off; SET enable_material = off",
    .plan_scans = "RESET enable_hashjoin; RESET enable_mergejoin; RESET enable_material",
    .table_exists = "SELECT 1 FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace"
                    " WHERE nspname = {0} AND relname = {1}",
    .schema_exists = "SELECT 1 FROM pg_namespace WHERE nspname = {0}",
    .differs = "{0} IS DISTINCT FROM {1}",
    .update_join = "UPDATE {0} AS m SET {1} FROM {2} AS s WHERE {3}",
    .assignment = "{0} = {1}",
    .create_stage = "CREATE TEMPORARY TABLE {0} ({1})",
    .stage_name = "pg_temp.{0}",
    .shrink_stage = "TRUNCATE {0}",
    .add_key = "ALTER TABLE {0} ADD CONSTRAINT {1} PRIMARY KEY ({2})",
    .drop_key = "ALTER TABLE {0} DROP CONSTRAINT IF EXISTS {1}",
    .drop_required = "ALTER TABLE {0} ALTER COLUMN {1} DROP NOT NULL",
    /* With room on its page, an updated row needs no new index entry. */
    .mirror_options = " WITH (fillfactor = 90)",
    .adopt_grants = adopt_grants,
    .add_filled = "ALTER TABLE {0} ADD COLUMN {1} {2} DEFAULT {3}; ALTER TABLE {0} ALTER COLUMN {1} DROP DEFAULT",
    .fills_at_once = true,
    .retype = "ALTER TABLE {0} ALTER COLUMN {1} TYPE {2}",
    .dependent_views = dependent_views,
};
