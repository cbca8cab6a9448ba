/* A table as capture tracks it: look-ups, failures and reports. */
#include "base/log.h"
#include "capture/engine.h"
#include "capture/wanted.h"
#include "model/members.h"

SeamTracked *seam_tracked_add(SeamCapture *capture, SeamTableMemory *memory) {
    SeamTracked *tracked = g_new(SeamTracked, 1);
    *tracked = (SeamTracked){.memory = memory, .listed = memory->active};
    g_ptr_array_add(capture->tables, tracked);
    return tracked;
}

void seam_tracked_free(void *data) {
    SeamTracked *tracked = data;
    seam_table_memory_free(tracked->memory);
    if (tracked->planned)
        seam_table_plan_clear(&tracked->plan);
    g_clear_pointer(&tracked->veil, seam_veil_free);
    g_clear_error(&tracked->failure);
    g_free(tracked);
}

static char *label_of(const SeamTracked *tracked) {
    return seam_table_label(tracked->memory->shared ? tracked->memory->shared : tracked->memory->source);
}

char *seam_tracked_title(const SeamCapture *capture, const SeamTracked *tracked) {
    g_autofree char *label = label_of(tracked);
    return g_strdup_printf("%s.%s", capture->name, label);
}

void seam_tracked_fail(SeamCapture *capture, SeamTracked *tracked, GError *failure) {
    if (failure && (!tracked->failure || !g_str_equal(tracked->failure->message, failure->message))) {
        g_autofree char *title = seam_tracked_title(capture, tracked);
        g_autoptr(GError) named = g_error_copy(failure);
        g_prefix_error(&named, "%s: ", title);
        seam_log_error(named);
    }
    tracked->unreported = tracked->unreported || failure || tracked->failure;
    tracked->failures = failure ? tracked->failures + 1 : 0;
    tracked->retry_at =
        failure ? g_get_monotonic_time() + seam_backoff_milliseconds(tracked->failures) * G_TIME_SPAN_MILLISECOND : 0;
    g_clear_error(&tracked->failure);
    tracked->failure = failure;
}

void seam_tracked_want(SeamTracked *tracked, json_t *wish) {
    g_autoptr(json_t) before = json_deep_copy(tracked->memory->wanted);
    seam_wanted_add(tracked->memory->wanted, wish);
    if (!json_equal(before, tracked->memory->wanted))
        seam_tracked_changed(tracked);
}

bool seam_capture_wants_backlog(const SeamCapture *capture) {
    const GPtrArray *destinations = capture->setup->config->destinations;
    for (guint i = 0; i < destinations->len; i++)
        if (!seam_endpoint_wants_copy(destinations->pdata[i]))
            return true;
    return false;
}

void seam_tracked_want_first(const SeamCapture *capture, SeamTracked *tracked) {
    if (!capture->first_tables || !seam_tracked_followed(tracked) || !seam_capture_wants_backlog(capture)) {
        seam_tracked_want_whole(tracked);
        return;
    }
    const GPtrArray *destinations = capture->setup->config->destinations;
    for (guint i = 0; i < destinations->len; i++) {
        const SeamEndpoint *destination = destinations->pdata[i];
        if (seam_endpoint_wants_copy(destination))
            seam_tracked_want(tracked, json_pack("{s:s, s:b, s:[s]}", "kind", "whole", "sweep", true, "destinations",
                                                 destination->name));
    }
}

void seam_tracked_want_whole(SeamTracked *tracked) {
    bool sweep = tracked->memory->shared->mode != SEAM_MODE_APPEND;
    seam_tracked_want(tracked, json_pack("{s:s, s:b}", "kind", "whole", "sweep", sweep));
}

int64_t seam_tracked_next_sync(const SeamTracked *tracked) {
    const SeamTableMemory *memory = tracked->memory;
    if (!memory->active || !tracked->planned || memory->shared->mode == SEAM_MODE_CDC)
        return 0;
    int64_t next = seam_schedule_next(tracked->plan.schedule, memory->sync_started);
    const SeamSchedule *full = tracked->plan.full_sync;
    return full ? MIN(next, seam_schedule_next(full, memory->full_sync_started)) : next;
}

static json_t *table_report(const SeamTracked *tracked) {
    const SeamTableMemory *memory = tracked->memory;
    if (!tracked->listed && !(memory->dropped && memory->shared))
        return NULL;
    g_autofree char *label = label_of(tracked);
    bool fell_back = tracked->planned && tracked->plan.fell_back;
    SeamMode mode = tracked->planned ? tracked->plan.mode : memory->shared ? memory->shared->mode : SEAM_MODE_CDC;
    json_t *report = json_pack("{s:s, s:s, s:s*, s:s*, s:s*}", "name", label, "mode", seam_mode_name(mode), "obstacle",
                               fell_back ? memory->source->obstacle : NULL, "remedy",
                               fell_back ? memory->source->remedy : NULL, "needs_resync", memory->needs_resync);
    if (memory->source->in_default_schema)
        json_object_set_new(report, "default_schema", json_string(memory->source->schema));
    seam_json_put_integer(report, "estimated_rows", memory->source->estimated_rows);
    if (memory->dropped)
        json_object_set_new(report, "dropped", json_true());
    if (memory->open_copy) {
        json_object_set_new(report, "copying", json_true());
        seam_json_put_integer(report, "copied_rows", seam_json_integer(memory->open_copy, "rows"));
        seam_json_put_integer(report, "estimated_rows", seam_json_integer(memory->open_copy, "estimated_rows"));
        seam_json_put_integer(report, "copy_started", seam_json_integer(memory->open_copy, "started"));
    }
    seam_json_put_integer(report, "synced", memory->synced);
    seam_json_put_integer(report, "next_sync", seam_tracked_next_sync(tracked));
    return seam_report_failure(report, tracked->failure);
}

void seam_capture_report_tables(SeamCapture *capture) {
    for (guint i = 0; i < capture->tables->len; i++) {
        SeamTracked *tracked = capture->tables->pdata[i];
        if (tracked->unreported)
            seam_state_report(capture->setup->state, capture->name, NULL, tracked->memory->id, table_report(tracked));
        tracked->unreported = false;
    }
}

/* ---- Look-ups for log readers */

void seam_capture_tables_moved(SeamCapture *capture) {
    g_clear_pointer(&capture->lookup, g_hash_table_unref);
    capture->generation++;
}

uint64_t seam_capture_generation(const SeamCapture *capture) {
    return capture->generation;
}

static char *name_key(const char *schema, const char *name) {
    return g_strdup_printf("%zu %s%s", strlen(schema), schema, name);
}

static char *origin_key(const char *origin) {
    return g_strconcat("#", origin, NULL);
}

GPtrArray *seam_capture_tables(SeamCapture *capture) {
    GPtrArray *tables = seam_tables_new();
    for (guint i = 0; i < capture->tables->len; i++) {
        const SeamTracked *tracked = capture->tables->pdata[i];
        if (seam_tracked_followed(tracked))
            g_ptr_array_add(tables, seam_table_ref(tracked->memory->source));
    }
    return tables;
}

/* Takes `key`. */
static const SeamTable *look_up(SeamCapture *capture, char *key) {
    g_autofree char *owned = key;
    if (!capture->lookup) {
        capture->lookup = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
        g_autoptr(GPtrArray) tables = seam_capture_tables(capture);
        for (guint i = 0; i < tables->len; i++) {
            SeamTable *table = tables->pdata[i];
            g_hash_table_insert(capture->lookup, name_key(table->schema, table->name), table);
            if (table->origin)
                g_hash_table_insert(capture->lookup, origin_key(table->origin), table);
        }
    }
    return g_hash_table_lookup(capture->lookup, owned);
}

const SeamTable *seam_capture_find_origin(SeamCapture *capture, const char *origin) {
    return look_up(capture, origin_key(origin));
}

const SeamTable *seam_capture_find_name(SeamCapture *capture, const char *schema, const char *name) {
    return look_up(capture, name_key(schema, name));
}
