#include "sinks/mysql/values.h"

#include <math.h>

#include "capture/privacy.h"
#include "model/text.h"

enum { MOST_DIGITS = 65, MOST_DECIMALS = 30, LONGEST_BOUND = 750, UUID_LENGTH = 36, INTERVAL_LENGTH = 80 };

static bool is_decimal(const SeamColumn *column) {
    return (column->type == SEAM_TYPE_DECIMAL || column->type == SEAM_TYPE_NUMERIC) && column->precision > 0 &&
           column->precision <= MOST_DIGITS && column->scale >= 0 &&
           column->scale <= MIN(column->precision, MOST_DECIMALS);
}

/* Only MySQL's own TIME is an interval that is sure to fit one. */
static bool is_time(const SeamColumn *column) {
    return column->type == SEAM_TYPE_TIME || (column->type == SEAM_TYPE_INTERVAL && column->native);
}

int seam_mysql_length(const SeamColumn *column) {
    switch (column->type) {
    case SEAM_TYPE_TEXT:
    case SEAM_TYPE_BYTES:
        if (column->hashed)
            return SEAM_HASH_LENGTH;
        return column->precision > 0 && column->precision <= LONGEST_BOUND ? column->precision : -1;
    case SEAM_TYPE_DECIMAL:
    case SEAM_TYPE_NUMERIC:
        return is_decimal(column) ? 0 : -1;
    case SEAM_TYPE_INTERVAL:
        return is_time(column) ? 0 : INTERVAL_LENGTH;
    case SEAM_TYPE_UUID:
        return UUID_LENGTH;
    case SEAM_TYPE_JSON: /* MySQL's own type would round long numbers */
    case SEAM_TYPE_OTHER:
        return -1;
    default:
        return 0;
    }
}

char *seam_mysql_type_name(const SeamColumn *column) {
    static const char *const names[] = {
        [SEAM_TYPE_BOOL] = "boolean",
        [SEAM_TYPE_INT16] = "smallint",
        [SEAM_TYPE_INT32] = "int",
        [SEAM_TYPE_INT64] = "bigint",
        [SEAM_TYPE_FLOAT32] = "float",
        [SEAM_TYPE_FLOAT64] = "double",
        [SEAM_TYPE_DATE] = "date",
        [SEAM_TYPE_TIME] = "time(6)",
        [SEAM_TYPE_TIMESTAMP] = "datetime(6)",
        [SEAM_TYPE_INTERVAL] = "time(6)",
        [SEAM_TYPE_TIMESTAMPTZ] = "datetime(6)",
    };
    int length = seam_mysql_length(column);
    bool binary = column->type == SEAM_TYPE_BYTES;
    if (length < 0)
        return g_strdup(binary ? "longblob" : "longtext");
    if (length > 0)
        return g_strdup_printf("%s(%d)", binary ? "varbinary" : "varchar", length);
    if (is_decimal(column))
        return g_strdup_printf("decimal(%d,%d)", column->precision, column->scale);
    return g_strdup(names[column->type]);
}

static bool fits(const SeamColumn *column, const SeamValue *value) {
    if (value->kind == SEAM_VALUE_SPELLED)
        return is_time(column) || seam_mysql_length(column) != 0;
    if (column->type == SEAM_TYPE_FLOAT32 || column->type == SEAM_TYPE_FLOAT64)
        return isfinite(value->real);
    return column->type != SEAM_TYPE_NUMERIC || !is_decimal(column) ||
           g_ascii_isdigit(value->bytes.data[value->bytes.size - 1]);
}

bool seam_mysql_make_storable(const SeamColumn *column, SeamValue *value) {
    if (value->kind == SEAM_VALUE_NULL || value->kind == SEAM_VALUE_UNCHANGED)
        return false;
    if (!fits(column, value)) {
        *value = (SeamValue){SEAM_VALUE_NULL};
        return true;
    }
    bool negative_zero = (column->type == SEAM_TYPE_FLOAT32 || column->type == SEAM_TYPE_FLOAT64) && value->real == 0 &&
                         signbit(value->real);
    if (negative_zero)
        value->real = 0;
    return negative_zero;
}

static void append_string(SeamBuffer *sql, SeamBytes text) {
    char *start = seam_buffer_reserve(sql, 2 * text.size + 2), *end = start;
    *end++ = '\'';
    for (size_t i = 0; i < text.size; i++) {
        char byte = text.data[i];
        if (G_UNLIKELY(byte == '\'' || byte == '\\' || byte == '\0'))
            *end++ = '\\';
        *end++ = byte ? byte : '0';
    }
    *end++ = '\'';
    sql->size += (size_t)(end - start);
}

/* A float travels as the double that it equals, so that nothing is rounded twice. A moment travels without its zone. */
static const SeamColumn *wire_form(const SeamColumn *column) {
    static const SeamColumn wide = {.type = SEAM_TYPE_FLOAT64}, wall_clock = {.type = SEAM_TYPE_TIMESTAMP, .scale = 6};
    if (column->type == SEAM_TYPE_FLOAT32)
        return &wide;
    return column->type == SEAM_TYPE_TIMESTAMPTZ ? &wall_clock : column;
}

void seam_mysql_append_value(SeamBuffer *sql, const SeamColumn *column, const SeamValue *value) {
    if (value->kind == SEAM_VALUE_NULL || value->kind == SEAM_VALUE_UNCHANGED) {
        seam_buffer_append(sql, "NULL", strlen("NULL"));
    } else if (column->type <= SEAM_TYPE_FLOAT64 || is_decimal(column)) {
        seam_value_print(sql, wire_form(column), value);
    } else if (seam_type_has_bytes(column->type)) {
        if (column->type == SEAM_TYPE_BYTES)
            seam_buffer_append(sql, "_binary", strlen("_binary"));
        append_string(sql, value->bytes);
    } else {
        seam_buffer_byte(sql, '\'');
        seam_value_print(sql, wire_form(column), value);
        seam_buffer_byte(sql, '\'');
    }
}

bool seam_mysql_parse_value(const SeamColumn *column, SeamBytes text, SeamArena *arena, SeamValue *value) {
    *value = (SeamValue){.kind = text.data ? SEAM_VALUE_SET : SEAM_VALUE_NULL, .bytes = text};
    return !text.data || column->type == SEAM_TYPE_TEXT || column->type == SEAM_TYPE_BYTES ||
           seam_value_parse(wire_form(column), text, arena, value);
}
