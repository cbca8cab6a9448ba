#include <stdio.h>

#include "base/format.h"
#include "base/log.h"
#include "cli/command.h"
#include "registry.h"
#include "status/catalog.h"
#include "verify/verify.h"

static gboolean repair;

typedef struct {
    SeamInvocation *call;
    GHashTable *chosen; /* the names of sources and the full names of tables */
    int differing, failed;
} Tally;

static void add_count(GString *line, int64_t count, const char *one, const char *several) {
    if (count)
        g_string_append_printf(line, ", %s %s", seam_format_count(count).text, count == 1 ? one : several);
}

static void add_verdict(GString *line, const SeamOutcome *outcome) {
    g_string_append_printf(line, "%s %s", seam_format_count(outcome->rows).text, outcome->rows == 1 ? "row" : "rows");
    if (outcome->differing && outcome->incomplete)
        g_string_append_printf(line, ", at least %s differ", seam_format_count(outcome->differing).text);
    else if (outcome->differing)
        add_count(line, outcome->differing, "differs", "differ");
    else if (outcome->incomplete)
        g_string_append(line, ", too far from the source to compare them all");
    else if (!outcome->behind)
        g_string_append(line, outcome->changing ? ", equal as far as compared" : ", equal");
    add_count(line, outcome->changing, "kept changing and was not compared", "kept changing and were not compared");
    add_count(line, outcome->kept, "gone from the source is kept", "gone from the source are kept");
}

static void print_outcome(const SeamVerifier *verifier, const char *subject, int table, const SeamOutcome *outcome) {
    const SeamTableMemory *memory = seam_verifier_table(verifier, table);
    g_autoptr(GString) line = g_string_new(NULL);
    add_verdict(line, outcome);
    if (outcome->behind)
        g_string_append(line, ", behind the source until the next sync");
    if ((outcome->behind || outcome->differing) && memory->shared->mode != SEAM_MODE_CDC && memory->synced)
        g_string_append_printf(line, " (synced on a schedule, last %s ago)",
                               seam_format_duration((g_get_real_time() - memory->synced) / G_USEC_PER_SEC).text);
    if (outcome->differing && seam_verifier_is_paused(verifier, table))
        g_string_append(line, " (paused, so it cannot catch up or be repaired)");
    else if (outcome->differing && memory->needs_resync)
        g_string_append(line, " (it is marked needs_resync)");
    printf("%s: %s\n", subject, line->str);
    for (guint i = 0; i < outcome->named->len; i++)
        printf("  %s\n", (const char *)outcome->named->pdata[i]);
    if (outcome->differing > outcome->named->len)
        printf("  and %s more\n", seam_format_count(outcome->differing - outcome->named->len).text);
    fflush(stdout);
}

static bool verify_table(Tally *tally, SeamVerifier *verifier, const char *subject, int table, GError **error) {
    g_auto(SeamOutcome) outcome = {0};
    if (!seam_verifier_compare(verifier, table, &outcome, error))
        return false;
    print_outcome(verifier, subject, table, &outcome);
    if (outcome.differing && repair && !seam_verifier_is_paused(verifier, table)) {
        if (!seam_verifier_repair(verifier, table, &outcome, error) ||
            !seam_verifier_compare(verifier, table, &outcome, error))
            return false;
        g_autofree char *again = g_strconcat(subject, outcome.differing ? ", after the repair" : ", repaired", NULL);
        print_outcome(verifier, again, table, &outcome);
    }
    tally->differing += outcome.differing || outcome.incomplete;
    return true;
}

/* One table or destination that cannot be compared does not keep the others from it. */
static void count_failure(Tally *tally, const char *subject, GError **failure) {
    if (seam_stopped(tally->call->stop))
        return;
    g_prefix_error(failure, "could not verify %s: ", subject);
    seam_log_error(*failure);
    tally->failed++;
}

static bool is_chosen(const Tally *tally, const SeamSourceConfig *source, const SeamKnownTable *table) {
    return table->source == source && !table->dropped &&
           (tally->call->argument_count == 0 || g_hash_table_contains(tally->chosen, source->endpoint.name) ||
            g_hash_table_contains(tally->chosen, table->name));
}

static bool verify_destination(Tally *tally, const SeamSourceConfig *source, const SeamEndpoint *destination,
                               GError **error) {
    const SeamInvocation *call = tally->call;
    const SeamSinkOps *sink = seam_registry_sink(destination->url, error);
    if (sink && !sink->read)
        printf("%s cannot be read back, so it is not compared\n", destination->name);
    if (!sink || !sink->read)
        return sink != NULL;
    g_autoptr(SeamVerifier) verifier =
        seam_verifier_new(&(SeamVerifierSetup){call->config, call->state, source, destination, call->stop}, error);
    g_autoptr(GPtrArray) tables = verifier ? seam_catalog_list(call->config, call->state, error) : NULL;
    for (guint i = 0; tables && i < tables->len && !seam_stopped(call->stop); i++) {
        const SeamKnownTable *table = tables->pdata[i];
        if (!is_chosen(tally, source, table))
            continue;
        g_autoptr(GError) failure = NULL;
        g_autofree char *name = seam_format_printable(table->name);
        g_autofree char *subject = g_strdup_printf("%s in %s", name, destination->name);
        if (!verify_table(tally, verifier, subject, table->id, &failure))
            count_failure(tally, subject, &failure);
    }
    return tables != NULL;
}

static void verify_source(Tally *tally, const SeamSourceConfig *source, const GPtrArray *tables) {
    const GPtrArray *destinations = tally->call->config->destinations;
    bool wanted = tally->call->argument_count == 0 || g_hash_table_contains(tally->chosen, source->endpoint.name);
    for (guint i = 0; i < tables->len; i++)
        wanted = wanted || is_chosen(tally, source, tables->pdata[i]);
    for (guint i = 0; wanted && i < destinations->len; i++) {
        const SeamEndpoint *destination = destinations->pdata[i];
        g_autoptr(GError) failure = NULL;
        g_autofree char *subject = g_strdup_printf("%s in %s", source->endpoint.name, destination->name);
        if (!verify_destination(tally, source, destination, &failure))
            count_failure(tally, subject, &failure);
    }
}

static bool choose(const SeamInvocation *call, const GPtrArray *tables, GHashTable *chosen, GError **error) {
    for (char **name = call->arguments; *name; name++) {
        if (seam_config_find_source(call->config, *name)) {
            g_hash_table_add(chosen, *name);
            continue;
        }
        g_autoptr(GPtrArray) found = seam_catalog_find(call->config, tables, *name, error);
        if (!found)
            return false;
        const SeamKnownTable *table = found->pdata[0];
        if (table->dropped)
            return seam_fail(error, SEAM_ERROR_USAGE, NULL, "table \"%s\" was dropped at the source", *name);
        g_hash_table_add(chosen, table->name);
    }
    return true;
}

static bool verify(SeamInvocation *call, GError **error) {
    g_autoptr(GPtrArray) tables = seam_catalog_list(call->config, call->state, error);
    g_autoptr(GHashTable) chosen = g_hash_table_new(g_str_hash, g_str_equal);
    if (!tables || !choose(call, tables, chosen, error))
        return false;
    if (tables->len == 0 || call->config->destinations->len == 0)
        return seam_fail(error, SEAM_ERROR_PERMANENT, "Run seam first: seam run --once", "nothing has been copied yet");
    Tally tally = {call, chosen};
    for (guint i = 0; i < call->config->sources->len; i++)
        verify_source(&tally, call->config->sources->pdata[i], tables);
    if (tally.differing && !repair)
        puts("to mend the differences: seam verify --repair");
    call->exit = tally.differing ? SEAM_EXIT_ATTENTION : tally.failed ? SEAM_EXIT_FAILED : SEAM_EXIT_OK;
    return seam_keep_going(call->stop, error);
}

const SeamCommand seam_command_verify = {
    .name = "verify",
    .usage = "[TABLE|SOURCE...] [--repair]",
    .summary = "prove that destinations equal the source",
    .description =
        "Compares every value, while writes go on, and names the keys and columns that differ; then the exit\n"
        "status is 3. Lag is no difference: it waits for the running seam to catch up or, if none runs,\n"
        "catches up itself.",
    .examples = "  seam verify\n"
                "  seam verify shop.orders --repair",
    .options =
        (const GOptionEntry[]){
            {"repair", 0, 0, G_OPTION_ARG_NONE, &repair, "mend the rows that differ, and compare again", NULL},
            {NULL},
        },
    .most_arguments = G_MAXINT,
    .needs = SEAM_NEEDS_STATE_IF_ANY,
    .stoppable = true,
    .run = verify,
};
