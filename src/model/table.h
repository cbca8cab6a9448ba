/* A table's definition. Once shared it never changes: a new definition is a new object. */
#pragma once

#include "base/error.h"
#include "base/json.h"
#include "model/value.h"

typedef enum { SEAM_MODE_CDC, SEAM_MODE_FULL, SEAM_MODE_MERGE, SEAM_MODE_APPEND } SeamMode;

typedef struct {
    int id; /* given by the engine, from 1; stays through renames, and is never reused in its table */
    char *name;
    SeamType type;
    int precision; /* digits of a number, greatest length of a text; 0 if unlimited or not applicable */
    int scale;     /* digits after the point, of a number or of the seconds */
    char *native;  /* the source's spelling of the type, valid in a destination of the same dialect; may be NULL */
    char *meaning; /* the source's type where neither of those tells it, such as bit(8) for an integer; or NULL */
    bool required; /* NOT NULL at the source */
    bool hashed;
    char *fill; /* canonical text of what older rows hold in a new column, or NULL */
    /* The source's own memory, never sent to destinations; holds no value of the column. The engine reads one member:
     * "number", where the source has one that stays with the column through renames. */
    json_t *notes;
} SeamColumn;

typedef enum { SEAM_ACTION_NONE, SEAM_ACTION_CASCADE, SEAM_ACTION_SET_NULL } SeamAction;

/* A foreign key whose effects the source's log leaves out. Names are as the source's catalog last gave them. */
typedef struct {
    char **columns;
    char *parent_schema, *parent_name;
    char **parent_columns;
    SeamAction on_delete, on_update;
} SeamReference;

typedef struct {
    int id;      /* given by the engine, from 1; stays through renames and is unique in its source */
    int version; /* rises with each definition that the stream carries */
    char *schema, *name;
    bool in_default_schema; /* public, or the URL's database */
    char *dialect;          /* the kind of source, which says how to read `native` */
    SeamColumn *columns;
    int column_count;
    int *key; /* indexes into `columns` */
    int key_count;
    GPtrArray *references; /* of SeamReference; never NULL */

    /* Set by the engine. */
    SeamMode mode;
    bool history;
    bool soft_deletes; /* false only where `mode: full` was asked for, or there is no key */
    GArray *blocked;   /* int ids of columns that destinations must not hold, absent from `columns`; never NULL */

    /* Set by the source, and never sent to destinations. */
    char *origin;   /* identifies the object through renames, such as an OID; NULL if the source has nothing such */
    char *obstacle; /* why the log cannot follow this table, or NULL */
    char *remedy;   /* the statement that removes the obstacle; may be NULL */
    int64_t estimated_rows, estimated_bytes;
    json_t *notes;
} SeamTable;

SeamTable *seam_table_new(const char *dialect, const char *schema, const char *name);
/* A deep copy, to edit before sharing. */
SeamTable *seam_table_copy(const SeamTable *table);
/* References are counted atomically. */
SeamTable *seam_table_ref(const SeamTable *table);
void seam_table_unref(SeamTable *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SeamTable, seam_table_unref)
/* An array that owns a reference to each of its tables. */
GPtrArray *seam_tables_new(void);

/* Both return the new column, which stays where it is until columns are next added or removed. */
SeamColumn *seam_table_add_column(SeamTable *table, const char *name, SeamType type);
SeamColumn *seam_table_add_copy(SeamTable *table, const SeamColumn *column);
/* Keeps `key` pointing at the right columns; removing a key column leaves no key. */
void seam_table_remove_column(SeamTable *table, int index);
void seam_table_add_key(SeamTable *table, int index);
/* Zeroed, and owned by the table. */
SeamReference *seam_table_add_reference(SeamTable *table);

/* An index into `columns`, or -1. */
int seam_table_find_name(const SeamTable *table, const char *name);
int seam_table_find_id(const SeamTable *table, int id);
bool seam_table_is_key(const SeamTable *table, int index);

bool seam_table_has_hashed_key(const SeamTable *table);
/* Whether the same columns, by id, make up both keys. */
bool seam_table_same_key(const SeamTable *a, const SeamTable *b);
bool seam_ids_contain(const GArray *ids, int id);

/* Whether an update gives the row another key. A part that `before` lacks has not changed. */
bool seam_table_key_changes(const SeamTable *table, const SeamValue *before, const SeamValue *after);
/* Whether any value is UNCHANGED. */
bool seam_row_has_gaps(const SeamTable *table, const SeamValue *row);

bool seam_table_same_name(const SeamTable *a, const SeamTable *b);
void seam_table_take_name(SeamTable *table, const SeamTable *from);
/* What users call it within its source: "orders", or "sales.orders" outside the default schema. */
char *seam_table_label(const SeamTable *table);

/* Every field but the estimates, with defaults left out; equal definitions give equal JSON. */
json_t *seam_table_to_json(const SeamTable *table);
SeamTable *seam_table_from_json(const json_t *json, GError **error);

bool seam_column_same_type(const SeamColumn *a, const SeamColumn *b);
/* Whether every value of `from` is also a value of `to`. */
bool seam_column_widens(const SeamColumn *from, const SeamColumn *to);

/* Whether a destination's column can stay through the change: it is widened, or is long enough as it is. */
bool seam_column_carries_over(const SeamColumn *from, const SeamColumn *to);

const char *seam_mode_name(SeamMode mode);
bool seam_mode_from_name(const char *name, SeamMode *mode);
