/* The doctor's screen, and its JSON. */
#include <string.h>

#include "base/json.h"
#include "base/text.h"
#include "ladder/doctor.h"

enum {
    CPU_LIST_SIZE = 128,
    LABEL_WIDTH = 13,
    COLUMN_WIDTH = 15,
    COLUMN_COUNT = 5
};

static const struct {
    const char *title, *key;
} columns[COLUMN_COUNT] = {{"cycles", "cycles"},
                           {"other events", "events"},
                           {"overflows", "overflows"},
                           {"after idle", "after_idle"},
                           {"modes", "modes"}};

/* CPUs for which all trials came out alike. */
struct row {
    struct wisp_cpu_set cpus;
    const char *cells[COLUMN_COUNT]; /* NULL where nothing was tried */
};

static bool has(const struct wisp_trial *trial, enum wisp_trial_result result, unsigned cpu)
{
    return wisp_cpu_set_has(&trial->cpus[result], cpu);
}

static const char *counting_cell(const struct wisp_trial *trial, unsigned cpu)
{
    static const char *const words[] = {[WISP_TRIAL_REFUSED] = "not offered",
                                        [WISP_TRIAL_HELD] = "held by others",
                                        [WISP_TRIAL_DEAD] = "stay at 0",
                                        [WISP_TRIAL_GARBAGE] = "garbage",
                                        [WISP_TRIAL_COUNTS] = "count"};
    for (unsigned result = 0; result < WISP_COUNT_OF(words); result++)
        if (has(trial, result, cpu))
            return words[result];
    return NULL;
}

static const char *witnesses_cell(const struct wisp_evidence *evidence, unsigned cpu)
{
    const struct wisp_trial *first = &evidence->witnesses[0];
    const struct wisp_trial *second = &evidence->witnesses[1];
    if ((has(first, WISP_TRIAL_COUNTS, cpu) && has(second, WISP_TRIAL_DEAD, cpu)) ||
        (has(first, WISP_TRIAL_DEAD, cpu) && has(second, WISP_TRIAL_COUNTS, cpu)))
        return "some stay at 0";
    return counting_cell(has(first, WISP_TRIAL_REFUSED, cpu) ? second : first, cpu);
}

static const char *interrupt_cell(const struct wisp_trial *trial, unsigned cpu)
{
    if (has(trial, WISP_TRIAL_INTERRUPTS, cpu))
        return "interrupt";
    if (has(trial, WISP_TRIAL_NO_INTERRUPT, cpu))
        return "no interrupt";
    return has(trial, WISP_TRIAL_SILENT, cpu) ? "silent" : NULL;
}

static void fill_cells(const struct wisp_evidence *evidence, unsigned cpu, const char *cells[COLUMN_COUNT])
{
    const struct wisp_trial *cycles = &evidence->cycles;
    const struct wisp_trial *later = &evidence->cycles_after_idle;
    bool counts = has(cycles, WISP_TRIAL_COUNTS, cpu);
    const char *modes = has(cycles, WISP_TRIAL_UNFILTERED, cpu) ? "only together" : "apart";
    cells[0] = wisp_cpu_set_has(&evidence->online, cpu) ? counting_cell(cycles, cpu) : "offline";
    cells[1] = witnesses_cell(evidence, cpu);
    cells[2] = counts && wisp_evidence_shows_shared_interrupt(evidence) ? "unsafe to try" : interrupt_cell(cycles, cpu);
    cells[3] = has(later, WISP_TRIAL_COUNTS, cpu) ? interrupt_cell(later, cpu) : counting_cell(later, cpu);
    cells[4] = counts ? modes : NULL;
}

/* Finds the first CPU that is not in `done` and all that are like it, and adds them there. */
static bool next_row(const struct wisp_evidence *evidence, struct wisp_cpu_set *done, struct row *row)
{
    bool found = false;
    memset(row, 0, sizeof(*row));
    for (unsigned cpu = 0; !evidence->access.refusal && cpu < WISP_MAX_CPUS; cpu++) {
        if (!wisp_cpu_set_has(&evidence->present, cpu) || wisp_cpu_set_has(done, cpu))
            continue;
        const char *cells[COLUMN_COUNT];
        fill_cells(evidence, cpu, cells);
        if (found && memcmp(cells, row->cells, sizeof(cells)) != 0)
            continue;
        found = true;
        memcpy(row->cells, cells, sizeof(cells));
        wisp_cpu_set_add(&row->cpus, cpu);
        wisp_cpu_set_add(done, cpu);
    }
    return found;
}

static void print_label(FILE *out, const char *label)
{
    fprintf(out, "%-*s", LABEL_WIDTH, label);
}

static int print_cpus(FILE *out, const struct wisp_cpu_set *cpus)
{
    char list[CPU_LIST_SIZE];
    wisp_cpu_set_format(cpus, list, sizeof(list));
    return fprintf(out, "CPU%s %s", wisp_cpu_set_count(cpus) > 1 ? "s" : "", list);
}

static void print_trials(FILE *out, const struct wisp_evidence *evidence)
{
    if (evidence->access.refusal)
        return;
    fputc('\n', out);
    print_label(out, "");
    for (size_t i = 0; i < COLUMN_COUNT; i++)
        fprintf(out, "%-*s", i + 1 < COLUMN_COUNT ? COLUMN_WIDTH : 0, columns[i].title);
    fputc('\n', out);
    struct wisp_cpu_set done = {0};
    for (struct row row; next_row(evidence, &done, &row);) {
        int padding = LABEL_WIDTH - print_cpus(out, &row.cpus);
        fprintf(out, "%*s", WISP_MAX(padding, 1), "");
        for (size_t i = 0; i < COLUMN_COUNT; i++)
            fprintf(out, "%-*s", i + 1 < COLUMN_COUNT ? COLUMN_WIDTH : 0, row.cells[i] ? row.cells[i] : "-");
        fputc('\n', out);
    }
}

static void print_machine(FILE *out, const struct wisp_evidence *evidence, const struct wisp_cores *cores)
{
    const struct wisp_soc *soc = wisp_board_soc(&evidence->board);
    const char *board = *evidence->board.tree.model ? evidence->board.tree.model : cores->hardware;
    bool is_virtual = wisp_evidence_shows_hypervisor(evidence);
    if (*board || is_virtual) {
        print_label(out, "board");
        wisp_text_print(out, board);
        if (soc || is_virtual)
            fprintf(out, *board ? " (%s)" : "%s", soc ? soc->name : "a virtual machine");
        fputc('\n', out);
    }
    if (soc && soc->remark) {
        print_label(out, "");
        fprintf(out, "%s\n", soc->remark);
    }
    for (size_t i = 0; i < cores->count; i++) {
        print_label(out, i == 0 ? "cores" : "");
        wisp_text_print(out, cores->items[i].name);
        fputs(" on ", out);
        print_cpus(out, &cores->items[i].cpus);
        fputs(*cores->items[i].pmu.name ? ", PMU " : "", out);
        wisp_text_print(out, cores->items[i].pmu.name);
        fputc('\n', out);
    }
}

static const char *perf_state(const struct wisp_evidence *evidence)
{
    int refusal = evidence->access.refusal;
    if (refusal)
        return refusal == EACCES || refusal == EPERM ? "is forbidden" : "is missing";
    return evidence->perf_copies_stacks ? "works" : "works, but copies no stacks";
}

static const char *ptrace_state(const struct wisp_evidence *evidence)
{
    return evidence->ptrace_is_usable ? "works" : "is forbidden";
}

static const char *driver_state(const struct wisp_evidence *evidence)
{
    static const char *const states[] = {[WISP_OPROFILEFS_ABSENT] = "is missing",
                                         [WISP_OPROFILEFS_UNUSABLE] = "cannot be used",
                                         [WISP_OPROFILEFS_UNTRIED] = "is unsafe to try",
                                         [WISP_OPROFILEFS_SILENT] = "gives no samples",
                                         [WISP_OPROFILEFS_WORKING] = "works"};
    if (!evidence->access.refusal)
        return "is not needed";
    return evidence->oprofilefs.is_unloaded_module ? "is not loaded" : states[evidence->oprofilefs.state];
}

static void print_kernel(FILE *out, const struct wisp_evidence *evidence)
{
    print_label(out, "kernel");
    fputs("Linux ", out);
    wisp_text_print(out, evidence->machine.release);
    fputc('\n', out);
    print_label(out, "support");
    fprintf(out, "perf_event %s; ptrace %s; oprofilefs %s", perf_state(evidence), ptrace_state(evidence),
            driver_state(evidence));
    fputs(*evidence->oprofilefs.cpu_type ? ", as " : "", out);
    wisp_text_print(out, evidence->oprofilefs.cpu_type);
    fputc('\n', out);
}

static void print_permissions(FILE *out, const struct wisp_evidence *evidence)
{
    const struct wisp_perf_access *access = &evidence->access;
    print_label(out, "permissions");
    fputs(access->is_root ? "root" : "an ordinary user", out);
    if (access->paranoid != WISP_PARANOID_UNKNOWN)
        fprintf(out, ", perf_event_paranoid %ld", access->paranoid);
    fputs(access->has_seccomp_filter ? ", a seccomp filter" : "", out);
    fputs(access->selinux_enforces ? ", SELinux" : "", out);
    if (!access->refusal)
        fprintf(out, ": %s, %s the kernel", evidence->may_use_whole_cpus ? "all processes" : "own processes",
                access->may_see_kernel ? "with" : "without");
    fputc('\n', out);
}

static void print_node(FILE *out, const struct wisp_pmu_node *node)
{
    static const char *const kinds[] = {[WISP_INTERRUPT_NONE] = "no interrupt",
                                        [WISP_INTERRUPT_PRIVATE] = "a PPI for each CPU",
                                        [WISP_INTERRUPT_OTHER] = "with interrupts"};
    wisp_text_print(out, node->path);
    fputs(": ", out);
    wisp_text_print(out, node->compatible);
    if (node->interrupts == WISP_INTERRUPT_LINES)
        fprintf(out, ", %u SPI%s, %s interrupt-affinity", node->line_count, node->line_count > 1 ? "s" : "",
                node->affinity_count ? "with" : "no");
    else
        fprintf(out, ", %s", kinds[node->interrupts]);
    fputs(node->is_disabled ? ", disabled\n" : "\n", out);
}

static void print_wiring(FILE *out, const struct wisp_evidence *evidence)
{
    const struct wisp_device_tree *tree = &evidence->board.tree;
    print_label(out, "device tree");
    if (tree->pmu_count == 0)
        fputs(tree->exists ? "no node for the CPU's PMU\n" : "none\n", out);
    for (size_t i = 0; i < tree->pmu_count; i++) {
        if (i > 0)
            print_label(out, "");
        print_node(out, &tree->pmus[i]);
    }
    if (evidence->interrupts.rows > 0) {
        print_label(out, "interrupts");
        fprintf(out, "%s from the PMU since the boot%s\n", wisp_format_count(evidence->interrupts.taken).text,
                evidence->machine.has_nmi_watchdog ? "; the NMI watchdog is on" : "");
    }
}

struct line {
    char text[WISP_FINDING_TEXT_SIZE];
};

static bool take_line(const char **text, struct line *line)
{
    size_t length = strcspn(*text, "\n");
    wisp_copy_trimmed(line->text, sizeof(line->text), *text, length);
    *text += length + ((*text)[length] == '\n');
    return length > 0;
}

static void print_debug_registers(FILE *out, const char *text)
{
    const char *label = "module";
    for (struct line line; take_line(&text, &line); label = "") {
        print_label(out, label);
        wisp_text_print(out, line.text);
        fputc('\n', out);
    }
}

static void write_debug_registers(struct wisp_json *json, const char *text)
{
    wisp_json_begin_array(json, "debug_registers");
    for (struct line line; take_line(&text, &line);)
        wisp_json_string(json, NULL, line.text);
    wisp_json_end_array(json);
}

void wisp_diagnosis_print(FILE *out, const struct wisp_diagnosis *diagnosis, const struct wisp_cores *cores)
{
    const struct wisp_evidence *evidence = &diagnosis->evidence;
    print_machine(out, evidence, cores);
    print_kernel(out, evidence);
    print_permissions(out, evidence);
    print_wiring(out, evidence);
    print_debug_registers(out, diagnosis->debug_registers);
    print_trials(out, evidence);
    if (diagnosis->source)
        fprintf(out, "\nrecord will use the source %s, and measure %s.\n", diagnosis->source,
                wisp_event_is_clock(diagnosis->sampling.events) ? "CPU time" : "cycles");
    else
        fputs("\nrecord has no source that works here.\n", out);
    fputs(diagnosis->findings.count > 0 ? "\n" : "", out);
    wisp_findings_print(out, &diagnosis->findings);
}

static void write_machine_json(struct wisp_json *json, const struct wisp_evidence *evidence)
{
    const struct wisp_soc *soc = wisp_board_soc(&evidence->board);
    wisp_json_string(json, "soc", soc ? soc->name : NULL);
    wisp_json_string(json, "kernel", evidence->machine.release);
    wisp_json_begin_object(json, "support");
    wisp_json_string(json, "perf_event", perf_state(evidence));
    wisp_json_string(json, "ptrace", ptrace_state(evidence));
    wisp_json_string(json, "oprofilefs", driver_state(evidence));
    wisp_json_end_object(json);
}

void wisp_diagnosis_write_json(FILE *out, const struct wisp_diagnosis *diagnosis, const struct wisp_cores *cores)
{
    struct wisp_json json = {.out = out};
    wisp_json_begin_object(&json, NULL);
    wisp_json_string(&json, "source", diagnosis->source);
    wisp_json_string(&json, "event", diagnosis->source ? diagnosis->sampling.events[0].name : NULL);
    wisp_cores_write_json(&json, cores);
    write_machine_json(&json, &diagnosis->evidence);
    wisp_json_begin_array(&json, "trials");
    struct wisp_cpu_set done = {0};
    for (struct row row; next_row(&diagnosis->evidence, &done, &row);) {
        wisp_json_begin_object(&json, NULL);
        wisp_cpu_set_write_json(&json, &row.cpus);
        for (size_t i = 0; i < COLUMN_COUNT; i++)
            wisp_json_string(&json, columns[i].key, row.cells[i]);
        wisp_json_end_object(&json);
    }
    wisp_json_end_array(&json);
    write_debug_registers(&json, diagnosis->debug_registers);
    wisp_findings_write_json(&json, &diagnosis->findings);
    wisp_json_end_object(&json);
}
