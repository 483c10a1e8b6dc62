#include "source/oprofilefs_watch.h"

#include <ctype.h>

#include "base/text.h"
#include "source/oprofilefs_trial.h"

#define SHORTEST_SILENCE (150 * WISP_NS_PER_MS)

enum {
    /* A core that has lowered its clock takes several times as long for a period. */
    GAPS_OF_SILENCE = 20,
    /* A line of /proc/stat starts with the time in user mode, the same at a low priority, and in the kernel. */
    BUSY_FIELDS = 3,
    LINE_SIZE = 256
};

static void send_loss(const struct wisp_oprofile_watch *watch, unsigned cpu, uint64_t count, uint64_t now,
                      const struct wisp_raw_sink *sink)
{
    unsigned thinning = watch->plan->thinning;
    struct wisp_raw_event event = {.kind = WISP_RAW_LOST, .time = now, .cpu = cpu};
    event.lost.source = 1;
    event.lost.count = (count + thinning - 1) / thinning;
    if (count > 0)
        wisp_raw_send(sink, &event);
}

/* The buffer that is read counts its losses in words. */
static void look_at_buffer(struct wisp_oprofile_watch *watch, uint64_t now, const struct wisp_raw_sink *sink)
{
    uint64_t lost = wisp_oprofile_statistic(watch->driver, "event_lost_overflow");
    if (lost > watch->lost_words && watch->words_read > 0)
        send_loss(watch, 0, WISP_MAX((lost - watch->lost_words) * watch->samples_read / watch->words_read, 1), now,
                  sink);
    watch->lost_words = lost;
    watch->words_read = watch->samples_read = 0;
}

/* False for a line that is about no single CPU. */
static bool parse_busy_time(char *line, unsigned *cpu, uint64_t *busy_time)
{
    if (!wisp_starts_with(line, "cpu") || !isdigit((unsigned char)line[strlen("cpu")]))
        return false;
    *cpu = (unsigned)strtoul(line + strlen("cpu"), &line, 10);
    uint64_t ticks = 0;
    for (int field = 0; field < BUSY_FIELDS; field++)
        ticks += strtoull(line, &line, 10);
    *busy_time = WISP_MAX(ticks * (WISP_NS_PER_SECOND / (uint64_t)sysconf(_SC_CLK_TCK)), 1);
    return *cpu < WISP_MAX_CPUS;
}

/* Returns for how long the CPU has been busy with no sample, if that is too long; else 0. */
static uint64_t look_at_cpu(struct wisp_oprofile_watch *watch, unsigned cpu, uint64_t busy_time, uint64_t now,
                            const struct wisp_raw_sink *sink)
{
    while (watch->cpus.count <= cpu)
        if (!WISP_PUSH(&watch->cpus, (struct wisp_driver_cpu){0}))
            return 0;
    struct wisp_driver_cpu *seen = &watch->cpus.items[cpu];
    uint64_t lost = wisp_oprofile_cpu_statistic(watch->driver, cpu, "sample_lost_overflow");
    uint64_t received = wisp_oprofile_cpu_statistic(watch->driver, cpu, "sample_received");
    send_loss(watch, cpu, lost - WISP_MIN(seen->lost, lost), now, sink);
    if (received != seen->received || !seen->busy_time || busy_time < seen->busy_time)
        seen->busy_time = busy_time;
    seen->lost = lost;
    seen->received = received;

    const struct wisp_oprofile_plan *plan = watch->plan;
    uint64_t silence = busy_time - seen->busy_time;
    bool must_sample = plan->steady_gap > 0 && !wisp_cpu_set_has(&plan->silent, cpu);
    return must_sample && silence >= WISP_MAX(GAPS_OF_SILENCE * plan->steady_gap, SHORTEST_SILENCE) ? silence : 0;
}

/* The driver's statistics start over with it. */
static void restart(struct wisp_oprofile_watch *watch, const struct wisp_source_client *client)
{
    struct wisp_error error;
    wisp_oprofile_disable(watch->driver);
    if (!wisp_oprofile_enable(watch->driver, &error))
        client->report(client->context, &error.finding);
    watch->lost_words = 0;
    WISP_FOR_EACH (seen, &watch->cpus)
        seen->received = seen->lost = 0;

    struct wisp_finding finding;
    wisp_oprofile_explain_silence(watch->driver, "stopped giving samples", &watch->silent, &finding);
    wisp_finding_set_consequence(
        &finding, "the driver was started anew, and at least %s of CPU time is missing from this profile",
        wisp_format_duration(watch->silent_time).text);
    wisp_finding_set_subject(&finding, "oprofilefs run");
    client->report(client->context, &finding);
}

void wisp_oprofile_watch_look(struct wisp_oprofile_watch *watch, uint64_t now, const struct wisp_source_client *client)
{
    look_at_buffer(watch, now, &client->sink);
    WISP_SCOPED_STREAM *stream = fopen("/proc/stat", "re");
    char line[LINE_SIZE];
    uint64_t earlier_silence = watch->silent_time;
    while (stream && fgets(line, sizeof(line), stream) && wisp_starts_with(line, "cpu")) {
        unsigned cpu = 0;
        uint64_t busy_time = 0;
        uint64_t silence =
            parse_busy_time(line, &cpu, &busy_time) ? look_at_cpu(watch, cpu, busy_time, now, &client->sink) : 0;
        if (silence) {
            wisp_cpu_set_add(&watch->silent, cpu);
            watch->silent_time += silence;
            watch->cpus.items[cpu].busy_time = busy_time;
        }
    }
    if (watch->silent_time > earlier_silence)
        restart(watch, client);
}

void wisp_oprofile_watch_free(struct wisp_oprofile_watch *watch)
{
    WISP_FREE_VECTOR(&watch->cpus);
}
