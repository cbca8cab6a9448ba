#include "replicators/mysql/types.h"

enum { DIGEST_LENGTH = 16, UNSIGNED_BIGINT_DIGITS = 20 };

static const struct {
    const char *name;
    SeamType type; /* numbers may need a wider one */
} families[] = {
    [SEAM_MYSQL_UNKNOWN] = {"unknown", SEAM_TYPE_BYTES},
    [SEAM_MYSQL_INTEGER] = {"integer", SEAM_TYPE_INT16},
    [SEAM_MYSQL_YEAR] = {"year", SEAM_TYPE_INT16},
    [SEAM_MYSQL_BIT] = {"bit", SEAM_TYPE_INT16},
    [SEAM_MYSQL_DECIMAL] = {"decimal", SEAM_TYPE_DECIMAL},
    [SEAM_MYSQL_FLOAT] = {"float", SEAM_TYPE_FLOAT32},
    [SEAM_MYSQL_DOUBLE] = {"double", SEAM_TYPE_FLOAT64},
    [SEAM_MYSQL_CHAR] = {"char", SEAM_TYPE_TEXT},
    [SEAM_MYSQL_VARCHAR] = {"varchar", SEAM_TYPE_TEXT},
    [SEAM_MYSQL_TEXT] = {"text", SEAM_TYPE_TEXT},
    [SEAM_MYSQL_ENUM] = {"enum", SEAM_TYPE_TEXT},
    [SEAM_MYSQL_SET] = {"set", SEAM_TYPE_TEXT},
    [SEAM_MYSQL_BINARY] = {"binary", SEAM_TYPE_BYTES},
    [SEAM_MYSQL_VARBINARY] = {"varbinary", SEAM_TYPE_BYTES},
    [SEAM_MYSQL_BLOB] = {"blob", SEAM_TYPE_BYTES},
    [SEAM_MYSQL_GEOMETRY] = {"geometry", SEAM_TYPE_BYTES},
    [SEAM_MYSQL_VECTOR] = {"vector", SEAM_TYPE_BYTES},
    [SEAM_MYSQL_JSON] = {"json", SEAM_TYPE_JSON},
    [SEAM_MYSQL_DATE] = {"date", SEAM_TYPE_DATE},
    [SEAM_MYSQL_DATETIME] = {"datetime", SEAM_TYPE_TIMESTAMP},
    [SEAM_MYSQL_TIMESTAMP] = {"timestamp", SEAM_TYPE_TIMESTAMPTZ},
    [SEAM_MYSQL_TIME] = {"time", SEAM_TYPE_INTERVAL},
    [SEAM_MYSQL_UUID] = {"uuid", SEAM_TYPE_UUID},
    [SEAM_MYSQL_INET4] = {"inet4", SEAM_TYPE_TEXT},
    [SEAM_MYSQL_INET6] = {"inet6", SEAM_TYPE_TEXT},
};

SeamMysqlFamily seam_mysql_binary_family(SeamMysqlFamily family) {
    if (family < SEAM_MYSQL_CHAR || family > SEAM_MYSQL_TEXT)
        return family;
    return (SeamMysqlFamily)(SEAM_MYSQL_BINARY + (family - SEAM_MYSQL_CHAR));
}

/* The bits of an integer's greatest value. */
static int64_t magnitude(const SeamMysqlType *type) {
    return type->family == SEAM_MYSQL_BIT ? type->length : type->length * 8 - !type->is_unsigned;
}

SeamType seam_mysql_seam_type(const SeamMysqlType *type) {
    if (type->family == SEAM_MYSQL_DECIMAL && type->length > SEAM_DECIMAL_DIGITS)
        return SEAM_TYPE_NUMERIC;
    if (type->family != SEAM_MYSQL_INTEGER && type->family != SEAM_MYSQL_BIT)
        return families[type->family].type;
    int64_t bits = magnitude(type);
    if (bits < 32)
        return bits < 16 ? SEAM_TYPE_INT16 : SEAM_TYPE_INT32;
    return bits < 64 ? SEAM_TYPE_INT64 : SEAM_TYPE_DECIMAL;
}

/* Only types that take the engine's values as they are, whatever the destination's character set and sql_mode. */
static char *native_spelling(const SeamMysqlType *type) {
    static const char *const integers[] = {
        [1] = "tinyint", [2] = "smallint", [3] = "mediumint", [4] = "int", [8] = "bigint"};
    const char *name = families[type->family].name;
    switch (type->family) {
    case SEAM_MYSQL_INTEGER:
        return g_strconcat(integers[type->length], type->is_unsigned ? " unsigned" : "", NULL);
    case SEAM_MYSQL_DECIMAL:
        return g_strdup_printf("decimal(%d,%d)", (int)type->length, type->scale);
    case SEAM_MYSQL_BINARY:
    case SEAM_MYSQL_VARBINARY:
        return g_strdup_printf("%s(%d)", name, (int)type->length);
    case SEAM_MYSQL_DATETIME:
    case SEAM_MYSQL_TIME:
        return g_strdup_printf("%s(%d)", name, type->scale);
    default:
        return NULL;
    }
}

static int precision_of(const SeamMysqlType *type) {
    switch (type->family) {
    case SEAM_MYSQL_INTEGER:
    case SEAM_MYSQL_BIT:
        return magnitude(type) == 64 ? UNSIGNED_BIGINT_DIGITS : 0;
    case SEAM_MYSQL_DECIMAL:
    case SEAM_MYSQL_CHAR:
    case SEAM_MYSQL_VARCHAR:
    case SEAM_MYSQL_ENUM:
    case SEAM_MYSQL_SET:
    case SEAM_MYSQL_BINARY:
    case SEAM_MYSQL_VARBINARY:
    case SEAM_MYSQL_INET4:
    case SEAM_MYSQL_INET6:
        return (int)MAX(type->length, 1);
    default:
        return 0;
    }
}

void seam_mysql_column_set_type(SeamColumn *column, const SeamMysqlType *type) {
    column->type = seam_mysql_seam_type(type);
    column->precision = precision_of(type);
    column->scale = type->family == SEAM_MYSQL_FLOAT || type->family == SEAM_MYSQL_DOUBLE ? 0 : type->scale;
    g_free(column->native);
    column->native = native_spelling(type);
    g_free(column->meaning);
    column->meaning = type->family == SEAM_MYSQL_BIT ? g_strdup_printf("bit(%d)", (int)type->length)
                                                     : g_strdup(type->family == SEAM_MYSQL_YEAR ? "year" : NULL);
    json_decref(column->notes);
    column->notes = json_pack("{ss}", "family", families[type->family].name);
    if (type->length)
        json_object_set_new(column->notes, "length", json_integer(type->length));
    if (type->scale)
        json_object_set_new(column->notes, "scale", json_integer(type->scale));
    if (type->is_unsigned)
        json_object_set_new(column->notes, "unsigned", json_true());
}

SeamMysqlType seam_mysql_column_type(const SeamColumn *column) {
    SeamMysqlType type = {.length = seam_json_integer(column->notes, "length"),
                          .scale = (int)seam_json_integer(column->notes, "scale"),
                          .is_unsigned = seam_json_flag(column->notes, "unsigned")};
    const char *name = seam_json_string(column->notes, "family");
    for (size_t i = 0; i < G_N_ELEMENTS(families); i++)
        if (g_strcmp0(name, families[i].name) == 0)
            type.family = (SeamMysqlFamily)i;
    return type;
}

char *seam_mysql_digest(SeamBytes value) {
    char *digest = g_compute_checksum_for_data(G_CHECKSUM_SHA256, (const guchar *)value.data, value.size);
    digest[DIGEST_LENGTH] = '\0';
    return digest;
}

/* The catalog prints each character beyond the basic plane as a question mark. */
char *seam_mysql_label_digest(const char *label) {
    g_autoptr(GString) plain = g_string_new(NULL);
    for (; *label; label = g_utf8_next_char(label))
        g_string_append_unichar(plain, g_utf8_get_char(label) > 0xFFFF ? '?' : g_utf8_get_char(label));
    return seam_mysql_digest(seam_bytes_of(plain->str));
}

int seam_mysql_column_find_label(const SeamColumn *column, const char *digest) {
    const json_t *labels = json_object_get(column->notes, "labels");
    for (size_t i = 0; i < json_array_size(labels); i++)
        if (g_str_equal(json_string_value(json_array_get(labels, i)), digest))
            return (int)i;
    return -1;
}

/* Even a strict statement respells a label whose case changed, and reorders a SET's members. */
static bool keeps_labels(const SeamColumn *from, const SeamColumn *to, bool in_order) {
    const json_t *labels = json_object_get(from->notes, "labels");
    int last = -1;
    for (size_t i = 0; i < json_array_size(labels); i++) {
        int place = seam_mysql_column_find_label(to, json_string_value(json_array_get(labels, i)));
        if (place < 0 || (in_order && place < last))
            return false;
        last = place;
    }
    return true;
}

static bool keeps_text(const SeamColumn *from, const SeamColumn *to, bool strict) {
    SeamMysqlType old = seam_mysql_column_type(from);
    SeamMysqlType new = seam_mysql_column_type(to);
    const char *charset = seam_json_string(to->notes, "charset");
    bool same_charset = g_strcmp0(seam_json_string(from->notes, "charset"), charset) == 0;
    if (!seam_mysql_is_text(old.family) || !(same_charset || strict || g_strcmp0(charset, "utf8mb4") == 0))
        return false;
    if (seam_mysql_has_labels(new.family))
        return old.family == new.family &&keeps_labels(from, to, new.family == SEAM_MYSQL_SET);
    if (new.family == SEAM_MYSQL_CHAR) /* drops trailing spaces */
        return old.family != SEAM_MYSQL_VARCHAR;
    bool in_same_unit = same_charset && old.family == SEAM_MYSQL_TEXT;
    return new.family == SEAM_MYSQL_VARCHAR || strict || new.length >= old.length *(in_same_unit ? 1 : 4);
}

static bool keeps_number(const SeamMysqlType *old, const SeamMysqlType *new, bool strict) {
    if (old->family != SEAM_MYSQL_INTEGER && old->family != SEAM_MYSQL_DECIMAL)
        return false;
    bool has_room = new->family == SEAM_MYSQL_DECIMAL || magnitude(new) >= magnitude(old);
    return strict || (has_room && (old->is_unsigned || !new->is_unsigned));
}

bool seam_mysql_column_keeps_values(const SeamColumn *from, const SeamColumn *to, bool strict) {
    SeamMysqlType old = seam_mysql_column_type(from);
    SeamMysqlType new = seam_mysql_column_type(to);
    bool fills_nulls = seam_json_flag(to->notes, "not_null") && !seam_json_flag(from->notes, "not_null") &&
                       (!strict || new.family == SEAM_MYSQL_TIMESTAMP);
    bool numbers_zeros = seam_json_flag(to->notes, "auto_increment") && !seam_json_flag(from->notes, "auto_increment");
    if (fills_nulls || numbers_zeros || !seam_column_widens(from, to))
        return false;
    if (seam_mysql_is_text(new.family))
        return keeps_text(from, to, strict);
    switch (new.family) {
    case SEAM_MYSQL_INTEGER:
    case SEAM_MYSQL_DECIMAL:
        return keeps_number(&old, &new, strict);
    case SEAM_MYSQL_FLOAT:
    case SEAM_MYSQL_DOUBLE:
        return (!new.length || (old.family == new.family &&old.length == new.length &&old.scale == new.scale)) &&
               (strict || old.is_unsigned || !new.is_unsigned);
    case SEAM_MYSQL_BINARY: /* pads */
        return old.family == new.family &&old.length == new.length;
    case SEAM_MYSQL_VARBINARY:
    case SEAM_MYSQL_BLOB:
        return strict || new.length >= old.length;
    default:
        return old.family == new.family &&new.length >= old.length;
    }
}

bool seam_mysql_column_is_bytewise(const SeamColumn *column) {
    SeamMysqlFamily family = seam_mysql_column_type(column).family;
    const char *collation = seam_json_string(column->notes, "collation");
    if (!seam_mysql_is_text(family))
        return family != SEAM_MYSQL_FLOAT && family != SEAM_MYSQL_DOUBLE;
    if (!collation || seam_mysql_has_labels(family)) /* foreign keys compare labels by number */
        return false;
    return g_str_has_suffix(collation, "_nopad_bin") || g_str_has_suffix(collation, "_0900_bin") ||
           (family == SEAM_MYSQL_CHAR && g_str_has_suffix(collation, "_bin"));
}

bool seam_mysql_same_name(const char *a, const char *b) {
    for (; *a && *b; a = g_utf8_next_char(a), b = g_utf8_next_char(b))
        if (g_unichar_tolower(g_utf8_get_char(a)) != g_unichar_tolower(g_utf8_get_char(b)))
            return false;
    return *a == *b;
}

int seam_mysql_find_column(const SeamTable *table, const char *name) {
    int exact = seam_table_find_name(table, name);
    for (int i = 0; exact < 0 && i < table->column_count; i++)
        if (seam_mysql_same_name(table->columns[i].name, name))
            return i;
    return exact;
}
