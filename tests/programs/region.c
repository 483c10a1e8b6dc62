/*
 * region STEP...: does known work around calls of libwisprof, one step after another.
 *
 *   open=EVENTS start stop reset close   the library's calls
 *   show                                 prints the counters, as a line of JSON
 *   pages=N loop=N spin=MS sleep=MS      work: fresh pages, rounds of two instructions, CPU time, none
 *   thread fork                          the remaining steps run in a new thread or process
 *   name=TEXT                            names the thread
 *   deny                                 perf_event_open fails with ENOSYS from here on
 *   wait                                 prints a line, and waits for one
 *   divide registers                     on ARMv7: sets the PMU up as pasted code does; prints its state
 */
#include "work.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <stddef.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>
#include <wisprof/counters.h>

#define UNTOUCHED UINT64_MAX

enum {
    MOST_COUNTERS = 100
};

static wisp_counters *counters;

static void *run_steps(void *first);

static void touch_pages(size_t count)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    volatile char *memory = mmap(NULL, (count + 1) * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(memory != MAP_FAILED, "mmap");
    madvise((void *)(uintptr_t)memory, (count + 1) * page, MADV_NOHUGEPAGE);
    for (size_t i = 0; i < count; i++)
        memory[i * page] = 1;
}

static void loop(unsigned long rounds)
{
#if defined(__arm__) || defined(__aarch64__)
    __asm__ volatile("1: subs %0, %0, #1\n bne 1b" : "+r"(rounds) : : "cc");
#else
    __asm__ volatile("1: dec %0\n jnz 1b" : "+r"(rounds) : : "cc");
#endif
}

static void deny_perf_event(void)
{
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    const struct sock_fprog program = {sizeof filter / sizeof *filter, filter};
    require(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0,
            "seccomp");
}

static void print_quoted(const char *text)
{
    putchar('"');
    for (; *text; text++)
        printf(*text == '"' || *text == '\\' || (unsigned char)*text < ' ' ? "\\u%04x" : "%c", *text);
    putchar('"');
}

/* The values come first, since running counters would count the printing. */
static void show(void)
{
    static uint64_t values[MOST_COUNTERS];
    static wisp_counter_status statuses[MOST_COUNTERS];
    size_t count = wisp_counters_count(counters);
    require(count <= MOST_COUNTERS, "too many events");
    for (size_t i = 0; i < count; i++) {
        values[i] = UNTOUCHED;
        statuses[i] = wisp_counters_value(counters, i, &values[i]);
    }
    cpu_set_t cpus;
    sched_getaffinity(0, sizeof(cpus), &cpus);
    printf("{\"backend\": \"%s\", \"cpus\": %d, \"counters\": [", wisp_counters_backend(counters), CPU_COUNT(&cpus));
    for (size_t i = 0; i < count; i++) {
        printf("%s{\"name\": ", i ? ", " : "");
        print_quoted(wisp_counters_name(counters, i));
        printf(", \"status\": %d, \"coverage\": %f, \"text\": ", statuses[i], wisp_counters_coverage(counters, i));
        print_quoted(wisp_counters_explain(counters, i));
        printf(values[i] == UNTOUCHED ? ", \"value\": null}" : ", \"value\": %" PRIu64 "}", values[i]);
    }
    puts("]}");
}

#ifdef __arm__
#define READ(operands)                                                    \
    ({                                                                    \
        uint32_t value_;                                                  \
        __asm__ volatile("mrc p15, 0, %0, c9, " operands : "=r"(value_)); \
        value_;                                                           \
    })
#define WRITE(operands, value) __asm__ volatile("mcr p15, 0, %0, c9, " operands : : "r"(value))

static void divide_by_64(void)
{
    WRITE("c12, 5", 1);
    WRITE("c13, 1", 0x57);
    WRITE("c13, 2", 1234);
    WRITE("c12, 1", 0x80000002);
    WRITE("c12, 0", 0x9);
}

static void print_registers(void)
{
    printf("[%" PRIu32 ", %" PRIu32 ", %" PRIu32 ", %" PRIu32 ", %" PRIu32 "]\n", READ("c12, 0"), READ("c12, 1"),
           READ("c12, 5"), READ("c13, 1"), READ("c13, 2"));
}
#endif

static void hand_over(char **rest, int forks)
{
    pthread_t thread;
    int status = 0;
    if (!forks)
        require(pthread_create(&thread, NULL, run_steps, rest) == 0 && pthread_join(thread, NULL) == 0, "thread");
    else if (fork() == 0)
        run_steps(rest);
    else
        require(wait(&status) > 0 && status == 0, "the child failed");
}

static int is(const char *step, const char *name)
{
    return strcspn(step, "=") == strlen(name) && strncmp(step, name, strlen(name)) == 0;
}

static int call_library(const char *step, const char *text)
{
    if (is(step, "open"))
        counters = wisp_counters_open(text);
    else if (is(step, "start"))
        wisp_counters_start(counters);
    else if (is(step, "stop"))
        wisp_counters_stop(counters);
    else if (is(step, "reset"))
        wisp_counters_reset(counters);
    else if (is(step, "close"))
        wisp_counters_close(counters);
    else if (is(step, "show"))
        show();
    else
        return 0;
    return 1;
}

static void work(const char *step, const char *text)
{
    unsigned long number = strtoul(text, NULL, 10);
    if (is(step, "pages"))
        touch_pages(number);
    else if (is(step, "loop"))
        loop(number);
    else if (is(step, "spin"))
        burn_seconds((double)number / 1000);
    else if (is(step, "sleep"))
        usleep((useconds_t)number * 1000);
    else if (is(step, "name"))
        prctl(PR_SET_NAME, text);
    else if (is(step, "deny"))
        deny_perf_event();
    else if (is(step, "wait"))
        require(puts("waiting") >= 0 && getchar() == '\n', "wait");
#ifdef __arm__
    else if (is(step, "divide"))
        divide_by_64();
    else if (is(step, "registers"))
        print_registers();
#endif
    else
        require(0, step);
}

static void *run_steps(void *first)
{
    for (char **step = first; *step; step++) {
        const char *text = strchr(*step, '=') ? strchr(*step, '=') + 1 : "";
        if (is(*step, "thread") || is(*step, "fork")) {
            hand_over(step + 1, is(*step, "fork"));
            break;
        }
        if (!call_library(*step, text))
            work(*step, text);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    require(argc > 0, "usage: region STEP...");
    setvbuf(stdout, NULL, _IOLBF, 0);
    run_steps(argv + 1);
    return EXIT_SUCCESS;
}
