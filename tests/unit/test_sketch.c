#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "samples.h"
#include "verify/sketch.h"

static void test_differences_come_back(G_GNUC_UNUSED void **state) {
    static const struct {
        int differing;
        bool too_many;
    } cases[] = {{0}, {1}, {5}, {70000}, {100000, true}};
    /* How often each side has a row: changed, missing, extra, and repeated. */
    static const int copies[][2] = {{1, 1}, {1, 0}, {0, 1}, {0, 2}, {3, 1}};
    g_autoptr(GRand) random = g_rand_new_with_seed(5);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(SeamSketch) left = seam_sketch_new();
        g_autoptr(SeamSketch) right = seam_sketch_new();
        uint64_t unfound = 0;
        for (int number = 0; number < 200000; number++) {
            uint64_t key = sample_bits(random) >> (64 - SEAM_SKETCH_KEY_BITS);
            uint64_t row = sample_bits(random);
            bool differs = number < cases[i].differing;
            size_t kind = differs ? number % G_N_ELEMENTS(copies) : 0;
            unfound += differs ? key : 0;
            for (int copy = 0; copy < copies[kind][0]; copy++)
                seam_sketch_add(left, key, row);
            for (int copy = 0; copy < copies[kind][1]; copy++)
                seam_sketch_add(right, key, row + (differs && kind == 0));
        }
        g_autoptr(GArray) keys = seam_sketch_difference(left, right);
        assert_int_equal(keys == NULL, cases[i].too_many);
        if (!keys)
            continue;
        assert_int_equal(keys->len, cases[i].differing);
        for (guint k = 0; k < keys->len; k++)
            unfound -= g_array_index(keys, uint64_t, k);
        assert_int_equal(unfound, 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_differences_come_back)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
