/* Members of JSON objects that are left out where they hold their default. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/json.h"

void seam_json_put_string(json_t *object, const char *name, const char *text);
void seam_json_put_integer(json_t *object, const char *name, int64_t number);
void seam_json_put_flag(json_t *object, const char *name, bool flag);

/* Arrays of strings and of ints, and back. NULL gives NULL. */
json_t *seam_json_from_strings(char *const *strings);
char **seam_json_to_strings(const json_t *array);
json_t *seam_json_from_ints(const GArray *ints);
GArray *seam_json_to_ints(const json_t *array);
