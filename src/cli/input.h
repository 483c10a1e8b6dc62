/* What every command that reads a recording shares: its FILE operand, the filters, where to find names, and loading. */
#pragma once

#include "cli/options.h"
#include "pipeline/builds.h"
#include "profile/clocks.h"
#include "profile/selection.h"
#include "profile/source_file.h"

/* Their ids lie above those of a command's own options. */
extern const struct wisp_option wisp_input_options[], wisp_symbol_options[];
/* For commands that show source text. */
extern const struct wisp_option wisp_source_options[];

/* Zero-initialise. */
struct wisp_input {
    const char *path;
    struct wisp_filters filters;
    const char *from_marker, *to_marker;
    unsigned clock; /* an enum wisp_shown_clock */
    char range_text[sizeof(struct wisp_short_text)];
    struct wisp_load_options load;
    struct wisp_symbol_paths symbol_paths;
    struct wisp_source_paths source_paths;
    struct wisp_profile profile;
    struct wisp_selection selection;
};

/* For an operand, or an option of these tables. */
bool wisp_input_take(struct wisp_input *input, const struct wisp_argument *argument, struct wisp_error *error);
/* After a failure the selection is empty, and valid. */
bool wisp_input_load(struct wisp_input *input, struct wisp_error *error);
/* Flushes `out`, prints the findings, frees the input, and returns the exit status. `error` is NULL if all went well.
 */
int wisp_input_conclude(struct wisp_input *input, FILE *out, const struct wisp_error *error);
