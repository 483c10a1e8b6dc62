#include "cli/input.h"

#include "cli/commands.h"
#include "cli/input_bounds.h"
#include "oprofile/session_dir.h"
#include "pipeline/session.h"

enum {
    PROCESS = 2 * WISP_FIRST_LONG_OPTION,
    THREAD,
    IMAGE,
    CPU,
    DEVICE,
    STATE,
    TIME,
    FROM,
    TO,
    CLOCK,
    SYSROOT,
    VMLINUX,
    NO_INLINE,
    SOURCE_DIR,
    SOURCE_MAP
};

const struct wisp_option wisp_input_options[] = {
    {'e', "event", "EVENT", "this event (default: the first with samples)"},
    {PROCESS, "process", "PID|NAME", "only samples of this process"},
    {THREAD, "thread", "TID|NAME", "only samples of this thread"},
    {IMAGE, "image", "NAME", "only samples in this program or library"},
    {CPU, "cpu", "LIST", "only samples on these CPUs, such as 0-3,6"},
    {DEVICE, "device", "NAME", "only samples of this device; NAME may end in *"},
    {STATE, "state", "STATE", "only running, runnable or blocked threads"},
    {TIME, "time", "FROM..TO", "only samples between these seconds"},
    {FROM, "from", "MARKER", "only samples from this marker on"},
    {TO, "to", "MARKER", "only samples before this marker"},
    {CLOCK, "clock", "NAME", "times by start, kernel, monotonic or journal"},
    {NO_INLINE, "no-inline", NULL, "count inlined code for the function that holds it"},
    {0},
};

const struct wisp_option wisp_symbol_options[] = {
    {SYSROOT, "sysroot", "DIR", "look here for files with names; may be repeated"},
    {VMLINUX, "vmlinux", "FILE", "the names of a kernel that had no kallsyms"},
    {0},
};

const struct wisp_option wisp_source_options[] = {
    {SOURCE_DIR, "source-dir", "DIR", "look here for source files; may be repeated"},
    {SOURCE_MAP, "source-map", "OLD=NEW", "sources compiled in OLD are in NEW; may be repeated"},
    {0},
};

static bool set_once(const char **field, const struct wisp_argument *argument, struct wisp_error *error)
{
    if (*field && argument->option)
        return wisp_fail(error, "--%s is given twice; give it once", argument->option->name);
    if (*field)
        return wisp_fail(error, "both '%s' and '%s' are given; name one recording", *field, argument->value);
    *field = argument->value;
    return true;
}

static bool add_sysroot(struct wisp_symbol_paths *paths, const char *path, struct wisp_error *error)
{
    if (paths->sysroot_count == WISP_MAX_SYSROOTS)
        return wisp_fail(error, "--sysroot is given more than %d times; name a folder above them", WISP_MAX_SYSROOTS);
    paths->sysroots[paths->sysroot_count++] = path;
    return true;
}

static bool add_source_rule(struct wisp_source_paths *paths, const struct wisp_argument *argument,
                            struct wisp_error *error)
{
    bool is_map = argument->id == SOURCE_MAP;
    size_t *count = is_map ? &paths->map_count : &paths->folder_count;
    if (is_map && !strchr(argument->value, '='))
        return wisp_fail(error, "--source-map needs OLD=NEW, not '%s'", argument->value);
    if (*count == WISP_MAX_SOURCE_RULES)
        return wisp_fail(error, "--%s is given more than %d times", argument->option->name, WISP_MAX_SOURCE_RULES);
    (is_map ? paths->maps : paths->folders)[(*count)++] = argument->value;
    return true;
}

bool wisp_input_take(struct wisp_input *input, const struct wisp_argument *argument, struct wisp_error *error)
{
    struct wisp_filters *filters = &input->filters;
    struct wisp_cpu_set cpus = {0};
    unsigned state = 0;
    switch (argument->id) {
    case 'e':
        return set_once(&filters->event, argument, error);
    case PROCESS:
        return set_once(&filters->process, argument, error);
    case THREAD:
        return set_once(&filters->thread, argument, error);
    case DEVICE:
        return set_once(&filters->device, argument, error);
    case IMAGE:
        return set_once(&filters->image, argument, error);
    case CPU:
        if (!wisp_cpu_set_parse(&cpus, argument->value))
            return wisp_fail(error, "--cpu needs a list such as 1 or 0-3,6, not '%s'", argument->value);
        return set_once(&filters->cpus, argument, error);
    case TIME:
        return set_once(&filters->time, argument, error) &&
               wisp_parse_time_range(argument, &input->load.from, &input->load.to, error);
    case STATE:
        return wisp_parse_choice(argument, wisp_state_names, &state, error) &&
               set_once(&filters->state,
                        &(struct wisp_argument){.value = wisp_state_names[state], .option = argument->option}, error);
    case FROM:
        return set_once(&input->from_marker, argument, error);
    case TO:
        return set_once(&input->to_marker, argument, error);
    case CLOCK:
        return wisp_parse_choice(argument, wisp_clock_names, &input->clock, error);
    case SYSROOT:
        return add_sysroot(&input->symbol_paths, argument->value, error);
    case VMLINUX:
        return set_once(&input->symbol_paths.vmlinux, argument, error);
    case NO_INLINE:
        input->load.no_inline = true;
        return true;
    case SOURCE_DIR:
    case SOURCE_MAP:
        return add_source_rule(&input->source_paths, argument, error);
    default:
        return set_once(&input->path, argument, error);
    }
}

bool wisp_input_load(struct wisp_input *input, struct wisp_error *error)
{
    const struct wisp_filters *filters = &input->filters;
    if (!filters->time)
        input->load.to = UINT64_MAX;
    bool filters_tasks = filters->process || filters->thread || filters->cpus || filters->device;
    if (filters_tasks || (input->load.sums_tasks && (filters->image || filters->state)))
        input->load.unites_tasks = false;
    const char *path = input->path ? input->path : WISP_DEFAULT_RECORDING;
    if (wisp_is_session(path))
        wisp_session_flush(path);
    if (wisp_input_resolve_bounds(input, path, error) &&
        wisp_load_file(&input->profile, path, &input->load, &input->symbol_paths, error) &&
        wisp_input_check_clock(input, &input->profile, error) &&
        wisp_select(&input->selection, &input->profile, &input->filters, error))
        return true;
    wisp_selection_free(&input->selection);
    wisp_profile_free(&input->profile);
    input->selection = (struct wisp_selection){.profile = &input->profile, .event = WISP_NONE, .source = WISP_NONE};
    return false;
}

int wisp_input_conclude(struct wisp_input *input, FILE *out, const struct wisp_error *error)
{
    struct wisp_error write_error;
    if ((fflush(out) != 0 || ferror(out)) && !error) {
        wisp_fail_errno(&write_error, "cannot write the result");
        error = &write_error;
    }
    bool has_samples = input->selection.total.samples > 0;
    if (has_samples && input->selection.findings.count > 0 && out == stdout && isatty(STDOUT_FILENO))
        fputc('\n', stderr);
    wisp_findings_print(stderr, &input->selection.findings);
    wisp_selection_free(&input->selection);
    wisp_profile_free(&input->profile);
    if (error)
        return wisp_complain(error, WISP_EXIT_FAILURE);
    return has_samples ? EXIT_SUCCESS : WISP_EXIT_FAILURE;
}
