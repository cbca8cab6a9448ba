/* seam run, and its two halves. */
#include "base/log.h"
#include "cli/command.h"
#include "cli/progress.h"
#include "pipeline/pipeline.h"
#include "status/status.h"

static gboolean once, adopt;

static const GOptionEntry options[] = {
    {"once", 0, 0, G_OPTION_ARG_NONE, &once, "catch up to now, run every scheduled sync once, and exit", NULL},
    {"adopt", 0, 0, G_OPTION_ARG_NONE, &adopt, "take over destinations that another state folder feeds", NULL},
    {NULL},
};

static bool report_outcome(SeamInvocation *call, GError **error) {
    g_autoptr(json_t) status = seam_status_build(call->config, call->state, error);
    if (!status)
        return false;
    if (seam_json_flag(status, "needs_attention")) {
        g_autoptr(GString) problems = g_string_new(NULL);
        seam_status_render_problems(problems, status);
        seam_log_warning("done, but something needs attention:\n%s", problems->str);
        call->exit = SEAM_EXIT_ATTENTION;
    } else {
        seam_log_info("done; nothing needs attention");
    }
    return true;
}

static bool run_pipeline(SeamInvocation *call, bool captures, bool applies, GError **error) {
    seam_log_show_times();
    SeamProgressWatch *watch = seam_progress_watch_new(call->config, call->state);
    SeamRunOptions settings = {captures, applies, once, adopt};
    bool ran = seam_pipeline_run(call->config, call->state, &settings, call->stop, error);
    seam_progress_watch_free(watch);
    if (!ran || !once)
        return ran;
    /* What waits for a single run must not take a stopped one for done. */
    if (seam_stopped(call->stop))
        return seam_fail(error, SEAM_ERROR_TRANSIENT, "Nothing is lost: the next run carries on from here.",
                         "stopped before catching up");
    return report_outcome(call, error);
}

static bool run_both(SeamInvocation *call, GError **error) {
    return run_pipeline(call, true, true, error);
}

static bool run_capture(SeamInvocation *call, GError **error) {
    return run_pipeline(call, true, false, error);
}

static bool run_apply(SeamInvocation *call, GError **error) {
    return run_pipeline(call, false, true, error);
}

const SeamCommand seam_command_run = {
    .name = "run",
    .usage = "[--once] [--adopt]",
    .summary = "copy the sources' tables and keep the destinations in step",
    .description =
        "Copies each source's tables, then follows their changes into every destination until it is stopped.\n"
        "It can be stopped or killed at any moment, and carries on from there. With --once it exits 3 if a\n"
        "table needs attention afterwards.",
    .examples = "  seam run --from postgres://app@db/shop --to sqlite:warehouse.db\n"
                "  seam run -c /etc/seam/seam.yaml\n"
                "  seam run --once      # from cron\n"
                "  seam run --adopt     # after losing the state folder",
    .options = options,
    .needs = SEAM_NEEDS_STATE,
    .stoppable = true,
    .run = run_both,
};

const SeamCommand seam_command_capture = {
    .name = "capture",
    .usage = "[--once] [--adopt]",
    .summary = "the first half of run: read the sources into the stream",
    .description = "Reads each source into the stream in the state folder, where seam apply picks it up.",
    .examples = "  seam capture & seam apply\n"
                "  seam capture --once && seam apply --once",
    .options = options,
    .needs = SEAM_NEEDS_STATE,
    .stoppable = true,
    .run = run_capture,
};

const SeamCommand seam_command_apply = {
    .name = "apply",
    .usage = "[--once] [--adopt]",
    .summary = "the second half of run: apply the stream to the destinations",
    .description = "Applies the stream that seam capture writes to every destination.",
    .examples = "  seam capture & seam apply\n"
                "  seam apply --once",
    .options = options,
    .needs = SEAM_NEEDS_STATE,
    .stoppable = true,
    .run = run_apply,
};
