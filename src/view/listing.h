/* What the two forms of an annotated function share: its heading, the columns of heat, and source text. */
#pragma once

#include "profile/annotation.h"
#include "profile/source_file.h"

struct wisp_listed_source {
    const char *compiled_path;
    struct wisp_source_file file; /* empty if it could not be read */
};

/* Set the members up to `objdump`, and zero the rest. */
struct wisp_listing {
    FILE *out;
    const struct wisp_selection *selection;
    const struct wisp_source_paths *source_paths;
    bool no_inline;
    uint64_t context; /* lines around each one with samples */
    bool shows_all;   /* nothing between those is left out */
    const char *objdump;

    WISP_VECTOR(struct wisp_listed_source) sources;
    struct wisp_interner paths;
    struct wisp_interner remarks; /* for the user, on what could not be shown */
};

/* The two forms. What is missing becomes a remark, and the rest is still shown. */
void wisp_list_source(struct wisp_listing *listing, const struct wisp_annotation *annotation);
void wisp_list_instructions(struct wisp_listing *listing, const struct wisp_annotation *annotation);
void wisp_listing_free(struct wisp_listing *listing);

void wisp_listing_remark(struct wisp_listing *listing, const char *format, ...) WISP_PRINTF(2, 3);
void wisp_listing_heading(const struct wisp_listing *listing, const struct wisp_annotation *annotation);
/* The columns' titles, or their values; `heat` may be NULL. */
void wisp_listing_titles(const struct wisp_listing *listing);
void wisp_listing_heat(const struct wisp_listing *listing, const struct wisp_heat *heat);
/* A file that the image was compiled from. It is valid until the next is read. */
const struct wisp_source_file *wisp_listing_source(struct wisp_listing *listing, const struct wisp_profile_image *image,
                                                   const char *file);
/* Prints it safely, with spaces for tabs. */
void wisp_print_source_text(FILE *out, const char *text);
/* "name.c:12  its text", without its indentation. */
void wisp_listing_quote(struct wisp_listing *listing, const struct wisp_profile_image *image, const char *file,
                        uint32_t number);
