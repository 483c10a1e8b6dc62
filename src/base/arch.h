/*
 * Architectures as values, so that any host can read any target's code and stacks.
 *
 * To add one:
 *   1. describe it in arch.c, and list it there;
 *   2. for whole stacks, give it a struct wisp_unwind_arch in src/unwind, and list that in unwind/arch.c;
 *   3. if its PLT stubs should have names, decode them in image/plt.c.
 * Without a description wisprof still records flat or kernel-walked stacks.
 */
#pragma once

#include "base/util.h"

/* Registers are known by their DWARF numbers; the program counter is kept apart. */
enum {
    WISP_MAX_REGISTERS = 32,
    WISP_PC_REGISTER = WISP_MAX_REGISTERS,
    WISP_NO_REGISTER = 0xff
};

struct wisp_registers {
    uint64_t pc;
    uint64_t values[WISP_MAX_REGISTERS];
    uint32_t known; /* bit n: values[n] holds */
};

struct wisp_arch {
    const char *name;
    uint16_t elf_machine;
    uint8_t word_size;
    uint8_t sp, fp;
    uint8_t lr;         /* WISP_NO_REGISTER where a call pushes the return address */
    uint32_t preserved; /* bit n: a call leaves register n as it was */
    uint64_t code_mask; /* clears what is not address in a code pointer: ARM's Thumb bit, arm64's signature */
    /* The registers to ask perf_event for, and for each bit of that mask, from the lowest, which register it is. */
    uint64_t perf_mask;
    uint8_t perf_registers[WISP_MAX_REGISTERS + 1];
    const struct wisp_arch *compat; /* of the 32-bit processes that its kernel runs, if described */
};

/* The page of helpers that 32-bit ARM kernels lend to every process, without telling of a mapping. */
#define WISP_ARM_VECTORS 0xffff0000U
#define WISP_ARM_VECTORS_SIZE 0x1000U

extern const struct wisp_arch wisp_arch_x86_64, wisp_arch_arm64, wisp_arch_arm;

/* Each returns NULL for an architecture that is not described. */
const struct wisp_arch *wisp_arch_of_elf(uint16_t machine, uint8_t word_size);
/* From the machine name that uname gives, such as armv7l. */
const struct wisp_arch *wisp_arch_of_machine(const char *machine);
