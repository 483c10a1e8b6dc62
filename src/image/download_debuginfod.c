#include "image/download.h"

#include <string.h>

#include "base/shared_library.h"

#define LIBRARY_FILE "libdebuginfod.so.1"

/* Declared here, so that building needs no package for a library that many users never load. */
struct client;
struct client *debuginfod_begin(void);
void debuginfod_end(struct client *client);
/* Each returns a descriptor, or an errno value negated. */
int debuginfod_find_debuginfo(struct client *client, const uint8_t *id, int id_size, char **path);
int debuginfod_find_executable(struct client *client, const uint8_t *id, int id_size, char **path);
int debuginfod_find_source(struct client *client, const uint8_t *id, int id_size, const char *source, char **path);

#define FUNCTIONS(X)              \
    X(debuginfod_begin)           \
    X(debuginfod_end)             \
    X(debuginfod_find_debuginfo)  \
    X(debuginfod_find_executable) \
    X(debuginfod_find_source)

struct library {
    FUNCTIONS(WISP_LIBRARY_POINTER)
};

bool wisp_can_download(void)
{
    const char *servers = getenv(WISP_DOWNLOAD_SERVERS);
    return servers && servers[strspn(servers, " ")];
}

static int ask(const struct library *library, enum wisp_download_kind kind, struct wisp_bytes id, const char *source,
               char **path)
{
    struct client *client = library->debuginfod_begin();
    if (!client)
        return -ENOMEM;
    int result = 0;
    if (kind == WISP_DOWNLOAD_DEBUG_FILE)
        result = library->debuginfod_find_debuginfo(client, id.data, (int)id.size, path);
    else if (kind == WISP_DOWNLOAD_CODE)
        result = library->debuginfod_find_executable(client, id.data, (int)id.size, path);
    else
        result = library->debuginfod_find_source(client, id.data, (int)id.size, source, path);
    library->debuginfod_end(client);
    return result;
}

char *wisp_download(enum wisp_download_kind kind, struct wisp_bytes build_id, const char *source,
                    struct wisp_error *error)
{
    /* A server that does not answer must not be waited for again at each image. */
    static bool has_timed_out;
    struct library library;
    char *path = NULL;
    if (build_id.size == 0 || !wisp_can_download()) {
        wisp_fail(error, "it can be asked only for a file with a build id");
    } else if (!wisp_load_library(LIBRARY_FILE, FUNCTIONS(WISP_LIBRARY_NAME), &library)) {
        wisp_fail(error, "it was not asked, since " LIBRARY_FILE " is not installed");
    } else {
        WISP_SCOPED_FD result = has_timed_out ? -ETIME : ask(&library, kind, build_id, source, &path);
        has_timed_out = result == -ETIME;
        if (result >= 0)
            return path;
        wisp_fail(error, "%s", result == -ENOENT ? "no server has it" : strerror(-result));
    }
    return NULL;
}
