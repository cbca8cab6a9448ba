/* seam's own memory, in the state folder or the broker: its identity, what commands ask of a running seam, and what
 * that reports back. Nothing here decides whether a change is applied; that lives with the data. Usable from any
 * thread. */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "base/json.h"
#include "config/config.h"

typedef struct SeamState SeamState;

/* In the configuration's broker, or else in its state folder. The configuration outlives it. */
SeamState *seam_state_open_configured(const SeamConfig *config, GError **error);
/* Creates the folder and the database if need be, private to the user. */
SeamState *seam_state_open(const char *folder, GError **error);
void seam_state_free(SeamState *state);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SeamState, seam_state_free)

/* For commands that only look, and so must not create it. */
bool seam_state_exists(const char *folder);

/* Twelve random lower-case hex digits, durable from the first open. */
const char *seam_state_id(const SeamState *state);

/* Holds the lock on capturing `source` (`destination` NULL) or on applying it there, until the state is freed. If
 * another process has it, fails and names that process. In a broker it only makes sure that nobody has the seat. */
bool seam_state_lock(SeamState *state, const char *source, const char *destination, GError **error);
bool seam_state_is_locked(SeamState *state, const char *source, const char *destination);

/* Only for a state in a broker: fails unless the source has as many partitions as at its first run. */
bool seam_state_check_partitions(SeamState *state, const SeamSourceConfig *source, bool runs, GError **error);

/* ---- Reports, for `seam status`. The subject is a source, with or without a destination and a table's id (0: none).
 * A report replaces the one before; NULL removes it. Members are left out where they do not apply.
 *
 * any:                  error, hint (redacted); transient
 * source:               resume, commit_time, stream_bytes, waiting_for_disk
 * source, table:        name (its label), default_schema (its name, if the table is in it),
 *                       mode, obstacle, remedy, needs_resync (the reason), dropped, copying,
 *                       copied_rows, estimated_rows, copy_started, synced (last copy's end), next_sync
 * source, destination:  offset, commit_time, applied_time
 * all three:            loaded, aside, copying, loaded_rows, changes, altered_values
 * Partition p of a source reports on a destination under the id -p; readers get the failing or slowest as 0.
 * Times are microseconds since 1970. A report that cannot be stored is logged, and stops nothing. Takes `report`. */
void seam_state_report(SeamState *state, const char *source, const char *destination, int table, json_t *report);
/* Adds the members for `failure`, which may be NULL, and returns `report`. */
json_t *seam_report_failure(json_t *report, const GError *failure);
/* An array of {"destination": name or null, "table": id, "report": {...}}. */
json_t *seam_state_reports(SeamState *state, const char *source, GError **error);

/* ---- How far each destination has come, for retention; see SeamRetention. */

typedef struct {
    int64_t applied, staged;
} SeamConsumer;

/* Gives what is stored, having first stored `first_offset` if the destination is new to the source. */
bool seam_state_consumer(SeamState *state, const char *source, const char *destination, int64_t first_offset,
                         SeamConsumer *consumer, GError **error);
bool seam_state_set_consumer(SeamState *state, const char *source, const char *destination,
                             const SeamConsumer *consumer, GError **error);

/* ---- Requests for copies, kept until capture has begun them durably. */

typedef enum {
    SEAM_REQUEST_RESYNC,    /* the whole table */
    SEAM_REQUEST_RESET,     /* the same, with destinations starting from nothing */
    SEAM_REQUEST_RECONCILE, /* only its key and foreign-key columns */
    SEAM_REQUEST_KEYS,      /* the rows with `keys` */
} SeamRequestKind;

typedef struct {
    int64_t id;
    SeamRequestKind kind;
    int table;
    char *destination; /* NULL: all */
    json_t *keys;      /* an array of keys, each an array of canonical texts; else NULL */
} SeamRequest;

/* `id` is ignored. A request equal to one that waits is not added again. Calls seam_wake_all(). */
bool seam_state_request(SeamState *state, const char *source, const SeamRequest *request, GError **error);
/* Oldest first; the array owns its SeamRequests. */
GPtrArray *seam_state_requests(SeamState *state, const char *source, GError **error);
bool seam_state_remove_request(SeamState *state, int64_t id, GError **error);

/* ---- Pauses: of a source, of one of its tables, or (`source` NULL) of a destination. */

bool seam_state_set_paused(SeamState *state, const char *source, const char *destination, int table, bool paused,
                           GError **error);
/* Whether exactly this subject is paused: a table's answer does not include its source's. */
enum { SEAM_ANY_TABLE = -1 }; /* spares asking about each of a thousand */
bool seam_state_paused(SeamState *state, const char *source, const char *destination, int table);
