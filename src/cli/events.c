#include <inttypes.h>

#include "base/json.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/options.h"
#include "pmu/event_list.h"
#include "pmu/open.h"

enum {
    CPUINFO = WISP_FIRST_LONG_OPTION,
    JSON
};

enum {
    NAME_COLUMNS = 28,
    CODE_COLUMNS = 6,
    CPU_LIST_SIZE = 200
};

static const struct wisp_option options[] = {
    {CPUINFO, "cpuinfo", "FILE", "another machine's /proc/cpuinfo; - is standard input"},
    {JSON, "json", NULL, "one JSON object"},
    {0},
};

static const struct wisp_syntax syntax = {
    .command = "events",
    .usage = "[WORD] [OPTIONS]",
    .description = "Lists the cores and the events that -e takes. WORD picks those with it in a\n"
                   "name or description. A name may be in any case, or a number such as r57. Add\n"
                   ":u for user code or :k for the kernel.",
    .examples = "  wisprof events tlb\n"
                "  adb shell cat /proc/cpuinfo | wisprof events --cpuinfo -\n",
    .tables = {options},
};

static const struct {
    const char *name, *heading;
} kinds[] = {
    [WISP_EVENT_GENERIC] = {"generic", "Generic hardware events, which the kernel translates if the core has them"},
    [WISP_EVENT_SOFTWARE] = {"software", "Software events, which need no counters"},
    [WISP_EVENT_OF_CORE] = {"core", "Events of"},
    [WISP_EVENT_OF_SYSFS] = {"sysfs", "Events that the kernel adds for"},
    [WISP_EVENT_OF_DEVICE] = {"device", "Events of other devices"},
};

struct command {
    const char *cpuinfo, *word;
    bool wants_json;

    struct wisp_cores cores;
    struct wisp_event_list list;
    struct wisp_findings findings;
};

static bool take(void *context, const struct wisp_argument *argument, struct wisp_error *error)
{
    struct command *command = context;
    if (argument->id == JSON)
        command->wants_json = true;
    else if (argument->id == CPUINFO)
        command->cpuinfo = strcmp(argument->value, "-") == 0 ? "/dev/stdin" : argument->value;
    else if (command->word)
        return wisp_fail(error, "events looks for one word, not for '%s' too", argument->value);
    else
        command->word = argument->value;
    return true;
}

static bool has_code(const struct wisp_listed_event *event)
{
    return event->kind != WISP_EVENT_GENERIC && event->kind != WISP_EVENT_SOFTWARE;
}

static bool matches(const struct wisp_listed_event *event, const char *word)
{
    uint64_t code = 0;
    if (wisp_event_read_number(word, &code) && event->cores && has_code(event) && event->code == code)
        return true;
    return wisp_name_contains(event->name, word) || wisp_name_contains(event->aliases, word) ||
           wisp_name_contains(event->description, word);
}

static bool keep_matches(struct command *command, struct wisp_error *error)
{
    struct wisp_event_list *list = &command->list;
    struct wisp_name word;
    wisp_copy_text(word.text, WISP_MIN(strcspn(command->word, ":") + 1, sizeof(word.text)), command->word);
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++)
        if (matches(&list->items[i], word.text))
            list->items[kept++] = list->items[i];
    list->count = kept;
    if (kept > 0)
        return true;

    uint64_t code = 0;
    if (wisp_event_read_number(word.text, &code))
        return wisp_fail(error, "event %s has no name on this machine; -e takes the number all the same", word.text);
    wisp_event_fail_unknown(&command->cores, word.text, error);
    *error->finding.consequence = '\0'; /* which speaks of recording */
    return false;
}

static bool gather(struct command *command, struct wisp_error *error)
{
    if (!command->cpuinfo)
        command->cores = *wisp_cores_here();
    else if (!wisp_cores_read_cpuinfo(command->cpuinfo, &command->cores, error))
        return false;
    wisp_cores_add_findings(&command->cores, &command->findings);
    if (!wisp_event_list_make(&command->cores, &command->list))
        return wisp_fail_memory(error);
    return !command->word || keep_matches(command, error);
}

/* Whether the kernel says that it has no such event. The event is never enabled. */
static bool is_refused_on(const struct wisp_event *event, const struct wisp_core *core)
{
    unsigned cpu = 0;
    while (cpu < WISP_MAX_CPUS && !wisp_cpu_set_has(&core->cpus, cpu))
        cpu++;
    struct wisp_event local;
    if (!wisp_event_for_cpu(event, cpu, &local))
        return *core->pmu.name != '\0'; /* without a PMU, the oprofile driver may have it */
    /* Old cores refuse to leave out the kernel as they refuse an event, so only ENOENT is believed. */
    struct perf_event_attr attributes = wisp_perf_attributes(&local, false);
    WISP_SCOPED_FD fd = wisp_perf_open(&attributes, WISP_THIS_THREAD, (int)cpu);
    return fd < 0 && errno == ENOENT;
}

/* False also where it cannot be known: for another machine, or without the right to ask. */
static bool is_refused(const struct command *command, const struct wisp_listed_event *listed)
{
    struct wisp_event event;
    struct wisp_error ignored;
    if (command->cpuinfo || listed->kind == WISP_EVENT_SOFTWARE || listed->kind == WISP_EVENT_OF_DEVICE)
        return false;
    if (!wisp_event_parse(listed->name, &event, &ignored))
        return true;
    for (size_t i = 0; i < command->cores.count; i++)
        if (listed->cores >> i & 1 && !is_refused_on(&event, &command->cores.items[i]))
            return false;
    return true;
}

static void print_core_name(const struct wisp_core *core)
{
    char cpus[CPU_LIST_SIZE];
    wisp_cpu_set_format(&core->cpus, cpus, sizeof(cpus));
    wisp_text_print(stdout, core->name);
    printf(" (CPU%s %s)", wisp_cpu_set_count(&core->cpus) == 1 ? "" : "s", cpus);
}

static void print_core(const struct wisp_core *core)
{
    print_core_name(core);
    if (core->model.counters)
        printf(", %u event counters", core->model.counters);
    if (core->model.name && !*core->model.events)
        fputs(", no counters that wisprof has a table for", stdout);
    else if (wisp_model_is_architectural(&core->model))
        fputs(", with the architecture's table", stdout);
    if (*core->pmu.name) {
        fputs(", PMU ", stdout);
        wisp_text_print(stdout, core->pmu.name);
    }
    putchar('\n');
}

static void print_heading(const struct wisp_cores *cores, const struct wisp_listed_event *first)
{
    printf("\n%s", kinds[first->kind].heading);
    const char *separator = " ";
    for (size_t i = 0; has_code(first) && i < cores->count; i++) {
        if (first->cores >> i & 1) {
            fputs(separator, stdout);
            print_core_name(&cores->items[i]);
            separator = ", ";
        }
    }
    puts(":");
}

static void print_event(const struct command *command, const struct wisp_listed_event *event)
{
    fputs("  ", stdout);
    wisp_text_print(stdout, event->name);
    printf("%*s ", NAME_COLUMNS - (int)WISP_MIN(wisp_text_width(event->name), NAME_COLUMNS), "");
    if (has_code(event) && event->cores)
        printf("r%-*.2" PRIx64, CODE_COLUMNS, event->code);
    printf("%s%s", is_refused(command, event) ? "[not here] " : "", event->description);
    /* The generic events' many spellings would swamp the list, so they are for those who search. */
    if (*event->aliases && (command->word || event->kind != WISP_EVENT_GENERIC))
        printf(" (also %s)", event->aliases);
    putchar('\n');
}

static void print_text(const struct command *command)
{
    const struct wisp_cores *cores = &command->cores;
    for (size_t i = 0; i < cores->count; i++)
        print_core(&cores->items[i]);
    if (cores->has_one_id_for_all)
        puts("This cpuinfo gives several CPUs one identity, so it may hide another kind of core.");

    const struct wisp_listed_event *previous = NULL;
    WISP_FOR_EACH (event, &command->list) {
        if (!previous || previous->kind != event->kind || previous->cores != event->cores)
            print_heading(cores, event);
        print_event(command, event);
        previous = event;
    }
}

static void write_event(struct wisp_json *json, const struct command *command, const struct wisp_listed_event *event)
{
    wisp_json_begin_object(json, NULL);
    wisp_json_string(json, "name", event->name);
    if (has_code(event))
        wisp_json_number(json, "code", event->code);
    else
        wisp_json_string(json, "code", NULL);
    wisp_json_string(json, "description", event->description);
    wisp_json_string(json, "kind", kinds[event->kind].name);
    wisp_json_bool(json, "refused", is_refused(command, event));

    wisp_json_begin_array(json, "aliases");
    struct wisp_name alias;
    for (const char *aliases = event->aliases; wisp_take_name(&aliases, &alias);)
        wisp_json_string(json, NULL, alias.text);
    wisp_json_end_array(json);

    wisp_json_begin_array(json, "cores");
    for (size_t i = 0; i < command->cores.count; i++)
        if (event->cores >> i & 1)
            wisp_json_number(json, NULL, i);
    wisp_json_end_array(json);
    wisp_json_end_object(json);
}

static void write_json(const struct command *command)
{
    struct wisp_json json = {.out = stdout};
    wisp_json_begin_object(&json, NULL);
    wisp_cores_write_json(&json, &command->cores);
    wisp_json_bool(&json, "may_hide_cores", command->cores.has_one_id_for_all);
    wisp_json_begin_array(&json, "events");
    WISP_FOR_EACH (event, &command->list) {
        write_event(&json, command, event);
    }
    wisp_json_end_array(&json);
    wisp_findings_write_json(&json, &command->findings);
    wisp_json_end_object(&json);
}

int wisp_events_command(char *const *arguments)
{
    struct command command = {0};
    struct wisp_error error;
    enum wisp_parse_result parsed = wisp_parse_arguments(&syntax, arguments, take, &command);
    if (parsed != WISP_PARSED)
        return parsed == WISP_HELP_SHOWN ? EXIT_SUCCESS : WISP_EXIT_WRONG_CALL;

    bool succeeded = gather(&command, &error);
    bool is_finding = !succeeded && *error.finding.id;
    if (is_finding)
        wisp_findings_add(&command.findings, &error.finding);
    if (command.wants_json)
        write_json(&command);
    else if (succeeded)
        print_text(&command);
    WISP_FREE_VECTOR(&command.list);

    if ((fflush(stdout) != 0 || ferror(stdout)) && succeeded)
        succeeded = wisp_fail_errno(&error, "cannot write the result");
    wisp_findings_print(stderr, &command.findings);
    if (!succeeded && !is_finding)
        wisp_finding_print(stderr, &error.finding);
    return succeeded ? EXIT_SUCCESS : WISP_EXIT_FAILURE;
}
