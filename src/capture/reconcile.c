/* Matches the catalog's tables with the tracked ones. A mirror belongs to a name: it follows its table through a plain
 * rename, but where another table takes the name, as in an online migration, it stays and mirrors that one. */
#include "base/log.h"
#include "capture/engine.h"

/* False if it is not to be synced. */
static bool plan_table(SeamCapture *capture, SeamTracked *tracked, const SeamTable *table) {
    if (tracked->planned)
        seam_table_plan_clear(&tracked->plan);
    GError *failure = NULL;
    bool usable = seam_rules_plan(capture->setup->source, table, &tracked->plan, &failure);
    tracked->planned = true;
    tracked->unreported = tracked->unreported || tracked->listed != tracked->plan.selected;
    tracked->listed = tracked->plan.selected;
    if (!usable || !tracked->memory->active)
        seam_tracked_fail(capture, tracked, failure);
    return usable && tracked->plan.selected;
}

static bool is_same_object(const SeamTable *known, const SeamTable *found) {
    return known->origin ? g_strcmp0(known->origin, found->origin) == 0 : seam_table_same_name(known, found);
}

static const SeamTable *mirrored_name(const SeamTracked *tracked) {
    return tracked->memory->shared ? tracked->memory->shared : tracked->memory->source;
}

/* Whether the mirror of `donor` has, once destinations get this far, all that the mirror of `heir` should. */
static bool can_inherit(const SeamTracked *heir, const SeamTracked *donor) {
    const SeamTableMemory *given = donor->memory;
    const SeamTable *wanted = heir->memory->shared;
    if (!seam_tracked_followed(donor) || wanted->mode != SEAM_MODE_CDC || given->needs_resync || given->open_copy ||
        json_array_size(given->wanted) > 0)
        return false;
    for (int i = 0; i < wanted->column_count; i++) {
        int index = seam_table_find_name(given->shared, wanted->columns[i].name);
        if (index < 0 || !seam_column_same_type(&given->shared->columns[index], &wanted->columns[i]))
            return false;
    }
    return true;
}

/* Starts on a table that was not being synced, or on another table of the same name. If that one has been followed
 * as `donor`, its rows are at the destinations already. */
static bool take_up(SeamCapture *capture, SeamTracked *tracked, const SeamTable *found, SeamTracked *donor,
                    GError **error) {
    SeamTableMemory *memory = tracked->memory;
    if (!seam_define_retire(capture, tracked, false, error))
        return false;
    g_autoptr(SeamTable) next =
        seam_define_match(memory->source, found, !memory->dropped && is_same_object(memory->source, found));
    if (!seam_define(capture, tracked, next, true, error))
        return false;
    if (tracked->failure && !memory->shared)
        return true;
    memory->active = !tracked->failure;
    memory->dropped = false;
    g_clear_pointer(&memory->cursor, json_decref);
    bool inherits = memory->active && donor && can_inherit(tracked, donor);
    if (inherits && !seam_copies_inherit(capture, tracked, donor, error))
        return false;
    if (memory->active && !inherits)
        seam_tracked_want_first(capture, tracked);
    return !donor || seam_define_retire(capture, donor, false, error);
}

bool seam_reconcile_rename(SeamCapture *capture, SeamTracked *renamed, GError **error) {
    g_autoptr(SeamTable) table = seam_table_ref(renamed->memory->source);
    for (guint i = 0; i < capture->tables->len; i++) {
        SeamTracked *heir = capture->tables->pdata[i];
        const SeamTable *mirrored = heir->memory->shared;
        if (heir == renamed || !mirrored || mirrored->mode != SEAM_MODE_CDC || !seam_table_same_name(mirrored, table))
            continue;
        heir->touched = true;
        return seam_define_retire(capture, heir, false, error) &&
               (!plan_table(capture, heir, table) || take_up(capture, heir, table, renamed, error));
    }
    return true;
}

/* The table that has been followed under another name, brought up to date; or NULL. */
static bool find_donor(SeamCapture *capture, const SeamTable *found, SeamTracked **donor, GError **error) {
    const SeamTable *followed = found->origin ? seam_capture_find_origin(capture, found->origin) : NULL;
    g_autoptr(SeamTable) known = followed && !found->obstacle ? seam_table_ref(followed) : NULL;
    *donor = known ? seam_capture_tracked(capture, known->id) : NULL;
    return !known || capture->source->ops->log_reconcile(capture->log, known, found, error);
}

static bool follow_up(SeamCapture *capture, SeamTracked *tracked, const SeamTable *found, GError **error) {
    SeamTableMemory *memory = tracked->memory;
    bool logged = seam_tracked_followed(tracked) && tracked->plan.mode == SEAM_MODE_CDC;
    g_autoptr(SeamTable) known = seam_table_ref(memory->source);
    if (logged && !capture->source->ops->log_reconcile(capture->log, known, found, error))
        return false;
    if (!memory->active)
        return true;
    g_autoptr(SeamTable) next = logged ? seam_table_copy(memory->source) : seam_define_match(known, found, true);
    seam_table_take_name(next, found);
    return seam_define(capture, tracked, next, true, error);
}

static bool pair(SeamCapture *capture, SeamTracked *tracked, const SeamTable *found, GError **error) {
    SeamTableMemory *memory = tracked->memory;
    bool continues = memory->active && is_same_object(memory->source, found);
    tracked->estimated_rows = found->estimated_rows;
    tracked->estimated_bytes = found->estimated_bytes;
    if (memory->active && !continues && !seam_define_retire(capture, tracked, false, error))
        return false;
    if (!plan_table(capture, tracked, found))
        return !memory->active || seam_define_retire(capture, tracked, false, error);
    if (continues)
        return follow_up(capture, tracked, found, error);
    SeamTracked *donor;
    return find_donor(capture, found, &donor, error) && take_up(capture, tracked, found, donor, error);
}

static bool add_if_selected(SeamCapture *capture, const SeamTable *found, bool with_rules, GError **error) {
    g_auto(SeamTablePlan) plan = {0};
    seam_rules_plan(capture->setup->source, found, &plan, NULL);
    if (!plan.selected || plan.own_privacy != with_rules)
        return true;
    SeamTracked *tracked = seam_tracked_add(capture, seam_table_memory_new((int)capture->tables->len + 1, found));
    seam_tracked_changed(tracked);
    return pair(capture, tracked, found, error);
}

typedef struct {
    GHashTable *unclaimed; /* the listing's tables that no tracked one has yet; a set, by name */
    GHashTable *origins;   /* all of the listing's tables, by origin */
} Matching;

static guint hash_name(const void *table) {
    return g_str_hash(((const SeamTable *)table)->name);
}

static gboolean equal_names(const void *a, const void *b) {
    return seam_table_same_name(a, b);
}

static const SeamTable *claim(Matching *matching, const SeamTable *name) {
    void *found = NULL;
    g_hash_table_steal_extended(matching->unclaimed, name, &found, NULL);
    return found;
}

/* Where the tracked table has gone under a name that has no mirror yet. */
static const SeamTable *claim_renamed(Matching *matching, const SeamTableMemory *memory) {
    const SeamTable *source = memory->source;
    const SeamTable *found = source->origin ? g_hash_table_lookup(matching->origins, source->origin) : source;
    return found && memory->active ? claim(matching, found) : NULL;
}

/* DDL has passed since the listing, so it is trusted only for tables that the DDL left alone. */
static bool reconcile_untouched(SeamCapture *capture, const SeamTable *const *found, GError **error) {
    for (guint i = 0; i < capture->tables->len; i++) {
        SeamTracked *tracked = capture->tables->pdata[i];
        tracked->touched = tracked->touched || !found[i] || !is_same_object(tracked->memory->source, found[i]);
        if (!tracked->touched && tracked->memory->active && !pair(capture, tracked, found[i], error))
            return false;
    }
    return true;
}

static bool reconcile_all(SeamCapture *capture, Matching *matching, const SeamTable **found, GError **error) {
    guint known = capture->tables->len;
    /* Names come first, while a table that has taken another's is still followed under its old one. */
    for (guint i = 0; i < known; i++)
        if (found[i] && !pair(capture, capture->tables->pdata[i], found[i], error))
            return false;
    for (guint i = 0; i < known; i++) {
        SeamTracked *tracked = capture->tables->pdata[i];
        if (found[i])
            continue;
        found[i] = claim_renamed(matching, tracked->memory);
        if (found[i] && !pair(capture, tracked, found[i], error))
            return false;
        if (!found[i] && !tracked->memory->dropped) {
            tracked->listed = false;
            seam_tracked_fail(capture, tracked, NULL);
            if (!seam_define_retire(capture, tracked, true, error))
                return false;
        }
    }
    capture->first_tables = known == 0;
    /* Tables with rules of their own come first, so that their shadows can inherit. */
    for (int with_rules = 1; with_rules >= 0; with_rules--)
        for (guint i = 0; i < capture->survey.listing->len; i++) {
            const SeamTable *table = capture->survey.listing->pdata[i];
            if (g_hash_table_contains(matching->unclaimed, table) &&
                !add_if_selected(capture, table, with_rules, error))
                return false;
        }
    return true;
}

bool seam_reconcile(SeamCapture *capture, GError **error) {
    g_autoptr(GHashTable) unclaimed = g_hash_table_new(hash_name, equal_names);
    g_autoptr(GHashTable) origins = g_hash_table_new(g_str_hash, g_str_equal);
    Matching matching = {unclaimed, origins};
    for (guint i = 0; i < capture->survey.listing->len; i++) {
        SeamTable *table = capture->survey.listing->pdata[i];
        g_hash_table_add(unclaimed, table);
        if (table->origin)
            g_hash_table_insert(origins, table->origin, table);
    }
    g_autofree const SeamTable **found = g_new0(const SeamTable *, capture->tables->len + 1);
    for (guint i = 0; i < capture->tables->len; i++)
        found[i] = claim(&matching, mirrored_name(capture->tables->pdata[i]));

    capture->reconciling = true;
    bool ok = capture->survey.stale ? reconcile_untouched(capture, found, error)
                                    : reconcile_all(capture, &matching, found, error);
    capture->reconciling = capture->first_tables = false;
    return ok;
}
