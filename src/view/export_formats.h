/* The writer of each format, and what they share. Private to the exports. */
#pragma once

#include "view/exports.h"

bool wisp_write_pprof(const struct wisp_export *export, struct wisp_error *error);
bool wisp_write_speedscope(const struct wisp_export *export, struct wisp_error *error);
bool wisp_write_callgrind(const struct wisp_export *export, struct wisp_error *error);
bool wisp_write_perf_script(const struct wisp_export *export, struct wisp_error *error);
bool wisp_write_gmon(const struct wisp_export *export, struct wisp_error *error);

/* Each of these returns memory from malloc, or NULL when there is none. */

/* For each stack, the samples that have it or one that extends it. */
struct wisp_amount *wisp_inclusive_amounts(const struct wisp_selection *selection);
/* For each function, the file of its first known line, or NULL. */
const char **wisp_function_files(const struct wisp_profile *profile);
/* The selected moments, by time. */
struct wisp_moment *wisp_sorted_moments(const struct wisp_selection *selection, size_t *count);

/*
 * The image that a profile is mostly about: the program with the most time in and below it, else the hottest image.
 * With a filter on images it is always the hottest. WISP_NONE if there is none. False when out of memory.
 */
bool wisp_find_main_image(const struct wisp_selection *selection, uint32_t *image);
/* The link-time address of an offset, where the image's files or ranges tell; else the offset. */
uint64_t wisp_link_address(const struct wisp_profile_image *image, uint64_t offset);

/* Whether the patterns of a reader may take the character for white space. */
bool wisp_is_space(uint32_t code_point);
/* As wisp_text_print; but if the first character is one of `misleading`, or white space, that is \xNN too. */
void wisp_print_escaping_first(FILE *out, const char *text, const char *misleading);
