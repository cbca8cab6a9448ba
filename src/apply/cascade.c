/* Changes by predicate. A foreign key's unlogged effect is found by asking the destination which rows it hits, and is
 * then applied as ordinary changes, so that history and deeper levels follow. */
#include "apply/lane.h"
#include "model/text.h"

enum { PAGE_ROWS = 500, DEEPEST = 100 };

void seam_applier_note_references(SeamApplier *applier, const SeamTable *definition) {
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&applier->lock);
    if (definition->references->len > 0 && definition->mode == SEAM_MODE_CDC)
        g_hash_table_insert(applier->referrers, GINT_TO_POINTER(definition->id), seam_table_ref(definition));
    else
        g_hash_table_remove(applier->referrers, GINT_TO_POINTER(definition->id));
}

/* Rows whose `columns` equal one of the tuples are deleted or, with `new_values` (one tuple), set to those. */
typedef struct {
    const SeamTable *table;
    const int *columns;
    int count;
    const SeamValue *tuples;
    int tuple_count;
    const SeamValue *new_values;
} Effect;

typedef struct {
    SeamLane *lane;
    SeamTarget target;
    const SeamTransaction *transaction;
    int depth;
} Cascade;

typedef struct {
    const SeamTable *table;
    GArray *values;
    SeamArena arena;
} Page;

static void page_clear(Page *page) {
    g_array_unref(page->values);
    seam_arena_clear(&page->arena);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Page, page_clear)

static bool keep_row(void *context, const SeamValue *row, G_GNUC_UNUSED GError **error) {
    Page *page = context;
    for (int i = 0; i < page->table->column_count; i++) {
        SeamValue value = row[i];
        seam_value_keep(page->table->columns[i].type, &value, &page->arena);
        g_array_append_val(page->values, value);
    }
    return true;
}

static bool find_columns(const SeamTable *table, char **names, int *indexes) {
    for (int i = 0; names[i]; i++)
        if ((indexes[i] = seam_table_find_name(table, names[i])) < 0)
            return false;
    return true;
}

static int position_in(const Effect *effect, int column) {
    for (int i = 0; i < effect->count; i++)
        if (effect->columns[i] == column)
            return i;
    return -1;
}

/* Text may be compared under a collation at the source, and a hash equals only a hash. */
static bool compares_exactly(const SeamColumn *child, const SeamColumn *parent) {
    return child->type == parent->type && child->hashed == parent->hashed && child->type != SEAM_TYPE_TEXT;
}

static bool apply_effect(Cascade *cascade, const Effect *effect, GError **error);

/* Passes the effect on the parent's `rows` on to a table that refers to them. */
// NOLINTNEXTLINE(misc-no-recursion): bounded by DEEPEST
static bool follow(Cascade *cascade, const Effect *effect, const Page *rows, const SeamTable *child,
                   const SeamReference *reference, GError **error) {
    SeamLane *lane = cascade->lane;
    const SeamTable *parent = effect->table;
    SeamAction action = effect->new_values ? reference->on_update : reference->on_delete;
    int count = (int)g_strv_length(reference->columns);
    g_autofree int *columns = g_new0(int, count);
    g_autofree int *parent_columns = g_new0(int, count);
    bool found = find_columns(child, reference->columns, columns) &&
                 find_columns(parent, reference->parent_columns, parent_columns);
    bool concerned = !effect->new_values || !found, exact = found;
    for (int i = 0; found && i < count; i++) {
        concerned = concerned || position_in(effect, parent_columns[i]) >= 0;
        exact = exact && compares_exactly(&child->columns[columns[i]], &parent->columns[parent_columns[i]]);
    }
    if (action == SEAM_ACTION_NONE || !concerned)
        return true;

    SeamLaneTable *held = seam_lane_table(lane, child->id);
    bool reachable = cascade->target == SEAM_TARGET_COPY ? child->id == parent->id : seam_lane_is_in_step(lane, held);
    if (cascade->target == SEAM_TARGET_COPY && !reachable)
        return true;
    bool deletes = !effect->new_values && action == SEAM_ACTION_CASCADE;
    /* An open copy misses this, and would undo it; but one of some columns brings back no row. */
    if (!reachable || !exact || (held->copy && !(deletes && held->copy->columns))) {
        if (!seam_applier_request(lane->applier, SEAM_REQUEST_RECONCILE, child->id, error))
            return false;
        if (!reachable || !found)
            return true;
    }
    if (cascade->target == SEAM_TARGET_MIRROR &&
        !seam_lane_define(lane, held, held->table ? held->table : child, error))
        return false;
    if (!held->usable || held->table->version != child->version)
        return seam_applier_request(lane->applier, SEAM_REQUEST_RECONCILE, child->id, error);

    g_autofree SeamValue *old = g_new(SeamValue, count);
    g_autofree SeamValue *new = g_new0(SeamValue, count);
    bool one_by_one = effect->new_values && action == SEAM_ACTION_CASCADE;
    g_autoptr(GArray) tuples = g_array_new(false, false, sizeof(SeamValue));
    for (guint row = 0; row < rows->values->len; row += parent->column_count) {
        for (int i = 0; i < count; i++) {
            int changed = one_by_one ? position_in(effect, parent_columns[i]) : -1;
            old[i] = g_array_index(rows->values, SeamValue, row + parent_columns[i]);
            if (one_by_one)
                new[i] = changed < 0 ? old[i] : effect->new_values[changed];
        }
        if (!one_by_one)
            g_array_append_vals(tuples, old, count);
        else if (!apply_effect(cascade, &(Effect){child, columns, count, old, 1, new}, error))
            return false;
    }
    Effect all = {child, columns, count, (SeamValue *)tuples->data, (int)tuples->len / count, deletes ? NULL : new};
    return one_by_one || apply_effect(cascade, &all, error);
}

static GPtrArray *referrers(SeamApplier *applier) {
    GPtrArray *tables = seam_tables_new();
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&applier->lock);
    GHashTableIter each;
    g_hash_table_iter_init(&each, applier->referrers);
    for (void *table; g_hash_table_iter_next(&each, NULL, &table);)
        g_ptr_array_add(tables, seam_table_ref(table));
    return tables;
}

static bool refers_to(const SeamReference *reference, const SeamTable *parent) {
    return g_str_equal(reference->parent_name, parent->name) && g_str_equal(reference->parent_schema, parent->schema);
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by DEEPEST
static bool follow_all(Cascade *cascade, const Effect *effect, const Page *rows, GError **error) {
    g_autoptr(GPtrArray) children = referrers(cascade->lane->applier);
    for (guint i = 0; i < children->len; i++) {
        const SeamTable *child = children->pdata[i];
        for (guint j = 0; j < child->references->len; j++) {
            const SeamReference *reference = child->references->pdata[j];
            if (refers_to(reference, effect->table) && !follow(cascade, effect, rows, child, reference, error))
                return false;
        }
    }
    return true;
}

static bool change_rows(const Cascade *cascade, const Effect *effect, const Page *rows, bool *moved, GError **error) {
    const SeamTable *table = effect->table;
    SeamSink *sink = cascade->lane->sink;
    g_autofree SeamValue *after = g_new(SeamValue, table->column_count);
    for (guint at = 0; at < rows->values->len; at += table->column_count) {
        const SeamValue *before = &g_array_index(rows->values, SeamValue, at);
        SeamChange change = {table, SEAM_OP_DELETE, before};
        *moved = *moved || !effect->new_values;
        if (effect->new_values) {
            for (int i = 0; i < table->column_count; i++)
                after[i] = seam_table_is_key(table, i) ? before[i] : (SeamValue){SEAM_VALUE_UNCHANGED};
            for (int i = 0; i < effect->count; i++) {
                int column = effect->columns[i];
                after[column] = effect->new_values[i];
                *moved = *moved || !seam_value_identical(table->columns[column].type, &before[column], &after[column]);
            }
            change = (SeamChange){table, SEAM_OP_UPDATE, before, after};
        }
        if (!sink->ops->change(sink, cascade->target, cascade->transaction, &change, error))
            return false;
    }
    return true;
}

/* Rows that have been changed no longer match, so each page is simply the first. */
// NOLINTNEXTLINE(misc-no-recursion): bounded by DEEPEST
static bool apply_effect(Cascade *cascade, const Effect *effect, GError **error) {
    SeamSink *sink = cascade->lane->sink;
    if (cascade->depth > DEEPEST)
        return seam_applier_request(cascade->lane->applier, SEAM_REQUEST_RECONCILE, effect->table->id, error);
    SeamLookup lookup = {effect->table,  cascade->target,     effect->columns, effect->count,
                         effect->tuples, effect->tuple_count, PAGE_ROWS};
    for (bool more = true; more;) {
        g_auto(Page) rows = {effect->table, g_array_new(false, false, sizeof(SeamValue))};
        bool moved = false;
        if (!sink->ops->read(sink, &lookup, keep_row, &rows, error) ||
            !change_rows(cascade, effect, &rows, &moved, error))
            return false;
        cascade->depth++;
        if (moved && !follow_all(cascade, effect, &rows, error))
            return false;
        cascade->depth--;
        more = moved && rows.values->len == (guint)(PAGE_ROWS * effect->table->column_count);
    }
    return true;
}

/* Without its mirror, nobody can say which rows of the tables further down are hit. */
static bool reconcile_children(SeamLane *lane, const SeamTable *parent, GError **error) {
    g_autoptr(GPtrArray) children = referrers(lane->applier);
    for (guint i = 0; i < children->len; i++) {
        const SeamTable *child = children->pdata[i];
        for (guint j = 0; j < child->references->len; j++)
            if (refers_to(child->references->pdata[j], parent) &&
                !seam_applier_request(lane->applier, SEAM_REQUEST_RECONCILE, child->id, error))
                return false;
    }
    return true;
}

static bool parse(const SeamColumn *column, const char *text, SeamArena *arena, SeamValue *value) {
    *value = (SeamValue){SEAM_VALUE_NULL};
    return !text || seam_value_parse(column, seam_bytes_of(text), arena, value);
}

bool seam_lane_predicate(SeamLane *lane, SeamTarget target, const SeamTransaction *transaction,
                         const SeamRecord *record, GError **error) {
    const SeamTable *table = record->table;
    const SeamPredicate *predicate = &record->predicate;
    SeamLaneTable *held = seam_lane_table(lane, table->id);
    bool appends = lane->sink->ops->appends;
    bool absent = !appends && target == SEAM_TARGET_MIRROR && !(held->loaded && held->usable);
    if (predicate->count == 0)
        return absent || lane->sink->ops->truncate(lane->sink, target, transaction, table, error);
    if (appends) {
        seam_lane_note_incomplete(lane, held, "the effects of a foreign key, here or further down");
        return true;
    }
    if (absent)
        return reconcile_children(lane, table, error);

    g_auto(SeamArena) arena = {0};
    g_autofree int *columns = g_new(int, predicate->count);
    g_autofree SeamValue *old = g_new(SeamValue, predicate->count);
    g_autofree SeamValue *new = predicate->deletes ? NULL : g_new(SeamValue, predicate->count);
    for (int i = 0; i < predicate->count; i++) {
        columns[i] = seam_table_find_id(table, predicate->columns[i]);
        if (columns[i] < 0 || !parse(&table->columns[columns[i]], predicate->values[i], &arena, &old[i]) ||
            (new && !parse(&table->columns[columns[i]], predicate->new_values[i], &arena, &new[i])))
            return seam_applier_request(lane->applier, SEAM_REQUEST_RECONCILE, table->id, error);
        /* A copy without the column is compared by key, and only takes rows away from the mirror. */
        if (target == SEAM_TARGET_COPY && !seam_copy_has_column(held->copy, predicate->columns[i]))
            return true;
    }
    return apply_effect(&(Cascade){lane, target, transaction}, &(Effect){table, columns, predicate->count, old, 1, new},
                        error);
}
