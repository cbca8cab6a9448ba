/* Chooses the state's storage, and hands over to it. */
#include "state/storage.h"

SeamState *seam_state_open_configured(const SeamConfig *config, GError **error) {
    return config->broker ? seam_state_open_shared(config, error) : seam_state_open(config->state_dir, error);
}

void seam_state_free(SeamState *state) {
    if (!state)
        return;
    g_free(state->id);
    state->ops->close(state);
}

const char *seam_state_id(const SeamState *state) {
    return state->id;
}

bool seam_state_lock(SeamState *state, const char *source, const char *destination, GError **error) {
    return state->ops->lock(state, source, destination, error);
}

bool seam_state_is_locked(SeamState *state, const char *source, const char *destination) {
    return state->ops->is_locked(state, source, destination);
}

void seam_state_report(SeamState *state, const char *source, const char *destination, int table, json_t *report) {
    g_autofree char *text = report ? json_dumps(report, JSON_COMPACT) : NULL;
    json_decref(report);
    state->ops->report(state, source, destination, table, text);
}

json_t *seam_state_reports(SeamState *state, const char *source, GError **error) {
    return state->ops->reports(state, source, error);
}

bool seam_state_consumer(SeamState *state, const char *source, const char *destination, int64_t first_offset,
                         SeamConsumer *consumer, GError **error) {
    return state->ops->consumer(state, source, destination, first_offset, consumer, error);
}

bool seam_state_set_consumer(SeamState *state, const char *source, const char *destination,
                             const SeamConsumer *consumer, GError **error) {
    return state->ops->set_consumer(state, source, destination, consumer, error);
}

bool seam_state_request(SeamState *state, const char *source, const SeamRequest *request, GError **error) {
    return state->ops->request(state, source, request, error);
}

GPtrArray *seam_state_requests(SeamState *state, const char *source, GError **error) {
    return state->ops->requests(state, source, error);
}

bool seam_state_remove_request(SeamState *state, int64_t id, GError **error) {
    return state->ops->remove_request(state, id, error);
}

bool seam_state_set_paused(SeamState *state, const char *source, const char *destination, int table, bool paused,
                           GError **error) {
    return state->ops->set_paused(state, source, destination, table, paused, error);
}

bool seam_state_paused(SeamState *state, const char *source, const char *destination, int table) {
    return state->ops->paused(state, source, destination, table);
}

void seam_request_free(void *data) {
    SeamRequest *request = data;
    g_free(request->destination);
    json_decref(request->keys);
    g_free(request);
}

char *seam_state_subject(const char *source, const char *destination, int table) {
    return g_strdup_printf("%s/%s/%d", source ? source : "", destination ? destination : "", table);
}

char *seam_state_work(const char *source, const char *destination) {
    return destination ? g_strdup_printf("applying source \"%s\" to \"%s\"", source, destination)
                       : g_strdup_printf("capturing source \"%s\"", source);
}
