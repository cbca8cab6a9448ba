/* The log's events, as a replica receives them. A thread of its own reads a little ahead and tests checksums, which
 * also lets the caller wait with a timeout. */
#pragma once

#include "replicators/mysql/source.h"

typedef struct SeamMysqlDump SeamMysqlDump;

/* Where the last event that was given ends. */
typedef struct {
    char *file;
    uint64_t created, offset;
} SeamMysqlProgress;

/* Starts after the position's GTIDs or, without them, at its file and offset. A dump that `follows` waits for more at
 * the log's end, under this pipeline's server id. `*refusal` is the server's error number, if it has refused. */
SeamMysqlDump *seam_mysql_dump_open(SeamMysqlSource *source, const SeamMysqlPosition *position, bool follows,
                                    unsigned *refusal, GError **error);
void seam_mysql_dump_close(SeamMysqlDump *dump);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SeamMysqlDump, seam_mysql_dump_close)

enum { SEAM_EVENT_NONE_YET = -1, SEAM_EVENT_END_OF_LOG = -2 };

/* Gives the next event, borrowed until the next call, or one of the two types above. Compressed transactions come
 * unpacked. */
bool seam_mysql_dump_next(SeamMysqlDump *dump, int timeout_ms, SeamMysqlEvent *event, GError **error);
const SeamMysqlProgress *seam_mysql_dump_progress(const SeamMysqlDump *dump);
