/* Which process does which work. A seat is the right to capture a source, or to apply one partition of it to one
 * destination, and the broker's groups give each to one process at a time. A process can be late to learn that it has
 * lost one, so seats only keep work from being done in vain: fences and checkpoints keep it from being done twice. */
#pragma once

#include "base/stop.h"
#include "broker/broker.h"

typedef struct SeamSeats SeamSeats;
typedef struct SeamSeat SeamSeat;

SeamSeats *seam_seats_new(const SeamEndpoint *broker, GError **error);
/* Gives up the seats, and frees them. */
void seam_seats_free(SeamSeats *seats);

/* Capture has a NULL `destination` and one partition. `stop` is requested whenever the seat is lost. */
SeamSeat *seam_seats_add(SeamSeats *seats, const char *source, const char *destination, int partition, int partitions,
                         SeamStop *stop);
/* Starts asking for the seats that were added. */
bool seam_seats_ask(SeamSeats *seats, GError **error);

/* Waits until this process holds the seat, and then clears its stop. False once that stop's parent is stopped. */
bool seam_seat_await(SeamSeat *seat);
/* Whether this process holds it, as far as it can know: not for a while after it has stood still. */
bool seam_seat_is_held(const SeamSeat *seat);

/* Whether any process holds such a seat. */
bool seam_seats_are_taken(SeamBroker *broker, const char *source, const char *destination, bool *taken, GError **error);
