#include "source/ptrace_registers.h"

#include <elf.h>
#include <sys/uio.h>
#include <sys/utsname.h>

#include "base/text.h"
#include "source/ptrace_request.h"

/* Old ARM kernels resume an interrupted sleep through two instructions here, after pushing the pc. */
#define ARM_RESTART_CALL 0xffff051cU
#define ARM_RESTART_RETURN 0xffff0520U

/* PTRACE_GETREGS and PTRACE_SETREGS on ARM and x86. arm64's headers have neither. */
enum {
    GET_PLAIN_REGISTERS = 12,
    SET_PLAIN_REGISTERS = 13
};

static const uint8_t x86_64_by_number[] = {10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0};

static const struct wisp_register_layout layouts[] = {
    {.arch = &wisp_arch_x86_64,
     .word_size = 8,
     .word_count = 27,
     .pc = 16,
     .sp = 19,
     .call_result = 10,
     .call_number = 15,
     .call_arguments = {14, 13, 12},
     .read_call = 0,
     .close_call = 3,
     .numbered_count = WISP_COUNT_OF(x86_64_by_number),
     .by_number = x86_64_by_number},
    {.word_size = 4,
     .word_count = 17,
     .pc = 12,
     .sp = 15,
     .call_result = 6,
     .call_number = 11,
     .call_arguments = {0, 1, 2},
     .read_call = 3,
     .close_call = 6},
    {.arch = &wisp_arch_arm64,
     .is_arm = true,
     .word_size = 8,
     .word_count = 34,
     .pc = 32,
     .sp = 31,
     .call_number = 8,
     .call_arguments = {0, 1, 2},
     .read_call = 63,
     .close_call = 57,
     .numbered_count = 32},
    {.arch = &wisp_arch_arm,
     .is_arm = true,
     .word_size = 4,
     .word_count = 18,
     .pc = 15,
     .sp = 13,
     .call_number = 7,
     .call_arguments = {0, 1, 2},
     .read_call = 3,
     .close_call = 6,
     .numbered_count = 15},
};

static size_t size_of(const struct wisp_register_layout *layout)
{
    return (size_t)layout->word_size * layout->word_count;
}

const struct wisp_register_layout *wisp_native_register_layout(void)
{
    struct utsname system = {0};
    uname(&system);
    const struct wisp_arch *kernel = wisp_arch_of_machine(system.machine);
    bool is_x86 = kernel == &wisp_arch_x86_64 || wisp_ends_with(system.machine, "86");
    for (size_t i = 0; (kernel || is_x86) && i < WISP_COUNT_OF(layouts); i++)
        if (layouts[i].is_arm != is_x86 && layouts[i].word_size == sizeof(void *))
            return &layouts[i];
    return NULL;
}

bool wisp_fetch_registers(struct wisp_stopped_thread *thread, uint32_t tid, const struct wisp_register_layout *native)
{
    struct iovec room = {&thread->words, sizeof(thread->words)};
    thread->tid = tid;
    thread->layout = native;
    thread->has_register_sets = wisp_ptrace(PTRACE_GETREGSET, tid, NT_PRSTATUS, (uintptr_t)&room);
    if (!thread->has_register_sets)
        return errno != ESRCH && wisp_ptrace(GET_PLAIN_REGISTERS, tid, 0, (uintptr_t)&thread->words);
    /* The length tells a 32-bit program from a 64-bit one. */
    for (size_t i = 0; i < WISP_COUNT_OF(layouts); i++) {
        thread->layout = &layouts[i];
        if (size_of(thread->layout) == room.iov_len)
            return true;
    }
    return false;
}

bool wisp_store_registers(struct wisp_stopped_thread *thread)
{
    struct iovec words = {&thread->words, size_of(thread->layout)};
    return thread->has_register_sets ? wisp_ptrace(PTRACE_SETREGSET, thread->tid, NT_PRSTATUS, (uintptr_t)&words)
                                     : wisp_ptrace(SET_PLAIN_REGISTERS, thread->tid, 0, (uintptr_t)&thread->words);
}

uint64_t wisp_register(const struct wisp_stopped_thread *thread, unsigned index)
{
    return thread->layout->word_size == sizeof(uint64_t) ? thread->words.wide[index] : thread->words.narrow[index];
}

int64_t wisp_signed_register(const struct wisp_stopped_thread *thread, unsigned index)
{
    uint64_t value = wisp_register(thread, index);
    return thread->layout->word_size == sizeof(uint64_t) ? (int64_t)value : (int32_t)value;
}

void wisp_set_register(struct wisp_stopped_thread *thread, unsigned index, uint64_t value)
{
    if (thread->layout->word_size == sizeof(uint64_t))
        thread->words.wide[index] = value;
    else
        thread->words.narrow[index] = (uint32_t)value;
}

/* Each interruption of one sleep has pushed one more word. */
static void leave_restart_code(const struct wisp_memory *memory, struct wisp_registers *registers)
{
    uint64_t *sp = &registers->values[wisp_arch_arm.sp];
    uint32_t pushed = 0;
    while ((registers->pc == ARM_RESTART_CALL || registers->pc == ARM_RESTART_RETURN) &&
           memory->read(memory->context, *sp, &pushed, sizeof(pushed))) {
        registers->pc = pushed;
        *sp += sizeof(pushed);
    }
}

void wisp_number_registers(const struct wisp_stopped_thread *thread, const struct wisp_memory *memory,
                           struct wisp_registers *registers)
{
    const struct wisp_register_layout *layout = thread->layout;
    *registers = (struct wisp_registers){.pc = wisp_register(thread, layout->pc)};
    for (unsigned number = 0; number < layout->numbered_count; number++) {
        registers->values[number] = wisp_register(thread, layout->by_number ? layout->by_number[number] : number);
        registers->known |= 1U << number;
    }
    if (layout->arch == &wisp_arch_arm)
        leave_restart_code(memory, registers);
}
