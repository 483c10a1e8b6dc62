#include "ladder/choose.h"

#include "base/text.h"

enum {
    CPU_LIST_SIZE = 128
};

static bool runs_in_virtual_machine(void)
{
    char text[4 * WISP_KIB];
    return (wisp_read_text("/proc/cpuinfo", text, sizeof(text)) && strstr(text, " hypervisor")) ||
           access("/sys/hypervisor/type", F_OK) == 0;
}

static void explain_no_pmu(struct wisp_finding *finding)
{
    if (!runs_in_virtual_machine()) {
        wisp_finding_init(finding, WISP_NO_PMU, "the kernel offers no hardware counters");
        return;
    }
    wisp_finding_init(finding, WISP_NO_PMU, "this virtual machine has no hardware counters");
    wisp_finding_set_fix(finding, "none is needed for CPU time; for cycles, have the host expose the PMU");
}

/* False if the set is empty. */
static bool blame_cpus(struct wisp_finding *finding, enum wisp_finding_id id, const char *what,
                       const struct wisp_cpu_set *cpus)
{
    unsigned count = wisp_cpu_set_count(cpus);
    char list[CPU_LIST_SIZE];
    if (count == 0)
        return false;
    wisp_cpu_set_format(cpus, list, sizeof(list));
    wisp_finding_init(finding, id, "%s on CPU%s %s", what, count > 1 ? "s" : "", list);
    wisp_finding_set_consequence(finding, "this profile measures CPU time, sampled by the clock");
    finding->cpus = *cpus;
    return true;
}

/* Whether the same event opens when it only counts, which tells a missing interrupt from a refused filter. */
static bool can_count_cycles(bool excludes_kernel)
{
    const struct wisp_event cycles = {.type = PERF_TYPE_HARDWARE, .config = PERF_COUNT_HW_CPU_CYCLES};
    struct perf_event_attr attributes = wisp_perf_attributes(&cycles, !excludes_kernel);
    WISP_SCOPED_FD fd = wisp_perf_open(&attributes, WISP_THIS_THREAD, WISP_ANY_CPU);
    return fd >= 0;
}

static void explain_refusal(const struct wisp_cycle_trial *trial, bool excludes_kernel, struct wisp_finding *finding)
{
    int cause = trial->open_errno;
    if (cause == EBUSY) {
        blame_cpus(finding, WISP_COUNTER_BUSY, "another program holds the counters", &trial->refused);
    } else if (wisp_cpu_set_count(&trial->working) > 0) {
        blame_cpus(finding, WISP_NO_PMU, "the kernel offers no cycle counter", &trial->refused);
    } else if (cause == EOPNOTSUPP && can_count_cycles(excludes_kernel)) {
        blame_cpus(finding, WISP_PMU_NO_INTERRUPT, "the cycle counter has no interrupt", &trial->refused);
    } else if (excludes_kernel && (cause == EPERM || cause == EOPNOTSUPP || cause == EINVAL)) {
        blame_cpus(finding, WISP_EVENT_UNSUPPORTED, "the cycle counter cannot leave out the kernel", &trial->refused);
        wisp_finding_set_fix(finding, "to count cycles on this core, run as root and give no :u");
    } else {
        explain_no_pmu(finding);
    }
}

bool wisp_judge_cycles(const struct wisp_cycle_trial *trial, bool excludes_kernel, struct wisp_finding *finding)
{
    if (wisp_cpu_set_count(&trial->refused) > 0) {
        explain_refusal(trial, excludes_kernel, finding);
        return false;
    }
    return !blame_cpus(finding, WISP_COUNTERS_GATED, "the cycle counter stays at 0", &trial->dead) &&
           !blame_cpus(finding, WISP_PMU_NO_INTERRUPT, "the cycle counter runs but never interrupts", &trial->silent) &&
           !blame_cpus(finding, WISP_COUNTER_BUSY, "others hold the cycle counter", &trial->busy);
}

static bool cycles_work(const struct wisp_event *cycles, bool may_see_kernel, struct wisp_finding *finding)
{
    struct wisp_cycle_trial trial;
    wisp_try_cycles(cycles, may_see_kernel, &trial);
    return wisp_judge_cycles(&trial, cycles->user_only || !may_see_kernel, finding);
}

static bool refuse(const struct wisp_finding *cause, const struct wisp_event *event, struct wisp_error *error)
{
    error->finding = *cause;
    wisp_finding_set_consequence(&error->finding, "%s cannot be sampled, and nothing was recorded", event->name);
    return false;
}

static bool settle_cycles(struct wisp_event *event, bool may_stand_in, bool may_see_kernel,
                          struct wisp_findings *findings, struct wisp_error *error)
{
    struct wisp_finding finding;
    if (cycles_work(event, may_see_kernel, &finding))
        return true;
    if (!may_stand_in)
        return refuse(&finding, event, error);
    wisp_findings_add(findings, &finding);
    *event = wisp_event_clock_like(event);
    return true;
}

/* Other counters overflow through the same interrupt as the cycle counter, so its trial speaks for them too. */
static bool check_counter_event(const struct wisp_event *event, bool may_see_kernel, struct wisp_error *error)
{
    const struct wisp_event cycles = {.type = PERF_TYPE_HARDWARE, .config = PERF_COUNT_HW_CPU_CYCLES};
    struct wisp_finding finding;
    if (cycles_work(&cycles, may_see_kernel, &finding) || wisp_finding_is(&finding, WISP_COUNTER_BUSY))
        return true;
    if (wisp_finding_is(&finding, WISP_NO_PMU)) {
        char message[WISP_FINDING_TEXT_SIZE];
        wisp_copy_text(message, sizeof(message), finding.message);
        wisp_finding_init(&finding, WISP_EVENT_UNSUPPORTED, "%s", message);
    }
    return refuse(&finding, event, error);
}

static bool check_modes(const struct wisp_event *event, bool may_see_kernel, struct wisp_error *error)
{
    if (may_see_kernel || !(event->kernel_only || wisp_event_happens_in_kernel(event)))
        return true;
    wisp_finding_init(&error->finding, WISP_NOT_PERMITTED,
                      "%s happens in the kernel, which kernel.perf_event_paranoid=%ld hides from this user",
                      event->name, wisp_perf_paranoid());
    wisp_finding_set_fix(&error->finding, "run wisprof with sudo, or run: sudo sysctl kernel.perf_event_paranoid=1");
    return false;
}

static bool is_forced(const struct wisp_wishes *wishes, const char *source)
{
    return wishes->source && strcmp(wishes->source, source) == 0;
}

static bool settle_event(struct wisp_event *event, bool was_asked_for, const struct wisp_wishes *wishes,
                         bool may_see_kernel, struct wisp_findings *findings, struct wisp_error *error)
{
    bool is_binding = was_asked_for && wishes->strict;
    if (!check_modes(event, may_see_kernel, error))
        return false;
    if (is_forced(wishes, WISP_SOURCE_CLOCK) && wisp_event_is_cycles(event) && !is_binding)
        *event = wisp_event_clock_like(event);
    if (wishes->source && !is_forced(wishes, wisp_source_name(&(struct wisp_sampling){0}, event)))
        return wisp_fail(error, "--source %s cannot sample %s; leave out one of the two", wishes->source, event->name);
    if (wisp_event_is_cycles(event))
        return settle_cycles(event, !is_binding && !wishes->source, may_see_kernel, findings, error);
    return !wisp_event_needs_pmu(event) || check_counter_event(event, may_see_kernel, error);
}

/* The clock may have stood in for cycles where it was asked for as well. */
static void drop_repeats(struct wisp_sampling *sampling)
{
    size_t kept = 0;
    for (size_t i = 0; i < sampling->event_count; i++) {
        size_t first = 0;
        while (first < kept && strcmp(sampling->events[first].name, sampling->events[i].name) != 0)
            first++;
        if (first == kept)
            sampling->events[kept++] = sampling->events[i];
    }
    sampling->event_count = kept;
}

static bool force(struct wisp_sampling *sampling, enum wisp_mechanism mechanism, struct wisp_error *error)
{
    sampling->mechanism = mechanism;
    sampling->may_see_kernel = mechanism != WISP_BY_PTRACE;
    return sampling->event_count > 0 ||
           wisp_event_parse("cpu-clock", &sampling->events[sampling->event_count++], error);
}

bool wisp_choose_sampling(struct wisp_sampling *sampling, const struct wisp_wishes *wishes,
                          struct wisp_findings *findings, struct wisp_error *error)
{
    if (is_forced(wishes, WISP_SOURCE_PTRACE))
        return force(sampling, WISP_BY_PTRACE, error);
    if (is_forced(wishes, WISP_SOURCE_OPROFILEFS))
        return force(sampling, WISP_BY_OPROFILEFS, error);
    if (is_forced(wishes, WISP_SOURCE_POLLED))
        return force(sampling, WISP_BY_POLLING, error);
    if (!wisp_perf_check_access(sampling->target.kind == WISP_TARGET_SYSTEM, &sampling->may_see_kernel, error))
        return false;
    bool was_asked_for = sampling->event_count > 0;
    if (!was_asked_for && !wisp_event_parse("cycles", &sampling->events[sampling->event_count++], error))
        return false;

    bool wants_kernel = false;
    for (size_t i = 0; i < sampling->event_count; i++) {
        if (!settle_event(&sampling->events[i], was_asked_for, wishes, sampling->may_see_kernel, findings, error))
            return false;
        wants_kernel = wants_kernel || !sampling->events[i].user_only;
    }
    drop_repeats(sampling);

    if (wants_kernel && !sampling->may_see_kernel) {
        struct wisp_finding finding;
        wisp_finding_init(&finding, WISP_KERNEL_HIDDEN,
                          "kernel.perf_event_paranoid is %ld, which hides time in the kernel", wisp_perf_paranoid());
        wisp_findings_add(findings, &finding);
    }
    return true;
}
