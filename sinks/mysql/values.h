/* The types that MySQL and MariaDB hold values in, and the text of those values. */
#pragma once

#include "sinks/sql/backend.h"

char *seam_mysql_type_name(const SeamColumn *column);
/* The most characters or bytes in a column of text or bytes; 0 for a column of any other type, -1 without a bound. */
int seam_mysql_length(const SeamColumn *column);

/* Replaces a value that its column cannot hold, and says whether it did. */
bool seam_mysql_make_storable(const SeamColumn *column, SeamValue *value);
/* Appends the literal of a storable value. That of bytes is not UTF-8. */
void seam_mysql_append_value(SeamBuffer *sql, const SeamColumn *column, const SeamValue *value);
/* Reads the text that the server gives, which may be NULL. The value borrows from it or from `arena`. */
bool seam_mysql_parse_value(const SeamColumn *column, SeamBytes text, SeamArena *arena, SeamValue *value);
