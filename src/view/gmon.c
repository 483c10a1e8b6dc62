/* A selection's main image as a gmon.out. Bins count in units of the mean sample, so that shares follow weight. */
#include <math.h>

#include "base/text.h"
#include "view/export_formats.h"
#include "view/gmon_file.h"

#define LARGEST_FILE (1024 * WISP_MIB)

struct arc {
    uint64_t caller, callee, count;
};

struct gmon_export {
    const struct wisp_selection *selection;
    const struct wisp_profile *profile;
    uint32_t image;
    struct wisp_amount total; /* in that image */
    bool knows_byte_order;
    struct wisp_gmon file;
    struct wisp_gmon_histogram histogram;
    WISP_VECTOR(struct arc) arcs;
};

static const struct wisp_profile_image *image_of(const struct gmon_export *gmon)
{
    return &gmon->profile->images.items[gmon->image];
}

static uint64_t address_of(const struct gmon_export *gmon, uint32_t stack)
{
    const struct wisp_profile_frame *frame = &gmon->profile->frames.items[gmon->profile->stacks.items[stack].frame];
    return wisp_link_address(image_of(gmon), wisp_lookup_offset(frame->offset, frame->flags));
}

/* A recording does not store the byte order of an image. */
static bool describe_target(struct gmon_export *gmon)
{
    const struct wisp_profile_image *image = image_of(gmon);
    const char *path = image->files.code ? image->files.code : image->files.lines;
    struct wisp_elf elf = WISP_NO_ELF;
    gmon->knows_byte_order = path && wisp_elf_open(&elf, path);
    gmon->file.word_size = gmon->knows_byte_order ? elf.word_size : image->entry.word_size;
    if (gmon->knows_byte_order) {
        gmon->file.big_endian = elf.big_endian;
        wisp_elf_close(&elf);
    }
    bool has_addresses = image->entry.range_count > 0 || image->files.kernel_origin != 0;
    return has_addresses && (gmon->file.word_size == sizeof(uint32_t) || gmon->file.word_size == sizeof(uint64_t));
}

/* The spots get weights for counts. */
static bool gather(struct gmon_export *gmon)
{
    const struct wisp_profile *profile = gmon->profile;
    WISP_SCOPED_MEMORY struct wisp_amount *inclusive = wisp_inclusive_amounts(gmon->selection);
    bool had_memory = inclusive != NULL;
    for (uint32_t stack = 0; had_memory && stack < profile->stacks.count; stack++) {
        struct wisp_amount self = gmon->selection->of_stack.items[stack];
        uint32_t parent = profile->stacks.items[stack].parent;
        if (inclusive[stack].samples == 0 || wisp_stack_image(profile, stack) != gmon->image)
            continue;
        uint64_t address = address_of(gmon, stack);
        wisp_amount_add(&gmon->total, self);
        if (self.samples > 0)
            had_memory = WISP_PUSH(&gmon->histogram.spots, (struct wisp_gmon_spot){address, self.weight});
        if (had_memory && parent != WISP_NONE && wisp_stack_image(profile, parent) == gmon->image)
            had_memory =
                WISP_PUSH(&gmon->arcs, (struct arc){address_of(gmon, parent), address, inclusive[stack].samples});
    }
    return had_memory;
}

/* It rounds the running sum, so that no error builds up over a function or the whole. */
static void scale_histogram(struct gmon_export *gmon)
{
    struct wisp_gmon_histogram *histogram = &gmon->histogram;
    double per_weight = (double)gmon->total.samples / (double)WISP_MAX(gmon->total.weight, 1);
    if (gmon->profile->events.items[gmon->selection->event].unit == WISP_UNIT_NANOSECONDS) {
        histogram->hertz = (uint32_t)fmin(fmax(round(per_weight * (double)WISP_NS_PER_SECOND), 1), INT32_MAX);
        per_weight = (double)histogram->hertz / (double)WISP_NS_PER_SECOND;
    }
    WISP_SORT(&histogram->spots, wisp_compare_keys);
    histogram->low = histogram->spots.items[0].address;
    histogram->high = histogram->spots.items[histogram->spots.count - 1].address;
    histogram->bin_size = WISP_GMON_NARROWEST_BIN;
    double owed = 0;
    WISP_FOR_EACH (spot, &histogram->spots) {
        owed += (double)spot->count * per_weight;
        spot->count = (uint64_t)fmin(fmax(round(owed), 0), UINT32_MAX);
        owed -= (double)spot->count;
    }
}

static int compare_arcs(const void *left, const void *right)
{
    const struct arc *a = left;
    const struct arc *b = right;
    return a->caller != b->caller ? WISP_COMPARE(a->caller, b->caller) : WISP_COMPARE(a->callee, b->callee);
}

static bool encode(struct gmon_export *gmon, struct wisp_error *error)
{
    const char *name = image_of(gmon)->name;
    scale_histogram(gmon);
    if (!wisp_gmon_can_hold(&gmon->histogram))
        return wisp_fail(error, "the samples in %s lie too far apart for a gmon.out; export pprof", name);
    wisp_gmon_put_header(&gmon->file);
    while (wisp_gmon_put_histogram(&gmon->file, &gmon->histogram) > 0 && !gmon->file.bytes.failed)
        if (gmon->total.samples > INT32_MAX || gmon->file.bytes.size > LARGEST_FILE)
            return wisp_fail(error, "%s has too many samples for a gmon.out; add a filter, or export pprof", name);
    WISP_SORT(&gmon->arcs, compare_arcs);
    WISP_FOR_EACH (arc, &gmon->arcs) {
        if (arc + 1 < gmon->arcs.items + gmon->arcs.count && compare_arcs(arc, arc + 1) == 0)
            arc[1].count += arc->count;
        else
            wisp_gmon_put_arc(&gmon->file, arc->caller, arc->callee, arc->count);
    }
    return !gmon->file.bytes.failed || wisp_fail_memory(error);
}

static void print_notes(const struct gmon_export *gmon, FILE *notes)
{
    const struct wisp_profile_image *image = image_of(gmon);
    fputs("wisprof: a gmon.out is of one image: this one has ", notes);
    fprintf(notes, "%s of the %s samples, those in ", wisp_format_count(gmon->total.samples).text,
            wisp_format_count(gmon->selection->total.samples).text);
    wisp_text_print(notes, image->entry.path);
    fputs(gmon->total.samples < gmon->selection->total.samples ? "; --image chooses another\n" : "\n", notes);
    if (!gmon->knows_byte_order)
        fputs("wisprof: that build was not found, and is taken to be little endian; if it is not, add --sysroot DIR\n",
              notes);
}

static void free_gmon(struct gmon_export *gmon)
{
    wisp_buffer_free(&gmon->file.bytes);
    WISP_FREE_VECTOR(&gmon->histogram.spots);
    WISP_FREE_VECTOR(&gmon->arcs);
}

bool wisp_write_gmon(const struct wisp_export *export, struct wisp_error *error)
{
    WISP_SCOPED(free_gmon) struct gmon_export gmon = {.selection = export->selection};
    gmon.profile = export->selection->profile;
    if (!wisp_find_main_image(export->selection, &gmon.image))
        return wisp_fail_memory(error);
    if (gmon.image == WISP_NONE)
        return wisp_fail(error, "gmon.out needs addresses, and these samples have none; export pprof");
    if (!describe_target(&gmon))
        return wisp_fail(error,
                         "gmon.out needs link-time addresses, which are not known for %s; "
                         "choose another --image, or add --sysroot DIR or --vmlinux FILE",
                         image_of(&gmon)->name);
    if (!gather(&gmon))
        return wisp_fail_memory(error);
    if (gmon.histogram.spots.count == 0)
        return wisp_fail(error, "no sample lies in %s itself; choose one of `wisprof report --by image` with --image",
                         image_of(&gmon)->name);
    FILE *out = encode(&gmon, error) ? export->open(export->context, error) : NULL;
    if (!out)
        return false;
    fwrite(gmon.file.bytes.data, 1, gmon.file.bytes.size, out);
    print_notes(&gmon, export->notes);
    return true;
}
