/* Which transactions have been seen: MySQL's set of intervals per origin, or MariaDB's last GTID per domain. */
#pragma once

#include "replicators/mysql/event.h"

typedef struct SeamMysqlGtids SeamMysqlGtids;

/* From the server's text, in either form; NULL if it is malformed. */
SeamMysqlGtids *seam_mysql_gtids_parse(const char *text);
/* From and to MySQL's binary form. */
SeamMysqlGtids *seam_mysql_gtids_decode(SeamReader *reader);
void seam_mysql_gtids_encode(const SeamMysqlGtids *gtids, SeamBuffer *out);
void seam_mysql_gtids_free(SeamMysqlGtids *gtids);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SeamMysqlGtids, seam_mysql_gtids_free)

void seam_mysql_gtids_add(SeamMysqlGtids *gtids, const SeamMysqlGtid *gtid);
void seam_mysql_gtids_print(const SeamMysqlGtids *gtids, SeamBuffer *out);
void seam_mysql_gtid_print(const SeamMysqlGtid *gtid, SeamBuffer *out);

bool seam_mysql_gtids_contain(const SeamMysqlGtids *all, const SeamMysqlGtids *some);
/* Whether `some` is empty or has a transaction from a server that also wrote to `all`. */
bool seam_mysql_gtids_related(const SeamMysqlGtids *all, const SeamMysqlGtids *some);

void seam_mysql_put_number(SeamBuffer *out, uint64_t number);
void seam_mysql_put_le(SeamBuffer *out, uint64_t value, size_t width);
