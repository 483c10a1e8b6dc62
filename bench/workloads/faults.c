/* faults N: causes N page faults, as quickly as it can. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    PAGES = 256
};

int main(int argc, char **argv)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    char *area = mmap(NULL, PAGES * page, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (argc != 2 || area == MAP_FAILED)
        return 2;
    for (long left = strtol(argv[1], NULL, 10); left > 0; left -= PAGES) {
        for (size_t i = 0; i < PAGES; i++)
            (void)*(volatile char *)(area + i * page);
        madvise(area, PAGES * page, MADV_DONTNEED);
    }
    return 0;
}
