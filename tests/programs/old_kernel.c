/*
 * old_kernel [OPTION...] COMMAND...: runs a command for which every system call newer than Linux 2.6.32 fails with
 * ENOSYS. The options make more of that kernel:
 *
 *     --no-perf     perf_event_open fails with ENOSYS too, as on ARM
 *     --old-perf    it refuses every feature that came later, as on x86
 *     --old-ptrace  PTRACE_SEIZE and its kin fail with ESRCH, and PTRACE_GETREGSET with EIO
 *     --old-files   the files of /proc and /sys that came later, or that few kernels had, are missing
 *     --no-ptrace   ptrace fails with EPERM, as in some sandboxes
 *     --new-calls   newer system calls work after all
 */
#include "work.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/perf_event.h>
#include <linux/ptrace.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#ifndef SYS_open
#define SYS_open SYS_openat
#endif

enum {
    /* On x86-64 and 32-bit ARM, calls are numbered in the order of their arrival. */
    NEWEST_CALL = SYS_perf_event_open,
    /* ARM's own, such as set_tls, are older. */
    FIRST_PRIVATE_CALL = 0xf0000,
    LONGEST_FILTER = 48,
    PATH_SIZE = 128,
    /* Of perf_event_attr in Linux 2.6.32. */
    OLD_ATTRIBUTES_SIZE = 64,
    FLAGS_WORD = 5,
    OLD_FLAG_COUNT = 15,
};

enum option {
    NO_PERF,
    OLD_PERF,
    OLD_PTRACE,
    OLD_FILES,
    NO_PTRACE,
    NEW_CALLS,
    OPTION_COUNT
};

static const char *const option_names[OPTION_COUNT] = {"--no-perf",   "--old-perf",  "--old-ptrace",
                                                       "--old-files", "--no-ptrace", "--new-calls"};
static bool chosen[OPTION_COUNT];

static struct sock_filter filter[LONGEST_FILTER];
static unsigned short filter_length;

static void add(unsigned short code, uint32_t operand, uint8_t skip_if_so, uint8_t skip_if_not)
{
    filter[filter_length++] = (struct sock_filter){code, skip_if_so, skip_if_not, operand};
}

static void answer_if(unsigned short comparison, uint32_t value, uint32_t answer)
{
    add(BPF_JMP | comparison | BPF_K, value, 0, 1);
    add(BPF_RET | BPF_K, answer, 0, 0);
}

static void write_filter(void)
{
    add(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr), 0, 0);
    answer_if(BPF_JGE, FIRST_PRIVATE_CALL, SECCOMP_RET_ALLOW);
    if (!chosen[NEW_CALLS])
        answer_if(BPF_JGT, NEWEST_CALL, SECCOMP_RET_ERRNO | ENOSYS);
    if (chosen[NO_PERF] || chosen[OLD_PERF])
        answer_if(BPF_JEQ, SYS_perf_event_open, chosen[NO_PERF] ? SECCOMP_RET_ERRNO | ENOSYS : SECCOMP_RET_USER_NOTIF);
    if (chosen[OLD_FILES]) {
        answer_if(BPF_JEQ, SYS_open, SECCOMP_RET_USER_NOTIF);
        answer_if(BPF_JEQ, SYS_openat, SECCOMP_RET_USER_NOTIF);
    }
    if (chosen[NO_PTRACE])
        answer_if(BPF_JEQ, SYS_ptrace, SECCOMP_RET_ERRNO | EPERM);
    if (chosen[OLD_PTRACE]) {
        add(BPF_JMP | BPF_JEQ | BPF_K, SYS_ptrace, 1, 0);
        add(BPF_RET | BPF_K, SECCOMP_RET_ALLOW, 0, 0);
        add(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args), 0, 0);
        answer_if(BPF_JGE, PTRACE_SEIZE, SECCOMP_RET_ERRNO | ESRCH);
        answer_if(BPF_JGE, PTRACE_GETREGSET, SECCOMP_RET_ERRNO | EIO);
    }
    add(BPF_RET | BPF_K, SECCOMP_RET_ALLOW, 0, 0);
}

static void read_argument(const struct seccomp_notif *call, int index, void *bytes, size_t size)
{
    struct iovec here = {bytes, size};
    struct iovec there = {(void *)(uintptr_t)call->data.args[index], size};
    syscall(SYS_process_vm_readv, call->pid, &here, 1, &there, 1, 0);
}

static int judge_open(const struct seccomp_notif *call)
{
    static const char *const newer[] = {"/comm",       "/syscall",      "/schedstat",    "/stack",
                                        "/map_files/", "/kernel/notes", "/event_source/"};
    char path[PATH_SIZE] = "";
    read_argument(call, call->data.nr == SYS_openat, path, sizeof path - 1);
    if (strncmp(path, "/proc/", strlen("/proc/")) != 0 && strncmp(path, "/sys/", strlen("/sys/")) != 0)
        return 0;
    for (size_t i = 0; i < sizeof newer / sizeof *newer; i++)
        if (strstr(path, newer[i]))
            return ENOENT;
    return chosen[NO_PERF] && strstr(path, "/perf_event_") ? ENOENT : 0;
}

static int judge_perf_event(const struct seccomp_notif *call)
{
    union {
        struct perf_event_attr fields;
        uint64_t words[sizeof(struct perf_event_attr) / sizeof(uint64_t)];
    } attributes = {0};
    read_argument(call, 0, &attributes, sizeof attributes);
    for (size_t word = OLD_ATTRIBUTES_SIZE / sizeof(uint64_t); word < sizeof attributes / sizeof(uint64_t); word++)
        if (attributes.words[word] && word * sizeof(uint64_t) < attributes.fields.size)
            return E2BIG;
    bool is_newer =
        attributes.words[FLAGS_WORD] >> OLD_FLAG_COUNT || attributes.fields.sample_type >= PERF_SAMPLE_BRANCH_STACK ||
        call->data.args[4] > PERF_FLAG_FD_OUTPUT ||
        (attributes.fields.type == PERF_TYPE_SOFTWARE && attributes.fields.config > PERF_COUNT_SW_PAGE_FAULTS_MAJ);
    return is_newer ? EINVAL : 0;
}

/* A filter cannot follow pointers, so it leaves such calls to this process, until its last user has ended. */
static void judge_calls(int listener)
{
    struct pollfd waiting = {listener, POLLIN, 0};
    while (poll(&waiting, 1, -1) > 0 && (waiting.revents & POLLIN)) {
        struct seccomp_notif call = {0};
        if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call) != 0)
            continue;
        int refusal = call.data.nr == SYS_perf_event_open ? judge_perf_event(&call) : judge_open(&call);
        struct seccomp_notif_resp answer = {call.id, 0, -refusal, refusal ? 0 : SECCOMP_USER_NOTIF_FLAG_CONTINUE};
        ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &answer);
    }
}

static void install_filter(unsigned flags, int *listener)
{
    const struct sock_fprog program = {filter_length, filter};
    require(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0, "no_new_privs");
    *listener = (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program);
    require(*listener >= 0, "seccomp");
}

/* The judge must be outside the filter, so it starts first, and shares the descriptors until the listener is there. */
static void install_filter_with_judge(void)
{
    int listener = -1;
    int to_judge[2];
    int from_judge[2];
    require(pipe(to_judge) == 0 && pipe(from_judge) == 0, "pipe");
    long judge = syscall(SYS_clone, CLONE_FILES | SIGCHLD, 0, 0, 0, 0);
    require(judge >= 0, "clone");
    if (judge == 0) {
        require(read(to_judge[0], &listener, sizeof listener) > 0 && unshare(CLONE_FILES) == 0 && setsid() > 0 &&
                    write(from_judge[1], "", 1) == 1,
                "starting the judge");
        for (int fd = 0; fd < listener; fd++)
            close(fd);
        judge_calls(listener);
        _exit(0);
    }
    char ready = 0;
    prctl(PR_SET_PTRACER, judge, 0, 0, 0);
    install_filter(SECCOMP_FILTER_FLAG_NEW_LISTENER, &listener);
    require(write(to_judge[1], &listener, sizeof listener) > 0 && read(from_judge[0], &ready, 1) == 1, "no judge");
    for (int end = 0; end < 2; end++) {
        close(to_judge[end]);
        close(from_judge[end]);
    }
}

static bool choose(const char *word)
{
    for (int option = 0; word && option < OPTION_COUNT; option++)
        if (strcmp(word, option_names[option]) == 0)
            return chosen[option] = true;
    return false;
}

int main(int argc, char **argv)
{
    char **command = argv + 1;
    while (choose(*command))
        command++;
    require(command < argv + argc && *command, "usage: old_kernel [OPTION...] COMMAND...");
    write_filter();
    int unused = 0;
    if (chosen[OLD_FILES] || chosen[OLD_PERF])
        install_filter_with_judge();
    else
        install_filter(0, &unused);
    require(chosen[NEW_CALLS] || (syscall(SYS_getrandom, NULL, 0, 0) < 0 && errno == ENOSYS), "new calls get through");
    require(!chosen[OLD_FILES] || !fopen("/proc/self/comm", "re"), "new files are there");
    execvp(*command, command);
    perror(*command);
    return EXIT_FAILURE;
}
