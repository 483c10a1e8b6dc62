#include "view/text_waits.h"

#include <inttypes.h>

#define BETWEEN_FRAMES " > "

enum {
    LABEL_WIDTH = 13,
    INNERMOST_FRAMES = 6,
    MOST_SITES = 3
};

static bool is_in_kernel(const struct wisp_profile *profile, uint32_t stack)
{
    uint32_t image = wisp_stack_image(profile, stack);
    if (image == WISP_NONE)
        return false;
    const struct wisp_image_entry *entry = &profile->images.items[image].entry;
    return entry->kind == WISP_IMAGE_MODULE || strcmp(entry->path, WISP_KERNEL_PATH) == 0;
}

static uint32_t user_part(const struct wisp_profile *profile, uint32_t stack)
{
    while (stack != WISP_NONE && is_in_kernel(profile, stack))
        stack = profile->stacks.items[stack].parent;
    return stack;
}

/* The frames of `stack` that lie above `outer`, callers first, in as many lines as they need. */
static bool print_frames(const struct wisp_page *page, const struct wisp_profile *profile, const char *label,
                         uint32_t stack, uint32_t outer, size_t most)
{
    WISP_VECTOR(uint32_t) path = {0};
    bool had_memory = true;
    for (; stack != outer && path.count < most && had_memory; stack = profile->stacks.items[stack].parent)
        had_memory = WISP_PUSH(&path, stack);
    if (path.count == 0)
        return had_memory;
    size_t used =
        (size_t)fprintf(page->out, "%*s %s", LABEL_WIDTH - 1, label, stack == outer ? "" : "..." BETWEEN_FRAMES);
    for (size_t i = path.count; i-- > 0;) {
        const char *name = profile->functions.items[wisp_stack_function(profile, path.items[i])].name;
        bool is_first = i + 1 == path.count;
        if (!is_first && used + strlen(BETWEEN_FRAMES) + wisp_text_width(name) > page->width)
            used = (size_t)fprintf(page->out, "\n%*s", LABEL_WIDTH - 1, "") - 1;
        used += (size_t)fprintf(page->out, "%s", is_first ? "" : BETWEEN_FRAMES);
        used += wisp_print_name(page, name, page->width - LABEL_WIDTH - strlen(BETWEEN_FRAMES));
    }
    fputc('\n', page->out);
    WISP_FREE_VECTOR(&path);
    return had_memory;
}

static bool print_stack(const struct wisp_page *page, const struct wisp_profile *profile, uint32_t stack, size_t most)
{
    uint32_t user = user_part(profile, stack);
    return print_frames(page, profile, "in", user, WISP_NONE, most) &&
           print_frames(page, profile, "kernel", stack, user, most);
}

static void print_thread(FILE *out, const struct wisp_profile_thread *thread)
{
    wisp_text_print(out, thread->name);
    if (thread->tid)
        fprintf(out, " (%" PRIu32 ")", thread->tid);
    if (thread->name != thread->process_name) {
        fputs(" of ", out);
        wisp_text_print(out, thread->process_name);
    }
    if (thread->device) {
        fputs(" on ", out);
        wisp_text_print(out, thread->device);
    }
}

static bool print_wait(const struct wisp_page *page, const struct wisp_profile *profile, const struct wisp_wait *wait,
                       enum wisp_shown_clock clock, size_t most_frames)
{
    FILE *out = page->out;
    fprintf(out, "\n%*s %s: ", LABEL_WIDTH - 1, wisp_format_duration(wait->length).text, wisp_state_names[wait->state]);
    print_thread(out, &profile->threads.items[wait->thread]);
    fprintf(out, ", %s %s\n", wait->length > wait->to ? "until" : "from",
            wisp_format_time(profile, clock, wait->length > wait->to ? wait->to : wisp_wait_start(wait)).text);
    if (!print_stack(page, profile, wisp_cell_site(profile, &profile->cells.items[wait->cell]), most_frames))
        return false;
    if (wait->waker != WISP_NONE) {
        fprintf(out, "%*s ", LABEL_WIDTH - 1, wait->state == WISP_STATE_BLOCKED ? "woken by" : "CPU held by");
        print_thread(out, &profile->threads.items[wait->waker]);
        fputc('\n', out);
        if (!print_stack(page, profile, wait->waker_stack, most_frames))
            return false;
    }
    if (wait->goes_on)
        fprintf(out, "%*sand still waiting when it was last seen\n", LABEL_WIDTH, "");
    return true;
}

bool wisp_print_waits(const struct wisp_page *page, const struct wisp_selection *selection,
                      const struct wisp_waits_list *waits, size_t limit, enum wisp_shown_clock clock, bool whole_stacks)
{
    const struct wisp_profile *profile = selection->profile;
    wisp_print_description(page, selection);
    size_t triggers = 0;
    WISP_FOR_EACH (marker, &profile->markers) {
        if (!wisp_starts_with(marker->text, WISP_TRIGGER_MARKER) || triggers++ >= limit)
            continue;
        fprintf(page->out, "At %s: ", wisp_format_time(profile, clock, marker->time).text);
        wisp_text_print(page->out, marker->text);
        fputc('\n', page->out);
    }
    for (size_t i = 0; i < WISP_MIN(waits->count, limit); i++)
        if (!print_wait(page, profile, &waits->items[i], clock, whole_stacks ? SIZE_MAX : INNERMOST_FRAMES))
            return false;
    if (waits->count > limit)
        fprintf(page->out, "\n%s shorter; --limit shows more, and --thread or --state narrows them\n",
                wisp_format_count(waits->count - limit).text);
    return true;
}

struct site {
    uint32_t stack; /* the user part, where there is one */
    enum wisp_state state;
    uint64_t weight;
};

static int compare_sites(const void *left, const void *right)
{
    const struct site *a = left;
    const struct site *b = right;
    return a->weight != b->weight ? WISP_COMPARE(b->weight, a->weight) : WISP_COMPARE(a->stack, b->stack);
}

bool wisp_print_wait_sites(const struct wisp_page *page, const struct wisp_selection *selection)
{
    const struct wisp_profile *profile = selection->profile;
    WISP_VECTOR(struct site) sites = {0};
    struct wisp_map places = {0};
    bool had_memory = true;
    WISP_FOR_EACH (cell, &selection->cells) {
        if (cell->state == WISP_STATE_RUNNING)
            continue;
        uint32_t whole = wisp_cell_site(profile, cell);
        uint32_t user = user_part(profile, whole);
        struct site site = {user == WISP_NONE ? whole : user, cell->state, cell->amount.weight};
        uint32_t place = wisp_map_get(&places, site.stack, site.state);
        if (place)
            sites.items[place - 1].weight += site.weight;
        else if (!WISP_PUSH(&sites, site) || !wisp_map_put(&places, site.stack, site.state, (uint32_t)sites.count))
            had_memory = false;
    }
    WISP_SORT(&sites, compare_sites);
    if (sites.count > 0)
        fputs("\nWhere threads waited most (--tree has all places, and --waits single waits):\n", page->out);
    for (size_t i = 0; i < WISP_MIN(sites.count, MOST_SITES) && had_memory; i++) {
        fprintf(page->out, "%*.1f%% %s\n", LABEL_WIDTH - 2,
                wisp_percent(sites.items[i].weight, selection->total.weight), wisp_state_names[sites.items[i].state]);
        had_memory = print_stack(page, profile, sites.items[i].stack, INNERMOST_FRAMES);
    }
    WISP_FREE_VECTOR(&sites);
    wisp_map_free(&places);
    return had_memory;
}

void wisp_print_markers(FILE *out, const struct wisp_profile *profile, enum wisp_shown_clock clock)
{
    WISP_FOR_EACH (marker, &profile->markers) {
        fprintf(out, "%14s ", wisp_format_time(profile, clock, marker->time).text);
        wisp_text_print(out, marker->text);
        fputc('\n', out);
    }
}
