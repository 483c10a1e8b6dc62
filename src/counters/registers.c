#include "counters/registers.h"

#if defined(__x86_64__) || defined(__i386__)

static uint64_t read_counter(uint32_t counter)
{
    uint32_t low = 0;
    uint32_t high = 0;
    /* The fences keep the region's own instructions on their side of the read. */
    __asm__ volatile("lfence; rdpmc; lfence" : "=a"(low), "=d"(high) : "c"(counter) : "memory");
    return (uint64_t)high << 32 | low;
}

wisp_counter_reader *wisp_counter_reader_here(void)
{
    return __builtin_cpu_supports("sse2") ? read_counter : NULL;
}

#elif defined(__aarch64__)

enum {
    CYCLE_COUNTER = 31
};

/* clang-format off */
#define EVENT_COUNTER(n) case n: __asm__ volatile("isb; mrs %0, pmevcntr" #n "_el0" : "=r"(value) : : "memory"); break;
#define FIVE_COUNTERS(a, b, c, d, e) EVENT_COUNTER(a) EVENT_COUNTER(b) EVENT_COUNTER(c) EVENT_COUNTER(d) EVENT_COUNTER(e)

/* The kernel does not let user mode select a counter, so each has its own instruction. */
static uint64_t read_counter(uint32_t counter)
{
    uint64_t value = 0;
    switch (counter) {
    FIVE_COUNTERS(0, 1, 2, 3, 4) FIVE_COUNTERS(5, 6, 7, 8, 9) FIVE_COUNTERS(10, 11, 12, 13, 14)
    FIVE_COUNTERS(15, 16, 17, 18, 19) FIVE_COUNTERS(20, 21, 22, 23, 24) FIVE_COUNTERS(25, 26, 27, 28, 29)
    EVENT_COUNTER(30)
    case CYCLE_COUNTER: __asm__ volatile("isb; mrs %0, pmccntr_el0" : "=r"(value) : : "memory"); break;
    default: __asm__ volatile("isb; mrs %0, s3_3_c9_c4_0" : "=r"(value) : : "memory"); break; /* PMICNTR_EL0 */
    }
    return value;
}
/* clang-format on */

wisp_counter_reader *wisp_counter_reader_here(void)
{
    return read_counter;
}

#else

wisp_counter_reader *wisp_counter_reader_here(void)
{
    return NULL;
}

#endif

uint64_t wisp_user_read_request(bool is_cycles)
{
#ifdef __aarch64__
    enum {
        LONG_COUNTER = 1, /* for other events it would chain two counters, which user mode cannot read */
        USER_READ = 2
    };
    return USER_READ | (is_cycles ? LONG_COUNTER : 0);
#else
    (void)is_cycles;
    return 0;
#endif
}

#if defined(__arm__) && (defined(__thumb2__) || !defined(__thumb__))

#include <sched.h>
#include <signal.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#if __ARM_ARCH >= 7
#define ISB "isb"
#elif defined(__thumb2__)
#define ISB ".inst.w 0xf3bf8f6f"
#else
#define ISB ".inst 0xf57ff06f" /* a build for an older core may run on a newer one */
#endif

#define PROBE_STACK_SIZE (32 * WISP_KIB)

/* clang-format off */
#define EACH_REGISTER(DO)                                                                           \
    DO(WISP_PMCR, "c12, 0") DO(WISP_PMCNTENSET, "c12, 1") DO(WISP_PMCNTENCLR, "c12, 2")             \
    DO(WISP_PMOVSR, "c12, 3") DO(WISP_PMSELR, "c12, 5") DO(WISP_PMCCNTR, "c13, 0")                  \
    DO(WISP_PMXEVTYPER, "c13, 1") DO(WISP_PMXEVCNTR, "c13, 2") DO(WISP_PMUSERENR, "c14, 0")
#define READ(name, operands) \
    case name: __asm__ volatile("mrc p15, 0, %0, c9, " operands : "=r"(value) : : "memory"); break;
#define WRITE(name, operands) \
    case name: __asm__ volatile("mcr p15, 0, %0, c9, " operands "\n" ISB : : "r"(value) : "memory"); break;
/* clang-format on */

static uint32_t read_register(enum wisp_armv7_register which)
{
    uint32_t value = 0;
    switch (which) {
        EACH_REGISTER(READ)
    }
    return value;
}

static void write_register(enum wisp_armv7_register which, uint32_t value)
{
    switch (which) {
        EACH_REGISTER(WRITE)
    }
}

static void end_probe(int number)
{
    syscall(SYS_exit, number);
}

static int probe(void *unused)
{
    (void)unused;
    sigset_t illegal;
    sigemptyset(&illegal);
    sigaddset(&illegal, SIGILL);
    sigaction(SIGILL, &(struct sigaction){.sa_handler = end_probe}, NULL);
    sigprocmask(SIG_UNBLOCK, &illegal, NULL);
    read_register(WISP_PMUSERENR);
    return 0;
}

/*
 * A core without a PMU, or a hypervisor, may refuse even that register. A child with signal handlers of its own finds
 * out, so that the program's stay as they are. It copies no memory and sends no SIGCHLD.
 */
static bool probe_survives(void)
{
    WISP_SCOPED_MEMORY char *stack = malloc(PROBE_STACK_SIZE);
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    int status = -1;
    pid_t child = stack ? clone(probe, stack + PROBE_STACK_SIZE, CLONE_VM | CLONE_VFORK, NULL) : -1;
    if (child > 0)
        waitpid(child, &status, (int)__WCLONE);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return status == 0;
}

const struct wisp_armv7_port *wisp_armv7_port_here(void)
{
    static const struct wisp_armv7_port port = {read_register, write_register};
    const char *platform = (const char *)getauxval(AT_PLATFORM);
    return platform && platform[0] == 'v' && platform[1] >= '7' && probe_survives() ? &port : NULL;
}

#else

const struct wisp_armv7_port *wisp_armv7_port_here(void)
{
    return NULL;
}

#endif
