/* What logged statements, and differences from the catalog, mean for the followed tables. */
#include "replicators/mysql/alteration.h"
#include "replicators/mysql/cascade.h"
#include "replicators/mysql/foreign_keys.h"

typedef struct {
    SeamMysqlDelivery *delivery;
    const SeamMysqlStatement *statement;
    uint32_t thread;
    bool uses_temporary; /* the server's flag: some table in it may be a temporary one */
    const char *time_zone;
} Logged;

/* The engine's tables are borrowed only until it is next told something, so this takes a reference. */
static SeamTable *find(SeamCapture *capture, const char *schema, const char *name) {
    const SeamTable *table = seam_capture_find_name(capture, schema, name);
    return table ? seam_table_ref(table) : NULL;
}

static SeamTable *find_named(const Logged *logged, guint index) {
    const SeamMysqlName *name = seam_mysql_statement_table(logged->statement, index);
    return find(logged->delivery->capture, name->schema, name->name);
}

bool seam_mysql_repair(SeamCapture *capture, const SeamTable *table, char *const *columns, GError **error) {
    g_autoptr(SeamTable) current = find(capture, table->schema, table->name);
    g_autoptr(GArray) ids = g_array_new(false, false, sizeof(int));
    for (; current && columns && *columns; columns++) {
        int index = seam_mysql_find_column(current, *columns);
        if (index >= 0)
            g_array_append_val(ids, current->columns[index].id);
    }
    SeamRepair repair = {.columns = (const int *)ids->data, .column_count = (int)ids->len};
    return !current || seam_capture_repair(capture, current, &repair, error);
}

static bool doubt(SeamCapture *capture, const char *schema, const char *name, const char *reason, GError **error) {
    g_autoptr(SeamTable) table = find(capture, schema, name);
    return !table || seam_capture_doubt(capture, table, error, "%s", reason);
}

static bool report(SeamCapture *capture, const SeamTable *table, SeamMysqlAlteration *alteration, GError **error) {
    if (!seam_capture_alter(capture, table, alteration->next, error))
        return false;
    if (alteration->doubt)
        return doubt(capture, table->schema, table->name, alteration->doubt, error);
    if (alteration->unread->len == 0 && !alteration->removes_rows)
        return true;
    g_ptr_array_add(alteration->unread, NULL);
    return seam_mysql_repair(capture, table, (char **)alteration->unread->pdata, error);
}

static bool has_reference(const SeamTable *table, const SeamReference *reference) {
    for (guint i = 0; i < table->references->len; i++)
        if (seam_mysql_reference_equal(table->references->pdata[i], reference))
            return true;
    return false;
}

bool seam_mysql_reconcile(SeamMysqlDelivery *delivery, const SeamTable *known, const SeamTable *found, GError **error) {
    g_autoptr(SeamTable) table = seam_table_ref(known);
    g_auto(SeamMysqlAlteration) alteration = seam_mysql_alteration_by_catalog(table, found);
    if (!report(delivery->capture, table, &alteration, error))
        return false;
    for (guint i = 0; i < found->references->len; i++)
        if (!has_reference(table, found->references->pdata[i]) &&
            !seam_mysql_cascades_missed(delivery, found, found->references->pdata[i], error))
            return false;
    return true;
}

/* Foreign keys go with their parent when it or its columns are renamed. */
static bool follow_parent(SeamMysqlDelivery *delivery, const SeamMysqlName *before, const SeamMysqlName *after,
                          const json_t *renames, GError **error) {
    if (!seam_mysql_has_children(delivery, before->schema, before->name))
        return true;
    g_autoptr(GPtrArray) tables = seam_capture_tables(delivery->capture);
    for (guint i = 0; i < tables->len; i++) {
        const SeamTable *table = tables->pdata[i];
        g_autoptr(SeamTable) next = table->references->len ? seam_table_copy(table) : NULL;
        if (next && seam_mysql_foreign_keys_follow_parent(next, before, after, renames) &&
            !seam_capture_alter(delivery->capture, table, next, error))
            return false;
    }
    return true;
}

static bool rename_table(SeamMysqlDelivery *delivery, const SeamMysqlName *from, const SeamMysqlName *to,
                         GError **error) {
    if (!follow_parent(delivery, from, to, NULL, error))
        return false;
    g_autoptr(SeamTable) table = find(delivery->capture, from->schema, from->name);
    if (!table)
        return true;
    if (!g_str_equal(to->schema, table->schema))
        return seam_capture_drop(delivery->capture, table, error);
    g_autoptr(SeamTable) next = seam_table_copy(table);
    g_free(next->name);
    next->name = g_strdup(to->name);
    return seam_capture_alter(delivery->capture, table, next, error);
}

static bool alter_columns(const Logged *logged, GError **error) {
    SeamMysqlDelivery *delivery = logged->delivery;
    const SeamMysqlName *name = seam_mysql_statement_table(logged->statement, 0);
    g_autoptr(SeamTable) table = find_named(logged, 0);
    if (!table)
        return true;
    g_auto(SeamMysqlAlteration) alteration =
        seam_mysql_alteration_by_statement(delivery->source, table, logged->statement, logged->time_zone);
    return report(delivery->capture, table, &alteration, error) &&
           (json_object_size(alteration.renames) == 0 ||
            follow_parent(delivery, name, name, alteration.renames, error));
}

static bool alter(const Logged *logged, GError **error) {
    const SeamMysqlStatement *statement = logged->statement;
    if (!alter_columns(logged, error))
        return false;
    const SeamMysqlName *new_name = NULL;
    for (guint i = 0; i < statement->clauses->len; i++) {
        const SeamMysqlClause *clause = seam_mysql_statement_clause(statement, i);
        if (clause->kind == SEAM_CLAUSE_RENAME)
            new_name = &clause->table;
        else if (clause->table.name && !doubt(logged->delivery->capture, clause->table.schema, clause->table.name,
                                              "it was swapped with a partition", error))
            return false;
    }
    return !new_name || rename_table(logged->delivery, seam_mysql_statement_table(statement, 0), new_name, error);
}

static char *temporary_key(const Logged *logged, guint index) {
    const SeamMysqlName *name = seam_mysql_statement_table(logged->statement, index);
    return g_strdup_printf("%u %zu %s%s", logged->thread, strlen(name->schema), name->schema, name->name);
}

static bool is_temporary(const Logged *logged, guint index) {
    g_autofree char *key = temporary_key(logged, index);
    return logged->uses_temporary && g_hash_table_contains(logged->delivery->temporary, key);
}

static void note_temporary(const Logged *logged) {
    for (guint i = 0; i < logged->statement->tables->len; i++) {
        g_autofree char *key = temporary_key(logged, i);
        if (logged->statement->kind == SEAM_STATEMENT_CREATE)
            g_hash_table_add(logged->delivery->temporary, g_steal_pointer(&key));
        else
            g_hash_table_remove(logged->delivery->temporary, key);
    }
}

/* Whether the statement names a table of the source's database, or one whose foreign keys lead there. */
static bool concerns_us(const Logged *logged) {
    SeamMysqlDelivery *delivery = logged->delivery;
    for (guint i = 0; i < logged->statement->tables->len; i++) {
        const SeamMysqlName *name = seam_mysql_statement_table(logged->statement, i);
        if (!is_temporary(logged, i) && (g_str_equal(name->schema, delivery->source->database) ||
                                         seam_mysql_has_children(delivery, name->schema, name->name)))
            return true;
    }
    return false;
}

/* Through triggers, views and functions, which may be gone by now or hidden from this user, it can have reached any. */
static bool doubt_all(SeamCapture *capture, GError **error) {
    g_autoptr(GPtrArray) tables = seam_capture_tables(capture);
    for (guint i = 0; i < tables->len; i++) {
        const SeamTable *table = tables->pdata[i];
        if (!doubt(capture, table->schema, table->name,
                   "a session with binlog_format STATEMENT or MIXED wrote to the database, and logged no rows", error))
            return false;
    }
    return true;
}

static bool drop(const Logged *logged, GError **error) {
    SeamCapture *capture = logged->delivery->capture;
    bool whole = logged->statement->kind == SEAM_STATEMENT_DROP_DATABASE;
    g_autoptr(GPtrArray) all = whole ? seam_capture_tables(capture) : NULL;
    for (guint i = 0; i < (whole ? all->len : logged->statement->tables->len); i++) {
        g_autoptr(SeamTable) table = whole ? find(capture, seam_mysql_statement_table(logged->statement, 0)->schema,
                                                  ((SeamTable *)all->pdata[i])->name)
                                           : find_named(logged, i);
        if (table && !seam_capture_drop(capture, table, error))
            return false;
    }
    return true;
}

/* After a restart, the session's temporary tables are not known. So it is the table's rows that tell. */
static bool truncate_table(const Logged *logged, GError **error) {
    SeamCapture *capture = logged->delivery->capture;
    g_autoptr(SeamTable) table = find_named(logged, 0);
    if (!table)
        return true;
    return logged->uses_temporary ? seam_mysql_repair(capture, table, NULL, error)
                                  : seam_capture_truncate(capture, table, error);
}

static bool apply(const Logged *logged, GError **error) {
    const SeamMysqlStatement *statement = logged->statement;
    switch (statement->kind) {
    case SEAM_STATEMENT_WRITE:
        return doubt_all(logged->delivery->capture, error);
    case SEAM_STATEMENT_TRUNCATE:
        return truncate_table(logged, error);
    case SEAM_STATEMENT_DROP:
    case SEAM_STATEMENT_DROP_DATABASE:
        return drop(logged, error);
    case SEAM_STATEMENT_ALTER:
        return alter(logged, error);
    case SEAM_STATEMENT_RENAME:
        for (guint i = 0; i < statement->tables->len; i += 2)
            if (!is_temporary(logged, i) && !rename_table(logged->delivery, seam_mysql_statement_table(statement, i),
                                                          seam_mysql_statement_table(statement, i + 1), error))
                return false;
        return true;
    default:
        return true;
    }
}

/* Statements are in the client's character set, but for some that the server writes itself. */
static bool to_utf8(SeamMysqlDelivery *delivery, SeamMysqlQuery *query, GError **error) {
    static const char generated[] = "/* generated by server */";
    SeamBytes text = query->text;
    bool is_utf8 = query->collation == 0 || (memmem(text.data, text.size, generated, strlen(generated)) &&
                                             g_utf8_validate_len(text.data, text.size, NULL));
    const SeamMysqlCharset *charset =
        is_utf8 ? &seam_mysql_utf8 : seam_mysql_charset_find(delivery->source->charsets, query->collation, error);
    if (charset)
        query->text = seam_mysql_charset_convert(charset, text, &delivery->event_arena);
    return charset != NULL;
}

bool seam_mysql_deliver_statement(SeamMysqlDelivery *delivery, const SeamMysqlEvent *event, GError **error) {
    SeamMysqlSource *source = delivery->source;
    SeamMysqlQuery query;
    if (!seam_mysql_query_parse(event, &delivery->event_arena, &query))
        return seam_mysql_fail_corrupt(error, "a statement");
    if (query.unfinished)
        return true;
    if (!to_utf8(delivery, &query, error))
        return false;
    g_autofree char *database = g_utf8_make_valid(query.database.data, (gssize)query.database.size);
    g_autofree char *time_zone = g_strndup(query.time_zone.data, query.time_zone.size);
    SeamMysqlSyntax syntax = {database, query.sql_mode, source->connection->is_mariadb, source->folds_names};
    g_autoptr(SeamMysqlStatement) statement = seam_mysql_statement_parse(query.text, &syntax);
    Logged logged = {delivery, statement, query.thread, event->flags & SEAM_EVENT_USES_TEMPORARY, time_zone};
    if (statement->temporary)
        note_temporary(&logged);
    if (statement->temporary || !concerns_us(&logged))
        return true;
    if (statement->kind != SEAM_STATEMENT_WRITE && statement->kind != SEAM_STATEMENT_TRUNCATE) {
        source->statements++;
        seam_capture_survey_soon(delivery->capture);
    }
    return apply(&logged, error);
}
