#include "replicators/mysql/dump.h"

#include <mysqld_error.h>

#include "replicators/mysql/payload.h"

enum {
    COMMAND_DUMP = 18,
    COMMAND_DUMP_GTID = 30,
    STOP_AT_END = 1,
    THROUGH_GTID = 4,
    FIRST_OFFSET = 4,
    END_PACKET = 0xFE,
    MARIADB_SAME_SERVER_ID = 4052,
    SILENCE_SECONDS = 60, /* heartbeats come each second, but the server may search a long file first */
    READ_AHEAD = 1 << 20,
};

struct SeamMysqlDump {
    SeamStop stop;
    SeamMysql *connection;
    bool checksums;
    GThread *thread;

    GMutex lock; /* over the next four */
    GCond changed;
    SeamBuffer incoming; /* events without checksums, each after its size */
    GError *failure;
    bool ended;

    SeamBuffer taken;
    SeamReader unread;
    SeamMysqlPayload payload;
    SeamMysqlProgress progress;
};

/* Stable, since the server drops the older of two readers with one id: so a half-dead connection goes at once. */
static uint32_t server_id(const SeamMysqlSource *source) {
    json_int_t chosen = seam_json_integer(source->endpoint->options, "server_id");
    g_autofree char *pipeline = g_strdup_printf("%s %s", source->owner, source->endpoint->name);
    g_autofree char *digest = seam_mysql_digest(seam_bytes_of(pipeline));
    return (uint32_t)(chosen ? (uint64_t)chosen : g_ascii_strtoull(digest, NULL, 16) | 1U << 30);
}

static bool prepare_session(SeamMysqlDump *dump, const SeamMysqlPosition *position, GError **error) {
    g_autoptr(GString) sql =
        g_string_new("SET @master_binlog_checksum = 'CRC32', @source_binlog_checksum = 'CRC32',"
                     " @master_heartbeat_period = 1000000000, @source_heartbeat_period = 1000000000,"
                     " @mariadb_slave_capability = 4");
    if (position->gtids && dump->connection->is_mariadb) {
        g_auto(SeamBuffer) state = {0};
        seam_mysql_gtids_print(position->gtids, &state);
        g_string_append(sql, ", @slave_connect_state = ");
        seam_mysql_quote_text(sql, seam_buffer_bytes(&state));
    }
    dump->checksums = true;
    return seam_mysql_execute(dump->connection, sql->str, error);
}

static bool request(SeamMysqlDump *dump, const SeamMysqlPosition *position, uint32_t id, GError **error) {
    g_auto(SeamBuffer) arguments = {0};
    uint64_t flags = id ? 0 : STOP_AT_END;
    if (position->gtids && !dump->connection->is_mariadb) {
        g_auto(SeamBuffer) set = {0};
        seam_mysql_gtids_encode(position->gtids, &set);
        seam_mysql_put_le(&arguments, flags | THROUGH_GTID, 2);
        seam_mysql_put_le(&arguments, id, 4);
        seam_mysql_put_le(&arguments, 0, 4); /* the length of a file's name */
        seam_mysql_put_le(&arguments, FIRST_OFFSET, 8);
        seam_mysql_put_le(&arguments, set.size, 4);
        seam_buffer_append(&arguments, set.data, set.size);
        return seam_mysql_command(dump->connection, COMMAND_DUMP_GTID, seam_buffer_bytes(&arguments), error);
    }
    seam_mysql_put_le(&arguments, position->gtids ? FIRST_OFFSET : MAX(position->offset, FIRST_OFFSET), 4);
    seam_mysql_put_le(&arguments, flags, 2);
    seam_mysql_put_le(&arguments, id, 4);
    seam_buffer_append(&arguments, position->file, position->gtids ? 0 : strlen(position->file));
    return seam_mysql_command(dump->connection, COMMAND_DUMP, seam_buffer_bytes(&arguments), error);
}

/* Gives no bytes at the end of the log. */
static bool receive(SeamMysqlDump *dump, SeamBytes *event, GError **error) {
    SeamBytes packet;
    if (!seam_mysql_packet(dump->connection, &packet, error))
        return false;
    *event = (SeamBytes){0};
    if (packet.size == 0 || (uint8_t)packet.data[0] == END_PACKET)
        return true;
    *event = (SeamBytes){packet.data + 1, packet.size - 1};
    return seam_mysql_event_verify(event, &dump->checksums) || seam_mysql_fail_corrupt(error, "the next event");
}

/* Positions in headers have 32 bits, and MariaDB leaves them out inside transactions. */
static bool track(SeamMysqlProgress *progress, SeamMysqlEvent event, GError **error) {
    if (event.type == SEAM_EVENT_ROTATE) {
        uint64_t offset = seam_reader_le(&event.body, 8);
        SeamBytes name = seam_reader_bytes(&event.body, seam_reader_left(&event.body));
        if (name.size == 0 || !g_utf8_validate_len(name.data, name.size, NULL))
            return seam_mysql_fail_corrupt(error, "a rotation");
        g_free(progress->file);
        *progress = (SeamMysqlProgress){g_strndup(name.data, name.size), 0, offset};
        return true;
    }
    if (event.type == SEAM_EVENT_FORMAT)
        progress->created = event.time;
    uint32_t low = (uint32_t)progress->offset;
    if (event.end > low || (event.end && event.type != SEAM_EVENT_FORMAT && low - event.end > G_MAXINT32))
        progress->offset += (uint32_t)(event.end - low);
    return true;
}

/* The server names the file and describes it before anything else, or refuses. */
static bool read_opening(SeamMysqlDump *dump, GError **error) {
    for (SeamMysqlEvent event = {0}; event.type != SEAM_EVENT_FORMAT;) {
        SeamBytes bytes;
        if (!receive(dump, &bytes, error))
            return false;
        if (!seam_mysql_event_parse(bytes, &event))
            return seam_fail(error, SEAM_ERROR_TRANSIENT, NULL, "the server ended the binary log at once");
        if (!track(&dump->progress, event, error))
            return false;
    }
    return true;
}

SeamMysqlDump *seam_mysql_dump_open(SeamMysqlSource *source, const SeamMysqlPosition *position, bool follows,
                                    unsigned *refusal, GError **error) {
    g_autoptr(SeamMysqlDump) dump = g_new0(SeamMysqlDump, 1);
    g_mutex_init(&dump->lock);
    g_cond_init(&dump->changed);
    dump->stop.parent = source->connection->stop;
    dump->progress.file = g_strdup("");
    SeamMysqlOptions options = {
        .folder = source->endpoint->folder, .silence_seconds = SILENCE_SECONDS, .stop = &dump->stop};
    *refusal = 0;
    dump->connection = seam_mysql_connect(source->endpoint->url, &options, error);
    if (!dump->connection || !prepare_session(dump, position, error))
        return NULL;
    g_autofree char *server = seam_mysql_value(
        dump->connection, dump->connection->is_mariadb ? "SELECT @@global.server_id" : "SELECT @@server_uuid", error);
    if (server && !g_str_equal(server, source->server))
        seam_fail(error, SEAM_ERROR_TRANSIENT, "Point the URL at one server, not at a load balancer.",
                  "two connections have reached different servers");
    else if (server && request(dump, position, follows ? server_id(source) : 0, error) && read_opening(dump, error))
        return g_steal_pointer(&dump);
    *refusal = mysql_errno(dump->connection->handle);
    return NULL;
}

void seam_mysql_dump_close(SeamMysqlDump *dump) {
    if (dump->thread) {
        g_mutex_lock(&dump->lock);
        dump->stop.requested = true;
        g_cond_broadcast(&dump->changed);
        g_mutex_unlock(&dump->lock);
        seam_mysql_interrupt(dump->connection);
        g_thread_join(dump->thread);
    }
    if (dump->connection)
        seam_mysql_close(dump->connection);
    g_mutex_clear(&dump->lock);
    g_cond_clear(&dump->changed);
    seam_buffer_clear(&dump->incoming);
    seam_buffer_clear(&dump->taken);
    seam_mysql_payload_clear(&dump->payload);
    g_clear_error(&dump->failure);
    g_free(dump->progress.file);
    g_free(dump);
}

/* What the server reports in mid-stream has many causes. Opening the log again tells whether any of it is lost. */
static GError *as_passing(const SeamMysqlDump *dump, GError *failure) {
    unsigned number = mysql_errno(dump->connection->handle);
    if (number != ER_MASTER_FATAL_ERROR_READING_BINLOG && number != MARIADB_SAME_SERVER_ID)
        return failure;
    GError *passing = NULL;
    seam_fail(&passing, SEAM_ERROR_TRANSIENT,
              "If another reader has the same server id, set the source's \"server_id\".", "%s", failure->message);
    g_error_free(failure);
    return passing;
}

static void *read_ahead(void *context) {
    SeamMysqlDump *dump = context;
    GError *failure = NULL;
    for (SeamBytes event; receive(dump, &event, &failure) && event.size && !dump->stop.requested;) {
        g_mutex_lock(&dump->lock);
        while (dump->incoming.size >= READ_AHEAD && !dump->stop.requested)
            g_cond_wait(&dump->changed, &dump->lock);
        bool was_empty = dump->incoming.size == 0;
        seam_mysql_put_le(&dump->incoming, event.size, 4);
        seam_buffer_append(&dump->incoming, event.data, event.size);
        g_mutex_unlock(&dump->lock);
        if (was_empty)
            g_cond_broadcast(&dump->changed);
    }
    g_mutex_lock(&dump->lock);
    dump->failure = failure ? as_passing(dump, failure) : NULL;
    dump->ended = true;
    g_cond_broadcast(&dump->changed);
    g_mutex_unlock(&dump->lock);
    return NULL;
}

/* Returns whether more may come after what it took. */
static bool take_incoming(SeamMysqlDump *dump, int timeout_ms) {
    int64_t end = g_get_monotonic_time() + timeout_ms * G_TIME_SPAN_MILLISECOND;
    if (!dump->thread)
        dump->thread = g_thread_new("binlog", read_ahead, dump);
    if (dump->taken.capacity > 4 * READ_AHEAD)
        seam_buffer_clear(&dump->taken);
    SeamBuffer empty = {dump->taken.data, 0, dump->taken.capacity};
    g_mutex_lock(&dump->lock);
    while (dump->incoming.size == 0 && !dump->ended && g_cond_wait_until(&dump->changed, &dump->lock, end))
        continue;
    dump->taken = dump->incoming;
    dump->incoming = empty;
    bool ended = dump->ended;
    g_mutex_unlock(&dump->lock);
    g_cond_broadcast(&dump->changed);
    dump->unread = seam_reader_of(dump->taken.data, dump->taken.size);
    return !ended;
}

static bool next_outer(SeamMysqlDump *dump, int timeout_ms, SeamMysqlEvent *event, GError **error) {
    bool more = seam_reader_left(&dump->unread) || take_incoming(dump, timeout_ms);
    if (!seam_reader_left(&dump->unread)) {
        event->type = more ? SEAM_EVENT_NONE_YET : SEAM_EVENT_END_OF_LOG;
        if (more || !dump->failure)
            return true;
        g_propagate_error(error, g_error_copy(dump->failure));
        return false;
    }
    if (!seam_mysql_event_parse(seam_reader_bytes(&dump->unread, seam_reader_le(&dump->unread, 4)), event))
        return seam_mysql_fail_corrupt(error, "the next event");
    return track(&dump->progress, *event, error);
}

bool seam_mysql_dump_next(SeamMysqlDump *dump, int timeout_ms, SeamMysqlEvent *event, GError **error) {
    for (;;) {
        SeamBytes inner;
        if (dump->payload.is_open && !seam_mysql_payload_next(&dump->payload, &inner))
            return seam_mysql_fail_corrupt(error, "a compressed transaction");
        if (dump->payload.is_open)
            return seam_mysql_event_parse(inner, event);
        if (!next_outer(dump, timeout_ms, event, error))
            return false;
        if (event->type != SEAM_EVENT_PAYLOAD)
            return true;
        if (!seam_mysql_payload_open(&dump->payload, event))
            return seam_mysql_fail_corrupt(error, "a compressed transaction");
    }
}

const SeamMysqlProgress *seam_mysql_dump_progress(const SeamMysqlDump *dump) {
    return &dump->progress;
}
