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

#define STREAM_FUNCTIONS(X) X(ZSTD_createDStream) X(ZSTD_decompressStream) X(ZSTD_isError) X(ZSTD_freeDStream)

struct wisp_unzstd_stream {
    struct {
        STREAM_FUNCTIONS(WISP_LIBRARY_POINTER)
    } library;
    ZSTD_DStream *state;
};

struct wisp_unzstd_stream *wisp_unzstd_open(void)
{
    struct wisp_unzstd_stream *stream = calloc(1, sizeof(*stream));
    if (stream && wisp_load_library("libzstd.so.1", STREAM_FUNCTIONS(WISP_LIBRARY_NAME), &stream->library))
        stream->state = stream->library.ZSTD_createDStream();
    if (stream && stream->state)
        return stream;
    free(stream);
    return NULL;
}

bool wisp_unzstd_continue(struct wisp_unzstd_stream *stream, struct wisp_bytes *input, void *output, size_t *size)
{
    ZSTD_inBuffer in = {input->data, input->size, 0};
    ZSTD_outBuffer out = {output, *size, 0};
    size_t result = stream->library.ZSTD_decompressStream(stream->state, &out, &in);
    input->data += in.pos;
    input->size -= in.pos;
    *size = out.pos;
    return !stream->library.ZSTD_isError(result);
}

void wisp_unzstd_close(struct wisp_unzstd_stream *stream)
{
    if (stream)
        stream->library.ZSTD_freeDStream(stream->state);
    free(stream);
}
