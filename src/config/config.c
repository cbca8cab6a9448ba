#include "config/config.h"

#include <errno.h>
#include <stdio.h>

#include "base/log.h"
#include "config/rule.h"
#include "config/units.h"
#include "config/url.h"
#include "registry.h"

enum { LARGEST_FILE = 1 << 20, FEWEST_WORKERS = 2, MOST_WORKERS = 4 };

static void rule_free(void *data) {
    SeamRule *rule = data;
    seam_pattern_clear(&rule->pattern);
    seam_schedule_free(rule->schedule);
    seam_schedule_free(rule->full_sync);
    g_free(rule);
}

static void endpoint_free(void *data) {
    SeamEndpoint *endpoint = data;
    g_free(endpoint->name);
    g_free(endpoint->url);
    g_free(endpoint->folder);
    g_free(endpoint);
}

static void source_free(void *data) {
    SeamSourceConfig *source = data;
    g_ptr_array_unref(source->rules);
    seam_schedule_free(source->schedule);
    endpoint_free(&source->endpoint);
}

void seam_config_free(SeamConfig *config) {
    if (!config)
        return;
    g_ptr_array_unref(config->sources);
    g_ptr_array_unref(config->destinations);
    seam_document_free(config->document);
    g_clear_pointer(&config->broker, endpoint_free);
    g_free(config->state_dir);
    g_free(config->hash_key);
    g_free(config);
}

static bool read_schedule(const SeamConfig *config, const json_t *entry, const char *key, SeamSchedule **schedule,
                          GError **error) {
    const json_t *value = json_object_get(entry, key);
    *schedule = value ? seam_schedule_parse(json_string_value(value), error) : NULL;
    return !value || *schedule || seam_document_blame(config->document, value, error);
}

static bool read_amount(const SeamConfig *config, const char *key, bool (*parse)(const char *, int64_t *, GError **),
                        int64_t *amount, GError **error) {
    const json_t *value = json_object_get(json_object_get(config->document->root, "stream"), key);
    return parse(json_string_value(value), amount, error) || seam_document_blame(config->document, value, error);
}

static bool read_rule(const SeamConfig *config, SeamRule *rule, GError **error) {
    seam_pattern_parse(&rule->pattern, rule->key);
    const json_t *hash = json_object_get(rule->settings, "hash");
    if (json_array_size(hash) > 0 && !config->hash_key) {
        seam_fail(error, SEAM_ERROR_USAGE,
                  "Add hash_key: ${SEAM_HASH_KEY} at the top of the file, and set that variable to a long random text.",
                  "\"hash\" needs a \"hash_key\"");
        return seam_document_blame(config->document, hash, error);
    }
    return read_schedule(config, rule->settings, "schedule", &rule->schedule, error) &&
           read_schedule(config, rule->settings, "full_sync", &rule->full_sync, error);
}

static int compare_rules(const void *a, const void *b) {
    int64_t first = seam_pattern_rank(&(*(SeamRule *const *)a)->pattern);
    int64_t second = seam_pattern_rank(&(*(SeamRule *const *)b)->pattern);
    return (first > second) - (first < second);
}

static bool read_rules(const SeamConfig *config, SeamSourceConfig *source, GError **error) {
    json_t *tables = json_object_get(source->endpoint.options, "tables"), *settings = NULL;
    const char *key = NULL;
    bool selects = !tables;
    json_object_foreach (tables, key, settings) {
        SeamRule *rule = g_memdup2(&(SeamRule){key, settings}, sizeof *rule);
        g_ptr_array_add(source->rules, rule);
        if (!read_rule(config, rule, error))
            return false;
        selects = selects || !seam_json_flag(settings, "skip");
    }
    g_ptr_array_sort(source->rules, compare_rules); /* stable, so of equals the later wins */
    if (selects)
        return true;
    seam_fail(error, SEAM_ERROR_USAGE, "Add \"*\": {} to sync all other tables.",
              "\"tables\" only skips, so it selects no table");
    return seam_document_blame(config->document, tables, error);
}

static bool read_endpoint(const SeamConfig *config, SeamEndpoint *endpoint, bool is_source, GError **error) {
    const json_t *url = json_object_get(endpoint->options, "url");
    endpoint->url = seam_url_accept(json_string_value(url), error);
    bool known = endpoint->url && (is_source ? seam_registry_source(endpoint->url, error) != NULL
                                             : seam_registry_sink(endpoint->url, error) != NULL);
    return known || seam_document_blame(config->document, url, error);
}

static bool read_broker(SeamConfig *config, const char *folder, GError **error) {
    json_t *stream = json_object_get(config->document->root, "stream");
    const json_t *url = json_object_get(stream, "url");
    if (!url)
        return true;
    config->broker = g_new(SeamEndpoint, 1);
    *config->broker = (SeamEndpoint){g_strdup(seam_json_string(stream, "prefix")),
                                     seam_url_accept(json_string_value(url), error), g_strdup(folder), stream};
    return (config->broker->url && seam_registry_broker(config->broker->url, error)) ||
           seam_document_blame(config->document, url, error);
}

static bool read_partitions(const SeamConfig *config, SeamSourceConfig *source, GError **error) {
    const json_t *value = json_object_get(source->endpoint.options, "partitions");
    source->partitions = MAX((int)json_integer_value(value), 1);
    if (source->partitions == 1 || config->broker)
        return true;
    seam_fail(error, SEAM_ERROR_USAGE, "Remove it, or give the stream a \"url\" as docs/scaling-out.md shows.",
              "\"partitions\" needs a stream that several machines can read");
    return seam_document_blame(config->document, value, error);
}

/* A setting that the destination would ignore is a mistake. */
static bool check_settings(const SeamConfig *config, const SeamEndpoint *destination, GError **error) {
    const SeamSinkOps *ops = seam_registry_sink(destination->url, NULL);
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (destination->options, key, value)
        if (!g_str_equal(key, "url") && !(ops->settings && g_strv_contains(ops->settings, key))) {
            seam_fail(error, SEAM_ERROR_USAGE, "Remove it.", "a %s destination has no setting \"%s\"", ops->name, key);
            return seam_document_blame(config->document, value, error);
        }
    return true;
}

static bool read_endpoints(SeamConfig *config, const char *folder, GError **error) {
    const char *name = NULL;
    json_t *entry = NULL;
    json_object_foreach (json_object_get(config->document->root, "sources"), name, entry) {
        SeamSourceConfig *source = g_new0(SeamSourceConfig, 1);
        g_ptr_array_add(config->sources, source);
        source->endpoint = (SeamEndpoint){g_strdup(name), NULL, g_strdup(folder), entry};
        source->rules = g_ptr_array_new_with_free_func(rule_free);
        source->document = config->document;
        source->copy_workers = (int)seam_json_integer(entry, "copy_workers");
        if (!source->copy_workers)
            source->copy_workers = CLAMP((int)g_get_num_processors(), FEWEST_WORKERS, MOST_WORKERS);
        if (!read_schedule(config, entry, "schedule", &source->schedule, error) || !read_rules(config, source, error) ||
            !read_partitions(config, source, error) || !read_endpoint(config, &source->endpoint, true, error))
            return false;
    }
    json_object_foreach (json_object_get(config->document->root, "destinations"), name, entry) {
        SeamEndpoint *destination = g_new(SeamEndpoint, 1);
        g_ptr_array_add(config->destinations, destination);
        *destination = (SeamEndpoint){g_strdup(name), NULL, g_strdup(folder), entry};
        if (!read_endpoint(config, destination, false, error) || !check_settings(config, destination, error))
            return false;
    }
    return true;
}

SeamConfig *seam_config_parse(const char *path, const char *text, size_t size, GError **error) {
    SeamDocument *document = seam_document_parse(path, text, size, error);
    if (!document)
        return NULL;
    g_autofree char *absolute = g_canonicalize_filename(path, NULL);
    g_autofree char *folder = g_path_get_dirname(absolute);
    g_autoptr(SeamConfig) config = g_new0(SeamConfig, 1);
    config->document = document;
    config->sources = g_ptr_array_new_with_free_func(source_free);
    config->destinations = g_ptr_array_new_with_free_func(endpoint_free);
    config->state_dir = g_canonicalize_filename(seam_json_string(document->root, "state_dir"), folder);
    config->hash_key = g_strdup(seam_json_string(document->root, "hash_key"));
    seam_secret_add(config->hash_key);
    bool read = read_amount(config, "retention", seam_duration_parse, &config->retention_seconds, error) &&
                read_amount(config, "max_size", seam_size_parse, &config->max_size, error) &&
                read_broker(config, folder, error) && read_endpoints(config, folder, error);
    return read ? g_steal_pointer(&config) : NULL;
}

SeamConfig *seam_config_load(const char *path, GError **error) {
    g_autofree char *text = g_malloc(LARGEST_FILE + 1);
    FILE *file = fopen(path, "re");
    size_t size = file ? fread(text, 1, LARGEST_FILE + 1, file) : 0;
    int reason = !file || ferror(file) ? errno : 0;
    if (file)
        (void)fclose(file);
    if (reason)
        seam_fail(error, SEAM_ERROR_USAGE,
                  "Name the file with -c FILE, give --from URL --to URL instead, or write it with: seam init",
                  "could not read \"%s\": %s", path, g_strerror(reason));
    else if (size > LARGEST_FILE)
        seam_fail(error, SEAM_ERROR_USAGE, "Use patterns such as \"sales.*\" in place of long lists.",
                  "\"%s\" is larger than 1 MiB", path);
    else
        return seam_config_parse(path, text, size, error);
    return NULL;
}

/* The entry for a URL from the command line, which the shell has expanded already. */
static json_t *entry_for(const char *name, const char *url) {
    g_autoptr(GString) literal = g_string_new(url);
    g_string_replace(literal, "${", "$${", 0);
    return json_pack("{s:{s:s}}", name, "url", literal->str);
}

SeamConfig *seam_config_from_urls(const char *from, const char *to, GError **error) {
    g_autofree char *source_url = seam_url_accept(from, error);
    g_autofree char *sink_url = source_url ? seam_url_accept(to, error) : NULL;
    const SeamSourceOps *source = sink_url ? seam_registry_source(source_url, error) : NULL;
    const SeamSinkOps *sink = source ? seam_registry_sink(sink_url, error) : NULL;
    if (!sink)
        return NULL;
    g_autoptr(json_t) root = json_pack("{s:o, s:o}", "sources", entry_for(source->name, source_url), "destinations",
                                       entry_for(sink->name, sink_url));
    if (!root) {
        seam_fail(error, SEAM_ERROR_USAGE, "Percent-encode its other bytes.", "a URL is not UTF-8");
        return NULL;
    }
    g_autofree char *text = json_dumps(root, 0); /* JSON is YAML, so the same defaults apply */
    return seam_config_parse("command line", text, strlen(text), error);
}

/* A source starts with its endpoint. */
static const void *find_endpoint(const GPtrArray *endpoints, const char *name) {
    for (guint i = 0; i < endpoints->len; i++)
        if (g_str_equal(((const SeamEndpoint *)endpoints->pdata[i])->name, name))
            return endpoints->pdata[i];
    return NULL;
}

const SeamSourceConfig *seam_config_find_source(const SeamConfig *config, const char *name) {
    return find_endpoint(config->sources, name);
}

const SeamEndpoint *seam_config_find_destination(const SeamConfig *config, const char *name) {
    return find_endpoint(config->destinations, name);
}

char *seam_config_stream_folder(const SeamConfig *config, const char *source) {
    return g_build_filename(config->state_dir, "stream", source, NULL);
}
