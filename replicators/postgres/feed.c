#include "replicators/postgres/feed.h"

#include "replicators/postgres/slot.h"
#include "replicators/postgres/types.h"

enum {
    MEGABYTE = 1 << 20,
    SMALLEST_BACKLOG = 4 * MEGABYTE, /* less is streamed as fast as a batch is set up */
    SAMPLE = 4 * MEGABYTE,           /* the very first batch, which shows how much the WAL swells when it is decoded */
    FIRST_BATCH = 32 * MEGABYTE,     /* small, so that destinations soon have work */
    LARGEST_BATCH = 192 * MEGABYTE,
    MOST_DECODED = 512 * MEGABYTE, /* in one batch, counted from the slot's restart_lsn */
    BATCH_PATIENCE_MS = 5,         /* a batch's rows are all there, so a pause in them is short */
    MOST_SWELLING = 4,
    PROMPT_INTERVAL_MS = 20,
    LAG_CHECK_MS = 1000,
    GOODBYE_MS = 300,
};

typedef enum {
    UNDECIDED,
    STREAMING,
    DECODING, /* the server is working on a batch */
    RECEIVING,
} State;

struct SeamFeed {
    SeamPostgresSource *source;
    State state;
    SeamPostgres *sender, *batches;
    char *data; /* libpq's last message */
    bool binary;

    SeamLsn start;
    SeamLsn position; /* every commit before it has been given */
    SeamLsn durable, confirmed;

    /* The transaction being received. One that comes again is passed over, as far as it has been given. */
    bool open, passing;
    SeamLsn commit;
    uint64_t changes, changes_given;

    SeamLsn batch_end, position_before_batch;
    size_t batch_header;
    uint64_t batch_bytes;
    bool sampled;
    bool batches_refused;
    SeamLsn stream_past; /* no batches until a commit beyond it */

    bool prompt_wanted;
    int64_t prompted_at, lag_checked_at;
    bool busy; /* a transaction has come since the clock was last read */
};

static int64_t now_ms(void) {
    return g_get_monotonic_time() / G_TIME_SPAN_MILLISECOND;
}

static void hang_up(SeamFeed *feed) {
    g_clear_pointer(&feed->sender, seam_postgres_close);
    g_clear_pointer(&feed->batches, seam_postgres_close);
    feed->state = UNDECIDED;
}

/* The publication's name as pgoutput takes it: an identifier within a string. */
static void append_publication(GString *sql, const SeamFeed *feed) {
    g_autoptr(GString) name = g_string_new(NULL);
    seam_postgres_append_name(name, feed->source->publication);
    seam_postgres_append_literal(sql, name->str);
}

/* A slot or publication that is gone or invalid is dealt with when the log is opened again. */
static bool fail_reading(const SeamPostgres *postgres, GError **error) {
    const char *sqlstate = seam_postgres_sqlstate(postgres);
    if (error && (g_str_equal(sqlstate, "42704") || g_str_equal(sqlstate, "55000")))
        (*error)->code = SEAM_ERROR_TRANSIENT;
    return false;
}

/* ---- Streaming. From the server: 'w' with three Int64 and a message, or 'k' with Int64 position, Int64 time and Int8
 * whether it wants a reply. To it: 'r' with the Int64 received, flushed and applied, Int64 time and the same flag. */

static bool send_status(SeamFeed *feed, bool want_reply, GError **error) {
    g_auto(SeamBuffer) status = {0};
    seam_buffer_byte(&status, 'r');
    seam_buffer_be(&status, feed->position, 8);
    seam_buffer_be(&status, feed->durable, 8);
    seam_buffer_be(&status, feed->durable, 8);
    seam_buffer_be(&status, (uint64_t)(g_get_real_time() - SEAM_POSTGRES_EPOCH_DAYS * G_TIME_SPAN_DAY), 8);
    seam_buffer_byte(&status, want_reply);
    feed->confirmed = feed->durable;
    return seam_postgres_put_copy(feed->sender, status.data, status.size, error);
}

static bool start_sender(SeamFeed *feed, GError **error) {
    feed->sender = seam_postgres_connect(feed->source->endpoint->url, true, feed->source->postgres->stop, error);
    if (!feed->sender)
        return false;
    char position[SEAM_LSN_TEXT_SIZE];
    seam_lsn_print(feed->position, position);
    g_autoptr(GString) command = g_string_new("START_REPLICATION SLOT ");
    seam_postgres_append_name(command, feed->source->slot);
    g_string_append_printf(command, " LOGICAL %s (proto_version '1'%s, publication_names ", position,
                           feed->binary ? ", \"binary\" 'true'" : "");
    append_publication(command, feed);
    g_string_append_c(command, ')');
    if (!seam_postgres_run(feed->sender, command->str, NULL, error))
        return fail_reading(feed->sender, error);
    return send_status(feed, false, error);
}

/* Closing at once could lose the last status. The server's answer to the end of the COPY shows that it has read it. */
static void stop_sender(SeamFeed *feed) {
    g_autoptr(SeamPostgres) sender = g_steal_pointer(&feed->sender);
    if (!sender || PQputCopyEnd(sender->conn, NULL) != 1)
        return;
    sender->stop = NULL;
    for (int64_t end = now_ms() + GOODBYE_MS; now_ms() < end && PQconsumeInput(sender->conn);) {
        char *data;
        int size;
        while ((size = PQgetCopyData(sender->conn, &data, 1)) > 0)
            PQfreemem(data);
        if (size < 0)
            break;
        g_usleep(G_TIME_SPAN_MILLISECOND / 2);
    }
}

static bool next_streamed(SeamFeed *feed, int timeout_ms, SeamFeedItem *item, GError **error) {
    if (feed->prompt_wanted && now_ms() - feed->prompted_at >= PROMPT_INTERVAL_MS) {
        feed->prompt_wanted = false;
        feed->prompted_at = now_ms();
        if (!send_status(feed, true, error))
            return false;
    }
    int size;
    if (!seam_postgres_poll_copy(feed->sender, timeout_ms, &feed->data, &size, error))
        return fail_reading(feed->sender, error);
    if (size <= 0)
        return size == 0 || seam_fail(error, SEAM_ERROR_TRANSIENT, NULL, "PostgreSQL ended the replication stream");
    SeamReader reader = seam_reader_of(feed->data, (size_t)size);
    if (seam_reader_be(&reader, 1) == 'w') {
        seam_reader_take(&reader, 3 * sizeof(int64_t));
        *item = (SeamFeedItem){SEAM_FEED_MESSAGE, seam_reader_bytes(&reader, seam_reader_left(&reader))};
        return true;
    }
    *item = (SeamFeedItem){.kind = SEAM_FEED_PROGRESS, .position = seam_reader_be(&reader, 8)};
    seam_reader_take(&reader, sizeof(int64_t));
    return !seam_reader_be(&reader, 1) || send_status(feed, false, error);
}

/* ---- Batches. Peeking leaves the slot where it is, so nothing is confirmed before it is durable. */

uint64_t seam_feed_batch_span(uint64_t backlog, uint64_t reread) {
    if (backlog < SMALLEST_BACKLOG || reread >= MOST_DECODED)
        return 0;
    /* Growing with what is read again keeps the total of that in proportion. */
    uint64_t limit = MIN((uint64_t)LARGEST_BATCH, MOST_DECODED - reread);
    uint64_t span = MIN(MAX((uint64_t)FIRST_BATCH, 2 * reread), limit);
    if (backlog <= MIN(span + span / 2, limit))
        span = backlog;
    return span >= reread / 8 ? span : 0;
}

/* Through a walsender, since pg_replication_slot_advance() would decode the batch once more. */
static bool advance_slot(SeamFeed *feed, GError **error) {
    SeamSlot slot;
    if (feed->durable <= feed->confirmed)
        return true;
    if (!seam_postgres_slot_await(feed->source, feed->source->slot, &slot, error) || !start_sender(feed, error))
        return false;
    stop_sender(feed);
    return true;
}

static bool start_batch(SeamFeed *feed, SeamLsn end, GError **error) {
    if (!feed->batches) {
        feed->batches = seam_postgres_connect(feed->source->endpoint->url, false, feed->source->postgres->stop, error);
        /* The server holds a batch until it is whole, and spills what passes work_mem. */
        if (!feed->batches || !seam_postgres_run(feed->batches, "SET work_mem = '64MB'", NULL, error))
            return false;
    }
    char position[SEAM_LSN_TEXT_SIZE];
    seam_lsn_print(end, position);
    g_autoptr(GString) sql = g_string_new("COPY (SELECT data FROM pg_logical_slot_peek_binary_changes(");
    seam_postgres_append_literal(sql, feed->source->slot);
    g_string_append_printf(sql, ", '%s', NULL, 'proto_version', '1'%s, 'publication_names', ", position,
                           feed->binary ? ", 'binary', 'true'" : "");
    append_publication(sql, feed);
    g_string_append(sql, ")) TO STDOUT (FORMAT binary)");
    feed->state = DECODING;
    feed->batch_end = end;
    feed->position_before_batch = feed->position;
    feed->batch_header = SEAM_POSTGRES_COPY_HEADER;
    feed->batch_bytes = 0;
    return PQsendQuery(feed->batches->conn, sql->str) || seam_postgres_fail(feed->batches, error);
}

/* A server that lacks the room or the rights for batches can still stream. */
static bool give_up_batches(SeamFeed *feed, GError *failure, GError **error) {
    if (!*seam_postgres_sqlstate(feed->batches)) {
        g_propagate_error(error, failure);
        return false;
    }
    g_error_free(failure);
    feed->batches_refused = true;
    hang_up(feed);
    return true;
}

static bool await_batch(SeamFeed *feed, int timeout_ms, GError **error) {
    bool ready;
    g_autoptr(PGresult) started = NULL;
    if (!seam_postgres_poll_result(feed->batches, timeout_ms, &ready, error))
        return false;
    if (ready && !seam_postgres_next_result(feed->batches, &started, error))
        return false;
    feed->state = ready ? RECEIVING : DECODING;
    return true;
}

static void end_batch(SeamFeed *feed) {
    uint64_t span = feed->batch_end - feed->position_before_batch;
    /* Compressed values can make a batch many times its WAL, all of which the server would have to hold. Messages that
     * large lose little by being streamed. */
    bool swollen = feed->batch_bytes > MOST_SWELLING * span;
    /* If nothing came, the WAL concerns others or one transaction is larger than a batch. Streaming suits both. */
    if (swollen || (feed->sampled && feed->position == feed->position_before_batch))
        feed->stream_past = feed->batch_end + (swollen ? MOST_DECODED : 0);
    feed->sampled = !swollen;
    feed->state = UNDECIDED;
}

static bool next_of_batch(SeamFeed *feed, int timeout_ms, SeamFeedItem *item, GError **error) {
    GError *failure = NULL;
    int size = 0;
    if (feed->state == DECODING && !await_batch(feed, timeout_ms, &failure))
        return give_up_batches(feed, failure, error);
    while (feed->state == RECEIVING) {
        if (!seam_postgres_poll_copy(feed->batches, MAX(timeout_ms, BATCH_PATIENCE_MS), &feed->data, &size, &failure))
            return give_up_batches(feed, failure, error);
        if (size <= 0)
            break;
        SeamReader row = seam_reader_of(feed->data, (size_t)size);
        seam_reader_take(&row, feed->batch_header);
        feed->batch_header = 0;
        feed->batch_bytes += (uint64_t)size;
        if (seam_reader_be(&row, 2) == 1) {
            *item = (SeamFeedItem){SEAM_FEED_MESSAGE, seam_reader_bytes(&row, seam_reader_be(&row, 4))};
            return true;
        }
        g_clear_pointer(&feed->data, PQfreemem);
    }
    if (size < 0) {
        end_batch(feed);
        *item = (SeamFeedItem){.kind = SEAM_FEED_PROGRESS, .position = feed->batch_end};
    }
    return true;
}

/* ---- Choosing between them */

static uint64_t batch_span(const SeamFeed *feed, const SeamSlot *slot) {
    /* A batch starts where the slot stands, which must not be before the publication was made. */
    if (feed->open || feed->batches_refused || feed->durable < feed->start || feed->commit < feed->stream_past ||
        slot->end <= feed->position || !slot->restart)
        return 0;
    return seam_feed_batch_span(slot->end - feed->position, feed->position - MIN(slot->restart, feed->position));
}

static bool decide(SeamFeed *feed, GError **error) {
    SeamSlot slot;
    if (!seam_postgres_slot_await(feed->source, feed->source->slot, &slot, error))
        return false;
    /* The server would start later without a word. */
    if (slot.confirmed > feed->position)
        return seam_fail(error, SEAM_ERROR_TRANSIENT, NULL, "something else has read from replication slot \"%s\"",
                         feed->source->slot);
    feed->confirmed = slot.confirmed;
    uint64_t span = batch_span(feed, &slot);
    if (!feed->sampled && span > 2 * SAMPLE)
        span = SAMPLE;
    if (span)
        return advance_slot(feed, error) && seam_postgres_slot_await(feed->source, feed->source->slot, &slot, error) &&
               start_batch(feed, feed->position + span, error);
    hang_up(feed);
    feed->state = STREAMING;
    feed->lag_checked_at = now_ms();
    return start_sender(feed, error);
}

/* Between transactions, about once a second: has the stream fallen far behind? */
static bool check_lag(SeamFeed *feed, GError **error) {
    if (now_ms() - feed->lag_checked_at < LAG_CHECK_MS)
        return true;
    SeamSlot slot;
    if (!seam_postgres_slot_read(feed->source, feed->source->slot, &slot, error))
        return false;
    feed->lag_checked_at = now_ms();
    if (batch_span(feed, &slot) >= FIRST_BATCH / 2)
        hang_up(feed);
    return true;
}

/* Keeps track of the transaction, and says whether the message is new. */
static bool is_new(SeamFeed *feed, SeamBytes message) {
    SeamReader reader = seam_reader_of(message.data, message.size);
    switch (seam_reader_be(&reader, 1)) {
    case 'B': {
        SeamLsn commit = seam_reader_be(&reader, 8);
        feed->passing = commit < feed->position;
        feed->changes = 0;
        if (feed->passing || feed->open)
            return false;
        feed->open = true;
        feed->commit = commit;
        feed->changes_given = 0;
        return true;
    }
    case 'C':
        if (feed->passing)
            return false;
        seam_reader_take(&reader, 1 + sizeof(int64_t));
        feed->position = seam_reader_be(&reader, 8);
        feed->open = false;
        return true;
    case 'I':
    case 'U':
    case 'D':
    case 'T':
        if (feed->passing || ++feed->changes <= feed->changes_given)
            return false;
        feed->changes_given = feed->changes;
        return true;
    default:
        return true; /* a relation is described once, perhaps within a transaction that is passed over */
    }
}

bool seam_feed_next(SeamFeed *feed, int timeout_ms, SeamFeedItem *item, GError **error) {
    if (feed->state == STREAMING && !feed->open && feed->busy) {
        feed->busy = false;
        if (!check_lag(feed, error))
            return false;
    }
    for (;;) {
        g_clear_pointer(&feed->data, PQfreemem);
        item->kind = SEAM_FEED_NOTHING;
        if (feed->state == UNDECIDED && !decide(feed, error))
            return false;
        if (!(feed->state == STREAMING ? next_streamed : next_of_batch)(feed, timeout_ms, item, error))
            return false;
        if (item->kind == SEAM_FEED_NOTHING)
            return true;
        if (item->kind == SEAM_FEED_MESSAGE && is_new(feed, item->message)) {
            feed->busy = true;
            return true;
        }
        if (item->kind == SEAM_FEED_PROGRESS && !feed->open) {
            item->position = feed->position = MAX(feed->position, item->position);
            return true;
        }
    }
}

bool seam_feed_confirm(SeamFeed *feed, SeamLsn durable, GError **error) {
    feed->durable = MAX(feed->durable, durable);
    if (feed->state == STREAMING)
        return send_status(feed, false, error);
    return feed->state != UNDECIDED || advance_slot(feed, error);
}

void seam_feed_prompt(SeamFeed *feed) {
    feed->prompt_wanted = true;
}

bool seam_feed_is_binary(const SeamFeed *feed) {
    return feed->binary;
}

void seam_feed_use_text(SeamFeed *feed) {
    feed->binary = false;
    feed->changes_given--;
    hang_up(feed);
}

SeamFeed *seam_feed_new(SeamPostgresSource *source, SeamLsn start, SeamLsn durable, bool binary) {
    SeamFeed *feed = g_new(SeamFeed, 1);
    *feed = (SeamFeed){.source = source,
                       .binary = binary && source->version >= 140000,
                       .start = start,
                       .position = start,
                       .durable = durable};
    return feed;
}

void seam_feed_free(SeamFeed *feed) {
    stop_sender(feed);
    hang_up(feed);
    PQfreemem(feed->data);
    g_free(feed);
}
