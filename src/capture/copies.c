/* When copies begin and end, and their records. */
#include "base/format.h"
#include "base/log.h"
#include "capture/engine.h"
#include "capture/wanted.h"

enum { TRIES_IN_ONE_RUN = 3, REPAIR_PAUSE_SECONDS = 1 };

static json_t *wish_of(const SeamTracked *tracked) {
    return json_object_get(tracked->memory->open_copy, "wish");
}

static void close_copy(SeamCapture *capture, SeamTracked *tracked) {
    if (tracked->job) {
        seam_copier_release(capture->copier, g_steal_pointer(&tracked->job));
        capture->open_copies--;
    }
    tracked->job_finished = tracked->closing = false;
    g_clear_pointer(&tracked->memory->open_copy, json_decref);
    seam_tracked_changed(tracked);
}

static bool append_end(SeamCapture *capture, const SeamTracked *tracked, int64_t copy, GError **error) {
    return seam_journal_append(capture,
                               &(SeamRecord){SEAM_RECORD_COPY_END, tracked->memory->shared, .ended_copy = copy}, error);
}

bool seam_copies_void(SeamCapture *capture, SeamTracked *tracked, GError **error) {
    if (!tracked->memory->open_copy)
        return true;
    seam_tracked_want(tracked, json_deep_copy(wish_of(tracked)));
    close_copy(capture, tracked);
    return append_end(capture, tracked, 0, error);
}

static void start_job(SeamCapture *capture, SeamTracked *tracked) {
    const SeamTableMemory *memory = tracked->memory;
    g_autoptr(SeamCopy) copy = seam_copy_from_json(json_object_get(memory->open_copy, "copy"));
    SeamCopyOrder order = {.source = memory->source,
                           .shared = memory->shared,
                           .copy = copy,
                           .row_bytes = seam_json_integer(memory->open_copy, "row_bytes"),
                           .part = seam_json_string(wish_of(tracked), "part"),
                           .resume = seam_json_string(memory->open_copy, "resume"),
                           .progress = json_object_get(memory->open_copy, "progress")};
    tracked->job = seam_copier_start(capture->copier, &order);
    capture->open_copies++;
}

/* ---- Collecting chunks */

typedef struct {
    SeamCapture *capture;
    SeamTracked *tracked;
} Collecting;

static bool append_chunk(void *context, const SeamChunk *chunk, GError **error) {
    const Collecting *collecting = context;
    const SeamTableMemory *memory = collecting->tracked->memory;
    json_object_set_new(memory->open_copy, "rows",
                        json_integer(seam_json_integer(memory->open_copy, "rows") + chunk->rows));
    seam_journal_date(collecting->capture, 0, seam_json_string(memory->open_copy, "position"));
    return seam_journal_append(collecting->capture,
                               &(SeamRecord){SEAM_RECORD_COPY_CHUNK, memory->shared, .chunk = *chunk}, error);
}

static bool can_resume(const SeamTracked *tracked) {
    const json_t *open = tracked->memory->open_copy;
    return json_object_get(open, "progress") || seam_json_integer(open, "rows") == 0;
}

static bool collect(SeamCapture *capture, SeamTracked *tracked, GError **error) {
    bool moved, read_failed;
    g_autoptr(GError) failure = NULL;
    if (!seam_copy_job_collect(tracked->job, append_chunk, &(Collecting){capture, tracked}, &moved,
                               &tracked->job_finished, &read_failed, &failure) &&
        (!read_failed || seam_stopped(capture->setup->stop))) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return false;
    }
    if (moved) {
        json_t *progress = seam_copy_job_progress(tracked->job);
        if (progress)
            json_object_set_new(tracked->memory->open_copy, "progress", progress);
        seam_tracked_changed(tracked);
    }
    if (read_failed) {
        /* The copy stays open, to carry on after a pause. If the table has changed, the survey voids it first. */
        seam_copier_release(capture->copier, g_steal_pointer(&tracked->job));
        capture->open_copies--;
        capture->survey.relist = true;
        g_prefix_error(&failure, "could not copy: ");
        seam_tracked_fail(capture, tracked, g_steal_pointer(&failure));
    }
    /* Each chunk is a batch's worth, so destinations may commit after it. */
    return !moved || seam_journal_commit(capture, error);
}

bool seam_copies_collect(SeamCapture *capture, GError **error) {
    for (guint i = 0; i < capture->tables->len && capture->open_copies > 0; i++) {
        SeamTracked *tracked = capture->tables->pdata[i];
        if (tracked->job && !tracked->job_finished && !collect(capture, tracked, error))
            return false;
    }
    return true;
}

/* ---- What is due */

static bool is_paused(const SeamCapture *capture, const SeamTracked *tracked) {
    return seam_state_paused(capture->setup->state, capture->name, NULL, tracked->memory->id);
}

static bool has_given_up(const SeamCapture *capture, const SeamTracked *tracked) {
    return capture->setup->once && tracked->failures >= TRIES_IN_ONE_RUN;
}

static bool schedule_due(const SeamCapture *capture, const SeamTracked *tracked) {
    int64_t next = seam_tracked_next_sync(tracked);
    bool early = capture->setup->once && !capture->setup->only_due;
    return next && (early || next <= g_get_real_time()) && !(capture->setup->once && tracked->ran_once);
}

/* Whether it has a copy to begin or to carry on with, now or after a pause. */
static bool has_work(const SeamCapture *capture, const SeamTracked *tracked) {
    const SeamTableMemory *memory = tracked->memory;
    if (!memory->active || tracked->job || has_given_up(capture, tracked))
        return false;
    bool work = memory->open_copy || json_array_size(memory->wanted) > 0 || schedule_due(capture, tracked);
    return work && !is_paused(capture, tracked);
}

static bool may_start(const SeamCapture *capture, const SeamTracked *tracked) {
    return has_work(capture, tracked) && tracked->retry_at <= g_get_monotonic_time();
}

bool seam_copies_waiting(const SeamCapture *capture) {
    for (guint i = 0; i < capture->tables->len; i++)
        if (has_work(capture, capture->tables->pdata[i]))
            return true;
    return capture->open_copies > 0;
}

static bool is_met(const SeamCapture *capture, const SeamRequest *request) {
    for (guint i = 0; i < capture->met_requests->len; i++)
        if (g_array_index(capture->met_requests, int64_t, i) == request->id)
            return true;
    return false;
}

static SeamTracked *subject_of(const SeamCapture *capture, const SeamRequest *request) {
    bool known = request->table >= 1 && request->table <= (int)capture->tables->len;
    SeamTracked *tracked = known ? seam_capture_tracked(capture, request->table) : NULL;
    return tracked && tracked->memory->active ? tracked : NULL;
}

bool seam_copies_due(SeamCapture *capture, bool *due, GError **error) {
    g_autoptr(GPtrArray) requests = seam_state_requests(capture->setup->state, capture->name, error);
    if (!requests)
        return false;
    *due = requests->len > capture->met_requests->len;
    for (guint i = 0; i < capture->tables->len && !*due; i++) {
        const SeamTracked *tracked = capture->tables->pdata[i];
        *due = tracked->job_finished || may_start(capture, tracked);
    }
    return true;
}

static json_t *foreign_key_columns(const SeamTable *table) {
    json_t *ids = json_array();
    for (guint i = 0; i < table->references->len; i++)
        for (char **name = ((SeamReference *)table->references->pdata[i])->columns; *name; name++) {
            int index = seam_table_find_name(table, *name);
            if (index >= 0)
                json_array_append_new(ids, json_integer(table->columns[index].id));
        }
    return ids;
}

static json_t *wish_for(const SeamRequest *request, const SeamTable *table) {
    if (request->kind == SEAM_REQUEST_RECONCILE)
        return json_pack("{s:s, s:o}", "kind", "columns", "columns", foreign_key_columns(table));
    if (request->kind == SEAM_REQUEST_KEYS)
        return json_pack("{s:s, s:O}", "kind", "keys", "keys", request->keys);
    json_t *wish = json_pack("{s:s, s:b, s:b}", "kind", "whole", "reset", request->kind == SEAM_REQUEST_RESET, "sweep",
                             !request->destination || table->mode != SEAM_MODE_APPEND);
    if (request->destination)
        json_object_set_new(wish, "destinations", json_pack("[s]", request->destination));
    return wish;
}

static bool take_requests(SeamCapture *capture, GError **error) {
    g_autoptr(GPtrArray) requests = seam_state_requests(capture->setup->state, capture->name, error);
    for (guint i = 0; requests && i < requests->len; i++) {
        const SeamRequest *request = requests->pdata[i];
        if (request->id > capture->survey.last_request || is_met(capture, request))
            continue;
        g_array_append_val(capture->met_requests, request->id);
        capture->unsynced = true;
        SeamTracked *tracked = subject_of(capture, request);
        if (!tracked)
            continue;
        json_t *wish = wish_for(request, tracked->memory->shared);
        bool supersedes = seam_wish_covers_all(wish);
        seam_tracked_want(tracked, wish);
        if (supersedes && !seam_copies_void(capture, tracked, error))
            return false;
    }
    return requests != NULL;
}

static void take_schedule(SeamTracked *tracked) {
    const SeamTableMemory *memory = tracked->memory;
    const SeamSchedule *full = tracked->plan.full_sync;
    tracked->ran_once = true;
    if (memory->shared->mode == SEAM_MODE_FULL ||
        (full && seam_schedule_next(full, memory->full_sync_started) <= g_get_real_time())) {
        seam_tracked_want_whole(tracked);
        return;
    }
    seam_tracked_want(tracked, json_pack("{s:s}", "kind", "increment"));
    if (tracked->plan.capture_deletes)
        seam_tracked_want(tracked, json_pack("{s:s, s:[]}", "kind", "columns", "columns"));
}

/* ---- Beginning and ending */

static GArray *columns_with_key(const SeamTable *table, const json_t *wanted) {
    GArray *ids = g_array_new(false, false, sizeof(int));
    for (int i = 0; i < table->column_count; i++) {
        bool chosen = seam_table_is_key(table, i);
        for (size_t j = 0; j < json_array_size(wanted); j++)
            chosen = chosen || json_integer_value(json_array_get(wanted, j)) == table->columns[i].id;
        if (chosen)
            g_array_append_val(ids, table->columns[i].id);
    }
    return ids;
}

static SeamCopy *copy_for(const SeamTable *table, const json_t *wish) {
    SeamCopy *copy = g_new0(SeamCopy, 1);
    copy->table = table->id;
    copy->reset = seam_json_flag(wish, "reset");
    copy->all_rows = seam_json_flag(wish, "sweep") || seam_wish_is(wish, "columns");
    if (seam_wish_is(wish, "columns"))
        copy->columns = columns_with_key(table, json_object_get(wish, "columns"));
    copy->whole = seam_wish_is(wish, "whole");
    const json_t *destinations = json_object_get(wish, "destinations");
    if (destinations)
        copy->destinations = g_new0(char *, json_array_size(destinations) + 1);
    for (size_t i = 0; destinations && i < json_array_size(destinations); i++)
        copy->destinations[i] = g_strdup(json_string_value(json_array_get(destinations, i)));
    return copy;
}

/* Finds where an incremental read starts, and notes in `open` what the next one will go by. */
static bool bound_copy(SeamCapture *capture, const SeamTracked *tracked, const json_t *wish, SeamCopy *copy,
                       json_t *open, GError **error) {
    const SeamTableMemory *memory = tracked->memory;
    bool increment = seam_wish_is(wish, "increment");
    int index = tracked->plan.cursor ? seam_table_find_name(memory->source, tracked->plan.cursor) : -1;
    bool incremental = memory->shared->mode == SEAM_MODE_MERGE || memory->shared->mode == SEAM_MODE_APPEND;
    if (index < 0 || !incremental || !(increment || seam_wish_covers_all(wish)))
        return true;
    const SeamColumn *cursor = &memory->source->columns[index];
    bool carries_on = increment && seam_json_integer(memory->cursor, "column") == cursor->id;
    g_autoptr(json_t) known = carries_on ? json_deep_copy(json_object_get(memory->cursor, "memory")) : NULL;
    if (!capture->source->ops->bound_cursor(capture->source, memory->source, cursor, &known, &copy->since, error))
        return false;
    copy->cursor = cursor->id;
    json_object_set_new(open, "cursor", json_pack("{s:i, s:O*}", "column", cursor->id, "memory", known));
    return true;
}

static bool begin(SeamCapture *capture, SeamTracked *tracked, GError **error) {
    SeamTableMemory *memory = tracked->memory;
    g_autoptr(json_t) wish = seam_wanted_take(memory->wanted);
    g_autoptr(SeamCopy) copy = copy_for(memory->shared, wish);
    copy->id = ++capture->sequence;
    copy->keys = json_incref(json_object_get(wish, "keys"));
    bool followed = seam_tracked_followed(tracked);
    g_autoptr(json_t) open = json_pack(
        "{s:O, s:s*, s:s*, s:I, s:I, s:I}", "wish", wish, "resume",
        followed ? seam_buffer_string(&capture->resume) : NULL, "position",
        followed ? capture->survey.mark.position : NULL, "started", (json_int_t)g_get_real_time(), "estimated_rows",
        (json_int_t)(copy->whole || copy->columns ? tracked->estimated_rows : 0), "row_bytes",
        (json_int_t)(tracked->estimated_rows > 0 ? tracked->estimated_bytes / tracked->estimated_rows : 0));
    GError *failure = NULL;
    if (!bound_copy(capture, tracked, wish, copy, open, &failure)) {
        seam_tracked_want(tracked, g_steal_pointer(&wish));
        seam_tracked_fail(capture, tracked, failure);
        return seam_keep_going(capture->setup->stop, error);
    }
    json_object_set_new(open, "copy", seam_copy_to_json(copy));
    memory->open_copy = g_steal_pointer(&open);
    seam_tracked_changed(tracked);
    start_job(capture, tracked);
    return seam_journal_append(capture, &(SeamRecord){SEAM_RECORD_COPY_BEGIN, memory->shared, .copy = copy}, error);
}

/* The donor's definition comes first, so that a destination which has not met it since it started knows it. */
bool seam_copies_inherit(SeamCapture *capture, const SeamTracked *heir, const SeamTracked *donor, GError **error) {
    g_autofree char *title = seam_tracked_title(capture, heir);
    seam_log_info("%s: \"%s\" has taken its place at the source", title, donor->memory->shared->name);
    SeamCopy copy = {.id = ++capture->sequence,
                     .table = heir->memory->id,
                     .whole = true,
                     .all_rows = true,
                     .from_table = donor->memory->id};
    return seam_journal_append(capture, &(SeamRecord){SEAM_RECORD_TABLE, donor->memory->shared}, error) &&
           seam_journal_append(capture, &(SeamRecord){SEAM_RECORD_COPY_BEGIN, heir->memory->shared, .copy = &copy},
                               error);
}

static bool end(SeamCapture *capture, SeamTracked *tracked, GError **error) {
    SeamTableMemory *memory = tracked->memory;
    g_autoptr(json_t) open = json_incref(memory->open_copy);
    const json_t *wish = wish_of(tracked);
    int64_t started = seam_json_integer(open, "started");
    memory->synced = g_get_real_time();
    if (seam_wish_covers_all(wish)) {
        memory->full_sync_started = started;
        g_clear_pointer(&memory->needs_resync, g_free);
    }
    if (seam_wish_covers_all(wish) || seam_wish_is(wish, "increment")) {
        memory->sync_started = started;
        json_decref(memory->cursor);
        memory->cursor = json_incref(json_object_get(open, "cursor"));
        tracked->ran_once = tracked->ran_once || started >= capture->started;
    }
    if (seam_wish_is(wish, "whole")) {
        g_autofree char *title = seam_tracked_title(capture, tracked);
        seam_log_info("%s: read %s in %.1f s", title, seam_format_rows(seam_json_integer(open, "rows")).text,
                      (double)(memory->synced - started) / G_TIME_SPAN_SECOND);
    }
    close_copy(capture, tracked);
    seam_tracked_fail(capture, tracked, NULL);
    /* Repairs that everyday traffic asks for take at most a tenth of the source's time, and merge while they wait. */
    if (seam_wish_is(wish, "columns") && seam_tracked_followed(tracked) && !capture->setup->once)
        tracked->retry_at =
            g_get_monotonic_time() + MAX(REPAIR_PAUSE_SECONDS * G_TIME_SPAN_SECOND, 10 * (memory->synced - started));
    seam_journal_date(capture, capture->survey.mark.time, capture->survey.mark.position);
    return append_end(capture, tracked, seam_json_integer(json_object_get(open, "copy"), "id"), error) &&
           seam_journal_commit(capture, error);
}

static bool start(SeamCapture *capture, SeamTracked *tracked, GError **error) {
    SeamTableMemory *memory = tracked->memory;
    if (memory->open_copy && can_resume(tracked)) {
        start_job(capture, tracked);
        return true;
    }
    if (!seam_copies_void(capture, tracked, error))
        return false;
    if (json_array_size(memory->wanted) == 0)
        take_schedule(tracked);
    return begin(capture, tracked, error);
}

/* Beginnings come first: they share one commit with the definitions before them, so no destination meets a new table
 * without its copy, and asks for another. */
bool seam_copies_advance(SeamCapture *capture, GError **error) {
    if (!take_requests(capture, error))
        return false;
    for (guint i = 0; i < capture->tables->len; i++) {
        SeamTracked *tracked = capture->tables->pdata[i];
        if (!tracked->touched && may_start(capture, tracked) && !start(capture, tracked, error))
            return false;
    }
    for (guint i = 0; i < capture->tables->len; i++) {
        SeamTracked *tracked = capture->tables->pdata[i];
        if (tracked->closing && !tracked->touched && !end(capture, tracked, error))
            return false;
    }
    return true;
}
