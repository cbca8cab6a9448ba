/* Kafka as a destination: a topic for each table, with the messages that Debezium would write. */
#include "config/url.h"
#include "sinks/kafka/kafka.h"
#include "sinks/kafka/schema_registry.h"

extern const SeamSinkOps seam_kafka_sink;

static void close_sink(SeamSink *base) {
    SeamKafkaSink *sink = (SeamKafkaSink *)base;
    g_hash_table_unref(sink->topics);
    g_clear_pointer(&sink->progress_topic, rd_kafka_topic_destroy);
    g_clear_pointer(&sink->producer, seam_kafka_close);
    g_clear_pointer(&sink->reader, seam_kafka_close);
    json_decref(sink->stored);
    seam_buffer_clear(&sink->key);
    seam_buffer_clear(&sink->value);
    seam_buffer_clear(&sink->header);
    g_free(sink->progress_name);
    g_free(sink->registry);
    g_free(sink->database);
    g_free(sink);
}

/* The path of the source's URL. */
static char *database_of(const SeamEndpoint *source) {
    g_autoptr(GRegex) path = g_regex_new("^[^/]*//[^/?]*/([^?]*)", 0, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    g_autofree char *escaped =
        source && g_regex_match(path, source->url, 0, &match) ? g_match_info_fetch(match, 1) : NULL;
    g_autofree char *name = g_uri_unescape_string(escaped, NULL);
    return g_utf8_make_valid(name ? name : "", -1);
}

static SeamSink *open_sink(const SeamSinkSetup *setup, GError **error) {
    SeamKafkaSink *sink = g_new(SeamKafkaSink, 1);
    const json_t *options = setup->endpoint->options;
    *sink = (SeamKafkaSink){.sink = {&seam_kafka_sink},
                            .setup = setup,
                            .cluster = {setup->endpoint->url, json_object_get(options, "properties"), setup->stop},
                            .database = database_of(setup->source_endpoint),
                            .progress_name = g_strdup_printf("_seam.%s.progress", setup->source),
                            .stored = json_object(),
                            .topics = g_hash_table_new_full(NULL, NULL, NULL, seam_kafka_topic_free)};
    g_autoptr(SeamSink) owned = &sink->sink;
    const char *registry = seam_json_string(options, "schema_registry");
    sink->registry = registry ? seam_url_accept(registry, error) : NULL;
    if (registry && !sink->registry)
        return NULL;
    sink->reader = seam_kafka_reader_open(&sink->cluster, error);
    return sink->reader ? g_steal_pointer(&owned) : NULL;
}

static bool check(SeamSink *base, G_GNUC_UNUSED SeamFindings *findings, GError **error) {
    const SeamKafkaSink *sink = (SeamKafkaSink *)base;
    return !sink->registry || seam_schema_registry_check(sink->registry, sink->setup->stop, error);
}

static SeamKafkaTopic *topic_of(const SeamSink *base, int table) {
    return g_hash_table_lookup(((const SeamKafkaSink *)base)->topics, GINT_TO_POINTER(table));
}

static void forget(SeamSink *base, int table) {
    SeamKafkaSink *sink = (SeamKafkaSink *)base;
    g_hash_table_remove(sink->topics, GINT_TO_POINTER(table));
    sink->stored_is_old = true;
}

/* ---- Events */

/* Counts an event, and says whether it is new: an earlier try at its batch may have committed it. */
static bool reach(SeamKafkaTopic *topic, SeamKafkaTrack track, SeamKafkaEvent *event) {
    const SeamTransaction *transaction = event->transaction;
    SeamKafkaPlace *place = &topic->reached[track];
    const SeamKafkaPlace *sent = &topic->sent[track];
    event->ordinal = place->sequence == transaction->sequence ? place->count : 0;
    *place = (SeamKafkaPlace){transaction->sequence, event->ordinal + 1};
    return place->sequence > sent->sequence || (place->sequence == sent->sequence && place->count > sent->count);
}

static bool finish(SeamKafkaSink *sink, SeamKafkaTopic *topic, SeamKafkaTrack track, GError **error) {
    topic->sent[track] = topic->reached[track];
    return seam_kafka_mind_timeout(sink, error);
}

static bool emit_row(SeamKafkaSink *sink, SeamKafkaTopic *topic, const SeamKafkaEvent *event, GError **error) {
    const SeamValue *row = event->after ? event->after : event->before;
    SeamBytes key = seam_kafka_envelope_key(topic->envelope, row, event->before, false, &sink->key);
    return seam_kafka_emit(sink, topic, key, event, NULL, error);
}

/* The old key is deleted and the new one created, each naming the other. */
static bool emit_key_change(SeamKafkaSink *sink, SeamKafkaTopic *topic, SeamKafkaEvent event, GError **error) {
    const SeamValue *rows[] = {event.before, event.after};
    for (int i = 0; i < 2; i++) {
        event = (SeamKafkaEvent){event.transaction, event.ordinal, "dc"[i], i ? NULL : rows[0], i ? rows[1] : NULL};
        seam_kafka_envelope_key(topic->envelope, rows[!i], rows[i], true, &sink->header);
        SeamBytes key = seam_kafka_envelope_key(topic->envelope, rows[i], rows[!i], false, &sink->key);
        if (!seam_kafka_emit(sink, topic, key, &event, i ? "__debezium.oldkey" : "__debezium.newkey", error))
            return false;
    }
    return true;
}

static bool change(SeamSink *base, G_GNUC_UNUSED SeamTarget target, const SeamTransaction *transaction,
                   const SeamChange *change, GError **error) {
    static const char ops[] = {
        [SEAM_OP_INSERT] = 'c', [SEAM_OP_UPDATE] = 'u', [SEAM_OP_DELETE] = 'd', [SEAM_OP_PATCH] = 'r'};
    SeamKafkaSink *sink = (SeamKafkaSink *)base;
    SeamKafkaTopic *topic = topic_of(base, change->table->id);
    SeamKafkaEvent event = {transaction, 0, ops[change->op], change->before, change->after};
    if (!reach(topic, SEAM_KAFKA_CHANGES, &event))
        return true;
    bool moves =
        change->before && change->after && seam_table_key_changes(change->table, change->before, change->after);
    return (moves ? emit_key_change(sink, topic, event, error) : emit_row(sink, topic, &event, error)) &&
           finish(sink, topic, SEAM_KAFKA_CHANGES, error);
}

/* Rows without a key cannot be deleted one by one. */
static bool truncate_table(SeamSink *base, G_GNUC_UNUSED SeamTarget target, const SeamTransaction *transaction,
                           const SeamTable *table, GError **error) {
    SeamKafkaSink *sink = (SeamKafkaSink *)base;
    SeamKafkaTopic *topic = topic_of(base, table->id);
    SeamKafkaEvent event = {transaction, .op = 't'};
    if (!reach(topic, SEAM_KAFKA_CHANGES, &event))
        return true;
    return (table->key_count ? seam_kafka_sweep(sink, topic, transaction, true, error)
                             : seam_kafka_emit(sink, topic, (SeamBytes){0}, &event, NULL, error)) &&
           finish(sink, topic, SEAM_KAFKA_CHANGES, error);
}

/* ---- Copies */

static bool copy_begin(SeamSink *base, const SeamTable *table, const SeamCopy *copy, GError **error) {
    SeamKafkaTopic *topic = topic_of(base, table->id);
    g_clear_pointer(&topic->keys, seam_kafka_keys_free);
    return !copy || !copy->all_rows || seam_kafka_note_ends((SeamKafkaSink *)base, topic, copy->id, error);
}

/* Before the first row of a copy that replaces the rows of a table without a key, or at its end if it has none. */
static bool announce_replacement(SeamKafkaSink *sink, SeamKafkaTopic *topic, const SeamTransaction *transaction,
                                 const SeamCopy *copy, GError **error) {
    if (topic->envelope->table->key_count || !seam_kafka_replaces_messages(topic, copy))
        return true;
    json_object_set_new(topic->notes, "ends", json_array());
    topic->notes_unsaved = true;
    return seam_kafka_emit(sink, topic, (SeamBytes){0}, &(SeamKafkaEvent){transaction, .op = 't'}, NULL, error);
}

/* Some columns of a row make no message, but they show that the row is there. */
static bool copy_rows(SeamSink *base, const SeamTransaction *transaction, const SeamTable *table, const SeamCopy *copy,
                      SeamNextRow next, void *context, GError **error) {
    SeamKafkaSink *sink = (SeamKafkaSink *)base;
    SeamKafkaTopic *topic = topic_of(base, table->id);
    bool ok = announce_replacement(sink, topic, transaction, copy, error);
    for (SeamKafkaEvent event = {transaction, .op = 'r'}; ok && next(context, &event.after, error);) {
        if (!event.after)
            return true;
        if (copy->columns)
            ok = seam_kafka_spare(topic, seam_kafka_envelope_key(topic->envelope, event.after, NULL, false, &sink->key),
                                  error) &&
                 seam_kafka_mind_timeout(sink, error);
        else if (reach(topic, SEAM_KAFKA_COPIED_ROWS, &event))
            ok = emit_row(sink, topic, &event, error) && finish(sink, topic, SEAM_KAFKA_COPIED_ROWS, error);
    }
    return false;
}

static bool copy_seal(SeamSink *base, G_GNUC_UNUSED const SeamTransaction *transaction, const SeamTable *table,
                      const SeamCopy *copy, GError **error) {
    SeamTransaction now = {.time = g_get_real_time()};
    return announce_replacement((SeamKafkaSink *)base, topic_of(base, table->id), &now, copy, error);
}

static bool copy_end(SeamSink *base, const SeamTransaction *transaction, const SeamTable *table, const SeamCopy *copy,
                     GError **error) {
    SeamKafkaTopic *topic = topic_of(base, table->id);
    bool ok = !seam_kafka_replaces_messages(topic, copy) ||
              seam_kafka_sweep((SeamKafkaSink *)base, topic, transaction, false, error);
    g_clear_pointer(&topic->keys, seam_kafka_keys_free);
    return ok;
}

static int64_t altered_values(SeamSink *base, int table) {
    SeamKafkaTopic *topic = topic_of(base, table);
    int64_t count = topic ? topic->envelope->scratch.altered : 0;
    if (topic)
        topic->envelope->scratch.altered = 0;
    return count;
}

const SeamSinkOps seam_kafka_sink = {
    .name = "kafka",
    .schemes = (const char *const[]){"kafka", NULL},
    .settings = (const char *const[]){"copy", "schema_registry", "json_schemas", "partitions", "topic_config",
                                      "properties", NULL},
    .appends = true,
    .open = open_sink,
    .close = close_sink,
    .check = check,
    .owner = seam_kafka_owner,
    .claim = seam_kafka_claim,
    .forget = forget,
    .define = seam_kafka_define,
    .change = change,
    .truncate = truncate_table,
    .copy_begin = copy_begin,
    .copy_rows = copy_rows,
    .copy_seal = copy_seal,
    .copy_end = copy_end,
    .commit = seam_kafka_commit_batch,
    .altered_values = altered_values,
};
