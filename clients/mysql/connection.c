#include "clients/mysql/connection.h"

#include <errmsg.h>
#include <errno.h>
#include <fcntl.h>
#include <mysqld_error.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    CONNECT_SECONDS = 15,
    STOP_CHECK_MS = 100,
    KEEPALIVE_IDLE_SECONDS = 30,
    KEEPALIVE_INTERVAL_SECONDS = 10,
    KEEPALIVE_PROBES = 3,
    MYSQL_NEEDS_TLS = 3159,
    MYSQL_IDLE_DISCONNECT = 4031,
};

static const char reach_hint[] = "Check the host and port in the URL, and that the server is running.";
static const char grant_hint[] = "Run \"seam check\" to see which grants are missing.";
static const char tls_hint[] = "Name the server's certificate authority with ?ssl-ca=FILE in the URL. On a network "
                               "that you trust, ssl-mode=required skips the check and ssl-mode=disabled skips TLS.";

/* Errors that are not listed are permanent. */
static const struct {
    unsigned number;
    SeamErrorCode code;
    const char *hint;
} known_errors[] = {
    {CR_CONNECTION_ERROR, SEAM_ERROR_TRANSIENT, reach_hint},
    {CR_CONN_HOST_ERROR, SEAM_ERROR_TRANSIENT, reach_hint},
    {CR_UNKNOWN_HOST, SEAM_ERROR_TRANSIENT, reach_hint},
    {CR_SERVER_GONE_ERROR, SEAM_ERROR_TRANSIENT},
    {CR_SERVER_LOST, SEAM_ERROR_TRANSIENT},
    {CR_SERVER_LOST_EXTENDED, SEAM_ERROR_TRANSIENT},
    {CR_ERR_NET_READ, SEAM_ERROR_TRANSIENT},
    {CR_ERR_NET_WRITE, SEAM_ERROR_TRANSIENT},
    {CR_SSL_CONNECTION_ERROR, SEAM_ERROR_TRANSIENT},
    {ER_CON_COUNT_ERROR, SEAM_ERROR_TRANSIENT},
    {ER_TOO_MANY_USER_CONNECTIONS, SEAM_ERROR_TRANSIENT},
    {ER_USER_LIMIT_REACHED, SEAM_ERROR_TRANSIENT},
    {ER_SERVER_SHUTDOWN, SEAM_ERROR_TRANSIENT},
    {ER_CONNECTION_KILLED, SEAM_ERROR_TRANSIENT},
    {ER_QUERY_INTERRUPTED, SEAM_ERROR_TRANSIENT},
    {ER_NET_READ_ERROR, SEAM_ERROR_TRANSIENT},
    {ER_NET_READ_INTERRUPTED, SEAM_ERROR_TRANSIENT},
    {ER_NET_ERROR_ON_WRITE, SEAM_ERROR_TRANSIENT},
    {ER_NET_WRITE_INTERRUPTED, SEAM_ERROR_TRANSIENT},
    {MYSQL_IDLE_DISCONNECT, SEAM_ERROR_TRANSIENT},
    {ER_LOCK_WAIT_TIMEOUT, SEAM_ERROR_TRANSIENT},
    {ER_LOCK_DEADLOCK, SEAM_ERROR_TRANSIENT},
    {ER_TABLE_DEF_CHANGED, SEAM_ERROR_TRANSIENT},
    {ER_UNKNOWN_COM_ERROR, SEAM_ERROR_TRANSIENT}, /* a Galera node that is not ready */
    {ER_DISK_FULL, SEAM_ERROR_TRANSIENT, "Free some disk space on the server."},
    {ER_RECORD_FILE_FULL, SEAM_ERROR_TRANSIENT, "Free some disk space on the server."},
    {ER_OPTION_PREVENTS_STATEMENT, SEAM_ERROR_TRANSIENT, "Point the URL at a server that is not read-only."},
    {ER_ACCESS_DENIED_ERROR, SEAM_ERROR_PERMANENT, "Check the user and password in the URL, and the user's grants."},
    {ER_BAD_DB_ERROR, SEAM_ERROR_PERMANENT, "Check the database name in the URL."},
    {ER_DBACCESS_DENIED_ERROR, SEAM_ERROR_PERMANENT, "Check the database name in the URL, and grant access to it."},
    {ER_TABLEACCESS_DENIED_ERROR, SEAM_ERROR_PERMANENT, grant_hint},
    {ER_COLUMNACCESS_DENIED_ERROR, SEAM_ERROR_PERMANENT, grant_hint},
    {ER_SPECIFIC_ACCESS_DENIED_ERROR, SEAM_ERROR_PERMANENT, grant_hint},
    {ER_NET_PACKET_TOO_LARGE, SEAM_ERROR_PERMANENT, "Raise max_allowed_packet on the server."},
};

/* The library's wait hook takes no context, so each call into it first notes whose turn it is. */
static _Thread_local const SeamMysql *calling;

static MYSQL *enter(const SeamMysql *connection) {
    calling = connection;
    return connection->handle;
}

static int wait_for_socket(my_socket descriptor, my_bool reading, G_GNUC_UNUSED int library_timeout) {
    struct pollfd watched = {.fd = descriptor, .events = reading ? POLLIN : POLLOUT};
    int64_t end = g_get_monotonic_time() + calling->silence_seconds * G_TIME_SPAN_SECOND;
    while (!seam_stopped(calling->stop) && (!calling->silence_seconds || g_get_monotonic_time() < end)) {
        int ready = poll(&watched, 1, STOP_CHECK_MS);
        if (ready > 0 || (ready < 0 && errno != EINTR))
            return ready;
    }
    errno = ETIMEDOUT;
    return 0;
}

static bool fail(const SeamMysql *connection, GError **error) {
    if (!seam_keep_going(connection->stop, error))
        return false;
    unsigned number = mysql_errno(connection->handle);
    SeamErrorCode code = SEAM_ERROR_PERMANENT;
    const char *hint = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(known_errors); i++)
        if (known_errors[i].number == number) {
            code = known_errors[i].code;
            hint = known_errors[i].hint;
        }
    g_autofree char *message = g_utf8_make_valid(mysql_error(connection->handle), -1);
    return seam_fail(error, code, hint, "%s (error %u)", message, number);
}

static void set_options(SeamMysql *connection) {
    MYSQL *handle = connection->handle;
    const SeamMysqlUrl *url = &connection->url;
    unsigned protocol = url->socket ? MYSQL_PROTOCOL_SOCKET : MYSQL_PROTOCOL_TCP;
    unsigned local_infile = 0; /* or the server could ask for any of our files */
    unsigned connect_seconds = CONNECT_SECONDS;
    size_t largest_packet = G_MAXINT32;
    mysql_optionsv(handle, MYSQL_OPT_PROTOCOL, &protocol);
    mysql_optionsv(handle, MYSQL_OPT_LOCAL_INFILE, &local_infile);
    mysql_optionsv(handle, MYSQL_OPT_CONNECT_TIMEOUT, &connect_seconds);
    mysql_optionsv(handle, MYSQL_OPT_MAX_ALLOWED_PACKET, &largest_packet);
    mysql_optionsv(handle, MYSQL_SET_CHARSET_NAME, "utf8mb4");
    mysql_optionsv(handle, MARIADB_OPT_IO_WAIT, wait_for_socket);
    mysql_optionsv(handle, MYSQL_OPT_CONNECT_ATTR_ADD, "program_name", "seam");

    bool verified = url->tls >= SEAM_MYSQL_TLS_VERIFY_CA;
    my_bool check_name = url->tls == SEAM_MYSQL_TLS_VERIFY_IDENTITY ? 1 : 0;
    if (url->tls >= SEAM_MYSQL_TLS_PREFERRED)
        mysql_ssl_set(handle, url->key, url->certificate, verified ? url->ca : NULL, NULL, NULL);
    mysql_optionsv(handle, MYSQL_OPT_SSL_VERIFY_SERVER_CERT, &check_name);
    /* The other methods send the password as it is, which only a server that proved its name may ask for. */
    if (!check_name)
        mysql_optionsv(handle, MARIADB_OPT_RESTRICTED_AUTH,
                       "mysql_native_password,caching_sha2_password,sha256_password,client_ed25519");
}

static void keep_alive(my_socket descriptor) {
    static const int settings[][3] = {{SOL_SOCKET, SO_KEEPALIVE, 1},
                                      {IPPROTO_TCP, TCP_KEEPIDLE, KEEPALIVE_IDLE_SECONDS},
                                      {IPPROTO_TCP, TCP_KEEPINTVL, KEEPALIVE_INTERVAL_SECONDS},
                                      {IPPROTO_TCP, TCP_KEEPCNT, KEEPALIVE_PROBES}};
    for (size_t i = 0; i < G_N_ELEMENTS(settings); i++)
        setsockopt(descriptor, settings[i][0], settings[i][1], &settings[i][2], sizeof(int));
}

static bool try_login(SeamMysql *connection, const SeamMysqlOptions *options) {
    const SeamMysqlUrl *url = &connection->url;
    mysql_close(enter(connection));
    connection->handle = mysql_init(NULL);
    set_options(connection);
    return mysql_real_connect(connection->handle, url->socket ? "localhost" : url->host, url->user, url->password,
                              url->database, (unsigned)url->port, url->socket,
                              CLIENT_REMEMBER_OPTIONS | (options->writes ? CLIENT_FOUND_ROWS : 0)) != NULL;
}

static bool log_in(SeamMysql *connection, const SeamMysqlOptions *options, GError **error) {
    SeamMysqlUrl *url = &connection->url;
    bool logged_in = try_login(connection, options);
    unsigned refusal = mysql_errno(connection->handle);
    if (url->tls == SEAM_MYSQL_TLS_ALLOWED && (refusal == ER_ACCESS_DENIED_ERROR || refusal == MYSQL_NEEDS_TLS)) {
        url->tls = SEAM_MYSQL_TLS_PREFERRED;
        logged_in = try_login(connection, options);
    }
    MYSQL *handle = connection->handle;
    if (!logged_in) {
        const char *message = mysql_error(handle);
        bool refused = strstr(message, "certificate") || strstr(message, "not support") || strstr(message, "file");
        if (mysql_errno(handle) == CR_SSL_CONNECTION_ERROR && refused)
            return seam_fail(error, SEAM_ERROR_PERMANENT, tls_hint, "%s", message);
        return fail(connection, error);
    }
    if (url->tls >= SEAM_MYSQL_TLS_REQUIRED && !mysql_get_ssl_cipher(handle))
        return seam_fail(
            error, SEAM_ERROR_PERMANENT,
            "Turn TLS on at the server or, on a network that you trust, add ?ssl-mode=disabled to the URL.",
            "the server does not offer TLS");
    /* The library closes its own descriptor at the first network error, after which the number may be reused. */
    connection->socket = fcntl(mysql_get_socket(handle), F_DUPFD_CLOEXEC, 0);
    keep_alive(connection->socket);
    connection->is_mariadb = mariadb_connection(handle);
    connection->version = mysql_get_server_version(handle);
    return true;
}

/* Overrides each server default that would change a result or end a long read. */
static bool set_up_session(SeamMysql *connection, const char *sql_mode, GError **error) {
    g_autofree char *sql = g_strdup_printf(
        "SET NAMES utf8mb4, time_zone = '+00:00', sql_mode = '%s', autocommit = 1, sql_select_limit = "
        "%" G_GUINT64_FORMAT
        ", sql_big_selects = 1, sql_safe_updates = 0, sql_auto_is_null = 0, sql_quote_show_create = 1,"
        " completion_type = 0, net_write_timeout = 86400, wait_timeout = 604800, %s = 0",
        sql_mode ? sql_mode : "", G_MAXUINT64, connection->is_mariadb ? "max_statement_time" : "max_execution_time");
    return seam_mysql_execute(connection, sql, error) &&
           seam_mysql_execute(connection, "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ", error);
}

static void *start_library(G_GNUC_UNUSED void *unused) {
    mysql_library_init(0, NULL, NULL);
    return NULL;
}

SeamMysql *seam_mysql_connect(const char *url, const SeamMysqlOptions *options, GError **error) {
    static GOnce started = G_ONCE_INIT;
    g_once(&started, start_library, NULL);
    g_autoptr(SeamMysql) connection = g_new0(SeamMysql, 1);
    connection->socket = -1;
    if (!seam_mysql_url_parse(url, options->folder, !options->writes, &connection->url, error))
        return NULL;
    connection->stop = options->stop;
    connection->silence_seconds = CONNECT_SECONDS;
    if (!log_in(connection, options, error) || !set_up_session(connection, options->sql_mode, error)) {
        g_prefix_error(error, "could not connect to \"%s:%d\": ", connection->url.host, connection->url.port);
        return NULL;
    }
    connection->silence_seconds = options->silence_seconds;
    return g_steal_pointer(&connection);
}

void seam_mysql_close(SeamMysql *connection) {
    connection->silence_seconds = 1;
    mysql_close(enter(connection));
    calling = NULL;
    if (connection->socket >= 0)
        close(connection->socket);
    seam_mysql_url_clear(&connection->url);
    g_free(connection);
}

void seam_mysql_interrupt(const SeamMysql *connection) {
    shutdown(connection->socket, SHUT_RDWR);
}

static bool send_query(SeamMysql *connection, const char *sql, GError **error) {
    return mysql_real_query(enter(connection), sql, strlen(sql)) == 0 || fail(connection, error);
}

bool seam_mysql_execute(SeamMysql *connection, const char *sql, GError **error) {
    if (!send_query(connection, sql, error))
        return false;
    g_autoptr(MYSQL_RES) result = mysql_store_result(connection->handle);
    return result || mysql_field_count(connection->handle) == 0 || fail(connection, error);
}

MYSQL_RES *seam_mysql_query(SeamMysql *connection, const char *sql, GError **error) {
    if (!send_query(connection, sql, error))
        return NULL;
    MYSQL_RES *result = mysql_store_result(connection->handle);
    if (!result)
        fail(connection, error);
    return result;
}

char *seam_mysql_value(SeamMysql *connection, const char *sql, GError **error) {
    g_autoptr(MYSQL_RES) result = seam_mysql_query(connection, sql, error);
    if (!result)
        return NULL;
    MYSQL_ROW row = mysql_fetch_row(result);
    return g_strdup(row && row[0] ? row[0] : "");
}

bool seam_mysql_stream(SeamMysql *connection, const char *sql, SeamMysqlRowFunc each, void *context, GError **error) {
    if (!send_query(connection, sql, error))
        return false;
    g_autoptr(MYSQL_RES) result = mysql_use_result(connection->handle);
    if (!result)
        return fail(connection, error);
    for (MYSQL_ROW row; (row = mysql_fetch_row(result));) {
        bool taken = seam_keep_going(connection->stop, error) && each(context, row, mysql_fetch_lengths(result), error);
        enter(connection);
        if (!taken) {
            /* Freeing the result would otherwise read all the remaining rows. */
            seam_mysql_interrupt(connection);
            return false;
        }
    }
    return mysql_errno(connection->handle) == 0 || fail(connection, error);
}

bool seam_mysql_command(SeamMysql *connection, int command, SeamBytes arguments, GError **error) {
    MYSQL *handle = enter(connection);
    return handle->methods->db_command(handle, (enum enum_server_command)command, arguments.data, arguments.size, 1,
                                       NULL) == 0 ||
           fail(connection, error);
}

bool seam_mysql_packet(SeamMysql *connection, SeamBytes *packet, GError **error) {
    unsigned long size = mysql_net_read_packet(enter(connection));
    if (size == (unsigned long)packet_error)
        return fail(connection, error);
    *packet = (SeamBytes){(const char *)connection->handle->net.read_pos, size};
    return true;
}

void seam_mysql_quote_name(GString *sql, const char *name) {
    g_string_append_c(sql, '`');
    for (; *name; name++) {
        if (*name == '`')
            g_string_append_c(sql, '`');
        g_string_append_c(sql, *name);
    }
    g_string_append_c(sql, '`');
}

void seam_mysql_quote_text(GString *sql, SeamBytes text) {
    g_string_append_c(sql, '\'');
    for (size_t i = 0; i < text.size; i++) {
        char byte = text.data[i];
        if (byte == '\'' || byte == '\\' || byte == '\0')
            g_string_append_c(sql, '\\');
        g_string_append_c(sql, byte ? byte : '0');
    }
    g_string_append_c(sql, '\'');
}

void seam_mysql_quote_bytes(GString *sql, SeamBytes bytes) {
    static const char digits[] = "0123456789abcdef";
    g_string_append(sql, "x'");
    for (size_t i = 0; i < bytes.size; i++) {
        g_string_append_c(sql, digits[(uint8_t)bytes.data[i] >> 4]);
        g_string_append_c(sql, digits[bytes.data[i] & 15]);
    }
    g_string_append_c(sql, '\'');
}
