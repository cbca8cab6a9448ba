/* The tables that seam knows, from its reports, and what users' names for them mean. */
#pragma once

#include "config/config.h"
#include "state/state.h"

typedef struct {
    const SeamSourceConfig *source;
    int id;
    char *name; /* source.table, or source.schema.table outside the default schema */
    bool dropped;
    json_t *report;
} SeamKnownTable;

/* The tables of every source, by source and name. The array owns them. Without a `state` there are none. */
GPtrArray *seam_catalog_list(const SeamConfig *config, SeamState *state, GError **error);
/* Those that `name` means, borrowed from `tables`: the one with that full name, or with that name within its source if
 * no other source has it. A dropped table counts only if no live one took its name. Dots within names can make two
 * tables share one, hence an array. Else fails, as USAGE, with the nearest spelling. */
GPtrArray *seam_catalog_find(const SeamConfig *config, const GPtrArray *tables, const char *name, GError **error);
/* Whether any table goes by the name. */
bool seam_catalog_has(const GPtrArray *tables, const char *name);
/* As seam_catalog_find(), where a source's name means all of its live tables. */
GPtrArray *seam_catalog_select(const SeamConfig *config, const GPtrArray *tables, const char *name, GError **error);
/* Fails, as USAGE, with the nearest spelling. */
const SeamSourceConfig *seam_catalog_source(const SeamConfig *config, const char *name, GError **error);
