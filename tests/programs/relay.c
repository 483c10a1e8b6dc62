/*
 * relay SECONDS: is hard to attach to. Beside many idle threads it runs relays, in which each thread soon starts the
 * next and ends. When its input closes, each relay's current thread prints its id and works for SECONDS.
 * A profiler that missed one link of a relay never sees that work, and one that attached to a link twice sees double.
 */
#include "work.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <unistd.h>

enum {
    IDLE_THREADS = 100,
    RELAYS = 6,
    LEG_MICROSECONDS = 3000
};

static atomic_bool last_leg;
static sem_t finished;
static double seconds;

static void start_thread(void *(*body)(void *))
{
    pthread_t thread;
    require(pthread_create(&thread, NULL, body, NULL) == 0 && pthread_detach(thread) == 0, "pthread_create");
}

static void *idle(void *unused)
{
    pause();
    return unused;
}

FRAME static void final_work(void)
{
    burn_seconds(seconds);
}

static void *run_leg(void *unused)
{
    usleep(LEG_MICROSECONDS);
    if (!last_leg) {
        start_thread(run_leg);
        return unused;
    }
    printf("%d\n", (int)gettid());
    final_work();
    sem_post(&finished);
    return unused;
}

int main(int argc, char **argv)
{
    require(argc == 2, "usage: relay SECONDS");
    require(setvbuf(stdout, NULL, _IOLBF, 0) == 0 && sem_init(&finished, 0, 0) == 0, "setup");
    seconds = strtod(argv[1], NULL);
    for (int i = 0; i < IDLE_THREADS; i++)
        start_thread(idle);
    for (int i = 0; i < RELAYS; i++)
        start_thread(run_leg);
    puts("ready");

    /* Each line asks for a little work, which shows whether the profiler is there yet. */
    while (getchar() != EOF)
        burn_seconds(0.005);
    last_leg = 1;
    for (int i = 0; i < RELAYS; i++)
        sem_wait(&finished);
    return 0;
}
