/* The numbers of numpy's default_rng(seed), without its 20 microseconds of set-up or the GIL. They are what
 * `random_state` means for calibration's folds and SGD's orders.
 *
 * The generator is PCG XSL RR 128/64 (O'Neill 2014, "PCG: a family of simple fast space-efficient statistically
 * good algorithms for random number generation"), seeded through a hashed pool of four words, as SeedSequence is.
 */
#ifndef FASTSVM_PCG_H
#define FASTSVM_PCG_H

#include <stddef.h>
#include <stdint.h>

typedef struct {
    unsigned __int128 state, increment;
} pcg;

static inline uint64_t pcg_next(pcg *generator) {
    const unsigned __int128 multiplier = (unsigned __int128)0x2360ed051fc65da4 << 64 | 0x4385df649fccf645;
    generator->state = generator->state * multiplier + generator->increment;
    uint64_t folded = (uint64_t)(generator->state >> 64) ^ (uint64_t)generator->state;
    unsigned turn = (unsigned)(generator->state >> 122);
    return folded >> turn | folded << (-turn & 63);
}

/* Each call uses the next power of `factor` as its key. */
static inline uint32_t pcg_hash(uint32_t word, uint32_t *key, uint32_t factor) {
    word ^= *key;
    *key *= factor;
    word *= *key;
    return word ^ word >> 16;
}

/* default_rng([first, second]). A second of 0 gives default_rng(first). */
static inline pcg pcg_seeded(uint64_t first, uint64_t second) {
    uint32_t pool[4] = {(uint32_t)first, (uint32_t)(first >> 32), 0, 0}, key = 0x43b0d7e5;
    int after = first >> 32 ? 2 : 1;
    pool[after] = (uint32_t)second;
    pool[after + 1] = (uint32_t)(second >> 32);
    for (int k = 0; k < 4; k++) pool[k] = pcg_hash(pool[k], &key, 0x931e8875);
    for (int from = 0; from < 4; from++) {
        for (int to = 0; to < 4; to++) {
            if (from == to) continue;
            uint32_t mixed = 0xca01f9dd * pool[to] - 0x4973f715 * pcg_hash(pool[from], &key, 0x931e8875);
            pool[to] = mixed ^ mixed >> 16;
        }
    }
    unsigned __int128 halves[2] = {0, 0};
    key = 0x8b51f9dd;
    for (int k = 0; k < 8; k++)
        halves[k / 4] |= (unsigned __int128)pcg_hash(pool[k % 4], &key, 0x58f38ded) << 32 * (k % 4 ^ 2);
    pcg generator = {0, halves[1] << 1 | 1};
    pcg_next(&generator);
    generator.state += halves[0];
    pcg_next(&generator);
    return generator;
}

/* Generator.permutation(count), as a fresh generator's first draw. It takes its numbers 32 bits at a time. */
static inline void pcg_permute(pcg *generator, ptrdiff_t *items, ptrdiff_t count) {
    uint64_t word = 0, other;
    int has_half = 0;
    for (ptrdiff_t k = 0; k < count; k++) items[k] = k;
    for (ptrdiff_t k = count - 1; k > 0; k--) {
        do {
            word = has_half ? word >> 32 : pcg_next(generator);
            has_half = !has_half && k <= UINT32_MAX;
            other = word & UINT64_MAX >> __builtin_clzll((uint64_t)k);
        } while (other > (uint64_t)k);
        ptrdiff_t held = items[k];
        items[k] = items[other];
        items[other] = held;
    }
}

#endif
