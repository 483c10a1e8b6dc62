#include "oprofile/control_launch.h"

#include <inttypes.h>
#include <signal.h>
#include <sys/wait.h>

#include "oprofile/event_list.h"
#include "pmu/access.h"
#include "source/oprofilefs_driver.h"

enum {
    MOST_WORDS = 16
};

/* `words` holds each with its NUL. */
static bool run_program(const char *path, char *words, size_t size)
{
    char *arguments[MOST_WORDS] = {0};
    size_t count = 0;
    for (char *word = words; word < words + size && count < MOST_WORDS - 1; word += strlen(word) + 1)
        arguments[count++] = word;
    fflush(NULL);
    signal(SIGCHLD, SIG_DFL);
    pid_t child = fork();
    if (child == 0) {
        execvp(path, arguments);
        perror(path);
        _exit(EXIT_FAILURE);
    }
    int status = 0;
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

static void write_events(FILE *out, const struct wisp_op_settings *settings)
{
    struct wisp_op_cpu cpu = wisp_op_cpu_here();
    fputs("--events=", out);
    for (size_t i = 0; i < settings->event_count; i++) {
        const struct wisp_op_event *event = &settings->events[i];
        struct wisp_op_listed_event listed = {0};
        wisp_op_find_event(&cpu, event->name, &listed);
        fprintf(out, "%s:%" PRIu32 ":%zu:%" PRIu64 ":%" PRIu32 ":%d:%d,", event->name, listed.number, i, event->count,
                event->unit_mask, event->kernel, event->user);
    }
}

static void write_words(FILE *out, const struct wisp_op_settings *settings, const char *verbosity)
{
    fprintf(out,
            "oprofiled%c--session-dir=%s%c--separate-lib=%" PRIu32 "%c--separate-kernel=%" PRIu32
            "%c--separate-thread=%" PRIu32 "%c--separate-cpu=%" PRIu32 "%c",
            0, settings->session_dir, 0, settings->separate_lib, 0, settings->separate_kernel, 0,
            settings->separate_thread, 0, settings->separate_cpu, 0);
    write_events(out, settings);
    if (wisp_op_has_vmlinux(settings))
        fprintf(out, "%c--vmlinux=%s", 0, settings->vmlinux);
    else
        fprintf(out, "%c--no-vmlinux", 0);
    if (*settings->image_filter)
        fprintf(out, "%c--image=%s", 0, settings->image_filter);
    if (verbosity)
        fprintf(out, "%c--verbose=%s", 0, verbosity);
    fprintf(out, "%c--callgraph=%" PRIu32 "%c--paused", 0, settings->callgraph, 0);
}

bool wisp_control_launch(const struct wisp_op_settings *settings, const char *verbosity, struct wisp_error *error)
{
    WISP_SCOPED_MEMORY char *words = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&words, &size);
    if (out)
        write_words(out, settings, verbosity);
    if (!out || fclose(out) != 0)
        return wisp_fail_memory(error);
    if (verbosity) {
        fputs("executing ", stdout);
        for (size_t i = 0; i < size; i++)
            putchar(words[i] ? words[i] : ' ');
        putchar('\n');
    }
    return run_program("/proc/self/exe", words, size) || wisp_fail(error, "Couldn't start oprofiled.");
}

void wisp_control_load_driver(void)
{
    struct wisp_perf_access access;
    struct wisp_finding absence;
    wisp_perf_try_access(true, &access);
    char words[] = "modprobe\0oprofile";
    if (access.refusal && !wisp_oprofile_is_loaded(&absence) && wisp_oprofile_is_installed())
        run_program(words, words, sizeof(words));
}
