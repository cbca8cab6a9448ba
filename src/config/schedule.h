/* When something recurs: an interval such as 15m, or a five-field cron line in UTC. */
#pragma once

#include <stdint.h>

#include "base/error.h"

typedef struct SeamSchedule SeamSchedule;

SeamSchedule *seam_schedule_parse(const char *text, GError **error);
void seam_schedule_free(SeamSchedule *schedule);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SeamSchedule, seam_schedule_free)

/* The first run after the one at `last`. Both are microseconds since 1970. */
int64_t seam_schedule_next(const SeamSchedule *schedule, int64_t last);
