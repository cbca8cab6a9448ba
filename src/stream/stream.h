/* One source's stream: a log of records with one writer and any number of readers, in any process.
 *
 * An offset names the place before a block of records, and only grows. 0 is the start of a new stream. A block either
 * ends with a commit or lies wholly inside one transaction, and a copy's begin is always the first record of a block.
 * A transaction that defines a table or ends a copy comes right after a commit record, and one that ends a copy is
 * followed by one, since some destinations can alter a table only between batches.
 */
#pragma once

#include "config/config.h"
#include "stream/record.h"

typedef struct SeamStream SeamStream; /* usable from any thread */

/* In the configuration's broker, or else in its state folder. The configuration outlives it. */
SeamStream *seam_stream_open_source(const SeamConfig *config, const char *source, GError **error);
/* Creates the folder if need be, private to the user. */
SeamStream *seam_stream_open(const char *folder, GError **error);
void seam_stream_free(SeamStream *stream);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SeamStream, seam_stream_free)

/* The end of the last durable commit; cheap enough to poll. */
int64_t seam_stream_head(SeamStream *stream);
/* The oldest offset that can still be read. */
bool seam_stream_start(SeamStream *stream, int64_t *offset, GError **error);
/* The same, but past the segments that were last written before `time`, in microseconds by this machine's clock. */
bool seam_stream_start_since(SeamStream *stream, int64_t time, int64_t *offset, GError **error);

/* What the stream knows as of a commit. Every segment repeats it, so retention never loses it. */
typedef struct {
    int64_t offset;
    GHashTable *tables;     /* id (GINT_TO_POINTER) to SeamTable */
    json_t *notes;          /* an object: the writer's own memory */
    char *resume;           /* of the last commit; "" in a new stream */
    int64_t sequence, time; /* of that commit's seam_stream_commit() call */
} SeamStreamSummary;

/* As of the head. */
SeamStreamSummary *seam_stream_summarize(SeamStream *stream, GError **error);
void seam_stream_summary_free(SeamStreamSummary *summary);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SeamStreamSummary, seam_stream_summary_free)

/* ---- Writing. One thread drives a writer. After any failure it is good only for freeing. */

typedef struct SeamStreamWriter SeamStreamWriter;

/* The caller holds the source's capture lock. Cuts off what follows the last whole commit, removes chunks that no
 * record names, and gives the summary there. Damage before the head is an error. */
SeamStreamWriter *seam_stream_writer_open(SeamStream *stream, SeamStreamSummary **summary, GError **error);
/* Never syncs. */
void seam_stream_writer_free(SeamStreamWriter *writer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SeamStreamWriter, seam_stream_writer_free)

/* Any record but a commit. All others follow the TABLE record of their `table`, whose reference the writer keeps. */
bool seam_stream_append(SeamStreamWriter *writer, const SeamRecord *record, GError **error);
/* Sets (or with NULL removes) a member of the summary's notes, atomically with the next commit. Borrows `value`. */
bool seam_stream_note(SeamStreamWriter *writer, const char *name, json_t *value, GError **error);
/* Says that all appended so far is whole. Cheap: a commit record is written only where a block ends. */
bool seam_stream_commit(SeamStreamWriter *writer, SeamBytes resume, int64_t sequence, int64_t time, GError **error);
/* Makes all up to the last commit durable, moves the head and calls seam_wake_all(). Allowed inside a transaction, and
 * free when there is nothing new. */
bool seam_stream_sync(SeamStreamWriter *writer, GError **error);

/* A chunk is written by any one thread, independently of the log's writer. */
typedef struct SeamChunkWriter SeamChunkWriter;

SeamChunkWriter *seam_chunk_writer_new(SeamStream *stream, const SeamTable *table, int64_t copy, GError **error);
bool seam_chunk_append(SeamChunkWriter *writer, const SeamValue *row, GError **error);
/* Bytes appended, before compression. */
int64_t seam_chunk_size(const SeamChunkWriter *writer);
/* Makes the chunk durable and returns its name, for a COPY_CHUNK record. */
char *seam_chunk_finish(SeamChunkWriter *writer, GError **error);
/* Removes the chunk unless it was finished. */
void seam_chunk_writer_free(SeamChunkWriter *writer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SeamChunkWriter, seam_chunk_writer_free)

/* ---- Retention, by the writer's thread. */

typedef struct {
    int64_t applied; /* every destination is done with the records before this offset */
    int64_t staged;  /* and with the chunks named before this one */
    int64_t retention_seconds, max_size;
} SeamRetention;

typedef struct {
    int64_t bytes;          /* what is left */
    int64_t unstaged_bytes; /* of that, chunks that a destination still needs */
    bool disk_nearly_full;
} SeamStreamUsage;

/* Removes what all destinations are done with, once it is older than the retention or `max_size` or the disk needs the
 * room: chunks first, then the oldest segments. Never removes anything else. A broker goes by age alone, and gives no
 * usage. */
bool seam_stream_trim(SeamStreamWriter *writer, const SeamRetention *retention, SeamStreamUsage *usage, GError **error);

/* ---- Reading. One thread drives a reader. It never passes the head. */

typedef struct SeamStreamReader SeamStreamReader;

SeamStreamReader *seam_stream_reader_new(SeamStream *stream);
/* Reads a chunk's rows as CHANGE records. Sets `*gone` instead of an error if retention has removed it. */
SeamStreamReader *seam_stream_reader_new_chunk(SeamStream *stream, const char *name, bool *gone, GError **error);
void seam_stream_reader_free(SeamStreamReader *reader);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SeamStreamReader, seam_stream_reader_free)

/* Goes to a block between the start and the head. Free when already there, and cheap within one segment. */
bool seam_stream_seek(SeamStreamReader *reader, int64_t offset, GError **error);
/* Sets `*record` to the next record, or to NULL at the head or a chunk's end. The record is valid until the next call,
 * and its table for as long as one holds a reference. Damage is an error that names the file and the place. */
bool seam_stream_next(SeamStreamReader *reader, const SeamRecord **record, GError **error);
/* The offset of the block that holds the last record read. */
int64_t seam_stream_block_offset(const SeamStreamReader *reader);
/* The offset after that block: after a commit, where to carry on. */
int64_t seam_stream_next_offset(const SeamStreamReader *reader);
/* When the chunk or segment being read was begun, in microseconds by this machine's clock. */
int64_t seam_stream_file_time(const SeamStreamReader *reader);
