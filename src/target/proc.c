#include "target/proc.h"

#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "base/text.h"

enum {
    PROC_PATH_SIZE = 64,
    STAT_SIZE = 1024,
    STATUS_SIZE = 4096,
    STATUS_VALUE_SIZE = 64,
    MAPS_PREFIX_SIZE = 128
};

/* Fields of /proc/PID/stat, counting from 1. */
enum {
    STAT_STATE = 3,
    STAT_PARENT = 4,
    STAT_FLAGS = 9,
    STAT_MINOR_FAULTS = 10,
    STAT_MAJOR_FAULTS = 12,
    STAT_USER_TIME = 14,
    STAT_SYSTEM_TIME = 15,
    STAT_THREADS = 20,
    STAT_BLOCKED = 32,
    STAT_CAUGHT = 34,
    STAT_CPU = 39,
    STAT_REALTIME_PRIORITY = 40
};

#define KERNEL_THREAD_FLAG 0x00200000U
#define FIRST_PID_NAMESPACE 0xeffffffcU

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

int wisp_open_task_file(uint32_t pid, uint32_t tid, const char *name)
{
    char path[PROC_PATH_SIZE];
    snprintf(path, sizeof(path), "/proc/%" PRIu32 "/task/%" PRIu32 "/%s", pid, tid, name);
    return open(path, O_RDONLY | O_CLOEXEC);
}

bool wisp_reread_text(int fd, char *text, size_t size)
{
    ssize_t length = fd < 0 ? -1 : pread(fd, text, size - 1, 0);
    text[length > 0 ? length : 0] = '\0';
    return length > 0;
}

bool wisp_read_task_text(uint32_t pid, uint32_t tid, const char *name, char *text, size_t size)
{
    WISP_SCOPED_FD fd = wisp_open_task_file(pid, tid, name);
    return wisp_reread_text(fd, text, size);
}

/* Reads the fields from the left. */
struct stat_cursor {
    const char *next;
    int field;
};

static uint64_t stat_field(struct stat_cursor *cursor, int number)
{
    for (; *cursor->next && cursor->field < number; cursor->next++)
        cursor->field += *cursor->next == ' ';
    return strtoull(cursor->next, NULL, 10);
}

bool wisp_reread_task_status(int fd, struct wisp_task_status *status)
{
    char text[STAT_SIZE];
    if (!wisp_reread_text(fd, text, sizeof(text)))
        return false;
    /* The name may itself hold brackets and spaces. */
    const char *name = strchr(text, '(');
    char *name_end = strrchr(text, ')');
    if (!name || !name_end || name_end < name || name_end[1] != ' ' || !name_end[2])
        return false;
    *name_end = '\0';
    wisp_copy_text(status->name, sizeof(status->name), name + 1);

    uint64_t tick = WISP_NS_PER_SECOND / (uint64_t)sysconf(_SC_CLK_TCK);
    struct stat_cursor cursor = {name_end + 2, STAT_STATE};
    status->state = *cursor.next;
    status->parent_pid = (uint32_t)stat_field(&cursor, STAT_PARENT);
    status->is_kernel_thread = stat_field(&cursor, STAT_FLAGS) & KERNEL_THREAD_FLAG;
    status->page_faults = stat_field(&cursor, STAT_MINOR_FAULTS);
    status->page_faults += stat_field(&cursor, STAT_MAJOR_FAULTS);
    status->user_time = stat_field(&cursor, STAT_USER_TIME) * tick;
    status->system_time = stat_field(&cursor, STAT_SYSTEM_TIME) * tick;
    status->thread_count = (unsigned)stat_field(&cursor, STAT_THREADS);
    status->blocked_signals = (uint32_t)stat_field(&cursor, STAT_BLOCKED);
    status->caught_signals = (uint32_t)stat_field(&cursor, STAT_CAUGHT);
    status->cpu = (uint32_t)stat_field(&cursor, STAT_CPU);
    status->realtime_priority = (unsigned)stat_field(&cursor, STAT_REALTIME_PRIORITY);
    return true;
}

bool wisp_read_task_status(uint32_t pid, uint32_t tid, struct wisp_task_status *status)
{
    WISP_SCOPED_FD fd = wisp_open_task_file(pid, tid, "stat");
    return wisp_reread_task_status(fd, status);
}

bool wisp_read_status_field(uint32_t tid, const char *name, char *value, size_t size)
{
    char text[STATUS_SIZE];
    char label[PROC_PATH_SIZE];
    snprintf(label, sizeof(label), "\n%s:", name);
    char *line = wisp_read_task_text(tid, tid, "status", text, sizeof(text)) ? strstr(text, label) : NULL;
    if (!line)
        return false;
    line += strlen(label);
    line[strcspn(line, "\n")] = '\0';
    wisp_copy_text(value, size, line + strspn(line, " \t"));
    return true;
}

long wisp_read_status_number(uint32_t pid, const char *name)
{
    char value[STATUS_VALUE_SIZE];
    return wisp_read_status_field(pid, name, value, sizeof(value)) ? strtol(value, NULL, 10) : -1;
}

uint64_t wisp_read_status_mask(uint32_t tid, const char *name)
{
    enum {
        DIGITS = 16 /* MIPS has twice as many */
    };
    char value[STATUS_VALUE_SIZE];
    if (!wisp_read_status_field(tid, name, value, sizeof(value)))
        return 0;
    size_t length = strlen(value);
    return strtoull(value + (length > DIGITS ? length - DIGITS : 0), NULL, 16);
}

bool wisp_is_in_container(void)
{
    struct stat status;
    return stat("/proc/self/ns/pid", &status) == 0 && status.st_ino != FIRST_PID_NAMESPACE;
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

uint64_t wisp_process_cpu_time(uint32_t pid)
{
    clockid_t clock = 0;
    return clock_getcpuclockid((pid_t)pid, &clock) == 0 ? wisp_clock_ns(clock) : 0;
}

/* The file says "running", or ends with the two addresses. */
bool wisp_read_sleep(uint32_t pid, uint32_t tid, struct wisp_sleep *sleep)
{
    char text[STAT_SIZE];
    WISP_SCOPED_FD fd = wisp_open_task_file(pid, tid, "syscall");
    if (fd < 0 || !wisp_reread_text(fd, text, sizeof(text)))
        return false;
    *sleep = (struct wisp_sleep){0};
    for (const char *space = strchr(text, ' '); space; space = strchr(space + 1, ' '))
        *sleep = (struct wisp_sleep){true, sleep->pc, strtoull(space, NULL, 16)};
    return true;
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

static ssize_t read_memory_file(uint32_t pid, uint32_t tid, uint64_t address, void *bytes, size_t size)
{
    WISP_SCOPED_FD fd = wisp_open_task_file(pid, tid, "mem");
    return fd < 0 ? -1 : pread(fd, bytes, size, (off_t)address);
}

/* Before Linux 3.2 the file reads only for a thread that the caller is, or holds in a ptrace stop. */
static ssize_t read_through_any_thread(uint32_t pid, uint64_t address, void *bytes, size_t size)
{
    ssize_t count = read_memory_file(pid, pid, address, bytes, size);
    struct wisp_ids tids = {0};
    if (count < 0 && errno == ESRCH)
        wisp_list_threads(pid, &tids);
    for (size_t i = 0; i < tids.count && count < 0; i++)
        count = read_memory_file(pid, tids.items[i], address, bytes, size);
    WISP_FREE_VECTOR(&tids);
    return count;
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
    /* A seccomp filter may give either. */
    if (count < 0 && (errno == ENOSYS || errno == EPERM))
        count = read_through_any_thread(pid, address, bytes, size);
    return count < 0 ? 0 : (size_t)count;
}
