/* Spends its time three calls deep: in a loop of its own, or with an argument in the kernel, through the C library. */
#include <fcntl.h>
#include <unistd.h>

#include "work.h"

#ifndef SECONDS
#define SECONDS 0.15
#endif

static char block[1 << 20];

FRAME static void inner(int zeros)
{
    double end = thread_seconds() + SECONDS;
    while (thread_seconds() < end) {
        if (zeros < 0)
            burn(ROUND);
        else
            require(read(zeros, block, sizeof(block)) > 0, "read");
    }
}

FRAME static void middle(int zeros)
{
    char room[200];
    KEEP(room);
    inner(zeros);
    STAY();
}

FRAME static void outer(int zeros)
{
    middle(zeros);
    STAY();
}

int main(int count, char **arguments)
{
    outer(count > 1 ? open(arguments[1], O_RDONLY) : -1);
    STAY();
    return 0;
}
