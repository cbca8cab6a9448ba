/* Compares a source's tables with their mirrors in one destination, and has the differences mended. */
#pragma once

#include "capture/memory.h"
#include "state/state.h"
#include "verify/compare.h"

typedef struct {
    const SeamConfig *config;
    SeamState *state;
    const SeamSourceConfig *source;
    const SeamEndpoint *destination;
    const SeamStop *stop;
} SeamVerifierSetup;

typedef struct SeamVerifier SeamVerifier;

/* First lets the destination catch up, so that new tables and columns are compared too. */
SeamVerifier *seam_verifier_new(const SeamVerifierSetup *setup, GError **error);
void seam_verifier_free(SeamVerifier *verifier);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SeamVerifier, seam_verifier_free)

/* What capture knows of the table, valid until the next comparison; or NULL. */
const SeamTableMemory *seam_verifier_table(const SeamVerifier *verifier, int table);
/* Whether the table, its source or the destination is. */
bool seam_verifier_is_paused(const SeamVerifier *verifier, int table);
bool seam_verifier_compare(SeamVerifier *verifier, int table, SeamOutcome *outcome, GError **error);
/* Has the differing rows read again, and waits until the destination has them. */
bool seam_verifier_repair(SeamVerifier *verifier, int table, const SeamOutcome *outcome, GError **error);
