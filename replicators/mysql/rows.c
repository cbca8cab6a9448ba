/* Row events. They are read with their table map's own columns, which are then matched to the engine's by name. Columns
 * that only the map has are hidden ones, or will be found in the catalog. */
#include "model/text.h"
#include "replicators/mysql/cascade.h"
#include "replicators/mysql/images.h"

enum { CURRENT_FROM_SECOND = G_MAXINT32 };

typedef struct {
    uint64_t table_id;
    SeamMysqlTableMap *map;
    bool is_bound;
    SeamValue *logged[2]; /* the images, as the map's columns */

    /* What follows holds for this generation of the engine's tables, and this listing. */
    bool is_matched;
    uint64_t generation, listings;
    SeamTable *table;   /* NULL if it is not followed */
    const char *misfit; /* why the rows cannot be given as the table's */
    uint64_t doubted;   /* the last transaction in which that was said */
    int *sources;       /* per column of the table, the map's */
    int period_end;     /* the map's column that dates a version of a versioned table, or -1 */
    SeamValue *given[2];
    SeamMysqlCascades *cascades;
} Layout;

static void unmatch(Layout *layout) {
    g_clear_pointer(&layout->table, seam_table_unref);
    g_clear_pointer(&layout->sources, g_free);
    g_clear_pointer(&layout->given[0], g_free);
    g_clear_pointer(&layout->given[1], g_free);
    g_clear_pointer(&layout->cascades, seam_mysql_cascades_free);
    layout->is_matched = false;
}

static void layout_free(void *data) {
    Layout *layout = data;
    unmatch(layout);
    seam_mysql_table_map_free(layout->map);
    g_free(layout->logged[0]);
    g_free(layout->logged[1]);
    g_free(layout);
}

GHashTable *seam_mysql_layouts_new(void) {
    return g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, layout_free);
}

bool seam_mysql_deliver_map(SeamMysqlDelivery *delivery, const SeamMysqlEvent *event, GError **error) {
    SeamReader reader = event->body;
    SeamBytes body = {(const char *)reader.data + reader.offset, seam_reader_left(&reader)};
    uint64_t table_id = seam_reader_le(&reader, 6);
    Layout *layout = g_hash_table_lookup(delivery->layouts, &table_id);
    if (layout && seam_bytes_equal(layout->map->body, body))
        return true;
    SeamMysqlTableMap *map = seam_mysql_table_map_parse(event, delivery->source->connection->is_mariadb);
    if (!map)
        return seam_mysql_fail_corrupt(error, "a table map");
    layout = g_new(Layout, 1);
    *layout = (Layout){.table_id = table_id, .map = map};
    g_hash_table_replace(delivery->layouts, &layout->table_id, layout);
    return true;
}

bool seam_mysql_field_adapt(SeamMysqlField *field, const SeamColumn *column) {
    SeamMysqlType type = seam_mysql_column_type(column);
    if (type.family >= SEAM_MYSQL_UUID && field->type.family == SEAM_MYSQL_BINARY &&
        field->type.length == (type.family == SEAM_MYSQL_INET4 ? 4 : 16)) {
        field->type.family = type.family;
        field->seam_type = column->type;
    }
    if (field->seam_type >= SEAM_TYPE_INT16 && field->seam_type <= column->type && column->type <= SEAM_TYPE_INT64)
        return true;
    return field->seam_type == column->type && field->type.scale == column->scale;
}

static bool has_same_key(const Layout *layout) {
    const SeamTable *table = layout->table;
    const GArray *key = layout->map->key;
    int count = 0;
    for (guint i = 0; i < key->len; i++) {
        int logged = g_array_index(key, int, i);
        bool found = false;
        for (int part = 0; part < table->key_count; part++)
            found = found || layout->sources[table->key[part]] == logged;
        if (!found && logged != layout->period_end)
            return false;
        count += found;
    }
    return count == table->key_count;
}

static const char *match_columns(Layout *layout) {
    const SeamTable *table = layout->table;
    SeamMysqlTableMap *map = layout->map;
    layout->sources = g_new(int, table->column_count);
    layout->given[0] = g_new(SeamValue, table->column_count);
    layout->given[1] = g_new(SeamValue, table->column_count);
    for (int i = 0; i < table->column_count; i++) {
        const SeamColumn *column = &table->columns[i];
        bool in_place = (size_t)i < map->column_count && g_str_equal(map->columns[i].name, column->name);
        int source = layout->sources[i] = in_place ? i : seam_mysql_table_map_find(map, column->name);
        if (source < 0 || !seam_mysql_field_adapt(&map->columns[source].field, column))
            return "its columns have changed in a way that the log does not explain";
        if (seam_json_flag(column->notes, "period_end"))
            layout->period_end = source;
    }
    return has_same_key(layout) ? NULL : "its primary key has changed";
}

/* A versioned table without declared period columns has a hidden `row_end` as the last part of its key. */
static int find_hidden_period_end(const Layout *layout) {
    const SeamMysqlTableMap *map = layout->map;
    int last = map->key->len > 1 ? g_array_index(map->key, int, map->key->len - 1) : -1;
    bool is_hidden = last >= 0 && g_str_equal(map->columns[last].name, "row_end") &&
                     map->columns[last].field.type.family == SEAM_MYSQL_TIMESTAMP &&
                     !(layout->table && seam_table_find_name(layout->table, "row_end") >= 0);
    return is_hidden ? last : -1;
}

static bool match(SeamMysqlDelivery *delivery, Layout *layout, GError **error) {
    SeamMysqlTableMap *map = layout->map;
    uint64_t generation = seam_capture_generation(delivery->capture);
    if (layout->is_matched && layout->generation == generation && layout->listings == delivery->source->listings)
        return true;
    unmatch(layout);
    const SeamTable *table = seam_capture_find_name(delivery->capture, map->schema, map->name);
    bool has_children = seam_mysql_has_children(delivery, map->schema, map->name);
    layout->table = table ? seam_table_ref(table) : NULL;
    layout->misfit = map->obstacle;
    if ((table || has_children) && !map->obstacle && !layout->is_bound) {
        if (!seam_mysql_table_map_bind(map, delivery->source->charsets, error))
            return false;
        layout->logged[0] = g_new(SeamValue, map->column_count);
        layout->logged[1] = g_new(SeamValue, map->column_count);
        layout->is_bound = true;
    }
    layout->period_end = map->obstacle ? -1 : find_hidden_period_end(layout);
    if (table && !map->obstacle)
        layout->misfit = match_columns(layout);
    layout->cascades = has_children ? seam_mysql_cascades_new(delivery, map) : NULL;
    layout->is_matched = true;
    layout->generation = generation;
    layout->listings = delivery->source->listings;
    return true;
}

static bool doubt(SeamMysqlDelivery *delivery, Layout *layout, const char *reason, GError **error) {
    if (layout->doubted == delivery->transactions)
        return true;
    layout->doubted = delivery->transactions;
    const SeamTable *table = seam_capture_find_name(delivery->capture, layout->map->schema, layout->map->name);
    return !table || seam_capture_doubt(delivery->capture, table, error, "%s", reason);
}

static bool is_current(const Layout *layout, const SeamValue *row) {
    const SeamValue *end = layout->period_end < 0 ? NULL : &row[layout->period_end];
    return !end || end->kind != SEAM_VALUE_SET ||
           (end->integer / G_TIME_SPAN_SECOND >= CURRENT_FROM_SECOND &&
            end->integer % G_TIME_SPAN_SECOND == G_TIME_SPAN_SECOND - 1);
}

static SeamValue *arrange(const Layout *layout, const SeamValue *logged, SeamValue *given) {
    for (int i = 0; logged && i < layout->table->column_count; i++)
        given[i] = logged[layout->sources[i]];
    return logged ? given : NULL;
}

/* A MINIMAL insert leaves out the columns that took their defaults. Returns whether all were known. */
static bool fill_defaults(SeamMysqlDelivery *delivery, const SeamTable *table, SeamValue *row) {
    bool complete = true;
    for (int i = 0; i < table->column_count; i++) {
        if (row[i].kind != SEAM_VALUE_UNCHANGED)
            continue;
        const char *digest = seam_json_string(table->columns[i].notes, "default");
        const char *text = digest ? g_hash_table_lookup(delivery->source->defaults, digest) : NULL;
        if (!text || !seam_value_parse(&table->columns[i], seam_bytes_of(text), &delivery->row_arena, &row[i])) {
            row[i].kind = SEAM_VALUE_NULL;
            complete = complete && digest && !*digest;
        }
    }
    return complete;
}

static bool give_row(SeamMysqlDelivery *delivery, Layout *layout, const SeamValue *before, const SeamValue *after,
                     GError **error) {
    SeamValue *old_row = arrange(layout, before, layout->given[0]);
    SeamValue *new_row = arrange(layout, after, layout->given[1]);
    if (!old_row && !fill_defaults(delivery, layout->table, new_row))
        return doubt(delivery, layout,
                     "an insert was logged without a computed value, as binlog_row_image was not FULL", error);
    SeamOp op = !old_row ? SEAM_OP_INSERT : new_row ? SEAM_OP_UPDATE : SEAM_OP_DELETE;
    return seam_capture_change(delivery->capture, layout->table, op, old_row, new_row, error);
}

static bool deliver_row(SeamMysqlDelivery *delivery, Layout *layout, SeamMysqlImages *images, GError **error) {
    const SeamMysqlRows *rows = images->rows;
    size_t start = images->reader.offset;
    if (delivery->row_arena.used)
        seam_arena_reset(&delivery->row_arena);
    SeamValue *before = rows->kind == SEAM_ROWS_INSERT ? NULL : layout->logged[0];
    SeamValue *after = rows->kind == SEAM_ROWS_DELETE ? NULL : layout->logged[1];
    if (before)
        seam_mysql_image_read(images, NULL, before);
    if (after)
        seam_mysql_image_read(images, before, after);
    if (images->reader.failed || (images->reader.offset == start && seam_reader_left(&images->reader)))
        return seam_mysql_fail_corrupt(error, "a row");
    before = before && is_current(layout, before) ? before : NULL;
    after = after && is_current(layout, after) ? after : NULL;
    if ((before || after) && layout->table && !layout->misfit && !give_row(delivery, layout, before, after, error))
        return false;
    return !before || !layout->cascades || !rows->cascades_unlogged ||
           seam_mysql_cascades_row(layout->cascades, before, after, error);
}

static bool repair_json(SeamMysqlDelivery *delivery, const SeamTable *table, GError **error) {
    g_autofree char **names = g_new0(char *, table->column_count + 1);
    for (int i = 0, count = 0; i < table->column_count; i++)
        if (table->columns[i].type == SEAM_TYPE_JSON)
            names[count++] = table->columns[i].name;
    return seam_mysql_repair(delivery->capture, table, names, error);
}

static bool deliver_images(SeamMysqlDelivery *delivery, Layout *layout, const SeamMysqlRows *rows, GError **error) {
    SeamBytes bytes = rows->compressed ? seam_mysql_inflate(rows->images, &delivery->event_arena) : rows->images;
    if (!bytes.data || rows->column_count != layout->map->column_count)
        return seam_mysql_fail_corrupt(error, "a row event");
    SeamMysqlImages images = {layout->map, rows, seam_reader_of(bytes.data, bytes.size), &delivery->row_arena,
                              &delivery->json};
    do /* an insert of nothing but defaults may take no bytes at all */
        if (!deliver_row(delivery, layout, &images, error))
            return false;
    while (seam_reader_left(&images.reader));
    return !images.lost_json || !layout->table || repair_json(delivery, layout->table, error);
}

bool seam_mysql_deliver_rows(SeamMysqlDelivery *delivery, const SeamMysqlEvent *event, GError **error) {
    SeamMysqlRows rows;
    if (!seam_mysql_rows_parse(event, &rows))
        return seam_mysql_fail_corrupt(error, "a row event");
    Layout *layout = g_hash_table_lookup(delivery->layouts, &rows.table_id);
    if (!layout) /* the server may end a statement with an empty event for no table */
        return rows.images.size == 0 || seam_mysql_fail_corrupt(error, "a row event's table map");
    if (!match(delivery, layout, error))
        return false;
    bool cascades = layout->cascades && rows.cascades_unlogged && rows.kind != SEAM_ROWS_INSERT;
    bool delivered = true;
    if (layout->map->obstacle && cascades)
        seam_mysql_cascades_unknown(layout->cascades);
    if (!layout->map->obstacle && (layout->table || cascades) && (rows.images.size || rows.kind == SEAM_ROWS_INSERT))
        delivered = deliver_images(delivery, layout, &rows, error);
    if (delivered && (!cascades || seam_mysql_cascades_finish(layout->cascades, error)) &&
        (!layout->table || !layout->misfit || doubt(delivery, layout, layout->misfit, error)))
        return true;
    g_prefix_error(error, "table \"%s\": ", layout->map->name);
    return false;
}
