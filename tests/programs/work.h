/* What the test programs share: ways to burn CPU time, and to keep a function in the call chain as it is written. */
#ifndef WISPROF_TESTS_WORK_H
#define WISPROF_TESTS_WORK_H

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

/* A FRAME is never inlined, cloned, split or merged with its twin. An INLINE never is a frame, even at -O0. */
#ifdef __clang__
#define FRAME __attribute__((noinline, used))
#else
#define FRAME __attribute__((noipa, used))
#endif
#define INLINE static inline __attribute__((always_inline))

/* After a call, this stops it from becoming a jump. */
#define STAY() __asm__ volatile("" ::: "memory")

/* Makes the compiler keep a buffer that nothing reads. */
#define KEEP(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

/* A few tenths of a millisecond on a workstation. */
enum {
    ROUND = 1 << 18
};

INLINE void burn(unsigned steps)
{
    unsigned state = steps;
    for (unsigned step = 0; step < steps; step++) {
        state = state * 1664525U + 1013904223U;
        __asm__ volatile("" : "+r"(state));
    }
}

INLINE double thread_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* Counts in CPU time, so a busy machine changes nothing. */
INLINE void burn_seconds(double seconds)
{
    double end = thread_seconds() + seconds;
    while (thread_seconds() < end)
        burn(ROUND);
}

INLINE void require(int holds, const char *what)
{
    if (!holds) {
        perror(what);
        _Exit(EXIT_FAILURE);
    }
}

#endif
