/* Reading a topic's first partition from any offset, outside any group. */
#include "streams/kafka/driver.h"

#define QUEUE_KB 4096

const SeamKafkaSetting seam_kafka_cursor_settings[] = {
    {"isolation.level", "read_committed", true},
    {"enable.partition.eof", "true", true},
    {"enable.auto.commit", "false", true},
    {"auto.offset.reset", "error", true},
    {"queued.max.messages.kbytes", G_STRINGIFY(QUEUE_KB), true},
    {"fetch.wait.max.ms", "100"},
    {"fetch.error.backoff.ms", "50"},
    {NULL},
};

struct SeamCursor {
    SeamBroker *broker;
    SeamKafka *client;
    rd_kafka_topic_t *topic;
    int64_t offset; /* that the client will give next; -1 while it is stopped */
    size_t taken;   /* bytes, since it was started */
    bool failed;
    rd_kafka_message_t *last;
    SeamMessage message;
};

SeamCursor *seam_kafka_cursor_open(SeamBroker *broker, const char *topic, GError **error) {
    g_autofree char *name = seam_kafka_broker_name(broker, topic);
    SeamKafka *client = seam_kafka_broker_borrow(broker, SEAM_KAFKA_READER, error);
    if (!client)
        return NULL;
    SeamCursor cursor = {broker, client, rd_kafka_topic_new(client->handle, name, NULL), -1};
    return g_memdup2(&cursor, sizeof cursor);
}

static void stop(SeamCursor *cursor) {
    g_clear_pointer(&cursor->last, rd_kafka_message_destroy);
    if (cursor->offset >= 0)
        rd_kafka_consume_stop(cursor->topic, 0);
    cursor->offset = -1;
    cursor->taken = 0;
}

void seam_kafka_cursor_close(SeamCursor *cursor) {
    stop(cursor);
    rd_kafka_topic_destroy(cursor->topic);
    seam_kafka_broker_return(cursor->broker, SEAM_KAFKA_READER, cursor->client, !cursor->failed);
    g_free(cursor);
}

static bool fail(SeamCursor *cursor, rd_kafka_resp_err_t code, GError **error) {
    cursor->failed = true;
    stop(cursor);
    return seam_kafka_fail(cursor->client, code, error, "could not read the topic \"%s\"",
                           rd_kafka_topic_name(cursor->topic));
}

bool seam_kafka_cursor_next(SeamCursor *cursor, int64_t *offset, const SeamMessage **message, GError **error) {
    *message = NULL;
    g_clear_pointer(&cursor->last, rd_kafka_message_destroy);
    if (cursor->offset == *offset)
        cursor->last = rd_kafka_consume(cursor->topic, 0, 0);
    /* librdkafka rests for up to a second once its queue has been full, unless it is started anew. */
    if (cursor->offset != *offset || (!cursor->last && cursor->taken >= (size_t)QUEUE_KB * 1000)) {
        stop(cursor);
        if (rd_kafka_consume_start(cursor->topic, 0, *offset) != 0)
            return fail(cursor, rd_kafka_last_error(), error);
        cursor->offset = *offset;
    }
    if (!cursor->last)
        cursor->last = rd_kafka_consume(cursor->topic, 0, SEAM_KAFKA_POLL_MS);
    rd_kafka_poll(cursor->client->handle, 0);
    const rd_kafka_message_t *last = cursor->last;
    if (!last)
        return true;
    if (last->err == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
        *offset = cursor->offset = MAX(*offset, last->offset);
        return true;
    }
    if (last->err)
        return fail(cursor, last->err, error);
    *offset = cursor->offset = last->offset + 1;
    cursor->taken += last->len;
    cursor->message = (SeamMessage){{last->key, last->key_len}, {last->payload, last->len}};
    *message = &cursor->message;
    return true;
}
