/*
 * sleeper MODE COUNT: sleeps in calls that the kernel does not restart, and prints "NAME NUMBER" lines on how it went.
 *
 *     race     a thread works and sleeps in turn, so that stops meet it on its way to sleep
 *     ignored  each sleep gets a signal that the program ignores
 *     handled  each sleep, which would last for ever, gets a signal with a handler
 *     still    a thread sleeps once while another works for COUNT milliseconds
 */
#include "work.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    MICROSECONDS_PER_MS = 1000,
    LONG_SLEEP_MS = 10,
    KINDS_OF_SLEEP = 3,
    SHORT_WORK = 2000
};

static int poller;
static int sockets[2];
static pthread_t main_thread;
static sem_t about_to_sleep;
static int count, interrupted, failed;
static volatile sig_atomic_t handled;

static void note_result(long result)
{
    interrupted += result < 0 && errno == EINTR;
    failed += result < 0 && errno != EINTR && errno != EAGAIN;
}

static void sleep_somehow(int round, int milliseconds)
{
    struct epoll_event event;
    sigset_t never_sent;
    sigemptyset(&never_sent);
    sigaddset(&never_sent, SIGUSR2);
    struct timeval timeout = {0, milliseconds * MICROSECONDS_PER_MS};
    require(setsockopt(sockets[0], SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout) == 0, "setsockopt");
    if (round % KINDS_OF_SLEEP == 0)
        note_result(epoll_wait(poller, &event, 1, milliseconds));
    else if (round % KINDS_OF_SLEEP == 1)
        note_result(sigtimedwait(&never_sent, NULL, &(struct timespec){0, timeout.tv_usec * 1000L}));
    else
        note_result(recv(sockets[0], &event, 1, 0));
}

static void *echo(void *unused)
{
    char byte = 0;
    while (read(sockets[1], &byte, 1) == 1 && write(sockets[1], &byte, 1) == 1)
        burn(SHORT_WORK);
    return unused;
}

static void start_thread(void *(*body)(void *), void *argument)
{
    pthread_t thread;
    require(pthread_create(&thread, NULL, body, argument) == 0 && pthread_detach(thread) == 0, "pthread_create");
}

static void race(void)
{
    struct epoll_event event = {.events = EPOLLIN};
    require(epoll_ctl(poller, EPOLL_CTL_ADD, sockets[0], &event) == 0, "epoll_ctl");
    start_thread(echo, NULL);
    for (int round = 0; round < count; round++) {
        char byte = 0;
        require(write(sockets[0], &byte, 1) == 1, "write");
        note_result(epoll_wait(poller, &event, 1, -1));
        require(read(sockets[0], &byte, 1) == 1, "read");
    }
}

/* The ignored signal comes first, and wakes the sleeper for nothing, just before any other. */
static void *send_signals(void *also)
{
    for (int round = 0; round < count; round++) {
        sem_wait(&about_to_sleep);
        usleep((useconds_t)(round % 4) * MICROSECONDS_PER_MS / 2);
        pthread_kill(main_thread, SIGCHLD);
        if (also)
            pthread_kill(main_thread, SIGRTMIN);
    }
    return NULL;
}

static void sleep_through_ignored_signals(void)
{
    start_thread(send_signals, NULL);
    for (int round = 0; round < count; round++) {
        sem_post(&about_to_sleep);
        sleep_somehow(round, LONG_SLEEP_MS);
    }
}

static void handle(int number)
{
    (void)number;
    handled++;
    raise(SIGURG);
}

/* The signal gets through only during the call, so a call that is wrongly restarted never ends. */
static void sleep_until_handled(void)
{
    sigset_t blocked;
    sigset_t before;
    struct sigaction action = {.sa_handler = handle};
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGRTMIN);
    /* The handler's own signal thus stops the thread just as it returns into the failed call. */
    sigaddset(&action.sa_mask, SIGURG);
    require(sigaction(SIGRTMIN, &action, NULL) == 0 && sigprocmask(SIG_BLOCK, &blocked, &before) == 0, "sigaction");
    start_thread(send_signals, &action);
    for (int round = 0; round < count; round++) {
        struct epoll_event event;
        sem_post(&about_to_sleep);
        note_result(epoll_pwait(poller, &event, 1, -1, &before));
    }
}

static void *work_then_wake(void *unused)
{
    burn_seconds(count / 1e3);
    require(write(sockets[1], "", 1) == 1, "write");
    return unused;
}

static void lie_still(void)
{
    char byte = 0;
    struct rusage before;
    struct rusage after;
    start_thread(work_then_wake, NULL);
    getrusage(RUSAGE_THREAD, &before);
    note_result(read(sockets[0], &byte, 1));
    getrusage(RUSAGE_THREAD, &after);
    printf("sleeps %ld\n", after.ru_nvcsw - before.ru_nvcsw);
}

int main(int argc, char **argv)
{
    require(argc == 3, "usage: sleeper MODE COUNT");
    count = (int)strtol(argv[2], NULL, 10);
    main_thread = pthread_self();
    poller = epoll_create1(0);
    require(poller >= 0 && socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) == 0 && sem_init(&about_to_sleep, 0, 0) == 0,
            "setting up");
    if (strcmp(argv[1], "race") == 0)
        race();
    else if (strcmp(argv[1], "ignored") == 0)
        sleep_through_ignored_signals();
    else if (strcmp(argv[1], "handled") == 0)
        sleep_until_handled();
    else
        lie_still();
    printf("interrupted %d\nfailed %d\nhandled %d\n", interrupted, failed, (int)handled);
    return 0;
}
