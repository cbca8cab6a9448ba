/* Stopping and waking threads. Anything that can block for long looks at its SeamStop a few times a second. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#include "base/error.h"

typedef struct SeamStop {
    atomic_bool requested;
    const struct SeamStop *parent; /* stopping the parent stops this too; may be NULL */
} SeamStop;

void seam_stop_request(SeamStop *stop);
/* A NULL stop never stops. */
bool seam_stopped(const SeamStop *stop);
/* False, with a transient error, once stopped. */
bool seam_keep_going(const SeamStop *stop, GError **error);
/* Sleeps the whole time unless stopped; then it fails as seam_keep_going() does. */
bool seam_sleep(const SeamStop *stop, int milliseconds, GError **error);

/* One process-wide signal that there may be work. Take a ticket, look for work, then wait with the ticket. */
uint64_t seam_wake_ticket(void);
void seam_wake_wait(uint64_t ticket, int milliseconds);
void seam_wake_all(void);

/* How long to wait after the given number of failures in a row: doubling from a quarter of a second, with jitter. */
int seam_backoff_milliseconds(int failures);
