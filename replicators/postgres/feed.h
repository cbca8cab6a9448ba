/* Gets pgoutput's messages from the slot: streamed by a walsender, or, for a backlog, in batches through SQL. The
 * walsender makes a system call per message, which costs more than decoding it. */
#pragma once

#include "replicators/postgres/driver.h"

typedef struct SeamFeed SeamFeed;

typedef struct {
    enum { SEAM_FEED_NOTHING, SEAM_FEED_MESSAGE, SEAM_FEED_PROGRESS } kind;
    SeamBytes message; /* borrowed until the next call */
    SeamLsn position;  /* PROGRESS: every commit before it has been given */
} SeamFeedItem;

/* Gives the transactions that commit from `start` on, each once. `durable` is 0 unless `start` is. */
SeamFeed *seam_feed_new(SeamPostgresSource *source, SeamLsn start, SeamLsn durable, bool binary);
void seam_feed_free(SeamFeed *feed);

bool seam_feed_next(SeamFeed *feed, int timeout_ms, SeamFeedItem *item, GError **error);
/* Lets the slot advance, and tells a walsender that seam is alive. */
bool seam_feed_confirm(SeamFeed *feed, SeamLsn durable, GError **error);
/* Asks for PROGRESS soon. */
void seam_feed_prompt(SeamFeed *feed);

bool seam_feed_is_binary(const SeamFeed *feed);
/* Carries on in text form, starting again with the change that was given last and the relations that it needs. */
void seam_feed_use_text(SeamFeed *feed);

/* How much WAL the next batch should cover, or 0 to stream. Each batch decodes `reread` bytes of older WAL again. */
uint64_t seam_feed_batch_span(uint64_t backlog, uint64_t reread);
