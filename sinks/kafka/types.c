#include "sinks/kafka/types.h"

enum { MILLISECOND_SCALE = 3, FINEST_SCALE = 6, MONEY_SCALE = 2, CONFLUENT_PRECISION = 64 };

static const struct {
    const char *type, *name;
} schemas[] = {
    [SEAM_KAFKA_BOOLEAN] = {"boolean"},
    [SEAM_KAFKA_INT8] = {"int8"},
    [SEAM_KAFKA_INT16] = {"int16"},
    [SEAM_KAFKA_INT32] = {"int32"},
    [SEAM_KAFKA_INT64] = {"int64"},
    [SEAM_KAFKA_YEAR] = {"int32", "io.debezium.time.Year"},
    [SEAM_KAFKA_FLOAT32] = {"float"},
    [SEAM_KAFKA_FLOAT64] = {"double"},
    [SEAM_KAFKA_DATE] = {"int32", "io.debezium.time.Date"},
    [SEAM_KAFKA_TIME] = {"int32", "io.debezium.time.Time"},
    [SEAM_KAFKA_MICRO_TIME] = {"int64", "io.debezium.time.MicroTime"},
    [SEAM_KAFKA_TIMESTAMP] = {"int64", "io.debezium.time.Timestamp"},
    [SEAM_KAFKA_MICRO_TIMESTAMP] = {"int64", "io.debezium.time.MicroTimestamp"},
    [SEAM_KAFKA_MICRO_DURATION] = {"int64", "io.debezium.time.MicroDuration"},
    [SEAM_KAFKA_VARIABLE_DECIMAL] = {"struct", "io.debezium.data.VariableScaleDecimal"},
    [SEAM_KAFKA_DECIMAL] = {"bytes", "org.apache.kafka.connect.data.Decimal"},
    [SEAM_KAFKA_BITS] = {"bytes", "io.debezium.data.Bits"},
    [SEAM_KAFKA_BYTES] = {"bytes"},
    [SEAM_KAFKA_STRING] = {"string"},
    [SEAM_KAFKA_JSON] = {"string", "io.debezium.data.Json"},
    [SEAM_KAFKA_XML] = {"string", "io.debezium.data.Xml"},
    [SEAM_KAFKA_UUID] = {"string", "io.debezium.data.Uuid"},
    [SEAM_KAFKA_ZONED_TIME] = {"string", "io.debezium.time.ZonedTime"},
    [SEAM_KAFKA_ZONED_TIMESTAMP] = {"string", "io.debezium.time.ZonedTimestamp"},
};

static const SeamKafkaEncoding usual[] = {
    [SEAM_TYPE_BOOL] = SEAM_KAFKA_BOOLEAN,
    [SEAM_TYPE_INT16] = SEAM_KAFKA_INT16,
    [SEAM_TYPE_INT32] = SEAM_KAFKA_INT32,
    [SEAM_TYPE_INT64] = SEAM_KAFKA_INT64,
    [SEAM_TYPE_FLOAT32] = SEAM_KAFKA_FLOAT32,
    [SEAM_TYPE_FLOAT64] = SEAM_KAFKA_FLOAT64,
    [SEAM_TYPE_DECIMAL] = SEAM_KAFKA_DECIMAL,
    [SEAM_TYPE_NUMERIC] = SEAM_KAFKA_DECIMAL,
    [SEAM_TYPE_TEXT] = SEAM_KAFKA_STRING,
    [SEAM_TYPE_BYTES] = SEAM_KAFKA_BYTES,
    [SEAM_TYPE_DATE] = SEAM_KAFKA_DATE,
    [SEAM_TYPE_TIME] = SEAM_KAFKA_MICRO_TIME,
    [SEAM_TYPE_TIMESTAMP] = SEAM_KAFKA_MICRO_TIMESTAMP,
    [SEAM_TYPE_TIMESTAMPTZ] = SEAM_KAFKA_ZONED_TIMESTAMP,
    [SEAM_TYPE_INTERVAL] = SEAM_KAFKA_MICRO_DURATION,
    [SEAM_TYPE_UUID] = SEAM_KAFKA_UUID,
    [SEAM_TYPE_JSON] = SEAM_KAFKA_JSON,
    [SEAM_TYPE_OTHER] = SEAM_KAFKA_STRING,
};

/* The items of PostgreSQL's arrays; any other is taken as text. */
static const struct {
    const char *name;
    SeamType type;
} items[] = {
    {"boolean", SEAM_TYPE_BOOL},
    {"smallint", SEAM_TYPE_INT16},
    {"integer", SEAM_TYPE_INT32},
    {"bigint", SEAM_TYPE_INT64},
    {"real", SEAM_TYPE_FLOAT32},
    {"double precision", SEAM_TYPE_FLOAT64},
    {"numeric", SEAM_TYPE_NUMERIC},
    {"bytea", SEAM_TYPE_BYTES},
    {"date", SEAM_TYPE_DATE},
    {"time without time zone", SEAM_TYPE_TIME},
    {"timestamp without time zone", SEAM_TYPE_TIMESTAMP},
    {"timestamp with time zone", SEAM_TYPE_TIMESTAMPTZ},
    {"uuid", SEAM_TYPE_UUID},
    {"json", SEAM_TYPE_JSON},
    {"jsonb", SEAM_TYPE_JSON},
};

/* The source's types that Debezium treats otherwise than the engine's type suggests. */
static const struct {
    const char *name;
    SeamKafkaEncoding encoding;
} exceptions[] = {
    {"bit", SEAM_KAFKA_BITS},
    {"bit varying", SEAM_KAFKA_BITS},
    {"money", SEAM_KAFKA_DECIMAL},
    {"oid", SEAM_KAFKA_INT64},
    {"xml", SEAM_KAFKA_XML},
    {"time with time zone", SEAM_KAFKA_ZONED_TIME},
    {"bigint unsigned", SEAM_KAFKA_INT64},
    {"time", SEAM_KAFKA_MICRO_TIME},
    {"year", SEAM_KAFKA_YEAR},
    {"tinyint", SEAM_KAFKA_INT8},
};

/* "numeric(10,2)[]" gives "numeric", and its two numbers. */
static char *bare_name(const char *spelling, int numbers[2]) {
    GString *name = g_string_new(NULL);
    for (const char *at = spelling; at && *at && *at != '['; at++) {
        for (int i = 0; i < 2 && *at == "(,"[i]; i++)
            numbers[i] = (int)g_ascii_strtoll(at + 1, (char **)&at, 10);
        if (*at != ')')
            g_string_append_c(name, *at);
    }
    return g_string_free(name, false);
}

static SeamColumn item_of(const char *name, const int numbers[2]) {
    SeamColumn item = {.type = SEAM_TYPE_OTHER, .scale = FINEST_SCALE};
    for (size_t i = 0; i < G_N_ELEMENTS(items); i++)
        if (g_str_equal(items[i].name, name))
            item.type = items[i].type;
    if (item.type == SEAM_TYPE_NUMERIC && numbers[1] >= 0) {
        item.precision = numbers[0];
        item.scale = numbers[1];
    }
    return item;
}

SeamKafkaType seam_kafka_type_of(const SeamTable *table, const SeamColumn *column) {
    int numbers[2] = {0};
    const char *spelling = column->meaning ? column->meaning : column->native;
    g_autofree char *name = bare_name(spelling, numbers);
    SeamKafkaType type = {.column = {.type = column->type, .precision = column->precision, .scale = column->scale},
                          .array = spelling && g_str_has_suffix(spelling, "[]"),
                          .mysql = g_str_equal(table->dialect, "mysql")};
    if (type.array)
        type.column = item_of(name, numbers);
    type.encoding = usual[type.column.type];
    if (type.column.type == SEAM_TYPE_NUMERIC && !type.column.precision)
        type.encoding = SEAM_KAFKA_VARIABLE_DECIMAL;
    if (type.encoding == SEAM_KAFKA_MICRO_TIME && type.column.scale <= MILLISECOND_SCALE)
        type.encoding = SEAM_KAFKA_TIME;
    if (type.encoding == SEAM_KAFKA_MICRO_TIMESTAMP && type.column.scale <= MILLISECOND_SCALE)
        type.encoding = SEAM_KAFKA_TIMESTAMP;
    for (size_t i = 0; i < G_N_ELEMENTS(exceptions); i++)
        if (g_str_equal(exceptions[i].name, name))
            type.encoding = exceptions[i].encoding;
    if (g_str_equal(name, "money"))
        type.column.scale = MONEY_SCALE;
    if (type.encoding == SEAM_KAFKA_BITS) {
        type.column.precision = numbers[0] ? numbers[0] : INT32_MAX;
        type.encoding = numbers[0] == 1 ? SEAM_KAFKA_BOOLEAN : SEAM_KAFKA_BITS;
    }
    return type;
}

static json_t *parameters_of(const SeamKafkaType *type) {
    if (type->encoding == SEAM_KAFKA_BITS)
        return json_pack("{s:o}", "length", json_sprintf("%d", type->column.precision));
    if (type->encoding != SEAM_KAFKA_DECIMAL)
        return NULL;
    return json_pack("{s:o, s:o*}", "scale", json_sprintf("%d", type->column.scale), "connect.decimal.precision",
                     type->column.precision ? json_sprintf("%d", type->column.precision) : NULL);
}

json_t *seam_kafka_type_schema(const SeamKafkaType *type, bool optional) {
    const char *name = schemas[type->encoding].name;
    json_t *fields = type->encoding != SEAM_KAFKA_VARIABLE_DECIMAL
                         ? NULL
                         : json_pack("[{s:s, s:b, s:s}, {s:s, s:b, s:s}]", "type", "int32", "optional", false, "field",
                                     "scale", "type", "bytes", "optional", false, "field", "value");
    json_t *schema = json_pack("{s:s, s:o*, s:b, s:s*, s:o*, s:o*}", "type", schemas[type->encoding].type, "fields",
                               fields, "optional", optional || type->array, "name", name, "version",
                               name ? json_integer(1) : NULL, "parameters", parameters_of(type));
    return type->array ? json_pack("{s:s, s:o, s:b}", "type", "array", "items", schema, "optional", optional) : schema;
}

/* ---- Avro */

static json_t *to_avro(const json_t *schema, json_t *defined);

// NOLINTNEXTLINE(misc-no-recursion): as deep as an envelope
static json_t *record_to_avro(const json_t *schema, json_t *defined) {
    const char *name = seam_json_string(schema, "name"), *dot = strrchr(name, '.');
    if (json_object_get(defined, name))
        return json_string(name);
    json_object_set_new(defined, name, json_true());
    json_t *fields = json_array(), *field;
    size_t i;
    json_array_foreach (json_object_get(schema, "fields"), i, field)
        json_array_append_new(fields, json_pack("{s:s, s:o, s:o*}", "name", seam_json_string(field, "field"), "type",
                                                to_avro(field, defined), "default",
                                                seam_json_flag(field, "optional") ? json_null() : NULL));
    return json_pack("{s:s, s:s, s:s#, s:o}", "type", "record", "name", dot + 1, "namespace", name, (int)(dot - name),
                     "fields", fields);
}

static json_t *primitive_to_avro(const json_t *schema) {
    const char *type = seam_json_string(schema, "type");
    const json_t *parameters = json_object_get(schema, "parameters");
    if (g_str_equal(type, "int8") || g_str_equal(type, "int16"))
        return json_pack("{s:s, s:s}", "type", "int", "connect.type", type);
    type = g_str_equal(type, "int32") ? "int" : g_str_equal(type, "int64") ? "long" : type;
    if (!json_object_get(parameters, "scale"))
        return json_object_get(schema, "name") ? json_pack("{s:s}", "type", type) : json_string(type);
    const char *precision = seam_json_string(parameters, "connect.decimal.precision");
    return json_pack("{s:s, s:i, s:i, s:s}", "type", type, "scale",
                     (int)g_ascii_strtoll(seam_json_string(parameters, "scale"), NULL, 10), "precision",
                     precision ? (int)g_ascii_strtoll(precision, NULL, 10) : CONFLUENT_PRECISION, "logicalType",
                     "decimal");
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as an envelope
static json_t *to_avro(const json_t *schema, json_t *defined) {
    const json_t *item = json_object_get(schema, "items");
    json_t *avro = item ? json_pack("{s:s, s:o}", "type", "array", "items", to_avro(item, defined))
                   : json_object_get(schema, "fields") ? record_to_avro(schema, defined)
                                                       : primitive_to_avro(schema);
    if (json_is_object(avro))
        json_object_update_new(avro,
                               json_pack("{s:O*, s:O*, s:O*}", "connect.version", json_object_get(schema, "version"),
                                         "connect.parameters", json_object_get(schema, "parameters"), "connect.name",
                                         json_object_get(schema, "name")));
    return seam_json_flag(schema, "optional") ? json_pack("[s, o]", "null", avro) : avro;
}

json_t *seam_kafka_avro_schema(const json_t *schema) {
    g_autoptr(json_t) defined = json_object();
    return to_avro(schema, defined);
}
