/* Texts under keys that all processes of one installation share: a compacted topic, which a thread mirrors in memory.
 * Reading never waits, and may lag others' writes a little. Usable from any thread. */
#pragma once

#include "broker/broker.h"

typedef struct SeamBoard SeamBoard;

/* A process has one board, which all its callers share; it has read all that was there at the first call. */
SeamBoard *seam_board_open(const SeamEndpoint *endpoint, GError **error);
void seam_board_close(SeamBoard *board);
SeamBroker *seam_board_broker(const SeamBoard *board);

/* Waits until all that anyone wrote before the call can be read. */
bool seam_board_catch_up(SeamBoard *board, GError **error);

typedef struct {
    char *name; /* the key, without the prefix */
    char *text;
    int64_t offset; /* rises with the time of writing */
} SeamPost;

/* NULL if there is no such key. */
char *seam_board_get(SeamBoard *board, const char *key);
/* The SeamPosts whose keys start with `prefix`, in the order of their keys; the array owns them. */
GPtrArray *seam_board_list(SeamBoard *board, const char *prefix);
/* The least key above `key`, or NULL. */
char *seam_board_key_after(SeamBoard *board, const char *key);

/* `changes` holds keys and texts by turns; a NULL text removes its key. Returns once they can be read here. Readers get
 * them in order. `fence` may be NULL. */
bool seam_board_write(SeamBoard *board, SeamFence *fence, const GPtrArray *changes, GError **error);
bool seam_board_set(SeamBoard *board, const char *key, const char *text, GError **error);
/* Shows here at once, and elsewhere soon, unless a later text takes its place first. */
void seam_board_set_soon(SeamBoard *board, const char *key, const char *text);
/* Writes those now. */
bool seam_board_flush(SeamBoard *board, GError **error);
/* The first text that anyone ever proposed under `prefix`. */
char *seam_board_agree(SeamBoard *board, const char *prefix, const char *proposal, GError **error);
