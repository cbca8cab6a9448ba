#include <stdio.h>

#include "apply/applier.h"
#include "base/format.h"
#include "base/log.h"
#include "capture/memory.h"
#include "cli/command.h"
#include "config/rules.h"
#include "registry.h"

enum { LABEL_WIDTH = 9, CHECK_MEMORY = 1 << 20 };

typedef struct {
    SeamInvocation *call;
    int problems, warnings;
    GHashTable *claims; /* source name to the SeamClaim that a run would make */
} Check;

static void print_indented(const char *label, const char *text) {
    g_autoptr(GString) line = g_string_new(NULL);
    g_autofree char *safe = seam_redact(text);
    seam_format_lines(line, g_strchomp(safe), "           ");
    printf("  %-*s%s\n", LABEL_WIDTH, label, line->str);
}

static void print_finding(Check *check, SeamSeverity severity, const char *message, const char *remedy) {
    static const char *const labels[] = {"ok", "warning", "PROBLEM"};
    check->problems += severity == SEAM_FINDING_PROBLEM;
    check->warnings += severity == SEAM_FINDING_WARNING;
    print_indented(labels[severity], message);
    if (remedy)
        print_indented("", remedy);
}

static void print_findings(Check *check, const SeamFindings *findings) {
    for (guint i = 0; i < findings->len; i++) {
        const SeamFinding *finding = findings->pdata[i];
        print_finding(check, finding->severity, finding->message, finding->remedy);
    }
}

/* Prints and clears the error, if there is one: a check goes on, to show everything at once. */
static void print_error(Check *check, GError **error) {
    if (!*error)
        return;
    if (seam_error_code(*error) == SEAM_ERROR_USAGE)
        check->call->exit = SEAM_EXIT_USAGE;
    print_finding(check, SEAM_FINDING_PROBLEM, (*error)->message, seam_error_hint(*error));
    g_clear_error(error);
}

static void append_columns(GString *line, const char *verb, const GPtrArray *names, const SeamTable *table) {
    for (guint i = 0; i < names->len; i++)
        if (seam_table_find_name(table, names->pdata[i]) >= 0)
            g_string_append_printf(line, ", %s %s", verb, (const char *)names->pdata[i]);
}

static void print_plan(Check *check, const SeamTable *table, const SeamTablePlan *plan) {
    g_autofree char *label = seam_table_label(table);
    g_autoptr(GString) line = g_string_new(NULL);
    g_string_printf(line, "table \"%s\": %s", label, seam_mode_name(plan->mode));
    if (plan->cursor)
        g_string_append_printf(line, " by %s", plan->cursor);
    if (plan->history)
        g_string_append(line, ", history");
    append_columns(line, "hashes", plan->hash, table);
    append_columns(line, "blocks", plan->block, table);
    if (plan->fell_back)
        g_string_append_printf(line, "; the log cannot follow it: %s", table->obstacle);
    g_autofree char *remedy = plan->fell_back && table->remedy ? g_strconcat("For cdc: ", table->remedy, NULL) : NULL;
    print_finding(check, plan->fell_back ? SEAM_FINDING_WARNING : SEAM_FINDING_OK, line->str, remedy);
}

static void check_names(Check *check, const SeamSourceConfig *settings, const GPtrArray *tables,
                        const SeamStreamSummary *summary) {
    g_autoptr(GError) error = NULL;
    g_autoptr(json_t) seen = seam_memory_seen_names(summary);
    g_autoptr(GPtrArray) warnings = g_ptr_array_new_with_free_func(g_free);
    seam_rules_check_names(settings, tables, seen, warnings, &error);
    for (guint i = 0; i < warnings->len; i++)
        print_finding(check, SEAM_FINDING_WARNING, warnings->pdata[i], NULL);
    print_error(check, &error);
}

static void plan_tables(Check *check, const SeamSourceConfig *settings, const GPtrArray *tables, GPtrArray *copied,
                        GPtrArray *logged) {
    guint left_out = 0;
    for (guint i = 0; i < tables->len; i++) {
        g_auto(SeamTablePlan) plan = {0};
        g_autoptr(GError) error = NULL;
        if (!seam_rules_plan(settings, tables->pdata[i], &plan, &error)) {
            print_error(check, &error);
        } else if (!plan.selected) {
            left_out++;
        } else {
            print_plan(check, tables->pdata[i], &plan);
            g_ptr_array_add(plan.mode == SEAM_MODE_CDC ? logged : copied, tables->pdata[i]);
        }
    }
    g_autofree char *note = g_strdup_printf("%u table%s left out", left_out, left_out == 1 ? " is" : "s are");
    if (left_out == tables->len)
        print_finding(check, SEAM_FINDING_WARNING, "there is no table to sync",
                      "Check the URL's database, the user's grants and the entries under tables.");
    else if (left_out)
        print_finding(check, SEAM_FINDING_OK, note, NULL);
}

static bool check_source(Check *check, const SeamSourceConfig *settings, GError **error) {
    const SeamEndpoint *endpoint = &settings->endpoint;
    SeamClaim *claim = g_new0(SeamClaim, 1);
    claim->owner = g_strdup(seam_state_id(check->call->state));
    g_hash_table_insert(check->claims, endpoint->name, claim);
    g_autoptr(SeamStreamSummary) summary = seam_memory_recall(check->call->config, endpoint->name, error);
    if (!summary)
        return false;
    claim->stream = g_strdup(seam_memory_stream_id(summary));

    const SeamSourceOps *ops = seam_registry_source(endpoint->url, error);
    g_autoptr(SeamSource) source = ops ? ops->open(endpoint, seam_state_id(check->call->state), NULL, error) : NULL;
    claim->origin = source ? ops->identify(source, error) : NULL;
    if (!claim->origin || !seam_memory_check_origin(seam_memory_origin(summary), claim->origin, error))
        return false;
    g_autoptr(GPtrArray) tables = ops->list_tables(source, error);
    if (!tables)
        return false;
    g_autoptr(GPtrArray) copied = g_ptr_array_new();
    g_autoptr(GPtrArray) logged = g_ptr_array_new();
    g_autoptr(GPtrArray) findings = seam_findings_new();
    check_names(check, settings, tables, summary);
    plan_tables(check, settings, tables, copied, logged);
    bool checked = ops->check(source, copied, logged, findings, error);
    print_findings(check, findings);
    return checked;
}

static bool check_destination(Check *check, const SeamEndpoint *endpoint, const char *source, GError **error) {
    const SeamSinkOps *ops = seam_registry_sink(endpoint->url, error);
    SeamSinkSetup setup = {endpoint, source, check->call->config->hash_key, CHECK_MEMORY};
    g_autoptr(SeamSink) sink = ops ? ops->open(&setup, error) : NULL;
    g_autoptr(GPtrArray) findings = seam_findings_new();
    g_auto(SeamClaim) found = {0};
    bool checked = sink && ops->check(sink, findings, error) && ops->owner(sink, &found, error) &&
                   seam_claim_check(&found, g_hash_table_lookup(check->claims, source), source, error);
    if (checked)
        seam_findings_add(
            findings, SEAM_FINDING_OK, NULL,
            found.owner ? "it is fed from \"%s\" by this state folder" : "it holds nothing from \"%s\" yet", source);
    print_findings(check, findings);
    return checked;
}

static void print_heading(const char *role, const SeamEndpoint *endpoint) {
    g_autofree char *url = seam_redact(endpoint->url);
    g_autofree char *printable = seam_format_printable(url);
    printf("%s %s (%s)\n", role, endpoint->name, printable);
    fflush(stdout); /* connecting may take a while */
}

/* Opening the state has shown that the broker answers, and takes what seam writes. */
static void check_broker(Check *check) {
    const SeamConfig *config = check->call->config;
    g_autofree char *message = g_strdup_printf("it holds the state with the id %s", seam_state_id(check->call->state));
    print_heading("stream", config->broker);
    print_finding(check, SEAM_FINDING_OK, message, NULL);
    for (guint i = 0; i < config->sources->len; i++) {
        g_autoptr(GError) failure = NULL;
        seam_state_check_partitions(check->call->state, config->sources->pdata[i], false, &failure);
        print_error(check, &failure);
    }
    putchar('\n');
}

static void claim_free(void *claim) {
    seam_claim_clear(claim);
    g_free(claim);
}

static bool check_all(SeamInvocation *call, G_GNUC_UNUSED GError **error) {
    const GPtrArray *sources = call->config->sources, *destinations = call->config->destinations;
    g_autoptr(GHashTable) claims = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, claim_free);
    g_autoptr(GError) failure = NULL;
    Check check = {call, .claims = claims};
    if (call->config->broker)
        check_broker(&check);
    for (guint i = 0; i < sources->len; i++) {
        const SeamSourceConfig *source = sources->pdata[i];
        print_heading("source", &source->endpoint);
        check_source(&check, source, &failure);
        print_error(&check, &failure);
        putchar('\n');
    }
    for (guint i = 0; i < destinations->len; i++) {
        print_heading("destination", destinations->pdata[i]);
        for (guint j = 0; j < sources->len && !failure; j++)
            check_destination(&check, destinations->pdata[i],
                              ((const SeamSourceConfig *)sources->pdata[j])->endpoint.name, &failure);
        print_error(&check, &failure);
        putchar('\n');
    }
    if (check.problems)
        printf("Not ready: %d problem%s.\n", check.problems, check.problems == 1 ? "" : "s");
    else if (check.warnings)
        printf("Ready for seam run, with %d warning%s.\n", check.warnings, check.warnings == 1 ? "" : "s");
    else
        puts("Ready for seam run.");
    if (check.problems && call->exit == SEAM_EXIT_OK)
        call->exit = SEAM_EXIT_FAILED;
    return true;
}

const SeamCommand seam_command_check = {
    .name = "check",
    .usage = "",
    .summary = "say whether everything is ready and, if not, how to fix it",
    .description =
        "Connects to every source and destination and changes nothing there. Shows how each table would be\n"
        "synced, and for each problem the statement that fixes it. Exits 1 if something is not ready, and 2\n"
        "if the configuration is wrong.",
    .examples = "  seam check\n"
                "  seam check --from postgres://app@db/shop --to sqlite:warehouse.db",
    /* Statements that it prints for a table's owner name things after the state folder's id. */
    .needs = SEAM_NEEDS_STATE,
    .run = check_all,
};
