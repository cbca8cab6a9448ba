/* What the parts of the Kafka destination share.
 *
 * A batch is one Kafka transaction, which also writes the progress to a compacted topic. Where a batch cannot be one,
 * because it would outlast the transaction timeout or must read its own messages, it is committed in parts. Each part
 * stores how far each table's events have been sent, so that they are passed over if the batch has to be made again. */
#pragma once

#include "apply/sink.h"
#include "clients/kafka/producer.h"
#include "clients/kafka/topics.h"
#include "sinks/kafka/envelope.h"

/* A place in a table's events: a transaction, and how many of them it has had. */
typedef struct {
    int64_t sequence, count;
} SeamKafkaPlace;

/* Changes are held back during a copy, so each of the two rises on its own. */
typedef enum { SEAM_KAFKA_CHANGES, SEAM_KAFKA_COPIED_ROWS, SEAM_KAFKA_TRACKS } SeamKafkaTrack;

typedef struct SeamKafkaKeys SeamKafkaKeys;

typedef struct {
    int id;
    rd_kafka_topic_t *handle;
    SeamKafkaEnvelope *envelope;
    /* Stored: "topic" and "table", their names; "missing" while the topic's loss is news; "sent", by track; and the
     * topic's "ends" when the "copy" with that id began. */
    json_t *notes;
    bool notes_unsaved;
    bool has_sent; /* in the open transaction */
    SeamKafkaPlace reached[SEAM_KAFKA_TRACKS], sent[SEAM_KAFKA_TRACKS];
    SeamKafkaKeys *keys; /* while rows that are gone are looked for */
} SeamKafkaTopic;

typedef struct {
    SeamSink sink;
    const SeamSinkSetup *setup;
    SeamKafkaCluster cluster;
    char *registry, *database;
    SeamKafka *reader, *producer;
    char *progress_name;
    rd_kafka_topic_t *progress_topic;
    SeamLaneId lane;
    json_t *stored;     /* what the progress topic holds, by key */
    bool stored_is_old; /* a table has come from the other lane since */
    GHashTable *topics; /* by table id */
    int64_t began, longest_part;
    SeamBuffer key, value, header;
} SeamKafkaSink;

/* Passes `ok` on. After a failure, it names the table whose message Kafka refused, if any. */
static inline bool seam_kafka_blame(SeamKafkaSink *sink, bool ok) {
    sink->sink.culprit = ok ? 0 : sink->producer->lost_tag;
    return ok;
}

/* progress.c */
bool seam_kafka_owner(SeamSink *sink, SeamClaim *claim, GError **error);
bool seam_kafka_claim(SeamSink *sink, SeamLaneId lane, const SeamClaim *previous, const SeamClaim *claim,
                      SeamProgress *progress, GError **error);
bool seam_kafka_commit_batch(SeamSink *sink, const SeamProgress *progress, GError **error);
bool seam_kafka_commit_part(SeamKafkaSink *sink, GError **error);
/* Between two events: commits a part if the transaction has been open for long. */
bool seam_kafka_mind_timeout(SeamKafkaSink *sink, GError **error);
/* Fills in the topic's `notes` and `sent`. */
bool seam_kafka_recall(SeamKafkaSink *sink, SeamKafkaTopic *topic, GError **error);
/* Whether the topic belongs to a table that is not called so. */
bool seam_kafka_is_taken(const SeamKafkaSink *sink, const char *topic, const char *table);

/* topic.c */
bool seam_kafka_define(SeamSink *sink, const SeamTransaction *transaction, const SeamTable *table,
                       SeamStanding *standing, GError **error);
void seam_kafka_topic_free(void *data);
/* Sends an event under the key, and after a delete its tombstone. `header` names what the sink's `header` holds. */
bool seam_kafka_emit(SeamKafkaSink *sink, SeamKafkaTopic *topic, SeamBytes key, const SeamKafkaEvent *event,
                     const char *header, GError **error);

/* sweep.c */
/* Notes where the topic's partitions end as a copy begins. */
bool seam_kafka_note_ends(SeamKafkaSink *sink, SeamKafkaTopic *topic, int64_t copy, GError **error);
/* Whether the copy still has to do away with messages from before it. Not so if a part went on to a later copy. */
bool seam_kafka_replaces_messages(const SeamKafkaTopic *topic, const SeamCopy *copy);
/* Spares a key in the next sweep. */
bool seam_kafka_spare(SeamKafkaTopic *topic, SeamBytes key, GError **error);
/* Deletes the keys that are live in the topic: `all`, or those that have had no message since the ends were noted. */
bool seam_kafka_sweep(SeamKafkaSink *sink, SeamKafkaTopic *topic, const SeamTransaction *transaction, bool all,
                      GError **error);
void seam_kafka_keys_free(SeamKafkaKeys *keys);
