/* Finds and reads the source files that debug info names. */
#pragma once

#include "base/error.h"
#include "base/vector.h"

enum {
    WISP_MAX_SOURCE_RULES = 64
};

/* Where the user said that sources are. Zero-initialise. */
struct wisp_source_paths {
    const char *maps[WISP_MAX_SOURCE_RULES]; /* OLD=NEW: a path that starts with OLD now starts with NEW */
    size_t map_count;
    const char *folders[WISP_MAX_SOURCE_RULES]; /* under which ever shorter tails of a path are tried */
    size_t folder_count;
};

struct wisp_source_file {
    char *path;                      /* where it was found */
    WISP_VECTOR(const char *) lines; /* line 1 comes first; no line ends, and no byte order mark */
    uint64_t changed_at;             /* nanoseconds since 1970 */
    char *text;
};

/* Fills a zeroed file. The error names the file and the fix. Free it even after a failure. */
bool wisp_source_file_read(struct wisp_source_file *file, const char *compiled_path,
                           const struct wisp_source_paths *paths, struct wisp_error *error);
void wisp_source_file_free(struct wisp_source_file *file);

/* NULL if the file has no such line. */
static inline const char *wisp_source_line(const struct wisp_source_file *file, uint32_t number)
{
    return number >= 1 && number <= file->lines.count ? file->lines.items[number - 1] : NULL;
}
