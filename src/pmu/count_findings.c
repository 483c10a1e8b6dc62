#include "pmu/count_findings.h"

#include <string.h>

#include "base/text.h"
#include "pmu/gating.h"
#include "pmu/machine.h"
#include "pmu/trial.h"

#define WHY_GATED "the SoC holds NIDEN and DBGEN low, or the debug clock is off, or the CPU is emulated"
#define FEWER_EVENTS "ask for fewer events at once, stop other profilers, or run: sudo sysctl kernel.nmi_watchdog=0"

/* A fix of NULL is the one for this board's gated counters. */
static const struct {
    enum wisp_finding_id id;
    const char *message, *estimate, *fix;
} doubts[WISP_DOUBT_COUNT] = {
    [WISP_DOUBT_MULTIPLEXED] = {WISP_COUNTER_BUSY, "there are more events than free counters, so they took turns",
                                "scaled up from part of the time", FEWER_EVENTS},
    [WISP_DOUBT_SOME_CORES_LACK_IT] = {WISP_EVENT_UNSUPPORTED, "only some of the CPUs can count the event",
                                       "of those CPUs alone", "keep the work on those CPUs, with taskset"},
    [WISP_DOUBT_SOME_CPUS_DEAD] = {WISP_COUNTERS_GATED, "on some CPUs the counters stay at 0: " WHY_GATED,
                                   "too low, by what ran on those CPUs", NULL},
    [WISP_DOUBT_HOTPLUG] = {WISP_COUNTER_BUSY, "a CPU came online, and was counted only from up to 0.5 s later",
                            "a little too low", "keep all CPUs online while counting"},
    [WISP_DOUBT_OTHER_THREADS] = {WISP_COUNTER_BUSY,
                                  "the registers count a whole CPU, which this thread lacked for over 1% of the time",
                                  "too high, by what others did meanwhile",
                                  "count a region that does not sleep, on an idle CPU or with chrt --fifo 1"},
    [WISP_DOUBT_WRAPS] = {WISP_COUNTER_BUSY, "a 32-bit counter wrapped while nothing could read it for seconds",
                          "too low if it wrapped twice",
                          "call wisp_counters_value once a second in a real-time thread"},
    [WISP_DOUBT_NO_TURN] = {WISP_COUNTER_BUSY, "other events had the counters all the time", NULL, FEWER_EVENTS},
    [WISP_DOUBT_NOT_ON_CORE] = {WISP_EVENT_UNSUPPORTED, "the work ran only on CPUs that cannot count the event", NULL,
                                "move the work with taskset; `wisprof events` shows which cores have it"},
    [WISP_DOUBT_DISTURBED] = {WISP_COUNTER_BUSY, "the counters were closed, reset or taken during the region", NULL,
                              "stop other users of the PMU, keep the CPU online and out of deep sleep, and stop the "
                              "handle in the thread that started it"},
    [WISP_DOUBT_CYCLES_DEAD] = {WISP_COUNTERS_GATED,
                                "the cycle counter is gated, and stays at 0: the PMU's clock or power is off, or the "
                                "CPU is emulated",
                                NULL, NULL},
    [WISP_DOUBT_EVENTS_DEAD] = {WISP_COUNTERS_GATED,
                                "the event counters are gated, and stay at 0 even for "
                                "instructions: " WHY_GATED,
                                NULL, NULL},
    [WISP_DOUBT_NO_WITNESS] = {WISP_COUNTERS_GATED,
                               "the counter reads 0, and neither instructions nor branches can be counted to check "
                               "that, so it may be gated: " WHY_GATED,
                               NULL, NULL},
    [WISP_DOUBT_NO_BRANCHES] = {WISP_COUNTERS_GATED,
                                "the counter saw no branch in code that ran, so another event's 0 may be false too",
                                NULL, "use real hardware: an emulator counts few events"},
    [WISP_DOUBT_GARBAGE] =
        {WISP_COUNTERS_GATED,
         "the counters read nonsense: more than any CPU could count, or 0 for known work and then more", NULL,
         "use real hardware, and a kernel whose PMU driver is the one for this core"},
};

enum wisp_finding_id wisp_doubt_id(enum wisp_doubt doubt)
{
    return doubts[doubt].id;
}

void wisp_say_uncounted(struct wisp_finding *finding, const char *names)
{
    wisp_finding_set_consequence(finding, "there is no count of %s", names);
}

void wisp_explain_doubt(enum wisp_doubt doubt, const char *names, struct wisp_finding *finding)
{
    if (doubts[doubt].fix) {
        wisp_finding_init(finding, doubts[doubt].id, "%s", doubts[doubt].message);
        wisp_finding_set_fix(finding, "%s", doubts[doubt].fix);
    } else {
        wisp_gating_explain(names, doubt != WISP_DOUBT_CYCLES_DEAD, finding);
        wisp_copy_text(finding->message, sizeof(finding->message), doubts[doubt].message);
    }
    if (wisp_doubt_leaves_value(doubt))
        wisp_finding_set_consequence(finding, "the count of %s is %s", names, doubts[doubt].estimate);
    else
        wisp_say_uncounted(finding, names);
}

bool wisp_explain_bad_name(const struct wisp_error *error, struct wisp_finding *finding)
{
    bool is_unknown = !*error->finding.id;
    if (strstr(error->finding.message, "tracefs") && !is_unknown) {
        *finding = error->finding;
        return false;
    }
    wisp_finding_init(finding, WISP_EVENT_UNSUPPORTED, "%s", error->finding.message);
    wisp_finding_set_fix(finding, "choose from the events that this lists: wisprof events");
    return is_unknown;
}

static void ask_for_kernel(struct wisp_finding *finding, const struct wisp_perf_access *access, const char *need)
{
    struct wisp_finding hidden;
    wisp_perf_explain_hidden_kernel(access, &hidden);
    wisp_finding_init(finding, WISP_NOT_PERMITTED, "%s, and %s", hidden.message, need);
    wisp_finding_set_fix(finding, "%s", hidden.fix);
}

static void explain_exhaustion(int cause, struct wisp_finding *finding)
{
    wisp_finding_init(finding, WISP_COUNTER_BUSY, "no more counters can be opened: %s", strerror(cause));
    wisp_finding_set_fix(finding, "ask for fewer events, or raise ulimit -n");
}

static bool is_exhaustion(int cause)
{
    return cause == EMFILE || cause == ENFILE || cause == ENOMEM;
}

bool wisp_may_count(const struct wisp_event *event, const struct wisp_perf_access *access, struct wisp_finding *why_not)
{
    struct wisp_error error;
    if (is_exhaustion(access->refusal)) {
        explain_exhaustion(access->refusal, why_not);
    } else if (access->refusal) {
        wisp_perf_explain_no_access(access, &error);
        *why_not = error.finding;
    } else if (event->user_only && wisp_event_happens_in_kernel(event)) {
        wisp_finding_init(why_not, WISP_EVENT_UNSUPPORTED, "switches and migrations happen only in the kernel");
        wisp_finding_set_fix(why_not, "drop the :u");
    } else if (!access->may_see_kernel && (event->kernel_only || wisp_event_happens_in_kernel(event))) {
        ask_for_kernel(why_not, access, "some events happen only there");
    } else {
        return true;
    }
    return false;
}

/* 0, or the errno of opening cycles for this thread. */
static int try_cycles(bool with_kernel)
{
    const struct wisp_event cycles = {.type = PERF_TYPE_HARDWARE, .config = PERF_COUNT_HW_CPU_CYCLES};
    struct perf_event_attr attributes = wisp_perf_attributes(&cycles, with_kernel);
    WISP_SCOPED_FD fd = wisp_perf_open(&attributes, WISP_THIS_THREAD, WISP_ANY_CPU);
    return fd < 0 ? errno : 0;
}

static void explain_no_pmu(struct wisp_finding *finding)
{
    struct wisp_machine_facts machine;
    wisp_machine_read("", &machine);
    wisp_finding_init(finding, WISP_NO_PMU, "%s",
                      machine.is_virtual ? "this virtual machine has no hardware counters"
                                         : "the kernel offers no hardware counters");
    if (machine.is_virtual)
        wisp_finding_set_fix(finding, "have the host expose the PMU");
    else
        wisp_finding_set_fix(finding, "give the device tree a pmu node and the kernel CONFIG_HW_PERF_EVENTS=y; "
                                      "`wisprof doctor` says which is missing");
}

/* False if the core's counters are not the cause. */
static bool explain_core(const struct wisp_event *event, const struct wisp_perf_access *access,
                         struct wisp_finding *finding)
{
    int user_refusal = try_cycles(false);
    int refusal = access->may_see_kernel ? try_cycles(true) : user_refusal;
    bool has_pmu = !refusal || wisp_cpu_pmus_here()->count > 0;
    bool lacks_filter = has_pmu && wisp_may_mean_no_filter(user_refusal);
    if (!has_pmu) {
        explain_no_pmu(finding);
    } else if (lacks_filter && !access->may_see_kernel) {
        ask_for_kernel(finding, access, "this core's counters cannot leave it out");
    } else if (lacks_filter && (event->user_only || event->kernel_only)) {
        wisp_finding_init(finding, WISP_EVENT_UNSUPPORTED,
                          "this core's counters cannot tell user code from the kernel");
        wisp_finding_set_fix(finding, "drop the :u or :k");
    } else {
        return false;
    }
    return true;
}

void wisp_explain_refusal(const struct wisp_event *event, const struct wisp_perf_access *access, int cause,
                          struct wisp_finding *finding)
{
    if (is_exhaustion(cause)) {
        explain_exhaustion(cause, finding);
    } else if (cause == EBUSY || cause == ENOSPC) {
        wisp_finding_init(finding, WISP_COUNTER_BUSY, "another program or a driver holds the counters");
        wisp_finding_set_fix(finding, "stop other profilers, OProfile's daemon among them");
    } else if (cause != EACCES && wisp_event_counts_on_cores(event) && explain_core(event, access, finding)) {
        return;
    } else if (cause == EACCES || cause == EPERM) {
        wisp_finding_init(finding, WISP_NOT_PERMITTED, "this user may not count that process or event");
        wisp_finding_set_fix(finding, "run as the process's owner, or as root");
    } else {
        wisp_finding_init(finding, WISP_EVENT_UNSUPPORTED, "the kernel has no such event on this CPU (%s)",
                          strerror(cause));
        wisp_finding_set_fix(finding, wisp_event_counts_on_cores(event) || !wisp_event_needs_pmu(event)
                                          ? "choose from the events that this lists: wisprof events"
                                          : "an event of a cache or a bus needs: wisprof stat -a");
    }
}

bool wisp_count_lacks_kernel(const struct wisp_event *event, const struct wisp_perf_access *access)
{
    return !access->may_see_kernel && !event->user_only && !wisp_event_is_clock(event);
}

void wisp_explain_user_only(const struct wisp_perf_access *access, const char *names, struct wisp_finding *finding)
{
    wisp_perf_explain_hidden_kernel(access, finding);
    wisp_finding_set_consequence(finding, "the count of %s covers user code only", names);
}
