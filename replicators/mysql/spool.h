/* Events that are held back: written, perhaps cut back, then read once. What does not fit in a little memory goes to a
 * temporary file that has no name. They may hold private columns, so the file is encrypted under a key of its own. */
#pragma once

#include "base/bytes.h"
#include "base/error.h"

enum { SEAM_MYSQL_SPOOL_MEMORY = 4 << 20 };

typedef struct SeamMysqlSpool SeamMysqlSpool;

SeamMysqlSpool *seam_mysql_spool_new(void);
void seam_mysql_spool_free(SeamMysqlSpool *spool);

bool seam_mysql_spool_add(SeamMysqlSpool *spool, SeamBytes event, GError **error);
uint64_t seam_mysql_spool_size(const SeamMysqlSpool *spool);
/* Goes back to an earlier size. */
void seam_mysql_spool_cut(SeamMysqlSpool *spool, uint64_t size);
/* Gives back most of its memory, for a long wait. */
bool seam_mysql_spool_park(SeamMysqlSpool *spool, GError **error);
/* The next event, borrowed until the next call. After the last it gives no bytes, and the spool is empty again. */
bool seam_mysql_spool_next(SeamMysqlSpool *spool, SeamBytes *event, GError **error);
