#include "capture/copier.h"

#include "base/tuning.h"
#include "capture/privacy.h"
#include "model/text.h"

enum {
    CHUNK_BYTES = 32 << 20,
    FIRST_CHUNK_ROWS = 12500,
    MOST_CHUNK_ROWS = 100000,
    FEWEST_CHUNK_ROWS = 100,
    IDLE_CONNECTION_SECONDS = 5
};

typedef struct {
    char *after, *upto;
    bool claimed;
} Range;

typedef struct {
    char *name; /* NULL if no row was found */
    int64_t rows;
    Range *completes;
} Delivery;

/* The order is constant; all else is guarded by the copier's lock. */
struct SeamCopyJob {
    SeamCopier *copier;
    SeamTable *source, *shared;
    int64_t copy, chunk_rows;
    SeamSelection selection;
    SeamArena arena; /* holds what the selection points to */
    char *resume;
    SeamStop stop;

    bool settled, planning, planned;
    int splits;
    char *frontier;    /* where the next range starts */
    GPtrArray *ranges; /* planned and not yet collected */
    GQueue deliveries;
    GError *failure;
};

struct SeamCopier {
    SeamCopierSetup setup;
    SeamStop stop;
    GMutex lock;
    GCond changed;
    GQueue jobs;
    GPtrArray *threads;
    bool held;
};

static void range_free(void *data) {
    Range *range = data;
    g_free(range->after);
    g_free(range->upto);
    g_free(range);
}

static Range *add_range(SeamCopyJob *job, const char *after, const char *upto) {
    Range *range = g_new(Range, 1);
    *range = (Range){g_strdup(after), g_strdup(upto), false};
    g_ptr_array_add(job->ranges, range);
    return range;
}

static void delivery_free(void *data) {
    g_free(((Delivery *)data)->name);
    g_free(data);
}

static void job_clear(void *data) {
    SeamCopyJob *job = data;
    seam_table_unref(job->source);
    seam_table_unref(job->shared);
    seam_arena_clear(&job->arena);
    g_free(job->resume);
    g_free(job->frontier);
    g_ptr_array_unref(job->ranges);
    g_queue_clear_full(&job->deliveries, delivery_free);
    g_clear_error(&job->failure);
}

static void job_unref(void *job) {
    g_atomic_rc_box_release_full(job, job_clear);
}

/* Anything else is read in one piece: without a key there are no ranges, and the other selections are small. */
static bool is_split(const SeamCopyJob *job) {
    return job->source->key_count > 0 && !job->selection.keys && !job->selection.since;
}

static int64_t rows_per_chunk(int64_t row_bytes) {
    int64_t rows = CHUNK_BYTES / MAX(row_bytes, 1);
    return seam_tuning("SEAM_CHUNK_ROWS", CLAMP(rows, FEWEST_CHUNK_ROWS, MOST_CHUNK_ROWS));
}

/* ---- Reading, on the workers */

typedef struct {
    SeamCopyJob *job;
    SeamVeil *veil;
    SeamChunkWriter *writer;
    int64_t rows;
} Reading;

static bool deliver(Reading *reading, Range *completes, GError **error) {
    g_autoptr(SeamChunkWriter) writer = g_steal_pointer(&reading->writer);
    char *name = writer ? seam_chunk_finish(writer, error) : NULL;
    if (writer && !name)
        return false;
    Delivery *delivery = g_new(Delivery, 1);
    *delivery = (Delivery){name, reading->rows, completes};
    reading->rows = 0;
    SeamCopier *copier = reading->job->copier;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&copier->lock);
    g_queue_push_tail(&reading->job->deliveries, delivery);
    seam_wake_all();
    while (!completes && copier->held && !seam_stopped(&reading->job->stop))
        g_cond_wait(&copier->changed, &copier->lock);
    return true;
}

static bool take_row(void *context, const SeamValue *row, GError **error) {
    Reading *reading = context;
    SeamCopyJob *job = reading->job;
    if (!seam_keep_going(&job->stop, error))
        return false;
    if (!reading->writer)
        reading->writer = seam_chunk_writer_new(job->copier->setup.stream, job->shared, job->copy, error);
    if (!reading->writer || !seam_chunk_append(reading->writer, seam_veil_row(reading->veil, row), error))
        return false;
    reading->rows++;
    /* A range stays one chunk, so that it is either delivered whole or read again. */
    return is_split(job) || seam_chunk_size(reading->writer) < CHUNK_BYTES || deliver(reading, NULL, error);
}

static bool read_range(SeamCopyJob *job, SeamSource *source, Range *range, GError **error) {
    g_autoptr(SeamVeil) veil = seam_veil_new(job->source, job->shared, job->copier->setup.hash_key);
    Reading reading = {job, veil};
    SeamSelection selection = job->selection;
    selection.after = range->after;
    selection.upto = range->upto;
    bool ok = source->ops->read(source, &selection, take_row, &reading, error) && deliver(&reading, range, error);
    g_clear_pointer(&reading.writer, seam_chunk_writer_free);
    return ok;
}

/* Only the worker that set `planning` gets here, so it alone touches `settled` and `splits`, and changes `frontier`. */
static bool plan_range(SeamCopyJob *job, SeamSource *source, GError **error) {
    if (!job->settled && !source->ops->settle(source, job->source, job->resume, error))
        return false;
    SeamSelection selection = job->selection;
    selection.after = job->frontier;
    g_autofree char *upto = NULL;
    /* The first ranges are small, so that destinations have work early. */
    int64_t rows = MIN(job->chunk_rows, (int64_t)FIRST_CHUNK_ROWS << MIN(job->splits, 8));
    job->splits++;
    if (!job->planned && is_split(job) && !source->ops->split(source, &selection, rows, &upto, error))
        return false;

    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&job->copier->lock);
    if (!job->planned)
        add_range(job, job->frontier, upto);
    job->settled = true;
    job->planning = false;
    job->planned = !upto;
    g_free(job->frontier);
    job->frontier = g_steal_pointer(&upto);
    g_cond_broadcast(&job->copier->changed);
    return true;
}

/* Under the lock. Returns a referenced job, with a range to read or else with planning to do. */
static SeamCopyJob *claim_work(SeamCopier *copier, Range **range) {
    for (GList *link = copier->jobs.head; link && !copier->held; link = link->next) {
        SeamCopyJob *job = link->data;
        if (job->failure)
            continue;
        for (guint i = 0; job->settled && i < job->ranges->len; i++) {
            Range *candidate = job->ranges->pdata[i];
            if (!candidate->claimed) {
                candidate->claimed = true;
                *range = candidate;
                return g_atomic_rc_box_acquire(job);
            }
        }
        if (!job->planning && !(job->planned && job->settled)) {
            job->planning = true;
            return g_atomic_rc_box_acquire(job);
        }
    }
    return NULL;
}

/* Returns NULL once stopped, or when a connection has gone unused for long enough to close it. */
static SeamCopyJob *await_work(SeamCopier *copier, Range **range) {
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&copier->lock);
    int64_t end = g_get_monotonic_time() + IDLE_CONNECTION_SECONDS * G_TIME_SPAN_SECOND;
    while (!seam_stopped(&copier->stop)) {
        SeamCopyJob *job = claim_work(copier, range);
        if (job || !g_cond_wait_until(&copier->changed, &copier->lock, end))
            return job;
    }
    return NULL;
}

static void *work(void *data) {
    SeamCopier *copier = data;
    const SeamCopierSetup *setup = &copier->setup;
    g_autoptr(SeamSource) source = NULL;
    while (!seam_stopped(&copier->stop)) {
        Range *range = NULL;
        SeamCopyJob *job = await_work(copier, &range);
        if (!job) {
            g_clear_pointer(&source, seam_source_close);
            continue;
        }
        g_autoptr(GError) error = NULL;
        if (!source)
            source = setup->ops->open(setup->endpoint, setup->owner, &copier->stop, &error);
        if (!source || !(range ? read_range(job, source, range, &error) : plan_range(job, source, &error))) {
            g_clear_pointer(&source, seam_source_close);
            g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&copier->lock);
            if (!job->failure)
                job->failure = g_steal_pointer(&error);
            seam_wake_all();
        }
        job_unref(job);
    }
    return NULL;
}

/* ---- The capture thread's side */

SeamCopier *seam_copier_new(const SeamCopierSetup *setup) {
    SeamCopier *copier = g_new(SeamCopier, 1);
    *copier = (SeamCopier){.setup = *setup, .stop.parent = setup->stop, .threads = g_ptr_array_new()};
    g_mutex_init(&copier->lock);
    g_cond_init(&copier->changed);
    return copier;
}

void seam_copier_hold(SeamCopier *copier, bool held) {
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&copier->lock);
    if (copier->held != held || seam_stopped(&copier->stop))
        g_cond_broadcast(&copier->changed);
    copier->held = held;
}

void seam_copier_free(SeamCopier *copier) {
    seam_stop_request(&copier->stop);
    seam_copier_hold(copier, true);
    for (guint i = 0; i < copier->threads->len; i++)
        g_thread_join(copier->threads->pdata[i]);
    g_ptr_array_unref(copier->threads);
    g_queue_clear_full(&copier->jobs, job_unref);
    g_mutex_clear(&copier->lock);
    g_cond_clear(&copier->changed);
    g_free(copier);
}

static bool parse_kept(SeamCopyJob *job, const SeamColumn *column, const char *text, SeamValue *value) {
    return text && seam_value_parse(column, seam_arena_copy(&job->arena, seam_bytes_of(text)), &job->arena, value);
}

static bool select_keys(SeamCopyJob *job, const json_t *keys) {
    const SeamTable *table = job->source;
    SeamValue *values = seam_arena_take(&job->arena, json_array_size(keys) * table->key_count * sizeof(SeamValue));
    job->selection.keys = values;
    job->selection.key_count = (int)json_array_size(keys);
    for (size_t row = 0; row < json_array_size(keys); row++)
        if (!seam_key_parse(table, json_array_get(keys, row), &job->arena, values + row * table->key_count))
            return false;
    return true;
}

static bool select_rows(SeamCopyJob *job, const SeamCopyOrder *order) {
    const SeamTable *table = job->source;
    const SeamCopy *copy = order->copy;
    SeamSelection *selection = &job->selection;
    selection->table = table;
    if (order->part)
        selection->part = seam_arena_copy(&job->arena, (SeamBytes){order->part, strlen(order->part) + 1}).data;

    /* A blocked column is not even read, so it needs no grant. */
    bool *columns = seam_arena_take(&job->arena, table->column_count * sizeof(bool));
    for (int i = 0; i < table->column_count; i++)
        columns[i] = seam_table_find_id(job->shared, table->columns[i].id) >= 0 &&
                     seam_copy_has_column(copy, table->columns[i].id);
    selection->columns = columns;

    if (copy->since) {
        SeamValue *since = seam_arena_take(&job->arena, sizeof(SeamValue));
        selection->cursor = &table->columns[seam_table_find_id(table, copy->cursor)];
        selection->since = since;
        return parse_kept(job, selection->cursor, copy->since, since);
    }
    return !copy->keys || select_keys(job, copy->keys);
}

SeamCopyJob *seam_copier_start(SeamCopier *copier, const SeamCopyOrder *order) {
    SeamCopyJob *job = g_atomic_rc_box_new(SeamCopyJob);
    *job = (SeamCopyJob){.copier = copier,
                         .source = seam_table_ref(order->source),
                         .shared = seam_table_ref(order->shared),
                         .copy = order->copy->id,
                         .chunk_rows = rows_per_chunk(order->row_bytes),
                         .resume = g_strdup(order->resume),
                         .stop.parent = &copier->stop,
                         .settled = !order->resume,
                         .planned = seam_json_flag(order->progress, "planned"),
                         .frontier = g_strdup(seam_json_string(order->progress, "frontier")),
                         .ranges = g_ptr_array_new_with_free_func(range_free)};
    const json_t *ranges = json_object_get(order->progress, "ranges");
    for (size_t i = 0; i < json_array_size(ranges); i++) {
        const json_t *range = json_array_get(ranges, i);
        add_range(job, seam_json_string(range, "after"), seam_json_string(range, "upto"));
    }
    if (!select_rows(job, order))
        seam_fail(&job->failure, SEAM_ERROR_PERMANENT, "Run seam resync on the table.",
                  "a key or cursor value no longer fits its column");

    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&copier->lock);
    g_queue_push_tail(&copier->jobs, job);
    while ((int)copier->threads->len < copier->setup.workers)
        g_ptr_array_add(copier->threads, g_thread_new("copy", work, copier));
    g_cond_broadcast(&copier->changed);
    return job;
}

void seam_copier_release(SeamCopier *copier, SeamCopyJob *job) {
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&copier->lock);
    job->stop.requested = true;
    g_queue_remove(&copier->jobs, job);
    g_cond_broadcast(&copier->changed);
    job_unref(job);
}

bool seam_copy_job_collect(SeamCopyJob *job, SeamChunkFunc each, void *context, bool *moved, bool *finished,
                           bool *read_failed, GError **error) {
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&job->copier->lock);
    *moved = job->deliveries.length > 0;
    *finished = *read_failed = false;
    for (Delivery *delivery; (delivery = g_queue_pop_head(&job->deliveries));) {
        bool ok = !delivery->name || each(context, &(SeamChunk){job->copy, delivery->name, delivery->rows}, error);
        g_ptr_array_remove(job->ranges, delivery->completes);
        delivery_free(delivery);
        if (!ok)
            return false;
    }
    *finished = job->planned && job->ranges->len == 0;
    *read_failed = job->failure != NULL;
    if (job->failure)
        g_propagate_error(error, g_error_copy(job->failure));
    return !job->failure;
}

/* Bounds are clear values of the key, so those of a hashed key are never stored. */
json_t *seam_copy_job_progress(SeamCopyJob *job) {
    if (!is_split(job) || seam_table_has_hashed_key(job->shared))
        return NULL;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&job->copier->lock);
    json_t *ranges = json_array();
    for (guint i = 0; i < job->ranges->len; i++) {
        const Range *range = job->ranges->pdata[i];
        json_array_append_new(ranges, json_pack("{s:s*, s:s*}", "after", range->after, "upto", range->upto));
    }
    return json_pack("{s:b, s:s*, s:o}", "planned", job->planned, "frontier", job->frontier, "ranges", ranges);
}
