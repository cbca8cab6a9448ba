/* MySQL's binary JSON, printed exactly as the server prints it. Both calls append to `out`, and return false if the
 * input is corrupt. */
#pragma once

#include "base/bytes.h"

bool seam_mysql_json_print(SeamBytes binary, SeamBuffer *out);
/* The document whose printed form is `before`, after the differences that a partial update logged. */
bool seam_mysql_json_patch(SeamBytes before, SeamBytes differences, SeamBuffer *out);
