#include "replicators/mysql/charset.h"

#include <stdlib.h>

enum {
    REPLACEMENT = 0xFFFD,
    PAGE = 65536,        /* the table's first page has the codes of one and two bytes, its second the longer ones */
    GB_ASTRAL = 189000,  /* gb18030's four-byte codes follow Unicode from this one on */
    MARIADB_UCA = 101000 /* from this version on, some collations are listed only with their character sets */
};

typedef enum { UTF8, UTF16, UTF16_LITTLE, UCS2, UTF32, ONE_BYTE, TWO_BYTES, SHIFT_JIS, EUC_JP, GB18030 } Encoding;

struct SeamMysqlCharset {
    const char *name;
    Encoding encoding;
    int width;
    bool keeps_ascii;
    gunichar *table;
};

struct SeamMysqlCharsets {
    SeamMysql *connection;
    GHashTable *names;  /* collation id to interned name of its character set */
    GHashTable *loaded; /* name to SeamMysqlCharset */
};

const SeamMysqlCharset seam_mysql_utf8 = {"utf8mb4", UTF8, 4, true};

/* All others have one byte per character. */
static const SeamMysqlCharset multibyte[] = {
    {"utf8mb4", UTF8, 4, true}, {"utf8mb3", UTF8, 3, true},   {"utf8", UTF8, 3, true},  {"binary", UTF8, 1, true},
    {"utf16", UTF16, 4},        {"utf16le", UTF16_LITTLE, 4}, {"ucs2", UCS2, 2},        {"utf32", UTF32, 4},
    {"big5", TWO_BYTES, 2},     {"gbk", TWO_BYTES, 2},        {"gb2312", TWO_BYTES, 2}, {"euckr", TWO_BYTES, 2},
    {"sjis", SHIFT_JIS, 2},     {"cp932", SHIFT_JIS, 2},      {"ujis", EUC_JP, 3},      {"eucjpms", EUC_JP, 3},
    {"gb18030", GB18030, 4},
};

static SeamMysqlCharset describe(const char *name) {
    for (size_t i = 0; i < G_N_ELEMENTS(multibyte); i++)
        if (g_strcmp0(multibyte[i].name, name) == 0)
            return multibyte[i];
    return (SeamMysqlCharset){name, ONE_BYTE, 1};
}

const char *seam_mysql_charset_name(const SeamMysqlCharset *charset) {
    return charset->name;
}

int seam_mysql_charset_width(const char *name) {
    return describe(name).width;
}

static void charset_free(void *data) {
    g_free(((SeamMysqlCharset *)data)->table);
    g_free(data);
}

SeamMysqlCharsets *seam_mysql_charsets_new(SeamMysql *connection) {
    SeamMysqlCharsets *charsets = g_new(SeamMysqlCharsets, 1);
    *charsets = (SeamMysqlCharsets){connection, g_hash_table_new(NULL, NULL),
                                    g_hash_table_new_full(g_str_hash, g_str_equal, NULL, charset_free)};
    return charsets;
}

void seam_mysql_charsets_free(SeamMysqlCharsets *charsets) {
    g_hash_table_unref(charsets->names);
    g_hash_table_unref(charsets->loaded);
    g_free(charsets);
}

static bool take_name(void *names, MYSQL_ROW row, G_GNUC_UNUSED const unsigned long *sizes,
                      G_GNUC_UNUSED GError **error) {
    g_hash_table_insert(names, GUINT_TO_POINTER(strtoul(row[0], NULL, 10)), (void *)g_intern_string(row[1]));
    return true;
}

static bool load_names(SeamMysqlCharsets *charsets, GError **error) {
    SeamMysql *connection = charsets->connection;
    bool by_charset = connection->is_mariadb && connection->version >= MARIADB_UCA;
    g_autofree char *sql = g_strconcat("SELECT id, character_set_name FROM information_schema.",
                                       by_charset ? "collation_character_set_applicability" : "collations", NULL);
    return seam_mysql_stream(connection, sql, take_name, charsets->names, error);
}

static bool take_character(void *page, MYSQL_ROW row, const unsigned long *sizes, G_GNUC_UNUSED GError **error) {
    gunichar character = row[1] && sizes[1] ? g_utf8_get_char_validated(row[1], (gssize)sizes[1]) : '?';
    ((gunichar *)page)[strtoul(row[0], NULL, 10) % PAGE] = g_unichar_validate(character) ? character : REPLACEMENT;
    return true;
}

/* Asks what the bytes `code` (an expression of n) mean, for each n of so many hexadecimal digits. */
static bool load_page(SeamMysql *connection, const char *name, int digits, const char *code, gunichar *page,
                      GError **error) {
    g_autoptr(GString) sql = g_string_new("WITH d (i) AS (SELECT 0");
    for (int i = 1; i < 16; i++)
        g_string_append_printf(sql, " UNION ALL SELECT %d", i);
    g_string_append_printf(sql, ") SELECT n, CONVERT(CONVERT(CHAR(%s) USING ", code);
    seam_mysql_quote_name(sql, name);
    g_string_append_printf(sql, ") USING utf8mb4) FROM (SELECT %s) codes",
                           digits == 2 ? "a.i * 16 + b.i n FROM d a, d b"
                                       : "a.i * 4096 + b.i * 256 + c.i * 16 + e.i n FROM d a, d b, d c, d e");
    return seam_mysql_stream(connection, sql->str, take_character, page, error);
}

static bool load_table(SeamMysql *connection, SeamMysqlCharset *charset, GError **error) {
    const char *longer = charset->encoding == EUC_JP
                             ? "143, n"
                             : "129 + n DIV 12600, 48 + n DIV 1260 % 10, 129 + n DIV 10 % 126, 48 + n % 10";
    charset->table = g_new0(gunichar, charset->width == 1 ? 256 : 2 * PAGE);
    if (!load_page(connection, charset->name, charset->width == 1 ? 2 : 4, "n", charset->table, error) ||
        (charset->width > 2 && !load_page(connection, charset->name, 4, longer, charset->table + PAGE, error)))
        return false;
    charset->table[0] = 0;
    charset->keeps_ascii = true;
    for (gunichar i = 0; i < 128; i++)
        charset->keeps_ascii = charset->keeps_ascii && charset->table[i] == i;
    return true;
}

const SeamMysqlCharset *seam_mysql_charset_find(SeamMysqlCharsets *charsets, unsigned collation, GError **error) {
    if (g_hash_table_size(charsets->names) == 0 && !load_names(charsets, error))
        return NULL;
    const char *name = g_hash_table_lookup(charsets->names, GUINT_TO_POINTER(collation));
    if (!name) {
        seam_fail(error, SEAM_ERROR_PERMANENT, NULL, "the server does not list collation %u", collation);
        return NULL;
    }
    SeamMysqlCharset *charset = g_hash_table_lookup(charsets->loaded, name);
    if (charset)
        return charset;
    charset = g_new(SeamMysqlCharset, 1);
    *charset = describe(name);
    if (charset->encoding >= ONE_BYTE && !load_table(charsets->connection, charset, error)) {
        charset_free(charset);
        return NULL;
    }
    g_hash_table_insert(charsets->loaded, (void *)name, charset);
    return charset;
}

static gunichar next_utf8(SeamReader *reader) {
    const char *start = (const char *)reader->data + reader->offset;
    gunichar character = *start ? g_utf8_get_char_validated(start, (gssize)seam_reader_left(reader)) : 0;
    reader->offset += g_unichar_validate(character) ? (size_t)(g_utf8_next_char(start) - start) : 1;
    return character;
}

static gunichar next_utf16(SeamReader *reader, uint64_t (*unit)(SeamReader *, size_t)) {
    gunichar high = (gunichar)unit(reader, 2);
    if (high < 0xD800 || high > 0xDBFF)
        return high;
    return 0x10000 + ((high & 0x3FF) << 10 | (unit(reader, 2) & 0x3FF));
}

static gunichar next_mapped(const SeamMysqlCharset *charset, SeamReader *reader) {
    size_t lead = seam_reader_le(reader, 1);
    bool is_kana = charset->encoding == SHIFT_JIS && lead >= 0xA0 && lead <= 0xDF;
    if (charset->encoding == ONE_BYTE || lead <= 0x80 || is_kana)
        return charset->table[lead];
    if (charset->encoding == EUC_JP && lead == 0x8F)
        return charset->table[PAGE + seam_reader_be(reader, 2)];
    size_t second = seam_reader_le(reader, 1);
    if (charset->encoding != GB18030 || !g_ascii_isdigit(second))
        return charset->table[lead << 8 | second];
    size_t third = seam_reader_le(reader, 1);
    size_t number = (((lead - 0x81) * 10 + second - '0') * 126 + third - 0x81) * 10 + seam_reader_le(reader, 1) - '0';
    if (number < PAGE)
        return charset->table[PAGE + number];
    return number >= GB_ASTRAL ? (gunichar)(0x10000 + number - GB_ASTRAL) : '?';
}

static gunichar next_character(const SeamMysqlCharset *charset, SeamReader *reader) {
    switch (charset->encoding) {
    case UTF8:
        return next_utf8(reader);
    case UTF16:
        return next_utf16(reader, seam_reader_be);
    case UTF16_LITTLE:
        return next_utf16(reader, seam_reader_le);
    case UCS2:
    case UTF32:
        return (gunichar)seam_reader_be(reader, (size_t)charset->width);
    default:
        return next_mapped(charset, reader);
    }
}

static bool is_ascii(SeamBytes text) {
    uint64_t seen = 0;
    size_t i = 0;
    for (uint64_t word = 0; i + sizeof word <= text.size; i += sizeof word) {
        memcpy(&word, text.data + i, sizeof word);
        seen |= word;
    }
    for (; i < text.size; i++)
        seen |= (uint8_t)text.data[i];
    return (seen & 0x8080808080808080) == 0;
}

SeamBytes seam_mysql_charset_convert(const SeamMysqlCharset *charset, SeamBytes text, SeamArena *arena) {
    if ((charset->keeps_ascii && is_ascii(text)) ||
        (charset->encoding == UTF8 && g_utf8_validate_len(text.data, text.size, NULL)))
        return text;
    char *converted = seam_arena_take(arena, text.size * 3);
    size_t size = 0;
    SeamReader reader = seam_reader_of(text.data, text.size);
    while (seam_reader_left(&reader) && !reader.failed) {
        gunichar character = next_character(charset, &reader);
        bool valid = !reader.failed && g_unichar_validate(character);
        size += (size_t)g_unichar_to_utf8(valid ? character : REPLACEMENT, converted + size);
    }
    return (SeamBytes){converted, size};
}
