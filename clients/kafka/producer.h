/* Writing in transactions. After any failure, close the producer and start again from what is committed. */
#pragma once

#include "base/bytes.h"
#include "clients/kafka/client.h"

/* Fences off earlier producers of the id, and settles their open transaction. `settings` may be NULL. */
SeamKafka *seam_kafka_producer_open(const SeamKafkaCluster *cluster, const char *transactional_id,
                                    const SeamKafkaSetting *settings, GError **error);

/* Its bytes are copied. A key or value whose `data` is NULL is null. */
typedef struct {
    rd_kafka_topic_t *topic;
    int32_t partition; /* or RD_KAFKA_PARTITION_UA: by the key, as Java's clients choose */
    SeamBytes key, value;
    const char *header; /* the name of its one header, or NULL */
    SeamBytes header_value;
    int tag; /* comes back as the client's `lost_tag` if this message fails, in this call or a later one */
} SeamKafkaMessage;

/* Begins a transaction if none is open, and waits while the queue is full. */
bool seam_kafka_send(SeamKafka *kafka, const SeamKafkaMessage *message, GError **error);
/* Waits until the brokers have all that was sent. */
bool seam_kafka_flush(SeamKafka *kafka, GError **error);
/* Does nothing if nothing was sent. After a failure the transaction may have been committed all the same. */
bool seam_kafka_commit(SeamKafka *kafka, GError **error);

/* Sends for a producer without transactions, from seam_kafka_connect(). */
bool seam_kafka_enqueue(SeamKafka *kafka, const SeamKafkaMessage *message, GError **error);
