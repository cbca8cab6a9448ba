/* Log lines on standard error, with secrets removed. Callable from any thread. */
#pragma once

#include "base/error.h"

G_GNUC_PRINTF(1, 2) void seam_log_info(const char *format, ...);
G_GNUC_PRINTF(1, 2) void seam_log_warning(const char *format, ...);
/* Prints the message, then the hint if there is one. */
void seam_log_error(const GError *error);

/* From now on lines start with the time. For commands that keep running; called before their threads start. */
void seam_log_show_times(void);

/* Shows `line` below the log until the next call; NULL clears it. Does nothing unless standard error is a terminal. */
void seam_log_progress(const char *line);

#define SEAM_MASK "***"

/* From now on `secret` is masked in logs and by seam_redact(). One that is very short or could be an ordinary word is
 * masked only where every password is: in a URL, and after "password=". */
void seam_secret_add(const char *secret);
/* A copy of `text` that is safe to show or store, and valid UTF-8. NULL gives NULL. */
char *seam_redact(const char *text);
