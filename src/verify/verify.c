#include "verify/verify.h"

#include "base/log.h"
#include "pipeline/pipeline.h"
#include "registry.h"

enum { ATTEMPTS = 3, SINK_MEMORY = 1024 * 1024 };

struct SeamVerifier {
    SeamVerifierSetup setup;
    SeamStream *stream;
    GPtrArray *tables; /* of SeamTableMemory */
    int64_t tables_offset;
    SeamSinkSetup sink_setup;
    SeamSource *source; /* both NULL until needed, and after a failure */
    SeamSink *sink;
};

static const char *source_name(const SeamVerifier *verifier) {
    return verifier->setup.source->endpoint.name;
}

static bool catch_up(void *context, GError **error) {
    const SeamVerifierSetup *setup = &((SeamVerifier *)context)->setup;
    return seam_pipeline_catch_up(setup->config, setup->source, setup->destination->name, setup->stop, error);
}

static bool load_tables(SeamVerifier *verifier, GError **error) {
    if (verifier->tables && verifier->tables_offset == seam_stream_head(verifier->stream))
        return true;
    g_autoptr(SeamStreamSummary) summary = seam_stream_summarize(verifier->stream, error);
    GPtrArray *tables = summary ? seam_memory_tables(summary, error) : NULL;
    if (!tables)
        return false;
    g_clear_pointer(&verifier->tables, g_ptr_array_unref);
    verifier->tables = tables;
    verifier->tables_offset = summary->offset;
    return true;
}

static bool connect_sides(SeamVerifier *verifier, GError **error) {
    const SeamVerifierSetup *setup = &verifier->setup;
    const SeamSourceOps *source = seam_registry_source(setup->source->endpoint.url, error);
    const SeamSinkOps *sink = source ? seam_registry_sink(setup->destination->url, error) : NULL;
    if (!sink)
        return false;
    if (!verifier->source)
        verifier->source = source->open(&setup->source->endpoint, seam_state_id(setup->state), setup->stop, error);
    if (verifier->source && !verifier->sink)
        verifier->sink = sink->open(&verifier->sink_setup, error);
    return verifier->source && verifier->sink;
}

static void disconnect_sides(SeamVerifier *verifier) {
    g_clear_pointer(&verifier->source, seam_source_close);
    g_clear_pointer(&verifier->sink, seam_sink_close);
}

SeamVerifier *seam_verifier_new(const SeamVerifierSetup *setup, GError **error) {
    g_autoptr(SeamVerifier) verifier = g_new0(SeamVerifier, 1);
    verifier->setup = *setup;
    verifier->sink_setup =
        (SeamSinkSetup){setup->destination, source_name(verifier), setup->config->hash_key, SINK_MEMORY, setup->stop};
    /* Connecting first spares the wait for a side that cannot be reached. */
    if (!(verifier->stream = seam_stream_open_source(setup->config, source_name(verifier), error)) ||
        !connect_sides(verifier, error))
        return NULL;
    disconnect_sides(verifier); /* catching up may create the destination */
    g_autoptr(GError) failure = NULL;
    if (!seam_verifier_is_paused(verifier, 0) && !catch_up(verifier, &failure) && !seam_stopped(setup->stop))
        seam_log_warning("could not catch up before comparing: %s", failure->message);
    return seam_keep_going(setup->stop, error) && load_tables(verifier, error) ? g_steal_pointer(&verifier) : NULL;
}

void seam_verifier_free(SeamVerifier *verifier) {
    disconnect_sides(verifier);
    g_clear_pointer(&verifier->tables, g_ptr_array_unref);
    seam_stream_free(verifier->stream);
    g_free(verifier);
}

const SeamTableMemory *seam_verifier_table(const SeamVerifier *verifier, int table) {
    return seam_memory_find(verifier->tables, table);
}

bool seam_verifier_is_paused(const SeamVerifier *verifier, int table) {
    SeamState *state = verifier->setup.state;
    return seam_state_paused(state, source_name(verifier), NULL, 0) ||
           seam_state_paused(state, source_name(verifier), NULL, table) ||
           seam_state_paused(state, NULL, verifier->setup.destination->name, 0);
}

static bool compare_once(SeamVerifier *verifier, const SeamTableMemory *memory, SeamOutcome *outcome, GError **error) {
    g_auto(SeamTablePlan) plan = {0};
    if (!seam_rules_plan(verifier->setup.source, memory->source, &plan, error) || !connect_sides(verifier, error))
        return false;
    bool follows_log = memory->shared->mode == SEAM_MODE_CDC && !seam_verifier_is_paused(verifier, memory->id);
    SeamPair pair = {
        .original = memory->source,
        .table = memory->shared,
        .plan = &plan,
        .hash_key = verifier->setup.config->hash_key,
        .source = verifier->source,
        .stream = verifier->stream,
        .destination = verifier->setup.destination->name,
        .sink = verifier->sink,
        .stop = verifier->setup.stop,
        .cursor = memory->cursor,
        .synced = memory->synced,
        .catch_up = follows_log ? catch_up : NULL,
        .context = verifier,
    };
    if (seam_compare(&pair, outcome, error))
        return true;
    disconnect_sides(verifier);
    return false;
}

static int version_of(const SeamTableMemory *memory) {
    return memory && memory->active && memory->shared ? memory->shared->version : -1;
}

/* A schema change in the middle shows as a failure or as differences, so neither counts unless the table stayed. */
bool seam_verifier_compare(SeamVerifier *verifier, int table, SeamOutcome *outcome, GError **error) {
    for (int attempt = 1;; attempt++) {
        g_autoptr(GError) failure = NULL;
        const SeamTableMemory *memory = seam_verifier_table(verifier, table);
        int version = version_of(memory);
        if (version < 0)
            return seam_fail(error, SEAM_ERROR_PERMANENT, "`seam status` says why.", "it is not being synced");
        bool compared = compare_once(verifier, memory, outcome, &failure);
        if (compared && outcome->differing == 0)
            return true;
        if (!compared && !seam_stopped(verifier->setup.stop) && !seam_verifier_is_paused(verifier, table))
            catch_up(verifier, NULL);
        if (!load_tables(verifier, error))
            return false;
        bool changed = version != version_of(seam_verifier_table(verifier, table));
        if (compared && !changed)
            return true;
        if (changed && attempt == ATTEMPTS)
            return seam_fail(error, SEAM_ERROR_TRANSIENT, "Try again.", "its columns kept changing");
        if (!changed) {
            g_propagate_error(error, g_steal_pointer(&failure));
            return false;
        }
    }
}

bool seam_verifier_repair(SeamVerifier *verifier, int table, const SeamOutcome *outcome, GError **error) {
    /* The next whole copy is what a full table's mirror is held against. */
    bool by_key = outcome->keys && seam_verifier_table(verifier, table)->shared->mode != SEAM_MODE_FULL;
    SeamRequest request = {.kind = by_key ? SEAM_REQUEST_KEYS : SEAM_REQUEST_RESYNC,
                           .table = table,
                           .destination = verifier->setup.destination->name,
                           .keys = by_key ? outcome->keys : NULL};
    return seam_state_request(verifier->setup.state, source_name(verifier), &request, error) &&
           catch_up(verifier, error) && load_tables(verifier, error);
}
