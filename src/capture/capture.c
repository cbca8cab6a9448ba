/* Capture's loop: read the log, take chunks, survey, sync, acknowledge. */
#include "base/log.h"
#include "capture/engine.h"

enum { SYNC_WHILE_BUSY_MS = 100, CHORES_EVERY_MS = 1000, IDLE_WAIT_MS = 200, BUSY_WAIT_MS = 5 };

typedef struct {
    int64_t synced_at, chores_at, planned_at;
    SeamStreamUsage usage;
    bool idle; /* the log had nothing more at the last read */
} Loop;

static bool passed(int64_t since, int milliseconds) {
    return g_get_monotonic_time() - since >= milliseconds * G_TIME_SPAN_MILLISECOND;
}

static void capture_clear(SeamCapture *capture) {
    g_clear_pointer(&capture->copier, seam_copier_free);
    if (capture->log)
        capture->source->ops->log_close(capture->log);
    g_clear_pointer(&capture->source, seam_source_close);
    g_clear_pointer(&capture->writer, seam_stream_writer_free);
    g_clear_pointer(&capture->lookup, g_hash_table_unref);
    g_ptr_array_unref(capture->tables);
    g_array_unref(capture->met_requests);
    g_free(capture->stream_id);
    g_free(capture->origin);
    json_decref(capture->seen_names);
    seam_survey_clear(&capture->survey);
    seam_buffer_clear(&capture->resume);
    seam_buffer_clear(&capture->transaction_text);
    seam_buffer_clear(&capture->whole_row);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SeamCapture, capture_clear)

static bool recall(SeamCapture *capture, GError **error) {
    g_autoptr(SeamStreamSummary) summary = NULL;
    capture->writer = seam_stream_writer_open(capture->setup->stream, &summary, error);
    g_autoptr(GPtrArray) memories = capture->writer ? seam_memory_tables(summary, error) : NULL;
    if (!memories)
        return false;
    for (guint i = 0; i < memories->len; i++)
        seam_tracked_add(capture, g_steal_pointer(&memories->pdata[i]))->unreported = true;
    seam_buffer_append(&capture->resume, summary->resume, strlen(summary->resume));
    capture->sequence = summary->sequence;
    capture->time = summary->time;
    capture->origin = g_strdup(seam_memory_origin(summary));
    capture->stream_id = capture->origin ? g_strdup(seam_memory_stream_id(summary)) : g_uuid_string_random();
    capture->seen_names = seam_memory_seen_names(summary);
    return true;
}

/* New rules of privacy hold for the very next record, so they cannot wait for a survey. The mode does: the log that is
 * yet to be read still belongs to the old one. */
static bool apply_rules(SeamCapture *capture, GError **error) {
    for (guint i = 0; i < capture->tables->len; i++) {
        SeamTracked *tracked = capture->tables->pdata[i];
        const SeamTableMemory *memory = tracked->memory;
        if (!memory->active)
            continue;
        g_autoptr(SeamTable) known = seam_table_ref(memory->source);
        g_autoptr(SeamTable) named = seam_table_copy(known);
        seam_table_take_name(named, memory->shared);
        /* Whether it can still be synced as asked is for the survey to say. */
        seam_rules_plan(capture->setup->source, named, &tracked->plan, NULL);
        tracked->planned = true;
        tracked->listed = tracked->plan.selected;
        tracked->plan.mode = memory->shared->mode;
        tracked->plan.history = tracked->plan.history && known->key_count > 0;
        if (!(tracked->plan.selected ? seam_define(capture, tracked, known, false, error)
                                     : seam_define_retire(capture, tracked, false, error)))
            return false;
    }
    return seam_journal_commit(capture, error);
}

static bool recognise_source(SeamCapture *capture, GError **error) {
    g_autofree char *origin = capture->source->ops->identify(capture->source, error);
    if (!origin)
        return false;
    if (g_strcmp0(origin, capture->origin) == 0)
        return true;
    if (!capture->setup->adopt && !seam_memory_check_origin(capture->origin, origin, error))
        return false;
    for (guint i = 0; i < capture->tables->len; i++) {
        SeamTracked *tracked = capture->tables->pdata[i];
        if (tracked->memory->active && !seam_define_retire(capture, tracked, false, error))
            return false;
    }
    capture->resume.size = 0;
    g_free(capture->origin);
    capture->origin = g_steal_pointer(&origin);
    capture->source_unsaved = true;
    return true;
}

static bool connect_source(SeamCapture *capture, GError **error) {
    const SeamCaptureSetup *setup = capture->setup;
    const SeamEndpoint *endpoint = &setup->source->endpoint;
    const char *owner = seam_state_id(setup->state);
    capture->source = setup->ops->open(endpoint, owner, setup->stop, error);
    if (capture->source)
        capture->source->displaces = setup->displaces;
    capture->copier = seam_copier_new(&(SeamCopierSetup){setup->ops, endpoint, owner, setup->config->hash_key,
                                                         setup->stream, setup->source->copy_workers, setup->stop});
    return capture->source && recognise_source(capture, error);
}

/* The order is the promise: first durable, then acknowledged. */
static bool sync_stream(SeamCapture *capture, Loop *loop, GError **error) {
    if (!seam_stream_sync(capture->writer, error))
        return false;
    loop->synced_at = g_get_monotonic_time();
    capture->unsynced = capture->in_transaction;
    /* Commands know tables by their reports, and whoever waits for a request must find its copy there once it
     * is gone. */
    if (capture->survey.unreported)
        seam_capture_report_tables(capture);
    capture->survey.unreported = false;
    for (guint i = 0; i < capture->met_requests->len; i++)
        if (!seam_state_remove_request(capture->setup->state, g_array_index(capture->met_requests, int64_t, i), error))
            return false;
    g_array_set_size(capture->met_requests, 0);
    return !capture->log ||
           capture->source->ops->log_confirm(capture->log, seam_buffer_string(&capture->resume), error);
}

static bool trim(SeamCapture *capture, SeamStreamUsage *usage, GError **error) {
    const SeamCaptureSetup *setup = capture->setup;
    int64_t head = seam_stream_head(setup->stream);
    SeamRetention retention = {head, head, setup->config->retention_seconds, setup->config->max_size};
    for (guint i = 0; i < setup->config->destinations->len; i++) {
        const SeamEndpoint *destination = setup->config->destinations->pdata[i];
        SeamConsumer consumer;
        if (!seam_state_consumer(setup->state, capture->name, destination->name, head, &consumer, error))
            return false;
        retention.applied = MIN(retention.applied, consumer.applied);
        retention.staged = MIN(retention.staged, consumer.staged);
    }
    return seam_stream_trim(capture->writer, &retention, usage, error);
}

static bool copies_must_wait(const SeamCapture *capture, const SeamStreamUsage *usage) {
    return capture->paused || usage->disk_nearly_full || usage->unstaged_bytes > capture->setup->config->max_size;
}

static bool do_chores(SeamCapture *capture, Loop *loop, GError **error) {
    const SeamCaptureSetup *setup = capture->setup;
    bool was_full = loop->usage.disk_nearly_full;
    loop->chores_at = g_get_monotonic_time();
    if (!sync_stream(capture, loop, error) || !trim(capture, &loop->usage, error))
        return false;
    if (loop->usage.disk_nearly_full && !was_full)
        seam_log_warning("%s: the disk is nearly full, so capture waits; the source keeps its log meanwhile",
                         capture->name);
    capture->paused = seam_state_paused(setup->state, capture->name, NULL, 0);
    seam_copier_hold(capture->copier, copies_must_wait(capture, &loop->usage));
    seam_state_report(setup->state, capture->name, NULL, 0,
                      json_pack("{s:s, s:I, s:I, s:b}", "resume", seam_buffer_string(&capture->resume), "commit_time",
                                (json_int_t)capture->time, "stream_bytes", (json_int_t)loop->usage.bytes,
                                "waiting_for_disk", loop->usage.disk_nearly_full));
    seam_capture_report_tables(capture);
    return true;
}

static bool has_work(const SeamCapture *capture) {
    return capture->in_transaction ||
           (!capture->paused && (capture->survey.pending || !capture->survey.completed || capture->open_copies > 0));
}

/* Destinations file their requests before they count as drained, so those are looked for last. */
static bool is_done(SeamCapture *capture, bool *done, GError **error) {
    const SeamCaptureSetup *setup = capture->setup;
    bool due = false;
    *done = !has_work(capture) && !capture->unsynced && (capture->paused || !seam_copies_waiting(capture)) &&
            setup->drained(setup->context, seam_stream_head(setup->stream));
    if (*done && !capture->paused && !seam_copies_due(capture, &due, error))
        return false;
    *done = *done && !due;
    return true;
}

static bool read_or_wait(SeamCapture *capture, const Loop *loop, uint64_t ticket, bool *idle, GError **error) {
    bool reads = capture->log && !loop->usage.disk_nearly_full && (!capture->paused || capture->in_transaction) &&
                 (!capture->setup->once || has_work(capture));
    if (reads)
        return capture->source->ops->log_read(capture->log, has_work(capture) ? BUSY_WAIT_MS : IDLE_WAIT_MS, idle,
                                              error);
    *idle = true;
    seam_wake_wait(ticket, IDLE_WAIT_MS);
    return true;
}

static bool step(SeamCapture *capture, Loop *loop, bool *done, GError **error) {
    uint64_t ticket = seam_wake_ticket();
    /* Planning walks all tables, so a busy log does not do it after every transaction. */
    if (passed(loop->planned_at, has_work(capture) ? 0 : 50) || capture->setup->once) {
        loop->planned_at = g_get_monotonic_time();
        if ((!capture->in_transaction && !seam_copies_collect(capture, error)) || !seam_survey_step(capture, error))
            return false;
    }
    bool waiting = capture->open_copies > 0 && copies_must_wait(capture, &loop->usage);
    if (passed(loop->chores_at, waiting ? SYNC_WHILE_BUSY_MS : CHORES_EVERY_MS) && !do_chores(capture, loop, error))
        return false;
    if (capture->unsynced && loop->idle && !sync_stream(capture, loop, error))
        return false;
    if (capture->setup->once && !is_done(capture, done, error))
        return false;
    if (*done)
        return true;
    if (!read_or_wait(capture, loop, ticket, &loop->idle, error))
        return false;
    bool sync_due = loop->idle || passed(loop->synced_at, SYNC_WHILE_BUSY_MS);
    return !capture->unsynced || !sync_due || sync_stream(capture, loop, error);
}

bool seam_capture_run(const SeamCaptureSetup *setup, atomic_bool *working, GError **error) {
    g_auto(SeamCapture) capture = {.setup = setup,
                                   .name = setup->source->endpoint.name,
                                   .started = g_get_real_time(),
                                   .tables = g_ptr_array_new_with_free_func(seam_tracked_free),
                                   .met_requests = g_array_new(false, false, sizeof(int64_t)),
                                   .generation = 1};
    capture.paused = seam_state_paused(setup->state, capture.name, NULL, 0);
    /* Names are checked before rules are applied, or a typo would lift a rule of privacy. */
    if (!recall(&capture, error) || !connect_source(&capture, error) || !seam_survey_check(&capture, error) ||
        !apply_rules(&capture, error))
        return false;
    Loop loop = {.idle = true};
    for (bool done = false; !done;) {
        if (!seam_keep_going(setup->stop, error)) {
            /* A clean stop leaves the source as little as possible to send again. */
            do_chores(&capture, &loop, NULL);
            return false;
        }
        if (!step(&capture, &loop, &done, error))
            return false;
        *working = *working || capture.survey.completed > 0 || capture.log;
    }
    return do_chores(&capture, &loop, error);
}
