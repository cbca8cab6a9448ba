/* The half of values.h that reads what queries print. */
#include "replicators/mysql/values.h"

enum { LONGEST_REAL = 400 };

static bool skip(SeamReader *reader, char expected) {
    bool found = seam_reader_left(reader) && reader->data[reader->offset] == (uint8_t)expected;
    reader->offset += found;
    return found;
}

/* Appends up to `most` digits to `*number`, and says how many there were. */
static int read_digits(SeamReader *reader, int most, uint64_t *number) {
    int count = 0;
    for (; count < most && seam_reader_left(reader); count++, reader->offset++) {
        unsigned digit = reader->data[reader->offset] - (unsigned)'0';
        if (digit > 9)
            break;
        *number = *number * 10 + digit;
    }
    return count;
}

static int read_part(SeamReader *reader, char separator, int fewest, int most) {
    uint64_t number = 0;
    reader->failed |= (separator && !skip(reader, separator)) || read_digits(reader, most, &number) < fewest;
    return (int)number;
}

static SeamValue read_clock(const SeamMysqlField *field, SeamReader *reader, SeamArena *arena) {
    SeamMysqlClock clock = {0};
    if (field->type.family == SEAM_MYSQL_TIME) {
        clock.negative = skip(reader, '-');
        clock.hour = read_part(reader, 0, 2, 3);
    } else {
        clock.year = read_part(reader, 0, 4, 4);
        clock.month = read_part(reader, '-', 2, 2);
        clock.day = read_part(reader, '-', 2, 2);
        if (field->type.family == SEAM_MYSQL_DATE || !seam_reader_left(reader))
            return seam_mysql_clock_value(field->seam_type, &clock, arena);
        clock.hour = read_part(reader, ' ', 2, 2);
    }
    clock.minute = read_part(reader, ':', 2, 2);
    clock.second = read_part(reader, ':', 2, 2);
    uint64_t fraction = 0;
    for (int digits = skip(reader, '.') ? read_digits(reader, field->type.scale, &fraction) : 6; digits < 6; digits++)
        fraction *= 10;
    clock.microsecond = (int)fraction;
    return seam_mysql_clock_value(field->seam_type, &clock, arena);
}

/* Splits a number at its point, without the zeros that lead it. It may have no more digits than the type. */
static bool split_decimal(SeamBytes text, int precision, int scale, SeamBytes *whole, SeamBytes *fraction) {
    size_t start = text.size && text.data[0] == '-';
    size_t point = start;
    while (point < text.size && g_ascii_isdigit(text.data[point]))
        point++;
    size_t end = point + (point < text.size && text.data[point] == '.');
    *fraction = (SeamBytes){text.data + end, text.size - end};
    while (end < text.size && g_ascii_isdigit(text.data[end]))
        end++;
    bool has_digits = point > start || fraction->size;
    while (start < point && text.data[start] == '0')
        start++;
    *whole = (SeamBytes){text.data + start, point - start};
    return has_digits && end == text.size && whole->size <= (size_t)(precision - scale) &&
           fraction->size <= (size_t)scale;
}

static bool parse_decimal(const SeamMysqlField *field, SeamBytes text, SeamArena *arena, SeamValue *value) {
    SeamBytes whole;
    SeamBytes fraction;
    size_t scale = (size_t)field->type.scale;
    int precision = field->type.family == SEAM_MYSQL_DECIMAL ? (int)field->type.length : SEAM_DECIMAL_DIGITS;
    if (!split_decimal(text, precision, (int)scale, &whole, &fraction))
        return false;
    bool negative = text.data[0] == '-';
    if (field->seam_type == SEAM_TYPE_NUMERIC) {
        size_t room = whole.size + scale + sizeof "-0.";
        char *digits = seam_arena_take(arena, room);
        size_t size =
            (size_t)g_snprintf(digits, room, "%s%.*s%s%.*s", negative ? "-" : "", (int)MAX(whole.size, 1),
                               whole.size ? whole.data : "0", scale ? "." : "", (int)fraction.size, fraction.data);
        memset(digits + size, '0', scale - fraction.size);
        value->bytes = (SeamBytes){digits, size + scale - fraction.size};
        return true;
    }
    SeamDecimal unscaled = 0;
    for (size_t i = 0; i < whole.size; i++)
        unscaled = unscaled * 10 + (whole.data[i] - '0');
    for (size_t i = 0; i < scale; i++)
        unscaled = unscaled * 10 + (i < fraction.size ? fraction.data[i] - '0' : 0);
    value->decimal = negative ? -unscaled : unscaled;
    return true;
}

static bool parse_integer(SeamBytes text, SeamValue *value) {
    SeamReader reader = seam_reader_of(text.data, text.size);
    bool negative = skip(&reader, '-');
    uint64_t number = 0;
    int digits = read_digits(&reader, G_MAXINT, &number);
    value->integer = (int64_t)(negative ? -number : number);
    return digits && !seam_reader_left(&reader);
}

static bool parse_real(const SeamMysqlField *field, SeamBytes text, SeamValue *value) {
    char terminated[LONGEST_REAL];
    if (text.size == 0 || text.size >= sizeof terminated)
        return false;
    memcpy(terminated, text.data, text.size);
    terminated[text.size] = '\0';
    char *end = NULL;
    double real = g_ascii_strtod(terminated, &end);
    value->real = field->type.family == SEAM_MYSQL_FLOAT ? (float)real : real;
    return *end == '\0';
}

bool seam_mysql_value_parse(const SeamMysqlField *field, SeamBytes text, SeamArena *arena, SeamValue *value) {
    value->kind = SEAM_VALUE_SET;
    switch (field->seam_type) {
    case SEAM_TYPE_INT16:
    case SEAM_TYPE_INT32:
    case SEAM_TYPE_INT64:
        return parse_integer(text, value);
    case SEAM_TYPE_DECIMAL:
    case SEAM_TYPE_NUMERIC:
        return parse_decimal(field, text, arena, value);
    case SEAM_TYPE_FLOAT32:
    case SEAM_TYPE_FLOAT64:
        return parse_real(field, text, value);
    case SEAM_TYPE_DATE:
    case SEAM_TYPE_TIMESTAMP:
    case SEAM_TYPE_TIMESTAMPTZ:
    case SEAM_TYPE_INTERVAL: {
        SeamReader reader = seam_reader_of(text.data, text.size);
        *value = read_clock(field, &reader, arena);
        return !reader.failed && !seam_reader_left(&reader);
    }
    default:
        value->bytes = field->charset ? seam_mysql_charset_convert(field->charset, text, arena) : text;
        return true;
    }
}
