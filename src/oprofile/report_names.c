/* How a symbol is shown, and whether it was asked for. */
#include <ctype.h>

#include "base/text.h"
#include "oprofile/report_images.h"
#include "profile/demangle.h"

static void cut_out(char *from, const char *to)
{
    memmove(from, to, strlen(to) + 1);
}

static void drop_scope(char *name, const char *scope)
{
    for (char *at = name; (at = strstr(at, scope));) {
        if (at > name && (isalnum((unsigned char)at[-1]) || at[-1] == '_'))
            at++;
        else
            cut_out(at, at + strlen(scope));
    }
}

/* What follows the bracket that closes the first one in the text. */
static const char *after_brackets(const char *text)
{
    for (size_t depth = 0; *text; text++) {
        depth += *text == '<';
        if (*text == '>' && --depth == 0)
            return text + 1;
    }
    return text;
}

/* Drops a template argument where it is the last of its list, and the space that kept two brackets apart. */
static bool drop_default(char *name, const char *argument)
{
    for (char *at = name; (at = strstr(at, argument)); at++) {
        const char *end = after_brackets(at);
        if (wisp_starts_with(end, " >")) {
            cut_out(at, end + (at[-1] != '>'));
            return true;
        }
    }
    return false;
}

/* Such as basic_string<char>, which becomes string. */
static void use_short_name(char *name, const char *type)
{
    for (char *at = name; (at = strstr(at, "basic_")); at++) {
        char *bracket = at + strcspn(at, "<>,: ");
        if (!wisp_starts_with(bracket, type))
            continue;
        const char *end = bracket + strlen(type);
        cut_out(bracket, end + wisp_starts_with(end, " >"));
        cut_out(at, at + strlen("basic_"));
    }
}

/* Writes the standard library's types as people do. */
static void simplify(char *name)
{
    static const char *const defaults[] = {", allocator<", ", char_traits<", ", less<",
                                           ", equal_to<",  ", hash<",        ", default_delete<"};
    drop_scope(name, "std::");
    drop_scope(name, "__cxx11::");
    drop_scope(name, "__1::");
    for (size_t i = 0; i < WISP_COUNT_OF(defaults);)
        i = drop_default(name, defaults[i]) ? 0 : i + 1;
    use_short_name(name, "<char>");
}

static bool is_listed(const wisp_op_words *names, const struct wisp_op_symbol *symbol)
{
    return wisp_op_words_have(names, symbol->name) || wisp_op_words_have(names, symbol->shown);
}

void wisp_op_name_symbol(struct wisp_op_query *query, struct wisp_op_symbol *symbol)
{
    WISP_SCOPED_MEMORY char *readable = query->demangling == WISP_OP_DEMANGLE_NONE ? NULL : wisp_demangle(symbol->name);
    if (readable && query->demangling == WISP_OP_DEMANGLE_SMART)
        simplify(readable);
    symbol->shown = readable ? wisp_op_keep(query, readable) : symbol->name;
    symbol->is_wanted =
        !is_listed(&query->excluded, symbol) && (query->included.count == 0 || is_listed(&query->included, symbol));
}
