/*
 * Three processes. The first only forks, waits for a limited time and runs init, so that no fault can stop the boot.
 * Its child holds the recording. That one's child records into a pipe.
 */
#include "cli/boot.h"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "base/text.h"
#include "cli/boot_holder.h"
#include "cli/commands.h"
#include "cli/record.h"

#define INIT_VARIABLE "wisprof_init"
#define OPTIONS_VARIABLE "wisprof_record"
#define DEFAULT_OPTIONS "-a -d 30 -o /var/log/boot.wisp"
#define LONGEST_START_MS 20000

enum {
    READ_END,
    WRITE_END
};

enum {
    MOST_WORDS = 64
};

bool wisp_is_started_as_init(void)
{
    return getpid() == 1 && (getenv(INIT_VARIABLE) || !wisp_is_in_container());
}

/* The real init would take mounts that it found for its own. */
static bool mount_privately(struct wisp_error *error)
{
    if (unshare(CLONE_NEWNS) != 0 || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) != 0)
        return wisp_fail_errno(error, "cannot make a mount namespace");
    mount("none", "/sys", "sysfs", 0, NULL);
    return mount("none", "/proc", "proc", 0, NULL) == 0 || access("/proc/self", F_OK) == 0 ||
           wisp_fail_errno(error, "cannot mount /proc");
}

static bool parse_options(struct wisp_record_options *options)
{
    static char text[4 * WISP_KIB];
    static char *words[MOST_WORDS + 1];
    const char *given = getenv(OPTIONS_VARIABLE);
    snprintf(text, sizeof(text), DEFAULT_OPTIONS " %s", given ? given : "");
    size_t count = 0;
    for (char *rest = text, *word = NULL; count < MOST_WORDS && (word = strsep(&rest, " "));)
        if (*word && (count == 0 || strcmp(word, "-a") != 0))
            words[count++] = word;
    return wisp_parse_record_options(words, options) == WISP_PARSED;
}

static int record_into(int fd, struct wisp_record_options *options)
{
    char path[sizeof("/dev/fd/-2147483648")];
    snprintf(path, sizeof(path), "/dev/fd/%d", fd);
    options->output_path = path;
    options->quiet = true;
    return wisp_record(options);
}

/* `ready_fd` is closed once the recording has begun, or cannot. */
static int record_and_hold(int ready_fd)
{
    static struct wisp_record_options options;
    struct wisp_error error;
    int data[2];
    setsid();
    if (!parse_options(&options))
        return WISP_EXIT_OWN_FAILURE;
    if (options.command || wisp_plan_has_series(&options.long_run.plan)) {
        wisp_fail(&error, OPTIONS_VARIABLE " takes neither a command nor numbered files");
        return wisp_complain(&error, WISP_EXIT_OWN_FAILURE);
    }
    if (!mount_privately(&error))
        return wisp_complain(&error, WISP_EXIT_OWN_FAILURE);
    options.ready_fd = ready_fd;
    pid_t recorder = pipe(data) == 0 ? fork() : -1;
    if (recorder == 0) {
        close(data[READ_END]);
        return record_into(data[WRITE_END], &options);
    }
    close(ready_fd);
    if (recorder < 0) {
        wisp_fail_errno(&error, "cannot start the recorder");
        return wisp_complain(&error, WISP_EXIT_OWN_FAILURE);
    }
    close(data[WRITE_END]);
    return wisp_hold_boot_recording(data[READ_END], options.output_path) ? EXIT_SUCCESS : WISP_EXIT_OWN_FAILURE;
}

static void start_recording(char *name)
{
    int ready[2];
    if (pipe2(ready, O_CLOEXEC) != 0)
        return;
    if (fork() == 0) {
        *name = '@'; /* systemd then spares it when it leaves the initramfs */
        exit(record_and_hold(ready[WRITE_END]));
    }
    close(ready[WRITE_END]);
    poll(&(struct pollfd){.fd = ready[READ_END], .events = POLLIN}, 1, LONGEST_START_MS);
}

static bool is_own_file(const char *path, const struct stat *own)
{
    struct stat status;
    return stat(path, &status) == 0 && status.st_dev == own->st_dev && status.st_ino == own->st_ino;
}

int wisp_boot(char **arguments)
{
    /* As the kernel tries them, after an initramfs's own. */
    char usual[] = "/init /sbin/init /etc/init /bin/init /bin/sh";
    struct stat own = {0};
    stat(arguments[0], &own);
    start_recording(arguments[0]);

    char *chosen = getenv(INIT_VARIABLE);
    unsetenv(INIT_VARIABLE);
    unsetenv(OPTIONS_VARIABLE);
    char *rest = usual;
    for (char *path = chosen ? chosen : strsep(&rest, " "); path; path = strsep(&rest, " ")) {
        struct wisp_error error;
        arguments[0] = path;
        errno = ELOOP;
        if (!is_own_file(path, &own))
            execv(path, arguments);
        wisp_fail_errno(&error, "cannot run %s as init", path);
        if (path == chosen || !rest)
            wisp_finding_print(stderr, &error.finding);
    }
    return WISP_EXIT_CANNOT_RUN;
}
