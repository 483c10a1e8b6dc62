#include "profile/unnamed.h"

#include "image/locate.h"

/* An image gets a finding when its code without names has one of these shares of the weight. */
#define LEAST_SELF_PERCENT 5
#define LEAST_TOTAL_PERCENT 20
/* Libraries start every process and thread with so many frames, whose names tell nothing. */
#define START_UP_DEPTH 3

struct share {
    uint32_t image;
    uint64_t self, total;
};

/* Of each stack, the frames that are their image's outermost without a name form a chain. */
struct link {
    uint32_t last; /* the innermost such stack, at or above this one, or WISP_NONE */
    uint32_t depth;
};

static uint32_t last_above(const struct wisp_profile *profile, const struct link *links, uint32_t stack)
{
    uint32_t parent = profile->stacks.items[stack].parent;
    return parent == WISP_NONE ? WISP_NONE : links[parent].last;
}

static bool lacks_name(const struct wisp_profile *profile, uint32_t stack)
{
    return !profile->functions.items[wisp_stack_function(profile, stack)].has_symbol;
}

static void link_stack(const struct wisp_profile *profile, struct link *links, uint32_t stack)
{
    uint32_t parent = profile->stacks.items[stack].parent;
    links[stack] = (struct link){last_above(profile, links, stack), parent == WISP_NONE ? 1 : links[parent].depth + 1};
    if (!lacks_name(profile, stack))
        return;
    uint32_t image = wisp_stack_image(profile, stack);
    if (links[stack].depth <= START_UP_DEPTH && strstr(profile->images.items[image].name, ".so"))
        return;
    for (uint32_t above = links[stack].last; above != WISP_NONE; above = last_above(profile, links, above))
        if (wisp_stack_image(profile, above) == image)
            return;
    links[stack].last = stack;
}

static bool measure(const struct wisp_selection *selection, struct share *shares)
{
    const struct wisp_profile *profile = selection->profile;
    WISP_SCOPED_MEMORY struct link *links = calloc(profile->stacks.count + 1, sizeof(*links));
    if (!links)
        return false;
    for (uint32_t image = 0; image < profile->images.count; image++)
        shares[image].image = image;
    for (uint32_t stack = 0; stack < profile->stacks.count; stack++) {
        link_stack(profile, links, stack);
        uint64_t weight = selection->of_stack.items[stack].weight;
        if (lacks_name(profile, stack))
            shares[wisp_stack_image(profile, stack)].self += weight;
        for (uint32_t at = links[stack].last; weight && at != WISP_NONE; at = last_above(profile, links, at))
            shares[wisp_stack_image(profile, at)].total += weight;
    }
    return true;
}

static int compare_shares(const void *left, const void *right)
{
    const struct share *a = left;
    const struct share *b = right;
    if (a->self != b->self)
        return WISP_COMPARE(b->self, a->self);
    return a->total != b->total ? WISP_COMPARE(b->total, a->total) : WISP_COMPARE(a->image, b->image);
}

static void explain_generated(double self, struct wisp_finding *finding)
{
    wisp_finding_init(finding, WISP_NO_SYMBOLS, "%.0f%% of the samples are in generated code, which has no symbols",
                      self);
    wisp_finding_set_consequence(finding, "it is all shown as [anon]");
    wisp_finding_set_fix(
        finding,
        "have the runtime write whole lines to /tmp/perf-PID.map, a plain file of its own "
        "user, as node --perf-basic-prof does; or see where it is called from: wisprof report --callers '[anon]'");
}

static void explain_file(const struct wisp_profile_image *image, double self, double total,
                         struct wisp_finding *finding)
{
    const struct wisp_image_entry *entry = &image->entry;
    if (self >= LEAST_SELF_PERCENT)
        wisp_finding_init(finding, WISP_NO_SYMBOLS, "%.0f%% of the samples are in code of %s that no symbol covers",
                          self, entry->path);
    else
        wisp_finding_init(finding, WISP_NO_SYMBOLS,
                          "%.0f%% of the samples have callers in code of %s that no symbol covers", total, entry->path);
    wisp_finding_set_fix(finding, "add --sysroot DIR, a folder with the unstripped %.200s or its debug file (%s)",
                         image->name,
                         wisp_format_build((struct wisp_build){entry->build_id, entry->code_checksum}).text);
}

static void judge_image(struct wisp_selection *selection, const struct share *share)
{
    const struct wisp_profile_image *image = &selection->profile->images.items[share->image];
    double self = wisp_percent(share->self, selection->total.weight);
    double total = wisp_percent(share->total, selection->total.weight);
    /* The recorder has said why it could not read a file, or the kernel's names. */
    bool was_read = image->entry.kind == WISP_IMAGE_FILE && image->entry.word_size != 0;
    struct wisp_finding finding;
    if (image->entry.kind == WISP_IMAGE_ANONYMOUS && self >= LEAST_SELF_PERCENT)
        explain_generated(self, &finding);
    else if (was_read && (self >= LEAST_SELF_PERCENT || total >= LEAST_TOTAL_PERCENT))
        explain_file(image, self, total, &finding);
    else
        return;
    wisp_finding_set_subject(&finding, image->entry.path);
    wisp_findings_add(&selection->findings, &finding);
}

bool wisp_judge_names(struct wisp_selection *selection)
{
    size_t count = selection->profile->images.count;
    WISP_SCOPED_MEMORY struct share *shares = calloc(count + 1, sizeof(*shares));
    if (!shares || !measure(selection, shares))
        return false;
    qsort(shares, count, sizeof(*shares), compare_shares);
    for (size_t i = 0; i < count; i++)
        judge_image(selection, &shares[i]);
    return true;
}
