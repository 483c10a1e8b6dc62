#include "cli/result_file.h"

#include <sys/stat.h>

bool wisp_result_check(const char *path, const char *recording, struct wisp_error *error)
{
    struct stat a;
    struct stat b;
    if (path && stat(path, &a) == 0 && stat(recording, &b) == 0 && a.st_dev == b.st_dev && a.st_ino == b.st_ino)
        return wisp_fail(error, "%s is the recording itself; give the result another name", path);
    return true;
}

FILE *wisp_result_open(const char *path, struct wisp_error *error)
{
    FILE *out = path ? fopen(path, "we") : stdout;
    if (!out)
        wisp_fail_errno(error, "cannot create %s", path);
    return out;
}

bool wisp_result_close(FILE *out, const char *path, bool had_memory, struct wisp_error *error)
{
    bool write_failed = ferror(out);
    if (path && (fclose(out) != 0 || write_failed))
        return wisp_fail_errno(error, "cannot write %s", path);
    return had_memory || wisp_fail_memory(error);
}
