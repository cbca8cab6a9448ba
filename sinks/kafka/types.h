/* Debezium's default encoding of each column type, and its Kafka Connect schema. */
#pragma once

#include "model/table.h"
#include "sinks/kafka/writer.h"

typedef enum {
    SEAM_KAFKA_BOOLEAN,
    SEAM_KAFKA_INT8,
    SEAM_KAFKA_INT16,
    SEAM_KAFKA_INT32,
    SEAM_KAFKA_INT64,
    SEAM_KAFKA_YEAR,
    SEAM_KAFKA_FLOAT32,
    SEAM_KAFKA_FLOAT64,
    SEAM_KAFKA_DATE,
    SEAM_KAFKA_TIME,
    SEAM_KAFKA_MICRO_TIME,
    SEAM_KAFKA_TIMESTAMP,
    SEAM_KAFKA_MICRO_TIMESTAMP,
    SEAM_KAFKA_MICRO_DURATION,
    SEAM_KAFKA_VARIABLE_DECIMAL,
    /* The rest have a length. */
    SEAM_KAFKA_DECIMAL,
    SEAM_KAFKA_BITS,
    SEAM_KAFKA_BYTES,
    SEAM_KAFKA_STRING,
    SEAM_KAFKA_JSON,
    SEAM_KAFKA_XML,
    SEAM_KAFKA_UUID,
    SEAM_KAFKA_ZONED_TIME,
    SEAM_KAFKA_ZONED_TIMESTAMP,
} SeamKafkaEncoding;

typedef struct {
    SeamKafkaEncoding encoding;
    SeamColumn column; /* the type, precision and scale of a value or an array's item; a bit string's length too */
    bool array;
    bool mysql;
} SeamKafkaType;

SeamKafkaType seam_kafka_type_of(const SeamTable *table, const SeamColumn *column);
/* As Connect's JSON converter writes schemas. */
json_t *seam_kafka_type_schema(const SeamKafkaType *type, bool optional);
/* The Avro schema that Confluent's converter makes of a Connect schema. */
json_t *seam_kafka_avro_schema(const json_t *schema);

/* Working memory for values; start from {0}. */
typedef struct {
    SeamArena arena;
    SeamBuffer text;
    bool from_log;   /* the row being written */
    int64_t altered; /* values that the encoding could not hold */
} SeamKafkaScratch;

void seam_kafka_scratch_clear(SeamKafkaScratch *scratch);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SeamKafkaScratch, seam_kafka_scratch_clear)

/* An UNCHANGED value becomes the placeholder. False, with nothing written, for NULL and for what the encoding lacks. */
bool seam_kafka_put_value(SeamKafkaWriter writer, const SeamKafkaType *type, const SeamValue *value,
                          SeamKafkaScratch *scratch);
/* Zero, or empty: what Debezium puts into a NOT NULL column of which it knows nothing. */
void seam_kafka_put_blank(SeamKafkaWriter writer, const SeamKafkaType *type, SeamKafkaScratch *scratch);
/* Passes over a value in Avro. */
void seam_kafka_skip_value(SeamReader *reader, const SeamKafkaType *type);
