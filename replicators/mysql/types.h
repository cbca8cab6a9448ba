/* MySQL's column types, and what they are to the engine. */
#pragma once

#include "model/table.h"

typedef enum {
    SEAM_MYSQL_UNKNOWN,
    SEAM_MYSQL_INTEGER, /* length: bytes */
    SEAM_MYSQL_YEAR,
    SEAM_MYSQL_BIT,     /* length: bits */
    SEAM_MYSQL_DECIMAL, /* length: digits */
    SEAM_MYSQL_FLOAT,   /* length: digits where they were declared, else 0 */
    SEAM_MYSQL_DOUBLE,
    SEAM_MYSQL_CHAR, /* length: characters */
    SEAM_MYSQL_VARCHAR,
    SEAM_MYSQL_TEXT, /* length: bytes */
    SEAM_MYSQL_ENUM, /* length: characters of the longest value */
    SEAM_MYSQL_SET,
    SEAM_MYSQL_BINARY, /* length: bytes */
    SEAM_MYSQL_VARBINARY,
    SEAM_MYSQL_BLOB,
    SEAM_MYSQL_GEOMETRY,
    SEAM_MYSQL_VECTOR,
    SEAM_MYSQL_JSON,
    SEAM_MYSQL_DATE,
    SEAM_MYSQL_DATETIME,
    SEAM_MYSQL_TIMESTAMP,
    SEAM_MYSQL_TIME,
    SEAM_MYSQL_UUID,
    SEAM_MYSQL_INET4,
    SEAM_MYSQL_INET6,
} SeamMysqlFamily;

typedef struct {
    SeamMysqlFamily family;
    int64_t length;
    int scale;
    bool is_unsigned;
} SeamMysqlType;

static inline bool seam_mysql_is_text(SeamMysqlFamily family) {
    return family >= SEAM_MYSQL_CHAR && family <= SEAM_MYSQL_SET;
}

static inline bool seam_mysql_has_labels(SeamMysqlFamily family) {
    return family == SEAM_MYSQL_ENUM || family == SEAM_MYSQL_SET;
}

static inline bool seam_mysql_is_bytes(SeamMysqlFamily family) {
    return family >= SEAM_MYSQL_BINARY && family <= SEAM_MYSQL_VECTOR;
}

/* These have zero dates, which become NULL. */
static inline bool seam_mysql_is_date(SeamMysqlFamily family) {
    return family >= SEAM_MYSQL_DATE && family <= SEAM_MYSQL_TIMESTAMP;
}

/* The family that a text type has under the character set `binary`. */
SeamMysqlFamily seam_mysql_binary_family(SeamMysqlFamily family);
SeamType seam_mysql_seam_type(const SeamMysqlType *type);

/* Sets the column's type, precision, scale and native spelling, and starts its notes afresh with the type. Other notes:
 *   charset, collation   of a text; the collation only where it is known
 *   labels               the digests of an ENUM's or SET's labels, in order
 *   default              the digest of the default's canonical text, "" for NULL; missing where it is no known constant
 *   not_null, generated, auto_increment, period_end
 * Labels and defaults are values of the column, which may be private: hence the digests. */
void seam_mysql_column_set_type(SeamColumn *column, const SeamMysqlType *type);
SeamMysqlType seam_mysql_column_type(const SeamColumn *column);
char *seam_mysql_digest(SeamBytes value);
char *seam_mysql_label_digest(const char *label);
/* Where the label stands among the column's, or -1. */
int seam_mysql_column_find_label(const SeamColumn *column, const char *digest);

/* Whether no stored value changes when the server turns `from` into `to`. A `strict` statement fails rather than cut or
 * replace a value. */
bool seam_mysql_column_keeps_values(const SeamColumn *from, const SeamColumn *to, bool strict);
/* Whether the server holds two of its values equal only if they are the same. */
bool seam_mysql_column_is_bytewise(const SeamColumn *column);

/* Column names match whatever their case. */
bool seam_mysql_same_name(const char *a, const char *b);
int seam_mysql_find_column(const SeamTable *table, const char *name);
