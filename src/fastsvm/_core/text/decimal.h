/* Exact conversion of a short decimal number, which needs 128-bit integers. */
#ifndef FASTSVM_DECIMAL_H
#define FASTSVM_DECIMAL_H

#include <math.h>
#include <stdint.h>

enum { LARGEST_EXACT_POWER = 27 }; /* 5^27 < 2^63 */

static inline uint64_t power_of_five(int exponent) {
    uint64_t power = 1;
    uint64_t square = 5;
    for (int left = exponent; left; left >>= 1) {
        power *= left & 1 ? square : 1;
        square *= square;
    }
    return power;
}

/* digits * 10^power, correctly rounded, for digits > 0 and |power| <= LARGEST_EXACT_POWER.
 *
 * 10^p = 5^p 2^p. A product is exact in 128 bits. A quotient gets at least 63 bits, and its last
 * one records any remainder, so that the conversion to double is the only rounding. */
static inline double scale_decimal(uint64_t digits, int power) {
    uint64_t five = power_of_five(power < 0 ? -power : power);
    if (power >= 0) return (double)((unsigned __int128)digits * five) * (double)(1ULL << power);

    /* A double holds 53 bits, and 10^22, exactly. Then the division is the only rounding. */
    int are_both_exact = digits >> 53 == 0 && power >= -22;
    if (are_both_exact) return (double)digits / ((double)five * (double)(1ULL << -power));

    int shift = 63 + __builtin_clzll(digits) - __builtin_clzll(five);
    unsigned __int128 numerator = (unsigned __int128)digits << shift;
    uint64_t quotient = (uint64_t)(numerator / five);
    int has_remainder = (unsigned __int128)quotient * five != numerator;
    return ldexp((double)(quotient | has_remainder), power - shift);
}

#endif
