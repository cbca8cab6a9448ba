/* The log's share of SeamSourceOps. */
#pragma once

#include "capture/source.h"

SeamLog *seam_mysql_log_open(SeamSource *base, SeamCapture *capture, const char *resume, const GPtrArray *tables,
                             GError **error);
void seam_mysql_log_close(SeamLog *log);
bool seam_mysql_log_read(SeamLog *log, int timeout_ms, bool *idle, GError **error);
bool seam_mysql_log_reached(SeamLog *log, const char *position);
bool seam_mysql_log_confirm(SeamLog *log, const char *resume, GError **error);
bool seam_mysql_log_reconcile(SeamLog *log, const SeamTable *known, const SeamTable *found, GError **error);
bool seam_mysql_log_await_visible(SeamLog *log, GError **error);
