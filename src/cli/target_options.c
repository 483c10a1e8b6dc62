#include "cli/target_options.h"

#include <inttypes.h>

#include "base/text.h"
#include "target/find.h"

bool wisp_take_target(struct wisp_target *target, const struct wisp_argument *argument, struct wisp_error *error)
{
    uint64_t number = 0;
    if (target->kind != WISP_TARGET_COMMAND)
        return wisp_fail(error, "give either one -p or -a, not several");
    target->kind = argument->id == 'a' ? WISP_TARGET_SYSTEM : WISP_TARGET_PROCESS;
    if (target->kind == WISP_TARGET_SYSTEM)
        return true;
    if (argument->value[strspn(argument->value, "0123456789,.+- ")]) {
        target->name = argument->value;
        return *target->name != '-' || wisp_fail(error, "-p needs a process's number or name, not '%s'", target->name);
    }
    if (!wisp_parse_whole_number(argument, 1, INT32_MAX, &number, error))
        return false;
    target->pid = wisp_process_of_thread((uint32_t)number);
    return target->pid || wisp_fail(error, "there is no process %" PRIu64 "; find its number with ps or pidof", number);
}

static void tell_of_waiting(const char *name)
{
    fputs("wisprof: waiting for a process called ", stderr);
    wisp_text_print(stderr, name);
    fputc('\n', stderr);
}

bool wisp_settle_target(struct wisp_target *target, struct wisp_error *error)
{
    return !target->name || wisp_await_process(target->name, tell_of_waiting, &target->pid, error);
}

bool wisp_take_duration(const struct wisp_argument *argument, uint64_t *nanoseconds, struct wisp_error *error)
{
    if (!wisp_parse_seconds(argument, nanoseconds, error))
        return false;
    if (argument->id >= WISP_FIRST_LONG_OPTION)
        return *nanoseconds > 0 || wisp_fail(error, "--%s needs more than 0 seconds", argument->option->name);
    return *nanoseconds > 0 || wisp_fail(error, "-%c needs more than 0 seconds", argument->id);
}
