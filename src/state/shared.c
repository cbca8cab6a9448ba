/* The state on a broker's board, which every machine sees. */
#include "base/stop.h"
#include "broker/board.h"
#include "broker/seats.h"
#include "state/storage.h"

/* A process that was just killed keeps its seat until its session with the broker runs out. */
enum { FORMAT = 1, LOCK_ATTEMPTS = 24, LOCK_PAUSE_MS = 500 };

typedef struct {
    SeamState base;
    SeamBoard *board;
} Shared;

static SeamBoard *board_of(SeamState *state) {
    return ((Shared *)state)->board;
}

static char *key_of(const char *kind, const char *source, const char *destination, int table) {
    g_autofree char *subject = seam_state_subject(source, destination, table);
    return g_strconcat(kind, "/", subject, NULL);
}

static GPtrArray *list(SeamState *state, const char *kind, const char *source) {
    g_autofree char *prefix = g_strconcat(kind, "/", source, "/", NULL);
    return seam_board_list(board_of(state), prefix);
}

/* ---- Locks. Only standing runs take seats; anything else makes sure that there is no such run. */

static bool lock(SeamState *state, const char *source, const char *destination, GError **error) {
    for (int attempt = 0; attempt < LOCK_ATTEMPTS; attempt++) {
        bool taken = false;
        if (!seam_seats_are_taken(seam_board_broker(board_of(state)), source, destination, &taken, error))
            return false;
        if (!taken)
            return true;
        seam_sleep(NULL, LOCK_PAUSE_MS, NULL);
    }
    g_autofree char *work = seam_state_work(source, destination);
    return seam_fail(error, SEAM_ERROR_PERMANENT, "Stop it first, or follow its work with: seam status",
                     "another seam is already running and %s", work);
}

static bool is_locked(SeamState *state, const char *source, const char *destination) {
    bool taken = false;
    return seam_seats_are_taken(seam_board_broker(board_of(state)), source, destination, &taken, NULL) && taken;
}

/* ---- Reports */

static void report(SeamState *state, const char *source, const char *destination, int table, const char *text) {
    g_autofree char *key = key_of("report", source, destination, table);
    seam_board_set_soon(board_of(state), key, text);
}

static int compare_reports(const void *a, const void *b) {
    const json_t *first = *(json_t *const *)a, *second = *(json_t *const *)b;
    int order = g_strcmp0(seam_json_string(first, "destination"), seam_json_string(second, "destination"));
    return order ? order : (int)(seam_json_integer(first, "table") - seam_json_integer(second, "table"));
}

static bool is_worse(const json_t *report, const json_t *other) {
    if (json_object_get(report, "error") || json_object_get(other, "error"))
        return json_object_get(report, "error") != NULL;
    json_int_t ahead = seam_json_integer(report, "offset") - seam_json_integer(other, "offset");
    /* A partition whose tables are quiet has an old time without being behind. */
    return ahead ? ahead < 0 : seam_json_integer(report, "commit_time") > seam_json_integer(other, "commit_time");
}

/* Takes `entry`. The reports of a destination's partitions come one after another, and become one. */
static void add_report(json_t *all, json_t *entry) {
    json_t *last = json_array_get(all, json_array_size(all) - 1);
    if (seam_json_integer(entry, "table") < 0)
        json_object_set_new(entry, "table", json_integer(0));
    if (!last || compare_reports(&last, &entry) != 0) {
        json_array_append_new(all, entry);
        return;
    }
    if (is_worse(json_object_get(entry, "report"), json_object_get(last, "report")))
        json_object_update(last, entry);
    json_decref(entry);
}

static json_t *reports(SeamState *state, const char *source, G_GNUC_UNUSED GError **error) {
    g_autoptr(GPtrArray) posts = list(state, "report", source);
    g_autoptr(GPtrArray) entries = g_ptr_array_new();
    for (guint i = 0; i < posts->len; i++) {
        const SeamPost *post = posts->pdata[i];
        g_auto(GStrv) parts = g_strsplit(post->name, "/", 2);
        if (g_strv_length(parts) == 2)
            g_ptr_array_add(entries, json_pack("{s:s?, s:I, s:o?}", "destination", *parts[0] ? parts[0] : NULL, "table",
                                               (json_int_t)g_ascii_strtoll(parts[1], NULL, 10), "report",
                                               json_loads(post->text, JSON_ALLOW_NUL, NULL)));
    }
    g_ptr_array_sort(entries, compare_reports);
    json_t *all = json_array();
    for (guint i = 0; i < entries->len; i++)
        add_report(all, entries->pdata[i]);
    return all;
}

/* The broker's retention waits for nobody, so this only says where a destination without a checkpoint starts. */
static bool consumer(SeamState *state, const char *source, const char *destination, int64_t first_offset,
                     SeamConsumer *found, GError **error) {
    g_autofree char *key = key_of("consumer", source, destination, 0);
    g_autofree char *text = seam_board_get(board_of(state), key);
    int64_t offset = text ? g_ascii_strtoll(text, NULL, 10) : first_offset;
    *found = (SeamConsumer){offset, offset};
    g_autofree char *first = g_strdup_printf("%" G_GINT64_FORMAT, first_offset);
    return text || seam_board_set(board_of(state), key, first, error);
}

static bool set_consumer(SeamState *state, const char *source, const char *destination, const SeamConsumer *reached,
                         G_GNUC_UNUSED GError **error) {
    g_autofree char *key = key_of("consumer", source, destination, 0);
    g_autofree char *text = g_strdup_printf("%" G_GINT64_FORMAT, reached->applied);
    seam_board_set_soon(board_of(state), key, text);
    return true;
}

/* ---- Requests. Each has a key of its own, so that a late removal cannot hit a newer one; its id is its offset. */

static bool request(SeamState *state, const char *source, const SeamRequest *wanted, GError **error) {
    g_autoptr(json_t) json = json_pack("{s:i, s:i, s:s*, s:O*}", "kind", wanted->kind, "table", wanted->table,
                                       "destination", wanted->destination, "keys", wanted->keys);
    g_autofree char *text = json_dumps(json, JSON_COMPACT);
    g_autoptr(GPtrArray) posts = list(state, "request", source);
    for (guint i = 0; i < posts->len; i++)
        if (g_str_equal(((const SeamPost *)posts->pdata[i])->text, text))
            return true;
    g_autofree char *unique = g_uuid_string_random();
    g_autofree char *key = g_strconcat("request/", source, "/", unique, NULL);
    return seam_board_set(board_of(state), key, text, error);
}

static int compare_requests(const void *a, const void *b) {
    int64_t first = (*(SeamRequest *const *)a)->id, second = (*(SeamRequest *const *)b)->id;
    return (first > second) - (first < second);
}

static GPtrArray *requests(SeamState *state, const char *source, G_GNUC_UNUSED GError **error) {
    g_autoptr(GPtrArray) posts = list(state, "request", source);
    GPtrArray *all = g_ptr_array_new_with_free_func(seam_request_free);
    for (guint i = 0; i < posts->len; i++) {
        const SeamPost *post = posts->pdata[i];
        g_autoptr(json_t) json = json_loads(post->text, JSON_ALLOW_NUL, NULL);
        SeamRequest found = {post->offset, (SeamRequestKind)seam_json_integer(json, "kind"),
                             (int)seam_json_integer(json, "table"), g_strdup(seam_json_string(json, "destination")),
                             json_incref(json_object_get(json, "keys"))};
        g_ptr_array_add(all, g_memdup2(&found, sizeof found));
    }
    g_ptr_array_sort(all, compare_requests);
    return all;
}

static bool remove_request(SeamState *state, int64_t id, GError **error) {
    g_autoptr(GPtrArray) posts = seam_board_list(board_of(state), "request/");
    for (guint i = 0; i < posts->len; i++) {
        const SeamPost *post = posts->pdata[i];
        if (post->offset != id)
            continue;
        g_autofree char *key = g_strconcat("request/", post->name, NULL);
        /* Whoever waits for it to go then looks at the reports. */
        return seam_board_flush(board_of(state), error) && seam_board_set(board_of(state), key, NULL, error);
    }
    return true;
}

/* ---- Pauses */

static bool set_paused(SeamState *state, const char *source, const char *destination, int table, bool pause,
                       GError **error) {
    g_autofree char *key = key_of("pause", source, destination, table);
    return seam_board_set(board_of(state), key, pause ? "paused" : NULL, error);
}

static bool paused(SeamState *state, const char *source, const char *destination, int table) {
    if (table == SEAM_ANY_TABLE) {
        g_autoptr(GPtrArray) posts = list(state, "pause", source);
        return posts->len > 1 || (posts->len == 1 && !g_str_equal(((const SeamPost *)posts->pdata[0])->name, "/0"));
    }
    g_autofree char *key = key_of("pause", source, destination, table);
    g_autofree char *text = seam_board_get(board_of(state), key);
    return text != NULL;
}

/* ---- Opening */

static bool agree_on_number(SeamBoard *board, const char *prefix, int *number, GError **error) {
    g_autofree char *proposal = g_strdup_printf("%d", *number);
    g_autofree char *text = seam_board_agree(board, prefix, proposal, error);
    if (text)
        *number = (int)g_ascii_strtoll(text, NULL, 10);
    return text != NULL;
}

static bool check_format(SeamBoard *board, GError **error) {
    int format = FORMAT;
    return agree_on_number(board, "format/", &format, error) &&
           (format <= FORMAT ||
            seam_fail(error, SEAM_ERROR_PERMANENT, "Upgrade seam.",
                      "the stream has format %d, but this seam knows only format %d", format, FORMAT));
}

/* Another number would put tables under checkpoints that are not theirs. */
bool seam_state_check_partitions(SeamState *state, const SeamSourceConfig *source, bool runs, GError **error) {
    g_autofree char *prefix = g_strconcat("partitions/", source->endpoint.name, "/", NULL);
    int partitions = source->partitions;
    g_autoptr(GPtrArray) known = seam_board_list(board_of(state), prefix);
    if ((runs || known->len > 0) && !agree_on_number(board_of(state), prefix, &partitions, error))
        return false;
    return partitions == source->partitions ||
           seam_fail(error, SEAM_ERROR_USAGE,
                     "Set it back. To change it, stop seam, give stream.prefix a new value and run: seam run --adopt",
                     "source \"%s\" has \"partitions: %d\", but its stream was begun with %d", source->endpoint.name,
                     source->partitions, partitions);
}

static void close_shared(SeamState *state) {
    seam_board_close(board_of(state));
    g_free(state);
}

SeamState *seam_state_open_shared(const SeamConfig *config, GError **error) {
    static const SeamStateOps ops = {close_shared, lock,    is_locked, report,         reports,    consumer,
                                     set_consumer, request, requests,  remove_request, set_paused, paused};
    Shared shared = {{&ops}, seam_board_open(config->broker, error)};
    if (!shared.board)
        return NULL;
    g_autoptr(SeamState) state = g_memdup2(&shared, sizeof shared);
    g_autofree char *id = g_strdup_printf("%06x%06x", g_random_int() >> 8, g_random_int() >> 8);
    if (!check_format(shared.board, error) || !(state->id = seam_board_agree(shared.board, "id/", id, error)))
        return NULL;
    return g_steal_pointer(&state);
}
