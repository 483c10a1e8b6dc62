#include "oprofile/session_dir.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/system.h"
#include "base/text.h"
#include "oprofile/daemon_link.h"

#define LAST_DIR_NOTE "last-session-dir"
#define LASTING_FOLDER "/var/lib/wisprof"
#define PUBLIC_FOLDER_MODE 0755
#define PUBLIC_FILE_MODE 0644

bool wisp_op_is_android(void)
{
    return access("/system/build.prop", F_OK) == 0;
}

const char *wisp_session_default_dir(void)
{
    return wisp_op_is_android() ? "/data/oprofile" : "/var/lib/oprofile";
}

/* The note beside the socket is there when the root is read-only; the other one outlasts a reboot. */
bool wisp_session_last_dir(char directory[PATH_MAX])
{
    char note[PATH_MAX];
    return (wisp_daemon_path(LAST_DIR_NOTE, false, note) && wisp_read_text(note, directory, PATH_MAX) && *directory) ||
           (wisp_read_text(LASTING_FOLDER "/" LAST_DIR_NOTE, directory, PATH_MAX) && *directory);
}

static void write_note(const char *path, const char *directory)
{
    char known[PATH_MAX];
    if (wisp_read_text(path, known, sizeof(known)) && strcmp(known, directory) == 0)
        return;
    WISP_SCOPED_FD fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, PUBLIC_FILE_MODE);
    if (fd >= 0 && dprintf(fd, "%s\n", directory) > 0)
        fsync(fd);
}

void wisp_session_note_last_dir(const char *directory)
{
    static const char *const folders[] = {"/var", "/var/lib", LASTING_FOLDER};
    char note[PATH_MAX];
    mode_t mask = umask(0);
    if (wisp_daemon_path(LAST_DIR_NOTE, true, note))
        write_note(note, directory);
    for (size_t i = 0; !wisp_op_is_android() && i < WISP_COUNT_OF(folders); i++)
        mkdir(folders[i], PUBLIC_FOLDER_MODE);
    write_note(LASTING_FOLDER "/" LAST_DIR_NOTE, directory);
    umask(mask);
}

static bool is_same_folder(const char *left, const char *right)
{
    struct stat a;
    struct stat b;
    return stat(left, &a) == 0 && stat(right, &b) == 0 && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

void wisp_session_flush(const char *directory)
{
    struct wisp_daemon_reply reply;
    if (wisp_daemon_order(WISP_ORDER_ASK, &reply) == WISP_DAEMON_REPLIED && reply.is_sampling &&
        is_same_folder(reply.session_dir, directory))
        wisp_daemon_order(WISP_ORDER_FLUSH, &reply);
}

void wisp_session_explain_empty(const char *directory, struct wisp_finding *finding)
{
    char path[PATH_MAX];
    char note[WISP_FINDING_TEXT_SIZE];
    snprintf(path, sizeof(path), "%s/samples/" WISP_SESSION_NOTE, directory);
    if (!wisp_read_text(path, note, sizeof(note)) || !*note)
        wisp_copy_text(note, sizeof(note), errno == EACCES ? "this user may not read it" : "no profiler has used it");
    *finding = (struct wisp_finding){0};
    snprintf(finding->message, sizeof(finding->message), "no samples in %.120s: %.260s", directory, note);

    if (wisp_session_last_dir(path) && !is_same_folder(path, directory))
        wisp_finding_set_fix(finding, "opcontrol last used another directory; try --session-dir=%s", path);
    else
        wisp_finding_set_fix(finding, "run opcontrol --start before the work, or operf COMMAND");
}
