#include <stdio.h>

#include "capture/memory.h"
#include "cli/command.h"
#include "registry.h"
#include "status/catalog.h"

/* Elsewhere there would be nothing to remove, and the real slot would go on holding the log. */
static bool check_origin(const SeamConfig *config, const char *name, SeamSource *source, GError **error) {
    g_autoptr(SeamStreamSummary) summary = seam_memory_recall(config, name, error);
    g_autofree char *origin = summary ? source->ops->identify(source, error) : NULL;
    return origin && seam_memory_check_origin(seam_memory_origin(summary), origin, error);
}

/* The stream and the state stay: they are how the next run learns that changes went unseen meanwhile. */
static bool drop(SeamInvocation *call, GError **error) {
    const SeamSourceConfig *settings = seam_catalog_source(call->config, call->arguments[0], error);
    if (!settings)
        return false;
    const SeamEndpoint *endpoint = &settings->endpoint;
    if (!call->state)
        return seam_fail(
            error, SEAM_ERROR_PERMANENT,
            "Run this where seam ran. If the state folder is lost, seam run --adopt releases what it made.",
            "there is no state folder \"%s\", so nothing at the source is known to be seam's", call->config->state_dir);
    const SeamSourceOps *ops = seam_registry_source(endpoint->url, error);
    if (!ops || !seam_state_lock(call->state, endpoint->name, NULL, error))
        return false;
    if (!ops->release) {
        printf("seam keeps nothing at source %s, so there is nothing to remove\n", endpoint->name);
        return true;
    }
    g_autoptr(SeamSource) source = ops->open(endpoint, seam_state_id(call->state), NULL, error);
    if (!source || !check_origin(call->config, endpoint->name, source, error) ||
        !ops->release(source, seam_state_id(call->state), error))
        return false;
    printf("source %s no longer holds anything that seam made\n"
           "Destinations keep their tables. If seam runs again, tables that it read from the log will need a resync.\n",
           endpoint->name);
    return true;
}

const SeamCommand seam_command_drop = {
    .name = "drop",
    .usage = "SOURCE",
    .summary = "remove the slot and publication that seam made",
    .description =
        "Removes the replication slot and the publication that seam made at a source, so that it stops keeping\n"
        "its log for seam. Stop seam first. Destinations keep their tables.",
    .examples = "  seam drop shop\n"
                "  seam drop postgres --from postgres://app@db/shop --to sqlite:warehouse.db",
    .fewest_arguments = 1,
    .most_arguments = 1,
    .run = drop,
};
