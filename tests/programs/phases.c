/*
 * usage: phases ROUNDS [COMMAND]
 * Does 5, 3 and 2 parts of its work one after the other, the last in a new thread, and runs COMMAND after the first.
 */
#include "work.h"

#include <pthread.h>

static long rounds;

INLINE void work(long parts)
{
    for (long round = 0; round < parts * rounds; round++)
        burn(ROUND);
}

FRAME static void first(void)
{
    work(5);
}

FRAME static void second(void)
{
    work(3);
}

FRAME static void *third(void *unused)
{
    work(2);
    return unused;
}

int main(int count, char **arguments)
{
    require(count > 1, "usage");
    rounds = strtol(arguments[1], NULL, 10);
    first();
    require(count < 3 || system(arguments[2]) == 0, "command"); // NOLINT(cert-env33-c): the test's own
    second();
    pthread_t thread;
    require(pthread_create(&thread, NULL, third, NULL) == 0 && pthread_join(thread, NULL) == 0, "thread");
    return 0;
}
