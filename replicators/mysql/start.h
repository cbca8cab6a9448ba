/* Where reading begins, and how it finds what came before. */
#pragma once

#include "replicators/mysql/assembler.h"
#include "replicators/mysql/dump.h"

/* Opens the log after `resume`, and sets `position`. If `resume` is "", or the server can no longer serve it, that is
 * the log's end; in the second case `*gap` says why. */
SeamMysqlDump *seam_mysql_start(SeamMysqlSource *source, const char *resume, SeamMysqlPosition *position, char **gap,
                                GError **error);

/* Searches the log backwards from `progress`, a file at a time, for an XA transaction that was prepared before reading
 * began, and adds it and any others that were waiting with it to the assembler's. `*searched` starts as 0, and keeps
 * later searches from repeating this one. */
bool seam_mysql_look_back(SeamMysqlSource *source, const SeamMysqlProgress *progress, const char *xa,
                          SeamMysqlAssembler *assembler, uint64_t *searched, GError **error);
