#include "replicators/postgres/types.h"

#include "clients/postgres/connection.h"
#include "model/text.h"

enum { JSONB = 3802, MODIFIER_OFFSET = 4, FINEST_SCALE = 6, UUID_SIZE = 16, UUID_TEXT_SIZE = 36 };

static const struct {
    uint32_t oid;
    SeamType type;
} core_types[] = {
    {16, SEAM_TYPE_BOOL},        {17, SEAM_TYPE_BYTES},         {19, SEAM_TYPE_TEXT},       {20, SEAM_TYPE_INT64},
    {21, SEAM_TYPE_INT16},       {23, SEAM_TYPE_INT32},         {25, SEAM_TYPE_TEXT},       {114, SEAM_TYPE_JSON},
    {700, SEAM_TYPE_FLOAT32},    {701, SEAM_TYPE_FLOAT64},      {1042, SEAM_TYPE_TEXT},     {1043, SEAM_TYPE_TEXT},
    {1082, SEAM_TYPE_DATE},      {1083, SEAM_TYPE_TIME},        {1186, SEAM_TYPE_INTERVAL}, {1700, SEAM_TYPE_NUMERIC},
    {1114, SEAM_TYPE_TIMESTAMP}, {1184, SEAM_TYPE_TIMESTAMPTZ}, {2950, SEAM_TYPE_UUID},     {JSONB, SEAM_TYPE_JSON},
};

static void apply_modifier(SeamColumn *column, int modifier) {
    int limit = modifier - MODIFIER_OFFSET;
    switch (column->type) {
    case SEAM_TYPE_TEXT:
        column->precision = MAX(limit, 0);
        break;
    case SEAM_TYPE_NUMERIC:
        /* A negative scale reads as a huge one, so both kinds that a decimal cannot have fail the same test. */
        if (limit >= 0 && (limit & 0xffff) <= limit >> 16) {
            column->precision = limit >> 16;
            column->scale = limit & 0xffff;
            column->type = column->precision <= SEAM_DECIMAL_DIGITS ? SEAM_TYPE_DECIMAL : SEAM_TYPE_NUMERIC;
        }
        break;
    case SEAM_TYPE_TIME:
    case SEAM_TYPE_TIMESTAMP:
    case SEAM_TYPE_TIMESTAMPTZ:
    case SEAM_TYPE_INTERVAL:
        column->scale = MIN(modifier & 0xffff, FINEST_SCALE);
        break;
    default:
        break;
    }
}

bool seam_postgres_map_type(SeamColumn *column, uint32_t oid, int modifier) {
    for (size_t i = 0; i < G_N_ELEMENTS(core_types); i++)
        if (core_types[i].oid == oid) {
            column->type = core_types[i].type;
            column->precision = column->scale = 0;
            apply_modifier(column, modifier);
            return true;
        }
    return false;
}

/* ---- numeric: Int16 count, Int16 weight, Int16 sign, Int16 scale, then `count` digits in base 10000, the first of
 * which stands for 10000^weight. */

enum { NEGATIVE = 0x4000, NOT_A_NUMBER = 0xc000, PLUS_INFINITY = 0xd000, MINUS_INFINITY = 0xf000, BASE = 10000 };

typedef struct {
    int count, weight, sign, scale;
    const uint8_t *digits;
} Numeric;

/* The digit that stands for 10000^weight. */
static int digit_at(const Numeric *numeric, int weight) {
    int index = numeric->weight - weight;
    return index >= 0 && index < numeric->count ? numeric->digits[2 * index] << 8 | numeric->digits[2 * index + 1] : 0;
}

static SeamBytes numeric_text(const Numeric *numeric, SeamArena *arena) {
    int first = MAX(numeric->weight, 0), last = -((numeric->scale + 3) / 4);
    char *start = (char *)seam_arena_take(arena, 4 * (size_t)(first - last + 1) + 2) + 1, *at = start;
    for (int weight = first; weight >= last; weight--) {
        int digit = digit_at(numeric, weight);
        if (weight == -1)
            *at++ = '.';
        for (int place = BASE / 10; place; place /= 10)
            *at++ = (char)('0' + digit / place % 10);
    }
    at -= -4 * last - numeric->scale;
    for (int zeros = 0; zeros < 3 && *start == '0'; zeros++)
        start++;
    if (numeric->sign == NEGATIVE)
        *--start = '-';
    return (SeamBytes){start, (size_t)(at - start)};
}

static bool numeric_decimal(const Numeric *numeric, int scale, SeamDecimal *decimal) {
    static const int powers[] = {1, 10, 100, 1000};
    if (numeric->scale > scale || 4 * numeric->weight + scale >= SEAM_DECIMAL_DIGITS + 4)
        return false;
    __extension__ unsigned __int128 unscaled = 0;
    for (int weight = numeric->weight; weight >= -(scale / 4); weight--)
        unscaled = unscaled * BASE + digit_at(numeric, weight);
    int rest = scale % 4;
    if (rest)
        unscaled = unscaled * powers[rest] + digit_at(numeric, -(scale / 4) - 1) / powers[4 - rest];
    *decimal = (SeamDecimal)(numeric->sign == NEGATIVE ? -unscaled : unscaled);
    return true;
}

static bool decode_numeric(const SeamColumn *column, SeamReader *reader, SeamArena *arena, SeamValue *value) {
    Numeric numeric;
    numeric.count = (int)seam_reader_be(reader, 2);
    numeric.weight = (int16_t)seam_reader_be(reader, 2);
    numeric.sign = (int)seam_reader_be(reader, 2);
    numeric.scale = (int)seam_reader_be(reader, 2);
    numeric.digits = seam_reader_take(reader, 2 * (size_t)numeric.count);
    if (reader->failed)
        return false;
    if (numeric.sign >= NOT_A_NUMBER) {
        value->kind = column->type == SEAM_TYPE_DECIMAL ? SEAM_VALUE_SPELLED : SEAM_VALUE_SET;
        value->bytes = seam_bytes_of(numeric.sign == PLUS_INFINITY    ? "Infinity"
                                     : numeric.sign == MINUS_INFINITY ? "-Infinity"
                                                                      : "NaN");
    } else if (column->type == SEAM_TYPE_DECIMAL) {
        return numeric_decimal(&numeric, column->scale, &value->decimal);
    } else {
        value->bytes = numeric_text(&numeric, arena);
    }
    return true;
}

/* ---- Other types */

static SeamValue spelled(const char *text) {
    return (SeamValue){.kind = SEAM_VALUE_SPELLED, .bytes = seam_bytes_of(text)};
}

static SeamValue decode_date(int32_t days, SeamArena *arena) {
    if (days == INT32_MAX || days == INT32_MIN)
        return spelled(days > 0 ? "infinity" : "-infinity");
    return seam_value_moment(SEAM_TYPE_DATE, (int64_t)days + SEAM_POSTGRES_EPOCH_DAYS, 0, arena);
}

static SeamValue decode_timestamp(SeamType type, int64_t microseconds, SeamArena *arena) {
    if (microseconds == INT64_MAX || microseconds == INT64_MIN)
        return spelled(microseconds > 0 ? "infinity" : "-infinity");
    int64_t days = microseconds / G_TIME_SPAN_DAY + SEAM_POSTGRES_EPOCH_DAYS, rest = microseconds % G_TIME_SPAN_DAY;
    return seam_value_moment(type, days - (rest < 0), rest < 0 ? rest + G_TIME_SPAN_DAY : rest, arena);
}

static SeamBytes decode_uuid(SeamReader *reader, SeamArena *arena) {
    const uint8_t *bytes = seam_reader_take(reader, UUID_SIZE);
    char *text = seam_arena_take(arena, UUID_TEXT_SIZE), *at = text;
    for (int i = 0; bytes && i < UUID_SIZE; i++) {
        if (i == 4 || i == 6 || i == 8 || i == 10)
            *at++ = '-';
        *at++ = "0123456789abcdef"[bytes[i] >> 4];
        *at++ = "0123456789abcdef"[bytes[i] & 15];
    }
    return (SeamBytes){text, UUID_TEXT_SIZE};
}

static double decode_float32(SeamReader *reader) {
    uint32_t bits = (uint32_t)seam_reader_be(reader, 4);
    float real;
    memcpy(&real, &bits, sizeof real);
    return real;
}

bool seam_postgres_decode(const SeamColumn *column, uint32_t oid, bool binary, SeamBytes wire, SeamArena *arena,
                          SeamValue *value) {
    if (!binary)
        return seam_value_parse(column, wire, arena, value);
    SeamReader reader = seam_reader_of(wire.data, wire.size);
    value->kind = SEAM_VALUE_SET;
    switch (column->type) {
    case SEAM_TYPE_BOOL:
        value->integer = seam_reader_be(&reader, 1) != 0;
        break;
    case SEAM_TYPE_INT16:
        value->integer = (int16_t)seam_reader_be(&reader, 2);
        break;
    case SEAM_TYPE_INT32:
        value->integer = (int32_t)seam_reader_be(&reader, 4);
        break;
    case SEAM_TYPE_INT64:
    case SEAM_TYPE_FLOAT64: /* `real` shares its bits */
        value->integer = (int64_t)seam_reader_be(&reader, 8);
        break;
    case SEAM_TYPE_FLOAT32:
        value->real = decode_float32(&reader);
        break;
    case SEAM_TYPE_DECIMAL:
    case SEAM_TYPE_NUMERIC:
        reader.failed = !decode_numeric(column, &reader, arena, value);
        break;
    case SEAM_TYPE_DATE:
        *value = decode_date((int32_t)seam_reader_be(&reader, 4), arena);
        break;
    case SEAM_TYPE_TIME:
        value->integer = (int64_t)seam_reader_be(&reader, 8);
        if (value->integer == G_TIME_SPAN_DAY)
            *value = spelled("24:00:00");
        break;
    case SEAM_TYPE_TIMESTAMP:
    case SEAM_TYPE_TIMESTAMPTZ:
        *value = decode_timestamp(column->type, (int64_t)seam_reader_be(&reader, 8), arena);
        break;
    case SEAM_TYPE_INTERVAL:
        value->interval.microseconds = (int64_t)seam_reader_be(&reader, 8);
        value->interval.days = (int32_t)seam_reader_be(&reader, 4);
        value->interval.months = (int32_t)seam_reader_be(&reader, 4);
        break;
    case SEAM_TYPE_UUID:
        value->bytes = decode_uuid(&reader, arena);
        break;
    default:
        if (oid == JSONB && seam_reader_be(&reader, 1) != 1) /* the version of its format */
            return false;
        value->bytes = seam_reader_bytes(&reader, seam_reader_left(&reader));
    }
    return !reader.failed && seam_reader_left(&reader) == 0;
}

/* ---- Columns */

int seam_postgres_find_number(const SeamTable *table, json_int_t number) {
    /* Numbers rise with the index, and usually by one. */
    for (int i = (int)MIN(number, table->column_count) - 1; i >= 0; i--) {
        json_int_t found = seam_postgres_note(&table->columns[i], "number");
        if (found <= number)
            return found == number ? i : -1;
    }
    return -1;
}

const SeamColumn *seam_postgres_column_numbered(const SeamTable *table, json_int_t number) {
    int index = table ? seam_postgres_find_number(table, number) : -1;
    return index < 0 ? NULL : &table->columns[index];
}

bool seam_postgres_has_type(const SeamColumn *column, json_int_t oid, json_int_t modifier) {
    return seam_postgres_note(column, "type") == oid && seam_postgres_note(column, "modifier") == modifier + 1;
}

void seam_postgres_append_value(GString *sql, const SeamColumn *column, const SeamValue *value) {
    g_autofree char *text = seam_value_text(column, value);
    if (text)
        seam_postgres_append_literal(sql, text);
    else
        g_string_append(sql, "NULL");
}

void seam_postgres_append_output(GString *sql, const char *expression) {
    /* IS NULL would also hold for a composite whose fields are all NULL. */
    g_string_append_printf(sql, "CASE num_nulls(%s) WHEN 0 THEN concat(%s) END", expression, expression);
}

void seam_postgres_append_equals(GString *sql, const SeamColumn *column) {
    const char *schema = seam_json_string(column->notes, "operators");
    g_string_append_printf(sql, " OPERATOR(%s.=) ", schema ? schema : "pg_catalog");
}
