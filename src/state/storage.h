/* Where the state is kept: in a folder's database (database.c) or on a broker's board (shared.c). */
#pragma once

#include "state/state.h"

/* Each does what state.h says, but that a report is JSON text here. */
typedef struct {
    void (*close)(SeamState *state);
    bool (*lock)(SeamState *state, const char *source, const char *destination, GError **error);
    bool (*is_locked)(SeamState *state, const char *source, const char *destination);
    void (*report)(SeamState *state, const char *source, const char *destination, int table, const char *text);
    json_t *(*reports)(SeamState *state, const char *source, GError **error);
    bool (*consumer)(SeamState *state, const char *source, const char *destination, int64_t first_offset,
                     SeamConsumer *consumer, GError **error);
    bool (*set_consumer)(SeamState *state, const char *source, const char *destination, const SeamConsumer *consumer,
                         GError **error);
    bool (*request)(SeamState *state, const char *source, const SeamRequest *request, GError **error);
    GPtrArray *(*requests)(SeamState *state, const char *source, GError **error);
    bool (*remove_request)(SeamState *state, int64_t id, GError **error);
    bool (*set_paused)(SeamState *state, const char *source, const char *destination, int table, bool paused,
                       GError **error);
    bool (*paused)(SeamState *state, const char *source, const char *destination, int table);
} SeamStateOps;

/* A storage's own struct starts with this. */
struct SeamState {
    const SeamStateOps *ops;
    char *id;
};

SeamState *seam_state_open_shared(const SeamConfig *config, GError **error);

void seam_request_free(void *data);
/* "source/destination/table", with "" for NULL. */
char *seam_state_subject(const char *source, const char *destination, int table);
/* What the holder of a lock does, for messages. */
char *seam_state_work(const char *source, const char *destination);
