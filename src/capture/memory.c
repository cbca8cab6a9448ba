#include "capture/memory.h"

#define TABLE_PREFIX "table "

SeamTableMemory *seam_table_memory_new(int id, const SeamTable *source) {
    SeamTableMemory *memory = g_new(SeamTableMemory, 1);
    *memory = (SeamTableMemory){
        .id = id, .source = seam_table_ref(source), .private_columns = json_object(), .wanted = json_array()};
    return memory;
}

void seam_table_memory_free(SeamTableMemory *memory) {
    if (!memory)
        return;
    seam_table_unref(memory->source);
    g_clear_pointer(&memory->shared, seam_table_unref);
    json_decref(memory->private_columns);
    json_decref(memory->wanted);
    json_decref(memory->open_copy);
    json_decref(memory->cursor);
    g_free(memory->hash_key_print);
    g_free(memory->needs_resync);
    g_free(memory);
}

/* A table's note is one string: a thousand of them as trees would take much of the memory that seam may use. */
bool seam_memory_store_table(SeamStreamWriter *writer, const SeamTableMemory *memory, GError **error) {
    g_autoptr(json_t) tree = json_pack(
        "{s:i, s:o, s:b, s:b, s:i, s:O, s:s*, s:s*, s:O, s:O*, s:O*, s:I, s:I, s:I}", "id", memory->id, "source",
        seam_table_to_json(memory->source), "active", memory->active, "dropped", memory->dropped, "last_column_id",
        memory->last_column_id, "private_columns", memory->private_columns, "hash_key_print", memory->hash_key_print,
        "needs_resync", memory->needs_resync, "wanted", memory->wanted, "open_copy", memory->open_copy, "cursor",
        memory->cursor, "sync_started", (json_int_t)memory->sync_started, "full_sync_started",
        (json_int_t)memory->full_sync_started, "synced", (json_int_t)memory->synced);
    g_autofree char *text = json_dumps(tree, JSON_COMPACT);
    if (!text)
        return seam_fail(error, SEAM_ERROR_PERMANENT, NULL, "could not describe table \"%s\"", memory->source->name);
    g_autoptr(json_t) note = json_string(text);
    g_autofree char *name = g_strdup_printf(TABLE_PREFIX "%d", memory->id);
    return seam_stream_note(writer, name, note, error);
}

static SeamTableMemory *load_table(const SeamStreamSummary *summary, const json_t *note, GError **error) {
    g_autoptr(json_t) tree = json_loads(json_string_value(note), 0, NULL);
    g_autoptr(SeamTable) source = seam_table_from_json(json_object_get(tree, "source"), error);
    if (!source)
        return NULL;
    SeamTableMemory *memory = seam_table_memory_new((int)seam_json_integer(tree, "id"), source);
    const SeamTable *shared = g_hash_table_lookup(summary->tables, GINT_TO_POINTER(memory->id));
    memory->shared = shared ? seam_table_ref(shared) : NULL;
    memory->active = seam_json_flag(tree, "active");
    memory->dropped = seam_json_flag(tree, "dropped");
    memory->last_column_id = (int)seam_json_integer(tree, "last_column_id");
    json_object_update(memory->private_columns, json_object_get(tree, "private_columns"));
    memory->hash_key_print = g_strdup(seam_json_string(tree, "hash_key_print"));
    memory->needs_resync = g_strdup(seam_json_string(tree, "needs_resync"));
    json_array_extend(memory->wanted, json_object_get(tree, "wanted"));
    memory->open_copy = json_incref(json_object_get(tree, "open_copy"));
    memory->cursor = json_incref(json_object_get(tree, "cursor"));
    memory->sync_started = seam_json_integer(tree, "sync_started");
    memory->full_sync_started = seam_json_integer(tree, "full_sync_started");
    memory->synced = seam_json_integer(tree, "synced");
    return memory;
}

static int by_id(const void *a, const void *b) {
    return (*(SeamTableMemory *const *)a)->id - (*(SeamTableMemory *const *)b)->id;
}

GPtrArray *seam_memory_tables(const SeamStreamSummary *summary, GError **error) {
    g_autoptr(GPtrArray) tables = g_ptr_array_new_with_free_func((GDestroyNotify)seam_table_memory_free);
    const char *name;
    json_t *note;
    json_object_foreach (summary->notes, name, note) {
        if (!g_str_has_prefix(name, TABLE_PREFIX))
            continue;
        SeamTableMemory *memory = load_table(summary, note, error);
        if (!memory)
            return NULL;
        g_ptr_array_add(tables, memory);
    }
    g_ptr_array_sort(tables, by_id);
    return g_steal_pointer(&tables);
}

const char *seam_memory_origin(const SeamStreamSummary *summary) {
    return seam_json_string(json_object_get(summary->notes, "source"), "origin");
}

const char *seam_memory_stream_id(const SeamStreamSummary *summary) {
    return seam_json_string(json_object_get(summary->notes, "source"), "stream_id");
}

SeamStreamSummary *seam_memory_recall(const SeamConfig *config, const char *source, GError **error) {
    g_autoptr(SeamStream) stream = seam_stream_open_source(config, source, error);
    return stream ? seam_stream_summarize(stream, error) : NULL;
}

bool seam_memory_check_origin(const char *known, const char *found, GError **error) {
    return !known || g_str_equal(known, found) ||
           seam_fail(error, SEAM_ERROR_PERMANENT,
                     "Correct the URL, or use another state folder. To switch to this database on purpose, and copy "
                     "everything again, run: seam run --adopt",
                     "the URL leads to another database than the one that this state folder has been following");
}

json_t *seam_memory_seen_names(const SeamStreamSummary *summary) {
    const json_t *seen = json_object_get(json_object_get(summary->notes, "source"), "seen_names");
    return seen ? json_deep_copy(seen) : json_object();
}

bool seam_memory_store_source(SeamStreamWriter *writer, const char *stream_id, const char *origin,
                              const json_t *seen_names, GError **error) {
    g_autoptr(json_t) note = json_pack("{s:s, s:s, s:o}", "stream_id", stream_id, "origin", origin, "seen_names",
                                       json_deep_copy(seen_names));
    return seam_stream_note(writer, "source", note, error);
}

const SeamTableMemory *seam_memory_find(const GPtrArray *tables, int id) {
    return id >= 1 && id <= (int)tables->len ? tables->pdata[id - 1] : NULL;
}
