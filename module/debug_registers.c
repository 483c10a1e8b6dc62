// SPDX-License-Identifier: MIT
#include "debug_registers.h"

#include <linux/cpu.h>
#include <linux/module.h>
#include <linux/mutex.h>
#include <linux/proc_fs.h>
#include <linux/seq_file.h>
#include <linux/smp.h>
#include <linux/version.h>

#include "guard.h"

#define FILE_NAME "wisprof_pmu"
#define ROOT_ONLY 0400

/* DBGAUTHSTATUS has two bits for each kind of debug. */
enum {
    NON_SECURE_INVASIVE = 0,
    NON_SECURE_NON_INVASIVE = 2,
    SECURE_INVASIVE = 4,
    SECURE_NON_INVASIVE = 6,
    PERMISSION_MASK = 3
};

enum {
    DSCR_HALTING_MODE = 1 << 14,
    DSCR_MONITOR_MODE = 1 << 15,
    DSCR_SPIDEN_LOW = 1 << 16,
    DSCR_SPNIDEN_LOW = 1 << 17,
    DSCR_NON_SECURE = 1 << 18
};

struct debug_state {
    u32 authentication, status;
    bool has_authentication, has_status;
};

static DEFINE_MUTEX(reading);

static void read_state(void *result)
{
    struct debug_state *state = result;
    guard_has_tripped();
    asm volatile("mrc p14, 0, %0, c7, c14, 6" : "=r"(state->authentication) : : "memory");
    state->has_authentication = !guard_has_tripped();
    asm volatile("mrc p14, 0, %0, c0, c1, 0" : "=r"(state->status) : : "memory");
    state->has_status = !guard_has_tripped();
}

static const char *permission(u32 authentication, unsigned shift)
{
    static const char *const words[] = {"absent", "reserved", "off", "on"};
    return words[authentication >> shift & PERMISSION_MASK];
}

static void show_authentication(struct seq_file *out, unsigned cpu, const struct debug_state *state)
{
    u32 value = state->authentication;
    seq_printf(out, "cpu%u DBGAUTHSTATUS ", cpu);
    if (!state->has_authentication) {
        seq_puts(out, "unreadable: the instruction is undefined on this core\n");
        return;
    }
    seq_printf(out, "0x%02x: counting (NIDEN or DBGEN) %s, invasive debug %s; in the secure state %s and %s\n", value,
               permission(value, NON_SECURE_NON_INVASIVE), permission(value, NON_SECURE_INVASIVE),
               permission(value, SECURE_NON_INVASIVE), permission(value, SECURE_INVASIVE));
}

static void show_status(struct seq_file *out, unsigned cpu, const struct debug_state *state)
{
    u32 value = state->status;
    seq_printf(out, "cpu%u DBGDSCR ", cpu);
    if (!state->has_status) {
        seq_puts(out, "unreadable: the instruction is undefined on this core\n");
        return;
    }
    seq_printf(out, "0x%08x: %s state, SPNIDEN %s, SPIDEN %s, monitor mode %s, halting mode %s\n", value,
               value & DSCR_NON_SECURE ? "non-secure" : "secure", value & DSCR_SPNIDEN_LOW ? "low" : "high",
               value & DSCR_SPIDEN_LOW ? "low" : "high", value & DSCR_MONITOR_MODE ? "on" : "off",
               value & DSCR_HALTING_MODE ? "on" : "off");
}

static void show_cpus(struct seq_file *out)
{
    unsigned cpu;
    for_each_online_cpu(cpu)
    {
        struct debug_state state;
        if (smp_call_function_single(cpu, read_state, &state, true) != 0)
            continue;
        show_authentication(out, cpu, &state);
        show_status(out, cpu, &state);
    }
}

static int show(struct seq_file *out, void *unused)
{
    mutex_lock(&reading);
    if (guard_begin()) {
        show_cpus(out);
        guard_end();
    } else {
        seq_puts(
            out,
            "all DBGAUTHSTATUS not read: only CONFIG_KALLSYMS, and from Linux 5.7 CONFIG_KPROBES, makes that safe\n");
    }
    mutex_unlock(&reading);
    return 0;
}

#if LINUX_VERSION_CODE >= KERNEL_VERSION(4, 18, 0)

int debug_registers_offer(void)
{
    return proc_create_single(FILE_NAME, ROOT_ONLY, NULL, show) ? 0 : -ENOMEM;
}

#else

static int open_file(struct inode *inode, struct file *file)
{
    return single_open(file, show, NULL);
}

int debug_registers_offer(void)
{
    static const struct file_operations operations = {
        .owner = THIS_MODULE, .open = open_file, .read = seq_read, .llseek = seq_lseek, .release = single_release};
    return proc_create(FILE_NAME, ROOT_ONLY, NULL, &operations) ? 0 : -ENOMEM;
}

#endif

void debug_registers_withdraw(void)
{
    remove_proc_entry(FILE_NAME, NULL);
}
