/*
 * Threads that wait in known ways. Each stall prints its name and its length in nanoseconds, as its victim measured it.
 *
 *   stalls nap WORK-MS SLEEP-MS ROUNDS   works and sleeps in turn; prints the share of the time that it slept, and
 *                                        the same with the waits for a CPU after each sleep
 *   stalls play SECONDS [lock|hog AT-SECONDS MS]...   the thread `audio` wakes every 5 ms, and is held up as told
 *   stalls chatter SECONDS               two threads pass a byte back and forth
 *   stalls roomy SECONDS                 sleeps below a frame with pages that it never touches
 *   stalls vfork ROUNDS                  waits, beyond any signal, for children that nap; prints its pid and how long
 *   stalls deadlock                      two threads wait for each other
 */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "work.h"

#define BEAT 0.005

enum {
    MOST_STALLS = 8,
    CHILD_MICROSECONDS = 20000,
    ROOMY_FRAME_BYTES = 32 * 1024,
    HOG_PRIORITY = 10
};

struct stall {
    const char *kind;
    double at, length;
};

static pthread_mutex_t mixer = PTHREAD_MUTEX_INITIALIZER, second_lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_int is_hogging;
static double started_at;

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

FRAME void nap(double seconds)
{
    struct timespec time = {(time_t)seconds, (long)((seconds - (double)(time_t)seconds) * 1e9)};
    nanosleep(&time, NULL);
    STAY();
}

FRAME void nap_with_room(double seconds)
{
    char room[ROOMY_FRAME_BYTES];
    KEEP(room);
    nap(seconds);
    STAY();
}

FRAME void await_children(long rounds)
{
    for (long round = 0; round < rounds; round++) {
        if (vfork() == 0) {             // NOLINT(*-vfork,*.vfork): the parent's wait is the point
            usleep(CHILD_MICROSECONDS); // NOLINT(*.Vfork)
            _exit(0);
        }
    }
    printf("%d %.0f\n", (int)getpid(), (now() - started_at) * 1e9);
}

FRAME void work(double seconds)
{
    for (double end = now() + seconds; now() < end;)
        burn(ROUND / 64);
}

/* The scheduler's account of the time that this thread has waited for a CPU. */
static double queued_seconds(void)
{
    char text[128] = "";
    char *rest = text;
    FILE *file = fopen("/proc/self/schedstat", "re");
    if (file && fgets(text, sizeof(text), file))
        strtod(text, &rest);
    if (file)
        fclose(file);
    return strtod(rest, NULL) / 1e9;
}

/* It goes by the scheduler's accounts, which stay true on a busy machine. */
FRAME void alternate(double working, double sleeping, long rounds)
{
    double began = now();
    double away = 0;
    double queued = 0;
    for (long round = 0; round < rounds; round++) {
        work(working);
        queued -= queued_seconds();
        away -= now() - thread_seconds();
        nap(sleeping);
        away += now() - thread_seconds();
        queued += queued_seconds();
    }
    double length = now() - began;
    printf("%f %f\n", (away - queued) / length, away / length);
}

/* In short naps, so that the stalls are the longest waits. */
FRAME void idle_until(double seconds)
{
    while (now() < started_at + seconds)
        nap(2 * BEAT);
}

FRAME void reload_settings(double seconds)
{
    pthread_mutex_lock(&mixer);
    for (double end = now() + seconds; now() < end;)
        nap(BEAT / 2);
    pthread_mutex_unlock(&mixer);
    STAY();
}

/* The hog's last samples fall here, and say little about where it spent its time. */
FRAME void wind_down(double seconds)
{
    work(seconds);
    STAY();
}

FRAME void hog_cpu(double seconds)
{
    struct sched_param parameters = {.sched_priority = HOG_PRIORITY};
    require(pthread_setschedparam(pthread_self(), SCHED_FIFO, &parameters) == 0, "SCHED_FIFO");
    is_hogging = 1;
    const double last_part = 0.003;
    work(seconds - last_part);
    wind_down(last_part);
    parameters.sched_priority = 0;
    pthread_setschedparam(pthread_self(), SCHED_OTHER, &parameters);
}

FRAME void *inject(void *argument)
{
    const struct stall *stall = argument;
    int is_lock = strcmp(stall->kind, "lock") == 0;
    prctl(PR_SET_NAME, is_lock ? "settings" : "hog");
    idle_until(stall->at);
    (is_lock ? reload_settings : hog_cpu)(stall->length);
    return NULL;
}

FRAME void mix(void)
{
    double began = now();
    pthread_mutex_lock(&mixer);
    double waited = now() - began;
    pthread_mutex_unlock(&mixer);
    if (waited > 4 * BEAT && !is_hogging)
        printf("lock %.0f\n", waited * 1e9);
}

FRAME void *play(void *seconds)
{
    prctl(PR_SET_NAME, "audio");
    while (now() < started_at + *(double *)seconds) {
        double due = now() + BEAT;
        nap(BEAT);
        if (atomic_exchange(&is_hogging, 0))
            printf("hog %.0f\n", (now() - due) * 1e9);
        mix();
        fflush(stdout);
    }
    return NULL;
}

static void run_player(char **arguments)
{
    static struct stall stalls[MOST_STALLS];
    static double seconds;
    pthread_t thread;
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    require(sched_setaffinity(0, sizeof(one), &one) == 0, "sched_setaffinity");
    seconds = strtod(*arguments++, NULL);
    for (struct stall *stall = stalls; stall < stalls + MOST_STALLS && *arguments; stall++, arguments += 3) {
        *stall = (struct stall){arguments[0], strtod(arguments[1], NULL), strtod(arguments[2], NULL) / 1e3};
        require(pthread_create(&thread, NULL, inject, stall) == 0, "pthread_create");
    }
    require(pthread_create(&thread, NULL, play, &seconds) == 0, "pthread_create");
    idle_until(seconds);
    pthread_join(thread, NULL);
}

FRAME void *echo_bytes(void *argument)
{
    const int *ends = argument;
    for (char byte = 0; read(ends[0], &byte, 1) == 1 && write(ends[3], &byte, 1) == 1;)
        STAY();
    return NULL;
}

FRAME void chatter(double seconds)
{
    static int ends[4];
    pthread_t thread;
    require(pipe(ends) == 0 && pipe(ends + 2) == 0 && pthread_create(&thread, NULL, echo_bytes, ends) == 0, "chatter");
    for (char byte = 0; now() < started_at + seconds;)
        require(write(ends[1], &byte, 1) == 1 && read(ends[2], &byte, 1) == 1, "pipe");
}

FRAME void *take_in_other_order(void *barrier)
{
    prctl(PR_SET_NAME, "second");
    pthread_mutex_lock(&second_lock);
    pthread_barrier_wait(barrier);
    pthread_mutex_lock(&mixer);
    return barrier;
}

FRAME void deadlock(void)
{
    static pthread_barrier_t barrier;
    pthread_t thread;
    pthread_barrier_init(&barrier, NULL, 2);
    pthread_mutex_lock(&mixer);
    require(pthread_create(&thread, NULL, take_in_other_order, &barrier) == 0, "pthread_create");
    pthread_barrier_wait(&barrier);
    puts("stuck");
    fflush(stdout);
    pthread_mutex_lock(&second_lock);
    STAY();
}

int main(int count, char **arguments)
{
    const char *mode = count > 1 ? arguments[1] : "";
    started_at = now();
    if (strcmp(mode, "nap") == 0 && count == 5)
        alternate(strtod(arguments[2], NULL) / 1e3, strtod(arguments[3], NULL) / 1e3, strtol(arguments[4], NULL, 10));
    else if (strcmp(mode, "play") == 0 && count % 3 == 0)
        run_player(arguments + 2);
    else if (strcmp(mode, "chatter") == 0 && count == 3)
        chatter(strtod(arguments[2], NULL));
    else if (strcmp(mode, "roomy") == 0 && count == 3)
        nap_with_room(strtod(arguments[2], NULL));
    else if (strcmp(mode, "vfork") == 0 && count == 3)
        await_children(strtol(arguments[2], NULL, 10));
    else if (strcmp(mode, "deadlock") == 0)
        deadlock();
    else
        return EXIT_FAILURE;
    return EXIT_SUCCESS;
}
