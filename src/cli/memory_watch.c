/*
 * Work that is optional, such as reading a debug file, goes on when an allocation fails, and the result is then poorer
 * for no visible reason. The linker sends the program's allocations through here (--wrap), so that it is always said.
 */
#include <errno.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

static atomic_bool has_run_out;

static void *watch(void *result)
{
    if (!result && errno == ENOMEM)
        has_run_out = true;
    return result;
}

/* CMakeLists.txt has the same list. */
#define WATCH(name, parameters, arguments)               \
    void *__real_##name parameters;                      \
    void *__wrap_##name parameters;                      \
    __attribute__((used)) void *__wrap_##name parameters \
    {                                                    \
        return watch(__real_##name arguments);           \
    }

WATCH(malloc, (size_t size), (size))
WATCH(calloc, (size_t count, size_t size), (count, size))
WATCH(realloc, (void *old, size_t size), (old, size))
WATCH(strdup, (const char *text), (text))
WATCH(opendir, (const char *path), (path))
WATCH(dlopen, (const char *path, int flags), (path, flags))

__attribute__((destructor)) static void warn_at_exit(void)
{
    if (has_run_out)
        fputs("wisprof: memory ran out, so any result may lack names, lines or samples; "
              "free some, or raise ulimit -v\n",
              stderr);
}
