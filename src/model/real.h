/* Floating-point numbers as decimal digits, exactly and whatever the locale. `single` means a 32-bit float. */
#pragma once

#include "base/bytes.h"

/* digits * 10^exponent */
typedef struct {
    uint64_t digits;
    int exponent;
} SeamDigits;

/* The fewest digits that are nearer to `value`, which is finite and positive, than to any other float. */
SeamDigits seam_real_digits(double value, bool single);
bool seam_real_parse(SeamBytes text, bool single, double *value);
