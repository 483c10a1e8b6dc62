#include "oprofile/spec_glob.h"

#include <string.h>

static bool is_in_set(const char *set, const char *end, unsigned char byte)
{
    while (set < end) {
        bool is_range = set + 2 < end && set[1] == '-';
        if (byte >= (unsigned char)set[0] && byte <= (unsigned char)set[is_range ? 2 : 0])
            return true;
        set += is_range ? strlen("a-z") : 1;
    }
    return false;
}

/* What follows the glob's first item if that matches the byte, else NULL. A bracket that never closes is itself. */
static const char *match_item(const char *glob, char byte)
{
    if (*glob == '[') {
        bool is_negated = glob[1] == '!' || glob[1] == '^';
        const char *set = glob + 1 + is_negated;
        const char *end = *set ? strchr(set + 1, ']') : NULL;
        if (end)
            return is_in_set(set, end, (unsigned char)byte) != is_negated ? end + 1 : NULL;
    }
    if (*glob == '\\')
        return glob[1] == byte ? glob + 2 : NULL;
    return *glob == '?' || *glob == byte ? glob + 1 : NULL;
}

/* After a mismatch only the last star needs to take one more byte, so the time is never exponential. */
bool wisp_op_glob_matches(const char *glob, const char *text)
{
    const char *after_star = NULL;
    const char *star_end = text;
    while (*text) {
        if (*glob == '*') {
            after_star = ++glob;
            star_end = text;
            continue;
        }
        glob = match_item(glob, *text++);
        if (glob)
            continue;
        if (!after_star)
            return false;
        glob = after_star;
        text = ++star_end;
    }
    return !glob[strspn(glob, "*")];
}
