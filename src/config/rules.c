#include "config/rules.h"

#include "base/format.h"
#include "config/rule.h"

static const int64_t largest_fallback = 1000000000;

static bool contains(GPtrArray *names, const char *name) {
    return g_ptr_array_find_with_equal_func(names, name, g_str_equal, NULL);
}

static void add_name(GPtrArray *names, const char *name) {
    if (!contains(names, name))
        g_ptr_array_add(names, (void *)name);
}

/* A table without the very name may have it in another case, which is no less private. */
static void add_columns(GPtrArray *names, const json_t *list, const SeamTable *table) {
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *name = json_string_value(json_array_get(list, i));
        add_name(names, name);
        if (seam_table_find_name(table, name) >= 0)
            continue;
        for (int column = 0; column < table->column_count; column++)
            if (g_ascii_strcasecmp(table->columns[column].name, name) == 0)
                add_name(names, g_intern_string(table->columns[column].name));
    }
}

/* Fills in what adds up or is parsed already, and returns the winning value of every setting. */
static json_t *gather(const SeamSourceConfig *source, const SeamTable *table, SeamTablePlan *plan) {
    json_t *settings = json_object();
    for (guint i = 0; i < source->rules->len; i++) {
        const SeamRule *rule = source->rules->pdata[i];
        if (!seam_pattern_matches(&rule->pattern, table))
            continue;
        plan->selected = true;
        plan->own_privacy = plan->own_privacy ||
                            (seam_pattern_is_exact(&rule->pattern) &&
                             (json_object_get(rule->settings, "hash") || json_object_get(rule->settings, "block")));
        json_object_update(settings, rule->settings);
        add_columns(plan->hash, json_object_get(rule->settings, "hash"), table);
        add_columns(plan->block, json_object_get(rule->settings, "block"), table);
        plan->schedule = rule->schedule ? rule->schedule : plan->schedule;
        plan->full_sync = rule->full_sync ? rule->full_sync : plan->full_sync;
    }
    for (guint i = plan->hash->len; i-- > 0;)
        if (contains(plan->block, plan->hash->pdata[i]))
            g_ptr_array_remove_index(plan->hash, i);
    return settings;
}

static bool check_log(const SeamTable *table, const SeamTablePlan *plan, GError **error) {
    bool too_large = plan->fell_back && table->estimated_bytes > largest_fallback;
    if (!too_large && !(plan->mode == SEAM_MODE_CDC && table->obstacle))
        return true;
    g_autofree char *hint =
        g_strdup_printf("Give it mode: merge or mode: append with a cursor, mode: full, or skip: true.%s%s",
                        table->remedy ? " Or let the log follow it:\n" : "", table->remedy ? table->remedy : "");
    if (too_large)
        return seam_fail(error, SEAM_ERROR_PERMANENT, hint,
                         "is too large (%s) to be copied on a schedule unasked, and the log cannot follow it: %s",
                         seam_format_bytes(table->estimated_bytes).text, table->obstacle);
    return seam_fail(error, SEAM_ERROR_USAGE, hint, "has mode: cdc, but the log cannot follow it: %s", table->obstacle);
}

static bool check_key(const SeamTable *table, const SeamTablePlan *plan, GError **error) {
    for (int i = 0; i < table->key_count; i++)
        if (contains(plan->block, table->columns[table->key[i]].name))
            return seam_fail(error, SEAM_ERROR_USAGE, "Put it under hash instead: hashed keys still tell rows apart.",
                             "has \"%s\" in its key, so that column cannot be blocked",
                             table->columns[table->key[i]].name);
    if (table->key_count > 0)
        return true;
    if (plan->mode == SEAM_MODE_MERGE)
        return seam_fail(error, SEAM_ERROR_USAGE, "Add a primary key, or give it mode: append or mode: full.",
                         "has no key, which mode: merge needs");
    if (!plan->history && !plan->capture_deletes)
        return true;
    const char *setting = plan->history ? "history" : "capture_deletes";
    g_autofree char *hint = g_strdup_printf("Add a primary key, or give this table %s: false.", setting);
    return seam_fail(error, SEAM_ERROR_USAGE, hint, "has no key, which %s needs", setting);
}

static bool check_cursor(const SeamTable *table, const SeamTablePlan *plan, GError **error) {
    static const char hint[] = "Set cursor to a column that rises when a row is written, or give it mode: full.";
    if (!plan->cursor)
        return seam_fail(error, SEAM_ERROR_USAGE, hint, "has mode: %s, which needs a cursor",
                         seam_mode_name(plan->mode));
    if (seam_table_find_name(table, plan->cursor) < 0)
        return seam_fail(error, SEAM_ERROR_USAGE, hint, "has no column \"%s\" to use as its cursor", plan->cursor);
    if (contains(plan->hash, plan->cursor) || contains(plan->block, plan->cursor))
        return seam_fail(error, SEAM_ERROR_USAGE, hint, "cannot use the hashed or blocked column \"%s\" as its cursor",
                         plan->cursor);
    return true;
}

bool seam_rules_plan(const SeamSourceConfig *source, const SeamTable *table, SeamTablePlan *plan, GError **error) {
    *plan = (SeamTablePlan){.selected = source->rules->len == 0,
                            .mode = table->obstacle ? SEAM_MODE_FULL : SEAM_MODE_CDC,
                            .schedule = source->schedule,
                            .hash = g_ptr_array_new(),
                            .block = g_ptr_array_new()};
    g_autoptr(json_t) settings = gather(source, table, plan);
    const char *mode = seam_json_string(settings, "mode");
    if (mode)
        seam_mode_from_name(mode, &plan->mode);
    bool incremental = plan->mode == SEAM_MODE_MERGE || plan->mode == SEAM_MODE_APPEND;
    const json_t *protect = json_object_get(settings, "protected");
    plan->selected = plan->selected && !seam_json_flag(settings, "skip");
    plan->fell_back = !mode && table->obstacle;
    plan->history = seam_json_flag(settings, "history");
    plan->protect = protect ? json_is_true(protect) : plan->mode == SEAM_MODE_CDC;
    plan->capture_deletes = incremental && seam_json_flag(settings, "capture_deletes");
    plan->cursor = incremental ? seam_json_string(settings, "cursor") : NULL;
    plan->full_sync = plan->mode == SEAM_MODE_MERGE ? plan->full_sync : NULL;

    if (!plan->selected || (check_log(table, plan, error) && check_key(table, plan, error) &&
                            (!incremental || check_cursor(table, plan, error))))
        return true;
    g_autofree char *label = seam_table_label(table);
    g_prefix_error(error, "table \"%s\" ", label);
    return false;
}

void seam_table_plan_clear(SeamTablePlan *plan) {
    g_clear_pointer(&plan->hash, g_ptr_array_unref);
    g_clear_pointer(&plan->block, g_ptr_array_unref);
}

static bool listed_anywhere(const SeamSourceConfig *source, const char *setting, const char *column) {
    for (guint i = 0; i < source->rules->len; i++) {
        const json_t *list = json_object_get(((const SeamRule *)source->rules->pdata[i])->settings, setting);
        for (size_t j = 0; j < json_array_size(list); j++)
            if (g_ascii_strcasecmp(json_string_value(json_array_get(list, j)), column) == 0)
                return true;
    }
    return false;
}

bool seam_rules_block_anywhere(const SeamSourceConfig *source, const char *column) {
    return listed_anywhere(source, "block", column);
}

bool seam_rules_hash_anywhere(const SeamSourceConfig *source, const char *column) {
    return listed_anywhere(source, "hash", column);
}
