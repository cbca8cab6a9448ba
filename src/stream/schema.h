/* The Avro schema of a file of the stream: the union in schemas/stream.avsc, then one record per table. */
#pragma once

#include "model/table.h"

/* In the order of schemas/stream.avsc. The three types that rows refer to follow the note. */
typedef enum {
    SEAM_BRANCH_TRANSACTION,
    SEAM_BRANCH_COMMIT,
    SEAM_BRANCH_TABLE,
    SEAM_BRANCH_PREDICATE,
    SEAM_BRANCH_COPY_BEGIN,
    SEAM_BRANCH_COPY_CHUNK,
    SEAM_BRANCH_COPY_END,
    SEAM_BRANCH_NOTE,
    SEAM_BRANCH_FIRST_TABLE = SEAM_BRANCH_NOTE + 4,
} SeamBranch;

/* `tables` holds SeamTables with distinct ids. */
char *seam_stream_schema(const GPtrArray *tables);
