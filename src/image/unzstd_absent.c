#include "image/unzstd.h"

uint8_t *wisp_unzstd(struct wisp_bytes compressed, size_t size)
{
    (void)compressed;
    (void)size;
    return NULL;
}

struct wisp_unzstd_stream *wisp_unzstd_open(void)
{
    return NULL;
}

bool wisp_unzstd_continue(struct wisp_unzstd_stream *stream, struct wisp_bytes *input, void *output, size_t *size)
{
    (void)stream, (void)input, (void)output;
    *size = 0;
    return false;
}

void wisp_unzstd_close(struct wisp_unzstd_stream *stream)
{
    (void)stream;
}
