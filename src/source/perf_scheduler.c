#include "source/perf_scheduler.h"

#include <sched.h>
#include <sys/utsname.h>

#include "pmu/tracepoint.h"

/* The start of a tracepoint's data. */
enum {
    FLAGS_OFFSET = 2,
    IN_HARD_INTERRUPT = 0x08,
    IN_SOFT_INTERRUPT = 0x10
};

/* Linux 4.17 first marked the switches that a thread did not ask for. */
enum {
    MARKING_MAJOR = 4,
    MARKING_MINOR = 17
};

static const struct wisp_event task_clock = {.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_TASK_CLOCK};

bool wisp_perf_reports_switches(void)
{
    struct perf_event_attr attributes = wisp_perf_attributes(&task_clock, false);
    attributes.context_switch = true;
    return wisp_perf_probe_kernel(&attributes);
}

static bool opens_on_whole_cpu(const struct wisp_event *event)
{
    struct perf_event_attr attributes = wisp_perf_attributes(event, true);
    attributes.sample_type = PERF_SAMPLE_RAW;
    WISP_SCOPED_FD fd = wisp_perf_open(&attributes, WISP_ALL_THREADS, WISP_MAX(sched_getcpu(), 0));
    return fd >= 0;
}

static bool plan_wakings(struct wisp_scheduler_plan *scheduler, struct wisp_finding *finding)
{
    struct wisp_tracepoint waking;
    struct wisp_error error;
    if (!scheduler->on_whole_cpus) {
        wisp_finding_init(finding, WISP_NO_WAKERS, "this user may not follow the scheduler on whole CPUs");
    } else if (wisp_is_in_container()) {
        wisp_finding_init(finding, WISP_NO_WAKERS, "tracepoints do not number threads as this container does");
        wisp_finding_set_fix(finding, "run wisprof outside the container, with -p");
    } else if (!wisp_tracepoint_find("sched:sched_waking", "pid", &waking, &error)) {
        wisp_finding_init(finding, WISP_NO_WAKERS, "%s", error.finding.message);
        wisp_finding_set_fix(finding, "%s", error.finding.fix);
    } else if (!opens_on_whole_cpu(&(struct wisp_event){.type = PERF_TYPE_TRACEPOINT, .config = waking.id})) {
        wisp_finding_init(finding, WISP_NO_WAKERS, "this user may not read the scheduler's tracepoints");
    } else {
        scheduler->waking_id = waking.id;
        scheduler->woken_offset = waking.field_offset;
    }
    return scheduler->waking_id != 0;
}

void wisp_perf_plan_scheduler(struct wisp_perf_plan *plan, struct wisp_findings *findings)
{
    const struct wisp_sampling *sampling = plan->sampling;
    struct wisp_finding finding;
    plan->scheduler.on_whole_cpus =
        sampling->target.kind == WISP_TARGET_SYSTEM ||
        (!sampling->no_wakers && sampling->may_see_kernel && opens_on_whole_cpu(&task_clock));
    if (!sampling->no_wakers && !plan_wakings(&plan->scheduler, &finding))
        wisp_findings_add(findings, &finding);
}

static struct perf_event_attr switch_attributes(const struct wisp_perf_plan *plan)
{
    struct perf_event_attr attributes = wisp_perf_tracker_attributes(plan);
    attributes.context_switch = true;
    /* Wakers and rivals may be any process, and the tracker follows only the target. */
    if (!plan->scheduler.on_whole_cpus || plan->sampling->target.kind == WISP_TARGET_SYSTEM)
        attributes.mmap = attributes.mmap2 = attributes.comm = attributes.comm_exec = attributes.task = false;
    if (plan->scheduler.on_whole_cpus)
        attributes.inherit = attributes.enable_on_exec = attributes.disabled = false;
    return attributes;
}

struct perf_event_attr wisp_perf_scheduler_attributes(const struct wisp_perf_plan *plan, unsigned source, unsigned gear)
{
    static const struct wisp_event switches = {.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_CONTEXT_SWITCHES};
    const struct wisp_event waking = {.type = PERF_TYPE_TRACEPOINT, .config = plan->scheduler.waking_id};
    if (source == WISP_SWITCHES)
        return switch_attributes(plan);
    struct perf_event_attr attributes =
        wisp_perf_sampler_attributes(plan, source == WISP_SWITCH_STACKS ? &switches : &waking, gear);
    attributes.freq = false;
    attributes.sample_period = 1;
    if (source == WISP_SWITCH_STACKS)
        return attributes;
    attributes.inherit = attributes.enable_on_exec = false;
    attributes.disabled = source != WISP_WAKINGS;
    attributes.sample_stack_user = source == WISP_WAKINGS ? 0 : plan->copy_sizes[plan->gear_count - 1];
    return attributes;
}

bool wisp_perf_interpret_scheduling(const struct wisp_perf_plan *plan, unsigned source, struct wisp_perf_record *record)
{
    struct wisp_raw_sample *sample = &record->sample;
    sample->role = source == WISP_SWITCH_STACKS ? WISP_OF_WAIT : WISP_OF_WAKER;
    if (sample->role == WISP_OF_WAIT)
        return true;
    struct wisp_cursor data = wisp_cursor_over(record->tracepoint_data, plan->layout.big_endian);
    wisp_seek(&data, FLAGS_OFFSET);
    sample->in_interrupt = wisp_take_u8(&data) & (IN_HARD_INTERRUPT | IN_SOFT_INTERRUPT);
    wisp_seek(&data, plan->scheduler.woken_offset);
    sample->woken = wisp_take_u32(&data);
    return !data.overrun;
}

bool wisp_perf_explain_unmarked_switches(struct wisp_finding *finding)
{
    struct utsname system = {0};
    uname(&system);
    char *rest = NULL;
    unsigned long major = strtoul(system.release, &rest, 10);
    if (major > MARKING_MAJOR || (major == MARKING_MAJOR && *rest && strtoul(rest + 1, NULL, 10) >= MARKING_MINOR))
        return false;
    wisp_finding_init(finding, WISP_NO_WAKERS, "this kernel does not say whether a thread left the CPU by choice");
    wisp_finding_set_consequence(finding, "time spent waiting for a CPU counts as blocked");
    wisp_finding_set_fix(finding, "run wisprof as root, or add --source ptrace, or use Linux 4.17 or later");
    return true;
}
