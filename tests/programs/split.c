/* split [TURNS]: divides its time between three functions, and prints the name and measured CPU seconds of each. */
#include "work.h"

enum {
    USUAL_TURNS = 20
};

FRAME static void heavy(void)
{
    burn_seconds(0.030);
}

FRAME static void medium(void)
{
    burn_seconds(0.015);
}

FRAME static void light(void)
{
    burn_seconds(0.005);
}

INLINE double timed(void (*part)(void))
{
    double start = thread_seconds();
    part();
    return thread_seconds() - start;
}

int main(int argc, char **argv)
{
    long turns = argc > 1 ? strtol(argv[1], NULL, 10) : USUAL_TURNS;
    double in_heavy = 0;
    double in_medium = 0;
    double in_light = 0;
    for (long turn = 0; turn < turns; turn++) {
        in_heavy += timed(heavy);
        in_medium += timed(medium);
        in_light += timed(light);
    }
    printf("heavy %f\nmedium %f\nlight %f\n", in_heavy, in_medium, in_light);
    return 0;
}
