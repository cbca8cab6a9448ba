#include "stream/ledger.h"

#include "stream/reader.h"
#include "stream/schema.h"

static void ledger_table_free(void *data) {
    SeamLedgerTable *known = data;
    seam_table_unref(known->table);
    g_free(known);
}

void seam_ledger_chunk_free(void *chunk) {
    g_free((char *)((SeamLedgerChunk *)chunk)->chunk.name);
    g_free(chunk);
}

SeamLedger *seam_ledger_new(void) {
    SeamLedger *ledger = g_new0(SeamLedger, 1);
    ledger->tables = g_hash_table_new_full(NULL, NULL, NULL, ledger_table_free);
    ledger->notes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    return ledger;
}

void seam_ledger_free(SeamLedger *ledger) {
    g_hash_table_unref(ledger->tables);
    g_hash_table_unref(ledger->notes);
    g_queue_clear_full(&ledger->chunks, seam_ledger_chunk_free);
    seam_buffer_clear(&ledger->resume);
    g_free(ledger);
}

void seam_ledger_add(SeamLedger *ledger, const SeamEntry *entry, int place) {
    const SeamRecord *record = &entry->record;
    ledger->has_records |= !entry->note && record->kind != SEAM_RECORD_COMMIT;
    if (entry->note && entry->note_value) {
        g_hash_table_insert(ledger->notes, g_strdup(entry->note), g_strdup(entry->note_value));
    } else if (entry->note) {
        g_hash_table_remove(ledger->notes, entry->note);
    } else if (record->kind == SEAM_RECORD_TABLE) {
        SeamLedgerTable known = {seam_table_ref(record->table), place};
        g_hash_table_insert(ledger->tables, GINT_TO_POINTER(record->table->id), g_memdup2(&known, sizeof known));
    } else if (record->kind == SEAM_RECORD_COPY_CHUNK) {
        SeamLedgerChunk kept = {record->table->id, record->chunk, entry->offset};
        kept.chunk.name = g_strdup(record->chunk.name);
        g_queue_push_tail(&ledger->chunks, g_memdup2(&kept, sizeof kept));
    } else if (record->kind == SEAM_RECORD_COMMIT) {
        ledger->resume.size = 0;
        seam_buffer_append(&ledger->resume, record->resume.data, record->resume.size);
        ledger->sequence = entry->sequence;
        ledger->time = entry->time;
    }
}

SeamEntry seam_ledger_commit(const SeamLedger *ledger) {
    return (SeamEntry){{SEAM_RECORD_COMMIT, .resume = seam_buffer_bytes(&ledger->resume)},
                       .sequence = ledger->sequence,
                       .time = ledger->time};
}

char *seam_ledger_begin_segment(SeamLedger *ledger, SeamBuffer *preamble) {
    g_autoptr(GPtrArray) tables = g_ptr_array_new();
    GHashTableIter each;
    void *name = NULL;
    void *value = NULL;
    for (g_hash_table_iter_init(&each, ledger->tables); g_hash_table_iter_next(&each, NULL, &value);) {
        SeamLedgerTable *known = value;
        known->place = (int)tables->len;
        g_ptr_array_add(tables, known->table);
        seam_entry_encode(preamble, &(SeamEntry){{SEAM_RECORD_TABLE, known->table}});
    }
    for (g_hash_table_iter_init(&each, ledger->notes); g_hash_table_iter_next(&each, &name, &value);)
        seam_entry_encode(preamble, &(SeamEntry){.note = name, .note_value = value});
    for (const GList *link = ledger->chunks.head; link; link = link->next) {
        const SeamLedgerChunk *kept = link->data;
        const SeamLedgerTable *known = g_hash_table_lookup(ledger->tables, GINT_TO_POINTER(kept->table));
        SeamEntry entry = {{SEAM_RECORD_COPY_CHUNK, known->table, .chunk = kept->chunk}, .offset = kept->offset};
        seam_entry_encode(preamble, &entry);
    }
    ledger->has_records = false;
    return seam_stream_schema(tables);
}

SeamLedger *seam_ledger_read(SeamStream *stream, int64_t offset, GError **error) {
    g_autoptr(SeamLedger) ledger = seam_ledger_new();
    g_autoptr(SeamStreamReader) reader = seam_stream_reader_new(stream);
    if (offset > 0 && !seam_stream_replay(reader, offset, ledger, error))
        return NULL;
    return g_steal_pointer(&ledger);
}

SeamStreamSummary *seam_ledger_summary(const SeamLedger *ledger, int64_t offset) {
    SeamStreamSummary *summary = g_new(SeamStreamSummary, 1);
    *summary = (SeamStreamSummary){
        .offset = offset,
        .tables = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)seam_table_unref),
        .notes = json_object(),
        .resume = g_strndup(seam_buffer_bytes(&ledger->resume).data, ledger->resume.size),
        .sequence = ledger->sequence,
        .time = ledger->time,
    };
    GHashTableIter each;
    void *key = NULL;
    void *value = NULL;
    for (g_hash_table_iter_init(&each, ledger->tables); g_hash_table_iter_next(&each, &key, &value);)
        g_hash_table_insert(summary->tables, key, seam_table_ref(((SeamLedgerTable *)value)->table));
    for (g_hash_table_iter_init(&each, ledger->notes); g_hash_table_iter_next(&each, &key, &value);)
        json_object_set_new(summary->notes, key, json_loads(value, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL));
    return summary;
}

void seam_stream_summary_free(SeamStreamSummary *summary) {
    if (!summary)
        return;
    g_hash_table_unref(summary->tables);
    json_decref(summary->notes);
    g_free(summary->resume);
    g_free(summary);
}
