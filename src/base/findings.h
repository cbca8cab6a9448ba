/* What `seam check` found: each finding says what is so and, if it is a problem, how to fix it. */
#pragma once

#include "base/error.h"

typedef enum { SEAM_FINDING_OK, SEAM_FINDING_WARNING, SEAM_FINDING_PROBLEM } SeamSeverity;

typedef struct {
    SeamSeverity severity;
    char *message;
    char *remedy; /* a sentence or the statements to run, possibly several lines; may be NULL */
} SeamFinding;

typedef GPtrArray SeamFindings; /* of SeamFinding; free with g_ptr_array_unref() */

SeamFindings *seam_findings_new(void);
G_GNUC_PRINTF(4, 5)
void seam_findings_add(SeamFindings *findings, SeamSeverity severity, const char *remedy, const char *format, ...);
/* Fails, permanently, with the first problem and its remedy. True if there is none. */
bool seam_findings_pass(const SeamFindings *findings, GError **error);
