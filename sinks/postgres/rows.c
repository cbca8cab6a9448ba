#include "sinks/postgres/rows.h"

#include "model/text.h"

enum { DAYS_TO_2000 = 10957, NUMERIC_BASE = 10000, NUMERIC_NEGATIVE = 0x4000 };

void seam_postgres_rows_clear(SeamPostgresRows *rows) {
    seam_buffer_clear(&rows->out);
    seam_arena_clear(&rows->arena);
}

static bool replace_nul(SeamValue *value, SeamArena *arena) {
    SeamBytes text = value->bytes;
    if (G_LIKELY(!memchr(text.data, 0, text.size)))
        return false;
    g_auto(SeamBuffer) replaced = {0};
    for (size_t i = 0; i < text.size; i++)
        seam_buffer_append(&replaced, text.data[i] ? &text.data[i] : "\xef\xbf\xbd", text.data[i] ? 1 : 3);
    value->bytes = seam_arena_copy(arena, seam_buffer_bytes(&replaced));
    return true;
}

/* jsonb has no place for the escape of NUL either. */
static bool replace_escaped_nul(SeamValue *value, SeamArena *arena) {
    static const char nul[] = "\\u0000", replacement[] = "\\ufffd";
    const size_t length = sizeof nul - 1;
    if (G_LIKELY(!memmem(value->bytes.data, value->bytes.size, nul, length)))
        return false;
    value->bytes = seam_arena_copy(arena, value->bytes);
    char *text = (char *)value->bytes.data;
    bool altered = false;
    for (size_t i = 0; i + length <= value->bytes.size; i += text[i] == '\\' ? 2 : 1)
        if (memcmp(&text[i], nul, length) == 0) {
            memcpy(&text[i], replacement, length);
            altered = true;
        }
    return altered;
}

bool seam_postgres_make_storable(const SeamColumn *column, SeamValue *value, SeamArena *arena) {
    /* What comes from PostgreSQL fits as it is. */
    if (value->kind != SEAM_VALUE_SET || column->native)
        return false;
    if (column->type == SEAM_TYPE_JSON)
        return replace_escaped_nul(value, arena);
    return column->type == SEAM_TYPE_TEXT && replace_nul(value, arena);
}

static const SeamValue *storable(SeamPostgresRows *rows, const SeamColumn *column, const SeamValue *value,
                                 SeamValue *spare) {
    if (column->native || (column->type != SEAM_TYPE_TEXT && column->type != SEAM_TYPE_JSON))
        return value;
    *spare = *value;
    rows->altered_values += seam_postgres_make_storable(column, spare, &rows->arena);
    return spare;
}

/* ---- Binary */

bool seam_postgres_fields_are_binary(const SeamSqlField *fields, int count) {
    for (int i = 0; i < count; i++)
        if (fields[i].column->type == SEAM_TYPE_OTHER || fields[i].column->type == SEAM_TYPE_NUMERIC)
            return false;
    return true;
}

static inline void append_fixed(SeamBuffer *out, uint64_t value, size_t width) {
    seam_buffer_be(out, width, 4);
    seam_buffer_be(out, value, width);
}

/* Groups of four digits, aligned at the point. The server drops the zero groups at either end. */
static void append_decimal(SeamBuffer *out, SeamDecimal value, int scale) {
    static const unsigned powers[] = {1, 10, 100, 1000, NUMERIC_BASE};
    __extension__ unsigned __int128 rest = value < 0 ? -value : value;
    uint16_t groups[SEAM_DECIMAL_DIGITS / 4 + 3];
    int count = 0;
    for (int digits = scale % 4 ? scale % 4 : 4; rest; digits = 4) {
        /* Dividing 128 bits is slow, and few numbers need it. */
        unsigned group = rest >> 64 ? (unsigned)(rest % powers[digits]) : (unsigned)((uint64_t)rest % powers[digits]);
        rest = rest >> 64 ? rest / powers[digits] : (uint64_t)rest / powers[digits];
        groups[count++] = (uint16_t)(group * powers[4 - digits]);
    }
    seam_buffer_be(out, 8 + 2 * count, 4);
    seam_buffer_be(out, count, 2);
    seam_buffer_be(out, count ? count - 1 - (scale + 3) / 4 : 0, 2);
    seam_buffer_be(out, value < 0 ? NUMERIC_NEGATIVE : 0, 2);
    seam_buffer_be(out, scale, 2);
    while (count > 0)
        seam_buffer_be(out, groups[--count], 2);
}

static void append_uuid(SeamBuffer *out, SeamBytes text) {
    seam_buffer_be(out, 16, 4);
    for (size_t i = 0; i + 1 < text.size; i += 2) {
        i += text.data[i] == '-';
        seam_buffer_byte(out, (g_ascii_xdigit_value(text.data[i]) & 15) << 4 |
                                  (g_ascii_xdigit_value(text.data[i + 1]) & 15));
    }
}

static void append_real(SeamBuffer *out, double real, bool single) {
    union {
        float real;
        uint32_t bits;
    } narrow = {(float)real};
    union {
        double real;
        uint64_t bits;
    } wide = {real};
    if (single)
        append_fixed(out, narrow.bits, 4);
    else
        append_fixed(out, wide.bits, 8);
}

static inline void append_value(SeamBuffer *out, const SeamColumn *column, const SeamValue *value) {
    switch (column->type) {
    case SEAM_TYPE_BOOL:
        append_fixed(out, value->integer, 1);
        break;
    case SEAM_TYPE_INT16:
        append_fixed(out, value->integer, 2);
        break;
    case SEAM_TYPE_INT32:
        append_fixed(out, value->integer, 4);
        break;
    case SEAM_TYPE_INT64:
    case SEAM_TYPE_TIME:
        append_fixed(out, value->integer, 8);
        break;
    case SEAM_TYPE_FLOAT32:
    case SEAM_TYPE_FLOAT64:
        append_real(out, value->real, column->type == SEAM_TYPE_FLOAT32);
        break;
    case SEAM_TYPE_DECIMAL:
        append_decimal(out, value->decimal, column->scale);
        break;
    case SEAM_TYPE_DATE:
        append_fixed(out, value->integer - DAYS_TO_2000, 4);
        break;
    case SEAM_TYPE_TIMESTAMP:
    case SEAM_TYPE_TIMESTAMPTZ:
        append_fixed(out, value->integer - DAYS_TO_2000 * G_TIME_SPAN_DAY, 8);
        break;
    case SEAM_TYPE_INTERVAL:
        seam_buffer_be(out, 16, 4);
        seam_buffer_be(out, value->interval.microseconds, 8);
        seam_buffer_be(out, value->interval.days, 4);
        seam_buffer_be(out, value->interval.months, 4);
        break;
    case SEAM_TYPE_UUID:
        append_uuid(out, value->bytes);
        break;
    default: {
        bool jsonb = column->type == SEAM_TYPE_JSON && g_strcmp0(column->native, "json") != 0;
        seam_buffer_be(out, value->bytes.size + jsonb, 4);
        if (jsonb)
            seam_buffer_byte(out, 1);
        seam_buffer_append(out, value->bytes.data, value->bytes.size);
    }
    }
}

bool seam_postgres_append_binary(SeamPostgresRows *rows, const SeamValue *row) {
    SeamBuffer *out = &rows->out;
    size_t start = out->size;
    int64_t altered = rows->altered_values;
    seam_buffer_be(out, rows->count, 2);
    for (const SeamSqlField *field = rows->fields; field < rows->fields + rows->count; field++) {
        const SeamValue *value = &row[field->index];
        SeamValue spare;
        if (value->kind == SEAM_VALUE_SET) {
            append_value(out, field->column, storable(rows, field->column, value, &spare));
        } else if (G_LIKELY(value->kind != SEAM_VALUE_SPELLED)) {
            seam_buffer_be(out, UINT32_MAX, 4);
        } else {
            out->size = start;
            rows->altered_values = altered;
            return false;
        }
    }
    return true;
}

/* ---- Text */

static void append_escaped(SeamBuffer *out, SeamBytes text) {
    static const char escapes[256] = {['\\'] = '\\', ['\n'] = 'n', ['\r'] = 'r', ['\t'] = 't'};
    char *at = seam_buffer_reserve(out, 2 * text.size);
    for (size_t i = 0; i < text.size; i++) {
        char escape = escapes[(uint8_t)text.data[i]];
        if (G_UNLIKELY(escape))
            *at++ = '\\';
        *at++ = (char)(escape ? escape : text.data[i]);
    }
    out->size = at - out->data;
}

void seam_postgres_append_text(SeamPostgresRows *rows, const SeamValue *row) {
    for (int i = 0; i < rows->count; i++) {
        const SeamColumn *column = rows->fields[i].column;
        const SeamValue *value = &row[rows->fields[i].index];
        SeamValue spare;
        if (value->kind == SEAM_VALUE_NULL || value->kind == SEAM_VALUE_UNCHANGED) {
            seam_buffer_append(&rows->out, "\\N", 2);
        } else if (column->type == SEAM_TYPE_BYTES) {
            seam_buffer_byte(&rows->out, '\\');
            seam_value_print(&rows->out, column, value);
        } else if (seam_type_has_bytes(column->type)) {
            append_escaped(&rows->out, storable(rows, column, value, &spare)->bytes);
        } else {
            seam_value_print(&rows->out, column, value);
        }
        seam_buffer_byte(&rows->out, i + 1 < rows->count ? '\t' : '\n');
    }
}

static SeamBytes unescape(char *text, size_t size) {
    static const char meanings[256] = {
        ['b'] = '\b', ['f'] = '\f', ['n'] = '\n', ['r'] = '\r', ['t'] = '\t', ['v'] = '\v'};
    char *to = memchr(text, '\\', size);
    if (!to)
        return (SeamBytes){text, size};
    for (const char *from = to; from < text + size; from++) {
        bool escaped = *from == '\\' && from + 1 < text + size;
        from += escaped;
        *to++ = (char)(escaped && meanings[(uint8_t)*from] ? meanings[(uint8_t)*from] : *from);
    }
    return (SeamBytes){text, to - text};
}

bool seam_postgres_parse_text(SeamPostgresRows *rows, char *line, size_t size, SeamValue *values) {
    const char *end = line + size;
    seam_arena_reset(&rows->arena);
    for (int i = 0; i < rows->count; i++) {
        char *after = memchr(line, i + 1 < rows->count ? '\t' : '\n', end - line);
        if (!after)
            return false;
        if (after - line == 2 && line[0] == '\\' && line[1] == 'N') {
            values[i].kind = SEAM_VALUE_NULL;
        } else {
            values[i] = (SeamValue){.kind = SEAM_VALUE_SET, .bytes = unescape(line, after - line)};
            if (rows->fields && !seam_value_parse(rows->fields[i].column, values[i].bytes, &rows->arena, &values[i]))
                return false;
        }
        line = after + 1;
    }
    return true;
}
