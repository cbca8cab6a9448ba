/* The log reader: turns pgoutput's messages into the engine's events. Each function is the SeamSourceOps of
 * its name. */
#pragma once

#include "capture/source.h"

SeamLog *seam_postgres_log_open(SeamSource *source, SeamCapture *capture, const char *resume, const GPtrArray *tables,
                                GError **error);
void seam_postgres_log_close(SeamLog *log);
bool seam_postgres_log_publish(SeamLog *log, const GPtrArray *tables, GError **error);
bool seam_postgres_log_read(SeamLog *log, int timeout_ms, bool *idle, GError **error);
bool seam_postgres_log_reached(SeamLog *log, const char *position);
bool seam_postgres_log_confirm(SeamLog *log, const char *resume, GError **error);
bool seam_postgres_log_reconcile(SeamLog *log, const SeamTable *known, const SeamTable *found, GError **error);
bool seam_postgres_log_await_visible(SeamLog *log, GError **error);
