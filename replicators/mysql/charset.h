/* Turns stored text into UTF-8, for the log and for copies alike. The mappings are the server's own, since iconv's
 * differ: each is asked for once. */
#pragma once

#include "clients/mysql/connection.h"

enum { SEAM_MYSQL_BINARY_COLLATION = 63 };

typedef struct SeamMysqlCharset SeamMysqlCharset;
typedef struct SeamMysqlCharsets SeamMysqlCharsets;

extern const SeamMysqlCharset seam_mysql_utf8;

/* Borrows the connection, which must be free whenever a character set is looked up. */
SeamMysqlCharsets *seam_mysql_charsets_new(SeamMysql *connection);
void seam_mysql_charsets_free(SeamMysqlCharsets *charsets);
/* Lives as long as `charsets`. */
const SeamMysqlCharset *seam_mysql_charset_find(SeamMysqlCharsets *charsets, unsigned collation, GError **error);

const char *seam_mysql_charset_name(const SeamMysqlCharset *charset);
/* The most bytes that a character takes in the character set of this name. */
int seam_mysql_charset_width(const char *name);
/* The result borrows from `text` or `arena`. What is not Unicode becomes U+FFFD. */
SeamBytes seam_mysql_charset_convert(const SeamMysqlCharset *charset, SeamBytes text, SeamArena *arena);
