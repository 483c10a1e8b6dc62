/* Writes the parts of a page's data, which is JSON. web/data.d.ts says what each holds. */
#pragma once

#include "base/json.h"
#include "profile/source_file.h"
#include "view/html_model.h"
#include "view/page_style.h"

/* Running out of memory sets `shown.failed`. */
struct wisp_html_data {
    struct wisp_json json;
    struct wisp_capture shown;
};

/* Text from outside, as a report would show it. */
void wisp_html_text(struct wisp_html_data *data, const char *key, const char *text);
/* The functions, threads, places, stacks and samples. */
void wisp_html_tables(struct wisp_html_data *data, const struct wisp_html_model *model);
/* With no `sources`, the files have no text. */
void wisp_html_files(struct wisp_html_data *data, const struct wisp_html_model *model,
                     const struct wisp_source_paths *sources);
/* The longest waits, the markers and the clocks. */
void wisp_html_waits(struct wisp_html_data *data, const struct wisp_html_model *model,
                     const struct wisp_selection *selection);
void wisp_html_findings(struct wisp_html_data *data, const struct wisp_findings *findings);
/* Each writes the title, the facts and the event. */
void wisp_html_profile_heading(struct wisp_html_data *data, const struct wisp_selection *selection);
void wisp_html_comparison_heading(struct wisp_html_data *data, const struct wisp_comparison *comparison);
/* The verdict on each function. */
void wisp_html_changes(struct wisp_html_data *data, const struct wisp_html_model *model,
                       const struct wisp_comparison *comparison);
