#include "profile/demangle.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define HAVE_DECL_BASENAME 1 /* or libiberty declares its own */
#include <libiberty/demangle.h>

char *wisp_demangle(const char *name)
{
    if (name[0] != '_' || (name[1] != 'Z' && name[1] != 'R'))
        return NULL;
    /* The demangler knows nothing of a suffix such as @plt. */
    const char *suffix = name + strcspn(name, "@");
    char *bare = strndup(name, (size_t)(suffix - name));
    char *readable = bare ? cplus_demangle(bare, DMGL_AUTO | DMGL_PARAMS | DMGL_ANSI) : NULL;
    char *whole = NULL;
    if (readable && asprintf(&whole, "%s%s", readable, suffix) < 0)
        whole = NULL;
    free(readable);
    free(bare);
    return whole;
}
