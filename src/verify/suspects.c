#include "verify/suspects.h"

#include "verify/lag.h"

enum { ROUNDS = 4, KEYS_PER_LOOKUP = 1000, MOST_MEMORY = 32 * 1024 * 1024, SHOWN_COLUMNS = 4, SHOWN_BYTES = 40 };

typedef struct {
    SeamSuspects *suspects;
    SeamLook look;
    GHashTable *wanted; /* a lookup may also give rows that a collation takes for equal */
} Looking;

SeamSuspects *seam_suspects_new(const SeamPair *pair, const GArray *key_hashes) {
    SeamSuspects *suspects = g_new0(SeamSuspects, 1);
    suspects->pair = pair;
    suspects->cursor = seam_lag_cursor(pair);
    suspects->open = g_hash_table_new(g_int64_hash, g_int64_equal);
    for (guint i = 0; i < key_hashes->len; i++) {
        SeamSuspect *suspect = seam_arena_take(&suspects->arena, sizeof *suspect);
        *suspect = (SeamSuspect){g_array_index(key_hashes, uint64_t, i)};
        g_hash_table_add(suspects->open, suspect);
    }
    return suspects;
}

void seam_suspects_free(SeamSuspects *suspects) {
    g_hash_table_unref(suspects->open);
    seam_arena_clear(&suspects->arena);
    g_free(suspects);
}

int seam_suspects_key_width(const SeamTable *table) {
    return table->key_count ? table->key_count : MIN(table->column_count, SHOWN_COLUMNS);
}

static const SeamValue *keep_key(SeamSuspects *suspects, const SeamValue *row) {
    const SeamTable *table = suspects->pair->table;
    int width = seam_suspects_key_width(table);
    suspects->overflowed |= suspects->arena.used > MOST_MEMORY;
    SeamValue *key = suspects->overflowed ? NULL : seam_arena_take(&suspects->arena, width * sizeof *key);
    for (int i = 0; key && i < width; i++) {
        int index = table->key_count ? table->key[i] : i;
        SeamType type = table->columns[index].type;
        key[i] = row[index];
        if (!table->key_count && key[i].kind == SEAM_VALUE_SET && seam_type_has_bytes(type))
            key[i].bytes.size = MIN(key[i].bytes.size, (size_t)SHOWN_BYTES);
        seam_value_keep(type, &key[i], &suspects->arena);
    }
    return key;
}

static void see(void *context, const SeamSeenRow *row) {
    const Looking *looking = context;
    SeamSuspects *suspects = looking->suspects;
    const SeamTable *table = suspects->pair->table;
    SeamSuspect *suspect = g_hash_table_lookup(looking->wanted, &row->key);
    if (!suspect)
        return;
    suspect->seen[looking->look].hash += row->hash;
    suspect->seen[looking->look].rows++;
    if (!suspect->key)
        suspect->key = keep_key(suspects, row->values);
    if (looking->look == SEAM_LOOK_AFTER && suspects->cursor >= 0) {
        suspect->cursor = row->values[suspects->cursor];
        seam_value_keep(table->columns[suspects->cursor].type, &suspect->cursor, &suspects->arena);
    }
    uint64_t *columns = suspect->columns[looking->look == SEAM_LOOK_MIRROR];
    for (int i = 0; columns && i < table->column_count; i++)
        columns[i] = seam_value_hash(&table->columns[i], &row->stored[i]);
}

static bool look_up(Looking *looking, SeamSide side, GError **error) {
    const SeamPair *pair = looking->suspects->pair;
    g_autoptr(GHashTable) wanted = looking->wanted = g_hash_table_new(g_int64_hash, g_int64_equal);
    g_autoptr(GArray) keys = g_array_new(false, false, sizeof(SeamValue));
    GHashTableIter each;
    g_hash_table_iter_init(&each, looking->suspects->open);
    for (guint left = g_hash_table_size(looking->suspects->open); left > 0; left--) {
        void *suspect = NULL;
        g_hash_table_iter_next(&each, &suspect, NULL);
        g_hash_table_add(wanted, suspect);
        g_array_append_vals(keys, ((SeamSuspect *)suspect)->key, pair->table->key_count);
        if (left > 1 && g_hash_table_size(wanted) < KEYS_PER_LOOKUP)
            continue;
        if (!seam_side_read(pair, side, (SeamValue *)(void *)keys->data, (int)g_hash_table_size(wanted), see, looking,
                            error))
            return false;
        g_hash_table_remove_all(wanted);
        g_array_set_size(keys, 0);
    }
    return true;
}

bool seam_suspects_look(SeamSuspects *suspects, SeamLook look, GError **error) {
    SeamSide side = look == SEAM_LOOK_MIRROR ? SEAM_SIDE_MIRROR : SEAM_SIDE_SOURCE;
    bool by_key = seam_side_has_keys(suspects->pair, side);
    GHashTableIter each;
    void *item = NULL;
    for (g_hash_table_iter_init(&each, suspects->open); g_hash_table_iter_next(&each, &item, NULL);) {
        SeamSuspect *suspect = item;
        suspect->seen[look] = (SeamSighting){0};
        by_key = by_key && suspect->key;
    }
    Looking looking = {suspects, look, suspects->open};
    if (by_key || g_hash_table_size(suspects->open) == 0)
        return look_up(&looking, side, error);
    return seam_side_read(suspects->pair, side, NULL, 0, see, &looking, error);
}

static bool alike(const SeamSuspect *suspect, SeamLook one, SeamLook other) {
    return suspect->seen[one].hash == suspect->seen[other].hash && suspect->seen[one].rows == suspect->seen[other].rows;
}

static gboolean is_like_mirror(void *suspect, G_GNUC_UNUSED void *value, void *look) {
    return alike(suspect, SEAM_LOOK_MIRROR, GPOINTER_TO_INT(look));
}

/* A row that is written all the time never holds still, but the mirror must have had one of its versions. */
static void mark_moved(SeamSuspects *suspects, SeamRowHasher *hasher, const SeamValue *values) {
    const SeamSeenRow *row = values ? seam_row_hash(hasher, SEAM_SIDE_SOURCE, values) : NULL;
    SeamSuspect *suspect = row ? g_hash_table_lookup(suspects->open, &row->key) : NULL;
    if (!suspect)
        return;
    suspect->moved = true;
    if (suspects->pair->table->key_count && suspect->seen[SEAM_LOOK_MIRROR].hash == row->hash)
        g_hash_table_remove(suspects->open, suspect);
}

/* A row that looks the same twice may have changed and changed back, with the mirror read in between. */
static bool find_moved(SeamSuspects *suspects, int64_t since, bool *redefined, GError **error) {
    const SeamPair *pair = suspects->pair;
    g_auto(SeamRowHasher) hasher = {pair};
    g_autoptr(SeamStreamReader) reader = seam_stream_reader_new(pair->stream);
    int64_t start = 0;
    if (!pair->catch_up(pair->context, error) || !seam_stream_start(pair->stream, &start, error) ||
        !seam_stream_seek(reader, MAX(since, start), error))
        return false;
    int64_t head = seam_stream_head(pair->stream);
    const SeamRecord *record = NULL;
    while (seam_stream_next(reader, &record, error)) {
        if (!record || seam_stream_block_offset(reader) >= head)
            return true;
        if (record->kind != SEAM_RECORD_CHANGE || record->table->id != pair->table->id)
            continue;
        if (record->table->version != pair->table->version) {
            *redefined = true;
            return true;
        }
        mark_moved(suspects, &hasher, record->change.before);
        mark_moved(suspects, &hasher, record->change.after);
    }
    return false;
}

static gboolean take_if_still(void *item, G_GNUC_UNUSED void *value, void *differing) {
    SeamSuspect *suspect = item;
    bool still = !suspect->moved && alike(suspect, SEAM_LOOK_BEFORE, SEAM_LOOK_AFTER);
    suspect->moved = false;
    if (still)
        g_ptr_array_add(differing, suspect);
    return still;
}

/* The mirror is read between two looks at the source, once it has caught up with the first. */
static bool run_round(SeamSuspects *suspects, GPtrArray *differing, GError **error) {
    const SeamPair *pair = suspects->pair;
    int64_t since = seam_stream_head(pair->stream);
    if (!seam_suspects_look(suspects, SEAM_LOOK_BEFORE, error) ||
        (pair->catch_up && !pair->catch_up(pair->context, error)) ||
        !seam_suspects_look(suspects, SEAM_LOOK_MIRROR, error))
        return false;
    g_hash_table_foreach_remove(suspects->open, is_like_mirror, GINT_TO_POINTER(SEAM_LOOK_BEFORE));
    if (!seam_suspects_look(suspects, SEAM_LOOK_AFTER, error))
        return false;
    g_hash_table_foreach_remove(suspects->open, is_like_mirror, GINT_TO_POINTER(SEAM_LOOK_AFTER));
    bool redefined = false;
    if (pair->catch_up && g_hash_table_size(suspects->open) && !find_moved(suspects, since, &redefined, error))
        return false;
    if (redefined)
        return seam_fail(error, SEAM_ERROR_TRANSIENT, NULL, "the table's columns changed while it was compared");
    g_hash_table_foreach_remove(suspects->open, take_if_still, differing);
    return true;
}

bool seam_suspects_settle(SeamSuspects *suspects, GPtrArray *differing, GError **error) {
    for (int round = 0; round < ROUNDS && g_hash_table_size(suspects->open) && !suspects->overflowed; round++)
        if (!run_round(suspects, differing, error))
            return false;
    return true;
}
