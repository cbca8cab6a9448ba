/* Finding, making and reading whole topics. */
#pragma once

#include "clients/kafka/client.h"

/* Sets `*partitions` to 0 if there is no such topic. Never makes a broker create it. */
bool seam_kafka_count_partitions(SeamKafka *kafka, const char *topic, int *partitions, GError **error);
/* Makes the topic unless it is there, and waits until it is known. `partitions` may be -1 for the broker's default, as
 * the replication always is; `settings` are topic configurations, and may be NULL. */
bool seam_kafka_create_topic(SeamKafka *kafka, const char *topic, int partitions, const SeamKafkaSetting *settings,
                             GError **error);

/* Has the client look up a topic that exists. Left to itself, it may take a second over that at the first message. */
bool seam_kafka_learn_topic(SeamKafka *kafka, rd_kafka_topic_t *topic, GError **error);

/* A read_committed consumer outside any group, for seam_kafka_read_topic() and the calls above. */
SeamKafka *seam_kafka_reader_open(const SeamKafkaCluster *cluster, GError **error);

typedef bool (*SeamKafkaMessageFunc)(void *context, const rd_kafka_message_t *message, GError **error);

/* Gives each committed message, partition by partition; a missing topic has none. A transaction that is still open
 * hides all that follows it, even what is committed. So this waits up to `wait_ms` for those that are open at the
 * start, and `*whole`, which may be NULL, says whether they ended. */
bool seam_kafka_read_topic(SeamKafka *reader, const char *topic, int wait_ms, bool *whole, SeamKafkaMessageFunc each,
                           void *context, GError **error);
