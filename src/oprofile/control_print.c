#include "oprofile/control_print.h"

#include <inttypes.h>

#include "oprofile/cpu.h"

const char wisp_control_usage[] =
    "opcontrol: usage:\n"
    "   -s/--start             start sampling the whole system\n"
    "   -t/--stop              stop sampling; the daemon stays\n"
    "   -h/--shutdown          end the daemon; --deinit does the same\n"
    "   -d/--dump              write all samples so far; reports do this themselves\n"
    "   --reset                delete the current session's samples\n"
    "   --save=NAME            keep them as the session NAME\n"
    "   --status               show the daemon and the settings\n"
    "   -l/--list-events\n"
    "   --init, --setup, --start-daemon, -V/--verbose, -v/--version, -?/--help\n"
    "Settings, which are kept:\n"
    "   --session-dir=DIR\n"
    "   -e/--event=NAME:count[:mask[:kernel[:user]]], or default; repeat it for more\n"
    "   -p/--separate=none,lib,kernel,thread,cpu,all\n"
    "   -c/--callgraph=DEPTH   0 for none\n"
    "   -i/--image=PATH,...    or all\n"
    "   --vmlinux=FILE, --no-vmlinux\n"
    "On Android: --quick and --timer set up with one event; -t is --status, and -v is --vmlinux.\n"
    "\nexamples:\n"
    "  opcontrol --no-vmlinux --start && ./app; opcontrol --shutdown\n";

static void print_unless_zero(const char *label, uint32_t value)
{
    if (value)
        printf("%s: %" PRIu32 "\n", label, value);
}

void wisp_control_print_status(const struct wisp_op_settings *settings, const struct wisp_daemon_reply *daemon)
{
    if (daemon)
        printf("Daemon %s: pid %" PRIu32 "\n", daemon->is_sampling ? "running" : "paused", daemon->pid);
    else
        puts("Daemon not running");
    printf("Session-dir: %s\n", daemon ? daemon->session_dir : settings->session_dir);
    for (size_t i = 0; i < settings->event_count; i++) {
        printf("Event %zu: ", i);
        wisp_op_event_print(stdout, &settings->events[i]);
        putchar('\n');
    }
    bool separates =
        settings->separate_lib || settings->separate_kernel || settings->separate_thread || settings->separate_cpu;
    printf("Separate options: %s%s%s%s%s\n", separates ? "" : "none", settings->separate_lib ? "library" : "",
           settings->separate_kernel ? " kernel" : "", settings->separate_thread ? " thread" : "",
           settings->separate_cpu ? " cpu" : "");
    printf("vmlinux file: %s\nImage filter: %s\nCall-graph depth: %" PRIu32 "\n", settings->vmlinux,
           *settings->image_filter ? settings->image_filter : "none", settings->callgraph);
    print_unless_zero("Buffer size", settings->buffer_size);
    print_unless_zero("CPU buffer watershed", settings->buffer_watershed);
    print_unless_zero("CPU buffer size", settings->cpu_buffer_size);
}

void wisp_control_print_android_status(const struct wisp_op_settings *settings, const struct wisp_daemon_reply *daemon)
{
    printf("Driver directory: /dev/oprofile\nSession directory: %s\n",
           daemon ? daemon->session_dir : settings->session_dir);
    size_t counters = wisp_op_cpu_here().model.counters + 1;
    for (size_t i = 0; i < WISP_MAX(counters, settings->event_count); i++) {
        if (i < settings->event_count)
            printf("Counter %zu:\n    name: %s\n    count: %" PRIu64 "\n", i, settings->events[i].name,
                   settings->events[i].count);
        else
            printf("Counter %zu disabled\n", i);
    }
    if (!daemon) {
        puts("oprofiled is not running");
        return;
    }
    printf("oprofiled pid: %" PRIu32 "\nprofiler is%s running\n  %9" PRIu32 " samples received\n  %9" PRIu32
           " samples lost overflow\nbacktrace_depth: %" PRIu32 "\n",
           daemon->pid, daemon->is_sampling ? "" : " not", daemon->samples, daemon->lost, settings->callgraph);
}

static void print_parameter(const char *key, const char *value, const char *suffix)
{
    printf("%s%s%s%s\n", key, *value ? " " : "", value, suffix);
}

static void print_size(const char *key, uint32_t size)
{
    if (size)
        printf("%s %" PRIu32 "\n", key, size);
    else
        print_parameter(key, "default value", "");
}

void wisp_control_print_parameters(const struct wisp_op_settings *settings)
{
    struct wisp_op_cpu cpu = wisp_op_cpu_here();
    puts("Parameters used:");
    print_parameter("SESSION_DIR", settings->session_dir, "");
    print_parameter("LOCK_FILE", settings->session_dir, "/lock");
    print_parameter("SAMPLES_DIR", settings->session_dir, "/samples");
    print_parameter("CURRENT_SAMPLES_DIR", settings->session_dir, "/samples/current");
    print_parameter("CPUTYPE", *cpu.type ? cpu.type : cpu.name, "");
    print_size("BUF_SIZE", settings->buffer_size);
    print_size("BUF_WATERSHED", settings->buffer_watershed);
    print_size("CPU_BUF_SIZE", settings->cpu_buffer_size);
    printf("SEPARATE_LIB %" PRIu32 "\nSEPARATE_KERNEL %" PRIu32 "\nSEPARATE_THREAD %" PRIu32 "\nSEPARATE_CPU %" PRIu32
           "\nCALLGRAPH %" PRIu32 "\n",
           settings->separate_lib, settings->separate_kernel, settings->separate_thread, settings->separate_cpu,
           settings->callgraph);
    print_parameter("VMLINUX", settings->vmlinux, "");
    print_parameter("KERNEL_RANGE", settings->kernel_range, "");
    print_parameter("XENIMAGE", settings->xen_image, "");
    print_parameter("XEN_RANGE", settings->xen_range, "");
}
