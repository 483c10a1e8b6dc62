/* old_kernel COMMAND...: runs a command for which every system call newer than Linux 2.6.32 fails with ENOSYS. */
#include "work.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    /* On x86-64 and 32-bit ARM, calls are numbered in the order of their arrival. */
    NEWEST_CALL = SYS_perf_event_open,
    /* ARM's own, such as set_tls, are older. */
    FIRST_PRIVATE_CALL = 0xf0000
};

int main(int argc, char **argv)
{
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, FIRST_PRIVATE_CALL, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JGT | BPF_K, NEWEST_CALL, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    const struct sock_fprog program = {sizeof filter / sizeof *filter, filter};
    require(argc > 1, "usage: old_kernel COMMAND...");
    require(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0, "no_new_privs");
    require(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0, "seccomp");
    require(syscall(SYS_getrandom, NULL, 0, 0) < 0 && errno == ENOSYS, "the filter lets new calls through");
    execvp(argv[1], argv + 1);
    perror(argv[1]);
    return EXIT_FAILURE;
}
