#include "source/oprofilefs_driver.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <sched.h>
#include <sys/file.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <sys/utsname.h>

#include "base/cursor.h"
#include "base/text.h"
#include "source/oprofilefs_crew.h"
#include "target/proc.h"

#define USUAL_PLACE "/dev/oprofile"
#define OPROFILEFS_MAGIC 0x6f70726fU
/* Any mount will do as the place for a private one, and wisprof needs this one anyway. */
#define PRIVATE_PLACE "/proc"
#define ANDROID_MODULE "/system/lib/modules/oprofile.ko"
#define UNUSABLE "the oprofile driver cannot be used"
/* What a killed wisprof held comes free within moments. */
#define BUSY_PAUSE (10 * WISP_NS_PER_MS)
#define FIRST_PID_NAMESPACE 0xeffffffcU

enum {
    NUMBER_SIZE = sizeof("18446744073709551615\n"),
    LINE_SIZE = 256,
    FIRST_MAJOR_WITHOUT_DRIVER = 6,
    BUSY_TRIES = 25
};

static const char *const general_files[] = {"buffer_size", "buffer_watershed", "cpu_buffer_size", "backtrace_depth"};
static const char *const counter_files[] = {"enabled", "count", "event", "unit_mask", "kernel", "user"};

static bool has_line_with(const char *path, const char *text)
{
    WISP_SCOPED_STREAM *stream = fopen(path, "re");
    char line[LINE_SIZE];
    while (stream && fgets(line, sizeof(line), stream))
        if (strstr(line, text))
            return true;
    return false;
}

bool wisp_oprofile_is_installed(void)
{
    struct utsname system = {0};
    uname(&system);
    char path[LINE_SIZE];
    snprintf(path, sizeof(path), "/lib/modules/%s/modules.dep", system.release);
    /* A new kernel's list is long, and cannot have it. Android keeps no list. */
    return (strtoul(system.release, NULL, 10) < FIRST_MAJOR_WITHOUT_DRIVER && has_line_with(path, "oprofile.ko")) ||
           access(ANDROID_MODULE, F_OK) == 0;
}

bool wisp_oprofile_is_loaded(struct wisp_finding *finding)
{
    if (has_line_with("/proc/filesystems", "\toprofilefs\n"))
        return true;
    if (wisp_oprofile_is_installed()) {
        wisp_finding_init(finding, WISP_NO_OPROFILEFS, "the oprofile driver is a module that is not loaded");
        wisp_finding_set_fix(finding, "run as root: %s",
                             access(ANDROID_MODULE, F_OK) == 0 ? "insmod " ANDROID_MODULE : "modprobe oprofile");
    } else {
        wisp_finding_init(finding, WISP_NO_OPROFILEFS, "this kernel has no oprofile driver");
    }
    return false;
}

static bool read_file(const struct wisp_oprofile_driver *driver, const char *name, char *text, size_t size)
{
    WISP_SCOPED_FD fd = openat(driver->folder, name, O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? -1 : read(fd, text, size - 1);
    text[WISP_MAX(length, 0)] = '\0';
    text[strcspn(text, "\n")] = '\0';
    return length >= 0;
}

static uint64_t read_number(const struct wisp_oprofile_driver *driver, const char *name)
{
    char text[NUMBER_SIZE];
    read_file(driver, name, text, sizeof(text));
    return strtoull(text, NULL, 10);
}

static bool write_number(const struct wisp_oprofile_driver *driver, const char *name, uint64_t value)
{
    char text[NUMBER_SIZE];
    int length = snprintf(text, sizeof(text), "%" PRIu64, value);
    WISP_SCOPED_FD fd = openat(driver->folder, name, O_WRONLY | O_CLOEXEC);
    return fd >= 0 && write(fd, text, (size_t)length) >= 0;
}

static bool change(const struct wisp_oprofile_driver *driver, const char *name, uint64_t value)
{
    return read_number(driver, name) == value || write_number(driver, name, value);
}

struct private_mount {
    int folder, failure;
};

/* In a thread of its own, which takes its view of the mounts with it. The descriptor keeps the file system. */
static void *mount_privately(void *argument)
{
    struct private_mount *result = argument;
    bool is_mounted = unshare(CLONE_NEWNS) == 0 && mount("none", PRIVATE_PLACE, "none", MS_PRIVATE, NULL) == 0 &&
                      mount("nodev", PRIVATE_PLACE, "oprofilefs", 0, NULL) == 0;
    result->folder = is_mounted ? open(PRIVATE_PLACE, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    result->failure = errno;
    if (is_mounted)
        umount2(PRIVATE_PLACE, MNT_DETACH);
    return NULL;
}

/* -1 with errno. */
static int open_folder(void)
{
    struct statfs system;
    if (statfs(USUAL_PLACE, &system) == 0 && (uint32_t)system.f_type == OPROFILEFS_MAGIC)
        return open(USUAL_PLACE, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct private_mount result;
    pthread_t thread;
    if (!wisp_start_thread(&thread, mount_privately, &result))
        return -1;
    pthread_join(thread, NULL);
    errno = result.failure;
    return result.folder;
}

static uint32_t find_process(const char *name)
{
    struct wisp_ids pids = {0};
    struct wisp_task_status status;
    uint32_t found = 0;
    wisp_list_processes(&pids);
    WISP_FOR_EACH (pid, &pids)
        if (wisp_read_task_status(*pid, *pid, &status) && strcmp(status.name, name) == 0 && status.state != 'Z')
            found = *pid;
    WISP_FREE_VECTOR(&pids);
    return found;
}

static void explain_busy(struct wisp_finding *finding)
{
    uint32_t daemon = find_process("oprofiled");
    if (daemon) {
        wisp_finding_init(finding, WISP_COUNTER_BUSY, "oprofiled (pid %" PRIu32 ") has the oprofile driver", daemon);
        wisp_finding_set_fix(finding, "end it with OProfile's opcontrol --shutdown, or with: kill %" PRIu32, daemon);
    } else {
        wisp_finding_init(finding, WISP_COUNTER_BUSY, "another program has the oprofile driver, or its counters");
        wisp_finding_set_fix(finding, "end the other profiler; the driver serves one at a time");
    }
    wisp_finding_set_consequence(finding, UNUSABLE);
}

static bool fail(struct wisp_error *error, const char *action, const char *fix)
{
    struct wisp_finding *finding = &error->finding;
    if (errno == EBUSY || errno == EWOULDBLOCK) {
        explain_busy(finding);
        return false;
    }
    bool is_denied = errno == EPERM || errno == EACCES;
    wisp_finding_init(finding, is_denied ? WISP_NOT_PERMITTED : WISP_NO_OPROFILEFS, "cannot %s: %s", action,
                      strerror(errno));
    wisp_finding_set_consequence(finding, UNUSABLE);
    wisp_finding_set_fix(finding, "%s", is_denied ? "run wisprof as root, with CAP_SYS_ADMIN" : fix);
    return false;
}

/* Before any setting is touched, since old drivers use a running session's settings as they stand. */
static bool is_free(const struct wisp_oprofile_driver *driver)
{
    for (int tries = 1; flock(driver->folder, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK; tries++) {
        if (tries == BUSY_TRIES)
            return false;
        wisp_crew_sleep(BUSY_PAUSE);
    }
    WISP_SCOPED_FD buffer = openat(driver->folder, "buffer", O_RDONLY | O_CLOEXEC);
    return buffer >= 0 || (errno != EBUSY && errno != EPERM && errno != EACCES);
}

static bool sees_true_pids(struct wisp_error *error)
{
    struct stat own;
    if (stat("/proc/self/ns/pid", &own) != 0 || own.st_ino == FIRST_PID_NAMESPACE)
        return true;
    wisp_finding_init(&error->finding, WISP_NOT_PERMITTED,
                      "the oprofile driver numbers processes as the host does, not as this container does");
    wisp_finding_set_consequence(&error->finding, UNUSABLE);
    wisp_finding_set_fix(&error->finding, "run wisprof outside the container");
    return false;
}

static bool note_setting(struct wisp_oprofile_driver *driver, const char *name)
{
    struct wisp_oprofile_setting found = {.value = read_number(driver, name)};
    wisp_copy_text(found.name, sizeof(found.name), name);
    return WISP_PUSH(&driver->found, found);
}

static bool note_settings(struct wisp_oprofile_driver *driver)
{
    bool has_memory = true;
    for (size_t i = 0; i < WISP_COUNT_OF(general_files); i++)
        has_memory = has_memory && note_setting(driver, general_files[i]);
    for (unsigned number = 0; number < driver->counter_count; number++) {
        for (size_t i = 0; i < WISP_COUNT_OF(counter_files); i++) {
            char name[WISP_OPROFILE_FILE_NAME_SIZE];
            snprintf(name, sizeof(name), "%u/%s", number, counter_files[i]);
            has_memory = has_memory && note_setting(driver, name);
        }
    }
    return has_memory;
}

static void restore_settings(const void *context)
{
    const struct wisp_oprofile_driver *driver = context;
    WISP_FOR_EACH (setting, &driver->found)
        for (int tries = 1; !change(driver, setting->name, setting->value) && errno == EBUSY && tries < BUSY_TRIES;
             tries++)
            wisp_crew_sleep(BUSY_PAUSE);
}

bool wisp_oprofile_open(struct wisp_oprofile_driver *driver, struct wisp_error *error)
{
    *driver = (struct wisp_oprofile_driver){.folder = -1, .buffer = -1};
    if (!wisp_oprofile_is_loaded(&error->finding) || !sees_true_pids(error))
        return false;
    driver->folder = open_folder();
    if (driver->folder < 0)
        return fail(error, "mount oprofilefs", "run: mkdir -p " USUAL_PLACE "; mount -t oprofilefs nodev " USUAL_PLACE);
    read_file(driver, "cpu_type", driver->cpu_type, sizeof(driver->cpu_type));
    size_t word_size = (size_t)read_number(driver, "pointer_size");
    driver->word_size = word_size == sizeof(uint32_t) || word_size == sizeof(uint64_t) ? word_size : sizeof(long);
    char name[WISP_OPROFILE_FILE_NAME_SIZE];
    char text[NUMBER_SIZE];
    while (driver->counter_count < WISP_OPROFILE_MAX_COUNTERS && strcmp(driver->cpu_type, "timer") != 0) {
        snprintf(name, sizeof(name), "%u/enabled", driver->counter_count);
        if (!read_file(driver, name, text, sizeof(text)))
            break;
        driver->counter_count++;
    }
    if (!is_free(driver))
        return fail(error, "open the oprofile driver's buffer", WISP_OPROFILE_TIMER_FIX);
    if (!note_settings(driver))
        return wisp_fail_memory(error);
    wisp_keeper_start(&driver->keeper, driver->folder, restore_settings, driver);
    return true;
}

static void end_session(struct wisp_oprofile_driver *driver)
{
    wisp_drop_fd(&driver->buffer);
    free(driver->words);
    driver->words = NULL;
}

void wisp_oprofile_close(struct wisp_oprofile_driver *driver)
{
    end_session(driver);
    restore_settings(driver);
    wisp_keeper_dismiss(&driver->keeper);
    WISP_FREE_VECTOR(&driver->found);
    wisp_drop_fd(&driver->folder);
}

/* Both modes are always on: ARM's drivers cannot leave one out. */
static bool set_counter(const struct wisp_oprofile_driver *driver, const struct wisp_oprofile_settings *settings,
                        unsigned number)
{
    const struct wisp_oprofile_counter *counter = &settings->counters[number];
    uint64_t unit_mask = settings->splits_unit_mask ? counter->code >> CHAR_BIT & UINT8_MAX : 0;
    uint64_t event = settings->splits_unit_mask ? counter->code & UINT8_MAX : counter->code;
    const uint64_t values[] = {counter->count > 0, counter->count, event, unit_mask, 1, 1};
    for (size_t i = 0; i < (counter->count ? WISP_COUNT_OF(counter_files) : 1); i++) {
        char name[WISP_OPROFILE_FILE_NAME_SIZE];
        snprintf(name, sizeof(name), "%u/%s", number, counter_files[i]);
        if (!change(driver, name, values[i]) && errno != ENOENT)
            return false;
    }
    return true;
}

bool wisp_oprofile_set_up(struct wisp_oprofile_driver *driver, const struct wisp_oprofile_settings *settings,
                          struct wisp_error *error)
{
    end_session(driver);
    bool is_set = change(driver, "buffer_size", settings->buffer_words) &&
                  change(driver, "buffer_watershed", settings->buffer_words / 4) &&
                  change(driver, "cpu_buffer_size", settings->cpu_entries);
    for (unsigned number = 0; is_set && number < driver->counter_count; number++)
        is_set = set_counter(driver, settings, number);
    if (!is_set)
        return fail(error, "write the oprofile driver's settings", "mount oprofilefs writable");
    change(driver, "backtrace_depth", settings->depth); /* some architectures have no call chains, and refuse */

    /* The driver takes no read of any other size. */
    driver->read_size = settings->buffer_words * driver->word_size;
    driver->words = malloc(driver->read_size);
    if (!driver->words)
        return wisp_fail_memory(error);
    driver->buffer = openat(driver->folder, "buffer", O_RDONLY | O_CLOEXEC);
    return driver->buffer >= 0 ||
           fail(error, "open the oprofile driver's buffer",
                errno == ENOMEM ? "record with a smaller --buffer-size" : WISP_OPROFILE_TIMER_FIX);
}

bool wisp_oprofile_enable(const struct wisp_oprofile_driver *driver, struct wisp_error *error)
{
    if (write_number(driver, "enable", 1))
        return true;
    /* The buffer is ours, so this is about the counters' interrupt. */
    wisp_finding_init(&error->finding, errno == EBUSY ? WISP_COUNTER_BUSY : WISP_PMU_NO_INTERRUPT,
                      "the oprofile driver cannot start: %s", strerror(errno));
    wisp_finding_set_consequence(&error->finding, UNUSABLE);
    wisp_finding_set_fix(&error->finding, WISP_OPROFILE_TIMER_FIX);
    return false;
}

void wisp_oprofile_disable(const struct wisp_oprofile_driver *driver)
{
    write_number(driver, "enable", 0);
}

/* The driver flushes before any munmap of a file's code, even one of no length, which then fails. */
void wisp_oprofile_flush_this_cpu(void)
{
    syscall(SYS_munmap, wisp_oprofile_flush_this_cpu, 0L);
}

struct wisp_bytes wisp_oprofile_read(struct wisp_oprofile_driver *driver)
{
    /* Without the dump the read would block, whatever poll and O_NONBLOCK say. */
    bool is_ready = driver->buffer >= 0 && write_number(driver, "dump", 1);
    ssize_t size = is_ready ? read(driver->buffer, driver->words, driver->read_size) : 0;
    return (struct wisp_bytes){driver->words, size > 0 ? (size_t)size : 0};
}

bool wisp_oprofile_look_up(uint64_t cookie, char *path, size_t size)
{
    /* A 32-bit program passes the cookie in two registers, in the order that its halves have in memory. */
    unsigned long words[2] = {0};
    memcpy(words, &cookie, sizeof(cookie));
    long length = sizeof(long) == sizeof(cookie) ? syscall(SYS_lookup_dcookie, words[0], path, size - 1)
                                                 : syscall(SYS_lookup_dcookie, words[0], words[1], path, size - 1);
    path[WISP_MAX(length, 0)] = '\0';
    return path[0] != '\0';
}

uint64_t wisp_oprofile_statistic(const struct wisp_oprofile_driver *driver, const char *name)
{
    char path[WISP_OPROFILE_FILE_NAME_SIZE];
    snprintf(path, sizeof(path), "stats/%s", name);
    return read_number(driver, path);
}

uint64_t wisp_oprofile_cpu_statistic(const struct wisp_oprofile_driver *driver, unsigned cpu, const char *name)
{
    char path[WISP_OPROFILE_FILE_NAME_SIZE];
    snprintf(path, sizeof(path), "stats/cpu%u/%s", cpu, name);
    return read_number(driver, path);
}
