/* An object is: count, size, an offset and length per key, a type and offset per value, the keys, the values. An array
 * has no keys. Offsets count from the container's start; a value that fits takes the place of its offset. */
#include "replicators/mysql/json.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "replicators/mysql/values.h"

typedef enum {
    SMALL_OBJECT,
    LARGE_OBJECT,
    SMALL_ARRAY,
    LARGE_ARRAY,
    LITERAL,
    INT16,
    UINT16,
    INT32,
    UINT32,
    INT64,
    UINT64,
    DOUBLE,
    STRING,
    OPAQUE = 15,
} Type;

enum {
    DEEPEST = 128,        /* the server allows 100 */
    GREATEST_GROWTH = 16, /* of text over binary; more means that corrupt offsets share their values */
    PLAIN_EXPONENT = 15,  /* doubles further from 1 are printed with an exponent */
    BASE64_LINE_BYTES = 57,
};

typedef struct {
    SeamBytes bytes;
    size_t width; /* of its counts and offsets */
    size_t count, next;
    bool is_object;
} Container;

static void put(SeamBuffer *out, const char *text) {
    seam_buffer_append(out, text, strlen(text));
}

G_GNUC_PRINTF(2, 3) static void put_short(SeamBuffer *out, const char *format, ...) {
    enum { ROOM = 64 };
    va_list arguments;
    va_start(arguments, format);
    int size = g_vsnprintf(seam_buffer_reserve(out, ROOM), ROOM, format, arguments);
    va_end(arguments);
    out->size += (size_t)MIN(size, ROOM - 1);
}

static void put_string(SeamBuffer *out, SeamBytes text) {
    static const char special[] = "\"\\\b\f\n\r\t";
    seam_buffer_byte(out, '"');
    for (size_t i = 0; i < text.size; i++) {
        uint8_t byte = (uint8_t)text.data[i];
        if (byte >= ' ' && byte != '"' && byte != '\\')
            seam_buffer_byte(out, byte);
        else if (byte && strchr(special, byte))
            put_short(out, "\\%c", "\"\\bfnrt"[strchr(special, byte) - special]);
        else
            put_short(out, "\\u%04x", byte);
    }
    seam_buffer_byte(out, '"');
}

/* The fewest digits that give `real` back, and the power of ten of the first. */
static int shortest_digits(double real, char digits[G_ASCII_DTOSTR_BUF_SIZE]) {
    for (int decimals = isnormal(real) ? DBL_DIG - 1 : 0; decimals < DBL_DECIMAL_DIG; decimals++) {
        char format[sizeof "%.16e"];
        g_snprintf(format, sizeof format, "%%.%de", decimals);
        if (g_ascii_strtod(g_ascii_formatd(digits, G_ASCII_DTOSTR_BUF_SIZE, format, real), NULL) == real)
            break;
    }
    char *end = strchr(digits, 'e');
    int exponent = (int)strtol(end + 1, NULL, 10);
    while (end > digits + 1 && (end[-1] == '0' || end[-1] == '.'))
        end--;
    *end = '\0';
    if (digits[1])
        memmove(digits + 1, digits + 2, strlen(digits + 1));
    return exponent;
}

static bool put_double(SeamBuffer *out, uint64_t bits) {
    static const char zeros[] = "000000000000000";
    double real = 0;
    memcpy(&real, &bits, sizeof real);
    if (!isfinite(real))
        return false;
    char digits[G_ASCII_DTOSTR_BUF_SIZE];
    int exponent = shortest_digits(fabs(real), digits);
    int count = (int)strlen(digits);
    put(out, signbit(real) ? "-" : "");
    if (exponent < -PLAIN_EXPONENT || (exponent >= PLAIN_EXPONENT && count <= exponent + 1))
        put_short(out, "%c%s%se%d", digits[0], count > 1 ? "." : "", digits + 1, exponent);
    else if (exponent < 0)
        put_short(out, "0.%.*s%s", -exponent - 1, zeros, digits);
    else if (count <= exponent + 1)
        put_short(out, "%s%.*s.0", digits, exponent + 1 - count, zeros);
    else
        put_short(out, "%.*s.%s", exponent + 1, digits, digits + exponent + 1);
    return true;
}

/* The size comes first, seven bits to a byte. */
static SeamBytes read_sized(SeamReader *reader) {
    uint64_t size = 0;
    for (int shift = 0; shift < 35; shift += 7) {
        uint64_t byte = seam_reader_le(reader, 1);
        size |= (byte & 0x7F) << shift;
        if (byte < 0x80)
            break;
    }
    return seam_reader_bytes(reader, size);
}

static void put_clock(SeamBuffer *out, uint64_t type, int64_t packed) {
    SeamMysqlClock clock = seam_mysql_clock_unpack(packed, type == MYSQL_TYPE_TIME);
    put(out, clock.negative ? "\"-" : "\"");
    if (type != MYSQL_TYPE_TIME)
        put_short(out, "%04d-%02d-%02d%s", clock.year, clock.month, clock.day, type == MYSQL_TYPE_DATE ? "" : " ");
    if (type != MYSQL_TYPE_DATE)
        put_short(out, "%02d:%02d:%02d.%06d", clock.hour, clock.minute, clock.second, clock.microsecond);
    put(out, "\"");
}

static void put_base64(SeamBuffer *out, uint64_t type, SeamBytes bytes) {
    put_short(out, "\"base64:type%u:", (unsigned)type);
    for (size_t at = 0; at < bytes.size; at += BASE64_LINE_BYTES) {
        g_autofree char *line =
            g_base64_encode((const guchar *)bytes.data + at, MIN(bytes.size - at, BASE64_LINE_BYTES));
        put(out, at ? "\\n" : "");
        put(out, line);
    }
    put(out, "\"");
}

/* A value of an SQL type that JSON lacks. */
static bool put_opaque(SeamBuffer *out, SeamReader *reader) {
    uint64_t type = seam_reader_le(reader, 1);
    SeamBytes bytes = read_sized(reader);
    SeamReader inner = seam_reader_of(bytes.data, bytes.size);
    if (type == MYSQL_TYPE_NEWDECIMAL) {
        int precision = (int)seam_reader_le(&inner, 1);
        int scale = (int)seam_reader_le(&inner, 1);
        char *text = seam_buffer_reserve(out, SEAM_MYSQL_DECIMAL_TEXT);
        out->size += seam_mysql_decimal_print(&inner, precision, scale, text);
    } else if (type == MYSQL_TYPE_TIMESTAMP || (type >= MYSQL_TYPE_DATE && type <= MYSQL_TYPE_DATETIME))
        put_clock(out, type, (int64_t)seam_reader_le(&inner, 8));
    else if (type == MYSQL_TYPE_VAR_STRING)
        put_string(out, bytes);
    else
        put_base64(out, type, bytes);
    return !inner.failed;
}

static bool put_scalar(SeamBuffer *out, uint64_t type, SeamReader *reader) {
    static const char *const literals[] = {"null", "true", "false"};
    if (type >= INT16 && type <= UINT64) {
        size_t width = (size_t)2 << (type - INT16) / 2;
        uint64_t bits = seam_reader_le(reader, width);
        if ((type - INT16) % 2)
            put_short(out, "%" G_GUINT64_FORMAT, bits);
        else
            put_short(out, "%" G_GINT64_FORMAT, (int64_t)(bits << (64 - 8 * width)) >> (64 - 8 * width));
        return true;
    }
    if (type == LITERAL) {
        uint64_t which = seam_reader_le(reader, 1);
        put(out, literals[which % G_N_ELEMENTS(literals)]);
        return which < G_N_ELEMENTS(literals);
    }
    if (type == STRING) {
        put_string(out, read_sized(reader));
        return true;
    }
    return type == DOUBLE ? put_double(out, seam_reader_le(reader, 8)) : type == OPAQUE && put_opaque(out, reader);
}

static SeamReader reader_at(const Container *container, uint64_t offset) {
    SeamReader reader = seam_reader_of(container->bytes.data, container->bytes.size);
    seam_reader_take(&reader, offset);
    return reader;
}

static Container open_container(SeamBuffer *out, uint64_t type, SeamReader *reader) {
    Container container = {.width = type % 2 ? 4 : 2, .is_object = type <= LARGE_OBJECT};
    SeamReader header = *reader;
    container.count = seam_reader_le(&header, container.width);
    container.bytes = seam_reader_bytes(reader, seam_reader_le(&header, container.width));
    reader->failed = reader->failed || header.failed;
    put(out, container.is_object ? "{" : "[");
    return container;
}

/* Prints what stands before the container's next value, and returns a reader at that value. */
static SeamReader next_value(SeamBuffer *out, Container *container, uint64_t *type) {
    size_t width = container->width;
    size_t key_entry = container->is_object ? width + 2 : 0;
    size_t index = container->next++;
    put(out, index ? ", " : "");
    if (container->is_object) {
        SeamReader entry = reader_at(container, 2 * width + index * key_entry);
        SeamReader key = reader_at(container, seam_reader_le(&entry, width));
        put_string(out, seam_reader_bytes(&key, seam_reader_le(&entry, 2)));
        put(out, ": ");
        if (entry.failed || key.failed)
            return (SeamReader){.failed = true};
    }
    SeamReader entry = reader_at(container, 2 * width + container->count * key_entry + index * (1 + width));
    *type = seam_reader_le(&entry, 1);
    if (*type >= LITERAL && *type <= (width == 4 ? UINT32 : UINT16))
        return entry;
    uint64_t offset = seam_reader_le(&entry, width);
    return entry.failed ? entry : reader_at(container, offset);
}

bool seam_mysql_json_print(SeamBytes binary, SeamBuffer *out) {
    if (binary.size == 0) { /* what a NOT NULL column holds when it was given nothing */
        put(out, "null");
        return true;
    }
    size_t limit = out->size + (binary.size + DEEPEST) * GREATEST_GROWTH;
    Container open[DEEPEST];
    size_t depth = 0;
    SeamReader reader = seam_reader_of(binary.data, binary.size);
    for (uint64_t type = seam_reader_le(&reader, 1);; reader = next_value(out, &open[depth - 1], &type)) {
        if (type <= LARGE_ARRAY && depth < DEEPEST)
            open[depth++] = open_container(out, type, &reader);
        else if (!put_scalar(out, type, &reader))
            return false;
        if (reader.failed || out->size > limit)
            return false;
        for (; depth && open[depth - 1].next == open[depth - 1].count; depth--)
            put(out, open[depth - 1].is_object ? "}" : "]");
        if (depth == 0)
            return true;
    }
}
