/* The status document as text. */
#include <string.h>

#include "base/format.h"
#include "status/status.h"

enum { WIDEST_NAME = 48, STATUS_WIDTH = 11, MODE_WIDTH = 8 };

G_GNUC_PRINTF(2, 3) static void add_clause(GString *clauses, const char *format, ...) {
    if (clauses->len)
        g_string_append(clauses, ", ");
    va_list arguments;
    va_start(arguments, format);
    g_string_append_vprintf(clauses, format, arguments);
    va_end(arguments);
}

/* Such as "synced 5m ago"; nothing if the member is null. */
static void add_time(GString *clauses, const char *verb, const json_t *subject, const char *member, int64_t now) {
    const char *text = seam_json_string(subject, member);
    g_autoptr(GDateTime) moment = text ? g_date_time_new_from_iso8601(text, NULL) : NULL;
    if (!moment)
        return;
    int64_t ago = now / G_USEC_PER_SEC - g_date_time_to_unix(moment);
    if (ago >= 0)
        add_clause(clauses, "%s %s ago", verb, seam_format_duration(ago).text);
    else
        add_clause(clauses, "%s in %s", verb, seam_format_duration(-ago).text);
}

static GString *describe_process(const json_t *process, const char *work) {
    GString *clauses = g_string_new(seam_json_flag(process, "running") ? work : "not running");
    if (seam_json_flag(process, "paused"))
        g_string_assign(clauses, "paused");
    else if (json_is_object(json_object_get(process, "error")))
        g_string_assign(clauses, seam_json_flag(process, "running") ? "failing" : "stopped by an error");
    return clauses;
}

static void render_source(GString *out, const json_t *source, int64_t now) {
    g_autoptr(GString) clauses = describe_process(source, "capturing");
    if (seam_json_flag(source, "waiting_for_disk"))
        add_clause(clauses, "waiting for disk space");
    add_time(clauses, "last commit", source, "commit_time", now);
    if (seam_json_integer(source, "stream_bytes"))
        add_clause(clauses, "stream %s", seam_format_bytes(seam_json_integer(source, "stream_bytes")).text);
    g_string_append_printf(out, "source %s: %s\n", seam_json_string(source, "name"), clauses->str);

    const json_t *destinations = json_object_get(source, "destinations");
    for (size_t i = 0; i < json_array_size(destinations); i++) {
        const json_t *destination = json_array_get(destinations, i);
        g_autoptr(GString) own = describe_process(destination, "applying");
        json_int_t lag = seam_json_integer(destination, "lag_seconds");
        if (lag > 0)
            add_clause(own, "%s behind", seam_format_duration(lag).text);
        add_time(own, "last applied", destination, "applied_time", now);
        g_string_append_printf(out, "  -> %s: %s\n", seam_json_string(destination, "name"), own->str);
    }
}

static void describe_copy(GString *clauses, const json_t *copy) {
    json_int_t rows = seam_json_integer(copy, "rows"), estimate = seam_json_integer(copy, "estimated_rows");
    if (estimate > rows)
        add_clause(clauses, "copied %s of about %s rows", seam_format_count(rows).text,
                   seam_format_count(estimate).text);
    else
        add_clause(clauses, "copied %s rows so far", seam_format_count(rows).text);
}

static void describe_mirrors(GString *clauses, const json_t *table) {
    const json_t *mirrors = json_object_get(table, "destinations");
    json_int_t changes = 0;
    for (size_t i = 0; i < json_array_size(mirrors); i++) {
        const json_t *mirror = json_array_get(mirrors, i);
        const char *name = seam_json_string(mirror, "name");
        changes = MAX(changes, seam_json_integer(mirror, "changes"));
        const char *status = seam_json_string(mirror, "status");
        if (g_strv_contains((const char *const[]){"failed", "delayed", "paused", NULL}, status))
            add_clause(clauses, "%s in %s", status, name);
        else if (seam_json_flag(mirror, "copying"))
            add_clause(clauses, "loading into %s (%s rows)", name,
                       seam_format_count(seam_json_integer(mirror, "loaded_rows")).text);
        else if (!seam_json_flag(mirror, "loaded"))
            add_clause(clauses, "not yet in %s", name);
        else if (seam_json_flag(mirror, "aside"))
            add_clause(clauses, "stepped aside in %s", name);
        if (seam_json_flag(mirror, "incomplete"))
            add_clause(clauses, "%s lacks unlogged changes until a resync", name);
    }
    if (changes)
        add_clause(clauses, "%s change%s", seam_format_count(changes).text, changes == 1 ? "" : "s");
}

static GString *describe_table(const json_t *table, int64_t now) {
    if (seam_json_flag(table, "dropped"))
        return g_string_new("dropped at the source");
    GString *clauses = g_string_new(NULL);
    if (seam_json_flag(table, "copy_requested"))
        add_clause(clauses, "copy requested");
    else if (seam_json_flag(table, "needs_resync"))
        add_clause(clauses, "needs resync");
    if (json_is_object(json_object_get(table, "copy"))) {
        describe_copy(clauses, json_object_get(table, "copy"));
    } else {
        add_time(clauses, "copied", table, "synced", now);
        add_time(clauses, "due again", table, "next_sync", now);
    }
    describe_mirrors(clauses, table);
    json_int_t altered = seam_json_integer(table, "altered_values");
    if (altered)
        add_clause(clauses, "%s value%s altered to fit", seam_format_count(altered).text, altered == 1 ? "" : "s");
    return clauses;
}

static void render_row(GString *out, int width, const char *name, const char *status, const char *mode,
                       const char *detail) {
    seam_format_padded(out, name, width);
    g_string_append_printf(out, "  %-*s%-*s%s\n", STATUS_WIDTH, status, *detail ? MODE_WIDTH : 0, mode ? mode : "-",
                           detail);
}

static void render_tables(GString *out, const json_t *tables, int64_t now) {
    int width = (int)strlen("TABLE");
    for (size_t i = 0; i < json_array_size(tables); i++) {
        g_autofree char *name = seam_format_printable(seam_json_string(json_array_get(tables, i), "name"));
        int own = seam_format_width(name);
        width = own > width && own <= WIDEST_NAME ? own : width;
    }
    render_row(out, width, "TABLE", "STATUS", "MODE", "DETAIL");
    for (size_t i = 0; i < json_array_size(tables); i++) {
        const json_t *table = json_array_get(tables, i);
        g_autoptr(GString) detail = describe_table(table, now);
        render_row(out, width, seam_json_string(table, "name"), seam_json_string(table, "status"),
                   seam_json_string(table, "mode"), detail->str);
    }
}

G_GNUC_PRINTF(3, 4) static void render_note(GString *out, const char *advice, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    seam_format_lines(out, message, "    ");
    if (advice) {
        g_string_append(out, "\n    ");
        seam_format_lines(out, advice, "    ");
    }
    g_string_append_c(out, '\n');
}

/* The errors of a source or table, and of its destinations. Only those of a source name their subject themselves. */
static void render_errors(GString *out, const json_t *subject, const char *table) {
    const json_t *destinations = json_object_get(subject, "destinations");
    for (size_t i = 0; i <= json_array_size(destinations); i++) {
        const json_t *place = i == 0 ? subject : json_array_get(destinations, i - 1);
        const char *message = seam_json_string(json_object_get(place, "error"), "message");
        const char *hint = seam_json_string(json_object_get(place, "error"), "hint");
        if (message && !table)
            render_note(out, hint, "%s", message);
        else if (message)
            render_note(out, hint, "%s%s%s: %s", table, i ? " to " : "", i ? seam_json_string(place, "name") : "",
                        message);
    }
}

static void render_resync(GString *out, const json_t *table) {
    const char *name = seam_json_string(table, "name");
    bool plain = strspn(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_.") == strlen(name);
    g_autofree char *word = plain ? g_strdup(name) : g_shell_quote(name);
    g_autofree char *advice = seam_json_flag(table, "copy_requested")
                                  ? g_strdup("The copy has been requested.")
                                  : g_strdup_printf("Copy it again with: seam resync %s", word);
    render_note(out, advice, "%s needs a resync: %s", name, seam_json_string(table, "resync_reason"));
}

void seam_status_render_problems(GString *out, const json_t *status) {
    const json_t *sources = json_object_get(status, "sources"), *tables = json_object_get(status, "tables");
    for (size_t i = 0; i < json_array_size(sources); i++)
        render_errors(out, json_array_get(sources, i), NULL);
    for (size_t i = 0; i < json_array_size(tables); i++) {
        const json_t *table = json_array_get(tables, i);
        if (seam_json_flag(table, "needs_resync"))
            render_resync(out, table);
        if (seam_json_flag(table, "needs_attention"))
            render_errors(out, table, seam_json_string(table, "name"));
    }
}

static void render_obstacles(GString *out, const json_t *tables) {
    for (size_t i = 0; i < json_array_size(tables); i++) {
        const json_t *table = json_array_get(tables, i);
        const char *remedy = seam_json_string(table, "remedy");
        g_autofree char *advice = remedy ? g_strconcat("For cdc: ", remedy, NULL) : NULL;
        if (seam_json_string(table, "obstacle") && !seam_json_flag(table, "dropped"))
            render_note(out, advice, "%s: %s", seam_json_string(table, "name"), seam_json_string(table, "obstacle"));
    }
}

static void add_section(GString *out, const char *title, const GString *body) {
    if (body->len)
        g_string_append_printf(out, "\n%s\n%s", title, body->str);
}

char *seam_status_render(const json_t *status, int64_t now) {
    GString *out = g_string_new(NULL);
    const json_t *sources = json_object_get(status, "sources"), *tables = json_object_get(status, "tables");
    for (size_t i = 0; i < json_array_size(sources); i++)
        render_source(out, json_array_get(sources, i), now);
    g_string_append_c(out, '\n');
    if (json_array_size(tables))
        render_tables(out, tables, now);
    else
        g_string_append(out, "No tables yet: seam run finds and copies them.\n");

    g_autoptr(GString) obstacles = g_string_new(NULL);
    g_autoptr(GString) problems = g_string_new(NULL);
    render_obstacles(obstacles, tables);
    seam_status_render_problems(problems, status);
    add_section(out, "NOT READ FROM THE LOG", obstacles);
    add_section(out, "NEEDS ATTENTION", problems);
    return g_string_free(out, false);
}
