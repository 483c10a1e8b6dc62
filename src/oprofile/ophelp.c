/* `ophelp`: lists and checks the events of this CPU, or of another. */
#include <getopt.h>
#include <inttypes.h>

#include "base/text.h"
#include "oprofile/commands.h"
#include "oprofile/event_list.h"
#include "oprofile/events.h"

enum {
    CALLGRAPH = 256,
    HELP
};

static const struct option options[] = {
    {"cpu-type", required_argument, NULL, 'c'},
    {"check-events", no_argument, NULL, 'e'},
    {"unit-mask", no_argument, NULL, 'u'},
    {"extra-mask", no_argument, NULL, 'E'},
    {"get-cpu-type", no_argument, NULL, 'r'},
    {"get-default-event", no_argument, NULL, 'd'},
    {"xml", no_argument, NULL, 'X'},
    {"ignore-count", no_argument, NULL, 'i'},
    {"callgraph", required_argument, NULL, CALLGRAPH},
    {"version", no_argument, NULL, 'v'},
    {"help", no_argument, NULL, HELP},
    {"usage", no_argument, NULL, HELP},
    {0},
};

static const char usage[] = "usage: ophelp [OPTIONS] [EVENT...]\n"
                            "Lists the events, or gives the number of one.\n"
                            "  -c, --cpu-type=TYPE      of another CPU, such as arm/armv7-ca9\n"
                            "  -e, --check-events       check them, and give the counter of each\n"
                            "  -u, --unit-mask          give the default mask\n"
                            "  -r, --get-cpu-type\n"
                            "  -d, --get-default-event\n"
                            "  -X, --xml\n"
                            "\nexamples:\n"
                            "  ophelp -c arm/armv7-ca9\n";

static bool look_up(const struct wisp_op_cpu *cpu, const char *text, struct wisp_op_event *spec,
                    struct wisp_op_listed_event *event, struct wisp_error *error)
{
    return wisp_op_event_parse(text, true, spec, error) &&
           (wisp_op_find_event(cpu, spec->name, event) || wisp_fail(error, "No such event \"%s\"", spec->name));
}

/* On ARM, counter 0 is the one for cycles. */
static bool check_events(const struct wisp_op_cpu *cpu, char **texts, struct wisp_error *error)
{
    struct wisp_op_event specs[WISP_MAX_EVENTS];
    struct wisp_op_listed_event events[WISP_MAX_EVENTS];
    size_t count = 0;
    unsigned needed = 0;
    for (; texts[count]; count++) {
        if (count == WISP_MAX_EVENTS)
            return wisp_fail(error, "More than %d events specified", WISP_MAX_EVENTS);
        const struct wisp_op_event *spec = &specs[count];
        if (!look_up(cpu, texts[count], &specs[count], &events[count], error))
            return false;
        if (spec->unit_mask && spec->unit_mask != events[count].unit_mask && !cpu->is_x86)
            return wisp_fail(error, "Invalid unit mask 0x%" PRIx32 " for event %s", spec->unit_mask, spec->name);
        for (const struct wisp_op_event *other = specs; other < spec; other++)
            if (wisp_is_same_name(other->name, spec->name) && other->unit_mask == spec->unit_mask &&
                other->kernel == spec->kernel && other->user == spec->user)
                return wisp_fail(error, "All events must be distinct.");
        needed += !events[count].is_cycles;
    }
    if (!wisp_op_check_counters(&cpu->model, needed, error))
        return false;
    unsigned next = cpu->is_x86 ? 0 : 1;
    for (size_t i = 0; i < count; i++)
        printf("%u ", events[i].is_cycles && !cpu->is_x86 ? 0 : next++);
    putchar('\n');
    return true;
}

static bool answer_about_event(const struct wisp_op_cpu *cpu, int question, char **texts, struct wisp_error *error)
{
    struct wisp_op_event spec;
    struct wisp_op_listed_event event = {0};
    if (!texts[0] || (texts[1] && question != 'e'))
        return wisp_fail(error, "ophelp: give %s event", question == 'e' ? "at least one" : "exactly one");
    if (question == 'e')
        return check_events(cpu, texts, error);
    if (!look_up(cpu, texts[0], &spec, &event, error))
        return false;
    uint32_t value = question == 'u' ? event.unit_mask : event.number;
    printf("%" PRIu32 "\n", question == 'E' ? 0 : value);
    return true;
}

static bool answer(const struct wisp_op_cpu *cpu, int question, char **texts, struct wisp_error *error)
{
    if (question == 'r') {
        wisp_text_print(stdout, cpu->name);
        putchar('\n');
    } else if (question == 'd') {
        struct wisp_op_event event = wisp_op_default_event(cpu);
        wisp_op_event_print(stdout, &event);
        putchar('\n');
    } else if (question != 'X' && (question || *texts)) {
        return answer_about_event(cpu, question, texts, error);
    } else if (strcmp(cpu->type, "timer") == 0) {
        puts("Using timer interrupt.");
    } else {
        wisp_op_list_events(cpu, question ? WISP_OP_LIST_XML : WISP_OP_LIST_TEXT);
    }
    return true;
}

int wisp_ophelp_command(int count, char **arguments)
{
    const char *type = NULL;
    int question = 0;
    for (int id = 0; (id = getopt_long(count, arguments, "c:euErdXiv", options, NULL)) != -1;) {
        if (id == 'v' || id == HELP || id == '?')
            return wisp_op_help_or_version("ophelp", id == 'v', usage, id == '?');
        if (id == 'c')
            type = optarg + (*optarg == '=');
        else if (id != 'i' && id != CALLGRAPH)
            question = id;
    }
    struct wisp_op_cpu cpu = wisp_op_cpu_here();
    struct wisp_error error;
    bool is_known = !type || wisp_op_cpu_of_type(type, &cpu) ||
                    wisp_fail(&error, "cpu_type '%s' is not valid; give one such as arm/armv7-ca9, or none", type);
    return is_known && answer(&cpu, question, arguments + optind, &error) ? EXIT_SUCCESS : wisp_op_complain(&error);
}
