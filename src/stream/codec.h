/* Records as the Avro data that schemas/stream.avsc describes. Not left to avro-c, which allocates whatever a length
 * field asks for before it looks at how much input there is. */
#pragma once

#include "stream/record.h"

/* A record, with what only the stream itself uses. */
typedef struct {
    SeamRecord record;
    const char *note;       /* if set, this is a note of that name, and no record */
    const char *note_value; /* JSON text, or NULL to remove the note */
    int64_t sequence, time; /* of a commit */
    int64_t offset;         /* of the block that names a chunk */
} SeamEntry;

/* Anything but a change. */
void seam_entry_encode(SeamBuffer *out, const SeamEntry *entry);
/* `place` is that of the table among the file's tables. */
void seam_change_encode(SeamBuffer *out, int place, const SeamChange *change);

/* The definition of each table that was parsed last, so that all readers share one copy. Usable from any thread. */
typedef struct SeamDefinitions SeamDefinitions;

SeamDefinitions *seam_definitions_new(void);
void seam_definitions_free(SeamDefinitions *definitions);

typedef struct SeamDecoder SeamDecoder;

SeamDecoder *seam_decoder_new(SeamDefinitions *definitions);
void seam_decoder_free(SeamDecoder *decoder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SeamDecoder, seam_decoder_free)
/* A file's tables are added in the order of its schema. */
void seam_decoder_forget_tables(SeamDecoder *decoder);
void seam_decoder_add_table(SeamDecoder *decoder, const SeamTable *table);
/* NULL on bad input. The entry borrows from the reader's bytes, and is valid until the next call. */
const SeamEntry *seam_decoder_next(SeamDecoder *decoder, SeamReader *reader);
