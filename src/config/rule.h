/* One entry under `tables:`, as the loader makes it for the rules. */
#pragma once

#include "config/config.h"
#include "config/pattern.h"

typedef struct {
    const char *key;  /* borrowed from the document, */
    json_t *settings; /* as these are */
    SeamPattern pattern;
    SeamSchedule *schedule, *full_sync; /* NULL where not set */
} SeamRule;
