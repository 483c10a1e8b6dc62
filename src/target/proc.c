#include "target/proc.h"

#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/uio.h>

#include "base/text.h"

enum {
    PROC_PATH_SIZE = 64,
    STAT_SIZE = 1024,
    STATUS_SIZE = 4096,
    MAPS_PREFIX_SIZE = 128
};

/* Fields of /proc/PID/stat, counting from 1. */
enum {
    STAT_STATE = 3,
    STAT_FLAGS = 9,
    STAT_THREADS = 20,
    STAT_REALTIME_PRIORITY = 40
};

#define KERNEL_THREAD_FLAG 0x00200000U

static bool list_numbers(const char *path, struct wisp_ids *ids)
{
    ids->count = 0;
    DIR *folder = opendir(path);
    if (!folder)
        return false;
    bool had_memory = true;
    for (const struct dirent *entry = readdir(folder); entry && had_memory; entry = readdir(folder))
        if (isdigit((unsigned char)entry->d_name[0]))
            had_memory = WISP_PUSH(ids, (uint32_t)strtoul(entry->d_name, NULL, 10));
    closedir(folder);
    return had_memory;
}

bool wisp_list_processes(struct wisp_ids *pids)
{
    return list_numbers("/proc", pids);
}

bool wisp_list_threads(uint32_t pid, struct wisp_ids *tids)
{
    char path[PROC_PATH_SIZE];
    snprintf(path, sizeof(path), "/proc/%" PRIu32 "/task", pid);
    return list_numbers(path, tids);
}

/* `state` points at the third field. */
static unsigned stat_field(const char *state, int number)
{
    for (int field = STAT_STATE; state && field < number; field++)
        state = strchr(state + 1, ' ');
    return state ? (unsigned)strtoul(state, NULL, 10) : 0;
}

bool wisp_read_task_status(uint32_t pid, uint32_t tid, struct wisp_task_status *status)
{
    char path[PROC_PATH_SIZE];
    char text[STAT_SIZE];
    snprintf(path, sizeof(path), "/proc/%" PRIu32 "/task/%" PRIu32 "/stat", pid, tid);
    if (!wisp_read_text(path, text, sizeof(text)))
        return false;
    /* The name may itself hold brackets and spaces. */
    const char *name = strchr(text, '(');
    char *name_end = strrchr(text, ')');
    if (!name || !name_end || name_end < name || name_end[1] != ' ' || !name_end[2])
        return false;
    *name_end = '\0';
    wisp_copy_text(status->name, sizeof(status->name), name + 1);

    const char *state = name_end + 2;
    status->state = *state;
    status->is_kernel_thread = stat_field(state, STAT_FLAGS) & KERNEL_THREAD_FLAG;
    status->thread_count = stat_field(state, STAT_THREADS);
    status->realtime_priority = stat_field(state, STAT_REALTIME_PRIORITY);
    return true;
}

long wisp_read_status_number(uint32_t pid, const char *name)
{
    char path[PROC_PATH_SIZE];
    char text[STATUS_SIZE];
    char label[PROC_PATH_SIZE];
    snprintf(path, sizeof(path), "/proc/%" PRIu32 "/status", pid);
    snprintf(label, sizeof(label), "\n%s:", name);
    const char *line = wisp_read_text(path, text, sizeof(text)) ? strstr(text, label) : NULL;
    return line ? strtol(line + strlen(label), NULL, 10) : -1;
}

uint32_t wisp_process_of_thread(uint32_t tid)
{
    long pid = wisp_read_status_number(tid, "Tgid");
    return pid > 0 ? (uint32_t)pid : 0;
}

bool wisp_process_has_ended(uint32_t pid)
{
    /* A main thread that has exited is a zombie for as long as the others run. */
    struct wisp_task_status status;
    return !wisp_read_task_status(pid, pid, &status) || (strchr("ZX", status.state) && status.thread_count <= 1);
}

/* A line reads "start-end perms offset major:minor inode path". */
static bool parse_mapping(char *line, struct wisp_proc_mapping *mapping)
{
    char *next = line;
    line[strcspn(line, "\n")] = '\0';
    mapping->start = strtoull(next, &next, 16);
    if (*next++ != '-')
        return false;
    mapping->end = strtoull(next, &next, 16);
    if (strlen(next) < strlen(" rwxp "))
        return false;
    mapping->readable = next[1] == 'r';
    mapping->executable = next[3] == 'x';
    mapping->offset = strtoull(next + strlen(" rwxp "), &next, 16);
    mapping->file.major = (uint32_t)strtoul(next, &next, 16);
    if (*next++ != ':')
        return false;
    mapping->file.minor = (uint32_t)strtoul(next, &next, 16);
    mapping->file.inode = strtoull(next, &next, 10);
    mapping->path = next + strspn(next, " ");
    return mapping->end > mapping->start;
}

static bool visit_thread_mappings(uint32_t pid, uint32_t tid,
                                  void (*visit)(void *context, const struct wisp_proc_mapping *mapping), void *context)
{
    char path[PROC_PATH_SIZE];
    snprintf(path, sizeof(path), "/proc/%" PRIu32 "/task/%" PRIu32 "/maps", pid, tid);
    WISP_SCOPED_STREAM *stream = fopen(path, "re");
    char line[MAPS_PREFIX_SIZE + PATH_MAX];
    bool any = false;
    while (stream && fgets(line, sizeof(line), stream)) {
        struct wisp_proc_mapping mapping;
        if (parse_mapping(line, &mapping)) {
            visit(context, &mapping);
            any = true;
        }
    }
    return any;
}

bool wisp_visit_mappings(uint32_t pid, void (*visit)(void *context, const struct wisp_proc_mapping *mapping),
                         void *context)
{
    if (visit_thread_mappings(pid, pid, visit, context))
        return true;
    /* A main thread that has exited shows none, but the others do. */
    struct wisp_ids tids = {0};
    bool found = wisp_list_threads(pid, &tids) && tids.count > 1 &&
                 visit_thread_mappings(pid, tids.items[tids.count - 1], visit, context);
    WISP_FREE_VECTOR(&tids);
    return found;
}

size_t wisp_read_process_memory(uint32_t pid, uint64_t address, void *bytes, size_t size)
{
    ssize_t count = -1;
    errno = ENOSYS;
    if (address <= UINTPTR_MAX) {
        struct iovec here = {bytes, size};
        struct iovec there = {(void *)(uintptr_t)address, size}; // NOLINT(performance-no-int-to-ptr): not ours to use
        count = process_vm_readv((pid_t)pid, &here, 1, &there, 1, 0);
    }
    if (count < 0 && errno == ENOSYS) {
        char path[PROC_PATH_SIZE];
        snprintf(path, sizeof(path), "/proc/%" PRIu32 "/mem", pid);
        WISP_SCOPED_FD fd = open(path, O_RDONLY | O_CLOEXEC);
        count = fd < 0 ? -1 : pread(fd, bytes, size, (off_t)address);
    }
    return count < 0 ? 0 : (size_t)count;
}
