/* Values as commands show them: for people, on one line that cannot steer a terminal; or as JSON. */
#pragma once

#include "model/text.h"

/* Numbers, booleans and NULL are bare, and all else is a quoted string. In JSON, so are exact fractions and NaN. */
void seam_show_value(GString *out, const SeamColumn *column, const SeamValue *value, bool json);
void seam_show_string(GString *out, SeamBytes text, bool json);
/* ISO 8601, in UTC, with microseconds. */
void seam_show_time(GString *out, int64_t time);
/* Adds `name=` to a list of columns or, in JSON, `"name":` to an open object. */
void seam_show_name(GString *out, const char *name, bool json);
