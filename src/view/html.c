/* Puts a profile into the page's template: as data for the script, and as plain text for readers that run none. */
#include "view/html.h"

#include "view/diff.h"
#include "view/html_data.h"
#include "view/html_template.h"

enum {
    PLAIN_WIDTH = 120,
    PLAIN_ROWS = 50
};

struct contents {
    const struct wisp_selection *selection;   /* this, */
    const struct wisp_comparison *comparison; /* or this */
    const struct wisp_findings *findings;
    const struct wisp_source_paths *sources;
    struct wisp_html_model model;
};

bool wisp_require_pages(const char *command, struct wisp_error *error)
{
    (void)command;
    (void)error;
    return true;
}

static bool print_plain_text(FILE *out, const struct contents *contents)
{
    struct wisp_page page = {.out = out, .width = PLAIN_WIDTH};
    struct wisp_rows rows = {0};
    bool had_memory = contents->comparison || wisp_make_rows(contents->selection, WISP_BY_FUNCTION, &rows);
    if (contents->comparison)
        wisp_print_comparison(&page, contents->comparison, PLAIN_ROWS);
    else if (had_memory)
        wisp_print_rows(&page, contents->selection, WISP_BY_FUNCTION, &rows, PLAIN_ROWS);
    WISP_FREE_VECTOR(&rows);
    fputc('\n', out);
    wisp_findings_print(out, contents->findings);
    return had_memory;
}

static bool print_data(FILE *out, const struct contents *contents)
{
    struct wisp_html_data data = {.json.out = out};
    wisp_json_begin_object(&data.json, NULL);
    if (contents->comparison) {
        wisp_html_comparison_heading(&data, contents->comparison);
        wisp_html_changes(&data, &contents->model, contents->comparison);
    } else {
        wisp_html_profile_heading(&data, contents->selection);
        wisp_html_waits(&data, &contents->model, contents->selection);
    }
    wisp_html_findings(&data, contents->findings);
    wisp_html_files(&data, &contents->model, contents->sources);
    wisp_html_tables(&data, &contents->model);
    wisp_json_end_object(&data.json);
    bool had_memory = !data.shown.failed;
    wisp_capture_free(&data.shown);
    return had_memory;
}

/* Without a single <, nothing can end the element that holds it. */
static void print_json_for_script(FILE *out, const char *json)
{
    for (const char *bracket = NULL; (bracket = strchr(json, '<')) != NULL; json = bracket + 1) {
        fwrite(json, 1, (size_t)(bracket - json), out);
        fputs("\\u003c", out);
    }
    fputs(json, out);
}

/* Returns what follows the slot. */
static const char *print_template_up_to(FILE *out, const char *template, const char *slot)
{
    const char *found = strstr(template, slot);
    fwrite(template, 1, (size_t)(found - template), out);
    return found + strlen(slot);
}

static bool write_page(FILE *out, const struct contents *contents)
{
    struct wisp_capture capture = {0};
    const char *template = print_template_up_to(out, (const char *)wisp_html_template, WISP_HTML_TEXT_SLOT);
    bool had_memory = wisp_capture_begin(&capture) && print_plain_text(capture.stream, contents);
    wisp_print_as_markup(out, wisp_capture_end(&capture));

    template = print_template_up_to(out, template, WISP_HTML_DATA_SLOT);
    had_memory = had_memory && wisp_capture_begin(&capture) && print_data(capture.stream, contents);
    print_json_for_script(out, had_memory ? wisp_capture_end(&capture) : "");
    fputs(template, out);
    had_memory = had_memory && !capture.failed;
    wisp_capture_free(&capture);
    return had_memory;
}

bool wisp_write_html(FILE *out, const struct wisp_selection *selection, const struct wisp_source_paths *sources)
{
    struct contents contents = {.selection = selection, .findings = &selection->findings, .sources = sources};
    bool had_memory = wisp_html_model_of_profile(&contents.model, selection) && write_page(out, &contents);
    wisp_html_model_free(&contents.model);
    return had_memory;
}

bool wisp_write_html_comparison(FILE *out, const struct wisp_comparison *comparison,
                                const struct wisp_findings *findings, const struct wisp_source_paths *sources)
{
    /* Boxes are functions, whatever the rows of the caller's comparison are. */
    struct wisp_comparison by_function = {
        .sides = {comparison->sides[WISP_OLD], comparison->sides[WISP_NEW]},
        .by = WISP_COMPARE_FUNCTIONS,
        .basis = comparison->basis,
    };
    struct contents contents = {.comparison = &by_function, .findings = findings, .sources = sources};
    struct wisp_error error;
    bool had_memory = wisp_compare(&by_function, &error);
    by_function.why_not_time = comparison->why_not_time;
    had_memory =
        had_memory && wisp_html_model_of_comparison(&contents.model, &by_function) && write_page(out, &contents);
    wisp_html_model_free(&contents.model);
    wisp_comparison_free(&by_function);
    return had_memory;
}
