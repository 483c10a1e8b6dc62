#include "oprofile/event_list.h"

#include <ctype.h>
#include <inttypes.h>
#include <linux/perf_event.h>

#include "base/text.h"
#include "oprofile/events.h"
#include "pmu/generic.h"
#include "source/rate.h"

enum {
    DESCRIPTION_WIDTH = 72,
    ANDROID_RULE_WIDTH = 78,
    USUAL_COUNTERS = 4
};

struct lister {
    const struct wisp_op_cpu *cpu;
    enum wisp_op_listing listing;
};

static struct wisp_op_listed_event describe(const char *name, const char *description, uint32_t type, uint64_t config)
{
    struct wisp_event event = {.type = type, .config = config};
    struct wisp_op_listed_event listed = {.description = description,
                                          .least_count = wisp_shortest_period(&event),
                                          .is_cycles = wisp_event_is_cycles(&event)};
    for (size_t i = 0; name[i] && i + 1 < sizeof(listed.name.text); i++)
        listed.name.text[i] = (char)(name[i] == '-' ? '_' : toupper((unsigned char)name[i]));
    return listed;
}

static struct wisp_op_listed_event of_generic(const char *name, const struct wisp_generic_event *generic)
{
    struct wisp_op_listed_event listed = describe(name, generic->description, generic->type, generic->config);
    listed.number = generic->config;
    return listed;
}

static struct wisp_op_listed_event of_x86(const struct wisp_op_x86_event *event)
{
    struct wisp_op_listed_event listed = of_generic(event->name, wisp_generic_event_named(event->generic));
    listed.number = event->code;
    listed.unit_mask = event->unit_mask;
    return listed;
}

static struct wisp_op_listed_event of_table(const char *name, const struct wisp_table_event *event)
{
    struct wisp_op_listed_event listed = describe(name, event->description, PERF_TYPE_RAW, event->code);
    listed.number = event->oprofile_code;
    return listed;
}

static bool has_table(const struct wisp_op_cpu *cpu)
{
    return cpu->model.events && *cpu->model.events;
}

static struct wisp_op_listed_event cycles_of(const struct wisp_op_cpu *cpu)
{
    struct wisp_op_listed_event listed = of_generic("CPU_CYCLES", wisp_generic_event_named("cycles"));
    if (has_table(cpu))
        listed.number = wisp_model_oprofile_cycles(&cpu->model);
    return listed;
}

bool wisp_op_find_event(const struct wisp_op_cpu *cpu, const char *name, struct wisp_op_listed_event *event)
{
    const struct wisp_op_x86_event *on_x86 = cpu->is_x86 ? wisp_op_x86_event_named(name) : NULL;
    const struct wisp_generic_event *generic =
        wisp_generic_event_named(wisp_is_same_name(name, WISP_OP_TIMER) ? "cpu-clock" : name);
    struct wisp_table_event own;
    if (on_x86)
        *event = of_x86(on_x86);
    else if (generic && generic == wisp_generic_event_named("cycles"))
        *event = cpu->is_x86 ? of_x86(&wisp_op_x86_events[0]) : cycles_of(cpu);
    else if (has_table(cpu) && (wisp_model_find_event(&cpu->model, name, &own) ||
                                (generic && wisp_generic_event_on_model(generic, &cpu->model, &own))))
        *event = of_table(name, &own);
    else if (generic && (!has_table(cpu) || generic->type == PERF_TYPE_SOFTWARE))
        *event = of_generic(name, generic);
    else
        return false;
    return true;
}

static void print_wrapped(const char *text)
{
    while (*text) {
        size_t length = strlen(text);
        const char *blank = length > DESCRIPTION_WIDTH ? memrchr(text, ' ', DESCRIPTION_WIDTH) : NULL;
        length = blank ? (size_t)(blank - text) : length;
        printf("\t%.*s%s", (int)length, text, blank ? "\n" : "");
        text += length + (blank != NULL);
    }
}

static void print_attribute(const char *name, const char *text)
{
    printf(" %s=\"", name);
    for (; *text; text++) {
        if (strchr("<>&\"", *text))
            printf("&#%d;", *text);
        else
            putchar(isprint((unsigned char)*text) ? *text : '?');
    }
    putchar('"');
}

static void print_event(const struct lister *lister, struct wisp_op_listed_event event)
{
    if (lister->listing == WISP_OP_LIST_ANDROID) {
        printf("%-20s: %s\n", event.name.text, event.description);
    } else if (lister->listing == WISP_OP_LIST_XML) {
        unsigned counters = lister->cpu->model.counters ? lister->cpu->model.counters + 1 : USUAL_COUNTERS;
        fputs("<event", stdout);
        print_attribute("event_name", event.name.text);
        print_attribute("desc", event.description);
        printf(" counter_mask=\"%u\" min_count=\"%" PRIu64 "\"/>\n", (1U << counters) - 1, event.least_count);
    } else {
        printf("%s: (counter: all)\n", event.name.text);
        print_wrapped(event.description);
        printf(" (min count: %" PRIu64 ")\n", event.least_count);
        if (event.unit_mask)
            printf("\tUnit masks (default 0x%" PRIx32 ")\n\t----------\n\t0x%02" PRIx32 ": the usual mask\n",
                   event.unit_mask, event.unit_mask);
    }
}

/* Scripts look for their event in the list, so each older spelling has an entry too. */
static bool print_table_event(const struct wisp_table_event *event, void *context)
{
    const struct lister *lister = context;
    struct wisp_table_event meant;
    struct wisp_name name = {""};
    wisp_copy_text(name.text, sizeof(name.text), event->name);
    const char *aliases = event->aliases;
    do {
        if (!wisp_is_same_name(name.text, "CPU_CYCLES") &&
            wisp_model_find_event(&lister->cpu->model, name.text, &meant) && meant.code == event->code)
            print_event(lister, of_table(name.text, event));
    } while (wisp_take_name(&aliases, &name));
    return true;
}

static void print_heading(const struct lister *lister)
{
    if (lister->listing == WISP_OP_LIST_ANDROID) {
        printf("%-20s: %s\n", "name", "meaning");
        for (unsigned i = 0; i < ANDROID_RULE_WIDTH; i++)
            putchar('-');
        putchar('\n');
    } else if (lister->listing == WISP_OP_LIST_XML) {
        fputs("<?xml version=\"1.0\" ?>\n<help_events>\n<header", stdout);
        print_attribute("title", lister->cpu->name);
        puts(" schemaversion=\"1.1\" doc=\"wisprof events\"/>");
    } else {
        fputs("oprofile: available events for CPU type \"", stdout);
        wisp_text_print(stdout, lister->cpu->name);
        puts("\"\n\n`wisprof events` lists more names, and `wisprof doctor` says what this machine can sample.\n");
    }
}

void wisp_op_list_events(const struct wisp_op_cpu *cpu, enum wisp_op_listing listing)
{
    struct lister lister = {cpu, listing};
    print_heading(&lister);
    if (cpu->is_x86) {
        for (const struct wisp_op_x86_event *event = wisp_op_x86_events; event->name; event++)
            print_event(&lister, of_x86(event));
    } else {
        print_event(&lister, cycles_of(cpu));
    }
    if (has_table(cpu))
        wisp_model_each_event(&cpu->model, print_table_event, &lister);
    if (listing == WISP_OP_LIST_XML)
        puts("</help_events>");
}
