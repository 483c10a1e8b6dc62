#include "pipeline/verdicts.h"

#include "base/text.h"
#include "pmu/open.h"

/* Below this many samples the shares mean little. */
#define FEW_SAMPLES 20
/* A run this long that used less than this share of one CPU was waiting. */
#define SHORTEST_IDLE_RUN (40 * WISP_NS_PER_MS)
#define IDLE_PERCENT 10
#define UNSAMPLED_PERCENT 10
#define STARVED_DELAY (100 * WISP_NS_PER_MS)
#define HIGHEST_PRIORITY 99U

static void explain_loss(const struct wisp_run_facts *facts, struct wisp_finding *finding)
{
    const struct wisp_source_status *source = &facts->source;
    char what[WISP_FINDING_TEXT_SIZE / 4];
    snprintf(what, sizeof(what), "%.26s samples were lost (%.1f%%)", wisp_format_count(facts->tally->lost).text,
             wisp_percent(facts->tally->lost, facts->tally->lost + facts->tally->samples + facts->tally->wait_samples));
    struct wisp_short_text delay = wisp_format_duration(source->longest_delay);
    struct wisp_short_text size = wisp_format_size(source->buffer_size);

    if (facts->rival_priority && facts->rival_priority >= facts->own_priority) {
        wisp_finding_init(finding, WISP_SAMPLES_LOST,
                          "%s: a real-time thread of priority %u starved the recorder for up to %s", what,
                          facts->rival_priority, delay.text);
        wisp_finding_set_fix(finding, "record with --realtime %u, or with a larger --buffer-size than %s",
                             WISP_MIN(facts->rival_priority + 1, HIGHEST_PRIORITY), size.text);
    } else if (source->was_held_up) {
        wisp_finding_init(finding, WISP_SAMPLES_LOST, "%s: unwinding or writing could not keep up", what);
        wisp_finding_set_fix(finding,
                             "record at a lower -F or a higher -c, to faster storage, or with --realtime PRIORITY");
    } else if (source->longest_delay >= STARVED_DELAY) {
        wisp_finding_init(finding, WISP_SAMPLES_LOST,
                          "%s: the recorder got no CPU for up to %s, as when a real-time thread starves it", what,
                          delay.text);
    } else {
        wisp_finding_init(finding, WISP_SAMPLES_LOST, "%s: a buffer of %s filled faster than it was read", what,
                          size.text);
        if (source->buffer_is_limited)
            wisp_finding_set_fix(
                finding, "raise ulimit -l, which limits --buffer-size; or use --realtime PRIORITY or a lower -F");
    }
}

static void explain_overload(const struct wisp_run_facts *facts, struct wisp_finding *finding)
{
    if (facts->source.overload == WISP_OVERLOAD_CPU)
        wisp_finding_init(finding, WISP_THROTTLED, "the recorder took over %d%% of the CPU, so it lowered the rate",
                          WISP_OVERLOADED_CPU_PERCENT);
    else
        wisp_finding_init(finding, WISP_THROTTLED, "the recorder could not keep up, so it lowered the rate");
    wisp_finding_set_consequence(finding,
                                 "while that lasted it took one sample in place of %d; each weighs as much as those, "
                                 "so the shares stay true%s",
                                 WISP_ECONOMY_DIVISOR,
                                 facts->sampling->wall ? "; waits and wakers may lack their stacks" : "");
    wisp_finding_set_fix(finding, "none is needed; for a steady rate, lower -F or use --stacks none");
    wisp_finding_set_subject(finding, "overload");
}

void wisp_judge_losses(const struct wisp_run_facts *facts, struct wisp_findings *findings)
{
    struct wisp_finding finding;
    if (facts->tally->lost > 0) {
        explain_loss(facts, &finding);
        wisp_findings_add(findings, &finding);
    }
    if (facts->source.overload) {
        explain_overload(facts, &finding);
        wisp_findings_add(findings, &finding);
    }
    if (facts->tally->throttled > 0) {
        wisp_finding_init(&finding, WISP_THROTTLED, "the kernel paused sampling %s times, because it came too fast",
                          wisp_format_count(facts->tally->throttled).text);
        wisp_findings_add(findings, &finding);
    }
}

static bool measures_cpu_time(const struct wisp_event *event)
{
    return wisp_event_is_clock(event) || wisp_event_is_cycles(event);
}

/* The kernel drops a process's events when it executes a set-user-id program. */
static bool escaped_by_privilege(const struct wisp_run_facts *facts)
{
    return facts->sampling->target.kind == WISP_TARGET_COMMAND && facts->command_cpu_time > SHORTEST_IDLE_RUN &&
           facts->source.cpu_time < facts->command_cpu_time / 10;
}

static void explain_few_samples(const struct wisp_run_facts *facts, const struct wisp_event *event, uint64_t samples,
                                struct wisp_finding *finding)
{
    struct wisp_short_text used = wisp_format_duration(facts->source.cpu_time);
    struct wisp_short_text duration = wisp_format_duration(facts->duration);
    bool whole_system = facts->sampling->target.kind == WISP_TARGET_SYSTEM;
    bool waited =
        facts->duration >= SHORTEST_IDLE_RUN && wisp_percent(facts->source.cpu_time, facts->duration) < IDLE_PERCENT;

    if (facts->was_paused) {
        wisp_finding_init(finding, WISP_TOO_SHORT, "the recording was paused for most or all of the target's work");
        wisp_finding_set_fix(finding, "resume it sooner, with a shorter --delay or with SIGUSR1");
    } else if (wisp_event_is_tracepoint(event) && !facts->sampling->period) {
        wisp_finding_init(finding, WISP_TOO_SHORT, "%s was not hit in %s", event->name, duration.text);
        wisp_finding_set_fix(finding, "record for longer%s",
                             whole_system ? "" : ", or add -a if it is hit outside the target");
    } else if (!measures_cpu_time(event)) {
        wisp_finding_init(finding, WISP_TOO_SHORT, "%s did not occur often enough for one sample in %s", event->name,
                          duration.text);
        wisp_finding_set_fix(finding, "record for longer, or sample each occurrence with -c 1");
    } else if (whole_system) {
        wisp_finding_init(finding, WISP_TOO_SHORT, "the recording lasted only %s", duration.text);
        wisp_finding_set_fix(finding, "record for longer, or sample faster with -F");
    } else if (waited) {
        wisp_finding_init(finding, WISP_IDLE, "the target was mostly waiting: it used %s of CPU time in %s", used.text,
                          duration.text);
    } else {
        wisp_finding_init(finding, WISP_TOO_SHORT, "the target used %s of CPU time, too little for this rate%s",
                          used.text,
                          facts->sampling->may_see_kernel && !event->user_only && !event->kernel_only
                              ? ""
                              : " in the part that is sampled");
    }
    if (samples > 0)
        wisp_finding_set_consequence(finding, "with only %s sample%s, the shares mean little",
                                     wisp_format_count(samples).text, samples == 1 ? "" : "s");
    else if (facts->sampling->event_count > 1)
        wisp_finding_set_consequence(finding, "there are no samples of %s", event->name);
    wisp_finding_set_subject(finding, event->name);
}

/* Compares the clock's samples with the CPU time used. A gap with no known cause is left to the summary's rate. */
static bool explain_gap(const struct wisp_run_facts *facts, const struct wisp_event *clock, size_t source,
                        struct wisp_finding *finding)
{
    const struct wisp_tally *tally = facts->tally;
    uint64_t used = facts->source.cpu_time;
    uint64_t sampled = tally->weight_of[source] + tally->time_in[WISP_STATE_RUNNING];
    uint64_t period = tally->samples_of[source] ? tally->weight_of[source] / tally->samples_of[source]
                                                : wisp_clock_period(facts->sampling);
    if (facts->source.cpu_time_is_rough || facts->was_paused || tally->lost || tally->throttled || clock->user_only ||
        clock->kernel_only || sampled + FEW_SAMPLES * period > used ||
        wisp_percent(used - sampled, used) < UNSAMPLED_PERCENT)
        return false;

    double missing = wisp_percent(used - sampled, used);
    if (facts->sampling->mechanism == WISP_BY_PTRACE) {
        wisp_finding_init(finding, WISP_TOO_SHORT,
                          "threads ran in bursts that were over before ptrace could stop them");
        wisp_finding_set_consequence(finding, "%.0f%% of the CPU time is not in the profile", missing);
        wisp_finding_set_fix(finding, "sample faster with -F, or use a source that the kernel drives");
    } else if (facts->timer_resolution > period) {
        wisp_finding_init(finding, WISP_THROTTLED, "this kernel's timers tick only every %s",
                          wisp_format_duration(facts->timer_resolution).text);
        wisp_finding_set_consequence(finding, "%.0f%% fewer samples were taken than asked for", missing);
        wisp_finding_set_fix(finding, "record for longer, or use a kernel built with CONFIG_HIGH_RES_TIMERS=y");
    } else if (tally->exited_threads * period >= (used - sampled) / 2) {
        wisp_finding_init(finding, WISP_TOO_SHORT, "%s threads ended, each with up to %s that no sample covers",
                          wisp_format_count(tally->exited_threads).text, wisp_format_duration(period).text);
        wisp_finding_set_consequence(finding, "%.0f%% of the CPU time is not in the profile", missing);
        wisp_finding_set_fix(finding, "sample faster with -F, or record the whole system with -a");
    } else if (!facts->sampling->may_see_kernel) {
        wisp_finding_init(finding, WISP_KERNEL_HIDDEN,
                          "kernel.perf_event_paranoid is %ld, which hides time in the kernel", wisp_perf_paranoid());
        wisp_finding_set_consequence(finding, "this profile shows user code only, about %.0f%% of the CPU time",
                                     100 - missing);
    } else {
        return false;
    }
    return true;
}

static void judge_event(const struct wisp_run_facts *facts, size_t source, struct wisp_findings *findings)
{
    const struct wisp_event *event = &facts->sampling->events[source - 1];
    uint64_t samples = facts->tally->samples_of[source] + (source == WISP_WALL_SOURCE ? facts->tally->wait_samples : 0);
    struct wisp_finding finding;
    if (samples < (measures_cpu_time(event) ? FEW_SAMPLES : 1)) {
        if (facts->tally->lost > 0)
            return;
        explain_few_samples(facts, event, samples, &finding);
    } else if (!wisp_event_is_clock(event) || !explain_gap(facts, event, source, &finding)) {
        return;
    }
    wisp_findings_add(findings, &finding);
}

static const struct {
    const char *cause, *fix;
} breaks[WISP_ENDING_LIMIT] = {
    [WISP_ENDING_COPY_ENDED] = {"they go on beyond what the kernel could copy, or on another stack",
                                "move big local arrays off the stack, or use --stacks fp on code with frame pointers"},
    [WISP_ENDING_NO_RULE] = {"the code there has neither unwind tables nor frame pointers",
                             "build it with -fasynchronous-unwind-tables or -fno-omit-frame-pointer"},
    [WISP_ENDING_BAD_FRAME] = {"what the stack holds there is no return address, as on a coroutine's own stack",
                               "check that code's unwind tables; coroutines have no caller to find"},
    [WISP_ENDING_TOO_DEEP] = {"they are more than 8,192 calls deep", "look for runaway recursion"},
    [WISP_ENDING_NO_STACK] =
        {"the kernel could not read the stack, as in a process that is ending or growing its stack",
         "none is needed; the innermost frames are right"},
    [WISP_ENDING_WALK_ENDED] = {"the kernel's walk needs a frame pointer in every function",
                                "leave out --stacks fp, or build everything with -fno-omit-frame-pointer"},
    [WISP_ENDING_NO_IMAGE] = {"its file could not be read", "keep the file in place and readable while recording"},
    [WISP_ENDING_NO_UNWINDER] = {"wisprof has no unwinder for that architecture",
                                 "build with -fno-omit-frame-pointer, and record with --stacks fp"},
};

static void judge_stacks(const struct wisp_run_facts *facts, struct wisp_findings *findings)
{
    const struct wisp_tally *tally = facts->tally;
    uint64_t broken =
        tally->samples - tally->endings[WISP_ENDING_WHOLE] - tally->endings[WISP_ENDING_FLAT] - tally->joined;
    if (tally->samples < FEW_SAMPLES || wisp_percent(broken, tally->samples) < WISP_BROKEN_STACKS_PERCENT)
        return;
    enum wisp_ending commonest = WISP_ENDING_COPY_ENDED;
    uint64_t most = tally->endings[commonest] - WISP_MIN(tally->joined, tally->endings[commonest]);
    for (unsigned ending = commonest + 1; breaks[ending].cause; ending++) {
        if (tally->endings[ending] > most) {
            commonest = ending;
            most = tally->endings[ending];
        }
    }
    struct wisp_finding finding;
    double percent = wisp_percent(broken, tally->samples);
    if (tally->lost > 0 && commonest == WISP_ENDING_BAD_FRAME) {
        wisp_finding_init(&finding, WISP_BROKEN_STACKS,
                          "%.0f%% of the stacks end early, in code whose mapping was lost", percent);
        wisp_finding_set_fix(&finding, "cure the loss of samples first");
    } else if (facts->sampling->mechanism == WISP_BY_OPROFILEFS) {
        wisp_finding_init(&finding, WISP_BROKEN_STACKS,
                          "%.0f%% of the stacks end early: the oprofile driver needs a frame pointer in every "
                          "function, and does not walk from the kernel into a program",
                          percent);
        wisp_finding_set_fix(&finding, "for a command or -p, record with --source ptrace; or build everything with "
                                       "-fno-omit-frame-pointer, and on ARM with -marm -mapcs-frame too");
    } else {
        wisp_finding_init(&finding, WISP_BROKEN_STACKS, "%.0f%% of the stacks end early, most of them in %s: %s",
                          percent, *tally->worst_image ? tally->worst_image : "the kernel", breaks[commonest].cause);
        wisp_finding_set_fix(&finding, "%s", breaks[commonest].fix);
    }
    wisp_finding_set_subject(&finding, WISP_BROKEN_SHARE_SUBJECT);
    wisp_findings_add(findings, &finding);
}

static void judge_waits(const struct wisp_run_facts *facts, struct wisp_findings *findings)
{
    const struct wisp_tally *tally = facts->tally;
    struct wisp_finding finding;
    double percent = wisp_percent(tally->blocked_without_stack, tally->time_in[WISP_STATE_BLOCKED]);
    if (tally->wait_samples >= FEW_SAMPLES && percent >= WISP_BROKEN_STACKS_PERCENT && !tally->has_hidden_sleepers) {
        wisp_finding_init(&finding, WISP_BROKEN_STACKS, "%.0f%% of the blocked time has no whole stack%s", percent,
                          facts->sampling->may_see_kernel
                              ? ""
                              : ": /proc shows only two registers of a sleeper, and only while it sleeps");
        if (!facts->sampling->may_see_kernel)
            wisp_finding_set_fix(&finding, "to take the stack at each switch, run wisprof as root on perf_event");
        else if (facts->sampling->stacks == WISP_STACKS_FP)
            wisp_finding_set_fix(&finding, "%s", breaks[WISP_ENDING_WALK_ENDED].fix);
        else if (facts->source.overload || tally->lost)
            wisp_finding_set_fix(
                &finding, "threads switched too often to copy each stack: record fewer of them, or with --stacks fp");
        wisp_finding_set_subject(&finding, WISP_SLEEPERS_SUBJECT);
        wisp_findings_add(findings, &finding);
    }
    if (facts->trigger_thread && !tally->saw_trigger_thread && !tally->triggers) {
        wisp_finding_init(&finding, WISP_NO_MATCH, "no thread of the target that ran is called '%s'",
                          facts->trigger_thread);
        wisp_finding_set_consequence(&finding, "no wait could trigger the flight recorder");
        wisp_finding_set_fix(&finding, "give --trigger-thread a name from: wisprof report --by thread");
        wisp_findings_add(findings, &finding);
    }
}

void wisp_judge_run(const struct wisp_run_facts *facts, struct wisp_findings *findings)
{
    wisp_judge_losses(facts, findings);
    if (escaped_by_privilege(facts)) {
        struct wisp_finding finding;
        wisp_finding_init(&finding, WISP_NOT_PERMITTED,
                          "the kernel stops profiling a program that gains privileges, such as sudo");
        wisp_finding_set_consequence(&finding, "most of the %s of CPU time is not in the profile",
                                     wisp_format_duration(facts->command_cpu_time).text);
        wisp_finding_set_fix(&finding, "run wisprof itself with those privileges: sudo wisprof record -- COMMAND");
        wisp_findings_add(findings, &finding);
    } else {
        for (size_t source = 1; source <= facts->sampling->event_count; source++)
            judge_event(facts, source, findings);
    }
    judge_stacks(facts, findings);
    judge_waits(facts, findings);
}
