#include "oprofile/report_query.h"

#include <stdarg.h>
#include <sys/stat.h>

#include "base/text.h"
#include "oprofile/spec_glob.h"

#define MAX_PERCENT 100.0

void wisp_op_exit_for_memory(void)
{
    fputs("error: out of memory; select less, with image:, event: or session:\n", stderr);
    exit(EXIT_FAILURE);
}

void *wisp_op_allocate(struct wisp_op_query *query, size_t count, size_t size)
{
    void *memory = calloc(count + 1, size);
    wisp_op_check(memory && WISP_PUSH(&query->allocations, memory));
    return memory;
}

const char *wisp_op_keep(struct wisp_op_query *query, const char *text)
{
    const char *kept = wisp_intern_text(&query->strings, text);
    wisp_op_check(kept != NULL);
    return kept;
}

const char *wisp_op_format(struct wisp_op_query *query, const char *format, ...)
{
    WISP_SCOPED_MEMORY char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    wisp_op_check(vasprintf(&text, format, arguments) >= 0);
    va_end(arguments);
    return wisp_op_keep(query, text);
}

bool wisp_op_say(const char *format, ...)
{
    WISP_SCOPED_MEMORY char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    wisp_op_check(vasprintf(&text, format, arguments) >= 0);
    va_end(arguments);
    wisp_text_print(stderr, text);
    fputc('\n', stderr);
    return false;
}

wisp_op_words wisp_op_split(struct wisp_op_query *query, const char *list)
{
    wisp_op_words words = {0};
    if (!list)
        return words;
    words.items = (const char **)wisp_op_allocate(query, strlen(list), sizeof(*words.items));
    char *word = wisp_op_allocate(query, strlen(list), 1);
    for (char *end = word;; list++) {
        if (*list && *list != ',') {
            list += list[0] == '\\' && list[1] == ',';
            *end++ = *list;
            continue;
        }
        if (end > word)
            words.items[words.count++] = word;
        if (!*list)
            return words;
        word = ++end;
    }
}

bool wisp_op_words_have(const wisp_op_words *words, const char *word)
{
    WISP_FOR_EACH (other, words)
        if (strcmp(*other, word) == 0)
            return true;
    return false;
}

bool wisp_op_globs_match(const wisp_op_words *globs, const char *text)
{
    WISP_FOR_EACH (glob, globs)
        if (strcmp(*glob, text) == 0 || wisp_op_glob_matches(*glob, text))
            return true;
    return false;
}

static bool settle_merge(struct wisp_op_query *query)
{
    static const struct {
        const char *name;
        unsigned merge;
    } choices[] = {
        {"cpu", WISP_OP_MERGE_CPU},       {"lib", WISP_OP_MERGE_LIB},
        {"tid", WISP_OP_MERGE_TID},       {"tgid", WISP_OP_MERGE_TGID | WISP_OP_MERGE_TID},
        {"unitmask", WISP_OP_MERGE_MASK}, {"all", WISP_OP_MERGE_ALL},
    };
    wisp_op_words words = wisp_op_split(query, query->merge_text);
    WISP_FOR_EACH (word, &words) {
        size_t i = 0;
        while (i < WISP_COUNT_OF(choices) && strcmp(*word, choices[i].name) != 0)
            i++;
        if (i == WISP_COUNT_OF(choices))
            return wisp_op_say("unknown merge option: %s", *word);
        query->merge |= choices[i].merge;
    }
    if (query->excludes_dependent && wisp_op_words_have(&words, "lib"))
        return wisp_op_say("--merge=lib is meaningless with --exclude-dependent");
    return true;
}

static bool settle_threshold(struct wisp_op_query *query)
{
    const char *text = query->threshold_text;
    if (!text)
        return true;
    const char *end = NULL;
    query->threshold = wisp_parse_decimal(text, &end);
    bool is_number = end != text && (!*end || strcmp(end, "%") == 0);
    return (is_number && query->threshold >= 0 && query->threshold <= MAX_PERCENT) ||
           wisp_op_say("illegal threshold value: %s allowed range: [0-100]", text);
}

static bool settle_demangling(struct wisp_op_query *query)
{
    static const char *const names[] = {"normal", "none", "smart"};
    for (unsigned i = 0; query->demangle_text && i < WISP_COUNT_OF(names); i++) {
        if (strcmp(query->demangle_text, names[i]) == 0) {
            query->demangling = i;
            return true;
        }
    }
    return !query->demangle_text ||
           wisp_op_say("%s error: invalid option --demangle=%s", query->tool, query->demangle_text);
}

bool wisp_op_query_settle(struct wisp_op_query *query)
{
    query->included = wisp_op_split(query, query->include_text);
    query->excluded = wisp_op_split(query, query->exclude_text);
    return settle_merge(query) && settle_threshold(query) && settle_demangling(query);
}

void wisp_op_query_free(struct wisp_op_query *query)
{
    WISP_FOR_EACH (allocation, &query->allocations)
        free(*allocation);
    WISP_FREE_VECTOR(&query->allocations);
    WISP_FREE_VECTOR(&query->operands);
    wisp_interner_free(&query->strings);
}

bool wisp_op_finish_output(const struct wisp_op_query *query, FILE *out, const char *name)
{
    bool is_whole = fflush(out) == 0 && !ferror(out);
    if (out != stdout && fclose(out) != 0)
        is_whole = false;
    return is_whole ||
           wisp_op_say("%s error: cannot write %s: %s", query->tool, name ? name : "the report", strerror(errno));
}

bool wisp_op_is_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

bool wisp_op_is_same_file(const char *left, const char *right)
{
    struct stat a;
    struct stat b;
    return stat(left, &a) == 0 && stat(right, &b) == 0 && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

const char *wisp_op_shown_path(const struct wisp_op_query *query, const char *path)
{
    return query->has_long_names ? path : wisp_base_name(path);
}
