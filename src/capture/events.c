/* Turns what a log reader reports into records. */
#include "base/log.h"
#include "capture/engine.h"
#include "model/text.h"

static SeamVeil *veil_of(const SeamCapture *capture, SeamTracked *tracked) {
    if (!tracked->veil)
        tracked->veil =
            seam_veil_new(tracked->memory->source, tracked->memory->shared, capture->setup->config->hash_key);
    return tracked->veil;
}

static bool append_change(SeamCapture *capture, SeamTracked *tracked, SeamOp op, const SeamValue *before,
                          const SeamValue *after, GError **error) {
    SeamVeil *veil = veil_of(capture, tracked);
    const SeamTable *shared = tracked->memory->shared;
    SeamRecord record = {SEAM_RECORD_CHANGE, shared, .change = {shared, op}};
    record.change.before = seam_veil_row(veil, before);
    record.change.after = seam_veil_row(veil, after);
    return seam_journal_append(capture, &record, error);
}

/* What an update left unchanged is known after all where the old row has it. */
static const SeamValue *fill_gaps(SeamCapture *capture, const SeamTable *table, const SeamValue *before,
                                  const SeamValue *after) {
    SeamValue *whole = (SeamValue *)seam_buffer_reserve(&capture->whole_row, table->column_count * sizeof(SeamValue));
    for (int i = 0; i < table->column_count; i++)
        whole[i] = after[i].kind == SEAM_VALUE_UNCHANGED ? before[i] : after[i];
    return whole;
}

typedef struct {
    SeamCapture *capture;
    SeamTracked *tracked;
} Patching;

static bool append_patch(void *context, const SeamValue *row, GError **error) {
    const Patching *patching = context;
    return append_change(patching->capture, patching->tracked, SEAM_OP_PATCH, NULL, row, error);
}

/* A row that changes its key while the table is copied may be read under neither key, or after another row has taken
 * the old one. The values that the log left out are then nowhere, so the copy gets the row from the source. */
static bool patch_copy(SeamCapture *capture, SeamTracked *tracked, const SeamValue *row, GError **error) {
    const SeamTable *table = tracked->memory->source;
    g_autofree SeamValue *key = g_new(SeamValue, table->key_count);
    for (int i = 0; i < table->key_count; i++)
        key[i] = row[table->key[i]];
    g_autofree bool *columns = g_new(bool, table->column_count);
    for (int i = 0; i < table->column_count; i++)
        columns[i] = seam_table_find_id(tracked->memory->shared, table->columns[i].id) >= 0;
    tracked->closing = false;
    const SeamSourceOps *ops = capture->source->ops;
    if (!ops->log_await_visible(capture->log, error))
        return false;
    g_autoptr(GError) failure = NULL;
    SeamSelection selection = {.table = table, .columns = columns, .keys = key, .key_count = 1};
    if (ops->read(capture->source, &selection, append_patch, &(Patching){capture, tracked}, &failure))
        return true;
    /* The table has been altered since, most likely. Trying again would fail again; a later copy will not. */
    capture->log_changed_memory = true;
    return seam_keep_going(capture->setup->stop, error) && seam_copies_void(capture, tracked, error);
}

bool seam_capture_change(SeamCapture *capture, const SeamTable *table, SeamOp op, const SeamValue *before,
                         const SeamValue *after, GError **error) {
    SeamTracked *tracked = seam_capture_tracked(capture, table->id);
    bool gaps = before && after && seam_row_has_gaps(table, after);
    if (gaps)
        after = fill_gaps(capture, table, before, after);
    if (!append_change(capture, tracked, op, before, after, error))
        return false;
    if (gaps && tracked->memory->open_copy && seam_row_has_gaps(table, after) &&
        seam_table_key_changes(table, before, after))
        return patch_copy(capture, tracked, after, error);
    return true;
}

static bool append_predicate(SeamCapture *capture, const SeamTracked *tracked, SeamPredicate predicate,
                             GError **error) {
    predicate.table = tracked->memory->id;
    return seam_journal_append(
        capture, &(SeamRecord){SEAM_RECORD_PREDICATE, tracked->memory->shared, .predicate = predicate}, error);
}

bool seam_capture_truncate(SeamCapture *capture, const SeamTable *table, GError **error) {
    return append_predicate(capture, seam_capture_tracked(capture, table->id), (SeamPredicate){.deletes = true}, error);
}

/* The value as a destination has it, or NULL for NULL. False if no destination could be told. */
static bool shared_text(const SeamCapture *capture, const SeamTracked *tracked, const SeamColumn *column,
                        const SeamValue *value, GPtrArray *texts) {
    const SeamTable *shared = tracked->memory->shared;
    int index = seam_table_find_id(shared, column->id);
    if (index < 0 || (value->kind == SEAM_VALUE_SET && column->type == SEAM_TYPE_TEXT &&
                      memchr(value->bytes.data, 0, value->bytes.size)))
        return false;
    g_autofree char *text = seam_value_text(column, value);
    g_autoptr(SeamHasher) hasher =
        shared->columns[index].hashed ? seam_hasher_new(capture->setup->config->hash_key) : NULL;
    g_ptr_array_add(texts, hasher ? seam_hasher_text(hasher, column, text) : g_steal_pointer(&text));
    return true;
}

bool seam_capture_cascade(SeamCapture *capture, const SeamTable *table, int count, const int *columns,
                          const SeamValue *values, const SeamValue *new_values, GError **error) {
    SeamTracked *tracked = seam_capture_tracked(capture, table->id);
    g_autofree int *ids = g_new(int, count);
    g_autoptr(GPtrArray) old = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) new = g_ptr_array_new_with_free_func(g_free);
    bool exact = true;
    for (int i = 0; i < count; i++) {
        const SeamColumn *column = &table->columns[columns[i]];
        ids[i] = column->id;
        exact = exact && shared_text(capture, tracked, column, &values[i], old) &&
                (!new_values || shared_text(capture, tracked, column, &new_values[i], new));
    }
    if (!exact)
        return seam_capture_repair(capture, table, &(SeamRepair){.columns = ids, .column_count = count}, error);
    SeamPredicate predicate = {.count = count,
                               .columns = ids,
                               .values = (const char *const *)old->pdata,
                               .deletes = !new_values,
                               .new_values = new_values ? (const char *const *)new->pdata : NULL};
    return append_predicate(capture, tracked, predicate, error);
}

/* A change of definition overtakes the pending survey, whose listing is older. */
static SeamTracked *touch(SeamCapture *capture, const SeamTable *table) {
    SeamTracked *tracked = seam_capture_tracked(capture, table->id);
    capture->log_changed_memory = true;
    if (!capture->reconciling) {
        tracked->touched = true;
        seam_capture_survey_soon(capture);
    }
    return tracked;
}

void seam_capture_survey_soon(SeamCapture *capture) {
    capture->survey.relist = capture->survey.stale = true;
}

bool seam_capture_alter(SeamCapture *capture, const SeamTable *table, const SeamTable *next, GError **error) {
    g_autoptr(SeamTable) before = seam_table_ref(table);
    SeamTracked *tracked = seam_capture_tracked(capture, table->id);
    const SeamTable *current = tracked->memory->source;
    if (!seam_define(capture, tracked, next, false, error))
        return false;
    if (tracked->memory->source != current)
        touch(capture, before);
    return capture->reconciling || seam_table_same_name(before, tracked->memory->source) ||
           seam_reconcile_rename(capture, tracked, error);
}

bool seam_capture_drop(SeamCapture *capture, const SeamTable *table, GError **error) {
    SeamTracked *tracked = touch(capture, table);
    /* One that was renamed away has often made room for its successor, as in an online migration. The survey that
     * follows marks its rows deleted only if there is none. */
    return seam_define_retire(capture, tracked, seam_table_same_name(table, tracked->memory->shared), error);
}

bool seam_capture_repair(SeamCapture *capture, const SeamTable *table, const SeamRepair *repair, GError **error) {
    (void)error;
    json_t *wish = repair->part ? json_pack("{s:s, s:s}", "kind", "part", "part", repair->part)
                                : json_pack("{s:s, s:[]}", "kind", "columns", "columns");
    for (int i = 0; !repair->part && i < repair->column_count; i++)
        json_array_append_new(json_object_get(wish, "columns"), json_integer(repair->columns[i]));
    SeamTracked *tracked = seam_capture_tracked(capture, table->id);
    seam_tracked_want(tracked, wish);
    capture->log_changed_memory = capture->log_changed_memory || tracked->unsaved;
    return true;
}

bool seam_capture_doubt(SeamCapture *capture, const SeamTable *table, GError **error, const char *reason, ...) {
    va_list arguments;
    va_start(arguments, reason);
    g_autofree char *text = g_strdup_vprintf(reason, arguments);
    va_end(arguments);
    capture->log_changed_memory = true;
    return seam_define_doubt(capture, seam_capture_tracked(capture, table->id), text, error);
}

bool seam_capture_gap(SeamCapture *capture, const char *reason, GError **error) {
    g_autoptr(GPtrArray) tables = seam_capture_tables(capture);
    for (guint i = 0; i < tables->len; i++)
        if (!seam_capture_doubt(capture, tables->pdata[i], error, "%s", reason))
            return false;
    return true;
}
