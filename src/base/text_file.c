#include "base/text_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/system.h"
#include "base/users.h"

#define READ_AND_WRITE_FOR_ALL 0666

FILE *wisp_create_text_file(const char *path, struct wisp_error *error)
{
    struct stat seen;
    bool is_link = lstat(path, &seen) == 0 && S_ISLNK(seen.st_mode);
    if (is_link && !wisp_is_trusted_user(seen.st_uid)) {
        wisp_fail(error, "%s is a symbolic link, which someone else may have planted; name the file itself", path);
        return NULL;
    }
    int fd = wisp_reopen_own_pipe(path);
    if (fd < 0)
        fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOCTTY | (is_link ? 0 : O_NOFOLLOW),
                  READ_AND_WRITE_FOR_ALL);
    FILE *out = fd >= 0 ? fdopen(fd, "w") : NULL;
    if (!out) {
        wisp_fail_errno(error, "cannot create %s", path);
        wisp_drop_fd(&fd);
    }
    return out;
}
