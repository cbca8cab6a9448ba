/* Kafka as the home of the stream and the state; what the files of this folder share. */
#pragma once

#include "broker/broker.h"
#include "clients/kafka/client.h"

enum { SEAM_KAFKA_ANSWER_MS = 10000, SEAM_KAFKA_POLL_MS = 100 };

typedef enum { SEAM_KAFKA_WRITER, SEAM_KAFKA_READER, SEAM_KAFKA_ADMIN, SEAM_KAFKA_ROLES } SeamKafkaRole;

typedef struct {
    SeamBroker base;
    SeamKafkaCluster cluster;
    char *prefix;                        /* of all names, with its hyphen */
    GAsyncQueue *idle[SEAM_KAFKA_ROLES]; /* clients, kept because connecting is slow */
} SeamKafkaBroker;

/* broker.c */
char *seam_kafka_broker_name(const SeamBroker *broker, const char *name);
SeamKafka *seam_kafka_broker_borrow(SeamBroker *broker, SeamKafkaRole role, GError **error);
/* Keeps the client, which may be NULL, only if all went `well`; returns that. */
bool seam_kafka_broker_return(SeamBroker *broker, SeamKafkaRole role, SeamKafka *client, bool well);
/* Topics and groups have no leader for a moment after they are made, and after a broker's restart. So this pauses, and
 * says whether a question that was first asked at `since` is worth asking again. */
bool seam_kafka_broker_try_again(SeamKafka *client, int64_t since);

/* cursor.c */
extern const SeamKafkaSetting seam_kafka_cursor_settings[];
SeamCursor *seam_kafka_cursor_open(SeamBroker *broker, const char *topic, GError **error);
void seam_kafka_cursor_close(SeamCursor *cursor);
bool seam_kafka_cursor_next(SeamCursor *cursor, int64_t *offset, const SeamMessage **message, GError **error);

/* group.c */
SeamGroup *seam_kafka_group_join(SeamBroker *broker, const char *name, char **topics, SeamAssignFunc assign,
                                 void *context, GError **error);
bool seam_kafka_group_poll(SeamGroup *group, GError **error);
void seam_kafka_group_leave(SeamGroup *group);
bool seam_kafka_group_holds(SeamBroker *broker, const char *name, const char *topic, bool *held, GError **error);
