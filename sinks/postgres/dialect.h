#pragma once

#include "sinks/sql/backend.h"

extern const SeamSqlDialect seam_postgres_dialect;
