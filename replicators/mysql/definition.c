#include "replicators/mysql/definition.h"

#include "replicators/mysql/charset.h"

enum { LONGEST_VARCHAR = 65535, FLOAT_BITS = 24, MEDIUM = 0xFFFFFF };
#define LONG 0xFFFFFFFF

/* Where one spelling starts another, the longer comes first. */
static const struct {
    const char *words;
    SeamMysqlType type;
} spellings[] = {
    {"TINYINT|INT1|BOOL|BOOLEAN", {SEAM_MYSQL_INTEGER, 1}},
    {"SMALLINT|INT2", {SEAM_MYSQL_INTEGER, 2}},
    {"MEDIUMINT|MIDDLEINT|INT3", {SEAM_MYSQL_INTEGER, 3}},
    {"INT|INTEGER|INT4", {SEAM_MYSQL_INTEGER, 4}},
    {"BIGINT|INT8", {SEAM_MYSQL_INTEGER, 8}},
    {"SERIAL", {SEAM_MYSQL_INTEGER, 8, .is_unsigned = true}},
    {"YEAR", {SEAM_MYSQL_YEAR}},
    {"BIT", {SEAM_MYSQL_BIT, 1}},
    {"DECIMAL|DEC|NUMERIC|FIXED", {SEAM_MYSQL_DECIMAL, 10}},
    {"FLOAT|FLOAT4", {SEAM_MYSQL_FLOAT}},
    {"DOUBLE PRECISION|DOUBLE|FLOAT8|REAL", {SEAM_MYSQL_DOUBLE}},
    {"VARCHAR|CHAR VARYING|CHARACTER VARYING|VARCHARACTER|NVARCHAR|NCHAR VARCHAR|NCHAR VARYING", {SEAM_MYSQL_VARCHAR}},
    {"CHAR|CHARACTER|NCHAR", {SEAM_MYSQL_CHAR, 1}},
    {"BINARY", {SEAM_MYSQL_BINARY, 1}},
    {"VARBINARY", {SEAM_MYSQL_VARBINARY}},
    {"TINYBLOB", {SEAM_MYSQL_BLOB, 0xFF}},
    {"BLOB", {SEAM_MYSQL_BLOB, 0xFFFF}},
    {"MEDIUMBLOB|LONG VARBINARY", {SEAM_MYSQL_BLOB, MEDIUM}},
    {"LONGBLOB", {SEAM_MYSQL_BLOB, LONG}},
    {"TINYTEXT", {SEAM_MYSQL_TEXT, 0xFF}},
    {"TEXT", {SEAM_MYSQL_TEXT, 0xFFFF}},
    {"MEDIUMTEXT|LONG VARCHAR|LONG", {SEAM_MYSQL_TEXT, MEDIUM}},
    {"LONGTEXT", {SEAM_MYSQL_TEXT, LONG}},
    {"ENUM", {SEAM_MYSQL_ENUM}},
    {"SET", {SEAM_MYSQL_SET}},
    {"GEOMETRY|POINT|LINESTRING|POLYGON|MULTIPOINT|MULTILINESTRING|MULTIPOLYGON|GEOMETRYCOLLECTION|GEOMCOLLECTION",
     {SEAM_MYSQL_GEOMETRY}},
    {"VECTOR", {SEAM_MYSQL_VECTOR}},
    {"JSON", {SEAM_MYSQL_JSON}},
    {"DATE", {SEAM_MYSQL_DATE}},
    {"DATETIME", {SEAM_MYSQL_DATETIME}},
    {"TIMESTAMP", {SEAM_MYSQL_TIMESTAMP}},
    {"TIME", {SEAM_MYSQL_TIME}},
    {"UUID", {SEAM_MYSQL_UUID}},
    {"INET4", {SEAM_MYSQL_INET4, 15}},
    {"INET6", {SEAM_MYSQL_INET6, 45}},
};

SeamMysqlDefinition *seam_mysql_definition_new(void) {
    SeamMysqlDefinition *definition = g_new0(SeamMysqlDefinition, 1);
    definition->labels = g_ptr_array_new_with_free_func(g_free);
    definition->fallback.text = g_string_new(NULL);
    return definition;
}

void seam_mysql_definition_free(SeamMysqlDefinition *definition) {
    g_free(definition->charset);
    g_free(definition->collation);
    g_ptr_array_unref(definition->labels);
    g_string_free(definition->fallback.text, true);
    g_free(definition);
}

static void set_name(char **field, const char *name) {
    g_free(*field);
    *field = g_ascii_strdown(name, -1);
}

static int64_t take_number(SeamMysqlLexer *lexer) {
    g_autofree char *digits = seam_mysql_take_text(lexer);
    return (int64_t)MIN(g_ascii_strtoull(digits, NULL, 10), LONG);
}

static void parse_labels(SeamMysqlLexer *lexer, SeamMysqlDefinition *definition) {
    SeamMysqlType *type = &definition->type;
    do {
        SeamMysqlLiteral label = {.text = g_string_new(NULL)};
        seam_mysql_literal_parse(lexer, &label);
        while (label.text->len && label.text->str[label.text->len - 1] == ' ')
            g_string_truncate(label.text, label.text->len - 1);
        g_autofree char *raw = g_string_free(label.text, false);
        char *text = g_utf8_make_valid(raw, -1);
        int64_t length = g_utf8_strlen(text, -1);
        type->length = type->family == SEAM_MYSQL_SET ? type->length + length + (definition->labels->len > 0)
                                                      : MAX(type->length, length);
        g_ptr_array_add(definition->labels, text);
    } while (seam_mysql_accept(lexer, ","));
}

static void parse_size(SeamMysqlLexer *lexer, SeamMysqlDefinition *definition) {
    SeamMysqlType *type = &definition->type;
    int64_t size = take_number(lexer);
    bool has_scale = seam_mysql_accept(lexer, ",");
    type->scale = has_scale ? (int)(take_number(lexer) & 0xFF) : 0;
    switch (type->family) {
    case SEAM_MYSQL_INTEGER:
    case SEAM_MYSQL_VECTOR:
        break;
    case SEAM_MYSQL_YEAR: /* queries print only two digits of a YEAR(2) */
        type->family = size == 2 ? SEAM_MYSQL_UNKNOWN : type->family;
        break;
    case SEAM_MYSQL_FLOAT:
    case SEAM_MYSQL_DOUBLE:
        type->length = has_scale ? size : 0;
        type->family = !has_scale && size > FLOAT_BITS ? SEAM_MYSQL_DOUBLE : type->family;
        break;
    case SEAM_MYSQL_TEXT:
    case SEAM_MYSQL_BLOB:
        definition->characters = size;
        break;
    case SEAM_MYSQL_DATETIME:
    case SEAM_MYSQL_TIMESTAMP:
    case SEAM_MYSQL_TIME:
        type->scale = (int)MIN(size, 6);
        break;
    default:
        type->length = size || type->family > SEAM_MYSQL_DECIMAL ? size : type->length;
    }
}

static void parse_type(SeamMysqlLexer *lexer, SeamMysqlDefinition *definition) {
    const SeamMysqlSyntax *syntax = lexer->syntax;
    SeamMysqlType *type = &definition->type;
    bool is_float = seam_mysql_at(lexer, "REAL") && syntax->sql_mode & SEAM_SQL_REAL_AS_FLOAT;
    if (seam_mysql_accept(lexer, "NATIONAL") || seam_mysql_at(lexer, "NCHAR|NVARCHAR"))
        set_name(&definition->charset, "utf8mb3");
    definition->not_null = definition->auto_increment = seam_mysql_at(lexer, "SERIAL");
    for (size_t i = 0; i < G_N_ELEMENTS(spellings) && type->family == SEAM_MYSQL_UNKNOWN; i++)
        if (seam_mysql_accept(lexer, spellings[i].words))
            *type = spellings[i].type;
    if (is_float)
        type->family = SEAM_MYSQL_FLOAT;
    if (syntax->is_mariadb && type->family == SEAM_MYSQL_DATE && syntax->sql_mode & SEAM_SQL_ORACLE)
        type->family = SEAM_MYSQL_DATETIME;
    if (syntax->is_mariadb && type->family == SEAM_MYSQL_JSON) {
        *type = (SeamMysqlType){SEAM_MYSQL_TEXT, LONG};
        set_name(&definition->collation, "utf8mb4_bin");
    }
    if (seam_mysql_accept(lexer, "(")) {
        (seam_mysql_has_labels(type->family) ? parse_labels : parse_size)(lexer, definition);
        seam_mysql_accept(lexer, ")");
    }
}

/* Turns the digits of x'..' or b'..' into bytes. */
static bool decode_digits(GString *text, size_t start, size_t bits) {
    g_autofree char *digits = g_strdup(text->str + start);
    size_t count = strlen(digits);
    size_t size = (count * bits + 7) / 8;
    memset(g_string_set_size(text, size)->str, 0, size);
    for (size_t i = 0; i < count; i++) {
        int digit = g_ascii_xdigit_value(digits[count - 1 - i]);
        if (digit < 0 || digit >> bits)
            return false;
        ((uint8_t *)text->str)[size - 1 - i * bits / 8] |= (uint8_t)(digit << i * bits % 8);
    }
    return true;
}

static SeamMysqlLiteralKind parse_word_literal(SeamMysqlLexer *lexer, GString *text) {
    if (seam_mysql_accept(lexer, "NULL"))
        return SEAM_LITERAL_NULL;
    if (seam_mysql_at(lexer, "TRUE|FALSE")) {
        g_string_assign(text, seam_mysql_at(lexer, "TRUE") ? "1" : "0");
        seam_mysql_advance(lexer);
        return SEAM_LITERAL_NUMBER;
    }
    seam_mysql_take(lexer, text);
    if (text->len == 1 && lexer->token == SEAM_TOKEN_STRING) {
        g_string_prepend_c(g_string_ascii_down(text), '0');
        seam_mysql_take(lexer, text);
    }
    bool is_hex = g_str_has_prefix(text->str, "0x");
    if ((is_hex || g_str_has_prefix(text->str, "0b")) && decode_digits(text, 2, is_hex ? 4 : 1))
        return SEAM_LITERAL_BYTES;
    return SEAM_LITERAL_EXPRESSION;
}

void seam_mysql_literal_parse(SeamMysqlLexer *lexer, SeamMysqlLiteral *literal) {
    g_string_assign(literal->text, seam_mysql_accept(lexer, "-") ? "-" : "");
    seam_mysql_accept(lexer, "+");
    literal->kind = SEAM_LITERAL_EXPRESSION;
    if (lexer->token == SEAM_TOKEN_NUMBER) {
        literal->kind = SEAM_LITERAL_NUMBER;
        seam_mysql_take(lexer, literal->text);
    } else if (literal->text->len == 0 && lexer->token == SEAM_TOKEN_WORD)
        literal->kind = parse_word_literal(lexer, literal->text);
    else if (literal->text->len == 0)
        for (; lexer->token == SEAM_TOKEN_STRING; seam_mysql_take(lexer, literal->text))
            literal->kind = SEAM_LITERAL_TEXT;
    bool empty_is_null = lexer->syntax->is_mariadb && lexer->syntax->sql_mode & SEAM_SQL_EMPTY_STRING_IS_NULL;
    if (empty_is_null && literal->kind == SEAM_LITERAL_TEXT && literal->text->len == 0)
        literal->kind = SEAM_LITERAL_NULL;
}

bool seam_mysql_charset_parse(SeamMysqlLexer *lexer, SeamMysqlDefinition *definition) {
    bool is_collation = seam_mysql_at(lexer, "COLLATE");
    if (!seam_mysql_accept(lexer, "CHARACTER SET|CHAR SET|CHARSET|COLLATE"))
        return false;
    seam_mysql_accept(lexer, "=");
    g_autofree char *name = seam_mysql_take_text(lexer);
    if (g_ascii_strcasecmp(name, "default") != 0)
        set_name(is_collation ? &definition->collation : &definition->charset, name);
    return true;
}

static void parse_attribute(SeamMysqlLexer *lexer, SeamMysqlDefinition *definition) {
    if (seam_mysql_accept(lexer, "UNSIGNED|ZEROFILL"))
        definition->type.is_unsigned = definition->type.family != SEAM_MYSQL_YEAR;
    else if (seam_mysql_accept(lexer, "NOT NULL|PRIMARY KEY"))
        definition->not_null = true;
    else if (seam_mysql_accept(lexer, "NULL"))
        definition->says_null = true;
    else if (seam_mysql_accept(lexer, "AUTO_INCREMENT|SERIAL DEFAULT VALUE"))
        definition->auto_increment = definition->not_null = true;
    else if (seam_mysql_accept(lexer, "DEFAULT"))
        seam_mysql_literal_parse(lexer, &definition->fallback);
    else if (seam_mysql_accept(lexer, "AS")) {
        definition->generated = true;
        definition->period_end = seam_mysql_at(lexer, "ROW END");
    } else if (seam_mysql_accept(lexer, "ASCII"))
        set_name(&definition->charset, "latin1");
    else if (seam_mysql_accept(lexer, "UNICODE"))
        set_name(&definition->charset, "ucs2");
    else if (seam_mysql_accept(lexer, "BYTE"))
        set_name(&definition->charset, "binary");
    else if (!seam_mysql_charset_parse(lexer, definition)) {
        /* What follows these is no attribute, whatever it is called. */
        seam_mysql_accept(lexer, "AFTER|REFERENCES|SET");
        if (!seam_mysql_item_ends(lexer))
            seam_mysql_skip(lexer);
    }
}

SeamMysqlDefinition *seam_mysql_definition_parse(SeamMysqlLexer *lexer) {
    SeamMysqlDefinition *definition = seam_mysql_definition_new();
    parse_type(lexer, definition);
    /* ALTER TABLE needs no comma before its partitioning. */
    while (!seam_mysql_item_ends(lexer) && !seam_mysql_at(lexer, "PARTITION BY"))
        parse_attribute(lexer, definition);
    return definition;
}

const char *seam_mysql_definition_charset(const SeamMysqlDefinition *definition, const char *otherwise) {
    const char *named = definition->charset ? definition->charset : definition->collation;
    if (!named || g_str_has_prefix(named, "uca1400"))
        return g_intern_string(otherwise);
    g_autofree char *name = g_strndup(named, strcspn(named, "_"));
    return g_intern_string(g_str_equal(name, "utf8") ? "utf8mb3" : name);
}

/* The size of the smallest TEXT or BLOB that holds so many bytes. */
static int64_t capacity_for(int64_t bytes) {
    int64_t capacity = 0xFF;
    while (capacity < bytes && capacity < LONG)
        capacity = capacity << 8 | 0xFF;
    return capacity;
}

static void note_flag(SeamColumn *column, const char *name, bool flag) {
    if (flag)
        json_object_set_new(column->notes, name, json_true());
}

static SeamMysqlType type_in_charset(SeamMysqlType type, int64_t characters, const char *charset) {
    int width = seam_mysql_is_text(type.family) ? seam_mysql_charset_width(charset) : 1;
    if (type.family == SEAM_MYSQL_VARCHAR && type.length * width > LONGEST_VARCHAR) {
        type.family = SEAM_MYSQL_TEXT;
        characters = type.length;
    }
    type.length = characters ? capacity_for(characters * width) : type.length;
    type.family = g_strcmp0(charset, "binary") == 0 ? seam_mysql_binary_family(type.family) : type.family;
    return type;
}

void seam_mysql_column_define(SeamColumn *column, const SeamMysqlDefinition *definition, const char *table_charset) {
    const char *charset = seam_mysql_definition_charset(definition, table_charset);
    SeamMysqlType type = type_in_charset(definition->type, definition->characters, charset);
    seam_mysql_column_set_type(column, &type);
    column->required = definition->not_null && !seam_mysql_is_date(type.family);
    note_flag(column, "not_null", definition->not_null);
    note_flag(column, "generated", definition->generated);
    note_flag(column, "auto_increment", definition->auto_increment);
    note_flag(column, "period_end", definition->period_end);
    if (seam_mysql_is_text(type.family) && charset)
        json_object_set_new(column->notes, "charset", json_string(charset));
    if (seam_mysql_is_text(type.family) && definition->collation)
        json_object_set_new(column->notes, "collation", json_string(definition->collation));
    if (definition->labels->len == 0)
        return;
    json_t *labels = json_array();
    for (guint i = 0; i < definition->labels->len; i++) {
        g_autofree char *digest = seam_mysql_label_digest(definition->labels->pdata[i]);
        json_array_append_new(labels, json_string(digest));
    }
    json_object_set_new(column->notes, "labels", labels);
}

void seam_mysql_column_convert(SeamColumn *column, const char *charset) {
    SeamMysqlType type = seam_mysql_column_type(column);
    if (!seam_mysql_is_text(type.family))
        return;
    int width = seam_mysql_charset_width(seam_json_string(column->notes, "charset"));
    type = type_in_charset(type, type.family == SEAM_MYSQL_TEXT ? type.length / width : 0, charset);
    g_autoptr(json_t) notes = json_deep_copy(column->notes);
    json_object_del(notes, "collation");
    json_object_set_new(notes, "charset", json_string(charset));
    seam_mysql_column_set_type(column, &type);
    json_object_update_missing(column->notes, notes);
}
