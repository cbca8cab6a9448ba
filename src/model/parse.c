/* Canonical text to values. */
#include "model/real.h"
#include "model/text.h"

/* Failure sticks. */
typedef struct {
    const char *at, *end;
    bool failed;
} Scanner;

static bool at_digit(const Scanner *text) {
    return text->at < text->end && *text->at >= '0' && *text->at <= '9';
}

static inline bool skip(Scanner *text, const char *word) {
    size_t size = strlen(word);
    if ((size_t)(text->end - text->at) < size || memcmp(text->at, word, size) != 0)
        return false;
    text->at += size;
    return true;
}

static inline void require(Scanner *text, bool condition) {
    text->failed |= !condition;
}

static bool scan_minus(Scanner *text) {
    return !skip(text, "+") && skip(text, "-");
}

/* Gives 0 on failure, so that callers' sums stay in range. */
static inline uint64_t scan_number(Scanner *text, uint64_t largest) {
    uint64_t number = 0;
    require(text, at_digit(text));
    for (; at_digit(text); text->at++) {
        require(text, number <= INT64_MAX / 10);
        number = number * 10 + (*text->at - '0');
    }
    require(text, number <= largest);
    return text->failed ? 0 : number;
}

static inline int scan_after(Scanner *text, const char *separator, int largest) {
    require(text, skip(text, separator));
    return (int)scan_number(text, largest);
}

static int64_t scan_integer(Scanner *text, uint64_t largest) {
    return (int64_t)(scan_minus(text) ? -scan_number(text, largest + 1) : scan_number(text, largest));
}

static SeamDecimal scan_decimal(Scanner *text, const SeamColumn *column) {
    bool negative = scan_minus(text);
    __uint128_t number = 0;
    require(text, at_digit(text));
    while (skip(text, "0"))
        continue;
    for (int room = column->precision - column->scale; room > 0 && at_digit(text); room--)
        number = number * 10 + (*text->at++ - '0');
    bool fraction = skip(text, ".");
    for (int i = 0; i < column->scale; i++)
        number = number * 10 + (fraction && at_digit(text) ? *text->at++ - '0' : 0);
    while (fraction && skip(text, "0"))
        continue;
    return (SeamDecimal)(negative ? -number : number);
}

static void scan_numeric(Scanner *text) {
    if (skip(text, "NaN") || skip(text, "Infinity") || skip(text, "-Infinity"))
        return;
    skip(text, "-");
    for (int part = 0; part == 0 || (part == 1 && skip(text, ".")); part++) {
        require(text, at_digit(text));
        while (at_digit(text))
            text->at++;
    }
}

static uint64_t scan_clock(Scanner *text, uint64_t most_hours) {
    uint64_t seconds = scan_number(text, most_hours) * 60;
    seconds = (seconds + scan_after(text, ":", 59)) * 60;
    seconds += scan_after(text, ":", 59);
    uint64_t fraction = 0;
    if (skip(text, ".")) {
        require(text, at_digit(text));
        for (int i = 0; i < 6; i++)
            fraction = fraction * 10 + (at_digit(text) ? *text->at++ - '0' : 0);
        while (skip(text, "0"))
            continue;
    }
    return seconds * G_USEC_PER_SEC + fraction;
}

/* Microseconds east of UTC. */
static int64_t scan_zone(Scanner *text) {
    if (skip(text, "Z"))
        return 0;
    bool west = skip(text, "-");
    require(text, west || skip(text, "+"));
    const char *start = text->at;
    int64_t hours = (int64_t)scan_number(text, 2359);
    int64_t seconds = text->at - start > 2 ? hours / 100 * 3600 + hours % 100 * 60 : hours * 3600;
    for (int64_t unit = 60; unit > 0 && skip(text, ":"); unit /= 60)
        seconds += (int64_t)scan_number(text, 59) * unit;
    return (west ? -seconds : seconds) * G_USEC_PER_SEC;
}

static SeamValue spelled(const char *text) {
    return (SeamValue){SEAM_VALUE_SPELLED, .bytes = seam_bytes_of(text)};
}

static SeamValue scan_moment(Scanner *text, SeamType type, SeamArena *arena) {
    if (skip(text, "infinity"))
        return spelled("infinity");
    if (skip(text, "-infinity"))
        return spelled("-infinity");
    int64_t year = (int64_t)scan_number(text, INT32_MAX);
    int month = scan_after(text, "-", 12);
    int day = scan_after(text, "-", 31);
    int64_t microseconds = 0;
    if (type != SEAM_TYPE_DATE) {
        require(text, skip(text, " ") || skip(text, "T"));
        microseconds = (int64_t)scan_clock(text, 23);
    }
    if (type == SEAM_TYPE_TIMESTAMPTZ)
        microseconds -= scan_zone(text);
    require(text, year > 0);
    if (skip(text, " BC"))
        year = 1 - year;
    require(text, seam_date_valid(year, month, day));
    return seam_value_moment(type, seam_days_from_date(year, month, day), microseconds, arena);
}

static SeamInterval scan_interval(Scanner *text) {
    if (skip(text, "infinity"))
        return (SeamInterval){INT32_MAX, INT32_MAX, INT64_MAX};
    if (skip(text, "-infinity"))
        return (SeamInterval){INT32_MIN, INT32_MIN, INT64_MIN};
    static const char *const units[] = {" year", " mon", " day"};
    int64_t parts[G_N_ELEMENTS(units)] = {0};
    bool more = true;
    for (size_t i = 0; more && i < G_N_ELEMENTS(units); i++) {
        Scanner ahead = *text;
        int64_t number = scan_integer(&ahead, INT32_MAX);
        if (!skip(&ahead, units[i]))
            continue;
        parts[i] = number;
        skip(&ahead, "s");
        more = skip(&ahead, " ");
        *text = ahead;
    }
    bool negative = more && scan_minus(text);
    uint64_t clock = more ? scan_clock(text, INT64_MAX / G_TIME_SPAN_HOUR) : 0;
    int64_t months = parts[0] * 12 + parts[1];
    require(text, months >= INT32_MIN && months <= INT32_MAX && clock <= (uint64_t)INT64_MAX + negative);
    return (SeamInterval){(int32_t)months, (int32_t)parts[2], (int64_t)(negative ? -clock : clock)};
}

static int hex_digit(char digit) {
    if (digit >= '0' && digit <= '9')
        return digit - '0';
    int letter = (digit | ('a' - 'A')) - 'a';
    return letter >= 0 && letter < 6 ? letter + 10 : -1;
}

static SeamBytes scan_hex(Scanner *text, SeamArena *arena) {
    require(text, skip(text, "\\x"));
    size_t size = (text->end - text->at) / 2;
    char *bytes = seam_arena_take(arena, size);
    for (size_t i = 0; i < size; i++, text->at += 2) {
        int high = hex_digit(text->at[0]);
        int low = hex_digit(text->at[1]);
        require(text, high >= 0 && low >= 0);
        bytes[i] = (char)(high * 16 + low);
    }
    return (SeamBytes){bytes, size};
}

static bool parse_uuid(SeamBytes text, SeamArena *arena, SeamValue *value) {
    static const char shape[] = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";
    if (text.size != sizeof shape - 1)
        return false;
    char *lower = seam_arena_take(arena, text.size);
    for (size_t i = 0; i < text.size; i++) {
        if (shape[i] == '-' ? text.data[i] != '-' : hex_digit(text.data[i]) < 0)
            return false;
        lower[i] = (char)(text.data[i] | ('a' - 'A')); /* digits and the hyphen have this bit already */
    }
    value->bytes.data = lower;
    return true;
}

static bool scan_boolean(Scanner *text) {
    if (skip(text, "true") || skip(text, "t") || skip(text, "1"))
        return true;
    require(text, skip(text, "false") || skip(text, "f") || skip(text, "0"));
    return false;
}

static SeamValue scan_time(Scanner *text) {
    int64_t microseconds = (int64_t)scan_clock(text, 24);
    require(text, microseconds <= G_TIME_SPAN_DAY);
    return microseconds == G_TIME_SPAN_DAY ? spelled("24:00:00") : (SeamValue){SEAM_VALUE_SET, .integer = microseconds};
}

bool seam_value_parse(const SeamColumn *column, SeamBytes text, SeamArena *arena, SeamValue *value) {
    static const uint64_t largest[] = {
        [SEAM_TYPE_INT16] = INT16_MAX, [SEAM_TYPE_INT32] = INT32_MAX, [SEAM_TYPE_INT64] = INT64_MAX};
    Scanner scanner = {text.data, text.data + text.size};
    *value = (SeamValue){SEAM_VALUE_SET, .bytes = text};
    switch (column->type) {
    case SEAM_TYPE_BOOL:
        value->integer = scan_boolean(&scanner);
        break;
    case SEAM_TYPE_INT16:
    case SEAM_TYPE_INT32:
    case SEAM_TYPE_INT64:
        value->integer = scan_integer(&scanner, largest[column->type]);
        break;
    case SEAM_TYPE_FLOAT32:
    case SEAM_TYPE_FLOAT64:
        return seam_real_parse(text, column->type == SEAM_TYPE_FLOAT32, &value->real);
    case SEAM_TYPE_DECIMAL:
        if (skip(&scanner, "NaN"))
            *value = spelled("NaN");
        else
            value->decimal = scan_decimal(&scanner, column);
        break;
    case SEAM_TYPE_NUMERIC:
        scan_numeric(&scanner);
        break;
    case SEAM_TYPE_BYTES:
        value->bytes = scan_hex(&scanner, arena);
        break;
    case SEAM_TYPE_TIME:
        *value = scan_time(&scanner);
        break;
    case SEAM_TYPE_DATE:
    case SEAM_TYPE_TIMESTAMP:
    case SEAM_TYPE_TIMESTAMPTZ:
        *value = scan_moment(&scanner, column->type, arena);
        break;
    case SEAM_TYPE_INTERVAL:
        value->interval = scan_interval(&scanner);
        break;
    case SEAM_TYPE_UUID:
        return parse_uuid(text, arena, value);
    default:
        return true;
    }
    return !scanner.failed && scanner.at == scanner.end;
}

bool seam_key_parse(const SeamTable *table, const json_t *texts, SeamArena *arena, SeamValue *key) {
    for (int i = 0; i < table->key_count; i++) {
        const json_t *text = json_array_get(texts, i);
        SeamBytes bytes = {json_string_value(text), json_string_length(text)};
        if (!bytes.data ||
            !seam_value_parse(&table->columns[table->key[i]], seam_arena_copy(arena, bytes), arena, &key[i]))
            return false;
    }
    return true;
}
