/*
 * Obeys lines of "COMMAND ARGUMENT" on its input and answers each when it is done, so a test never has to guess how
 * far it has got. Its first line is "ready PID", and its last "finished".
 */
#include "work.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <gnu/libc-version.h>
#include <limits.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#ifndef WORK
#define WORK work
#endif

enum {
    CALLS_PER_ROUND = 20000,
    ZEROS_PER_READ = 1 << 20,
    NAP_MICROSECONDS = 200
};

static void *library;
static void (*library_function)(double);

FRAME static void WORK(const char *seconds)
{
    burn_seconds(strtod(seconds, NULL));
}

/* The callee only returns a constant, so the stub that leads to it takes a good share of the time. */
FRAME static void call_through_plt(const char *seconds)
{
    double end = thread_seconds() + strtod(seconds, NULL);
    while (thread_seconds() < end)
        for (int call = 0; call < CALLS_PER_ROUND; call++)
            gnu_get_libc_version();
}

FRAME static void read_clock(const char *seconds)
{
    struct timespec now;
    double end = thread_seconds() + strtod(seconds, NULL);
    while (thread_seconds() < end)
        for (int call = 0; call < CALLS_PER_ROUND; call++)
            clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
}

FRAME static void read_zeros(const char *seconds)
{
    static char zeros[ZEROS_PER_READ];
    int file = open("/dev/zero", O_RDONLY | O_CLOEXEC);
    double end = thread_seconds() + strtod(seconds, NULL);
    while (thread_seconds() < end)
        require(read(file, zeros, sizeof zeros) > 0, "read");
    close(file);
}

FRAME static void touch_pages(const char *count)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    size_t size = page * strtoul(count, NULL, 0);
    char *memory = (char *)mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(memory != MAP_FAILED, "mmap");
    madvise(memory, size, MADV_NOHUGEPAGE);
    for (size_t offset = 0; offset < size; offset += page) {
        memory[offset] = 1;
        burn(ROUND / 16);
    }
    munmap(memory, size);
}

FRAME static void take_naps(const char *count)
{
    for (unsigned long left = strtoul(count, NULL, 0); left > 0; left--)
        usleep(NAP_MICROSECONDS);
    STAY();
}

FRAME static void work_in_child(const char *seconds)
{
    pid_t child = fork();
    require(child >= 0, "fork");
    if (child == 0) {
        WORK(seconds);
        _exit(0);
    }
    require(waitpid(child, NULL, 0) == child, "waitpid");
}

static void become(const char *path)
{
    execl(path, path, (char *)NULL);
    require(0, path);
}

static void take_name(const char *name)
{
    require(prctl(PR_SET_NAME, name) == 0, "prctl");
}

static void open_library(const char *path)
{
    library = dlopen(path, RTLD_NOW);
    require(library != NULL, path);
}

static void find_function(const char *name)
{
    *(void **)&library_function = dlsym(library, name);
    require(library_function != NULL, name);
    printf("%p ", *(void **)&library_function);
}

FRAME static void call_library(const char *seconds)
{
    library_function(strtod(seconds, NULL));
    STAY();
}

static void close_library(const char *unused)
{
    (void)unused;
    require(dlclose(library) == 0, "dlclose");
}

static const struct command {
    const char *name;
    void (*obey)(const char *argument);
} commands[] = {
    {"work", WORK},           {"plt", call_through_plt}, {"vdso", read_clock},    {"kernel", read_zeros},
    {"faults", touch_pages},  {"naps", take_naps},       {"fork", work_in_child}, {"exec", become},
    {"name", take_name},      {"open", open_library},    {"find", find_function}, {"call", call_library},
    {"close", close_library},
};

INLINE const struct command *find_command(const char *name)
{
    for (size_t i = 0; i < sizeof commands / sizeof *commands; i++)
        if (strcmp(commands[i].name, name) == 0)
            return &commands[i];
    return NULL;
}

int main(void)
{
    static char line[PATH_MAX];
    /* Unbuffered, so that the lines after an exec are left for the next program. */
    require(setvbuf(stdin, NULL, _IONBF, 0) == 0 && setvbuf(stdout, NULL, _IOLBF, 0) == 0, "setvbuf");
    printf("ready %d\n", (int)getpid());
    while (fgets(line, sizeof line, stdin)) {
        char *argument = line;
        line[strcspn(line, "\n")] = '\0';
        const struct command *command = find_command(strsep(&argument, " "));
        require(command != NULL, line);
        command->obey(argument);
        puts("done");
    }
    puts("finished");
    return 0;
}
