#include "cli/remote_names.h"

#include "base/text.h"
#include "remote/pull.h"

/* Of the samples, in and below an image's unnamed code. A tree shows nothing under 0.5%. */
#define LEAST_PERCENT 0.1

/* Returns the count of all samples. Recursion counts several times, which at worst pulls an image too many. */
static uint64_t count_unnamed(const struct wisp_profile *profile, uint64_t *of_image)
{
    WISP_SCOPED_MEMORY uint64_t *of_stack = calloc(profile->stacks.count + 1, sizeof(*of_stack));
    uint64_t total = 0;
    if (!of_stack)
        return 0;
    WISP_FOR_EACH (cell, &profile->cells) {
        of_stack[cell->stack] += cell->amount.samples;
        total += cell->amount.samples;
    }
    for (size_t index = profile->stacks.count; index-- > 0;) {
        const struct wisp_profile_stack *stack = &profile->stacks.items[index];
        const struct wisp_profile_function *function =
            &profile->functions.items[profile->frames.items[stack->frame].function];
        if (stack->parent != WISP_NONE)
            of_stack[stack->parent] += of_stack[index];
        if (!function->has_symbol && function->image != WISP_NONE)
            of_image[function->image] += of_stack[index];
    }
    return total;
}

void wisp_pull_missing_names(struct wisp_remote *remote, const struct wisp_profile *profile, bool is_quiet)
{
    WISP_SCOPED_MEMORY uint64_t *unnamed = calloc(profile->images.count + 1, sizeof(*unnamed));
    uint64_t total = unnamed ? count_unnamed(profile, unnamed) : 0;
    for (size_t i = 0; total > 0 && i < profile->images.count; i++) {
        const struct wisp_profile_image *image = &profile->images.items[i];
        struct wisp_error error;
        uint64_t size = 0;
        if (wisp_percent(unnamed[i], total) < LEAST_PERCENT)
            continue;
        if (!wisp_pull_image(remote, &image->entry, &size, &error)) {
            wisp_finding_print(stderr, &error.finding);
            return; /* the cause is most likely the same for the others */
        }
        if (size > 0 && !is_quiet) {
            fputs("  pulled ", stderr);
            wisp_text_print(stderr, image->name);
            fprintf(stderr, " (%s) for its names\n", wisp_format_size(size).text);
        }
    }
}
