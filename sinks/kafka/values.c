/* Values in Debezium's default encodings. */
#include "model/text.h"
#include "sinks/kafka/types.h"
#include "stream/avro.h"

enum { FINEST_SCALE = 6, DIGITS_AT_ONCE = 15 };

static const char placeholder[] = "__debezium_unavailable_value";
static const int64_t latest_timestamp = 9223372036825200000, earliest_timestamp = -9223372036832400000;
static const double days_per_month = 365.25 / 12;

void seam_kafka_scratch_clear(SeamKafkaScratch *scratch) {
    seam_arena_clear(&scratch->arena);
    seam_buffer_clear(&scratch->text);
}

/* A value's canonical text, ended by a NUL. */
static SeamBytes text_of(const SeamKafkaType *type, const SeamValue *value, SeamKafkaScratch *scratch) {
    scratch->text.size = 0;
    seam_value_print(&scratch->text, &type->column, value);
    seam_buffer_string(&scratch->text);
    return seam_buffer_bytes(&scratch->text);
}

/* ---- Numbers */

/* Big-endian two's complement in the fewest bytes, as Java's BigInteger gives it. */
static SeamBytes shortest(const char *bytes, size_t size) {
    for (; size > 1 && (uint8_t)bytes[0] == ((uint8_t)bytes[1] >> 7) * UINT8_MAX; size--)
        bytes++;
    return (SeamBytes){bytes, size};
}

/* The digits in `text`, whatever stands between them, as one integer. */
static SeamBytes unscaled(SeamBytes text, SeamArena *arena) {
    size_t size = text.size / 2 + 2, used = 0;
    uint8_t *bytes = memset(seam_arena_take(arena, size), 0, size), *last = bytes + size - 1;
    for (size_t i = 0; i < text.size;) {
        uint64_t carry = 0, factor = 1;
        for (int digits = 0; i < text.size && digits < DIGITS_AT_ONCE; i++)
            if (g_ascii_isdigit(text.data[i])) {
                carry = carry * 10 + (text.data[i] - '0');
                factor *= 10;
                digits++;
            }
        size_t place = 0;
        for (; place < used || carry; place++, carry >>= 8) {
            carry += *(last - place) * factor;
            *(last - place) = (uint8_t)carry;
        }
        used = place;
    }
    if (text.data[0] == '-')
        for (unsigned place = 0, carry = 1; place < size; place++, carry >>= 8) {
            carry += (uint8_t) ~*(last - place);
            *(last - place) = (uint8_t)carry;
        }
    return shortest((char *)bytes, size);
}

static bool put_decimal(SeamKafkaWriter writer, const SeamKafkaType *type, const SeamValue *value,
                        SeamKafkaScratch *scratch) {
    if (value->kind == SEAM_VALUE_SET && type->column.type == SEAM_TYPE_DECIMAL) {
        scratch->text.size = 0;
        seam_buffer_be(&scratch->text, (uint64_t)(value->decimal >> 64), sizeof(uint64_t));
        seam_buffer_be(&scratch->text, (uint64_t)value->decimal, sizeof(uint64_t));
        seam_kafka_put_bytes(writer, shortest(scratch->text.data, scratch->text.size));
        return true;
    }
    SeamBytes text = value->bytes;
    if (!text.size || !g_ascii_isdigit(text.data[text.size - 1]))
        return false;
    bool variable = type->encoding == SEAM_KAFKA_VARIABLE_DECIMAL;
    if (variable) {
        text = seam_number_trimmed(text);
        const char *point = memchr(text.data, '.', text.size);
        seam_kafka_put_syntax(writer, "{\"scale\":");
        seam_kafka_put_integer(writer, point ? text.data + text.size - point - 1 : 0);
        seam_kafka_put_syntax(writer, ",\"value\":");
    }
    seam_kafka_put_bytes(writer, unscaled(text, &scratch->arena));
    seam_kafka_put_syntax(writer, variable ? "}" : "");
    return true;
}

static int64_t integer_of(const SeamKafkaType *type, const SeamValue *value, SeamKafkaScratch *scratch) {
    if (type->column.type == SEAM_TYPE_OTHER)
        return g_ascii_strtoll(text_of(type, value, scratch).data, NULL, 10);
    return type->column.type == SEAM_TYPE_DECIMAL ? (int64_t)(uint64_t)value->decimal : value->integer;
}

/* Little-endian. PostgreSQL's leave out the zero bytes at the top. */
static SeamBytes bits_of(const SeamKafkaType *type, const SeamValue *value, SeamKafkaScratch *scratch) {
    if (type->mysql) {
        uint64_t bits = GUINT64_TO_LE((uint64_t)integer_of(type, value, scratch));
        return seam_arena_copy(&scratch->arena, (SeamBytes){(char *)&bits, (size_t)(type->column.precision + 7) / 8});
    }
    size_t count = value->bytes.size, used = 0;
    uint8_t *bytes = memset(seam_arena_take(&scratch->arena, count / 8 + 1), 0, count / 8 + 1);
    for (size_t i = 0; i < count; i++)
        if (value->bytes.data[count - 1 - i] == '1') {
            bytes[i / 8] |= 1 << i % 8;
            used = i / 8 + 1;
        }
    return (SeamBytes){(char *)bytes, used};
}

/* ---- Times */

/* Reads hours and what there is of minutes, seconds and a fraction. */
static int64_t read_clock(char **at) {
    int64_t time = g_ascii_strtoll(*at, at, 10) * G_TIME_SPAN_HOUR;
    for (int64_t unit = G_TIME_SPAN_MINUTE; **at == ':'; unit /= 60)
        time += g_ascii_strtoll(*at + 1, at, 10) * unit;
    *at += **at == '.';
    for (int64_t unit = G_TIME_SPAN_SECOND / 10; g_ascii_isdigit(**at); unit /= 10)
        time += (*(*at)++ - '0') * unit;
    return time;
}

typedef struct {
    int64_t days, time;
    int infinite; /* its sign */
} Moment;

static Moment moment_of(const SeamKafkaType *type, const SeamValue *value, SeamKafkaScratch *scratch) {
    if (value->kind == SEAM_VALUE_SET) {
        if (type->column.type == SEAM_TYPE_DATE)
            return (Moment){value->integer};
        int64_t days = value->integer / G_TIME_SPAN_DAY - (value->integer % G_TIME_SPAN_DAY < 0);
        return (Moment){days, value->integer - days * G_TIME_SPAN_DAY};
    }
    char *at = (char *)text_of(type, value, scratch).data;
    if (!g_ascii_isdigit(*at))
        return (Moment){.infinite = *at == '-' ? -1 : 1};
    int64_t year = g_ascii_strtoll(at, &at, 10);
    int month = (int)g_ascii_strtoll(at + 1, &at, 10), day = (int)g_ascii_strtoll(at + 1, &at, 10);
    int64_t days = seam_days_from_date(g_str_has_suffix(at, "BC") ? 1 - year : year, month, day);
    return (Moment){days, type->column.type == SEAM_TYPE_DATE ? 0 : read_clock(&at)};
}

static bool put_moment(SeamKafkaWriter writer, const SeamKafkaType *type, Moment moment) {
    int64_t unit = type->encoding == SEAM_KAFKA_TIMESTAMP ? G_TIME_SPAN_MILLISECOND : 1, number = moment.days;
    if (type->encoding == SEAM_KAFKA_DATE)
        number = !moment.infinite ? number : moment.infinite > 0 ? INT32_MAX : INT32_MIN;
    else if (moment.infinite && unit == 1)
        number = moment.infinite > 0 ? INT64_MAX : INT64_MIN;
    else if (moment.infinite)
        number = moment.infinite > 0 ? latest_timestamp : earliest_timestamp;
    else if (__builtin_mul_overflow(number, G_TIME_SPAN_DAY / unit, &number) ||
             __builtin_add_overflow(number, moment.time / unit, &number))
        return false;
    seam_kafka_put_integer(writer, number);
    return true;
}

static char *put_digits(char *at, int64_t number, int count, char after) {
    for (int i = count - 1; i >= 0; i--, number /= 10)
        at[i] = (char)('0' + number % 10);
    at[count] = after;
    return at + count + 1;
}

static char *put_clock(char *at, int64_t time, int scale) {
    at = put_digits(at, time / G_TIME_SPAN_HOUR, 2, ':');
    at = put_digits(at, time / G_TIME_SPAN_MINUTE % 60, 2, ':');
    at = put_digits(at, time / G_TIME_SPAN_SECOND % 60, 2, '.');
    char *fraction = at;
    at = put_digits(at, time % G_TIME_SPAN_SECOND, FINEST_SCALE, 'Z') - 1;
    while (at - fraction > scale && at[-1] == '0')
        at--;
    at -= at == fraction;
    *at = 'Z';
    return at + 1;
}

/* The fraction has at least `scale` digits. */
static void put_zoned_timestamp(SeamKafkaWriter writer, int scale, Moment moment) {
    if (moment.infinite) {
        seam_kafka_put_string(writer, seam_bytes_of(moment.infinite > 0 ? "infinity" : "-infinity"));
        return;
    }
    char text[48], *at = text;
    int64_t year;
    int month, day;
    seam_date_from_days(moment.days, &year, &month, &day);
    if (year < 0 || year > 9999)
        at += g_snprintf(text, sizeof text, "%+05" G_GINT64_FORMAT "-", year);
    else
        at = put_digits(at, year, 4, '-');
    at = put_digits(put_digits(at, month, 2, '-'), day, 2, 'T');
    at = put_clock(at, moment.time, scale);
    seam_kafka_put_string(writer, (SeamBytes){text, (size_t)(at - text)});
}

static void put_zoned_time(SeamKafkaWriter writer, char *at) {
    int64_t time = read_clock(&at), sign = *at++ == '-' ? -1 : 1;
    char text[24];
    at = put_clock(text, (time - sign * read_clock(&at) + G_TIME_SPAN_DAY) % G_TIME_SPAN_DAY, 0);
    seam_kafka_put_string(writer, (SeamBytes){text, (size_t)(at - text)});
}

static bool put_duration(SeamKafkaWriter writer, const SeamKafkaType *type, const SeamValue *value) {
    if (type->column.type == SEAM_TYPE_TIME) {
        int64_t time = value->kind == SEAM_VALUE_SET ? value->integer : G_TIME_SPAN_DAY;
        seam_kafka_put_integer(writer, type->encoding == SEAM_KAFKA_TIME ? time / G_TIME_SPAN_MILLISECOND : time);
        return true;
    }
    if (value->kind != SEAM_VALUE_SET)
        return false;
    const SeamInterval *span = &value->interval;
    SeamDecimal total = (SeamDecimal)span->months * (int64_t)(days_per_month * G_TIME_SPAN_DAY) +
                        (SeamDecimal)span->days * G_TIME_SPAN_DAY + span->microseconds;
    if (total == (int64_t)total)
        seam_kafka_put_integer(writer, (int64_t)total);
    return total == (int64_t)total;
}

/* ---- Any value */

/* Debezium prints the JSON in MySQL's log without spaces, and that of a snapshot as the server does. */
static SeamBytes without_spaces(SeamBytes json, SeamArena *arena) {
    char *start = seam_arena_take(arena, json.size), *at = start;
    bool quoted = false;
    for (size_t i = 0; i < json.size; i++) {
        quoted ^= json.data[i] == '"';
        if (json.data[i] == '\\' && i + 1 < json.size)
            *at++ = json.data[i++];
        if (quoted || json.data[i] != ' ')
            *at++ = json.data[i];
    }
    return (SeamBytes){start, (size_t)(at - start)};
}

static bool put_scalar(SeamKafkaWriter writer, const SeamKafkaType *type, const SeamValue *value,
                       SeamKafkaScratch *scratch) {
    switch (type->encoding) {
    case SEAM_KAFKA_BOOLEAN:
        seam_kafka_put_bool(writer, integer_of(type, value, scratch));
        return true;
    case SEAM_KAFKA_INT8:
    case SEAM_KAFKA_INT16:
    case SEAM_KAFKA_INT32:
    case SEAM_KAFKA_INT64:
    case SEAM_KAFKA_YEAR:
        scratch->altered += type->column.type == SEAM_TYPE_DECIMAL && value->decimal > INT64_MAX;
        seam_kafka_put_integer(writer, integer_of(type, value, scratch));
        return true;
    case SEAM_KAFKA_FLOAT32:
    case SEAM_KAFKA_FLOAT64:
        seam_kafka_put_real(writer, value->real, type->encoding == SEAM_KAFKA_FLOAT32);
        return true;
    case SEAM_KAFKA_DECIMAL:
    case SEAM_KAFKA_VARIABLE_DECIMAL:
        return put_decimal(writer, type, value, scratch);
    case SEAM_KAFKA_DATE:
    case SEAM_KAFKA_TIMESTAMP:
    case SEAM_KAFKA_MICRO_TIMESTAMP:
        return put_moment(writer, type, moment_of(type, value, scratch));
    case SEAM_KAFKA_TIME:
    case SEAM_KAFKA_MICRO_TIME:
    case SEAM_KAFKA_MICRO_DURATION:
        return put_duration(writer, type, value);
    case SEAM_KAFKA_ZONED_TIMESTAMP:
        put_zoned_timestamp(writer, type->mysql && !scratch->from_log ? 0 : type->column.scale,
                            moment_of(type, value, scratch));
        return true;
    case SEAM_KAFKA_ZONED_TIME:
        put_zoned_time(writer, (char *)text_of(type, value, scratch).data);
        return true;
    case SEAM_KAFKA_BITS:
    case SEAM_KAFKA_BYTES:
        seam_kafka_put_bytes(writer, type->encoding == SEAM_KAFKA_BITS ? bits_of(type, value, scratch) : value->bytes);
        return true;
    default: {
        bool compact = type->encoding == SEAM_KAFKA_JSON && type->mysql && scratch->from_log;
        seam_kafka_put_string(writer, compact ? without_spaces(value->bytes, &scratch->arena) : value->bytes);
        return true;
    }
    }
}

/* Reads an array's item from `*at` on. Its `data` is NULL for NULL. */
static SeamBytes read_item(SeamBytes array, size_t *at, SeamArena *arena) {
    size_t start = *at;
    if (array.data[start] != '"') {
        while (*at < array.size && array.data[*at] != ',' && array.data[*at] != '}')
            ++*at;
        SeamBytes item = {array.data + start, *at - start};
        return seam_bytes_equal(item, seam_bytes_of("NULL")) ? (SeamBytes){0} : item;
    }
    size_t end = start + 1, size = 0;
    while (end < array.size && array.data[end] != '"')
        end += 1 + (array.data[end] == '\\');
    char *item = seam_arena_take(arena, end - start);
    for (size_t i = start + 1; i < MIN(end, array.size - 1); i++) {
        i += array.data[i] == '\\';
        item[size++] = array.data[i];
    }
    *at = end + 1;
    return (SeamBytes){item, size};
}

/* Connect's arrays have one dimension and no bounds, so others are flattened. */
static void put_array(SeamKafkaWriter writer, const SeamKafkaType *type, SeamBytes array, SeamKafkaScratch *scratch) {
    const char *open = memchr(array.data, '{', array.size);
    scratch->altered += open != array.data || (array.size > 1 && array.data[1] == '{');
    seam_kafka_put_syntax(writer, "[");
    for (size_t at = open ? (size_t)(open - array.data) : array.size, count = 0; at < array.size;) {
        if (strchr("{},", array.data[at])) {
            at++;
            continue;
        }
        SeamValue item;
        SeamBytes text = read_item(array, &at, &scratch->arena);
        seam_kafka_put_item(writer, count++ == 0);
        size_t start = writer.out->size;
        if (seam_kafka_put_optional(writer, text.data) &&
            !(seam_value_parse(&type->column, text, &scratch->arena, &item) &&
              put_scalar(writer, type, &item, scratch))) {
            writer.out->size = start;
            seam_kafka_put_optional(writer, false);
            scratch->altered++;
        }
    }
    seam_kafka_put_array_end(writer);
}

/* An array of integers holds the placeholder's characters; one of texts, the text. */
static bool put_placeholder(SeamKafkaWriter writer, const SeamKafkaType *type) {
    bool integers = type->array && (type->encoding == SEAM_KAFKA_INT32 || type->encoding == SEAM_KAFKA_INT64);
    if (type->encoding < SEAM_KAFKA_BITS && !integers)
        return false;
    seam_kafka_put_syntax(writer, type->array ? "[" : "");
    for (size_t i = 0; i < (integers ? sizeof placeholder - 1 : 1); i++) {
        if (type->array) {
            seam_kafka_put_item(writer, i == 0);
            seam_kafka_put_optional(writer, true);
        }
        if (integers)
            seam_kafka_put_integer(writer, placeholder[i]);
        else if (type->encoding < SEAM_KAFKA_STRING)
            seam_kafka_put_bytes(writer, seam_bytes_of(placeholder));
        else
            seam_kafka_put_string(writer, seam_bytes_of(placeholder));
    }
    if (type->array)
        seam_kafka_put_array_end(writer);
    return true;
}

bool seam_kafka_put_value(SeamKafkaWriter writer, const SeamKafkaType *type, const SeamValue *value,
                          SeamKafkaScratch *scratch) {
    if (value->kind == SEAM_VALUE_NULL)
        return false;
    bool written = true;
    if (value->kind == SEAM_VALUE_UNCHANGED)
        written = put_placeholder(writer, type);
    else if (type->array)
        put_array(writer, type, value->bytes, scratch);
    else
        written = put_scalar(writer, type, value, scratch);
    scratch->altered += !written;
    return written;
}

void seam_kafka_put_blank(SeamKafkaWriter writer, const SeamKafkaType *type, SeamKafkaScratch *scratch) {
    if (type->array) {
        seam_kafka_put_syntax(writer, "[");
        seam_kafka_put_array_end(writer);
        return;
    }
    const char *text = type->encoding == SEAM_KAFKA_JSON         ? "{}"
                       : type->encoding == SEAM_KAFKA_UUID       ? "00000000-0000-0000-0000-000000000000"
                       : type->encoding == SEAM_KAFKA_ZONED_TIME ? "00:00:00+00"
                       : type->encoding < SEAM_KAFKA_BITS        ? "0"
                                                                 : "";
    SeamValue zero = {SEAM_VALUE_SET, .decimal = 0};
    if (seam_type_has_bytes(type->column.type))
        zero.bytes = seam_bytes_of(text);
    put_scalar(writer, type, &zero, scratch);
}

static void skip_scalar(SeamReader *reader, SeamKafkaEncoding encoding) {
    if (encoding == SEAM_KAFKA_FLOAT32 || encoding == SEAM_KAFKA_FLOAT64)
        seam_reader_take(reader, encoding == SEAM_KAFKA_FLOAT32 ? sizeof(float) : sizeof(double));
    else if (encoding <= SEAM_KAFKA_VARIABLE_DECIMAL)
        seam_avro_read_long(reader);
    if (encoding >= SEAM_KAFKA_VARIABLE_DECIMAL)
        seam_avro_read_bytes(reader);
}

void seam_kafka_skip_value(SeamReader *reader, const SeamKafkaType *type) {
    if (!type->array)
        skip_scalar(reader, type->encoding);
    while (type->array && seam_avro_read_index(reader, 1))
        if (seam_avro_read_index(reader, 1))
            skip_scalar(reader, type->encoding);
}
