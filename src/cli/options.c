#include "cli/options.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"

enum {
    HELP_COLUMN = 28,
    LONGEST_OPTION = 64
};

#define LONGEST_SECONDS 1e9

static const struct wisp_option help_options[] = {{'h', "help", NULL, "show this help"}, {0}};

struct parser {
    const struct wisp_syntax *syntax;
    char *const *next;
    wisp_argument_taker *take;
    void *context;
    struct wisp_error error;
    bool wants_help;
};

/* The options of all tables in turn. Start with *table at 0 and `option` NULL. */
static const struct wisp_option *next_option(const struct wisp_syntax *syntax, size_t *table,
                                             const struct wisp_option *option)
{
    if (option && option[1].name)
        return option + 1;
    if (option == help_options)
        return NULL;
    return *table < WISP_MAX_OPTION_TABLES && syntax->tables[*table] ? syntax->tables[(*table)++] : help_options;
}

static bool needs_value(const struct wisp_option *option)
{
    return option->value && option->value[0] != '[';
}

static void print_help(const struct wisp_syntax *syntax)
{
    printf("usage: wisprof %s %s\n\n%s\n\noptions:\n", syntax->command, syntax->usage, syntax->description);
    size_t table = 0;
    for (const struct wisp_option *option = NULL; (option = next_option(syntax, &table, option));) {
        int used = option->id < WISP_FIRST_LONG_OPTION ? printf("  -%c, ", option->id) : printf("      ");
        used += printf("--%s%s%s", option->name, needs_value(option) ? " " : "", option->value ? option->value : "");
        printf("%*s%s\n", WISP_MAX(HELP_COLUMN - used, 1), "", option->help);
    }
    printf("\nexamples:\n%s", syntax->examples);
}

static bool fail_unknown(struct parser *parser, const char *typed, const char *name)
{
    struct wisp_suggestion suggestion = {.typed = name};
    size_t table = 0;
    for (const struct wisp_option *option = NULL; (option = next_option(parser->syntax, &table, option));)
        wisp_suggest(&suggestion, option->name);
    if (suggestion.best)
        return wisp_fail(&parser->error, "unknown option '%s'; did you mean '--%s'?", typed, suggestion.best);
    return wisp_fail(&parser->error, "unknown option '%s'; try: wisprof %s --help", typed, parser->syntax->command);
}

/* By `name` if there is one, else by `letter`. */
static const struct wisp_option *find_option(const struct wisp_syntax *syntax, const char *name, char letter)
{
    size_t table = 0;
    for (const struct wisp_option *option = NULL; (option = next_option(syntax, &table, option));)
        if (name ? strcmp(option->name, name) == 0 : option->id == (unsigned char)letter)
            return option;
    return NULL;
}

/* `attached` is a value that came in the same word, or NULL. */
static bool take_option(struct parser *parser, const struct wisp_option *option, const char *attached)
{
    struct wisp_argument argument = {.id = option->id, .value = attached, .option = option};
    if (needs_value(option) && !attached && (!*parser->next || strcmp(*parser->next, "--") == 0))
        return wisp_fail(&parser->error, "%s needs a value: %s %s", parser->next[-1], parser->next[-1], option->value);
    if (needs_value(option) && !attached)
        argument.value = *parser->next++;
    if (!option->value && attached)
        return wisp_fail(&parser->error, "--%s takes no value", option->name);
    if (option != help_options)
        return parser->take(parser->context, &argument, &parser->error);
    parser->wants_help = true;
    return true;
}

static bool parse_long(struct parser *parser, const char *word)
{
    char name[LONGEST_OPTION];
    const char *equals = strchr(word, '=');
    wisp_copy_text(name, sizeof(name), word + strlen("--"));
    name[strcspn(name, "=")] = '\0';
    const struct wisp_option *option = find_option(parser->syntax, name, 0);
    return option ? take_option(parser, option, equals ? equals + 1 : NULL) : fail_unknown(parser, word, name);
}

static bool parse_letters(struct parser *parser, const char *word)
{
    if (find_option(parser->syntax, word + 1, 0))
        return fail_unknown(parser, word, word + 1);
    for (const char *letter = word + 1; *letter; letter++) {
        const struct wisp_option *option = find_option(parser->syntax, NULL, *letter);
        if (!option)
            return fail_unknown(parser, word, word[2] ? word + 1 : "");
        if (option->value)
            return take_option(parser, option, letter[1] ? letter + 1 : NULL);
        if (!take_option(parser, option, NULL))
            return false;
    }
    return true;
}

static bool parse_all(struct parser *parser)
{
    bool only_operands = false;
    while (*parser->next && !parser->wants_help) {
        char *const *place = parser->next++;
        const char *word = *place;
        if (only_operands || word[0] != '-' || word[1] == '\0') {
            struct wisp_argument operand = {.id = WISP_OPERAND, .value = word, .rest = place};
            if (!parser->take(parser->context, &operand, &parser->error))
                return false;
            if (parser->syntax->ends_with_command)
                break;
        } else if (strcmp(word, "--") == 0) {
            only_operands = true;
        } else if (!(word[1] == '-' ? parse_long(parser, word) : parse_letters(parser, word))) {
            return false;
        }
    }
    return true;
}

enum wisp_parse_result wisp_parse_arguments(const struct wisp_syntax *syntax, char *const *arguments,
                                            wisp_argument_taker *take, void *context)
{
    struct parser parser = {.syntax = syntax, .next = arguments, .take = take, .context = context};
    if (!parse_all(&parser)) {
        wisp_finding_print(stderr, &parser.error.finding);
        return WISP_WRONG_CALL;
    }
    if (parser.wants_help)
        print_help(syntax);
    return parser.wants_help ? WISP_HELP_SHOWN : WISP_PARSED;
}

static bool fail_value(const struct wisp_argument *argument, const char *wanted, struct wisp_error *error)
{
    const struct wisp_option *option = argument->option;
    if (option->id < WISP_FIRST_LONG_OPTION)
        return wisp_fail(error, "-%c (--%s) needs %s, not '%s'", option->id, option->name, wanted, argument->value);
    return wisp_fail(error, "--%s needs %s, not '%s'", option->name, wanted, argument->value);
}

/* Returns what follows the digits, or NULL. */
static const char *parse_digits(const char *text, uint64_t *number)
{
    char *end = NULL;
    errno = 0;
    *number = strtoull(text, &end, 10);
    return isdigit((unsigned char)*text) && errno == 0 ? end : NULL;
}

bool wisp_parse_whole_number(const struct wisp_argument *argument, uint64_t least, uint64_t most, uint64_t *number,
                             struct wisp_error *error)
{
    const char *end = parse_digits(argument->value, number);
    if (end && !*end && *number >= least && *number <= most)
        return true;
    char wanted[WISP_FINDING_TEXT_SIZE];
    snprintf(wanted, sizeof(wanted), "a whole number from %" PRIu64 " to %" PRIu64, least, most);
    return fail_value(argument, wanted, error);
}

static size_t size_unit(const char *suffix)
{
    if (!*suffix)
        return 1;
    if (suffix[1] && strcasecmp(suffix + 1, "B") != 0 && strcasecmp(suffix + 1, "iB") != 0)
        return 0;
    if (toupper((unsigned char)*suffix) == 'K')
        return WISP_KIB;
    return toupper((unsigned char)*suffix) == 'M' ? WISP_MIB : 0;
}

bool wisp_parse_size(const struct wisp_argument *argument, size_t least, size_t most, size_t *size,
                     struct wisp_error *error)
{
    uint64_t number = 0;
    const char *suffix = parse_digits(argument->value, &number);
    if (suffix && !__builtin_mul_overflow(number, size_unit(suffix), size) && *size >= least && *size <= most)
        return true;
    char wanted[WISP_FINDING_TEXT_SIZE];
    snprintf(wanted, sizeof(wanted), "a size from %zuK to %zuM", least / WISP_KIB, most / WISP_MIB);
    return fail_value(argument, wanted, error);
}

/* Of `length` characters. */
static bool parse_duration(const char *text, size_t length, uint64_t *nanoseconds)
{
    char copy[LONGEST_OPTION];
    wisp_copy_text(copy, WISP_MIN(length + 1, sizeof(copy)), text);
    const char *end = NULL;
    double seconds = wisp_parse_decimal(copy, &end);
    if (strcmp(end, "ms") == 0)
        seconds /= 1000;
    else if (*end && strcmp(end, "s") != 0)
        return false;
    if (end == copy || !(seconds >= 0 && seconds <= LONGEST_SECONDS))
        return false;
    /* Rounded to the nearest, by way of half nanoseconds. */
    *nanoseconds = ((uint64_t)(2 * seconds * (double)WISP_NS_PER_SECOND) + 1) / 2;
    return true;
}

bool wisp_parse_seconds(const struct wisp_argument *argument, uint64_t *nanoseconds, struct wisp_error *error)
{
    return parse_duration(argument->value, strlen(argument->value), nanoseconds) ||
           fail_value(argument, "a number of seconds, such as 10, 0.5 or 30ms", error);
}

bool wisp_parse_time_range(const struct wisp_argument *argument, uint64_t *from, uint64_t *to, struct wisp_error *error)
{
    const char *text = argument->value;
    const char *dots = strstr(text, "..");
    const char *second = dots ? dots + strlen("..") : "";
    *from = 0;
    *to = UINT64_MAX;
    if (dots && (dots == text || parse_duration(text, (size_t)(dots - text), from)) &&
        (!*second || parse_duration(second, strlen(second), to)) && *from < *to)
        return true;
    return fail_value(argument, "a rising range of seconds, such as 1.5..3, 2.. or ..10", error);
}

bool wisp_parse_choice(const struct wisp_argument *argument, const char *const *choices, unsigned *index,
                       struct wisp_error *error)
{
    char wanted[WISP_FINDING_TEXT_SIZE / 2] = "";
    for (*index = 0; choices[*index]; ++*index) {
        if (strcasecmp(argument->value, choices[*index]) == 0)
            return true;
        const char *separator = choices[*index + 1] ? ", " : " or ";
        snprintf(wanted + strlen(wanted), sizeof(wanted) - strlen(wanted), "%s%s", *index ? separator : "",
                 choices[*index]);
    }
    return fail_value(argument, wanted, error);
}
