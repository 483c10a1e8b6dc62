#include "base/arch.h"

#include <elf.h>
#include <string.h>

#include "base/text.h"

#define PC WISP_PC_REGISTER

const struct wisp_arch wisp_arch_x86_64 = {
    .name = "x86_64",
    .elf_machine = EM_X86_64,
    .word_size = 8,
    .sp = 7,
    .fp = 6,
    .lr = WISP_NO_REGISTER,
    .preserved = 0xf048, /* rbx, rbp, r12 to r15 */
    .code_mask = UINT64_MAX,
    .perf_mask = 0xff01ff, /* ax bx cx dx si di bp sp ip, r8 to r15 */
    .perf_registers = {0, 3, 2, 1, 4, 5, 6, 7, PC, 8, 9, 10, 11, 12, 13, 14, 15},
};

const struct wisp_arch wisp_arch_arm64 = {
    .name = "arm64",
    .elf_machine = EM_AARCH64,
    .word_size = 8,
    .sp = 31,
    .fp = 29,
    .lr = 30,
    .preserved = 0x3ff80000, /* x19 to x29 */
    /* The widest that user addresses get unless a program asks for more. The unwinder tries narrower ones. */
    .code_mask = (UINT64_C(1) << 48) - 1,
    .perf_mask = 0x1ffffffff,
    .perf_registers = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15, 16,
                       17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, PC},
    .compat = &wisp_arch_arm,
};

const struct wisp_arch wisp_arch_arm = {
    .name = "arm",
    .elf_machine = EM_ARM,
    .word_size = 4,
    .sp = 13,
    .fp = 11,
    .lr = 14,
    .preserved = 0x0ff0, /* r4 to r11 */
    .code_mask = 0xfffffffe,
    .perf_mask = 0xffff,
    .perf_registers = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, PC},
};

static const struct wisp_arch *const described[] = {&wisp_arch_x86_64, &wisp_arch_arm64, &wisp_arch_arm};

const struct wisp_arch *wisp_arch_of_elf(uint16_t machine, uint8_t word_size)
{
    for (size_t i = 0; i < WISP_COUNT_OF(described); i++)
        if (described[i]->elf_machine == machine && described[i]->word_size == word_size)
            return described[i];
    return NULL;
}

const struct wisp_arch *wisp_arch_of_machine(const char *machine)
{
    if (strcmp(machine, "x86_64") == 0)
        return &wisp_arch_x86_64;
    /* armv8l is an arm64 kernel that presents itself as 32-bit; its registers still come in arm64's layout. */
    if (wisp_starts_with(machine, "aarch64") || strcmp(machine, "arm64") == 0 || wisp_starts_with(machine, "armv8"))
        return &wisp_arch_arm64;
    return wisp_starts_with(machine, "arm") ? &wisp_arch_arm : NULL;
}
