/* Finds the rows that went without a word in the log, from the topic's own keys. These are sorted out in a temporary
 * SQLite database, which goes to disk as it grows. */
#include <sqlite3.h>

#include "base/log.h"
#include "sinks/kafka/kafka.h"

enum { WATERMARK_MS = 5000 };

typedef enum { DELETED, LIVE, SPARED } KeyState;

struct SeamKafkaKeys {
    sqlite3 *database;
    sqlite3_stmt *note, *list;
    const json_t *ends; /* by partition; a message from there on spares its key. NULL: none does */
};

void seam_kafka_keys_free(SeamKafkaKeys *keys) {
    sqlite3_finalize(keys->note);
    sqlite3_finalize(keys->list);
    sqlite3_close(keys->database);
    g_free(keys);
}

static bool fail_keys(const SeamKafkaKeys *keys, GError **error) {
    return seam_fail(error, SEAM_ERROR_TRANSIENT, "Make room in the folder that TMPDIR names.",
                     "could not sort the topic's keys: %s", sqlite3_errmsg(keys->database));
}

static bool open_keys(SeamKafkaTopic *topic, GError **error) {
    if (topic->keys)
        return true;
    SeamKafkaKeys *keys = topic->keys = g_new0(SeamKafkaKeys, 1);
    bool failed =
        sqlite3_open("", &keys->database) ||
        sqlite3_exec(keys->database,
                     "PRAGMA journal_mode = OFF; PRAGMA cache_size = -8000;"
                     "CREATE TABLE keys (key BLOB PRIMARY KEY, state INT) WITHOUT ROWID; BEGIN",
                     NULL, NULL, NULL) ||
        sqlite3_prepare_v2(keys->database,
                           "INSERT INTO keys VALUES (?1, ?2) ON CONFLICT DO UPDATE SET state = ?2 WHERE state < 2", -1,
                           &keys->note, NULL) ||
        sqlite3_prepare_v2(keys->database, "SELECT key FROM keys WHERE state = 1", -1, &keys->list, NULL);
    return !failed || fail_keys(keys, error);
}

static bool note_key(SeamKafkaKeys *keys, SeamBytes key, KeyState state, GError **error) {
    sqlite3_bind_blob64(keys->note, 1, key.data, key.size, SQLITE_STATIC);
    sqlite3_bind_int(keys->note, 2, (int)state);
    sqlite3_step(keys->note);
    return sqlite3_reset(keys->note) == SQLITE_OK || fail_keys(keys, error);
}

bool seam_kafka_spare(SeamKafkaTopic *topic, SeamBytes key, GError **error) {
    return open_keys(topic, error) && note_key(topic->keys, key, SPARED, error);
}

bool seam_kafka_note_ends(SeamKafkaSink *sink, SeamKafkaTopic *topic, int64_t copy, GError **error) {
    if (seam_json_integer(topic->notes, "copy") >= copy && json_object_get(topic->notes, "ends"))
        return true;
    const char *name = rd_kafka_topic_name(topic->handle);
    int partitions = 0;
    if (!seam_kafka_blame(sink, seam_kafka_flush(sink->producer, error)) ||
        !seam_kafka_count_partitions(sink->reader, name, &partitions, error))
        return false;
    g_autoptr(json_t) ends = json_array();
    for (int partition = 0; partition < partitions; partition++) {
        int64_t first = 0, end = 0;
        rd_kafka_resp_err_t code =
            rd_kafka_query_watermark_offsets(sink->producer->handle, name, partition, &first, &end, WATERMARK_MS);
        if (code)
            return seam_kafka_fail(sink->producer, code, error, "could not find the end of the topic \"%s\"", name);
        json_array_append_new(ends, json_integer(end));
    }
    json_object_update_new(topic->notes, json_pack("{s:I, s:O}", "copy", (json_int_t)copy, "ends", ends));
    topic->notes_unsaved = true;
    return true;
}

bool seam_kafka_replaces_messages(const SeamKafkaTopic *topic, const SeamCopy *copy) {
    if (!copy->all_rows || seam_json_integer(topic->notes, "copy") != copy->id)
        return false;
    const json_t *ends = json_object_get(topic->notes, "ends");
    for (size_t i = 0; i < json_array_size(ends); i++)
        if (json_integer_value(json_array_get(ends, i)) > 0)
            return true;
    return false;
}

static bool take_message(void *context, const rd_kafka_message_t *message, GError **error) {
    SeamKafkaKeys *keys = context;
    bool recent = keys->ends && message->offset >= json_integer_value(json_array_get(keys->ends, message->partition));
    return !message->key_len || note_key(keys, (SeamBytes){message->key, message->key_len},
                                         recent             ? SPARED
                                         : message->payload ? LIVE
                                                            : DELETED,
                                         error);
}

/* A key in another form may well stand for a row that is there, so a delete for it could mislead. */
static bool delete_live_keys(SeamKafkaSink *sink, SeamKafkaTopic *topic, const SeamTransaction *transaction,
                             GError **error) {
    sqlite3_stmt *list = topic->keys->list;
    SeamKafkaEvent event = {transaction, .op = 'd'};
    int64_t foreign = 0;
    int result;
    for (; (result = sqlite3_step(list)) == SQLITE_ROW; event.ordinal++) {
        event.gone_key.data = sqlite3_column_blob(list, 0);
        event.gone_key.size = (size_t)sqlite3_column_bytes(list, 0);
        if (!seam_kafka_envelope_owns_key(topic->envelope, event.gone_key))
            foreign++;
        else if (!seam_kafka_emit(sink, topic, event.gone_key, &event, NULL, error) ||
                 !seam_kafka_mind_timeout(sink, error))
            return false;
    }
    if (foreign)
        seam_log_warning("the topic \"%s\" keeps %" G_GINT64_FORMAT " keys of an earlier form, whose rows may be gone",
                         rd_kafka_topic_name(topic->handle), foreign);
    return result == SQLITE_DONE || fail_keys(topic->keys, error);
}

bool seam_kafka_sweep(SeamKafkaSink *sink, SeamKafkaTopic *topic, const SeamTransaction *transaction, bool all,
                      GError **error) {
    const char *name = rd_kafka_topic_name(topic->handle);
    if (!seam_kafka_commit_part(sink, error) || !open_keys(topic, error))
        return false;
    bool whole = false;
    topic->keys->ends = all ? NULL : json_object_get(topic->notes, "ends");
    bool ok =
        seam_kafka_read_topic(sink->reader, name, SEAM_KAFKA_PATIENCE_MS / 2, &whole, take_message, topic->keys,
                              error) &&
        (whole || seam_fail(error, SEAM_ERROR_TRANSIENT, NULL, "a transaction stays open in the topic \"%s\"", name)) &&
        delete_live_keys(sink, topic, transaction, error);
    g_clear_pointer(&topic->keys, seam_kafka_keys_free);
    return ok;
}
