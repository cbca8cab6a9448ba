/* Threads that read tables into chunks, each on a connection of its own. The capture thread drives the copier. */
#pragma once

#include "capture/source.h"
#include "stream/stream.h"

typedef struct SeamCopier SeamCopier;
typedef struct SeamCopyJob SeamCopyJob;

/* Outlives the copier. */
typedef struct {
    const SeamSourceOps *ops;
    const SeamEndpoint *endpoint;
    const char *owner, *hash_key;
    SeamStream *stream;
    int workers;
    const SeamStop *stop;
} SeamCopierSetup;

SeamCopier *seam_copier_new(const SeamCopierSetup *setup);
/* Stops the threads, and frees the jobs that are left. */
void seam_copier_free(SeamCopier *copier);
/* While held, no further chunk is started. */
void seam_copier_hold(SeamCopier *copier, bool held);

/* What to read. The job keeps copies or references of all of it. */
typedef struct {
    const SeamTable *source, *shared;
    const SeamCopy *copy;
    int64_t row_bytes; /* an estimate, or 0 */
    const char *part;
    const char *resume;     /* the log's position at the copy's begin; NULL if the table is not followed */
    const json_t *progress; /* from seam_copy_job_progress(), or NULL to start at the beginning */
} SeamCopyOrder;

SeamCopyJob *seam_copier_start(SeamCopier *copier, const SeamCopyOrder *order);
/* Ends the job, finished or not. */
void seam_copier_release(SeamCopier *copier, SeamCopyJob *job);

typedef bool (*SeamChunkFunc)(void *context, const SeamChunk *chunk, GError **error);

/* Hands over the chunks that are ready. `*moved` says whether the progress changed, `*finished` whether all is read.
 * Fails if the reading did, setting `*read_failed`. */
bool seam_copy_job_collect(SeamCopyJob *job, SeamChunkFunc each, void *context, bool *moved, bool *finished,
                           bool *read_failed, GError **error);
/* What is left to read after the collected chunks; NULL if the job could not carry on from there. */
json_t *seam_copy_job_progress(SeamCopyJob *job);
