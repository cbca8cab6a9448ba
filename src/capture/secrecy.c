/* Decides which columns are private. A rule sticks to its column's id, so renaming the column does not shed it. */
#include "base/log.h"
#include "capture/engine.h"

static json_t *entry_of(const json_t *private_columns, int column) {
    char id[16];
    g_snprintf(id, sizeof id, "%d", column);
    return json_object_get(private_columns, id);
}

/* Takes `entry`. */
static void set_entry(json_t *private_columns, int column, json_t *entry) {
    char id[16];
    g_snprintf(id, sizeof id, "%d", column);
    json_object_set_new(private_columns, id, entry);
}

static json_t *entry_new(const char *rule, const char *name, bool inherited) {
    return json_pack("{s:s, s:s, s:b}", "rule", rule, "name", name, "inherited", inherited);
}

const char *seam_secrecy_rule(const json_t *private_columns, int column) {
    return seam_json_string(entry_of(private_columns, column), "rule");
}

static const char *planned_rule(const SeamTablePlan *plan, const char *name) {
    if (g_ptr_array_find_with_equal_func(plan->block, name, g_str_equal, NULL))
        return "block";
    return g_ptr_array_find_with_equal_func(plan->hash, name, g_str_equal, NULL) ? "hash" : NULL;
}

static const char *rule_anywhere(const SeamCapture *capture, const char *name) {
    if (seam_rules_block_anywhere(capture->setup->source, name))
        return "block";
    return seam_rules_hash_anywhere(capture->setup->source, name) ? "hash" : NULL;
}

/* The name that the configuration knows a column by, if another table has a private one that is now called `name`. */
static const char *configured_name(const SeamCapture *capture, const char *name) {
    for (guint i = 0; i < capture->tables->len; i++) {
        const SeamTableMemory *other = ((const SeamTracked *)capture->tables->pdata[i])->memory;
        int index = json_object_size(other->private_columns) ? seam_table_find_name(other->source, name) : -1;
        const json_t *entry = index < 0 ? NULL : entry_of(other->private_columns, other->source->columns[index].id);
        if (entry)
            return seam_json_string(entry, "name");
    }
    return name;
}

static bool resembles(const SeamTable *table, const SeamTable *model) {
    for (int i = 0; i < model->column_count; i++)
        if (seam_table_find_name(table, model->columns[i].name) < 0)
            return strstr(table->name, model->name) != NULL;
    return true;
}

/* The user wrote the rules with the first tables in view, so among those only an evident copy inherits them. */
static bool copies_a_private_table(const SeamCapture *capture, const SeamTable *table, const char *column) {
    for (guint i = 0; i < capture->survey.listing->len; i++) {
        const SeamTable *model = capture->survey.listing->pdata[i];
        if (seam_table_find_name(model, column) < 0 || !resembles(table, model))
            continue;
        g_auto(SeamTablePlan) plan = {0};
        seam_rules_plan(capture->setup->source, model, &plan, NULL);
        if (planned_rule(&plan, column))
            return true;
    }
    return false;
}

/* Of the two, the one that hides more. */
static const json_t *stricter(const json_t *entry, const json_t *other) {
    return other && (!entry || g_str_equal(seam_json_string(other, "rule"), "block")) ? other : entry;
}

/* The entry of a private column that `next` no longer has: it may live on under another name. */
static const json_t *vanished_entry(const SeamTableMemory *memory, const SeamTable *next, bool by_name) {
    const json_t *found = NULL;
    for (int i = 0; i < memory->source->column_count; i++) {
        const SeamColumn *column = &memory->source->columns[i];
        if ((by_name ? seam_table_find_name(next, column->name) : seam_table_find_id(next, column->id)) < 0)
            found = stricter(found, entry_of(memory->private_columns, column->id));
    }
    return found;
}

/* Migration tools name it after the table, with an underscore first. Any other must also have its public columns. */
static bool is_shadow_of(const SeamTable *table, const SeamTableMemory *model) {
    if (table->id == model->id || !strstr(table->name, model->source->name))
        return false;
    for (int i = 0; *table->name != '_' && i < model->source->column_count; i++) {
        const SeamColumn *column = &model->source->columns[i];
        if (!entry_of(model->private_columns, column->id) && seam_table_find_name(table, column->name) < 0)
            return false;
    }
    return true;
}

/* A shadow table is altered before seam first sees it, so a column that is new there may be a private one renamed. */
static const json_t *renamed_in_shadow(const SeamCapture *capture, const SeamTable *table, const char *column) {
    const json_t *found = NULL;
    for (guint i = 0; i < capture->tables->len; i++) {
        const SeamTableMemory *model = ((const SeamTracked *)capture->tables->pdata[i])->memory;
        if (json_object_size(model->private_columns) && is_shadow_of(table, model) &&
            seam_table_find_name(model->source, column) < 0)
            found = stricter(found, vanished_entry(model, table, true));
    }
    return found;
}

void seam_secrecy_inherit(SeamCapture *capture, SeamTracked *tracked, const SeamTable *table) {
    for (int i = 0; i < table->column_count && !tracked->plan.own_privacy; i++) {
        const SeamColumn *column = &table->columns[i];
        const json_t *renamed = renamed_in_shadow(capture, table, column->name);
        const char *name = renamed ? seam_json_string(renamed, "name") : configured_name(capture, column->name);
        const char *rule = rule_anywhere(capture, name);
        if (!rule || planned_rule(&tracked->plan, column->name) ||
            (capture->first_tables && !renamed && !copies_a_private_table(capture, table, name)))
            continue;
        g_autofree char *title = seam_tracked_title(capture, tracked);
        seam_log_info("%s: column \"%s\" inherits the rule \"%s\" of column \"%s\"", title, column->name, rule, name);
        set_entry(tracked->memory->private_columns, column->id, entry_new(rule, name, true));
    }
}

/* The entry as the configuration now has it, or NULL if the user has lifted the rule. */
static json_t *renewed_entry(const SeamCapture *capture, const SeamTracked *tracked, const json_t *entry,
                             bool table_renamed) {
    const char *name = seam_json_string(entry, "name");
    bool inherited = table_renamed || seam_json_flag(entry, "inherited");
    const char *rule =
        inherited && !tracked->plan.own_privacy ? rule_anywhere(capture, name) : planned_rule(&tracked->plan, name);
    return rule ? entry_new(rule, name, inherited) : NULL;
}

void seam_secrecy_update(SeamCapture *capture, SeamTracked *tracked, const SeamTable *next) {
    SeamTableMemory *memory = tracked->memory;
    bool table_renamed = memory->shared && !seam_table_same_name(memory->shared, next);
    const json_t *vanished = vanished_entry(memory, next, false);
    json_t *updated = json_object();
    for (int i = 0; i < next->column_count; i++) {
        const SeamColumn *column = &next->columns[i];
        const json_t *old = entry_of(memory->private_columns, column->id);
        if (!old && seam_table_find_id(memory->source, column->id) < 0)
            old = vanished;
        g_autoptr(json_t) entry = old ? renewed_entry(capture, tracked, old, table_renamed) : NULL;
        const char *rule = planned_rule(&tracked->plan, column->name);
        if (rule && (!entry || g_str_equal(rule, "block")))
            set_entry(updated, column->id, entry_new(rule, column->name, false));
        else if (entry)
            set_entry(updated, column->id, json_incref(entry));
    }
    json_decref(memory->private_columns);
    memory->private_columns = updated;
}

void seam_secrecy_move(json_t *private_columns, int from, int to) {
    json_t *entry = entry_of(private_columns, from);
    if (entry)
        set_entry(private_columns, to, json_incref(entry));
}
