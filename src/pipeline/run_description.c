#include "pipeline/run_description.h"

#include <inttypes.h>
#include <sys/utsname.h>

#include "source/log_clock.h"

/* The writer until a recorder has taken it over. */
struct destination {
    struct wisp_writer *writer;
    struct wisp_recorder *recorder;
};

static void describe_number(struct destination to, const char *key, uint64_t number)
{
    char text[sizeof("18446744073709551615")];
    snprintf(text, sizeof(text), "%" PRIu64, number);
    if (to.recorder)
        wisp_recorder_property(to.recorder, key, text);
    else
        wisp_writer_property(to.writer, key, text);
}

static void tie_clocks(struct destination to, const struct wisp_live_request *request, uint64_t started_at)
{
    uint64_t log_offset = 0;
    describe_number(to, WISP_PROPERTY_START_REALTIME, wisp_clock_ns(CLOCK_REALTIME) - (wisp_now() - started_at));
    if (request->ties_clocks && request->sampling.mechanism <= WISP_BY_POLLING && wisp_measure_log_clock(&log_offset))
        describe_number(to, WISP_PROPERTY_START_LOG, started_at + log_offset);
}

void wisp_tie_clocks(struct wisp_recorder *recorder, const struct wisp_live_request *request, uint64_t started_at)
{
    tie_clocks((struct destination){.recorder = recorder}, request, started_at);
}

static void describe_machine(struct wisp_writer *writer)
{
    struct utsname system = {0};
    uname(&system);
    wisp_writer_property(writer, WISP_PROPERTY_HOST, system.nodename);
    wisp_writer_property(writer, WISP_PROPERTY_KERNEL, system.release);
    wisp_writer_property(writer, WISP_PROPERTY_MACHINE, system.machine);

    struct wisp_cpu_set online;
    char list[WISP_KIB];
    wisp_cpu_set_online(&online);
    wisp_cpu_set_format(&online, list, sizeof(list));
    wisp_writer_property(writer, WISP_PROPERTY_CPUS, list);
}

static void describe_events(struct wisp_writer *writer, const struct wisp_sampling *sampling)
{
    for (size_t i = 0; i < sampling->event_count; i++) {
        const struct wisp_event *event = &sampling->events[i];
        struct wisp_event_entry entry = {event->name,
                                         wisp_event_is_clock(event) ? WISP_UNIT_NANOSECONDS : WISP_UNIT_EVENTS};
        struct wisp_source_entry source = {.event = wisp_writer_event(writer, &entry),
                                           .name = wisp_source_name(sampling, event),
                                           .measured = event->name,
                                           .period = wisp_period_of(sampling, event),
                                           .frequency = sampling->frequency};
        wisp_writer_source(writer, &source);
    }
}

void wisp_describe_run(struct wisp_writer *writer, const struct wisp_live_request *request, uint64_t started_at,
                       bool has_monotonic_time)
{
    struct destination to = {.writer = writer};
    wisp_writer_property(writer, WISP_PROPERTY_VERSION, WISPROF_VERSION);
    wisp_writer_property(writer, WISP_PROPERTY_TARGET, request->target_text);
    wisp_writer_property(writer, WISP_PROPERTY_STACKS, wisp_stack_mode_names[request->sampling.stacks]);
    wisp_writer_property(writer, WISP_PROPERTY_CLOCK, has_monotonic_time ? "monotonic" : "kernel");
    describe_number(to, WISP_PROPERTY_START_MONOTONIC, started_at);
    tie_clocks(to, request, started_at);
    describe_machine(writer);
    describe_events(writer, &request->sampling);
}
