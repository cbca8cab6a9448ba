/* Values to canonical text. Each put_ function writes at `at` and returns the end. */
#include <math.h>

#include "model/real.h"
#include "model/text.h"

enum { LONGEST_FIXED_TEXT = 128 }; /* of any type that is not held as bytes */

static char *put_text(char *at, const char *text) {
    return mempcpy(at, text, strlen(text));
}

static char *put_digits(char *at, uint64_t number, int at_least) {
    int count = 1;
    for (uint64_t limit = 10; count < 20 && number >= limit; limit *= 10)
        count++;
    count = MAX(count, at_least);
    for (int i = count - 1; i >= 0; i--, number /= 10)
        at[i] = (char)('0' + number % 10);
    return at + count;
}

static char *put_pair(char *at, char separator, unsigned number) {
    at[0] = separator;
    at[1] = (char)('0' + number / 10);
    at[2] = (char)('0' + number % 10);
    return at + 3;
}

static uint64_t magnitude(int64_t number) {
    return number < 0 ? -(uint64_t)number : (uint64_t)number;
}

static char *put_integer(char *at, int64_t number) {
    *at = '-';
    return put_digits(at + (number < 0), magnitude(number), 1);
}

/* Puts a point before the last `scale` digits that were written. */
static char *put_point(char *end, int scale) {
    if (scale <= 0)
        return end;
    memmove(end - scale + 1, end - scale, scale);
    end[-scale] = '.';
    return end + 1;
}

static char *put_decimal(char *at, SeamDecimal number, int scale) {
    const uint64_t nineteen_zeros = UINT64_C(10000000000000000000);
    __uint128_t size = number < 0 ? -(__uint128_t)number : (__uint128_t)number;
    *at = '-';
    at += number < 0;
    if (size < nineteen_zeros)
        return put_point(put_digits(at, (uint64_t)size, scale + 1), scale);
    at = put_digits(at, (uint64_t)(size / nineteen_zeros), scale + 1 - 19);
    return put_point(put_digits(at, (uint64_t)(size % nineteen_zeros), 19), scale);
}

static char *put_real(char *at, double value, bool single) {
    if (single)
        value = (float)value;
    if (isnan(value))
        return put_text(at, "NaN");
    if (signbit(value))
        *at++ = '-';
    if (isinf(value) || value == 0)
        return put_text(at, value == 0 ? "0" : "Infinity");
    SeamDigits number = seam_real_digits(fabs(value), single);
    char *end = put_digits(at, number.digits, 1);
    int after_first = (int)(end - at) - 1;
    int exponent = number.exponent + after_first;
    if (exponent < -4 || exponent >= (single ? 6 : 15))
        return put_digits(put_text(put_point(end, after_first), exponent < 0 ? "e-" : "e+"), magnitude(exponent), 2);
    if (number.exponent < 0)
        return put_point(put_digits(at, number.digits, 1 - number.exponent), -number.exponent);
    memset(end, '0', number.exponent);
    return end + number.exponent;
}

static char *put_clock(char *at, uint64_t microseconds) {
    uint64_t seconds = microseconds / G_USEC_PER_SEC;
    at = put_digits(at, seconds / 3600, 2);
    at = put_pair(put_pair(at, ':', seconds / 60 % 60), ':', seconds % 60);
    if (microseconds % G_USEC_PER_SEC == 0)
        return at;
    *at = '.';
    at = put_digits(at + 1, microseconds % G_USEC_PER_SEC, 6);
    while (at[-1] == '0')
        at--;
    return at;
}

/* Leaves `microseconds` within its day. */
static void carry_days(int64_t *days, int64_t *microseconds) {
    *days += *microseconds / G_TIME_SPAN_DAY;
    *microseconds %= G_TIME_SPAN_DAY;
    if (*microseconds < 0) {
        *microseconds += G_TIME_SPAN_DAY;
        --*days;
    }
}

static char *put_moment(char *at, SeamType type, int64_t days, int64_t microseconds) {
    int64_t year = 0;
    int month = 0;
    int day = 0;
    carry_days(&days, &microseconds);
    seam_date_from_days(days, &year, &month, &day);
    at = put_pair(put_pair(put_digits(at, year > 0 ? year : 1 - year, 4), '-', month), '-', day);
    if (type != SEAM_TYPE_DATE)
        at = put_clock(put_text(at, " "), microseconds);
    if (type == SEAM_TYPE_TIMESTAMPTZ)
        at = put_text(at, "+00");
    return year > 0 ? at : put_text(at, " BC");
}

SeamValue seam_value_moment(SeamType type, int64_t days, int64_t microseconds, SeamArena *arena) {
    carry_days(&days, &microseconds);
    if (days >= SEAM_FIRST_DAY && days <= SEAM_LAST_DAY)
        return (SeamValue){SEAM_VALUE_SET,
                           .integer = type == SEAM_TYPE_DATE ? days : days * G_TIME_SPAN_DAY + microseconds};
    char text[LONGEST_FIXED_TEXT];
    size_t size = put_moment(text, type, days, microseconds) - text;
    return (SeamValue){SEAM_VALUE_SPELLED, .bytes = seam_arena_copy(arena, (SeamBytes){text, size})};
}

static char *put_interval(char *at, SeamInterval interval) {
    if (interval.months == INT32_MAX && interval.days == INT32_MAX && interval.microseconds == INT64_MAX)
        return put_text(at, "infinity");
    if (interval.months == INT32_MIN && interval.days == INT32_MIN && interval.microseconds == INT64_MIN)
        return put_text(at, "-infinity");
    static const char *const units[] = {" year", " mon", " day"};
    const int32_t parts[] = {interval.months / 12, interval.months % 12, interval.days};
    const char *start = at;
    const char *plus = ""; /* a part that follows a negative one shows its sign */
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
        if (parts[i] == 0)
            continue;
        at = put_integer(put_text(at, parts[i] > 0 ? plus : ""), parts[i]);
        at = put_text(put_text(at, units[i]), parts[i] == 1 ? " " : "s ");
        plus = parts[i] < 0 ? "+" : "";
    }
    if (interval.microseconds == 0 && at != start)
        return at - 1;
    return put_clock(put_text(at, interval.microseconds < 0 ? "-" : plus), magnitude(interval.microseconds));
}

static char *put_fixed(char *at, const SeamColumn *column, const SeamValue *value) {
    switch (column->type) {
    case SEAM_TYPE_BOOL:
        return put_text(at, value->integer ? "true" : "false");
    case SEAM_TYPE_FLOAT32:
    case SEAM_TYPE_FLOAT64:
        return put_real(at, value->real, column->type == SEAM_TYPE_FLOAT32);
    case SEAM_TYPE_DECIMAL:
        return put_decimal(at, value->decimal, column->scale);
    case SEAM_TYPE_DATE:
        return put_moment(at, column->type, value->integer, 0);
    case SEAM_TYPE_TIME:
        return put_clock(at, value->integer);
    case SEAM_TYPE_TIMESTAMP:
    case SEAM_TYPE_TIMESTAMPTZ:
        return put_moment(at, column->type, 0, value->integer);
    case SEAM_TYPE_INTERVAL:
        return put_interval(at, value->interval);
    default:
        return put_integer(at, value->integer);
    }
}

static char *put_hex(char *at, SeamBytes bytes) {
    static const char digits[] = "0123456789abcdef";
    at = put_text(at, "\\x");
    for (size_t i = 0; i < bytes.size; i++) {
        *at++ = digits[(uint8_t)bytes.data[i] >> 4];
        *at++ = digits[bytes.data[i] & 15];
    }
    return at;
}

void seam_value_print(SeamBuffer *out, const SeamColumn *column, const SeamValue *value) {
    const char *end = NULL;
    if (value->kind == SEAM_VALUE_SET && column->type == SEAM_TYPE_BYTES)
        end = put_hex(seam_buffer_reserve(out, 2 + 2 * value->bytes.size), value->bytes);
    else if (value->kind == SEAM_VALUE_SPELLED || seam_type_has_bytes(column->type))
        seam_buffer_append(out, value->bytes.data, value->bytes.size);
    else
        end = put_fixed(seam_buffer_reserve(out, LONGEST_FIXED_TEXT), column, value);
    if (end)
        out->size = end - out->data;
}

char *seam_value_text(const SeamColumn *column, const SeamValue *value) {
    if (value->kind != SEAM_VALUE_SET && value->kind != SEAM_VALUE_SPELLED)
        return NULL;
    SeamBuffer text = {0};
    seam_value_print(&text, column, value);
    seam_buffer_byte(&text, '\0');
    return g_realloc(text.data, text.size);
}

SeamBytes seam_number_trimmed(SeamBytes text) {
    if (!memchr(text.data, '.', text.size))
        return text;
    while (text.data[text.size - 1] == '0')
        text.size--;
    text.size -= text.data[text.size - 1] == '.';
    return text;
}
