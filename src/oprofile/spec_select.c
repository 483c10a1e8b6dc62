/* Applies a specification one part at a time, so that an empty result can be blamed on the part that caused it. */
#include "base/text.h"
#include "oprofile/report_data.h"

enum {
    /* The parts are the tags up to the event's, and these. */
    PART_IMAGES = WISP_OP_TAG_IMAGE,
    PART_EXCLUSION,
    PART_DEPENDENT,
    PART_COUNT,
    MAX_VALUES_SHOWN = 8,
};

static bool field_matches(const wisp_op_words *values, int64_t field)
{
    WISP_FOR_EACH (value, values)
        if (strcmp(*value, "all") == 0 || strtoll(*value, NULL, 0) == field)
            return true;
    return values->count == 0;
}

static bool either_matches(const wisp_op_words *globs, const struct wisp_op_sheet *sheet)
{
    return wisp_op_globs_match(globs, sheet->application) || wisp_op_globs_match(globs, sheet->image->path);
}

/* A word with no tag adds to what image: and lib-image: select together. */
static bool images_match(const struct wisp_op_spec *spec, const struct wisp_op_sheet *sheet)
{
    const wisp_op_words *words = &spec->values[WISP_OP_TAG_NONE];
    const wisp_op_words *applications = &spec->values[WISP_OP_TAG_IMAGE];
    const wisp_op_words *libraries = &spec->values[WISP_OP_TAG_LIB_IMAGE];
    if (either_matches(words, sheet))
        return true;
    if (applications->count == 0 && libraries->count == 0)
        return words->count == 0;
    const char *application = sheet->application == sheet->image->name ? sheet->image->path : sheet->application;
    return (applications->count == 0 || wisp_op_globs_match(applications, application)) &&
           (libraries->count == 0 || wisp_op_globs_match(libraries, sheet->image->path));
}

static bool passes(const struct wisp_op_data *data, unsigned part, const struct wisp_op_sheet *sheet)
{
    const wisp_op_words *values = data->spec->values;
    switch (part) {
    case WISP_OP_TAG_EVENT:
        return values[part].count == 0 || wisp_op_words_have(&values[part], sheet->leaf.event);
    case PART_IMAGES:
        return images_match(data->spec, sheet);
    case PART_EXCLUSION:
        return !either_matches(&values[WISP_OP_TAG_IMAGE_EXCLUDE], sheet);
    case PART_DEPENDENT:
        return !data->query->excludes_dependent || wisp_op_sheet_is_own(sheet);
    default:
        return field_matches(&values[part], sheet->leaf.fields[part]);
    }
}

static const char *value_of(struct wisp_op_data *data, unsigned part, const struct wisp_op_sheet *sheet)
{
    if (part >= WISP_STORED_FIELD_COUNT)
        return part == WISP_OP_TAG_EVENT ? sheet->leaf.event : sheet->image->path;
    return wisp_op_keep(data->query, wisp_op_field_text(&sheet->leaf, part).text);
}

/* The values that the part had to choose from. */
static const char *list_values(struct wisp_op_data *data, unsigned part)
{
    const char *items[MAX_VALUES_SHOWN];
    wisp_op_words seen = {.items = items};
    const char *list = NULL;
    WISP_FOR_EACH (sheet, &data->sheets) {
        const char *value = value_of(data, part, sheet);
        if (wisp_op_words_have(&seen, value))
            continue;
        if (seen.count == MAX_VALUES_SHOWN)
            return wisp_op_format(data->query, "%s and more", list);
        items[seen.count++] = value;
        list = list ? wisp_op_format(data->query, "%s, %s", list, value) : value;
    }
    return list ? list : "";
}

static void advise_on_field(struct wisp_op_data *data, unsigned part, struct wisp_finding *finding)
{
    const char *values = list_values(data, part);
    if (part != WISP_OP_TAG_EVENT && strcmp(values, "all") == 0)
        wisp_finding_set_fix(finding, "the samples were not separated by %s: drop it, or collect with --separate=%s",
                             wisp_op_tag_name(part), part == WISP_STORED_CPU ? "cpu" : "thread");
    else
        wisp_finding_set_fix(finding, "the samples have %s:%s", wisp_op_tag_name(part), values);
}

/* The recorded path with the same base name as `typed`, or NULL. */
static const char *namesake(const struct wisp_op_data *data, const char *typed)
{
    const char *base = wisp_base_name(typed);
    WISP_FOR_EACH (sheet, &data->sheets) {
        const char *paths[] = {sheet->application, sheet->image->path};
        for (size_t i = 0; i < WISP_COUNT_OF(paths); i++) {
            const char *its_base = wisp_base_name(paths[i]);
            if (wisp_starts_with(its_base, base) && (!its_base[strlen(base)] || its_base[strlen(base)] == ' '))
                return paths[i];
        }
    }
    return NULL;
}

static const char *intended_tag(struct wisp_op_query *query, const char *word)
{
    struct wisp_suggestion suggestion = {.typed = wisp_op_format(query, "%.*s", (int)strcspn(word, ":"), word)};
    for (unsigned tag = 0; strchr(word, ':') && tag < WISP_OP_TAG_NONE; tag++)
        wisp_suggest(&suggestion, wisp_op_tag_name(tag));
    return suggestion.best;
}

static void advise_on_images(struct wisp_op_data *data, unsigned tag, struct wisp_finding *finding)
{
    const wisp_op_words *values = &data->spec->values[tag];
    const char *intended = intended_tag(data->query, values->items[0]);
    const char *recorded = namesake(data, values->items[0]);
    if (intended)
        wisp_finding_set_fix(finding, "it was taken for a path; did you mean %s:?", intended);
    else if (recorded && tag == WISP_OP_TAG_IMAGE && wisp_op_globs_match(values, recorded))
        wisp_finding_set_fix(finding, "image: names the application; for a library, use lib-image:%s", recorded);
    else if (recorded && !wisp_op_globs_match(values, recorded))
        wisp_finding_set_fix(finding, "give the path under which it ran: %s", recorded);
    else
        wisp_finding_set_fix(finding, "give a whole path, or a glob such as '*name*'; the samples are in %s",
                             list_values(data, PART_IMAGES));
}

static unsigned blamed_image_tag(const struct wisp_op_spec *spec)
{
    if (spec->typed[WISP_OP_TAG_LIB_IMAGE] && !spec->typed[WISP_OP_TAG_IMAGE])
        return WISP_OP_TAG_LIB_IMAGE;
    return spec->typed[WISP_OP_TAG_IMAGE] ? WISP_OP_TAG_IMAGE : WISP_OP_TAG_NONE;
}

static const char *culprit(struct wisp_op_data *data, unsigned part)
{
    const char *const *typed = data->spec->typed;
    if (part == PART_DEPENDENT)
        return "--exclude-dependent";
    if (part != PART_IMAGES)
        return typed[part == PART_EXCLUSION ? WISP_OP_TAG_IMAGE_EXCLUDE : part];
    if (typed[WISP_OP_TAG_IMAGE] && typed[WISP_OP_TAG_LIB_IMAGE])
        return wisp_op_format(data->query, "%s %s", typed[WISP_OP_TAG_IMAGE], typed[WISP_OP_TAG_LIB_IMAGE]);
    return typed[blamed_image_tag(data->spec)];
}

static void blame(struct wisp_op_data *data, unsigned part, bool is_first_cut)
{
    struct wisp_finding finding;
    wisp_finding_init(&finding, WISP_NO_MATCH, "'%s' removed all the samples of %s%s", culprit(data, part),
                      data->folders.items[0], is_first_cut ? "" : " that the rest of the specification had left");
    wisp_finding_set_consequence(&finding, "there is nothing to report");
    if (part <= WISP_OP_TAG_EVENT)
        advise_on_field(data, part, &finding);
    else if (part == PART_IMAGES)
        advise_on_images(data, blamed_image_tag(data->spec), &finding);
    else
        wisp_finding_set_fix(&finding, "drop it; the samples are in %s", list_values(data, part));
    wisp_op_say("error: no sample files found: profile specification too strict ?");
    wisp_finding_print(stderr, &finding);
}

static bool leaves_samples(const struct wisp_op_data *data, unsigned part)
{
    WISP_FOR_EACH (sheet, &data->sheets)
        if (!sheet->callee && passes(data, part, sheet))
            return true;
    return false;
}

bool wisp_op_select(struct wisp_op_data *data)
{
    size_t at_first = data->sheets.count;
    for (unsigned part = 0; part < PART_COUNT; part++) {
        if (!leaves_samples(data, part)) {
            blame(data, part, data->sheets.count == at_first);
            return false;
        }
        size_t kept = 0;
        WISP_FOR_EACH (sheet, &data->sheets) {
            if (passes(data, part, sheet))
                data->sheets.items[kept++] = *sheet;
            else
                WISP_FREE_VECTOR(&sheet->counts);
        }
        data->sheets.count = kept;
    }
    return true;
}
