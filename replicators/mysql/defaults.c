/* The part of definition.h that works out a column's default. Wherever the server might round or reinterpret the
 * literal, the answer is "not known", and the caller reads the values instead. */
#include "model/text.h"
#include "replicators/mysql/definition.h"
#include "replicators/mysql/values.h"

static bool number_from_bytes(GString *text) {
    if (text->len == 0 || text->len > sizeof(uint64_t))
        return false;
    SeamReader reader = seam_reader_of(text->str, text->len);
    g_string_printf(text, "%" G_GUINT64_FORMAT, seam_reader_be(&reader, text->len));
    return true;
}

static bool fit_text(const SeamColumn *column, const SeamMysqlType *type, GString *text) {
    bool is_whole = g_utf8_validate_len(text->str, text->len, NULL) && !strstr(text->str, "\uFFFD");
    bool is_unicode = g_strcmp0(seam_json_string(column->notes, "charset"), "utf8mb4") == 0;
    if (!is_whole || !(is_unicode || g_str_is_ascii(text->str)))
        return false;
    while (type->family == SEAM_MYSQL_CHAR && text->len && text->str[text->len - 1] == ' ')
        g_string_truncate(text, text->len - 1);
    if (!seam_mysql_has_labels(type->family))
        return g_utf8_strlen(text->str, -1) <= type->length;
    g_autofree char *digest = seam_mysql_label_digest(text->str);
    return seam_mysql_column_find_label(column, digest) >= 0 || (type->family == SEAM_MYSQL_SET && text->len == 0);
}

/* Rewrites the literal as a query would print the stored value. */
static bool fit(const SeamColumn *column, const SeamMysqlType *type, SeamMysqlLiteralKind kind, GString *text) {
    bool is_zero = g_str_equal(text->str, "0");
    if (seam_mysql_is_text(type->family))
        return (kind == SEAM_LITERAL_TEXT || (is_zero && !seam_mysql_has_labels(type->family))) &&
               fit_text(column, type, text);
    if (seam_mysql_is_bytes(type->family)) {
        bool is_exact = kind == SEAM_LITERAL_BYTES ||
                        (kind == SEAM_LITERAL_TEXT && text->len == strlen(text->str) && g_str_is_ascii(text->str));
        while (type->family == SEAM_MYSQL_BINARY && (int64_t)text->len < type->length)
            g_string_append_c(text, '\0');
        return is_exact && type->family <= SEAM_MYSQL_BLOB;
    }
    switch (type->family) {
    case SEAM_MYSQL_BIT:
        return kind == SEAM_LITERAL_BYTES ? number_from_bytes(text) : kind == SEAM_LITERAL_NUMBER;
    case SEAM_MYSQL_YEAR:
        return kind != SEAM_LITERAL_BYTES &&
               ((text->len == 4 && *text->str != '0') || (is_zero && kind == SEAM_LITERAL_NUMBER));
    case SEAM_MYSQL_FLOAT:
    case SEAM_MYSQL_DOUBLE:
        return kind != SEAM_LITERAL_BYTES && (is_zero || (!type->length && !g_str_has_prefix(text->str, "-0")));
    case SEAM_MYSQL_INTEGER:
    case SEAM_MYSQL_DECIMAL:
        return kind != SEAM_LITERAL_BYTES;
    default:
        return kind == SEAM_LITERAL_TEXT && (seam_mysql_is_date(type->family) || type->family == SEAM_MYSQL_TIME);
    }
}

/* What a NOT NULL column without a default gets. */
static SeamMysqlLiteralKind implied(const SeamMysqlDefinition *definition, SeamMysqlFamily family, GString *text) {
    if (family <= SEAM_MYSQL_DOUBLE) {
        g_string_assign(text, "0");
        return SEAM_LITERAL_NUMBER;
    }
    if (family == SEAM_MYSQL_DATE || family == SEAM_MYSQL_DATETIME)
        return SEAM_LITERAL_NULL;
    if (family == SEAM_MYSQL_ENUM && definition->labels->len)
        g_string_assign(text, definition->labels->pdata[0]);
    else if (family == SEAM_MYSQL_TIME)
        g_string_assign(text, "00:00:00");
    return SEAM_LITERAL_TEXT;
}

/* Named zones depend on the server's own tables, so only offsets are taken. */
static bool shift_to_utc(SeamValue *value, const char *time_zone) {
    g_autoptr(GTimeZone) zone = *time_zone == '+' || *time_zone == '-' ? g_time_zone_new_identifier(time_zone) : NULL;
    if (zone)
        value->integer -= g_time_zone_get_offset(zone, 0) * G_TIME_SPAN_SECOND;
    return zone != NULL;
}

bool seam_mysql_column_default(const SeamColumn *column, const SeamMysqlDefinition *definition, const char *time_zone,
                               char **text) {
    SeamMysqlField field = {seam_mysql_column_type(column), column->type};
    SeamMysqlFamily family = field.type.family;
    SeamMysqlLiteralKind kind = definition->fallback.kind;
    g_autoptr(GString) literal =
        g_string_new_len(definition->fallback.text->str, (gssize)definition->fallback.text->len);
    *text = NULL;
    /* Depending on a setting, a bare TIMESTAMP is NOT NULL and defaults to the present. */
    if (definition->generated || definition->auto_increment || kind == SEAM_LITERAL_EXPRESSION ||
        (kind == SEAM_LITERAL_NONE && family == SEAM_MYSQL_TIMESTAMP && !definition->says_null))
        return false;
    if (kind == SEAM_LITERAL_NONE)
        kind = seam_json_flag(column->notes, "not_null") ? implied(definition, family, literal) : SEAM_LITERAL_NULL;
    if (kind == SEAM_LITERAL_NULL)
        return true;
    g_auto(SeamArena) arena = {0};
    SeamValue value;
    if (!fit(column, &field.type, kind, literal) ||
        !seam_mysql_value_parse(&field, (SeamBytes){literal->str, literal->len}, &arena, &value) ||
        (family == SEAM_MYSQL_TIMESTAMP && value.kind == SEAM_VALUE_SET && !shift_to_utc(&value, time_zone)))
        return false;
    *text = seam_value_text(column, &value);
    return true;
}
