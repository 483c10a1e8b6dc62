/*
 * deep THREADS MILLIONS FRAME-BYTES: each thread does so many million steps of work under stacks of 30 frames, along
 * several paths. It prints how many seconds that took, and for how many of them the main thread waited for a CPU.
 */
#include <alloca.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
    DEPTH = 25, /* above main and the C library's frames, and below the work */
    FORKS = 4,  /* the innermost calls, which vary at random */
    STEPS = 20000,
    MOST_THREADS = 64
};

static _Thread_local volatile unsigned sink;
static long rounds;
static size_t frame_bytes;

__attribute__((noinline)) static void work(void)
{
    /* A chain of multiplications takes the same time in every run. A loop through memory varies by a tenth. */
    unsigned value = sink;
    for (int step = 0; step < STEPS; step++)
        value = value * value + 1;
    sink = value;
}

static void right(int depth, long path);

#define DESCEND(name)                                                \
    __attribute__((noinline)) static void name(int depth, long path) \
    {                                                                \
        volatile char *room = alloca(frame_bytes);                   \
        if (depth == 0)                                              \
            work();                                                  \
        else if (depth <= FORKS && path >> (depth - 1) & 1)          \
            right(depth - 1, path);                                  \
        else                                                         \
            left(depth - 1, path);                                   \
        *room = 0;                                                   \
    }
DESCEND(left)
DESCEND(right)

static void *run(void *unused)
{
    unsigned seed = 1;
    for (long round = 0; round < rounds; round++)
        left(DEPTH - 1, rand_r(&seed));
    return unused;
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static double seconds_waited(void)
{
    char text[100] = "";
    FILE *file = fopen("/proc/self/schedstat", "r");
    if (!file || !fgets(text, sizeof(text), file) || fclose(file) != 0)
        exit(EXIT_FAILURE);
    return strtod(strchr(text, ' '), NULL) / 1e9;
}

int main(int count, char **arguments)
{
    pthread_t threads[MOST_THREADS];
    long thread_count = count == 4 ? strtol(arguments[1], NULL, 0) : 0;
    if (thread_count < 1 || thread_count > MOST_THREADS)
        return EXIT_FAILURE;
    rounds = strtol(arguments[2], NULL, 0) * (1000000 / STEPS);
    frame_bytes = strtoul(arguments[3], NULL, 0);

    double waited = seconds_waited();
    double began = now();
    for (long i = 1; i < thread_count; i++)
        pthread_create(&threads[i], NULL, run, NULL);
    run(NULL);
    for (long i = 1; i < thread_count; i++)
        pthread_join(threads[i], NULL);
    double took = now() - began;
    printf("%f %f\n", took, seconds_waited() - waited);
    return EXIT_SUCCESS;
}
