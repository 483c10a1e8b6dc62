/*
 * chains SECONDS SHAPE...: spends SECONDS of CPU time in each shape of call chain.
 * tests/support/chains.py holds the true chains. This builds for any architecture and C library.
 */
#include "work.h"

#include <alloca.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    RECURSION_DEPTH = 12,
    DEEP_DEPTH = 500,
    BIG_FRAME_BYTES = 12 * 1024,
    HUGE_FRAME_BYTES = 100 * 1024,
    CLOCK_FRAMES_BYTES = 1024,
    ALTERNATE_STACK_BYTES = 64 * 1024,
    SHORT_LIFE = 12 * ROUND,
    RARE_TURN = 12,
    SORTED_NUMBERS = 64,
};

static double deadline;
static unsigned turn;

/* Includes threads and the children that have ended. */
INLINE double used_seconds(void)
{
    struct timespec own;
    struct rusage children;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &own);
    getrusage(RUSAGE_CHILDREN, &children);
    return (double)(own.tv_sec + children.ru_utime.tv_sec + children.ru_stime.tv_sec) + (double)own.tv_nsec / 1e9 +
           (double)(children.ru_utime.tv_usec + children.ru_stime.tv_usec) / 1e6;
}

FRAME static void spin(unsigned steps)
{
    burn(steps);
}

/* Most samples of this shape land in a prologue or an epilogue. */
FRAME static void short_inner(void)
{
    char local[40];
    KEEP(local);
    spin(1);
    STAY();
}

FRAME static void short_outer(void)
{
    short_inner();
    short_inner();
    STAY();
}

FRAME static void run_short_calls(void)
{
    for (unsigned call = 0; call < ROUND / 4; call++)
        short_outer();
    STAY();
}

FRAME static void recurse(unsigned depth)
{
    if (depth > 1)
        recurse(depth - 1);
    else
        spin(4 * ROUND);
    STAY();
}

FRAME static void run_recursion(void)
{
    recurse(RECURSION_DEPTH);
    STAY();
}

FRAME static void run_deep(void)
{
    recurse(DEEP_DEPTH);
    STAY();
}

FRAME static void recurse_briefly(unsigned depth)
{
    if (depth > 1)
        recurse_briefly(depth - 1);
    else
        spin(ROUND / 64);
    STAY();
}

/* Dear to unwind, since an outer frame changes between any two samples. */
FRAME static void run_restless(void)
{
#define TWICE(statements) statements statements
    TWICE(TWICE(TWICE(TWICE(TWICE(recurse_briefly(DEEP_DEPTH); STAY();)))))
}

FRAME static void alloca_inner(size_t bytes)
{
    char *buffer = (char *)alloca(bytes);
    KEEP(buffer);
    spin(2 * ROUND);
    STAY();
}

FRAME static void alloca_outer(size_t bytes)
{
    char *buffer = (char *)alloca(bytes);
    KEEP(buffer);
    alloca_inner(bytes / 2);
    STAY();
}

FRAME static void run_alloca(void)
{
    alloca_outer(64 + turn * 88 % 1024);
    STAY();
}

FRAME static void big_inner(void)
{
    char buffer[BIG_FRAME_BYTES];
    KEEP(buffer);
    spin(2 * ROUND);
    STAY();
}

FRAME static void big_outer(void)
{
    char buffer[BIG_FRAME_BYTES];
    KEEP(buffer);
    big_inner();
    STAY();
}

FRAME static void run_big_frames(void)
{
    big_outer();
    STAY();
}

FRAME static void tail_last(void)
{
    spin(ROUND);
    STAY();
}

FRAME static void tail_first(void)
{
    spin(ROUND);
    tail_last();
}

FRAME static void run_tail_calls(void)
{
    tail_first();
    STAY();
}

/* A call that never returns ends its function, so its return address may lie in the next one. */
static jmp_buf way_back;

FRAME __attribute__((noreturn)) static void endless_loop(void)
{
    for (;;) {
        spin(4 * ROUND);
        if (used_seconds() >= deadline)
            longjmp(way_back, 1);
    }
}

FRAME __attribute__((noreturn)) static void never_returns(void)
{
    endless_loop();
}

FRAME static void run_no_return(void)
{
    if (setjmp(way_back) == 0)
        never_returns();
}

static volatile sig_atomic_t handled;

FRAME static void on_signal(int number)
{
    (void)number;
    spin(8 * ROUND);
    handled = 1;
}

INLINE void handle(int number, int flags)
{
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = flags};
    require(sigaction(number, &action, NULL) == 0, "sigaction");
}

FRAME static void interrupted(void)
{
    const struct itimerval soon = {.it_value = {.tv_usec = 100}};
    handled = 0;
    require(setitimer(ITIMER_REAL, &soon, NULL) == 0, "setitimer");
    while (!handled)
        burn(16);
}

FRAME static void run_signals(void)
{
    handle(SIGALRM, 0);
    interrupted();
    STAY();
}

FRAME static void run_sigaltstack(void)
{
    static char memory[ALTERNATE_STACK_BYTES];
    const stack_t stack = {.ss_sp = memory, .ss_size = sizeof memory};
    require(sigaltstack(&stack, NULL) == 0, "sigaltstack");
    handle(SIGUSR1, SA_ONSTACK);
    require(raise(SIGUSR1) == 0, "raise");
}

FRAME static int compare(const void *left, const void *right)
{
    spin(ROUND / 256);
    return *(const int *)left - *(const int *)right;
}

FRAME static void run_qsort(void)
{
    int numbers[SORTED_NUMBERS];
    for (int i = 0; i < SORTED_NUMBERS; i++)
        numbers[i] = i * 37 % SORTED_NUMBERS;
    qsort(numbers, SORTED_NUMBERS, sizeof *numbers, compare);
    KEEP(numbers);
}

FRAME static void *thread_main(void *unused)
{
    spin(SHORT_LIFE);
    STAY();
    return unused;
}

FRAME static void run_threads(void)
{
    pthread_t thread;
    require(pthread_create(&thread, NULL, thread_main, NULL) == 0, "pthread_create");
    require(pthread_join(thread, NULL) == 0, "pthread_join");
}

FRAME static void child_main(void)
{
    spin(SHORT_LIFE);
    STAY();
}

FRAME static void run_children(void)
{
    pid_t child = fork();
    require(child >= 0, "fork");
    if (child == 0) {
        child_main();
        _exit(0);
    }
    require(waitpid(child, NULL, 0) == child, "waitpid");
}

/* Both callers leave the same pc and sp in huge_frame, so only the leaf tells whose turn it was. */
FRAME static void leaf_of_first(void)
{
    burn(3 * ROUND);
}

FRAME static void leaf_of_second(void)
{
    burn(3 * ROUND);
}

FRAME static void huge_frame(void (*leaf)(void))
{
    char buffer[HUGE_FRAME_BYTES];
    KEEP(buffer);
    leaf();
    STAY();
}

FRAME static void first_caller(void)
{
    huge_frame(leaf_of_first);
    STAY();
}

FRAME static void second_caller(void)
{
    huge_frame(leaf_of_second);
    STAY();
}

/* The margin keeps main's looks at the clock from leaving what would pass for other callers in the frames below. */
FRAME static void run_steady_caller(void)
{
    char margin[CLOCK_FRAMES_BYTES];
    KEEP(margin);
    first_caller();
    STAY();
}

FRAME static void run_two_callers(void)
{
    (turn % 2 ? second_caller : first_caller)();
    STAY();
}

FRAME static void run_rare_caller(void)
{
    (turn % RARE_TURN ? first_caller : second_caller)();
    STAY();
}

static const struct shape {
    const char *name;
    void (*run)(void);
} shapes[] = {
    {"short_calls", run_short_calls},
    {"recursion", run_recursion},
    {"deep", run_deep},
    {"restless", run_restless},
    {"alloca", run_alloca},
    {"big_frames", run_big_frames},
    {"tail_calls", run_tail_calls},
    {"no_return", run_no_return},
    {"signals", run_signals},
    {"sigaltstack", run_sigaltstack},
    {"qsort", run_qsort},
    {"threads", run_threads},
    {"children", run_children},
    {"steady_caller", run_steady_caller},
    {"two_callers", run_two_callers},
    {"rare_caller", run_rare_caller},
};

INLINE const struct shape *find_shape(const char *name)
{
    for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++)
        if (strcmp(shapes[i].name, name) == 0)
            return &shapes[i];
    return NULL;
}

int main(int argc, char **argv)
{
    require(argc > 2, "usage: chains SECONDS SHAPE...");
    for (int i = 2; i < argc; i++) {
        const struct shape *shape = find_shape(argv[i]);
        require(shape != NULL, argv[i]);
        deadline = used_seconds() + strtod(argv[1], NULL);
        for (turn = 1; used_seconds() < deadline; turn++)
            shape->run();
    }
    return 0;
}
