#include "replicators/mysql/statement.h"

#include "replicators/mysql/foreign_keys.h"

static const char not_columns[] = "CONSTRAINT|FOREIGN|PRIMARY|UNIQUE|INDEX|KEY|FULLTEXT|SPATIAL|CHECK|PARTITION|PERIOD "
                                  "FOR|SYSTEM VERSIONING|VECTOR INDEX|VECTOR KEY";

static void name_clear(void *name) {
    seam_mysql_name_clear(name);
}

static void clause_clear(void *data) {
    SeamMysqlClause *clause = data;
    g_free(clause->name);
    g_free(clause->new_name);
    if (clause->definition)
        seam_mysql_definition_free(clause->definition);
    json_decref(clause->foreign_key);
    seam_mysql_name_clear(&clause->table);
}

void seam_mysql_statement_free(SeamMysqlStatement *statement) {
    g_array_unref(statement->tables);
    g_array_unref(statement->clauses);
    g_free(statement);
}

static SeamMysqlClause *add_clause(SeamMysqlStatement *statement, SeamMysqlClauseKind kind) {
    SeamMysqlClause clause = {kind};
    g_array_append_val(statement->clauses, clause);
    return &g_array_index(statement->clauses, SeamMysqlClause, statement->clauses->len - 1);
}

static void add_table(SeamMysqlLexer *lexer, SeamMysqlStatement *statement) {
    SeamMysqlName name = seam_mysql_take_table(lexer);
    g_array_append_val(statement->tables, name);
}

static void skip_waiting(SeamMysqlLexer *lexer) {
    if (!seam_mysql_accept(lexer, "NOWAIT") && seam_mysql_accept(lexer, "WAIT"))
        seam_mysql_advance(lexer);
}

static void skip_item(SeamMysqlLexer *lexer) {
    while (!seam_mysql_item_ends(lexer))
        seam_mysql_skip(lexer);
}

/* Moves past the words, wherever they come outside parentheses, or else to the end. */
static bool skip_past(SeamMysqlLexer *lexer, const char *words) {
    for (; lexer->token != SEAM_TOKEN_END; seam_mysql_skip(lexer))
        if (seam_mysql_accept(lexer, words))
            return true;
    return false;
}

/* A column's name may be qualified by its table's. */
static char *take_column(SeamMysqlLexer *lexer) {
    char *name = seam_mysql_take_text(lexer);
    while (seam_mysql_accept(lexer, ".")) {
        g_free(name);
        name = seam_mysql_take_text(lexer);
    }
    return name;
}

static void parse_element(SeamMysqlLexer *lexer, SeamMysqlStatement *statement) {
    if (seam_mysql_at(lexer, not_columns)) {
        json_t *key = seam_mysql_foreign_key_parse(lexer, seam_mysql_statement_table(statement, 0)->schema);
        if (key)
            add_clause(statement, SEAM_CLAUSE_ADD_FOREIGN_KEY)->foreign_key = key;
    } else if (statement->kind == SEAM_STATEMENT_ALTER) {
        SeamMysqlClause *clause = add_clause(statement, SEAM_CLAUSE_ADD_COLUMN);
        clause->new_name = take_column(lexer);
        clause->definition = seam_mysql_definition_parse(lexer);
    }
    skip_item(lexer);
}

static void parse_elements(SeamMysqlLexer *lexer, SeamMysqlStatement *statement) {
    bool is_list = seam_mysql_accept(lexer, "(");
    do
        parse_element(lexer, statement);
    while (is_list && seam_mysql_accept(lexer, ","));
    seam_mysql_accept(lexer, ")");
}

static void parse_drop_clause(SeamMysqlLexer *lexer, SeamMysqlStatement *statement) {
    bool is_constraint = seam_mysql_accept(lexer, "FOREIGN KEY|CONSTRAINT");
    if (!is_constraint && seam_mysql_at(lexer, not_columns))
        return;
    seam_mysql_accept(lexer, "COLUMN");
    seam_mysql_accept(lexer, "IF EXISTS");
    add_clause(statement, is_constraint ? SEAM_CLAUSE_DROP_FOREIGN_KEY : SEAM_CLAUSE_DROP_COLUMN)->name =
        take_column(lexer);
}

static void parse_change_clause(SeamMysqlLexer *lexer, SeamMysqlStatement *statement) {
    bool renames = !seam_mysql_at(lexer, "MODIFY");
    bool defines = !seam_mysql_at(lexer, "RENAME");
    seam_mysql_advance(lexer);
    seam_mysql_accept(lexer, "COLUMN");
    seam_mysql_accept(lexer, "IF EXISTS");
    SeamMysqlClause *clause = add_clause(statement, SEAM_CLAUSE_CHANGE_COLUMN);
    clause->name = take_column(lexer);
    seam_mysql_accept(lexer, "TO");
    clause->new_name = renames ? take_column(lexer) : g_strdup(clause->name);
    clause->definition = defines ? seam_mysql_definition_parse(lexer) : NULL;
}

static void parse_default_clause(SeamMysqlLexer *lexer, SeamMysqlStatement *statement) {
    seam_mysql_accept(lexer, "COLUMN");
    seam_mysql_accept(lexer, "IF EXISTS");
    g_autofree char *name = take_column(lexer);
    if (!seam_mysql_at(lexer, "SET DEFAULT|DROP DEFAULT"))
        return;
    SeamMysqlClause *clause = add_clause(statement, SEAM_CLAUSE_SET_DEFAULT);
    clause->name = g_steal_pointer(&name);
    clause->definition = seam_mysql_definition_new();
    if (seam_mysql_accept(lexer, "SET DEFAULT"))
        seam_mysql_literal_parse(lexer, &clause->definition->fallback);
}

/* Table options follow each other without commas. */
static void parse_options(SeamMysqlLexer *lexer, SeamMysqlStatement *statement) {
    SeamMysqlClauseKind kind = seam_mysql_accept(lexer, "CONVERT TO") ? SEAM_CLAUSE_CONVERT : SEAM_CLAUSE_CHARSET;
    g_autoptr(SeamMysqlDefinition) definition = seam_mysql_definition_new();
    while (!seam_mysql_item_ends(lexer))
        if (seam_mysql_accept(lexer, "ENGINE = BLACKHOLE|ENGINE BLACKHOLE"))
            add_clause(statement, SEAM_CLAUSE_REMOVE_ROWS);
        else if (!seam_mysql_charset_parse(lexer, definition))
            seam_mysql_skip(lexer);
    if (definition->charset || definition->collation)
        add_clause(statement, kind)->definition = g_steal_pointer(&definition);
}

/* Clauses that end the statement; the commas after them part names. */
static bool parse_last_clause(SeamMysqlLexer *lexer, SeamMysqlStatement *statement) {
    if (seam_mysql_accept(lexer, "DROP PARTITION|TRUNCATE PARTITION|CONVERT PARTITION")) {
        add_clause(statement, SEAM_CLAUSE_REMOVE_ROWS);
    } else if (seam_mysql_accept(lexer, "REORGANIZE PARTITION")) {
        /* Rows whose value is no longer listed are dropped. */
        if (skip_past(lexer, "INTO (") && skip_past(lexer, "VALUES IN"))
            add_clause(statement, SEAM_CLAUSE_REMOVE_ROWS);
    } else if (seam_mysql_accept(lexer, "EXCHANGE PARTITION")) {
        skip_past(lexer, "WITH TABLE");
        add_clause(statement, SEAM_CLAUSE_REPLACE_ROWS)->table = seam_mysql_take_table(lexer);
    } else if (seam_mysql_accept(lexer, "CONVERT TABLE|IMPORT|DISCARD"))
        add_clause(statement, SEAM_CLAUSE_REPLACE_ROWS);
    else
        return seam_mysql_at(lexer, "ORDER BY|ANALYZE|CHECK PARTITION|OPTIMIZE|REBUILD|REPAIR");
    return true;
}

static void parse_clause(SeamMysqlLexer *lexer, SeamMysqlStatement *statement) {
    if (seam_mysql_accept(lexer, "ADD")) {
        seam_mysql_accept(lexer, "COLUMN");
        seam_mysql_accept(lexer, "IF NOT EXISTS");
        parse_elements(lexer, statement);
    } else if (seam_mysql_accept(lexer, "DROP"))
        parse_drop_clause(lexer, statement);
    else if (seam_mysql_at(lexer, "CHANGE|MODIFY|RENAME COLUMN"))
        parse_change_clause(lexer, statement);
    else if (seam_mysql_accept(lexer, "ALTER"))
        parse_default_clause(lexer, statement);
    else if (seam_mysql_at(lexer, "RENAME INDEX|RENAME KEY"))
        return;
    else if (seam_mysql_accept(lexer, "RENAME TO|RENAME AS|RENAME =|RENAME"))
        add_clause(statement, SEAM_CLAUSE_RENAME)->table = seam_mysql_take_table(lexer);
    else
        parse_options(lexer, statement);
}

static void parse_alter(SeamMysqlLexer *lexer, SeamMysqlStatement *statement) {
    bool ignores = false;
    for (; seam_mysql_at(lexer, "ONLINE|IGNORE"); seam_mysql_advance(lexer))
        ignores = ignores || seam_mysql_at(lexer, "IGNORE");
    if (!seam_mysql_accept(lexer, "TABLE"))
        return;
    statement->kind = SEAM_STATEMENT_ALTER;
    seam_mysql_accept(lexer, "IF EXISTS");
    add_table(lexer, statement);
    skip_waiting(lexer);
    if (ignores) {
        statement->strict = false;
        add_clause(statement, SEAM_CLAUSE_REMOVE_ROWS);
    }
    while (!parse_last_clause(lexer, statement)) {
        parse_clause(lexer, statement);
        skip_item(lexer);
        if (!seam_mysql_accept(lexer, ","))
            return;
    }
}

static void parse_database(SeamMysqlLexer *lexer, SeamMysqlStatement *statement) {
    statement->kind = SEAM_STATEMENT_DROP_DATABASE;
    seam_mysql_accept(lexer, "IF EXISTS");
    SeamMysqlName read = seam_mysql_take_table(lexer);
    SeamMysqlName database = {read.name, g_strdup("")};
    g_free(read.schema);
    g_array_append_val(statement->tables, database);
}

static void parse_create(SeamMysqlLexer *lexer, SeamMysqlStatement *statement) {
    bool replaces = seam_mysql_accept(lexer, "OR REPLACE");
    statement->temporary = seam_mysql_accept(lexer, "TEMPORARY");
    if (replaces && seam_mysql_accept(lexer, "DATABASE|SCHEMA"))
        parse_database(lexer, statement);
    else if (seam_mysql_accept(lexer, "TABLE")) {
        statement->kind = replaces && !statement->temporary ? SEAM_STATEMENT_DROP : SEAM_STATEMENT_CREATE;
        seam_mysql_accept(lexer, "IF NOT EXISTS");
        add_table(lexer, statement);
        if (seam_mysql_at(lexer, "("))
            parse_elements(lexer, statement);
    }
}

static void parse_drop(SeamMysqlLexer *lexer, SeamMysqlStatement *statement) {
    statement->temporary = seam_mysql_accept(lexer, "TEMPORARY");
    if (seam_mysql_accept(lexer, "DATABASE|SCHEMA"))
        parse_database(lexer, statement);
    else if (seam_mysql_accept(lexer, "TABLE|TABLES")) {
        statement->kind = SEAM_STATEMENT_DROP;
        seam_mysql_accept(lexer, "IF EXISTS");
        do
            add_table(lexer, statement);
        while (seam_mysql_accept(lexer, ","));
    }
}

static void parse_rename(SeamMysqlLexer *lexer, SeamMysqlStatement *statement) {
    statement->kind = SEAM_STATEMENT_RENAME;
    seam_mysql_accept(lexer, "IF EXISTS");
    do {
        add_table(lexer, statement);
        skip_past(lexer, "TO");
        add_table(lexer, statement);
    } while (seam_mysql_accept(lexer, ","));
}

static bool at_name(const SeamMysqlLexer *lexer) {
    return lexer->token == SEAM_TOKEN_WORD || lexer->token == SEAM_TOKEN_NAME;
}

/* Adds each name that stands where a table could, up to the given words. */
static void parse_targets(SeamMysqlLexer *lexer, SeamMysqlStatement *statement, const char *until) {
    bool expected = true;
    while (lexer->token != SEAM_TOKEN_END && !seam_mysql_at(lexer, until))
        if (seam_mysql_accept(lexer, ",|FROM|USING|JOIN|STRAIGHT_JOIN"))
            expected = true;
        else if (expected && at_name(lexer)) {
            add_table(lexer, statement);
            expected = false;
        } else if (expected)
            seam_mysql_advance(lexer);
        else
            seam_mysql_skip(lexer);
}

/* A stored function can write anywhere. Only a qualified name tells one from a built-in function. */
static void parse_functions(SeamMysqlLexer lexer, SeamMysqlStatement *statement) {
    for (; lexer.token != SEAM_TOKEN_END; seam_mysql_advance(&lexer)) {
        if (!at_name(&lexer))
            continue;
        SeamMysqlLexer ahead = lexer;
        seam_mysql_advance(&ahead);
        if (!seam_mysql_accept(&ahead, "."))
            continue;
        seam_mysql_advance(&ahead);
        if (seam_mysql_at(&ahead, "("))
            add_table(&lexer, statement);
    }
}

static void parse_write(SeamMysqlLexer *lexer, SeamMysqlStatement *statement) {
    statement->kind = SEAM_STATEMENT_WRITE;
    SeamMysqlLexer start = *lexer;
    if (seam_mysql_at(lexer, "WITH"))
        while (lexer->token != SEAM_TOKEN_END && !seam_mysql_at(lexer, "UPDATE|DELETE"))
            seam_mysql_skip(lexer);
    SeamMysqlLexer verb = *lexer;
    seam_mysql_advance(lexer);
    if (seam_mysql_at(&verb, "LOAD"))
        skip_past(lexer, "INTO TABLE");
    while (seam_mysql_accept(lexer, "LOW_PRIORITY|HIGH_PRIORITY|DELAYED|QUICK|IGNORE|INTO|HISTORY FROM"))
        continue;
    if (seam_mysql_at(&verb, "UPDATE|DELETE"))
        parse_targets(lexer, statement, "SET|WHERE|ORDER|RETURNING");
    else if (!seam_mysql_at(&verb, "SELECT|DO"))
        add_table(lexer, statement);
    parse_functions(start, statement);
}

SeamMysqlStatement *seam_mysql_statement_parse(SeamBytes text, const SeamMysqlSyntax *syntax) {
    SeamMysqlStatement *statement = g_new0(SeamMysqlStatement, 1);
    statement->tables = g_array_new(false, false, sizeof(SeamMysqlName));
    statement->clauses = g_array_new(false, false, sizeof(SeamMysqlClause));
    statement->strict = syntax->sql_mode & SEAM_SQL_STRICT;
    g_array_set_clear_func(statement->tables, name_clear);
    g_array_set_clear_func(statement->clauses, clause_clear);

    SeamMysqlLexer lexer = seam_mysql_lexer(text, syntax);
    while (seam_mysql_accept(&lexer, "SET STATEMENT"))
        skip_past(&lexer, "FOR");
    if (syntax->is_mariadb)
        seam_mysql_accept(&lexer, "ANALYZE FORMAT = JSON|ANALYZE");
    if (seam_mysql_accept(&lexer, "ALTER"))
        parse_alter(&lexer, statement);
    else if (seam_mysql_accept(&lexer, "CREATE"))
        parse_create(&lexer, statement);
    else if (seam_mysql_accept(&lexer, "DROP"))
        parse_drop(&lexer, statement);
    else if (seam_mysql_accept(&lexer, "RENAME TABLE|RENAME TABLES"))
        parse_rename(&lexer, statement);
    else if (seam_mysql_accept(&lexer, "TRUNCATE TABLE|TRUNCATE")) {
        statement->kind = SEAM_STATEMENT_TRUNCATE;
        add_table(&lexer, statement);
    } else if (seam_mysql_at(&lexer, "INSERT|REPLACE|UPDATE|DELETE|LOAD DATA|LOAD XML|WITH|SELECT|DO|CALL"))
        parse_write(&lexer, statement);
    return statement;
}
