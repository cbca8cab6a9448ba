/* Each value's canonical text, and back. It is what PostgreSQL prints with DateStyle ISO, TimeZone UTC, IntervalStyle
 * postgres, bytea_output hex and the shortest exact floats, except that booleans are true and false. */
#pragma once

#include "model/table.h"

/* Appends the text of a SET or SPELLED value. */
void seam_value_print(SeamBuffer *out, const SeamColumn *column, const SeamValue *value);
/* The same as a new string; NULL for any other kind. */
char *seam_value_text(const SeamColumn *column, const SeamValue *value);

/* Reads canonical text, giving a SET or SPELLED value that borrows from `text` or `arena`. Also takes t, f, 1 and 0 as
 * booleans, a T between date and time, and Z or any offset on a TIMESTAMPTZ. False if it is no value of the type. */
bool seam_value_parse(const SeamColumn *column, SeamBytes text, SeamArena *arena, SeamValue *value);

/* One value per key column, from an array of their canonical texts; it borrows from `arena`. */
bool seam_key_parse(const SeamTable *table, const json_t *texts, SeamArena *arena, SeamValue *key);

/* A number's text without the zeros that end its fraction, so that equal numbers read alike. */
SeamBytes seam_number_trimmed(SeamBytes text);

/* A DATE (`microseconds` is 0), TIMESTAMP or TIMESTAMPTZ of any year: SET where it can be, else SPELLED
 * into `arena`. */
SeamValue seam_value_moment(SeamType type, int64_t days, int64_t microseconds, SeamArena *arena);

/* Days since 1970 and back. Year 0 is 1 BC. */
int64_t seam_days_from_date(int64_t year, int month, int day);
void seam_date_from_days(int64_t days, int64_t *year, int *month, int *day);
bool seam_date_valid(int64_t year, int month, int day);
