/* `opcontrol`: keeps the settings, orders the daemon about, and resets and saves sessions. One runs at a time. */
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>

#include "base/text.h"
#include "oprofile/collector.h"
#include "oprofile/commands.h"
#include "oprofile/control_launch.h"
#include "oprofile/control_options.h"
#include "oprofile/control_print.h"
#include "oprofile/daemonrc.h"
#include "oprofile/event_list.h"
#include "oprofile/events.h"
#include "oprofile/safe_folder.h"
#include "oprofile/session_dir.h"

#define STARTING (WISP_CONTROL_START | WISP_CONTROL_START_DAEMON)
/* These work whatever daemonrc holds. */
#define ENDING (WISP_CONTROL_DUMP | WISP_CONTROL_STOP | WISP_CONTROL_SHUTDOWN)

struct control {
    struct wisp_control_call call;
    struct wisp_op_settings settings;
    struct wisp_daemon_reply daemon; /* its latest reply */
    enum wisp_daemon_answer answer;
    bool has_died; /* a daemon left its lock file behind */
    struct wisp_error error;
};

static bool asks(const struct control *control, unsigned actions)
{
    return control->call.actions & actions;
}

static bool is_running(const struct control *control)
{
    return control->answer != WISP_DAEMON_ABSENT;
}

static void say(const struct control *control, const char *line)
{
    if (!control->call.is_android)
        puts(line);
}

static const char *session_dir(const struct control *control)
{
    return control->answer == WISP_DAEMON_REPLIED ? control->daemon.session_dir : control->settings.session_dir;
}

/* A daemon that is gone has nothing left to stop or flush. */
static bool order(struct control *control, enum wisp_order what, bool shows_notices)
{
    control->answer = wisp_daemon_order(what, &control->daemon);
    fflush(stdout);
    if (shows_notices || !control->daemon.is_done)
        fputs(control->daemon.text, stderr);
    if (control->answer == WISP_DAEMON_SILENT)
        return wisp_fail(&control->error, "The daemon does not answer. opcontrol --shutdown ends it.");
    if (what == WISP_ORDER_START)
        return control->daemon.is_done || wisp_fail(&control->error, "Couldn't start oprofiled.");
    return control->daemon.is_done || !is_running(control) ||
           wisp_fail(&control->error, "Unable to complete dump of oprofile data: the daemon is held up");
}

static void remove_stale_lock(struct control *control)
{
    char last[PATH_MAX];
    WISP_SCOPED_FD session = wisp_folder_open(wisp_session_last_dir(last) ? last : session_dir(control), false);
    control->has_died = session >= 0 && unlinkat(session, WISP_SESSION_LOCK, 0) == 0;
    if (control->has_died)
        fputs("Detected stale lock file. Removing.\nThe daemon has died; its samples are kept.\n", stderr);
}

static void find_daemon(struct control *control)
{
    control->answer = wisp_daemon_find(&control->daemon);
    if (!is_running(control))
        remove_stale_lock(control);
}

static bool end_daemon(struct control *control)
{
    if (control->answer == WISP_DAEMON_REPLIED)
        order(control, WISP_ORDER_QUIT, true);
    if (control->answer == WISP_DAEMON_SILENT || !wisp_daemon_await_end()) {
        fputs("Daemon stuck shutting down; killing !\n", stderr);
        if (!wisp_daemon_kill())
            return wisp_fail(&control->error, "The daemon cannot be ended.");
    }
    control->answer = WISP_DAEMON_ABSENT;
    return true;
}

static bool stop(struct control *control)
{
    if (!is_running(control)) {
        if (!control->call.is_android)
            fputs("Daemon not running\n", stderr);
        return true;
    }
    bool has_stopped = order(control, WISP_ORDER_STOP, true);
    if (control->daemon.was_sampling)
        say(control, "Stopping profiling.");
    return has_stopped;
}

static bool shut_down(struct control *control)
{
    if (!is_running(control))
        return true;
    if (control->answer == WISP_DAEMON_REPLIED)
        stop(control);
    say(control, "Killing daemon.");
    return end_daemon(control);
}

static bool dump(struct control *control)
{
    bool has_answered = !control->has_died && order(control, WISP_ORDER_FLUSH, true);
    if (is_running(control))
        return has_answered;
    return control->has_died || control->call.is_android ||
           wisp_fail(&control->error, "Unable to complete dump of oprofile data: is the oprofile daemon running?");
}

static bool remove_if_samples(void *context, int folder, const char *name)
{
    (void)context;
    bool is_samples = wisp_ends_with(name, ".wisp") || wisp_names_include("{root} {kern} stats", name);
    return !is_samples || wisp_folder_remove(folder, name);
}

static bool reset_session(struct control *control, int samples)
{
    WISP_SCOPED_FD current = wisp_folder_enter(samples, WISP_SESSION_CURRENT, false);
    if (current < 0 ? errno != ENOENT : !wisp_folder_each(current, remove_if_samples, NULL))
        return wisp_folder_fail(&control->error, session_dir(control));
    wisp_session_note(samples, "opcontrol --reset deleted them, and sampling has not been started since");
    return true;
}

static bool save_session(struct control *control, int samples)
{
    const char *name = control->call.saved_name;
    struct stat taken;
    if (samples >= 0 && fstatat(samples, name, &taken, AT_SYMLINK_NOFOLLOW) == 0)
        return wisp_fail(&control->error, "session %s/samples/%s already exists", session_dir(control), name);
    if (samples >= 0 && renameat(samples, WISP_SESSION_CURRENT, samples, name) == 0)
        wisp_session_note(samples, "opcontrol --save has moved them; name them as session:%s", name);
    else if (samples < 0 || errno == ENOENT)
        fprintf(stderr, "%s/samples/current doesn't exist: nothing to save\n", session_dir(control));
    else
        return wisp_fail_errno(&control->error, "cannot save the session as %s", name);
    return true;
}

/* Sampling pauses meanwhile, so that every sample so far is on one side of the change. */
static bool change_session(struct control *control, bool (*change)(struct control *control, int samples))
{
    WISP_SCOPED_FD samples = wisp_session_open_samples(session_dir(control), false);
    if (samples < 0 && errno != ENOENT)
        return wisp_folder_fail(&control->error, session_dir(control));
    if (is_running(control) && !order(control, WISP_ORDER_STOP, false))
        return false;
    errno = ENOENT;
    bool is_changed = change(control, samples);
    if (is_running(control) && control->daemon.was_sampling && !order(control, WISP_ORDER_START, false))
        return false;
    if (is_changed && is_running(control))
        say(control, "Signalling daemon... done");
    return is_changed;
}

static bool launch(struct control *control, bool is_quiet)
{
    struct wisp_op_settings *settings = &control->settings;
    if (settings->event_count == 0 && wisp_op_add_events(settings, "default", true, &control->error) && !is_quiet) {
        fputs("Using default event: ", stdout);
        wisp_op_event_print(stdout, &settings->events[0]);
        putchar('\n');
    }
    wisp_control_load_driver();
    if (!wisp_control_resolve_images(settings, true, &control->error) ||
        !wisp_control_launch(settings, is_quiet ? NULL : control->call.verbosity, &control->error))
        return false;
    return order(control, WISP_ORDER_ASK, false);
}

static bool start(struct control *control)
{
    bool is_new = !is_running(control);
    bool is_android = control->call.is_android;
    if (control->call.verbosity && !is_android)
        wisp_control_print_parameters(&control->settings);
    if (is_new && is_android)
        puts("Starting oprofiled...");
    if (is_new && !launch(control, is_android))
        return false;
    if (asks(control, WISP_CONTROL_START) && !order(control, WISP_ORDER_START, true)) {
        if (is_new)
            end_daemon(control);
        return false;
    }
    if (is_new && is_android)
        puts("Ready");
    else if (is_new)
        printf("Using 2.6+ OProfile kernel interface.\n%sUsing log file %s/samples/oprofiled.log\nDaemon started.\n",
               wisp_op_has_vmlinux(&control->settings) ? "Reading module info.\n" : "", session_dir(control));
    if (asks(control, WISP_CONTROL_START))
        say(control, "Profiler running.");
    return true;
}

/* OProfile would go on with the old settings until a shutdown, which is rarely what was meant. */
static bool renew_daemon(struct control *control)
{
    bool was_sampling = control->daemon.is_sampling;
    if (!is_running(control) || asks(control, WISP_CONTROL_SHUTDOWN))
        return true;
    if (!end_daemon(control))
        return false;
    if (asks(control, WISP_CONTROL_START))
        return true;
    if (was_sampling)
        puts("The profiling daemon is currently active, so changes to the configuration\nare used from now on.");
    return launch(control, true) && (!was_sampling || order(control, WISP_ORDER_START, true));
}

/* Android's --setup starts afresh. */
static bool settle(struct control *control, char *const *words, bool *has_changed)
{
    struct wisp_op_settings *settings = &control->settings;
    bool starts_afresh = control->call.is_android && asks(control, WISP_CONTROL_SETUP);
    if (!wisp_daemonrc_load(settings, &control->error) && !starts_afresh && asks(control, ~(unsigned)ENDING))
        return false;
    WISP_SCOPED_MEMORY char *before = wisp_op_settings_format(settings);
    if (starts_afresh)
        wisp_daemonrc_defaults(settings);
    if (!wisp_control_parse(words, &control->call, settings, &control->error))
        return false;
    WISP_SCOPED_MEMORY char *after = wisp_op_settings_format(settings);
    if (!before || !after)
        return wisp_fail_memory(&control->error);
    *has_changed = strcmp(before, after) != 0;
    return !(*has_changed || (asks(control, WISP_CONTROL_SET) && !wisp_daemonrc_exists())) ||
           wisp_daemonrc_store(after, &control->error);
}

static bool set_up_android(struct control *control)
{
    if (control->call.names_events)
        control->call.actions |= WISP_CONTROL_START_DAEMON;
    if (!asks(control, WISP_CONTROL_SETUP))
        return true;
    control->call.actions |= WISP_CONTROL_RESET;
    if (is_running(control))
        puts("Terminating the old daemon...");
    return !is_running(control) || end_daemon(control);
}

static bool show_status(struct control *control)
{
    if (control->answer == WISP_DAEMON_SILENT)
        return wisp_fail(&control->error, "The daemon does not answer. opcontrol --shutdown ends it.");
    (control->call.is_android ? wisp_control_print_android_status : wisp_control_print_status)(
        &control->settings, is_running(control) ? &control->daemon : NULL);
    return true;
}

static bool act(struct control *control, char *const *words)
{
    bool has_changed = false;
    if (wisp_daemon_lock(WISP_CONTROL_LOCK, true) < 0)
        return wisp_fail_errno(&control->error, "cannot create a lock file under /run or /dev");
    if (!settle(control, words, &has_changed))
        return false;
    find_daemon(control);
    if ((control->call.is_android && !set_up_android(control)) || (has_changed && !renew_daemon(control)))
        return false;
    if (asks(control, WISP_CONTROL_SET | WISP_CONTROL_RESET))
        wisp_session_note_last_dir(session_dir(control));
    if (asks(control, WISP_CONTROL_INIT))
        wisp_control_load_driver();

    return (!asks(control, WISP_CONTROL_DUMP) || dump(control)) &&
           (!asks(control, WISP_CONTROL_STOP) || stop(control)) &&
           (!asks(control, WISP_CONTROL_SHUTDOWN) || shut_down(control)) &&
           (!asks(control, WISP_CONTROL_SAVE) || change_session(control, save_session)) &&
           (!asks(control, WISP_CONTROL_RESET) || change_session(control, reset_session)) &&
           (!asks(control, STARTING) || start(control)) &&
           (!asks(control, WISP_CONTROL_STATUS) || show_status(control));
}

static bool act_for_user(struct control *control)
{
    if (control->call.actions == WISP_CONTROL_DUMP)
        return dump(control);
    wisp_fail(&control->error, "Normal users are limited to either '--dump' or '--list-events'.");
    wisp_finding_set_fix(&control->error.finding, "use sudo, or profile one program with operf COMMAND");
    return false;
}

int wisp_opcontrol_command(int count, char **arguments)
{
    struct control control = {0};
    control.call.is_android = wisp_op_is_android();
    bool is_parsed = wisp_control_parse(arguments + 1, &control.call, NULL, &control.error);
    if (count < 2 || asks(&control, WISP_CONTROL_HELP)) {
        fputs(wisp_control_usage, control.call.is_android ? stdout : stderr);
    } else if (asks(&control, WISP_CONTROL_VERSION)) {
        wisp_op_print_version("opcontrol");
    } else if (asks(&control, WISP_CONTROL_LIST)) {
        struct wisp_op_cpu cpu = wisp_op_cpu_here();
        wisp_op_list_events(&cpu, control.call.is_android ? WISP_OP_LIST_ANDROID : WISP_OP_LIST_TEXT);
    } else {
        signal(SIGPIPE, SIG_IGN); /* a reader that leaves must not end it between two steps */
        if (!is_parsed || !(geteuid() == 0 ? act(&control, arguments + 1) : act_for_user(&control)))
            return wisp_op_complain(&control.error);
    }
    return EXIT_SUCCESS;
}
