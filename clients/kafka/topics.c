#include "clients/kafka/topics.h"

enum { POLL_MS = 20, METADATA_MS = 2000, ADMIN_MS = 30000 };

/* Asking for one topic by name would create it, on a broker that allows a producer that. */
static bool find_among_all(const SeamKafka *kafka, const rd_kafka_metadata_t *metadata, const char *topic,
                           int *partitions, GError **error) {
    *partitions = 0;
    for (int i = 0; i < metadata->topic_cnt; i++) {
        const rd_kafka_metadata_topic_t *found = &metadata->topics[i];
        if (!g_str_equal(found->topic, topic) || found->err == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART)
            continue;
        if (found->err)
            return seam_kafka_fail(kafka, found->err, error, "could not look up the topic \"%s\"", topic);
        *partitions = found->partition_cnt;
    }
    return true;
}

/* About all topics if `only` is NULL. */
static const rd_kafka_metadata_t *ask_metadata(SeamKafka *kafka, rd_kafka_topic_t *only, GError **error) {
    const rd_kafka_metadata_t *metadata = NULL;
    for (int64_t since = g_get_monotonic_time(); rd_kafka_metadata(kafka->handle, !only, only, &metadata, METADATA_MS);)
        if (!seam_kafka_keep_waiting(kafka, since, "list Kafka's topics", error) ||
            !seam_sleep(kafka->cluster.stop, POLL_MS, error))
            return NULL;
    return metadata;
}

bool seam_kafka_learn_topic(SeamKafka *kafka, rd_kafka_topic_t *topic, GError **error) {
    const rd_kafka_metadata_t *metadata = ask_metadata(kafka, topic, error);
    if (metadata)
        rd_kafka_metadata_destroy(metadata);
    return metadata != NULL;
}

bool seam_kafka_count_partitions(SeamKafka *kafka, const char *topic, int *partitions, GError **error) {
    /* A consumer's question creates nothing, so it need not ask for all. */
    bool by_name = rd_kafka_type(kafka->handle) == RD_KAFKA_CONSUMER;
    g_autoptr(rd_kafka_topic_t) only = by_name ? rd_kafka_topic_new(kafka->handle, topic, NULL) : NULL;
    const rd_kafka_metadata_t *metadata = ask_metadata(kafka, only, error);
    if (!metadata)
        return false;
    bool ok = find_among_all(kafka, metadata, topic, partitions, error);
    rd_kafka_metadata_destroy(metadata);
    return ok;
}

static void ask_to_create(SeamKafka *kafka, const char *topic, int partitions, const SeamKafkaSetting *settings,
                          rd_kafka_queue_t *queue) {
    char reason[256];
    rd_kafka_NewTopic_t *wanted = rd_kafka_NewTopic_new(topic, partitions, -1, reason, sizeof reason);
    for (; settings && settings->name; settings++)
        rd_kafka_NewTopic_set_config(wanted, settings->name, settings->value);
    rd_kafka_AdminOptions_t *options = rd_kafka_AdminOptions_new(kafka->handle, RD_KAFKA_ADMIN_OP_CREATETOPICS);
    rd_kafka_AdminOptions_set_operation_timeout(options, ADMIN_MS, reason, sizeof reason);
    rd_kafka_CreateTopics(kafka->handle, &wanted, 1, options, queue);
    rd_kafka_AdminOptions_destroy(options);
    rd_kafka_NewTopic_destroy(wanted);
}

static bool create(SeamKafka *kafka, const char *topic, int partitions, const SeamKafkaSetting *settings,
                   GError **error) {
    g_autoptr(rd_kafka_queue_t) queue = rd_kafka_queue_new(kafka->handle);
    ask_to_create(kafka, topic, partitions, settings, queue);
    g_autoptr(rd_kafka_event_t) answer = NULL;
    for (int64_t since = g_get_monotonic_time(); !(answer = rd_kafka_queue_poll(queue, SEAM_KAFKA_SLICE_MS));)
        if (!seam_kafka_keep_waiting(kafka, since, "create a topic", error))
            return false;
    rd_kafka_resp_err_t code = rd_kafka_event_error(answer);
    size_t count = 0;
    const rd_kafka_topic_result_t **results =
        code ? NULL : rd_kafka_CreateTopics_result_topics(rd_kafka_event_CreateTopics_result(answer), &count);
    if (count > 0)
        code = rd_kafka_topic_result_error(results[0]);
    return !code || code == RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS ||
           seam_kafka_fail(kafka, code, error, "could not create the topic \"%s\"", topic);
}

bool seam_kafka_create_topic(SeamKafka *kafka, const char *topic, int partitions, const SeamKafkaSetting *settings,
                             GError **error) {
    int found = 0;
    if (!seam_kafka_count_partitions(kafka, topic, &found, error) ||
        (!found && !create(kafka, topic, partitions, settings, error)))
        return false;
    for (int64_t since = g_get_monotonic_time(); !found;)
        if (!seam_sleep(kafka->cluster.stop, POLL_MS, error) ||
            !seam_kafka_count_partitions(kafka, topic, &found, error) ||
            !seam_kafka_keep_waiting(kafka, since, "find a new topic", error))
            return false;
    return true;
}

SeamKafka *seam_kafka_reader_open(const SeamKafkaCluster *cluster, GError **error) {
    static const SeamKafkaSetting settings[] = {
        {"isolation.level", "read_committed", true},
        {"enable.partition.eof", "true", true},
        {"allow.auto.create.topics", "false", true},
        {"enable.auto.commit", "false", true},
        {"auto.offset.reset", "earliest", true},
        {"fetch.wait.max.ms", "10"},
        {"fetch.error.backoff.ms", "50"},
        {"queued.max.messages.kbytes", "16384"},
        {NULL},
    };
    return seam_kafka_connect(cluster, RD_KAFKA_CONSUMER, seam_kafka_configure(cluster, settings, error), error);
}

typedef struct {
    SeamKafka *kafka;
    rd_kafka_topic_t *topic;
    int wait_ms;
    bool whole;
    SeamKafkaMessageFunc each;
    void *context;
} Reading;

/* The end that a read_committed consumer is told of is the first open transaction; the true end comes with it. */
static bool read_partition(Reading *reading, int32_t partition, GError **error) {
    const char *name = rd_kafka_topic_name(reading->topic);
    int64_t first = 0, end = -1, blocked_at = 0;
    for (int64_t since = g_get_monotonic_time();
         seam_kafka_keep_waiting(reading->kafka, since, "read a topic", error);) {
        g_autoptr(rd_kafka_message_t) message = rd_kafka_consume(reading->topic, partition, POLL_MS);
        if (message && message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
            if (end < 0)
                rd_kafka_get_watermark_offsets(reading->kafka->handle, name, partition, &first, &end);
            if (message->offset >= end)
                return true;
            blocked_at = g_get_monotonic_time();
        } else if (message && message->err) {
            return seam_kafka_fail(reading->kafka, message->err, error, "could not read the topic \"%s\"", name);
        } else if (message) {
            since = g_get_monotonic_time();
            blocked_at = 0;
            if (!reading->each(reading->context, message, error))
                return false;
        }
        if (blocked_at && g_get_monotonic_time() - blocked_at >= reading->wait_ms * G_TIME_SPAN_MILLISECOND) {
            reading->whole = false;
            return true;
        }
    }
    return false;
}

bool seam_kafka_read_topic(SeamKafka *reader, const char *topic, int wait_ms, bool *whole, SeamKafkaMessageFunc each,
                           void *context, GError **error) {
    int partitions = 0;
    g_autoptr(rd_kafka_topic_t) handle = rd_kafka_topic_new(reader->handle, topic, NULL);
    bool ok = seam_kafka_count_partitions(reader, topic, &partitions, error);
    Reading reading = {reader, handle, wait_ms, true, each, context};
    for (int32_t partition = 0; ok && partition < partitions; partition++) {
        if (rd_kafka_consume_start(handle, partition, RD_KAFKA_OFFSET_BEGINNING) != 0)
            return seam_kafka_fail(reader, rd_kafka_last_error(), error, "could not read the topic \"%s\"", topic);
        ok = read_partition(&reading, partition, error);
        rd_kafka_consume_stop(handle, partition);
    }
    if (whole)
        *whole = reading.whole;
    return ok;
}
