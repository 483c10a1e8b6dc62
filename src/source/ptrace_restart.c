#include "source/ptrace_restart.h"

#include <elf.h>
#include <sys/uio.h>

#include "base/cursor.h"
#include "source/ptrace_device.h"
#include "source/ptrace_request.h"
#include "target/proc.h"

#define LONGEST_READ 0x7fff0000U /* the kernel stops at about this by itself */
#define THUMB_CALL 0xdf00U
#define ARM_CALL 0xef000000U
#define ARM64_CALL 0xd4000001U

enum {
    RESTART_UNLESS_HANDLED = 514, /* the kernel's ERESTARTNOHAND */
    ARM_STATUS = 16,
    ARM_THUMB_STATE = 1 << 5,
    ARM_FIRST_ARGUMENT = 17,
    NO_CALL = -1,
    CALL_TEXT_SIZE = 256
};

/* The calls that fail with EINTR though no handler ran, and are safe to repeat. */
static const struct {
    int16_t arm, arm64;
} repeatable_calls[] = {
    {252, NO_CALL}, /* epoll_wait */
    {346, 22},      /* epoll_pwait */
    {441, 441},     /* epoll_pwait2 */
    {177, 137},     /* rt_sigtimedwait */
    {421, NO_CALL}, /* rt_sigtimedwait_time64 */
    {298, 193},     /* semop */
    {312, 192},     /* semtimedop */
    {420, NO_CALL}, /* semtimedop_time64 */
    {245, 4},       /* io_getevents */
    {426, 426},     /* io_uring_enter */
    {3, 63},        /* read; it and the rest, on a socket with a timeout */
    {4, 64},        /* write */
    {145, 65},      /* readv */
    {146, 66},      /* writev */
    {239, 71},      /* sendfile64 */
    {283, 203},     /* connect */
    {285, 202},     /* accept */
    {366, 242},     /* accept4 */
    {289, NO_CALL}, /* send */
    {290, 206},     /* sendto */
    {296, 211},     /* sendmsg */
    {374, 269},     /* sendmmsg */
    {291, NO_CALL}, /* recv */
    {292, 207},     /* recvfrom */
    {297, 212},     /* recvmsg */
    {365, 243},     /* recvmmsg */
    {417, NO_CALL}, /* recvmmsg_time64 */
};

static bool has_failed_by_interruption(const struct wisp_stopped_thread *thread)
{
    return wisp_signed_register(thread, thread->layout->call_result) == -EINTR;
}

static bool is_short_read(const struct wisp_stopped_thread *thread)
{
    const struct wisp_register_layout *layout = thread->layout;
    int64_t result = wisp_signed_register(thread, layout->call_result);
    return wisp_register(thread, layout->call_number) == layout->read_call && result > 0 && result < LONGEST_READ &&
           (uint64_t)result < wisp_register(thread, layout->call_arguments[2]);
}

static void complete_read(struct wisp_stopped_thread *thread, uint64_t fd)
{
    const struct wisp_register_layout *layout = thread->layout;
    uint64_t done = wisp_register(thread, layout->call_result);
    uint64_t buffer = wisp_register(thread, layout->call_arguments[1]);
    uint64_t size = WISP_MIN(wisp_register(thread, layout->call_arguments[2]), LONGEST_READ);
    uint64_t added = wisp_read_device_for(thread->tid, (uint32_t)fd, buffer + done, size - done);
    if (added == 0)
        return;
    wisp_set_register(thread, layout->call_result, done + added);
    wisp_store_registers(thread);
}

/* x86 decides after the stop whether to restart, by the call's result. close has done its work even if it fails. */
static void restart_on_x86(struct wisp_stopped_thread *thread)
{
    const struct wisp_register_layout *layout = thread->layout;
    int64_t number = wisp_signed_register(thread, layout->call_number);
    if (is_short_read(thread)) {
        complete_read(thread, wisp_register(thread, layout->call_arguments[0]));
    } else if (number >= 0 && number != layout->close_call && has_failed_by_interruption(thread)) {
        wisp_set_register(thread, layout->call_result, (uint64_t)-RESTART_UNLESS_HANDLED);
        wisp_store_registers(thread);
    }
}

static bool is_arm64(const struct wisp_stopped_thread *thread)
{
    return thread->layout->arch == &wisp_arch_arm64;
}

static bool is_repeatable(const struct wisp_stopped_thread *thread)
{
    int64_t number = wisp_signed_register(thread, thread->layout->call_number);
    for (size_t i = 0; number >= 0 && i < WISP_COUNT_OF(repeatable_calls); i++)
        if (number == (is_arm64(thread) ? repeatable_calls[i].arm64 : repeatable_calls[i].arm))
            return true;
    return false;
}

static size_t call_size(const struct wisp_stopped_thread *thread)
{
    bool is_thumb = !is_arm64(thread) && (wisp_register(thread, ARM_STATUS) & ARM_THUMB_STATE);
    return is_thumb ? sizeof(uint16_t) : sizeof(uint32_t);
}

static bool has_call_at(const struct wisp_stopped_thread *thread, uint64_t address)
{
    uint8_t bytes[sizeof(uint64_t)];
    size_t size = call_size(thread);
    uint32_t wide_call = is_arm64(thread) ? ARM64_CALL : ARM_CALL;
    return wisp_read_process_memory(thread->tid, address, bytes, size) == size &&
           wisp_load(bytes, size, false) == (size == sizeof(uint16_t) ? THUMB_CALL : wide_call);
}

static bool set_arm64_call(uint32_t tid, int number)
{
    struct iovec value = {&number, sizeof(number)};
    return wisp_ptrace(PTRACE_SETREGSET, tid, NT_ARM_SYSTEM_CALL, (uintptr_t)&value);
}

/* arm64 shows the argument only in /proc, and only while the thread counts as being in a call, which a stop ends. */
static bool find_arm64_argument(uint32_t tid, struct wisp_system_call_site *site)
{
    char text[CALL_TEXT_SIZE];
    if (!set_arm64_call(tid, (int)site->number))
        return false;
    bool was_read = wisp_read_task_text(tid, tid, "syscall", text, sizeof(text));
    set_arm64_call(tid, NO_CALL);
    char *rest = text;
    if (!was_read || strtoull(text, &rest, 10) != site->number)
        return false;
    site->argument = strtoull(rest, NULL, 16);
    return true;
}

static bool find_argument(const struct wisp_stopped_thread *thread, struct wisp_system_call_site *site)
{
    if (is_arm64(thread))
        return find_arm64_argument(thread->tid, site);
    site->argument = wisp_register(thread, ARM_FIRST_ARGUMENT);
    return site->argument != UINT32_MAX; /* as after an interrupt */
}

static bool is_same_place(const struct wisp_system_call_site *a, const struct wisp_system_call_site *b)
{
    return a->return_address == b->return_address && a->sp == b->sp && a->number == b->number;
}

static void move_to(struct wisp_stopped_thread *thread, uint64_t pc, uint64_t first_register)
{
    wisp_set_register(thread, thread->layout->pc, pc);
    wisp_set_register(thread, thread->layout->call_result, first_register);
    wisp_store_registers(thread);
}

static bool runs_handler(uint32_t tid, int signal)
{
    return signal > 0 && (wisp_read_status_mask(tid, "SigCgt") & wisp_signal_bit(signal));
}

/*
 * A thread that returns from a handler into a failed call looks like one whose call has just failed, but the argument
 * that the kernel kept is then what the handler left in that register.
 */
static void settle_interrupted_call(struct wisp_stopped_thread *thread, int signal, struct wisp_system_call_site *site,
                                    struct wisp_restarts *restarts)
{
    if (!find_argument(thread, site) ||
        (is_same_place(site, &restarts->handled) && site->argument != restarts->handled.argument))
        return;
    if (runs_handler(thread->tid, signal)) {
        restarts->handled = *site;
    } else if (is_short_read(thread)) {
        complete_read(thread, site->argument);
    } else {
        move_to(thread, site->return_address - call_size(thread), site->argument);
        restarts->rewound = *site;
    }
}

/* ARM has decided before the stop, so the pc is moved back by hand, and forward again if a handler is to run. */
static void restart_on_arm(struct wisp_stopped_thread *thread, int signal, struct wisp_restarts *restarts)
{
    const struct wisp_register_layout *layout = thread->layout;
    uint64_t pc = wisp_register(thread, layout->pc);
    struct wisp_system_call_site site = {.return_address = pc + call_size(thread),
                                         .sp = wisp_register(thread, layout->sp),
                                         .number = wisp_register(thread, layout->call_number),
                                         .argument = wisp_register(thread, layout->call_result)};
    bool is_rewound = is_same_place(&site, &restarts->rewound) && site.argument == restarts->rewound.argument;
    if (!is_rewound)
        restarts->rewound = (struct wisp_system_call_site){0};
    if (!is_repeatable(thread))
        return;

    if ((has_failed_by_interruption(thread) || is_short_read(thread)) && has_call_at(thread, pc - call_size(thread))) {
        site.return_address = pc;
        settle_interrupted_call(thread, signal, &site, restarts);
    } else if (signal && has_call_at(thread, pc) && runs_handler(thread->tid, signal)) {
        restarts->handled = site;
        restarts->rewound = (struct wisp_system_call_site){0};
        if (is_rewound)
            move_to(thread, site.return_address, (uint64_t)-EINTR);
    }
}

void wisp_restart_interrupted_call(struct wisp_stopped_thread *thread, int signal, struct wisp_restarts *restarts)
{
    if (thread->layout->is_arm)
        restart_on_arm(thread, signal, restarts);
    else
        restart_on_x86(thread);
}

bool wisp_is_in_system_call(const struct wisp_stopped_thread *thread)
{
    if (!thread->layout->is_arm)
        return wisp_signed_register(thread, thread->layout->call_number) >= 0;
    uint64_t pc = wisp_register(thread, thread->layout->pc);
    return has_call_at(thread, pc - call_size(thread)) || has_call_at(thread, pc);
}
