/* What the stream carries. Log readers and copies produce these records, and destinations know nothing else. */
#pragma once

#include "model/table.h"

/* Stands before its changes. Copies end inside one too, which gives them their time. */
typedef struct {
    int64_t sequence;   /* rises with every transaction of the source */
    int64_t time;       /* of the commit, by the source's clock, in microseconds since 1970 */
    SeamBytes position; /* the source's position of the commit, for people; may be empty */
    SeamBytes id;       /* the source's transaction id; may be empty */
} SeamTransaction;

/* Copies `transaction` into `held`, whose bytes then live in `text` until that changes. */
void seam_transaction_hold(SeamTransaction *held, SeamBuffer *text, const SeamTransaction *transaction);

typedef enum {
    SEAM_OP_INSERT,
    SEAM_OP_UPDATE, /* a key change is one update, with the old key in `before` */
    SEAM_OP_DELETE,
    SEAM_OP_COPY,  /* a row that a copy read; only in chunks */
    SEAM_OP_PATCH, /* a row read again for the table's open copy, which alone takes it */
} SeamOp;

typedef struct {
    const SeamTable *table;
    SeamOp op;
    /* One value per column, or NULL. `before` holds what the log gave, the rest UNCHANGED; a delete always has it. */
    const SeamValue *before, *after;
    SeamBytes encoded_after; /* set by readers: `after` as seam_row_encode() writes it */
} SeamChange;

/* A change to every live row whose `columns` equal `values`: a truncate if there are none, else a foreign
 * key's effect. */
typedef struct {
    int table;
    int count;
    const int *columns;            /* ids */
    const char *const *values;     /* canonical text */
    bool deletes;                  /* else those columns are set to `new_values` */
    const char *const *new_values; /* canonical text, or NULL for NULL; NULL itself where it deletes */
} SeamPredicate;

/* A copy's rows are read while the table changes. They are the table as of the copy's end once the table's changes
 * between its begin and its end have been applied over them. A table's next copy voids one that has not ended. */
typedef struct {
    int64_t id; /* unique in the stream, and rising */
    int table;
    char **destinations; /* NULL: all */
    GArray *columns;     /* int ids of the columns read, the key among them, the rest being UNCHANGED; NULL: all */
    bool whole;          /* all columns of all rows, so it can start a mirror */
    json_t *keys;   /* only the rows with these keys (arrays of canonical texts), or NULL; one that it lacks is gone */
    int from_table; /* has no chunks and no end: its rows are those that this table has now; or 0 */
    bool all_rows;  /* so a row that it lacks is gone */
    bool reset;     /* destinations start from nothing */
    int cursor;     /* id of the column by which an incremental copy chose its rows, or 0 */
    char *since;    /* canonical text: it holds the rows whose cursor is this or more, or NULL; NULL: no bound */
} SeamCopy;

SeamCopy *seam_copy_duplicate(const SeamCopy *copy);
void seam_copy_free(SeamCopy *copy);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SeamCopy, seam_copy_free)
bool seam_copy_has_column(const SeamCopy *copy, int id);
json_t *seam_copy_to_json(const SeamCopy *copy);
SeamCopy *seam_copy_from_json(const json_t *json);

/* Some rows of a copy, kept beside the log so that they can be written in parallel and removed early. */
typedef struct {
    int64_t copy;
    const char *name;
    int64_t rows;
} SeamChunk;

typedef enum {
    SEAM_RECORD_TRANSACTION,
    SEAM_RECORD_CHANGE,
    SEAM_RECORD_PREDICATE,
    SEAM_RECORD_TABLE, /* a new table, or a new version; columns are matched by id */
    SEAM_RECORD_COPY_BEGIN,
    SEAM_RECORD_COPY_CHUNK,
    SEAM_RECORD_COPY_END,
    SEAM_RECORD_COMMIT, /* all transactions before it are whole; the only place where a batch may end */
} SeamRecordKind;

typedef struct {
    SeamRecordKind kind;
    const SeamTable *table; /* its definition at this point; NULL for transactions and commits */
    union {
        SeamTransaction transaction;
        SeamChange change;
        SeamPredicate predicate;
        const SeamCopy *copy; /* begin */
        SeamChunk chunk;
        int64_t ended_copy;
        SeamBytes resume; /* commit: where the source's log reader would carry on */
    };
} SeamRecord;
