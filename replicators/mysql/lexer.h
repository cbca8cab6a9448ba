/* Splits a logged statement into tokens as the server did. Comments vanish, but for the content of executable ones: the
 * server disarms those that it skipped before it logs them. */
#pragma once

#include "base/bytes.h"

/* Bits of the logged sql_mode, alike on MySQL and MariaDB. */
enum {
    SEAM_SQL_REAL_AS_FLOAT = 1 << 0,
    SEAM_SQL_ANSI_QUOTES = 1 << 2,
    SEAM_SQL_ORACLE = 1 << 9,
    SEAM_SQL_NO_BACKSLASH_ESCAPES = 1 << 20,
    SEAM_SQL_STRICT = 1 << 21 | 1 << 22,
};
/* MariaDB only. */
#define SEAM_SQL_EMPTY_STRING_IS_NULL ((uint64_t)1 << 32)

/* How a statement is to be understood. */
typedef struct {
    const char *database; /* the session's */
    uint64_t sql_mode;
    bool is_mariadb;
    bool folds_names; /* lower_case_table_names */
} SeamMysqlSyntax;

typedef enum {
    SEAM_TOKEN_END,
    SEAM_TOKEN_WORD,
    SEAM_TOKEN_NAME, /* quoted */
    SEAM_TOKEN_STRING,
    SEAM_TOKEN_NUMBER,
    SEAM_TOKEN_SYMBOL,
} SeamMysqlToken;

/* A copy of it is a bookmark. */
typedef struct {
    const SeamMysqlSyntax *syntax;
    SeamBytes text; /* UTF-8 */
    size_t start, end;
    SeamMysqlToken token;
    bool in_comment;
} SeamMysqlLexer;

/* Stands at the first token. */
SeamMysqlLexer seam_mysql_lexer(SeamBytes text, const SeamMysqlSyntax *syntax);
void seam_mysql_advance(SeamMysqlLexer *lexer);
/* Advances past the token or, at an opening parenthesis, past the closing one. */
void seam_mysql_skip(SeamMysqlLexer *lexer);
/* Whether a list's item ends here: at a comma, a closing parenthesis or the end. */
bool seam_mysql_item_ends(const SeamMysqlLexer *lexer);

/* Whether these words and symbols, parted by spaces, come next; `|` parts alternatives. `accept` moves past them. */
bool seam_mysql_at(const SeamMysqlLexer *lexer, const char *words);
bool seam_mysql_accept(SeamMysqlLexer *lexer, const char *words);

/* Appends the token without its quotes and escapes, and advances. */
void seam_mysql_take(SeamMysqlLexer *lexer, GString *out);
/* The same as a new string. */
char *seam_mysql_take_text(SeamMysqlLexer *lexer);

typedef struct {
    char *schema, *name;
} SeamMysqlName;

/* Reads `name` or `schema.name`. */
SeamMysqlName seam_mysql_take_table(SeamMysqlLexer *lexer);
void seam_mysql_name_clear(SeamMysqlName *name);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SeamMysqlName, seam_mysql_name_clear)
