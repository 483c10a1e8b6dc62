#include "oprofile/daemon_sampler.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "oprofile/safe_folder.h"
#include "oprofile/session_dir.h"

#define RETRY_INTERVAL (2 * WISP_NS_PER_SECOND)

void wisp_log_time(const char *what)
{
    char text[sizeof("Wed Jun 30 21:49:08 +2147483647")];
    time_t now = time(NULL);
    struct tm parts;
    if (gmtime_r(&now, &parts))
        fprintf(stderr, "%s %s", what, asctime_r(&parts, text));
}

static bool begin_recording(struct wisp_sampler *sampler, FILE *notices)
{
    static const struct wisp_target whole_system = {.kind = WISP_TARGET_SYSTEM};
    struct wisp_collector *collector = &sampler->collector;
    struct wisp_error *error = &sampler->trouble;
    collector->settings = *sampler->settings;
    sampler->next_try = wisp_now() + RETRY_INTERVAL;
    WISP_SCOPED_FD samples = wisp_session_open_samples(sampler->settings->session_dir, true);
    WISP_SCOPED_FD current = wisp_folder_enter(samples, WISP_SESSION_CURRENT, true);
    if (current < 0)
        return wisp_folder_fail(error, sampler->settings->session_dir);

    if (wisp_collector_open(collector, "oprofiled", &whole_system, "all CPUs", error)) {
        if (notices)
            wisp_findings_print(notices, wisp_live_early_findings(collector->live));
        if (wisp_collector_start(collector, current, error)) {
            wisp_session_note(samples, "they were removed after sampling started");
            wisp_log_time("sampling started");
            return true;
        }
    }
    wisp_session_note(samples, "sampling could not start: %s", error->finding.message);
    wisp_collector_close(collector);
    return false;
}

static void end_recording(struct wisp_sampler *sampler)
{
    const struct wisp_live_result *result = &sampler->collector.result;
    wisp_collector_finish(&sampler->collector, NULL);
    sampler->samples += result->tally.samples;
    sampler->lost += result->tally.lost;
    wisp_log_time("sampling stopped");
    fprintf(stderr, "-- OProfile Statistics --\nNr. samples: %" PRIu64 "\nNr. samples lost: %" PRIu64 "\n",
            result->tally.samples, result->tally.lost);
    wisp_findings_print(stderr, &result->findings);

    const struct wisp_finding *failure = wisp_findings_get(&result->findings, WISP_WRITE_FAILED);
    sampler->trouble.finding = failure ? *failure : (struct wisp_finding){0};
}

static void tell_trouble(struct wisp_sampler *sampler, FILE *notices)
{
    if (sampler->collector.live || !*sampler->trouble.finding.message)
        return;
    wisp_finding_set_consequence(&sampler->trouble.finding,
                                 "the samples until then are kept, and later ones are missing");
    wisp_finding_print(notices, &sampler->trouble.finding);
}

static bool is_for_want_of_a_source(const struct wisp_finding *cause)
{
    return *cause->id && !wisp_finding_is(cause, WISP_WRITE_FAILED) && !wisp_finding_is(cause, WISP_EVENT_UNSUPPORTED);
}

bool wisp_sampler_start(struct wisp_sampler *sampler, FILE *notices)
{
    if (!sampler->collector.live && !begin_recording(sampler, notices)) {
        wisp_finding_print(notices, &sampler->trouble.finding);
        wisp_finding_print(stderr, &sampler->trouble.finding);
        if (is_for_want_of_a_source(&sampler->trouble.finding))
            fputs("To profile one program, run operf COMMAND, which can still use ptrace.\n", notices);
        return false;
    }
    sampler->is_wanted = true;
    return true;
}

void wisp_sampler_stop(struct wisp_sampler *sampler, FILE *notices)
{
    if (sampler->collector.live)
        end_recording(sampler);
    if (sampler->is_wanted)
        tell_trouble(sampler, notices);
    sampler->is_wanted = false;
}

bool wisp_sampler_flush(struct wisp_sampler *sampler, FILE *notices)
{
    bool is_flushed = !sampler->collector.live || wisp_live_flush(sampler->collector.live);
    wisp_sampler_tend(sampler);
    if (sampler->is_wanted)
        tell_trouble(sampler, notices);
    return is_flushed || !sampler->collector.live;
}

void wisp_sampler_tend(struct wisp_sampler *sampler)
{
    struct wisp_collector *collector = &sampler->collector;
    struct stat file;
    if (collector->live && wisp_live_has_failed(collector->live)) {
        end_recording(sampler);
        sampler->next_try = wisp_now() + RETRY_INTERVAL;
    } else if (collector->live && fstat(collector->fd, &file) == 0 && file.st_nlink == 0) {
        end_recording(sampler);
        sampler->next_try = 0;
    }
    if (sampler->is_wanted && !collector->live && wisp_now() >= sampler->next_try)
        begin_recording(sampler, NULL);
}
