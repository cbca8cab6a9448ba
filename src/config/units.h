/* Amounts with units, as people write them. Errors are of class USAGE. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* 30s, 15m, 1h30m, 1.5 hours, 7d, 2w, or 0. */
bool seam_duration_parse(const char *text, int64_t *seconds, GError **error);
/* 500MB, 1.5 GB (powers of 1,000), 2GiB (powers of 1,024), or 0. */
bool seam_size_parse(const char *text, int64_t *bytes, GError **error);
