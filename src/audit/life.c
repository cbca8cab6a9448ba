#include "audit/life.h"

#include <stdio.h>

#include "audit/line.h"
#include "audit/show.h"
#include "base/format.h"
#include "model/members.h"

/* What is known of the row so far. */
typedef struct {
    SeamLife *life;
    GHashTable *shown; /* column id to its value, as it is printed */
    bool live;

    /* The rest is for reading the stream. */
    SeamTable *version; /* of the last event */
    int *key_columns;   /* indexes into its columns */
    SeamValue *key;     /* NULL if no row of this version can have the key */
    SeamArena arena;
    bool copy_covers; /* the open copy would have the row, if it is live */
    bool changed_in_copy, copied;
} Telling;

static void telling_clear(Telling *telling) {
    g_hash_table_unref(telling->shown);
    seam_table_unref(telling->version);
    seam_arena_clear(&telling->arena);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Telling, telling_clear)

static Telling telling_of(SeamLife *life) {
    return (Telling){life, g_hash_table_new_full(NULL, NULL, NULL, g_free)};
}

static char *shown(const Telling *telling, const SeamColumn *column, const SeamValue *value) {
    GString *text = g_string_new(NULL);
    seam_show_value(text, column, value, telling->life->json);
    return g_string_free(text, false);
}

static const char *known(const Telling *telling, const SeamColumn *column) {
    return g_hash_table_lookup(telling->shown, GINT_TO_POINTER(column->id));
}

static void show_difference(GString *out, const char *name, const char *old, const char *new, bool json) {
    if (json) {
        seam_show_name(out, name, true);
        g_string_append_printf(out, "{%s%s%s\"new\":%s}", old ? "\"old\":" : "", old ? old : "", old ? "," : "", new);
        return;
    }
    g_autofree char *printable = seam_format_printable(name);
    g_string_append_printf(out, "    %s: %s%s%s\n", printable, old ? old : "", old ? " -> " : "", new);
}

/* Takes in the row's values, and adds those that are new to `out`. Both `row` and `event` may be NULL. */
static void learn(Telling *telling, const SeamTable *table, const SeamValue *row, const SeamEvent *event,
                  GString *out) {
    for (int i = 0; row && i < table->column_count; i++) {
        const SeamColumn *column = &table->columns[i];
        if (row[i].kind == SEAM_VALUE_UNCHANGED || (event && seam_event_hides(event, column)))
            continue;
        char *text = shown(telling, column, &row[i]);
        if (out && g_strcmp0(text, known(telling, column)) != 0)
            show_difference(out, column->name, known(telling, column), text, telling->life->json);
        g_hash_table_insert(telling->shown, GINT_TO_POINTER(column->id), text);
    }
}

/* With no `row`, it is gone. A copy that finds nothing new is no version. */
static void tell(Telling *telling, const SeamTransaction *transaction, const char *operation, const SeamTable *table,
                 const SeamValue *row, const SeamEvent *event) {
    bool json = telling->life->json;
    g_autoptr(GString) out = g_string_new(json ? "{" : "");
    seam_show_transaction(out, transaction, json);
    g_string_append(out, json && out->len > 1 ? "," : "");
    g_string_append_printf(out, json ? "\"op\":\"%s\",\"changes\":{" : "  %s\n", operation);
    size_t heading = out->len;
    learn(telling, table, row, event, out);
    if (!row)
        g_hash_table_remove_all(telling->shown);
    telling->live = row != NULL;
    if (out->len == heading && g_str_equal(operation, "copy"))
        return;
    printf("%s%s", out->str, json ? "}}\n" : "");
    telling->life->versions++;
}

/* Reads the key as values of this version of the table. */
static void use_version(Telling *telling, const SeamTable *table) {
    const SeamTable *latest = telling->life->table;
    seam_table_unref(telling->version);
    telling->version = seam_table_ref(table);
    seam_arena_reset(&telling->arena);
    telling->key_columns = seam_arena_take(&telling->arena, latest->key_count * sizeof(int));
    telling->key = seam_arena_take(&telling->arena, latest->key_count * sizeof(SeamValue));
    for (int i = 0; telling->key && i < latest->key_count; i++) {
        int index = telling->key_columns[i] = seam_table_find_id(table, latest->columns[latest->key[i]].id);
        if (index < 0 || !seam_value_parse(&table->columns[index], seam_bytes_of(telling->life->key[i]),
                                           &telling->arena, &telling->key[i]))
            telling->key = NULL;
    }
}

/* ---- From history */

static bool take_version(void *context, const SeamValue *row, G_GNUC_UNUSED GError **error) {
    Telling *telling = context;
    const SeamTable *table = telling->life->table;
    const SeamValue *extras = row + table->column_count;
    SeamTransaction transaction = {.time = extras[SEAM_HISTORY_TIME].integer};
    if (extras[SEAM_HISTORY_POSITION].kind == SEAM_VALUE_SET)
        transaction.position = extras[SEAM_HISTORY_POSITION].bytes;
    g_autofree char *operation = seam_value_text(&(SeamColumn){.type = SEAM_TYPE_TEXT}, &extras[SEAM_HISTORY_OP]);
    g_strcanon(operation, G_CSET_a_2_z, '?');
    tell(telling, &transaction, operation, table, g_strcmp0(operation, "delete") == 0 ? NULL : row, NULL);
    return true;
}

bool seam_life_from_history(SeamLife *life, SeamSink *sink, GError **error) {
    g_auto(Telling) telling = telling_of(life);
    const SeamTable *table = life->table;
    use_version(&telling, table);
    SeamLookup lookup = {table, SEAM_TARGET_HISTORY, table->key, table->key_count, telling.key, 1};
    return !telling.key || sink->ops->read(sink, &lookup, take_version, &telling, error);
}

/* ---- From the stream */

/* Where `row` lacks a value, `other` has it. */
static bool has_key(const Telling *telling, const SeamValue *row, const SeamValue *other) {
    for (int i = 0; row && i < telling->life->table->key_count; i++) {
        int index = telling->key_columns[i];
        const SeamValue *value = other && row[index].kind == SEAM_VALUE_UNCHANGED ? &other[index] : &row[index];
        if (!seam_value_identical(telling->version->columns[index].type, value, &telling->key[i]))
            return false;
    }
    return row != NULL;
}

static void take_change(Telling *telling, const SeamEvent *event) {
    const SeamChange *change = &event->record->change;
    const SeamValue *after = change->op == SEAM_OP_DELETE ? NULL : change->after;
    bool is = has_key(telling, after, change->before);
    bool was = change->before ? has_key(telling, change->before, after) : is;
    telling->copied |= is;
    /* A copy's rows can be older than the changes that the stream has before them. */
    if ((!was && !is) || (change->op == SEAM_OP_COPY && telling->changed_in_copy))
        return;
    telling->changed_in_copy |= change->op != SEAM_OP_COPY;
    if (was)
        learn(telling, change->table, change->before, event, NULL);
    const char *operation = is ? seam_event_operation(event) : "delete";
    tell(telling, &event->transaction, was ? operation : "insert", change->table, is ? after : NULL, event);
}

static void take_predicate(Telling *telling, const SeamEvent *event) {
    const SeamRecord *record = event->record;
    const SeamTable *table = record->table;
    g_auto(SeamArena) arena = {0};
    const SeamValue *wanted = seam_predicate_row(record, record->predicate.values, &arena);
    bool matches = telling->live;
    for (int i = 0; matches && i < table->column_count; i++) {
        g_autofree char *text =
            wanted[i].kind == SEAM_VALUE_UNCHANGED ? NULL : shown(telling, &table->columns[i], &wanted[i]);
        matches = !text || g_strcmp0(text, known(telling, &table->columns[i])) == 0;
    }
    telling->changed_in_copy |= matches;
    const char *const *new_values = record->predicate.new_values;
    if (matches)
        tell(telling, &event->transaction, seam_event_operation(event), table,
             new_values ? seam_predicate_row(record, new_values, &arena) : NULL, event);
}

/* Old rows get a new column's fill, which is then no difference. */
static void take_new_columns(Telling *telling, const SeamEvent *event) {
    const SeamTable *table = event->record->table;
    g_auto(SeamArena) arena = {0};
    for (int i = 0; telling->live && i < table->column_count; i++) {
        const SeamColumn *column = &table->columns[i];
        SeamValue value = {SEAM_VALUE_NULL};
        if (seam_table_find_id(telling->version, column->id) < 0 && !seam_event_hides(event, column) &&
            (!column->fill || seam_value_parse(column, seam_bytes_of(column->fill), &arena, &value)))
            g_hash_table_insert(telling->shown, GINT_TO_POINTER(column->id), shown(telling, column, &value));
    }
}

static bool copy_covers_row(const Telling *telling, const SeamCopy *copy) {
    g_autoptr(json_t) key = seam_json_from_strings(telling->life->key);
    for (size_t i = 0; i < json_array_size(copy->keys); i++)
        if (json_equal(key, json_array_get(copy->keys, i)))
            return true;
    return copy->all_rows;
}

static void take_event(Telling *telling, const SeamEvent *event) {
    const SeamRecord *record = event->record;
    if (record->table != telling->version) {
        take_new_columns(telling, event);
        use_version(telling, record->table);
    }
    if (record->kind == SEAM_RECORD_CHANGE && telling->key) {
        take_change(telling, event);
    } else if (record->kind == SEAM_RECORD_PREDICATE) {
        take_predicate(telling, event);
    } else if (record->kind == SEAM_RECORD_COPY_BEGIN) {
        telling->copy_covers = copy_covers_row(telling, record->copy);
        telling->changed_in_copy = telling->copied = false;
    } else if (record->kind == SEAM_RECORD_COPY_CHUNK) {
        telling->copy_covers = false;
    } else if (record->kind == SEAM_RECORD_COPY_END && record->ended_copy && telling->copy_covers && telling->live &&
               !telling->copied) {
        tell(telling, &event->transaction, "delete", record->table, NULL, event);
    }
}

bool seam_life_from_stream(SeamLife *life, SeamWalk *walk, GError **error) {
    g_auto(Telling) telling = telling_of(life);
    const SeamEvent *event = NULL;
    if (!seam_walk_start(walk, life->table->id, 0, error))
        return false;
    while (seam_walk_next(walk, &event, error)) {
        if (!event)
            return true;
        take_event(&telling, event);
    }
    return false;
}
