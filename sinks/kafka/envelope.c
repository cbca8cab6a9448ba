#include "sinks/kafka/envelope.h"

#include "stream/avro.h"

typedef enum { BOTH, POSTGRES, MYSQL } Dialect;

typedef enum {
    VERSION,
    CONNECTOR,
    NAME,
    TS_MS,
    SNAPSHOT,
    DB,
    SEQUENCE,
    TS_US,
    TS_NS,
    SCHEMA,
    TABLE,
    TX_ID,
    LSN,
    XMIN,
    ORIGIN,
    ORIGIN_LSN,
    SERVER_ID,
    GTID,
    LOG_FILE,
    POS,
    ROW,
    THREAD,
    QUERY,
    SOURCE_FIELDS
} SourceField;

#define FIELD(name) name, ",\"" name "\":"
static const struct {
    const char *name, *label, *type;
    bool optional;
    Dialect dialect;
} source_fields[] = {
    [VERSION] = {FIELD("version"), "string"},
    [CONNECTOR] = {FIELD("connector"), "string"},
    [NAME] = {FIELD("name"), "string"},
    [TS_MS] = {FIELD("ts_ms"), "int64"},
    [SNAPSHOT] = {FIELD("snapshot"), "string", true},
    [DB] = {FIELD("db"), "string"},
    [SEQUENCE] = {FIELD("sequence"), "string", true},
    [TS_US] = {FIELD("ts_us"), "int64", true},
    [TS_NS] = {FIELD("ts_ns"), "int64", true},
    [SCHEMA] = {FIELD("schema"), "string", false, POSTGRES},
    [TABLE] = {FIELD("table"), "string"},
    [TX_ID] = {FIELD("txId"), "int64", true, POSTGRES},
    [LSN] = {FIELD("lsn"), "int64", true, POSTGRES},
    [XMIN] = {FIELD("xmin"), "int64", true, POSTGRES},
    [ORIGIN] = {FIELD("origin"), "string", true, POSTGRES},
    [ORIGIN_LSN] = {FIELD("origin_lsn"), "int64", true, POSTGRES},
    [SERVER_ID] = {FIELD("server_id"), "int64", false, MYSQL},
    [GTID] = {FIELD("gtid"), "string", true, MYSQL},
    [LOG_FILE] = {FIELD("file"), "string", false, MYSQL},
    [POS] = {FIELD("pos"), "int64", false, MYSQL},
    [ROW] = {FIELD("row"), "int32", false, MYSQL},
    [THREAD] = {FIELD("thread"), "int64", true, MYSQL},
    [QUERY] = {FIELD("query"), "string", true, MYSQL},
};

static bool has_source_field(const SeamKafkaEnvelope *envelope, SourceField field) {
    return source_fields[field].dialect != (envelope->mysql ? POSTGRES : MYSQL);
}

/* ---- Names and schemas */

/* Avro's names have letters, digits and underscores, and no digit first. Dots stay only `between` names. */
static char *avro_name(const char *name, bool between) {
    GString *safe = g_string_new(NULL);
    for (const char *at = name; *at; at = g_utf8_next_char(at)) {
        bool first = !safe->len || safe->str[safe->len - 1] == '.';
        if (first && g_ascii_isdigit(*at))
            g_string_append_c(safe, '_');
        g_string_append_c(safe, g_ascii_isalnum(*at) || (between && *at == '.' && !first && at[1]) ? *at : '_');
    }
    return g_string_free(safe, false);
}

static char *field_name(const SeamKafkaEnvelope *envelope, const SeamColumn *column, GHashTable *taken) {
    GString *name = g_string_new(column->name);
    g_autofree char *safe = avro_name(column->name, false);
    if (envelope->avro && !g_str_equal(safe, column->name))
        for (g_string_assign(name, safe);
             seam_table_find_name(envelope->table, name->str) >= 0 || g_hash_table_contains(taken, name->str);)
            g_string_append_printf(name, "_%d", column->id);
    g_hash_table_add(taken, name->str);
    return g_string_free(name, false);
}

SeamKafkaEnvelope *seam_kafka_envelope_new(const SeamTable *table, const char *topic, const char *source,
                                           const char *database, bool avro) {
    SeamKafkaEnvelope *envelope = g_new(SeamKafkaEnvelope, 1);
    *envelope = (SeamKafkaEnvelope){.table = seam_table_ref(table),
                                    .source = source,
                                    .database = database,
                                    .space = avro ? avro_name(topic, true) : g_strdup(topic),
                                    .avro = avro,
                                    .mysql = g_str_equal(table->dialect, "mysql"),
                                    .fields = g_new(SeamKafkaField, table->column_count)};
    g_autoptr(GHashTable) taken = g_hash_table_new(g_str_hash, g_str_equal);
    for (int i = 0; i < table->column_count; i++) {
        char *name = field_name(envelope, &table->columns[i], taken);
        g_auto(SeamBuffer) quoted = {0};
        seam_kafka_put_string((SeamKafkaWriter){&quoted}, seam_bytes_of(name));
        envelope->fields[i] = (SeamKafkaField){seam_kafka_type_of(table, &table->columns[i]), name,
                                               g_strdup_printf(",%s:", seam_buffer_string(&quoted))};
    }
    return envelope;
}

void seam_kafka_envelope_free(SeamKafkaEnvelope *envelope) {
    for (int i = 0; i < envelope->table->column_count; i++) {
        g_free(envelope->fields[i].name);
        g_free(envelope->fields[i].label);
    }
    g_free(envelope->fields);
    g_free(envelope->space);
    seam_buffer_clear(&envelope->heads[SEAM_KAFKA_KEY]);
    seam_buffer_clear(&envelope->heads[SEAM_KAFKA_VALUE]);
    seam_kafka_scratch_clear(&envelope->scratch);
    seam_table_unref(envelope->table);
    g_free(envelope);
}

static void add_field(json_t *record, const char *name, json_t *schema) {
    json_object_set_new(schema, "field", json_string(name));
    json_array_append_new(json_object_get(record, "fields"), schema);
}

static void add_plain_field(json_t *record, const char *name, const char *type, bool optional) {
    add_field(record, name, json_pack("{s:s, s:b}", "type", type, "optional", optional));
}

static json_t *record_schema(const char *space, const char *name, bool optional) {
    return json_pack("{s:s, s:[], s:b, s:s++}", "type", "struct", "fields", "optional", optional, "name", space, ".",
                     name);
}

/* Every column is optional, so that adding or dropping one is compatible in both directions. */
static json_t *row_schema(const SeamKafkaEnvelope *envelope) {
    json_t *row = record_schema(envelope->space, "Value", true);
    for (int i = 0; i < envelope->table->column_count; i++)
        add_field(row, envelope->fields[i].name, seam_kafka_type_schema(&envelope->fields[i].type, true));
    return row;
}

static json_t *value_schema(const SeamKafkaEnvelope *envelope) {
    json_t *source =
        record_schema("io.debezium.connector", envelope->mysql ? "mysql.Source" : "postgresql.Source", false);
    for (SourceField field = 0; field < SOURCE_FIELDS; field++)
        if (has_source_field(envelope, field))
            add_plain_field(source, source_fields[field].name, source_fields[field].type,
                            source_fields[field].optional);
    json_t *block = record_schema("event", "block", true);
    add_plain_field(block, "id", "string", false);
    add_plain_field(block, "total_order", "int64", false);
    add_plain_field(block, "data_collection_order", "int64", false);
    json_t *value = record_schema(envelope->space, "Envelope", false);
    add_field(value, "before", row_schema(envelope));
    add_field(value, "after", row_schema(envelope));
    add_field(value, "source", source);
    add_field(value, "transaction", block);
    add_plain_field(value, "op", "string", false);
    for (const char *const *time = (const char *const[]){"ts_ms", "ts_us", "ts_ns", NULL}; *time; time++)
        add_plain_field(value, *time, "int64", true);
    return value;
}

json_t *seam_kafka_envelope_schema(const SeamKafkaEnvelope *envelope, SeamKafkaPart part) {
    if (part == SEAM_KAFKA_VALUE)
        return value_schema(envelope);
    const SeamTable *table = envelope->table;
    json_t *key = record_schema(envelope->space, "Key", false);
    for (int i = 0; i < table->key_count; i++) {
        const SeamKafkaField *field = &envelope->fields[table->key[i]];
        add_field(key, field->name, seam_kafka_type_schema(&field->type, !table->columns[table->key[i]].required));
    }
    return key;
}

void seam_kafka_envelope_set_id(SeamKafkaEnvelope *envelope, SeamKafkaPart part, uint32_t id) {
    seam_buffer_be(&envelope->heads[part], id, 1 + sizeof id);
}

void seam_kafka_envelope_embed_schema(SeamKafkaEnvelope *envelope, SeamKafkaPart part) {
    g_autoptr(json_t) schema = seam_kafka_envelope_schema(envelope, part);
    g_autofree char *text = json_dumps(schema, JSON_COMPACT);
    g_autofree char *head = g_strdup_printf("{\"schema\":%s,\"payload\":", text);
    seam_buffer_append(&envelope->heads[part], head, strlen(head));
}

/* ---- Messages */

static SeamKafkaWriter begin_part(SeamKafkaEnvelope *envelope, SeamKafkaPart part, bool plain, SeamBuffer *out) {
    out->size = 0;
    seam_arena_reset(&envelope->scratch.arena);
    seam_buffer_append(out, envelope->heads[part].data, plain ? 0 : envelope->heads[part].size);
    SeamKafkaWriter writer = {out, envelope->avro && !plain};
    seam_kafka_put_syntax(writer, "{");
    return writer;
}

static SeamBytes end_part(const SeamKafkaEnvelope *envelope, SeamKafkaPart part, bool plain, SeamKafkaWriter writer) {
    seam_kafka_put_syntax(writer, envelope->heads[part].size && !plain ? "}}" : "}");
    return seam_buffer_bytes(writer.out);
}

static void put_optional_value(SeamKafkaEnvelope *envelope, SeamKafkaWriter writer, int column,
                               const SeamValue *value) {
    size_t start = writer.out->size;
    seam_kafka_put_optional(writer, true);
    if (!seam_kafka_put_value(writer, &envelope->fields[column].type, value, &envelope->scratch)) {
        writer.out->size = start;
        seam_kafka_put_optional(writer, false);
    }
}

SeamBytes seam_kafka_envelope_key(SeamKafkaEnvelope *envelope, const SeamValue *row, const SeamValue *other, bool plain,
                                  SeamBuffer *out) {
    const SeamTable *table = envelope->table;
    if (table->key_count == 0)
        return (SeamBytes){0};
    int64_t altered = envelope->scratch.altered; /* the value has them too */
    envelope->scratch.from_log = true;           /* a row has one key, however it was read */
    SeamKafkaWriter writer = begin_part(envelope, SEAM_KAFKA_KEY, plain, out);
    for (int i = 0; i < table->key_count; i++) {
        int column = table->key[i];
        const SeamKafkaField *field = &envelope->fields[column];
        const SeamValue *value = other && row[column].kind == SEAM_VALUE_UNCHANGED ? &other[column] : &row[column];
        seam_kafka_put_syntax(writer, field->label + (i == 0));
        if (!table->columns[column].required)
            put_optional_value(envelope, writer, column, value);
        else if (!seam_kafka_put_value(writer, &field->type, value, &envelope->scratch))
            seam_kafka_put_blank(writer, &field->type, &envelope->scratch);
    }
    envelope->scratch.altered = altered;
    return end_part(envelope, SEAM_KAFKA_KEY, plain, writer);
}

static void put_unknown(SeamKafkaEnvelope *envelope, SeamKafkaWriter writer, int column) {
    if (seam_kafka_put_optional(writer, envelope->table->columns[column].required))
        seam_kafka_put_blank(writer, &envelope->fields[column].type, &envelope->scratch);
}

static void put_row(SeamKafkaEnvelope *envelope, SeamKafkaWriter writer, const SeamValue *row, bool old) {
    if (!seam_kafka_put_optional(writer, row))
        return;
    seam_kafka_put_syntax(writer, "{");
    for (int i = 0; i < envelope->table->column_count; i++) {
        seam_kafka_put_syntax(writer, envelope->fields[i].label + (i == 0));
        if (old && row[i].kind == SEAM_VALUE_UNCHANGED)
            put_unknown(envelope, writer, i);
        else
            put_optional_value(envelope, writer, i, &row[i]);
    }
    seam_kafka_put_syntax(writer, "}");
}

/* What is between a key's head and its end. */
static SeamBytes key_body(const SeamKafkaEnvelope *envelope, SeamBytes key) {
    size_t head = envelope->heads[SEAM_KAFKA_KEY].size, tail = head && !envelope->avro;
    if (key.size < head + tail || (head && memcmp(key.data, envelope->heads[SEAM_KAFKA_KEY].data, head) != 0))
        return (SeamBytes){"", 0};
    return (SeamBytes){key.data + head, key.size - head - tail};
}

bool seam_kafka_envelope_owns_key(const SeamKafkaEnvelope *envelope, SeamBytes key) {
    SeamBytes body = key_body(envelope, key);
    if (envelope->avro || body.size == 0)
        return body.size > 0;
    const SeamTable *table = envelope->table;
    g_autoptr(json_t) parts = json_loadb(body.data, body.size, JSON_ALLOW_NUL, NULL);
    if (json_object_size(parts) != (size_t)table->key_count || body.data[body.size - 1] != '}')
        return false;
    void *part = json_object_iter(parts);
    for (int i = 0; i < table->key_count; i++, part = json_object_iter_next(parts, part))
        if (!g_str_equal(json_object_iter_key(part), envelope->fields[table->key[i]].name))
            return false;
    return true;
}

static void put_avro_key_part(const SeamKafkaEnvelope *envelope, SeamKafkaWriter writer, SeamBytes body, int column) {
    const SeamTable *table = envelope->table;
    SeamReader reader = seam_reader_of(body.data, body.size);
    for (int i = 0; i < table->key_count; i++) {
        bool present = table->columns[table->key[i]].required || seam_avro_read_index(&reader, 1);
        size_t start = reader.offset;
        if (present)
            seam_kafka_skip_value(&reader, &envelope->fields[table->key[i]].type);
        if (table->key[i] == column && seam_kafka_put_optional(writer, present))
            seam_buffer_append(writer.out, body.data + start, reader.offset - start);
    }
}

/* The row that a delete would have, had the log given only this key. */
static void put_gone_row(SeamKafkaEnvelope *envelope, SeamKafkaWriter writer, SeamBytes key) {
    SeamBytes body = key_body(envelope, key);
    seam_kafka_put_optional(writer, true);
    if (!writer.avro)
        seam_buffer_append(writer.out, body.data, body.size - 1);
    for (int i = 0; i < envelope->table->column_count; i++)
        if (!seam_table_is_key(envelope->table, i)) {
            seam_kafka_put_syntax(writer, envelope->fields[i].label);
            put_unknown(envelope, writer, i);
        } else if (writer.avro) {
            put_avro_key_part(envelope, writer, body, i);
        }
    seam_kafka_put_syntax(writer, "}");
}

/* A member of `source`: a text, a number, or neither. */
typedef struct {
    SeamBytes text;
    bool numbered;
    int64_t number;
} Fact;

static Fact text_fact(const char *text) {
    return (Fact){seam_bytes_of(text)};
}

static Fact number_fact(int64_t number) {
    return (Fact){.numbered = true, .number = number};
}

static uint64_t number_in(const char *at, const char *end, int base) {
    uint64_t number = 0;
    for (; at < end && g_ascii_isxdigit(*at); at++)
        number = number * base + g_ascii_xdigit_value(*at);
    return number;
}

/* PostgreSQL's positions read "16/B374D848", and MySQL's "binlog.000002:1234". */
static void note_position(SeamKafkaEnvelope *envelope, const SeamKafkaEvent *event, Fact *facts) {
    SeamBytes position = event->transaction->position, id = event->transaction->id;
    const char *cut = position.size ? memrchr(position.data, envelope->mysql ? ':' : '/', position.size) : NULL;
    if (envelope->mysql) {
        facts[GTID].text = id.size ? id : (SeamBytes){0};
        facts[LOG_FILE].text = cut ? (SeamBytes){position.data, (size_t)(cut - position.data)} : seam_bytes_of("");
        facts[POS] = number_fact(cut ? (int64_t)number_in(cut + 1, position.data + position.size, 10) : 0);
        facts[ROW] = number_fact(MIN(event->ordinal, INT32_MAX));
        facts[SERVER_ID] = number_fact(0);
        return;
    }
    if (id.size)
        facts[TX_ID] = number_fact((int64_t)number_in(id.data, id.data + id.size, 10));
    if (!cut)
        return;
    facts[LSN] = number_fact(
        (int64_t)(number_in(position.data, cut, 16) << 32 | number_in(cut + 1, position.data + position.size, 16)));
    SeamKafkaWriter sequence = {&envelope->scratch.text};
    sequence.out->size = 0;
    seam_kafka_put_syntax(sequence, "[\"");
    seam_kafka_put_integer(sequence, facts[LSN].number);
    seam_kafka_put_syntax(sequence, "\",\"");
    seam_kafka_put_integer(sequence, event->ordinal);
    seam_kafka_put_syntax(sequence, "\"]");
    facts[SEQUENCE].text = seam_buffer_bytes(sequence.out);
}

static void put_source(SeamKafkaEnvelope *envelope, SeamKafkaWriter writer, const SeamKafkaEvent *event) {
    int64_t time = event->transaction->time;
    Fact facts[SOURCE_FIELDS] = {
        [VERSION] = text_fact("seam-" SEAM_VERSION),
        [CONNECTOR] = text_fact(envelope->mysql ? "mysql" : "postgresql"),
        [NAME] = text_fact(envelope->source),
        [TS_MS] = number_fact(time / 1000),
        [SNAPSHOT] = text_fact(event->op == 'r' ? "true" : "false"),
        [DB] = text_fact(envelope->mysql ? envelope->table->schema : envelope->database),
        [TS_US] = number_fact(time),
        [TS_NS] = number_fact((int64_t)((uint64_t)time * 1000)),
        [SCHEMA] = text_fact(envelope->table->schema),
        [TABLE] = text_fact(envelope->table->name),
    };
    note_position(envelope, event, facts);
    seam_kafka_put_syntax(writer, ",\"source\":{");
    for (SourceField field = 0; field < SOURCE_FIELDS; field++) {
        const Fact *fact = &facts[field];
        if (!has_source_field(envelope, field))
            continue;
        seam_kafka_put_syntax(writer, source_fields[field].label + (field == 0));
        if (source_fields[field].optional && !seam_kafka_put_optional(writer, fact->numbered || fact->text.data))
            continue;
        if (fact->numbered)
            seam_kafka_put_integer(writer, fact->number);
        else
            seam_kafka_put_string(writer, fact->text);
    }
    seam_kafka_put_syntax(writer, "}");
}

static void put_time(SeamKafkaWriter writer, const char *label, int64_t time) {
    seam_kafka_put_syntax(writer, label);
    seam_kafka_put_optional(writer, true);
    seam_kafka_put_integer(writer, time);
}

SeamBytes seam_kafka_envelope_value(SeamKafkaEnvelope *envelope, const SeamKafkaEvent *event, SeamBuffer *out) {
    SeamKafkaWriter writer = begin_part(envelope, SEAM_KAFKA_VALUE, false, out);
    envelope->scratch.from_log = event->op != 'r';
    seam_kafka_put_syntax(writer, "\"before\":");
    if (event->gone_key.data)
        put_gone_row(envelope, writer, event->gone_key);
    else
        put_row(envelope, writer, event->before, true);
    seam_kafka_put_syntax(writer, ",\"after\":");
    put_row(envelope, writer, event->after, false);
    put_source(envelope, writer, event);
    seam_kafka_put_syntax(writer, ",\"transaction\":");
    seam_kafka_put_optional(writer, false);
    seam_kafka_put_syntax(writer, ",\"op\":");
    seam_kafka_put_string(writer, (SeamBytes){&event->op, 1});
    int64_t now = g_get_real_time();
    put_time(writer, ",\"ts_ms\":", now / 1000);
    put_time(writer, ",\"ts_us\":", now);
    put_time(writer, ",\"ts_ns\":", now * 1000);
    return end_part(envelope, SEAM_KAFKA_VALUE, false, writer);
}
