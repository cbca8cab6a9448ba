#include "replicators/mysql/alteration.h"

#include "replicators/mysql/foreign_keys.h"

typedef struct {
    SeamMysqlAlteration *alteration;
    SeamMysqlSource *source;
    const SeamTable *table;
    const char *time_zone;
    const char *conversion; /* the character set of CONVERT TO, or NULL */
} Editor;

static SeamMysqlAlteration alteration_of(const SeamTable *start) {
    return (SeamMysqlAlteration){seam_table_copy(start), json_object(), g_ptr_array_new_with_free_func(g_free)};
}

void seam_mysql_alteration_clear(SeamMysqlAlteration *alteration) {
    seam_table_unref(alteration->next);
    json_decref(alteration->renames);
    g_ptr_array_unref(alteration->unread);
    g_free(alteration->doubt);
}

static void doubt_column(SeamMysqlAlteration *alteration, const char *name, const char *what) {
    if (!alteration->doubt)
        alteration->doubt = g_strdup_printf("column \"%s\" %s", name, what);
}

static void reread_generated(SeamMysqlAlteration *alteration) {
    for (int i = 0; i < alteration->next->column_count; i++)
        if (seam_json_flag(alteration->next->columns[i].notes, "generated"))
            g_ptr_array_add(alteration->unread, g_strdup(alteration->next->columns[i].name));
}

/* Compares the columns that stay. A value that gains digits is the same, but what is computed from it may not be. */
static void judge_types(SeamMysqlAlteration *alteration, const SeamTable *old, bool strict) {
    for (int i = 0; i < alteration->next->column_count; i++) {
        const SeamColumn *column = &alteration->next->columns[i];
        int before = column->id ? seam_table_find_id(old, column->id) : -1;
        if (before >= 0 && !seam_mysql_column_keeps_values(&old->columns[before], column, strict))
            doubt_column(alteration, column->name, "was redefined in a way that may have changed its values");
        if (before >= 0 && (old->columns[before].scale != column->scale ||
                            (old->columns[before].type == SEAM_TYPE_FLOAT32 && column->type == SEAM_TYPE_FLOAT64)))
            reread_generated(alteration);
    }
}

/* Clauses name columns as they were before the statement. MariaDB also lets them name one that it has just added. */
static int find_target(const Editor *editor, const char *name) {
    const SeamTable *next = editor->alteration->next;
    int old = seam_mysql_find_column(editor->table, name);
    int kept = old < 0 ? -1 : seam_table_find_id(next, editor->table->columns[old].id);
    return kept >= 0 ? kept : seam_mysql_find_column(next, name);
}

static void define(const Editor *editor, int index, const SeamMysqlDefinition *definition) {
    SeamMysqlAlteration *alteration = editor->alteration;
    SeamColumn *column = &alteration->next->columns[index];
    SeamMysqlDefinition meant = *definition;
    meant.not_null = definition->not_null || seam_table_is_key(alteration->next, index);
    if (editor->conversion && g_strcmp0(definition->charset, "binary") != 0)
        meant.charset = meant.collation = NULL;
    seam_mysql_column_define(column, &meant, seam_json_string(alteration->next->notes, "charset"));
    g_autofree char *fill = NULL;
    bool has_default = seam_mysql_note_default(editor->source, column, &meant, editor->time_zone, &fill);
    if (definition->type.family == SEAM_MYSQL_UNKNOWN)
        doubt_column(alteration, column->name, "has a type that seam does not know");
    else if (definition->generated || (column->id == 0 && !has_default))
        g_ptr_array_add(alteration->unread, g_strdup(column->name));
    if (column->id == 0) {
        g_free(column->fill);
        column->fill = g_steal_pointer(&fill);
    }
}

static void change_column(const Editor *editor, const SeamMysqlClause *clause) {
    int index = find_target(editor, clause->name);
    if (index < 0)
        return;
    SeamColumn *column = &editor->alteration->next->columns[index];
    if (!g_str_equal(column->name, clause->new_name))
        json_object_set_new(editor->alteration->renames, column->name, json_string(clause->new_name));
    g_free(column->name);
    column->name = g_strdup(clause->new_name);
    if (clause->definition)
        define(editor, index, clause->definition);
}

/* Rows that are there keep their values; but those of a column that the same statement adds take the new default. */
static void set_default(const Editor *editor, const SeamMysqlClause *clause) {
    int index = find_target(editor, clause->name);
    if (index < 0)
        return;
    SeamColumn *column = &editor->alteration->next->columns[index];
    g_autofree char *text = NULL;
    seam_mysql_note_default(editor->source, column, clause->definition, editor->time_zone, &text);
    if (column->id == 0)
        g_ptr_array_add(editor->alteration->unread, g_strdup(column->name));
}

static void set_charset(Editor *editor, const SeamMysqlClause *clause) {
    SeamTable *next = editor->alteration->next;
    const char *charset = seam_mysql_definition_charset(clause->definition, seam_json_string(next->notes, "charset"));
    json_object_set_new(next->notes, "charset", json_string(charset));
    if (clause->kind != SEAM_CLAUSE_CONVERT)
        return;
    editor->conversion = charset;
    for (int i = 0; i < next->column_count; i++)
        seam_mysql_column_convert(&next->columns[i], charset);
}

/* The server does not work in the order of the clauses: what goes, goes first, and what is added comes last. */
static int stage_of(const Editor *editor, const SeamMysqlClause *clause) {
    switch (clause->kind) {
    case SEAM_CLAUSE_CHANGE_COLUMN:
    case SEAM_CLAUSE_SET_DEFAULT:
        return seam_mysql_find_column(editor->table, clause->name) >= 0 ? 1 : 3;
    case SEAM_CLAUSE_ADD_COLUMN:
        return 2;
    case SEAM_CLAUSE_ADD_FOREIGN_KEY:
        return 4;
    default:
        return 0;
    }
}

static void apply(Editor *editor, const SeamMysqlClause *clause) {
    SeamMysqlAlteration *alteration = editor->alteration;
    SeamTable *next = alteration->next;
    switch (clause->kind) {
    case SEAM_CLAUSE_ADD_COLUMN:
        if (seam_mysql_find_column(next, clause->new_name) >= 0) /* IF NOT EXISTS */
            break;
        seam_table_add_column(next, clause->new_name, SEAM_TYPE_BYTES);
        define(editor, next->column_count - 1, clause->definition);
        break;
    case SEAM_CLAUSE_DROP_COLUMN:
        if (find_target(editor, clause->name) >= 0)
            seam_table_remove_column(next, find_target(editor, clause->name));
        break;
    case SEAM_CLAUSE_CHANGE_COLUMN:
        change_column(editor, clause);
        break;
    case SEAM_CLAUSE_SET_DEFAULT:
        set_default(editor, clause);
        break;
    case SEAM_CLAUSE_CHARSET:
    case SEAM_CLAUSE_CONVERT:
        set_charset(editor, clause);
        break;
    case SEAM_CLAUSE_ADD_FOREIGN_KEY:
        if (!editor->source->logs_cascades)
            seam_mysql_foreign_key_add(next, clause->foreign_key);
        break;
    case SEAM_CLAUSE_DROP_FOREIGN_KEY:
        seam_mysql_foreign_key_drop(next, clause->name);
        break;
    case SEAM_CLAUSE_REMOVE_ROWS:
        alteration->removes_rows = true;
        break;
    case SEAM_CLAUSE_REPLACE_ROWS:
        alteration->doubt =
            alteration->doubt ? alteration->doubt : g_strdup("a partition or tablespace was swapped in");
        break;
    case SEAM_CLAUSE_RENAME:
        break;
    }
}

SeamMysqlAlteration seam_mysql_alteration_by_statement(SeamMysqlSource *source, const SeamTable *table,
                                                       const SeamMysqlStatement *statement, const char *time_zone) {
    enum { LAST_STAGE = 4 };
    SeamMysqlAlteration alteration = alteration_of(table);
    Editor editor = {&alteration, source, table, time_zone};
    for (int stage = 0; stage <= LAST_STAGE; stage++) {
        if (stage == LAST_STAGE)
            seam_mysql_foreign_keys_follow_columns(alteration.next, alteration.renames);
        for (guint i = 0; i < statement->clauses->len; i++)
            if (stage_of(&editor, seam_mysql_statement_clause(statement, i)) == stage)
                apply(&editor, seam_mysql_statement_clause(statement, i));
    }
    judge_types(&alteration, table, statement->strict);
    return alteration;
}

SeamMysqlAlteration seam_mysql_alteration_by_catalog(const SeamTable *known, const SeamTable *found) {
    SeamMysqlAlteration alteration = alteration_of(found);
    int kept = 0;
    for (int i = 0; i < found->column_count; i++) {
        SeamColumn *column = &alteration.next->columns[i];
        int before = seam_mysql_find_column(known, column->name);
        if (before < 0) {
            g_ptr_array_add(alteration.unread, g_strdup(column->name));
            continue;
        }
        column->id = known->columns[before].id;
        g_free(column->fill);
        column->fill = g_strdup(known->columns[before].fill);
        kept++;
    }
    if (alteration.unread->len && kept < known->column_count)
        doubt_column(&alteration, alteration.unread->pdata[0], "has appeared and another has gone, unknown to the log");
    /* A statement leaves NOT NULL and AUTO_INCREMENT partly to the server's settings, so only types count here. */
    g_autoptr(SeamTable) lenient = seam_table_copy(known);
    for (int i = 0; i < lenient->column_count; i++) {
        json_object_set_new(lenient->columns[i].notes, "not_null", json_true());
        json_object_set_new(lenient->columns[i].notes, "auto_increment", json_true());
    }
    judge_types(&alteration, lenient, false);
    return alteration;
}
