/* usage: maze SECONDS. Walks at random among 256 functions, so that nearly every sample has a stack of its own. */
#include <stdlib.h>
#include <time.h>

enum {
    ROOMS = 256,
    LEAST_DEPTH = 4,
    DEPTHS = 8,
    STEPS = 2000,
    WALKS_PER_LOOK = 1000
};

typedef void room(unsigned depth);
static room *const rooms[ROOMS];
static unsigned long long state = 1;

static inline __attribute__((always_inline)) unsigned next_random(void)
{
    state = state * 6364136223846793005ULL + 1442695040888963407ULL;
    return (unsigned)(state >> 40);
}

static inline __attribute__((always_inline)) void walk(unsigned depth)
{
    if (depth > 0)
        rooms[next_random() % ROOMS](depth - 1);
    for (unsigned step = 0; depth == 0 && step < STEPS; step++)
        __asm__ volatile("");
    __asm__ volatile("" ::: "memory"); /* keeps the call from becoming a jump */
}

// clang-format off
#define FOUR(each, name) each(name##a) each(name##b) each(name##c) each(name##d)
#define SIXTEEN(each, name) FOUR(each, name##a) FOUR(each, name##b) FOUR(each, name##c) FOUR(each, name##d)
#define SIXTY_FOUR(each, name) SIXTEEN(each, name##a) SIXTEEN(each, name##b) SIXTEEN(each, name##c) SIXTEEN(each, name##d)
#define ALL(each) SIXTY_FOUR(each, north_) SIXTY_FOUR(each, east_) SIXTY_FOUR(each, south_) SIXTY_FOUR(each, west_)
#define DEFINE(name) static void name(unsigned depth) { walk(depth); }
#define LIST(name) name,
// clang-format on

ALL(DEFINE)
static room *const rooms[ROOMS] = {ALL(LIST)};

int main(int count, char **arguments)
{
    double seconds = count > 1 ? strtod(arguments[1], NULL) : 1;
    while ((double)clock() < seconds * CLOCKS_PER_SEC)
        for (unsigned i = 0; i < WALKS_PER_LOOK; i++)
            walk(LEAST_DEPTH + next_random() % DEPTHS);
    return 0;
}
