/* A librdkafka handle with seam's configuration, errors and stopping. One thread drives a client. */
#pragma once

#include <librdkafka/rdkafka.h>

#include "base/json.h"
#include "base/stop.h"

enum {
    SEAM_KAFKA_SLICE_MS = 250,      /* the longest wait between two looks at the stop */
    SEAM_KAFKA_PATIENCE_MS = 60000, /* for a cluster that was reached and then does not answer */
};

/* Outlives its clients. */
typedef struct {
    const char *url;          /* kafka://host:port[,host:port] */
    const json_t *properties; /* the user's librdkafka properties, as texts; may be NULL */
    const SeamStop *stop;
    int patience_ms; /* in place of SEAM_KAFKA_PATIENCE_MS, unless 0 */
} SeamKafkaCluster;

/* A list of them ends with a NULL name. */
typedef struct {
    const char *name, *value;
    bool fixed; /* correctness rests on it, so the user's properties may not set it */
} SeamKafkaSetting;

typedef struct {
    rd_kafka_t *handle; /* its opaque is this client */
    SeamKafkaCluster cluster;
    char trouble[512];           /* what librdkafka last said about a connection */
    rd_kafka_resp_err_t refusal; /* set once logging in or TLS has failed */
    rd_kafka_resp_err_t lost;    /* why a message was not delivered, */
    int lost_tag;                /* and the tag that it was sent with */
    int64_t delivered_offset;    /* of the last message that was reported as delivered */
    bool in_transaction;
    void *owner; /* for its owner's callbacks */
} SeamKafka;

G_DEFINE_AUTOPTR_CLEANUP_FUNC(rd_kafka_conf_t, rd_kafka_conf_destroy)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rd_kafka_topic_t, rd_kafka_topic_destroy)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rd_kafka_queue_t, rd_kafka_queue_destroy)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rd_kafka_event_t, rd_kafka_event_destroy)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rd_kafka_error_t, rd_kafka_error_destroy)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rd_kafka_message_t, rd_kafka_message_destroy)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rd_kafka_topic_partition_list_t, rd_kafka_topic_partition_list_destroy)

/* The settings, overridden by the user's properties, whose secrets it registers. Errors are of class USAGE. */
rd_kafka_conf_t *seam_kafka_configure(const SeamKafkaCluster *cluster, const SeamKafkaSetting *settings,
                                      GError **error);
/* Takes `conf`, which may be NULL after a failure, and returns once a broker has answered. */
SeamKafka *seam_kafka_connect(const SeamKafkaCluster *cluster, rd_kafka_type_t type, rd_kafka_conf_t *conf,
                              GError **error);
/* Gives up an open transaction. Topic handles and queues must be destroyed first. */
void seam_kafka_close(SeamKafka *kafka);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SeamKafka, seam_kafka_close)

/* Fails with the code's class and hint, and its text appended. */
G_GNUC_PRINTF(4, 5)
bool seam_kafka_fail(const SeamKafka *kafka, rd_kafka_resp_err_t code, GError **error, const char *format, ...);
/* For a loop that began at `since`, by g_get_monotonic_time(): fails once stopped, refused or out of patience. */
bool seam_kafka_keep_waiting(const SeamKafka *kafka, int64_t since, const char *action, GError **error);
