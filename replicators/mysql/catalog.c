/* The tables of the URL's database. Names are matched here, not by joins: information_schema ignores their case. */
#include "replicators/mysql/foreign_keys.h"
#include "replicators/mysql/source.h"
#include "replicators/mysql/statement.h"

#include <mysqld_error.h>

/* The catalog is read for its stamp at most one part in so many of the time. DDL in the log shows at once. */
enum { STAMP_SHARE = 100 };

typedef struct {
    SeamMysqlSource *source;
    SeamMysqlSyntax syntax;
    GPtrArray *tables;
    GHashTable *by_name;
} Listing;

static void obstruct(SeamTable *table, const char *obstacle, const char *remedy_clause) {
    if (table->obstacle)
        return;
    table->obstacle = g_strdup(obstacle);
    if (!remedy_clause)
        return;
    GString *remedy = g_string_new("ALTER TABLE ");
    seam_mysql_quote_table(remedy, table->schema, table->name);
    g_string_append_printf(remedy, " %s;", remedy_clause);
    table->remedy = g_string_free(remedy, false);
}

static const char tables_query[] =
    "SELECT table_name, engine, table_rows, data_length, table_collation FROM information_schema.tables"
    " WHERE table_schema = DATABASE() AND table_type IN ('BASE TABLE', 'SYSTEM VERSIONED') ORDER BY BINARY table_name";

static bool take_table(void *context, MYSQL_ROW row, G_GNUC_UNUSED const unsigned long *sizes,
                       G_GNUC_UNUSED GError **error) {
    enum { NAME, ENGINE, ROWS, BYTES, COLLATION };
    static const char *const borrowing_engines[] = {"BLACKHOLE", "FEDERATED", "MRG_MYISAM", "MRG_MyISAM",
                                                    "CONNECT",   "SPIDER",    NULL};
    Listing *listing = context;
    SeamTable *table = seam_table_new("mysql", listing->source->database, row[NAME]);
    table->in_default_schema = true;
    table->estimated_rows = row[ROWS] ? g_ascii_strtoll(row[ROWS], NULL, 10) : 0;
    table->estimated_bytes = row[BYTES] ? g_ascii_strtoll(row[BYTES], NULL, 10) : 0;
    table->notes = json_pack("{ss*}", "charset",
                             seam_mysql_definition_charset(&(SeamMysqlDefinition){.collation = row[COLLATION]}, NULL));
    if (row[ENGINE] && g_strv_contains(borrowing_engines, row[ENGINE]))
        obstruct(table, "its storage engine keeps no rows of its own", NULL);
    g_ptr_array_add(listing->tables, table);
    g_hash_table_insert(listing->by_name, table->name, table);
    return true;
}

bool seam_mysql_note_default(SeamMysqlSource *source, SeamColumn *column, const SeamMysqlDefinition *definition,
                             const char *time_zone, char **text) {
    json_object_del(column->notes, "default");
    if (!seam_mysql_column_default(column, definition, time_zone, text))
        return false;
    char *digest = *text ? seam_mysql_digest(seam_bytes_of(*text)) : g_strdup("");
    json_object_set_new(column->notes, "default", json_string(digest));
    g_hash_table_insert(source->defaults, digest, g_strdup(*text));
    return true;
}

/* MariaDB lists a default as SQL, MySQL mostly as the bare value. Both print some characters as question marks, and a
 * FLOAT to six digits. */
static void read_default(const Listing *listing, const char *listed, const char *extra,
                         SeamMysqlDefinition *definition) {
    SeamMysqlLiteral *literal = &definition->fallback;
    SeamMysqlFamily family = definition->type.family;
    if (!listed)
        return;
    if (strchr(listed, '?') || strstr(extra, "DEFAULT_GENERATED") ||
        (family == SEAM_MYSQL_FLOAT && !g_str_equal(listed, "NULL") && !g_str_equal(listed, "0"))) {
        literal->kind = SEAM_LITERAL_EXPRESSION;
    } else if (listing->syntax.is_mariadb || family == SEAM_MYSQL_BIT) {
        SeamMysqlLexer lexer = seam_mysql_lexer(seam_bytes_of(listed), &listing->syntax);
        seam_mysql_literal_parse(&lexer, literal);
        literal->kind = lexer.token == SEAM_TOKEN_END ? literal->kind : SEAM_LITERAL_EXPRESSION;
    } else {
        literal->kind = seam_mysql_is_bytes(family) ? SEAM_LITERAL_EXPRESSION : SEAM_LITERAL_TEXT;
        g_string_assign(literal->text, listed);
    }
}

static const char columns_query[] =
    "SELECT table_name, column_name, column_type, is_nullable, collation_name, column_default, extra, column_key,"
    " generation_expression FROM information_schema.columns WHERE table_schema = DATABASE() ORDER BY ordinal_position";

static bool take_column(void *context, MYSQL_ROW row, const unsigned long *sizes, G_GNUC_UNUSED GError **error) {
    enum { TABLE, NAME, TYPE, NULLABLE, COLLATION, DEFAULT, EXTRA, KEY, EXPRESSION };
    Listing *listing = context;
    SeamTable *table = g_hash_table_lookup(listing->by_name, row[TABLE]);
    if (!table)
        return true;
    const char *extra = row[EXTRA] ? row[EXTRA] : "";
    g_autofree char *type = g_utf8_make_valid(row[TYPE], (gssize)sizes[TYPE]);
    SeamMysqlLexer lexer = seam_mysql_lexer(seam_bytes_of(type), &listing->syntax);
    g_autoptr(SeamMysqlDefinition) definition = seam_mysql_definition_parse(&lexer);
    definition->says_null = g_str_equal(row[NULLABLE], "YES");
    definition->not_null = !definition->says_null;
    definition->auto_increment = strstr(extra, "auto_increment");
    definition->generated = row[EXPRESSION] && *row[EXPRESSION];
    definition->period_end = g_strcmp0(row[EXPRESSION], "ROW END") == 0;
    g_free(definition->collation);
    definition->collation = g_strdup(row[COLLATION]);
    read_default(listing, row[DEFAULT], extra, definition);

    SeamColumn *column = seam_table_add_column(table, row[NAME], SEAM_TYPE_BYTES);
    g_autofree char *fallback = NULL;
    seam_mysql_column_define(column, definition, "binary");
    seam_mysql_note_default(listing->source, column, definition, "+00:00", &fallback);
    if (definition->type.family == SEAM_MYSQL_UNKNOWN)
        obstruct(table, "one of its columns has a type that seam cannot read from the log", NULL);
    if (strstr(type, "/* mariadb-5.3 */") || strstr(type, "/* 5.5 binary format */"))
        obstruct(table, "it stores times in the format of MySQL 5.5", "FORCE");
    if (definition->period_end && definition->type.family != SEAM_MYSQL_TIMESTAMP)
        obstruct(table, "it is versioned by transaction id", NULL);
    if (g_str_equal(row[KEY], "PRI") && !definition->period_end)
        seam_table_add_key(table, table->column_count - 1);
    return true;
}

static const char indexes_query[] =
    "SELECT table_name, index_name, column_name, sub_part FROM information_schema.statistics"
    " WHERE table_schema = DATABASE() AND non_unique = 0 ORDER BY index_name <> 'PRIMARY', seq_in_index";

/* Gathers an object of tables, each an object of unique indexes, each an array of [column, whether only a prefix]. */
static bool take_index_part(void *indexes, MYSQL_ROW row, G_GNUC_UNUSED const unsigned long *sizes,
                            G_GNUC_UNUSED GError **error) {
    enum { TABLE, INDEX, COLUMN, PREFIX };
    if (!json_object_get(indexes, row[TABLE]))
        json_object_set_new(indexes, row[TABLE], json_object());
    json_t *of_table = json_object_get(indexes, row[TABLE]);
    if (!json_object_get(of_table, row[INDEX]))
        json_object_set_new(of_table, row[INDEX], json_array());
    json_array_append_new(json_object_get(of_table, row[INDEX]),
                          json_pack("[sb]", row[COLUMN] ? row[COLUMN] : "", row[PREFIX] != NULL));
    return true;
}

/* Puts the key in the index's order, if the index has just the key's columns. */
static bool order_key(SeamTable *table, const char *index, const json_t *parts) {
    g_autofree int *ordered = g_new(int, json_array_size(parts));
    int count = 0;
    bool has_prefix = false;
    for (size_t i = 0; i < json_array_size(parts); i++) {
        const json_t *part = json_array_get(parts, i);
        int column = seam_mysql_find_column(table, json_string_value(json_array_get(part, 0)));
        has_prefix = has_prefix || json_is_true(json_array_get(part, 1));
        if (column >= 0 && seam_table_is_key(table, column))
            ordered[count++] = column;
        else if (column < 0 || !seam_json_flag(table->columns[column].notes, "period_end"))
            return false;
    }
    if (count != table->key_count)
        return false;
    memcpy(table->key, ordered, (size_t)count * sizeof *ordered);
    if (has_prefix)
        json_object_set_new(table->notes, "prefix_index", json_string(index));
    return true;
}

/* The key is what the catalog marks PRI: the primary key or, failing that, the unique key that the server promotes. */
static void finish_key(SeamTable *table, json_t *indexes) {
    const char *index = NULL;
    json_t *parts = NULL;
    json_object_foreach (indexes, index, parts)
        if (table->key_count && order_key(table, index, parts))
            return;
    table->key_count = 0;
    obstruct(table, "it has no primary key", "ADD COLUMN row_id BIGINT UNSIGNED AUTO_INCREMENT INVISIBLE PRIMARY KEY");
}

/* MariaDB lists the actions only to those who may write to a table, so they come from its CREATE statement. */
static bool read_foreign_keys(const Listing *listing, SeamTable *table, GError **error) {
    SeamMysql *connection = listing->source->connection;
    g_autoptr(GString) sql = g_string_new("SHOW CREATE TABLE ");
    seam_mysql_quote_table(sql, table->schema, table->name);
    g_autoptr(MYSQL_RES) result = seam_mysql_query(connection, sql->str, error);
    if (!result) {
        unsigned number = mysql_errno(connection->handle);
        bool is_out_of_sight = number == ER_NO_SUCH_TABLE || number == ER_BAD_DB_ERROR ||
                               (number == ER_TABLEACCESS_DENIED_ERROR && !table->in_default_schema);
        if (number == ER_TABLEACCESS_DENIED_ERROR)
            obstruct(table, "its foreign keys cannot be read without SELECT on the whole table", NULL);
        else if (!is_out_of_sight)
            return false;
        g_clear_error(error);
        return true;
    }
    MYSQL_ROW row = mysql_fetch_row(result);
    g_autofree char *text = g_utf8_make_valid(row[1], (gssize)mysql_fetch_lengths(result)[1]);
    SeamMysqlSyntax syntax = listing->syntax;
    syntax.database = table->schema;
    g_autoptr(SeamMysqlStatement) statement = seam_mysql_statement_parse(seam_bytes_of(text), &syntax);
    for (guint i = 0; i < statement->clauses->len; i++)
        seam_mysql_foreign_key_add(table, seam_mysql_statement_clause(statement, i)->foreign_key);
    return true;
}

bool seam_mysql_is_among(const GPtrArray *tables, const char *schema, const char *name) {
    for (guint i = 0; i < tables->len; i++) {
        const SeamTable *table = tables->pdata[i];
        if (g_str_equal(table->name, name) && g_str_equal(table->schema, schema))
            return true;
    }
    return false;
}

/* A cascade may also pass through tables of other databases. */
static bool add_outside_parents(const Listing *listing, GPtrArray *children, GError **error) {
    for (guint i = 0; i < children->len; i++) {
        const GPtrArray *references = ((SeamTable *)children->pdata[i])->references;
        for (guint j = 0; j < references->len; j++) {
            const SeamReference *reference = references->pdata[j];
            if (g_str_equal(reference->parent_schema, listing->source->database) ||
                seam_mysql_is_among(children, reference->parent_schema, reference->parent_name))
                continue;
            SeamTable *parent = seam_table_new("mysql", reference->parent_schema, reference->parent_name);
            parent->notes = json_object();
            g_ptr_array_add(children, parent);
            if (!read_foreign_keys(listing, parent, error))
                return false;
        }
    }
    return true;
}

static bool list_foreign_keys(const Listing *listing, GError **error) {
    SeamMysqlSource *source = listing->source;
    g_autoptr(MYSQL_RES) result =
        seam_mysql_query(source->connection,
                         "SELECT DISTINCT BINARY table_name FROM information_schema.key_column_usage"
                         " WHERE table_schema = DATABASE() AND referenced_table_name IS NOT NULL",
                         error);
    if (!result)
        return false;
    g_autoptr(GPtrArray) children = seam_tables_new();
    for (MYSQL_ROW row; (row = mysql_fetch_row(result));) {
        SeamTable *table = g_hash_table_lookup(listing->by_name, row[0]);
        if (table && !read_foreign_keys(listing, table, error))
            return false;
        if (table && table->references->len)
            g_ptr_array_add(children, seam_table_copy(table));
    }
    if (!add_outside_parents(listing, children, error))
        return false;
    g_ptr_array_unref(source->children);
    source->children = g_steal_pointer(&children);
    source->listings++;
    return true;
}

static GPtrArray *read_catalog(SeamMysqlSource *source, GError **error) {
    SeamMysql *connection = source->connection;
    g_autoptr(GPtrArray) tables = seam_tables_new();
    g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(json_t) indexes = json_object();
    Listing listing = {source, {source->database, 0, connection->is_mariadb, source->folds_names}, tables, by_name};
    if (!seam_mysql_stream(connection, tables_query, take_table, &listing, error) ||
        !seam_mysql_stream(connection, columns_query, take_column, &listing, error) ||
        !seam_mysql_stream(connection, indexes_query, take_index_part, indexes, error))
        return NULL;
    for (guint i = 0; i < tables->len; i++) {
        SeamTable *table = tables->pdata[i];
        finish_key(table, json_object_get(indexes, table->name));
    }
    if (!source->logs_cascades && !list_foreign_keys(&listing, error))
        return NULL;
    for (guint i = tables->len; i-- > 0;)
        if (((SeamTable *)tables->pdata[i])->column_count == 0) /* dropped meanwhile */
            g_ptr_array_remove_index(tables, i);
    return g_steal_pointer(&tables);
}

static char *digest_of(const GPtrArray *tables) {
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_MD5);
    for (guint i = 0; i < tables->len; i++) {
        g_autoptr(json_t) json = seam_table_to_json(tables->pdata[i]);
        g_autofree char *text = json_dumps(json, JSON_COMPACT);
        g_checksum_update(checksum, (const guchar *)text, -1);
    }
    return g_strdup(g_checksum_get_string(checksum));
}

GPtrArray *seam_mysql_list_tables(SeamSource *base, GError **error) {
    SeamMysqlSource *source = seam_mysql_source_of(base);
    int64_t start = g_get_monotonic_time();
    GPtrArray *tables = read_catalog(source, error);
    if (!tables) {
        g_prefix_error(error, "could not list the tables of \"%s\": ", source->database);
        return NULL;
    }
    g_free(source->catalog_digest);
    source->catalog_digest = digest_of(tables);
    source->digest_expires = start + (g_get_monotonic_time() - start) * STAMP_SHARE;
    return tables;
}

char *seam_mysql_catalog_stamp(SeamSource *base, GError **error) {
    SeamMysqlSource *source = seam_mysql_source_of(base);
    if (g_get_monotonic_time() >= source->digest_expires) {
        g_autoptr(GPtrArray) tables = seam_mysql_list_tables(base, error);
        if (!tables)
            return NULL;
    }
    return g_strdup_printf("%s %" G_GUINT64_FORMAT, source->catalog_digest, source->statements);
}
