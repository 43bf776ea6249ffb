/* All that the core needs from the operating system, and from gcc or clang. */
#ifndef FASTSVM_PLATFORM_H
#define FASTSVM_PLATFORM_H

#include <stddef.h>
#include <stdlib.h>

/* Untouched pages are free, so buffers leave room to grow. It would hide overruns from a checked build. */
#ifdef FASTSVM_DEBUG
#define SPARE_ROOM 0
#else
#define SPARE_ROOM 1
#endif

#define lowest_bit(word) __builtin_ctzll(word)

#define atomic_read(at) __atomic_load_n(at, __ATOMIC_SEQ_CST)
#define atomic_swap(at, value) __atomic_exchange_n(at, value, __ATOMIC_SEQ_CST)
#define atomic_add(at, amount) __atomic_add_fetch(at, amount, __ATOMIC_SEQ_CST)
#define atomic_replace(at, old, value) __sync_bool_compare_and_swap(at, old, value)

/* The empty assembly stops gcc from deleting a loop that does nothing else. */
static inline void prefetch(const void *at) {
    __builtin_prefetch(at);
    __asm__ volatile("");
}

/* sums += x * w on two numbers. Inside a loop over scattered rows, gcc does not find the vector form. */
typedef double double_pair __attribute__((vector_size(16), aligned(8), may_alias));

static inline void add_scaled_pair(double *sums, double x, const double *w) {
    *(double_pair *)sums += x * *(const double_pair *)w;
}

static inline void spin_pause(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

#ifdef _WIN32
#define WIN32_LEAN_AND_MEAN
#define NOMINMAX
#include <malloc.h>
#include <windows.h>

static inline double monotonic_seconds(void) {
    LARGE_INTEGER ticks, rate;
    QueryPerformanceCounter(&ticks);
    QueryPerformanceFrequency(&rate);
    return (double)ticks.QuadPart / (double)rate.QuadPart;
}

#define allocate_aligned(alignment, bytes) _aligned_malloc(bytes, alignment)
#define free_aligned _aligned_free
#else
#include <sys/mman.h>
#include <time.h>

static inline double monotonic_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static inline void *allocate_aligned(size_t alignment, size_t bytes) {
    void *data;
    return posix_memalign(&data, alignment, bytes) ? NULL : data;
}

#define free_aligned free
#endif

static inline void advise_huge_pages(void *start, size_t bytes) {
#ifdef MADV_HUGEPAGE
    madvise(start, bytes, MADV_HUGEPAGE);
#else
    (void)start, (void)bytes;
#endif
}

#endif
