#include "cli/result_file.h"

#include <string.h>
#include <sys/stat.h>

#include "base/text_file.h"
#include "image/file.h"
#include "recording/format.h"

bool wisp_result_check(const char *path, const char *recording, struct wisp_error *error)
{
    struct stat a;
    struct stat b;
    int failure = strcmp(recording, "-") == 0 ? fstat(STDIN_FILENO, &b) : stat(recording, &b);
    if (path && !failure && S_ISREG(b.st_mode) && stat(path, &a) == 0 && a.st_dev == b.st_dev && a.st_ino == b.st_ino)
        return wisp_fail(error, "%s is the recording itself; give the result another name", path);
    return true;
}

bool wisp_result_spares_recording(const char *path, struct wisp_error *error)
{
    char start[WISP_FILE_MAGIC_SIZE];
    struct wisp_file file = WISP_NO_FILE;
    bool is_recording = wisp_file_open(&file, path) && wisp_file_read(&file, 0, start, sizeof(start)) &&
                        memcmp(start, WISP_FILE_MAGIC, sizeof(start)) == 0;
    wisp_file_close(&file);
    return !is_recording || wisp_fail(error, "%s is a recording; give the result another name", path);
}

FILE *wisp_result_open(const char *path, struct wisp_error *error)
{
    if (!path)
        return stdout;
    return wisp_result_spares_recording(path, error) ? wisp_create_text_file(path, error) : NULL;
}

bool wisp_result_close(FILE *out, const char *path, bool had_memory, struct wisp_error *error)
{
    bool write_failed = ferror(out);
    if (path && (fclose(out) != 0 || write_failed))
        return wisp_fail_errno(error, "cannot write %s", path);
    return had_memory || wisp_fail_memory(error);
}
