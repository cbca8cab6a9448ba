#include <stdio.h>

#include "base/log.h"
#include "cli/command.h"
#include "config/template.h"
#include "registry.h"

/* Nothing is made at the source, so no state folder is needed. */
static const char no_owner[] = "000000000000";

static bool create_file(const char *path, const char *text, GError **error) {
    FILE *file = fopen(path, "wxe");
    if (!file)
        return seam_fail_errno(error, "could not create \"%s\"", path);
    bool written = fputs(text, file) >= 0;
    if (fclose(file) == 0 && written)
        return true;
    seam_fail_errno(error, "could not write \"%s\"", path);
    remove(path);
    return false;
}

static bool init(SeamInvocation *call, GError **error) {
    const char *path = call->path ? call->path : "seam.yaml";
    if (!call->from || !call->to)
        return seam_fail(error, SEAM_ERROR_USAGE,
                         "For example: seam init --from postgres://app@db/shop --to sqlite:warehouse.db",
                         "init needs --from and --to");
    if (g_file_test(path, G_FILE_TEST_EXISTS))
        return seam_fail(error, SEAM_ERROR_USAGE, "Remove it first, or name another file with -c FILE.",
                         "\"%s\" exists already", path);
    g_autoptr(SeamConfig) config = seam_config_from_urls(call->from, call->to, error);
    if (!config)
        return false;
    const SeamEndpoint *endpoint = &((const SeamSourceConfig *)config->sources->pdata[0])->endpoint;
    const SeamSourceOps *ops = seam_registry_source(endpoint->url, error);
    g_autoptr(SeamSource) source = ops ? ops->open(endpoint, no_owner, NULL, error) : NULL;
    g_autoptr(GPtrArray) tables = source ? ops->list_tables(source, error) : NULL;
    if (!tables)
        return false;
    g_autoptr(GError) failure = NULL;
    g_autofree char *description = ops->describe ? ops->describe(source, &failure) : NULL;
    g_autoptr(GPtrArray) variables = g_ptr_array_new_with_free_func(g_free);
    if (failure)
        seam_log_warning("%s", failure->message);
    g_autofree char *text = seam_template_write(config, tables, description, variables);
    if (!create_file(path, text, error))
        return false;

    printf("Wrote %s for %u table%s.\n", path, tables->len, tables->len == 1 ? "" : "s");
    if (variables->len)
        puts("It holds no password. Set in the environment:");
    for (guint i = 0; i < variables->len; i++)
        printf("  export %s=...\n", (const char *)variables->pdata[i]);
    g_autofree char *option = call->path ? g_strconcat(" -c ", path, NULL) : g_strdup("");
    printf("Next: seam check%s, then seam run%s\n", option, option);
    return true;
}

const SeamCommand seam_command_init = {
    .name = "init",
    .usage = "--from URL --to URL [-c FILE]",
    .summary = "write a commented seam.yaml from what a source holds",
    .description =
        "Reads the source's tables and writes a commented seam.yaml. It changes nothing at the source, never\n"
        "writes over a file, and puts variables in place of passwords.",
    .examples = "  seam init --from postgres://app@db/shop --to sqlite:warehouse.db\n"
                "  seam init --from mysql://app@db/shop --to postgres://loader@dwh/analytics -c shop.yaml",
    .needs = SEAM_NEEDS_NOTHING,
    .run = init,
};
