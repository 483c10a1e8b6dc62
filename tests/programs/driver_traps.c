/*
 * What the oprofile driver finds hard to place, for 32-bit ARM. Each part takes SECONDS of CPU time.
 *
 *     driver_traps SECONDS anonymous      runs code from anonymous memory
 *     driver_traps SECONDS kuser          calls the kernel's helper for TLS
 *     driver_traps SECONDS exec NEXT...   works, and then becomes the command NEXT
 *     driver_traps SECONDS children       has children that live for a moment each
 */
#include "work.h"

#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define KUSER_GET_TLS 0xffff0fe0U
#define CHILD_SECONDS 0.002

FRAME static void call_for(double seconds, uintptr_t address, unsigned calls, unsigned argument)
{
    void (*code)(unsigned) = (void (*)(unsigned))address; // NOLINT(performance-no-int-to-ptr): no symbol has it
    for (double end = thread_seconds() + seconds; thread_seconds() < end;)
        for (unsigned call = 0; call < calls; call++)
            code(argument);
}

static uintptr_t make_countdown(void)
{
    /* 1: subs r0, r0, #1; bne 1b; bx lr */
    static const uint32_t code[] = {0xe2500001, 0x1afffffd, 0xe12fff1e};
    char *memory = mmap(NULL, sizeof code, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(memory != MAP_FAILED, "mmap");
    memcpy(memory, code, sizeof code);
    __builtin___clear_cache(memory, memory + sizeof code);
    return (uintptr_t)memory;
}

FRAME static void before_exec(double seconds)
{
    burn_seconds(seconds);
}

FRAME static void in_child(void)
{
    burn_seconds(CHILD_SECONDS);
}

static void have_children(double seconds)
{
    for (long left = (long)(seconds / CHILD_SECONDS); left > 0; left--) {
        pid_t child = fork();
        if (child == 0) {
            in_child();
            _exit(EXIT_SUCCESS);
        }
        require(child > 0 && waitpid(child, NULL, 0) == child, "fork");
    }
}

int main(int argc, char **argv)
{
    require(argc > 2, "usage");
    double seconds = strtod(argv[1], NULL);
    if (strcmp(argv[2], "anonymous") == 0) {
        call_for(seconds, make_countdown(), 1, ROUND);
    } else if (strcmp(argv[2], "kuser") == 0) {
        call_for(seconds, KUSER_GET_TLS, ROUND, 0);
    } else if (strcmp(argv[2], "children") == 0) {
        have_children(seconds);
    } else {
        before_exec(seconds);
        execv(argv[3], argv + 3);
        require(0, argv[3]);
    }
    return 0;
}
