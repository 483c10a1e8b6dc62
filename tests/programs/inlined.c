/* inlined SECONDS: spends its time on one line, which is inlined twice over. Tests find lines by their comments. */
#include "work.h"

INLINE unsigned scramble(unsigned state)
{
    /* It stays in registers: through memory, two copies of one loop can differ in speed by three times. */
    /* clang-format off */
    for (unsigned step = 0; step < ROUND; step++) { state = state * 1664525U + step; KEEP(state); } /* hot */
    /* clang-format on */
    return state;
}

INLINE unsigned mix(unsigned state)
{
    return scramble(state) ^ 1U; /* calls scramble */
}

FRAME static unsigned crunch_numbers(unsigned state)
{
    return mix(state) + 2U; /* calls mix */
}

FRAME static unsigned crunch_once(unsigned state)
{
    return scramble(state + 3U);
}

int main(int argc, char **argv)
{
    double end = thread_seconds() + (argc > 1 ? strtod(argv[1], NULL) : 0);
    unsigned state = 1;
    for (unsigned turn = 0; thread_seconds() < end; turn++) {
        state = crunch_numbers(state); /* calls crunch_numbers */
        if (turn % 8 == 0)
            state = crunch_once(state);
    }
    KEEP(state);
    return 0;
}

#ifdef DEAD_CODE
/* The linker drops it, and leaves its lines at address 0, from where they reach across the real code. */
#define TEN(code) code code code code code code code code code code
volatile unsigned sink;

void never_called(void);
void never_called(void)
{
    TEN(TEN(sink = mix(sink); sink += sink * sink; sink ^= sink * sink;)) /* dead */
}
#endif
