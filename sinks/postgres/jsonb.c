#include "sinks/postgres/jsonb.h"

#include <stdlib.h>

enum { LARGEST_EXPONENT = 400 }; /* beyond any double's */

/* `number` ends with a NUL, and has no sign. */
static void append_plain(SeamBuffer *out, const char *number, bool negative, long exponent) {
    long whole = (long)strspn(number, G_CSET_DIGITS);
    bool has_point = number[whole] == '.';
    long count = whole + (has_point ? (long)strspn(number + whole + 1, G_CSET_DIGITS) : 0);
    long point = whole + exponent;
    if (negative && (long)strspn(number, "0.") < count + has_point)
        seam_buffer_byte(out, '-');
    bool leading = true;
    for (long i = MIN(point - 1, 0); i < MAX(point, count); i++) {
        int digit = i >= 0 && i < count ? number[i + (i >= whole)] : '0';
        leading = leading && digit == '0' && i < point - 1;
        if (i == point)
            seam_buffer_byte(out, '.');
        if (!leading)
            seam_buffer_byte(out, digit);
    }
}

/* Gives false, having appended nothing, if the number stays as it is. */
static bool append_number(SeamBuffer *out, SeamBytes text) {
    bool has_exponent = memchr(text.data, 'e', text.size) || memchr(text.data, 'E', text.size);
    bool negative = text.data[0] == '-';
    if (!has_exponent && !(negative && text.size > 1 && text.data[1] == '0'))
        return false;
    g_autofree char *number = g_strndup(text.data + negative, text.size - negative);
    const char *mark = strpbrk(number, "eE");
    long exponent = mark ? strtol(mark + 1, NULL, 10) : 0;
    if (exponent < -LARGEST_EXPONENT || exponent > LARGEST_EXPONENT)
        return false;
    append_plain(out, number, negative, exponent);
    return true;
}

static size_t token_end(SeamBytes json, size_t at) {
    if (json.data[at] == '"') {
        for (at++; at < json.size && json.data[at] != '"';)
            at += json.data[at] == '\\' ? 2 : 1;
        return MIN(at + 1, json.size);
    }
    bool is_number = json.data[at] == '-' || g_ascii_isdigit(json.data[at]);
    for (at++; is_number && at < json.size && json.data[at] && strchr("0123456789.eE+-", json.data[at]);)
        at++;
    return at;
}

SeamBytes seam_postgres_jsonb_numbers(SeamBytes json, SeamArena *arena) {
    g_auto(SeamBuffer) out = {0};
    g_auto(SeamBuffer) number = {0};
    size_t done = 0;
    for (size_t at = 0, end = 0; at < json.size; at = end) {
        end = token_end(json, at);
        number.size = 0;
        if ((json.data[at] != '-' && !g_ascii_isdigit(json.data[at])) ||
            !append_number(&number, (SeamBytes){json.data + at, end - at}))
            continue;
        seam_buffer_append(&out, json.data + done, at - done);
        seam_buffer_append(&out, number.data, number.size);
        done = end;
    }
    if (done == 0)
        return json;
    seam_buffer_append(&out, json.data + done, json.size - done);
    return seam_arena_copy(arena, seam_buffer_bytes(&out));
}
