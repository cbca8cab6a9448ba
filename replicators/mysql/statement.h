/* What a logged statement does to tables. Parsing never fails: the server has accepted the statement. */
#pragma once

#include "replicators/mysql/definition.h"

typedef enum {
    SEAM_STATEMENT_HARMLESS,
    SEAM_STATEMENT_CREATE,
    SEAM_STATEMENT_DROP, /* also the first half of CREATE OR REPLACE */
    SEAM_STATEMENT_DROP_DATABASE,
    SEAM_STATEMENT_TRUNCATE,
    SEAM_STATEMENT_RENAME, /* `tables` are pairs of old and new names */
    SEAM_STATEMENT_ALTER,
    SEAM_STATEMENT_WRITE, /* rows were changed by a statement; `tables` are those it may aim at, and functions
                           * it calls */
} SeamMysqlStatementKind;

typedef enum {
    SEAM_CLAUSE_ADD_COLUMN,       /* new_name, definition */
    SEAM_CLAUSE_DROP_COLUMN,      /* name */
    SEAM_CLAUSE_CHANGE_COLUMN,    /* name, new_name; the definition, unless it only renames */
    SEAM_CLAUSE_SET_DEFAULT,      /* name, and the definition's default */
    SEAM_CLAUSE_CHARSET,          /* the definition's character set becomes the table's default */
    SEAM_CLAUSE_CONVERT,          /* ... and that of every text column */
    SEAM_CLAUSE_ADD_FOREIGN_KEY,  /* foreign_key */
    SEAM_CLAUSE_DROP_FOREIGN_KEY, /* name, which may also be that of another kind of constraint */
    SEAM_CLAUSE_RENAME,           /* table */
    SEAM_CLAUSE_REMOVE_ROWS,      /* some rows may vanish */
    SEAM_CLAUSE_REPLACE_ROWS,     /* rows come from elsewhere, as do those of `table`, if there is one */
} SeamMysqlClauseKind;

typedef struct {
    SeamMysqlClauseKind kind;
    char *name, *new_name;
    SeamMysqlDefinition *definition;
    json_t *foreign_key; /* as in foreign_keys.h */
    SeamMysqlName table;
} SeamMysqlClause;

typedef struct {
    SeamMysqlStatementKind kind;
    GArray *tables;  /* of SeamMysqlName */
    GArray *clauses; /* of SeamMysqlClause: an ALTER's, or a CREATE's foreign keys */
    bool temporary;
    bool strict; /* it would have failed rather than cut or replace a value */
} SeamMysqlStatement;

SeamMysqlStatement *seam_mysql_statement_parse(SeamBytes text, const SeamMysqlSyntax *syntax);
void seam_mysql_statement_free(SeamMysqlStatement *statement);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SeamMysqlStatement, seam_mysql_statement_free)

static inline const SeamMysqlName *seam_mysql_statement_table(const SeamMysqlStatement *statement, guint index) {
    return &g_array_index(statement->tables, SeamMysqlName, index);
}

static inline const SeamMysqlClause *seam_mysql_statement_clause(const SeamMysqlStatement *statement, guint index) {
    return &g_array_index(statement->clauses, SeamMysqlClause, index);
}
