/*
 * Stops itself deep in a known chain of calls, and prints what a DWARF sample would hold: the registers in perf's
 * order on one line, and the stack in hexadecimal on the next. For ARM and arm64.
 */
#include "work.h"

#include <signal.h>
#include <stdint.h>
#include <sys/time.h>
#include <ucontext.h>

enum {
    DEPTH = 3,
    MICROSECONDS = 20000
};

static char **stack_end;
static volatile sig_atomic_t is_in_leaf;

static void print_snapshot(int number, siginfo_t *information, void *context)
{
    (void)number;
    (void)information;
    const mcontext_t *machine = &((ucontext_t *)context)->uc_mcontext;
    if (!is_in_leaf)
        return;
#ifdef __aarch64__
    for (int i = 0; i < 31; i++)
        printf("%llu ", machine->regs[i]);
    printf("%llu %llu\n", machine->sp, machine->pc);
    uintptr_t sp = machine->sp;
#elif defined(__arm__)
    unsigned long registers[16];
    __builtin_memcpy(registers, &machine->arm_r0, sizeof(registers));
    for (int i = 0; i < 16; i++)
        printf("%lu ", registers[i]);
    printf("\n");
    uintptr_t sp = machine->arm_sp;
#else
    uintptr_t sp = (uintptr_t)&machine; /* only the linter compiles this */
#endif
    for (const uint8_t *byte = (const uint8_t *)sp; byte < (const uint8_t *)(stack_end + 1); byte++)
        printf("%02x", *byte);
    exit(EXIT_SUCCESS);
}

FRAME static void leaf(void)
{
    for (is_in_leaf = 1; is_in_leaf;)
        burn(ROUND);
}

FRAME static void descend(int depth)
{
    char local[100];
    KEEP(local);
    if (depth > 1)
        descend(depth - 1);
    else
        leaf();
    STAY();
}

int main(int count, char **arguments)
{
    (void)count;
    stack_end = arguments;
    sigaction(SIGALRM, &(struct sigaction){.sa_sigaction = print_snapshot, .sa_flags = SA_SIGINFO}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, MICROSECONDS}, {0, MICROSECONDS}}, NULL);
    descend(DEPTH);
    return EXIT_FAILURE;
}
