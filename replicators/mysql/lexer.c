#include "replicators/mysql/lexer.h"

static char byte_at(const SeamMysqlLexer *lexer, size_t at) {
    return (char)(at < lexer->text.size ? lexer->text.data[at] : '\0');
}

static bool starts_with(const SeamMysqlLexer *lexer, size_t at, const char *prefix) {
    size_t size = strlen(prefix);
    return size <= lexer->text.size - at && memcmp(lexer->text.data + at, prefix, size) == 0;
}

static size_t past(const SeamMysqlLexer *lexer, size_t at, const char *ending) {
    const char *found = memmem(lexer->text.data + at, lexer->text.size - at, ending, strlen(ending));
    return found ? (size_t)(found - lexer->text.data) + strlen(ending) : lexer->text.size;
}

static size_t past_digits(const SeamMysqlLexer *lexer, size_t at) {
    while (g_ascii_isdigit(byte_at(lexer, at)))
        at++;
    return at;
}

static bool is_word_byte(char byte) {
    return g_ascii_isalnum(byte) || byte == '_' || byte == '$' || (uint8_t)byte >= 0x80;
}

static size_t past_blanks(SeamMysqlLexer *lexer, size_t at) {
    enum { VERSION_DIGITS = 5 };
    while (at < lexer->text.size) {
        if ((uint8_t)byte_at(lexer, at) <= ' ')
            at++;
        else if (byte_at(lexer, at) == '#' || (starts_with(lexer, at, "--") && (uint8_t)byte_at(lexer, at + 2) <= ' '))
            at = past(lexer, at, "\n");
        else if (starts_with(lexer, at, "/*!") || (lexer->syntax->is_mariadb && starts_with(lexer, at, "/*M!"))) {
            at = past(lexer, at, "!");
            at = past_digits(lexer, at) - at >= VERSION_DIGITS ? past_digits(lexer, at) : at;
            lexer->in_comment = true;
        } else if (starts_with(lexer, at, "/*"))
            at = past(lexer, at + 2, "*/");
        else if (lexer->in_comment && starts_with(lexer, at, "*/")) {
            at += 2;
            lexer->in_comment = false;
        } else
            break;
    }
    return at;
}

static bool has_escapes(const SeamMysqlLexer *lexer) {
    return lexer->token == SEAM_TOKEN_STRING && !(lexer->syntax->sql_mode & SEAM_SQL_NO_BACKSLASH_ESCAPES);
}

static size_t past_quoted(const SeamMysqlLexer *lexer, size_t at) {
    char quote = byte_at(lexer, at);
    for (at++; at < lexer->text.size; at++) {
        char byte = byte_at(lexer, at);
        if (byte == quote && byte_at(lexer, at + 1) != quote)
            return at + 1;
        at += byte == quote || (byte == '\\' && has_escapes(lexer));
    }
    return lexer->text.size;
}

/* Returns `start` if no number is there. A name may begin with digits, and is one whatever follows a qualifier. */
static size_t past_number(const SeamMysqlLexer *lexer, size_t start) {
    char before = (char)(start ? byte_at(lexer, start - 1) : ' ');
    if (before == '.' || (byte_at(lexer, start) == '.' && (is_word_byte(before) || before == '`' || before == '"')))
        return start;
    size_t at = past_digits(lexer, start);
    if (byte_at(lexer, at) == '.' && (at > start || g_ascii_isdigit(byte_at(lexer, at + 1))))
        at = past_digits(lexer, at + 1);
    size_t exponent = at + 1 + (byte_at(lexer, at + 1) == '-' || byte_at(lexer, at + 1) == '+');
    if (at > start && g_ascii_tolower(byte_at(lexer, at)) == 'e' && g_ascii_isdigit(byte_at(lexer, exponent)))
        at = past_digits(lexer, exponent);
    return is_word_byte(byte_at(lexer, at)) ? start : at;
}

void seam_mysql_advance(SeamMysqlLexer *lexer) {
    size_t at = lexer->start = past_blanks(lexer, lexer->end);
    char first = byte_at(lexer, at);
    if (at == lexer->text.size) {
        lexer->token = SEAM_TOKEN_END;
    } else if (first == '`' || first == '"' || first == '\'') {
        bool is_name = first == '`' || (first == '"' && lexer->syntax->sql_mode & SEAM_SQL_ANSI_QUOTES);
        lexer->token = is_name ? SEAM_TOKEN_NAME : SEAM_TOKEN_STRING;
        at = past_quoted(lexer, at);
    } else if (past_number(lexer, at) > at) {
        lexer->token = SEAM_TOKEN_NUMBER;
        at = past_number(lexer, at);
    } else {
        lexer->token = is_word_byte(first) ? SEAM_TOKEN_WORD : SEAM_TOKEN_SYMBOL;
        for (at++; lexer->token == SEAM_TOKEN_WORD && is_word_byte(byte_at(lexer, at));)
            at++;
    }
    lexer->end = at;
}

SeamMysqlLexer seam_mysql_lexer(SeamBytes text, const SeamMysqlSyntax *syntax) {
    SeamMysqlLexer lexer = {syntax, text};
    seam_mysql_advance(&lexer);
    return lexer;
}

static bool is_symbol(const SeamMysqlLexer *lexer, char symbol) {
    return lexer->token == SEAM_TOKEN_SYMBOL && byte_at(lexer, lexer->start) == symbol;
}

void seam_mysql_skip(SeamMysqlLexer *lexer) {
    int depth = 0;
    do {
        depth += is_symbol(lexer, '(') - is_symbol(lexer, ')');
        seam_mysql_advance(lexer);
    } while (depth > 0 && lexer->token != SEAM_TOKEN_END);
}

bool seam_mysql_item_ends(const SeamMysqlLexer *lexer) {
    return lexer->token == SEAM_TOKEN_END || is_symbol(lexer, ',') || is_symbol(lexer, ')') || is_symbol(lexer, ';');
}

static bool accept_sequence(SeamMysqlLexer *lexer, const char *words) {
    for (;; words++) {
        size_t size = strcspn(words, " |");
        if ((lexer->token != SEAM_TOKEN_WORD && lexer->token != SEAM_TOKEN_SYMBOL) ||
            lexer->end - lexer->start != size || g_ascii_strncasecmp(lexer->text.data + lexer->start, words, size) != 0)
            return false;
        seam_mysql_advance(lexer);
        words += size;
        if (*words != ' ')
            return true;
    }
}

bool seam_mysql_accept(SeamMysqlLexer *lexer, const char *words) {
    for (; words; words = strchr(words, '|')) {
        SeamMysqlLexer ahead = *lexer;
        words += *words == '|';
        if (accept_sequence(&ahead, words)) {
            *lexer = ahead;
            return true;
        }
    }
    return false;
}

bool seam_mysql_at(const SeamMysqlLexer *lexer, const char *words) {
    SeamMysqlLexer ahead = *lexer;
    return seam_mysql_accept(&ahead, words);
}

static void put_escaped(GString *out, char escaped) {
    static const char letters[] = "0bnrtZ";
    const char *letter = escaped ? strchr(letters, escaped) : NULL;
    if (escaped == '%' || escaped == '_')
        g_string_append_c(out, '\\');
    g_string_append_c(out, letter ? "\0\b\n\r\t\032"[letter - letters] : escaped);
}

void seam_mysql_take(SeamMysqlLexer *lexer, GString *out) {
    bool quoted = lexer->token == SEAM_TOKEN_NAME || lexer->token == SEAM_TOKEN_STRING;
    for (size_t at = lexer->start + quoted; at + quoted < lexer->end; at++) {
        char byte = byte_at(lexer, at);
        if (byte == '\\' && has_escapes(lexer))
            put_escaped(out, byte_at(lexer, ++at));
        else
            g_string_append_c(out, byte);
        at += quoted && byte == byte_at(lexer, lexer->start);
    }
    seam_mysql_advance(lexer);
}

char *seam_mysql_take_text(SeamMysqlLexer *lexer) {
    GString *text = g_string_new(NULL);
    seam_mysql_take(lexer, text);
    return g_string_free(text, false);
}

static char *take_folded(SeamMysqlLexer *lexer) {
    g_autofree char *name = seam_mysql_take_text(lexer);
    return lexer->syntax->folds_names ? g_utf8_strdown(name, -1) : g_steal_pointer(&name);
}

SeamMysqlName seam_mysql_take_table(SeamMysqlLexer *lexer) {
    seam_mysql_accept(lexer, ".");
    char *first = take_folded(lexer);
    if (seam_mysql_accept(lexer, "."))
        return (SeamMysqlName){first, take_folded(lexer)};
    return (SeamMysqlName){g_strdup(lexer->syntax->database), first};
}

void seam_mysql_name_clear(SeamMysqlName *name) {
    g_clear_pointer(&name->schema, g_free);
    g_clear_pointer(&name->name, g_free);
}
