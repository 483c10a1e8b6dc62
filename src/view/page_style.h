/* What the web page and the static flame graph share: colours, wording, and text that stays text. */
#pragma once

#include "profile/selection.h"

enum {
    WISP_NO_HUE = -1
};

/* Whether a base name is that of a shared library. */
bool wisp_names_library(const char *name);
/* In degrees: warm for programs, green to blue for libraries, violet for the kernel. Marks have none. */
int wisp_function_hue(const struct wisp_profile *profile, uint32_t function);
/* What was profiled. */
const char *wisp_profile_title(const struct wisp_profile *profile);

/* Catches what is printed. Zero-initialise. When memory runs out, `failed` is set and stays set. */
struct wisp_capture {
    FILE *stream;
    char *text;
    size_t size;
    bool failed;
};

/* The stream to print a new text to; NULL when out of memory. */
FILE *wisp_capture_begin(struct wisp_capture *capture);
/* That text, which is valid until the next one is begun. */
const char *wisp_capture_end(struct wisp_capture *capture);
/* The text as a terminal would be given it: at most `width` characters, with \xNN for what cannot be shown. */
const char *wisp_capture_shown(struct wisp_capture *capture, const char *text, size_t width);
void wisp_capture_free(struct wisp_capture *capture);

/* Prints text that is fit for a terminal as the content of an HTML or XML element. */
void wisp_print_as_markup(FILE *out, const char *shown);
