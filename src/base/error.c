#include "base/error.h"

#include <errno.h>

typedef struct {
    char *hint;
} SeamErrorPrivate;

static void seam_error_private_init(SeamErrorPrivate *private) {
    private->hint = NULL;
}

static void seam_error_private_copy(const SeamErrorPrivate *from, SeamErrorPrivate *to) {
    to->hint = g_strdup(from->hint);
}

static void seam_error_private_clear(SeamErrorPrivate *private) {
    g_free(private->hint);
}

G_DEFINE_EXTENDED_ERROR(SeamError, seam_error)

bool seam_fail(GError **error, SeamErrorCode code, const char *hint, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    GError *failure = g_error_new_valist(seam_error_quark(), (int)code, format, arguments);
    va_end(arguments);
    seam_error_get_private(failure)->hint = g_strdup(hint);
    g_propagate_error(error, failure);
    return false;
}

bool seam_fail_errno(GError **error, const char *format, ...) {
    int reason = errno;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *what = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    bool full = reason == ENOSPC || reason == EDQUOT;
    return seam_fail(error, full ? SEAM_ERROR_TRANSIENT : SEAM_ERROR_PERMANENT,
                     full ? "Free some disk space; nothing is lost meanwhile." : NULL, "%s: %s", what,
                     g_strerror(reason));
}

SeamErrorCode seam_error_code(const GError *error) {
    return error->domain == seam_error_quark() ? (SeamErrorCode)error->code : SEAM_ERROR_PERMANENT;
}

const char *seam_error_hint(const GError *error) {
    return error->domain == seam_error_quark() ? seam_error_get_private(error)->hint : NULL;
}
