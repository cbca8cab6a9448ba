#include "base/findings.h"

static void finding_free(void *data) {
    SeamFinding *finding = data;
    g_free(finding->message);
    g_free(finding->remedy);
    g_free(finding);
}

SeamFindings *seam_findings_new(void) {
    return g_ptr_array_new_with_free_func(finding_free);
}

void seam_findings_add(SeamFindings *findings, SeamSeverity severity, const char *remedy, const char *format, ...) {
    SeamFinding *finding = g_new(SeamFinding, 1);
    va_list arguments;
    va_start(arguments, format);
    *finding = (SeamFinding){severity, g_strdup_vprintf(format, arguments), g_strdup(remedy)};
    va_end(arguments);
    g_ptr_array_add(findings, finding);
}

bool seam_findings_pass(const SeamFindings *findings, GError **error) {
    for (guint i = 0; i < findings->len; i++) {
        const SeamFinding *finding = findings->pdata[i];
        if (finding->severity == SEAM_FINDING_PROBLEM)
            return seam_fail(error, SEAM_ERROR_PERMANENT, finding->remedy, "%s", finding->message);
    }
    return true;
}
