#include "replicators/mysql/event.h"

#include <zlib.h>

#include "replicators/mysql/values.h"

enum { TYPE_OFFSET = 4, SIZE_OFFSET = 9 };
static const char format_version[] = {4, 0};

bool seam_mysql_event_parse(SeamBytes bytes, SeamMysqlEvent *event) {
    SeamReader reader = seam_reader_of(bytes.data, bytes.size);
    event->time = (uint32_t)seam_reader_le(&reader, 4);
    event->type = (int)seam_reader_le(&reader, 1);
    event->server_id = (uint32_t)seam_reader_le(&reader, 4);
    seam_reader_take(&reader, 4);
    event->end = (uint32_t)seam_reader_le(&reader, 4);
    event->flags = (uint32_t)seam_reader_le(&reader, 2);
    event->whole = bytes;
    event->body = reader;
    return !reader.failed;
}

size_t seam_mysql_event_size(SeamBytes bytes) {
    SeamReader reader = seam_reader_of(bytes.data, bytes.size);
    seam_reader_take(&reader, SIZE_OFFSET);
    return seam_reader_le(&reader, 4);
}

bool seam_mysql_event_verify(SeamBytes *bytes, bool *checksums) {
    SeamReader reader = seam_reader_of(bytes->data, bytes->size);
    if (seam_mysql_event_size(*bytes) != bytes->size || bytes->size < SEAM_MYSQL_HEADER_SIZE)
        return false;
    /* A format description always has room for a checksum. The server edits it while sending, so it is not checked. */
    bool is_format = bytes->data[TYPE_OFFSET] == SEAM_EVENT_FORMAT && bytes->size > SEAM_MYSQL_HEADER_SIZE + 2 &&
                     memcmp(bytes->data + SEAM_MYSQL_HEADER_SIZE, format_version, 2) == 0;
    if (!is_format && !*checksums)
        return true;
    if (bytes->size < SEAM_MYSQL_HEADER_SIZE + SEAM_MYSQL_CHECKSUM_SIZE)
        return false;
    bytes->size -= SEAM_MYSQL_CHECKSUM_SIZE;
    if (is_format) {
        *checksums = bytes->data[bytes->size - 1] == 1;
        return true;
    }
    reader.offset = bytes->size;
    return seam_reader_le(&reader, SEAM_MYSQL_CHECKSUM_SIZE) == crc32_z(0, reader.data, bytes->size);
}

bool seam_mysql_fail_corrupt(GError **error, const char *what) {
    return seam_fail(error, SEAM_ERROR_PERMANENT,
                     "Check the file with mysqlbinlog. If it is damaged, point the URL at an intact replica, or remove "
                     "the file with PURGE BINARY LOGS and re-sync.",
                     "%s is truncated or corrupt", what);
}

uint64_t seam_mysql_read_packed(SeamReader *reader) {
    static const size_t widths[] = {2, 3, 8};
    uint64_t first = seam_reader_le(reader, 1);
    if (first >= 252 && first <= 254)
        return seam_reader_le(reader, widths[first - 252]);
    reader->failed = reader->failed || first > 250;
    return first;
}

SeamBytes seam_mysql_read_sized(SeamReader *reader) {
    return seam_reader_bytes(reader, seam_mysql_read_packed(reader));
}

static SeamBytes read_short(SeamReader *reader) {
    return seam_reader_bytes(reader, seam_reader_le(reader, 1));
}

/* Status variables have no lengths, so the first unknown one ends the reading. Those that matter come early. */
static bool read_status(SeamBytes status, SeamMysqlQuery *query) {
    enum { SQL_MODE = 1, CHARSET = 4, TIME_ZONE = 5, CATALOG = 6, INVOKER = 11, ALTER_PHASE = 130 };
    enum { ALTER_STARTS = 2, ALTER_ROLLS_BACK = 8 };
    static const uint8_t fixed_sizes[256] = {
        [0] = 4, [3] = 4, [7] = 2, [8] = 2, [9] = 8, [10] = 4, [128] = 3, [129] = 8};
    SeamReader reader = seam_reader_of(status.data, status.size);
    while (seam_reader_left(&reader) && !reader.failed) {
        uint64_t code = seam_reader_le(&reader, 1);
        if (code == SQL_MODE)
            query->sql_mode = seam_reader_le(&reader, 8);
        else if (code == CHARSET)
            query->collation = seam_reader_le(&reader, 6) & 0xFFFF;
        else if (code == TIME_ZONE)
            query->time_zone = read_short(&reader);
        else if (code == CATALOG || code == INVOKER)
            for (int names = code == INVOKER ? 2 : 1; names > 0; names--)
                read_short(&reader);
        else if (fixed_sizes[code])
            seam_reader_take(&reader, fixed_sizes[code]);
        else {
            query->unfinished = code == ALTER_PHASE && seam_reader_le(&reader, 1) & (ALTER_STARTS | ALTER_ROLLS_BACK);
            break;
        }
    }
    return !reader.failed;
}

bool seam_mysql_query_parse(const SeamMysqlEvent *event, SeamArena *arena, SeamMysqlQuery *query) {
    enum { LOAD_FIELDS = 13 };
    SeamReader reader = event->body;
    *query = (SeamMysqlQuery){.thread = (uint32_t)seam_reader_le(&reader, 4), .time_zone = {"", 0}};
    seam_reader_take(&reader, 4); /* duration */
    size_t database_size = seam_reader_le(&reader, 1);
    seam_reader_take(&reader, 2); /* error code */
    size_t status_size = seam_reader_le(&reader, 2);
    seam_reader_take(&reader, event->type == SEAM_EVENT_EXECUTE_LOAD ? LOAD_FIELDS : 0);
    SeamBytes status = seam_reader_bytes(&reader, status_size);
    query->database = seam_reader_bytes(&reader, database_size);
    seam_reader_take(&reader, 1);
    query->text = seam_reader_bytes(&reader, seam_reader_left(&reader));
    if (event->type == SEAM_EVENT_COMPRESSED_QUERY)
        query->text = seam_mysql_inflate(query->text, arena);
    return !reader.failed && query->text.data && read_status(status, query);
}

/* The integer of MySQL's newer serialisation: each low 1 bit of the first byte stands for one more byte. */
static uint64_t read_varying(SeamReader *reader) {
    uint64_t first = seam_reader_le(reader, 1);
    int more = __builtin_ctzll(~first);
    if (more == 0)
        return first >> 1;
    uint64_t rest = seam_reader_le(reader, (size_t)more);
    return more == 8 ? rest : (rest << 8 | first) >> (more + 1);
}

/* A version, a size and a count, then numbered fields, of which some may be left out. */
static void read_tagged_gtid(SeamReader *reader, SeamMysqlGtid *gtid) {
    enum { UUID = 1, NUMBER = 2, TAG = 3, COMMIT_TIME = 6 };
    for (int i = 0; i < 3; i++)
        read_varying(reader);
    for (uint64_t field = 0; field < COMMIT_TIME && !reader->failed;) {
        field = read_varying(reader);
        if (field == UUID) {
            for (size_t i = 0; i < SEAM_MYSQL_UUID_SIZE; i++)
                gtid->origin.uuid[i] = (uint8_t)read_varying(reader);
            continue;
        }
        uint64_t value = read_varying(reader);
        if (field == NUMBER)
            gtid->number = value >> 1; /* the low bit is the sign */
        else if (field == COMMIT_TIME)
            gtid->time = (int64_t)value;
        else if (field == TAG) {
            SeamBytes tag = seam_reader_bytes(reader, value);
            reader->failed = reader->failed || tag.size > SEAM_MYSQL_TAG_SIZE;
            memcpy(gtid->origin.tag, tag.data, MIN(tag.size, SEAM_MYSQL_TAG_SIZE));
        }
    }
}

static void read_mysql_gtid(SeamReader *reader, SeamMysqlGtid *gtid) {
    enum { LOGICAL_CLOCK = 17, TIME_SIZE = 7, TIME_BITS = 55 };
    seam_reader_take(reader, 1);
    SeamBytes uuid = seam_reader_bytes(reader, SEAM_MYSQL_UUID_SIZE);
    memcpy(gtid->origin.uuid, uuid.data, uuid.size);
    gtid->number = seam_reader_le(reader, 8);
    if (seam_reader_left(reader) >= LOGICAL_CLOCK + TIME_SIZE && seam_reader_take(reader, LOGICAL_CLOCK))
        gtid->time = (int64_t)(seam_reader_le(reader, TIME_SIZE) & (((uint64_t)1 << TIME_BITS) - 1));
}

static void read_mariadb_gtid(SeamReader *reader, SeamMysqlGtid *gtid) {
    enum { STANDALONE = 1, PREPARED_XA = 64 };
    gtid->number = seam_reader_le(reader, 8);
    gtid->domain = (uint32_t)seam_reader_le(reader, 4);
    uint64_t flags = seam_reader_le(reader, 1);
    gtid->is_mariadb = true;
    gtid->begins = !(flags & STANDALONE);
    gtid->is_xa = flags & PREPARED_XA;
}

bool seam_mysql_gtid_parse(const SeamMysqlEvent *event, SeamMysqlGtid *gtid) {
    SeamReader reader = event->body;
    *gtid = (SeamMysqlGtid){.server_id = event->server_id, .time = event->time * G_TIME_SPAN_SECOND};
    if (event->type == SEAM_EVENT_MARIADB_GTID)
        read_mariadb_gtid(&reader, gtid);
    else if (event->type == SEAM_EVENT_TAGGED_GTID)
        read_tagged_gtid(&reader, gtid);
    else
        read_mysql_gtid(&reader, gtid);
    return !reader.failed && (gtid->number != 0) == (event->type != SEAM_EVENT_ANONYMOUS_GTID);
}

char *seam_mysql_xa_prepare_parse(const SeamMysqlEvent *event, bool *one_phase) {
    SeamReader reader = event->body;
    *one_phase = seam_reader_le(&reader, 1);
    uint64_t format = seam_reader_le(&reader, 4);
    uint64_t global_size = seam_reader_le(&reader, 4);
    uint64_t branch_size = seam_reader_le(&reader, 4);
    g_autoptr(GString) id = g_string_new(NULL);
    seam_mysql_quote_bytes(id, seam_reader_bytes(&reader, global_size));
    g_string_append_c(id, ',');
    seam_mysql_quote_bytes(id, seam_reader_bytes(&reader, branch_size));
    return reader.failed ? NULL : g_strdup_printf("%s,%" G_GUINT64_FORMAT, id->str, format);
}

/* The type of the insert in the same group of three, or 0. */
static int rows_group(int type) {
    static const int inserts[] = {SEAM_EVENT_INSERT, SEAM_EVENT_INSERT_V1, SEAM_EVENT_COMPRESSED_INSERT_V1};
    for (size_t i = 0; i < G_N_ELEMENTS(inserts); i++)
        if (type >= inserts[i] && type <= inserts[i] + SEAM_ROWS_DELETE)
            return inserts[i];
    return type == SEAM_EVENT_PARTIAL_UPDATE ? SEAM_EVENT_INSERT : 0;
}

bool seam_mysql_event_has_rows(int type) {
    return rows_group(type) != 0;
}

bool seam_mysql_rows_parse(const SeamMysqlEvent *event, SeamMysqlRows *rows) {
    enum { NO_FOREIGN_KEY_CHECKS = 0x02, CASCADES_LOGGED = 0x10 };
    int group = rows_group(event->type);
    SeamReader reader = event->body;
    rows->partial_json = event->type == SEAM_EVENT_PARTIAL_UPDATE;
    rows->compressed = group == SEAM_EVENT_COMPRESSED_INSERT_V1;
    rows->kind = rows->partial_json ? SEAM_ROWS_UPDATE : (SeamMysqlRowsKind)(event->type - group);
    rows->table_id = seam_reader_le(&reader, 6);
    uint64_t flags = seam_reader_le(&reader, 2);
    rows->cascades_unlogged =
        !(flags & NO_FOREIGN_KEY_CHECKS) && !(group == SEAM_EVENT_INSERT && flags & CASCADES_LOGGED);
    if (group == SEAM_EVENT_INSERT) /* extra data, whose size counts itself */
        seam_reader_take(&reader, seam_reader_le(&reader, 2) - 2);
    rows->column_count = seam_mysql_read_packed(&reader);
    size_t bitmap_size = rows->column_count / 8 + (rows->column_count % 8 != 0);
    rows->present[0] = seam_reader_take(&reader, bitmap_size);
    rows->present[1] = rows->kind == SEAM_ROWS_UPDATE ? seam_reader_take(&reader, bitmap_size) : rows->present[0];
    rows->images = seam_reader_bytes(&reader, seam_reader_left(&reader));
    return !reader.failed;
}
