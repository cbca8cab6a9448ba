/* Clients, topics and sending. A fence is a transactional id. */
#include "clients/kafka/producer.h"
#include "clients/kafka/topics.h"
#include "streams/kafka/driver.h"

/* Blocks are cut to fit Kafka's usual limit, but a table's definition is one message of the state. */
#define LARGEST_MESSAGE "8000000"

/* A transaction takes milliseconds. One that a frozen capture leaves open hides later messages until this passes. */
#define SEND_MS "10000"

/* Nothing stops these clients, since a seam that is stopping still has to write. */
enum { PATIENCE_MS = 15000 };

struct SeamFence {
    SeamKafka *client;
};

/* Fences use the same. */
static const SeamKafkaSetting writer_settings[] = {
    {"enable.idempotence", "true", true},
    {"delivery.report.only.error", "false", true},
    {"allow.auto.create.topics", "false", true},
    {"message.max.bytes", LARGEST_MESSAGE},
    {"queue.buffering.max.kbytes", "1048576"},
    {"queue.buffering.max.messages", "1000000"},
    {"message.timeout.ms", SEND_MS},
    {"transaction.timeout.ms", SEND_MS},
    {"retry.backoff.ms", "10"},
    {"linger.ms", "1"},
    {NULL},
};

static const SeamKafkaSetting admin_settings[] = {{"isolation.level", "read_uncommitted", true}, {NULL}};

static SeamBroker *open_broker(const SeamEndpoint *endpoint, G_GNUC_UNUSED GError **error) {
    extern const SeamBrokerOps seam_kafka_broker;
    SeamKafkaBroker *kafka = g_new(SeamKafkaBroker, 1);
    *kafka =
        (SeamKafkaBroker){{&seam_kafka_broker},
                          {endpoint->url, json_object_get(endpoint->options, "properties"), .patience_ms = PATIENCE_MS},
                          g_strconcat(endpoint->name, "-", NULL)};
    for (int role = 0; role < SEAM_KAFKA_ROLES; role++)
        kafka->idle[role] = g_async_queue_new_full((GDestroyNotify)seam_kafka_close);
    return &kafka->base;
}

static void close_broker(SeamBroker *broker) {
    SeamKafkaBroker *kafka = (SeamKafkaBroker *)broker;
    for (int role = 0; role < SEAM_KAFKA_ROLES; role++)
        g_async_queue_unref(kafka->idle[role]);
    g_free(kafka->prefix);
    g_free(kafka);
}

char *seam_kafka_broker_name(const SeamBroker *broker, const char *name) {
    return g_strconcat(((const SeamKafkaBroker *)broker)->prefix, name, NULL);
}

SeamKafka *seam_kafka_broker_borrow(SeamBroker *broker, SeamKafkaRole role, GError **error) {
    static const SeamKafkaSetting *const settings[] = {writer_settings, seam_kafka_cursor_settings, admin_settings};
    SeamKafkaBroker *kafka = (SeamKafkaBroker *)broker;
    SeamKafka *client = g_async_queue_try_pop(kafka->idle[role]);
    if (client)
        return client;
    return seam_kafka_connect(&kafka->cluster, role == SEAM_KAFKA_WRITER ? RD_KAFKA_PRODUCER : RD_KAFKA_CONSUMER,
                              seam_kafka_configure(&kafka->cluster, settings[role], error), error);
}

bool seam_kafka_broker_return(SeamBroker *broker, SeamKafkaRole role, SeamKafka *client, bool well) {
    if (client && well) {
        rd_kafka_poll(client->handle, 0);
        g_async_queue_push(((SeamKafkaBroker *)broker)->idle[role], client);
    } else if (client) {
        seam_kafka_close(client);
    }
    return well;
}

bool seam_kafka_broker_try_again(SeamKafka *client, int64_t since) {
    rd_kafka_poll(client->handle, SEAM_KAFKA_POLL_MS);
    return g_get_monotonic_time() - since < SEAM_KAFKA_ANSWER_MS * G_TIME_SPAN_MILLISECOND;
}

static bool create_topic(SeamBroker *broker, const SeamTopic *topic, GError **error) {
    g_autofree char *name = seam_kafka_broker_name(broker, topic->name);
    g_autofree char *retention = g_strdup_printf("%" G_GINT64_FORMAT "000", topic->retention_seconds);
    /* Kafka removes and compacts only closed segments. */
    g_autofree char *segment = g_strdup_printf("%" G_GINT64_FORMAT, MAX(topic->retention_seconds, 4) * 250);
    const SeamKafkaSetting expiring[] = {{"cleanup.policy", "delete"},
                                         {"retention.ms", retention},
                                         {"retention.bytes", "-1"},
                                         {"segment.ms", segment},
                                         {NULL}};
    static const SeamKafkaSetting compacted[] = {{"cleanup.policy", "compact"},
                                                 {"segment.ms", "300000"},
                                                 {"delete.retention.ms", "3600000"},
                                                 {"max.message.bytes", LARGEST_MESSAGE},
                                                 {NULL}};
    SeamKafka *client = seam_kafka_broker_borrow(broker, SEAM_KAFKA_ADMIN, error);
    int found = 0;
    bool well = client &&
                seam_kafka_create_topic(client, name, topic->partitions,
                                        topic->retention_seconds ? expiring : compacted, error) &&
                seam_kafka_count_partitions(client, name, &found, error);
    return seam_kafka_broker_return(broker, SEAM_KAFKA_ADMIN, client, well) &&
           (found == topic->partitions ||
            seam_fail(error, SEAM_ERROR_PERMANENT, "Give stream.prefix a value that nothing else uses.",
                      "the topic \"%s\" has %d partitions, not %d", name, found, topic->partitions));
}

static bool bounds(SeamBroker *broker, const char *topic, int64_t *first, int64_t *end, GError **error) {
    g_autofree char *name = seam_kafka_broker_name(broker, topic);
    SeamKafka *client = seam_kafka_broker_borrow(broker, SEAM_KAFKA_ADMIN, error);
    if (!client)
        return false;
    rd_kafka_resp_err_t code = RD_KAFKA_RESP_ERR_NO_ERROR;
    int64_t since = g_get_monotonic_time();
    do
        code = rd_kafka_query_watermark_offsets(client->handle, name, 0, first, end, SEAM_KAFKA_ANSWER_MS);
    while (code && seam_kafka_broker_try_again(client, since));
    return seam_kafka_broker_return(
        broker, SEAM_KAFKA_ADMIN, client,
        !code || seam_kafka_fail(client, code, error, "could not find the ends of the topic \"%s\"", name));
}

static SeamFence *fence_open(SeamBroker *broker, const char *name, GError **error) {
    g_autofree char *id = seam_kafka_broker_name(broker, name);
    SeamFence fence = {seam_kafka_producer_open(&((SeamKafkaBroker *)broker)->cluster, id, writer_settings, error)};
    return fence.client ? g_memdup2(&fence, sizeof fence) : NULL;
}

static void fence_close(SeamFence *fence) {
    seam_kafka_close(fence->client);
    g_free(fence);
}

static bool deliver(SeamKafka *client, const char *name, bool fenced, const SeamMessage *messages, int count,
                    int64_t *end, GError **error) {
    g_autoptr(rd_kafka_topic_t) topic = rd_kafka_topic_new(client->handle, name, NULL);
    client->delivered_offset = -1;
    for (int i = 0; i < count; i++) {
        SeamKafkaMessage message = {topic, 0, messages[i].key, messages[i].value};
        if (!(fenced ? seam_kafka_send(client, &message, error) : seam_kafka_enqueue(client, &message, error)))
            return false;
    }
    if (!(fenced ? seam_kafka_commit(client, error) : seam_kafka_flush(client, error)))
        return false;
    *end = client->delivered_offset + 1;
    return *end > 0 ||
           seam_fail(error, SEAM_ERROR_TRANSIENT, NULL, "Kafka did not say where in \"%s\" it put a message", name);
}

static bool send_messages(SeamBroker *broker, SeamFence *fence, const char *topic, const SeamMessage *messages,
                          int count, int64_t *end, GError **error) {
    g_autofree char *name = seam_kafka_broker_name(broker, topic);
    if (fence)
        return deliver(fence->client, name, true, messages, count, end, error);
    SeamKafka *client = seam_kafka_broker_borrow(broker, SEAM_KAFKA_WRITER, error);
    return seam_kafka_broker_return(broker, SEAM_KAFKA_WRITER, client,
                                    client && deliver(client, name, false, messages, count, end, error));
}

const SeamBrokerOps seam_kafka_broker = {
    .schemes = (const char *const[]){"kafka", NULL},
    .open = open_broker,
    .close = close_broker,
    .create_topic = create_topic,
    .bounds = bounds,
    .fence_open = fence_open,
    .fence_close = fence_close,
    .send = send_messages,
    .cursor_open = seam_kafka_cursor_open,
    .cursor_close = seam_kafka_cursor_close,
    .cursor_next = seam_kafka_cursor_next,
    .group_join = seam_kafka_group_join,
    .group_poll = seam_kafka_group_poll,
    .group_leave = seam_kafka_group_leave,
    .group_holds = seam_kafka_group_holds,
};
