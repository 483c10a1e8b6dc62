/* The reporting commands' syntax: -t 5, -t5, -t=5, -lgf, --name=VALUE and --name VALUE, mixed with operands. */
#include "base/text.h"
#include "oprofile/commands.h"
#include "oprofile/report_query.h"

#define FLAG(...) WISP_OP_FLAG(struct wisp_op_query, __VA_ARGS__)

enum {
    HELP_COLUMN = 34
};

const struct wisp_op_flag wisp_op_data_flags[] = {
    FLAG(session_dir, 0, "session-dir", "DIR", "where the samples are"),
    FLAG(image_path, 'p', "image-path", "DIRS", "folders to search for binaries"),
    FLAG(root, 'R', "root", "DIR", "a copy of the target's root"),
    FLAG(verbose, 'V', "verbose", "LIST", "name each file that is read"),
    {0},
};

const struct wisp_op_flag wisp_op_symbol_flags[] = {
    FLAG(threshold_text, 't', "threshold", "PERCENT", "hide what has a smaller share"),
    FLAG(include_text, 'i', "include-symbols", "LIST", "only these symbols"),
    FLAG(exclude_text, 'e', "exclude-symbols", "LIST", "all but these symbols"),
    FLAG(excludes_dependent, 'x', "exclude-dependent", NULL, "leave out a program's libraries and kernel time"),
    FLAG(merge_text, 'm', "merge", "LIST", "sum over cpu, lib, tid, tgid, unitmask or all"),
    FLAG(demangle_text, 'D', "demangle", "HOW", "none, normal or smart"),
    {0},
};

struct parser {
    struct wisp_op_query *query;
    const struct wisp_op_flag *const *tables;
    char **next, **end;
};

#define FOR_EACH_FLAG(flag, tables)                                           \
    for (const struct wisp_op_flag *const *table = (tables); *table; table++) \
        for (const struct wisp_op_flag *(flag) = *table; (flag)->name; (flag)++)

static void print_help(FILE *out, const struct parser *parser, const char *usage)
{
    fprintf(out, "Usage: %s [OPTION...] %s\n\n", parser->query->tool, usage);
    FOR_EACH_FLAG(flag, parser->tables)
    {
        int width = flag->letter ? fprintf(out, "  -%c, ", flag->letter) : fprintf(out, "      ");
        width += fprintf(out, "--%s%s%s", flag->name, flag->value ? "=" : "", flag->value ? flag->value : "");
        fprintf(out, "%*s %s\n", WISP_MAX(HELP_COLUMN - width, 0), "", flag->help);
    }
    fprintf(out, "\nexamples:\n  %s %s\n", parser->query->tool, parser->query->example);
}

/* `attached` is the value within the same word, or NULL. */
static bool set_flag(struct parser *parser, const struct wisp_op_flag *flag, const char *attached)
{
    char *target = (char *)parser->query + flag->offset;
    if (!flag->value) {
        *(bool *)target = true;
        return !attached || wisp_op_say("%s: --%s: takes no value", parser->query->tool, flag->name);
    }
    if (!attached && parser->next == parser->end)
        return wisp_op_say("%s: --%s: missing argument", parser->query->tool, flag->name);
    *(const char **)(void *)target = attached ? attached : *parser->next++;
    return true;
}

static bool take_long(struct parser *parser, const char *word)
{
    const char *equals = strchr(word, '=');
    const char *name = wisp_op_format(parser->query, "%.*s", (int)strcspn(word + 2, "="), word + 2);
    struct wisp_suggestion suggestion = {.typed = name};
    FOR_EACH_FLAG(flag, parser->tables)
    {
        if (strcmp(name, flag->name) == 0)
            return set_flag(parser, flag, equals ? equals + 1 : NULL);
        wisp_suggest(&suggestion, flag->name);
    }
    wisp_op_say("%s: %s: unknown option", parser->query->tool, word);
    return suggestion.best && wisp_op_say("did you mean --%s?", suggestion.best);
}

static const struct wisp_op_flag *flag_of_letter(const struct parser *parser, char letter)
{
    FOR_EACH_FLAG(flag, parser->tables)
    {
        if (flag->letter == letter)
            return flag;
    }
    return NULL;
}

static bool take_letters(struct parser *parser, const char *word)
{
    for (const char *at = word + 1; *at; at++) {
        const struct wisp_op_flag *flag = flag_of_letter(parser, *at);
        if (!flag)
            return wisp_op_say("%s: -%c: unknown option", parser->query->tool, *at);
        if (flag->value)
            return set_flag(parser, flag, at[1] ? at + 1 + (at[1] == '=') : NULL);
        set_flag(parser, flag, NULL);
    }
    return true;
}

static const char *join_words(struct wisp_op_query *query, int count, char **arguments)
{
    size_t size = 0;
    for (int i = 0; i < count; i++)
        size += strlen(arguments[i]) + 1;
    char *line = wisp_op_allocate(query, size, 1);
    char *end = line;
    for (int i = 0; i < count; i++)
        end += sprintf(end, "%s ", arguments[i]);
    return line;
}

int wisp_op_query_parse(struct wisp_op_query *query, const struct wisp_op_flag *const *tables, const char *usage,
                        int count, char **arguments)
{
    struct parser parser = {query, tables, arguments + 1, arguments + count};
    query->command_line = join_words(query, count, arguments);
    for (bool has_flags = true; parser.next < parser.end;) {
        const char *word = *parser.next++;
        if (!has_flags || word[0] != '-' || !word[1]) {
            wisp_op_check(WISP_PUSH(&query->operands, word));
        } else if (strcmp(word, "--") == 0) {
            has_flags = false;
        } else if (strcmp(word, "--help") == 0 || strcmp(word, "-?") == 0 || strcmp(word, "--usage") == 0) {
            print_help(stdout, &parser, usage);
            return EXIT_SUCCESS;
        } else if (strcmp(word, "--version") == 0 || strcmp(word, "-v") == 0) {
            wisp_op_print_version(query->tool);
            return EXIT_SUCCESS;
        } else if (!(word[1] == '-' ? take_long(&parser, word) : take_letters(&parser, word))) {
            print_help(stderr, &parser, usage);
            return EXIT_FAILURE;
        }
    }
    return WISP_OP_GO_ON;
}
