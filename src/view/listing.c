#include "view/listing.h"

#include <inttypes.h>
#include <stdarg.h>

#include "base/text.h"
#include "image/download.h"

/* A line with this share of all samples is marked. */
#define HOT_PERCENT 5

enum {
    TAB_WIDTH = 8
};

void wisp_listing_free(struct wisp_listing *listing)
{
    WISP_FOR_EACH (source, &listing->sources)
        wisp_source_file_free(&source->file);
    WISP_FREE_VECTOR(&listing->sources);
    wisp_interner_free(&listing->paths);
    wisp_interner_free(&listing->remarks);
}

void wisp_listing_remark(struct wisp_listing *listing, const char *format, ...)
{
    char text[2 * WISP_FINDING_TEXT_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    wisp_intern_text(&listing->remarks, text);
}

void wisp_listing_heading(const struct wisp_listing *listing, const struct wisp_annotation *annotation)
{
    const struct wisp_profile *profile = listing->selection->profile;
    const struct wisp_profile_function *function = &profile->functions.items[annotation->function];
    struct wisp_amount all = listing->selection->total;
    wisp_text_print(listing->out, function->name);
    fputs(function->is_always_inlined ? ", inlined in " : " in ", listing->out);
    wisp_text_print(listing->out, wisp_function_image_name(profile, annotation->function));
    fprintf(listing->out, ": %.1f%% self, %.1f%% total, of %s samples\n",
            wisp_percent(annotation->whole.self.weight, all.weight),
            wisp_percent(annotation->whole.total.weight, all.weight), wisp_format_count(all.samples).text);
}

void wisp_listing_titles(const struct wisp_listing *listing)
{
    fputs("\n  self   total  ", listing->out);
}

static void print_share(FILE *out, struct wisp_amount amount, uint64_t all)
{
    if (amount.samples)
        fprintf(out, "%5.1f%%", wisp_percent(amount.weight, all));
    else
        fputs("      ", out);
}

void wisp_listing_heat(const struct wisp_listing *listing, const struct wisp_heat *heat)
{
    const struct wisp_heat shown = heat ? *heat : (struct wisp_heat){0};
    uint64_t all = listing->selection->total.weight;
    print_share(listing->out, shown.self, all);
    fputs("  ", listing->out);
    print_share(listing->out, shown.total, all);
    fputs(wisp_percent(shown.total.weight, all) >= HOT_PERCENT ? " >" : "  ", listing->out);
}

static bool download_source(struct wisp_source_file *file, const struct wisp_profile_image *image, const char *path)
{
    struct wisp_error ignored;
    WISP_SCOPED_MEMORY char *copy = wisp_download(WISP_DOWNLOAD_SOURCE, image->entry.build_id, path, &ignored);
    return copy && wisp_source_file_read(file, copy, &(struct wisp_source_paths){0}, &ignored);
}

static void read_source(struct wisp_listing *listing, const struct wisp_profile_image *image,
                        struct wisp_listed_source *source)
{
    struct wisp_error error;
    if (wisp_source_file_read(&source->file, source->compiled_path, listing->source_paths, &error)) {
        if (source->file.changed_at > image->files.built_at)
            wisp_listing_remark(listing, "%s is newer than %s; if it was edited, its lines may have moved",
                                source->file.path, image->files.lines);
        return;
    }
    wisp_source_file_free(&source->file);
    if (!download_source(&source->file, image, source->compiled_path))
        wisp_listing_remark(listing, "%s", error.finding.message);
}

const struct wisp_source_file *wisp_listing_source(struct wisp_listing *listing, const struct wisp_profile_image *image,
                                                   const char *file)
{
    static const struct wisp_source_file none;
    WISP_FOR_EACH (source, &listing->sources)
        if (strcmp(source->compiled_path, file) == 0)
            return &source->file;
    struct wisp_listed_source added = {.compiled_path = wisp_intern_text(&listing->paths, file)};
    if (!added.compiled_path || !WISP_PUSH(&listing->sources, added))
        return &none;
    struct wisp_listed_source *source = &listing->sources.items[listing->sources.count - 1];
    read_source(listing, image, source);
    return &source->file;
}

void wisp_print_source_text(FILE *out, const char *text)
{
    for (size_t column = 0; *text;) {
        size_t length = strcspn(text, "\t");
        WISP_SCOPED_MEMORY char *part = strndup(text, length);
        if (!part)
            return;
        column += wisp_text_print_clipped(out, part, SIZE_MAX);
        text += length;
        if (*text == '\t') {
            size_t spaces = TAB_WIDTH - column % TAB_WIDTH;
            fprintf(out, "%*s", (int)spaces, "");
            column += spaces;
            text++;
        }
    }
}

void wisp_listing_quote(struct wisp_listing *listing, const struct wisp_profile_image *image, const char *file,
                        uint32_t number)
{
    wisp_text_print(listing->out, file ? wisp_base_name(file) : "[no line]");
    if (!file || !number)
        return;
    fprintf(listing->out, ":%" PRIu32, number);
    const char *text = wisp_source_line(wisp_listing_source(listing, image, file), number);
    if (text) {
        fputs("  ", listing->out);
        wisp_print_source_text(listing->out, text + strspn(text, " \t"));
    }
}
