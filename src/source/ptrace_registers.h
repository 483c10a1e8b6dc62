/* The registers of a thread in a ptrace stop. */
#pragma once

#include "base/arch.h"
#include "base/stack.h"

enum {
    WISP_MAX_REGISTER_WORDS = 34
};

/* Where the kernel puts each register, as an index of words. */
struct wisp_register_layout {
    const struct wisp_arch *arch; /* NULL if it is not described */
    bool is_arm;                  /* of either word size; else x86 */
    uint8_t word_size, word_count;
    uint8_t pc, sp;
    uint8_t call_result, call_number, call_arguments[3];
    uint8_t read_call, close_call; /* the numbers of these two system calls */
    uint8_t numbered_count;
    const uint8_t *by_number; /* from DWARF's numbers; NULL if they are the same */
};

struct wisp_stopped_thread {
    uint32_t tid;
    const struct wisp_register_layout *layout;
    bool has_register_sets; /* Linux 2.6.34 and later */
    union {
        uint64_t wide[WISP_MAX_REGISTER_WORDS];
        uint32_t narrow[WISP_MAX_REGISTER_WORDS];
    } words;
};

/* That of wisprof's own kind of process. NULL if it is unknown. */
const struct wisp_register_layout *wisp_native_register_layout(void);

/* False if the thread is no longer stopped, as when it has been killed. */
bool wisp_fetch_registers(struct wisp_stopped_thread *thread, uint32_t tid, const struct wisp_register_layout *native);
bool wisp_store_registers(struct wisp_stopped_thread *thread);

uint64_t wisp_register(const struct wisp_stopped_thread *thread, unsigned index);
int64_t wisp_signed_register(const struct wisp_stopped_thread *thread, unsigned index);
void wisp_set_register(struct wisp_stopped_thread *thread, unsigned index, uint64_t value);

/* As the unwinder wants them. `memory` needs a `read`. */
void wisp_number_registers(const struct wisp_stopped_thread *thread, const struct wisp_memory *memory,
                           struct wisp_registers *registers);
