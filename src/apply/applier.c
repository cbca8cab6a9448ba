/* Starts and stops an applier's two lanes. */
#include "apply/lane.h"
#include "capture/memory.h"

enum { ORIGIN_WAIT_MS = 100, SIDE_LANE_SHARE = 4, CLAIM_WAIT_MS = 250, CLAIM_ATTEMPTS = 40 };

void seam_claim_clear(SeamClaim *claim) {
    g_clear_pointer(&claim->owner, g_free);
    g_clear_pointer(&claim->origin, g_free);
    g_clear_pointer(&claim->stream, g_free);
}

bool seam_claim_check(const SeamClaim *found, const SeamClaim *ours, const char *source, GError **error) {
    const char *hint = "Give this source another name, or use another destination. To take over on purpose, as after a "
                       "lost state folder, run: seam run --adopt";
    if (found->owner && !g_str_equal(found->owner, ours->owner))
        return seam_fail(error, SEAM_ERROR_PERMANENT, hint,
                         "the tables of \"%s\" there are owned by another seam, whose state folder has the id %s",
                         source, found->owner);
    /* A stream changes its source only through --adopt. */
    if (found->origin && ours->origin && g_strcmp0(found->stream, ours->stream) != 0 &&
        !g_str_equal(found->origin, ours->origin))
        return seam_fail(error, SEAM_ERROR_PERMANENT, hint, "the tables of \"%s\" there are fed by another database",
                         source);
    return true;
}

SeamApplier *seam_applier_new(const SeamApplierSetup *setup) {
    SeamApplier *applier = g_new(SeamApplier, 1);
    *applier = (SeamApplier){.setup = *setup,
                             .source = setup->sink.source,
                             .destination = setup->sink.endpoint->name,
                             .lanes = {{.idle_at = -1}, {.idle_at = -1}}};
    applier->stop.parent = setup->sink.stop;
    g_mutex_init(&applier->lock);
    return applier;
}

void seam_applier_free(SeamApplier *applier) {
    g_mutex_clear(&applier->lock);
    g_free(applier);
}

bool seam_applier_drained(SeamApplier *applier, int64_t head) {
    if (seam_state_paused(applier->setup.state, NULL, applier->destination, 0))
        return true;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&applier->lock);
    return applier->lanes[SEAM_LANE_MAIN].idle_at >= head && applier->lanes[SEAM_LANE_SIDE].idle_at >= head;
}

static void set_up(SeamApplier *applier) {
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&applier->lock);
    applier->stop.requested = false;
    applier->tables = g_ptr_array_new_with_free_func(seam_lane_table_free);
    applier->referrers = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)seam_table_unref);
    SeamSinkSetup sink_setup = applier->setup.sink;
    sink_setup.stop = &applier->stop;
    for (SeamLaneId id = SEAM_LANE_MAIN; id <= SEAM_LANE_SIDE; id++)
        applier->lanes[id] = (SeamLane){.applier = applier,
                                        .id = id,
                                        .sink_setup = sink_setup,
                                        .reader = seam_stream_reader_new(applier->setup.stream),
                                        .tables = g_ptr_array_new(),
                                        .saved_at = g_get_monotonic_time(),
                                        .inbox = g_ptr_array_new(),
                                        .idle_at = -1};
    applier->lanes[SEAM_LANE_SIDE].sink_setup.memory /= SIDE_LANE_SHARE;
}

static void tear_down(SeamApplier *applier) {
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&applier->lock);
    for (SeamLane *lane = applier->lanes; lane < applier->lanes + G_N_ELEMENTS(applier->lanes); lane++) {
        g_clear_pointer(&lane->sink, seam_sink_close);
        seam_stream_reader_free(lane->reader);
        g_ptr_array_unref(lane->tables);
        g_ptr_array_unref(lane->inbox);
        seam_buffer_clear(&lane->position);
        lane->idle_at = -1;
    }
    g_ptr_array_unref(applier->tables);
    g_hash_table_unref(applier->referrers);
    g_clear_pointer(&applier->published, json_decref);
    seam_claim_clear(&applier->claim);
}

/* A destination is claimed for one source database, so capture must have met that first. */
static SeamStreamSummary *await_origin(SeamApplier *applier, GError **error) {
    for (int64_t seen = -1; seam_keep_going(&applier->stop, error);) {
        uint64_t ticket = seam_wake_ticket();
        int64_t head = seam_stream_head(applier->setup.stream);
        if (head != seen) {
            g_autoptr(SeamStreamSummary) summary = seam_stream_summarize(applier->setup.stream, error);
            if (!summary || seam_memory_origin(summary))
                return g_steal_pointer(&summary);
            seen = head;
        }
        seam_wake_wait(ticket, ORIGIN_WAIT_MS);
    }
    return NULL;
}

/* Counts go on from the last run's. */
static bool recall_counts(SeamApplier *applier, GError **error) {
    g_autoptr(json_t) reports = seam_state_reports(applier->setup.state, applier->source, error);
    for (size_t i = 0; i < json_array_size(reports); i++) {
        const json_t *entry = json_array_get(reports, i), *report = json_object_get(entry, "report");
        int id = (int)seam_json_integer(entry, "table");
        if (g_strcmp0(seam_json_string(entry, "destination"), applier->destination) != 0)
            continue;
        SeamLaneTable *table = seam_lane_table(&applier->lanes[SEAM_LANE_MAIN], id);
        if (table) {
            table->changes = seam_json_integer(report, "changes");
            table->altered_values = seam_json_integer(report, "altered_values");
        } else if (id == 0) {
            applier->commit_time = seam_json_integer(report, "commit_time");
            applier->applied_time = seam_json_integer(report, "applied_time");
        }
    }
    return reports != NULL;
}

/* The first partition speaks for all, so that a take-over voids the old progress just once. */
static bool await_claim(SeamApplier *applier, GError **error) {
    for (int attempt = 0; attempt < CLAIM_ATTEMPTS; attempt++) {
        g_auto(SeamClaim) found = {0};
        g_autoptr(SeamSink) sink = applier->setup.ops->open(&applier->lanes[SEAM_LANE_MAIN].sink_setup, error);
        if (!sink || !sink->ops->owner(sink, &found, error) ||
            !(applier->setup.adopt || seam_claim_check(&found, &applier->claim, applier->source, error)))
            return false;
        if (g_strcmp0(found.stream, applier->claim.stream) == 0)
            return true;
        g_clear_pointer(&sink, seam_sink_close);
        if (!seam_sleep(&applier->stop, CLAIM_WAIT_MS, error))
            return false;
    }
    return seam_fail(error, SEAM_ERROR_TRANSIENT, NULL, "the first partition has not claimed the destination yet");
}

static bool connect_lanes(SeamApplier *applier, GError **error) {
    g_autoptr(SeamStreamSummary) summary = await_origin(applier, error);
    if (!summary)
        return false;
    applier->claim = (SeamClaim){g_strdup(seam_state_id(applier->setup.state)), g_strdup(seam_memory_origin(summary)),
                                 g_strdup(seam_memory_stream_id(summary))};
    if (applier->setup.sink.partition > 0 && !await_claim(applier, error))
        return false;
    SeamLane *main = &applier->lanes[SEAM_LANE_MAIN];
    if (!seam_lane_connect(main, true, error) || !seam_lane_connect(&applier->lanes[SEAM_LANE_SIDE], true, error))
        return false;
    GHashTableIter each;
    g_hash_table_iter_init(&each, summary->tables);
    for (void *definition; g_hash_table_iter_next(&each, NULL, &definition);) {
        seam_lane_meet(main, ((const SeamTable *)definition)->id);
        seam_applier_note_references(applier, definition);
    }
    return recall_counts(applier, error);
}

/* The first lane to fail stops the other, whose error then says only that. */
static void *run_lane(void *data) {
    SeamLane *lane = data;
    GError *error = NULL;
    seam_lane_run(lane, &error);
    if (atomic_exchange(&lane->applier->stop.requested, true))
        g_clear_error(&error);
    seam_wake_all();
    return error;
}

bool seam_applier_run(SeamApplier *applier, atomic_bool *working, GError **error) {
    set_up(applier);
    if (connect_lanes(applier, error)) {
        *working = true;
        GThread *side = g_thread_new("side lane", run_lane, &applier->lanes[SEAM_LANE_SIDE]);
        GError *main_error = run_lane(&applier->lanes[SEAM_LANE_MAIN]);
        GError *side_error = g_thread_join(side);
        seam_applier_publish(applier, NULL);
        g_propagate_error(error, main_error ? main_error : side_error);
    }
    tear_down(applier);
    return false;
}
