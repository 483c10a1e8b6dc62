#include "image/inflate.h"

#include <zlib.h>

uint8_t *wisp_inflate(struct wisp_bytes compressed, size_t size)
{
    uint8_t *bytes = malloc(size + 1);
    uLongf produced = size;
    if (bytes && uncompress(bytes, &produced, compressed.data, compressed.size) == Z_OK && produced == size)
        return bytes;
    free(bytes);
    return NULL;
}
