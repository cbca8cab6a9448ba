/* An event as a line of `seam tail`. */
#pragma once

#include "audit/walk.h"

/* NULL-terminated. */
extern const char *const seam_event_operations[];

/* One of those, or NULL if the event is nothing to show. */
const char *seam_event_operation(const SeamEvent *event);
/* Appends the time, the position and the transaction: as members of an open JSON object, or as text. */
void seam_show_transaction(GString *out, const SeamTransaction *transaction, bool json);
void seam_show_event(GString *out, const char *source, const SeamEvent *event, bool json);
