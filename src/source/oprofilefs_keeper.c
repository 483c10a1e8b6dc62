#include "source/oprofilefs_keeper.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>

enum {
    /* wisprof's own descriptors are the lowest that were free. */
    HIGHEST_CLOSED_FD = 1023
};

static void await_parent(int lifeline, int kept_fd)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    setsid(); /* so that a kill of the whole job spares it */
    for (int fd = 0; fd <= HIGHEST_CLOSED_FD; fd++)
        if (fd != lifeline && fd != kept_fd)
            close(fd);
    char nothing;
    wisp_read_fully(lifeline, &nothing, sizeof(nothing));
}

void wisp_keeper_start(struct wisp_keeper *keeper, int kept_fd, void (*tidy)(const void *context), const void *context)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return;
    pid_t pid = fork();
    if (pid == 0) {
        close(ends[1]);
        await_parent(ends[0], kept_fd);
        tidy(context);
        _exit(EXIT_SUCCESS);
    }
    close(ends[0]);
    if (pid > 0)
        *keeper = (struct wisp_keeper){pid, ends[1]};
    else
        close(ends[1]);
}

void wisp_keeper_dismiss(struct wisp_keeper *keeper)
{
    if (keeper->pid <= 0)
        return;
    kill(keeper->pid, SIGKILL);
    while (waitpid(keeper->pid, NULL, 0) < 0 && errno == EINTR)
        continue;
    close(keeper->lifeline);
    keeper->pid = 0;
}
