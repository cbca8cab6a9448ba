#include <stdio.h>

#include "audit/line.h"
#include "base/spelling.h"
#include "cli/command.h"
#include "config/units.h"
#include "status/catalog.h"

enum { POLL_MILLISECONDS = 100 };

static char *since_text, *until_text;
static char **operation_lists;
static gboolean follow, json;

typedef struct {
    int64_t since, until;
    GPtrArray *operations; /* of seam_event_operations; empty: all */
} Filter;

typedef struct {
    const char *source;
    SeamWalk *walk;
} Feed;

static void feed_clear(void *feed) {
    seam_walk_free(((Feed *)feed)->walk);
}

static bool parse_time(const char *option, const char *text, int64_t *time, GError **error) {
    int64_t seconds = 0;
    if (!text)
        return true;
    if (seam_duration_parse(text, &seconds, NULL)) {
        *time = g_get_real_time() - MIN(seconds, INT32_MAX) * G_USEC_PER_SEC;
        return true;
    }
    /* A date may come alone, and a time without its seconds. */
    static const char midnight[] = "YYYY-MM-DDT00:00:00";
    size_t size = strlen(text);
    g_autofree char *whole = g_strconcat(text, size == 10 || size == 16 ? midnight + size : "", NULL);
    g_autoptr(GTimeZone) utc = g_time_zone_new_utc();
    g_autoptr(GDateTime) moment = g_date_time_new_from_iso8601(whole, utc);
    if (!moment)
        return seam_fail(error, SEAM_ERROR_USAGE,
                         "Give how long ago, such as 15m, or a time such as 2025-03-01T12:00:00Z.",
                         "%s \"%s\" is not a time", option, text);
    *time = g_date_time_to_unix(moment) * G_USEC_PER_SEC + g_date_time_get_microsecond(moment);
    return true;
}

static bool parse_operations(GPtrArray *chosen, GError **error) {
    g_autoptr(GPtrArray) known = g_ptr_array_new();
    for (const char *const *name = seam_event_operations; *name; name++)
        g_ptr_array_add(known, (char *)*name);
    g_autofree char *joined = operation_lists ? g_strjoinv(",", operation_lists) : g_strdup("");
    g_auto(GStrv) names = g_strsplit(joined, ",", -1);
    for (char **name = names; *name; name++) {
        guint index = 0;
        if (!g_ptr_array_find_with_equal_func(known, *name, g_str_equal, &index)) {
            g_autofree char *hint = seam_spelling_hint(*name, known);
            return seam_fail(error, SEAM_ERROR_USAGE, hint, "unknown operation \"%s\"", *name);
        }
        g_ptr_array_add(chosen, known->pdata[index]);
    }
    return true;
}

static bool add_feed(GArray *feeds, const SeamInvocation *call, const SeamSourceConfig *source, int table,
                     int64_t since, GError **error) {
    Feed feed = {source->endpoint.name, seam_walk_new(call->config, source->endpoint.name, error)};
    if (!feed.walk)
        return false;
    g_array_append_val(feeds, feed);
    return seam_walk_start(feed.walk, table, since, error);
}

static bool open_feeds(GArray *feeds, const SeamInvocation *call, int64_t since, GError **error) {
    const char *name = call->arguments[0];
    if (!name || seam_config_find_source(call->config, name)) {
        for (guint i = 0; (call->state || follow) && i < call->config->sources->len; i++) {
            const SeamSourceConfig *source = call->config->sources->pdata[i];
            if ((!name || g_str_equal(name, source->endpoint.name)) && !add_feed(feeds, call, source, 0, since, error))
                return false;
        }
        return true;
    }
    g_autoptr(GPtrArray) tables = seam_catalog_list(call->config, call->state, error);
    g_autoptr(GPtrArray) found = tables ? seam_catalog_find(call->config, tables, name, error) : NULL;
    for (guint i = 0; found && i < found->len; i++) {
        const SeamKnownTable *table = found->pdata[i];
        if (!add_feed(feeds, call, table->source, table->id, since, error))
            return false;
    }
    return found != NULL;
}

static bool passes(const Filter *filter, const SeamEvent *event) {
    const char *operation = seam_event_operation(event);
    return operation && event->transaction.time >= filter->since && event->transaction.time < filter->until &&
           (filter->operations->len == 0 || g_ptr_array_find(filter->operations, operation, NULL));
}

static bool is_wanted(const SeamInvocation *call) {
    return !ferror(stdout) && !seam_stopped(call->stop);
}

static bool print_to_head(const SeamInvocation *call, const Feed *feed, const Filter *filter, GError **error) {
    g_autoptr(GString) line = g_string_new(NULL);
    const SeamEvent *event = NULL;
    while (seam_walk_next(feed->walk, &event, error)) {
        if (!event || !is_wanted(call))
            return true;
        if (!passes(filter, event))
            continue;
        seam_show_event(g_string_truncate(line, 0), feed->source, event, json);
        fwrite(line->str, 1, line->len, stdout);
    }
    return false;
}

static bool tail(SeamInvocation *call, GError **error) {
    g_autoptr(GPtrArray) operations = g_ptr_array_new();
    g_autoptr(GArray) feeds = g_array_new(false, false, sizeof(Feed));
    g_array_set_clear_func(feeds, feed_clear);
    Filter filter = {follow ? g_get_real_time() - G_TIME_SPAN_MINUTE : 0, INT64_MAX, operations};
    if (!parse_time("--since", since_text, &filter.since, error) ||
        !parse_time("--until", until_text, &filter.until, error) || !parse_operations(operations, error) ||
        !open_feeds(feeds, call, filter.since, error))
        return false;
    do {
        for (guint i = 0; i < feeds->len; i++)
            if (!print_to_head(call, &g_array_index(feeds, Feed, i), &filter, error))
                return false;
        if (!since_text)
            filter.since = 0; /* what arrives from now on is new, whatever the source's clock says */
        fflush(stdout);
    } while (follow && is_wanted(call) && seam_sleep(call->stop, POLL_MILLISECONDS, NULL));
    return true;
}

const SeamCommand seam_command_tail = {
    .name = "tail",
    .usage = "[TABLE|SOURCE] [--since T] [--until T] [--op LIST] [--follow] [--json]",
    .summary = "show the changes in the stream",
    .description = "Prints the retained changes and copied rows, oldest first: commit time, position, transaction,\n"
                   "operation, table and values. T is how long ago, such as 15m, or a time, in UTC unless it says.\n"
                   "The operations are insert, update, delete, copy, truncate and schema.",
    .examples = "  seam tail shop.orders --since 1h\n"
                "  seam tail --op delete,truncate --since 2025-03-01 --until 2025-03-02\n"
                "  seam tail --follow --json",
    .options =
        (const GOptionEntry[]){
            {"since", 0, 0, G_OPTION_ARG_FILENAME, &since_text, "only from this time on", "T"},
            {"until", 0, 0, G_OPTION_ARG_FILENAME, &until_text, "only before this time", "T"},
            {"op", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &operation_lists, "only these operations", "LIST"},
            {"follow", 'f', 0, G_OPTION_ARG_NONE, &follow, "wait for more; without --since, start a minute ago", NULL},
            {"json", 0, 0, G_OPTION_ARG_NONE, &json, "one JSON object a line", NULL},
            {NULL},
        },
    .most_arguments = 1,
    .needs = SEAM_NEEDS_STATE_IF_ANY,
    .stoppable = true,
    .run = tail,
};
