#include "pmu/event_list.h"

#include <linux/perf_event.h>

#include "base/text.h"
#include "pmu/generic.h"

struct builder {
    const struct wisp_cores *cores;
    struct wisp_event_list *list;
    const struct wisp_core *core; /* whose events are being added */
    const char *device;           /* or else which PMU's */
    bool is_out_of_memory;
};

static bool append(struct builder *builder, struct wisp_listed_event *event)
{
    event->order = builder->list->count;
    if (!WISP_PUSH(builder->list, *event))
        builder->is_out_of_memory = true;
    return !builder->is_out_of_memory;
}

static void add_generic_events(struct builder *builder)
{
    const struct wisp_generic_event *generic = NULL;
    for (size_t i = 0; (generic = wisp_generic_event_at(i)); i++) {
        struct wisp_listed_event event = {
            .description = generic->description,
            .kind = generic->type == PERF_TYPE_SOFTWARE ? WISP_EVENT_SOFTWARE : WISP_EVENT_GENERIC,
            .cores = (uint8_t)((1U << builder->cores->count) - 1),
        };
        wisp_copy_text(event.name, sizeof(event.name), generic->name);
        wisp_copy_text(event.aliases, sizeof(event.aliases), generic->aliases);
        append(builder, &event);
    }
}

static bool add_to_core(struct builder *builder, struct wisp_listed_event *event)
{
    event->cores = (uint8_t)(1U << (builder->core - builder->cores->items));
    WISP_FOR_EACH (known, builder->list) {
        if (known->kind == event->kind && known->code == event->code && strcmp(known->name, event->name) == 0) {
            known->cores |= event->cores;
            return true;
        }
    }
    return append(builder, event);
}

static bool add_table_event(const struct wisp_table_event *own, void *context)
{
    struct builder *builder = context;
    struct wisp_listed_event event = {.description = own->description, .kind = WISP_EVENT_OF_CORE, .code = own->code};
    wisp_copy_text(event.name, sizeof(event.name), own->name);

    /* An old spelling gives way to an event that has it as its name, as DCACHE_ACCESS does on the PJ4. */
    struct wisp_name alias;
    for (const char *aliases = own->aliases; wisp_take_name(&aliases, &alias);) {
        struct wisp_table_event meant;
        size_t used = strlen(event.aliases);
        if (wisp_model_find_event(&builder->core->model, alias.text, &meant) && meant.code == own->code)
            snprintf(event.aliases + used, sizeof(event.aliases) - used, "%s%s", used ? " " : "", alias.text);
    }
    return add_to_core(builder, &event);
}

static bool add_sysfs_event(const char *name, uint64_t config, void *context)
{
    struct builder *builder = context;
    struct wisp_listed_event event = {.description = "Named by the kernel", .code = config};
    if (builder->device) {
        event.kind = WISP_EVENT_OF_DEVICE;
        int length = snprintf(event.name, sizeof(event.name), "%s/%s/", builder->device, name);
        return length >= (int)sizeof(event.name) || append(builder, &event);
    }
    struct wisp_table_event own;
    if (wisp_generic_event_named(name) || wisp_model_find_event(&builder->core->model, name, &own))
        return true;
    event.kind = WISP_EVENT_OF_SYSFS;
    wisp_copy_text(event.name, sizeof(event.name), name);
    return add_to_core(builder, &event);
}

static void add_device_events(const char *pmu, void *context)
{
    struct builder *builder = context;
    for (size_t i = 0; i < builder->cores->count; i++)
        if (strcmp(builder->cores->items[i].pmu.name, pmu) == 0)
            return;
    builder->device = pmu;
    wisp_sysfs_each_event(builder->cores->root, pmu, add_sysfs_event, builder);
}

static int compare_events(const void *left_event, const void *right_event)
{
    const struct wisp_listed_event *left = left_event;
    const struct wisp_listed_event *right = right_event;
    if (left->kind != right->kind)
        return WISP_COMPARE(left->kind, right->kind);
    if (left->cores == right->cores)
        return WISP_COMPARE(left->order, right->order);
    int by_reach = __builtin_popcount(right->cores) - __builtin_popcount(left->cores);
    return by_reach ? by_reach : WISP_COMPARE(left->cores, right->cores);
}

bool wisp_event_list_make(const struct wisp_cores *cores, struct wisp_event_list *list)
{
    struct builder builder = {.cores = cores, .list = list};
    add_generic_events(&builder);
    for (builder.core = cores->items; builder.core < cores->items + cores->count; builder.core++) {
        wisp_model_each_event(&builder.core->model, add_table_event, &builder);
        if (*builder.core->pmu.name)
            wisp_sysfs_each_event(cores->root, builder.core->pmu.name, add_sysfs_event, &builder);
    }
    if (!cores->is_from_copy)
        wisp_sysfs_each_pmu(cores->root, add_device_events, &builder);
    WISP_SORT(list, compare_events);
    return !builder.is_out_of_memory;
}
