#include "config/document.h"

#include <string.h>
#include <yaml.h>

#include "base/spelling.h"
#include "config/variables.h"

/* Aliases can make a small file stand for a huge one. */
enum { DEEPEST = 16, MOST_VALUES = 200000, MOST_BYTES = 16 << 20 };

extern const char seam_schema_config_json[];

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(yaml_parser_t, yaml_parser_delete)
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(yaml_document_t, yaml_document_delete)
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(yaml_event_t, yaml_event_delete)

typedef struct {
    SeamDocument *document;
    yaml_document_t *yaml;
    const json_t *definitions;
    size_t values, bytes;
    GError **error;
} Reader;

/* A value to be read, and what it should be. */
typedef struct {
    const yaml_node_t *node;
    const json_t *schema;
    const char *name; /* of the key that it stands under */
    int line;
} Item;

static json_t *read_item(Reader *reader, Item item);

G_GNUC_PRINTF(4, 5) static void *refuse(Reader *reader, int line, const char *hint, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    seam_fail(reader->error, SEAM_ERROR_USAGE, hint, "%s:%d: %s", reader->document->name, line, message);
    return NULL;
}

static void *refuse_item(Reader *reader, Item item, const char *complaint) {
    return refuse(reader, item.line, seam_json_string(item.schema, "description"), "\"%s\" %s", item.name, complaint);
}

static int line_of(const yaml_node_t *node) {
    return (int)node->start_mark.line + 1;
}

static const char *text_of(const yaml_node_t *node) {
    return (const char *)node->data.scalar.value;
}

static bool is_null(const yaml_node_t *node) {
    static const char *const spellings[] = {"", "~", "null", "Null", "NULL", NULL};
    return node->type == YAML_SCALAR_NODE && node->data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
           g_strv_contains(spellings, text_of(node));
}

static const json_t *resolve(const Reader *reader, const json_t *schema) {
    const char *reference = seam_json_string(schema, "$ref");
    return reference ? json_object_get(reader->definitions, reference + strlen("#/$defs/")) : schema;
}

static bool admit(Reader *reader, const yaml_node_t *node) {
    size_t length = node->type == YAML_SCALAR_NODE ? node->data.scalar.length : 0;
    reader->bytes += length;
    if (++reader->values > MOST_VALUES || reader->bytes > MOST_BYTES)
        return refuse(reader, line_of(node), "Use patterns such as \"sales.*\", and fewer aliases.",
                      "the file holds too many values");
    if (length && strlen(text_of(node)) != length)
        return refuse(reader, line_of(node), NULL, "the text holds a NUL character");
    return true;
}

/* ---- Scalars. */

static json_t *read_boolean(Reader *reader, Item item, const char *text) {
    static const char *const yes[] = {"true", "yes", "on", NULL}, *const no[] = {"false", "no", "off", NULL};
    g_autofree char *word = g_ascii_strdown(text, -1);
    if (!g_strv_contains(yes, word) && !g_strv_contains(no, word))
        return refuse_item(reader, item, "must be true or false");
    return json_boolean(g_strv_contains(yes, word));
}

static json_t *read_integer(Reader *reader, Item item, const char *text) {
    json_int_t least = seam_json_integer(item.schema, "minimum"), most = seam_json_integer(item.schema, "maximum");
    gint64 number = 0;
    if (g_ascii_string_to_signed(text, 10, least, most, &number, NULL))
        return json_integer(number);
    g_autofree char *complaint = g_strdup_printf("must be a whole number from %lld to %lld", least, most);
    return refuse_item(reader, item, complaint);
}

static json_t *read_string(Reader *reader, Item item, const char *text) {
    const json_t *choices = json_object_get(item.schema, "enum");
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (size_t i = 0; i < json_array_size(choices); i++)
        g_ptr_array_add(names, (void *)json_string_value(json_array_get(choices, i)));
    if (!choices)
        return json_string(text);
    g_autofree char *word = g_ascii_strdown(text, -1);
    if (g_ptr_array_find_with_equal_func(names, word, g_str_equal, NULL))
        return json_string(word);
    g_autofree char *hint = seam_spelling_hint(text, names);
    return refuse(reader, item.line, hint, "unknown %s \"%s\"", item.name, text_of(item.node));
}

static json_t *read_scalar(Reader *reader, Item item, const char *type) {
    if (item.node->type != YAML_SCALAR_NODE)
        return refuse_item(reader, item, "takes a single value here");
    g_autofree char *text = seam_variables_expand(text_of(item.node), reader->error);
    if (!text) {
        g_prefix_error(reader->error, "%s:%d: ", reader->document->name, item.line);
        return NULL;
    }
    if (!*text || is_null(item.node))
        return refuse_item(reader, item, "has no value");
    if (g_str_equal(type, "boolean"))
        return read_boolean(reader, item, text);
    return g_str_equal(type, "integer") ? read_integer(reader, item, text) : read_string(reader, item, text);
}

/* ---- Lists and mappings. Their recursion is bounded by the schema's depth and DEEPEST. */
// NOLINTBEGIN(misc-no-recursion)

static json_t *read_array(Reader *reader, Item item) {
    if (item.node->type != YAML_SEQUENCE_NODE)
        return refuse_item(reader, item, "must be a list in [brackets]");
    g_autoptr(json_t) array = json_array();
    const json_t *schema = resolve(reader, json_object_get(item.schema, "items"));
    const yaml_node_t *list = item.node;
    for (const yaml_node_item_t *at = list->data.sequence.items.start; at < list->data.sequence.items.top; at++) {
        const yaml_node_t *node = yaml_document_get_node(reader->yaml, *at);
        if (json_array_append_new(array, read_item(reader, (Item){node, schema, item.name, line_of(node)})) != 0)
            return NULL;
    }
    return g_steal_pointer(&array);
}

static const json_t *member_schema(Reader *reader, const json_t *schema, const char *key, int line) {
    const json_t *rule = resolve(reader, json_object_get(schema, "propertyNames"));
    if (rule && !g_regex_match_simple(seam_json_string(rule, "pattern"), key, G_REGEX_DOLLAR_ENDONLY, 0))
        return refuse(reader, line, seam_json_string(rule, "description"), "\"%s\" cannot be used as a name", key);
    json_t *properties = json_object_get(schema, "properties");
    const json_t *member = json_object_get(properties, key);
    if (!member)
        member = json_object_get(schema, "additionalProperties");
    if (json_is_object(member))
        return resolve(reader, member);

    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (void *at = json_object_iter(properties); at; at = json_object_iter_next(properties, at))
        g_ptr_array_add(names, (void *)json_object_iter_key(at));
    /* The key may be "hash_key:secret" or the like, so what follows the colon is not shown. */
    g_autofree char *word = g_strndup(key, strcspn(key, ":="));
    if (key[strlen(word)])
        return refuse(reader, line, "Put a colon and a space between a key and its value.", "unknown key \"%s%c...\"",
                      word, key[strlen(word)]);
    g_autofree char *hint = seam_spelling_hint(key, names);
    return refuse(reader, line, hint, "unknown key \"%s\"", key);
}

static bool read_members(Reader *reader, Item item, json_t *object, int depth);

/* YAML's `<<: *defaults`, or a list of such. */
static bool merge_members(Reader *reader, Item item, json_t *object, int depth) {
    if (depth > DEEPEST)
        return refuse(reader, item.line, NULL, "\"<<\" is nested too deeply");
    if (!admit(reader, item.node))
        return false;
    if (item.node->type != YAML_SEQUENCE_NODE)
        return read_members(reader, item, object, depth);
    const yaml_node_t *list = item.node;
    for (const yaml_node_item_t *at = list->data.sequence.items.start; at < list->data.sequence.items.top; at++) {
        item.node = yaml_document_get_node(reader->yaml, *at);
        if (!merge_members(reader, item, object, depth + 1))
            return false;
    }
    return true;
}

/* Leaves alone the members that `object` has already. */
static bool read_members(Reader *reader, Item item, json_t *object, int depth) {
    const yaml_node_t *mapping = item.node;
    if (mapping->type != YAML_MAPPING_NODE)
        return refuse_item(reader, item, "must hold keys with values");
    g_autoptr(GHashTable) keys = g_hash_table_new(g_str_hash, g_str_equal);
    Item merged = {NULL, item.schema, "<<"};
    for (const yaml_node_pair_t *at = mapping->data.mapping.pairs.start; at < mapping->data.mapping.pairs.top; at++) {
        yaml_node_t *key = yaml_document_get_node(reader->yaml, at->key);
        Item member = {yaml_document_get_node(reader->yaml, at->value), .line = line_of(key)};
        if (!admit(reader, key))
            return false;
        if (key->type != YAML_SCALAR_NODE)
            return refuse(reader, member.line, "Put it in quotes.", "a key must be text");
        member.name = text_of(key);
        const yaml_node_t *earlier = g_hash_table_lookup(keys, member.name);
        if (earlier)
            return refuse(reader, member.line, "Join the two, or remove one.", "duplicate key \"%s\", also on line %d",
                          member.name, line_of(earlier));
        g_hash_table_insert(keys, (void *)member.name, key);
        if (g_str_equal(member.name, "<<") && key->data.scalar.style == YAML_PLAIN_SCALAR_STYLE) {
            merged.node = member.node;
            merged.line = member.line;
        } else if (!json_object_get(object, member.name)) {
            member.schema = member_schema(reader, item.schema, member.name, member.line);
            if (!member.schema || json_object_set_new(object, member.name, read_item(reader, member)) != 0)
                return false;
        }
    }
    return !merged.node || merge_members(reader, merged, object, depth + 1);
}

static void fill_defaults(json_t *object, const json_t *schema) {
    const char *key = NULL;
    json_t *member = NULL;
    json_object_foreach (json_object_get(schema, "properties"), key, member) {
        if (json_object_get(object, key) || !json_object_get(member, "default"))
            continue;
        json_object_set_new(object, key, json_deep_copy(json_object_get(member, "default")));
        fill_defaults(json_object_get(object, key), member);
    }
}

static json_t *read_object(Reader *reader, Item item) {
    g_autoptr(json_t) object = json_object();
    if (!is_null(item.node) && !read_members(reader, item, object, 0))
        return NULL;
    if ((json_int_t)json_object_size(object) < seam_json_integer(item.schema, "minProperties"))
        return refuse_item(reader, item, "is empty");
    const json_t *required = json_object_get(item.schema, "required");
    for (size_t i = 0; i < json_array_size(required); i++) {
        const char *key = json_string_value(json_array_get(required, i));
        const json_t *member = json_object_get(json_object_get(item.schema, "properties"), key);
        if (!json_object_get(object, key))
            return refuse(reader, item.line, seam_json_string(member, "description"), "\"%s\" lacks \"%s\"", item.name,
                          key);
    }
    fill_defaults(object, item.schema);
    return g_steal_pointer(&object);
}

static json_t *read_item(Reader *reader, Item item) {
    if (!admit(reader, item.node))
        return NULL;
    const char *type = seam_json_string(item.schema, "type");
    json_t *value = NULL;
    if (g_str_equal(type, "object"))
        value = read_object(reader, item);
    else
        value = g_str_equal(type, "array") ? read_array(reader, item) : read_scalar(reader, item, type);
    if (value)
        g_hash_table_insert(reader->document->lines, value, g_memdup2(&item.line, sizeof item.line));
    return value;
}

// NOLINTEND(misc-no-recursion)

/* ---- The text. */

static bool refuse_syntax(Reader *reader, const yaml_parser_t *parser, const char *text) {
    const char *problem = parser->problem ? parser->problem : "out of memory";
    if (parser->error == YAML_READER_ERROR) {
        int line = 1;
        for (size_t i = 0; i < parser->problem_offset; i++)
            line += text[i] == '\n';
        return refuse(reader, line, "Save the file as plain text in UTF-8.", "%s", problem);
    }
    g_autofree char *context =
        parser->context ? g_strdup_printf(" %s that starts on line %zu", parser->context, parser->context_mark.line + 1)
                        : g_strdup("");
    return refuse(reader, (int)parser->problem_mark.line + 1,
                  "Use plain spaces, not tabs or no-break spaces, and put quotes around text that starts with * or "
                  "that has a colon or "
                  "${NAME} inside {braces}.",
                  "not valid YAML: %s%s", problem, context);
}

/* Goes first, since libyaml's time grows with the square of the nesting and it loads only the first document. */
static bool check_outline(Reader *reader, const char *text, size_t size) {
    g_auto(yaml_parser_t) parser = {0};
    yaml_parser_initialize(&parser);
    yaml_parser_set_input_string(&parser, (const unsigned char *)text, size);
    for (int depth = 0, documents = 0;;) {
        g_auto(yaml_event_t) event = {0};
        if (!yaml_parser_parse(&parser, &event))
            return refuse_syntax(reader, &parser, text);
        if (event.type == YAML_STREAM_END_EVENT)
            return true;
        int line = (int)event.start_mark.line + 1;
        documents += event.type == YAML_DOCUMENT_START_EVENT;
        depth += event.type == YAML_MAPPING_START_EVENT || event.type == YAML_SEQUENCE_START_EVENT;
        depth -= event.type == YAML_MAPPING_END_EVENT || event.type == YAML_SEQUENCE_END_EVENT;
        if (depth > DEEPEST)
            return refuse(reader, line, NULL, "values are nested too deeply");
        if (documents > 1 && (depth > 0 || (event.type == YAML_SCALAR_EVENT && event.data.scalar.length > 0)))
            return refuse(reader, line, "Remove the \"---\" above it.", "a second YAML document starts here");
    }
}

static json_t *read_text(Reader *reader, const json_t *schema, const char *text, size_t size) {
    if (!check_outline(reader, text, size))
        return NULL;
    g_auto(yaml_parser_t) parser = {0};
    yaml_parser_initialize(&parser);
    yaml_parser_set_input_string(&parser, (const unsigned char *)text, size);
    if (!yaml_parser_load(&parser, reader->yaml)) {
        refuse_syntax(reader, &parser, text);
        return NULL;
    }
    const yaml_node_t *root = yaml_document_get_root_node(reader->yaml);
    if (!root)
        return refuse(reader, 1, "Remove it, and write one with: seam init --from URL --to URL", "the file is empty");
    return read_item(reader, (Item){root, schema, reader->document->name, line_of(root)});
}

SeamDocument *seam_document_parse(const char *name, const char *text, size_t size, GError **error) {
    g_autoptr(SeamDocument) document = g_new0(SeamDocument, 1);
    document->name = g_strdup(name);
    document->lines = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(json_t) schema = json_loads(seam_schema_config_json, 0, NULL);
    g_auto(yaml_document_t) yaml = {0};
    Reader reader = {document, &yaml, json_object_get(schema, "$defs"), .error = error};
    document->root = read_text(&reader, schema, text, size);
    return document->root ? g_steal_pointer(&document) : NULL;
}

void seam_document_free(SeamDocument *document) {
    g_free(document->name);
    json_decref(document->root);
    g_hash_table_unref(document->lines);
    g_free(document);
}

char *seam_document_place(const SeamDocument *document, const json_t *value) {
    const int *line = g_hash_table_lookup(document->lines, value);
    return line ? g_strdup_printf("%s:%d", document->name, *line) : g_strdup(document->name);
}

bool seam_document_blame(const SeamDocument *document, const json_t *value, GError **error) {
    g_autofree char *place = seam_document_place(document, value);
    g_prefix_error(error, "%s: ", place);
    return false;
}
