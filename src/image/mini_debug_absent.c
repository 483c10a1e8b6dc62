#include "image/mini_debug.h"

bool wisp_has_mini_debug(const struct wisp_elf *binary)
{
    (void)binary;
    return false;
}

struct wisp_elf *wisp_open_mini_debug(struct wisp_elf *binary)
{
    (void)binary;
    return NULL;
}
