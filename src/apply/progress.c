/* Each table's progress: as the destination stores it, and as retention and status see it. */
#include "apply/lane.h"
#include "base/log.h"

void seam_lane_table_free(void *data) {
    SeamLaneTable *table = data;
    if (!table)
        return;
    g_clear_pointer(&table->copy, seam_copy_free);
    g_clear_pointer(&table->table, seam_table_unref);
    g_clear_error(&table->failure);
    g_free(table);
}

static void place(GPtrArray *tables, SeamLaneTable *table) {
    if ((guint)table->id >= tables->len)
        g_ptr_array_set_size(tables, table->id + 1);
    tables->pdata[table->id] = table;
}

void seam_lane_hold(SeamLane *lane, SeamLaneTable *table) {
    place(lane->tables, table);
    g_clear_pointer(&table->table, seam_table_unref);
    table->unreported = true;
}

/* With `copy: false`, a table needs no first copy to count as loaded. */
static void start_unstored(const SeamApplier *applier, SeamLaneTable *table) {
    table->loaded = table->unsaved = !seam_endpoint_wants_copy(applier->setup.sink.endpoint);
}

SeamLaneTable *seam_lane_meet(SeamLane *lane, int id) {
    SeamApplier *applier = lane->applier;
    /* Only the main lane adds to the applier's tables, so it may look without the lock. */
    if (lane->id != SEAM_LANE_MAIN || ((guint)id < applier->tables->len && applier->tables->pdata[id]))
        return seam_lane_table(lane, id);
    if (id % applier->setup.partitions != applier->setup.sink.partition)
        return NULL;
    SeamLaneTable *table = g_new(SeamLaneTable, 1);
    *table =
        (SeamLaneTable){.id = id, .offset = SEAM_JOINED, .running = true, .applied = INT64_MAX, .staged = INT64_MAX};
    start_unstored(applier, table);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&applier->lock);
    place(applier->tables, table);
    seam_lane_hold(lane, table);
    return table;
}

static void mark_saved(SeamLaneTable *table) {
    table->unsaved = false;
    table->unreported = true;
    table->saved_offset = table->offset;
    table->staged = table->offset == SEAM_JOINED ? INT64_MAX : table->offset;
    table->applied = table->copy ? table->copy_offset : table->staged;
}

static json_t *table_to_json(const SeamLaneTable *table) {
    json_t *json = json_pack("{s:b}", "loaded", table->loaded);
    if (table->offset != SEAM_JOINED)
        json_object_set_new(json, "offset", json_integer(table->offset));
    if (table->incomplete)
        json_object_set_new(json, "incomplete", json_true());
    if (table->copy)
        json_object_update_new(json, json_pack("{s:o, s:I, s:I, s:b}", "copy", seam_copy_to_json(table->copy),
                                               "copy_offset", (json_int_t)table->copy_offset, "copy_rows",
                                               (json_int_t)table->copy_rows, "copy_overlaps", table->copy_overlaps));
    return json;
}

static void table_from_json(SeamLaneTable *table, const json_t *json) {
    table->offset = json_object_get(json, "offset") ? seam_json_integer(json, "offset") : SEAM_JOINED;
    table->loaded = seam_json_flag(json, "loaded");
    table->incomplete = seam_json_flag(json, "incomplete");
    g_clear_pointer(&table->copy, seam_copy_free);
    if (json_object_get(json, "copy"))
        table->copy = seam_copy_from_json(json_object_get(json, "copy"));
    table->copy_offset = seam_json_integer(json, "copy_offset");
    table->copy_rows = seam_json_integer(json, "copy_rows");
    table->copy_overlaps = seam_json_flag(json, "copy_overlaps");
    table->leaving = table->in_batch = false;
    g_clear_pointer(&table->table, seam_table_unref);
    mark_saved(table);
}

/* After a restore from backup, on either side, or a broker's retention, the stream may not hold what comes next. */
static bool mend_gaps(SeamLane *lane, GError **error) {
    SeamApplier *applier = lane->applier;
    int64_t start;
    if (!seam_stream_start(applier->setup.stream, &start, error))
        return false;
    int64_t head = seam_stream_head(applier->setup.stream);
    bool lane_lost = lane->offset < start || lane->offset > head;
    int lost = 0;
    for (guint id = 0; id < lane->tables->len; id++) {
        SeamLaneTable *table = lane->tables->pdata[id];
        if (!table || !(table->offset == SEAM_JOINED ? lane_lost : table->applied < start || table->offset > head))
            continue;
        lost += table->loaded;
        table_from_json(table, NULL);
        table->unsaved = true;
    }
    if (lane_lost)
        lane->offset = head;
    if (lost)
        seam_log_warning(
            "%s to %s: the stream does not continue from where the destination is, as after a restore from "
            "backup or an expiry; %d tables are copied again",
            applier->source, applier->destination, lost);
    return true;
}

static bool find_tables(SeamLane *lane, const SeamProgress *progress, GError **error) {
    SeamApplier *applier = lane->applier;
    const char *name;
    json_t *json;
    json_object_foreach (progress->tables, name, json) {
        int64_t id = g_ascii_strtoll(name, NULL, 10);
        SeamLaneTable *table = id > 0 && id < INT32_MAX ? seam_lane_meet(lane, (int)id) : NULL;
        if (table)
            table_from_json(table, json);
    }
    SeamConsumer consumer;
    if (!seam_state_consumer(applier->setup.state, applier->source, applier->destination,
                             seam_stream_head(applier->setup.stream), &consumer, error))
        return false;
    lane->offset = progress->offset >= 0 ? progress->offset : consumer.applied;
    if (!mend_gaps(lane, error))
        return false;
    applier->saved_offset = lane->offset;
    return true;
}

static bool claim(SeamLane *lane, bool first, SeamProgress *progress, GError **error) {
    SeamApplier *applier = lane->applier;
    g_auto(SeamClaim) found = {0};
    if (!lane->sink->ops->owner(lane->sink, &found, error))
        return false;
    bool may_adopt = applier->setup.adopt && first && lane->id == SEAM_LANE_MAIN;
    if (!(may_adopt || seam_claim_check(&found, &applier->claim, applier->source, error)) ||
        !lane->sink->ops->claim(lane->sink, lane->id, &found, &applier->claim, progress, error))
        return false;
    /* Adopting is done once: two processes started with --adopt must not take turns. */
    if (may_adopt)
        applier->setup.adopt = false;
    return true;
}

bool seam_lane_connect(SeamLane *lane, bool first, GError **error) {
    SeamApplier *applier = lane->applier;
    g_clear_pointer(&lane->sink, seam_sink_close);
    lane->sink = applier->setup.ops->open(&lane->sink_setup, error);
    SeamProgress progress = {0};
    if (!lane->sink || !claim(lane, first, &progress, error))
        return false;
    g_autoptr(json_t) tables = progress.tables;
    if (first)
        return lane->id != SEAM_LANE_MAIN || find_tables(lane, &progress, error);
    if (lane->id == SEAM_LANE_MAIN && progress.offset != applier->saved_offset && progress.offset >= 0)
        return seam_fail(error, SEAM_ERROR_TRANSIENT, NULL, "the destination's checkpoint has moved");
    lane->offset = applier->saved_offset;
    for (guint id = 0; id < lane->tables->len; id++) {
        char name[16];
        g_snprintf(name, sizeof name, "%u", id);
        SeamLaneTable *table = lane->tables->pdata[id];
        if (!table)
            continue;
        table_from_json(table, json_object_get(tables, name));
        if (!json_object_get(tables, name))
            start_unstored(applier, table);
    }
    return true;
}

bool seam_lane_commit(SeamLane *lane, GError **error) {
    SeamApplier *applier = lane->applier;
    g_autoptr(json_t) changed = json_object();
    for (guint id = 0; id < lane->tables->len; id++) {
        const SeamLaneTable *table = lane->tables->pdata[id];
        if (!table || !table->unsaved)
            continue;
        char name[16];
        g_snprintf(name, sizeof name, "%u", id);
        json_object_set_new(changed, name, table_to_json(table));
    }
    if (!lane->sink->ops->commit(lane->sink, &(SeamProgress){lane->offset, changed}, error))
        return false;

    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&applier->lock);
    for (guint id = 0; id < lane->tables->len; id++) {
        SeamLaneTable *table = lane->tables->pdata[id];
        if (table && table->unsaved)
            mark_saved(table);
        if (table && table->in_batch)
            table->altered_values += lane->sink->ops->altered_values(lane->sink, table->id);
    }
    lane->saved_at = g_get_monotonic_time();
    applier->applied_time = g_get_real_time();
    if (lane->id == SEAM_LANE_MAIN) {
        applier->saved_offset = lane->offset;
        applier->commit_time = MAX(applier->commit_time, lane->transaction.time);
    }
    return true;
}

void seam_lane_report(SeamLane *lane) {
    const SeamApplier *applier = lane->applier;
    lane->reported_at = g_get_monotonic_time();
    for (guint id = 0; id < lane->tables->len; id++) {
        SeamLaneTable *table = lane->tables->pdata[id];
        if (!table || !table->unreported)
            continue;
        table->unreported = false;
        json_t *report =
            json_pack("{s:b, s:b, s:b, s:I, s:I, s:I}", "loaded", table->loaded, "aside", table->offset != SEAM_JOINED,
                      "copying", table->copy != NULL, "loaded_rows", (json_int_t)table->copy_rows, "changes",
                      (json_int_t)table->changes, "altered_values", (json_int_t)table->altered_values);
        if (table->incomplete)
            json_object_set_new(report, "incomplete", json_true());
        seam_state_report(applier->setup.state, applier->source, applier->destination, table->id,
                          seam_report_failure(report, table->failure));
    }
}

bool seam_applier_publish(SeamApplier *applier, GError **error) {
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&applier->lock);
    SeamConsumer consumer = {applier->saved_offset, applier->saved_offset};
    for (guint id = 0; id < applier->tables->len; id++) {
        const SeamLaneTable *table = applier->tables->pdata[id];
        if (table)
            consumer = (SeamConsumer){MIN(consumer.applied, table->applied), MIN(consumer.staged, table->staged)};
    }
    const SeamLane *main = &applier->lanes[SEAM_LANE_MAIN], *side = &applier->lanes[SEAM_LANE_SIDE];
    int64_t reached = side->holds_work ? consumer.staged : main->reached;
    g_autoptr(json_t) now = json_pack("[I, I, I, I]", (json_int_t)consumer.applied, (json_int_t)consumer.staged,
                                      (json_int_t)reached, (json_int_t)applier->applied_time);
    if (json_equal(now, applier->published))
        return true;
    json_decref(applier->published);
    applier->published = g_steal_pointer(&now);
    seam_state_report(applier->setup.state, applier->source, applier->destination, -applier->setup.sink.partition,
                      json_pack("{s:I, s:I, s:I}", "offset", (json_int_t)reached, "commit_time",
                                (json_int_t)applier->commit_time, "applied_time", (json_int_t)applier->applied_time));
    /* One partition cannot speak for the others, which would then start past their copies. */
    return applier->setup.partitions > 1 ||
           seam_state_set_consumer(applier->setup.state, applier->source, applier->destination, &consumer, error);
}

bool seam_applier_request(SeamApplier *applier, SeamRequestKind kind, int table, GError **error) {
    SeamRequest request = {.kind = kind, .table = table, .destination = (char *)applier->destination};
    return seam_state_request(applier->setup.state, applier->source, &request, error);
}
