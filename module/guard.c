// SPDX-License-Identifier: MIT
#include "guard.h"

#include <linux/kallsyms.h>
#include <linux/kprobes.h>
#include <linux/module.h>
#include <linux/percpu.h>
#include <linux/string.h>
#include <linux/version.h>

#include <asm/ptrace.h>
#include <asm/traps.h>

/* MRC and MCR on coprocessors 14 and 15, which have these bits in ARM and in Thumb code alike. */
#define ACCESS_MASK 0x0f000e10
#define ACCESS_BITS 0x0e000e10
#define ACCESS_SIZE 4

typedef void hook_registrar(struct undef_hook *hook);

static DEFINE_PER_CPU(bool, has_tripped);
static hook_registrar *remove_hook;

static int skip_access(struct pt_regs *registers, unsigned int instruction)
{
    if (!within_module_core(instruction_pointer(registers), THIS_MODULE) &&
        !within_module_init(instruction_pointer(registers), THIS_MODULE))
        return 1;
    per_cpu(has_tripped, raw_smp_processor_id()) = true;
    registers->ARM_pc += ACCESS_SIZE;
    return 0;
}

static struct undef_hook hook = {
    .instr_mask = ACCESS_MASK,
    .instr_val = ACCESS_BITS,
    .cpsr_mask = MODE_MASK,
    .cpsr_val = SVC_MODE,
    .fn = skip_access,
};

/* The kernel has hooks for undefined instructions, but does not export the functions that add and remove one. */
#if LINUX_VERSION_CODE >= KERNEL_VERSION(5, 7, 0)

static unsigned long find_address(const char *name)
{
    struct kprobe probe = {.symbol_name = name, .flags = KPROBE_FLAG_DISABLED};
    if (register_kprobe(&probe) != 0)
        return 0;
    unsigned long address = (unsigned long)probe.addr;
    unregister_kprobe(&probe);
    return address;
}

#else

struct search {
    const char *name;
    unsigned long address;
};

static int match_symbol(void *context, const char *name, struct module *module, unsigned long address)
{
    struct search *search = context;
    if (!module && strcmp(name, search->name) == 0)
        search->address = address;
    return search->address != 0;
}

static unsigned long find_address(const char *name)
{
    struct search search = {name, 0};
    kallsyms_on_each_symbol(match_symbol, &search);
    return search.address;
}

#endif

static hook_registrar *find_function(const char *name)
{
    unsigned long address = find_address(name);
#ifdef CONFIG_THUMB2_KERNEL
    address |= address != 0;
#endif
    return (hook_registrar *)address;
}

bool guard_begin(void)
{
    hook_registrar *add_hook = find_function("register_undef_hook");
    remove_hook = add_hook ? find_function("unregister_undef_hook") : NULL;
    if (remove_hook)
        add_hook(&hook);
    return remove_hook != NULL;
}

void guard_end(void)
{
    remove_hook(&hook);
}

bool guard_has_tripped(void)
{
    bool *flag = &per_cpu(has_tripped, smp_processor_id());
    barrier();
    bool answer = *flag;
    *flag = false;
    return answer;
}
