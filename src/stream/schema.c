/* Printed directly: a tree of JSON values for a thousand tables would take tens of megabytes. */
#include "stream/schema.h"

#include "stream/row.h"

extern const char seam_schema_stream_avsc[];

#define LOGICAL(type, name) "{\"type\":\"" type "\",\"logicalType\":\"" name "\"}"

/* Types that are missing here are strings. */
static const char *const avro_types[SEAM_TYPE_OTHER + 1] = {
    [SEAM_TYPE_BOOL] = "\"boolean\"",
    [SEAM_TYPE_INT16] = "\"int\"",
    [SEAM_TYPE_INT32] = "\"int\"",
    [SEAM_TYPE_INT64] = "\"long\"",
    [SEAM_TYPE_FLOAT32] = "\"float\"",
    [SEAM_TYPE_FLOAT64] = "\"double\"",
    [SEAM_TYPE_BYTES] = "\"bytes\"",
    [SEAM_TYPE_DATE] = LOGICAL("int", "date"),
    [SEAM_TYPE_TIME] = LOGICAL("long", "time-micros"),
    [SEAM_TYPE_TIMESTAMP] = LOGICAL("long", "local-timestamp-micros"),
    [SEAM_TYPE_TIMESTAMPTZ] = LOGICAL("long", "timestamp-micros"),
    [SEAM_TYPE_INTERVAL] = "\"seam.Interval\"",
    [SEAM_TYPE_UUID] = LOGICAL("string", "uuid"),
};

static char *valid_name(const char *name) {
    char *valid = g_strconcat(g_ascii_isalpha(*name) || *name == '_' ? "" : "_", name, NULL);
    return g_strcanon(valid, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS, '_');
}

/* A name that is valid already is kept, so an altered one gives way to it. Returns a string that `taken` owns. */
static const char *field_name(const SeamTable *table, const SeamColumn *column, GHashTable *taken) {
    char *name = valid_name(column->name);
    while (g_hash_table_contains(taken, name) ||
           (!g_str_equal(name, column->name) && seam_table_find_name(table, name) >= 0)) {
        g_autofree char *clashing = name;
        name = g_strdup_printf("%s_%d", clashing, column->id);
    }
    g_hash_table_add(taken, name);
    return name;
}

static void append_column(GString *out, const SeamColumn *column, const char *name) {
    g_string_append_printf(out, "{\"name\":\"%s\",\"type\":[\"null\",", name);
    if (column->type == SEAM_TYPE_DECIMAL)
        g_string_append_printf(out, "{\"type\":\"bytes\",\"logicalType\":\"decimal\",\"precision\":%d,\"scale\":%d}",
                               column->precision, column->scale);
    else
        g_string_append(out, avro_types[column->type] ? avro_types[column->type] : "\"string\"");
    g_string_append(out, ",\"seam.Unchanged\"");
    g_string_append(out, seam_type_may_be_spelled(column->type) ? ",\"string\"]}" : "]}");
}

static void append_table(GString *out, const SeamTable *table) {
    g_autofree char *label = seam_table_label(table);
    g_autofree char *valid = valid_name(label);
    /* The suffix makes it unique, and unlike any of Avro's own type names. */
    g_autofree char *name = g_strdup_printf("%s_%d", valid, table->id);
    g_string_append_printf(
        out,
        ",{\"type\":\"record\",\"name\":\"change.%s\",\"fields\":["
        "{\"name\":\"op\",\"type\":\"seam.Op\"},"
        "{\"name\":\"before\",\"type\":[\"null\",{\"type\":\"record\",\"name\":\"row.%s\",\"fields\":[",
        name, name);
    g_autoptr(GHashTable) taken = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (int i = 0; i < table->column_count; i++) {
        g_string_append(out, i ? "," : "");
        append_column(out, &table->columns[i], field_name(table, &table->columns[i], taken));
    }
    g_string_append_printf(out, "]}]},{\"name\":\"after\",\"type\":[\"null\",\"row.%s\"]}]}", name);
}

char *seam_stream_schema(const GPtrArray *tables) {
    GString *out =
        g_string_new_len(seam_schema_stream_avsc, strrchr(seam_schema_stream_avsc, ']') - seam_schema_stream_avsc);
    for (guint i = 0; i < tables->len; i++)
        append_table(out, tables->pdata[i]);
    g_string_append_c(out, ']');
    return g_string_free(out, false);
}
