/* Checks the names in the rules against what a source holds. `seen` maps each entry's key to the columns found. */
#include "base/spelling.h"
#include "config/rule.h"
#include "config/rules.h"

typedef struct {
    const SeamSourceConfig *source;
    const SeamRule *rule;
    const GPtrArray *tables;
    GPtrArray *matched; /* those that the rule matches */
    GPtrArray *warnings;
} Check;

G_GNUC_PRINTF(3, 4) static void warn(const Check *check, const json_t *value, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *place = seam_document_place(check->source->document, value);
    g_ptr_array_add(check->warnings, g_strdup_printf("%s: %s", place, message));
}

static bool fail_table(const Check *check, GError **error) {
    g_autoptr(GPtrArray) keys = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < check->tables->len; i++)
        g_ptr_array_add(keys, seam_pattern_for(check->tables->pdata[i]));
    g_autofree char *hint = seam_spelling_hint(check->rule->key, keys);
    seam_fail(error, SEAM_ERROR_USAGE, hint ? hint : "It shows no tables at all: check the URL and the user's grants.",
              "source \"%s\" has no table \"%s\"", check->source->endpoint.name, check->rule->key);
    return seam_document_blame(check->source->document, check->rule->settings, error);
}

static bool fail_column(const Check *check, const json_t *value, GError **error) {
    if (check->matched->len == 0)
        return fail_table(check, error);
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    g_autoptr(GHashTable) distinct = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < check->matched->len; i++) {
        const SeamTable *table = check->matched->pdata[i];
        for (int column = 0; column < table->column_count; column++)
            if (g_hash_table_add(distinct, table->columns[column].name))
                g_ptr_array_add(names, table->columns[column].name);
    }
    g_autofree char *hint = seam_spelling_hint(json_string_value(value), names);
    seam_fail(error, SEAM_ERROR_USAGE, hint,
              seam_pattern_is_exact(&check->rule->pattern) ? "table \"%s\" has no column \"%s\""
                                                           : "no table that matches \"%s\" has a column \"%s\"",
              check->rule->key, json_string_value(value));
    return seam_document_blame(check->source->document, value, error);
}

static bool check_column(const Check *check, const json_t *value, json_t *seen, GError **error) {
    const char *name = json_string_value(value);
    for (guint i = 0; i < check->matched->len; i++)
        if (seam_table_find_name(check->matched->pdata[i], name) >= 0) {
            json_object_set_new(seen, name, json_true());
            return true;
        }
    if (!json_object_get(seen, name))
        return fail_column(check, value, error);
    if (check->matched->len > 0)
        warn(check, value, "\"%s\" no longer has a column \"%s\"", check->rule->key, name);
    return true;
}

static bool check_columns(const Check *check, json_t *seen, GError **error) {
    static const char *const lists[] = {"block", "hash"};
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
        const json_t *list = json_object_get(check->rule->settings, lists[i]);
        for (size_t j = 0; j < json_array_size(list); j++)
            if (!check_column(check, json_array_get(list, j), seen, error))
                return false;
    }
    const json_t *cursor = json_object_get(check->rule->settings, "cursor");
    return !cursor || check_column(check, cursor, seen, error);
}

/* Settings that were written for one table, and do nothing for it, are likely a mistake. */
static void check_effect(const Check *check) {
    const SeamRule *rule = check->rule;
    g_auto(SeamTablePlan) plan = {0};
    if (!seam_rules_plan(check->source, check->matched->pdata[0], &plan, NULL))
        return;
    if (!plan.selected) {
        if (!json_object_get(rule->settings, "skip"))
            warn(check, rule->settings, "\"%s\" is skipped by a wider entry; add skip: false to sync it", rule->key);
        return;
    }
    const struct {
        const char *setting;
        bool used;
    } effects[] = {{"cursor", plan.cursor},
                   {"capture_deletes", plan.cursor},
                   {"full_sync", plan.full_sync},
                   {"schedule", plan.mode != SEAM_MODE_CDC}};
    for (size_t i = 0; i < G_N_ELEMENTS(effects); i++)
        if (!effects[i].used && json_object_get(rule->settings, effects[i].setting))
            warn(check, rule->settings, "%s has no effect on \"%s\", whose mode is %s", effects[i].setting, rule->key,
                 seam_mode_name(plan.mode));
}

static bool check_rule(const Check *check, json_t *seen, GError **error) {
    const SeamRule *rule = check->rule;
    bool exact = seam_pattern_is_exact(&rule->pattern);
    if (check->matched->len > 0) {
        if (!json_object_get(seen, rule->key))
            json_object_set_new(seen, rule->key, json_object());
        if (exact)
            check_effect(check);
    } else if (!exact) {
        warn(check, rule->settings, "no table matches \"%s\"", rule->key);
    } else if (json_object_get(seen, rule->key)) {
        warn(check, rule->settings, "table \"%s\" no longer exists", rule->key);
    } else {
        return fail_table(check, error);
    }
    return check_columns(check, json_object_get(seen, rule->key), error);
}

bool seam_rules_check_names(const SeamSourceConfig *source, const GPtrArray *tables, json_t *seen, GPtrArray *warnings,
                            GError **error) {
    for (guint i = 0; i < source->rules->len; i++) {
        g_autoptr(GPtrArray) matched = g_ptr_array_new();
        Check check = {source, source->rules->pdata[i], tables, matched, warnings};
        for (guint j = 0; j < tables->len; j++)
            if (seam_pattern_matches(&check.rule->pattern, tables->pdata[j]))
                g_ptr_array_add(matched, tables->pdata[j]);
        if (!check_rule(&check, seen, error))
            return false;
    }
    return true;
}
