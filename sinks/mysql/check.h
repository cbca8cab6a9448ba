#pragma once

#include "base/findings.h"
#include "clients/mysql/connection.h"

/* Adds what stands in the way of writing the tables of `source`. */
bool seam_mysql_check_destination(SeamMysql *mysql, const char *source, SeamFindings *findings, GError **error);
