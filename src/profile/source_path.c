#include "profile/source_path.h"

#include <string.h>

#include "base/text.h"

/* It only shortens the path, so it works in place. */
static void drop_dots(char *path)
{
    char *floor = path + (*path == '/'); /* what lies before it cannot be taken back */
    char *end = floor;
    for (const char *part = floor; *part;) {
        size_t length = strcspn(part, "/");
        const char *next = part + length + (part[length] == '/');
        bool is_parent = length == strlen("..") && wisp_starts_with(part, "..");
        if (is_parent && end > floor) {
            for (end--; end > floor && end[-1] != '/';)
                end--;
        } else if (length > 1 || (length == 1 && *part != '.')) {
            memmove(end, part, (size_t)(next - part));
            end += next - part;
            floor = is_parent ? end : floor;
        }
        part = next;
    }
    *end = '\0';
}

void wisp_tidy_source_path(const char *folder, const char *path, char tidy[PATH_MAX])
{
    /* libdw has put the folder before some paths already. */
    bool is_whole =
        !folder || !*folder || *path == '/' || (wisp_starts_with(path, folder) && path[strlen(folder)] == '/');
    char whole[PATH_MAX];
    snprintf(whole, sizeof(whole), "%s%s%s", is_whole ? "" : folder, is_whole ? "" : "/", path);
    wisp_copy_text(tidy, PATH_MAX, whole);
    drop_dots(tidy);
    /* After a symbolic link, as in clang's /bin/../lib/gcc, only the file system knows where ".." leads. */
    char real[PATH_MAX];
    if (*whole == '/' && strstr(whole, "/../") && access(tidy, F_OK) != 0 && realpath(whole, real))
        wisp_copy_text(tidy, PATH_MAX, real);
}
