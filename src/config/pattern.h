/* A key under `tables:`: "*" for every table, else TABLE (in the default schema) or SCHEMA.TABLE. Either part may use
 * the wildcards * and ?, or stand in double quotes to be taken as it is, dots included. */
#pragma once

#include "model/table.h"

typedef struct {
    char *text;
    GPatternSpec *glob; /* NULL: exactly the text */
} SeamPatternPart;

typedef struct {
    SeamPatternPart schema; /* no text: the default schema */
    SeamPatternPart table;
    char *dotted; /* a plain key with dots in it may also be a table's whole name; else NULL */
} SeamPattern;

void seam_pattern_parse(SeamPattern *pattern, const char *text);
void seam_pattern_clear(SeamPattern *pattern);
bool seam_pattern_matches(const SeamPattern *pattern, const SeamTable *table);
/* Whether it has no wildcard. */
bool seam_pattern_is_exact(const SeamPattern *pattern);
/* Higher for the more specific: an exact table, then an exact schema, then more characters spelled out. */
int64_t seam_pattern_rank(const SeamPattern *pattern);
/* The key that matches this table and no other. */
char *seam_pattern_for(const SeamTable *table);
