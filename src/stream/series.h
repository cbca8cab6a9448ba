/* A container as a series of messages in a topic: its header, then its blocks. They all have the same key, and lie
 * among those of other containers. A place in it is an offset of the topic, less the container's origin. */
#pragma once

#include "broker/board.h"
#include "stream/container.h"

typedef struct {
    SeamBoard *board;
    const char *topic; /* outlives the container */
    const char *key;
    int64_t origin;
    int64_t header; /* the offset at which its header starts */
    /* Gives the place of the end, which may move. */
    int64_t (*end)(void *context, int64_t origin);
    void *context;
    int64_t fixed_end; /* if there is no such function */
} SeamSeries;

/* Sets the series' `header`, and makes that its `origin` if that is -1. */
bool seam_series_create(SeamContainer *file, SeamSeries *series, SeamBytes preamble, GError **error);
/* If retention has removed it, the container is `missing`. */
bool seam_series_open(SeamContainer *file, const SeamSeries *series, SeamBuffer *preamble, GError **error);
/* What the container was created or opened as. */
const SeamSeries *seam_series_of(const SeamContainer *file);
/* Transient, since a reader that starts again finds the gap and mends it. */
bool seam_series_fail_expired(const char *topic, int64_t offset, GError **error);
