#include "profile/objdump.h"

#include <dirent.h>
#include <limits.h>

#include "base/text.h"

#define LLVM_OBJDUMP "llvm-objdump"

static const struct toolchain {
    uint16_t machine;
    const char *name;
    const char *prefix; /* that the triplets of all vendors share */
    const char *triplet;
} toolchains[] = {
    {EM_X86_64, "i386:x86-64", "x86_64", "x86_64-linux-gnu"},
    {EM_386, "i386", "i686", "i686-linux-gnu"},
    {EM_ARM, "arm", "arm", "arm-linux-gnueabihf"},
    {EM_AARCH64, "aarch64", "aarch64", "aarch64-linux-gnu"},
    {EM_MIPS, "mips", "mips", "mips-linux-gnu"},
    {EM_RISCV, "riscv", "riscv", "riscv64-linux-gnu"},
    {EM_PPC, "powerpc", "powerpc", "powerpc-linux-gnu"},
    {EM_PPC64, "powerpc:common64", "powerpc64", "powerpc64le-linux-gnu"},
    {EM_S390, "s390", "s390", "s390x-linux-gnu"},
};

static const struct toolchain *toolchain_of(const struct wisp_elf *elf)
{
    for (size_t i = 0; i < WISP_COUNT_OF(toolchains); i++)
        if (toolchains[i].machine == elf->machine)
            return &toolchains[i];
    return NULL;
}

const char *wisp_objdump_machine(const struct wisp_elf *elf)
{
    const struct toolchain *toolchain = toolchain_of(elf);
    return toolchain ? toolchain->name : NULL;
}

const char *wisp_usual_triplet(const struct wisp_elf *elf)
{
    const struct toolchain *toolchain = toolchain_of(elf);
    return toolchain ? toolchain->triplet : NULL;
}

static bool add_from_folder(struct wisp_interner *names, const char *folder, const char *prefix, const char *suffix)
{
    DIR *stream = opendir(folder);
    bool had_memory = true;
    for (const struct dirent *entry = NULL; had_memory && stream && (entry = readdir(stream));)
        if (wisp_starts_with(entry->d_name, prefix) && wisp_ends_with(entry->d_name, suffix))
            had_memory = wisp_intern_text(names, entry->d_name) != NULL;
    if (stream)
        closedir(stream);
    return had_memory;
}

static bool add_from_path(struct wisp_interner *names, const char *prefix, const char *suffix)
{
    for (const char *rest = getenv("PATH"); rest && *rest;) {
        size_t length = strcspn(rest, ":");
        char folder[PATH_MAX];
        snprintf(folder, sizeof(folder), "%.*s", (int)length, rest);
        if (!add_from_folder(names, folder, prefix, suffix))
            return false;
        rest += length + (rest[length] == ':');
    }
    return true;
}

bool wisp_list_objdumps(const struct wisp_elf *elf, struct wisp_interner *names)
{
    const struct toolchain *toolchain = toolchain_of(elf);
    return add_from_path(names, toolchain ? toolchain->prefix : "", "-objdump") && wisp_intern_text(names, "objdump") &&
           add_from_path(names, LLVM_OBJDUMP, "");
}
