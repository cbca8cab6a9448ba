#include "apply/fold.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "model/text.h"
#include "stream/row.h"

enum { FIRST_SLOTS = 16 };

typedef struct {
    uint32_t hash;
    uint32_t row; /* its index + 1; 0 where the slot is free */
} Slot;

struct SeamFold {
    SeamTable *table;
    bool keep_versions, keys_by_value;
    SeamArena arena;
    GArray *rows; /* of SeamFoldEntry */
    Slot *slots;
    size_t slot_count;
    const SeamTransaction *transaction;
    bool *gaps;
    SeamValue *values;
    SeamBuffer key, encoded;
};

SeamFold *seam_fold_new(const SeamTable *table, bool keep_versions, bool keys_by_value) {
    SeamFold *fold = g_new(SeamFold, 1);
    *fold = (SeamFold){.table = seam_table_ref(table),
                       .keep_versions = keep_versions,
                       .keys_by_value = keys_by_value,
                       .rows = g_array_new(false, false, sizeof(SeamFoldEntry)),
                       .slots = g_new0(Slot, FIRST_SLOTS),
                       .slot_count = FIRST_SLOTS,
                       .gaps = g_new0(bool, table->column_count),
                       .values = g_new(SeamValue, table->column_count)};
    return fold;
}

void seam_fold_free(SeamFold *fold) {
    seam_table_unref(fold->table);
    seam_arena_clear(&fold->arena);
    g_array_unref(fold->rows);
    g_free(fold->slots);
    g_free(fold->gaps);
    g_free(fold->values);
    seam_buffer_clear(&fold->key);
    seam_buffer_clear(&fold->encoded);
    g_free(fold);
}

size_t seam_fold_bytes(const SeamFold *fold) {
    return fold->arena.used + fold->slot_count * sizeof(Slot) + fold->rows->len * sizeof(SeamFoldEntry);
}

static int by_rank(const void *a, const void *b) {
    uint64_t first = ((const SeamFoldEntry *)a)->rank, second = ((const SeamFoldEntry *)b)->rank;
    return (first > second) - (first < second);
}

const SeamFoldEntry *seam_fold_finish(SeamFold *fold, size_t *count) {
    g_array_sort(fold->rows, by_rank);
    *count = fold->rows->len;
    return (const SeamFoldEntry *)fold->rows->data;
}

bool seam_fold_column_has_gaps(const SeamFold *fold, int column) {
    return fold->gaps[column];
}

static SeamValue by_value(SeamType type, SeamValue value) {
    if (value.kind != SEAM_VALUE_SET)
        return value;
    if (type == SEAM_TYPE_NUMERIC)
        value.bytes = seam_number_trimmed(value.bytes);
    else if ((type == SEAM_TYPE_FLOAT32 || type == SEAM_TYPE_FLOAT64) && value.real == 0)
        value.real = 0;
    else if (type == SEAM_TYPE_INTERVAL) {
        SeamInterval span = value.interval;
        uint64_t days = (uint64_t)span.months * 30 + (uint64_t)span.days;
        value.interval =
            (SeamInterval){.microseconds = (int64_t)(days * G_TIME_SPAN_DAY + (uint64_t)span.microseconds)};
    }
    return value;
}

/* As much of the key's first column as fits in a number. */
static uint64_t rank_of(SeamType type, const SeamValue *value) {
    if (value->kind != SEAM_VALUE_SET)
        return 0;
    if (!seam_type_has_bytes(type))
        return (uint64_t)value->integer ^ (UINT64_C(1) << 63);
    uint64_t start = 0;
    if (value->bytes.size)
        memcpy(&start, value->bytes.data, MIN(value->bytes.size, sizeof start));
    return GUINT64_FROM_BE(start);
}

static void grow(SeamFold *fold) {
    size_t count = fold->slot_count * 2;
    Slot *slots = g_new0(Slot, count);
    for (size_t i = 0; i < fold->slot_count; i++) {
        if (!fold->slots[i].row)
            continue;
        size_t at = fold->slots[i].hash & (count - 1);
        while (slots[at].row)
            at = (at + 1) & (count - 1);
        slots[at] = fold->slots[i];
    }
    g_free(fold->slots);
    fold->slots = slots;
    fold->slot_count = count;
}

/* A row that is new to the fold has no transaction yet. */
static SeamFoldRow *row_for(SeamFold *fold, const SeamValue *values) {
    const SeamTable *table = fold->table;
    fold->key.size = 0;
    for (int i = 0; i < table->key_count; i++) {
        const SeamColumn *column = &table->columns[table->key[i]];
        SeamValue value = fold->keys_by_value ? by_value(column->type, values[table->key[i]]) : values[table->key[i]];
        seam_value_encode(&fold->key, column, &value);
    }
    SeamBytes key = seam_buffer_bytes(&fold->key);
    if ((size_t)fold->rows->len * 2 >= fold->slot_count)
        grow(fold);
    uint32_t hash = (uint32_t)XXH3_64bits(key.data, key.size);
    size_t at = hash & (fold->slot_count - 1);
    for (; fold->slots[at].row; at = (at + 1) & (fold->slot_count - 1)) {
        if (fold->slots[at].hash != hash)
            continue;
        SeamFoldRow *row = g_array_index(fold->rows, SeamFoldEntry, fold->slots[at].row - 1).row;
        if (seam_bytes_equal(row->key, key))
            return row;
    }
    SeamFoldRow *row = seam_arena_take(&fold->arena, sizeof *row);
    *row = (SeamFoldRow){.key = seam_arena_copy(&fold->arena, key)};
    SeamFoldEntry entry = {rank_of(table->columns[table->key[0]].type, &values[table->key[0]]), row};
    g_array_append_val(fold->rows, entry);
    fold->slots[at] = (Slot){hash, fold->rows->len};
    return row;
}

static void enter_transaction(SeamFold *fold, const SeamTransaction *transaction) {
    if (fold->transaction && fold->transaction->sequence == transaction->sequence)
        return;
    SeamTransaction *kept = seam_arena_take(&fold->arena, sizeof *kept);
    *kept = (SeamTransaction){transaction->sequence, transaction->time,
                              seam_arena_copy(&fold->arena, transaction->position)};
    fold->transaction = kept;
}

/* Makes `next` the row's last version, keeping the one before if it is from another transaction. */
static void advance(SeamFold *fold, SeamFoldRow *row, SeamVersion next) {
    const SeamVersion *last = &row->last;
    bool same_transaction = last->transaction == fold->transaction;
    if (!last->transaction)
        row->was_absent = next.op == SEAM_OP_INSERT;
    next.previous = last->previous;
    if (last->transaction && !same_transaction && fold->keep_versions)
        next.previous = memcpy(seam_arena_take(&fold->arena, sizeof *last), last, sizeof *last);
    if (same_transaction && next.op != SEAM_OP_DELETE) {
        bool was_live = next.previous ? next.previous->op != SEAM_OP_DELETE : !row->was_absent;
        next.op = was_live ? SEAM_OP_UPDATE : SEAM_OP_INSERT;
    }
    next.transaction = fold->transaction;
    row->last = next;
}

static SeamBytes keep_row(SeamFold *fold, const SeamValue *values) {
    fold->encoded.size = 0;
    seam_row_encode(&fold->encoded, fold->table, values);
    return seam_arena_copy(&fold->arena, seam_buffer_bytes(&fold->encoded));
}

static void delete_row(SeamFold *fold, SeamFoldRow *row, const SeamValue *before) {
    const SeamTable *table = fold->table;
    SeamVersion next = row->last;
    if (next.transaction && next.op == SEAM_OP_DELETE)
        return;
    if (!next.transaction) {
        for (int i = 0; i < table->column_count; i++)
            fold->values[i].kind = SEAM_VALUE_UNCHANGED;
        for (int i = 0; i < table->key_count; i++)
            fold->values[table->key[i]] = before[table->key[i]];
        next = (SeamVersion){.row = keep_row(fold, fold->values), .has_gaps = true, .key_only = true};
    }
    next.op = SEAM_OP_DELETE;
    advance(fold, row, next);
}

/* `earlier` is the row's version before this change, perhaps under another key; it has no transaction if there
 * is none. */
static SeamVersion fill_gaps(SeamFold *fold, const SeamValue *after, const SeamVersion *earlier, bool moved) {
    const SeamTable *table = fold->table;
    SeamVersion next = {0};
    if (earlier->transaction) {
        SeamReader reader = seam_reader_of(earlier->row.data, earlier->row.size);
        seam_row_decode(&reader, table, fold->values);
    }
    for (int i = 0; i < table->column_count; i++) {
        if (after[i].kind != SEAM_VALUE_UNCHANGED || !earlier->transaction)
            fold->values[i] = after[i];
        if (fold->values[i].kind == SEAM_VALUE_UNCHANGED)
            next.has_gaps = fold->gaps[i] = true;
    }
    next.row = keep_row(fold, fold->values);
    if (next.has_gaps)
        next.moved_from = earlier->moved_from;
    if (next.has_gaps && moved && !next.moved_from)
        next.moved_from = memcpy(seam_arena_take(&fold->arena, sizeof(SeamBytes)), &earlier->row, sizeof(SeamBytes));
    return next;
}

void seam_fold_add(SeamFold *fold, const SeamTransaction *transaction, const SeamChange *change) {
    enter_transaction(fold, transaction);
    if (change->op == SEAM_OP_DELETE) {
        delete_row(fold, row_for(fold, change->before), change->before);
        return;
    }
    bool rekeyed = change->before && seam_table_key_changes(fold->table, change->before, change->after);
    SeamFoldRow *source = row_for(fold, rekeyed ? change->before : change->after);
    SeamFoldRow *row = rekeyed ? row_for(fold, change->after) : source;
    if (row != source)
        delete_row(fold, source, change->before);

    SeamVersion next = {0};
    if (seam_row_has_gaps(fold->table, change->after))
        next = fill_gaps(fold, change->after, &source->last, row != source);
    else if (change->encoded_after.data)
        next.row = seam_arena_copy(&fold->arena, change->encoded_after);
    else
        next.row = keep_row(fold, change->after);
    next.op = change->op == SEAM_OP_INSERT || row != source ? SEAM_OP_INSERT : SEAM_OP_UPDATE;
    advance(fold, row, next);
}
