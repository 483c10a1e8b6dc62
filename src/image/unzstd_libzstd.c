#include "image/unzstd.h"

#include <zstd.h>

#include "base/shared_library.h"

uint8_t *wisp_unzstd(struct wisp_bytes compressed, size_t size)
{
    __typeof__(ZSTD_decompress) *decompress = NULL;
    if (!wisp_load_library("libzstd.so.1", WISP_LIBRARY_NAME(ZSTD_decompress), (void *)&decompress))
        return NULL;
    uint8_t *bytes = malloc(size + 1);
    if (bytes && decompress(bytes, size, compressed.data, compressed.size) == size)
        return bytes;
    free(bytes);
    return NULL;
}
