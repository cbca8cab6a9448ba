/* What the `tables:` entries of a source mean for the tables that it really has. */
#pragma once

#include "config/config.h"

/* Borrows from the configuration, but for `hash` and `block`. */
typedef struct {
    bool selected;
    SeamMode mode;
    bool fell_back; /* no mode was asked for, and the log cannot follow the table */
    bool history;
    bool protect; /* forbids an automatic copy of the whole table; by default, under CDC */
    bool capture_deletes;
    bool own_privacy; /* an entry for exactly this table has `hash` or `block`, so it inherits no rule */
    const char *cursor;
    const SeamSchedule *schedule;  /* never NULL */
    const SeamSchedule *full_sync; /* may be NULL */
    GPtrArray *hash, *block;       /* column names; never NULL */
} SeamTablePlan;

/* Per setting the most specific matching entry wins; `hash` and `block` add up. The plan is filled even on failure.
 * Fails, naming the choices, where a selected table cannot be synced as asked: `mode: cdc` with an obstacle, history or
 * merge without a key, a missing, hashed or blocked cursor, a blocked key (all of class USAGE), or a fallback above 1
 * GB. */
bool seam_rules_plan(const SeamSourceConfig *source, const SeamTable *table, SeamTablePlan *plan, GError **error);
void seam_table_plan_clear(SeamTablePlan *plan);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SeamTablePlan, seam_table_plan_clear)

/* Whether any entry of the source blocks, or hashes, a column of this name: a newly found table inherits that. */
bool seam_rules_block_anywhere(const SeamSourceConfig *source, const char *column);
bool seam_rules_hash_anywhere(const SeamSourceConfig *source, const char *column);

/* Checks each table and column that the entries name against `tables`. An unknown name is an error of class USAGE with
 * its line and the nearest spelling, unless it is in `seen`; then it only adds a line to `warnings` (of strings).
 * `seen` is a JSON object that the caller keeps between runs; names that were found are added to it. */
bool seam_rules_check_names(const SeamSourceConfig *source, const GPtrArray *tables, json_t *seen, GPtrArray *warnings,
                            GError **error);
