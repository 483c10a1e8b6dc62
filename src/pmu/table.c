#include "pmu/table.h"

#include <pthread.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "pmu/table_data.h"
#include "pmu/unpack.h"

enum {
    NAME_SIZE = 32,
    MOST_LISTS = 64,
    MIDR_IMPLEMENTER_SHIFT = 24,
    MIDR_PART_SHIFT = 4,
    PART_BITS = 12,
    PART_MASK = 0xfff,
    IMPLEMENTER_INTEL = 0x69,
    /* An XScale's generation is in the top bits of its part number, and decides its PMU. */
    XSCALE_GENERATION_MASK = 0xe00,
    CYCLES_ARMV8 = 0x11,
    CYCLES_MARVELL = 0xfe,
    CYCLES_ARMV7 = 0xff,
};

static const char *take_field(const char **rows)
{
    const char *field = *rows;
    *rows += strlen(field) + 1;
    return field;
}

/* Each field then ends in a NUL. */
static void unpack(const struct wisp_packed_rows *table)
{
    bool is_whole = wisp_unpack(table->packed, table->rows, table->size);
    for (char *next = table->rows; next < table->rows + table->size; next++)
        if (*next == '\t' || !is_whole)
            *next = '\0';
}

static void unpack_cores(void)
{
    unpack(&wisp_packed_cores);
}

bool wisp_model_next(struct wisp_core_model *model)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, unpack_cores);
    const char *rows = model->events ? model->events + strlen(model->events) + 1 : wisp_packed_cores.rows;
    if (!*rows)
        return false;
    model->id = (uint32_t)strtoul(take_field(&rows), NULL, 16);
    model->name = take_field(&rows);
    model->counters = (unsigned)strtoul(take_field(&rows), NULL, 10);
    model->cpu_type = take_field(&rows);
    model->events = take_field(&rows);
    return true;
}

static bool find_by_id(uint32_t id, struct wisp_core_model *model)
{
    for (struct wisp_core_model each = {0}; id != 0 && wisp_model_next(&each);) {
        if (each.id == id) {
            *model = each;
            return true;
        }
    }
    return false;
}

bool wisp_model_by_midr(uint32_t midr, struct wisp_core_model *model)
{
    uint32_t implementer = midr >> MIDR_IMPLEMENTER_SHIFT;
    uint32_t part = midr >> MIDR_PART_SHIFT & PART_MASK;
    return find_by_id(implementer << PART_BITS | part, model) ||
           (implementer == IMPLEMENTER_INTEL &&
            find_by_id(implementer << PART_BITS | (part & XSCALE_GENERATION_MASK), model));
}

/* Not tolower, which follows the locale of a program that uses the library. */
static char fold(char character)
{
    if (character == '_' || character == ' ')
        return '-';
    return (char)(character >= 'A' && character <= 'Z' ? character - 'A' + 'a' : character);
}

struct wisp_name wisp_fold_name(const char *name)
{
    struct wisp_name folded = {0};
    for (size_t i = 0; name[i] && i + 1 < sizeof(folded.text); i++)
        folded.text[i] = fold(name[i]);
    return folded;
}

bool wisp_name_contains(const char *text, const char *part)
{
    for (;; text++) {
        size_t length = 0;
        while (part[length] && fold(text[length]) == fold(part[length]))
            length++;
        if (!part[length] || !*text)
            return !part[length];
    }
}

bool wisp_is_same_name(const char *left, const char *right)
{
    for (; fold(*left) == fold(*right); left++, right++)
        if (!*left)
            return true;
    return false;
}

bool wisp_take_name(const char **names, struct wisp_name *name)
{
    size_t length = strcspn(*names, " ");
    wisp_copy_text(name->text, WISP_MIN(length + 1, sizeof(name->text)), *names);
    *names += length + ((*names)[length] == ' ');
    return length > 0;
}

bool wisp_names_include(const char *names, const char *name)
{
    for (struct wisp_name each; wisp_take_name(&names, &each);)
        if (wisp_is_same_name(each.text, name))
            return true;
    return false;
}

bool wisp_model_by_name(const char *name, struct wisp_core_model *model)
{
    for (struct wisp_core_model each = {0}; wisp_model_next(&each);) {
        if (wisp_is_same_name(each.name, name)) {
            *model = each;
            return true;
        }
    }
    return false;
}

bool wisp_model_by_cpu_type(const char *cpu_type, struct wisp_core_model *model)
{
    size_t length = strcspn(cpu_type, " \t\r\n");
    for (struct wisp_core_model each = {0}; length > 0 && wisp_model_next(&each);) {
        if (strlen(each.cpu_type) == length && strncasecmp(each.cpu_type, cpu_type, length) == 0) {
            *model = each;
            return true;
        }
    }
    return false;
}

/* `ranges` reads like "0-1d,60", and ends at a space or the end of the text. */
static bool is_in_ranges(const char *ranges, uint32_t code)
{
    for (char *end = NULL;; ranges = end + 1) {
        unsigned long first = strtoul(ranges, &end, 16);
        unsigned long last = *end == '-' ? strtoul(end + 1, &end, 16) : first;
        if (code >= first && code <= last)
            return true;
        if (*end != ',')
            return false;
    }
}

static bool take_event(const char **rows, struct wisp_table_event *event)
{
    if (!**rows)
        return false;
    char *end = NULL;
    event->code = (uint32_t)strtoul(take_field(rows), &end, 16);
    event->oprofile_code = *end == '/' ? (uint32_t)strtoul(end + 1, NULL, 16) : event->code;
    event->name = take_field(rows);
    event->description = take_field(rows);
    event->aliases = take_field(rows);
    return true;
}

/* Their names, each with its rows after it. */
static const char *lists[MOST_LISTS + 1];

static void unpack_lists(void)
{
    unpack(&wisp_packed_lists);
    const char *rest = wisp_packed_lists.rows;
    for (size_t i = 0; *rest && i < MOST_LISTS; i++, rest++) {
        lists[i] = take_field(&rest);
        for (struct wisp_table_event event; take_event(&rest, &event);)
            continue;
    }
}

static const char *rows_of_list(const char *name)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, unpack_lists);
    for (const char *const *list = lists; *list; list++)
        if (strcmp(*list, name) == 0)
            return *list + strlen(name) + 1;
    return "";
}

bool wisp_model_is_architectural(const struct wisp_core_model *model)
{
    return model->name && *model->events && (model->id == 0 || wisp_starts_with(model->events, "=ARMv"));
}

bool wisp_model_each_event(const struct wisp_core_model *model,
                           bool (*visit)(const struct wisp_table_event *event, void *context), void *context)
{
    struct wisp_core_model like = *model;
    if (like.events && like.events[0] == '=' && !wisp_model_by_name(like.events + 1, &like))
        return true;
    for (const char *word = like.events; word && *word; word += strcspn(word, " "), word += *word == ' ') {
        char list[NAME_SIZE];
        size_t length = strcspn(word, ": ");
        wisp_copy_text(list, WISP_MIN(length + 1, sizeof(list)), word);
        const char *ranges = word[length] == ':' ? word + length + 1 : NULL;
        struct wisp_table_event event;
        for (const char *rows = rows_of_list(list); take_event(&rows, &event);)
            if ((!ranges || is_in_ranges(ranges, event.code)) && !visit(&event, context))
                return false;
    }
    return true;
}

struct search {
    const char *name; /* NULL to search by code */
    uint64_t code;
    struct wisp_table_event *event;
    bool found;
};

static bool consider(const struct wisp_table_event *event, void *context)
{
    struct search *search = context;
    bool is_exact = search->name ? wisp_is_same_name(event->name, search->name) : event->code == search->code;
    if (is_exact || (search->name && wisp_names_include(event->aliases, search->name))) {
        *search->event = *event;
        search->found = true;
    }
    return !is_exact;
}

bool wisp_model_find_event(const struct wisp_core_model *model, const char *name, struct wisp_table_event *event)
{
    struct search search = {.name = name, .event = event};
    wisp_model_each_event(model, consider, &search);
    return search.found;
}

bool wisp_model_find_code(const struct wisp_core_model *model, uint64_t code, struct wisp_table_event *event)
{
    struct search search = {.code = code, .event = event};
    wisp_model_each_event(model, consider, &search);
    return search.found;
}

uint32_t wisp_model_oprofile_cycles(const struct wisp_core_model *model)
{
    const char *type = model->cpu_type ? model->cpu_type : "";
    if (wisp_starts_with(type, "arm/xscale") || wisp_starts_with(type, "arm/mrvl"))
        return CYCLES_MARVELL;
    return !*type || wisp_starts_with(type, "arm/armv8") ? CYCLES_ARMV8 : CYCLES_ARMV7;
}
