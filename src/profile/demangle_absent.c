#include "profile/demangle.h"

#include <stddef.h>

char *wisp_demangle(const char *name)
{
    (void)name;
    return NULL;
}
