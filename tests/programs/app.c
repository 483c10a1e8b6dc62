/*
 * app APK OFFSET SIZE ENTRY...: maps libraries straight from an archive, as Android's linker does, and runs each in
 * turn for ever. Built with -DLIBRARY=NAME it is such a library, which needs no relocation.
 */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>

#ifdef LIBRARY
enum {
    TURNS = 1000000
};

__attribute__((noinline)) static unsigned LIBRARY(void)
{
    volatile unsigned sum = 0;
    for (unsigned i = 0; i < TURNS; i++)
        sum += i;
    return sum;
}

unsigned enter(void);

unsigned enter(void)
{
    return LIBRARY() + 1;
}
#else
enum {
    WORDS_PER_LIBRARY = 3,
    MOST_LIBRARIES = 4
};

int main(int count, char **arguments)
{
    unsigned (*entries[MOST_LIBRARIES])(void);
    int libraries = 0;
    int fd = open(arguments[1], O_RDONLY);
    for (int at = 2; at + WORDS_PER_LIBRARY <= count && libraries < MOST_LIBRARIES; at += WORDS_PER_LIBRARY) {
        char *code = mmap(NULL, strtoul(arguments[at + 1], NULL, 0), PROT_READ | PROT_EXEC, MAP_PRIVATE, fd,
                          strtol(arguments[at], NULL, 0));
        if (code == MAP_FAILED)
            return EXIT_FAILURE;
        entries[libraries++] = (unsigned (*)(void))(code + strtoul(arguments[at + 2], NULL, 0));
    }
    if (libraries == 0)
        return EXIT_FAILURE;
    for (int next = 0;; next = (next + 1) % libraries)
        entries[next]();
}
#endif
