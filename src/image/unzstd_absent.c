#include "image/unzstd.h"

uint8_t *wisp_unzstd(struct wisp_bytes compressed, size_t size)
{
    (void)compressed;
    (void)size;
    return NULL;
}
