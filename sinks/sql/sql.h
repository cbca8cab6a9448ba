/* What the parts of the shared SQL layer have in common. */
#pragma once

#include "apply/fold.h"
#include "sinks/sql/backend.h"

#define SEAM_SQL_OWN_SCHEMA "_seam"
#define SEAM_SQL_HISTORY_SUFFIX "__history"

/* How a mirror and its history stand in the destination. Stored there, in _seam.tables. */
typedef struct {
    /* Its name is the source's; its columns have the destination's names, and its key is the one that is indexed. A
     * column that the source no longer has stays. One whose values could not be carried over has its id negated. Those
     * that the mirror has had from the start are `required`. */
    SeamTable *table;
    char *schema, *name;
    char *history;        /* NULL if there never was one */
    bool history_current; /* it has been kept up until now */
    bool positions;       /* the mirror has _weld_lsn */
    char *key_index;
    json_t *indexes; /* an object from the name of each further index to its columns' ids */
    /* Where DDL commits: the transaction that it last evolved for. The columns which that added keep their `fill`. */
    int64_t sequence;
} SeamSqlLayout;

/* Where folded changes go: a mirror with its history, or a copy. */
typedef struct {
    char *table;
    char *history;   /* NULL unless it is kept */
    GArray *fields;  /* of SeamSqlField: the definition's columns that it holds */
    GArray *key;     /* those of them in the key */
    GArray *dropped; /* its other columns, which every write sets to NULL */
    bool is_copy, positions;
    bool unique;               /* the table refuses a key that it has */
    char *hint, *history_hint; /* follow the alias of the table where it is looked up by key */
    SeamFold *fold;
    char *stage;
    int64_t staged_rows; /* since the stage last gave back its room */
    int direct_failures, direct_skips;
} SeamSqlTarget;

typedef struct {
    SeamTable *definition;
    SeamTable *outdated;   /* what the engine gave, if the layout is ahead of that and `definition` stands in for it */
    SeamSqlLayout *layout; /* for a table without a mirror, what it will be */
    bool exists;
    SeamSqlTarget *mirror, *copy; /* made on demand */
    int64_t altered_values;
    int64_t last_sequence; /* the last transaction that reached its history */
} SeamSqlTable;

typedef struct {
    SeamSink base;
    const SeamSqlDialect *dialect;
    const SeamSqlTransport *transport;
    const SeamSinkSetup *setup;
    SeamSqlConnection *connection;
    SeamSqlConnection *aside; /* for DDL beside the batch; opened on demand */
    json_t *journal;          /* [table id, step] for each step that waits for the commit */
    char *stream;             /* the one claimed for */
    SeamArena arena;          /* for one outdated change */
    SeamLaneId lane;
    int64_t epoch, offset;
    bool in_transaction, plans_scans;
    GHashTable *tables; /* id to SeamSqlTable */
    size_t folded_bytes;
    int stage_count;
    GPtrArray *scratch;      /* texts that live until the engine's call returns */
    GPtrArray *stale_stages; /* to drop in the next batch */
    GHashTable *orphans;     /* label to id, of the mirrors that an earlier stream left; read once */
} SeamSql;

static inline SeamValue seam_sql_integer_value(int64_t integer) {
    return (SeamValue){.kind = SEAM_VALUE_SET, .integer = integer};
}

static inline SeamValue seam_sql_position_value(const SeamTransaction *transaction) {
    return (SeamValue){.kind = transaction->position.size ? SEAM_VALUE_SET : SEAM_VALUE_NULL,
                       .bytes = transaction->position};
}

/* ---- text.c. What these return is scratch. */

/* Takes `text`. */
const char *seam_sql_keep(SeamSql *sql, char *text);
const char *seam_sql_expand(SeamSql *sql, const char *template, const char *const *arguments);
#define SQL(sql, template, ...) seam_sql_expand(sql, template, (const char *const[]){__VA_ARGS__})
const char *seam_sql_name(SeamSql *sql, const char *name);
const char *seam_sql_qualified(SeamSql *sql, const char *schema, const char *name);
/* A table of seam's own: its bare name, and how statements refer to it. */
const char *seam_sql_own_name(SeamSql *sql, const char *name);
const char *seam_sql_own(SeamSql *sql, const char *name);
const char *seam_sql_number(SeamSql *sql, int64_t number);
const char *seam_sql_value(SeamSql *sql, const SeamColumn *column, const SeamValue *value);
const char *seam_sql_text(SeamSql *sql, const char *text);
const char *seam_sql_time(SeamSql *sql, int64_t microseconds);
const char *seam_sql_position(SeamSql *sql, const SeamTransaction *transaction);
const char *seam_sql_type(SeamSql *sql, const SeamColumn *column);
/* The template once for each field, given its name and its number, with `separator` between. */
const char *seam_sql_each(SeamSql *sql, const GArray *fields, const char *template, const char *separator);
/* "name type, ..." */
const char *seam_sql_declare(SeamSql *sql, const GArray *fields);
/* The whole statement; `how` is "" or "IF NOT EXISTS ". */
const char *seam_sql_creating(SeamSql *sql, const char *how, const char *table, const char *columns);
/* Columns of the types that the layer itself needs. */
const SeamColumn *seam_sql_plain(SeamType type);

/* An array of SeamSqlField that owns their names. */
GArray *seam_sql_fields_new(void);
GArray *seam_sql_fields_copy(const GArray *fields);
void seam_sql_fields_add(SeamSql *sql, GArray *fields, const char *name, const SeamColumn *column, int index);

/* ---- connection.c */

/* Both open the batch's transaction if need be. */
bool seam_sql_run(SeamSql *sql, const char *statements, GError **error);
bool seam_sql_count(SeamSql *sql, const char *statements, int64_t *rows, GError **error);
bool seam_sql_load(SeamSql *sql, SeamSqlLoad *load, GError **error);
/* Runs statements that may well fail, and then leaves all as it was. False only if the batch cannot go on. */
bool seam_sql_try(SeamSql *sql, const char *statements, bool *succeeded, GError **error);
/* The same for a load, which may meet a key that is there already: see its `duplicate_key`. */
bool seam_sql_try_load(SeamSql *sql, SeamSqlLoad *load, GError **error);
/* All the values of a query, row after row; NULL for NULL. */
GPtrArray *seam_sql_texts(SeamSql *sql, const char *query, int columns, GError **error);
bool seam_sql_any(SeamSql *sql, const char *query, bool *any, GError **error);
bool seam_sql_plan(SeamSql *sql, bool scans, GError **error);
bool seam_sql_finish(SeamSql *sql, GError **error);

/* ---- journal.c. Where DDL is transactional, each of these simply does its work in the batch. */

static inline bool seam_sql_ddl_commits(const SeamSql *sql) {
    return sql->dialect->statement_size != NULL;
}

/* For DDL on a table, and for every statement that depends on it. */
bool seam_sql_alter(SeamSql *sql, const SeamSqlLayout *layout, const char *statements, GError **error);
/* For DDL that takes effect at once, and does no harm if the batch is then undone. */
bool seam_sql_prepare(SeamSql *sql, const char *statement, GError **error);
/* Calls `reshape`, and has what that alters take effect before the batch goes on. */
typedef bool (*SeamSqlReshape)(SeamSql *sql, const SeamTransaction *transaction, const SeamTable *definition,
                               GError **error);
bool seam_sql_reshape(SeamSql *sql, const SeamTransaction *transaction, const SeamTable *definition,
                      SeamSqlReshape reshape, GError **error);
/* Stores the progress, commits, and runs the steps that waited for it. */
bool seam_sql_conclude(SeamSql *sql, const SeamProgress *progress, GError **error);
/* Runs the steps that an earlier writer left. */
bool seam_sql_journal_resume(SeamSql *sql, GError **error);
/* Fails if the table has a step that could not be run. */
bool seam_sql_journal_check(SeamSql *sql, int table, GError **error);
/* Only where DDL commits. Takes `step`: a statement, or what seam_sql_rehash_step() runs. */
void seam_sql_journal_add(SeamSql *sql, const SeamSqlLayout *layout, json_t *step);

/* ---- outdated.c */

/* If the layout is ahead of the table's definition, puts one in its place that fits the layout. */
bool seam_sql_stand_in(SeamSql *sql, SeamSqlTable *table, const SeamTransaction *transaction);
/* Folds a change of the outdated definition. */
bool seam_sql_fold_outdated(SeamSql *sql, const SeamSqlTable *table, SeamFold *fold, const SeamTransaction *transaction,
                            const SeamChange *change, GError **error);
/* Fails if the definition is outdated: only changes can be written under such a one. */
bool seam_sql_expect_current(const SeamSqlTable *table, GError **error);

/* ---- names.c: a name keeps its spelling if it fits and is free, and else gets a suffix made from `identity`. */

char *seam_sql_fit(const SeamSqlDialect *dialect, const char *spelling, const char *identity, int attempt);
bool seam_sql_same_name(const SeamSqlDialect *dialect, const char *a, const char *b);
/* A name that no column of `table` has, nor any that seam or the database adds. */
char *seam_sql_column_name(const SeamSqlDialect *dialect, const SeamTable *table, const char *wanted);
/* Finds and reserves the place of a mirror, or with `suffix` of its companion. Refuses one that is somebody else's. */
bool seam_sql_place(SeamSql *sql, const SeamTable *definition, const char *suffix, char **schema, char **name,
                    GError **error);
bool seam_sql_vacate(SeamSql *sql, const char *schema, const char *name, GError **error);
/* Into the layout's schema. */
bool seam_sql_move_table(SeamSql *sql, const SeamSqlLayout *layout, const char *from_schema, const char *from,
                         const char *name, GError **error);
/* A name of its own for an index, or for a column or table on its way somewhere. */
const char *seam_sql_spare_name(SeamSql *sql);

/* ---- catalog.c */

bool seam_sql_table_exists(SeamSql *sql, const char *schema, const char *name, bool *exists, GError **error);
bool seam_sql_ensure_schema(SeamSql *sql, const char *schema, GError **error);
bool seam_sql_store_progress(SeamSql *sql, const SeamProgress *progress, GError **error);

/* ---- layout.c */

SeamSqlLayout *seam_sql_layout_new(SeamSql *sql, const SeamTable *definition);
void seam_sql_layout_free(SeamSqlLayout *layout);
/* `*layout` is NULL if the table has no mirror. */
bool seam_sql_layout_load(SeamSql *sql, const SeamTable *definition, SeamSqlLayout **layout, GError **error);
/* The same, but takes over a mirror that an earlier stream left under the table's name. */
bool seam_sql_layout_find(SeamSql *sql, const SeamTable *definition, SeamSqlLayout **layout, GError **error);
bool seam_sql_layout_store(SeamSql *sql, const SeamSqlLayout *layout, GError **error);
bool seam_sql_layout_remove(SeamSql *sql, const SeamSqlLayout *layout, GError **error);
/* Gives the layout a column for this one of `definition`, under `name`. */
SeamColumn *seam_sql_layout_add(SeamSql *sql, SeamSqlLayout *layout, const SeamTable *definition,
                                const SeamColumn *column, const char *name);
void seam_sql_layout_retype(SeamSql *sql, SeamColumn *stored, const SeamTable *definition, const SeamColumn *column);
/* The column as a layout would hold it; borrows from it. */
SeamColumn seam_sql_layout_form(SeamSql *sql, const SeamTable *definition, const SeamColumn *column);
void seam_sql_layout_name(SeamColumn *stored, const char *name, const char *source_name);
const char *seam_sql_source_name(const SeamColumn *stored);
const char *seam_sql_mirror_name(SeamSql *sql, const SeamSqlLayout *layout);
const char *seam_sql_history_name(SeamSql *sql, const SeamSqlLayout *layout);
/* Every column of the layout, or those of its key. */
GArray *seam_sql_layout_fields(SeamSql *sql, const SeamSqlLayout *layout, bool key_only);

/* ---- indexes.c */

bool seam_sql_create_indexes(SeamSql *sql, const SeamSqlLayout *layout, GError **error);
bool seam_sql_drop_indexes(SeamSql *sql, const SeamSqlLayout *layout, GError **error);
bool seam_sql_index_history(SeamSql *sql, const SeamSqlLayout *layout, const char *history, GError **error);
void seam_sql_choose_hints(SeamSql *sql, const SeamSqlLayout *layout, SeamSqlTarget *target);
/* What the dialect's `add_key` takes as columns. `*unique`, if asked for, says whether it refuses a key twice. */
const char *seam_sql_key_clause(SeamSql *sql, const GArray *key, bool loose, bool *unique);
/* So that the mirror's rows can be found by these columns (indexes into the definition). */
bool seam_sql_ensure_index(SeamSql *sql, SeamSqlTable *table, const int *columns, int count, GError **error);
/* Indexes the mirror by the definition's key, giving up the rows that it cannot tell apart. */
bool seam_sql_rekey(SeamSql *sql, SeamSqlTable *table, GError **error);

/* ---- evolve.c */

/* Alters the mirror and its history to hold the table's definition. */
bool seam_sql_evolve(SeamSql *sql, SeamSqlTable *table, const SeamTransaction *transaction, GError **error);

/* ---- rehash.c */

/* Fills the column `into` of mirror and history with the hashes of `stored`. */
bool seam_sql_rehash(SeamSql *sql, const SeamSqlLayout *layout, const SeamColumn *stored, const char *into,
                     GError **error);
bool seam_sql_expect_hash_key(const SeamSql *sql, const SeamColumn *column, GError **error);
bool seam_sql_rehash_step(SeamSql *sql, const json_t *step, GError **error);

/* ---- copy.c */

/* Whether the rows m and s differ in any of the fields. */
const char *seam_sql_any_differs(SeamSql *sql, const SeamSqlField *fields, guint count);

/* ---- history.c */

/* Where history is wanted and has not been kept up: makes its table if need be, and brings it level with the mirror. */
bool seam_sql_start_history(SeamSql *sql, SeamSqlTable *table, const SeamTransaction *transaction, GError **error);
/* The statements that add the stage's rows to the history. `split` is a transaction that may be there already, or 0. */
const char *seam_sql_history_statements(SeamSql *sql, const SeamSqlTarget *target, int64_t split, bool key_only,
                                        const char *now);

/* ---- target.c */

/* With `copy`, its hidden table; else the mirror. */
SeamSqlTarget *seam_sql_target_new(SeamSql *sql, const SeamSqlTable *table, const SeamCopy *copy);
void seam_sql_target_free(SeamSql *sql, SeamSqlTarget *target);
SeamSqlTarget *seam_sql_target(SeamSql *sql, SeamSqlTable *table, SeamTarget which);
/* Where DDL commits each copy has a name of its own, and a NULL `copy` gives what those of the table start with. */
const char *seam_sql_copy_name(SeamSql *sql, int table, const SeamCopy *copy);
enum { SEAM_OWN_SYNCED, SEAM_OWN_DELETED, SEAM_OWN_POSITION, SEAM_OWN_COUNT };
/* Its fields, then seam's own columns, whose values follow the definition's in a row. */
GArray *seam_sql_target_fields(SeamSql *sql, const SeamSqlTable *table, const SeamSqlTarget *target);

/* ---- stage.c */

/* What a staged row says. Without history, only whether it deletes matters. Statements know these by number. */
typedef enum {
    SEAM_STAGED_SNAPSHOT,
    SEAM_STAGED_INSERT,
    SEAM_STAGED_UPDATE,
    SEAM_STAGED_DELETE,
    SEAM_STAGED_KEY_ONLY_DELETE,
} SeamStagedOp;

/* What the stage holds. */
typedef struct {
    int64_t rows;
    int64_t merges; /* rows that give a key its last values */
    bool key_only;  /* there are deletes without values */
    bool borrows;   /* there are rows whose gaps must be filled from the mirror first */
    const SeamFold *gaps;
    int64_t first_sequence, last_sequence;
} SeamStaged;

const char *seam_sql_dropping_stage(SeamSql *sql, const char *stage);
/* Writes out what has been folded for the target. */
bool seam_sql_flush(SeamSql *sql, SeamSqlTable *table, SeamSqlTarget *target, GError **error);
/* Stages the rows of `from` (a FROM clause) with `values` for the `fields`, as changes made by the transaction. */
bool seam_sql_stage_query(SeamSql *sql, SeamSqlTarget *target, const SeamTransaction *transaction, const GArray *fields,
                          const char *values, const char *op, const char *from, int64_t *rows, GError **error);

/* ---- merge.c */

/* Applies the stage to the target and its history, and empties it. */
bool seam_sql_merge(SeamSql *sql, SeamSqlTable *table, SeamSqlTarget *target, const SeamStaged *staged, GError **error);
/* Marks deleted the live rows (as m) that meet the condition. */
bool seam_sql_delete_where(SeamSql *sql, SeamSqlTable *table, SeamSqlTarget *target, const SeamTransaction *transaction,
                           const char *condition, GError **error);
/* "m.key = s.key" */
const char *seam_sql_same_key(SeamSql *sql, const SeamSqlTarget *target);
const char *seam_sql_assign(SeamSql *sql, const char *column, const char *expression);

/* ---- sink.c */

/* The table as last defined. */
SeamSqlTable *seam_sql_table(SeamSql *sql, int id);
/* The same, or for a sink that only reads, as the destination has it. */
SeamSqlTable *seam_sql_table_to_read(SeamSql *sql, const SeamTable *definition, GError **error);
/* Gives the table this definition, and alters its mirror to hold it. */
bool seam_sql_table_define(SeamSql *sql, const SeamTransaction *transaction, const SeamTable *definition,
                           GError **error);
/* Forgets the targets, after the layout has changed. */
void seam_sql_table_reset(SeamSql *sql, SeamSqlTable *table);
/* Ends one of the engine's calls, freeing the scratch. Returns `ok`. */
bool seam_sql_leave(SeamSql *sql, bool ok);
