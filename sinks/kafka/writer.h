/* Writes one message as Kafka Connect's JSON converter or Confluent's Avro converter would. */
#pragma once

#include "base/bytes.h"

typedef struct {
    SeamBuffer *out;
    bool avro;
} SeamKafkaWriter;

void seam_kafka_put_bool(SeamKafkaWriter writer, bool value);
void seam_kafka_put_integer(SeamKafkaWriter writer, int64_t value);
void seam_kafka_put_real(SeamKafkaWriter writer, double value, bool single);
void seam_kafka_put_string(SeamKafkaWriter writer, SeamBytes text);
void seam_kafka_put_bytes(SeamKafkaWriter writer, SeamBytes bytes);

/* Punctuation and names, which only JSON has. */
static inline void seam_kafka_put_syntax(SeamKafkaWriter writer, const char *text) {
    if (!writer.avro)
        seam_buffer_append(writer.out, text, strlen(text));
}

/* Precedes an optional value, which follows only if it is `present`. Returns that. */
static inline bool seam_kafka_put_optional(SeamKafkaWriter writer, bool present) {
    if (writer.avro)
        seam_buffer_byte(writer.out, present ? 2 : 0);
    else if (!present)
        seam_kafka_put_syntax(writer, "null");
    return present;
}

/* An array is "[", this before each item, and then its end. */
static inline void seam_kafka_put_item(SeamKafkaWriter writer, bool first) {
    if (writer.avro || !first)
        seam_buffer_byte(writer.out, writer.avro ? 2 : ',');
}

static inline void seam_kafka_put_array_end(SeamKafkaWriter writer) {
    seam_buffer_byte(writer.out, writer.avro ? 0 : ']');
}
