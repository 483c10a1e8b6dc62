/* A small C program with a fixed amount of work. It does it twice, and prints the nanoseconds of the second pass. */
#include <stdio.h>
#include <time.h>

#define FRAME __attribute__((noinline))

enum {
    DEPTH = 8,
    WARM_UP_CALLS = 40000,
    TIMED_CALLS = 200000,
    STEPS = 1000
};

static volatile unsigned sink;

FRAME static void descend(unsigned depth)
{
    if (depth > 0)
        descend(depth - 1);
    for (unsigned step = 0; depth == 0 && step < STEPS; step++)
        sink += step;
    sink++;
}

FRAME static void repeat(unsigned calls)
{
    for (unsigned call = 0; call < calls; call++)
        descend(DEPTH);
}

static long long now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

int main(void)
{
    repeat(WARM_UP_CALLS);
    long long start = now();
    repeat(TIMED_CALLS);
    printf("%lld\n", now() - start);
    return 0;
}
