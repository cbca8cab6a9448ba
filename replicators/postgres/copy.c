/* Reading a table's rows with COPY, in ranges of its key. */
#include "replicators/postgres/catalog.h"
#include "replicators/postgres/types.h"

/* A table that is locked against DDL, under the names that it has now. */
typedef struct {
    SeamPostgres *postgres;
    const SeamSelection *selection;
    char *from;
    GPtrArray *names; /* of each column, quoted and qualified; NULL where it is gone or has another type */
} Scan;

static void scan_clear(Scan *scan) {
    if (PQtransactionStatus(scan->postgres->conn) == PQTRANS_INTRANS ||
        PQtransactionStatus(scan->postgres->conn) == PQTRANS_INERROR)
        seam_postgres_run(scan->postgres, "ROLLBACK", NULL, NULL);
    g_free(scan->from);
    g_clear_pointer(&scan->names, g_ptr_array_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Scan, scan_clear)

static bool fail_changed(const Scan *scan, GError **error) {
    g_autofree char *label = seam_table_label(scan->selection->table);
    return seam_fail(error, SEAM_ERROR_TRANSIENT, NULL, "table \"%s\" was altered or dropped while being read", label);
}

/* A name that does not resolve was changed by DDL that the definition has yet to follow. */
static PGresult *scan_query(const Scan *scan, const char *sql, GError **error) {
    g_autoptr(GError) failure = NULL;
    PGresult *result = seam_postgres_query(scan->postgres, sql, NULL, &failure);
    if (result)
        return result;
    const char *sqlstate = seam_postgres_sqlstate(scan->postgres);
    if (g_strv_contains(SEAM_PARAMS("42P01", "42704", "3F000"), sqlstate))
        fail_changed(scan, error);
    else if (g_str_equal(sqlstate, "42501"))
        seam_fail(error, SEAM_ERROR_PERMANENT, "Run `seam check`, which prints the statement that grants it.", "%s",
                  failure->message);
    else
        g_propagate_error(error, g_steal_pointer(&failure));
    return NULL;
}

static bool is_read(const SeamSelection *selection, int column) {
    return !selection->columns || selection->columns[column];
}

static bool find_columns(Scan *scan, const PGresult *found, GError **error) {
    const SeamSelection *selection = scan->selection;
    const SeamTable *table = selection->table;
    for (int row = 0; row < PQntuples(found); row++) {
        int index = seam_postgres_find_number(table, seam_postgres_integer(found, row, 1));
        if (index >= 0 && seam_postgres_has_type(&table->columns[index], seam_postgres_integer(found, row, 3),
                                                 seam_postgres_integer(found, row, 4)))
            scan->names->pdata[index] = g_strconcat("t.", PQgetvalue(found, row, 2), NULL);
    }
    for (int i = 0; i < table->column_count; i++) {
        bool is_cursor = selection->cursor && g_str_equal(selection->cursor->name, table->columns[i].name);
        if (!scan->names->pdata[i] && (is_read(selection, i) || seam_table_is_key(table, i) || is_cursor))
            return fail_changed(scan, error);
    }
    return true;
}

/* The lock comes before the snapshot, as a table that is rewritten after one reads as empty. It is taken by a query,
 * since LOCK would need more than the right to some columns. */
static bool scan_begin(Scan *scan, GError **error) {
    const SeamTable *table = scan->selection->table;
    scan->names = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_set_size(scan->names, table->column_count);
    g_autofree char *name = seam_postgres_query_text(
        scan->postgres, "SELECT oid::regclass FROM pg_class WHERE oid = $1", SEAM_PARAMS(table->origin), error);
    if (!name || !*name)
        return name && fail_changed(scan, error);
    scan->from = g_strconcat(seam_json_flag(table->notes, "partitioned") ? "" : "ONLY ", name, " t", NULL);
    g_autofree char *sql = g_strdup_printf(
        "BEGIN READ ONLY; SELECT FROM %s LIMIT 0; SELECT attrelid::regclass, attnum, quote_ident(attname), atttypid,"
        " atttypmod FROM pg_attribute WHERE attrelid = %s AND NOT attisdropped",
        scan->from, table->origin);
    g_autoptr(PGresult) found = scan_query(scan, sql, error);
    if (!found)
        return false;
    if (!PQntuples(found) || !g_str_equal(PQgetvalue(found, 0, 0), name))
        return fail_changed(scan, error);
    return find_columns(scan, found, error);
}

/* ---- Conditions */

/* As its base type: a domain over an enum has no operators. */
static void append_operand(GString *sql, const Scan *scan, int index) {
    const char *type = seam_json_string(scan->selection->table->columns[index].notes, "sql_type");
    g_string_append_printf(sql, "%s%s%s", (char *)scan->names->pdata[index], type ? "::" : "", type ? type : "");
}

static void append_key(GString *sql, const Scan *scan) {
    const SeamTable *table = scan->selection->table;
    for (int i = 0; i < table->key_count; i++) {
        g_string_append(sql, i ? ", " : "");
        append_operand(sql, scan, table->key[i]);
    }
}

/* A bound is a JSON array of the key's texts. */
static void append_bound(GString *sql, const Scan *scan, const char *comparison, const char *bound) {
    const SeamTable *table = scan->selection->table;
    g_autoptr(json_t) texts = json_loads(bound, 0, NULL);
    g_string_append(sql, " AND (");
    append_key(sql, scan);
    g_string_append_printf(sql, ") %s (", comparison);
    for (int i = 0; i < table->key_count; i++) {
        const char *text = json_string_value(json_array_get(texts, i));
        g_string_append(sql, i ? ", " : "");
        seam_postgres_append_literal(sql, text ? text : "");
        g_string_append_printf(sql, "::%s", seam_postgres_sql_type(&table->columns[table->key[i]]));
    }
    g_string_append_c(sql, ')');
}

static void append_keys(GString *sql, const Scan *scan) {
    const SeamSelection *selection = scan->selection;
    const SeamTable *table = selection->table;
    if (!selection->key_count) {
        g_string_append(sql, " AND false");
        return;
    }
    g_string_append(sql, " AND EXISTS (SELECT FROM (VALUES ");
    for (int i = 0; i < selection->key_count * table->key_count; i++) {
        int part = i % table->key_count;
        const SeamColumn *column = &table->columns[table->key[part]];
        g_string_append(sql, !i ? "(" : part ? ", " : "), (");
        seam_postgres_append_value(sql, column, &selection->keys[i]);
        g_string_append_printf(sql, "::%s", seam_postgres_sql_type(column));
    }
    g_string_append(sql, ")) k WHERE true");
    for (int i = 0; i < table->key_count; i++) {
        g_string_append(sql, " AND ");
        append_operand(sql, scan, table->key[i]);
        seam_postgres_append_equals(sql, &table->columns[table->key[i]]);
        g_string_append_printf(sql, "k.column%d", i + 1);
    }
    g_string_append_c(sql, ')');
}

/* Reading through the root needs no right to the partition, and its constraint spares the others a scan. */
static bool append_part(GString *sql, const Scan *scan, GError **error) {
    g_autofree char *condition = seam_postgres_query_text(
        scan->postgres,
        "SELECT concat_ws(' AND ', 't.tableoid = ' || relid::oid, pg_get_partition_constraintdef(relid))"
        " FROM pg_partition_tree($1::oid) WHERE relid::oid = $2",
        SEAM_PARAMS(scan->selection->table->origin, scan->selection->part), error);
    if (condition)
        g_string_append_printf(sql, " AND %s", *condition ? condition : "false");
    return condition != NULL;
}

static bool append_source(GString *sql, const Scan *scan, GError **error) {
    const SeamSelection *selection = scan->selection;
    g_string_append_printf(sql, " FROM %s WHERE true", scan->from);
    if (selection->after)
        append_bound(sql, scan, ">", selection->after);
    if (selection->upto)
        append_bound(sql, scan, "<=", selection->upto);
    if (selection->keys)
        append_keys(sql, scan);
    if (selection->cursor && selection->since) {
        int index = seam_table_find_name(selection->table, selection->cursor->name);
        g_string_append_printf(sql, " AND (%s IS NULL OR ", (char *)scan->names->pdata[index]);
        append_operand(sql, scan, index);
        g_string_append(sql, " >= ");
        seam_postgres_append_value(sql, selection->cursor, selection->since);
        g_string_append_c(sql, ')');
    }
    return !selection->part || g_str_equal(selection->part, selection->table->origin) || append_part(sql, scan, error);
}

/* ---- Splitting */

bool seam_postgres_split(SeamSource *source, const SeamSelection *selection, int64_t rows, char **upto,
                         GError **error) {
    const SeamTable *table = selection->table;
    *upto = NULL;
    /* A row comparison cannot name an extension's operators, so such a table is read in one piece. */
    for (int i = 0; i < table->key_count; i++)
        if (json_object_get(table->columns[table->key[i]].notes, "operators"))
            return true;
    g_auto(Scan) scan = {((SeamPostgresSource *)source)->postgres, selection};
    if (!scan_begin(&scan, error))
        return false;
    g_autoptr(GString) sql = g_string_new("SELECT ");
    append_key(sql, &scan);
    if (!append_source(sql, &scan, error))
        return false;
    g_string_append(sql, " ORDER BY ");
    append_key(sql, &scan);
    g_string_append_printf(sql, " OFFSET %" G_GINT64_FORMAT " LIMIT 2", MAX(rows, 1) - 1);
    g_autoptr(PGresult) result = scan_query(&scan, sql->str, error);
    if (!result || PQntuples(result) < 2)
        return result != NULL;
    g_autoptr(json_t) texts = json_array();
    for (int i = 0; i < table->key_count; i++)
        json_array_append_new(texts, json_string(PQgetvalue(result, 0, i)));
    *upto = json_dumps(texts, JSON_COMPACT);
    return true;
}

/* ---- Incremental reads */

/* Each row names the transaction that wrote it, so those that came since the last look are found whatever their cursor
 * says, also on a standby. Transaction ids wrap, so after a billion of them all is read. OFFSET keeps the planner from
 * walking the whole table in the cursor's order. */
bool seam_postgres_bound_cursor(SeamSource *source, const SeamTable *table, const SeamColumn *cursor, json_t **memory,
                                char **since, GError **error) {
    SeamSelection selection = {.table = table, .cursor = cursor};
    g_auto(Scan) scan = {((SeamPostgresSource *)source)->postgres, &selection};
    if (!scan_begin(&scan, error))
        return false;
    g_autoptr(GString) operand = g_string_new(NULL);
    append_operand(operand, &scan, seam_table_find_name(table, cursor->name));
    g_autofree char *values =
        g_strdup_printf("SELECT %s FROM %s WHERE %s IS NOT NULL", operand->str, scan.from, operand->str);
    g_autoptr(GString) sql = g_string_new("SELECT txid_snapshot_xmin(s), ");
    int64_t horizon = json_integer_value(*memory);
    if (horizon)
        g_string_append_printf(
            sql,
            "CASE WHEN txid_snapshot_xmax(s) - %" G_GINT64_FORMAT " BETWEEN 0 AND 1e9 THEN coalesce("
            "(SELECT * FROM (%s AND age(t.xmin) BETWEEN 0 AND age('%u'::xid) OFFSET 0) n ORDER BY 1 LIMIT 1),"
            " (%s ORDER BY 1 DESC LIMIT 1)) END",
            horizon, values, (uint32_t)horizon, values);
    g_string_append_printf(sql, "%s FROM txid_current_snapshot() s", horizon ? "" : "NULL");
    g_autoptr(PGresult) result = scan_query(&scan, sql->str, error);
    if (!result)
        return false;
    *since = PQgetisnull(result, 0, 1) ? NULL : g_strdup(PQgetvalue(result, 0, 1));
    json_decref(*memory);
    *memory = json_integer(seam_postgres_integer(result, 0, 0));
    return true;
}

/* ---- Reading. Binary COPY sends a message per row: Int16 count, and per column Int32 size (-1: NULL) and the bytes.
 * The first starts with a header, and the last holds a count of -1. */

static bool decode_row(SeamReader *message, const SeamLayout *layout, SeamArena *arena, SeamValue *row) {
    for (int i = 0; i < layout->count; i++) {
        struct SeamField field = layout->fields[i];
        const SeamColumn *column = &layout->table->columns[field.column];
        int32_t size = (int32_t)seam_reader_be(message, 4);
        if (size < 0)
            row[field.column].kind = SEAM_VALUE_NULL;
        else if (!seam_postgres_decode(column, field.type, true, seam_reader_bytes(message, (size_t)size), arena,
                                       &row[field.column]))
            return false;
    }
    return !message->failed;
}

static bool receive_rows(SeamPostgres *postgres, const SeamLayout *layout, SeamRowFunc each, void *context,
                         GError **error) {
    g_autofree SeamValue *row = g_new(SeamValue, layout->table->column_count + 1);
    for (int i = 0; i < layout->table->column_count; i++)
        row[i].kind = SEAM_VALUE_UNCHANGED;
    g_auto(SeamArena) arena = {0};
    for (size_t header = SEAM_POSTGRES_COPY_HEADER;; header = 0) {
        char *data;
        int size;
        if (!seam_postgres_get_copy(postgres, &data, &size, error))
            return false;
        if (size < 0)
            return true;
        SeamReader message = seam_reader_of(data, (size_t)size);
        seam_reader_take(&message, header);
        int count = (int16_t)seam_reader_be(&message, 2);
        bool taken = count < 0 || (count == layout->count && decode_row(&message, layout, &arena, row)
                                       ? each(context, row, error)
                                       : seam_fail(error, SEAM_ERROR_PERMANENT, NULL,
                                                   "a row of \"%s\" does not fit its types", layout->table->name));
        PQfreemem(data);
        if (!taken)
            return false;
        if (arena.used)
            seam_arena_reset(&arena);
    }
}

bool seam_postgres_read(SeamSource *source, const SeamSelection *selection, SeamRowFunc each, void *context,
                        GError **error) {
    const SeamTable *table = selection->table;
    g_auto(Scan) scan = {((SeamPostgresSource *)source)->postgres, selection};
    if (!scan_begin(&scan, error))
        return false;
    g_autofree struct SeamField *fields = g_new(struct SeamField, table->column_count);
    SeamLayout layout = {.table = table, .fields = fields};
    g_autoptr(GString) sql = g_string_new("COPY (SELECT ");
    for (int i = 0; i < table->column_count; i++) {
        if (!is_read(selection, i))
            continue;
        g_string_append(sql, layout.count ? ", " : "");
        if (seam_json_flag(table->columns[i].notes, "textual"))
            seam_postgres_append_output(sql, scan.names->pdata[i]);
        else
            g_string_append(sql, scan.names->pdata[i]);
        fields[layout.count++] = (struct SeamField){i, seam_postgres_wire_type(&table->columns[i])};
    }
    if (!append_source(sql, &scan, error))
        return false;
    g_string_append(sql, ") TO STDOUT (FORMAT binary)");
    g_autoptr(PGresult) started = scan_query(&scan, sql->str, error);
    return started && receive_rows(scan.postgres, &layout, each, context, error);
}
