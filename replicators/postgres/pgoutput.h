/* The messages of pgoutput's protocol version 1, after their first byte. Needs no connection.
 *
 *   B  Int64 commit's position, Int64 time, Int32 xid
 *   C  Int8 flags, Int64 commit's position, Int64 its end, Int64 time
 *   R  Int32 relation, String schema, String name, Int8 identity, Int16 count,
 *      and per column: Int8 is key, String name, Int32 type, Int32 modifier
 *   I  Int32 relation, 'N' tuple
 *   U  Int32 relation, perhaps 'K' or 'O' tuple, 'N' tuple
 *   D  Int32 relation, 'K' or 'O' tuple
 *   T  Int32 count, Int8 options, Int32 relations
 *   tuple: Int16 count, and per column 'n' (NULL), 'u' (unchanged), or 't' or 'b' with Int32 size and the bytes */
#pragma once

#include "model/table.h"

typedef uint64_t SeamLsn;

enum { SEAM_LSN_TEXT_SIZE = 18 };

/* Writes "16/B374D848" with its NUL, and returns the length. */
size_t seam_lsn_print(SeamLsn lsn, char text[SEAM_LSN_TEXT_SIZE]);
/* Reads the position that `text` starts with; 0 if there is none. */
SeamLsn seam_lsn_parse(const char *text);

typedef struct {
    const char *name;
    uint32_t type;
    int32_t modifier;
    bool key;
} SeamRelationColumn;

typedef struct {
    uint32_t oid;
    bool full_identity; /* so every column is flagged as key */
    int count;
    const char *schema, *name;
    SeamRelationColumn columns[];
} SeamRelation;

/* One block, names included, to free with g_free(). NULL if the message is malformed. */
SeamRelation *seam_pgoutput_relation(SeamReader *message);

/* Where each of a tuple's values belongs. */
typedef struct {
    const SeamTable *table;
    int count;
    struct SeamField {
        int column;
        uint32_t type; /* whose wire form it has */
    } * fields;
    bool partitioned; /* the old row may be less than its tag says, as each partition has an identity of its own */
} SeamLayout;

/* Reads the tuples of an I, U or D message into `*before` and `*after`, taken from `arena`; one that the message lacks
 * is NULL. What was not sent is UNCHANGED. False if the message is malformed. */
bool seam_pgoutput_row(SeamReader *message, const SeamLayout *layout, SeamArena *arena, SeamValue **before,
                       SeamValue **after);
