#include "image/download.h"

bool wisp_can_download(void)
{
    return false;
}

char *wisp_download(enum wisp_download_kind kind, struct wisp_bytes build_id, const char *source,
                    struct wisp_error *error)
{
    (void)kind;
    (void)build_id;
    (void)source;
    wisp_fail(error, "this build has no debuginfod client");
    return NULL;
}
