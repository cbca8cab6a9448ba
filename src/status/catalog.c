#include "status/catalog.h"

#include <string.h>

#include "base/spelling.h"

static void known_table_free(void *data) {
    SeamKnownTable *table = data;
    g_free(table->name);
    json_decref(table->report);
    g_free(table);
}

static int compare_names(const void *a, const void *b) {
    return strcmp((*(SeamKnownTable *const *)a)->name, (*(SeamKnownTable *const *)b)->name);
}

GPtrArray *seam_catalog_list(const SeamConfig *config, SeamState *state, GError **error) {
    g_autoptr(GPtrArray) tables = g_ptr_array_new_with_free_func(known_table_free);
    for (guint i = 0; state && i < config->sources->len; i++) {
        const SeamSourceConfig *source = config->sources->pdata[i];
        g_autoptr(json_t) reports = seam_state_reports(state, source->endpoint.name, error);
        if (!reports)
            return NULL;
        for (size_t j = 0; j < json_array_size(reports); j++) {
            const json_t *entry = json_array_get(reports, j);
            json_t *report = json_object_get(entry, "report");
            const char *label = seam_json_string(report, "name");
            if (!label || seam_json_string(entry, "destination") || !seam_json_integer(entry, "table"))
                continue;
            SeamKnownTable table = {source, (int)seam_json_integer(entry, "table"),
                                    g_strconcat(source->endpoint.name, ".", label, NULL),
                                    seam_json_flag(report, "dropped"), json_incref(report)};
            g_ptr_array_add(tables, g_memdup2(&table, sizeof table));
        }
    }
    g_ptr_array_sort(tables, compare_names);
    return g_steal_pointer(&tables);
}

static bool has_full_name(const SeamKnownTable *table, const char *name) {
    return g_str_equal(table->name, name);
}

static bool has_label(const SeamKnownTable *table, const char *name) {
    return g_str_equal(seam_json_string(table->report, "name"), name);
}

/* The default schema may be spelled out. */
static bool has_qualified_name(const SeamKnownTable *table, const char *name) {
    const char *schema = seam_json_string(table->report, "default_schema");
    if (!schema)
        return false;
    g_autofree char *full =
        g_strjoin(".", table->source->endpoint.name, schema, seam_json_string(table->report, "name"), NULL);
    return g_str_equal(full, name) || g_str_equal(strchr(full, '.') + 1, name);
}

static GPtrArray *collect(const GPtrArray *tables, const char *name) {
    static bool (*const readings[])(const SeamKnownTable *, const char *) = {has_full_name, has_label,
                                                                             has_qualified_name};
    GPtrArray *found = g_ptr_array_new();
    for (size_t reading = 0; reading < G_N_ELEMENTS(readings); reading++)
        for (int dropped = 0; dropped <= 1 && found->len == 0; dropped++)
            for (guint i = 0; i < tables->len; i++) {
                SeamKnownTable *table = tables->pdata[i];
                if (table->dropped == dropped && readings[reading](table, name))
                    g_ptr_array_add(found, table);
            }
    return found;
}

bool seam_catalog_has(const GPtrArray *tables, const char *name) {
    g_autoptr(GPtrArray) found = collect(tables, name);
    return found->len > 0;
}

static GPtrArray *source_names(const SeamConfig *config) {
    GPtrArray *names = g_ptr_array_new();
    for (guint i = 0; i < config->sources->len; i++)
        g_ptr_array_add(names, ((SeamSourceConfig *)config->sources->pdata[i])->endpoint.name);
    return names;
}

static void fail_unknown(const SeamConfig *config, const GPtrArray *tables, const char *name, bool or_source,
                         GError **error) {
    g_autoptr(GPtrArray) names = or_source ? source_names(config) : g_ptr_array_new();
    for (guint i = 0; i < tables->len; i++)
        g_ptr_array_add(names, ((SeamKnownTable *)tables->pdata[i])->name);
    g_autofree char *hint = tables->len ? seam_spelling_hint(name, names)
                                        : g_strdup_printf("Tables are known once seam has run with the state folder "
                                                          "\"%s\": seam run",
                                                          config->state_dir);
    seam_fail(error, SEAM_ERROR_USAGE, hint, "unknown table%s \"%s\"", or_source ? " or source" : "", name);
}

GPtrArray *seam_catalog_find(const SeamConfig *config, const GPtrArray *tables, const char *name, GError **error) {
    g_autoptr(GPtrArray) found = collect(tables, name);
    if (found->len == 0) {
        fail_unknown(config, tables, name, false, error);
        return NULL;
    }
    const SeamKnownTable *first = found->pdata[0], *last = found->pdata[found->len - 1];
    if (first->source == last->source)
        return g_steal_pointer(&found);
    g_autofree char *hint = g_strdup_printf("Name the source too, as in \"%s\" or \"%s\".", first->name, last->name);
    seam_fail(error, SEAM_ERROR_USAGE, hint, "several sources have a table \"%s\"", name);
    return NULL;
}

GPtrArray *seam_catalog_select(const SeamConfig *config, const GPtrArray *tables, const char *name, GError **error) {
    const SeamSourceConfig *source = seam_config_find_source(config, name);
    if (!source && !seam_catalog_has(tables, name)) {
        fail_unknown(config, tables, name, true, error);
        return NULL;
    }
    if (!source)
        return seam_catalog_find(config, tables, name, error);
    GPtrArray *found = g_ptr_array_new();
    for (guint i = 0; i < tables->len; i++) {
        SeamKnownTable *table = tables->pdata[i];
        if (table->source == source && !table->dropped)
            g_ptr_array_add(found, table);
    }
    return found;
}

const SeamSourceConfig *seam_catalog_source(const SeamConfig *config, const char *name, GError **error) {
    const SeamSourceConfig *source = seam_config_find_source(config, name);
    if (source)
        return source;
    g_autoptr(GPtrArray) names = source_names(config);
    g_autofree char *hint = seam_spelling_hint(name, names);
    seam_fail(error, SEAM_ERROR_USAGE, hint, "unknown source \"%s\"", name);
    return NULL;
}
