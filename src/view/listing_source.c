#include <inttypes.h>

#include "base/text.h"
#include "view/listing.h"

/* Calls and inlined lines with a smaller share of the function's time are left out. */
#define LEAST_PERCENT 2

struct sheet {
    struct wisp_listing *listing;
    const struct wisp_annotation *annotation;
    const struct wisp_profile *profile;
    const struct wisp_profile_image *image;
};

static const struct wisp_profile_line *line_of(const struct sheet *sheet, const struct wisp_heat *heat)
{
    return &sheet->profile->lines.items[heat->item];
}

static bool matters(const struct sheet *sheet, const struct wisp_heat *heat)
{
    return sheet->listing->shows_all ||
           wisp_percent(heat->total.weight, sheet->annotation->whole.total.weight) >= LEAST_PERCENT;
}

static void print_calls(const struct sheet *sheet, uint32_t line)
{
    FILE *out = sheet->listing->out;
    WISP_FOR_EACH (call, &sheet->annotation->calls) {
        if (call->key != line || !matters(sheet, call))
            continue;
        wisp_listing_heat(sheet->listing, NULL);
        fprintf(out, "%8s`- %.1f%% in ", "", wisp_percent(call->total.weight, sheet->listing->selection->total.weight));
        wisp_text_print(out, sheet->profile->functions.items[call->item].name);
        fputc('\n', out);
    }
}

/* `heat` is NULL for a line without samples. */
static void print_line(const struct sheet *sheet, const struct wisp_source_file *source, uint32_t number,
                       const struct wisp_heat *heat)
{
    FILE *out = sheet->listing->out;
    const char *text = wisp_source_line(source, number);
    wisp_listing_heat(sheet->listing, heat);
    if (number)
        fprintf(out, "%6" PRIu32 "%s", number, text && *text ? "  " : "");
    else
        fprintf(out, "%8s[code that the compiler gave no line]", "");
    wisp_print_source_text(out, text ? text : "");
    fputc('\n', out);
    if (heat)
        print_calls(sheet, heat->item);
    if (source->path && number > source->lines.count)
        wisp_listing_remark(sheet->listing, "%s is too short to be the file that was compiled", source->path);
}

static void print_context(const struct sheet *sheet, const struct wisp_source_file *source, uint64_t first,
                          uint64_t last)
{
    for (uint64_t number = first; number <= last && number <= source->lines.count; number++)
        print_line(sheet, source, (uint32_t)number, NULL);
}

/* The lines between two with samples. `above` is 0 before the first. */
static void print_between(const struct sheet *sheet, const struct wisp_source_file *source, uint64_t above,
                          uint64_t below)
{
    uint64_t context = sheet->listing->context;
    uint64_t first = below > context ? below - context : 1;
    if (above && (sheet->listing->shows_all || first <= above + context + 2)) {
        first = above + 1;
    } else if (above && source->path) {
        print_context(sheet, source, above + 1, above + context);
        wisp_listing_heat(sheet->listing, NULL);
        fputs("   ...\n", sheet->listing->out);
    }
    print_context(sheet, source, first, below - 1);
}

/* Returns the first line of the next file. */
static const struct wisp_heat *print_file(const struct sheet *sheet, const struct wisp_heat *heat,
                                          const struct wisp_heat *end)
{
    static const struct wisp_source_file none;
    const char *file = line_of(sheet, heat)->file;
    const struct wisp_source_file *source = file ? wisp_listing_source(sheet->listing, sheet->image, file) : &none;
    wisp_listing_titles(sheet->listing);
    fputs("  line  ", sheet->listing->out);
    wisp_text_print(sheet->listing->out, file ? file : "[no file]");
    fputc('\n', sheet->listing->out);
    uint64_t above = 0;
    for (; heat < end && line_of(sheet, heat)->file == file; heat++) {
        uint32_t number = line_of(sheet, heat)->number;
        if (number)
            print_between(sheet, source, above, number);
        print_line(sheet, source, number, heat);
        above = number;
    }
    if (above)
        print_context(sheet, source, above + 1, above + sheet->listing->context);
    return heat;
}

static void print_inlined(const struct sheet *sheet)
{
    WISP_FOR_EACH (heat, &sheet->annotation->inlined) {
        if (!matters(sheet, heat))
            break;
        if (heat == sheet->annotation->inlined.items) {
            wisp_listing_titles(sheet->listing);
            fputs("  the hottest lines that were inlined into it\n", sheet->listing->out);
        }
        wisp_listing_heat(sheet->listing, heat);
        fputs("  ", sheet->listing->out);
        wisp_listing_quote(sheet->listing, sheet->image, line_of(sheet, heat)->file, line_of(sheet, heat)->number);
        fputc('\n', sheet->listing->out);
    }
}

void wisp_list_source(struct wisp_listing *listing, const struct wisp_annotation *annotation)
{
    const struct wisp_profile *profile = listing->selection->profile;
    struct sheet sheet = {listing, annotation, profile,
                          &profile->images.items[profile->functions.items[annotation->function].image]};
    wisp_listing_heading(listing, annotation);
    const struct wisp_heat *end = annotation->lines.items + annotation->lines.count;
    for (const struct wisp_heat *heat = annotation->lines.items; heat < end;)
        heat = print_file(&sheet, heat, end);
    print_inlined(&sheet);
}
