#include "import/perf_findings.h"

#include <inttypes.h>

#include "base/text.h"

#define BROKEN_STACKS_PERCENT 5

static void explain_cut(const struct wisp_perf_replay *replay, const struct wisp_perf_oddities *oddities)
{
    const struct wisp_perf_file *file = replay->file;
    struct wisp_finding finding;
    if (oddities->cut_name) {
        wisp_finding_init(&finding, WISP_TRUNCATED_FILE, "%s %s at offset %" PRIu64, oddities->cut_name,
                          file->is_unfinished ? "was never finished, and its records end" : "is cut off",
                          oddities->cut_at);
        if (!file->is_piped)
            wisp_finding_set_consequence(&finding, "the report covers what was written before that point, without the "
                                                   "build ids and names that come last in such a file");
    } else if (file->is_cut) {
        wisp_finding_init(&finding, WISP_TRUNCATED_FILE, "%s is cut off at offset %" PRIu64 ", after its records",
                          file->feed->name, file->feed->size);
        wisp_finding_set_consequence(&finding, "all samples are there, but build ids and names may be missing");
    } else {
        return;
    }
    wisp_recorder_finding(replay->recorder, &finding);
}

static void explain_damage(const struct wisp_perf_replay *replay)
{
    const struct wisp_perf_file *file = replay->file;
    struct wisp_finding finding;
    if (file->damaged_parts == 0)
        return;
    wisp_finding_init(&finding, WISP_DAMAGED_FILE, "%s is damaged at offset %" PRIu64 ": %s", file->feed->name,
                      file->first_damage_offset, file->first_damage);
    wisp_finding_set_consequence(&finding, "the report leaves out %s such part%s",
                                 wisp_format_count(file->damaged_parts).text, file->damaged_parts == 1 ? "" : "s");
    wisp_recorder_finding(replay->recorder, &finding);
}

static void explain_skipped(const struct wisp_perf_replay *replay, uint64_t count, const char *what)
{
    struct wisp_finding finding;
    if (count == 0)
        return;
    wisp_finding_init(&finding, WISP_SKIPPED_DATA, "the file holds %s, which wisprof does not read", what);
    wisp_finding_set_subject(&finding, what);
    wisp_recorder_finding(replay->recorder, &finding);
}

static void explain_losses(struct wisp_recorder *recorder)
{
    const struct wisp_tally *tally = wisp_recorder_tally(recorder);
    struct wisp_finding finding;
    if (tally->lost > 0) {
        wisp_finding_init(&finding, WISP_SAMPLES_LOST, "%s samples were lost while recording",
                          wisp_format_count(tally->lost).text);
        wisp_finding_set_fix(&finding, "record with a larger buffer (-m), or at a lower rate");
        wisp_recorder_finding(recorder, &finding);
    }
    if (tally->throttled > 0) {
        wisp_finding_init(&finding, WISP_THROTTLED, "the kernel paused sampling %s times, because it came too fast",
                          wisp_format_count(tally->throttled).text);
        wisp_recorder_finding(recorder, &finding);
    }
}

static void explain_stacks(struct wisp_recorder *recorder)
{
    static const struct {
        const char *cause, *fix;
    } breaks[WISP_ENDING_LIMIT] = {
        [WISP_ENDING_COPY_ENDED] = {"they go on beyond the copy that was recorded",
                                    "record with --call-graph dwarf,65528, or with wisprof record"},
        [WISP_ENDING_WALK_ENDED] = {"the recorded chain is not known to reach the thread's start",
                                    "add --sysroot DIR with the target's files; or record with --call-graph dwarf"},
        [WISP_ENDING_NO_IMAGE] = {"unwinding needs the file of that very build",
                                  "add --sysroot DIR, with the target's files"},
        [WISP_ENDING_NO_UNWINDER] = {"wisprof has no unwinder for that architecture",
                                     "build with -fno-omit-frame-pointer, and record with --call-graph fp"},
    };
    const struct wisp_tally *tally = wisp_recorder_tally(recorder);
    double percent = wisp_percent(tally->samples - tally->endings[WISP_ENDING_WHOLE] - tally->endings[WISP_ENDING_FLAT],
                                  tally->samples);
    if (percent < BROKEN_STACKS_PERCENT)
        return;
    unsigned commonest = WISP_ENDING_COPY_ENDED;
    for (unsigned ending = commonest; ending < WISP_ENDING_LIMIT; ending++)
        if (tally->endings[ending] > tally->endings[commonest])
            commonest = ending;
    struct wisp_finding finding;
    wisp_finding_init(&finding, WISP_BROKEN_STACKS, "%.0f%% of the stacks end early, most of them in %s: %s", percent,
                      *tally->worst_image ? tally->worst_image : "the kernel",
                      breaks[commonest].cause ? breaks[commonest].cause : "no caller could be found there");
    if (breaks[commonest].fix)
        wisp_finding_set_fix(&finding, "%s", breaks[commonest].fix);
    wisp_recorder_finding(recorder, &finding);
}

void wisp_perf_explain(const struct wisp_perf_replay *replay, const struct wisp_perf_oddities *oddities)
{
    char unknown[WISP_FINDING_TEXT_SIZE / 4];
    snprintf(unknown, sizeof(unknown), "records of an unknown type (%" PRIu32 ")", oddities->unknown_type);
    explain_cut(replay, oddities);
    explain_damage(replay);
    explain_skipped(replay, oddities->traces,
                    "a hardware trace (AUXTRACE: Intel PT, CoreSight ETM, ARM SPE or the like)");
    explain_skipped(replay, oddities->stat_counts, "the counts of perf stat");
    explain_skipped(replay, oddities->late_symbols, "symbols in simpleperf's oldest form after very many samples");
    explain_skipped(replay, replay->has_unread_counters, "the counters of simpleperf's --add-counter");
    explain_skipped(replay, oddities->unknown_records, unknown);
    explain_losses(replay->recorder);
    explain_stacks(replay->recorder);
    const struct wisp_findings *of_files = &replay->file->machine.findings;
    for (size_t i = 0; i < of_files->count; i++)
        wisp_recorder_finding(replay->recorder, &of_files->items[i]);
}
