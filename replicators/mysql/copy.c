/* Reading tables by key range. The server alone compares keys, so collations cannot lose rows. A bound is the key's
 * values as SQL literals, one to a line. */
#include "model/text.h"
#include "replicators/mysql/source.h"

static const SeamColumn *key_column(const SeamTable *table, int part) {
    return &table->columns[table->key[part]];
}

static SeamMysqlFamily family_of(const SeamColumn *column) {
    return seam_mysql_column_type(column).family;
}

/* A plain SELECT rounds a FLOAT to six digits, and gives a BIT as bytes. Keys sort by a label's number. */
static void put_selected(GString *sql, const SeamColumn *column, bool for_bound) {
    SeamMysqlFamily family = family_of(column);
    bool as_number = family == SEAM_MYSQL_BIT || (for_bound && seam_mysql_has_labels(family));
    g_string_append(sql, as_number ? "CAST(" : "");
    seam_mysql_quote_name(sql, column->name);
    if (as_number)
        g_string_append(sql, " AS UNSIGNED)");
    else if (family == SEAM_MYSQL_FLOAT || family == SEAM_MYSQL_DOUBLE)
        g_string_append(sql, " * 1e0");
}

void seam_mysql_put_value(GString *sql, const SeamColumn *column, const SeamValue *value) {
    if (value->kind == SEAM_VALUE_NULL) {
        g_string_append(sql, seam_mysql_is_date(family_of(column)) ? "'0000-00-00'" : "NULL");
    } else if (column->type == SEAM_TYPE_BYTES) {
        seam_mysql_quote_bytes(sql, value->bytes);
    } else if (column->type == SEAM_TYPE_FLOAT32 || column->type == SEAM_TYPE_FLOAT64) {
        char digits[G_ASCII_DTOSTR_BUF_SIZE];
        g_string_append(sql, g_ascii_formatd(digits, sizeof digits, "%.17e", value->real));
    } else {
        g_auto(SeamBuffer) text = {0};
        seam_value_print(&text, column, value);
        if (column->type == SEAM_TYPE_TIMESTAMPTZ && g_str_has_suffix(seam_buffer_string(&text), "+00"))
            text.size -= strlen("+00");
        if (column->type <= SEAM_TYPE_NUMERIC)
            g_string_append(sql, seam_buffer_string(&text));
        else
            seam_mysql_quote_text(sql, seam_buffer_bytes(&text));
    }
}

/* An index serves only equality on an ENUM, so the numbers on the wanted side are listed. */
static void put_comparison(GString *sql, const SeamColumn *column, const char *comparison, const char *literal) {
    seam_mysql_quote_name(sql, column->name);
    if (family_of(column) != SEAM_MYSQL_ENUM || *comparison == '=') {
        g_string_append_printf(sql, " %s %s", comparison, literal);
        return;
    }
    int64_t bound = g_ascii_strtoll(literal, NULL, 10);
    int64_t count = (int64_t)json_array_size(json_object_get(column->notes, "labels"));
    int64_t first = *comparison == '>' ? bound + 1 : 0;
    int64_t last = *comparison == '>' ? count : bound - (comparison[1] != '=');
    g_string_append(sql, first > last ? " IN (NULL" : " IN (");
    for (int64_t number = first; number <= last; number++)
        g_string_append_printf(sql, "%s%" G_GINT64_FORMAT, number > first ? ", " : "", number);
    g_string_append_c(sql, ')');
}

/* Spelled out part by part, since the servers use no index to compare rows such as (a, b) > (1, 2). */
static void put_bound(GString *sql, const SeamTable *table, const char *bound, bool is_upper) {
    g_auto(GStrv) literals = g_strsplit(bound, "\n", 0);
    int parts = MIN(table->key_count, (int)g_strv_length(literals));
    g_string_append(sql, " AND (");
    for (int part = 0; part < parts; part++) {
        for (int equal = 0; equal < part; equal++) {
            put_comparison(sql, key_column(table, equal), "=", literals[equal]);
            g_string_append(sql, " AND ");
        }
        bool is_last = part == parts - 1;
        const char *below = is_last ? "<=" : "<";
        put_comparison(sql, key_column(table, part), is_upper ? below : ">", literals[part]);
        g_string_append(sql, is_last ? ")" : " OR ");
    }
}

static void put_keys(GString *sql, const SeamSelection *selection) {
    const SeamTable *table = selection->table;
    const SeamValue *value = selection->keys;
    g_string_append(sql, " AND (FALSE");
    for (int i = 0; i < selection->key_count; i++)
        for (int part = 0; part < table->key_count; part++) {
            g_string_append(sql, part ? " AND " : " OR ");
            seam_mysql_quote_name(sql, key_column(table, part)->name);
            g_string_append(sql, " = ");
            seam_mysql_put_value(sql, key_column(table, part), value++);
        }
    g_string_append_c(sql, ')');
}

static void put_cursor(GString *sql, const SeamSelection *selection) {
    g_autoptr(GString) name = g_string_new(NULL);
    seam_mysql_quote_name(name, selection->cursor->name);
    g_string_append_printf(sql, " AND (%s IS NULL OR %s >= ", name->str, name->str);
    seam_mysql_put_value(sql, selection->cursor, selection->since);
    if (seam_mysql_is_date(family_of(selection->cursor)))
        g_string_append_printf(sql, " OR %s = '0000-00-00'", name->str);
    g_string_append_c(sql, ')');
}

static void put_rows(GString *sql, const SeamSelection *selection, const char *index) {
    g_string_append(sql, " FROM ");
    seam_mysql_quote_table(sql, selection->table->schema, selection->table->name);
    if (index) {
        g_string_append(sql, " FORCE INDEX (");
        seam_mysql_quote_name(sql, index);
        g_string_append_c(sql, ')');
    }
    g_string_append(sql, " WHERE TRUE");
    if (selection->after)
        put_bound(sql, selection->table, selection->after, false);
    if (selection->upto)
        put_bound(sql, selection->table, selection->upto, true);
    if (selection->keys)
        put_keys(sql, selection);
    if (selection->cursor && selection->since)
        put_cursor(sql, selection);
}

static void put_bound_literal(GString *bound, const SeamColumn *column, SeamBytes stored) {
    SeamMysqlFamily family = family_of(column);
    if (family <= SEAM_MYSQL_DOUBLE || seam_mysql_has_labels(family)) {
        g_string_append_len(bound, stored.data, (gssize)stored.size);
        return;
    }
    const char *charset = seam_json_string(column->notes, "charset");
    if (charset)
        g_string_append_printf(bound, "_%s ", charset);
    (charset || seam_mysql_is_bytes(family) ? seam_mysql_quote_bytes : seam_mysql_quote_text)(bound, stored);
}

/* Any key above `after` is a correct bound. So where ORDER BY would have to sort the whole table, because the index
 * holds only a prefix, the index's own order is good enough. */
bool seam_mysql_split(SeamSource *base, const SeamSelection *selection, int64_t rows, char **upto, GError **error) {
    const SeamTable *table = selection->table;
    const char *prefix_index = seam_json_string(table->notes, "prefix_index");
    g_autoptr(GString) sql = g_string_new("SELECT ");
    for (int part = 0; part < table->key_count; part++) {
        g_string_append(sql, part ? ", " : "");
        put_selected(sql, key_column(table, part), true);
    }
    put_rows(sql, selection, prefix_index);
    for (int part = 0; part < table->key_count && !prefix_index; part++) {
        g_string_append(sql, part ? ", " : " ORDER BY ");
        seam_mysql_quote_name(sql, key_column(table, part)->name);
    }
    g_string_append_printf(sql, " LIMIT 2 OFFSET %" G_GINT64_FORMAT, MAX(rows, 1) - 1);
    g_autoptr(MYSQL_RES) result = seam_mysql_query(seam_mysql_source_of(base)->connection, sql->str, error);
    *upto = NULL;
    if (!result || mysql_num_rows(result) < 2)
        return result != NULL;
    MYSQL_ROW row = mysql_fetch_row(result);
    GString *bound = g_string_new(NULL);
    for (int part = 0; part < table->key_count; part++) {
        g_string_append(bound, part ? "\n" : "");
        put_bound_literal(bound, key_column(table, part), (SeamBytes){row[part], mysql_fetch_lengths(result)[part]});
    }
    *upto = g_string_free(bound, false);
    return true;
}

typedef struct {
    const SeamTable *table;
    int count;
    int *indexes; /* of the table's columns that are read */
    SeamMysqlField *fields;
    SeamValue *values;
    SeamArena arena;
    SeamRowFunc each;
    void *context;
} Reading;

static void reading_clear(Reading *reading) {
    g_free(reading->indexes);
    g_free(reading->fields);
    g_free(reading->values);
    seam_arena_clear(&reading->arena);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Reading, reading_clear)

static bool fail_changed(const Reading *reading, int field, GError **error) {
    return seam_fail(error, SEAM_ERROR_TRANSIENT, NULL, "the type of column \"%s\" has changed",
                     reading->table->columns[reading->indexes[field]].name);
}

static bool take_row(void *context, MYSQL_ROW row, const unsigned long *sizes, GError **error) {
    Reading *reading = context;
    if (reading->arena.used)
        seam_arena_reset(&reading->arena);
    for (int i = 0; i < reading->count; i++) {
        SeamValue *value = &reading->values[reading->indexes[i]];
        if (!row[i])
            value->kind = SEAM_VALUE_NULL;
        else if (!seam_mysql_value_parse(&reading->fields[i], (SeamBytes){row[i], sizes[i]}, &reading->arena, value))
            return fail_changed(reading, i, error);
    }
    return reading->each(reading->context, reading->values, error);
}

/* Whether the column, as the result describes it, still has values of the field's type. */
static bool fits(const SeamMysqlField *field, const MYSQL_FIELD *found) {
    static const int64_t integer_sizes[256] = {[MYSQL_TYPE_TINY] = 1,
                                               [MYSQL_TYPE_SHORT] = 2,
                                               [MYSQL_TYPE_INT24] = 3,
                                               [MYSQL_TYPE_LONG] = 4,
                                               [MYSQL_TYPE_LONGLONG] = 8};
    static const SeamMysqlFamily families[256] = {
        [MYSQL_TYPE_YEAR] = SEAM_MYSQL_YEAR,          [MYSQL_TYPE_BIT] = SEAM_MYSQL_BIT,
        [MYSQL_TYPE_NEWDECIMAL] = SEAM_MYSQL_DECIMAL, [MYSQL_TYPE_FLOAT] = SEAM_MYSQL_FLOAT,
        [MYSQL_TYPE_DOUBLE] = SEAM_MYSQL_DOUBLE,      [MYSQL_TYPE_DATE] = SEAM_MYSQL_DATE,
        [MYSQL_TYPE_DATETIME] = SEAM_MYSQL_DATETIME,  [MYSQL_TYPE_TIMESTAMP] = SEAM_MYSQL_TIMESTAMP,
        [MYSQL_TYPE_TIME] = SEAM_MYSQL_TIME,          [MYSQL_TYPE_JSON] = SEAM_MYSQL_JSON};
    uint8_t code = (uint8_t)found->type;
    SeamMysqlType type = {families[code], (int64_t)found->length, .is_unsigned = found->flags & UNSIGNED_FLAG};
    if (field->type.family == SEAM_MYSQL_UNKNOWN)
        return true;
    if (integer_sizes[code])
        type = (SeamMysqlType){SEAM_MYSQL_INTEGER, integer_sizes[code], .is_unsigned = type.is_unsigned};
    if (type.family == SEAM_MYSQL_INTEGER || type.family == SEAM_MYSQL_BIT)
        return type.family == field->type.family && seam_mysql_seam_type(&type) <= field->seam_type;
    if (type.family != SEAM_MYSQL_UNKNOWN)
        return type.family == field->type.family;
    if (found->charsetnr == SEAM_MYSQL_BINARY_COLLATION && !(found->flags & (ENUM_FLAG | SET_FLAG)))
        return field->seam_type == SEAM_TYPE_BYTES;
    return field->seam_type == SEAM_TYPE_TEXT || field->seam_type == SEAM_TYPE_UUID;
}

/* Learns the columns' present types and character sets, which hold until the transaction ends. */
static bool describe_fields(SeamMysqlSource *source, Reading *reading, GError **error) {
    const SeamTable *table = reading->table;
    g_autoptr(GString) sql = g_string_new("SELECT ");
    for (int i = 0; i < reading->count; i++) {
        seam_mysql_quote_name(sql, table->columns[reading->indexes[i]].name);
        g_string_append(sql, ", ");
    }
    g_string_append(sql, "1 FROM ");
    seam_mysql_quote_table(sql, table->schema, table->name);
    g_string_append(sql, " LIMIT 0");
    g_autoptr(MYSQL_RES) result = seam_mysql_query(source->connection, sql->str, error);
    for (int i = 0; result && i < reading->count; i++) {
        const SeamColumn *column = &table->columns[reading->indexes[i]];
        const MYSQL_FIELD *found = mysql_fetch_field_direct(result, (unsigned)i);
        SeamMysqlField *field = &reading->fields[i];
        *field = (SeamMysqlField){seam_mysql_column_type(column), column->type};
        if (!fits(field, found))
            return fail_changed(reading, i, error);
        if (column->type != SEAM_TYPE_TEXT)
            continue;
        field->charset = seam_mysql_charset_find(source->charsets, found->charsetnr, error);
        if (!field->charset)
            return false;
    }
    return result != NULL;
}

static bool read_rows(SeamMysqlSource *source, const SeamSelection *selection, Reading *reading, GError **error) {
    g_autoptr(GString) sql = g_string_new(reading->count ? "SELECT " : "SELECT 1");
    for (int i = 0; i < reading->count; i++) {
        g_string_append(sql, i ? ", " : "");
        put_selected(sql, &reading->table->columns[reading->indexes[i]], false);
    }
    put_rows(sql, selection, NULL);
    return describe_fields(source, reading, error) &&
           seam_mysql_stream(source->connection, sql->str, take_row, reading, error);
}

bool seam_mysql_read(SeamSource *base, const SeamSelection *selection, SeamRowFunc each, void *context,
                     GError **error) {
    SeamMysqlSource *source = seam_mysql_source_of(base);
    const SeamTable *table = selection->table;
    g_auto(Reading) reading = {.table = table,
                               .indexes = g_new(int, table->column_count),
                               .fields = g_new(SeamMysqlField, table->column_count),
                               .values = g_new(SeamValue, table->column_count),
                               .each = each,
                               .context = context};
    for (int i = 0; i < table->column_count; i++) {
        reading.values[i] = (SeamValue){SEAM_VALUE_UNCHANGED};
        if (!selection->columns || selection->columns[i])
            reading.indexes[reading.count++] = i;
    }
    if (!seam_mysql_execute(source->connection, "START TRANSACTION READ ONLY", error))
        return false;
    bool was_read = read_rows(source, selection, &reading, error);
    return seam_mysql_execute(source->connection, "COMMIT", was_read ? error : NULL) && was_read;
}
