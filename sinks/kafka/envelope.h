/* The keys and values of a table's messages, in Debezium's envelope. Needs no connection. */
#pragma once

#include "sinks/kafka/types.h"
#include "stream/record.h"

typedef enum { SEAM_KAFKA_KEY, SEAM_KAFKA_VALUE } SeamKafkaPart;

typedef struct {
    SeamKafkaType type;
    char *name;  /* as Avro allows it, if that is the format */
    char *label; /* a comma, the name in JSON and a colon */
} SeamKafkaField;

typedef struct {
    SeamTable *table;
    const char *source, *database;
    char *space; /* of the schemas' names */
    bool avro, mysql;
    SeamKafkaField *fields;
    SeamBuffer heads[2]; /* by part: what precedes it, such as its schema's id */
    SeamKafkaScratch scratch;
} SeamKafkaEnvelope;

/* Borrows `source` and `database`. */
SeamKafkaEnvelope *seam_kafka_envelope_new(const SeamTable *table, const char *topic, const char *source,
                                           const char *database, bool avro);
void seam_kafka_envelope_free(SeamKafkaEnvelope *envelope);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SeamKafkaEnvelope, seam_kafka_envelope_free)

/* Its Connect schema. */
json_t *seam_kafka_envelope_schema(const SeamKafkaEnvelope *envelope, SeamKafkaPart part);
/* From now on the part starts with this id in Confluent's wire format or, in JSON, with its whole schema. */
void seam_kafka_envelope_set_id(SeamKafkaEnvelope *envelope, SeamKafkaPart part, uint32_t id);
void seam_kafka_envelope_embed_schema(SeamKafkaEnvelope *envelope, SeamKafkaPart part);

typedef struct {
    const SeamTransaction *transaction;
    int64_t ordinal; /* among the table's events in the transaction */
    char op;
    const SeamValue *before, *after;
    SeamBytes gone_key; /* stands in for `before`: a key that seam_kafka_envelope_owns_key() has accepted */
} SeamKafkaEvent;

/* These replace what `out` holds, and return it. Where `row` lacks a part of its key, `other` has it. A `plain` key is
 * bare JSON in any format, for a header. */
SeamBytes seam_kafka_envelope_key(SeamKafkaEnvelope *envelope, const SeamValue *row, const SeamValue *other, bool plain,
                                  SeamBuffer *out);
SeamBytes seam_kafka_envelope_value(SeamKafkaEnvelope *envelope, const SeamKafkaEvent *event, SeamBuffer *out);

/* Whether a key from the topic has the form that this envelope gives keys. */
bool seam_kafka_envelope_owns_key(const SeamKafkaEnvelope *envelope, SeamBytes key);
