#include "base/text.h"
#include "cli/commands.h"
#include "cli/input.h"
#include "profile/lineless.h"
#include "profile/tree.h"
#include "view/listing.h"

enum {
    DEFAULT_CONTEXT = 4,
    MAX_LISTED_MATCHES = 20
};

enum {
    ASM = WISP_FIRST_LONG_OPTION,
    CONTEXT,
    ALL,
    OBJDUMP
};

static const struct wisp_option options[] = {
    {ASM, "asm", NULL, "the instructions, each under its source line"},
    {CONTEXT, "context", "LINES", "around each line with samples (default: 4)"},
    {ALL, "all", NULL, "leave nothing out between those lines"},
    {OBJDUMP, "objdump", "PROGRAM", "the disassembler (default: $OBJDUMP, or on PATH)"},
    {0},
};

static const struct wisp_syntax syntax = {
    .command = "annotate",
    .usage = "FUNCTION [FILE] [OPTIONS]",
    .description = "Shows a function's source, with each line's share of all samples.\n"
                   "A part of the function's name is enough.",
    .examples = "  wisprof annotate decode_frame\n"
                "  wisprof annotate decode board.wisp --sysroot build --asm\n",
    .tables = {options, wisp_source_options, wisp_input_options, wisp_symbol_options},
};

struct annotate {
    struct wisp_input input;
    const char *typed;
    bool wants_instructions;
    struct wisp_listing listing;
    struct wisp_rows matches;
};

static bool take(void *context, const struct wisp_argument *argument, struct wisp_error *error)
{
    struct annotate *annotate = context;
    switch (argument->id) {
    case ASM:
        annotate->wants_instructions = true;
        return true;
    case CONTEXT:
        return wisp_parse_whole_number(argument, 0, UINT32_MAX, &annotate->listing.context, error);
    case ALL:
        annotate->listing.shows_all = true;
        return true;
    case OBJDUMP:
        annotate->listing.objdump = argument->value;
        return true;
    default:
        if (argument->id != WISP_OPERAND || annotate->typed)
            return wisp_input_take(&annotate->input, argument, error);
        annotate->typed = argument->value;
        return true;
    }
}

static bool list_matches(const struct annotate *annotate, struct wisp_error *error)
{
    const struct wisp_profile *profile = &annotate->input.profile;
    const struct wisp_rows *matches = &annotate->matches;
    size_t shown = annotate->listing.shows_all ? matches->count : WISP_MIN(matches->count, MAX_LISTED_MATCHES);
    puts("  self   total    function");
    for (const struct wisp_row *row = matches->items; row < matches->items + shown; row++) {
        wisp_listing_heat(&annotate->listing, &(struct wisp_heat){.self = row->self, .total = row->total});
        fputs("  ", stdout);
        wisp_text_print(stdout, profile->functions.items[row->item].name);
        fputs("  in ", stdout);
        wisp_text_print(stdout, wisp_function_image_name(profile, row->item));
        putchar('\n');
    }
    if (shown < matches->count)
        printf("and %zu more; --all lists them\n", matches->count - shown);
    return wisp_fail(error, "'%.200s' fits %zu functions; give more of the name", annotate->typed, matches->count);
}

/* A function without lines is shown by its instructions. */
static bool show_function(struct annotate *annotate, uint32_t function, struct wisp_error *error)
{
    struct wisp_selection *selection = &annotate->input.selection;
    const struct wisp_profile *profile = selection->profile;
    uint32_t image = profile->functions.items[function].image;
    if (image == WISP_NONE)
        return wisp_fail(error, "%s is a mark in stacks, and has no code", profile->functions.items[function].name);
    struct wisp_annotation annotation = {0};
    bool had_memory = wisp_annotate(&annotation, selection, function);
    bool has_lines = had_memory && profile->lines.items[annotation.lines.items[0].item].file;
    if (had_memory && !has_lines) {
        struct wisp_finding finding;
        wisp_explain_missing_lines(&profile->images.items[image], &finding);
        wisp_findings_add(&selection->findings, &finding);
    }
    if (had_memory)
        (has_lines && !annotate->wants_instructions ? wisp_list_source : wisp_list_instructions)(&annotate->listing,
                                                                                                 &annotation);
    wisp_annotation_free(&annotation);
    return had_memory || wisp_fail_memory(error);
}

/* Namesakes, which no longer name could tell apart, are shown one after the other. */
static bool show(struct annotate *annotate, struct wisp_error *error)
{
    const struct wisp_selection *selection = &annotate->input.selection;
    const struct wisp_profile_function *functions = selection->profile->functions.items;
    if (selection->total.samples == 0)
        return true;
    if (!wisp_match_functions(selection, annotate->typed, &annotate->matches, error))
        return false;
    WISP_FOR_EACH (row, &annotate->matches)
        if (functions[row->item].name != functions[annotate->matches.items[0].item].name)
            return list_matches(annotate, error);
    WISP_FOR_EACH (row, &annotate->matches) {
        if (row > annotate->matches.items)
            putchar('\n');
        if (!show_function(annotate, row->item, error))
            return false;
    }
    return true;
}

static void print_remarks(const struct wisp_listing *listing)
{
    fflush(stdout);
    WISP_FOR_EACH (remark, &listing->remarks.entries) {
        fputs("wisprof: ", stderr);
        wisp_text_print(stderr, (const char *)remark->data);
        fputc('\n', stderr);
    }
}

int wisp_annotate_command(char *const *arguments)
{
    struct wisp_error error;
    if (!wisp_lines_are_supported()) {
        wisp_require_lines("annotate FUNCTION", &error);
        return wisp_complain(&error, WISP_EXIT_FAILURE);
    }
    struct annotate annotate = {.listing = {.out = stdout, .context = DEFAULT_CONTEXT}};
    enum wisp_parse_result parsed = wisp_parse_arguments(&syntax, arguments, take, &annotate);
    if (parsed != WISP_PARSED)
        return parsed == WISP_HELP_SHOWN ? EXIT_SUCCESS : WISP_EXIT_WRONG_CALL;
    if (!annotate.typed || !*annotate.typed || (!annotate.input.path && wisp_ends_with(annotate.typed, ".wisp"))) {
        wisp_fail(&error, "name the function first: wisprof annotate FUNCTION [FILE]; wisprof report lists them");
        return wisp_complain(&error, WISP_EXIT_WRONG_CALL);
    }

    annotate.listing.selection = &annotate.input.selection;
    annotate.listing.source_paths = &annotate.input.source_paths;
    annotate.listing.no_inline = annotate.input.load.no_inline;
    bool succeeded = wisp_input_load(&annotate.input, &error) && show(&annotate, &error);
    print_remarks(&annotate.listing);
    wisp_listing_free(&annotate.listing);
    WISP_FREE_VECTOR(&annotate.matches);
    return wisp_input_conclude(&annotate.input, stdout, succeeded ? NULL : &error);
}
