#include "stream/avro.h"
#include "stream/codec.h"
#include "stream/row.h"
#include "stream/schema.h"

static void write_optional_text(SeamBuffer *out, const char *text) {
    seam_avro_write_long(out, text != NULL);
    if (text)
        seam_avro_write_bytes(out, seam_bytes_of(text));
}

/* Takes `json`. */
static void write_json(SeamBuffer *out, json_t *json) {
    g_autofree char *text = json_dumps(json, JSON_COMPACT);
    seam_avro_write_bytes(out, seam_bytes_of(text));
    json_decref(json);
}

static void write_pair(SeamBuffer *out, int64_t first, int64_t second) {
    seam_avro_write_long(out, first);
    seam_avro_write_long(out, second);
}

static void write_predicate(SeamBuffer *out, const SeamPredicate *predicate) {
    write_pair(out, SEAM_BRANCH_PREDICATE, predicate->table);
    seam_buffer_byte(out, predicate->deletes);
    if (predicate->count)
        seam_avro_write_long(out, predicate->count);
    for (int i = 0; i < predicate->count; i++) {
        seam_avro_write_long(out, predicate->columns[i]);
        write_optional_text(out, predicate->values[i]);
        write_optional_text(out, predicate->new_values ? predicate->new_values[i] : NULL);
    }
    seam_avro_write_long(out, 0);
}

void seam_entry_encode(SeamBuffer *out, const SeamEntry *entry) {
    const SeamRecord *record = &entry->record;
    if (entry->note) {
        seam_avro_write_long(out, SEAM_BRANCH_NOTE);
        seam_avro_write_bytes(out, seam_bytes_of(entry->note));
        write_optional_text(out, entry->note_value);
        return;
    }
    switch (record->kind) {
    case SEAM_RECORD_TRANSACTION:
        seam_avro_write_long(out, SEAM_BRANCH_TRANSACTION);
        write_pair(out, record->transaction.sequence, record->transaction.time);
        seam_avro_write_bytes(out, record->transaction.position);
        seam_avro_write_bytes(out, record->transaction.id);
        break;
    case SEAM_RECORD_COMMIT:
        seam_avro_write_long(out, SEAM_BRANCH_COMMIT);
        write_pair(out, entry->sequence, entry->time);
        seam_avro_write_bytes(out, record->resume);
        break;
    case SEAM_RECORD_TABLE:
        write_pair(out, SEAM_BRANCH_TABLE, record->table->id);
        write_json(out, seam_table_to_json(record->table));
        break;
    case SEAM_RECORD_PREDICATE:
        write_predicate(out, &record->predicate);
        break;
    case SEAM_RECORD_COPY_BEGIN:
        write_pair(out, SEAM_BRANCH_COPY_BEGIN, record->table->id);
        write_json(out, seam_copy_to_json(record->copy));
        break;
    case SEAM_RECORD_COPY_CHUNK:
        write_pair(out, SEAM_BRANCH_COPY_CHUNK, record->table->id);
        seam_avro_write_long(out, record->chunk.copy);
        seam_avro_write_bytes(out, seam_bytes_of(record->chunk.name));
        write_pair(out, record->chunk.rows, entry->offset);
        break;
    case SEAM_RECORD_COPY_END:
        write_pair(out, SEAM_BRANCH_COPY_END, record->table->id);
        seam_avro_write_long(out, record->ended_copy);
        break;
    case SEAM_RECORD_CHANGE:
        g_assert_not_reached();
    }
}

static void write_optional_row(SeamBuffer *out, const SeamTable *table, const SeamValue *row) {
    seam_avro_write_long(out, row != NULL);
    if (row)
        seam_row_encode(out, table, row);
}

void seam_change_encode(SeamBuffer *out, int place, const SeamChange *change) {
    write_pair(out, SEAM_BRANCH_FIRST_TABLE + place, change->op);
    write_optional_row(out, change->table, change->before);
    write_optional_row(out, change->table, change->after);
}
