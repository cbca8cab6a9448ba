#include "replicators/mysql/foreign_keys.h"

static const char generated_infix[] = "_ibfk_";

static json_t *parse_names(SeamMysqlLexer *lexer) {
    json_t *names = json_array();
    for (bool more = seam_mysql_accept(lexer, "("); more; more = seam_mysql_accept(lexer, ",")) {
        g_autofree char *name = seam_mysql_take_text(lexer);
        json_array_append_new(names, json_string(name));
        while (!seam_mysql_item_ends(lexer))
            seam_mysql_skip(lexer);
    }
    seam_mysql_accept(lexer, ")");
    return names;
}

static void parse_actions(SeamMysqlLexer *lexer, json_t *key) {
    while (!seam_mysql_item_ends(lexer)) {
        const char *event = seam_mysql_at(lexer, "ON DELETE") ? "on_delete" : "on_update";
        if (!seam_mysql_accept(lexer, "ON DELETE|ON UPDATE"))
            seam_mysql_skip(lexer);
        else if (seam_mysql_accept(lexer, "CASCADE"))
            json_object_set_new(key, event, json_integer(SEAM_ACTION_CASCADE));
        else if (seam_mysql_accept(lexer, "SET NULL"))
            json_object_set_new(key, event, json_integer(SEAM_ACTION_SET_NULL));
    }
}

json_t *seam_mysql_foreign_key_parse(SeamMysqlLexer *lexer, const char *schema) {
    g_autofree char *name = NULL;
    if (seam_mysql_accept(lexer, "CONSTRAINT IF NOT EXISTS|CONSTRAINT") &&
        !seam_mysql_at(lexer, "FOREIGN|CHECK|UNIQUE|PRIMARY"))
        name = seam_mysql_take_text(lexer);
    if (!seam_mysql_accept(lexer, "FOREIGN KEY IF NOT EXISTS|FOREIGN KEY"))
        return NULL;
    g_autofree char *index = seam_mysql_at(lexer, "(") ? NULL : seam_mysql_take_text(lexer);
    json_t *columns = parse_names(lexer);
    seam_mysql_accept(lexer, "REFERENCES");

    const SeamMysqlSyntax *syntax = lexer->syntax;
    SeamMysqlSyntax beside_child = *syntax;
    beside_child.database = schema;
    lexer->syntax = &beside_child;
    g_auto(SeamMysqlName) parent = seam_mysql_take_table(lexer);
    lexer->syntax = syntax;

    json_t *key = json_pack("{ss*sossss}", "name", name || !syntax->is_mariadb ? name : index, "columns", columns,
                            "schema", parent.schema, "table", parent.name);
    json_object_set_new(key, "parent_columns", parse_names(lexer));
    parse_actions(lexer, key);
    return key;
}

static json_t *keys_of(const SeamTable *table) {
    return json_object_get(table->notes, "foreign_keys");
}

static char **to_strings(const json_t *names) {
    char **strings = g_new0(char *, json_array_size(names) + 1);
    for (size_t i = 0; i < json_array_size(names); i++)
        strings[i] = g_strdup(json_string_value(json_array_get(names, i)));
    return strings;
}

static bool has_effects(const json_t *key) {
    return seam_json_integer(key, "on_delete") || seam_json_integer(key, "on_update");
}

static void derive_references(SeamTable *table) {
    g_ptr_array_set_size(table->references, 0);
    for (size_t i = 0; i < json_array_size(keys_of(table)); i++) {
        const json_t *key = json_array_get(keys_of(table), i);
        const json_t *columns = json_object_get(key, "columns");
        const json_t *parent_columns = json_object_get(key, "parent_columns");
        if (!has_effects(key) || json_array_size(columns) != json_array_size(parent_columns))
            continue;
        *seam_table_add_reference(table) = (SeamReference){to_strings(columns),
                                                           g_strdup(seam_json_string(key, "schema")),
                                                           g_strdup(seam_json_string(key, "table")),
                                                           to_strings(parent_columns),
                                                           (SeamAction)seam_json_integer(key, "on_delete"),
                                                           (SeamAction)seam_json_integer(key, "on_update")};
    }
}

/* The N of a name that the server made, TABLE_ibfk_N; else 0. Such a name changes with its table's. */
static uint64_t generated_number(const char *name) {
    const char *infix = g_strrstr(name, generated_infix);
    return infix ? g_ascii_strtoull(infix + strlen(generated_infix), NULL, 10) : 0;
}

static const char *key_name(const SeamTable *table, size_t index) {
    return seam_json_string(json_array_get(keys_of(table), index), "name");
}

static int find_key(const SeamTable *table, const char *name) {
    for (size_t i = 0; i < json_array_size(keys_of(table)); i++)
        if (seam_mysql_same_name(key_name(table, i), name))
            return (int)i;
    return -1;
}

void seam_mysql_foreign_key_add(SeamTable *table, const json_t *key) {
    g_autoptr(json_t) added = json_deep_copy(key);
    if (!seam_json_string(added, "name")) {
        uint64_t last = 0;
        for (size_t i = 0; i < json_array_size(keys_of(table)); i++)
            last = MAX(last, generated_number(key_name(table, i)));
        json_object_set_new(added, "name",
                            json_sprintf("%s%s%" G_GUINT64_FORMAT, table->name, generated_infix, last + 1));
    }
    if (find_key(table, seam_json_string(added, "name")) >= 0)
        return;
    if (!keys_of(table))
        json_object_set_new(table->notes, "foreign_keys", json_array());
    json_array_append(keys_of(table), added);
    derive_references(table);
}

void seam_mysql_foreign_key_drop(SeamTable *table, const char *name) {
    int index = find_key(table, name);
    for (size_t i = 0; index < 0 && generated_number(name) && i < json_array_size(keys_of(table)); i++)
        if (generated_number(key_name(table, i)) == generated_number(name))
            index = (int)i;
    if (index < 0)
        return;
    json_array_remove(keys_of(table), (size_t)index);
    derive_references(table);
}

static void rename_all(json_t *names, const json_t *renames) {
    for (size_t i = 0; i < json_array_size(names); i++) {
        json_t *renamed = json_object_get(renames, json_string_value(json_array_get(names, i)));
        if (renamed)
            json_array_set_new(names, i, json_deep_copy(renamed));
    }
}

bool seam_mysql_foreign_keys_follow_parent(SeamTable *table, const SeamMysqlName *before, const SeamMysqlName *after,
                                           const json_t *renames) {
    bool found = false;
    for (size_t i = 0; i < json_array_size(keys_of(table)); i++) {
        json_t *key = json_array_get(keys_of(table), i);
        if (!g_str_equal(seam_json_string(key, "schema"), before->schema) ||
            !g_str_equal(seam_json_string(key, "table"), before->name))
            continue;
        json_object_set_new(key, "schema", json_string(after->schema));
        json_object_set_new(key, "table", json_string(after->name));
        rename_all(json_object_get(key, "parent_columns"), renames);
        found = true;
    }
    derive_references(table);
    return found;
}

void seam_mysql_foreign_keys_follow_columns(SeamTable *table, const json_t *renames) {
    for (size_t i = 0; i < json_array_size(keys_of(table)); i++)
        rename_all(json_object_get(json_array_get(keys_of(table), i), "columns"), renames);
    derive_references(table);
}

bool seam_mysql_reference_equal(const SeamReference *a, const SeamReference *b) {
    return a->on_delete == b->on_delete && a->on_update == b->on_update &&
           g_str_equal(a->parent_schema, b->parent_schema) && g_str_equal(a->parent_name, b->parent_name) &&
           g_strv_equal((const char *const *)a->columns, (const char *const *)b->columns) &&
           g_strv_equal((const char *const *)a->parent_columns, (const char *const *)b->parent_columns);
}
