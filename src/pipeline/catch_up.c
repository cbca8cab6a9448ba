#include "pipeline/pipeline.h"
#include "stream/stream.h"

enum { POLL_MS = 50 };

typedef struct {
    const SeamConfig *config;
    SeamState *state;
    const char *source;
    const SeamStop *stop;
} Waiting;

static bool pause_while_running(const Waiting *waiting, const char *destination, GError **error) {
    if (!seam_state_is_locked(waiting->state, waiting->source, destination) ||
        seam_state_paused(waiting->state, destination ? NULL : waiting->source, destination, 0))
        return seam_fail(error, SEAM_ERROR_PERMANENT, "Resume or start it, or stop seam altogether, and try again.",
                         "\"%s\" is paused or not running, so it cannot catch up",
                         destination ? destination : waiting->source);
    return seam_sleep(waiting->stop, POLL_MS, error);
}

/* Capture removes a request once the log has passed a moment after it. This one is for no table, so that is all. */
static bool await_capture(const Waiting *waiting, GError **error) {
    g_autoptr(json_t) unique = json_pack("[[I]]", (json_int_t)g_get_real_time());
    if (!seam_state_request(waiting->state, waiting->source, &(SeamRequest){.kind = SEAM_REQUEST_KEYS, .keys = unique},
                            error))
        return false;
    for (;;) {
        g_autoptr(GPtrArray) requests = seam_state_requests(waiting->state, waiting->source, error);
        bool waits = false;
        for (guint i = 0; requests && i < requests->len; i++)
            waits = waits || json_equal(((const SeamRequest *)requests->pdata[i])->keys, unique);
        if (!waits)
            return requests != NULL;
        if (!pause_while_running(waiting, NULL, error))
            return false;
    }
}

/* Waits until the reports of `destination`, or of capture if that is NULL, show no copy and at least `offset`. */
static bool await_reports(const Waiting *waiting, const char *destination, int64_t offset, GError **error) {
    for (;;) {
        g_autoptr(json_t) reports = seam_state_reports(waiting->state, waiting->source, error);
        bool reached = !destination, copying = false;
        for (size_t i = 0; i < json_array_size(reports); i++) {
            const json_t *entry = json_array_get(reports, i), *report = json_object_get(entry, "report");
            if (g_strcmp0(seam_json_string(entry, "destination"), destination) != 0)
                continue;
            if (seam_json_integer(entry, "table"))
                copying =
                    copying || (!destination && seam_json_flag(report, "copying") && !json_object_get(report, "error"));
            else if (json_object_get(report, "error") && !seam_json_flag(report, "transient"))
                return seam_fail(error, SEAM_ERROR_PERMANENT, seam_json_string(report, "hint"), "%s",
                                 seam_json_string(report, "error"));
            else
                reached = reached || seam_json_integer(report, "offset") >= offset;
        }
        if (!reports || (reached && !copying))
            return reports != NULL;
        if (!pause_while_running(waiting, destination, error))
            return false;
    }
}

static bool await_destination(const Waiting *waiting, const char *destination, GError **error) {
    g_autoptr(SeamStream) stream = seam_stream_open_source(waiting->config, waiting->source, error);
    return stream && await_capture(waiting, error) && await_reports(waiting, NULL, 0, error) &&
           await_reports(waiting, destination, seam_stream_head(stream), error);
}

bool seam_pipeline_catch_up(const SeamConfig *config, const SeamSourceConfig *source, const char *destination,
                            const SeamStop *stop, GError **error) {
    /* A state of its own, so that the locks of a run end with it. */
    g_autoptr(SeamState) state = seam_state_open_configured(config, error);
    if (!state)
        return false;
    if (seam_state_is_locked(state, source->endpoint.name, NULL))
        return await_destination(&(Waiting){config, state, source->endpoint.name, stop}, destination, error);
    /* All destinations take part, since retention must know of each. */
    g_autoptr(GPtrArray) sources = g_ptr_array_new();
    g_ptr_array_add(sources, (void *)source);
    SeamConfig narrowed = *config;
    narrowed.sources = sources;
    SeamRunOptions options = {.capture = true, .apply = true, .once = true, .only_due = true};
    return seam_pipeline_run(&narrowed, state, &options, stop, error) && seam_keep_going(stop, error);
}
