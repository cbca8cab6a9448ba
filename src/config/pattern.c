#include "config/pattern.h"

#include <string.h>

/* Reads "a ""quoted"" name" if that is the whole part, and returns what follows it. */
static const char *parse_quoted(SeamPatternPart *part, const char *text) {
    if (*text != '"')
        return NULL;
    g_autoptr(GString) name = g_string_new(NULL);
    for (text++; *text && (*text != '"' || text[1] == '"'); text += *text == '"' ? 2 : 1)
        g_string_append_c(name, *text);
    if (!*text || (text[1] && text[1] != '.'))
        return NULL;
    part->text = g_strdup(name->str);
    return text + 1;
}

static const char *parse_plain(SeamPatternPart *part, const char *text, const char *ends) {
    size_t length = strcspn(text, ends);
    part->text = g_strndup(text, length);
    part->glob = strpbrk(part->text, "*?") ? g_pattern_spec_new(part->text) : NULL;
    return text + length;
}

static void clear_part(SeamPatternPart *part) {
    g_clear_pointer(&part->text, g_free);
    g_clear_pointer(&part->glob, g_pattern_spec_free);
}

void seam_pattern_parse(SeamPattern *pattern, const char *text) {
    *pattern = (SeamPattern){0};
    if (g_str_equal(text, "*"))
        text = "*.*";
    const char *rest = parse_quoted(&pattern->table, text);
    if (!rest)
        rest = parse_plain(&pattern->table, text, ".");
    if (!*rest++)
        return;
    pattern->schema = pattern->table;
    pattern->table = (SeamPatternPart){0};
    const char *end = parse_quoted(&pattern->table, rest);
    if (!end || *end) {
        clear_part(&pattern->table);
        parse_plain(&pattern->table, rest, "");
    }
    pattern->dotted = strpbrk(text, "\"*?") ? NULL : g_strdup(text);
}

void seam_pattern_clear(SeamPattern *pattern) {
    clear_part(&pattern->schema);
    clear_part(&pattern->table);
    g_free(pattern->dotted);
}

static bool part_matches(const SeamPatternPart *part, const char *name) {
    return part->glob ? g_pattern_spec_match_string(part->glob, name) : g_str_equal(part->text, name);
}

bool seam_pattern_matches(const SeamPattern *pattern, const SeamTable *table) {
    if (pattern->dotted && table->in_default_schema && g_str_equal(pattern->dotted, table->name))
        return true;
    return part_matches(&pattern->table, table->name) &&
           (pattern->schema.text ? part_matches(&pattern->schema, table->schema) : table->in_default_schema);
}

bool seam_pattern_is_exact(const SeamPattern *pattern) {
    return !pattern->schema.glob && !pattern->table.glob;
}

static int64_t spelled_out(const SeamPatternPart *part) {
    int64_t count = 0;
    for (const char *at = part->text; at && *at; at++)
        count += *at != '*' && *at != '?';
    return count;
}

int64_t seam_pattern_rank(const SeamPattern *pattern) {
    int64_t exactness = 2 * !pattern->table.glob + !pattern->schema.glob;
    return (exactness << 48) + (spelled_out(&pattern->table) << 24) + spelled_out(&pattern->schema);
}

static void append_part(GString *key, const char *name) {
    g_autoptr(GString) doubled = g_string_new(name);
    g_string_replace(doubled, "\"", "\"\"", 0);
    g_string_append_printf(key, strpbrk(name, ".\"*?") ? "\"%s\"" : "%s", doubled->str);
}

char *seam_pattern_for(const SeamTable *table) {
    GString *key = g_string_new(NULL);
    if (!table->in_default_schema) {
        append_part(key, table->schema);
        g_string_append_c(key, '.');
    }
    append_part(key, table->name);
    return g_string_free(key, false);
}
