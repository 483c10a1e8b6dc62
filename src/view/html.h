/* A profile, or a comparison, as one web page that needs nothing else. Only the full build has it. */
#pragma once

#include "profile/compare.h"
#include "profile/source_file.h"

/* False in a lean build, with an error that sends the user to the workstation to run `command`. */
bool wisp_require_pages(const char *command, struct wisp_error *error);

/*
 * Both return false when out of memory. With no `sources`, the page has line numbers but no source text.
 * The selection must have samples, and its profile must have been loaded with its moments.
 */
bool wisp_write_html(FILE *out, const struct wisp_selection *selection, const struct wisp_source_paths *sources);
bool wisp_write_html_comparison(FILE *out, const struct wisp_comparison *comparison,
                                const struct wisp_findings *findings, const struct wisp_source_paths *sources);
