/* Exact conversion of a short decimal number, which needs 128-bit integers. */
#ifndef FASTSVM_DECIMAL_H
#define FASTSVM_DECIMAL_H

#include <math.h>
#include <stdint.h>

enum { LARGEST_EXACT_POWER = 27 }; /* 5^27 < 2^63 */

/* digits * 10^power, correctly rounded, for digits > 0 and |power| <= LARGEST_EXACT_POWER.
 *
 * 10^p = 5^p 2^p. A product is exact in 128 bits. A quotient gets at least 63 bits, and its last
 * one records any remainder, so that the conversion to double is the only rounding. */
static inline double scale_decimal(uint64_t digits, int power) {
    uint64_t five = 1, square = 5;
    for (int left = power < 0 ? -power : power; left; left >>= 1, square *= square)
        five *= left & 1 ? square : 1;
    if (power >= 0) return (double)((unsigned __int128)digits * five) * (double)(1ULL << power);
    if (digits >> 53 == 0 && power >= -22) return (double)digits / ((double)five * (double)(1ULL << -power));
    int shift = 63 + __builtin_clzll(digits) - __builtin_clzll(five);
    unsigned __int128 numerator = (unsigned __int128)digits << shift;
    uint64_t quotient = (uint64_t)(numerator / five);
    return ldexp((double)(quotient | ((unsigned __int128)quotient * five != numerator)), power - shift);
}

#endif
