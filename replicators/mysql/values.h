/* Values as the log stores them and as queries print them. Both ways give the very same SeamValue. */
#pragma once

#include "replicators/mysql/charset.h"
#include "replicators/mysql/types.h"

/* How one column's values are read. */
typedef struct {
    SeamMysqlType type;
    SeamType seam_type;
    const SeamMysqlCharset *charset; /* of a text */

    /* Only in the log: */
    size_t width;    /* bytes of the value, or of the length before it */
    bool compressed; /* MariaDB's COMPRESSED attribute */
    SeamBytes *labels;
    size_t label_count;
} SeamMysqlField;

/* Reads a value that is not NULL; it borrows from the reader or `arena`. JSON is left in its binary form. Bad input
 * sets `reader->failed`. */
void seam_mysql_value_read(const SeamMysqlField *field, SeamReader *reader, SeamArena *arena, SeamValue *value);
/* Reads a value of a query's result, where text is as stored. False if it is no value of the type. */
bool seam_mysql_value_parse(const SeamMysqlField *field, SeamBytes text, SeamArena *arena, SeamValue *value);

enum { SEAM_MYSQL_DECIMAL_TEXT = 72, SEAM_MYSQL_UUID_TEXT = 36 };
int seam_mysql_uuid_print(const uint8_t *bytes, char *text);
/* Prints a binary DECIMAL into SEAM_MYSQL_DECIMAL_TEXT bytes, and returns the length. */
size_t seam_mysql_decimal_print(SeamReader *reader, int precision, int scale, char *text);

typedef struct {
    int year, month, day, hour, minute, second, microsecond;
    bool negative;
} SeamMysqlClock;

/* Splits the server's packed form of a DATETIME or TIME, in which the low 24 bits are the microseconds. */
SeamMysqlClock seam_mysql_clock_unpack(int64_t packed, bool is_duration);
/* The value of a temporal type: NULL for a date that does not exist. */
SeamValue seam_mysql_clock_value(SeamType type, const SeamMysqlClock *clock, SeamArena *arena);

/* Inflates what MariaDB compressed: a byte that says how, the size, and the data. The result borrows from `packed` or
 * `arena`; its `data` is NULL if the input is corrupt. */
SeamBytes seam_mysql_inflate(SeamBytes packed, SeamArena *arena);
