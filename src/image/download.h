/* Files from the debuginfod servers that $DEBUGINFOD_URLS names, an optional part. Without it nothing is asked. */
#pragma once

#include "base/error.h"

enum wisp_download_kind {
    WISP_DOWNLOAD_DEBUG_FILE,
    WISP_DOWNLOAD_CODE,
    WISP_DOWNLOAD_SOURCE,
};

#define WISP_DOWNLOAD_SERVERS "DEBUGINFOD_URLS"

/* Whether this build can ask, and the user has named a server. */
bool wisp_can_download(void);
/* The file's path in the client's cache, in memory from malloc, or NULL. `source` is for that kind only. */
char *wisp_download(enum wisp_download_kind kind, struct wisp_bytes build_id, const char *source,
                    struct wisp_error *error);
