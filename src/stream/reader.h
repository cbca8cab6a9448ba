/* What the stream's own modules need of a fresh reader. */
#pragma once

#include "stream/ledger.h"

/* Adds to `ledger` the preamble of the segment in which a commit ends at `offset`, and its records up to there. */
bool seam_stream_replay(SeamStreamReader *reader, int64_t offset, SeamLedger *ledger, GError **error);
/* Moves `*offset`, the head, past the whole commits that follow it. Damage ends the search if it may be a torn tail. */
bool seam_stream_find_last_commit(SeamStreamReader *reader, int64_t *offset, GError **error);
