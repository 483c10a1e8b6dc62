/*
 * team PLUGIN: a profile with something for every view and filter. One after another, it runs
 *
 *     process  thread  stack                         CPU seconds
 *     team     team    main;opening                  0.10, then a pause
 *     team     alpha   alpha_main;shared_leaf        0.40, on the first CPU
 *     team     beta    beta_main;shared_leaf         0.20, on the last CPU
 *     helper   helper  main;helper_main;plugin_work  0.25
 *     team     team    main;closing;closing;closing  0.05
 *
 * and prints "NAME NUMBER" lines that give the ids, the CPUs and the time from its start to the middle of the pause.
 */
#include "work.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    PAUSE_MICROSECONDS = 600000,
    CLOSING_DEPTH = 3
};

static size_t first_cpu;
static size_t last_cpu;

static void find_cpus(void)
{
    cpu_set_t allowed;
    require(sched_getaffinity(0, sizeof allowed, &allowed) == 0, "sched_getaffinity");
    while (!CPU_ISSET(first_cpu, &allowed))
        first_cpu++;
    last_cpu = CPU_SETSIZE - 1;
    while (!CPU_ISSET(last_cpu, &allowed))
        last_cpu--;
}

static void settle(const char *name, size_t cpu)
{
    cpu_set_t only;
    CPU_ZERO(&only);
    CPU_SET(cpu, &only);
    require(sched_setaffinity(0, sizeof only, &only) == 0, "sched_setaffinity");
    require(prctl(PR_SET_NAME, name) == 0, "prctl");
    printf("%s %d\n%s_cpu %zu\n", name, (int)gettid(), name, cpu);
}

static double wall_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

FRAME static void opening(void)
{
    burn_seconds(0.10);
}

FRAME static void shared_leaf(double seconds)
{
    burn_seconds(seconds);
}

FRAME static void *alpha_main(void *unused)
{
    settle("alpha", first_cpu);
    shared_leaf(0.40);
    STAY();
    return unused;
}

FRAME static void *beta_main(void *unused)
{
    settle("beta", last_cpu);
    shared_leaf(0.20);
    STAY();
    return unused;
}

FRAME static void helper_main(const char *plugin)
{
    void (*work)(double) = NULL;
    settle("helper", first_cpu);
    *(void **)&work = dlsym(dlopen(plugin, RTLD_NOW), "plugin_work");
    require(work != NULL, plugin);
    work(0.25);
    STAY();
}

FRAME static void closing(int depth)
{
    if (depth > 1)
        closing(depth - 1);
    else
        burn_seconds(0.05);
    STAY();
}

static void run_thread(void *(*body)(void *))
{
    pthread_t thread;
    require(pthread_create(&thread, NULL, body, NULL) == 0 && pthread_join(thread, NULL) == 0, "pthread_create");
}

int main(int argc, char **argv)
{
    require(argc == 2, "usage: team PLUGIN");
    require(setvbuf(stdout, NULL, _IOLBF, 0) == 0, "setvbuf");
    find_cpus();
    double start = wall_seconds();
    opening();
    usleep(PAUSE_MICROSECONDS / 2);
    printf("team %d\npause %f\n", (int)getpid(), wall_seconds() - start);
    usleep(PAUSE_MICROSECONDS / 2);

    run_thread(alpha_main);
    run_thread(beta_main);
    pid_t child = fork();
    require(child >= 0, "fork");
    if (child == 0) {
        helper_main(argv[1]);
        _exit(0);
    }
    require(waitpid(child, NULL, 0) == child, "waitpid");
    closing(CLOSING_DEPTH);
    return 0;
}
