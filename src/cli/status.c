#include "status/status.h"

#include <stdio.h>

#include "cli/command.h"

static gboolean as_json;

static bool show_status(SeamInvocation *call, GError **error) {
    g_autoptr(json_t) status = seam_status_build(call->config, call->state, error);
    if (!status)
        return false;
    g_autofree char *text =
        as_json ? json_dumps(status, JSON_INDENT(2)) : seam_status_render(status, g_get_real_time());
    puts(g_strchomp(text));
    if (seam_json_flag(status, "needs_attention"))
        call->exit = SEAM_EXIT_ATTENTION;
    return true;
}

const SeamCommand seam_command_status = {
    .name = "status",
    .usage = "[--json]",
    .summary = "show how each table is doing",
    .description =
        "Shows how each source, destination and table is doing, and what to do where something is wrong.\n"
        "Works whether or not seam is running, and connects to nothing. Exits 3 if something needs attention.",
    .examples = "  seam status\n"
                "  seam status --json | jq -r '.tables[] | select(.needs_attention) | .name'",
    .options = (const GOptionEntry[]){{"json", 0, 0, G_OPTION_ARG_NONE, &as_json, "print JSON", NULL}, {NULL}},
    .run = show_status,
};
