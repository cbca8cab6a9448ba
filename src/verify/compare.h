/* Compares one table with its mirror in one destination, while both are written to. */
#pragma once

#include "verify/sides.h"

enum { SEAM_DIFFERENCES_NAMED = 100 };

typedef struct {
    int64_t rows;      /* at the source */
    int64_t differing; /* keys; or, where there is no key, distinct rows */
    int64_t changing;  /* others that never held still for long enough to be compared */
    int64_t kept;      /* others that are gone from the source, and that `mode: append` keeps */
    int64_t examined;  /* all that held still and were unlike, whatever the reason */
    bool behind;       /* others differ only until the next scheduled sync */
    bool incomplete;   /* so many differ that the search was ended */
    GPtrArray *named;  /* a line for each of the first differences */
    json_t *keys;      /* of all differences, as a SeamRequest takes them; NULL if they cannot be asked for by key */
} SeamOutcome;

void seam_outcome_clear(SeamOutcome *outcome);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SeamOutcome, seam_outcome_clear)

/* Replaces what `outcome` holds. */
bool seam_compare(const SeamPair *pair, SeamOutcome *outcome, GError **error);
