#include "base/log.h"
#include "audit/life.h"
#include "capture/memory.h"
#include "capture/privacy.h"
#include "cli/command.h"
#include "model/text.h"
#include "registry.h"
#include "status/catalog.h"

enum { SINK_MEMORY = 1024 * 1024 };

static gboolean from_stream, json;

static bool fail_key_count(const SeamTable *table, const char *name, GError **error) {
    if (table->key_count == 0)
        return seam_fail(error, SEAM_ERROR_USAGE, "`seam tail` shows the rows of any table.", "table \"%s\" has no key",
                         name);
    g_autoptr(GString) hint = g_string_new("Give one value for each of: ");
    for (int i = 0; i < table->key_count; i++)
        g_string_append_printf(hint, "%s%s", i ? ", " : "", table->columns[table->key[i]].name);
    return seam_fail(error, SEAM_ERROR_USAGE, hint->str, "the key of \"%s\" has %d %s", name, table->key_count,
                     table->key_count == 1 ? "column" : "columns");
}

static bool looks_hashed(const char *text) {
    return strlen(text) == SEAM_HASH_LENGTH && strspn(text, "0123456789abcdef") == SEAM_HASH_LENGTH;
}

/* The key as destinations hold it. With `take_hashes`, what looks like a hash is not hashed again. */
static char **public_key(const SeamInvocation *call, const SeamTableMemory *memory, bool take_hashes, GError **error) {
    const SeamTable *table = memory->shared;
    g_auto(GStrv) key = g_new0(char *, table->key_count + 1);
    for (int i = 0; i < table->key_count; i++) {
        const char *text = call->arguments[i + 1];
        const SeamColumn *column = &table->columns[table->key[i]];
        const SeamColumn *original = &memory->source->columns[seam_table_find_id(memory->source, column->id)];
        g_auto(SeamArena) arena = {0};
        SeamValue value;
        bool parses = seam_value_parse(original, seam_bytes_of(text), &arena, &value);
        if (column->hashed && looks_hashed(text) && (take_hashes || !parses)) {
            key[i] = g_strdup(text);
        } else if (!parses) {
            seam_fail(error, SEAM_ERROR_USAGE, "Write it as `seam tail` shows it, without the quotes.",
                      "the value for column \"%s\" is not a valid %s", column->name, seam_type_name(original->type));
            return NULL;
        } else if (column->hashed && call->config->hash_key) {
            g_autoptr(SeamHasher) hasher = seam_hasher_new(call->config->hash_key);
            key[i] = seam_hasher_text(hasher, original, text);
        } else {
            key[i] = seam_value_text(original, &value);
        }
    }
    return g_steal_pointer(&key);
}

static bool tell_from_history(const SeamInvocation *call, const char *source, const SeamEndpoint *destination,
                              SeamLife *life, GError **error) {
    const SeamSinkOps *ops = seam_registry_sink(destination->url, error);
    if (!ops || !ops->read)
        return ops != NULL;
    SeamSinkSetup setup = {destination, source, call->config->hash_key, SINK_MEMORY};
    g_autoptr(SeamSink) sink = ops->open(&setup, error);
    return sink && seam_life_from_history(life, sink, error);
}

static bool tell(const SeamInvocation *call, const char *source, SeamWalk *walk, SeamLife *life, GError **error) {
    const GPtrArray *destinations = call->config->destinations;
    for (guint i = 0; life->table->history && !from_stream && !life->versions && i < destinations->len; i++) {
        const SeamEndpoint *destination = destinations->pdata[i];
        g_autoptr(GError) failure = NULL;
        if (tell_from_history(call, source, destination, life, &failure))
            continue;
        if (life->versions) {
            g_propagate_error(error, g_steal_pointer(&failure));
            return false;
        }
        seam_log_warning("could not read the history in \"%s\": %s", destination->name, failure->message);
    }
    return life->versions || seam_life_from_stream(life, walk, error);
}

static bool log_row(const SeamInvocation *call, const SeamKnownTable *known, GError **error) {
    const char *source = known->source->endpoint.name;
    g_autoptr(SeamWalk) walk = seam_walk_new(call->config, source, error);
    g_autoptr(GPtrArray) tables = walk ? seam_memory_tables(seam_walk_summary(walk), error) : NULL;
    if (!tables)
        return false;
    const SeamTableMemory *memory = seam_memory_find(tables, known->id);
    if (!memory || !memory->shared)
        return seam_fail(error, SEAM_ERROR_PERMANENT, "`seam status` says why.", "table \"%s\" has not been synced",
                         known->name);
    if (memory->shared->key_count != call->argument_count - 1)
        return fail_key_count(memory->shared, known->name, error);
    g_auto(GStrv) as_clear = public_key(call, memory, false, error);
    g_auto(GStrv) as_hashed = as_clear ? public_key(call, memory, true, error) : NULL;
    SeamLife life = {memory->shared, as_hashed, json};
    if (!as_hashed || !tell(call, source, walk, &life, error))
        return false;
    life.key = as_clear;
    if (!life.versions && !g_strv_equal((const char *const *)as_clear, (const char *const *)as_hashed) &&
        !tell(call, source, walk, &life, error))
        return false;
    if (!life.versions)
        seam_log_info("no version of that row is in %s",
                      memory->shared->history ? "the history or the retained stream" : "the retained stream");
    return true;
}

static bool run_log(SeamInvocation *call, GError **error) {
    g_autoptr(GPtrArray) tables = seam_catalog_list(call->config, call->state, error);
    g_autoptr(GPtrArray) found = tables ? seam_catalog_find(call->config, tables, call->arguments[0], error) : NULL;
    return found && log_row(call, found->pdata[found->len - 1], error);
}

const SeamCommand seam_command_log = {
    .name = "log",
    .usage = "TABLE KEY... [--stream] [--json]",
    .summary = "show one row's life",
    .description =
        "Prints each version of a row: its commit time and position, and the columns that changed. It reads\n"
        "the table's history if it has one, and else the retained stream. Give one value for each column of\n"
        "the key; for a hashed column, the clear value or the hash.",
    .examples = "  seam log shop.orders 1042\n"
                "  seam log shop.order_lines 1042 3 --json",
    .options =
        (const GOptionEntry[]){
            {"stream", 0, 0, G_OPTION_ARG_NONE, &from_stream, "read the stream, which has transaction ids", NULL},
            {"json", 0, 0, G_OPTION_ARG_NONE, &json, "one JSON object a version", NULL},
            {NULL},
        },
    .fewest_arguments = 2,
    .most_arguments = G_MAXINT,
    .needs = SEAM_NEEDS_STATE_IF_ANY,
    .run = run_log,
};
