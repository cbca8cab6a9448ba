#include "status/status.h"

#include "status/catalog.h"

/* Where several apply, the later one is shown. */
typedef enum { COMPLETED, SCHEDULED, RUNNING, DELAYED, FAILED, PAUSED } Status;
static const char *const status_names[] = {"completed", "scheduled", "running", "delayed", "failed", "paused"};

/* What is known of one source. */
typedef struct {
    const SeamConfig *config;
    SeamState *state;
    const char *name;
    json_t *reports;       /* by report_key() */
    GHashTable *requested; /* ids of tables with a whole copy waiting */
    json_t *summary;       /* its entry under "sources" */
} Source;

static char *report_key(const char *destination, json_int_t table) {
    return g_strdup_printf("%s/%lld", destination ? destination : "", table);
}

static json_t *find_report(const Source *source, const char *destination, int table) {
    g_autofree char *key = report_key(destination, table);
    return json_object_get(source->reports, key);
}

static bool read_source(Source *source, GError **error) {
    if (!source->state)
        return true;
    g_autoptr(json_t) reports = seam_state_reports(source->state, source->name, error);
    g_autoptr(GPtrArray) requests = reports ? seam_state_requests(source->state, source->name, error) : NULL;
    if (!requests)
        return false;
    for (size_t i = 0; i < json_array_size(reports); i++) {
        const json_t *entry = json_array_get(reports, i);
        g_autofree char *key = report_key(seam_json_string(entry, "destination"), seam_json_integer(entry, "table"));
        json_object_set(source->reports, key, json_object_get(entry, "report"));
    }
    for (guint i = 0; i < requests->len; i++) {
        const SeamRequest *request = requests->pdata[i];
        if (request->kind == SEAM_REQUEST_RESYNC || request->kind == SEAM_REQUEST_RESET)
            g_hash_table_add(source->requested, GINT_TO_POINTER(request->table));
    }
    return true;
}

static json_t *time_json(const json_t *report, const char *member) {
    json_int_t time = seam_json_integer(report, member);
    g_autoptr(GDateTime) moment = time > 0 ? g_date_time_new_from_unix_utc(time / G_USEC_PER_SEC) : NULL;
    g_autofree char *text = moment ? g_date_time_format_iso8601(moment) : NULL;
    return text ? json_string(text) : json_null();
}

static json_t *error_json(const json_t *report) {
    if (!seam_json_string(report, "error"))
        return json_null();
    return json_pack("{s:s, s:s?, s:b}", "message", seam_json_string(report, "error"), "hint",
                     seam_json_string(report, "hint"), "transient", seam_json_flag(report, "transient"));
}

static bool has_error(const json_t *subject) {
    return json_is_object(json_object_get(subject, "error"));
}

/* What an entry's own error makes of `status`. */
static Status with_error(Status status, const json_t *subject) {
    if (!has_error(subject))
        return status;
    Status own = seam_json_flag(json_object_get(subject, "error"), "transient") ? DELAYED : FAILED;
    return MAX(status, own);
}

static bool is_paused(const Source *source, const char *name, const char *destination, int table) {
    return source->state && seam_state_paused(source->state, name, destination, table);
}

static bool is_running(const Source *source, const char *destination) {
    return source->state && seam_state_is_locked(source->state, source->name, destination);
}

static json_t *summarize_destination(const Source *source, const char *name) {
    const json_t *report = find_report(source, name, 0);
    json_int_t captured = seam_json_integer(find_report(source, NULL, 0), "commit_time");
    json_int_t applied = seam_json_integer(report, "commit_time");
    json_t *lag = captured && applied ? json_integer(MAX(captured - applied, 0) / G_USEC_PER_SEC) : json_null();
    return json_pack("{s:s, s:b, s:b, s:O?, s:o, s:o, s:o, s:o}", "name", name, "running", is_running(source, name),
                     "paused", is_paused(source, NULL, name, 0), "offset", json_object_get(report, "offset"),
                     "commit_time", time_json(report, "commit_time"), "applied_time", time_json(report, "applied_time"),
                     "lag_seconds", lag, "error", error_json(report));
}

static json_t *summarize_source(const Source *source) {
    json_t *destinations = json_array();
    for (guint i = 0; i < source->config->destinations->len; i++) {
        const SeamEndpoint *destination = source->config->destinations->pdata[i];
        json_array_append_new(destinations, summarize_destination(source, destination->name));
    }
    const json_t *report = find_report(source, NULL, 0);
    return json_pack("{s:s, s:b, s:b, s:s?, s:o, s:I, s:b, s:o, s:o}", "name", source->name, "running",
                     is_running(source, NULL), "paused", is_paused(source, source->name, NULL, 0), "position",
                     seam_json_string(report, "resume"), "commit_time", time_json(report, "commit_time"),
                     "stream_bytes", seam_json_integer(report, "stream_bytes"), "waiting_for_disk",
                     seam_json_flag(report, "waiting_for_disk"), "error", error_json(report), "destinations",
                     destinations);
}

/* Unfinished work is running if its process is, and otherwise waits for the next run. */
static Status activity(const json_t *process, bool unfinished) {
    if (!unfinished)
        return COMPLETED;
    return seam_json_flag(process, "running") ? RUNNING : SCHEDULED;
}

static Status capture_status(const Source *source, const SeamKnownTable *known, const json_t *table) {
    if (known->dropped)
        return COMPLETED;
    bool running = seam_json_flag(source->summary, "running");
    bool logged = g_strcmp0(seam_json_string(table, "mode"), seam_mode_name(SEAM_MODE_CDC)) == 0;
    Status status = activity(source->summary, seam_json_flag(known->report, "copying") || (logged && running));
    if (status == COMPLETED && (running || seam_json_flag(table, "copy_requested")))
        status = SCHEDULED;
    if (seam_json_flag(source->summary, "waiting_for_disk"))
        status = DELAYED;
    if (seam_json_flag(table, "needs_resync") && !seam_json_flag(table, "copy_requested"))
        status = FAILED;
    if (seam_json_flag(source->summary, "paused") || seam_json_flag(table, "paused"))
        return PAUSED;
    return with_error(with_error(status, source->summary), table);
}

static json_t *describe_mirror(const Source *source, const SeamKnownTable *known, const json_t *destination,
                               Status *status) {
    const char *name = seam_json_string(destination, "name");
    const json_t *report = find_report(source, name, known->id);
    bool loaded = seam_json_flag(report, "loaded"), copying = seam_json_flag(report, "copying");
    bool aside = seam_json_flag(report, "aside");
    json_t *mirror = json_pack("{s:s, s:b, s:b, s:b, s:I, s:I, s:I, s:o}", "name", name, "loaded", loaded, "aside",
                               aside, "copying", copying, "loaded_rows", seam_json_integer(report, "loaded_rows"),
                               "changes", seam_json_integer(report, "changes"), "altered_values",
                               seam_json_integer(report, "altered_values"), "error", error_json(report));
    if (seam_json_flag(report, "incomplete"))
        json_object_set_new(mirror, "incomplete", json_true());
    *status = COMPLETED;
    if (!known->dropped)
        *status = with_error(with_error(activity(destination, !loaded || copying || aside), destination), mirror);
    if (seam_json_flag(destination, "paused"))
        *status = PAUSED;
    json_object_set_new(mirror, "status", json_string(status_names[*status]));
    return mirror;
}

/* Adds what depends on the destinations. One that is paused holds the table up only if all are. */
static void add_mirrors(const Source *source, const SeamKnownTable *known, json_t *table) {
    Status status = capture_status(source, known, table);
    bool all_paused = !known->dropped, attention = seam_json_flag(table, "needs_resync") || has_error(table);
    json_int_t altered = 0;
    json_t *mirrors = json_array(), *destination = NULL;
    size_t index = 0;
    json_array_foreach (json_object_get(source->summary, "destinations"), index, destination) {
        Status own = COMPLETED;
        json_t *mirror = describe_mirror(source, known, destination, &own);
        json_array_append_new(mirrors, mirror);
        altered += seam_json_integer(mirror, "altered_values");
        if (own == PAUSED)
            continue;
        all_paused = false;
        attention = attention || has_error(mirror);
        status = MAX(status, own);
    }
    json_object_set_new(table, "status", json_string(status_names[all_paused ? PAUSED : status]));
    json_object_set_new(table, "needs_attention", json_boolean(attention && !known->dropped));
    json_object_set_new(table, "altered_values", json_integer(altered));
    json_object_set_new(table, "destinations", mirrors);
}

static json_t *describe_table(const Source *source, const SeamKnownTable *known) {
    const json_t *report = known->report;
    const char *reason = known->dropped ? NULL : seam_json_string(report, "needs_resync");
    json_t *copy =
        !seam_json_flag(report, "copying")
            ? json_null()
            : json_pack("{s:I, s:I, s:o}", "rows", seam_json_integer(report, "copied_rows"), "estimated_rows",
                        seam_json_integer(report, "estimated_rows"), "started", time_json(report, "copy_started"));
    json_t *table = json_pack(
        "{s:s, s:s, s:n, s:s?, s:s?, s:s?, s:b, s:s?, s:b, s:b, s:b, s:o, s:o, s:o, s:o}", "name", known->name,
        "source", source->name, "status", "mode", seam_json_string(report, "mode"), "obstacle",
        seam_json_string(report, "obstacle"), "remedy", seam_json_string(report, "remedy"), "needs_resync",
        reason != NULL, "resync_reason", reason, "copy_requested",
        g_hash_table_contains(source->requested, GINT_TO_POINTER(known->id)), "paused",
        is_paused(source, source->name, NULL, known->id), "dropped", known->dropped, "copy", copy, "synced",
        time_json(report, "synced"), "next_sync", time_json(report, "next_sync"), "error", error_json(report));
    add_mirrors(source, known, table);
    return table;
}

static bool source_needs_attention(const json_t *summary) {
    bool attention = has_error(summary) && !seam_json_flag(summary, "paused");
    const json_t *destinations = json_object_get(summary, "destinations");
    for (size_t i = 0; i < json_array_size(destinations); i++) {
        const json_t *destination = json_array_get(destinations, i);
        attention = attention || (has_error(destination) && !seam_json_flag(destination, "paused"));
    }
    return attention;
}

json_t *seam_status_build(const SeamConfig *config, SeamState *state, GError **error) {
    g_autoptr(GPtrArray) known = seam_catalog_list(config, state, error);
    if (!known)
        return NULL;
    g_autoptr(json_t) tables = json_array();
    g_autoptr(json_t) sources = json_array();
    bool attention = false;
    for (guint i = 0; i < config->sources->len; i++) {
        const SeamSourceConfig *settings = config->sources->pdata[i];
        g_autoptr(json_t) reports = json_object();
        g_autoptr(GHashTable) requested = g_hash_table_new(NULL, NULL);
        Source source = {config, state, settings->endpoint.name, reports, requested};
        if (!read_source(&source, error))
            return NULL;
        source.summary = summarize_source(&source);
        json_array_append_new(sources, source.summary);
        attention = attention || source_needs_attention(source.summary);
        for (guint j = 0; j < known->len; j++) {
            if (((const SeamKnownTable *)known->pdata[j])->source != settings)
                continue;
            json_t *table = describe_table(&source, known->pdata[j]);
            json_array_append_new(tables, table);
            attention = attention || seam_json_flag(table, "needs_attention");
        }
    }
    return json_pack("{s:b, s:O, s:O}", "needs_attention", attention, "sources", sources, "tables", tables);
}
