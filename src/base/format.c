#include "base/format.h"

#include <inttypes.h>
#include <stdbool.h>
#include <string.h>

static bool steers_terminal(gunichar c) {
    bool breaks_or_reorders = (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
    return breaks_or_reorders || c == 0xfeff || c == 0xfffe || c == 0xffff || g_unichar_iscntrl(c);
}

void seam_format_lines(GString *out, const char *text, const char *indent) {
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    for (const char *at = valid; *at; at = g_utf8_next_char(at)) {
        gunichar c = g_utf8_get_char(at);
        if (c == '\n' && indent)
            g_string_append_printf(out, "\n%s", indent);
        else if (c == '\t' && indent)
            g_string_append_c(out, ' ');
        else if (steers_terminal(c))
            g_string_append_printf(out, c < 0x80 ? "\\x%02x" : "\\u%04x", c);
        else
            g_string_append_unichar(out, c);
    }
}

char *seam_format_printable(const char *text) {
    GString *out = g_string_new(NULL);
    seam_format_lines(out, text, NULL);
    return g_string_free(out, false);
}

int seam_format_width(const char *text) {
    int width = 0;
    for (; *text; text = g_utf8_next_char(text)) {
        gunichar c = g_utf8_get_char(text);
        width += g_unichar_iszerowidth(c) ? 0 : 1 + g_unichar_iswide(c);
    }
    return width;
}

void seam_format_padded(GString *out, const char *text, int width) {
    g_autofree char *printable = seam_format_printable(text);
    int padding = width - seam_format_width(printable);
    g_string_append_printf(out, "%s%*s", printable, MAX(padding, 0), "");
}

SeamFormatted seam_format_count(int64_t count) {
    SeamFormatted digits, grouped = {0};
    int length = g_snprintf(digits.text, sizeof digits.text, "%" PRId64, count);
    char *out = grouped.text;
    for (int i = 0; i < length; i++) {
        if (i > 0 && (length - i) % 3 == 0 && digits.text[i - 1] != '-')
            *out++ = ',';
        *out++ = digits.text[i];
    }
    return grouped;
}

SeamFormatted seam_format_rows(int64_t count) {
    SeamFormatted rows = seam_format_count(count);
    g_strlcat(rows.text, count == 1 ? " row" : " rows", sizeof rows.text);
    return rows;
}

SeamFormatted seam_format_duration(int64_t seconds) {
    static const struct {
        int64_t seconds;
        char letter;
    } units[] = {{86400, 'd'}, {3600, 'h'}, {60, 'm'}, {1, 's'}};
    seconds = MAX(seconds, 0);
    size_t unit = 0;
    while (unit + 1 < G_N_ELEMENTS(units) && seconds < units[unit].seconds)
        unit++;
    SeamFormatted out;
    int length =
        g_snprintf(out.text, sizeof out.text, "%" PRId64 "%c", seconds / units[unit].seconds, units[unit].letter);
    int64_t rest = seconds % units[unit].seconds;
    if (unit + 1 < G_N_ELEMENTS(units) && rest >= units[unit + 1].seconds)
        g_snprintf(out.text + length, sizeof out.text - (size_t)length, " %" PRId64 "%c",
                   rest / units[unit + 1].seconds, units[unit + 1].letter);
    return out;
}

SeamFormatted seam_format_bytes(int64_t bytes) {
    SeamFormatted out;
    g_autoptr(GString) size = g_string_new(NULL);
    g_autofree char *text = g_format_size((guint64)MAX(bytes, 0));
    g_string_append(size, text);
    g_string_replace(size, "\u00a0", " ", 0);
    g_strlcpy(out.text, size->str, sizeof out.text);
    return out;
}
