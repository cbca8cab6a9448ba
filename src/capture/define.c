/* Moves a table from one definition to the next, and draws the consequences. */
#include "base/log.h"
#include "capture/engine.h"
#include "capture/wanted.h"

static int namesake(const SeamTable *known, const SeamColumn *column, bool same_object) {
    json_int_t number = seam_json_integer(column->notes, "number");
    if (!same_object || !number)
        return seam_table_find_name(known, column->name);
    for (int i = 0; i < known->column_count; i++)
        if (seam_json_integer(known->columns[i].notes, "number") == number)
            return i;
    return -1;
}

SeamTable *seam_define_match(const SeamTable *known, const SeamTable *found, bool same_object) {
    SeamTable *next = seam_table_copy(found);
    for (int i = 0; i < next->column_count; i++) {
        int index = namesake(known, &next->columns[i], same_object);
        next->columns[i].id = index < 0 ? 0 : known->columns[index].id;
    }
    return next;
}

bool seam_define_doubt(SeamCapture *capture, SeamTracked *tracked, const char *reason, GError **error) {
    SeamTableMemory *memory = tracked->memory;
    g_autofree char *title = seam_tracked_title(capture, tracked);
    if (!seam_copies_void(capture, tracked, error))
        return false;
    if (seam_wish_covers_all(json_array_get(memory->wanted, 0)) || memory->needs_resync)
        return true;
    if (!tracked->planned || tracked->plan.protect) {
        seam_log_warning("%s needs a re-sync: %s. Run: seam resync --needed", title, reason);
        memory->needs_resync = seam_redact(reason);
        seam_tracked_changed(tracked);
    } else {
        seam_log_info("%s is copied again: %s", title, reason);
        seam_tracked_want_whole(tracked);
    }
    return true;
}

bool seam_define_retire(SeamCapture *capture, SeamTracked *tracked, bool gone, GError **error) {
    SeamTableMemory *memory = tracked->memory;
    if (!seam_copies_void(capture, tracked, error))
        return false;
    if (gone && !memory->dropped && memory->shared) {
        g_autofree char *title = seam_tracked_title(capture, tracked);
        seam_log_info("%s was dropped at the source; its rows are marked deleted", title);
        if (!seam_capture_truncate(capture, memory->shared, error))
            return false;
    }
    memory->dropped = memory->dropped || gone;
    memory->active = false;
    json_array_clear(memory->wanted);
    g_clear_pointer(&memory->needs_resync, g_free);
    seam_tracked_changed(tracked);
    seam_capture_tables_moved(capture);
    return true;
}

/* ---- The stream's side of a table */

static void set_text(char **field, const char *text) {
    char *copy = g_strdup(text);
    g_free(*field);
    *field = copy;
}

static void hash_column(const SeamCapture *capture, SeamColumn *column) {
    g_autoptr(SeamHasher) hasher = seam_hasher_new(capture->setup->config->hash_key);
    g_autofree char *fill = seam_hasher_text(hasher, column, column->fill);
    set_text(&column->fill, fill);
    set_text(&column->native, NULL);
    set_text(&column->meaning, NULL);
    column->type = SEAM_TYPE_TEXT;
    column->precision = column->scale = 0;
    column->hashed = true;
}

static SeamTable *shared_form(const SeamCapture *capture, const SeamTracked *tracked, const SeamTable *source) {
    const SeamTable *old = tracked->memory->shared;
    SeamTable *shared = seam_table_copy(source);
    shared->mode = tracked->plan.mode;
    shared->history = tracked->plan.history;
    shared->soft_deletes = source->key_count > 0 && (shared->mode != SEAM_MODE_FULL || tracked->plan.fell_back);
    shared->version = old ? old->version : 0;
    set_text(&shared->origin, NULL);
    set_text(&shared->obstacle, NULL);
    set_text(&shared->remedy, NULL);
    g_clear_pointer(&shared->notes, json_decref);
    g_array_set_size(shared->blocked, 0);
    if (old)
        g_array_append_vals(shared->blocked, old->blocked->data, old->blocked->len);

    for (int i = shared->column_count - 1; i >= 0; i--) {
        SeamColumn *column = &shared->columns[i];
        const char *rule = seam_secrecy_rule(tracked->memory->private_columns, column->id);
        g_clear_pointer(&column->notes, json_decref);
        if (g_strcmp0(rule, "block") == 0) {
            if (!seam_ids_contain(shared->blocked, column->id))
                g_array_append_val(shared->blocked, column->id);
            seam_table_remove_column(shared, i);
            continue;
        }
        if (rule)
            hash_column(capture, column);
        int before = old ? seam_table_find_id(old, column->id) : -1;
        if (before >= 0)
            set_text(&column->fill, old->columns[before].hashed == column->hashed ? old->columns[before].fill : NULL);
    }
    return shared;
}

static bool same_json(const SeamTable *a, const SeamTable *b) {
    g_autoptr(json_t) first = seam_table_to_json(a);
    g_autoptr(json_t) second = seam_table_to_json(b);
    return json_equal(first, second);
}

/* A column that stops being private starts anew: its old id stands for values that are hashed or gone. */
static json_t *renew_revealed_columns(SeamTableMemory *memory, SeamTable *source) {
    json_t *renewed = json_array();
    for (int i = 0; memory->shared && i < source->column_count; i++) {
        SeamColumn *column = &source->columns[i];
        const char *rule = seam_secrecy_rule(memory->private_columns, column->id);
        int before = seam_table_find_id(memory->shared, column->id);
        bool was_blocked = seam_ids_contain(memory->shared->blocked, column->id);
        bool was_hashed = before >= 0 && memory->shared->columns[before].hashed;
        if ((was_blocked && g_strcmp0(rule, "block") != 0) || (was_hashed && !rule)) {
            seam_secrecy_move(memory->private_columns, column->id, ++memory->last_column_id);
            column->id = memory->last_column_id;
            json_array_append_new(renewed, json_integer(column->id));
        }
    }
    return renewed;
}

/* ---- Consequences */

/* Why destinations cannot carry their rows over from one definition to the other, or NULL. */
static char *reason_to_doubt(const SeamTable *old, const SeamTable *new) {
    if (!seam_table_same_key(old, new))
        return g_strdup("its key has changed");
    for (int i = 0; i < new->column_count; i++) {
        const SeamColumn *column = &new->columns[i];
        int before = seam_table_find_id(old, column->id);
        if (before < 0 && new->mode == SEAM_MODE_MERGE)
            return g_strdup_printf("column \"%s\" was added", column->name);
        if (before >= 0 && column->hashed == old->columns[before].hashed &&
            !seam_column_carries_over(&old->columns[before], column))
            return g_strdup_printf("column \"%s\" has changed its type", column->name);
    }
    return NULL;
}

static bool notice_hash_key(SeamCapture *capture, SeamTracked *tracked, GError **error) {
    SeamTableMemory *memory = tracked->memory;
    g_autofree char *print = NULL;
    for (int i = 0; i < memory->shared->column_count && !print; i++)
        if (memory->shared->columns[i].hashed) {
            g_autoptr(SeamHasher) hasher = seam_hasher_new(capture->setup->config->hash_key);
            print = seam_hasher_text(hasher, &memory->shared->columns[i], "seam: is this the same key?");
        }
    if (g_strcmp0(print, memory->hash_key_print) == 0)
        return true;
    bool changed = print && memory->hash_key_print;
    set_text(&memory->hash_key_print, print);
    seam_tracked_changed(tracked);
    return !changed || seam_define_doubt(capture, tracked, "hash_key has changed, so old and new hashes differ", error);
}

static bool share(SeamCapture *capture, SeamTracked *tracked, SeamTable *shared, GError **error) {
    SeamTableMemory *memory = tracked->memory;
    if (!seam_copies_void(capture, tracked, error))
        return false;
    g_autoptr(SeamTable) old = g_steal_pointer(&memory->shared);
    shared->version++;
    memory->shared = seam_table_ref(shared);
    seam_tracked_changed(tracked);
    seam_capture_tables_moved(capture);
    if (!seam_journal_append(capture, &(SeamRecord){SEAM_RECORD_TABLE, shared}, error))
        return false;
    if (!old || !memory->active)
        return true;
    /* The user asked for the new mode, or the log can no longer follow the table: neither waits for a person. */
    if (old->mode != shared->mode) {
        g_clear_pointer(&memory->cursor, json_decref);
        seam_tracked_want_whole(tracked);
    }
    g_autofree char *reason = reason_to_doubt(old, shared);
    return !reason || seam_define_doubt(capture, tracked, reason, error);
}

static SeamTable *numbered(SeamTableMemory *memory, const SeamTable *next) {
    SeamTable *source = seam_table_copy(next);
    source->id = memory->id;
    for (int i = 0; i < source->column_count; i++)
        if (!source->columns[i].id)
            source->columns[i].id = ++memory->last_column_id;
    return source;
}

bool seam_define(SeamCapture *capture, SeamTracked *tracked, const SeamTable *next, bool rename, GError **error) {
    SeamTableMemory *memory = tracked->memory;
    g_autoptr(json_t) was_private = json_deep_copy(memory->private_columns);
    g_autoptr(SeamTable) source = numbered(memory, next);
    if (!memory->shared)
        seam_secrecy_inherit(capture, tracked, source);
    seam_secrecy_update(capture, tracked, source);
    g_autoptr(json_t) revealed = renew_revealed_columns(memory, source);

    g_autoptr(SeamTable) shared = shared_form(capture, tracked, source);
    if (memory->shared && !rename)
        seam_table_take_name(shared, memory->shared);
    if (shared->key_count < source->key_count) {
        GError *failure = NULL;
        seam_fail(&failure, SEAM_ERROR_USAGE, "Name the table in seam.yaml, with that column under hash, or skip it.",
                  "a column of its key is blocked");
        seam_tracked_fail(capture, tracked, failure);
        return seam_define_retire(capture, tracked, false, error);
    }

    for (int i = 0; i < source->column_count; i++)
        set_text(&source->columns[i].fill, NULL);
    bool shared_differs = !memory->shared || !same_json(shared, memory->shared);
    if (shared_differs || !same_json(source, memory->source) || !json_equal(was_private, memory->private_columns)) {
        seam_table_unref(memory->source);
        memory->source = g_steal_pointer(&source);
        g_clear_pointer(&tracked->veil, seam_veil_free);
        seam_tracked_changed(tracked);
        seam_capture_tables_moved(capture);
    }
    if (shared_differs && !share(capture, tracked, shared, error))
        return false;
    if (json_array_size(revealed) && memory->shared->key_count > 0)
        seam_tracked_want(tracked, json_pack("{s:s, s:O}", "kind", "columns", "columns", revealed));
    return notice_hash_key(capture, tracked, error);
}
