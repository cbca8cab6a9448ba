/* Runs capture and apply for every source and destination of a configuration. */
#pragma once

#include "base/stop.h"
#include "config/config.h"
#include "state/state.h"

typedef struct {
    bool capture, apply;
    bool once;     /* catch up to now, run every scheduled thing once, and return */
    bool adopt;    /* take over destinations that another state folder feeds */
    bool only_due; /* with `once`: of the scheduled things, only those whose time has come */
} SeamRunOptions;

/* Blocks until stopped, done, or failed for good. Tables that need attention are no failure: see their reports. */
bool seam_pipeline_run(const SeamConfig *config, SeamState *state, const SeamRunOptions *options, const SeamStop *stop,
                       GError **error);

/* Returns once the destination holds all that the source had committed before the call, and all copies that were asked
 * for, but for what is paused or failing. Waits for the seam that is running, or else runs the source's
 * pipeline once. */
bool seam_pipeline_catch_up(const SeamConfig *config, const SeamSourceConfig *source, const char *destination,
                            const SeamStop *stop, GError **error);
