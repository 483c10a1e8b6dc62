#include "cli/remote_call.h"

#include <ctype.h>
#include <limits.h>
#include <string.h>

#include "pmu/event.h"

#define APP_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.:"

/* Above those of any command. */
enum {
    SSH = 4 * WISP_FIRST_LONG_OPTION,
    ADB,
    APP
};

const struct wisp_option wisp_remote_options[] = {
    {SSH, "ssh", "DEST", "run on that machine, which needs no wisprof"},
    {ADB, "adb", "[=SERIAL]", "run on an Android device"},
    {APP, "app", "PACKAGE", "run as that Android app, and measure it"},
    {0},
};

struct parser {
    struct wisp_remote_call call;
    size_t event_count;
};

static void put_word(struct wisp_remote_call *call, const char *word)
{
    wisp_put_bytes(&call->words, word, strlen(word) + 1);
}

static void put_option(struct wisp_remote_call *call, const char *name, const char *value)
{
    wisp_put_bytes(&call->words, "--", strlen("--"));
    wisp_put_bytes(&call->words, name, strlen(name));
    wisp_put_bytes(&call->words, "=", value != NULL);
    put_word(call, value ? value : "");
}

/* The name goes into a shell's command line. */
static bool is_app_name(const char *name)
{
    return isalpha((unsigned char)*name) && !name[strspn(name, APP_CHARACTERS)] && strlen(name) < NAME_MAX;
}

static bool take_address(struct wisp_remote_call *call, const struct wisp_argument *argument, struct wisp_error *error)
{
    const char *value = argument->value;
    if (argument->id == SSH) {
        call->address.ssh = value;
        return (*value && *value != '-') ||
               wisp_fail(error, "--ssh needs a destination such as root@board or ssh://board:2222, not '%s'", value);
    }
    call->uses_adb = true;
    if (argument->id == ADB) {
        call->address.serial = value && *value ? value : NULL;
        return true;
    }
    call->address.app = value;
    return is_app_name(value) || wisp_fail(error, "--app needs a package such as com.example.app, not '%s'", value);
}

/* The target only records for `top`; the rest is done here. */
static bool is_for_target(enum wisp_remote_kind kind, const char *name)
{
    static const char *const of_recording[] = {"pid", "all-cpus", "event", "frequency", "source", "stacks"};
    for (size_t i = 0; i < WISP_COUNT_OF(of_recording); i++)
        if (strcmp(name, of_recording[i]) == 0)
            return true;
    return kind != WISP_REMOTE_TOP;
}

static bool take(void *context, const struct wisp_argument *argument, struct wisp_error *error)
{
    struct parser *parser = context;
    struct wisp_remote_call *call = &parser->call;
    if (argument->id >= SSH)
        return take_address(call, argument, error);
    if (argument->id == WISP_OPERAND) {
        call->command = call->command ? call->command : argument->rest;
        return true;
    }
    if (argument->id == 'o') {
        call->output_path = argument->value;
        return true;
    }
    if (is_for_target(call->kind, argument->option->name))
        put_option(call, argument->option->name, argument->value);
    call->has_target = call->has_target || argument->id == 'p' || argument->id == 'a';
    call->is_quiet = call->is_quiet || argument->id == 'q';
    if (argument->id == 'e')
        parser->event_count += argument->value[wisp_event_list_span(argument->value)] ? 2 : 1;
    return strcmp(argument->option->name, "sync") != 0 || wisp_parse_seconds(argument, &call->sync_interval, error);
}

static bool check(const struct parser *parser, struct wisp_error *error)
{
    const struct wisp_remote_call *call = &parser->call;
    if (call->uses_adb && call->address.ssh)
        return wisp_fail(error, "give either --ssh, or --adb and --app");
    if (call->address.app && call->has_target)
        return wisp_fail(error, "--app chooses the process; leave out -p and -a");
    if (call->kind == WISP_REMOTE_DOCTOR && call->command)
        return wisp_fail(error, "doctor takes no argument such as '%s'; a device is chosen with --adb=SERIAL",
                         call->command[0]);
    if (call->kind == WISP_REMOTE_TOP && parser->event_count > 1)
        return wisp_fail(error, "top shows one event; record takes several");
    if (call->kind == WISP_REMOTE_RECORD && call->output_path && strcmp(call->output_path, "-") == 0 &&
        isatty(STDOUT_FILENO))
        return wisp_fail(error, "a recording is no text for a terminal; send -o - to a file or a pipe");
    return true;
}

static void complete(struct wisp_remote_call *call)
{
    if (call->kind == WISP_REMOTE_RECORD && !call->output_path)
        call->output_path = WISP_DEFAULT_RECORDING;
    if (call->kind == WISP_REMOTE_STAT && call->output_path && strcmp(call->output_path, "-") == 0) {
        put_option(call, "output", call->output_path);
        call->output_path = NULL;
    }
    if (call->output_path || call->kind == WISP_REMOTE_TOP)
        put_option(call, "output", WISP_AGENT_FILE);
    if (call->kind == WISP_REMOTE_TOP)
        put_option(call, "quiet", NULL);
    if (call->kind == WISP_REMOTE_TOP && !call->has_target && !call->command && !call->address.app)
        put_option(call, "all-cpus", NULL);
    if (call->command)
        put_word(call, "--");
    for (char *const *word = call->command; word && *word; word++)
        put_word(call, *word);
}

bool wisp_divert_remote_call(enum wisp_remote_kind kind, const struct wisp_syntax *syntax, char *const *arguments,
                             int *status)
{
    struct parser parser = {.call = {.kind = kind, .arguments = arguments, .sync_interval = WISP_NS_PER_SECOND}};
    struct wisp_remote_call *call = &parser.call;
    int failure = wisp_remote_failure_status(kind);
    int wrong_call = failure == WISP_EXIT_OWN_FAILURE ? failure : WISP_EXIT_WRONG_CALL;
    put_word(call, kind == WISP_REMOTE_TOP ? "record" : syntax->command);
    enum wisp_parse_result parsed = wisp_parse_arguments(syntax, arguments, take, &parser);
    bool is_remote = call->uses_adb || call->address.ssh;

    struct wisp_error error;
    if (parsed != WISP_PARSED) {
        *status = parsed == WISP_HELP_SHOWN ? EXIT_SUCCESS : wrong_call;
    } else if (is_remote && !check(&parser, &error)) {
        *status = wisp_complain(&error, wrong_call);
    } else if (is_remote) {
        complete(call);
        wisp_fail_memory(&error);
        *status = call->words.failed ? wisp_complain(&error, failure) : wisp_run_remotely(call);
    }
    wisp_buffer_free(&call->words);
    return is_remote || parsed != WISP_PARSED;
}
