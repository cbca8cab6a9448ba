/* Text for people to read. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* Valid UTF-8 on one line, with characters that would steer a terminal written as escapes. */
char *seam_format_printable(const char *text);
/* Appends the same, but keeps line breaks and puts `indent` after each. */
void seam_format_lines(GString *out, const char *text, const char *indent);
/* The terminal columns that printable text takes. */
int seam_format_width(const char *text);
/* Appends the text as one printable line, then spaces up to `width` columns. */
void seam_format_padded(GString *out, const char *text, int width);

/* Returned by value, so that a call can be an argument: seam_format_count(n).text */
typedef struct {
    char text[32];
} SeamFormatted;

SeamFormatted seam_format_count(int64_t count);      /* 1,234,567 */
SeamFormatted seam_format_rows(int64_t count);       /* 1 row, 1,234 rows */
SeamFormatted seam_format_duration(int64_t seconds); /* 45s, 3m 20s, 2h 5m, 3d 4h */
SeamFormatted seam_format_bytes(int64_t bytes);      /* 12.3 MB */
