/* A table's topic: its name, its making, its schemas and its messages. */
#include "sinks/kafka/kafka.h"
#include "sinks/kafka/schema_registry.h"

enum { LONGEST_NAME = 249, DIGEST_LENGTH = 8 };

void seam_kafka_topic_free(void *data) {
    SeamKafkaTopic *topic = data;
    g_clear_pointer(&topic->handle, rd_kafka_topic_destroy);
    g_clear_pointer(&topic->envelope, seam_kafka_envelope_free);
    g_clear_pointer(&topic->keys, seam_kafka_keys_free);
    json_decref(topic->notes);
    g_free(topic);
}

/* Debezium's name, unless that is too long or another table's. */
static char *choose_name(const SeamKafkaSink *sink, const SeamTable *table, const char *identity) {
    g_autofree char *wanted = g_strjoin(".", sink->setup->source, table->schema, table->name, NULL);
    GString *name = g_string_new(NULL);
    for (const char *at = wanted; *at; at = g_utf8_next_char(at))
        g_string_append_c(name, g_ascii_isalnum(*at) || *at == '.' || *at == '-' ? *at : '_');
    if (name->len > LONGEST_NAME || seam_kafka_is_taken(sink, name->str, identity)) {
        g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, identity, -1);
        g_string_truncate(name, LONGEST_NAME - DIGEST_LENGTH - 1);
        g_string_append_printf(name, "_%.*s", DIGEST_LENGTH, digest);
    }
    return g_string_free(name, false);
}

/* Compaction spares the last week, so that a consumer that is behind still gets every change. */
static bool create(SeamKafkaSink *sink, const SeamTable *table, const char *name, GError **error) {
    const json_t *options = sink->setup->endpoint->options;
    g_autoptr(json_t) config =
        table->key_count ? json_pack("{s:s, s:s}", "cleanup.policy", "compact", "min.compaction.lag.ms", "604800000")
                         : json_object();
    json_object_update(config, json_object_get(options, "topic_config"));
    if (!table->key_count)
        json_object_set_new(config, "cleanup.policy", json_string("delete"));
    g_autoptr(GArray) settings = g_array_new(true, true, sizeof(SeamKafkaSetting));
    const char *key;
    json_t *value;
    json_object_foreach (config, key, value)
        g_array_append_vals(settings, &(SeamKafkaSetting){key, json_string_value(value)}, 1);
    int partitions = (int)seam_json_integer(options, "partitions");
    return seam_kafka_create_topic(sink->reader, name, partitions ? partitions : -1, (SeamKafkaSetting *)settings->data,
                                   error);
}

static bool describe(SeamKafkaSink *sink, SeamKafkaTopic *topic, SeamKafkaPart part, GError **error) {
    if (!sink->registry) {
        if (seam_json_flag(sink->setup->endpoint->options, "json_schemas"))
            seam_kafka_envelope_embed_schema(topic->envelope, part);
        return true;
    }
    g_autofree char *subject =
        g_strconcat(rd_kafka_topic_name(topic->handle), part == SEAM_KAFKA_KEY ? "-key" : "-value", NULL);
    g_autoptr(json_t) schema = seam_kafka_envelope_schema(topic->envelope, part);
    g_autoptr(json_t) avro = seam_kafka_avro_schema(schema);
    uint32_t id = 0;
    if (!seam_schema_registry_add(sink->registry, subject, avro, sink->setup->stop, &id, error))
        return false;
    seam_kafka_envelope_set_id(topic->envelope, part, id);
    return true;
}

/* A table that has had a topic, and now has a new one, needs its rows sent again. */
static bool find_topic(SeamKafkaSink *sink, SeamKafkaTopic *topic, const SeamTable *table, GError **error) {
    g_autofree char *identity = g_strdup_printf("%zu:%s.%s", strlen(table->schema), table->schema, table->name);
    const char *known = seam_json_string(topic->notes, "table");
    bool renamed = g_strcmp0(known, identity) != 0;
    g_autofree char *name =
        renamed ? choose_name(sink, table, identity) : g_strdup(seam_json_string(topic->notes, "topic"));
    int partitions = 0;
    if (!seam_kafka_count_partitions(sink->reader, name, &partitions, error) ||
        (!partitions && !create(sink, table, name, error)))
        return false;
    if (renamed || !partitions) {
        json_object_update_new(topic->notes, json_pack("{s:s, s:s, s:o*}", "topic", name, "table", identity, "missing",
                                                       known ? json_true() : NULL));
        json_object_del(topic->notes, "ends");
        topic->notes_unsaved = true;
    }
    g_autoptr(rd_kafka_topic_t) old = topic->handle;
    topic->handle = rd_kafka_topic_new(sink->producer->handle, name, NULL);
    return seam_kafka_learn_topic(sink->producer, topic->handle, error);
}

bool seam_kafka_define(SeamSink *base, G_GNUC_UNUSED const SeamTransaction *transaction, const SeamTable *table,
                       SeamStanding *standing, GError **error) {
    SeamKafkaSink *sink = (SeamKafkaSink *)base;
    SeamKafkaTopic *topic = g_hash_table_lookup(sink->topics, GINT_TO_POINTER(table->id));
    if (!topic) {
        topic = g_memdup2(&(SeamKafkaTopic){table->id}, sizeof *topic);
        g_hash_table_insert(sink->topics, GINT_TO_POINTER(table->id), topic);
        if (!seam_kafka_recall(sink, topic, error))
            return false;
    }
    if (!seam_kafka_mind_timeout(sink, error) || !find_topic(sink, topic, table, error))
        return false;
    bool missing = seam_json_flag(topic->notes, "missing") && seam_endpoint_wants_copy(sink->setup->endpoint);
    *standing = missing ? SEAM_MIRROR_MISSING : SEAM_MIRROR_READY;
    g_autoptr(SeamKafkaEnvelope) old = topic->envelope;
    topic->envelope = seam_kafka_envelope_new(table, rd_kafka_topic_name(topic->handle), sink->setup->source,
                                              sink->database, sink->registry != NULL);
    topic->envelope->scratch.altered = old ? old->scratch.altered : 0;
    return (!table->key_count || describe(sink, topic, SEAM_KAFKA_KEY, error)) &&
           describe(sink, topic, SEAM_KAFKA_VALUE, error);
}

bool seam_kafka_emit(SeamKafkaSink *sink, SeamKafkaTopic *topic, SeamBytes key, const SeamKafkaEvent *event,
                     const char *header, GError **error) {
    SeamKafkaMessage message = {.topic = topic->handle,
                                .partition = key.data ? RD_KAFKA_PARTITION_UA : 0,
                                .key = key,
                                .value = seam_kafka_envelope_value(topic->envelope, event, &sink->value),
                                .header = header,
                                .header_value = seam_buffer_bytes(&sink->header),
                                .tag = topic->id};
    topic->has_sent = true;
    if (!sink->began)
        sink->began = g_get_monotonic_time();
    bool ok = seam_kafka_send(sink->producer, &message, error);
    message.value = (SeamBytes){0};
    return seam_kafka_blame(sink,
                            ok && (event->op != 'd' || !key.data || seam_kafka_send(sink->producer, &message, error)));
}
