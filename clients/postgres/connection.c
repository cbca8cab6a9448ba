#include "clients/postgres/connection.h"

#include <poll.h>
#include <string.h>

enum { STOP_CHECK_MS = 100, CONNECT_SECONDS = 15, LARGEST_COPY_MESSAGE = 1 << 20 };

/* ---- Errors */

static SeamErrorCode class_of(const char *sqlstate) {
    /* Connection, rollback, resources, operator intervention, I/O; a busy object or lock; a demoted primary. */
    static const char *const passing[] = {"08", "40", "53", "57", "58030", "55006", "55P03", "25006", "25P03"};
    for (size_t i = 0; i < G_N_ELEMENTS(passing); i++)
        if (g_str_has_prefix(sqlstate, passing[i]))
            return SEAM_ERROR_TRANSIENT;
    return *sqlstate ? SEAM_ERROR_PERMANENT : SEAM_ERROR_TRANSIENT;
}

static char *first_line(const char *text) {
    return g_strndup(text, strcspn(text, "\n"));
}

bool seam_postgres_fail(SeamPostgres *postgres, GError **error) {
    g_autofree char *reason = first_line(PQerrorMessage(postgres->conn));
    postgres->sqlstate[0] = '\0';
    return seam_fail(error, SEAM_ERROR_TRANSIENT, NULL, "lost the connection to PostgreSQL: %s", reason);
}

/* DETAIL and CONTEXT are left out, as they quote rows. */
static bool fail_with_result(SeamPostgres *postgres, const PGresult *result, GError **error) {
    const char *sqlstate = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    const char *message = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
    if (!sqlstate || !message)
        return seam_postgres_fail(postgres, error);
    g_strlcpy(postgres->sqlstate, sqlstate, sizeof postgres->sqlstate);
    return seam_fail(error, class_of(sqlstate), PQresultErrorField(result, PG_DIAG_MESSAGE_HINT), "%s", message);
}

const char *seam_postgres_sqlstate(const SeamPostgres *postgres) {
    return postgres->sqlstate;
}

/* ---- Waiting */

static bool socket_ready(const SeamPostgres *postgres, short events, int timeout_ms) {
    struct pollfd socket = {.fd = PQsocket(postgres->conn), .events = events};
    return socket.fd < 0 || poll(&socket, 1, MIN(timeout_ms, STOP_CHECK_MS)) > 0;
}

/* Waits a short while for the socket, and takes in what came. */
static bool pump(SeamPostgres *postgres, short events, int timeout_ms, GError **error) {
    if (!seam_keep_going(postgres->stop, error)) {
        postgres->sqlstate[0] = '\0';
        return false;
    }
    if (!socket_ready(postgres, events, timeout_ms) || PQconsumeInput(postgres->conn))
        return true;
    return seam_postgres_fail(postgres, error);
}

static bool flush(SeamPostgres *postgres, GError **error) {
    int pending;
    while ((pending = PQflush(postgres->conn)) > 0)
        if (!pump(postgres, POLLIN | POLLOUT, STOP_CHECK_MS, error))
            return false;
    return pending == 0 || seam_postgres_fail(postgres, error);
}

static bool await_result(SeamPostgres *postgres, PGresult **result, GError **error) {
    *result = NULL;
    if (!flush(postgres, error))
        return false;
    while (PQisBusy(postgres->conn))
        if (!pump(postgres, POLLIN, STOP_CHECK_MS, error))
            return false;
    *result = PQgetResult(postgres->conn);
    return true;
}

static bool starts_copy(const PGresult *result) {
    ExecStatusType status = PQresultStatus(result);
    return status == PGRES_COPY_IN || status == PGRES_COPY_OUT || status == PGRES_COPY_BOTH;
}

/* ---- Statements */

bool seam_postgres_next_result(SeamPostgres *postgres, PGresult **result, GError **error) {
    if (!await_result(postgres, result, error))
        return false;
    if (!*result || (PQresultStatus(*result) != PGRES_FATAL_ERROR && PQresultStatus(*result) != PGRES_BAD_RESPONSE))
        return true;
    g_autoptr(PGresult) failure = g_steal_pointer(result);
    fail_with_result(postgres, failure, error);
    for (;;) {
        g_autoptr(PGresult) rest = NULL;
        if (!await_result(postgres, &rest, NULL) || !rest || starts_copy(rest))
            return false;
    }
}

bool seam_postgres_poll_result(SeamPostgres *postgres, int timeout_ms, bool *ready, GError **error) {
    if (!flush(postgres, error) || (PQisBusy(postgres->conn) && !pump(postgres, POLLIN, timeout_ms, error)))
        return false;
    *ready = !PQisBusy(postgres->conn);
    return true;
}

/* `*last` stays NULL if no result was left. */
static bool collect(SeamPostgres *postgres, PGresult **last, GError **error) {
    while (!*last || !starts_copy(*last)) {
        PGresult *next = NULL;
        if (!seam_postgres_next_result(postgres, &next, error))
            return false;
        if (!next)
            break;
        PQclear(*last);
        *last = next;
    }
    return true;
}

PGresult *seam_postgres_query(SeamPostgres *postgres, const char *sql, const char *const *params, GError **error) {
    int sent = params ? PQsendQueryParams(postgres->conn, sql, (int)g_strv_length((char **)params), NULL, params, NULL,
                                          NULL, 0)
                      : PQsendQuery(postgres->conn, sql);
    g_autoptr(PGresult) last = NULL;
    if (sent && !collect(postgres, &last, error))
        return NULL;
    if (!last)
        seam_postgres_fail(postgres, error);
    return g_steal_pointer(&last);
}

bool seam_postgres_run(SeamPostgres *postgres, const char *sql, const char *const *params, GError **error) {
    g_autoptr(PGresult) result = seam_postgres_query(postgres, sql, params, error);
    return result != NULL;
}

char *seam_postgres_query_text(SeamPostgres *postgres, const char *sql, const char *const *params, GError **error) {
    g_autoptr(PGresult) result = seam_postgres_query(postgres, sql, params, error);
    return result ? g_strdup(PQntuples(result) ? PQgetvalue(result, 0, 0) : "") : NULL;
}

/* ---- COPY */

/* Why a COPY could not go on: the server's error if it sent one. */
static bool fail_copy(SeamPostgres *postgres, GError **error) {
    g_autoptr(PGresult) last = NULL;
    return collect(postgres, &last, error) && seam_postgres_fail(postgres, error);
}

bool seam_postgres_put_copy(SeamPostgres *postgres, const void *data, size_t size, GError **error) {
    for (size_t done = 0; done < size; done += LARGEST_COPY_MESSAGE) {
        if (PQputCopyData(postgres->conn, (const char *)data + done, (int)MIN(size - done, LARGEST_COPY_MESSAGE)) != 1)
            return fail_copy(postgres, error);
        if (!flush(postgres, error))
            return false;
    }
    return true;
}

bool seam_postgres_end_copy(SeamPostgres *postgres, GError **error) {
    if (PQputCopyEnd(postgres->conn, NULL) != 1)
        return fail_copy(postgres, error);
    g_autoptr(PGresult) last = NULL;
    return collect(postgres, &last, error);
}

bool seam_postgres_poll_copy(SeamPostgres *postgres, int timeout_ms, char **data, int *size, GError **error) {
    int64_t end = 0;
    while ((*size = PQgetCopyData(postgres->conn, data, 1)) == 0) {
        int64_t now = g_get_monotonic_time() / G_TIME_SPAN_MILLISECOND;
        if (end && now >= end)
            return true;
        end = end ? end : now + timeout_ms;
        if (!pump(postgres, POLLIN, (int)(end - now), error))
            return false;
    }
    if (*size > 0)
        return true;
    if (*size < -1)
        return seam_postgres_fail(postgres, error);
    g_autoptr(PGresult) last = NULL;
    return collect(postgres, &last, error);
}

bool seam_postgres_get_copy(SeamPostgres *postgres, char **data, int *size, GError **error) {
    do {
        if (!seam_postgres_poll_copy(postgres, G_MAXINT, data, size, error))
            return false;
    } while (*size == 0);
    return true;
}

/* ---- Connecting */

/* libpq's messages quote the URL, or the part of a password that it took for a host, port or database. */
static bool check_url(const char *url, GError **error) {
    PQconninfoOption *options = PQconninfoParse(url, NULL);
    bool valid = options != NULL;
    for (const PQconninfoOption *option = options; option && option->keyword; option++)
        if (option->val && g_str_equal(option->keyword, "port"))
            valid = valid && option->val[strspn(option->val, "0123456789,")] == '\0';
    PQconninfoFree(options);
    if (valid && !g_regex_match_simple("^[a-z]+://[^/@?]*[/@][^?]*@", url, 0, 0))
        return true;
    return seam_fail(error, SEAM_ERROR_USAGE,
                     "Write it as postgres://user:password@host:port/database?option=value, with libpq's options only, "
                     "and percent-encode any of @ / ? % and spaces in the password.",
                     "the PostgreSQL URL is malformed");
}

static bool fail_to_connect(const SeamPostgres *postgres, GError **error) {
    static const struct {
        const char *pattern, *hint;
    } refusals[] = {
        {":  28P01: |no password supplied", "Check the user and password: in the URL, PGPASSWORD or ~/.pgpass."},
        {":  28000: ", "Check that the role exists and may log in, and that pg_hba.conf lets it in from here."},
        {":  3D000: ", "Check the database's name in the URL, or create the database."},
        {":  42501: ", "Ask an administrator to grant the role this privilege; `seam check` prints the statements."},
        {"certificate|does not support SSL", "Check sslmode and sslrootcert in the URL against the server's set-up."},
        {"^invalid .*value", "Correct the option in the URL."},
    };
    const char *verbose = PQerrorMessage(postgres->conn);
    g_autoptr(GRegex) noise = g_regex_new("[A-Z]+:  [0-9A-Z]{5}: ", 0, 0, NULL);
    g_autofree char *line = first_line(verbose);
    g_autofree char *valid = g_utf8_make_valid(line, -1);
    g_autofree char *reason = g_regex_replace_literal(noise, valid, -1, 0, "", 0, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(refusals); i++)
        if (g_regex_match_simple(refusals[i].pattern, verbose, G_REGEX_RAW, 0))
            return seam_fail(error, SEAM_ERROR_PERMANENT, refusals[i].hint, "%s", reason);
    return seam_fail(error, SEAM_ERROR_TRANSIENT, "Check the host and port, and that PostgreSQL is running.", "%s",
                     reason);
}

/* libpq applies connect_timeout only when it does the waiting. */
static int connect_seconds(PGconn *conn) {
    PQconninfoOption *options = PQconninfo(conn);
    int seconds = 0;
    for (const PQconninfoOption *option = options; option && option->keyword; option++)
        if (option->val && g_str_equal(option->keyword, "connect_timeout"))
            seconds = (int)g_ascii_strtoll(option->val, NULL, 10);
    PQconninfoFree(options);
    return seconds > 0 ? seconds : CONNECT_SECONDS;
}

static bool finish_connecting(SeamPostgres *postgres, GError **error) {
    int seconds = connect_seconds(postgres->conn);
    int64_t end = g_get_monotonic_time() + seconds * G_TIME_SPAN_SECOND;
    /* The only way to learn the SQLSTATE of a refusal. */
    PQsetErrorVerbosity(postgres->conn, PQERRORS_VERBOSE);
    PostgresPollingStatusType status = PGRES_POLLING_WRITING;
    while (status != PGRES_POLLING_OK) {
        if (status == PGRES_POLLING_FAILED || PQstatus(postgres->conn) == CONNECTION_BAD)
            return fail_to_connect(postgres, error);
        if (!seam_keep_going(postgres->stop, error))
            return false;
        if (g_get_monotonic_time() > end)
            return seam_fail(error, SEAM_ERROR_TRANSIENT, "Check the host and port, and any firewall on the way.",
                             "PostgreSQL at \"%s\" did not answer in %d seconds", PQhost(postgres->conn), seconds);
        if (socket_ready(postgres, status == PGRES_POLLING_READING ? POLLIN : POLLOUT, STOP_CHECK_MS))
            status = PQconnectPoll(postgres->conn);
    }
    PQsetErrorVerbosity(postgres->conn, PQERRORS_TERSE);
    return PQsetnonblocking(postgres->conn, 1) == 0 || seam_postgres_fail(postgres, error);
}

static bool set_up_session(SeamPostgres *postgres, GError **error) {
    int version = PQserverVersion(postgres->conn);
    g_autofree char *sql = g_strconcat(
        "SET search_path = pg_catalog; SET DateStyle = 'ISO, YMD'; SET TimeZone = 'UTC'; SET IntervalStyle = postgres;"
        "SET bytea_output = hex; SET extra_float_digits = 3; SET lc_monetary = 'C'; SET xmloption = content;"
        "SET standard_conforming_strings = on; SET quote_all_identifiers = off; SET array_nulls = on;"
        "SET default_transaction_isolation = 'read committed'; SET row_security = off; SET jit = off;"
        "SET statement_timeout = 0; SET lock_timeout = 0; SET idle_in_transaction_session_timeout = 0;",
        version >= 140000 ? "SET idle_session_timeout = 0;" : "",
        version >= 170000 ? "SET transaction_timeout = 0" : "", NULL);
    return seam_postgres_run(postgres, sql, NULL, error);
}

static void ignore_notice(G_GNUC_UNUSED void *context, G_GNUC_UNUSED const char *message) {}

SeamPostgres *seam_postgres_connect(const char *url, bool replication, const SeamStop *stop, GError **error) {
    if (!check_url(url, error))
        return NULL;
    /* The URL overrides what comes before it, and is overridden by what follows. */
    const char *const keywords[] = {"fallback_application_name", "keepalives_idle",  "keepalives_interval",
                                    "keepalives_count",          "tcp_user_timeout", "dbname",
                                    "client_encoding",           "replication",      NULL};
    const char *const values[] = {"seam", "30", "10", "3", "120000", url, "UTF8", replication ? "database" : "false",
                                  NULL};
    g_autoptr(SeamPostgres) postgres = g_new0(SeamPostgres, 1);
    postgres->stop = stop;
    postgres->conn = PQconnectStartParams(keywords, values, 1);
    PQsetNoticeProcessor(postgres->conn, ignore_notice, NULL);
    if (!finish_connecting(postgres, error) || !set_up_session(postgres, error))
        return NULL;
    return g_steal_pointer(&postgres);
}

void seam_postgres_close(SeamPostgres *postgres) {
    if (!postgres)
        return;
    /* A server that is working or waiting for a lock would not notice that its client has gone. */
    if (PQtransactionStatus(postgres->conn) == PQTRANS_ACTIVE && PQisBusy(postgres->conn)) {
        char reason[256];
        PGcancel *cancel = PQgetCancel(postgres->conn);
        PQcancel(cancel, reason, sizeof reason);
        PQfreeCancel(cancel);
    }
    PQfinish(postgres->conn);
    g_free(postgres);
}

/* ---- Quoting */

static void append_quoted(GString *sql, char quote, const char *text) {
    g_string_append_c(sql, quote);
    for (; *text; text++) {
        if (*text == quote)
            g_string_append_c(sql, quote);
        g_string_append_c(sql, *text);
    }
    g_string_append_c(sql, quote);
}

void seam_postgres_append_name(GString *sql, const char *name) {
    append_quoted(sql, '"', name);
}

void seam_postgres_append_literal(GString *sql, const char *text) {
    append_quoted(sql, '\'', text);
}
