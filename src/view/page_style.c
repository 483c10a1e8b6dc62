#include "view/page_style.h"

#include "base/text.h"

enum {
    PROGRAM_HUE = 16,
    PROGRAM_HUES = 28,
    LIBRARY_HUE = 150,
    LIBRARY_HUES = 4,
    LIBRARY_HUE_STEP = 18,
    KERNEL_HUE = 268,
    GENERATED_HUE = 76,
    /* Within one image, so that neighbours differ. */
    FUNCTION_HUES = 14
};

static int spread(const char *name, uint32_t range)
{
    return (int)(wisp_hash_bytes(name, strlen(name)) % range);
}

bool wisp_names_library(const char *name)
{
    return wisp_ends_with(name, ".so") || strstr(name, ".so.");
}

int wisp_function_hue(const struct wisp_profile *profile, uint32_t function)
{
    const struct wisp_profile_function *own = &profile->functions.items[function];
    if (own->image == WISP_NONE)
        return WISP_NO_HUE;
    const struct wisp_profile_image *image = &profile->images.items[own->image];
    int shade = spread(own->name, FUNCTION_HUES);
    switch (image->entry.kind) {
    case WISP_IMAGE_FILE:
        if (wisp_names_library(image->name))
            return LIBRARY_HUE + LIBRARY_HUE_STEP * spread(image->name, LIBRARY_HUES) + shade;
        return PROGRAM_HUE + spread(own->name, PROGRAM_HUES);
    case WISP_IMAGE_ANONYMOUS:
        return GENERATED_HUE + shade;
    case WISP_IMAGE_UNKNOWN:
        return WISP_NO_HUE;
    default:
        return KERNEL_HUE + shade;
    }
}

const char *wisp_profile_title(const struct wisp_profile *profile)
{
    const char *target = wisp_overview_property(&profile->overview, WISP_PROPERTY_TARGET);
    return *target ? target : "Profile";
}

FILE *wisp_capture_begin(struct wisp_capture *capture)
{
    if (!capture->stream)
        capture->stream = open_memstream(&capture->text, &capture->size);
    capture->failed |= !capture->stream || fseek(capture->stream, 0, SEEK_SET) != 0;
    return capture->failed ? NULL : capture->stream;
}

const char *wisp_capture_end(struct wisp_capture *capture)
{
    if (!capture->failed)
        capture->failed =
            fputc('\0', capture->stream) == EOF || fflush(capture->stream) != 0 || ferror(capture->stream);
    return capture->failed ? "" : capture->text;
}

const char *wisp_capture_shown(struct wisp_capture *capture, const char *text, size_t width)
{
    FILE *stream = wisp_capture_begin(capture);
    if (stream)
        wisp_text_print_clipped(stream, text, width);
    return wisp_capture_end(capture);
}

void wisp_capture_free(struct wisp_capture *capture)
{
    wisp_drop_stream(&capture->stream);
    free(capture->text);
    *capture = (struct wisp_capture){0};
}

void wisp_print_as_markup(FILE *out, const char *shown)
{
    while (*shown) {
        uint32_t c = 0;
        size_t length = wisp_utf8_decode(shown, &c);
        if (c == '<' || c == '>' || c == '&')
            fputs(c == '<' ? "&lt;" : c == '>' ? "&gt;" : "&amp;", out);
        else if (length == 0 || c == 0xfffe || c == 0xffff) /* XML has no way to say these */
            fputs("&#xfffd;", out);
        else
            fwrite(shown, 1, length, out);
        shown += length ? length : 1;
    }
}
