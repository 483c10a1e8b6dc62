/*
 * uneven MODE SECONDS: work that sampling by the wall clock easily misjudges. Prints the CPU seconds of each function.
 *
 *     threads  three threads, of which two also sleep, and one blocks every signal
 *     bursts   one thread whose bursts are shorter and longer than a period, with sleeps between
 *     kernel   one thread that is in long system calls for part of its time
 *     brief    threads that live for about one period, beside one that lasts
 */
#include "work.h"

#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    FIRST,
    SECOND,
    THIRD,
    PARTS,
    SHORT_ROUND = ROUND / 8,
    MAPPING_SIZE = 32 << 20
};

static double seconds;
static double spent[PARTS];

INLINE void work(int part, double length)
{
    double start = thread_seconds();
    double now = start;
    while (now < start + length) {
        burn(SHORT_ROUND);
        now = thread_seconds();
    }
    spent[part] += now - start;
}

FRAME static void first(double length)
{
    work(FIRST, length);
}

FRAME static void second(double length)
{
    work(SECOND, length);
}

FRAME static void third(double length)
{
    work(THIRD, length);
}

FRAME static void in_kernel(void)
{
    double start = thread_seconds();
    void *memory = mmap(NULL, MAPPING_SIZE, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    require(memory != MAP_FAILED && munmap(memory, MAPPING_SIZE) == 0, "mmap");
    spent[THIRD] += thread_seconds() - start;
}

static void *run_second(void *unused)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    while (spent[SECOND] < 0.3 * seconds) {
        second(0.02);
        usleep(10000);
    }
    return unused;
}

static void *run_third(void *unused)
{
    while (spent[THIRD] < 0.2 * seconds) {
        third(0.003);
        usleep(5000);
    }
    return unused;
}

static void *live_briefly(void *unused)
{
    second(0.001);
    STAY();
    return unused;
}

static pthread_t start(void *(*body)(void *))
{
    pthread_t thread;
    require(pthread_create(&thread, NULL, body, NULL) == 0, "pthread_create");
    return thread;
}

static void take_turn(const char *mode)
{
    if (strcmp(mode, "bursts") == 0) {
        second(0.0003);
        usleep(700);
        third(0.0005);
        usleep(1300);
        first(0.002);
        usleep(300);
    } else if (strcmp(mode, "kernel") == 0) {
        in_kernel();
        first(0.01);
        second(0.005);
    } else {
        pthread_join(start(live_briefly), NULL);
        first(0.002);
    }
}

int main(int argc, char **argv)
{
    require(argc == 3, "usage: uneven MODE SECONDS");
    seconds = strtod(argv[2], NULL);
    if (strcmp(argv[1], "threads") == 0) {
        pthread_t others[] = {start(run_second), start(run_third)};
        first(0.5 * seconds);
        pthread_join(others[0], NULL);
        pthread_join(others[1], NULL);
    } else {
        while (spent[FIRST] + spent[SECOND] + spent[THIRD] < seconds)
            take_turn(argv[1]);
    }
    printf("first %f\nsecond %f\n%s %f\n", spent[FIRST], spent[SECOND],
           strcmp(argv[1], "kernel") == 0 ? "in_kernel" : "third", spent[THIRD]);
    return 0;
}
