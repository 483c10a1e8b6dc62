/* The half of event.h that reads and writes names. */
#include <ctype.h>
#include <linux/perf_event.h>
#include <string.h>

#include "base/text.h"
#include "pmu/event_list.h"
#include "pmu/generic.h"
#include "pmu/tracepoint.h"

enum {
    MAX_TEXT_SIZE = 200
};

static void set_name(struct wisp_event *event, const char *name)
{
    const char *modifier = event->user_only ? ":u" : "";
    snprintf(event->name, sizeof(event->name), "%.60s%s", name, event->kernel_only ? ":k" : modifier);
}

struct wisp_event wisp_event_clock_like(const struct wisp_event *like)
{
    struct wisp_event clock = {.type = PERF_TYPE_SOFTWARE,
                               .config = PERF_COUNT_SW_CPU_CLOCK,
                               .user_only = like->user_only,
                               .kernel_only = like->kernel_only};
    set_name(&clock, "cpu-clock");
    return clock;
}

bool wisp_event_read_number(const char *name, uint64_t *code)
{
    bool is_bare_hex = name[0] == '0' && tolower((unsigned char)name[1]) == 'x';
    if (!is_bare_hex && (tolower((unsigned char)name[0]) != 'r' || !isxdigit((unsigned char)name[1])))
        return false;
    char *end = NULL;
    errno = 0;
    *code = strtoull(is_bare_hex ? name : name + 1, &end, 16);
    return *end == '\0' && errno == 0;
}

static bool parse_raw(const char *name, struct wisp_event *event)
{
    uint64_t code = 0;
    if (!wisp_event_read_number(name, &code))
        return false;
    event->config = code;
    set_name(event, name);
    return true;
}

static void add_core(struct wisp_event *event, size_t index, uint64_t config)
{
    if (!event->cores)
        event->config = config;
    event->cores |= (uint8_t)(1U << index);
    event->configs[index] = config;
}

/* Looks the name up for each core, or only for those of the PMU `only`. */
static bool parse_named(const char *name, const char *only, struct wisp_event *event)
{
    const struct wisp_cores *cores = wisp_cores_here();
    const char *spelling = name;
    for (size_t i = 0; i < cores->count; i++) {
        const struct wisp_core *core = &cores->items[i];
        struct wisp_table_event own;
        uint64_t config = 0;
        if (only && strcmp(core->pmu.name, only) != 0)
            continue;
        if (wisp_model_find_event(&core->model, name, &own)) {
            /* Where sysfs lists no PMU, the oprofile driver may take the event. */
            if (!*core->pmu.name || wisp_core_can_select(core, own.code))
                add_core(event, i, own.code);
            spelling = own.name;
        } else if (*core->pmu.name && wisp_sysfs_find_event(cores->root, core->pmu.name, name, &config)) {
            add_core(event, i, config);
        }
    }
    set_name(event, spelling);
    return event->cores != 0;
}

/* pmu/name/ or pmu/field=value,.../ */
static bool parse_with_pmu(char *text, struct wisp_event *event, struct wisp_error *error)
{
    char whole[WISP_EVENT_NAME_SIZE];
    wisp_copy_text(whole, sizeof(whole), text);
    const char *pmu_name = strsep(&text, "/");
    const char *terms = strsep(&text, "/");
    if (!text || *text || !*terms)
        return wisp_fail(error, "cannot read the event '%s'; write it as PMU/NAME/ or PMU/FIELD=VALUE,.../", whole);

    const struct wisp_cores *cores = wisp_cores_here();
    struct wisp_cpu_pmu pmu;
    if (!wisp_sysfs_find_pmu(cores->root, pmu_name, &pmu)) {
        wisp_finding_init(&error->finding, WISP_EVENT_UNSUPPORTED, "this kernel has no PMU named '%s'", pmu_name);
        wisp_finding_set_fix(&error->finding, "see which it has: wisprof events");
        return false;
    }
    if (!parse_named(terms, pmu.name, event)) {
        if (!parse_raw(terms, event) && !wisp_sysfs_encode(cores->root, pmu.name, terms, &event->config, error))
            return false;
        for (size_t i = 0; i < cores->count; i++)
            if (strcmp(cores->items[i].pmu.name, pmu.name) == 0)
                add_core(event, i, event->config);
    }
    event->type = pmu.type;
    set_name(event, whole);
    return true;
}

/* ARM's own inst_retired is exactly what the generic event counts, so x86's aliases hold for every core. */
static bool parse_plain(const char *name, struct wisp_event *event, struct wisp_error *error)
{
    const struct wisp_generic_event *generic = wisp_generic_event_named(name);
    if (!generic)
        return parse_raw(name, event) || parse_named(name, NULL, event) ||
               wisp_event_fail_unknown(wisp_cores_here(), name, error);
    event->type = generic->type;
    event->config = generic->config;
    set_name(event, generic->name);
    return true;
}

static bool starts_with_generic_name(const char *text)
{
    char name[MAX_TEXT_SIZE];
    wisp_copy_text(name, strcspn(text, ":") + 1, text);
    return wisp_generic_event_named(name);
}

static bool parse_tracepoint(const char *name, struct wisp_event *event, struct wisp_error *error)
{
    struct wisp_tracepoint tracepoint;
    if (!wisp_tracepoint_find(name, NULL, &tracepoint, error))
        return false;
    event->type = PERF_TYPE_TRACEPOINT;
    event->config = tracepoint.id;
    set_name(event, name);
    return true;
}

/* Cuts the modifiers off: what follows a colon, or the last slash. */
static bool take_modifiers(char *name, struct wisp_event *event)
{
    char *last_slash = strrchr(name, '/');
    char *start = last_slash && last_slash != strchr(name, '/') ? last_slash + 1 : name + strcspn(name, ":");
    const char *modifiers = start + (*start == ':');
    bool user = strpbrk(modifiers, "uU");
    bool kernel = strpbrk(modifiers, "kK");
    bool are_known = modifiers[strspn(modifiers, "uUkK")] == '\0';
    event->user_only = user && !kernel;
    event->kernel_only = kernel && !user;
    *start = '\0';
    return are_known;
}

bool wisp_event_parse(const char *text, struct wisp_event *event, struct wisp_error *error)
{
    char name[MAX_TEXT_SIZE];
    *event = (struct wisp_event){.type = PERF_TYPE_RAW};
    text += strspn(text, " ");
    size_t length = strlen(text);
    while (length > 0 && text[length - 1] == ' ')
        length--;
    if (length >= sizeof(name))
        return wisp_fail(error, "unknown event '%.40s...'; no name is that long", text);
    wisp_copy_text(name, length + 1, text);

    if (wisp_looks_like_tracepoint(name) && !starts_with_generic_name(name))
        return parse_tracepoint(name, event, error);
    bool modifiers_are_known = take_modifiers(name, event);
    if (!(strchr(name, '/') ? parse_with_pmu(name, event, error) : parse_plain(name, event, error)))
        return false;
    return modifiers_are_known ||
           wisp_fail(error, "unknown modifier in '%s'; use :u for user code or :k for the kernel, and -c for a count",
                     text);
}

size_t wisp_event_list_span(const char *list)
{
    bool in_slashes = false;
    size_t length = 0;
    for (; list[length] && (in_slashes || list[length] != ','); length++)
        in_slashes ^= list[length] == '/';
    return length;
}
