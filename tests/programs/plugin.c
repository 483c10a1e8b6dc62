/* A shared library. Built with another -DWORK=name, it has the same layout and a different function name. */
#include "work.h"

#ifndef WORK
#define WORK plugin_work
#endif

void WORK(double seconds);
void spare_work(double seconds);

FRAME void WORK(double seconds)
{
    burn_seconds(seconds);
}

FRAME void spare_work(double seconds)
{
    burn_seconds(seconds);
}
