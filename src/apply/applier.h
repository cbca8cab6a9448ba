/* Applies one source's stream to one destination. */
#pragma once

#include "apply/sink.h"
#include "state/state.h"
#include "stream/stream.h"

typedef struct SeamApplier SeamApplier;

typedef struct {
    const SeamSinkOps *ops;
    SeamSinkSetup sink;
    SeamState *state;
    SeamStream *stream;
    int partitions; /* it applies the tables whose ids leave `sink.partition` when divided by this */
    bool adopt;     /* take the destination over from another state folder or source database */
    bool once;      /* a failing table gets a few tries, rather than tries without end */
} SeamApplierSetup;

SeamApplier *seam_applier_new(const SeamApplierSetup *setup);
void seam_applier_free(SeamApplier *applier);

/* One attempt, from the progress that the destination holds, until stopped or failed. Sets `*working` once the
 * destination is claimed. The caller holds the lock on applying this source there. */
bool seam_applier_run(SeamApplier *applier, atomic_bool *working, GError **error);
/* From any thread: whether it has come as far as it can towards `head`, and asked for the copies that it needs. */
bool seam_applier_drained(SeamApplier *applier, int64_t head);

/* Fails, naming the way out, unless the destination is free or `ours`. A NULL origin of ours matches any. */
bool seam_claim_check(const SeamClaim *found, const SeamClaim *ours, const char *source, GError **error);
