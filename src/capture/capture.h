/* Reads one source into its stream: the log, copies and scheduled syncs. */
#pragma once

#include "capture/source.h"
#include "state/state.h"
#include "stream/stream.h"

typedef struct {
    const SeamConfig *config;
    const SeamSourceConfig *source;
    const SeamSourceOps *ops;
    SeamState *state;
    SeamStream *stream;
    const SeamStop *stop;
    bool adopt;     /* accept a source database other than the stream's */
    bool displaces; /* see SeamSource */
    bool once;      /* catch up to now, run every scheduled thing once, and return when `drained` agrees */
    bool only_due;  /* with `once`: of the scheduled things, only those whose time has come */
    /* Whether the destinations have come as far as they can towards `head`, and asked for all the copies they need. */
    bool (*drained)(void *context, int64_t head);
    void *context;
} SeamCaptureSetup;

/* One attempt, from the stream's last commit. Sets `*working` once the source has proved ready. The caller holds the
 * source's capture lock. */
bool seam_capture_run(const SeamCaptureSetup *setup, atomic_bool *working, GError **error);
