/* PostgreSQL as a destination: the transport. */
#include "clients/postgres/connection.h"
#include "sinks/postgres/dialect.h"
#include "sinks/postgres/jsonb.h"
#include "sinks/postgres/rows.h"

enum { SEND_BYTES = 64 << 10 };

static SeamPostgres *postgres_of(SeamSqlConnection *connection) {
    return (SeamPostgres *)connection;
}

/* A commit must outlast a crash of the server, since the stream may then let go of what it applied. */
static SeamSqlConnection *connect_to(const SeamSinkSetup *setup, GError **error) {
    static const char session[] = "SET temp_buffers = '64MB'; SELECT set_config('synchronous_commit', 'local', false)"
                                  " WHERE current_setting('synchronous_commit') = 'off'";
    g_autoptr(SeamPostgres) postgres = seam_postgres_connect(setup->endpoint->url, false, setup->stop, error);
    if (!postgres || !seam_postgres_run(postgres, session, NULL, error))
        return NULL;
    return (SeamSqlConnection *)g_steal_pointer(&postgres);
}

static void disconnect(SeamSqlConnection *connection) {
    seam_postgres_close(postgres_of(connection));
}

static bool check(SeamSqlConnection *connection, const char *source, SeamFindings *findings, GError **error) {
    static const char query[] =
        "SELECT pg_is_in_recovery() OR current_setting('transaction_read_only')::bool,"
        " has_database_privilege(current_database(), 'TEMPORARY') AND (has_database_privilege(current_database(), "
        "'CREATE')"
        "  OR (SELECT count(*) = 2 FROM pg_namespace WHERE nspname IN ('_seam', $1) AND has_schema_privilege(oid, "
        "'CREATE'))),"
        " format('GRANT CREATE, TEMPORARY ON DATABASE %I TO %I;', current_database(), current_user),"
        " current_setting('server_encoding'), current_setting('server_version')";
    g_autoptr(PGresult) result =
        seam_postgres_query(postgres_of(connection), query, (const char *[]){source, NULL}, error);
    if (!result)
        return false;
    if (*PQgetvalue(result, 0, 0) == 't')
        seam_findings_add(findings, SEAM_FINDING_PROBLEM, "Point the URL at the primary.", "the server is read-only");
    else if (*PQgetvalue(result, 0, 1) != 't')
        seam_findings_add(findings, SEAM_FINDING_PROBLEM, PQgetvalue(result, 0, 2),
                          "the role may not create schemas and temporary tables");
    else
        seam_findings_add(findings, SEAM_FINDING_OK, NULL, "PostgreSQL %s is writable", PQgetvalue(result, 0, 4));
    if (!g_str_equal(PQgetvalue(result, 0, 3), "UTF8"))
        seam_findings_add(findings, SEAM_FINDING_WARNING, "Use a database with the encoding UTF8.",
                          "the encoding is %s, so a table with other characters will fail", PQgetvalue(result, 0, 3));
    return true;
}

static bool run(SeamSqlConnection *connection, const char *sql, int64_t *rows, GError **error) {
    g_autoptr(PGresult) result = seam_postgres_query(postgres_of(connection), sql, NULL, error);
    if (result && rows)
        *rows = g_ascii_strtoll(PQcmdTuples(result), NULL, 10);
    return result != NULL;
}

static bool query(SeamSqlConnection *connection, const char *sql, const SeamSqlField *fields, int count,
                  SeamRowFunc each, void *context, GError **error) {
    g_autofree char *statement = g_strdup_printf("COPY (%s) TO STDOUT", sql);
    g_autofree SeamValue *values = g_new(SeamValue, count);
    g_auto(SeamPostgresRows) rows = {fields, count};
    bool ok = run(connection, statement, NULL, error);
    while (ok) {
        char *line;
        int size;
        if (!seam_postgres_get_copy(postgres_of(connection), &line, &size, error))
            return false;
        if (size < 0)
            break;
        ok = seam_postgres_parse_text(&rows, line, size, values)
                 ? each(context, values, error)
                 : seam_fail(error, SEAM_ERROR_PERMANENT, "If its columns were altered there, run seam resync --reset.",
                             "the destination holds a value that is not of its column's type");
        PQfreemem(line);
    }
    return ok;
}

static bool start_copy(SeamPostgres *postgres, const SeamSqlLoad *load, bool binary, GError **error) {
    g_autoptr(GString) sql = g_string_new(NULL);
    g_string_printf(sql, "COPY %s (", load->table);
    for (int i = 0; i < load->field_count; i++)
        g_string_append_printf(sql, "%s%s", i ? ", " : "", load->fields[i].name);
    g_string_append_printf(sql, ") FROM STDIN (FORMAT %s)", binary ? "binary" : "text");
    return seam_postgres_run(postgres, sql->str, NULL, error);
}

static bool send_rows(SeamPostgres *postgres, SeamPostgresRows *rows, GError **error) {
    size_t size = rows->out.size;
    rows->out.size = 0;
    seam_arena_reset(&rows->arena);
    return size == 0 || seam_postgres_put_copy(postgres, rows->out.data, size, error);
}

/* Sends `*row` and those after it, until they end or one does not fit the binary format. */
static bool copy_rows(SeamPostgres *postgres, SeamSqlLoad *load, SeamPostgresRows *rows, bool binary,
                      const SeamValue **row, GError **error) {
    static const char header[19] = "PGCOPY\n\377\r\n";
    if (!start_copy(postgres, load, binary, error))
        return false;
    if (binary)
        seam_buffer_append(&rows->out, header, sizeof header);
    while (*row) {
        if (!binary)
            seam_postgres_append_text(rows, *row);
        else if (!seam_postgres_append_binary(rows, *row))
            break;
        if ((rows->out.size >= SEND_BYTES && !send_rows(postgres, rows, error)) ||
            !load->next(load->context, row, error))
            return false;
    }
    if (binary)
        seam_buffer_be(&rows->out, UINT16_MAX, 2);
    return send_rows(postgres, rows, error) && seam_postgres_end_copy(postgres, error);
}

static bool load_rows(SeamSqlConnection *connection, SeamSqlLoad *load, GError **error) {
    SeamPostgres *postgres = postgres_of(connection);
    g_auto(SeamPostgresRows) rows = {load->fields, load->field_count};
    const SeamValue *row;
    bool ok = load->next(load->context, &row, error);
    if (ok && row && seam_postgres_fields_are_binary(load->fields, load->field_count))
        ok = copy_rows(postgres, load, &rows, true, &row, error);
    if (ok && row)
        ok = copy_rows(postgres, load, &rows, false, &row, error);
    load->altered_values = rows.altered_values;
    load->duplicate_key = !ok && g_str_equal(seam_postgres_sqlstate(postgres), "23505");
    return ok;
}

static bool as_stored(const SeamTable *table, const SeamColumn *column, SeamValue *value, SeamArena *arena) {
    SeamColumn stored = *column;
    if (!g_str_equal(table->dialect, seam_postgres_dialect.name))
        stored.native = NULL;
    if (!stored.native && column->type == SEAM_TYPE_JSON && value->kind == SEAM_VALUE_SET)
        value->bytes = seam_postgres_jsonb_numbers(value->bytes, arena);
    return seam_postgres_make_storable(&stored, value, arena);
}

extern const SeamSinkOps seam_postgres_sink;

static SeamSink *open_sink(const SeamSinkSetup *setup, GError **error) {
    static const SeamSqlTransport transport = {connect_to, disconnect, check, run, query, load_rows};
    return seam_sql_open(&seam_postgres_sink, &seam_postgres_dialect, &transport, setup, error);
}

const SeamSinkOps seam_postgres_sink = {.name = "postgres",
                                        .schemes = (const char *const[]){"postgres", "postgresql", NULL},
                                        .open = open_sink,
                                        .as_stored = as_stored,
                                        SEAM_SQL_SINK_OPS};
