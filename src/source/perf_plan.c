#include "source/perf_plan.h"

#include "source/perf_scheduler.h"
#include "source/rate.h"

#define IS_SMALL_MACHINE (sizeof(void *) == 4)

#define LONGEST_COPY 65528U /* the kernel's limit */
#define SHORT_COPY (IS_SMALL_MACHINE ? 8U * 1024 : 16U * 1024)
/* Where even the largest ring fills too soon with short copies. It is for stacks of 8 KiB, with the gearbox's margin.
 */
#define COPY_FOR_FAST_RATES (11U * 1024)
#define WORD 8U
#define SHORTEST_COPY 2048U
#define SAMPLE_SIZE_WITHOUT_COPY 512U

#define SMALLEST_RING (512 * WISP_KIB)
#define LARGEST_RING_FOR_LONG_COPIES (2 * WISP_MIB)
#define LARGEST_RING (4 * WISP_MIB)
/* The stalls that --wall is for often starve the recorder too, so its rings must last through one. */
#define WALL_RING (8 * WISP_MIB)
#define LONGEST_WALL_COPY (2 * SHORT_COPY)
#define ALL_RINGS_BUDGET (IS_SMALL_MACHINE ? 2 * WISP_MIB : 64 * WISP_MIB)
/* How long a ring should last with nobody reading it, and the least for which it must. */
#define WANTED_RING_MS 25U
#define LEAST_RING_MS 7U
#define LEAST_RING_SAMPLES 4U

/* The rate to plan for when a period of some event other than the clock is given. */
#define ASSUMED_RATE 4000U
/* Fewer samples than this cost too little for a lower rate to help. */
#define LOWEST_RATE_WITH_ECONOMY 100U
#define MS_PER_SECOND 1000U

static const struct wisp_event cpu_clock = {.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_CPU_CLOCK};
static const struct wisp_event task_clock = {.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_TASK_CLOCK};

static bool wants_copies(const struct wisp_sampling *sampling)
{
    return sampling->stacks == WISP_STACKS_AUTO || sampling->stacks == WISP_STACKS_RAW;
}

static bool has(const struct wisp_perf_plan *plan, enum wisp_perf_feature feature)
{
    return plan->features & feature;
}

static bool is_polled(const struct wisp_perf_plan *plan)
{
    return plan->sampling->mechanism == WISP_BY_POLLING;
}

bool wisp_perf_has_standby(const struct wisp_perf_plan *plan, const struct wisp_event *event)
{
    return plan->sampling->may_step_down && !is_polled(plan) && wisp_event_is_cycles(event);
}

bool wisp_perf_is_other_mode(const struct wisp_event *event, bool in_kernel)
{
    return in_kernel ? event->user_only : event->kernel_only;
}

/* All events share one layout, so that any record can be read without first finding its event. */
static uint64_t sample_type(const struct wisp_perf_plan *plan)
{
    const struct wisp_sampling *sampling = plan->sampling;
    uint64_t type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_CPU;
    /* With a fixed period this field would make the kernel sample every occurrence of a software event. */
    if (sampling->frequency)
        type |= PERF_SAMPLE_PERIOD;
    if (sampling->stacks != WISP_STACKS_NONE)
        type |= PERF_SAMPLE_CALLCHAIN;
    if (plan->scheduler.waking_id)
        type |= PERF_SAMPLE_RAW;
    if (wants_copies(sampling) && has(plan, WISP_PERF_STACK_COPIES))
        type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    return type;
}

static struct perf_event_attr common_attributes(const struct wisp_perf_plan *plan, const struct wisp_event *event)
{
    struct perf_event_attr attributes = wisp_perf_attributes(event, plan->sampling->may_see_kernel);
    attributes.sample_type =
        sample_type(plan) & ~(uint64_t)(PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER);
    attributes.read_format = PERF_FORMAT_TOTAL_TIME_RUNNING | PERF_FORMAT_ID;
    if (plan->sampling->filters_afterwards && wisp_event_needs_pmu(event))
        attributes.exclude_user = attributes.exclude_kernel = false;
    attributes.sample_id_all = has(plan, WISP_PERF_TIME_ON_ALL);
    attributes.use_clockid = has(plan, WISP_PERF_MONOTONIC_TIME);
    attributes.clockid = attributes.use_clockid ? CLOCK_MONOTONIC : 0;
    return attributes;
}

struct perf_event_attr wisp_perf_ring_attributes(const struct wisp_perf_plan *plan)
{
    struct perf_event_attr attributes = common_attributes(plan, &task_clock);
    attributes.watermark = true;
    attributes.wakeup_watermark = (uint32_t)(plan->ring_size / 4);
    attributes.comm = true;
    return attributes;
}

static void follow_target(const struct wisp_perf_plan *plan, bool from_the_start, struct perf_event_attr *attributes)
{
    enum wisp_target_kind kind = plan->sampling->target.kind;
    attributes->inherit = kind != WISP_TARGET_SYSTEM;
    attributes->enable_on_exec = kind == WISP_TARGET_COMMAND && from_the_start;
}

struct perf_event_attr wisp_perf_tracker_attributes(const struct wisp_perf_plan *plan)
{
    struct perf_event_attr attributes = common_attributes(plan, &task_clock);
    follow_target(plan, true, &attributes);
    attributes.disabled = attributes.enable_on_exec;
    attributes.mmap = attributes.comm = attributes.task = true;
    attributes.mmap2 = attributes.comm_exec = has(plan, WISP_PERF_FILE_IDENTITY);
    return attributes;
}

uint64_t wisp_perf_gear_period(const struct wisp_perf_plan *plan, const struct wisp_event *event, unsigned gear)
{
    return wisp_period_of(plan->sampling, event) * wisp_gear_divisor(gear);
}

struct perf_event_attr wisp_perf_sampler_attributes(const struct wisp_perf_plan *plan, const struct wisp_event *event,
                                                    unsigned gear)
{
    const struct wisp_sampling *sampling = plan->sampling;
    struct wisp_event sampled = wisp_gear_is_standby(gear) ? wisp_event_clock_like(event) : *event;
    struct perf_event_attr attributes = common_attributes(plan, &sampled);
    follow_target(plan, gear == wisp_perf_starting_gear(plan), &attributes);
    attributes.sample_type = sample_type(plan);
    attributes.freq = sampling->frequency != 0;
    attributes.sample_period =
        sampling->frequency ? sampling->frequency / wisp_gear_divisor(gear) : wisp_perf_gear_period(plan, event, gear);
    if (attributes.freq && wisp_event_is_tracepoint(event)) {
        attributes.freq = false;
        attributes.sample_period = 1;
    }

    bool copies = attributes.sample_type & PERF_SAMPLE_STACK_USER;
    if (copies) {
        attributes.sample_regs_user = plan->layout.kernel_arch->perf_mask;
        attributes.sample_stack_user = plan->copy_sizes[gear < WISP_MAX_GEARS ? gear : WISP_FIRST_GEAR];
    }
    if (has(plan, WISP_PERF_CHAIN_FILTERS)) {
        attributes.exclude_callchain_user = copies;
        attributes.exclude_callchain_kernel = attributes.exclude_kernel;
    }
    return attributes;
}

struct perf_event_attr wisp_perf_poller_attributes(const struct wisp_perf_plan *plan)
{
    struct perf_event_attr attributes = wisp_perf_sampler_attributes(plan, &cpu_clock, WISP_FIRST_GEAR);
    attributes.sample_type |= PERF_SAMPLE_READ;
    attributes.read_format = PERF_FORMAT_GROUP | PERF_FORMAT_ID;
    attributes.inherit = attributes.enable_on_exec = false; /* before Linux 6.12 no inherited event reads a group */
    return attributes;
}

struct perf_event_attr wisp_perf_polled_attributes(const struct wisp_perf_plan *plan, const struct wisp_event *event)
{
    struct perf_event_attr attributes = common_attributes(plan, event);
    attributes.disabled = false; /* it follows its leader */
    return attributes;
}

bool wisp_perf_probe_kernel(const struct perf_event_attr *attributes)
{
    WISP_SCOPED_FD fd = wisp_perf_open(attributes, WISP_THIS_THREAD, WISP_ANY_CPU);
    return fd >= 0;
}

static bool accepts(struct wisp_perf_plan *plan, unsigned features, wisp_perf_probe *probe)
{
    plan->features = features;
    struct perf_event_attr attributes = wisp_perf_sampler_attributes(plan, &cpu_clock, WISP_FIRST_GEAR);
    attributes.mmap2 = attributes.comm_exec = has(plan, WISP_PERF_FILE_IDENTITY);
    attributes.exclude_callchain_user = has(plan, WISP_PERF_CHAIN_FILTERS);
    return probe(&attributes);
}

/* Drops features newest first until the kernel is content, then takes back those that were not the trouble. */
static void negotiate(struct wisp_perf_plan *plan, unsigned wanted, wisp_perf_probe *probe)
{
    unsigned features = wanted;
    while (!accepts(plan, features, probe) && features)
        features &= features - 1;
    for (unsigned feature = (WISP_PERF_ALL_FEATURES + 1) / 2; feature; feature /= 2)
        if ((wanted & ~features & feature) && accepts(plan, features | feature, probe))
            features |= feature;
    plan->features = features;
}

/* Samples a second on one CPU, of all events together. */
static uint64_t expected_rate(const struct wisp_sampling *sampling)
{
    if (sampling->mechanism == WISP_BY_POLLING)
        return sampling->frequency;
    uint64_t rate = sampling->wall && sampling->may_see_kernel ? ASSUMED_RATE : 0;
    for (size_t i = 0; i < sampling->event_count; i++) {
        const struct wisp_event *event = &sampling->events[i];
        uint64_t period = wisp_period_of(sampling, event);
        if (!period)
            rate += wisp_event_is_tracepoint(event) ? ASSUMED_RATE : sampling->frequency;
        else if (wisp_event_is_clock(event))
            rate += WISP_NS_PER_SECOND / period;
        else
            rate += sampling->highest_rate ? sampling->highest_rate : ASSUMED_RATE;
    }
    return WISP_MAX(rate, 1);
}

static size_t choose_ring_size(const struct wisp_perf_plan *plan, unsigned cpu_count)
{
    size_t asked = plan->sampling->buffer_size;
    size_t size = (size_t)sysconf(_SC_PAGESIZE);
    if (asked) {
        while (size < asked)
            size *= 2;
        return size;
    }
    uint64_t samples = expected_rate(plan->sampling) * WANTED_RING_MS / MS_PER_SECOND;
    uint64_t wanted = samples * SAMPLE_SIZE_WITHOUT_COPY;
    if (plan->layout.sample_type & PERF_SAMPLE_STACK_USER)
        wanted = WISP_MAX(samples * SHORT_COPY, WISP_MIN(samples * LONGEST_COPY, LARGEST_RING_FOR_LONG_COPIES));
    wanted = WISP_MIN(wanted, LARGEST_RING);
    if (plan->sampling->wall && (plan->layout.sample_type & PERF_SAMPLE_STACK_USER))
        wanted = WALL_RING;
    for (size = SMALLEST_RING; size < wanted && (uint64_t)2 * size * cpu_count <= ALL_RINGS_BUDGET;)
        size *= 2;
    return size;
}

void wisp_perf_plan_gears(struct wisp_perf_plan *plan)
{
    uint64_t expected = expected_rate(plan->sampling) * LEAST_RING_MS / MS_PER_SECOND;
    uint64_t samples = WISP_MAX(expected, LEAST_RING_SAMPLES);
    uint64_t fitting = plan->ring_size / samples / sizeof(uint64_t) * sizeof(uint64_t);
    uint32_t longest =
        (uint32_t)WISP_MIN(WISP_MAX(fitting, SHORTEST_COPY), plan->sampling->wall ? LONGEST_WALL_COPY : LONGEST_COPY);
    bool copies = plan->layout.sample_type & PERF_SAMPLE_STACK_USER;
    plan->starts_short = !plan->sampling->wall &&
                         expected_rate(plan->sampling) * WANTED_RING_MS / MS_PER_SECOND * SHORT_COPY > LARGEST_RING;
    plan->copy_sizes[WISP_FIRST_GEAR] = copies ? longest : 0;
    for (plan->gear_count = 1; copies && !is_polled(plan) && plan->gear_count < WISP_MAX_GEARS; plan->gear_count++) {
        uint32_t half = (plan->copy_sizes[plan->gear_count - 1] / 2 + WORD - 1) / WORD * WORD;
        if (half < SHORT_COPY && (!plan->starts_short || plan->copy_sizes[plan->gear_count - 1] <= COPY_FOR_FAST_RATES))
            break;
        plan->copy_sizes[plan->gear_count] = half < SHORT_COPY ? COPY_FOR_FAST_RATES : half;
    }
}

static void note_missing_copies(const struct wisp_arch *kernel_arch, struct wisp_findings *findings)
{
    struct wisp_finding finding;
    if (kernel_arch) {
        wisp_finding_init(&finding, WISP_BROKEN_STACKS, "this kernel cannot copy user stacks");
        wisp_finding_set_fix(&finding, "use Linux 3.15 or later, or build everything with -fno-omit-frame-pointer");
    } else {
        wisp_finding_init(&finding, WISP_BROKEN_STACKS, "wisprof has no unwinder for this architecture");
        wisp_finding_set_fix(&finding, "build everything with -fno-omit-frame-pointer, or use --stacks none");
    }
    wisp_finding_set_consequence(&finding, "the kernel walks the stacks by frame pointers, and many end early");
    wisp_findings_add(findings, &finding);
}

void wisp_perf_plan(struct wisp_perf_plan *plan, struct wisp_sampling *sampling, const struct wisp_arch *kernel_arch,
                    unsigned cpu_count, wisp_perf_probe *probe, struct wisp_findings *findings)
{
    wisp_limit_rate(sampling, wisp_read_number("/proc/sys/kernel/perf_event_max_sample_rate", 0), findings);
    *plan =
        (struct wisp_perf_plan){.sampling = sampling, .layout.kernel_arch = kernel_arch, .copy_sizes = {SHORT_COPY}};
    negotiate(plan, WISP_PERF_ALL_FEATURES & ~(kernel_arch ? 0U : WISP_PERF_STACK_COPIES), probe);
    if (wants_copies(sampling) && !has(plan, WISP_PERF_STACK_COPIES)) {
        note_missing_copies(kernel_arch, findings);
        sampling->stacks = WISP_STACKS_FP;
    }
    if (sampling->wall)
        wisp_perf_plan_scheduler(plan, findings);
    plan->layout.has_states = sampling->wall;
    plan->layout.sample_type = sample_type(plan);
    if (is_polled(plan)) {
        plan->layout.sample_type |= PERF_SAMPLE_READ;
        plan->layout.read_size = wisp_perf_group_size(1 + sampling->event_count);
    }
    plan->layout.period = sampling->period;
    plan->layout.sample_id_all = has(plan, WISP_PERF_TIME_ON_ALL);
    plan->layout.big_endian = WISP_HOST_IS_BIG_ENDIAN;
    plan->has_economy_gear = !is_polled(plan) && expected_rate(sampling) >= LOWEST_RATE_WITH_ECONOMY;
    plan->ring_size = choose_ring_size(plan, cpu_count);
    wisp_perf_plan_gears(plan);
}
