/* The copies that a table is due, as a JSON array that merges wishes which one copy can meet. Members of a wish:
 *
 *   kind          "whole", "increment", "columns", "part" or "keys"
 *   destinations  names; all if left out (whole)
 *   sweep         rows that the copy lacks are gone (whole)
 *   reset         (whole)
 *   columns       ids besides the key (columns)
 *   part, keys    which rows (part, keys) */
#pragma once

#include <stdbool.h>

#include "base/json.h"

/* Takes `wish`. */
void seam_wanted_add(json_t *wanted, json_t *wish);
/* Removes and returns the wish to meet next, or NULL. */
json_t *seam_wanted_take(json_t *wanted);

bool seam_wish_is(const json_t *wish, const char *kind);
/* Whether it gives every destination the whole table, and so settles every doubt. False for NULL. */
bool seam_wish_covers_all(const json_t *wish);
