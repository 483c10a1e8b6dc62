#include "base/finding.h"

#include <stdarg.h>
#include <string.h>

#include "base/hash.h"
#include "base/json.h"
#include "base/text.h"

static const struct {
    const char *name, *consequence, *fix;
} kinds[WISP_FINDING_ID_COUNT] = {
    [WISP_NO_PERF_EVENTS] = {"no-perf-events", "nothing was recorded", "use a kernel built with CONFIG_PERF_EVENTS=y"},
    [WISP_NOT_PERMITTED] = {"not-permitted", "nothing was recorded", "run wisprof as root"},
    [WISP_NO_PMU] = {"no-pmu", "this profile measures CPU time, sampled by the clock",
                     "to count cycles, give the device tree a pmu node and the kernel CONFIG_HW_PERF_EVENTS=y"},
    [WISP_PMU_NO_INTERRUPT] = {"pmu-no-interrupt", "this profile measures CPU time, sampled by the clock",
                               "give the device tree's pmu node one interrupt for each CPU"},
    [WISP_COUNTERS_GATED] = {"counters-gated", "this profile measures CPU time, sampled by the clock",
                             "have the firmware allow non-invasive debug (NIDEN) and clock the debug domain"},
    [WISP_EVENT_UNSUPPORTED] = {"event-unsupported", "nothing was recorded",
                                "choose another event, or leave out -e to measure CPU time"},
    [WISP_COUNTER_BUSY] = {"counter-busy", "the event was not measured all the time",
                           "ask for fewer events, stop other profilers, or run: sysctl kernel.nmi_watchdog=0"},
    [WISP_UNKNOWN_CPU] = {"unknown-cpu", "only generic and architectural events have names",
                          "give other events by number, such as r57"},
    [WISP_TOO_SHORT] = {"too-short", "there are no samples to report",
                        "give the program more work, or sample faster with -F"},
    [WISP_IDLE] = {"idle", "there are no samples to report",
                   "record while the program is at work, or add --wall to see where it waits"},
    [WISP_SAMPLES_LOST] = {"samples-lost", "what ran during the gaps is missing from the shares",
                           "record with a larger --buffer-size, with --realtime PRIORITY, or at a lower -F"},
    [WISP_THROTTLED] = {"throttled", "what ran during the pauses is missing from the shares",
                        "sample more slowly (lower -F, higher -c), or raise kernel.perf_event_max_sample_rate"},
    [WISP_TRUNCATED_FILE] = {"truncated-file", "the report covers what was written before that point",
                             "if the file is a copy, copy it again; stop a recorder with Ctrl-C or SIGTERM"},
    [WISP_DAMAGED_FILE] = {"damaged-file", "the report covers only the samples that are still sound",
                           "if the file is a copy, copy it again in binary mode; else check the storage"},
    [WISP_WRITE_FAILED] = {"write-failed", "recording stopped there; what was written before still reads",
                           "make room, or record to another place with -o"},
    [WISP_STALE_BINARY] = {"stale-binary", "its code has no names, and stacks through it may be cut short",
                           "leave the file in place while the program runs"},
    [WISP_NO_SYMBOLS] = {"no-symbols", "its code is shown by address",
                         "add --sysroot DIR, a folder with the unstripped file or its debug file"},
    [WISP_KERNEL_HIDDEN] = {"kernel-hidden", "this profile shows user code only",
                            "run as root, or run: sudo sysctl kernel.perf_event_paranoid=1"},
    [WISP_BROKEN_STACKS] = {"broken-stacks", "they sit under [truncated], and totals of outer functions are too low",
                            "build that code with -fasynchronous-unwind-tables"},
    [WISP_NO_MATCH] = {"no-match", "there are no samples to report", "loosen or drop that filter"},
    [WISP_NOT_COMPARABLE] = {"not-comparable", "nothing was compared", "record both sides in the same way"},
    [WISP_NO_LINES] = {"no-lines", "its code is shown without source lines",
                       "build it with -g, or add --sysroot DIR, a folder with its debug file"},
    [WISP_SKIPPED_DATA] = {"skipped-data", "that is left out", "use the tool that made the file"},
    [WISP_NO_WAKERS] = {"no-wakers",
                        "who woke a thread is unknown, and the time from a wake-up until it runs counts as blocked",
                        "run wisprof as root"},
    [WISP_NO_OPROFILEFS] = {"no-oprofilefs", "nothing was recorded",
                            "leave out --source; the driver needs CONFIG_OPROFILE, and left Linux in 5.12"},
};

#define FORMAT_INTO(field, format)                          \
    do {                                                    \
        va_list arguments;                                  \
        va_start(arguments, format);                        \
        vsnprintf(field, sizeof(field), format, arguments); \
        va_end(arguments);                                  \
    } while (0)

void wisp_finding_init(struct wisp_finding *finding, enum wisp_finding_id id, const char *format, ...)
{
    memset(finding, 0, sizeof(*finding));
    wisp_copy_text(finding->id, sizeof(finding->id), kinds[id].name);
    wisp_copy_text(finding->consequence, sizeof(finding->consequence), kinds[id].consequence);
    wisp_copy_text(finding->fix, sizeof(finding->fix), kinds[id].fix);
    FORMAT_INTO(finding->message, format);
}

void wisp_finding_set_consequence(struct wisp_finding *finding, const char *format, ...)
{
    FORMAT_INTO(finding->consequence, format);
}

void wisp_finding_set_fix(struct wisp_finding *finding, const char *format, ...)
{
    FORMAT_INTO(finding->fix, format);
}

void wisp_finding_set_subject(struct wisp_finding *finding, const char *name)
{
    finding->subject = wisp_hash_bytes(name, strlen(name));
}

bool wisp_finding_is(const struct wisp_finding *finding, enum wisp_finding_id id)
{
    return strcmp(finding->id, kinds[id].name) == 0;
}

const char *wisp_finding_name(enum wisp_finding_id id)
{
    return kinds[id].name;
}

void wisp_findings_add(struct wisp_findings *findings, const struct wisp_finding *finding)
{
    size_t with_this_id = 0;
    for (size_t i = 0; i < findings->count; i++) {
        struct wisp_finding *known = &findings->items[i];
        if (strcmp(known->id, finding->id) != 0)
            continue;
        if (known->subject == finding->subject) {
            *known = *finding;
            return;
        }
        with_this_id++;
    }
    if (findings->count < WISP_MAX_FINDINGS && with_this_id < WISP_MAX_FINDINGS_PER_ID)
        findings->items[findings->count++] = *finding;
}

struct wisp_finding *wisp_findings_about(struct wisp_findings *findings, enum wisp_finding_id id, const char *name)
{
    for (size_t i = 0; i < findings->count; i++)
        if (wisp_finding_is(&findings->items[i], id) &&
            findings->items[i].subject == wisp_hash_bytes(name, strlen(name)))
            return &findings->items[i];
    return NULL;
}

void wisp_findings_remove(struct wisp_findings *findings, struct wisp_finding *finding)
{
    const struct wisp_finding *last = &findings->items[--findings->count];
    memmove(finding, finding + 1, (size_t)(last - finding) * sizeof(*finding));
}

const struct wisp_finding *wisp_findings_get(const struct wisp_findings *findings, enum wisp_finding_id id)
{
    for (size_t i = 0; i < findings->count; i++)
        if (wisp_finding_is(&findings->items[i], id))
            return &findings->items[i];
    return NULL;
}

static void print_detail(FILE *out, const char *label, const char *text)
{
    if (!*text)
        return;
    fputs(label, out);
    wisp_text_print(out, text);
    fputc('\n', out);
}

void wisp_finding_print(FILE *out, const struct wisp_finding *finding)
{
    fputs("wisprof: ", out);
    wisp_finding_print_bare(out, finding);
}

void wisp_finding_print_bare(FILE *out, const struct wisp_finding *finding)
{
    wisp_text_print(out, finding->message);
    if (*finding->id) {
        fputs(" [", out);
        wisp_text_print(out, finding->id);
        fputc(']', out);
    }
    fputc('\n', out);
    print_detail(out, "  so:  ", finding->consequence);
    print_detail(out, "  fix: ", finding->fix);
}

void wisp_findings_print(FILE *out, const struct wisp_findings *findings)
{
    for (size_t i = 0; i < findings->count; i++)
        wisp_finding_print(out, &findings->items[i]);
}

static void write_finding_json(struct wisp_json *json, const struct wisp_finding *finding)
{
    wisp_json_begin_object(json, NULL);
    wisp_json_string(json, "id", finding->id);
    wisp_json_string(json, "message", finding->message);
    wisp_json_string(json, "consequence", finding->consequence);
    wisp_json_string(json, "fix", finding->fix);
    if (wisp_cpu_set_count(&finding->cpus) > 0)
        wisp_cpu_set_write_json(json, &finding->cpus);
    wisp_json_end_object(json);
}

void wisp_findings_write_json(struct wisp_json *json, const struct wisp_findings *findings)
{
    wisp_json_begin_array(json, "findings");
    for (size_t i = 0; i < findings->count; i++)
        write_finding_json(json, &findings->items[i]);
    wisp_json_end_array(json);
}
