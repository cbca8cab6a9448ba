/* A place in the log. Its text is the engine's resume point and a mark's position. */
#pragma once

#include "base/error.h"
#include "replicators/mysql/gtids.h"

typedef struct {
    SeamMysqlGtids *gtids; /* everything before this place; NULL where transactions have no GTIDs */
    char *server;          /* the rest holds only on this server */
    char *file;            /* "" if not known */
    uint64_t created;      /* the file's time, which tells it from a namesake after a reset; 0 if not known */
    uint64_t offset;       /* 0 if not known */
} SeamMysqlPosition;

/* Clear the position also after a failure. */
bool seam_mysql_position_parse(const char *text, SeamMysqlPosition *position, GError **error);
void seam_mysql_position_print(const SeamMysqlPosition *position, SeamBuffer *out);
void seam_mysql_position_clear(SeamMysqlPosition *position);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SeamMysqlPosition, seam_mysql_position_clear)

/* Orders the files of one server. */
uint64_t seam_mysql_file_number(const char *file);
/* Whether `offset` in `file` is at or past the position's. */
bool seam_mysql_position_passed(const SeamMysqlPosition *position, const char *file, uint64_t offset);
