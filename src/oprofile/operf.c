/* `operf`: records a command, a process or the whole system into a session. */
#include <getopt.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/text.h"
#include "image/kernel.h"
#include "oprofile/collector.h"
#include "oprofile/commands.h"
#include "oprofile/events.h"
#include "oprofile/safe_folder.h"
#include "oprofile/session_dir.h"
#include "target/supervise.h"

#define TICK (100 * WISP_NS_PER_MS)
#define PREVIOUS "previous"
#define LOG_NAME "operf.log"

enum {
    /* Several may start at once in one directory, as under make -j. */
    ROTATION_TRIES = 100
};

static const struct option options[] = {
    {"events", required_argument, NULL, 'e'},
    {"system-wide", no_argument, NULL, 's'},
    {"pid", required_argument, NULL, 'p'},
    {"session-dir", required_argument, NULL, 'd'},
    {"append", no_argument, NULL, 'a'},
    {"callgraph", optional_argument, NULL, 'g'},
    {"separate-thread", no_argument, NULL, 't'},
    {"separate-cpu", no_argument, NULL, 'c'},
    {"vmlinux", required_argument, NULL, 'k'},
    {"lazy-conversion", no_argument, NULL, 'l'},
    {"verbose", required_argument, NULL, 'V'},
    {"version", no_argument, NULL, 'v'},
    {"help", no_argument, NULL, 'h'},
    {"usage", no_argument, NULL, 'u'},
    {0},
};

static const char usage[] = "usage: operf [ options ] [ --system-wide | --pid <pid> | [ command [ args ] ] ]\n"
                            "  -e, --events=NAME:count[:mask[:kernel[:user]]],...  as ophelp lists them\n"
                            "  -g, --callgraph        record whole stacks\n"
                            "  -d, --session-dir=DIR  default: ./oprofile_data\n"
                            "  -a, --append           add to the current session\n"
                            "  -k, --vmlinux=FILE     the kernel's image\n"
                            "  -t, --separate-thread\n"
                            "  -c, --separate-cpu\n"
                            "\nexamples:\n"
                            "  operf -g ./app && opreport -c\n";

struct run {
    struct wisp_collector collector;
    struct wisp_target target;
    char target_text[256];
    char *const *words; /* of the command; NULL if there is none */
    bool appends;
    struct wisp_command command;
    struct wisp_supervisor supervisor;
    int samples;
};

static bool take_target(struct wisp_target *target, int id, struct wisp_error *error)
{
    uint64_t pid = 0;
    if (target->kind != WISP_TARGET_COMMAND)
        return wisp_fail(error, "operf: give only one of --system-wide, --pid and a command");
    target->kind = id == 's' ? WISP_TARGET_SYSTEM : WISP_TARGET_PROCESS;
    if (id == 'p' && wisp_op_parse_number(optarg, INT32_MAX, &pid))
        target->pid = wisp_process_of_thread((uint32_t)pid);
    return id != 'p' || target->pid || wisp_fail(error, "operf: there is no process %s", optarg);
}

static bool take(struct run *run, int id, struct wisp_error *error)
{
    struct wisp_op_settings *settings = &run->collector.settings;
    run->appends = run->appends || id == 'a';
    settings->separate_thread |= id == 't';
    settings->separate_cpu |= id == 'c';
    switch (id) {
    case 'e':
        return wisp_op_add_events(settings, optarg, true, error);
    case 's':
    case 'p':
        return take_target(&run->target, id, error);
    case 'd':
        return wisp_op_absolute_path(optarg, settings->session_dir) || wisp_fail_errno(error, "operf: %s", optarg);
    case 'g':
        settings->callgraph = WISP_MAX_STACK_DEPTH;
        return !optarg || wisp_op_settings_set(settings, "CALLGRAPH", optarg, error);
    case 'k':
        wisp_op_take_vmlinux(settings, optarg);
        return true;
    default:
        return true;
    }
}

static bool become_current(int samples, const char *name)
{
    for (unsigned tries = 0; tries < ROTATION_TRIES; tries++) {
        if (faccessat(samples, WISP_SESSION_CURRENT, F_OK, 0) == 0 && wisp_folder_remove(samples, PREVIOUS))
            renameat(samples, WISP_SESSION_CURRENT, samples, PREVIOUS);
        if (renameat(samples, name, samples, WISP_SESSION_CURRENT) == 0)
            return true;
    }
    return false;
}

/* The earlier sessions move on only once the command runs, so a mistyped one costs none of them. */
static bool start_recording(struct run *run, struct wisp_error *error)
{
    const char *directory = run->collector.settings.session_dir;
    char name[sizeof(".starting-2147483648")] = WISP_SESSION_CURRENT;
    if (!run->appends)
        snprintf(name, sizeof(name), ".starting-%d", (int)getpid());
    run->samples = wisp_session_open_samples(directory, true);
    WISP_SCOPED_FD folder = wisp_folder_enter(run->samples, name, true);
    if (folder < 0)
        return wisp_folder_fail(error, directory);
    wisp_supervisor_hold_signals(&run->supervisor);
    bool has_started = wisp_collector_start(&run->collector, folder, error);
    if (has_started && !run->words)
        printf("operf: Press Ctl-c or 'kill -SIGINT %d' to stop profiling\n", (int)getpid());
    fflush(stdout);
    if (has_started)
        fputs("operf: Profiler started\n", stderr);
    if (has_started && (!run->words || wisp_command_release(&run->command, error)))
        return run->appends || become_current(run->samples, name) || wisp_folder_fail(error, directory);
    if (!run->appends)
        wisp_folder_remove(run->samples, name);
    return false;
}

static bool begin(struct run *run, struct wisp_error *error)
{
    if (run->words && !wisp_command_prepare(&run->command, run->words, false, error))
        return false;
    if (run->target.kind == WISP_TARGET_COMMAND)
        run->target.pid = (uint32_t)run->command.pid;
    wisp_supervisor_init(&run->supervisor, &run->target, run->words ? &run->command : NULL);
    wisp_describe_target(&run->target, run->words, run->target_text, sizeof(run->target_text));
    if (wisp_collector_open(&run->collector, "operf", &run->target, run->target_text, error))
        return start_recording(run, error);
    if (run->target.kind == WISP_TARGET_SYSTEM && wisp_finding_is(&error->finding, WISP_NOT_PERMITTED))
        fputs("To do system-wide profiling, either you must be root or\n"
              "/proc/sys/kernel/perf_event_paranoid must be set to 0 or -1.\n",
              stderr);
    return false;
}

static void write_log(const struct run *run)
{
    const struct wisp_live_result *result = &run->collector.result;
    unlinkat(run->samples, LOG_NAME, 0);
    int fd = wisp_folder_create_file(run->samples, LOG_NAME);
    WISP_SCOPED_STREAM *log = fd >= 0 ? fdopen(fd, "w") : NULL;
    if (!log)
        return;
    fprintf(log, "-- OProfile/operf Statistics --\nNr. samples: %" PRIu64 "\nNr. samples lost: %" PRIu64 "\n",
            result->tally.samples, result->tally.lost);
    wisp_findings_print(log, &result->findings);
}

static int profile(struct run *run)
{
    struct wisp_collector *collector = &run->collector;
    struct wisp_error error;
    if (!begin(run, &error)) {
        wisp_collector_close(collector);
        wisp_command_cancel(&run->command);
        return wisp_op_complain(&error);
    }
    wisp_session_note(run->samples, "they were removed after operf recorded them");
    while (!wisp_supervisor_is_done(&run->supervisor) && !wisp_live_has_failed(collector->live))
        wisp_supervisor_wait(&run->supervisor, TICK);
    wisp_live_stop(collector->live);
    bool command_ended = run->words && wisp_command_has_ended(&run->command);
    if (command_ended)
        wisp_command_reap(&run->command);
    wisp_collector_finish(collector, command_ended ? &run->command : NULL);
    write_log(run);
    wisp_findings_print(stderr, &collector->result.findings);
    wisp_supervisor_finish(&run->supervisor);
    fputs("\nProfiling done.\n", stderr);
    return collector->result.write_failure ? EXIT_FAILURE : EXIT_SUCCESS;
}

int wisp_operf_command(int count, char **arguments)
{
    struct run run = {0};
    struct wisp_op_settings *settings = &run.collector.settings;
    struct wisp_error error;
    run.command.release_fd = run.command.failure_fd = -1;
    settings->separate_lib = settings->separate_kernel = true;
    wisp_copy_text(settings->session_dir, sizeof(settings->session_dir), WISP_OPERF_SESSION_DIR);
    for (int id = 0; (id = getopt_long(count, arguments, "+e:sp:d:agtck:lV:vhu", options, NULL)) != -1;) {
        if (strchr("vhu?", id))
            return wisp_op_help_or_version("operf", id == 'v', usage, true);
        if (!take(&run, id, &error))
            return wisp_op_complain(&error);
    }
    run.words = optind < count ? arguments + optind : NULL;
    if (run.words && run.target.kind == WISP_TARGET_PROCESS) {
        wisp_fail(&error, "operf: --pid takes one process and no command, but '%s' follows it", *run.words);
        return wisp_op_complain(&error);
    }
    if (!run.words && run.target.kind == WISP_TARGET_COMMAND)
        return wisp_op_help_or_version("operf", false, usage, true);
    int status = profile(&run);
    wisp_kernel_free(run.collector.kernel);
    return status;
}
