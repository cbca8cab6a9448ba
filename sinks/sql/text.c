/* Builds SQL text. Names and values enter statements only through here. */
#include "sinks/sql/sql.h"

void seam_sql_append_quoted(GString *sql, SeamBytes text, char quote) {
    g_string_append_c(sql, quote);
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] == quote)
            g_string_append_c(sql, quote);
        g_string_append_c(sql, text.data[i]);
    }
    g_string_append_c(sql, quote);
}

const char *seam_sql_keep(SeamSql *sql, char *text) {
    g_ptr_array_add(sql->scratch, text);
    return text;
}

static const char *finish(SeamSql *sql, GString *text) {
    return seam_sql_keep(sql, g_string_free(text, false));
}

static void append_expanded(GString *out, const char *template, const char *const *arguments) {
    for (const char *at = template; *at; at++) {
        if (at[0] == '{' && g_ascii_isdigit(at[1]) && at[2] == '}') {
            g_string_append(out, arguments[at[1] - '0']);
            at += 2;
        } else {
            g_string_append_c(out, *at);
        }
    }
}

const char *seam_sql_expand(SeamSql *sql, const char *template, const char *const *arguments) {
    GString *out = g_string_new(NULL);
    append_expanded(out, template, arguments);
    return finish(sql, out);
}

const char *seam_sql_name(SeamSql *sql, const char *name) {
    GString *out = g_string_new(NULL);
    seam_sql_append_quoted(out, seam_bytes_of(name), sql->dialect->quote);
    return finish(sql, out);
}

const char *seam_sql_qualified(SeamSql *sql, const char *schema, const char *name) {
    return sql->dialect->has_schemas ? SQL(sql, "{0}.{1}", seam_sql_name(sql, schema), seam_sql_name(sql, name))
                                     : seam_sql_name(sql, name);
}

const char *seam_sql_own_name(SeamSql *sql, const char *name) {
    return sql->dialect->has_schemas ? name : SQL(sql, SEAM_SQL_OWN_SCHEMA "_{0}", name);
}

const char *seam_sql_own(SeamSql *sql, const char *name) {
    return seam_sql_qualified(sql, SEAM_SQL_OWN_SCHEMA, seam_sql_own_name(sql, name));
}

const char *seam_sql_number(SeamSql *sql, int64_t number) {
    return seam_sql_keep(sql, g_strdup_printf("%" G_GINT64_FORMAT, number));
}

const char *seam_sql_value(SeamSql *sql, const SeamColumn *column, const SeamValue *value) {
    if (value->kind == SEAM_VALUE_NULL || value->kind == SEAM_VALUE_UNCHANGED)
        return "NULL";
    GString *out = g_string_new(NULL);
    sql->dialect->literal(out, column, value);
    return finish(sql, out);
}

const char *seam_sql_text(SeamSql *sql, const char *text) {
    return seam_sql_value(sql, seam_sql_plain(SEAM_TYPE_TEXT),
                          &(SeamValue){.kind = SEAM_VALUE_SET, .bytes = seam_bytes_of(text)});
}

const char *seam_sql_time(SeamSql *sql, int64_t microseconds) {
    return seam_sql_value(sql, seam_sql_plain(SEAM_TYPE_TIMESTAMPTZ),
                          &(SeamValue){.kind = SEAM_VALUE_SET, .integer = microseconds});
}

const char *seam_sql_position(SeamSql *sql, const SeamTransaction *transaction) {
    SeamValue position = seam_sql_position_value(transaction);
    return seam_sql_value(sql, seam_sql_plain(SEAM_TYPE_TEXT), &position);
}

const char *seam_sql_type(SeamSql *sql, const SeamColumn *column) {
    return seam_sql_keep(sql, sql->dialect->type_name(column));
}

const char *seam_sql_each(SeamSql *sql, const GArray *fields, const char *template, const char *separator) {
    GString *out = g_string_new(NULL);
    for (guint i = 0; i < fields->len; i++) {
        const SeamSqlField *field = &g_array_index(fields, SeamSqlField, i);
        g_string_append(out, i ? separator : "");
        append_expanded(out, template, (const char *const[]){field->name, seam_sql_number(sql, i)});
    }
    return finish(sql, out);
}

const char *seam_sql_declare(SeamSql *sql, const GArray *fields) {
    GString *out = g_string_new(NULL);
    for (guint i = 0; i < fields->len; i++) {
        const SeamSqlField *field = &g_array_index(fields, SeamSqlField, i);
        g_string_append_printf(out, "%s%s %s", i ? ", " : "", field->name, seam_sql_type(sql, field->column));
    }
    return finish(sql, out);
}

const char *seam_sql_creating(SeamSql *sql, const char *how, const char *table, const char *columns) {
    const char *options = sql->dialect->table_options;
    return SQL(sql, "CREATE TABLE {0}{1} ({2}){3}", how, table, columns, options ? options : "");
}

const SeamColumn *seam_sql_plain(SeamType type) {
    static const SeamColumn columns[] = {
        [SEAM_TYPE_INT16] = {.type = SEAM_TYPE_INT16},
        [SEAM_TYPE_INT64] = {.type = SEAM_TYPE_INT64},
        [SEAM_TYPE_TEXT] = {.type = SEAM_TYPE_TEXT},
        [SEAM_TYPE_TIMESTAMPTZ] = {.type = SEAM_TYPE_TIMESTAMPTZ, .scale = 6},
    };
    return &columns[type];
}

static void field_clear(void *field) {
    g_free(((SeamSqlField *)field)->name);
}

GArray *seam_sql_fields_new(void) {
    GArray *fields = g_array_new(false, false, sizeof(SeamSqlField));
    g_array_set_clear_func(fields, field_clear);
    return fields;
}

void seam_sql_fields_add(SeamSql *sql, GArray *fields, const char *name, const SeamColumn *column, int index) {
    SeamSqlField field = {g_strdup(seam_sql_name(sql, name)), column, index};
    g_array_append_val(fields, field);
}

GArray *seam_sql_fields_copy(const GArray *fields) {
    GArray *copy = g_array_append_vals(seam_sql_fields_new(), fields->data, fields->len);
    for (guint i = 0; i < copy->len; i++)
        g_array_index(copy, SeamSqlField, i).name = g_strdup(g_array_index(fields, SeamSqlField, i).name);
    return copy;
}
