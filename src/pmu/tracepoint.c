#include "pmu/tracepoint.h"

#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <string.h>
#include <sys/mount.h>

#include "base/system.h"
#include "base/text.h"

#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"

enum {
    LONGEST_MODIFIER = 3,
    FORMAT_SIZE = 2048
};

bool wisp_looks_like_tracepoint(const char *text)
{
    const char *colon = text + strspn(text, NAME_LETTERS);
    if (colon == text || *colon != ':' || isdigit((unsigned char)colon[1]))
        return false;
    size_t length = strspn(colon + 1, NAME_LETTERS);
    return length > LONGEST_MODIFIER && colon[1 + length] == '\0';
}

static int open_folder(int at, const char *path)
{
    return openat(at, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

/* The namespace is this thread's alone, and ends with it. The open folder keeps the file system alive. */
static void *mount_privately(void *result)
{
    int *events = result;
    if (unshare(CLONE_NEWNS) != 0 || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) != 0)
        return NULL;
    if (mount("none", "/proc", "tracefs", 0, NULL) == 0)
        *events = open_folder(AT_FDCWD, "/proc/events");
    else if (mount("none", "/proc", "debugfs", 0, NULL) == 0) /* before Linux 4.1 */
        *events = open_folder(AT_FDCWD, "/proc/tracing/events");
    return NULL;
}

static bool kernel_has_tracefs(void)
{
    char systems[FORMAT_SIZE];
    return wisp_read_text("/proc/filesystems", systems, sizeof(systems)) && strstr(systems, "\ttracefs");
}

static void explain_no_tracefs(bool was_denied, struct wisp_finding *finding)
{
    if (was_denied) {
        wisp_finding_init(finding, WISP_NOT_PERMITTED, "this user may not read the tracepoints in tracefs");
    } else if (kernel_has_tracefs()) {
        wisp_finding_init(finding, WISP_NOT_PERMITTED, "tracefs is not mounted, and wisprof may not mount it here");
        wisp_finding_set_fix(finding, "run wisprof as root, after: mount -t tracefs none /sys/kernel/tracing");
    } else {
        wisp_finding_init(finding, WISP_EVENT_UNSUPPORTED, "this kernel has no tracefs, and so no tracepoints");
        wisp_finding_set_fix(finding, "build it with CONFIG_FTRACE=y and CONFIG_ENABLE_DEFAULT_TRACERS=y");
    }
}

static int open_events(struct wisp_error *error)
{
    int events = open_folder(AT_FDCWD, "/sys/kernel/tracing/events");
    bool was_denied = events < 0 && errno == EACCES;
    pthread_t mounter;
    if (events < 0 && wisp_start_thread(&mounter, mount_privately, &events))
        pthread_join(mounter, NULL);
    if (events < 0)
        events = open_folder(AT_FDCWD, "/sys/kernel/debug/tracing/events");
    if (events < 0)
        explain_no_tracefs(was_denied, &error->finding);
    return events;
}

/* Takes over the descriptor. `closest` is left empty if nothing in the folder is close. */
static void find_closest(int fd, const char *typed, char closest[NAME_MAX + 1])
{
    struct wisp_suggestion suggestion = {.typed = typed};
    DIR *folder = fdopendir(fd);
    for (const struct dirent *entry = NULL; folder && (entry = readdir(folder));) {
        const char *before = suggestion.best;
        wisp_suggest(&suggestion, entry->d_name);
        if (suggestion.best != before) {
            wisp_copy_text(closest, NAME_MAX + 1, entry->d_name);
            suggestion.best = closest;
        }
    }
    if (folder)
        closedir(folder);
}

static bool fail_unknown(int events, const char *subsystem, const char *event, struct wisp_error *error)
{
    char closest[NAME_MAX + 1] = "";
    int folder = open_folder(events, subsystem);
    bool has_subsystem = folder >= 0;
    find_closest(has_subsystem ? folder : open_folder(events, "."), has_subsystem ? event : subsystem, closest);
    if (*closest)
        return wisp_fail(error, "unknown tracepoint '%s:%s'; did you mean '%s:%s'?", subsystem, event,
                         has_subsystem ? subsystem : closest, has_subsystem ? closest : event);
    return wisp_fail(error, "unknown tracepoint '%s:%s'; tracefs lists them in its file available_events", subsystem,
                     event);
}

static bool number_after(const char *text, const char *label, uint64_t *number)
{
    const char *found = strstr(text, label);
    *number = found ? strtoull(found + strlen(label), NULL, 10) : 0;
    return found;
}

bool wisp_tracepoint_find(const char *name, const char *field, struct wisp_tracepoint *tracepoint,
                          struct wisp_error *error)
{
    WISP_SCOPED_FD events = open_events(error);
    if (events < 0)
        return false;
    char subsystem[NAME_MAX + 1];
    const char *event = strchr(name, ':') + 1;
    wisp_copy_text(subsystem, WISP_MIN((size_t)(event - name), sizeof(subsystem)), name);

    char path[PATH_MAX];
    char format[FORMAT_SIZE] = "";
    snprintf(path, sizeof(path), "%s/%s/format", subsystem, event);
    WISP_SCOPED_FD fd = openat(events, path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 && errno == EACCES) {
        explain_no_tracefs(true, &error->finding);
        return false;
    }
    wisp_read_fully(fd, format, sizeof(format) - 1);

    uint64_t offset = 0;
    snprintf(path, sizeof(path), " %s;\toffset:", field ? field : "common_type");
    if (!number_after(format, "\nID: ", &tracepoint->id) || !number_after(format, path, &offset))
        return fail_unknown(events, subsystem, event, error);
    tracepoint->field_offset = (size_t)offset;
    return true;
}
