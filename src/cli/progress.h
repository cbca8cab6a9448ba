/* Shows how far copies have come: a bar on a terminal, and otherwise a log line every ten seconds. */
#pragma once

#include "config/config.h"
#include "state/state.h"

typedef struct SeamProgressWatch SeamProgressWatch;

/* Follows the reports from a thread of its own, until it is freed. */
SeamProgressWatch *seam_progress_watch_new(const SeamConfig *config, SeamState *state);
void seam_progress_watch_free(SeamProgressWatch *watch);
