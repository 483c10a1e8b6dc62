#include "source/ptrace_guardian.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "target/proc.h"

enum {
    READ_END,
    WRITE_END
};

enum {
    HIGHEST_PID_LIMIT = 1 << 22,
    MOST_OPEN_FILES = 1024,
    ROUND_MICROSECONDS = 25000,
    MOST_ROUNDS = 80
};

static enum wisp_ward ward_of(const struct wisp_guardian *guardian, uint32_t pid)
{
    return pid < guardian->pid_limit ? guardian->wards[pid] : WISP_WARD_NONE;
}

/* False while any of its threads is still traced. */
static bool release(uint32_t pid)
{
    struct wisp_ids tids = {0};
    bool is_free = true;
    bool is_stopping = false;
    wisp_list_threads(pid, &tids);
    WISP_FOR_EACH (tid, &tids) {
        struct wisp_task_status status;
        is_free = is_free && wisp_read_status_number(*tid, "TracerPid") <= 0;
        is_stopping = is_stopping || (wisp_read_status_mask(*tid, "SigPnd") & wisp_signal_bit(SIGSTOP)) ||
                      (wisp_read_task_status(pid, *tid, &status) && status.state == 'T');
    }
    WISP_FREE_VECTOR(&tids);
    if (is_free && is_stopping)
        kill((pid_t)pid, SIGCONT);
    return is_free;
}

/* A child that was born a moment ago is stopped too, and known only by its parent. */
static bool release_all(const struct wisp_guardian *guardian)
{
    struct wisp_ids pids = {0};
    bool all_are_free = true;
    wisp_list_processes(&pids);
    WISP_FOR_EACH (pid, &pids) {
        struct wisp_task_status status;
        enum wisp_ward ward = ward_of(guardian, *pid);
        if (ward == WISP_WARD_NONE && wisp_read_task_status(*pid, *pid, &status))
            ward = ward_of(guardian, status.parent_pid);
        if (ward == WISP_WARD_RUNNING && !release(*pid))
            all_are_free = false;
    }
    WISP_FREE_VECTOR(&pids);
    return all_are_free;
}

/* Its own session and name keep away what is aimed at wisprof. */
__attribute__((noreturn)) static void keep_watch(const struct wisp_guardian *guardian, int lifeline)
{
    setsid();
    prctl(PR_SET_NAME, "wisp-guardian");
    for (int fd = 0; fd < MOST_OPEN_FILES; fd++)
        if (fd != lifeline)
            close(fd);
    char nothing = 0;
    wisp_read_fully(lifeline, &nothing, sizeof(nothing));

    /* A thread that is just taking its signal shows neither sign, so a good round is followed by one more. */
    int good_rounds = memchr(guardian->wards, WISP_WARD_RUNNING, guardian->pid_limit) ? 0 : 2;
    for (int round = 0; good_rounds < 2 && round < MOST_ROUNDS; round++) {
        usleep(ROUND_MICROSECONDS);
        good_rounds += release_all(guardian);
    }
    _exit(EXIT_SUCCESS);
}

bool wisp_guardian_start(struct wisp_guardian *guardian)
{
    size_t pid_limit = (size_t)wisp_read_number("/proc/sys/kernel/pid_max", HIGHEST_PID_LIMIT);
    void *wards = mmap(NULL, pid_limit, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (wards == MAP_FAILED)
        return false;
    int lifeline[2] = {-1, -1};
    *guardian = (struct wisp_guardian){.wards = wards, .pid_limit = pid_limit};
    guardian->pid = pipe2(lifeline, O_CLOEXEC) == 0 ? fork() : -1;
    if (guardian->pid == 0) {
        close(lifeline[WRITE_END]);
        keep_watch(guardian, lifeline[READ_END]);
    }
    wisp_drop_fd(&lifeline[READ_END]);
    guardian->lifeline = lifeline[WRITE_END];
    return guardian->pid > 0;
}

void wisp_guardian_note(struct wisp_guardian *guardian, uint32_t pid, enum wisp_ward ward)
{
    if (pid < guardian->pid_limit)
        guardian->wards[pid] = (uint8_t)ward;
}

void wisp_guardian_finish(struct wisp_guardian *guardian)
{
    if (!guardian->wards)
        return;
    wisp_drop_fd(&guardian->lifeline);
    if (guardian->pid > 0)
        waitpid(guardian->pid, NULL, 0);
    munmap(guardian->wards, guardian->pid_limit);
    *guardian = (struct wisp_guardian){0};
}
