#include "oprofile/spec.h"

#include <limits.h>

#include "base/text.h"

const char *wisp_op_tag_name(unsigned tag)
{
    static const char *const names[WISP_OP_TAG_LIMIT] = {
        "count",   "unit-mask",       "tgid",    "tid", "cpu", "event", "image", "lib-image", "image-exclude",
        "session", "session-exclude", "archive", "",
    };
    return names[tag];
}

static unsigned tag_of(const char *word)
{
    for (unsigned tag = 0; tag < WISP_OP_TAG_NONE; tag++) {
        const char *name = wisp_op_tag_name(tag);
        if (wisp_starts_with(word, name) && word[strlen(name)] == ':')
            return tag;
    }
    return WISP_OP_TAG_NONE;
}

/* A file under --root ran without that prefix. */
static const char *on_target(const struct wisp_op_query *query, const char *path)
{
    char root[PATH_MAX];
    bool is_inside =
        query->root && realpath(query->root, root) && wisp_starts_with(path, root) && path[strlen(root)] == '/';
    return is_inside ? path + strlen(root) : path;
}

static void add_paths(struct wisp_op_query *query, wisp_op_words *list, const wisp_op_words *added)
{
    wisp_op_words all = {0};
    all.items = (const char **)wisp_op_allocate(query, list->count + 2 * added->count, sizeof(*all.items));
    WISP_FOR_EACH (path, list)
        all.items[all.count++] = *path;
    WISP_FOR_EACH (path, added) {
        char resolved[PATH_MAX];
        all.items[all.count++] = *path;
        if (realpath(*path, resolved))
            all.items[all.count++] = wisp_op_keep(query, on_target(query, resolved));
    }
    *list = all;
}

static bool has_only_numbers(const struct wisp_op_query *query, const wisp_op_words *values, const char *word)
{
    WISP_FOR_EACH (value, values) {
        char *end = NULL;
        if ((strtoll(*value, &end, 0) < 0 || *end) && strcmp(*value, "all") != 0)
            return wisp_op_say("%s error: %s: %s is not a number", query->tool, word, *value);
    }
    return true;
}

static bool take_word(struct wisp_op_query *query, struct wisp_op_spec *spec, const char *word)
{
    unsigned tag = tag_of(word);
    if (tag == WISP_OP_TAG_NONE) {
        add_paths(query, &spec->values[tag], &(wisp_op_words){.items = &word, .count = 1});
        spec->typed[tag] = spec->typed[tag] ? wisp_op_format(query, "%s %s", spec->typed[tag], word) : word;
        return true;
    }
    const char *text = strchr(word, ':') + 1;
    wisp_op_words values = wisp_op_split(query, text);
    if (values.count == 0)
        return wisp_op_say("%s error: %s has no value", query->tool, word);
    spec->typed[tag] = word;
    spec->values[tag] = values;
    if (tag == WISP_OP_TAG_ARCHIVE)
        spec->archive = text;
    if (tag >= WISP_OP_TAG_IMAGE && tag <= WISP_OP_TAG_IMAGE_EXCLUDE) {
        spec->values[tag].count = 0;
        add_paths(query, &spec->values[tag], &values);
    }
    return tag >= WISP_STORED_FIELD_COUNT || has_only_numbers(query, &values, word);
}

static size_t refuse(const struct wisp_op_query *query)
{
    fputs("invalid profile specification ", stderr);
    WISP_FOR_EACH (word, &query->operands) {
        wisp_text_print(stderr, *word);
        fputc(' ', stderr);
    }
    fputc('\n', stderr);
    return 0;
}

size_t wisp_op_spec_parse(struct wisp_op_query *query, struct wisp_op_spec specs[2])
{
    specs[0] = specs[1] = (struct wisp_op_spec){.archive = ""};
    size_t closed = 0;
    bool is_inside = false;
    WISP_FOR_EACH (word, &query->operands) {
        bool is_empty_pair = strcmp(*word, "{}") == 0;
        bool opens = is_empty_pair || strcmp(*word, "{") == 0;
        bool closes = is_empty_pair || strcmp(*word, "}") == 0;
        if ((opens && (is_inside || closed == 2)) || (closes && !opens && !is_inside))
            return refuse(query);
        is_inside = (is_inside || opens) && !closes;
        closed += closes;
        for (size_t side = 0; side < 2 && !opens && !closes; side++)
            if ((!is_inside || side == closed) && !take_word(query, &specs[side], *word))
                return 0;
    }
    if (is_inside || closed == 1)
        return refuse(query);
    return closed ? closed : 1;
}

bool wisp_op_spec_parse_one(struct wisp_op_query *query, struct wisp_op_spec *spec)
{
    struct wisp_op_spec specs[2];
    size_t count = wisp_op_spec_parse(query, specs);
    *spec = specs[0];
    return count == 1 || (count == 2 && wisp_op_say("differential profiles not allowed"));
}
