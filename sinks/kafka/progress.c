/* The compacted topic that holds a source's "claim", each "lane/N"'s offset, and each table's "table/N" (the engine's
 * progress) and "topic/N" (the sink's own notes). */
#include "base/log.h"
#include "base/tuning.h"
#include "sinks/kafka/kafka.h"

enum { FORMAT = 1, COMMIT_WAIT_MS = 1000, OPEN_TRANSACTION_WAIT_MS = 5000, PARTS_PER_TIMEOUT = 3 };

static bool take_entry(void *stored, const rd_kafka_message_t *message, GError **error) {
    g_autofree char *key = g_strndup(message->key ? message->key : "", message->key_len);
    if (!message->payload) {
        json_object_del(stored, key);
        return true;
    }
    return json_object_set_new(stored, key, json_loadb(message->payload, message->len, JSON_DECODE_ANY, NULL)) == 0 ||
           seam_fail(error, SEAM_ERROR_PERMANENT, "Delete that topic; seam then copies the tables again.",
                     "the topic \"%s\" holds a message that seam did not write", rd_kafka_topic_name(message->rkt));
}

static bool read_stored(SeamKafkaSink *sink, int wait_ms, bool *whole, GError **error) {
    json_object_clear(sink->stored);
    if (!seam_kafka_read_topic(sink->reader, sink->progress_name, wait_ms, whole, take_entry, sink->stored, error))
        return false;
    return seam_json_integer(json_object_get(sink->stored, "claim"), "format") <= FORMAT ||
           seam_fail(error, SEAM_ERROR_PERMANENT, "Upgrade seam.", "the topic \"%s\" was written by a newer seam",
                     sink->progress_name);
}

static SeamKafka *open_producer(const SeamKafkaSink *sink, SeamLaneId lane, GError **error) {
    static const SeamKafkaSetting settings[] = {
        {"isolation.level", "read_uncommitted", true}, /* for the true ends of partitions */
        {"message.max.bytes", "100000000"},            /* so that the topic's own limit decides */
        {"batch.size", "262144"},
        {NULL},
    };
    g_autofree char *id = g_strdup_printf("seam.%s.%s", sink->setup->source, lane == SEAM_LANE_MAIN ? "main" : "side");
    return seam_kafka_producer_open(&sink->cluster, id, settings, error);
}

/* A lane writes here just before it commits. So a transaction that stays open is the other lane's, left by a kill. */
static bool read_all_stored(SeamKafkaSink *sink, GError **error) {
    bool whole = false;
    sink->stored_is_old = false;
    if (!read_stored(sink, OPEN_TRANSACTION_WAIT_MS, &whole, error) || whole)
        return whole;
    g_autoptr(SeamKafka) fence =
        open_producer(sink, sink->lane == SEAM_LANE_MAIN ? SEAM_LANE_SIDE : SEAM_LANE_MAIN, error);
    return fence && read_stored(sink, OPEN_TRANSACTION_WAIT_MS, &whole, error) &&
           (whole || seam_fail(error, SEAM_ERROR_TRANSIENT, NULL, "a transaction stays open in the topic \"%s\"",
                               sink->progress_name));
}

/* Takes `value`; NULL removes the entry. */
static bool store(SeamKafkaSink *sink, const char *key, json_t *value, GError **error) {
    g_autofree char *text = value ? json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY) : NULL;
    SeamKafkaMessage message = {sink->progress_topic, 0, seam_bytes_of(key), {text, text ? strlen(text) : 0}};
    bool sent = seam_kafka_send(sink->producer, &message, error);
    if (value)
        json_object_set_new(sink->stored, key, value);
    else
        json_object_del(sink->stored, key);
    return sent;
}

typedef struct {
    char text[32];
} Key;

static Key key_of(const char *kind, int number) {
    Key key;
    g_snprintf(key.text, sizeof key.text, "%s/%d", kind, number);
    return key;
}

/* ---- Claims */

static json_t *claim_to_json(const SeamClaim *claim) {
    return json_pack("{s:i, s:s*, s:s*, s:s*}", "format", FORMAT, "owner", claim->owner, "origin", claim->origin,
                     "stream", claim->stream);
}

bool seam_kafka_owner(SeamSink *base, SeamClaim *claim, GError **error) {
    SeamKafkaSink *sink = (SeamKafkaSink *)base;
    if (!read_stored(sink, COMMIT_WAIT_MS, NULL, error))
        return false;
    const json_t *found = json_object_get(sink->stored, "claim");
    *claim = (SeamClaim){g_strdup(seam_json_string(found, "owner")), g_strdup(seam_json_string(found, "origin")),
                         g_strdup(seam_json_string(found, "stream"))};
    return true;
}

static bool start_afresh(SeamKafkaSink *sink, GError **error) {
    if (json_object_size(sink->stored) > 0 && !seam_endpoint_wants_copy(sink->setup->endpoint))
        seam_log_warning("%s to %s: the topics lack what changed between the old stream and the new one. Run: seam "
                         "resync %s",
                         sink->setup->source, sink->setup->endpoint->name, sink->setup->source);
    while (json_object_size(sink->stored) > 0)
        if (!store(sink, json_object_iter_key(json_object_iter(sink->stored)), NULL, error))
            return false;
    return true;
}

static bool start_writing(SeamKafkaSink *sink, GError **error) {
    static const SeamKafkaSetting settings[] = {{"cleanup.policy", "compact"}, {"segment.bytes", "1048576"}, {NULL}};
    sink->producer = seam_kafka_create_topic(sink->reader, sink->progress_name, 1, settings, error)
                         ? open_producer(sink, sink->lane, error)
                         : NULL;
    if (!sink->producer)
        return false;
    sink->progress_topic = rd_kafka_topic_new(sink->producer->handle, sink->progress_name, NULL);
    char timeout[32];
    rd_kafka_conf_get(rd_kafka_conf(sink->producer->handle), "transaction.timeout.ms", timeout,
                      &(size_t){sizeof timeout});
    sink->longest_part = seam_tuning("SEAM_KAFKA_PART_MS", g_ascii_strtoll(timeout, NULL, 10) / PARTS_PER_TIMEOUT) *
                         G_TIME_SPAN_MILLISECOND;
    return seam_kafka_learn_topic(sink->producer, sink->progress_topic, error);
}

bool seam_kafka_claim(SeamSink *base, SeamLaneId lane, const SeamClaim *previous, const SeamClaim *claim,
                      SeamProgress *progress, GError **error) {
    SeamKafkaSink *sink = (SeamKafkaSink *)base;
    sink->lane = lane;
    if (!start_writing(sink, error) || !read_all_stored(sink, error))
        return false;
    g_autoptr(json_t) seen = previous->owner ? claim_to_json(previous) : NULL;
    g_autoptr(json_t) ours = claim_to_json(claim);
    const json_t *found = json_object_get(sink->stored, "claim");
    if ((found || seen) && !json_equal(found, seen))
        return seam_fail(error, SEAM_ERROR_TRANSIENT, NULL, "another seam has just claimed the topics");
    if (!json_equal(found, ours) &&
        ((g_strcmp0(previous->stream, claim->stream) != 0 && !start_afresh(sink, error)) ||
         !store(sink, "claim", json_incref(ours), error) || !seam_kafka_commit(sink->producer, error)))
        return false;

    const json_t *offset = json_object_get(sink->stored, key_of("lane", lane).text);
    *progress = (SeamProgress){offset ? json_integer_value(offset) : -1, json_object()};
    const char *key;
    json_t *value;
    json_object_foreach (sink->stored, key, value)
        if (g_str_has_prefix(key, "table/"))
            json_object_set(progress->tables, key + strlen("table/"), value);
    return true;
}

/* ---- Notes and commits */

bool seam_kafka_recall(SeamKafkaSink *sink, SeamKafkaTopic *topic, GError **error) {
    if (sink->stored_is_old && !read_all_stored(sink, error))
        return false;
    const json_t *notes = json_object_get(sink->stored, key_of("topic", topic->id).text);
    topic->notes = notes ? json_deep_copy(notes) : json_object();
    for (int track = 0; track < SEAM_KAFKA_TRACKS; track++) {
        const json_t *place = json_array_get(json_object_get(notes, "sent"), track);
        topic->sent[track] = (SeamKafkaPlace){seam_json_integer(place, "sequence"), seam_json_integer(place, "count")};
    }
    return true;
}

static bool holds_other_table(const json_t *notes, const char *topic, const char *table) {
    return g_strcmp0(seam_json_string(notes, "topic"), topic) == 0 &&
           g_strcmp0(seam_json_string(notes, "table"), table) != 0;
}

bool seam_kafka_is_taken(const SeamKafkaSink *sink, const char *topic, const char *table) {
    const char *key;
    json_t *notes;
    json_object_foreach (sink->stored, key, notes)
        if (holds_other_table(notes, topic, table))
            return true;
    GHashTableIter each;
    g_hash_table_iter_init(&each, sink->topics);
    for (void *other; g_hash_table_iter_next(&each, NULL, &other);)
        if (holds_other_table(((SeamKafkaTopic *)other)->notes, topic, table))
            return true;
    return false;
}

static json_t *places_to_json(const SeamKafkaPlace *places) {
    json_t *json = json_array();
    for (const SeamKafkaPlace *place = places; place < places + SEAM_KAFKA_TRACKS; place++)
        json_array_append_new(
            json, json_pack("{s:I, s:I}", "sequence", (json_int_t)place->sequence, "count", (json_int_t)place->count));
    return json;
}

static bool commit(SeamKafkaSink *sink, bool part, GError **error) {
    GHashTableIter each;
    g_hash_table_iter_init(&each, sink->topics);
    for (void *next; g_hash_table_iter_next(&each, NULL, &next);) {
        SeamKafkaTopic *topic = next;
        bool ahead = part && topic->has_sent;
        if (ahead)
            json_object_set_new(topic->notes, "sent", places_to_json(topic->sent));
        /* The engine has stored that the table needs a copy only once its batch is whole. */
        if (!part && json_object_del(topic->notes, "missing") == 0)
            topic->notes_unsaved = true;
        if ((ahead || topic->notes_unsaved) &&
            !store(sink, key_of("topic", topic->id).text, json_deep_copy(topic->notes), error))
            return false;
        topic->has_sent = topic->notes_unsaved = false;
    }
    sink->began = 0;
    return seam_kafka_commit(sink->producer, error);
}

bool seam_kafka_commit_part(SeamKafkaSink *sink, GError **error) {
    return seam_kafka_blame(sink, seam_kafka_flush(sink->producer, error) && commit(sink, true, error));
}

bool seam_kafka_mind_timeout(SeamKafkaSink *sink, GError **error) {
    return !sink->began || g_get_monotonic_time() - sink->began < sink->longest_part ||
           seam_kafka_commit_part(sink, error);
}

bool seam_kafka_commit_batch(SeamSink *base, const SeamProgress *progress, GError **error) {
    SeamKafkaSink *sink = (SeamKafkaSink *)base;
    bool ok = seam_kafka_flush(sink->producer, error);
    const char *id;
    json_t *table;
    json_object_foreach (progress->tables, id, table) {
        g_autofree char *key = g_strconcat("table/", id, NULL);
        ok = ok && store(sink, key, json_incref(table), error);
    }
    return seam_kafka_blame(sink,
                            ok && store(sink, key_of("lane", sink->lane).text, json_integer(progress->offset), error) &&
                                commit(sink, false, error));
}
