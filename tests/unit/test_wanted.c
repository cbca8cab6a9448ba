#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "capture/wanted.h"

static json_t *parse(const char *text) {
    g_autofree char *quoted = g_strdelimit(g_strdup(text), "'", '"');
    return json_loads(quoted, 0, NULL);
}

static void test_wishes_merge(G_GNUC_UNUSED void **state) {
    static const struct {
        const char *name, *wishes, *copies;
    } cases[] = {
        {"columns add up", "[{'kind':'columns','columns':[1]}, {'kind':'columns','columns':[2,1]}]",
         "[{'kind':'columns','columns':[1,2]}]"},
        {"a copy for all settles everything",
         "[{'kind':'part','part':'p'}, {'kind':'whole','destinations':['a']}, {'kind':'whole','reset':true}]",
         "[{'kind':'whole','reset':true}]"},
        {"one for some does not",
         "[{'kind':'increment'}, {'kind':'whole','destinations':['a']}, {'kind':'whole','destinations':['b']}]",
         "[{'kind':'whole','destinations':['a','b']}, {'kind':'increment'}]"},
        {"parts stay apart", "[{'kind':'part','part':'p'}, {'kind':'part','part':'q'}, {'kind':'part','part':'p'}]",
         "[{'kind':'part','part':'p'}, {'kind':'part','part':'q'}]"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(json_t) wishes = parse(cases[i].wishes);
        g_autoptr(json_t) expected = parse(cases[i].copies);
        g_autoptr(json_t) wanted = json_array();
        g_autoptr(json_t) copies = json_array();
        for (size_t j = 0; j < json_array_size(wishes); j++)
            seam_wanted_add(wanted, json_incref(json_array_get(wishes, j)));
        for (json_t *wish; (wish = seam_wanted_take(wanted));)
            json_array_append_new(copies, wish);
        if (!json_equal(copies, expected))
            fail_msg("%s", cases[i].name);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_wishes_merge)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
