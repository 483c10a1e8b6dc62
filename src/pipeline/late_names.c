#include "pipeline/late_names.h"

/* Functions of other processes, or that lay there earlier, to look past. */
#define MAX_RIVALS 64

static void catch_up(struct wisp_late_names *names, const struct wisp_segment *segment)
{
    size_t count = names->by_start.count;
    for (; names->functions_seen < segment->functions.count; names->functions_seen++) {
        const struct wisp_function_entry *function = &segment->functions.items[names->functions_seen];
        struct wisp_late_name name = {function->start, (uint32_t)names->functions_seen};
        if (function->name && segment->images.items[function->image].kind == WISP_IMAGE_ANONYMOUS &&
            !WISP_PUSH(&names->by_start, name))
            break;
    }
    if (names->by_start.count > count)
        WISP_SORT(&names->by_start, wisp_compare_keys);
}

const struct wisp_function_entry *wisp_find_late_name(struct wisp_late_names *names, const struct wisp_segment *segment,
                                                      uint32_t image, uint64_t address)
{
    catch_up(names, segment);
    const struct wisp_function_entry *found = NULL;
    size_t count = WISP_COUNT_UP_TO(&names->by_start, address);
    for (size_t back = 1; back <= count && back <= MAX_RIVALS; back++) {
        const struct wisp_function_entry *function =
            &segment->functions.items[names->by_start.items[count - back].function];
        if (function->image != image || address - function->start >= function->size)
            continue;
        if (found && strcmp(found->name, function->name) != 0)
            return NULL; /* which of the two ran is not known */
        found = function;
    }
    return found;
}

void wisp_late_names_free(struct wisp_late_names *names)
{
    WISP_FREE_VECTOR(&names->by_start);
    names->functions_seen = 0;
}
