#include "replicators/postgres/catalog.h"

#include "model/text.h"
#include "replicators/postgres/obstacle.h"
#include "replicators/postgres/types.h"

/* ---- Types. Both fragments work on a relation `a` that has atttypid and atttypmod. */

#define TYPE_TABLES                                                                                                    \
    " domains(oid, base, modifier) AS (SELECT oid, typbasetype, typtypmod FROM pg_type WHERE typtype = 'd'"            \
    "  UNION ALL SELECT d.oid, t.typbasetype, t.typtypmod FROM domains d JOIN pg_type t ON t.oid = d.base"             \
    "  WHERE t.typtype = 'd'),"                                                                                        \
    " parts(oid, part) AS (SELECT atttypid, atttypid FROM a WHERE atttypid >= 16384"                                   \
    "  UNION SELECT p.oid, i FROM parts p JOIN pg_type t ON t.oid = p.part, LATERAL (VALUES (t.typelem),"              \
    "   (t.typbasetype) UNION ALL SELECT atttypid FROM pg_attribute WHERE attrelid = t.typrelid"                       \
    "   UNION ALL SELECT rngsubtype FROM pg_range WHERE rngtypid = t.oid) s(i) WHERE i >= 16384),"                     \
    " shapes AS (SELECT p.oid, string_agg(left(md5(word), 8), ' ' ORDER BY word) shape FROM parts p"                   \
    "  JOIN pg_type t ON t.oid = p.part, LATERAL (SELECT concat(e.oid, '/', e.xmin) FROM pg_enum e"                    \
    "   WHERE enumtypid = t.oid UNION ALL SELECT concat(t.oid, array_agg(attnum ORDER BY attnum)) FROM pg_attribute"   \
    "   WHERE attrelid = t.typrelid AND attnum > 0 AND NOT attisdropped HAVING count(*) > 0) s(word) GROUP BY 1)"

#define TYPE_FIELDS                                                                                                    \
    " a.atttypid, a.atttypmod, b.oid, coalesce(d.modifier, a.atttypmod),"                                              \
    " format_type(b.oid, coalesce(d.modifier, a.atttypmod)), b.typtype = 'e',"                                         \
    " b.oid < 10000 AND b.typtype IN ('b', 'r', 'm') AND b.typname !~ '^_?(reg|aclitem|pg_(?!lsn|snapshot))',"         \
    " CASE WHEN b.typtype = 'b' AND b.oid >= 16384 AND b.typcategory <> 'A' THEN b.typnamespace::regnamespace END,"    \
    " shapes.shape"

#define TYPE_JOINS                                                                                                     \
    " LEFT JOIN (domains d JOIN pg_type bottom ON bottom.oid = d.base AND bottom.typtype <> 'd')"                      \
    "  ON d.oid = a.atttypid"                                                                                          \
    " LEFT JOIN pg_type b ON b.oid = coalesce(d.base, a.atttypid) LEFT JOIN shapes ON shapes.oid = a.atttypid"

enum { TYPE, MODIFIER, BASE, BASE_MODIFIER, BASE_NAME, IS_ENUM, IS_BUILT_IN, OPERATORS, SHAPE, TYPE_FIELD_COUNT };

static void note_integer(json_t *notes, const char *name, json_int_t number) {
    if (number)
        json_object_set_new(notes, name, json_integer(number));
    else
        json_object_del(notes, name);
}

static void note_string(json_t *notes, const char *name, const char *text) {
    if (*text)
        json_object_set_new(notes, name, json_string(text));
    else
        json_object_del(notes, name);
}

static void note_flag(json_t *notes, const char *name, bool flag) {
    if (flag)
        json_object_set_new(notes, name, json_true());
    else
        json_object_del(notes, name);
}

static void read_type(const PGresult *result, int row, SeamColumn *column) {
    int64_t type = seam_postgres_integer(result, row, TYPE), base = seam_postgres_integer(result, row, BASE);
    bool built_in = seam_postgres_flag(result, row, IS_BUILT_IN), is_enum = seam_postgres_flag(result, row, IS_ENUM);
    bool core = seam_postgres_map_type(column, (uint32_t)base, (int)seam_postgres_integer(result, row, BASE_MODIFIER));
    if (!core) {
        column->type = built_in ? SEAM_TYPE_OTHER : SEAM_TYPE_TEXT;
        column->precision = column->scale = 0;
        base = SEAM_POSTGRES_TEXT;
    }
    g_free(column->native);
    column->native = g_strdup(built_in ? PQgetvalue(result, row, BASE_NAME) : "text");
    note_integer(column->notes, "type", type);
    note_integer(column->notes, "modifier", seam_postgres_integer(result, row, MODIFIER) + 1);
    note_integer(column->notes, "base", base == type ? 0 : base);
    note_flag(column->notes, "textual", !core && !is_enum);
    note_string(column->notes, "sql_type", built_in ? "" : PQgetvalue(result, row, BASE_NAME));
    note_string(column->notes, "operators", PQgetvalue(result, row, OPERATORS));
    note_string(column->notes, "shape", PQgetvalue(result, row, SHAPE));
}

bool seam_postgres_catalog_type(SeamPostgresSource *source, uint32_t oid, int modifier, SeamColumn *column,
                                GError **error) {
    g_autofree char *sql =
        g_strdup_printf("WITH RECURSIVE a(atttypid, atttypmod) AS (VALUES (%u::oid, %d))," TYPE_TABLES
                        " SELECT" TYPE_FIELDS " FROM a" TYPE_JOINS,
                        oid, modifier);
    g_autoptr(PGresult) result = seam_postgres_query(source->postgres, sql, NULL, error);
    if (result)
        read_type(result, 0, column);
    return result != NULL;
}

/* ---- Tables. In each query $1 is one table's OID, or 0 for all. */

#define TABLES                                                                                                         \
    " tables AS (SELECT c.oid, c.relkind, c.relreplident, c.relname, c.relnatts, n.nspname FROM pg_class c"            \
    "  JOIN pg_namespace n ON n.oid = c.relnamespace WHERE ($1::oid = 0 OR c.oid = $1) AND c.relkind IN ('r', 'p')"    \
    "  AND NOT c.relispartition AND c.relpersistence <> 't' AND c.oid >= 16384"                                        \
    "  AND n.nspname NOT IN ('information_schema', '_seam') AND NOT EXISTS (SELECT FROM pg_depend"                     \
    "   WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e'))"

/* The key is the index that is the replica identity, else the primary key, else one that could be the identity. */
static const char tables_sql[] =
    "WITH" TABLES " SELECT t.oid, nspname, relname, relkind = 'p', relnatts, k.* FROM tables t"
    " LEFT JOIN LATERAL (SELECT array_to_string((indkey::int2[])[0:indnkeyatts - 1], ' '), indimmediate,"
    "   (SELECT quote_ident(relname) FROM pg_class WHERE oid = indexrelid AND NOT indisprimary)"
    "  FROM pg_index WHERE indrelid = t.oid AND indisunique AND indisvalid AND indpred IS NULL AND indexprs IS NULL"
    "   AND (indisprimary OR NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = t.oid AND NOT attnotnull"
    "    AND attnum = ANY ((indkey::int2[])[0:indnkeyatts - 1])))"
    "  ORDER BY indisreplident AND relreplident = 'i' DESC, indisprimary DESC, indimmediate DESC, indexrelid LIMIT 1)"
    "  k ON true ORDER BY nspname, relname";
enum { OID, SCHEMA, NAME, PARTITIONED, ATTRIBUTES, KEY, KEY_IS_IMMEDIATE, KEY_INDEX };

static const char columns_sql[] =
    "WITH RECURSIVE" TABLES ", a AS (SELECT attrelid, attnum, attname, atttypid, atttypmod, attnotnull, attcollation,"
    "  atthasmissing, attidentity, attgenerated, xmin FROM pg_attribute WHERE attrelid IN (SELECT oid FROM tables)"
    "  AND attnum > 0 AND NOT attisdropped)," TYPE_TABLES " SELECT" TYPE_FIELDS ", attrelid, attnum, attname,"
    "  attnotnull, a.xmin, f.oid, attidentity <> '', atthasmissing,"
    "  CASE WHEN attcollation <> b.typcollation THEN attcollation::regcollation END, attgenerated,"
    "  CASE WHEN attgenerated <> '' THEN pg_get_expr(adbin, adrelid) END, CASE WHEN attgenerated <> '' THEN adbin END"
    " FROM a" TYPE_JOINS " LEFT JOIN pg_attrdef f ON adrelid = attrelid AND adnum = attnum ORDER BY attrelid, attnum";
enum {
    OWNER = TYPE_FIELD_COUNT,
    NUMBER,
    COLUMN_NAME,
    REQUIRED,
    VERSION,
    DEFAULT,
    IS_IDENTITY,
    HAS_MISSING,
    COLLATION,
    GENERATED,
    EXPRESSION,
    EXPRESSION_TREE
};

/* Each table, or each of its leaf partitions, with the columns of its replica identity. */
static const char leaves_sql[] =
    "WITH RECURSIVE" TABLES ", tree(root, oid, kind, path) AS (SELECT oid, oid, relkind, '' FROM tables"
    "  UNION ALL SELECT root, c.oid, c.relkind, concat(path, '/', i.xmin) FROM tree JOIN pg_inherits i"
    "   ON inhparent = tree.oid JOIN pg_class c ON c.oid = inhrelid WHERE kind = 'p')"
    " SELECT root, c.oid, concat(relfilenode, path), c.oid::regclass, relkind = 'r' AND relpersistence = 'p',"
    "  relreplident = 'f', (SELECT json_object_agg(attname, true) FROM pg_index JOIN pg_attribute"
    "   ON attrelid = indrelid AND attnum = ANY ((indkey::int2[])[0:indnkeyatts - 1]) WHERE indrelid = c.oid"
    "   AND indisvalid AND indimmediate AND CASE relreplident WHEN 'd' THEN indisprimary WHEN 'i' THEN indisreplident"
    "   END), greatest(reltuples, 0)::int8, relpages::int8 * current_setting('block_size')::int,"
    "  (SELECT relpages::int8 * current_setting('block_size')::int FROM pg_class WHERE oid = c.reltoastrelid)"
    " FROM tree JOIN pg_class c USING (oid) WHERE kind <> 'p' ORDER BY 1, 2";
enum { ROOT, LEAF, FILE_NODE, LEAF_NAME, IS_LOGGED, IS_FULL, IDENTITY_COLUMNS, ROWS, BYTES, TOAST_BYTES };

/* Numbers of the columns that an expression reads; a system column's is negative. */
static json_t *expression_inputs(const char *tree) {
    static const char marker[] = ":varattno ";
    json_t *inputs = json_array();
    for (const char *at = strstr(tree, marker); at; at = strstr(at + 1, marker))
        json_array_append_new(inputs, json_integer(g_ascii_strtoll(at + strlen(marker), NULL, 10)));
    return inputs;
}

/* The expression names its inputs as they were called when it was read. */
static void name_inputs(SeamTable *table) {
    for (int i = 0; i < table->column_count; i++) {
        json_t *generated = json_object_get(table->columns[i].notes, "generated"), *number;
        if (!generated)
            continue;
        json_t *named = json_object();
        size_t index;
        json_array_foreach (json_object_get(generated, "inputs"), index, number) {
            int input = seam_postgres_find_number(table, json_integer_value(number));
            json_object_set(named, input >= 0 ? table->columns[input].name : "tableoid", number);
        }
        json_object_set_new(generated, "inputs", named);
    }
}

static void read_column(const PGresult *result, int row, bool stored_are_published, SeamTable *table) {
    SeamColumn *column = seam_table_add_column(table, PQgetvalue(result, row, COLUMN_NAME), SEAM_TYPE_TEXT);
    json_t *notes = column->notes = json_object();
    read_type(result, row, column);
    column->required = seam_postgres_flag(result, row, REQUIRED);
    note_integer(notes, "number", seam_postgres_integer(result, row, NUMBER));
    note_integer(notes, "version", seam_postgres_integer(result, row, VERSION));
    note_integer(notes, "default", seam_postgres_integer(result, row, DEFAULT));
    note_flag(notes, "identity", seam_postgres_flag(result, row, IS_IDENTITY));
    note_flag(notes, "missing", seam_postgres_flag(result, row, HAS_MISSING));
    note_string(notes, "collation", PQgetvalue(result, row, COLLATION));
    char generated = *PQgetvalue(result, row, GENERATED);
    if (!generated)
        return;
    const char *tree = PQgetvalue(result, row, EXPRESSION_TREE);
    json_object_set_new(notes, "generated",
                        json_pack("{s:s, s:I, s:o}", "expression", PQgetvalue(result, row, EXPRESSION), "digest",
                                  (json_int_t)g_str_hash(tree), "inputs", expression_inputs(tree)));
    note_flag(notes, "computed", generated != 's' || !stored_are_published);
}

static SeamTable *read_table(const PGresult *result, int row) {
    SeamTable *table = seam_table_new("postgres", PQgetvalue(result, row, SCHEMA), PQgetvalue(result, row, NAME));
    table->in_default_schema = g_str_equal(table->schema, "public");
    table->origin = g_strdup(PQgetvalue(result, row, OID));
    table->notes = json_pack("{s:{}}", "files");
    note_integer(table->notes, "attributes", seam_postgres_integer(result, row, ATTRIBUTES));
    note_flag(table->notes, "partitioned", seam_postgres_flag(result, row, PARTITIONED));
    return table;
}

static void read_key(const PGresult *result, int row, SeamTable *table) {
    g_auto(GStrv) numbers = g_strsplit(PQgetvalue(result, row, KEY), " ", 0);
    for (char **number = numbers; *number; number++) {
        int index = seam_postgres_find_number(table, g_ascii_strtoll(*number, NULL, 10));
        if (!seam_table_is_key(table, index))
            seam_table_add_key(table, index);
    }
    seam_postgres_judge_key(table, seam_postgres_flag(result, row, KEY_IS_IMMEDIATE));
}

static void read_leaf(const SeamPostgresSource *source, const PGresult *result, int row, const char *key_index,
                      SeamTable *table) {
    json_object_set_new(json_object_get(table->notes, "files"), PQgetvalue(result, row, LEAF),
                        json_string(PQgetvalue(result, row, FILE_NODE)));
    table->estimated_rows += seam_postgres_integer(result, row, ROWS);
    table->estimated_bytes +=
        seam_postgres_integer(result, row, BYTES) + seam_postgres_integer(result, row, TOAST_BYTES);
    g_autoptr(json_t) identity = json_loads(PQgetvalue(result, row, IDENTITY_COLUMNS), 0, NULL);
    SeamPostgresLeaf leaf = {.name = PQgetvalue(result, row, LEAF_NAME),
                             .logged = seam_postgres_flag(result, row, IS_LOGGED),
                             .full_identity = seam_postgres_flag(result, row, IS_FULL),
                             .identity = identity,
                             .key_index = key_index};
    seam_postgres_judge_leaf(table, &leaf, source->version);
}

/* The queries share a snapshot, so each finds the same tables. */
static bool read_tables(SeamPostgresSource *source, const char *oid, GPtrArray *tables, GError **error) {
    SeamPostgres *postgres = source->postgres;
    SeamPublication publication;
    if (!seam_postgres_publication_read(source, &publication, error))
        return false;
    g_autoptr(PGresult) found = seam_postgres_query(postgres, tables_sql, SEAM_PARAMS(oid), error);
    g_autoptr(PGresult) columns = found ? seam_postgres_query(postgres, columns_sql, SEAM_PARAMS(oid), error) : NULL;
    g_autoptr(PGresult) leaves = columns ? seam_postgres_query(postgres, leaves_sql, SEAM_PARAMS(oid), error) : NULL;
    if (!leaves)
        return false;
    g_autoptr(GHashTable) rows = g_hash_table_new(g_str_hash, g_str_equal);
    for (int row = 0; row < PQntuples(found); row++) {
        g_ptr_array_add(tables, read_table(found, row));
        g_hash_table_insert(rows, PQgetvalue(found, row, OID), GINT_TO_POINTER(row));
    }
    for (int row = 0; row < PQntuples(columns); row++) {
        int owner = GPOINTER_TO_INT(g_hash_table_lookup(rows, PQgetvalue(columns, row, OWNER)));
        read_column(columns, row, publication.stored_columns, tables->pdata[owner]);
    }
    for (int row = 0; row < PQntuples(found); row++) {
        name_inputs(tables->pdata[row]);
        read_key(found, row, tables->pdata[row]);
    }
    for (int row = 0; row < PQntuples(leaves); row++) {
        int root = GPOINTER_TO_INT(g_hash_table_lookup(rows, PQgetvalue(leaves, row, ROOT)));
        read_leaf(source, leaves, row, PQgetvalue(found, root, KEY_INDEX), tables->pdata[root]);
    }
    return seam_postgres_judge_publication(source, &publication, tables, error);
}

GPtrArray *seam_postgres_catalog_tables(SeamPostgresSource *source, const char *oid, GError **error) {
    g_autoptr(GPtrArray) tables = seam_tables_new();
    if (!seam_postgres_run(source->postgres, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", NULL, error))
        return NULL;
    bool read = read_tables(source, oid ? oid : "0", tables, error);
    if (!seam_postgres_run(source->postgres, "ROLLBACK", NULL, read ? error : NULL) || !read)
        return NULL;
    return g_steal_pointer(&tables);
}

/* DDL gives the catalog rows that it touches a new xmin. Temporary tables come and go, and are left out. */
#define SUM_OF(rows) " (SELECT sum(hashoid(x.xmin::text::oid)) FROM " rows "),"
#define LASTING "SELECT oid FROM pg_class WHERE oid >= 16384 AND relkind IN ('r', 'p', 'c') AND relpersistence <> 't'"

char *seam_postgres_catalog_stamp(SeamPostgresSource *source, GError **error) {
    g_autofree char *snapshot = seam_postgres_query_text(source->postgres, "SELECT pg_current_snapshot()", NULL, error);
    if (!snapshot)
        return NULL;
    if (g_strcmp0(snapshot, source->snapshot) == 0)
        return g_strdup(source->stamp);
    /* clang-format off */
    g_autofree char *sql = g_strconcat(
        "WITH lasting AS MATERIALIZED (" LASTING ") SELECT concat_ws(' ',"
        SUM_OF("pg_class x WHERE oid IN (TABLE lasting)")
        SUM_OF("pg_attribute x WHERE attrelid >= 16384 AND attnum > 0 AND attrelid IN (TABLE lasting)")
        SUM_OF("pg_index x WHERE indrelid IN (TABLE lasting)")
        SUM_OF("pg_attrdef x WHERE adrelid IN (TABLE lasting)")
        SUM_OF("pg_namespace x WHERE nspname NOT LIKE 'pg\\_%'")
        SUM_OF("pg_type x WHERE oid >= 16384 AND typtype IN ('e', 'd')")
        SUM_OF("pg_inherits x") SUM_OF("pg_enum x") SUM_OF("pg_auth_members x")
        SUM_OF("pg_publication x") SUM_OF("pg_publication_rel x"),
        source->version >= 150000 ? SUM_OF("pg_publication_namespace x") : "",
        " has_database_privilege(current_database(), 'CREATE'))", NULL);
    /* clang-format on */
    char *stamp = seam_postgres_query_text(source->postgres, sql, NULL, error);
    if (stamp) {
        g_free(source->snapshot);
        g_free(source->stamp);
        source->snapshot = g_steal_pointer(&snapshot);
        source->stamp = g_strdup(stamp);
    }
    return stamp;
}

/* ---- What older rows hold in a new column. Each partition keeps its own record, which a rewrite erases. */

static const char fill_sql[] =
    "SELECT DISTINCT CASE WHEN l.atthasmissing THEN array_to_string(l.attmissingval, '') END,"
    "  NOT l.atthasmissing AND c.relfilenode::text <> split_part(f.value, '/', 1)"
    " FROM json_each_text($3) f JOIN pg_class c ON c.oid = f.key::oid JOIN pg_attribute l ON l.attrelid = c.oid"
    " JOIN pg_attribute r ON r.attname = l.attname WHERE r.attrelid = $1 AND r.attnum = $2 AND f.value <> ''";

bool seam_postgres_catalog_fill(SeamPostgresSource *source, const SeamTable *known, SeamColumn *column, bool *lost,
                                GError **error) {
    g_autofree char *number = g_strdup_printf("%d", (int)seam_postgres_note(column, "number"));
    g_autofree char *files = json_dumps(json_object_get(known->notes, "files"), JSON_COMPACT);
    g_autoptr(PGresult) result =
        seam_postgres_query(source->postgres, fill_sql, SEAM_PARAMS(known->origin, number, files), error);
    if (!result)
        return false;
    *lost = PQntuples(result) > 1 || (PQntuples(result) == 1 && seam_postgres_flag(result, 0, 1));
    if (PQntuples(result) != 1 || PQgetisnull(result, 0, 0))
        return true;
    g_auto(SeamArena) arena = {0};
    SeamValue value;
    *lost = !seam_value_parse(column, seam_bytes_of(PQgetvalue(result, 0, 0)), &arena, &value);
    column->fill = *lost ? NULL : seam_value_text(column, &value);
    return true;
}

char *seam_postgres_table_name(const SeamTable *table) {
    GString *name = g_string_new(NULL);
    seam_postgres_append_name(name, table->schema);
    g_string_append_c(name, '.');
    seam_postgres_append_name(name, table->name);
    return g_string_free(name, FALSE);
}

char *seam_postgres_table_oids(const GPtrArray *tables) {
    GString *oids = g_string_new("{");
    for (guint i = 0; i < tables->len; i++)
        g_string_append_printf(oids, "%s%s", i ? "," : "", ((const SeamTable *)tables->pdata[i])->origin);
    return g_string_free(g_string_append_c(oids, '}'), FALSE);
}
