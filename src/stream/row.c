#include "stream/row.h"

#include "stream/avro.h"

/* A value's kind is its branch in the union. */
G_STATIC_ASSERT(SEAM_VALUE_NULL == 0 && SEAM_VALUE_SET == 1 && SEAM_VALUE_UNCHANGED == 2 && SEAM_VALUE_SPELLED == 3);

enum { LONGEST_FIXED_VALUE = 32 };

typedef union {
    float real;
    uint32_t bits;
} Single;

typedef union {
    double real;
    uint64_t bits;
} Double;

/* Two's complement, big-endian, in as few bytes as keep the sign. */
static inline char *put_decimal(char *at, SeamDecimal number) {
    int size = 1;
    for (SeamDecimal rest = number >> 7; rest != 0 && rest != -1; rest >>= 8)
        size++;
    at = seam_avro_put_long(at, size);
    for (int i = size - 1; i >= 0; i--, number >>= 8)
        at[i] = (char)number;
    return at + size;
}

static inline char *put_fixed(char *at, SeamType type, const SeamValue *value) {
    switch (type) {
    case SEAM_TYPE_BOOL:
        *at = (char)(value->integer != 0);
        return at + 1;
    case SEAM_TYPE_FLOAT32:
        return mempcpy(at, &(uint32_t){GUINT32_TO_LE((Single){(float)value->real}.bits)}, sizeof(uint32_t));
    case SEAM_TYPE_FLOAT64:
        return mempcpy(at, &(uint64_t){GUINT64_TO_LE((Double){value->real}.bits)}, sizeof(uint64_t));
    case SEAM_TYPE_DECIMAL:
        return put_decimal(at, value->decimal);
    case SEAM_TYPE_INTERVAL:
        at = seam_avro_put_long(seam_avro_put_long(at, value->interval.months), value->interval.days);
        return seam_avro_put_long(at, value->interval.microseconds);
    default:
        return seam_avro_put_long(at, value->integer);
    }
}

static inline void encode(SeamBuffer *out, SeamType type, const SeamValue *value) {
    SeamValueKind kind = value->kind;
    g_assert(kind != SEAM_VALUE_SPELLED || seam_type_may_be_spelled(type));
    bool has_bytes = kind == SEAM_VALUE_SPELLED || (kind == SEAM_VALUE_SET && seam_type_has_bytes(type));
    size_t size = has_bytes ? value->bytes.size : 0;
    char *at = seam_avro_put_long(seam_buffer_reserve(out, LONGEST_FIXED_VALUE + size), kind);
    if (has_bytes)
        at = seam_avro_put_long(at, (int64_t)size);
    else if (kind == SEAM_VALUE_SET)
        at = put_fixed(at, type, value);
    if (size)
        memcpy(at, value->bytes.data, size);
    out->size = at + size - out->data;
}

void seam_value_encode(SeamBuffer *out, const SeamColumn *column, const SeamValue *value) {
    encode(out, column->type, value);
}

void seam_row_encode(SeamBuffer *out, const SeamTable *table, const SeamValue *values) {
    for (int i = 0; i < table->column_count; i++)
        encode(out, table->columns[i].type, &values[i]);
}

static inline SeamDecimal read_decimal(SeamReader *reader) {
    SeamBytes bytes = seam_avro_read_bytes(reader);
    reader->failed |= bytes.size == 0 || bytes.size > sizeof(SeamDecimal);
    if (reader->failed)
        return 0;
    __uint128_t number = bytes.data[0] & 0x80 ? ~(__uint128_t)0 : 0;
    for (size_t i = 0; i < bytes.size; i++)
        number = number << 8 | (uint8_t)bytes.data[i];
    return (SeamDecimal)number;
}

static inline int32_t read_int(SeamReader *reader) {
    int64_t number = seam_avro_read_long(reader);
    reader->failed |= number != (int32_t)number;
    return (int32_t)number;
}

static inline void read_set(SeamReader *reader, SeamType type, SeamValue *value) {
    switch (type) {
    case SEAM_TYPE_BOOL:
        value->integer = seam_reader_le(reader, 1) != 0;
        break;
    case SEAM_TYPE_INT16:
    case SEAM_TYPE_INT32:
    case SEAM_TYPE_DATE:
        value->integer = read_int(reader);
        break;
    case SEAM_TYPE_INT64:
    case SEAM_TYPE_TIME:
    case SEAM_TYPE_TIMESTAMP:
    case SEAM_TYPE_TIMESTAMPTZ:
        value->integer = seam_avro_read_long(reader);
        break;
    case SEAM_TYPE_FLOAT32:
        value->real = (Single){.bits = (uint32_t)seam_reader_le(reader, sizeof(uint32_t))}.real;
        break;
    case SEAM_TYPE_FLOAT64:
        value->real = (Double){.bits = seam_reader_le(reader, sizeof(uint64_t))}.real;
        break;
    case SEAM_TYPE_DECIMAL:
        value->decimal = read_decimal(reader);
        break;
    case SEAM_TYPE_INTERVAL:
        value->interval.months = read_int(reader);
        value->interval.days = read_int(reader);
        value->interval.microseconds = seam_avro_read_long(reader);
        break;
    default:
        value->bytes = seam_avro_read_bytes(reader);
    }
}

void seam_row_decode(SeamReader *reader, const SeamTable *table, SeamValue *values) {
    SeamReader local = *reader; /* which the compiler can keep in registers */
    for (int i = 0; i < table->column_count; i++) {
        SeamType type = table->columns[i].type;
        SeamValue *value = &values[i];
        value->kind = (SeamValueKind)seam_avro_read_index(&local, SEAM_VALUE_SPELLED);
        if (value->kind == SEAM_VALUE_SET) {
            read_set(&local, type, value);
        } else if (value->kind == SEAM_VALUE_SPELLED) {
            local.failed |= !seam_type_may_be_spelled(type);
            value->bytes = seam_avro_read_bytes(&local);
        }
    }
    *reader = local;
}
