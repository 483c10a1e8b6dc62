#include "ladder/doctor.h"

#include <string.h>

#include "base/system.h"
#include "base/text.h"
#include "ladder/judge.h"

/* Of kernel.kptr_restrict. */
enum {
    HIDDEN_FROM_USERS = 1,
    HIDDEN_FROM_ALL = 2
};

/* What the choice has found stays as it is. */
static void add_if_new(struct wisp_findings *findings, const struct wisp_finding *finding)
{
    for (size_t i = 0; i < findings->count; i++)
        if (strcmp(findings->items[i].id, finding->id) == 0 && findings->items[i].subject == finding->subject)
            return;
    wisp_findings_add(findings, finding);
}

static void judge_counters(struct wisp_diagnosis *diagnosis)
{
    const struct wisp_evidence *evidence = &diagnosis->evidence;
    struct wisp_findings causes = {0};
    if (!evidence->access.refusal)
        wisp_judge_cycles(evidence, &causes);
    else if (evidence->access.refusal != ENOSYS)
        wisp_judge_files(evidence, &causes);
    for (size_t i = 0; i < causes.count; i++) {
        wisp_finding_set_consequence(&causes.items[i], "cycles cannot be sampled");
        add_if_new(&diagnosis->findings, &causes.items[i]);
    }

    struct wisp_finding finding;
    if (!wisp_judge_witnesses(evidence, &evidence->online, &finding)) {
        wisp_finding_set_consequence(&finding, "cycles count, but any other event may read a false 0");
        add_if_new(&diagnosis->findings, &finding);
    }
    if (!wisp_judge_idle(evidence, &finding))
        add_if_new(&diagnosis->findings, &finding);
}

static void judge_driver(struct wisp_diagnosis *diagnosis)
{
    struct wisp_finding finding;
    const struct wisp_evidence *evidence = &diagnosis->evidence;
    /* Whoever may not use perf_event may not use the driver either, and perf_event is the one to ask for. */
    if (!wisp_evidence_shows_driver(evidence) || evidence->access.refusal == EACCES ||
        wisp_judge_oprofilefs(evidence, &finding))
        return;
    wisp_finding_set_consequence(&finding, "the oprofile driver cannot be used, for -a or for events");
    add_if_new(&diagnosis->findings, &finding);
}

static void judge_kernel_names(struct wisp_diagnosis *diagnosis)
{
    const struct wisp_evidence *evidence = &diagnosis->evidence;
    long level = evidence->machine.kptr_restrict;
    if (!diagnosis->sampling.may_see_kernel || level < (evidence->access.is_root ? HIDDEN_FROM_ALL : HIDDEN_FROM_USERS))
        return;
    struct wisp_finding finding;
    wisp_finding_init(&finding, WISP_KERNEL_HIDDEN, "kernel.kptr_restrict is %ld, which hides the kernel's addresses",
                      level);
    wisp_finding_set_consequence(&finding, "the kernel's functions have no names");
    wisp_finding_set_fix(&finding, "run: sudo sysctl kernel.kptr_restrict=0");
    add_if_new(&diagnosis->findings, &finding);
}

/* Findings speak of the run that they are stored with, and here there is none. */
static void reword(struct wisp_finding *finding)
{
    static const char *const phrases[][2] = {{"this profile", "a profile"}, {"nothing was", "nothing can be"}};
    for (size_t i = 0; i < WISP_COUNT_OF(phrases); i++) {
        char old[WISP_FINDING_TEXT_SIZE];
        wisp_copy_text(old, sizeof(old), finding->consequence);
        if (wisp_starts_with(old, phrases[i][0]))
            wisp_finding_set_consequence(finding, "%s%s", phrases[i][1], old + strlen(phrases[i][0]));
    }
}

void wisp_diagnose(struct wisp_diagnosis *diagnosis)
{
    struct wisp_evidence *evidence = &diagnosis->evidence;
    wisp_gather(evidence, WISP_PART_ACCESS | WISP_PART_COPIES | WISP_PART_BOARD | WISP_PART_PTRACE);
    wisp_gather(evidence, WISP_PART_MACHINE |
                              (evidence->access.refusal ? WISP_PART_OPROFILEFS
                                                        : WISP_PART_CYCLES | WISP_PART_WITNESSES | WISP_PART_IDLE));

    wisp_read_text("/proc/wisprof_pmu", diagnosis->debug_registers, sizeof(diagnosis->debug_registers));

    struct wisp_error error;
    if (wisp_choose_by_evidence(evidence, &diagnosis->sampling, &(struct wisp_wishes){0}, &diagnosis->findings, &error))
        diagnosis->source = wisp_source_name(&diagnosis->sampling, &diagnosis->sampling.events[0]);
    else
        wisp_findings_add(&diagnosis->findings, &error.finding);
    judge_counters(diagnosis);
    judge_driver(diagnosis);
    judge_kernel_names(diagnosis);
    for (size_t i = 0; i < diagnosis->findings.count; i++)
        reword(&diagnosis->findings.items[i]);
}
