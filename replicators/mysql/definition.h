/* A column as DDL or the catalog spells it, and the engine's column that follows from that. */
#pragma once

#include "replicators/mysql/lexer.h"
#include "replicators/mysql/types.h"

typedef enum {
    SEAM_LITERAL_NONE,
    SEAM_LITERAL_NULL,
    SEAM_LITERAL_TEXT,
    SEAM_LITERAL_NUMBER,
    SEAM_LITERAL_BYTES,
    SEAM_LITERAL_EXPRESSION,
} SeamMysqlLiteralKind;

typedef struct {
    SeamMysqlLiteralKind kind;
    GString *text;
} SeamMysqlLiteral;

typedef struct {
    SeamMysqlType type; /* of the family UNKNOWN if it was not understood */
    int64_t characters; /* n of TEXT(n) or BLOB(n) */
    char *charset, *collation;
    GPtrArray *labels;
    SeamMysqlLiteral fallback; /* the DEFAULT */
    bool not_null, says_null, generated, auto_increment, period_end;
} SeamMysqlDefinition;

SeamMysqlDefinition *seam_mysql_definition_new(void);
/* Reads a type and the attributes after it, to the end of the list's item. */
SeamMysqlDefinition *seam_mysql_definition_parse(SeamMysqlLexer *lexer);
void seam_mysql_definition_free(SeamMysqlDefinition *definition);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SeamMysqlDefinition, seam_mysql_definition_free)

void seam_mysql_literal_parse(SeamMysqlLexer *lexer, SeamMysqlLiteral *literal);
/* Reads CHARACTER SET or COLLATE into the definition, if one comes next. */
bool seam_mysql_charset_parse(SeamMysqlLexer *lexer, SeamMysqlDefinition *definition);
/* The character set that it names, itself or through its collation; else `otherwise`. Interned. */
const char *seam_mysql_definition_charset(const SeamMysqlDefinition *definition, const char *otherwise);

/* Gives the column everything but its name, key and default. */
void seam_mysql_column_define(SeamColumn *column, const SeamMysqlDefinition *definition, const char *table_charset);
/* What CONVERT TO CHARACTER SET does to a column. */
void seam_mysql_column_convert(SeamColumn *column, const char *charset);

/* Sets `*text` to the canonical text of what a row that names no value gets, or to NULL for NULL. False unless that is
 * a constant that the server stores just as it is written. `time_zone` is the session's. */
bool seam_mysql_column_default(const SeamColumn *column, const SeamMysqlDefinition *definition, const char *time_zone,
                               char **text);
