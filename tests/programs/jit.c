/*
 * jit SECONDS: runs the machine code on its input from anonymous memory, as
 *
 *     void code(void (*callback)(void), const uintptr_t *false_frames);
 *
 * `false_frames` is laid out as a chain of frame pointers, but none of its return addresses is in code.
 */
#include "work.h"

#include <stdint.h>
#include <sys/mman.h>

enum {
    CODE_BYTES = 4096
};

typedef void generated_code(void (*callback)(void), const uintptr_t *false_frames);

static const char constant[] = "not code";
static int variable = 1;

FRAME static void callback(void)
{
    burn(ROUND);
}

FRAME static void enter_code(generated_code *code, double seconds)
{
    char secret[] = "hunter2-is-the-password";
    KEEP(secret);
    const uintptr_t words[] = {(uintptr_t)constant, (uintptr_t)&variable, (uintptr_t)secret, (uintptr_t)0x5ec2e75ec2e7};
    enum {
        WORDS = sizeof words / sizeof *words
    };
    uintptr_t frames[2 * WORDS + 2] __attribute__((aligned(16))) = {0};

    double end = thread_seconds() + seconds;
    for (size_t turn = 0; thread_seconds() < end; turn++) {
        for (size_t i = 0; i < WORDS; i++) {
            frames[2 * i] = (uintptr_t)&frames[2 * i + 2];
            frames[2 * i + 1] = words[(i + turn) % WORDS];
        }
        code(callback, frames);
    }
}

int main(int argc, char **argv)
{
    require(argc == 2, "usage: jit SECONDS");
    char *memory = (char *)mmap(NULL, CODE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(memory != MAP_FAILED, "mmap");
    require(fread(memory, 1, CODE_BYTES, stdin) > 0, "no code");
    require(mprotect(memory, CODE_BYTES, PROT_READ | PROT_EXEC) == 0, "mprotect");
    __builtin___clear_cache(memory, memory + CODE_BYTES);

    generated_code *code = NULL;
    *(void **)&code = memory;
    enter_code(code, strtod(argv[1], NULL));
    STAY();
    return 0;
}
