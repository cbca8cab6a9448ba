/* All that a SQL destination adds to the shared layer: a dialect, which is pure text, and a transport. */
#pragma once

#include "apply/sink.h"

/* A column of a table, and where its value is in the rows given. */
typedef struct {
    char *name; /* quoted */
    const SeamColumn *column;
    int index;
    bool in_key;
} SeamSqlField;

#define SEAM_SQL_LOOSE_KEY "_seam_key" /* the name of an index that `loose_key` declares */

/* In templates, {0}, {1}... stand for the arguments named beside each. Names come quoted unless they are
 * called text. */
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
    /* Ends the other sessions that ran this with the same {0} (a source) and {1} (a lane's number). May be NULL. */
    const char *displace;
    const char *plan_lookups; /* joins that follow are of a few rows with a large table; may be NULL */
    const char *plan_scans;   /* they are of whole tables; may be NULL */
    const char *table_exists; /* schema, name (text): a row if anything of that name is there */
    const char *schema_exists;
    const char *differs;       /* two expressions, either of which may be NULL */
    const char *update_join;   /* table (as m), assignments, other table (as s), condition, hint */
    const char *assignment;    /* column, expression */
    const char *create_stage;  /* name, columns */
    const char *stage_name;    /* name: how to refer to it */
    const char *shrink_stage;  /* name: empties it, and gives back the room; NULL where it has to be dropped */
    const char *add_key;       /* table, index, columns */
    const char *drop_key;      /* table, index */
    const char *drop_required; /* table, column, type: for one that leaves the key; may be NULL */
    /* schema, name (text): a query for the statements that a new table there is due; may be NULL */
    const char *adopt_grants;
    const char *add_filled; /* table, column, type, literal: adds it with that value in every row */
    bool fills_at_once;     /* so that takes no time, however many rows there are */
    const char *retype;     /* table, column, type; NULL where the column has to be replaced */
    /* schema, name, name of its history (text): a query for the statement that drops and the one that makes again each
     * view that depends on either table, a view before those that depend on it. NULL where views block nothing. */
    const char *dependent_views;

    /* ---- The rest is NULL where the usual will do. */

    /* Set where DDL commits the open transaction: the size of the first of several statements. See journal.c. */
    size_t (*statement_size)(const char *statements);
    bool (*allows_character)(gunichar character, bool is_last);                  /* in a name */
    bool (*must_unbound)(const SeamTable *definition, const SeamColumn *column); /* a row has no room for its length */
    /* Set where an index holds only the start of a long value: its list of columns. `*whole` says that none is cut. */
    char *(*index_columns)(const SeamSqlField *fields, int count, bool *whole);
    const char *unique_key, *loose_key; /* that list: the clause that declares a key, when whole and when not */
    const char *(*read_form)(const SeamColumn *column); /* of expression {0}, which a query gives without loss */
    const char *(*sort_form)(const SeamColumn *column); /* an exact form that sorting looks at all of */
    const char *table_options;                          /* follow the columns of CREATE TABLE */
    const char *mirror_options;                         /* follow those, for a table that will be updated */
    /* Set where renaming a table takes time for every other table. The first copy, the mirror: renames a large one. */
    const char *rename_large_copy;
    const char *update_each; /* as update_join, but going through m and looking up s */
    const char *delete_join; /* table (as m), other table (as s), condition, hint */
    const char *index_hint;  /* index: follows the alias of a table that is to be looked up by it */
    const char *drop_stage;  /* name */
    const char *drop_index;  /* table, index */
    const char *move_table;  /* table, its new place */
    const char *tables_from; /* schema, the start of a name (text): a query for such names */
} SeamSqlDialect;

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

    /* Optional: the dialect of this very server, where that is not the one given to seam_sql_open(). */
    const SeamSqlDialect *(*dialect)(SeamSqlConnection *connection);
    /* Where DDL commits. Whether the last statement failed as one does that has been run before. */
    bool (*was_done)(SeamSqlConnection *connection);
    /* Where DDL commits. Waits for a lock, or releases it. It lasts while the server is at work for the connection. */
    bool (*lock)(SeamSqlConnection *connection, const char *name, bool held, GError **error);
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
bool seam_sql_finished(SeamSink *sink, int id, GError **error);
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
bool seam_sql_copy_seal(SeamSink *sink, const SeamTransaction *transaction, const SeamTable *table,
                        const SeamCopy *copy, GError **error);
bool seam_sql_copy_end(SeamSink *sink, const SeamTransaction *transaction, const SeamTable *table, const SeamCopy *copy,
                       GError **error);
bool seam_sql_commit(SeamSink *sink, const SeamProgress *progress, GError **error);
bool seam_sql_read(SeamSink *sink, const SeamLookup *lookup, SeamRowFunc each, void *context, GError **error);
int64_t seam_sql_altered_values(SeamSink *sink, int id);

#define SEAM_SQL_SINK_OPS                                                                                              \
    .close = seam_sql_close, .check = seam_sql_check, .owner = seam_sql_owner, .claim = seam_sql_claim,                \
    .forget = seam_sql_forget, .finished = seam_sql_finished, .define = seam_sql_define, .change = seam_sql_change,    \
    .truncate = seam_sql_truncate, .copy_begin = seam_sql_copy_begin, .copy_rows = seam_sql_copy_rows,                 \
    .copy_mirror = seam_sql_copy_mirror, .copy_seal = seam_sql_copy_seal, .copy_end = seam_sql_copy_end,               \
    .commit = seam_sql_commit, .read = seam_sql_read, .altered_values = seam_sql_altered_values,                       \
    .takes_partitions = true

/* Appends `text` between two of `quote`, doubling those inside. */
void seam_sql_append_quoted(GString *sql, SeamBytes text, char quote);
