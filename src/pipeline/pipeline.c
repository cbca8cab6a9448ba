/* One thread per capture and per applier, each retrying on its own. */
#include "pipeline/pipeline.h"

#include "apply/applier.h"
#include "base/log.h"
#include "base/tuning.h"
#include "broker/seats.h"
#include "capture/capture.h"
#include "registry.h"

enum {
    BATCH_BYTES = 40 << 20, /* for the main lanes of all appliers together */
    LEAST_BATCH_BYTES = 2 << 20,
    TRIES_TO_START_ONCE = 3,
    TRIES_TO_FINISH_ONCE = 8,
    HEALTHY_SECONDS = 30,
    WAIT_MS = 100,
};

typedef struct Pipeline Pipeline;

/* A capture, or an applier. */
typedef struct {
    Pipeline *pipeline;
    const char *source, *destination;
    SeamStream *stream;
    int partition;
    SeamSeat *seat; /* NULL if the work is this process's for good */
    SeamStop stop;
    SeamCaptureSetup capture;
    SeamApplier *applier;
    int64_t head_at_start;
    GThread *thread;
    atomic_bool working, ended;
} Worker;

struct Pipeline {
    const SeamConfig *config;
    SeamState *state;
    const SeamRunOptions *options;
    SeamStop stop;
    GPtrArray *streams, *workers;
    SeamSeats *seats; /* of a standing run with a broker; else NULL */
};

static void worker_free(void *data) {
    Worker *worker = data;
    g_clear_pointer(&worker->applier, seam_applier_free);
    g_free(worker);
}

static void pipeline_clear(Pipeline *pipeline) {
    g_clear_pointer(&pipeline->seats, seam_seats_free);
    g_ptr_array_unref(pipeline->workers);
    g_ptr_array_unref(pipeline->streams);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Pipeline, pipeline_clear)

static void name_subject(GError **error, const char *source, const char *destination) {
    if (destination)
        g_prefix_error(error, "%s to %s: ", source, destination);
    else
        g_prefix_error(error, "%s: ", source);
}

/* ---- Workers */

/* What is wrong from the start needs a person, who is probably still watching. Later, nothing ends a standing run. */
static bool gives_up(const Worker *worker, const GError *error, int failures) {
    bool transient = seam_error_code(error) == SEAM_ERROR_TRANSIENT;
    if (!worker->pipeline->options->once)
        return !transient && !worker->working;
    return !transient || failures >= (worker->working ? TRIES_TO_FINISH_ONCE : TRIES_TO_START_ONCE);
}

static void report_failure(const Worker *worker, const GError *error) {
    g_autoptr(json_t) reports = seam_state_reports(worker->pipeline->state, worker->source, NULL);
    json_t *report = json_object();
    for (size_t i = 0; i < json_array_size(reports); i++) {
        const json_t *entry = json_array_get(reports, i);
        if (!seam_json_integer(entry, "table") &&
            g_strcmp0(seam_json_string(entry, "destination"), worker->destination) == 0)
            json_object_update(report, json_object_get(entry, "report"));
    }
    json_object_del(report, "hint");
    seam_state_report(worker->pipeline->state, worker->source, worker->destination, -worker->partition,
                      seam_report_failure(report, error));
}

static bool keeps_seat(const Worker *worker) {
    return !worker->stop.requested && seam_seat_is_held(worker->seat);
}

/* Each attempt takes the work from whoever did it last, so none begins without the seat. */
static bool await_seat(Worker *worker, bool first) {
    if (!worker->seat || (!first && keeps_seat(worker)))
        return true;
    g_autofree char *work = worker->destination ? g_strdup_printf("%s to %s, partition %d", worker->source,
                                                                  worker->destination, worker->partition)
                                                : g_strdup(worker->source);
    seam_log_info("%s: standing by", work);
    if (!seam_seat_await(worker->seat))
        return false;
    seam_log_info("%s: %s here", work, worker->destination ? "applying" : "capturing");
    return true;
}

static GError *work_with_retries(Worker *worker) {
    const SeamStop *stop = &worker->pipeline->stop;
    for (int failures = 1, attempts = 0; await_seat(worker, attempts++ == 0); failures++) {
        g_autoptr(GError) error = NULL;
        int64_t started = g_get_monotonic_time();
        if ((worker->applier ? seam_applier_run(worker->applier, &worker->working, &error)
                             : seam_capture_run(&worker->capture, &worker->working, &error)) ||
            seam_stopped(stop))
            return NULL;
        if (worker->seat && !keeps_seat(worker)) {
            failures = 0;
            continue;
        }
        if (g_get_monotonic_time() - started > HEALTHY_SECONDS * G_TIME_SPAN_SECOND)
            failures = 1;
        name_subject(&error, worker->source, worker->destination);
        report_failure(worker, error);
        if (gives_up(worker, error, failures))
            return g_steal_pointer(&error);
        int pause = seam_backoff_milliseconds(failures);
        const char *hint = seam_error_hint(error);
        seam_log_warning("%s; trying again in %.1f s%s%s", error->message, pause / 1000.0, hint ? ". " : "",
                         hint ? hint : "");
        if (!seam_sleep(stop, pause, NULL))
            break;
    }
    return NULL;
}

static void *work(void *data) {
    Worker *worker = data;
    GError *error = work_with_retries(worker);
    /* In a single run, capture and the other destinations still finish what they can. */
    if (error && !(worker->applier && worker->pipeline->options->once))
        seam_stop_request(&worker->pipeline->stop);
    worker->ended = true;
    seam_wake_all();
    return error;
}

static bool appliers_drained(void *context, int64_t head) {
    const Worker *capture = context;
    const GPtrArray *workers = capture->pipeline->workers;
    for (guint i = 0; i < workers->len; i++) {
        Worker *worker = workers->pdata[i];
        if (worker->applier && worker->stream == capture->stream && !worker->ended &&
            !seam_applier_drained(worker->applier, head))
            return false;
    }
    return true;
}

/* ---- Setting up */

static Worker *add_worker(Pipeline *pipeline, const SeamSourceConfig *config, const char *destination, int partition,
                          SeamStream *stream, GError **error) {
    const char *source = config->endpoint.name;
    if (!pipeline->seats && partition == 0 && !seam_state_lock(pipeline->state, source, destination, error))
        return NULL;
    Worker *worker = g_new(Worker, 1);
    *worker = (Worker){pipeline,
                       source,
                       destination,
                       stream,
                       partition,
                       .stop.parent = &pipeline->stop,
                       .head_at_start = seam_stream_head(stream)};
    if (pipeline->seats)
        worker->seat = seam_seats_add(pipeline->seats, source, destination, partition,
                                      destination ? config->partitions : 1, &worker->stop);
    g_ptr_array_add(pipeline->workers, worker);
    return worker;
}

static bool release_owner(const Pipeline *pipeline, const SeamSourceConfig *config, const char *owner, GError **error) {
    const SeamSourceOps *ops = seam_registry_source(config->endpoint.url, error);
    g_autoptr(SeamSource) source =
        ops ? ops->open(&config->endpoint, seam_state_id(pipeline->state), &pipeline->stop, error) : NULL;
    seam_log_info("%s: taking over from the seam with id %s", config->endpoint.name, owner);
    return source && (!ops->release || ops->release(source, owner, error));
}

/* Refuses before anything is made at the source. A destination that is down is no reason not to capture. */
static bool check_owner(const Pipeline *pipeline, const SeamSourceConfig *config, const SeamApplierSetup *setup,
                        GError **error) {
    g_autoptr(GError) failure = NULL;
    g_auto(SeamClaim) found = {0};
    const SeamClaim ours = {(char *)seam_state_id(pipeline->state)};
    g_autoptr(SeamSink) sink = setup->ops->open(&setup->sink, &failure);
    if (sink && setup->ops->owner(sink, &found, &failure) &&
        seam_claim_check(&found, &ours, setup->sink.source, &failure))
        return true;
    if (found.owner && pipeline->options->adopt)
        return release_owner(pipeline, config, found.owner, error);
    if (seam_error_code(failure) == SEAM_ERROR_TRANSIENT && !pipeline->options->adopt)
        return true;
    g_propagate_error(error, g_steal_pointer(&failure));
    return false;
}

static bool add_applier(Pipeline *pipeline, const SeamSourceConfig *source, const SeamEndpoint *destination,
                        int partition, SeamStream *stream, GError **error) {
    const SeamConfig *config = pipeline->config;
    const char *name = source->endpoint.name;
    Worker *worker = add_worker(pipeline, source, destination->name, partition, stream, error);
    if (!worker)
        return false;
    int64_t share =
        MAX(BATCH_BYTES / (config->sources->len * config->destinations->len * source->partitions), LEAST_BATCH_BYTES);
    SeamApplierSetup setup = {.ops = seam_registry_sink(destination->url, error),
                              .sink = {destination, name, config->hash_key,
                                       (size_t)seam_tuning("SEAM_BATCH_BYTES", share), &worker->stop, &source->endpoint,
                                       partition, worker->seat != NULL},
                              .state = pipeline->state,
                              .stream = stream,
                              .partitions = source->partitions,
                              .adopt = pipeline->options->adopt,
                              .once = pipeline->options->once};
    if (!setup.ops)
        return false;
    if (source->partitions > 1 && !setup.ops->takes_partitions)
        return seam_fail(error, SEAM_ERROR_USAGE, "Remove \"partitions\" from the source.",
                         "destination \"%s\" cannot take source \"%s\" in partitions", destination->name, name);
    /* Only a first run, or a take-over, can leave something at the source that a refusal would have spared it. */
    if (partition == 0 && (seam_stream_head(stream) == 0 || setup.adopt) &&
        !check_owner(pipeline, source, &setup, error)) {
        name_subject(error, name, destination->name);
        return false;
    }
    worker->applier = seam_applier_new(&setup);
    return true;
}

static bool add_capture(Pipeline *pipeline, const SeamSourceConfig *source, SeamStream *stream, GError **error) {
    const SeamSourceOps *ops = seam_registry_source(source->endpoint.url, error);
    Worker *worker = ops ? add_worker(pipeline, source, NULL, 0, stream, error) : NULL;
    if (!worker)
        return false;
    /* A power cut can leave the head behind the records, and destinations would take that for a gap. What goes wrong
     * here, capture meets again and reports. */
    if (!pipeline->config->broker && pipeline->options->apply) {
        g_autoptr(SeamStreamSummary) summary = NULL;
        G_GNUC_UNUSED g_autoptr(SeamStreamWriter) recovered = seam_stream_writer_open(stream, &summary, NULL);
    }
    worker->capture = (SeamCaptureSetup){.config = pipeline->config,
                                         .source = source,
                                         .ops = ops,
                                         .state = pipeline->state,
                                         .stream = stream,
                                         .stop = &worker->stop,
                                         .displaces = worker->seat != NULL,
                                         .adopt = pipeline->options->adopt,
                                         .once = pipeline->options->once,
                                         .only_due = pipeline->options->only_due,
                                         .drained = appliers_drained,
                                         .context = worker};
    return true;
}

static bool add_source(Pipeline *pipeline, const SeamSourceConfig *source, GError **error) {
    SeamStream *stream = seam_stream_open_source(pipeline->config, source->endpoint.name, error);
    if (!stream)
        return false;
    g_ptr_array_add(pipeline->streams, stream);
    if (pipeline->options->capture && !add_capture(pipeline, source, stream, error))
        return false;
    for (guint i = 0; i < pipeline->config->destinations->len; i++) {
        const SeamEndpoint *destination = pipeline->config->destinations->pdata[i];
        /* Before capture starts, so that a new destination does not miss the copies that are about to begin. */
        SeamConsumer consumer;
        if (!seam_state_consumer(pipeline->state, source->endpoint.name, destination->name, seam_stream_head(stream),
                                 &consumer, error))
            return false;
        for (int partition = 0; pipeline->options->apply && partition < source->partitions; partition++)
            if (!add_applier(pipeline, source, destination, partition, stream, error))
                return false;
    }
    return !pipeline->config->broker || seam_state_check_partitions(pipeline->state, source, true, error);
}

static bool single_run_is_over(const Pipeline *pipeline) {
    for (guint i = 0; i < pipeline->workers->len; i++) {
        Worker *worker = pipeline->workers->pdata[i];
        bool waits_for_applier = worker->applier && !pipeline->options->capture && worker->head_at_start > 0 &&
                                 !seam_applier_drained(worker->applier, worker->head_at_start);
        if (!worker->ended && (!worker->applier || waits_for_applier))
            return false;
    }
    return true;
}

bool seam_pipeline_run(const SeamConfig *config, SeamState *state, const SeamRunOptions *options, const SeamStop *stop,
                       GError **error) {
    g_auto(Pipeline) pipeline = {config,
                                 state,
                                 options,
                                 {.parent = stop},
                                 g_ptr_array_new_with_free_func((GDestroyNotify)seam_stream_free),
                                 g_ptr_array_new_with_free_func(worker_free)};
    if (config->broker && !options->once && !(pipeline.seats = seam_seats_new(config->broker, error)))
        return false;
    for (guint i = 0; i < config->sources->len; i++)
        if (!add_source(&pipeline, config->sources->pdata[i], error))
            return false;
    if (pipeline.seats && !seam_seats_ask(pipeline.seats, error))
        return false;
    for (guint i = 0; i < pipeline.workers->len; i++) {
        Worker *worker = pipeline.workers->pdata[i];
        worker->thread = g_thread_new(worker->applier ? "apply" : "capture", work, worker);
    }
    for (;;) {
        uint64_t ticket = seam_wake_ticket();
        if (seam_stopped(&pipeline.stop) || (options->once && single_run_is_over(&pipeline)))
            break;
        if (options->once)
            seam_wake_wait(ticket, WAIT_MS);
        else
            seam_sleep(&pipeline.stop, G_MAXINT32, NULL);
    }
    seam_stop_request(&pipeline.stop);

    bool ok = true;
    for (guint i = 0; i < pipeline.workers->len; i++) {
        g_autoptr(GError) failure = g_thread_join(((Worker *)pipeline.workers->pdata[i])->thread);
        if (failure && ok)
            g_propagate_error(error, g_error_copy(failure));
        else if (failure)
            seam_log_error(failure);
        ok = ok && !failure;
    }
    return ok;
}
