/*
 * A program to compare builds of. -DPARSE_MS sets the work in one line of `parse`, and -DEDITED moves that function's
 * lines and every address. An argument repeats it all so many times.
 */
#include "work.h"

#ifndef PARSE_MS
#define PARSE_MS 100
#endif

/* A macro, so that the time belongs to the line that uses it. */
#define SPIN(milliseconds)                                                              \
    for (double end = thread_seconds() + (milliseconds) / 1e3; thread_seconds() < end;) \
        for (unsigned step = 0; step < ROUND; step++)                                   \
    __asm__ volatile("" : "+r"(step))

#ifdef EDITED
FRAME static void padding(void)
{
    SPIN(1);
}
#line 200
#else
#line 100
#endif
FRAME static void parse(void)
{
    SPIN(100);
    SPIN(PARSE_MS);
}
#line 300
FRAME static void render(void)
{
    burn_seconds(0.2);
}

int main(int count, char **arguments)
{
    for (long round = count > 1 ? strtol(arguments[1], NULL, 10) : 1; round > 0; round--) {
        parse();
        render();
    }
    return 0;
}
