/* usage: sway RISING FALLING. Spends that many seconds in two functions, and a fifth of a second in a third. */
#include "work.h"

FRAME static void rising(double seconds)
{
    burn_seconds(seconds);
}

FRAME static void falling(double seconds)
{
    burn_seconds(seconds);
}

FRAME static void steady(void)
{
    burn_seconds(0.2);
}

int main(int count, char **arguments)
{
    require(count == 3, "usage");
    rising(strtod(arguments[1], NULL));
    falling(strtod(arguments[2], NULL));
    steady();
    return 0;
}
