#include "view/gzip.h"

bool wisp_write_gzip(FILE *out, struct wisp_bytes bytes)
{
    fwrite(bytes.data, 1, bytes.size, out);
    return true;
}
