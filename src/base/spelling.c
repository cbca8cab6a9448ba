#include "base/spelling.h"

#include <stdbool.h>
#include <string.h>

enum { LONGEST_COMPARED = 128, MOST_LISTED = 16 };

static bool alike(char a, char b) {
    return g_ascii_tolower(a) == g_ascii_tolower(b);
}

/* Insertions, deletions, substitutions and swaps of neighbours, ignoring case. */
static int distance(const char *a, const char *b) {
    int a_length = (int)strnlen(a, LONGEST_COMPARED), b_length = (int)strnlen(b, LONGEST_COMPARED);
    int rows[3][LONGEST_COMPARED + 1] = {0};
    for (int i = 0; i <= a_length; i++) {
        int *row = rows[i % 3];
        const int *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];
        for (int j = 0; j <= b_length; j++) {
            if (i == 0 || j == 0) {
                row[j] = i + j;
                continue;
            }
            int gap = MIN(above[j], row[j - 1]) + 1;
            row[j] = MIN(gap, above[j - 1] + !alike(a[i - 1], b[j - 1]));
            if (i > 1 && j > 1 && alike(a[i - 1], b[j - 2]) && alike(a[i - 2], b[j - 1]))
                row[j] = MIN(row[j], two_above[j - 2] + 1);
        }
    }
    return rows[a_length % 3][b_length];
}

/* "orders" is near "sales.orders". */
static int distance_to_name(const char *typed, const char *name) {
    const char *dot = strrchr(name, '.');
    int whole = distance(typed, name), last_part = dot ? distance(typed, dot + 1) + 1 : whole;
    return MIN(whole, last_part);
}

char *seam_spelling_hint(const char *typed, const GPtrArray *names) {
    const char *nearest = NULL;
    int least = G_MAXINT;
    for (guint i = 0; i < names->len; i++) {
        int edits = distance_to_name(typed, names->pdata[i]);
        if (edits < least) {
            least = edits;
            nearest = names->pdata[i];
        }
    }
    if (!nearest)
        return NULL;
    if (least <= MAX(2, (int)strlen(typed) / 3) || g_str_has_prefix(nearest, typed))
        return g_strdup_printf("Did you mean \"%s\"?", nearest);
    if (names->len > MOST_LISTED)
        return g_strdup_printf("The nearest is \"%s\".", nearest);
    GString *hint = g_string_new("Choose from: ");
    for (guint i = 0; i < names->len; i++)
        g_string_append_printf(hint, "%s%s", (const char *)names->pdata[i], i + 1 < names->len ? ", " : ".");
    return g_string_free(hint, false);
}
