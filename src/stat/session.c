#include "stat/session.h"

#include <sys/resource.h>

#include "base/text_file.h"
#include "stat/tracker.h"
#include "target/supervise.h"

/* Those whose handling the supervisor changes. */
static const int changed_signals[] = {SIGCHLD, SIGPIPE, SIGXFSZ, SIGTTOU};

/* What wisprof was started with, and so must each run of the command be. */
struct inheritance {
    sigset_t mask;
    struct sigaction actions[WISP_COUNT_OF(changed_signals)];
    struct rlimit files;
};

struct session {
    struct wisp_stat_options *options;
    struct inheritance inheritance;
    struct wisp_printer printer;
    struct wisp_table totals;
    struct wisp_findings findings;
    struct wisp_error error;
    bool has_failed, is_interrupted;
    int exit_status;
};

struct run {
    struct wisp_command command;
    struct wisp_supervisor supervisor;
    struct wisp_meter meter;
    struct wisp_tracker tracker;
    struct wisp_sheet sheet; /* at the end of the last interval */
    uint64_t start, last_interval_end;
};

static void note_inheritance(struct inheritance *inheritance)
{
    sigprocmask(SIG_BLOCK, NULL, &inheritance->mask);
    for (size_t i = 0; i < WISP_COUNT_OF(changed_signals); i++)
        sigaction(changed_signals[i], NULL, &inheritance->actions[i]);
    getrlimit(RLIMIT_NOFILE, &inheritance->files);
}

static void restore_inheritance(const struct inheritance *inheritance)
{
    for (size_t i = 0; i < WISP_COUNT_OF(changed_signals); i++)
        sigaction(changed_signals[i], &inheritance->actions[i], NULL);
    sigprocmask(SIG_SETMASK, &inheritance->mask, NULL);
    setrlimit(RLIMIT_NOFILE, &inheritance->files);
}

static void prove_counters(struct wisp_stat_context *context)
{
    bool needs_proof = false;
    for (size_t i = 0; i < context->request.event_count; i++)
        needs_proof |= !*context->refusals[i].id && wisp_event_counts_on_cores(&context->request.events[i]);
    struct wisp_cpu_set online;
    wisp_cpu_set_online(&online);
    if (needs_proof && !context->access.refusal)
        wisp_prove_on_cpus(context->access.may_see_kernel, &online, &context->proofs);
}

static bool prepare(struct session *session, struct run *run)
{
    struct wisp_stat_options *options = session->options;
    struct wisp_stat_context *context = &options->context;
    struct wisp_target *target = &context->request.target;
    restore_inheritance(&session->inheritance);
    bool needs_stdout = session->printer.out == stdout && !options->shares_stdout;
    if (options->command && !wisp_command_prepare(&run->command, options->command, needs_stdout, &session->error))
        return false;
    if (target->kind == WISP_TARGET_COMMAND)
        target->pid = (uint32_t)run->command.pid;
    wisp_supervisor_init(&run->supervisor, target, options->command ? &run->command : NULL);
    wisp_supervisor_hold_signals(&run->supervisor);
    wisp_allow_many_files();
    if (session->totals.elapsed.runs == 0) {
        wisp_perf_try_access(target->kind == WISP_TARGET_SYSTEM, &context->access);
        prove_counters(context);
    }
    run->meter = (struct wisp_meter){&context->request, &context->access, context->refusals, {0}, false};
    bool follows_threads = target->kind == WISP_TARGET_COMMAND && context->request.split == WISP_BY_THREAD;
    return wisp_meter_open(&run->meter, &session->error) &&
           (!follows_threads || wisp_tracker_begin(&run->tracker, &run->meter, &session->error));
}

static bool show_interval(struct session *session, struct run *run, uint64_t now)
{
    struct wisp_sheet sheet = {0};
    struct wisp_table table = {.from = run->last_interval_end - run->start, .to = now - run->start};
    bool is_made = wisp_sheet_read(&sheet, &run->meter) &&
                   wisp_table_add(&table, &session->options->context, &sheet, &run->sheet, table.to - table.from);
    if (is_made)
        session->options->format->interval(&session->printer, &table);
    wisp_table_free(&table);
    wisp_sheet_free(&run->sheet);
    run->sheet = sheet;
    run->last_interval_end = now;
    if (fflush(session->printer.out) != 0)
        return wisp_fail_errno(&session->error, "cannot write the counts");
    return is_made || wisp_fail_memory(&session->error);
}

static bool is_done(const struct wisp_stat_request *request, struct wisp_supervisor *supervisor)
{
    WISP_FOR_EACH (id, &request->tasks)
        if (wisp_process_has_ended(supervisor->target.pid))
            supervisor->target.pid = *id;
    return wisp_supervisor_is_done(supervisor);
}

static bool watch(struct session *session, struct run *run)
{
    struct wisp_supervisor *supervisor = &run->supervisor;
    uint64_t interval = session->options->interval;
    uint64_t next_interval = interval ? run->start + interval : WISP_NEVER;
    uint64_t next_round = run->start + WISP_METER_ROUND;
    if (session->options->duration)
        supervisor->deadline = run->start + session->options->duration;
    for (uint64_t now = wisp_now(); !is_done(run->meter.request, supervisor); now = wisp_now()) {
        if (now >= next_round) {
            wisp_meter_tend(&run->meter);
            next_round = wisp_now() + WISP_METER_ROUND;
        }
        if (interval && now >= next_interval) {
            if (!show_interval(session, run, now))
                return false;
            next_interval = now + interval - (now - run->start) % interval;
        }
        uint64_t wake = WISP_MIN(WISP_MIN(next_round, next_interval), supervisor->deadline);
        wisp_supervisor_wait(supervisor, wake > now ? wake - now : 0);
        wisp_tracker_serve(&run->tracker);
    }
    return true;
}

static bool count(struct session *session, struct run *run)
{
    struct wisp_stat_options *options = session->options;
    bool can_count = wisp_meter_counts_any(&run->meter);
    wisp_meter_start(&run->meter);
    run->start = run->last_interval_end = wisp_now();
    if (options->command && !wisp_command_release(&run->command, &session->error)) {
        session->exit_status = run->command.exit_status;
        return false;
    }
    if (!can_count && !options->command) {
        session->exit_status = WISP_EXIT_OWN_FAILURE;
        session->is_interrupted = true;
    } else if (!watch(session, run)) {
        return false;
    }
    uint64_t end = wisp_now();
    wisp_meter_stop(&run->meter);
    if (options->interval && !show_interval(session, run, end))
        return false;
    return (!run->tracker.lacks_memory && wisp_sheet_read(&run->sheet, &run->meter) &&
            wisp_table_add(&session->totals, &options->context, &run->sheet, &(struct wisp_sheet){0},
                           end - run->start)) ||
           wisp_fail_memory(&session->error);
}

static void show_totals(struct session *session)
{
    wisp_stat_findings(&session->options->context, &session->findings);
    if (session->has_failed && *session->error.finding.id)
        wisp_findings_add(&session->findings, &session->error.finding);
    session->options->format->totals(&session->printer, &session->totals, &session->findings);
    if (fflush(session->printer.out) != 0 && !session->has_failed) {
        session->has_failed = !wisp_fail_errno(&session->error, "cannot write the counts");
        session->exit_status = WISP_EXIT_OWN_FAILURE;
    }
    wisp_findings_print(stderr, &session->findings);
    if (session->has_failed && !*session->error.finding.id)
        wisp_finding_print(stderr, &session->error.finding);
}

static void let_command_finish(struct session *session, struct run *run)
{
    bool was_released = run->command.release_fd < 0;
    while (run->command.pid && was_released && !wisp_command_has_ended(&run->command)) {
        wisp_supervisor_wait(&run->supervisor, WISP_NS_PER_SECOND);
        wisp_tracker_serve(&run->tracker);
    }
    wisp_command_cancel(&run->command);
    if (!session->has_failed && run->command.exit_status)
        session->exit_status = run->command.exit_status;
}

/* A signal to wisprof, or one that ended the command, calls off the runs that remain. */
static bool is_last_run(struct session *session, struct run *run)
{
    if (session->has_failed || session->is_interrupted || session->totals.elapsed.runs == session->options->runs)
        return true;
    bool was_told_to_end =
        run->supervisor.deadline != (session->options->duration ? run->start + session->options->duration : WISP_NEVER);
    let_command_finish(session, run);
    wisp_supervisor_wait(&run->supervisor, 0);
    return was_told_to_end || run->supervisor.deadline == 0 || run->command.exit_status > WISP_EXIT_SIGNAL_BASE;
}

/* Returns whether another is to follow. */
static bool run_once(struct session *session)
{
    struct run run = {.command = {.release_fd = -1, .failure_fd = -1}};
    int status_so_far = session->exit_status;
    session->has_failed = !prepare(session, &run) || !count(session, &run);
    if (session->has_failed && session->exit_status == status_so_far)
        session->exit_status = WISP_EXIT_OWN_FAILURE;
    wisp_meter_stop(&run.meter);
    bool is_last = is_last_run(session, &run);
    if (is_last)
        show_totals(session);
    let_command_finish(session, &run);
    wisp_tracker_free(&run.tracker);
    wisp_meter_close(&run.meter);
    wisp_sheet_free(&run.sheet);
    return !is_last;
}

static bool open_output(struct session *session)
{
    const struct wisp_stat_options *options = session->options;
    const char *path = options->output_path;
    FILE *out = !path && options->format == &wisp_stat_text ? stderr : stdout;
    if (path && strcmp(path, "-") != 0)
        out = wisp_create_text_file(path, &session->error);
    session->printer =
        (struct wisp_printer){.out = out, .context = &options->context, .target_text = options->target_text};
    return out;
}

/* A mistyped name costs no run. Scripts still get an object, with the reason. */
static void refuse_names(struct session *session)
{
    session->exit_status = WISP_EXIT_OWN_FAILURE;
    show_totals(session);
}

static int complain(const struct session *session)
{
    wisp_finding_print(stderr, &session->error.finding);
    return WISP_EXIT_OWN_FAILURE;
}

int wisp_stat_run(struct wisp_stat_options *options)
{
    WISP_SCOPED_MEMORY struct session *session = calloc(1, sizeof(*session));
    if (!session)
        return WISP_EXIT_OWN_FAILURE;
    session->options = options;
    if (!open_output(session))
        return complain(session);

    note_inheritance(&session->inheritance);
    if (session->options->has_unknown_name)
        refuse_names(session);
    else
        while (run_once(session))
            continue;
    wisp_table_free(&session->totals);
    FILE *out = session->printer.out;
    if (out != stdout && out != stderr && fclose(out) != 0 && !session->has_failed) {
        wisp_fail_errno(&session->error, "cannot write %s", session->options->output_path);
        return complain(session);
    }
    return session->exit_status;
}
