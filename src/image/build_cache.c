#include "image/build_cache.h"

#include <inttypes.h>

bool wisp_build_cache_path(struct wisp_build build, char path[PATH_MAX])
{
    const char *cache = getenv("XDG_CACHE_HOME");
    bool is_in_home = !cache || *cache != '/';
    const char *root = is_in_home ? getenv("HOME") : cache;
    struct wisp_short_text name = wisp_format_hex(build.id);
    if (build.id.size == 0)
        snprintf(name.text, sizeof(name.text), "checksum-%08" PRIx32, build.code_checksum);
    return root && *root && (build.id.size > 0 || build.code_checksum) &&
           snprintf(path, PATH_MAX, "%s%s/wisprof/builds/%s", root, is_in_home ? "/.cache" : "", name.text) < PATH_MAX;
}
