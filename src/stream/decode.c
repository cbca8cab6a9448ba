#include <xxhash.h>

#include "stream/avro.h"
#include "stream/codec.h"
#include "stream/row.h"
#include "stream/schema.h"

typedef struct {
    XXH128_hash_t text_hash;
    SeamTable *table;
} Definition;

struct SeamDefinitions {
    GMutex lock;
    GHashTable *by_id; /* of Definition */
};

struct SeamDecoder {
    SeamDefinitions *definitions;
    GPtrArray *tables;
    GHashTable *by_id; /* borrows from `tables` */
    SeamValue *values; /* room for two of the widest row */
    int widest;

    SeamEntry entry;
    SeamArena arena; /* these three hold what the entry points to */
    SeamTable *defined;
    SeamCopy *copy;
};

static void definition_free(void *data) {
    Definition *definition = data;
    seam_table_unref(definition->table);
    g_free(definition);
}

SeamDefinitions *seam_definitions_new(void) {
    SeamDefinitions *definitions = g_new0(SeamDefinitions, 1);
    g_mutex_init(&definitions->lock);
    definitions->by_id = g_hash_table_new_full(NULL, NULL, NULL, definition_free);
    return definitions;
}

void seam_definitions_free(SeamDefinitions *definitions) {
    g_hash_table_unref(definitions->by_id);
    g_mutex_clear(&definitions->lock);
    g_free(definitions);
}

static SeamTable *parse_definition(SeamDefinitions *definitions, int id, SeamBytes text) {
    XXH128_hash_t hash = XXH3_128bits(text.data, text.size);
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&definitions->lock);
    const Definition *known = g_hash_table_lookup(definitions->by_id, GINT_TO_POINTER(id));
    if (known && XXH128_isEqual(known->text_hash, hash))
        return seam_table_ref(known->table);
    g_autoptr(json_t) json = json_loadb(text.data, text.size, JSON_ALLOW_NUL, NULL);
    SeamTable *table = seam_json_integer(json, "id") == id ? seam_table_from_json(json, NULL) : NULL;
    if (table)
        g_hash_table_insert(definitions->by_id, GINT_TO_POINTER(id),
                            g_memdup2(&(Definition){hash, seam_table_ref(table)}, sizeof(Definition)));
    return table;
}

SeamDecoder *seam_decoder_new(SeamDefinitions *definitions) {
    SeamDecoder *decoder = g_new0(SeamDecoder, 1);
    decoder->definitions = definitions;
    decoder->tables = seam_tables_new();
    decoder->by_id = g_hash_table_new(NULL, NULL);
    return decoder;
}

void seam_decoder_free(SeamDecoder *decoder) {
    g_ptr_array_unref(decoder->tables);
    g_hash_table_unref(decoder->by_id);
    g_free(decoder->values);
    seam_arena_clear(&decoder->arena);
    seam_table_unref(decoder->defined);
    seam_copy_free(decoder->copy);
    g_free(decoder);
}

void seam_decoder_forget_tables(SeamDecoder *decoder) {
    g_hash_table_remove_all(decoder->by_id);
    g_ptr_array_set_size(decoder->tables, 0);
}

void seam_decoder_add_table(SeamDecoder *decoder, const SeamTable *table) {
    g_ptr_array_add(decoder->tables, seam_table_ref(table));
    g_hash_table_insert(decoder->by_id, GINT_TO_POINTER(table->id), (SeamTable *)table);
    if (table->column_count >= decoder->widest) {
        decoder->widest = table->column_count + 1;
        decoder->values = g_renew(SeamValue, decoder->values, 2 * (size_t)decoder->widest);
    }
}

static const char *read_text(SeamDecoder *decoder, SeamReader *reader) {
    SeamBytes bytes = seam_avro_read_bytes(reader);
    char *text = seam_arena_take(&decoder->arena, bytes.size + 1);
    *(char *)mempcpy(text, bytes.data, bytes.size) = '\0';
    return text;
}

static const char *read_optional_text(SeamDecoder *decoder, SeamReader *reader) {
    return seam_avro_read_index(reader, 1) ? read_text(decoder, reader) : NULL;
}

static const SeamValue *read_optional_row(SeamReader *reader, const SeamTable *table, SeamValue *values) {
    if (!seam_avro_read_index(reader, 1))
        return NULL;
    seam_row_decode(reader, table, values);
    return values;
}

static void read_change(SeamDecoder *decoder, SeamReader *reader, const SeamTable *table) {
    SeamRecord *record = &decoder->entry.record;
    SeamChange *change = &record->change;
    record->kind = SEAM_RECORD_CHANGE;
    record->table = change->table = table;
    change->op = (SeamOp)seam_avro_read_index(reader, SEAM_OP_PATCH);
    change->before = read_optional_row(reader, table, decoder->values);
    size_t start = reader->offset + 1; /* past the union's branch */
    change->after = read_optional_row(reader, table, decoder->values + table->column_count);
    change->encoded_after =
        change->after ? (SeamBytes){(const char *)reader->data + start, reader->offset - start} : (SeamBytes){"", 0};
    reader->failed |= !(change->op == SEAM_OP_DELETE ? change->before : change->after);
}

static void read_predicate(SeamDecoder *decoder, SeamReader *reader, SeamRecord *record) {
    bool deletes = seam_reader_le(reader, 1);
    int count = (int)seam_avro_read_index(reader, record->table->column_count);
    int *columns = seam_arena_take(&decoder->arena, count * sizeof(int));
    const char **values = seam_arena_take(&decoder->arena, count * sizeof(char *));
    const char **new_values = seam_arena_take(&decoder->arena, count * sizeof(char *));
    for (int i = 0; i < count; i++) {
        columns[i] = (int)seam_avro_read_index(reader, INT_MAX);
        values[i] = read_optional_text(decoder, reader);
        new_values[i] = read_optional_text(decoder, reader);
    }
    if (count)
        seam_avro_read_index(reader, 0);
    record->kind = SEAM_RECORD_PREDICATE;
    record->predicate =
        (SeamPredicate){record->table->id, count, columns, values, deletes, deletes ? NULL : new_values};
}

static void read_copy_begin(SeamDecoder *decoder, SeamReader *reader, SeamRecord *record) {
    SeamBytes text = seam_avro_read_bytes(reader);
    g_autoptr(json_t) json = json_loadb(text.data, text.size, 0, NULL);
    seam_copy_free(decoder->copy);
    record->kind = SEAM_RECORD_COPY_BEGIN;
    record->copy = decoder->copy = seam_copy_from_json(json);
    reader->failed |= !record->copy;
}

static void read_chunk(SeamDecoder *decoder, SeamReader *reader, SeamRecord *record) {
    record->kind = SEAM_RECORD_COPY_CHUNK;
    record->chunk.copy = seam_avro_read_long(reader);
    record->chunk.name = read_text(decoder, reader);
    record->chunk.rows = seam_avro_read_long(reader);
    decoder->entry.offset = seam_avro_read_long(reader);
    reader->failed |= strchr(record->chunk.name, '/') != NULL;
}

/* The records that start with a table's id. */
static void read_about_table(SeamDecoder *decoder, SeamReader *reader, int64_t branch) {
    SeamRecord *record = &decoder->entry.record;
    int id = (int)seam_avro_read_index(reader, INT_MAX);
    if (branch == SEAM_BRANCH_TABLE) {
        seam_table_unref(decoder->defined);
        record->table = decoder->defined = parse_definition(decoder->definitions, id, seam_avro_read_bytes(reader));
    } else {
        record->table = g_hash_table_lookup(decoder->by_id, GINT_TO_POINTER(id));
    }
    switch (record->table ? branch : -1) {
    case SEAM_BRANCH_TABLE:
        record->kind = SEAM_RECORD_TABLE;
        break;
    case SEAM_BRANCH_PREDICATE:
        read_predicate(decoder, reader, record);
        break;
    case SEAM_BRANCH_COPY_BEGIN:
        read_copy_begin(decoder, reader, record);
        break;
    case SEAM_BRANCH_COPY_CHUNK:
        read_chunk(decoder, reader, record);
        break;
    case SEAM_BRANCH_COPY_END:
        record->kind = SEAM_RECORD_COPY_END;
        record->ended_copy = seam_avro_read_long(reader);
        break;
    default:
        reader->failed = true;
    }
}

static void read_control(SeamDecoder *decoder, SeamReader *reader, int64_t branch) {
    SeamEntry *entry = &decoder->entry;
    *entry = (SeamEntry){0};
    if (decoder->arena.used)
        seam_arena_reset(&decoder->arena);
    if (branch == SEAM_BRANCH_TRANSACTION) {
        entry->record.kind = SEAM_RECORD_TRANSACTION;
        entry->record.transaction.sequence = seam_avro_read_long(reader);
        entry->record.transaction.time = seam_avro_read_long(reader);
        entry->record.transaction.position = seam_avro_read_bytes(reader);
        entry->record.transaction.id = seam_avro_read_bytes(reader);
    } else if (branch == SEAM_BRANCH_COMMIT) {
        entry->record.kind = SEAM_RECORD_COMMIT;
        entry->sequence = seam_avro_read_long(reader);
        entry->time = seam_avro_read_long(reader);
        entry->record.resume = seam_avro_read_bytes(reader);
        reader->failed |= seam_reader_left(reader) > 0;
    } else if (branch == SEAM_BRANCH_NOTE) {
        entry->note = read_text(decoder, reader);
        entry->note_value = read_optional_text(decoder, reader);
    } else {
        read_about_table(decoder, reader, branch);
    }
}

const SeamEntry *seam_decoder_next(SeamDecoder *decoder, SeamReader *reader) {
    int64_t branch = seam_avro_read_index(reader, SEAM_BRANCH_FIRST_TABLE + (int64_t)decoder->tables->len - 1);
    decoder->entry.note = NULL;
    if (branch >= SEAM_BRANCH_FIRST_TABLE)
        read_change(decoder, reader, decoder->tables->pdata[branch - SEAM_BRANCH_FIRST_TABLE]);
    else
        read_control(decoder, reader, branch);
    return reader->failed ? NULL : &decoder->entry;
}
