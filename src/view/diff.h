/* A comparison for people, in plain ASCII columns, and for scripts. */
#pragma once

#include "profile/compare.h"
#include "view/text_report.h"

/* The verdict, what was compared, and the first `limit` rows. */
void wisp_print_comparison(const struct wisp_page *page, const struct wisp_comparison *comparison, size_t limit);
/* A row's name, with its place if it is a line. */
void wisp_print_compared_name(FILE *out, const struct wisp_compare_key *key);

/* `error` is NULL unless the comparison failed; it then has no rows. */
void wisp_write_json_comparison(FILE *out, const struct wisp_comparison *comparison,
                                const struct wisp_findings *findings, const struct wisp_error *error);
