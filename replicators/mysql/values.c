#include "replicators/mysql/values.h"

#include <zlib.h>

#include "model/text.h"

enum {
    GROUP_DIGITS = 9,
    MOST_DIGITS = 65,
    MOST_GROUPS = 10,
    BEST_DEFLATE_RATIO = 1040,
    INET6_GROUPS = 8,
    ADDRESS_TEXT = 48,
};

static const uint32_t powers_of_ten[] = {1, 10, 100, 1000, 10000, 100000, 1000000, 10000000, 100000000, 1000000000};

/* A binary DECIMAL is big-endian groups of nine digits, with shorter ones at both ends. Its first bit is set if it is
 * positive; all bits of a negative one are inverted. */
typedef struct {
    uint32_t values[MOST_GROUPS];
    int digits[MOST_GROUPS];
    int count;
    bool negative;
} Groups;

static void read_group(SeamReader *reader, int digits, Groups *groups) {
    static const size_t widths[] = {0, 1, 1, 2, 2, 3, 3, 4, 4, 4};
    if (digits == 0)
        return;
    uint64_t sign = (uint64_t)0x80 << (8 * (widths[digits] - 1));
    uint64_t value = seam_reader_be(reader, widths[digits]);
    if (groups->count == 0) {
        groups->negative = !(value & sign);
        value ^= sign;
    }
    value ^= groups->negative ? 2 * sign - 1 : 0;
    reader->failed = reader->failed || value >= powers_of_ten[digits];
    groups->values[groups->count] = (uint32_t)value;
    groups->digits[groups->count++] = digits;
}

static void read_groups(SeamReader *reader, int precision, int scale, Groups *groups) {
    groups->count = 0;
    groups->negative = false;
    if (precision < 1 || precision > MOST_DIGITS || scale > precision) {
        reader->failed = true;
        return;
    }
    read_group(reader, (precision - scale) % GROUP_DIGITS, groups);
    for (int i = (precision - scale) / GROUP_DIGITS + scale / GROUP_DIGITS; i > 0; i--)
        read_group(reader, GROUP_DIGITS, groups);
    read_group(reader, scale % GROUP_DIGITS, groups);
}

size_t seam_mysql_decimal_print(SeamReader *reader, int precision, int scale, char *text) {
    Groups groups;
    read_groups(reader, precision, scale, &groups);
    if (reader->failed)
        return 0;
    char digits[MOST_DIGITS + 1] = "";
    for (int i = 0, at = 0; i < groups.count; i++)
        at += g_snprintf(digits + at, sizeof digits - (size_t)at, "%0*u", groups.digits[i], groups.values[i]);
    int whole = precision - scale;
    int zeros = (int)strspn(digits, "0");
    return (size_t)g_snprintf(text, SEAM_MYSQL_DECIMAL_TEXT, "%s%.*s%s%s",
                              groups.negative && zeros < precision ? "-" : "", MAX(whole - zeros, 1),
                              zeros < whole ? digits + zeros : "0", scale ? "." : "", digits + whole);
}

static void read_decimal(const SeamMysqlField *field, SeamReader *reader, SeamArena *arena, SeamValue *value) {
    int precision = (int)field->type.length;
    if (field->seam_type == SEAM_TYPE_NUMERIC) {
        char *text = seam_arena_take(arena, SEAM_MYSQL_DECIMAL_TEXT);
        value->bytes = (SeamBytes){text, seam_mysql_decimal_print(reader, precision, field->type.scale, text)};
        return;
    }
    Groups groups;
    read_groups(reader, precision, field->type.scale, &groups);
    SeamDecimal unscaled = 0;
    for (int i = 0; i < groups.count && !reader->failed; i++)
        unscaled = unscaled * powers_of_ten[groups.digits[i]] + groups.values[i];
    value->decimal = groups.negative ? -unscaled : unscaled;
}

static void set_integer(const SeamMysqlField *field, uint64_t bits, SeamValue *value) {
    size_t spare = 64 - 8 * field->width;
    if (field->seam_type == SEAM_TYPE_DECIMAL)
        value->decimal = bits;
    else if (field->type.family == SEAM_MYSQL_BIT || field->type.is_unsigned)
        value->integer = (int64_t)bits;
    else
        value->integer = (int64_t)(bits << spare) >> spare;
}

SeamMysqlClock seam_mysql_clock_unpack(int64_t packed, bool is_duration) {
    uint64_t bits = packed < 0 ? -(uint64_t)packed : (uint64_t)packed;
    int months = (int)(bits >> 46);
    return (SeamMysqlClock){.year = months / 13,
                            .month = months % 13,
                            .day = (int)(bits >> 41 & 31),
                            .hour = (int)(bits >> 36 & (is_duration ? 1023 : 31)),
                            .minute = (int)(bits >> 30 & 63),
                            .second = (int)(bits >> 24 & 63),
                            .microsecond = (int)(bits & 0xFFFFFF),
                            .negative = packed < 0};
}

SeamValue seam_mysql_clock_value(SeamType type, const SeamMysqlClock *clock, SeamArena *arena) {
    int64_t microseconds = clock->hour * G_TIME_SPAN_HOUR + clock->minute * G_TIME_SPAN_MINUTE +
                           clock->second * G_TIME_SPAN_SECOND + clock->microsecond;
    if (type == SEAM_TYPE_INTERVAL)
        return (SeamValue){SEAM_VALUE_SET,
                           .interval = {.microseconds = clock->negative ? -microseconds : microseconds}};
    if (!seam_date_valid(clock->year, clock->month, clock->day))
        return (SeamValue){SEAM_VALUE_NULL};
    return seam_value_moment(type, seam_days_from_date(clock->year, clock->month, clock->day), microseconds, arena);
}

/* The fraction takes one byte for each two digits. Whole part and fraction form one big-endian number with an offset,
 * so a negative TIME has a complemented fraction. */
static void read_clock(const SeamMysqlField *field, SeamReader *reader, SeamArena *arena, SeamValue *value) {
    size_t fraction_bits = (size_t)(field->type.scale + 1) / 2 * 8;
    size_t width = field->width + fraction_bits / 8;
    uint64_t stored = seam_reader_be(reader, width);
    uint64_t offset = field->type.family == SEAM_MYSQL_TIMESTAMP ? 0 : (uint64_t)1 << (8 * width - 1);
    uint64_t size = stored < offset ? offset - stored : stored - offset;
    uint64_t whole = size >> fraction_bits;
    uint64_t microseconds = (size - (whole << fraction_bits)) * powers_of_ten[6 - fraction_bits / 4];
    if (field->type.family == SEAM_MYSQL_TIMESTAMP) {
        value->kind = stored ? SEAM_VALUE_SET : SEAM_VALUE_NULL;
        value->integer = (int64_t)(whole * G_TIME_SPAN_SECOND + microseconds);
    } else {
        bool is_duration = field->type.family == SEAM_MYSQL_TIME;
        SeamMysqlClock clock =
            seam_mysql_clock_unpack((int64_t)((whole << 24 | microseconds) & G_MAXINT64), is_duration);
        clock.negative = stored < offset;
        reader->failed |=
            clock.minute > 59 || clock.second > 59 || (!is_duration && (clock.hour > 23 || clock.negative));
        *value = seam_mysql_clock_value(field->seam_type, &clock, arena);
    }
    reader->failed |= microseconds >= G_TIME_SPAN_SECOND;
}

static SeamBytes read_set(const SeamMysqlField *field, SeamReader *reader, SeamArena *arena) {
    uint64_t members = seam_reader_le(reader, field->width);
    if (field->label_count < 64 && members >> field->label_count) {
        reader->failed = true;
        return (SeamBytes){"", 0};
    }
    size_t size = 0;
    for (uint64_t rest = members; rest; rest &= rest - 1)
        size += field->labels[__builtin_ctzll(rest)].size + 1;
    char *text = seam_arena_take(arena, size);
    size = 0;
    for (uint64_t rest = members; rest; rest &= rest - 1) {
        SeamBytes label = field->labels[__builtin_ctzll(rest)];
        if (size) /* so, as at the server, no comma follows an empty first member */
            text[size++] = ',';
        memcpy(text + size, label.data, label.size);
        size += label.size;
    }
    return (SeamBytes){text, size};
}

static SeamBytes read_enum(const SeamMysqlField *field, SeamReader *reader) {
    uint64_t number = seam_reader_le(reader, field->width);
    reader->failed = reader->failed || number > field->label_count;
    return number && !reader->failed ? field->labels[number - 1] : (SeamBytes){"", 0};
}

SeamBytes seam_mysql_inflate(SeamBytes packed, SeamArena *arena) {
    enum { COMPRESSED = 0x80, UNWRAPPED = 0x08, SIZE_BYTES = 0x07 };
    SeamReader reader = seam_reader_of(packed.data, packed.size);
    uint64_t how = seam_reader_le(&reader, 1);
    if (how == 0)
        return packed.size ? seam_reader_bytes(&reader, packed.size - 1) : packed;
    uint64_t size = seam_reader_be(&reader, MAX(how & SIZE_BYTES, 1));
    if (reader.failed || !(how & COMPRESSED) || size > G_MAXUINT32 || size / BEST_DEFLATE_RATIO > packed.size)
        return (SeamBytes){0};
    char *plain = seam_arena_take(arena, size);
    z_stream stream = {.next_in = (Bytef *)packed.data + reader.offset,
                       .avail_in = (uInt)seam_reader_left(&reader),
                       .next_out = (Bytef *)plain,
                       .avail_out = (uInt)size};
    bool whole = inflateInit2(&stream, how & UNWRAPPED ? -MAX_WBITS : MAX_WBITS) == Z_OK &&
                 inflate(&stream, Z_FINISH) == Z_STREAM_END && stream.avail_out == 0;
    inflateEnd(&stream);
    return (SeamBytes){whole ? plain : NULL, size};
}

static SeamBytes read_string(const SeamMysqlField *field, SeamReader *reader, SeamArena *arena) {
    SeamBytes bytes = seam_reader_bytes(reader, seam_reader_le(reader, field->width));
    if (!field->compressed)
        return bytes;
    bytes = seam_mysql_inflate(bytes, arena);
    reader->failed = reader->failed || !bytes.data;
    return bytes.data ? bytes : (SeamBytes){"", 0};
}

/* The log leaves out trailing zero bytes. */
static SeamBytes read_padded(const SeamMysqlField *field, SeamReader *reader, size_t size, SeamArena *arena) {
    SeamBytes bytes = read_string(field, reader, arena);
    if (bytes.size == size)
        return bytes;
    char *padded = memset(seam_arena_take(arena, size), 0, size);
    reader->failed = reader->failed || bytes.size > size;
    return (SeamBytes){memcpy(padded, bytes.data, MIN(bytes.size, size)), size};
}

static int print_inet4(const uint8_t *bytes, char *text) {
    return g_snprintf(text, sizeof "255.255.255.255", "%u.%u.%u.%u", bytes[0], bytes[1], bytes[2], bytes[3]);
}

/* Unlike inet_ntop(), MariaDB also shortens a single zero group. */
static int print_inet6(const uint8_t *bytes, char *text) {
    unsigned groups[INET6_GROUPS];
    int gap = -1;
    int gap_length = 0;
    for (int i = 0, run = 0; i < INET6_GROUPS; i++) {
        groups[i] = (unsigned)bytes[2 * (size_t)i] << 8 | bytes[2 * (size_t)i + 1];
        run = groups[i] ? 0 : run + 1;
        if (run > gap_length) {
            gap_length = run;
            gap = i + 1 - run;
        }
    }
    bool holds_inet4 = gap == 0 && (gap_length == 6 || (gap_length == 5 && groups[5] == 0xFFFF));
    int size = 0;
    for (int i = 0; i < INET6_GROUPS; i++) {
        if (i == gap) {
            size = (int)(g_stpcpy(text + size, i ? ":" : "::") - text);
            i += gap_length - 1;
        } else if (i == 6 && holds_inet4)
            return size + print_inet4(bytes + 12, text + size);
        else
            size += g_snprintf(text + size, sizeof "ffff:", i + 1 < INET6_GROUPS ? "%x:" : "%x", groups[i]);
    }
    return size;
}

int seam_mysql_uuid_print(const uint8_t *bytes, char *text) {
    static const char digits[] = "0123456789abcdef";
    int size = 0;
    for (int i = 0; i < 16; i++) {
        if (i >= 4 && i <= 10 && i % 2 == 0)
            text[size++] = '-';
        text[size++] = digits[bytes[i] >> 4];
        text[size++] = digits[bytes[i] & 15];
    }
    return size;
}

static SeamBytes read_printed(const SeamMysqlField *field, SeamReader *reader, size_t size,
                              int (*print)(const uint8_t *, char *), SeamArena *arena) {
    SeamBytes bytes = read_padded(field, reader, size, arena);
    char *text = seam_arena_take(arena, ADDRESS_TEXT);
    return (SeamBytes){text, (size_t)print((const uint8_t *)bytes.data, text)};
}

static double read_real(SeamReader *reader, size_t width) {
    union {
        uint64_t bits;
        double real;
    } wide = {seam_reader_le(reader, width)};
    union {
        uint32_t bits;
        float real;
    } narrow = {(uint32_t)wide.bits};
    return width == sizeof(float) ? narrow.real : wide.real;
}

static SeamBytes read_bytes(const SeamMysqlField *field, SeamReader *reader, SeamArena *arena) {
    switch (field->type.family) {
    case SEAM_MYSQL_CHAR:
    case SEAM_MYSQL_VARCHAR:
    case SEAM_MYSQL_TEXT:
        return seam_mysql_charset_convert(field->charset, read_string(field, reader, arena), arena);
    case SEAM_MYSQL_ENUM:
        return read_enum(field, reader);
    case SEAM_MYSQL_SET:
        return read_set(field, reader, arena);
    case SEAM_MYSQL_BINARY:
        return read_padded(field, reader, (size_t)field->type.length, arena);
    case SEAM_MYSQL_UUID:
        return read_printed(field, reader, 16, seam_mysql_uuid_print, arena);
    case SEAM_MYSQL_INET4:
        return read_printed(field, reader, 4, print_inet4, arena);
    case SEAM_MYSQL_INET6:
        return read_printed(field, reader, 16, print_inet6, arena);
    default:
        return read_string(field, reader, arena);
    }
}

void seam_mysql_value_read(const SeamMysqlField *field, SeamReader *reader, SeamArena *arena, SeamValue *value) {
    value->kind = SEAM_VALUE_SET;
    switch (field->type.family) {
    case SEAM_MYSQL_INTEGER:
        set_integer(field, seam_reader_le(reader, field->width), value);
        break;
    case SEAM_MYSQL_BIT:
        set_integer(field, seam_reader_be(reader, field->width), value);
        break;
    case SEAM_MYSQL_YEAR:
        value->integer = (int64_t)seam_reader_le(reader, 1);
        value->integer += value->integer ? 1900 : 0;
        break;
    case SEAM_MYSQL_DECIMAL:
        read_decimal(field, reader, arena, value);
        break;
    case SEAM_MYSQL_FLOAT:
    case SEAM_MYSQL_DOUBLE:
        value->real = read_real(reader, field->width);
        break;
    case SEAM_MYSQL_DATE: {
        int bits = (int)seam_reader_le(reader, field->width);
        *value = seam_mysql_clock_value(SEAM_TYPE_DATE, &(SeamMysqlClock){bits >> 9, bits >> 5 & 15, bits & 31}, arena);
        break;
    }
    case SEAM_MYSQL_DATETIME:
    case SEAM_MYSQL_TIMESTAMP:
    case SEAM_MYSQL_TIME:
        read_clock(field, reader, arena, value);
        break;
    default:
        value->bytes = read_bytes(field, reader, arena);
    }
}
