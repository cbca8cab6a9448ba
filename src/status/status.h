/* How every source, destination and table is doing, whether or not seam is running. */
#pragma once

#include "config/config.h"
#include "state/state.h"

/* The document of `seam status --json`, which docs/commands.md describes. `state` is NULL if seam has never run. */
json_t *seam_status_build(const SeamConfig *config, SeamState *state, GError **error);
/* The same for people. `now` is in microseconds since 1970. */
char *seam_status_render(const json_t *status, int64_t now);
/* Appends only what is wrong, each with its remedy. */
void seam_status_render_problems(GString *out, const json_t *status);
