/* A lane's loop: settle which tables take part, apply a batch, commit, pass tables on. */
#include "apply/lane.h"
#include "base/log.h"

enum {
    BYTES_PER_CHANGE = 128, /* what a fold needs besides the row */
    MOST_TABLES = 200,      /* a destination holds locks on each until the commit */
    MOST_COPY_STEPS = 32,
    LONGEST_BATCH_MS = 1000,
    REPORT_EVERY_MS = 500,
    IDLE_SAVE_SECONDS = 60,
    IDLE_WAIT_MS = 100,
    UNSAVED_BYTES = 1 << 20,
    TRIES_IN_ONE_RUN = 2,
};

/* ---- Records */

bool seam_lane_define(SeamLane *lane, SeamLaneTable *table, const SeamTable *definition, GError **error) {
    if (G_LIKELY(table->in_batch && table->table->version == definition->version))
        return true;
    lane->batch_tables += !table->in_batch;
    lane->batch_has_work = table->in_batch = table->unreported = true;
    table->unsaved = table->unsaved || table->offset != SEAM_JOINED;
    if (table->table && table->table->version == definition->version)
        return true;
    g_clear_pointer(&table->table, seam_table_unref);
    table->table = seam_table_ref(definition);
    seam_applier_note_references(lane->applier, definition);
    SeamStanding standing;
    if (!lane->sink->ops->define(lane->sink, &lane->transaction, definition, &standing, error))
        return false;
    table->usable = standing == SEAM_MIRROR_READY;
    if (standing == SEAM_MIRROR_MISSING && table->loaded) {
        table->loaded = table->requested = false;
        table->unsaved = true;
    }
    return true;
}

static bool apply_record(SeamLane *lane, SeamLaneTable *table, const SeamRecord *record, GError **error) {
    if (record->kind == SEAM_RECORD_COPY_BEGIN) {
        if (!seam_lane_takes_copy(lane, record->copy) || !(record->copy->whole || table->loaded))
            return true;
        if (lane->id == SEAM_LANE_MAIN && !record->copy->from_table) {
            table->offset = seam_stream_block_offset(lane->reader);
            table->leaving = table->unsaved = true;
            table->running = false;
            return true;
        }
    }
    if (!seam_lane_define(lane, table, record->table, error))
        return false;
    bool appends = lane->sink->ops->appends, applies = appends || (table->loaded && table->usable);
    if (record->kind == SEAM_RECORD_CHANGE || record->kind == SEAM_RECORD_PREDICATE) {
        table->copy_overlaps = true;
        if (appends && table->copy)
            return true;
    }
    switch (record->kind) {
    case SEAM_RECORD_CHANGE:
        if (!applies || record->change.op == SEAM_OP_PATCH)
            return true;
        table->changes++;
        lane->batch_bytes += (int64_t)record->change.encoded_after.size + BYTES_PER_CHANGE;
        return lane->sink->ops->change(lane->sink, SEAM_TARGET_MIRROR, &lane->transaction, &record->change, error);
    case SEAM_RECORD_PREDICATE:
        return seam_lane_predicate(lane, SEAM_TARGET_MIRROR, &lane->transaction, record, error);
    case SEAM_RECORD_TABLE:
        return true;
    default:
        lane->batch_copy_steps++;
        return seam_lane_copy_record(lane, table, record, error);
    }
}

static int64_t offset_of(const SeamLane *lane, const SeamLaneTable *table) {
    return table->offset == SEAM_JOINED ? lane->offset : table->offset;
}

bool seam_lane_is_in_step(const SeamLane *lane, const SeamLaneTable *table) {
    return table && table->running && table->loaded && seam_stream_block_offset(lane->reader) >= offset_of(lane, table);
}

static bool batch_is_full(const SeamLane *lane, int64_t started) {
    return lane->sink->wants_commit || (lane->batch_cut && lane->batch_reach >= lane->batch_cut) ||
           lane->batch_bytes >= (int64_t)lane->sink_setup.memory * 7 / 8 || lane->batch_tables >= MOST_TABLES ||
           lane->batch_copy_steps >= MOST_COPY_STEPS ||
           g_get_monotonic_time() - started > LONGEST_BATCH_MS * G_TIME_SPAN_MILLISECOND;
}

/* Applies the records from `*offset` up to a commit, and moves it there. */
static bool read_batch(SeamLane *lane, int64_t *offset, GError **error) {
    int64_t started = g_get_monotonic_time();
    if (!seam_stream_seek(lane->reader, *offset, error))
        return false;
    for (;;) {
        const SeamRecord *record;
        if (!seam_stream_next(lane->reader, &record, error))
            return false;
        if (!record)
            return true;
        if (record->kind == SEAM_RECORD_TRANSACTION) {
            seam_transaction_hold(&lane->transaction, &lane->position, &record->transaction);
        } else if (record->kind == SEAM_RECORD_COMMIT) {
            *offset = lane->batch_reach = seam_stream_next_offset(lane->reader);
            lane->sink->has_earlier_work = lane->batch_has_work;
            if (batch_is_full(lane, started))
                return true;
        } else {
            SeamLaneTable *table = seam_lane_meet(lane, record->table->id);
            /* A cascade can reach another partition's table. */
            if (!table && record->kind == SEAM_RECORD_TABLE && lane->applier->setup.partitions > 1 &&
                lane->id == SEAM_LANE_MAIN)
                seam_applier_note_references(lane->applier, record->table);
            if (table && table->running && seam_stream_block_offset(lane->reader) >= offset_of(lane, table) &&
                !apply_record(lane, table, record, error)) {
                lane->culprit = table->id;
                return false;
            }
        }
    }
}

/* ---- Between batches */

static bool has_given_up(const SeamLane *lane, const SeamLaneTable *table) {
    return lane->applier->setup.once && table->failures >= TRIES_IN_ONE_RUN;
}

static bool is_paused(const SeamLane *lane, const SeamLaneTable *table) {
    return lane->some_paused && seam_state_paused(lane->applier->setup.state, lane->applier->source, NULL, table->id);
}

static void hand_over(SeamLane *lane, SeamLaneTable *table) {
    SeamLane *other = &lane->applier->lanes[lane->id == SEAM_LANE_MAIN ? SEAM_LANE_SIDE : SEAM_LANE_MAIN];
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lane->applier->lock);
    lane->tables->pdata[table->id] = NULL;
    table->leaving = table->running = false;
    g_ptr_array_add(other->inbox, table);
    other->idle_at = -1;
    other->holds_work = true;
    other->reached = MIN(other->reached, table->offset);
    seam_wake_all();
}

static void take_inbox(SeamLane *lane) {
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lane->applier->lock);
    for (guint i = 0; i < lane->inbox->len; i++) {
        SeamLaneTable *table = lane->inbox->pdata[i];
        seam_lane_hold(lane, table);
        lane->sink->ops->forget(lane->sink, table->id);
    }
    g_ptr_array_set_size(lane->inbox, 0);
}

/* A table leaves the main lane only once the destination knows its offset. */
static void settle_main(SeamLane *lane, SeamLaneTable *table) {
    table->running = !(table->leaving || table->copy || table->failure || is_paused(lane, table));
    if (table->running)
        return;
    if (table->offset == SEAM_JOINED) {
        table->offset = lane->offset;
        table->unsaved = true;
    }
    if (!table->unsaved)
        hand_over(lane, table);
}

typedef struct {
    int64_t offset; /* the least of the running tables; INT64_MAX if there are none */
    bool unsaved;
    bool will_retry;
} Muster;

static Muster muster(SeamLane *lane) {
    Muster found = {lane->id == SEAM_LANE_MAIN ? lane->offset : INT64_MAX};
    int64_t now = g_get_monotonic_time();
    take_inbox(lane);
    lane->some_paused = seam_state_paused(lane->applier->setup.state, lane->applier->source, NULL, SEAM_ANY_TABLE);
    for (guint id = 0; id < lane->tables->len; id++) {
        SeamLaneTable *table = lane->tables->pdata[id];
        if (!table)
            continue;
        table->in_batch = false;
        if (lane->id == SEAM_LANE_MAIN) {
            settle_main(lane, table);
            if (!lane->tables->pdata[id])
                continue;
        } else {
            bool willing = !has_given_up(lane, table) && !is_paused(lane, table);
            table->running = willing && table->retry_at <= now;
            found.will_retry = found.will_retry || (willing && !table->running);
        }
        found.unsaved = found.unsaved || table->unsaved;
        if (table->running)
            found.offset = MIN(found.offset, offset_of(lane, table));
    }
    return found;
}

/* Moves the running tables to `offset`. True if that must be stored now. */
static bool advance(SeamLane *lane, int64_t offset) {
    bool unsaved = false;
    if (lane->id == SEAM_LANE_MAIN)
        lane->offset = MAX(lane->offset, offset);
    for (guint id = 0; id < lane->tables->len; id++) {
        SeamLaneTable *table = lane->tables->pdata[id];
        if (table && table->running && table->offset != SEAM_JOINED) {
            table->offset = MAX(table->offset, offset);
            if (lane->id == SEAM_LANE_MAIN && table->offset == lane->offset)
                table->offset = SEAM_JOINED;
            /* An offset that lags only costs reading again, and room in the stream: with chunks, a lot of it. */
            table->unsaved =
                table->unsaved || table->offset == SEAM_JOINED || table->offset - table->saved_offset > UNSAVED_BYTES;
        }
        unsaved = unsaved || (table && table->unsaved);
    }
    return unsaved;
}

static void release_tables(SeamLane *lane, bool caught_up) {
    for (guint id = 0; id < lane->tables->len; id++) {
        SeamLaneTable *table = lane->tables->pdata[id];
        if (!table || !table->running)
            continue;
        if (table->failure && (caught_up || table->offset > table->failed_at)) {
            g_clear_error(&table->failure);
            table->failures = 0;
            table->unreported = true;
        }
        if (!table->copy && !table->failure && (caught_up || table->offset >= lane->applier->saved_offset))
            hand_over(lane, table);
    }
}

static bool request_missing_copies(SeamLane *lane, GError **error) {
    for (guint id = 0; id < lane->tables->len; id++) {
        SeamLaneTable *table = lane->tables->pdata[id];
        if (!table || !table->running || table->loaded || table->requested)
            continue;
        if (!seam_applier_request(lane->applier, SEAM_REQUEST_RESYNC, table->id, error))
            return false;
        table->requested = true;
    }
    return true;
}

static void note_standing(SeamLane *lane, const Muster *found, int64_t idle_at) {
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lane->applier->lock);
    if (lane->inbox->len > 0)
        return;
    bool news = idle_at != lane->idle_at;
    lane->idle_at = idle_at;
    lane->reached = found->offset;
    lane->holds_work = found->offset != INT64_MAX;
    if (news && lane->applier->setup.once)
        seam_wake_all();
}

/* Such a table must fail even if no record for it comes. */
static bool find_unfinished(SeamLane *lane, GError **error) {
    SeamSink *sink = lane->sink;
    for (guint id = 0;
         sink->ops->finished && (sink->has_unfinished || lane->id == SEAM_LANE_SIDE) && id < lane->tables->len; id++) {
        const SeamLaneTable *table = lane->tables->pdata[id];
        if (table && table->running && (sink->has_unfinished || table->failure) &&
            !sink->ops->finished(sink, table->id, error)) {
            lane->culprit = table->id;
            return false;
        }
    }
    sink->has_unfinished = false;
    return true;
}

static bool run_batch(SeamLane *lane, int64_t offset, int64_t head, GError **error) {
    lane->batch_bytes = lane->batch_tables = lane->batch_copy_steps = 0;
    lane->batch_has_work = lane->sink->has_earlier_work = lane->sink->wants_commit = false;
    if (!find_unfinished(lane, error) || (offset < head && !read_batch(lane, &offset, error)))
        return false;
    lane->batch_cut = 0;
    bool unsaved = offset != INT64_MAX && advance(lane, offset);
    /* A batch without work is stored only now and then: where the destination shares a server with the source, each
     * checkpoint moves the log, which would move the stream. */
    bool overdue = (lane->applier->setup.once ||
                    g_get_monotonic_time() - lane->saved_at > IDLE_SAVE_SECONDS * G_TIME_SPAN_SECOND) &&
                   lane->id == SEAM_LANE_MAIN && lane->offset > lane->applier->saved_offset;
    if ((unsaved || lane->batch_has_work || overdue) && !seam_lane_commit(lane, error))
        return false;
    if (lane->id == SEAM_LANE_SIDE)
        release_tables(lane, offset >= head);
    return lane->id == SEAM_LANE_SIDE || offset < head || request_missing_copies(lane, error);
}

/* What a destination refuses stays in the stream, so a copy made after the cause was removed is the only way past it.
 */
static bool rescue_tables(SeamLane *lane, int64_t head, GError **error) {
    for (guint id = 0; lane->id == SEAM_LANE_SIDE && id < lane->tables->len; id++) {
        SeamLaneTable *table = lane->tables->pdata[id];
        if (table && table->failures > 0 && MAX(table->offset, table->searched) < head &&
            !seam_lane_skip_to_copy(lane, table, error))
            return false;
    }
    return true;
}

static bool step(SeamLane *lane, GError **error) {
    SeamApplier *applier = lane->applier;
    uint64_t ticket = seam_wake_ticket();
    int64_t head = seam_stream_head(applier->setup.stream);
    if (seam_state_paused(applier->setup.state, NULL, applier->destination, 0)) {
        note_standing(lane, &(Muster){lane->offset}, INT64_MAX);
        seam_wake_wait(ticket, IDLE_WAIT_MS);
        return true;
    }
    if (!rescue_tables(lane, head, error))
        return false;
    Muster found = muster(lane);
    bool idle = found.offset >= head && !found.unsaved;
    if (!idle)
        note_standing(lane, &found, -1);
    if (!run_batch(lane, found.offset, head, error))
        return false;
    bool report_due = g_get_monotonic_time() - lane->reported_at > REPORT_EVERY_MS * G_TIME_SPAN_MILLISECOND;
    if (report_due || lane->batch_copy_steps > 0 || (idle && applier->setup.once)) {
        seam_lane_report(lane);
        if (!seam_applier_publish(applier, error))
            return false;
    }
    if (idle) {
        note_standing(lane, &found, found.will_retry && applier->setup.once ? -1 : head);
        seam_wake_wait(ticket, IDLE_WAIT_MS);
    }
    return true;
}

/* What only one table causes sets that table aside; the batch is then made again without it. */
static bool set_aside(SeamLane *lane, GError *failure) {
    int culprit = lane->sink->culprit ? lane->sink->culprit : lane->culprit;
    SeamLaneTable *table = culprit ? seam_lane_table(lane, culprit) : NULL;
    lane->culprit = 0;
    if (!table || seam_error_code(failure) == SEAM_ERROR_TRANSIENT)
        return false;
    g_autofree char *label = table->table ? seam_table_label(table->table) : g_strdup_printf("table %d", table->id);
    g_autoptr(GError) named = g_error_copy(failure);
    g_prefix_error(&named, "%s.%s to %s: ", lane->applier->source, label, lane->applier->destination);
    if (!table->failure || !g_str_equal(table->failure->message, failure->message))
        seam_log_error(named);
    g_clear_error(&table->failure);
    table->failure = g_error_copy(failure);
    table->failed_at = MAX(table->failed_at, seam_stream_block_offset(lane->reader));
    table->retry_at = g_get_monotonic_time() + seam_backoff_milliseconds(++table->failures) * G_TIME_SPAN_MILLISECOND;
    return true;
}

bool seam_lane_run(SeamLane *lane, GError **error) {
    while (seam_keep_going(&lane->applier->stop, error)) {
        g_autoptr(GError) failure = NULL;
        if (step(lane, &failure))
            continue;
        if (lane->sink->wants_again) {
            lane->batch_cut = lane->sink->has_earlier_work ? lane->batch_reach : 0;
            lane->culprit = 0;
        } else if (!set_aside(lane, failure)) {
            g_propagate_error(error, g_steal_pointer(&failure));
            return false;
        }
        if (!seam_lane_connect(lane, false, error))
            return false;
    }
    seam_lane_report(lane);
    return false;
}
