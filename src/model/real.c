#include "model/real.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* More digits than any double has, and the largest powers of ten that each width holds exactly. */
enum { MOST_DIGITS = 1100, EXACT_DOUBLE_POWER = 22, EXACT_SINGLE_POWER = 10 };

static const double powers[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,  1e10, 1e11,
                                1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};

/* Where both factors are exact, one operation rounds correctly. */
static bool convert_quickly(SeamDigits number, bool single, double *value) {
    if (number.digits >> (single ? FLT_MANT_DIG : DBL_MANT_DIG) ||
        abs(number.exponent) > (single ? EXACT_SINGLE_POWER : EXACT_DOUBLE_POWER))
        return false;
    double digits = (double)number.digits;
    *value = number.exponent < 0 ? digits / powers[-number.exponent] : digits * powers[number.exponent];
    if (single)
        *value = (float)*value;
    return true;
}

/* `text` has no point, so the locale has no say. */
static double convert_slowly(const char *text, bool single) {
    return single ? strtof(text, NULL) : strtod(text, NULL);
}

/* Whether it lies just between two floats: its odd part is one bit longer than theirs. */
static bool is_halfway(SeamDigits number, bool single) {
    uint64_t odd = number.digits >> __builtin_ctzll(number.digits);
    for (int i = 0; i < number.exponent; i++)
        if (__builtin_mul_overflow(odd, 5, &odd))
            return false;
    return number.exponent >= 0 && odd >> (single ? FLT_MANT_DIG : DBL_MANT_DIG) == 1;
}

static SeamDigits without_zeros(SeamDigits number) {
    for (; number.digits % 10 == 0; number.digits /= 10)
        number.exponent++;
    return number;
}

static bool stands_for(SeamDigits number, bool single, double value) {
    double converted = 0;
    number = without_zeros(number);
    if (!convert_quickly(number, single, &converted)) {
        char text[48];
        g_snprintf(text, sizeof text, "%" G_GUINT64_FORMAT "e%d", number.digits, number.exponent);
        converted = convert_slowly(text, single);
    }
    return converted == value && !is_halfway(number, single);
}

static SeamDigits rounded(double value, int count) {
    char text[48];
    g_snprintf(text, sizeof text, "%.*e", count - 1, value);
    SeamDigits number = {0};
    const char *at = text;
    for (; *at != 'e'; at++)
        if (g_ascii_isdigit(*at))
            number.digits = number.digits * 10 + (*at - '0');
    number.exponent = (int)strtol(at + 1, NULL, 10) - (count - 1);
    return number;
}

SeamDigits seam_real_digits(double value, bool single) {
    int safe = single ? FLT_DIG : DBL_DIG;
    int enough = single ? FLT_DECIMAL_DIG : DBL_DECIMAL_DIG;
    if (value >= 1e-4 && value < powers[safe]) {
        /* Most values were typed as a few digits, which scaling recovers. */
        int scale = safe + 3;
        while (value * powers[scale] >= powers[safe])
            scale--;
        SeamDigits guess = {(uint64_t)llrint(value * powers[scale]), -scale};
        if (stands_for(guess, single, value))
            return without_zeros(guess);
    }
    int unused = 0;
    bool lopsided = frexp(value, &unused) == 0.5; /* a power of two reaches further up than down */
    for (int count = value < (single ? FLT_MIN : DBL_MIN) ? 1 : safe; count < enough; count++) {
        SeamDigits number = rounded(value, count);
        if (stands_for(number, single, value))
            return without_zeros(number);
        number.digits++;
        if (lopsided && stands_for(number, single, value))
            return without_zeros(number);
    }
    return without_zeros(rounded(value, enough));
}

static bool parse_exponent(const char *at, const char *end, int *exponent) {
    if (at == end)
        return true;
    if (g_ascii_tolower(*at++) != 'e' || at == end)
        return false;
    int sign = *at == '-' ? -1 : 1;
    at += *at == '-' || *at == '+';
    if (at == end || end - at > 5)
        return false;
    int size = 0;
    for (; at < end && g_ascii_isdigit(*at); at++)
        size = size * 10 + (*at - '0');
    *exponent += sign * size;
    return at == end;
}

static bool parse_magnitude(const char *at, const char *end, bool single, double *value) {
    char digits[MOST_DIGITS + 16];
    SeamDigits number = {0};
    int count = 0;
    for (bool fraction = false; at < end && count < MOST_DIGITS; at++) {
        if (*at >= '0' && *at <= '9') {
            digits[count++] = *at;
            number.digits = number.digits * 10 + (*at - '0');
            number.exponent -= fraction;
        } else if (*at == '.' && !fraction) {
            fraction = true;
        } else {
            break;
        }
    }
    if (count == 0 || !parse_exponent(at, end, &number.exponent))
        return false;
    if (count > 19 || !convert_quickly(number, single, value)) {
        g_snprintf(digits + count, sizeof digits - count, "e%d", number.exponent);
        *value = convert_slowly(digits, single);
    }
    return !isinf(*value);
}

bool seam_real_parse(SeamBytes text, bool single, double *value) {
    bool negative = text.size > 0 && text.data[0] == '-';
    SeamBytes rest = {text.data + negative, text.size - negative};
    if (seam_bytes_equal(text, seam_bytes_of("NaN")))
        *value = NAN;
    else if (seam_bytes_equal(rest, seam_bytes_of("Infinity")))
        *value = INFINITY;
    else if (!parse_magnitude(rest.data, rest.data + rest.size, single, value))
        return false;
    if (negative)
        *value = -*value;
    return true;
}
