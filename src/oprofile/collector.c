#include "oprofile/collector.h"

#include <elf.h>
#include <fcntl.h>
#include <stdarg.h>
#include <sys/statvfs.h>

#include "base/text.h"
#include "image/kernel.h"
#include "oprofile/events.h"
#include "oprofile/safe_folder.h"
#include "oprofile/session_dir.h"

#define KALLSYMS "/proc/kallsyms"
/* With less, a recording would fail at once. */
#define LEAST_FREE_SPACE (32 * WISP_KIB)

static void choose_periods(void *context, struct wisp_sampling *sampling, struct wisp_findings *findings)
{
    struct wisp_collector *collector = context;
    size_t earlier_findings = findings->count;
    wisp_op_choose_periods(&collector->settings, sampling, findings);
    if (collector->has_default_event)
        findings->count = earlier_findings; /* nobody asked for the count that was raised */
}

/* OProfile's filter names the kernel by its file. */
static bool make_filter(struct wisp_collector *collector)
{
    const struct wisp_op_settings *settings = &collector->settings;
    bool has_kernel = strstr(settings->image_filter, "vmlinux") ||
                      (wisp_op_has_vmlinux(settings) && strstr(settings->image_filter, settings->vmlinux));
    return !*settings->image_filter ||
           asprintf(&collector->filter, "%s,%s", settings->image_filter, has_kernel ? WISP_KERNEL_PATH : "") >= 0;
}

bool wisp_collector_open(struct wisp_collector *collector, const char *name, const struct wisp_target *target,
                         const char *target_text, struct wisp_error *error)
{
    struct wisp_op_settings *settings = &collector->settings;
    struct wisp_op_cpu cpu = wisp_op_cpu_here();
    wisp_copy_text(settings->collector, sizeof(settings->collector), name);
    wisp_copy_text(settings->cpu_name, sizeof(settings->cpu_name), cpu.name);
    settings->cpu_mhz = wisp_op_cpu_mhz();
    collector->has_default_event = settings->event_count == 0;
    if (collector->has_default_event)
        settings->events[settings->event_count++] = wisp_op_default_event(&cpu);
    if (!make_filter(collector))
        return wisp_fail_memory(error);

    struct wisp_live_request request = {
        .sampling = {.target = *target,
                     .period = WISP_OP_DEFAULT_COUNT,
                     .stacks = settings->callgraph ? WISP_STACKS_AUTO : WISP_STACKS_NONE},
        .target_text = target_text,
        .sync_interval = WISP_NS_PER_SECOND,
        .applications = {.are_labelled = true, .filter = collector->filter},
        .spare_kernel = &collector->kernel,
        .choose_periods = choose_periods,
        .context = collector,
    };
    if (wisp_op_resolve_events(settings, &request.sampling, error))
        collector->live = wisp_live_open(&request, error);
    /* On a slow board this takes a second, which would otherwise lead the profile. */
    if (collector->live && target->kind == WISP_TARGET_SYSTEM && !collector->kernel)
        collector->kernel = wisp_kernel_load("/proc");
    return collector->live != NULL;
}

static bool note_highest_number(void *context, int folder, const char *name)
{
    (void)folder;
    unsigned long *highest = context;
    unsigned long number = strtoul(name, NULL, 10);
    if (number > *highest && number < INT32_MAX)
        *highest = number;
    return true;
}

static int create_recording(int folder)
{
    struct statvfs space;
    if (fstatvfs(folder, &space) == 0 && space.f_blocks > 0 &&
        (uint64_t)space.f_bfree * space.f_frsize < LEAST_FREE_SPACE) {
        errno = ENOSPC;
        return -1;
    }
    unsigned long number = 0;
    wisp_folder_each(folder, note_highest_number, &number);
    int fd = -1;
    do {
        char name[sizeof("18446744073709551615.wisp")];
        snprintf(name, sizeof(name), "%06lu.wisp", ++number);
        fd = wisp_folder_create_file(folder, name);
    } while (fd < 0 && errno == EEXIST);
    if (fd >= 0)
        fsync(folder);
    return fd;
}

bool wisp_collector_start(struct wisp_collector *collector, int folder, struct wisp_error *error)
{
    collector->fd = folder >= 0 ? create_recording(folder) : -1;
    if (collector->fd < 0)
        return wisp_folder_fail(error, collector->settings.session_dir);
    collector->has_started = true;
    collector->property = wisp_op_settings_format(&collector->settings);
    if (!collector->property)
        return wisp_fail_memory(error);
    wisp_live_set_property(collector->live, WISP_PROPERTY_OPROFILE, collector->property);
    return wisp_live_start(collector->live, collector->fd, error);
}

void wisp_collector_finish(struct wisp_collector *collector, const struct wisp_command *command)
{
    struct wisp_live_result *result = &collector->result;
    wisp_live_stop(collector->live);
    wisp_live_finish(collector->live, command, result);
    if (close(wisp_take_fd(&collector->fd)) != 0 && !result->write_failure)
        result->write_failure = errno;
    wisp_collector_close(collector);
    if (!result->write_failure)
        return;
    struct wisp_finding finding;
    wisp_finding_init(&finding, WISP_WRITE_FAILED, "cannot write to %.300s: %s", collector->settings.session_dir,
                      strerror(result->write_failure));
    wisp_finding_set_fix(&finding, "free some space there, or name another place with --session-dir");
    wisp_findings_add(&result->findings, &finding);
}

void wisp_collector_close(struct wisp_collector *collector)
{
    wisp_live_close(collector->live);
    if (collector->has_started)
        wisp_drop_fd(&collector->fd);
    free(collector->property);
    free(collector->filter);
    collector->live = NULL;
    collector->property = collector->filter = NULL;
    collector->has_started = false;
}

int wisp_session_open_samples(const char *directory, bool may_create)
{
    WISP_SCOPED_FD session = wisp_folder_open(directory, may_create);
    return wisp_folder_enter(session, "samples", may_create);
}

void wisp_session_note(int samples, const char *format, ...)
{
    char line[WISP_FINDING_TEXT_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof(line), format, arguments);
    va_end(arguments);
    if (samples >= 0)
        wisp_folder_write_line(samples, WISP_SESSION_NOTE, line);
}

bool wisp_op_absolute_path(const char *path, char absolute[PATH_MAX])
{
    char here[PATH_MAX] = "";
    if (*path != '/' && !getcwd(here, sizeof(here)))
        return false;
    while (wisp_starts_with(path, "./"))
        path += strlen("./");
    bool needs_slash = *path != '/' && strcmp(here, "/") != 0;
    int length = snprintf(absolute, PATH_MAX, "%s%s%s", here, needs_slash ? "/" : "", path);
    while (length > 1 && length < PATH_MAX && absolute[length - 1] == '/')
        absolute[--length] = '\0';
    errno = ENAMETOOLONG;
    return length < PATH_MAX;
}

void wisp_op_take_vmlinux(struct wisp_op_settings *settings, const char *path)
{
    char real[PATH_MAX];
    char magic[SELFMAG];
    if (strcmp(path, WISP_OP_NONE) == 0 || strcmp(path, KALLSYMS) == 0) {
        wisp_copy_text(real, sizeof(real), path);
    } else {
        WISP_SCOPED_FD fd = realpath(path, real) ? open(real, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
        if (fd < 0 || !wisp_read_at(fd, 0, magic, sizeof(magic)) || memcmp(magic, ELFMAG, SELFMAG) != 0) {
            fprintf(stderr,
                    fd < 0 ? "The specified vmlinux file \"%s\" doesn't exist.\n"
                           : "The specified file %s does not seem to be valid\nMake sure you are using the "
                             "non-compressed image file (e.g. vmlinux not vmlinuz)\n",
                    path);
            fputs("The kernel's functions will be named by " KALLSYMS " instead.\n", stderr);
            wisp_copy_text(real, sizeof(real), KALLSYMS);
        }
    }
    wisp_copy_text(settings->vmlinux, sizeof(settings->vmlinux), real);
}
