#include "config/template.h"

#include <string.h>

#include "base/format.h"
#include "config/pattern.h"
#include "config/rules.h"
#include "config/url.h"

enum { MOST_LISTED = 500, COMMENT_COLUMN = 28 };

static void append_comment(GString *out, const char *start, const char *text) {
    g_autofree char *trimmed = g_strchomp(g_strdup(text));
    g_string_append(out, start);
    seam_format_lines(out, trimmed, start);
    g_string_append_c(out, '\n');
}

/* The escapes of printable text are YAML's too. */
static void append_quoted(GString *out, const char *text) {
    g_autoptr(GString) escaped = g_string_new(text);
    g_string_replace(escaped, "\\", "\\\\", 0);
    g_string_replace(escaped, "\"", "\\\"", 0);
    g_autofree char *printable = seam_format_printable(escaped->str);
    g_string_append_printf(out, "\"%s\"", printable);
}

static void append_literal(GString *value, const char *text, size_t length) {
    g_autoptr(GString) literal = g_string_new_len(text, (gssize)length);
    g_string_replace(literal, "${", "$${", 0);
    g_string_append(value, literal->str);
}

static void append_endpoint(GString *out, const SeamEndpoint *endpoint, const char *variable, GPtrArray *variables) {
    const char *url = endpoint->url;
    g_autoptr(GString) value = g_string_new(NULL);
    size_t copied = 0;
    int count = 0;
    for (SeamSpan span = {0}; seam_url_next_password(url, &span);) {
        if (span.start == span.end)
            continue;
        char *name = ++count == 1 ? g_strdup(variable) : g_strdup_printf("%s_%d", variable, count);
        g_ptr_array_add(variables, name);
        append_literal(value, url + copied, span.start - copied);
        g_string_append_printf(value, "${%s}", name);
        copied = span.end;
    }
    append_literal(value, url + copied, strlen(url + copied));
    g_string_append_printf(out, "  %s:\n%s    url: ", endpoint->name,
                           count ? "    # The password comes from the environment.\n" : "");
    append_quoted(out, value->str);
    g_string_append_c(out, '\n');
}

static void append_table(GString *out, const SeamSourceConfig *source, const SeamTable *table) {
    g_auto(SeamTablePlan) plan = {0};
    g_autoptr(GError) error = NULL;
    bool plannable = seam_rules_plan(source, table, &plan, &error);
    g_autofree char *key = seam_pattern_for(table);
    g_autoptr(GString) entry = g_string_new(NULL);
    if (g_regex_match_simple("^(?!(null|true|false|yes|no|on|off)$)[a-z_][a-z0-9_.]*$", key, G_REGEX_DOLLAR_ENDONLY, 0))
        g_string_append(entry, key);
    else
        append_quoted(entry, key);
    g_string_append(entry, ": {}");
    g_string_append(out, "      ");
    seam_format_padded(out, entry->str, COMMENT_COLUMN);
    g_string_append_printf(out, " # %s", plannable ? seam_mode_name(plan.mode) : "choose a mode");
    if (table->estimated_rows > 1)
        g_string_append_printf(out, ", about %s rows", seam_format_count(table->estimated_rows).text);
    g_string_append_c(out, '\n');

    g_autofree char *note = NULL;
    if (!plannable)
        note = g_strjoin("\n", error->message, seam_error_hint(error), NULL);
    else if (plan.fell_back)
        note = g_strconcat("The log cannot follow it: ", table->obstacle, table->remedy ? "\nFor cdc: " : "",
                           table->remedy, NULL);
    if (note)
        append_comment(out, "      #   ", note);
}

static void append_tables(GString *out, const SeamSourceConfig *source, const GPtrArray *tables) {
    g_string_append(out, "    # Only tables that match an entry are synced. Some settings:\n"
                         "    #   {history: true}                    keep every version of each row\n"
                         "    #   {hash: [email], block: [ssn]}      hide columns before they leave seam\n"
                         "    #   {mode: merge, cursor: updated_at}  read by a cursor rather than from the log\n"
                         "    #   {skip: true}                       leave it out\n"
                         "    tables:\n"
                         "      \"*\": {}                      # every table, also those created later\n");
    for (guint i = 0; i < MIN(tables->len, MOST_LISTED); i++)
        append_table(out, source, tables->pdata[i]);
    if (tables->len > MOST_LISTED)
        g_string_append_printf(out, "      # and %u more, which seam check lists\n", tables->len - MOST_LISTED);
}

char *seam_template_write(const SeamConfig *config, const GPtrArray *tables, const char *description,
                          GPtrArray *variables) {
    const SeamSourceConfig *source = config->sources->pdata[0];
    GString *out =
        g_string_new("# seam's configuration. It holds no state, so it can live in Git.\n"
                     "# ${NAME} in any value is taken from the environment.\n"
                     "\n"
                     "# state_dir: .seam                         # relative to this file\n"
                     "# hash_key: ${SEAM_HASH_KEY}               # needed where columns are hashed\n"
                     "# stream: {retention: 7d, max_size: 20GB}  # applied changes, kept for audit and replay\n"
                     "\n"
                     "sources:\n"
                     "  # This name becomes the schema in destinations: choose it before the first run.\n");
    append_endpoint(out, &source->endpoint, "SEAM_SOURCE_PASSWORD", variables);
    g_string_append(out, "    # schedule: 1h  # for tables not read from the log; an interval or a cron line\n");
    if (description && *description)
        append_comment(out, "    # ", description);
    g_string_append_c(out, '\n');
    append_tables(out, source, tables);
    g_string_append(out, "\ndestinations:\n");
    append_endpoint(out, config->destinations->pdata[0], "SEAM_DESTINATION_PASSWORD", variables);
    return g_string_free(out, false);
}
