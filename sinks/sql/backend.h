/* All that a SQL destination adds to the shared layer: a dialect, which is pure text, and a transport. */
#pragma once

#include "apply/sink.h"

/* In templates, {0}, {1}... stand for the arguments named beside each. Names come quoted unless they are called text.
 */
typedef struct {
    const char *name; /* columns of a source with this dialect keep their `native` types */
    char quote;
    int longest_name; /* bytes */
    bool has_schemas, ignores_case;
    bool keys_by_value;                /* 1.0 and 1.00 are one key */
    const char *const *system_columns; /* NULL-terminated */

    char *(*type_name)(const SeamColumn *column);
    void (*literal)(GString *sql, const SeamColumn *column, const SeamValue *value);
    /* A form of expression {0} on which equality exists, and holds only for the very same value. */
    const char *(*exact_form)(const SeamColumn *column);

    const char *begin;
    const char *lock_catalog; /* until the transaction ends; may be NULL */
    const char *plan_lookups; /* joins that follow are of a few rows with a large table; may be NULL */
    const char *plan_scans;   /* they are of whole tables; may be NULL */
    const char *table_exists; /* schema, name (text): a row if anything of that name is there */
    const char *schema_exists;
    const char *differs;       /* two expressions, either of which may be NULL */
    const char *update_join;   /* table (as m), assignments, other table (as s), condition */
    const char *assignment;    /* column, expression */
    const char *create_stage;  /* name, columns */
    const char *stage_name;    /* name: how to refer to it */
    const char *shrink_stage;  /* name: empties it, and gives back the room */
    const char *add_key;       /* table, index, columns */
    const char *drop_key;      /* table, index */
    const char *drop_required; /* table, column: for one that leaves the key; may be NULL */
    const char
        *adopt_grants;      /* schema, name (text): a query for the statements that a new table there is due; or NULL */
    const char *add_filled; /* table, column, type, literal: adds it with that value in every row */
    const char *retype;     /* table, column, type; NULL where the column has to be replaced */
    /* schema, name, name of its history (text): a query for the statement that drops and the one that makes again each
     * view that depends on either table, a view before those that depend on it. */
    const char *dependent_views;
} SeamSqlDialect;

/* A column of a table, and where its value is in the rows given. */
typedef struct {
    char *name; /* quoted */
    const SeamColumn *column;
    int index;
} SeamSqlField;

typedef struct {
    const char *table;
    const SeamSqlField *fields;
    int field_count;
    SeamNextRow next; /* an UNCHANGED value is loaded as NULL */
    void *context;
    int64_t altered_values; /* counted up by the transport */
    bool duplicate_key;     /* set by it where that is why it failed */
} SeamSqlLoad;

typedef struct SeamSqlConnection SeamSqlConnection; /* defined by each transport */

typedef struct {
    SeamSqlConnection *(*connect)(const SeamSinkSetup *setup, GError **error);
    /* Undoes an open transaction. */
    void (*close)(SeamSqlConnection *connection);
    bool (*check)(SeamSqlConnection *connection, const char *source, SeamFindings *findings, GError **error);
    /* Runs statements. `*rows`, if asked for, is how many the last one matched. */
    bool (*run)(SeamSqlConnection *connection, const char *sql, int64_t *rows, GError **error);
    /* Streams the rows of one query, as values of `fields`' columns. With `fields` NULL they are all text. */
    bool (*query)(SeamSqlConnection *connection, const char *sql, const SeamSqlField *fields, int count,
                  SeamRowFunc each, void *context, GError **error);
    bool (*load)(SeamSqlConnection *connection, SeamSqlLoad *load, GError **error);
} SeamSqlTransport;

/* The shared layer. A destination's SeamSinkOps is its own `open`, which calls this, and SEAM_SQL_SINK_OPS. */
SeamSink *seam_sql_open(const SeamSinkOps *ops, const SeamSqlDialect *dialect, const SeamSqlTransport *transport,
                        const SeamSinkSetup *setup, GError **error);

void seam_sql_close(SeamSink *sink);
bool seam_sql_check(SeamSink *sink, SeamFindings *findings, GError **error);
bool seam_sql_owner(SeamSink *sink, SeamClaim *claim, GError **error);
bool seam_sql_claim(SeamSink *sink, SeamLaneId lane, const SeamClaim *previous, const SeamClaim *claim,
                    SeamProgress *progress, GError **error);
void seam_sql_forget(SeamSink *sink, int id);
bool seam_sql_define(SeamSink *sink, const SeamTransaction *transaction, const SeamTable *table, SeamStanding *standing,
                     GError **error);
bool seam_sql_change(SeamSink *sink, SeamTarget target, const SeamTransaction *transaction, const SeamChange *change,
                     GError **error);
bool seam_sql_truncate(SeamSink *sink, SeamTarget target, const SeamTransaction *transaction, const SeamTable *table,
                       GError **error);
bool seam_sql_copy_begin(SeamSink *sink, const SeamTable *table, const SeamCopy *copy, GError **error);
bool seam_sql_copy_rows(SeamSink *sink, const SeamTransaction *transaction, const SeamTable *table,
                        const SeamCopy *copy, SeamNextRow next, void *context, GError **error);
bool seam_sql_copy_mirror(SeamSink *sink, const SeamTable *table, const SeamCopy *copy, GError **error);
bool seam_sql_copy_seal(SeamSink *sink, const SeamTable *table, const SeamCopy *copy, GError **error);
bool seam_sql_copy_end(SeamSink *sink, const SeamTransaction *transaction, const SeamTable *table, const SeamCopy *copy,
                       GError **error);
bool seam_sql_commit(SeamSink *sink, const SeamProgress *progress, GError **error);
bool seam_sql_read(SeamSink *sink, const SeamLookup *lookup, SeamRowFunc each, void *context, GError **error);
int64_t seam_sql_altered_values(SeamSink *sink, int id);

#define SEAM_SQL_SINK_OPS                                                                                              \
    .close = seam_sql_close, .check = seam_sql_check, .owner = seam_sql_owner, .claim = seam_sql_claim,                \
    .forget = seam_sql_forget, .define = seam_sql_define, .change = seam_sql_change, .truncate = seam_sql_truncate,    \
    .copy_begin = seam_sql_copy_begin, .copy_rows = seam_sql_copy_rows, .copy_mirror = seam_sql_copy_mirror,           \
    .copy_seal = seam_sql_copy_seal, .copy_end = seam_sql_copy_end, .commit = seam_sql_commit, .read = seam_sql_read,  \
    .altered_values = seam_sql_altered_values, .takes_partitions = true

/* Appends `text` between two of `quote`, doubling those inside. */
void seam_sql_append_quoted(GString *sql, SeamBytes text, char quote);
