/* seam pause and seam resume. */
#include <stdio.h>

#include "base/format.h"
#include "base/spelling.h"
#include "cli/command.h"
#include "status/catalog.h"

static gboolean only_source, only_destination;

static const GOptionEntry options[] = {
    {"source", 0, 0, G_OPTION_ARG_NONE, &only_source, "NAME is a source, where a destination shares it", NULL},
    {"destination", 0, 0, G_OPTION_ARG_NONE, &only_destination, "NAME is a destination", NULL},
    {NULL},
};

static bool set_paused(SeamState *state, const char *source, const char *destination, const SeamKnownTable *table,
                       bool paused, GError **error) {
    int id = table ? table->id : 0;
    bool changes = seam_state_paused(state, source, destination, id) != paused;
    if (changes && !seam_state_set_paused(state, source, destination, id, paused, error))
        return false;
    const char *kind = source ? "source" : "destination", *owner = source ? source : destination;
    g_autofree char *name = seam_format_printable(table ? table->name : owner);
    static const char *const outcomes[2][2] = {{"was not paused", "is resumed"}, {"is paused already", "is paused"}};
    printf("%s %s %s\n", table ? "table" : kind, name, outcomes[paused][changes]);
    if (table && !paused && seam_state_paused(state, source, NULL, 0))
        printf("Its source is still paused: seam resume %s\n", source);
    if (!table && paused)
        puts(source ? "Its log is not read until it is resumed: the source may pile it up, or let it expire."
                    : "Its changes wait in the stream until it is resumed.");
    return true;
}

static bool fail_unknown(const SeamConfig *config, const GPtrArray *tables, const char *name, GError **error) {
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (guint i = 0; !only_destination && i < config->sources->len; i++)
        g_ptr_array_add(names, ((SeamSourceConfig *)config->sources->pdata[i])->endpoint.name);
    for (guint i = 0; !only_source && i < config->destinations->len; i++)
        g_ptr_array_add(names, ((SeamEndpoint *)config->destinations->pdata[i])->name);
    for (guint i = 0; tables && i < tables->len; i++)
        g_ptr_array_add(names, ((SeamKnownTable *)tables->pdata[i])->name);
    g_autofree char *hint = seam_spelling_hint(name, names);
    const char *kind = only_source ? "source" : "destination";
    return seam_fail(error, SEAM_ERROR_USAGE, hint, "unknown %s \"%s\"", tables ? "source, table or destination" : kind,
                     name);
}

static bool set_table_paused(const SeamInvocation *call, const char *name, bool paused, GError **error) {
    g_autoptr(GPtrArray) tables = seam_catalog_list(call->config, call->state, error);
    if (!tables)
        return false;
    if (!seam_catalog_has(tables, name))
        return fail_unknown(call->config, tables, name, error);
    g_autoptr(GPtrArray) found = seam_catalog_find(call->config, tables, name, error);
    for (guint i = 0; found && i < found->len; i++) {
        const SeamKnownTable *table = found->pdata[i];
        if (!set_paused(call->state, table->source->endpoint.name, NULL, table, paused, error))
            return false;
    }
    return found != NULL;
}

static bool set_named_paused(const SeamInvocation *call, bool paused, GError **error) {
    const char *name = call->arguments[0];
    if (only_source && only_destination)
        return seam_fail(error, SEAM_ERROR_USAGE, NULL, "--source cannot go with --destination");
    bool source = !only_destination && seam_config_find_source(call->config, name);
    bool destination = !only_source && seam_config_find_destination(call->config, name);
    if (source && destination)
        return seam_fail(error, SEAM_ERROR_USAGE, "Add --source or --destination.",
                         "\"%s\" is both a source and a destination", name);
    if (source || destination)
        return set_paused(call->state, source ? name : NULL, destination ? name : NULL, NULL, paused, error);
    if (only_source || only_destination)
        return fail_unknown(call->config, NULL, name, error);
    return set_table_paused(call, name, paused, error);
}

static bool pause_named(SeamInvocation *call, GError **error) {
    return set_named_paused(call, true, error);
}

static bool resume_named(SeamInvocation *call, GError **error) {
    return set_named_paused(call, false, error);
}

const SeamCommand seam_command_pause = {
    .name = "pause",
    .usage = "NAME",
    .summary = "hold a source, table or destination",
    .description = "Holds a source, table or destination until seam resume, also across restarts. The rest goes on.",
    .examples = "  seam pause shop.orders\n"
                "  seam pause warehouse",
    .options = options,
    .fewest_arguments = 1,
    .most_arguments = 1,
    .needs = SEAM_NEEDS_STATE,
    .run = pause_named,
};

const SeamCommand seam_command_resume = {
    .name = "resume",
    .usage = "NAME",
    .summary = "let a paused source, table or destination go on",
    .description = "Lets a paused source, table or destination go on from where it was held.",
    .examples = "  seam resume shop.orders\n"
                "  seam resume warehouse",
    .options = options,
    .fewest_arguments = 1,
    .most_arguments = 1,
    .needs = SEAM_NEEDS_STATE,
    .run = resume_named,
};
