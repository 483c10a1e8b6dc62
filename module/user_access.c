// SPDX-License-Identifier: MIT
/* Opens the ARMv7 PMU to user mode on every CPU for as long as the module is loaded. See docs/counting.md. */
#include <linux/cpu.h>
#include <linux/elf.h>
#include <linux/module.h>
#include <linux/notifier.h>
#include <linux/smp.h>
#include <linux/version.h>
#ifdef CONFIG_CPU_PM
#include <linux/cpu_pm.h>
#endif

#include "debug_registers.h"
#include "guard.h"

#ifndef CONFIG_CPU_V7
#error "wisprof_pmu is for 32-bit ARMv7 kernels; on arm64, set kernel.perf_user_access=1 instead"
#endif

enum {
    USER_ENABLE = 1,
    CONTROL_ENABLE = 1
};

static bool debug_registers = true;
module_param(debug_registers, bool, 0444);
MODULE_PARM_DESC(debug_registers, "Offer DBGAUTHSTATUS and DBGDSCR in /proc/wisprof_pmu (default: yes)");

static void write_user_enable(u32 value)
{
    asm volatile("mcr p15, 0, %0, c9, c14, 0" : : "r"(value) : "memory");
}

static void open_here(void *unused)
{
    u32 control = 0;
    asm volatile("mrc p15, 0, %0, c9, c12, 0" : "=r"(control));
    /* After a reset any overflow interrupt may be enabled, with no handler. A PMU that is running has an owner. */
    if (!(control & CONTROL_ENABLE))
        asm volatile("mcr p15, 0, %0, c9, c14, 2" : : "r"(~0U));
    write_user_enable(USER_ENABLE);
}

static void close_here(void *unused)
{
    write_user_enable(0);
}

/* A CPU forgets the setting when it is powered down: by hotplug, or in a deep idle state. */
#if LINUX_VERSION_CODE >= KERNEL_VERSION(4, 10, 0)

static int hotplug_state;

static int on_cpu_online(unsigned int cpu)
{
    open_here(NULL);
    return 0;
}

static int on_cpu_leaving(unsigned int cpu)
{
    close_here(NULL);
    return 0;
}

static int follow_hotplug(void)
{
    hotplug_state = cpuhp_setup_state_nocalls(CPUHP_AP_ONLINE_DYN, "wisprof_pmu:online", on_cpu_online, on_cpu_leaving);
    return min(hotplug_state, 0);
}

static void leave_hotplug(void)
{
    cpuhp_remove_state_nocalls(hotplug_state);
}

#else

static int on_hotplug(struct notifier_block *block, unsigned long action, void *cpu)
{
    if ((action & ~CPU_TASKS_FROZEN) == CPU_ONLINE)
        smp_call_function_single((long)cpu, open_here, NULL, true);
    else if ((action & ~CPU_TASKS_FROZEN) == CPU_DYING)
        close_here(NULL);
    return NOTIFY_OK;
}

static struct notifier_block hotplug_notifier = {.notifier_call = on_hotplug};

static int follow_hotplug(void)
{
    return register_cpu_notifier(&hotplug_notifier);
}

static void leave_hotplug(void)
{
    unregister_cpu_notifier(&hotplug_notifier);
}

#endif

#ifdef CONFIG_CPU_PM

static int on_power_change(struct notifier_block *block, unsigned long action, void *unused)
{
    if (action == CPU_PM_EXIT || action == CPU_PM_ENTER_FAILED)
        write_user_enable(USER_ENABLE);
    return NOTIFY_OK;
}

static struct notifier_block power_notifier = {.notifier_call = on_power_change};

static void follow_idle(bool follows)
{
    if (follows)
        cpu_pm_register_notifier(&power_notifier);
    else
        cpu_pm_unregister_notifier(&power_notifier);
}

#else

static void follow_idle(bool follows)
{
}

#endif

/* A kernel for several generations may be running on an ARMv6, and a virtual CPU may have no PMU. */
static bool has_pmu(void)
{
    if (ELF_PLATFORM[1] < '7')
        return false;
    if (!guard_begin())
        return true;
    u32 ignored = 0;
    preempt_disable();
    asm volatile("mrc p15, 0, %0, c9, c14, 0" : "=r"(ignored) : : "memory");
    bool is_defined = !guard_has_tripped();
    preempt_enable();
    guard_end();
    return is_defined;
}

static int __init load(void)
{
    if (!has_pmu()) {
        printk(KERN_ERR "wisprof_pmu: this CPU has no ARMv7 PMU\n");
        return -ENODEV;
    }
    int failure = follow_hotplug();
    if (failure)
        return failure;
    failure = debug_registers ? debug_registers_offer() : 0;
    if (failure) {
        leave_hotplug();
        return failure;
    }
    follow_idle(true);
    on_each_cpu(open_here, NULL, true);
    printk(KERN_INFO "wisprof_pmu: every program can now read and change the performance counters\n");
    return 0;
}

static void __exit unload(void)
{
    follow_idle(false);
    leave_hotplug();
    on_each_cpu(close_here, NULL, true);
    if (debug_registers)
        debug_registers_withdraw();
}

module_init(load);
module_exit(unload);

MODULE_DESCRIPTION("Opens the ARMv7 performance counters to user mode");
MODULE_LICENSE("Dual MIT/GPL");
