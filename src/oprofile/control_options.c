#include "oprofile/control_options.h"

#include "base/text.h"
#include "oprofile/collector.h"
#include "oprofile/events.h"

/* What an option does, beyond adding its action. Those from OPTIONAL_VALUE on take a value. */
enum effect {
    NO_EFFECT,
    NO_VMLINUX,
    QUICK,
    TIMER,
    VERBOSE,
    OPTIONAL_VALUE = VERBOSE,
    SAVE,
    PLAIN, /* sets its key */
    SESSION_DIR,
    EVENT,
    SEPARATE,
    VMLINUX,
    IMAGE
};

struct option {
    const char *name;
    char letter, android_letter;
    uint8_t effect;
    uint16_t action;
    const char *key;
};

/* Each dialect has the other's long options too, and the daemon's spellings are taken as well. */
static const struct option options[] = {
    {"help", '?', '?', NO_EFFECT, WISP_CONTROL_HELP, NULL},
    {"version", 'v', 0, NO_EFFECT, WISP_CONTROL_VERSION, NULL},
    {"list-events", 'l', 0, NO_EFFECT, WISP_CONTROL_LIST, NULL},
    {"init", 0, 0, NO_EFFECT, WISP_CONTROL_INIT, NULL},
    {"setup", 0, 0, NO_EFFECT, WISP_CONTROL_SETUP, NULL},
    {"start", 's', 0, NO_EFFECT, WISP_CONTROL_START, NULL},
    {"start-daemon", 0, 0, NO_EFFECT, WISP_CONTROL_START_DAEMON, NULL},
    {"dump", 'd', 'd', NO_EFFECT, WISP_CONTROL_DUMP, NULL},
    {"stop", 't', 0, NO_EFFECT, WISP_CONTROL_STOP, NULL},
    {"shutdown", 'h', 'h', NO_EFFECT, WISP_CONTROL_SHUTDOWN, NULL},
    {"deinit", 0, 0, NO_EFFECT, WISP_CONTROL_SHUTDOWN, NULL},
    {"reset", 0, 0, NO_EFFECT, WISP_CONTROL_RESET, NULL},
    {"save", 0, 0, SAVE, WISP_CONTROL_SAVE, NULL},
    {"status", 0, 't', NO_EFFECT, WISP_CONTROL_STATUS, NULL},
    {"verbose", 'V', 'V', VERBOSE, 0, NULL},
    {"verbose-log", 0, 'l', VERBOSE, 0, NULL},
    {"quick", 0, 0, QUICK, WISP_CONTROL_SET | WISP_CONTROL_SETUP, NULL},
    {"timer", 0, 0, TIMER, WISP_CONTROL_SET | WISP_CONTROL_SETUP, NULL},
    {"session-dir", 0, 0, SESSION_DIR, WISP_CONTROL_SET, NULL},
    {"event", 'e', 'e', EVENT, WISP_CONTROL_SET, NULL},
    {"events", 0, 0, EVENT, WISP_CONTROL_SET, NULL},
    {"separate", 'p', 0, SEPARATE, WISP_CONTROL_SET, NULL},
    {"vmlinux", 'k', 'v', VMLINUX, WISP_CONTROL_SET, NULL},
    {"no-vmlinux", 0, 0, NO_VMLINUX, WISP_CONTROL_SET, NULL},
    {"image", 'i', 0, IMAGE, WISP_CONTROL_SET, "IMAGE_FILTER"},
    {"callgraph", 'c', 'c', PLAIN, WISP_CONTROL_SET, "CALLGRAPH"},
    {"separate-lib", 0, 0, PLAIN, WISP_CONTROL_SET, "SEPARATE_LIB"},
    {"separate-kernel", 0, 0, PLAIN, WISP_CONTROL_SET, "SEPARATE_KERNEL"},
    {"separate-thread", 0, 0, PLAIN, WISP_CONTROL_SET, "SEPARATE_THREAD"},
    {"separate-cpu", 0, 0, PLAIN, WISP_CONTROL_SET, "SEPARATE_CPU"},
    {"buffer-size", 0, 0, PLAIN, WISP_CONTROL_SET, "BUF_SIZE"},
    {"buffer-watershed", 0, 0, PLAIN, WISP_CONTROL_SET, "BUF_WATERSHED"},
    {"cpu-buffer-size", 0, 0, PLAIN, WISP_CONTROL_SET, "CPU_BUF_SIZE"},
    {"kernel-range", 0, 'r', PLAIN, WISP_CONTROL_SET, "KERNEL_RANGE"},
    {"xen", 0, 0, PLAIN, WISP_CONTROL_SET, "XENIMAGE"},
    /* These have no key, and are dropped. */
    {"note-table-size", 0, 0, PLAIN, 0, NULL},
    {"active-domains", 0, 0, PLAIN, 0, NULL},
    {"s390hwsampbufsize", 0, 0, PLAIN, 0, NULL},
};

/* On Android, also by a prefix that only one has. */
static const struct option *find_long_option(const char *name, bool is_android, struct wisp_suggestion *suggestion)
{
    const struct option *by_prefix = NULL;
    bool is_ambiguous = false;
    for (const struct option *option = options; option < options + WISP_COUNT_OF(options); option++) {
        if (strcmp(option->name, name) == 0)
            return option;
        wisp_suggest(suggestion, option->name);
        if (!is_android || !wisp_starts_with(option->name, name))
            continue;
        if (by_prefix)
            is_ambiguous = is_ambiguous || !wisp_starts_with(option->name, by_prefix->name);
        else
            by_prefix = option;
    }
    return is_ambiguous ? NULL : by_prefix;
}

/* Sets `value` to what the word itself holds, or NULL. */
static const struct option *find_option(const char *word, bool is_android, const char **value, struct wisp_error *error)
{
    char name[WISP_OP_TEXT_SIZE];
    size_t length = strcspn(word, "=");
    wisp_copy_trimmed(name, sizeof(name), word, length);
    *value = word[length] ? word + length + 1 : NULL;
    struct wisp_suggestion suggestion = {.typed = name + strspn(name, "-")};
    const struct option *found = find_long_option(suggestion.typed, is_android, &suggestion);
    if (found && wisp_starts_with(word, "--"))
        return found;

    for (const struct option *option = options; *word == '-' && word[1] && option < options + WISP_COUNT_OF(options);
         option++) {
        if (word[1] != (is_android ? option->android_letter : option->letter) ||
            (word[2] && option->effect < OPTIONAL_VALUE))
            continue;
        *value = word[2] ? word + 2 + (word[2] == '=') : NULL;
        return option;
    }
    wisp_fail(error, "Unknown option \"%s\". See opcontrol --help", name);
    if (found || suggestion.best)
        wisp_finding_set_fix(&error->finding, "did you mean --%s?", found ? found->name : suggestion.best);
    return NULL;
}

static bool take_separation(struct wisp_op_settings *settings, const char *list, struct wisp_error *error)
{
    enum {
        LIB = 1,
        KERNEL = 2,
        THREAD = 4,
        CPU = 8
    };
    static const struct {
        char word[sizeof("library")];
        uint8_t parts;
    } words[] = {{"none", 0},
                 {"lib", LIB},
                 {"library", LIB},
                 {"kernel", KERNEL | LIB},
                 {"thread", THREAD},
                 {"cpu", CPU},
                 {"all", LIB | KERNEL | THREAD | CPU}};
    unsigned parts = 0;
    for (; *list; list += *list == ',') {
        char word[WISP_OP_TEXT_SIZE];
        wisp_copy_trimmed(word, sizeof(word), list, strcspn(list, ","));
        list += strcspn(list, ",");
        size_t i = 0;
        while (i < WISP_COUNT_OF(words) && !wisp_is_same_name(word, words[i].word))
            i++;
        if (i == WISP_COUNT_OF(words))
            return wisp_fail(error, "invalid --separate= argument: %s; give none, lib, kernel, thread, cpu or all",
                             word);
        parts = words[i].parts ? parts | words[i].parts : 0;
    }
    settings->separate_lib = (parts & LIB) != 0;
    settings->separate_kernel = (parts & KERNEL) != 0;
    settings->separate_thread = (parts & THREAD) != 0;
    settings->separate_cpu = (parts & CPU) != 0;
    return true;
}

bool wisp_control_resolve_images(struct wisp_op_settings *settings, bool warns, struct wisp_error *error)
{
    char given[PATH_MAX];
    char *list = given;
    wisp_copy_text(given, sizeof(given), strcmp(settings->image_filter, "all") == 0 ? "" : settings->image_filter);
    *settings->image_filter = '\0';
    size_t used = 0;
    for (const char *path = NULL; used < PATH_MAX && (path = strsep(&list, ","));) {
        char real[PATH_MAX];
        path += strspn(path, " ");
        if (!*path)
            continue;
        if (!realpath(path, real) && wisp_op_absolute_path(path, real) && warns && !wisp_ends_with(path, "vmlinux"))
            fprintf(stderr, "The image filter names %s, which does not exist yet.\n", real);
        used += (size_t)snprintf(settings->image_filter + used, PATH_MAX - used, "%s%s", used ? "," : "", real);
    }
    return used < PATH_MAX || wisp_fail(error, "The image filter is longer than %d bytes.", PATH_MAX - 1);
}

static bool take_session_dir(struct wisp_op_settings *settings, const char *path, struct wisp_error *error)
{
    char absolute[PATH_MAX];
    if (*path == '~')
        return wisp_fail(error, "The shell does not expand the ~ in --session-dir=%s; write $HOME instead.", path);
    return wisp_op_absolute_path(path, absolute) ? wisp_op_settings_set(settings, "SESSION_DIR", absolute, error)
                                                 : wisp_fail_errno(error, "cannot use --session-dir");
}

static bool take_events(struct wisp_control_call *call, struct wisp_op_settings *settings, const char *list,
                        struct wisp_error *error)
{
    if (!call->names_events)
        settings->event_count = 0;
    call->names_events = true;
    struct wisp_sampling sampling = {0};
    return wisp_op_add_events(settings, list, true, error) && wisp_op_resolve_events(settings, &sampling, error);
}

static bool apply(const struct option *option, const char *value, struct wisp_control_call *call,
                  struct wisp_op_settings *settings, struct wisp_error *error)
{
    switch (option->effect) {
    case NO_VMLINUX:
    case VMLINUX:
        wisp_op_take_vmlinux(settings, option->effect == VMLINUX ? value : WISP_OP_NONE);
        return true;
    case QUICK:
        return take_events(call, settings, "default", error);
    case TIMER:
        return take_events(call, settings, WISP_OP_TIMER, error);
    case EVENT:
        return take_events(call, settings, value, error);
    case SESSION_DIR:
        return take_session_dir(settings, value, error);
    case SEPARATE:
        return take_separation(settings, value, error);
    default:
        return !option->key || (wisp_op_settings_set(settings, option->key, value, error) &&
                                (option->effect != IMAGE || wisp_control_resolve_images(settings, false, error)));
    }
}

static bool check_saved_name(const char *name, struct wisp_error *error)
{
    return (!strpbrk(name, "/,\n") && *name != '.') ||
           wisp_fail(error, "Argument for --save, %s, cannot change directory. Give a name with no slash or comma.",
                     name);
}

static void note_action(struct wisp_control_call *call, const struct option *option, const char *value)
{
    call->actions |= option->action;
    if (option->effect == VERBOSE)
        call->verbosity = value && *value ? value : "all";
    if (option->effect == SAVE)
        call->saved_name = value;
}

bool wisp_control_parse(char *const *words, struct wisp_control_call *call, struct wisp_op_settings *settings,
                        struct wisp_error *error)
{
    while (*words) {
        const char *value = NULL;
        const char *word = *words++;
        const struct option *option = find_option(word, call->is_android, &value, error);
        if (!option)
            return false;
        /* Even an option that takes no value swallows one, as in OProfile. */
        if (!value && *words && **words != '-')
            value = *words++;
        if (option->effect > OPTIONAL_VALUE && (!value || (!*value && option->effect != IMAGE)))
            return wisp_fail(error, "No value given for option --%s", option->name);

        note_action(call, option, value);
        if (settings && !apply(option, value, call, settings, error))
            return false;
    }
    if ((call->actions & WISP_CONTROL_START) && (call->actions & WISP_CONTROL_STOP))
        return wisp_fail(error, "Option \"--stop\" not valid with other options. It would undo --start.");
    return !call->saved_name || check_saved_name(call->saved_name, error);
}
