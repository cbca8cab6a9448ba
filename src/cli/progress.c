#include "cli/progress.h"

#include <unistd.h>

#include "base/format.h"
#include "base/log.h"
#include "base/stop.h"

enum { BAR_EVERY_MS = 100, IDLE_EVERY_MS = 200, SAMPLE_EVERY_MS = 2000, LOG_EVERY_SECONDS = 10, BAR_WIDTH = 16 };

/* The copies that have been under way since none was. Finished ones still count, so the bar does not fall back. */
typedef struct {
    json_t *copies; /* by subject: [rows, expected rows] */
    int64_t since, first_rows;
    int64_t rows, rate; /* rows are reported in chunks, so the rate is taken when they move */
    int active;         /* in the latest sample, */
    char *label;        /* and one of those */
} Wave;

struct SeamProgressWatch {
    const SeamConfig *config;
    SeamState *state;
    SeamStop stop;
    GThread *thread;
    Wave reading, loading;
    int64_t logged;
};

static void note_copy(Wave *wave, const char *subject, const json_t *report, json_int_t rows, json_int_t expected,
                      const char *label) {
    const json_t *earlier = json_object_get(wave->copies, subject);
    if (seam_json_flag(report, "copying")) {
        expected = MAX(expected, json_integer_value(json_array_get(earlier, 1)));
        json_object_set_new(wave->copies, subject, json_pack("[I, I]", rows, expected));
        if (wave->active++ == 0)
            wave->label = g_strdup(label);
    } else if (earlier) {
        rows = MAX(rows, json_integer_value(json_array_get(earlier, 0)));
        json_object_set_new(wave->copies, subject, json_pack("[I, I]", rows, rows));
    }
}

static void sample_source(SeamProgressWatch *watch, const char *source) {
    g_autoptr(json_t) reports = seam_state_reports(watch->state, source, NULL);
    g_autoptr(GHashTable) captured = g_hash_table_new(NULL, NULL); /* capture's reports come first */
    for (size_t i = 0; i < json_array_size(reports); i++) {
        const json_t *entry = json_array_get(reports, i);
        json_t *report = json_object_get(entry, "report");
        const char *destination = seam_json_string(entry, "destination");
        int id = (int)seam_json_integer(entry, "table");
        if (!destination)
            g_hash_table_insert(captured, GINT_TO_POINTER(id), report);
        const json_t *table = g_hash_table_lookup(captured, GINT_TO_POINTER(id));
        const char *name = seam_json_string(table, "name");
        if (!name || seam_json_string(report, "error") || seam_state_paused(watch->state, source, NULL, id))
            continue;
        g_autofree char *subject = g_strdup_printf("%s/%s/%d", source, destination ? destination : "", id);
        json_int_t copied = seam_json_integer(table, "copied_rows");
        json_int_t estimate = seam_json_integer(table, "estimated_rows");
        if (!destination)
            note_copy(&watch->reading, subject, report, copied, estimate, name);
        else if (seam_config_find_destination(watch->config, destination) &&
                 !seam_state_paused(watch->state, NULL, destination, 0))
            note_copy(&watch->loading, subject, report, seam_json_integer(report, "loaded_rows"), MAX(copied, estimate),
                      name);
    }
}

static void append_bar(GString *line, int percent) {
    g_string_append(line, " [");
    for (int i = 0; i < BAR_WIDTH; i++)
        g_string_append_c(line, i < percent * BAR_WIDTH / 100 ? '#' : '-');
    g_string_append_c(line, ']');
}

/* Brings the rows and the rate up to date, and returns how many rows are expected in all. */
static int64_t add_up(Wave *wave) {
    int64_t rows = 0, expected = 0, now = g_get_monotonic_time();
    const char *subject = NULL;
    json_t *copy = NULL;
    json_object_foreach (wave->copies, subject, copy) {
        json_int_t done = json_integer_value(json_array_get(copy, 0));
        json_int_t estimate = json_integer_value(json_array_get(copy, 1));
        rows += done;
        expected += MAX(done, estimate);
    }
    if (!wave->since) { /* what an earlier run copied is no part of the rate */
        wave->since = now;
        wave->first_rows = rows;
        wave->rate = 0;
    } else if (rows != wave->rows && now > wave->since) {
        wave->rate = (rows - wave->first_rows) * G_USEC_PER_SEC / (now - wave->since);
    }
    wave->rows = rows;
    return expected;
}

/* NULL, and the wave is over, if nothing is under way. */
static char *describe(Wave *wave, const char *verb, bool with_bar) {
    if (wave->active == 0) {
        json_object_clear(wave->copies);
        wave->since = 0;
        return NULL;
    }
    int64_t expected = add_up(wave), left = expected - wave->rows;
    GString *line = g_string_new(verb);
    if (wave->active == 1)
        g_string_append_printf(line, " %s", wave->label);
    else
        g_string_append_printf(line, " %d tables", wave->active);
    int percent = left > 0 ? (int)(100 * wave->rows / expected) : 0;
    if (with_bar && left > 0)
        append_bar(line, percent);
    else
        g_string_append_c(line, ':');
    if (left > 0)
        g_string_append_printf(line, " %d%%,", percent);
    g_string_append_printf(line, " %s rows", seam_format_count(wave->rows).text);
    if (wave->rate > 0)
        g_string_append_printf(line, ", %s/s", seam_format_count(wave->rate).text);
    if (wave->rate > 0 && left > 0)
        g_string_append_printf(line, ", %s left", seam_format_duration(left / wave->rate + 1).text);
    return g_string_free(line, false);
}

static void begin_sample(Wave *wave) {
    wave->active = 0;
    g_clear_pointer(&wave->label, g_free);
}

static char *sample(SeamProgressWatch *watch, bool with_bar) {
    begin_sample(&watch->reading);
    begin_sample(&watch->loading);
    for (guint i = 0; i < watch->config->sources->len; i++) {
        const SeamSourceConfig *source = watch->config->sources->pdata[i];
        if (!seam_state_paused(watch->state, source->endpoint.name, NULL, 0))
            sample_source(watch, source->endpoint.name);
    }
    g_autofree char *reading = describe(&watch->reading, "copying", with_bar);
    g_autofree char *loading = describe(&watch->loading, "loading", with_bar);
    return g_strdup(reading ? reading : loading);
}

static void *follow(void *context) {
    SeamProgressWatch *watch = context;
    bool terminal = isatty(STDERR_FILENO);
    for (int pause = terminal ? BAR_EVERY_MS : SAMPLE_EVERY_MS; seam_sleep(&watch->stop, pause, NULL);) {
        g_autofree char *line = sample(watch, terminal);
        int64_t now = g_get_monotonic_time();
        if (terminal) {
            seam_log_progress(line);
            pause = line ? BAR_EVERY_MS : IDLE_EVERY_MS;
        } else if (!line) {
            watch->logged = now;
        } else if (now - watch->logged >= LOG_EVERY_SECONDS * G_TIME_SPAN_SECOND) {
            seam_log_info("%s", line);
            watch->logged = now;
        }
    }
    seam_log_progress(NULL);
    return NULL;
}

SeamProgressWatch *seam_progress_watch_new(const SeamConfig *config, SeamState *state) {
    SeamProgressWatch *watch = g_new(SeamProgressWatch, 1);
    *watch = (SeamProgressWatch){config, state, .reading.copies = json_object(), .loading.copies = json_object(),
                                 .logged = g_get_monotonic_time()};
    watch->thread = g_thread_new("progress", follow, watch);
    return watch;
}

void seam_progress_watch_free(SeamProgressWatch *watch) {
    seam_stop_request(&watch->stop);
    g_thread_join(watch->thread);
    json_decref(watch->reading.copies);
    json_decref(watch->loading.copies);
    g_free(watch->reading.label);
    g_free(watch->loading.label);
    g_free(watch);
}
