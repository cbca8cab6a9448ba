#include "clients/kafka/producer.h"

enum { FULL_QUEUE_WAIT_MS = 2 };

static bool fail_lost(const SeamKafka *kafka, GError **error) {
    return seam_kafka_fail(kafka, kafka->lost, error, "Kafka did not take a message");
}

/* These calls carry on where they timed out. */
static bool finish(SeamKafka *kafka, rd_kafka_error_t *(*call)(rd_kafka_t *, int), const char *action, GError **error) {
    for (int64_t since = g_get_monotonic_time();;) {
        g_autoptr(rd_kafka_error_t) failure = call(kafka->handle, SEAM_KAFKA_SLICE_MS);
        if (!failure)
            return true;
        rd_kafka_poll(kafka->handle, 0);
        if (kafka->lost)
            return fail_lost(kafka, error);
        if (!rd_kafka_error_is_retriable(failure))
            return seam_kafka_fail(kafka, rd_kafka_error_code(failure), error, "could not %s", action);
        if (!seam_kafka_keep_waiting(kafka, since, action, error))
            return false;
    }
}

SeamKafka *seam_kafka_producer_open(const SeamKafkaCluster *cluster, const char *transactional_id,
                                    const SeamKafkaSetting *settings, GError **error) {
    const SeamKafkaSetting usual[] = {
        {"transactional.id", transactional_id, true},
        {"delivery.report.only.error", "true", true},
        {"partitioner", "murmur2_random"},
        {"queue.buffering.max.kbytes", "8192"},
        {"queue.buffering.max.messages", "20000"},
        {"retry.backoff.ms", "20"},
    };
    g_autoptr(GArray) all = g_array_new(true, true, sizeof(SeamKafkaSetting));
    g_array_append_vals(all, usual, G_N_ELEMENTS(usual));
    for (; settings && settings->name; settings++)
        g_array_append_vals(all, settings, 1);
    rd_kafka_conf_t *conf = seam_kafka_configure(cluster, (SeamKafkaSetting *)all->data, error);
    g_autoptr(SeamKafka) kafka = seam_kafka_connect(cluster, RD_KAFKA_PRODUCER, conf, error);
    if (!kafka || !finish(kafka, rd_kafka_init_transactions, "start Kafka's transactions", error))
        return NULL;
    return g_steal_pointer(&kafka);
}

static rd_kafka_resp_err_t enqueue(SeamKafka *kafka, const SeamKafkaMessage *message) {
    const rd_kafka_vu_t parts[] = {
        {RD_KAFKA_VTYPE_RKT, .u.rkt = message->topic},
        {RD_KAFKA_VTYPE_PARTITION, .u.i32 = message->partition},
        {RD_KAFKA_VTYPE_MSGFLAGS, .u.i = RD_KAFKA_MSG_F_COPY},
        {RD_KAFKA_VTYPE_KEY, .u.mem = {(void *)message->key.data, message->key.size}},
        {RD_KAFKA_VTYPE_VALUE, .u.mem = {(void *)message->value.data, message->value.size}},
        {RD_KAFKA_VTYPE_OPAQUE, .u.ptr = GINT_TO_POINTER(message->tag)},
        {RD_KAFKA_VTYPE_HEADER,
         .u.header = {message->header, message->header_value.data, (ssize_t)message->header_value.size}},
    };
    g_autoptr(rd_kafka_error_t) failure =
        rd_kafka_produceva(kafka->handle, parts, G_N_ELEMENTS(parts) - !message->header);
    return rd_kafka_error_code(failure);
}

bool seam_kafka_send(SeamKafka *kafka, const SeamKafkaMessage *message, GError **error) {
    if (!kafka->in_transaction) {
        g_autoptr(rd_kafka_error_t) failure = rd_kafka_begin_transaction(kafka->handle);
        if (failure)
            return seam_kafka_fail(kafka, rd_kafka_error_code(failure), error, "could not begin a Kafka transaction");
        kafka->in_transaction = true;
    }
    return seam_kafka_enqueue(kafka, message, error);
}

bool seam_kafka_enqueue(SeamKafka *kafka, const SeamKafkaMessage *message, GError **error) {
    rd_kafka_resp_err_t code = enqueue(kafka, message);
    if (G_LIKELY(!code))
        return true;
    /* An empty queue that is full is smaller than the message. */
    for (int64_t since = g_get_monotonic_time(); code == RD_KAFKA_RESP_ERR__QUEUE_FULL;) {
        rd_kafka_poll(kafka->handle, FULL_QUEUE_WAIT_MS);
        if (!seam_kafka_keep_waiting(kafka, since, "send to Kafka", error))
            return false;
        bool empty = rd_kafka_outq_len(kafka->handle) == 0;
        code = enqueue(kafka, message);
        if (empty && code == RD_KAFKA_RESP_ERR__QUEUE_FULL)
            return seam_fail(error, SEAM_ERROR_PERMANENT, "Raise the property queue.buffering.max.kbytes.",
                             "a message of %zu bytes is too large for the Kafka client's queue", message->value.size);
    }
    if (!code)
        return true;
    /* The transaction may have failed over an earlier message, whose report is on its way. */
    rd_kafka_poll(kafka->handle, code == RD_KAFKA_RESP_ERR__STATE ? SEAM_KAFKA_SLICE_MS : 0);
    if (kafka->lost)
        return fail_lost(kafka, error);
    kafka->lost_tag = message->tag;
    return seam_kafka_fail(kafka, code, error, "could not send a message of %zu bytes to the topic \"%s\"",
                           message->key.size + message->value.size, rd_kafka_topic_name(message->topic));
}

bool seam_kafka_flush(SeamKafka *kafka, GError **error) {
    for (int64_t since = g_get_monotonic_time(); rd_kafka_flush(kafka->handle, SEAM_KAFKA_SLICE_MS) && !kafka->lost;)
        if (!seam_kafka_keep_waiting(kafka, since, "send to Kafka", error))
            return false;
    return !kafka->lost || fail_lost(kafka, error);
}

bool seam_kafka_commit(SeamKafka *kafka, GError **error) {
    if (kafka->in_transaction && !finish(kafka, rd_kafka_commit_transaction, "commit to Kafka", error))
        return false;
    kafka->in_transaction = false;
    return true;
}
