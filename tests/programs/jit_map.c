/*
 * jit_map LINES...: runs a loop from anonymous memory for a while under each LINES, which it first appends to its perf
 * map. In those, @ stands for the loop's address. One that starts with + is appended after its turn instead.
 * It prints the map's path, and leaves the file for its caller to remove.
 */
#include "work.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    CODE_BYTES = 4096,
    PAUSE_MICROSECONDS = 300000
};

#define TURN_SECONDS 0.15

__attribute__((section("copied"), no_stack_protector)) FRAME static void loop(void)
{
    burn(ROUND);
}

extern const char __start_copied[], __stop_copied[];

static void append(const char *path, const char *lines, const void *code)
{
    FILE *map = fopen(path, "a");
    require(map != NULL, path);
    for (; *lines; lines++)
        if (*lines == '@')
            fprintf(map, "%lx", (unsigned long)code);
        else
            fputc(*lines, map);
    fclose(map);
}

int main(int argc, char **argv)
{
    char *memory = (char *)mmap(NULL, CODE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(memory != MAP_FAILED, "mmap");
    memcpy(memory, __start_copied, (size_t)(__stop_copied - __start_copied));
    require(mprotect(memory, CODE_BYTES, PROT_READ | PROT_EXEC) == 0, "mprotect");
    __builtin___clear_cache(memory, memory + CODE_BYTES);
    void (*code)(void) = NULL;
    *(void **)&code = memory;

    char path[sizeof "/tmp/perf-2147483647.map"];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", (int)getpid());
    puts(path);
    for (int i = 1; i < argc; i++) {
        int is_late = argv[i][0] == '+';
        if (!is_late && argv[i][0])
            append(path, argv[i], memory);
        for (double end = thread_seconds() + TURN_SECONDS; thread_seconds() < end;)
            code();
        if (is_late || i + 1 < argc)
            usleep(PAUSE_MICROSECONDS); /* for the recorder to catch up */
        if (is_late)
            append(path, argv[i] + 1, memory);
    }
    return 0;
}
