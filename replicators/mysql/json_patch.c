/* The half of json.h that applies differences. Each is an operation, a path and, unless it removes, a binary value. The
 * printed form is regular enough to be edited as text. */
#include "replicators/mysql/json.h"

#include "base/json.h"
#include "replicators/mysql/event.h"

typedef enum { REPLACE, INSERT, REMOVE } Operation;

typedef struct {
    SeamBytes key; /* as printed, without its quotes; `data` is NULL in an array */
    size_t index;
    bool from_end;
} Step;

/* Where a step leads within its container. If nothing is there, both offsets are where it would go. */
typedef struct {
    size_t member, value, end;
    bool found;
} Place;

static size_t skip_string(SeamBytes text, size_t at) {
    for (at++; at < text.size && text.data[at] != '"'; at++)
        at += text.data[at] == '\\';
    return MIN(at + 1, text.size);
}

static size_t skip_value(SeamBytes text, size_t at) {
    for (size_t depth = 0; at < text.size;) {
        char byte = text.data[at];
        bool closes = byte == '}' || byte == ']';
        if (depth == 0 && (closes || byte == ','))
            break;
        depth = depth + (byte == '{' || byte == '[') - closes;
        at = byte == '"' ? skip_string(text, at) : at + 1;
    }
    return at;
}

/* Reads `.key`, `."key"`, `[3]` or `[last-1]` at `*at`. */
static bool read_step(SeamBytes path, size_t *at, Step *step) {
    *step = (Step){0};
    char kind = path.data[(*at)++];
    size_t start = *at;
    if (kind == '.' && start < path.size && path.data[start] == '"') {
        *at = skip_string(path, start);
        step->key = (SeamBytes){path.data + start + 1, *at - start - 2};
        return *at >= start + 2;
    }
    for (; *at < path.size && path.data[*at] != '.' && path.data[*at] != '['; ++*at)
        if (g_ascii_isdigit(path.data[*at]))
            step->index = step->index * 10 + (size_t)(path.data[*at] - '0');
    if (kind == '.')
        step->key = (SeamBytes){path.data + start, *at - start};
    step->from_end = start < path.size && path.data[start] == 'l';
    return *at > start && (kind == '.' || kind == '[');
}

static json_t *unescape(SeamBytes key) {
    g_autofree char *quoted = g_strdup_printf("\"%.*s\"", (int)key.size, key.data);
    return json_loads(quoted, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
}

static int compare_plain(SeamBytes a, SeamBytes b) {
    if (a.size != b.size)
        return a.size < b.size ? -1 : 1;
    return a.size ? memcmp(a.data, b.data, a.size) : 0;
}

/* The server keeps keys in order of length, then of their bytes. */
static int compare_keys(SeamBytes a, SeamBytes b) {
    if (!memchr(a.data, '\\', a.size) && !memchr(b.data, '\\', b.size))
        return compare_plain(a, b);
    g_autoptr(json_t) first = unescape(a);
    g_autoptr(json_t) second = unescape(b);
    return compare_plain((SeamBytes){json_string_value(first), json_string_length(first)},
                         (SeamBytes){json_string_value(second), json_string_length(second)});
}

static bool is_end(SeamBytes text, size_t at) {
    return at >= text.size || text.data[at] == '}' || text.data[at] == ']';
}

static size_t next_member(SeamBytes text, size_t end) {
    return is_end(text, end) ? end : MIN(end + strlen(", "), text.size);
}

static Place locate(SeamBytes text, size_t container, const Step *step) {
    size_t wanted = step->index;
    if (!step->key.data && step->from_end) {
        wanted = -wanted - 1;
        for (size_t at = container + 1; !is_end(text, at); at = next_member(text, skip_value(text, at)))
            wanted++;
    }
    size_t at = container + 1;
    for (size_t index = 0; !is_end(text, at); index++) {
        size_t value = at;
        int order = index < wanted ? -1 : 0;
        if (step->key.data) {
            size_t key_end = skip_string(text, at);
            order = compare_keys((SeamBytes){text.data + at + 1, MAX(key_end - at, 2) - 2}, step->key);
            value = MIN(key_end + strlen(": "), text.size);
        }
        size_t end = skip_value(text, value);
        if (order == 0)
            return (Place){at, value, end, true};
        if (order > 0)
            break;
        at = next_member(text, end);
    }
    return (Place){at, at, at, false};
}

static bool follow(SeamBytes text, SeamBytes path, Step *step, Place *place) {
    *place = (Place){0, 0, text.size, true};
    for (size_t at = strlen("$"); at < path.size;) {
        if (!place->found || place->value >= text.size || !read_step(path, &at, step))
            return false;
        if (text.data[place->value] == (step->key.data ? '{' : '['))
            *place = locate(text, place->value, step);
        else if (step->key.data || step->index) /* to a path, any other value is an array of itself */
            return false;
    }
    return true;
}

static bool put_inserted(SeamBytes text, const Step *step, size_t at, SeamBytes value, SeamBuffer *out) {
    bool is_last = is_end(text, at);
    if (is_last && text.data[at - 1] != '{' && text.data[at - 1] != '[')
        seam_buffer_append(out, ", ", 2);
    if (step->key.data) {
        seam_buffer_byte(out, '"');
        seam_buffer_append(out, step->key.data, step->key.size);
        seam_buffer_append(out, "\": ", 3);
    }
    bool printed = seam_mysql_json_print(value, out);
    seam_buffer_append(out, ", ", is_last ? 0 : 2);
    return printed;
}

static bool apply(SeamBytes text, SeamReader *differences, SeamBuffer *out) {
    uint64_t operation = seam_reader_le(differences, 1);
    SeamBytes path = seam_mysql_read_sized(differences);
    SeamBytes value = operation == REMOVE ? (SeamBytes){0} : seam_mysql_read_sized(differences);
    Step step = {0};
    Place place;
    if (differences->failed || operation > REMOVE || !follow(text, path, &step, &place) ||
        (operation == INSERT ? place.member == 0 || (place.found && step.key.data) : !place.found))
        return false;
    size_t start = operation == REPLACE ? place.value : place.member;
    size_t end = operation == INSERT ? start : place.end;
    if (operation == REMOVE && !is_end(text, end))
        end = next_member(text, end);
    else if (operation == REMOVE && start >= 2 && text.data[start - 1] == ' ')
        start -= 2;
    seam_buffer_append(out, text.data, start);
    if ((operation == REPLACE && !seam_mysql_json_print(value, out)) ||
        (operation == INSERT && !put_inserted(text, &step, start, value, out)))
        return false;
    seam_buffer_append(out, text.data + end, text.size - end);
    return true;
}

bool seam_mysql_json_patch(SeamBytes before, SeamBytes differences, SeamBuffer *out) {
    g_auto(SeamBuffer) first = {0};
    g_auto(SeamBuffer) second = {0};
    SeamReader reader = seam_reader_of(differences.data, differences.size);
    for (SeamBuffer *next = &first; seam_reader_left(&reader); next = next == &first ? &second : &first) {
        next->size = 0;
        if (!apply(before, &reader, next))
            return false;
        before = seam_buffer_bytes(next);
    }
    seam_buffer_append(out, before.data, before.size);
    return true;
}
