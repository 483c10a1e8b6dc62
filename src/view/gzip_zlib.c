#include "view/gzip.h"

#define ZLIB_CONST
#include <zlib.h>

enum {
    WITH_GZIP_HEADER = 16,
    MEMORY_LEVEL = 8,
    PIECE_SIZE = 16384
};

bool wisp_write_gzip(FILE *out, struct wisp_bytes bytes)
{
    z_stream stream = {.next_in = bytes.data};
    int status = deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, MAX_WBITS + WITH_GZIP_HEADER, MEMORY_LEVEL,
                              Z_DEFAULT_STRATEGY);
    while (status == Z_OK) {
        uint8_t piece[PIECE_SIZE];
        size_t left = bytes.size - (size_t)(stream.next_in - bytes.data);
        stream.avail_in = (uInt)WISP_MIN(left, sizeof(piece));
        stream.next_out = piece;
        stream.avail_out = sizeof(piece);
        status = deflate(&stream, left == stream.avail_in ? Z_FINISH : Z_NO_FLUSH);
        fwrite(piece, 1, sizeof(piece) - stream.avail_out, out);
    }
    deflateEnd(&stream);
    return status == Z_STREAM_END;
}
