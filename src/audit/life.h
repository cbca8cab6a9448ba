/* One row's life: its versions, each printed as the columns in which it differs from the one before. */
#pragma once

#include "apply/sink.h"
#include "audit/walk.h"

typedef struct {
    const SeamTable *table; /* its newest definition */
    char **key;             /* canonical texts */
    bool json;
    int versions; /* how many have been printed */
} SeamLife;

bool seam_life_from_history(SeamLife *life, SeamSink *sink, GError **error);
bool seam_life_from_stream(SeamLife *life, SeamWalk *walk, GError **error);
