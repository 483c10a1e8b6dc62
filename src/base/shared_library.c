#include "base/shared_library.h"

#include <dlfcn.h>
#include <string.h>

enum {
    MAX_NAME_SIZE = 64
};

bool wisp_load_library(const char *file, const char *names, void *pointers)
{
    void *library = dlopen(file, RTLD_LAZY | RTLD_LOCAL); /* it stays until the process ends */
    for (uint8_t *slot = pointers; library && *names; slot += sizeof(void *)) {
        char name[MAX_NAME_SIZE];
        int length = (int)strcspn(names, " ");
        snprintf(name, sizeof(name), "%.*s", length, names);
        void *function = dlsym(library, name);
        if (!function)
            return false;
        memcpy(slot, (const void *)&function, sizeof(function));
        names += length + 1;
    }
    return library != NULL;
}
