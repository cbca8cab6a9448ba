#include "verify/compare.h"

#include <inttypes.h>

#include "audit/show.h"
#include "base/format.h"
#include "verify/lag.h"
#include "verify/sketch.h"
#include "verify/suspects.h"

/* Past `ENOUGH` differences, one copy of the table costs less than finding them all and asking for each. */
enum { SPLIT_BITS = 3, ENOUGH = 10000, MOST_EXAMINED = 1000000 };

/* The keys whose hash starts with these bits. */
typedef struct {
    uint64_t prefix;
    int bits;
} Slice;

/* One pass over one side. */
typedef struct {
    const SeamPair *pair;
    SeamSide side;
    Slice slice;
    SeamSketch *sketch;
    int64_t rows; /* these two are of the whole table */
    uint64_t sum;
    GError *error;
} Pass;

static void pass_clear(Pass *pass) {
    seam_sketch_free(pass->sketch);
    g_clear_error(&pass->error);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Pass, pass_clear)

void seam_outcome_clear(SeamOutcome *outcome) {
    g_clear_pointer(&outcome->named, g_ptr_array_unref);
    json_decref(outcome->keys);
    *outcome = (SeamOutcome){0};
}

static void add_row(void *context, const SeamSeenRow *row) {
    Pass *pass = context;
    pass->rows++;
    pass->sum += row->hash;
    if (row->key >> (SEAM_SKETCH_KEY_BITS - pass->slice.bits) == pass->slice.prefix)
        seam_sketch_add(pass->sketch, row->key, row->hash);
}

static void *run_pass(void *data) {
    Pass *pass = data;
    pass->sketch = seam_sketch_new();
    seam_side_read(pass->pair, pass->side, NULL, 0, add_row, pass, &pass->error);
    return NULL;
}

static bool run_passes(Pass *source, Pass *mirror, GError **error) {
    GThread *thread = g_thread_new("verify", run_pass, mirror);
    run_pass(source);
    g_thread_join(thread);
    Pass *failed = source->error ? source : mirror;
    if (!failed->error)
        return true;
    g_propagate_error(error, g_steal_pointer(&failed->error));
    return false;
}

static char *describe(const SeamTable *table, const SeamSuspect *suspect) {
    GString *line = g_string_new(NULL);
    int width = seam_suspects_key_width(table);
    for (int i = 0; i < width; i++) {
        const SeamColumn *column = &table->columns[table->key_count ? table->key[i] : i];
        seam_show_name(line, column->name, false);
        seam_show_value(line, column, &suspect->key[i], false);
    }
    g_string_append(line, !table->key_count && width < table->column_count ? " ...: " : ": ");
    int64_t here = suspect->seen[SEAM_LOOK_AFTER].rows;
    int64_t there = suspect->seen[SEAM_LOOK_MIRROR].rows;
    if (here > 1 || there > 1)
        g_string_append_printf(line, "%" PRId64 " at the source, %" PRId64 " in the destination", here, there);
    else if (here != there)
        g_string_append(line, here ? "missing from the destination" : "only in the destination");
    else
        g_string_append(line, "differs");
    const char *separator = " in ";
    for (int i = 0; here == 1 && there == 1 && i < table->column_count; i++) {
        if (suspect->columns[0][i] == suspect->columns[1][i])
            continue;
        g_string_append(line, separator);
        seam_format_lines(line, table->columns[i].name, NULL);
        separator = ", ";
    }
    return g_string_free(line, false);
}

/* Rows are compared by hash, so the few that are named are read once more to see which columns differ. */
static bool name_differences(SeamSuspects *suspects, const GPtrArray *differing, SeamOutcome *outcome, GError **error) {
    const SeamTable *table = suspects->pair->table;
    guint count = MIN(differing->len, SEAM_DIFFERENCES_NAMED - outcome->named->len);
    size_t size = table->column_count * sizeof(uint64_t);
    g_hash_table_remove_all(suspects->open);
    for (guint i = 0; i < count; i++) {
        SeamSuspect *suspect = differing->pdata[i];
        for (int side = 0; side < 2; side++)
            suspect->columns[side] = memset(seam_arena_take(&suspects->arena, size), 0, size);
        if (suspect->seen[SEAM_LOOK_AFTER].rows && suspect->seen[SEAM_LOOK_MIRROR].rows && table->key_count)
            g_hash_table_add(suspects->open, suspect);
    }
    if (!seam_suspects_look(suspects, SEAM_LOOK_MIRROR, error) || !seam_suspects_look(suspects, SEAM_LOOK_AFTER, error))
        return false;
    for (guint i = 0; i < count; i++)
        g_ptr_array_add(outcome->named, describe(table, differing->pdata[i]));
    return true;
}

static void add_key(SeamOutcome *outcome, const SeamTable *table, const SeamValue *key) {
    json_t *texts = json_array();
    json_array_append_new(outcome->keys, texts);
    for (int i = 0; outcome->keys && i < table->key_count; i++) {
        g_auto(SeamBuffer) text = {0};
        if (key[i].kind != SEAM_VALUE_NULL)
            seam_value_print(&text, &table->columns[table->key[i]], &key[i]);
        bool has_text = key[i].kind != SEAM_VALUE_NULL && strlen(seam_buffer_string(&text)) == text.size;
        if (!has_text || json_array_append_new(texts, json_string(text.data)) != 0 || outcome->differing > ENOUGH)
            g_clear_pointer(&outcome->keys, json_decref);
    }
}

static bool is_behind(const SeamSuspects *suspects, const SeamSuspect *suspect, const SeamValue *bound) {
    const SeamTable *table = suspects->pair->table;
    if (suspect->seen[SEAM_LOOK_AFTER].rows == 0)
        return seam_lag_covers_deletes(suspects->pair);
    bool is_new = suspect->seen[SEAM_LOOK_AFTER].rows > suspect->seen[SEAM_LOOK_MIRROR].rows;
    return suspects->cursor >= 0 && (is_new || table->mode == SEAM_MODE_MERGE) &&
           !seam_lag_is_later(table->columns[suspects->cursor].type, bound, &suspect->cursor);
}

static int compare_keys(const void *a, const void *b, void *table) {
    const SeamValue *one = (*(SeamSuspect *const *)a)->key;
    const SeamValue *other = (*(SeamSuspect *const *)b)->key;
    const SeamTable *keyed = table;
    for (int i = 0; i < seam_suspects_key_width(keyed); i++) {
        SeamType type = keyed->columns[keyed->key_count ? keyed->key[i] : i].type;
        int order = seam_lag_is_later(type, &one[i], &other[i]) - seam_lag_is_later(type, &other[i], &one[i]);
        if (order)
            return order;
    }
    return 0;
}

static bool judge(SeamSuspects *suspects, SeamOutcome *outcome, GError **error) {
    const SeamPair *pair = suspects->pair;
    g_autoptr(GPtrArray) unlike = g_ptr_array_new();
    g_autoptr(GPtrArray) differing = g_ptr_array_new();
    if (!seam_suspects_settle(suspects, unlike, error))
        return false;
    if (suspects->overflowed)
        return true;
    SeamValue bound = {SEAM_VALUE_NULL};
    if (suspects->cursor >= 0 && unlike->len && !seam_lag_bound(pair, &suspects->arena, &bound, error))
        return false;
    outcome->examined += unlike->len;
    outcome->changing += g_hash_table_size(suspects->open);
    for (guint i = 0; i < unlike->len; i++) {
        SeamSuspect *suspect = unlike->pdata[i];
        bool kept = pair->table->mode == SEAM_MODE_APPEND &&
                    suspect->seen[SEAM_LOOK_AFTER].rows < suspect->seen[SEAM_LOOK_MIRROR].rows;
        if (kept || is_behind(suspects, suspect, &bound)) {
            outcome->behind |= !kept;
            outcome->kept += kept;
            continue;
        }
        outcome->differing++;
        g_ptr_array_add(differing, suspect);
        add_key(outcome, pair->table, suspect->key);
    }
    g_ptr_array_sort_with_data(differing, compare_keys, (void *)pair->table);
    return name_differences(suspects, differing, outcome, error);
}

/* Sets `*fits` unless the slice has more differences than can be held at once. */
static bool compare_slice(const SeamPair *pair, Slice slice, SeamOutcome *outcome, bool *fits, GError **error) {
    g_auto(Pass) source = {pair, SEAM_SIDE_SOURCE, slice};
    g_auto(Pass) mirror = {pair, SEAM_SIDE_MIRROR, slice};
    *fits = true;
    if (!run_passes(&source, &mirror, error))
        return false;
    outcome->rows = source.rows;
    if (source.rows == mirror.rows && source.sum == mirror.sum)
        return true;
    if (pair->table->mode == SEAM_MODE_FULL && slice.bits == 0 &&
        !seam_lag_matches_copy(pair, mirror.sum, &outcome->behind, error))
        return false;
    if (pair->table->mode == SEAM_MODE_FULL && outcome->behind)
        return true;
    g_autoptr(GArray) keys = seam_sketch_difference(source.sketch, mirror.sketch);
    g_autoptr(SeamSuspects) suspects = keys ? seam_suspects_new(pair, keys) : NULL;
    if (suspects && !judge(suspects, outcome, error))
        return false;
    *fits = suspects && !suspects->overflowed;
    return true;
}

bool seam_compare(const SeamPair *pair, SeamOutcome *outcome, GError **error) {
    seam_outcome_clear(outcome);
    outcome->named = g_ptr_array_new_with_free_func(g_free);
    outcome->keys = seam_side_has_keys(pair, SEAM_SIDE_SOURCE) ? json_array() : NULL;
    g_autoptr(GArray) slices = g_array_new(false, true, sizeof(Slice));
    g_array_set_size(slices, 1);
    bool may_be_backlog = pair->catch_up != NULL;
    while (slices->len && outcome->differing <= ENOUGH && outcome->examined <= MOST_EXAMINED) {
        Slice slice = g_array_index(slices, Slice, slices->len - 1);
        bool fits = false;
        if (!compare_slice(pair, slice, outcome, &fits, error))
            return false;
        if (!fits && may_be_backlog) {
            may_be_backlog = false;
            if (!pair->catch_up(pair->context, error))
                return false;
            continue;
        }
        if (!fits && slice.bits + SPLIT_BITS > SEAM_SKETCH_SPARE_BITS)
            return seam_fail(error, SEAM_ERROR_PERMANENT, "Copy it again with `seam resync`.",
                             "too many rows differ to name any");
        g_array_set_size(slices, slices->len - 1);
        for (uint64_t part = 0; !fits && part < 1 << SPLIT_BITS; part++)
            g_array_append_vals(slices, &(Slice){slice.prefix << SPLIT_BITS | part, slice.bits + SPLIT_BITS}, 1);
    }
    outcome->incomplete = slices->len > 0;
    return true;
}
