/* The events inside a transaction that MySQL compressed, unpacked one at a time. */
#pragma once

#include <zstd.h>

#include "replicators/mysql/event.h"

/* Start from {0}. */
typedef struct {
    ZSTD_DCtx *context;
    ZSTD_inBuffer input;
    SeamBuffer event;
    bool is_open, frame_ended;
} SeamMysqlPayload;

/* Borrows the event until the last inner one has been taken. False if it is corrupt. */
bool seam_mysql_payload_open(SeamMysqlPayload *payload, const SeamMysqlEvent *event);
/* Gives the next event, which has no checksum, until the next call; at the end it clears `is_open` instead. False if
 * the payload is corrupt. */
bool seam_mysql_payload_next(SeamMysqlPayload *payload, SeamBytes *event);
void seam_mysql_payload_clear(SeamMysqlPayload *payload);
