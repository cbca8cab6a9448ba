/* Body: table id u48, flags u16, schema, name, column count, a type code per column, the types' parameters, a bit per
 * nullable column, and then optional metadata as kind, size and content. */
#include "replicators/mysql/table_map.h"

enum { MOST_COLUMNS = 8192, CODE_COMPRESSED_BLOB = 140, CODE_COMPRESSED_VARCHAR = 141, CODE_VECTOR = 242 };

typedef enum {
    SIGNEDNESS = 1,
    DEFAULT_CHARSET,
    COLUMN_CHARSETS,
    COLUMN_NAMES,
    SET_LABELS,
    ENUM_LABELS,
    SIMPLE_KEY = 8,
    KEY_WITH_PREFIXES,
    LABELS_DEFAULT_CHARSET,
    LABELS_COLUMN_CHARSETS,
} MetadataKind;

static const struct {
    SeamMysqlFamily family;
    uint8_t width;      /* of a value, or of its whole seconds */
    uint8_t parameters; /* bytes */
} codes[256] = {
    [MYSQL_TYPE_TINY] = {SEAM_MYSQL_INTEGER, 1},
    [MYSQL_TYPE_SHORT] = {SEAM_MYSQL_INTEGER, 2},
    [MYSQL_TYPE_INT24] = {SEAM_MYSQL_INTEGER, 3},
    [MYSQL_TYPE_LONG] = {SEAM_MYSQL_INTEGER, 4},
    [MYSQL_TYPE_LONGLONG] = {SEAM_MYSQL_INTEGER, 8},
    [MYSQL_TYPE_YEAR] = {SEAM_MYSQL_YEAR, 1},
    [MYSQL_TYPE_BIT] = {SEAM_MYSQL_BIT, 0, 2},
    [MYSQL_TYPE_NEWDECIMAL] = {SEAM_MYSQL_DECIMAL, 0, 2},
    [MYSQL_TYPE_FLOAT] = {SEAM_MYSQL_FLOAT, 4, 1},
    [MYSQL_TYPE_DOUBLE] = {SEAM_MYSQL_DOUBLE, 8, 1},
    [MYSQL_TYPE_STRING] = {SEAM_MYSQL_CHAR, 0, 2},
    [MYSQL_TYPE_VARCHAR] = {SEAM_MYSQL_VARCHAR, 0, 2},
    [CODE_COMPRESSED_VARCHAR] = {SEAM_MYSQL_VARCHAR, 0, 2},
    [MYSQL_TYPE_BLOB] = {SEAM_MYSQL_TEXT, 0, 1},
    [CODE_COMPRESSED_BLOB] = {SEAM_MYSQL_TEXT, 0, 1},
    [MYSQL_TYPE_GEOMETRY] = {SEAM_MYSQL_GEOMETRY, 0, 1},
    [CODE_VECTOR] = {SEAM_MYSQL_VECTOR, 0, 1},
    [MYSQL_TYPE_JSON] = {SEAM_MYSQL_JSON, 0, 1},
    [MYSQL_TYPE_DATE] = {SEAM_MYSQL_DATE, 3},
    [MYSQL_TYPE_DATETIME2] = {SEAM_MYSQL_DATETIME, 5, 1},
    [MYSQL_TYPE_TIMESTAMP2] = {SEAM_MYSQL_TIMESTAMP, 4, 1},
    [MYSQL_TYPE_TIME2] = {SEAM_MYSQL_TIME, 3, 1},
};

/* CHAR, ENUM and SET share one code. The real one is the first parameter, which also hides two bits of the length. */
static bool describe_string(SeamMysqlField *field, unsigned first, unsigned second) {
    if (first == MYSQL_TYPE_ENUM || first == MYSQL_TYPE_SET) {
        field->type.family = first == MYSQL_TYPE_ENUM ? SEAM_MYSQL_ENUM : SEAM_MYSQL_SET;
        field->width = second;
        return second >= 1 && second <= 8;
    }
    field->type.length = second | (~first & 0x30) << 4;
    field->width = field->type.length > 255 ? 2 : 1;
    return true;
}

static bool describe(SeamMysqlField *field, uint8_t code, SeamReader *parameters) {
    unsigned first = codes[code].parameters > 0 ? (unsigned)seam_reader_le(parameters, 1) : 0;
    unsigned second = codes[code].parameters > 1 ? (unsigned)seam_reader_le(parameters, 1) : 0;
    SeamMysqlType *type = &field->type;
    type->family = codes[code].family;
    field->width = codes[code].width;
    field->compressed = code == CODE_COMPRESSED_BLOB || code == CODE_COMPRESSED_VARCHAR;
    switch (type->family) {
    case SEAM_MYSQL_INTEGER:
        type->length = (int64_t)field->width;
        return true;
    case SEAM_MYSQL_BIT:
        type->length = second * 8 + first;
        field->width = (size_t)(type->length + 7) / 8;
        return type->length >= 1 && type->length <= 64;
    case SEAM_MYSQL_DECIMAL:
        type->length = first;
        type->scale = (int)second;
        return first >= 1 && second <= first;
    case SEAM_MYSQL_CHAR:
        return describe_string(field, first, second);
    case SEAM_MYSQL_VARCHAR:
        field->width = second ? 2 : 1;
        type->length = (int64_t)(second << 8 | first) - field->compressed;
        return true;
    case SEAM_MYSQL_TEXT:
    case SEAM_MYSQL_GEOMETRY:
    case SEAM_MYSQL_VECTOR:
    case SEAM_MYSQL_JSON:
        field->width = first;
        type->length = type->family == SEAM_MYSQL_TEXT ? ((int64_t)1 << 8 * MIN(first, 4)) - 1 : 0;
        return first >= 1 && first <= 4;
    case SEAM_MYSQL_DATETIME:
    case SEAM_MYSQL_TIMESTAMP:
    case SEAM_MYSQL_TIME:
        type->scale = (int)first;
        return first <= 6;
    default:
        return true;
    }
}

/* Each kind of metadata has entries only for the columns that it concerns. */
static bool concerns(MetadataKind kind, SeamMysqlFamily family, bool is_mariadb) {
    switch (kind) {
    case SIGNEDNESS:
        return family >= SEAM_MYSQL_INTEGER && family <= SEAM_MYSQL_DOUBLE && family != SEAM_MYSQL_BIT;
    case DEFAULT_CHARSET:
    case COLUMN_CHARSETS:
        return (family >= SEAM_MYSQL_CHAR && family <= SEAM_MYSQL_TEXT) || family == SEAM_MYSQL_VECTOR ||
               (family == SEAM_MYSQL_GEOMETRY && is_mariadb);
    case COLUMN_NAMES:
        return true;
    case SET_LABELS:
        return family == SEAM_MYSQL_SET;
    case ENUM_LABELS:
        return family == SEAM_MYSQL_ENUM;
    case LABELS_DEFAULT_CHARSET:
    case LABELS_COLUMN_CHARSETS:
        return seam_mysql_has_labels(family);
    default:
        return false;
    }
}

static char *read_name(SeamReader *reader, size_t size) {
    SeamBytes bytes = seam_reader_bytes(reader, size);
    reader->failed = reader->failed || !g_utf8_validate_len(bytes.data, bytes.size, NULL);
    return g_strndup(bytes.data, bytes.size);
}

static void read_labels(SeamMysqlField *field, SeamReader *reader) {
    uint64_t count = seam_mysql_read_packed(reader);
    reader->failed = reader->failed || count > seam_reader_left(reader);
    field->label_count = reader->failed ? 0 : count;
    field->labels = g_renew(SeamBytes, field->labels, field->label_count);
    for (size_t i = 0; i < field->label_count; i++)
        field->labels[i] = seam_mysql_read_sized(reader);
}

/* One collation for all, then the exceptions as pairs of a column's number and its collation. */
static void read_default_charset(const GPtrArray *columns, SeamReader *reader) {
    unsigned usual = (unsigned)seam_mysql_read_packed(reader);
    for (guint i = 0; i < columns->len; i++)
        ((SeamMysqlMapColumn *)columns->pdata[i])->collation = usual;
    while (seam_reader_left(reader) && !reader->failed) {
        uint64_t number = seam_mysql_read_packed(reader);
        reader->failed = reader->failed || number >= columns->len;
        if (!reader->failed)
            ((SeamMysqlMapColumn *)columns->pdata[number])->collation = (unsigned)seam_mysql_read_packed(reader);
    }
}

static void read_key(SeamMysqlTableMap *map, SeamReader *reader, bool with_prefixes) {
    while (seam_reader_left(reader) && !reader->failed) {
        uint64_t number = seam_mysql_read_packed(reader);
        int index = (int)number;
        reader->failed = reader->failed || number >= map->column_count;
        g_array_append_val(map->key, index);
        if (with_prefixes)
            seam_mysql_read_packed(reader);
    }
}

static bool read_metadata(SeamMysqlTableMap *map, MetadataKind kind, SeamBytes content, bool is_mariadb) {
    SeamReader reader = seam_reader_of(content.data, content.size);
    g_autoptr(GPtrArray) columns = g_ptr_array_new();
    for (size_t i = 0; i < map->column_count; i++)
        if (concerns(kind, map->columns[i].field.type.family, is_mariadb))
            g_ptr_array_add(columns, &map->columns[i]);
    if (kind == SIMPLE_KEY || kind == KEY_WITH_PREFIXES) {
        read_key(map, &reader, kind == KEY_WITH_PREFIXES);
        return !reader.failed;
    }
    if (kind == DEFAULT_CHARSET || kind == LABELS_DEFAULT_CHARSET) {
        read_default_charset(columns, &reader);
        return !reader.failed;
    }
    uint64_t signs = 0;
    for (guint i = 0; i < columns->len; i++) {
        SeamMysqlMapColumn *column = columns->pdata[i];
        if (kind == SIGNEDNESS) {
            signs = i % 8 ? signs << 1 : seam_reader_le(&reader, 1);
            column->field.type.is_unsigned = signs & 0x80 && column->field.type.family != SEAM_MYSQL_YEAR;
        } else if (kind == COLUMN_NAMES) {
            g_free(column->name);
            column->name = read_name(&reader, seam_mysql_read_packed(&reader));
        } else if (kind == SET_LABELS || kind == ENUM_LABELS)
            read_labels(&column->field, &reader);
        else
            column->collation = (unsigned)seam_mysql_read_packed(&reader);
    }
    return !reader.failed && (columns->len == 0 || !seam_reader_left(&reader));
}

static bool read_columns(SeamMysqlTableMap *map, SeamReader *reader, bool is_mariadb) {
    SeamBytes types = seam_mysql_read_sized(reader);
    SeamBytes parameter_bytes = seam_mysql_read_sized(reader);
    const uint8_t *nullable = seam_reader_take(reader, (types.size + 7) / 8);
    if (!nullable || types.size == 0 || types.size > MOST_COLUMNS)
        return false;
    SeamReader parameters = seam_reader_of(parameter_bytes.data, parameter_bytes.size);
    map->column_count = types.size;
    map->columns = g_new0(SeamMysqlMapColumn, types.size);
    for (size_t i = 0; i < types.size; i++) {
        if (codes[(uint8_t)types.data[i]].family == SEAM_MYSQL_UNKNOWN) {
            map->obstacle = "the log holds one of its columns in an old or unknown format";
            return true;
        }
        map->columns[i].nullable = nullable[i / 8] >> i % 8 & 1;
        if (!describe(&map->columns[i].field, (uint8_t)types.data[i], &parameters))
            return false;
    }
    while (seam_reader_left(reader) && !reader->failed) {
        MetadataKind kind = (MetadataKind)seam_reader_le(reader, 1);
        if (!read_metadata(map, kind, seam_mysql_read_sized(reader), is_mariadb))
            return false;
    }
    if (!map->columns[0].name)
        map->obstacle = "rows were logged while binlog_row_metadata was not FULL";
    return !reader->failed && !parameters.failed;
}

SeamMysqlTableMap *seam_mysql_table_map_parse(const SeamMysqlEvent *event, bool is_mariadb) {
    g_autoptr(SeamMysqlTableMap) map = g_new0(SeamMysqlTableMap, 1);
    SeamReader reader = event->body;
    SeamBytes body = seam_reader_bytes(&reader, seam_reader_left(&reader));
    map->key = g_array_new(false, false, sizeof(int));
    map->body = (SeamBytes){g_memdup2(body.data, body.size), body.size};
    reader = seam_reader_of(map->body.data, map->body.size);
    seam_reader_take(&reader, 8);
    map->schema = read_name(&reader, seam_reader_le(&reader, 1));
    seam_reader_take(&reader, 1);
    map->name = read_name(&reader, seam_reader_le(&reader, 1));
    seam_reader_take(&reader, 1);
    return read_columns(map, &reader, is_mariadb) ? g_steal_pointer(&map) : NULL;
}

bool seam_mysql_table_map_bind(SeamMysqlTableMap *map, SeamMysqlCharsets *charsets, GError **error) {
    for (size_t i = 0; i < map->column_count; i++) {
        SeamMysqlField *field = &map->columns[i].field;
        SeamMysqlType *type = &field->type;
        if (map->columns[i].collation == SEAM_MYSQL_BINARY_COLLATION)
            type->family = seam_mysql_binary_family(type->family);
        field->seam_type = seam_mysql_seam_type(type);
        if (!seam_mysql_is_text(type->family))
            continue;
        field->charset = seam_mysql_charset_find(charsets, map->columns[i].collation, error);
        if (!field->charset)
            return false;
        if (type->family != SEAM_MYSQL_TEXT)
            type->length /= seam_mysql_charset_width(seam_mysql_charset_name(field->charset));
        for (size_t label = 0; label < field->label_count; label++)
            field->labels[label] = seam_mysql_charset_convert(field->charset, field->labels[label], &map->arena);
    }
    return true;
}

void seam_mysql_table_map_free(SeamMysqlTableMap *map) {
    for (size_t i = 0; i < map->column_count; i++) {
        g_free(map->columns[i].name);
        g_free(map->columns[i].field.labels);
    }
    g_free(map->schema);
    g_free(map->name);
    g_free((char *)map->body.data);
    g_free(map->columns);
    g_array_unref(map->key);
    seam_arena_clear(&map->arena);
    g_free(map);
}

int seam_mysql_table_map_find(const SeamMysqlTableMap *map, const char *name) {
    for (size_t i = 0; i < map->column_count && !map->obstacle; i++)
        if (seam_mysql_same_name(map->columns[i].name, name))
            return (int)i;
    return -1;
}
