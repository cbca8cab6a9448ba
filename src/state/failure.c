#include "base/log.h"
#include "state/state.h"

json_t *seam_report_failure(json_t *report, const GError *failure) {
    if (!failure)
        return report;
    g_autofree char *message = seam_redact(failure->message);
    g_autofree char *hint = seam_redact(seam_error_hint(failure));
    json_object_update_new(report, json_pack("{s:s, s:s*, s:b}", "error", message, "hint", hint, "transient",
                                             seam_error_code(failure) == SEAM_ERROR_TRANSIENT));
    return report;
}
