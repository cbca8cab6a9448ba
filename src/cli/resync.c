#include <stdio.h>

#include "base/format.h"
#include "cli/command.h"
#include "status/catalog.h"

static gboolean needed, reset;

static bool request_copy(SeamState *state, const SeamKnownTable *table, GError **error) {
    const char *source = table->source->endpoint.name;
    SeamRequest request = {.kind = reset ? SEAM_REQUEST_RESET : SEAM_REQUEST_RESYNC, .table = table->id};
    if (!seam_state_request(state, source, &request, error))
        return false;
    const char *when = seam_state_is_locked(state, source, NULL) ? "now" : "at the next run";
    if (seam_state_paused(state, source, NULL, 0) || seam_state_paused(state, source, NULL, table->id))
        when = "once it is resumed";
    g_autofree char *name = seam_format_printable(table->name);
    printf("%s will be copied again %s%s\n", name, when, reset ? ", starting from nothing" : "");
    return true;
}

static bool choose(const SeamInvocation *call, const GPtrArray *tables, GPtrArray *chosen, GError **error) {
    for (char **name = call->arguments; *name; name++) {
        GPtrArray *found = seam_catalog_select(call->config, tables, *name, error);
        if (!found)
            return false;
        bool dropped = found->len > 0 && ((const SeamKnownTable *)found->pdata[0])->dropped;
        g_ptr_array_extend_and_steal(chosen, found);
        if (dropped)
            return seam_fail(error, SEAM_ERROR_USAGE, NULL, "table \"%s\" was dropped at the source", *name);
    }
    for (guint i = 0; needed && i < tables->len; i++) {
        SeamKnownTable *table = tables->pdata[i];
        if (seam_json_string(table->report, "needs_resync") && !table->dropped)
            g_ptr_array_add(chosen, table);
    }
    return true;
}

static bool resync(SeamInvocation *call, GError **error) {
    if ((call->argument_count > 0) == (bool)needed)
        return seam_fail(error, SEAM_ERROR_USAGE, "Usage: seam resync TABLE|SOURCE|--needed [--reset]",
                         "give either names or --needed");
    g_autoptr(GPtrArray) tables = seam_catalog_list(call->config, call->state, error);
    g_autoptr(GPtrArray) chosen = g_ptr_array_new();
    if (!tables || !choose(call, tables, chosen, error))
        return false;
    if (chosen->len == 0)
        puts(needed ? "no table needs a resync" : "no table has been copied yet; the next run copies them all");
    for (guint i = 0; i < chosen->len; i++)
        if (!request_copy(call->state, chosen->pdata[i], error))
            return false;
    return true;
}

const SeamCommand seam_command_resync = {
    .name = "resync",
    .usage = "TABLE...|SOURCE|--needed [--reset]",
    .summary = "copy tables again",
    .description =
        "Asks for tables to be copied again, by the running seam or at the next run. The other tables go on\n"
        "meanwhile. Only rows that differ are rewritten, vanished ones are marked deleted, and history is kept.",
    .examples = "  seam resync shop.orders\n"
                "  seam resync --needed\n"
                "  seam resync shop --reset",
    .options =
        (const GOptionEntry[]){
            {"needed", 0, 0, G_OPTION_ARG_NONE, &needed, "every table that is marked needs_resync", NULL},
            {"reset", 0, 0, G_OPTION_ARG_NONE, &reset, "start from nothing: deleted rows and history are lost", NULL},
            {NULL},
        },
    .most_arguments = G_MAXINT,
    .run = resync,
};
