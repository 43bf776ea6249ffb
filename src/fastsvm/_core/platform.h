/* The few things that the core needs from the compiler and the operating system. */
#ifndef FASTSVM_PLATFORM_H
#define FASTSVM_PLATFORM_H

#include <stddef.h>
#include <sys/mman.h>
#include <time.h>

#define prefetch(at) __builtin_prefetch(at)
#define atomic_read(at) __atomic_load_n(at, __ATOMIC_SEQ_CST)
#define atomic_swap(at, value) __atomic_exchange_n(at, value, __ATOMIC_SEQ_CST)
#define atomic_add(at, amount) __atomic_add_fetch(at, amount, __ATOMIC_SEQ_CST)
#define atomic_replace(at, old, value) __sync_bool_compare_and_swap(at, old, value)

static inline void spin_pause(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

static inline double monotonic_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static inline void advise_huge_pages(void *start, size_t bytes) {
#ifdef MADV_HUGEPAGE
    madvise(start, bytes, MADV_HUGEPAGE);
#else
    (void)start, (void)bytes;
#endif
}

#endif
