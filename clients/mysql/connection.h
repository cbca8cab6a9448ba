/* A connection to MySQL or MariaDB, used by one thread at a time. Its session speaks utf8mb4, keeps time in UTC and has
 * a fixed sql_mode. Every wait ends soon after its SeamStop is requested, which leaves the connection unusable. */
#pragma once

#include <mysql.h>

#include "base/bytes.h"
#include "base/stop.h"
#include "clients/mysql/url.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(MYSQL_RES, mysql_free_result)

typedef struct {
    const char *folder;   /* where the URL's relative paths start; may be NULL */
    const char *sql_mode; /* NULL for none; never NO_BACKSLASH_ESCAPES */
    bool writes;          /* the URL needs no database, and an UPDATE counts the rows that it matched */
    int silence_seconds;  /* gives up on a server that is silent for this long; 0 leaves it to TCP keepalives */
    const SeamStop *stop;
} SeamMysqlOptions;

typedef struct {
    MYSQL *handle; /* for calls that do not touch the network, such as mysql_errno() */
    SeamMysqlUrl url;
    bool is_mariadb;
    unsigned long version; /* 80400 for 8.4.0 */
    const SeamStop *stop;
    int silence_seconds, socket;
} SeamMysql;

SeamMysql *seam_mysql_connect(const char *url, const SeamMysqlOptions *options, GError **error);
void seam_mysql_close(SeamMysql *connection);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SeamMysql, seam_mysql_close)
/* Breaks the connection. Unlike the rest, it may be called while another thread waits on it. */
void seam_mysql_interrupt(const SeamMysql *connection);

/* Runs one statement and discards its rows. */
bool seam_mysql_execute(SeamMysql *connection, const char *sql, GError **error);
/* All rows of a query, in memory. */
MYSQL_RES *seam_mysql_query(SeamMysql *connection, const char *sql, GError **error);
/* The first value of a query; "" if that is NULL or there is no row. */
char *seam_mysql_value(SeamMysql *connection, const char *sql, GError **error);

/* The row is borrowed for the call. Failing ends the query, and with it the connection. */
typedef bool (*SeamMysqlRowFunc)(void *context, MYSQL_ROW row, const unsigned long *sizes, GError **error);
/* Gives the rows of a query one by one, in bounded memory. */
bool seam_mysql_stream(SeamMysql *connection, const char *sql, SeamMysqlRowFunc each, void *context, GError **error);

/* Sends a protocol command. Its answers are read with seam_mysql_packet(), each borrowed until the next. */
bool seam_mysql_command(SeamMysql *connection, int command, SeamBytes arguments, GError **error);
bool seam_mysql_packet(SeamMysql *connection, SeamBytes *packet, GError **error);

/* Append a quoted name, a quoted UTF-8 string, and x'...'. */
void seam_mysql_quote_name(GString *sql, const char *name);
void seam_mysql_quote_text(GString *sql, SeamBytes text);
void seam_mysql_quote_bytes(GString *sql, SeamBytes bytes);
