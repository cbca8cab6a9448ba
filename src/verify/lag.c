#include "verify/lag.h"

#include <stdlib.h>

#include "model/text.h"

int seam_lag_cursor(const SeamPair *pair) {
    bool incremental = pair->table->mode == SEAM_MODE_MERGE || pair->table->mode == SEAM_MODE_APPEND;
    return incremental && pair->plan->cursor ? seam_table_find_name(pair->table, pair->plan->cursor) : -1;
}

static long double number_of(SeamBytes text) {
    g_autofree char *terminated = g_strndup(text.data, text.size);
    return strtold(terminated, NULL);
}

bool seam_lag_is_later(SeamType type, const SeamValue *a, const SeamValue *b) {
    if (a->kind != SEAM_VALUE_SET || b->kind != SEAM_VALUE_SET)
        return false;
    if (type == SEAM_TYPE_NUMERIC)
        return number_of(a->bytes) > number_of(b->bytes);
    if (seam_type_has_bytes(type)) {
        int order = memcmp(a->bytes.data, b->bytes.data, MIN(a->bytes.size, b->bytes.size));
        return order ? order > 0 : a->bytes.size > b->bytes.size;
    }
    if (type == SEAM_TYPE_FLOAT32 || type == SEAM_TYPE_FLOAT64)
        return a->real > b->real;
    return type == SEAM_TYPE_DECIMAL ? a->decimal > b->decimal : a->integer > b->integer;
}

bool seam_lag_bound(const SeamPair *pair, SeamArena *arena, SeamValue *bound, GError **error) {
    const SeamColumn *cursor = &pair->original->columns[seam_table_find_name(pair->original, pair->plan->cursor)];
    bool carries_on = seam_json_integer(pair->cursor, "column") == cursor->id;
    g_autoptr(json_t) memory = carries_on ? json_deep_copy(json_object_get(pair->cursor, "memory")) : NULL;
    g_autofree char *since = NULL;
    if (!pair->source->ops->bound_cursor(pair->source, pair->original, cursor, &memory, &since, error))
        return false;
    if (!since || !seam_value_parse(cursor, seam_arena_copy(arena, seam_bytes_of(since)), arena, bound))
        bound->kind = SEAM_VALUE_NULL;
    return true;
}

bool seam_lag_covers_deletes(const SeamPair *pair) {
    return seam_lag_cursor(pair) >= 0 && (pair->plan->capture_deletes || pair->plan->full_sync);
}

/* Each holds the names of a copy's chunks. */
typedef struct {
    GPtrArray *open;
    GPtrArray *ended[2];
} Copies;

static void copies_clear(Copies *copies) {
    g_clear_pointer(&copies->open, g_ptr_array_unref);
    g_clear_pointer(&copies->ended[0], g_ptr_array_unref);
    g_clear_pointer(&copies->ended[1], g_ptr_array_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Copies, copies_clear)

static void take_record(const SeamPair *pair, const SeamRecord *record, Copies *copies) {
    if (record->kind == SEAM_RECORD_COPY_BEGIN) {
        const SeamCopy *copy = record->copy;
        g_clear_pointer(&copies->open, g_ptr_array_unref);
        if (copy->whole &&
            (!copy->destinations || g_strv_contains((const char *const *)copy->destinations, pair->destination)))
            copies->open = g_ptr_array_new_with_free_func(g_free);
    } else if (record->kind == SEAM_RECORD_COPY_CHUNK && copies->open) {
        g_ptr_array_add(copies->open, g_strdup(record->chunk.name));
    } else if (record->kind == SEAM_RECORD_COPY_END && record->ended_copy && copies->open) {
        g_clear_pointer(&copies->ended[1], g_ptr_array_unref);
        copies->ended[1] = copies->ended[0];
        copies->ended[0] = g_steal_pointer(&copies->open);
    }
}

static bool find_copies(const SeamPair *pair, int64_t since, Copies *copies, GError **error) {
    g_autoptr(SeamStreamReader) reader = seam_stream_reader_new(pair->stream);
    int64_t start = 0;
    if (!seam_stream_start_since(pair->stream, since, &start, error) || !seam_stream_seek(reader, start, error))
        return false;
    const SeamRecord *record = NULL;
    while (seam_stream_next(reader, &record, error)) {
        if (!record)
            return true;
        if (record->table && record->table->id == pair->table->id && record->table->version == pair->table->version)
            take_record(pair, record, copies);
    }
    return false;
}

/* Takes the hashes of a chunk's rows from `sum`. */
static bool subtract_chunk(const SeamPair *pair, const char *name, uint64_t *sum, bool *gone, GError **error) {
    g_auto(SeamRowHasher) hasher = {pair};
    g_autoptr(SeamStreamReader) reader = seam_stream_reader_new_chunk(pair->stream, name, gone, error);
    const SeamRecord *record = NULL;
    while (reader && seam_stream_next(reader, &record, error)) {
        if (!record || record->table->version != pair->table->version)
            return true;
        *sum -= seam_row_hash(&hasher, SEAM_SIDE_SOURCE, record->change.after)->hash;
    }
    return *gone;
}

bool seam_lag_matches_copy(const SeamPair *pair, uint64_t sum, bool *matches, GError **error) {
    g_auto(Copies) copies = {0};
    *matches = false;
    if (!find_copies(pair, pair->synced - G_TIME_SPAN_HOUR, &copies, error) ||
        (!copies.ended[0] && !find_copies(pair, 0, &copies, error)))
        return false;
    for (int i = 0; i < 2 && copies.ended[i] && !*matches; i++) {
        uint64_t rest = sum;
        bool gone = false;
        for (guint chunk = 0; chunk < copies.ended[i]->len && !gone; chunk++)
            if (!subtract_chunk(pair, copies.ended[i]->pdata[chunk], &rest, &gone, error))
                return false;
        *matches = !gone && rest == 0;
    }
    return true;
}
