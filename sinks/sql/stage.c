/* Loads folded rows: new keys straight into their table, and the rest into a temporary table to merge from. */
#include "sinks/sql/sql.h"
#include "stream/row.h"

enum { FEWEST_DIRECT_ROWS = 64, MOST_DIRECT_SKIPS_LOG = 6 };

/* The stage's own values, which follow the definition's in a row. After them comes the key to fill gaps from. */
enum { OP, TIME, POSITION, LAST, GAPS, SEQUENCE, UNTIL, FIRST, OWN_COUNT };

static GArray *stage_fields(SeamSql *sql, const SeamSqlTarget *target, int own, bool gaps) {
    static const struct {
        const char *name;
        SeamType type;
    } columns[] = {
        [OP] = {"_seam_op", SEAM_TYPE_INT16},
        [TIME] = {"_seam_time", SEAM_TYPE_TIMESTAMPTZ},
        [POSITION] = {"_seam_position", SEAM_TYPE_TEXT},
        [LAST] = {"_seam_last", SEAM_TYPE_INT16},
        [GAPS] = {"_seam_gaps", SEAM_TYPE_TEXT},
        [SEQUENCE] = {"_seam_sequence", SEAM_TYPE_INT64},
        [UNTIL] = {"_seam_until", SEAM_TYPE_TIMESTAMPTZ},
        [FIRST] = {"_seam_first", SEAM_TYPE_INT16},
    };
    GArray *fields = seam_sql_fields_copy(target->fields);
    for (int i = 0; i < (target->history ? OWN_COUNT : SEQUENCE); i++)
        if (i != GAPS || gaps)
            seam_sql_fields_add(sql, fields, columns[i].name, seam_sql_plain(columns[i].type), own + i);
    for (int i = 0; gaps && i < (int)target->key->len; i++)
        seam_sql_fields_add(sql, fields, SQL(sql, "_seam_from_{0}", seam_sql_number(sql, i)),
                            g_array_index(target->key, SeamSqlField, i).column, own + OWN_COUNT + i);
    return fields;
}

static bool ensure_stage(SeamSql *sql, SeamSqlTarget *target, GError **error) {
    if (target->stage)
        return true;
    const char *name = seam_sql_name(sql, SQL(sql, "_seam_stage_{0}", seam_sql_number(sql, ++sql->stage_count)));
    target->stage = g_strdup(SQL(sql, sql->dialect->stage_name, name));
    g_autoptr(GArray) fields = stage_fields(sql, target, 0, true);
    return seam_sql_run(sql, SQL(sql, sql->dialect->create_stage, name, seam_sql_declare(sql, fields)), error);
}

const char *seam_sql_dropping_stage(SeamSql *sql, const char *stage) {
    return SQL(sql, sql->dialect->drop_stage ? sql->dialect->drop_stage : "DROP TABLE {0}", stage);
}

bool seam_sql_stage_query(SeamSql *sql, SeamSqlTarget *target, const SeamTransaction *transaction, const GArray *fields,
                          const char *values, const char *op, const char *from, int64_t *rows, GError **error) {
    return ensure_stage(sql, target, error) &&
           seam_sql_count(sql,
                          SQL(sql,
                              "INSERT INTO {0} ({1}, _seam_op, _seam_time, _seam_position, _seam_last{2})"
                              " SELECT {3}, {4}, {5}, {6}, 1{7} FROM {8}",
                              target->stage, seam_sql_each(sql, fields, "{0}", ", "),
                              target->history ? ", _seam_sequence, _seam_first" : "", values, op,
                              seam_sql_time(sql, transaction->time), seam_sql_position(sql, transaction),
                              target->history ? SQL(sql, ", {0}, 1", seam_sql_number(sql, transaction->sequence)) : "",
                              from),
                          rows, error);
}

/* ---- From the fold */

typedef struct {
    const SeamTable *definition;
    const SeamSqlTarget *target;
    const SeamFoldEntry *rows;
    size_t count, at;
    bool direct; /* the new keys go, or have gone, straight into the table */
    const SeamVersion *version, *newer;
    int64_t now;
    SeamValue *values, *other;
    char *gaps;
} Walk;

static bool is_new_key(const SeamFoldRow *row) {
    return row->was_absent && !row->last.has_gaps;
}

static void decode(const Walk *walk, SeamBytes encoded, SeamValue *values) {
    SeamReader reader = seam_reader_of(encoded.data, encoded.size);
    seam_row_decode(&reader, walk->definition, values);
}

static bool next_new_key(void *context, const SeamValue **row, G_GNUC_UNUSED GError **error) {
    Walk *walk = context;
    while (walk->at < walk->count && !is_new_key(walk->rows[walk->at].row))
        walk->at++;
    *row = walk->at < walk->count ? walk->values : NULL;
    if (!*row)
        return true;
    const SeamVersion *version = &walk->rows[walk->at++].row->last;
    decode(walk, version->row, walk->values);
    SeamValue *own = walk->values + walk->definition->column_count;
    own[SEAM_OWN_SYNCED] = seam_sql_integer_value(walk->now);
    own[SEAM_OWN_DELETED] =
        version->op == SEAM_OP_DELETE ? seam_sql_integer_value(version->transaction->time) : (SeamValue){0};
    own[SEAM_OWN_POSITION] = seam_sql_position_value(version->transaction);
    return true;
}

/* Under its own key the merge itself keeps what a row lacks. History needs the values, and so does a moved row. */
static bool borrows(const SeamSqlTarget *target, const SeamVersion *version) {
    return version->has_gaps && !version->key_only && (version->moved_from || target->history);
}

static void describe_gaps(Walk *walk, const SeamVersion *version, SeamValue *own) {
    const SeamTable *definition = walk->definition;
    for (int i = 0; i < definition->column_count; i++)
        walk->gaps[i] = walk->values[i].kind == SEAM_VALUE_UNCHANGED ? '1' : '0';
    own[GAPS] = (SeamValue){.kind = SEAM_VALUE_SET, .bytes = {walk->gaps, (size_t)definition->column_count}};
    if (!borrows(walk->target, version))
        return;
    decode(walk, version->moved_from ? *version->moved_from : version->row, walk->other);
    for (int i = 0; i < definition->key_count; i++)
        own[OWN_COUNT + i] = walk->other[definition->key[i]];
}

static SeamStagedOp staged_op(const SeamVersion *version) {
    if (version->op == SEAM_OP_DELETE)
        return version->key_only ? SEAM_STAGED_KEY_ONLY_DELETE : SEAM_STAGED_DELETE;
    return version->op == SEAM_OP_INSERT ? SEAM_STAGED_INSERT : SEAM_STAGED_UPDATE;
}

static bool next_staged(void *context, const SeamValue **row, G_GNUC_UNUSED GError **error) {
    Walk *walk = context;
    walk->newer = walk->version;
    walk->version = walk->version ? walk->version->previous : NULL;
    for (; !walk->version && walk->at < walk->count; walk->at++) {
        walk->newer = NULL;
        if (walk->target->history || !(walk->direct && is_new_key(walk->rows[walk->at].row)))
            walk->version = &walk->rows[walk->at].row->last;
    }
    const SeamVersion *version = walk->version;
    *row = version ? walk->values : NULL;
    if (!version)
        return true;

    const SeamFoldRow *folded = walk->rows[walk->at - 1].row;
    decode(walk, version->row, walk->values);
    SeamValue *own = walk->values + walk->definition->column_count;
    for (int i = 0; i < OWN_COUNT + walk->definition->key_count; i++)
        own[i].kind = SEAM_VALUE_NULL;
    own[OP] = seam_sql_integer_value(staged_op(version));
    own[TIME] = seam_sql_integer_value(version->transaction->time);
    own[POSITION] = seam_sql_position_value(version->transaction);
    own[SEQUENCE] = seam_sql_integer_value(version->transaction->sequence);
    if (!walk->newer && !(walk->direct && is_new_key(folded)))
        own[LAST] = seam_sql_integer_value(1);
    /* A key that was not live has no version to close, unless its copy was ahead of the log. */
    if (!version->previous && !(walk->direct && is_new_key(folded)))
        own[FIRST] = seam_sql_integer_value(1);
    if (version->op == SEAM_OP_DELETE || walk->newer)
        own[UNTIL] = seam_sql_integer_value((version->op == SEAM_OP_DELETE ? version : walk->newer)->transaction->time);
    if (version->has_gaps && !version->key_only)
        describe_gaps(walk, version, own);
    return true;
}

/* A new key may still be there as a deleted row. Where that keeps happening, trying is given up for longer
 * and longer. */
static bool load_new_keys(SeamSql *sql, SeamSqlTable *table, SeamSqlTarget *target, Walk *walk, GError **error) {
    size_t new_keys = 0;
    for (size_t i = 0; i < walk->count; i++)
        new_keys += is_new_key(walk->rows[i].row);
    if (new_keys < FEWEST_DIRECT_ROWS || !target->unique || target->direct_skips-- > 0)
        return true;
    g_autoptr(GArray) fields = seam_sql_target_fields(sql, table, target);
    SeamSqlLoad load = {target->table, (SeamSqlField *)fields->data, (int)fields->len, next_new_key, walk};
    if (!seam_sql_try_load(sql, &load, error))
        return false;
    walk->at = 0;
    walk->direct = !load.duplicate_key;
    target->direct_failures = walk->direct ? 0 : MIN(target->direct_failures + 1, MOST_DIRECT_SKIPS_LOG);
    target->direct_skips = (1 << target->direct_failures) - 1;
    if (walk->direct && !target->history)
        table->altered_values += load.altered_values;
    return true;
}

static SeamStaged survey(const Walk *walk) {
    SeamStaged staged = {.first_sequence = INT64_MAX};
    for (size_t i = 0; i < walk->count; i++) {
        const SeamFoldRow *row = walk->rows[i].row;
        bool done = walk->direct && is_new_key(row);
        staged.merges += !done && !row->last.key_only;
        for (const SeamVersion *version = &row->last; version && (walk->target->history || !done);
             version = version->previous) {
            staged.rows++;
            staged.key_only = staged.key_only || version->key_only;
            staged.borrows = staged.borrows || borrows(walk->target, version);
            if (version->has_gaps && !version->key_only)
                staged.gaps = walk->target->fold;
            staged.first_sequence = MIN(staged.first_sequence, version->transaction->sequence);
            staged.last_sequence = MAX(staged.last_sequence, version->transaction->sequence);
        }
    }
    return staged;
}

static bool write_fold(SeamSql *sql, SeamSqlTable *table, SeamSqlTarget *target, GError **error) {
    const SeamTable *definition = table->definition;
    g_autofree SeamValue *values = g_new(SeamValue, definition->column_count + OWN_COUNT + definition->key_count);
    g_autofree SeamValue *other = g_new(SeamValue, definition->column_count);
    g_autofree char *gaps = g_malloc(definition->column_count);
    Walk walk = {definition, target, .now = g_get_real_time(), .values = values, .other = other, .gaps = gaps};
    walk.rows = seam_fold_finish(target->fold, &walk.count);
    if (!load_new_keys(sql, table, target, &walk, error))
        return false;
    SeamStaged staged = survey(&walk);
    if (staged.rows == 0)
        return true;
    if (!ensure_stage(sql, target, error))
        return false;
    g_autoptr(GArray) fields = stage_fields(sql, target, definition->column_count, staged.gaps != NULL);
    SeamSqlLoad load = {target->stage, (SeamSqlField *)fields->data, (int)fields->len, next_staged, &walk};
    bool ok = seam_sql_load(sql, &load, error) && seam_sql_merge(sql, table, target, &staged, error);
    table->altered_values += load.altered_values;
    return ok;
}

bool seam_sql_flush(SeamSql *sql, SeamSqlTable *table, SeamSqlTarget *target, GError **error) {
    if (!target || !target->fold)
        return true;
    if (!write_fold(sql, table, target, error)) {
        sql->base.culprit = table->definition->id;
        return false;
    }
    sql->folded_bytes -= seam_fold_bytes(target->fold);
    g_clear_pointer(&target->fold, seam_fold_free);
    return true;
}
