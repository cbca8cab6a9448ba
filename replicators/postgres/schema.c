#include "replicators/postgres/schema.h"

#include "replicators/postgres/align.h"
#include "replicators/postgres/catalog.h"
#include "replicators/postgres/types.h"

/* A table's way from one definition to the next. */
typedef struct {
    SeamPostgresSource *source;
    const SeamTable *known;
    SeamTable *next;
    char *doubt; /* the first reason for one */
} Step;

static void step_clear(Step *step) {
    g_clear_pointer(&step->next, seam_table_unref);
    g_free(step->doubt);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Step, step_clear)

G_GNUC_PRINTF(2, 3) static void doubt(Step *step, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    if (!step->doubt)
        step->doubt = g_strdup_vprintf(format, arguments);
    va_end(arguments);
}

static void set_flag(SeamColumn *column, const char *name) {
    json_object_set_new(column->notes, name, json_true());
}

static bool same_note(const json_t *a, const json_t *b, const char *name) {
    const json_t *first = json_object_get(a, name), *second = json_object_get(b, name);
    return first == second || json_equal(first, second);
}

static const SeamColumn *counterpart(const SeamTable *table, const SeamColumn *column) {
    return seam_postgres_column_numbered(table, seam_postgres_note(column, "number"));
}

static bool same_type(const SeamColumn *a, const SeamColumn *b) {
    return same_note(a->notes, b->notes, "type") && same_note(a->notes, b->notes, "modifier");
}

/* Altering replaces the definition, so `known` must not be used afterwards. `*table` is the new one, if any. */
static bool take_step(Step *step, SeamCapture *capture, const SeamTable **table, GError **error) {
    if (!seam_capture_alter(capture, step->known, step->next, error))
        return false;
    *table = seam_capture_find_origin(capture, step->next->origin);
    return !*table || !step->doubt || seam_capture_doubt(capture, *table, error, "%s", step->doubt);
}

/* ---- What a change to one column means for the rows that were there before */

static void judge_type(Step *step, const SeamColumn *old, const SeamColumn *column) {
    bool padded = seam_postgres_wire_type(old) == SEAM_POSTGRES_BLANK_PADDED ||
                  seam_postgres_wire_type(column) == SEAM_POSTGRES_BLANK_PADDED;
    if (!seam_column_same_type(old, column) && (padded || !seam_column_widens(old, column)))
        doubt(step, "column \"%s\" changed from %s to %s, and the log does not say what became of its values",
              column->name, old->native, column->native);
}

static bool judge_addition(Step *step, SeamColumn *column, const SeamTable *current, GError **error) {
    int namesake = seam_table_find_name(step->known, column->name);
    if (namesake >= 0 && !counterpart(current, &step->known->columns[namesake]))
        doubt(step, "column \"%s\" was dropped and added again", column->name);
    if (json_object_get(column->notes, "generated")) {
        set_flag(column, "stale");
        return true;
    }
    bool lost;
    if (!seam_postgres_catalog_fill(step->source, step->known, column, &lost, error))
        return false;
    if (lost && (seam_postgres_note(column, "default") || seam_json_flag(column->notes, "identity")))
        doubt(step, "column \"%s\" was added, and neither the log nor the catalog holds what older rows got",
              column->name);
    else if (lost) /* most likely NULL, but a default may have been dropped since */
        set_flag(column, "stale");
    return true;
}

/* Whether every label and layout that the old values depend on is still as it was. New labels do no harm. */
static bool shape_lasts(const SeamColumn *old, const SeamColumn *column) {
    const char *before = seam_json_string(old->notes, "shape"), *now = seam_json_string(column->notes, "shape");
    if (!before || g_strcmp0(before, now) == 0 || !same_note(old->notes, column->notes, "type"))
        return true;
    g_auto(GStrv) words = g_strsplit(before, " ", 0);
    for (char **word = words; *word; word++)
        if (!now || !strstr(now, *word))
            return false;
    return true;
}

static bool is_altered(const SeamColumn *old, const SeamColumn *column) {
    return old && (seam_json_flag(old->notes, "altered") || !same_type(old, column));
}

/* Changing one column's type can touch the catalog rows of its neighbours as well. */
static bool touched_with_another(const Step *step, const SeamColumn *column) {
    for (int i = 0; i < step->next->column_count; i++) {
        const SeamColumn *other = &step->next->columns[i];
        if (same_note(other->notes, column->notes, "version") && is_altered(counterpart(step->known, other), other))
            return true;
    }
    return false;
}

/* VACUUM FULL and TRUNCATE rewrite a table too. Only ALTER COLUMN TYPE can change values while doing so; it touches the
 * column's catalog row and makes its default again, also when USING leaves the type as it was. */
static void judge_rewrite(Step *step, const SeamColumn *old, SeamColumn *column) {
    bool altered = is_altered(old, column);
    bool same_default = same_note(old->notes, column->notes, "default");
    if (!altered &&
        (same_note(old->notes, column->notes, "version") || (same_default && seam_postgres_note(column, "default"))))
        return;
    bool explained = altered || old->required != column->required || !g_str_equal(old->name, column->name) ||
                     !same_note(old->notes, column->notes, "missing") || seam_postgres_note(old, "default") ||
                     !same_default;
    if (explained || touched_with_another(step, column))
        set_flag(column, "stale");
    else
        doubt(step, "the table was rewritten with a change to column \"%s\", whose new values are not in the log",
              column->name);
}

static void judge_kept(Step *step, const SeamColumn *old, SeamColumn *column, bool rewritten) {
    column->id = old->id;
    judge_type(step, old, column);
    if (!shape_lasts(old, column))
        doubt(step, "the type of column \"%s\" was altered, so its stored values now read differently", column->name);
    if (rewritten)
        judge_rewrite(step, old, column);
    const json_t *generated = json_object_get(column->notes, "generated");
    bool regenerated = generated ? !same_note(json_object_get(old->notes, "generated"), generated, "digest")
                                 : seam_postgres_is_computed(old) && rewritten;
    if (regenerated || seam_json_flag(old->notes, "stale"))
        set_flag(column, "stale");
}

/* With one column dropped, those after it renamed and another added, a table looks in the log as it did before, while
 * its values have moved up. Gives the number above which columns may have been mistaken so, or 0. */
static json_int_t find_shift(const SeamTable *known, const SeamTable *current) {
    json_int_t noted = seam_json_integer(known->notes, "shifted"), lowest = noted;
    if (!current || seam_json_integer(current->notes, "attributes") <= seam_json_integer(known->notes, "attributes"))
        return noted;
    for (int i = known->column_count - 1; i >= 0; i--) {
        const SeamColumn *old = &known->columns[i], *column = counterpart(current, old);
        if (!column)
            lowest = seam_postgres_note(old, "number");
        else if (same_note(old->notes, column->notes, "version") && !is_altered(old, column) &&
                 !seam_postgres_is_computed(old))
            break;
    }
    return noted ? MIN(noted, lowest) : lowest;
}

/* ---- Following the log */

static int count_keys(const SeamRelation *relation) {
    int count = 0;
    for (int i = 0; !relation->full_identity && i < relation->count; i++)
        count += relation->columns[i].key;
    return count;
}

bool seam_postgres_schema_fits(const SeamTable *table, const SeamRelation *relation) {
    int keys = count_keys(relation), at = 0;
    for (int i = 0; i < table->column_count; i++) {
        const SeamColumn *column = &table->columns[i];
        if (seam_postgres_is_computed(column))
            continue;
        if (at == relation->count)
            return false;
        const SeamRelationColumn *sent = &relation->columns[at++];
        if (!g_str_equal(column->name, sent->name) || !seam_postgres_has_type(column, sent->type, sent->modifier) ||
            (keys && sent->key != seam_table_is_key(table, i)))
            return false;
    }
    return at == relation->count;
}

/* Whether a column that is gone now could have been the one that the log showed under a new column's name. */
static bool could_be_another(const Step *step, const SeamTable *current, const SeamColumn *column, int after) {
    for (int number = after + 1; number < seam_postgres_note(column, "number"); number++) {
        int index = seam_postgres_find_number(step->known, number);
        if (seam_postgres_find_number(current, number) < 0 &&
            (index < 0 ? number > seam_json_integer(step->known->notes, "attributes")
                       : same_type(&step->known->columns[index], column)))
            return true;
    }
    return false;
}

/* Adds the column that was sent. Notes from the catalog stay as they were, for the comparison that is to come. */
static bool follow_column(Step *step, const SeamRelationColumn *sent, int number, const SeamTable *current,
                          int last_known, GError **error) {
    const SeamColumn *old = seam_postgres_column_numbered(step->known, number);
    const SeamColumn *model = old ? old : seam_postgres_column_numbered(current, number);
    SeamColumn *column =
        model ? seam_table_add_copy(step->next, model) : seam_table_add_column(step->next, sent->name, SEAM_TYPE_TEXT);
    if (!model)
        column->notes = json_pack("{s:i}", "number", number);
    json_object_del(column->notes, "computed");
    if (!g_str_equal(column->name, sent->name)) {
        g_free(column->name);
        column->name = g_strdup(sent->name);
        set_flag(column, "altered");
    }
    if (!seam_postgres_has_type(column, sent->type, sent->modifier)) {
        if (!seam_postgres_catalog_type(step->source, sent->type, sent->modifier, column, error))
            return false;
        set_flag(column, "altered");
    }
    if (old)
        judge_type(step, old, column);
    if (old || !model)
        return true;
    if (could_be_another(step, current, column, last_known))
        set_flag(column, "stale");
    return judge_addition(step, column, current, error);
}

/* Keeps the generated columns with numbers between the two, which the relation lacks, unless they have been dropped. */
static void follow_unsent(Step *step, const SeamTable *current, int after, int before) {
    for (int i = 0; after + 1 < before && i < step->known->column_count; i++) {
        const SeamColumn *column = &step->known->columns[i];
        json_int_t number = seam_postgres_note(column, "number");
        if (number > after && number < before && json_object_get(column->notes, "generated") &&
            counterpart(current, column))
            set_flag(seam_table_add_copy(step->next, column), "computed");
    }
}

/* Takes the key of `model` if all its columns are there and `flagged`, where that is given, names just those. */
static bool take_key(SeamTable *next, const SeamTable *model, const GArray *flagged) {
    if (!model || (flagged->len && (int)flagged->len != model->key_count))
        return false;
    for (int i = 0; i < model->key_count; i++) {
        const SeamColumn *column = counterpart(next, &model->columns[model->key[i]]);
        bool fits = column && !flagged->len;
        for (guint j = 0; column && j < flagged->len; j++)
            fits = fits || column == &next->columns[g_array_index(flagged, int, j)];
        if (!fits) {
            next->key_count = 0;
            return false;
        }
        seam_table_add_key(next, (int)(column - next->columns));
    }
    return true;
}

static void follow_key(Step *step, const SeamRelation *relation, const int *numbers, const SeamTable *current) {
    g_autoptr(GArray) flagged = g_array_new(FALSE, FALSE, sizeof(int));
    for (int i = 0; !relation->full_identity && i < relation->count; i++) {
        int index = seam_postgres_find_number(step->next, numbers[i]);
        if (relation->columns[i].key)
            g_array_append_val(flagged, index);
    }
    if (take_key(step->next, step->known, flagged) || take_key(step->next, current, flagged))
        return;
    for (guint i = 0; i < flagged->len; i++)
        seam_table_add_key(step->next, g_array_index(flagged, int, i));
}

bool seam_postgres_schema_follow(SeamPostgresSource *source, SeamCapture *capture, const SeamTable *known,
                                 const SeamRelation *relation, GError **error) {
    g_autoptr(GPtrArray) found = seam_postgres_catalog_tables(source, known->origin, error);
    if (!found)
        return false;
    seam_capture_survey_soon(capture);
    const SeamTable *current = found->len ? found->pdata[0] : NULL;
    g_autofree int *numbers = seam_postgres_align(known, relation, current);
    if (!numbers)
        return seam_capture_doubt(capture, known, error, "the log carries only some of its columns");
    g_auto(Step) step = {source, known, seam_table_copy(known)};
    while (step.next->column_count)
        seam_table_remove_column(step.next, step.next->column_count - 1);
    int used = (int)seam_json_integer(known->notes, "attributes"), last = 0, last_known = 0;
    for (int i = 0; i < relation->count; last = numbers[i++]) {
        follow_unsent(&step, current, last, numbers[i]);
        if (!follow_column(&step, &relation->columns[i], numbers[i], current, last_known, error))
            return false;
        last_known = numbers[i] <= used ? numbers[i] : last_known;
    }
    follow_unsent(&step, current, last, G_MAXINT);
    follow_key(&step, relation, numbers, current);
    json_object_set_new(step.next->notes, "attributes", json_integer(MAX(used, last)));
    json_object_set_new(step.next->notes, "shifted", json_integer(find_shift(known, current)));
    return take_step(&step, capture, &known, error);
}

bool seam_postgres_schema_note_leaf(SeamCapture *capture, const SeamTable *known, uint32_t leaf, GError **error) {
    g_autofree char *oid = g_strdup_printf("%u", leaf);
    if (json_object_get(json_object_get(known->notes, "files"), oid))
        return true;
    g_autoptr(SeamTable) next = seam_table_copy(known);
    json_object_set_new(json_object_get(next->notes, "files"), oid, json_string(""));
    seam_capture_survey_soon(capture);
    return seam_capture_alter(capture, known, next, error);
}

bool seam_postgres_schema_spoil(SeamCapture *capture, const SeamTable *known, bool (*which)(const SeamColumn *),
                                GError **error) {
    g_autoptr(SeamTable) next = seam_table_copy(known);
    for (int i = 0; i < next->column_count; i++)
        if (which(&next->columns[i]))
            set_flag(&next->columns[i], "stale");
    seam_capture_survey_soon(capture);
    return seam_capture_alter(capture, known, next, error);
}

/* ---- Comparing with the catalog */

typedef struct {
    bool rewritten;
    bool rows_left;     /* without a trace in the log */
    GPtrArray *entered; /* OIDs of partitions whose rows came the same way */
    bool all_entered;   /* that is just the table's own OID */
} Files;

/* A partition that was detached and attached again has done both. A rewritten one may have been truncated. */
static void compare_files(const SeamTable *known, const SeamTable *found, Files *files) {
    json_t *before = json_object_get(known->notes, "files"), *now = json_object_get(found->notes, "files"), *file;
    const char *oid;
    json_object_foreach (now, oid, file) {
        const char *old = seam_json_string(before, oid), *new = json_string_value(file);
        if (!old || !*old || g_strcmp0(strchr(old, '/'), strchr(new, '/')) != 0)
            g_ptr_array_add(files->entered, (char *)oid);
        if (old && *old && !g_str_equal(old, new))
            files->rewritten = true;
    }
    files->rows_left = files->rewritten && seam_json_flag(found->notes, "partitioned");
    json_object_foreach (before, oid, file) {
        if (!json_object_get(now, oid))
            files->rows_left = true;
    }
}

/* With a stale key any row may have become another, so all have entered and some may have left. */
static void judge_key(const SeamTable *table, Files *files) {
    for (int i = 0; i < table->key_count; i++)
        if (seam_json_flag(table->columns[table->key[i]].notes, "stale")) {
            g_ptr_array_set_size(files->entered, 0);
            g_ptr_array_add(files->entered, table->origin);
            files->all_entered = files->rows_left = true;
        }
}

/* Clears the marks on the stale columns, and gives the indexes of those that need a read of their own. */
static GArray *take_stale(SeamTable *table, const Files *files) {
    GArray *stale = g_array_new(FALSE, FALSE, sizeof(int));
    for (int i = 0; i < table->column_count; i++)
        if (json_object_del(table->columns[i].notes, "stale") == 0 && !files->all_entered)
            g_array_append_val(stale, i);
    return stale;
}

static bool repair(SeamCapture *capture, const char *origin, const SeamRepair *what, GError **error) {
    const SeamTable *table = seam_capture_find_origin(capture, origin);
    return !table || seam_capture_repair(capture, table, what, error);
}

bool seam_postgres_schema_reconcile(SeamPostgresSource *source, SeamCapture *capture, const SeamTable *known,
                                    const SeamTable *found, GError **error) {
    g_auto(Step) step = {source, known, seam_table_copy(found)};
    g_autoptr(GPtrArray) entered = g_ptr_array_new();
    Files files = {.entered = entered};
    compare_files(known, found, &files);
    if (json_object_get(known->notes, "published") && !same_note(known->notes, found->notes, "published"))
        doubt(&step, "publication \"%s\" was edited, so the log may lack some of its changes", source->publication);
    json_int_t shifted = find_shift(known, found);
    for (int i = 0; i < step.next->column_count; i++) {
        SeamColumn *column = &step.next->columns[i];
        if (shifted && seam_postgres_note(column, "number") > shifted)
            set_flag(column, "stale");
        const SeamColumn *old = counterpart(known, column);
        if (old)
            judge_kept(&step, old, column, files.rewritten);
        else if (!judge_addition(&step, column, found, error))
            return false;
    }
    judge_key(step.next, &files);
    g_autoptr(GArray) stale = take_stale(step.next, &files);
    const SeamTable *table;
    if (!take_step(&step, capture, &table, error))
        return false;
    if (!table || step.doubt)
        return true;
    int *ids = (int *)stale->data;
    for (guint i = 0; i < stale->len; i++)
        ids[i] = table->columns[ids[i]].id;
    SeamRepair columns = {.columns = ids, .column_count = (int)stale->len};
    if ((stale->len || files.rows_left) && !repair(capture, found->origin, &columns, error))
        return false;
    for (guint i = 0; i < entered->len; i++)
        if (!repair(capture, found->origin, &(SeamRepair){.part = entered->pdata[i]}, error))
            return false;
    return true;
}
