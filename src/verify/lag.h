/* A table that is synced on a schedule trails its source by design. These tell that from damage. */
#pragma once

#include "verify/sides.h"

/* The index of an incremental table's cursor, or -1. */
int seam_lag_cursor(const SeamPair *pair);
/* Whether cursor value `a` is later than `b`. Only SET values are later, or earlier, than any. */
bool seam_lag_is_later(SeamType type, const SeamValue *a, const SeamValue *b);
/* The cursor from which an incremental sync would read if it ran now; NULL if it would read all. */
bool seam_lag_bound(const SeamPair *pair, SeamArena *arena, SeamValue *bound, GError **error);
/* Whether a scheduled sync will notice rows that are gone from the source. */
bool seam_lag_covers_deletes(const SeamPair *pair);
/* Whether a mirror whose rows' hashes have this sum is just what one of the last two whole copies read. */
bool seam_lag_matches_copy(const SeamPair *pair, uint64_t sum, bool *matches, GError **error);
