#include "oprofile/daemonrc.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/system.h"
#include "base/text.h"
#include "oprofile/daemon_link.h"
#include "oprofile/session_dir.h"

#define HOME "/root"
#define FOLDER HOME "/.oprofile"
#define NAME "daemonrc"
#define FOLDER_MODE 0755
#define FILE_MODE 0644
#define LARGEST_FILE (256 * WISP_KIB)

void wisp_daemonrc_defaults(struct wisp_op_settings *settings)
{
    *settings = (struct wisp_op_settings){0};
    wisp_copy_text(settings->session_dir, sizeof(settings->session_dir), wisp_session_default_dir());
    wisp_copy_text(settings->vmlinux, sizeof(settings->vmlinux), WISP_OP_NONE);
    wisp_copy_text(settings->xen_image, sizeof(settings->xen_image), WISP_OP_NONE);
}

bool wisp_daemonrc_read(const char *path, struct wisp_op_settings *settings, struct wisp_error *error)
{
    wisp_daemonrc_defaults(settings);
    WISP_SCOPED_FD fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 && (errno == ENOENT || errno == ENOTDIR))
        return true;
    WISP_SCOPED_MEMORY char *text = fd >= 0 ? malloc(LARGEST_FILE + 1) : NULL;
    ssize_t size = text ? wisp_read_fully(fd, text, LARGEST_FILE) : -1;
    if (size < 0)
        return wisp_fail_errno(error, "cannot read %s", path);
    text[size] = '\0';
    if (strlen(text) != (size_t)size || (size_t)size == LARGEST_FILE)
        return wisp_fail(error, "%s is not plain text of under 256 KiB; save it as UTF-8, or delete it", path);
    if (!wisp_op_settings_parse(settings, text, path, error))
        return false;

    if (!*settings->session_dir)
        wisp_copy_text(settings->session_dir, sizeof(settings->session_dir), wisp_session_default_dir());
    if (!*settings->vmlinux)
        wisp_copy_text(settings->vmlinux, sizeof(settings->vmlinux), WISP_OP_NONE);
    return *settings->session_dir == '/' ||
           wisp_fail(error, "%s: SESSION_DIR must be a whole path, since nothing is expanded: %s", path,
                     settings->session_dir);
}

bool wisp_daemonrc_load(struct wisp_op_settings *settings, struct wisp_error *error)
{
    char spare[PATH_MAX];
    bool has_spare = wisp_daemon_path(NAME, false, spare) && (wisp_op_is_android() || access(spare, F_OK) == 0);
    return wisp_daemonrc_read(has_spare ? spare : FOLDER "/" NAME, settings, error);
}

bool wisp_daemonrc_exists(void)
{
    return access(FOLDER "/" NAME, F_OK) == 0;
}

static bool replace_file(const char *path, const char *text)
{
    char draft[PATH_MAX + sizeof(".tmp")];
    snprintf(draft, sizeof(draft), "%s.tmp", path);
    unlink(draft);
    WISP_SCOPED_FD fd = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, FILE_MODE);
    if (fd >= 0 && wisp_write_fully(fd, text, strlen(text)) && fsync(fd) == 0 && rename(draft, path) == 0)
        return true;
    int cause = errno;
    unlink(draft);
    errno = cause;
    return false;
}

bool wisp_daemonrc_store(const char *text, struct wisp_error *error)
{
    char spare[PATH_MAX];
    bool has_spare = wisp_daemon_path(NAME, false, spare);
    if (!wisp_op_is_android()) {
        mkdir(HOME, S_IRWXU);
        mkdir(FOLDER, FOLDER_MODE);
        if (replace_file(FOLDER "/" NAME, text)) {
            if (has_spare)
                unlink(spare);
            return true;
        }
        fprintf(stderr, "Cannot write " FOLDER "/" NAME " (%s), so %s holds the settings until the next boot.\n",
                strerror(errno), spare);
    }
    return (has_spare && replace_file(spare, text)) || wisp_fail_errno(error, "cannot store the settings in %s", spare);
}
