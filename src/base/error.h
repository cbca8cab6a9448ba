/* Errors carry a class, which decides whether they are retried, and a hint that says what to do. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef enum {
    SEAM_ERROR_PERMANENT, /* needs a person */
    SEAM_ERROR_TRANSIENT, /* may pass, so it is retried: a lost connection, a full disk, a deadlock, a stop request */
    SEAM_ERROR_USAGE,     /* wrong command line or configuration: exit status 2 */
} SeamErrorCode;

GQuark seam_error_quark(void);

/* Always returns false, so failing is one statement. The hint may be NULL; it survives g_prefix_error(). */
G_GNUC_PRINTF(4, 5) bool seam_fail(GError **error, SeamErrorCode code, const char *hint, const char *format, ...);
/* Fails with the reason in errno appended. A full disk is transient. */
G_GNUC_PRINTF(2, 3) bool seam_fail_errno(GError **error, const char *format, ...);

/* Both take errors of any domain: a foreign one is permanent and has no hint. */
SeamErrorCode seam_error_code(const GError *error);
const char *seam_error_hint(const GError *error);
