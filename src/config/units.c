#include "config/units.h"

#include <string.h>

typedef struct {
    const char *names; /* between spaces */
    double factor;
} Unit;

static const Unit times[] = {
    {" s sec secs second seconds ", 1}, {" m min mins minute minutes ", 60},
    {" h hr hrs hour hours ", 3600},    {" d day days ", 86400},
    {" w week weeks ", 604800},         {NULL},
};

static const Unit sizes[] = {
    {" b ", 1},        {" kb ", 1e3},     {" mb ", 1e6},     {" gb ", 1e9},     {" tb ", 1e12},
    {" kib ", 0x1p10}, {" mib ", 0x1p20}, {" gib ", 0x1p30}, {" tib ", 0x1p40}, {NULL},
};

/* Adds up terms such as "1h 30m". */
static bool parse_amount(const char *text, const Unit *units, double most, int64_t *amount) {
    double total = 0;
    *amount = 0;
    if (g_str_equal(text, "0"))
        return true;
    do {
        g_autofree char *digits = g_strndup(text, strspn(text, G_CSET_DIGITS "."));
        char *end = NULL;
        double number = g_ascii_strtod(digits, &end);
        if (end == digits || *end)
            return false;
        text += strlen(digits);
        text += strspn(text, " ");
        int length = (int)strspn(text, G_CSET_a_2_z G_CSET_A_2_Z);
        g_autofree char *word = g_strdup_printf(" %.*s ", length, text);
        const Unit *unit = units;
        while (unit->names && !strcasestr(unit->names, word))
            unit++;
        if (!unit->names || g_str_equal(word, " M ")) /* months, to some */
            return false;
        total += number * unit->factor;
        text += length;
        text += strspn(text, " ");
    } while (*text);
    *amount = total <= most ? (int64_t)total : 0;
    return total <= most;
}

bool seam_duration_parse(const char *text, int64_t *seconds, GError **error) {
    static const double century = 100 * 366 * 86400.0;
    return parse_amount(text, times, century, seconds) ||
           seam_fail(error, SEAM_ERROR_USAGE, "Write a number and a unit, such as 30s, 15m, 1h30m or 7d.",
                     "\"%s\" is not a length of time", text);
}

bool seam_size_parse(const char *text, int64_t *bytes, GError **error) {
    return parse_amount(text, sizes, 1e18, bytes) ||
           seam_fail(error, SEAM_ERROR_USAGE, "Write a number and a unit, such as 500MB or 20GB.",
                     "\"%s\" is not a size", text);
}
