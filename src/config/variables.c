#include "config/variables.h"

#include <string.h>

#include "config/url.h"

static bool is_password_place(const char *before, const char *after) {
    return *after == '@' && g_regex_match_simple("^\\w+://[^:/]*:$", before, 0, 0);
}

/* `*text` points at "${", and is moved past the "}". */
static bool expand_one(GString *out, const char **text, GError **error) {
    const char *start = *text + 2;
    size_t length = strspn(start, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_");
    if (length == 0 || start[length] != '}')
        return seam_fail(error, SEAM_ERROR_USAGE, "Write ${NAME}, or $${ for the two characters themselves.",
                         "\"${\" is not followed by a variable's name and \"}\"");
    g_autofree char *name = g_strndup(start, length);
    const char *value = g_getenv(name);
    if (!value) {
        g_autofree char *hint = g_strdup_printf("Export %s before running seam.", name);
        return seam_fail(error, SEAM_ERROR_USAGE, hint, "environment variable \"%s\" is not set", name);
    }
    *text = start + length + 1;
    g_autofree char *encoded = is_password_place(out->str, *text) ? seam_url_encode_password(value) : NULL;
    g_string_append(out, encoded ? encoded : value);
    return g_utf8_validate(out->str, -1, NULL) ||
           seam_fail(error, SEAM_ERROR_USAGE, NULL, "environment variable \"%s\" is not UTF-8", name);
}

char *seam_variables_expand(const char *text, GError **error) {
    g_autoptr(GString) out = g_string_new(NULL);
    while (*text) {
        if (strncmp(text, "$${", 3) == 0) {
            g_string_append(out, "${");
            text += 3;
        } else if (strncmp(text, "${", 2) != 0) {
            g_string_append_c(out, *text++);
        } else if (!expand_one(out, &text, error)) {
            return NULL;
        }
    }
    return g_string_free(g_steal_pointer(&out), false);
}
