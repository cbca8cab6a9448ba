/* What the records so far add up to. Each segment's preamble repeats it, as the records that would build it. */
#pragma once

#include "stream/storage.h"

typedef struct {
    SeamTable *table;
    int place; /* among the current segment's tables; -1 if this version is not there */
} SeamLedgerTable;

struct SeamLedgerChunk {
    int table;
    SeamChunk chunk;
    int64_t offset;        /* of the block that names it */
    int64_t size, written; /* of the file, in bytes and seconds since 1970; known to the writer only */
};

struct SeamLedger {
    GHashTable *tables; /* id to SeamLedgerTable */
    GHashTable *notes;  /* name to JSON text */
    GQueue chunks;      /* of SeamLedgerChunk, oldest first */
    SeamBuffer resume;  /* these three are the last commit's */
    int64_t sequence, time;
    bool has_records; /* the current segment holds more than commits and notes */
};

SeamLedger *seam_ledger_new(void);
void seam_ledger_free(SeamLedger *ledger);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SeamLedger, seam_ledger_free)
void seam_ledger_chunk_free(void *chunk);

/* `place` matters only for a table. */
void seam_ledger_add(SeamLedger *ledger, const SeamEntry *entry, int place);
/* The last commit, which borrows from the ledger. */
SeamEntry seam_ledger_commit(const SeamLedger *ledger);
/* Starts a segment: writes its preamble, and returns its schema. */
char *seam_ledger_begin_segment(SeamLedger *ledger, SeamBuffer *preamble);

/* As of `offset`, the end of a commit. */
SeamLedger *seam_ledger_read(SeamStream *stream, int64_t offset, GError **error);
SeamStreamSummary *seam_ledger_summary(const SeamLedger *ledger, int64_t offset);
