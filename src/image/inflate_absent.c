#include "image/inflate.h"

uint8_t *wisp_inflate(struct wisp_bytes compressed, size_t size)
{
    (void)compressed;
    (void)size;
    return NULL;
}
