#include "oprofile/settings.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "base/text.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define BLANKS " \t"
#define EVENT_KEY "CHOSEN_EVENTS_"
#define RECORDED_KEY "RECORDED_AS_"
#define EVENT_COUNT_KEY "NR_CHOSEN"

enum kind {
    TEXT,
    NUMBER,
    SWITCH
};

struct field {
    const char *key;
    uint16_t offset, size;
    uint8_t kind;
    bool is_always_written;
};

#define FIELD(key, member, kind, is_always_written)                                                              \
    {                                                                                                            \
        key, offsetof(struct wisp_op_settings, member), sizeof(((struct wisp_op_settings *)NULL)->member), kind, \
            is_always_written                                                                                    \
    }

/* In the file's order. The events follow the first. */
static const struct field fields[] = {
    FIELD("SESSION_DIR", session_dir, TEXT, true),
    FIELD("SEPARATE_LIB", separate_lib, SWITCH, true),
    FIELD("SEPARATE_KERNEL", separate_kernel, SWITCH, true),
    FIELD("SEPARATE_THREAD", separate_thread, SWITCH, true),
    FIELD("SEPARATE_CPU", separate_cpu, SWITCH, true),
    FIELD("VMLINUX", vmlinux, TEXT, true),
    FIELD("IMAGE_FILTER", image_filter, TEXT, true),
    FIELD("BUF_SIZE", buffer_size, NUMBER, false),
    FIELD("BUF_WATERSHED", buffer_watershed, NUMBER, false),
    FIELD("CPU_BUF_SIZE", cpu_buffer_size, NUMBER, true),
    FIELD("CALLGRAPH", callgraph, NUMBER, true),
    FIELD("KERNEL_RANGE", kernel_range, TEXT, false),
    FIELD("XENIMAGE", xen_image, TEXT, true),
    FIELD("XEN_RANGE", xen_range, TEXT, false),
    FIELD("COLLECTOR", collector, TEXT, false),
    FIELD("CPU_NAME", cpu_name, TEXT, false),
    FIELD("CPU_MHZ", cpu_mhz, NUMBER, false),
};

bool wisp_op_parse_number(const char *text, uint64_t most, uint64_t *number)
{
    char *end = NULL;
    errno = 0;
    *number = strtoull(text, &end, 0);
    return isdigit((unsigned char)*text) && *end == '\0' && errno == 0 && *number <= most;
}

bool wisp_op_event_parse(const char *text, bool has_count, struct wisp_op_event *event, struct wisp_error *error)
{
    enum {
        COUNT,
        MASK,
        KERNEL,
        USER,
        PARTS
    };
    static const uint64_t limits[PARTS] = {INT64_MAX, UINT32_MAX, 1, 1};
    uint64_t values[PARTS] = {[KERNEL] = 1, [USER] = 1};
    size_t length = strcspn(text, ":");
    *event = (struct wisp_op_event){0};
    wisp_copy_trimmed(event->name, sizeof(event->name), text, length);
    if (!*event->name || length >= sizeof(event->name))
        return wisp_fail(error, "No event named %s is available.", text);

    for (size_t part = has_count ? COUNT : MASK; text[length]; part++) {
        char field[WISP_OP_TEXT_SIZE];
        text += length + 1;
        length = strcspn(text, ":");
        wisp_copy_trimmed(field, sizeof(field), text, length);
        /* These masks, by name, are the defaults of their events. */
        bool is_default = !*field || (part == MASK && wisp_names_include("any_p thread_p core_p all_branches", field));
        if (is_default || (part < PARTS && wisp_op_parse_number(field, limits[part], &values[part])))
            continue;
        if (part == COUNT)
            return wisp_fail(error, "Invalid count for event %s: %s", event->name, field);
        return wisp_fail(error, "Invalid event part %s; write NAME%s:mask:kernel:user, in numbers", field,
                         has_count ? ":count" : "");
    }
    event->count = values[COUNT];
    event->unit_mask = (uint32_t)values[MASK];
    event->kernel = values[KERNEL];
    event->user = values[USER];
    return event->kernel || event->user ||
           wisp_fail(error, "Event %s would count in neither the kernel nor user code", event->name);
}

void wisp_op_event_print(FILE *out, const struct wisp_op_event *event)
{
    fprintf(out, "%s:%" PRIu64 ":%" PRIu32 ":%d:%d", event->name, event->count, event->unit_mask, event->kernel,
            event->user);
}

bool wisp_op_has_vmlinux(const struct wisp_op_settings *settings)
{
    return *settings->vmlinux && strcmp(settings->vmlinux, WISP_OP_NONE) != 0;
}

static bool take_number(const char *key, const char *value, uint64_t most, uint64_t *number, struct wisp_error *error)
{
    return wisp_op_parse_number(*value ? value : "0", most, number) ||
           wisp_fail(error, "Argument for %s, %s, is not a valid number from 0 to %" PRIu64 ".", key, value, most);
}

static bool set_field(struct wisp_op_settings *settings, const struct field *field, const char *value,
                      struct wisp_error *error)
{
    void *place = (char *)settings + field->offset;
    if (field->kind == TEXT) {
        if (strlen(value) >= field->size || strpbrk(value, "\r\n"))
            return wisp_fail(error, "Argument for %s is not one line of under %u bytes.", field->key, field->size);
        memmove(place, value, strlen(value) + 1);
        return true;
    }
    uint64_t number = 0;
    if (!take_number(field->key, value, field->kind == SWITCH ? 1 : UINT32_MAX, &number, error))
        return false;
    *(uint32_t *)place = (uint32_t)number;
    return true;
}

static bool set_event(struct wisp_op_settings *settings, const char *key, const char *value, struct wisp_error *error)
{
    uint64_t index = 0;
    if (!wisp_op_parse_number(strrchr(key, '_') + 1, WISP_MAX_EVENTS - 1, &index))
        return wisp_fail(error, "%s is not one of the %d events that can be chosen", key, WISP_MAX_EVENTS);
    struct wisp_op_event *event = &settings->events[index];
    if (wisp_starts_with(key, RECORDED_KEY))
        wisp_copy_text(event->recorded_as, sizeof(event->recorded_as), value);
    else if (*value)
        return wisp_op_event_parse(value, true, event, error);
    return true;
}

bool wisp_op_settings_set(struct wisp_op_settings *settings, const char *key, const char *value,
                          struct wisp_error *error)
{
    for (size_t i = 0; i < WISP_COUNT_OF(fields); i++)
        if (strcmp(key, fields[i].key) == 0)
            return set_field(settings, &fields[i], value, error);
    if (wisp_starts_with(key, EVENT_KEY) || wisp_starts_with(key, RECORDED_KEY))
        return set_event(settings, key, value, error);
    if (strcmp(key, EVENT_COUNT_KEY) != 0)
        return true; /* other releases and vendors have keys of their own */
    uint64_t count = 0;
    if (!take_number(key, value, WISP_MAX_EVENTS, &count, error))
        return false;
    settings->event_count = (size_t)count;
    return true;
}

/* Takes off quotes, a comment and the blanks around, in place. False if a quote is left open. */
static bool unquote(char *value)
{
    const char *next = value + strspn(value, BLANKS);
    bool follows_blank = next != value;
    char *out = value;
    char *end = value;
    char quote = 0;
    for (; *next && (quote || *next != '#' || !follows_blank); next++) {
        follows_blank = !quote && strchr(BLANKS, *next);
        if (quote ? *next == quote : *next == '"' || *next == '\'')
            quote = (char)(quote ? 0 : *next);
        else
            *out++ = *next;
        if (!follows_blank)
            end = out;
    }
    *end = '\0';
    return !quote;
}

static bool parse_line(struct wisp_op_settings *settings, char *line, struct wisp_error *error)
{
    static const char export[] = "export";
    if (wisp_starts_with(line, BYTE_ORDER_MARK))
        line += strlen(BYTE_ORDER_MARK);
    line += strspn(line, BLANKS);
    if (!*line || *line == '#')
        return true;
    if (strncasecmp(line, export, strlen(export)) == 0 && isblank((unsigned char)line[strlen(export)]))
        line += strlen(export);
    char *value = strchr(line, '=');
    if (!value)
        return wisp_fail(error, "expected KEY=value");
    char key[WISP_OP_TEXT_SIZE];
    wisp_copy_trimmed(key, sizeof(key), line, (size_t)(value++ - line));
    for (char *letter = key; *letter; letter++)
        *letter = (char)toupper((unsigned char)*letter);
    return unquote(value) ? wisp_op_settings_set(settings, key, value, error)
                          : wisp_fail(error, "a quote is not closed");
}

static void close_gaps_between_events(struct wisp_op_settings *settings)
{
    size_t kept = 0;
    for (size_t i = 0; i < settings->event_count; i++)
        if (*settings->events[i].name)
            settings->events[kept++] = settings->events[i];
    settings->event_count = kept;
}

bool wisp_op_settings_parse(struct wisp_op_settings *settings, const char *text, const char *origin,
                            struct wisp_error *error)
{
    settings->event_count = WISP_MAX_EVENTS; /* without NR_CHOSEN, every event that is there counts */
    bool is_good = true;
    for (unsigned number = 1; is_good && *text; number++) {
        size_t length = strcspn(text, "\r\n");
        WISP_SCOPED_MEMORY char *line = strndup(text, length);
        struct wisp_error cause;
        is_good = line ? parse_line(settings, line, &cause) : wisp_fail_memory(&cause);
        if (!is_good)
            wisp_fail(error, "%s, line %u: %s", origin, number, cause.finding.message);
        text += length;
        text += *text == '\r';
        text += *text == '\n';
    }
    close_gaps_between_events(settings);
    return is_good;
}

static void print_text(FILE *out, const char *key, const char *value)
{
    fprintf(out, "%s=", key);
    bool needs_quotes = strpbrk(value, BLANKS "\"'");
    if (needs_quotes)
        fputc('\'', out);
    for (; *value; value++) {
        if (*value == '\'')
            fputs("'\"'\"'", out);
        else
            fputc(*value, out);
    }
    if (needs_quotes)
        fputc('\'', out);
    fputc('\n', out);
}

static void print_field(FILE *out, const struct wisp_op_settings *settings, const struct field *field)
{
    const void *place = (const char *)settings + field->offset;
    if (field->kind == TEXT && (field->is_always_written || *(const char *)place))
        print_text(out, field->key, place);
    else if (field->kind != TEXT && (field->is_always_written || *(const uint32_t *)place))
        fprintf(out, "%s=%" PRIu32 "\n", field->key, *(const uint32_t *)place);
}

char *wisp_op_settings_format(const struct wisp_op_settings *settings)
{
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        return NULL;
    print_field(out, settings, &fields[0]);
    for (size_t i = 0; i < settings->event_count; i++) {
        fprintf(out, EVENT_KEY "%zu=", i);
        wisp_op_event_print(out, &settings->events[i]);
        fputc('\n', out);
        if (*settings->events[i].recorded_as)
            fprintf(out, RECORDED_KEY "%zu=%s\n", i, settings->events[i].recorded_as);
    }
    fprintf(out, EVENT_COUNT_KEY "=%zu\n", settings->event_count);
    for (size_t i = 1; i < WISP_COUNT_OF(fields); i++)
        print_field(out, settings, &fields[i]);
    if (fclose(out) == 0)
        return text;
    free(text);
    return NULL;
}
