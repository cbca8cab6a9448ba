#pragma once

#include "sinks/sql/backend.h"

extern const SeamSqlDialect seam_mysql_dialect, seam_mariadb_dialect;

/* Binary and without padding, so that texts are equal only if their bytes are. */
#define SEAM_MYSQL_COLLATION "utf8mb4_0900_bin"
#define SEAM_MARIADB_COLLATION "utf8mb4_nopad_bin"
