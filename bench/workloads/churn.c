/* For so many seconds, starts processes that start threads. Each thread asks once for its parent. Prints the totals. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    THREADS = 4,
    STEPS = 50000,
    NAP_MICROSECONDS = 8000
};

static volatile unsigned sink;

static void *live(void *unused)
{
    for (unsigned step = 0; step < STEPS; step++)
        sink += step;
    usleep(NAP_MICROSECONDS);
    getppid();
    return unused;
}

static int run_threads(void)
{
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        if (pthread_create(&threads[i], NULL, live, NULL) != 0)
            return EXIT_FAILURE;
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    return EXIT_SUCCESS;
}

int main(int count, char **arguments)
{
    if (count < 2)
        return run_threads();
    long processes = 0;
    for (time_t end = time(NULL) + strtol(arguments[1], NULL, 10); time(NULL) < end; processes++) {
        int status = EXIT_FAILURE;
        if (fork() == 0) {
            execl(arguments[0], arguments[0], NULL);
            _exit(EXIT_FAILURE);
        }
        if (wait(&status) < 0 || status != 0)
            return EXIT_FAILURE;
    }
    printf("%ld %ld\n", processes, processes * THREADS);
    return EXIT_SUCCESS;
}
