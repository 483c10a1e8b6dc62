/* Runs a command on a new terminal of no size, which it connects to its own input and output. Needs root. */
#include <fcntl.h>
#include <poll.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "work.h"

static int copy(int from, int to)
{
    char bytes[BUFSIZ];
    ssize_t count = read(from, bytes, sizeof(bytes));
    return count > 0 && write(to, bytes, (size_t)count) == count;
}

static void run_on(const char *path, char **command)
{
    setsid();
    int terminal = open(path, O_RDWR);
    require(terminal >= 0, path);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        dup2(terminal, fd);
    execvp(command[0], command);
    require(0, command[0]);
}

int main(int count, char **arguments)
{
    require(count > 1, "no command");
    if (mkdir("/dev/pts", S_IRWXU) == 0)
        require(mount("none", "/dev/pts", "devpts", 0, NULL) == 0, "mount");
    int ours = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    require(ours >= 0 && unlockpt(ours) == 0, "posix_openpt");
    pid_t child = fork();
    if (child == 0)
        run_on(ptsname(ours), arguments + 1);

    struct pollfd ends[] = {{.fd = ours, .events = POLLIN}, {.fd = STDIN_FILENO, .events = POLLIN}};
    while (poll(ends, 2, -1) > 0 && (!ends[0].revents || copy(ours, STDOUT_FILENO)))
        if (ends[1].revents && !copy(STDIN_FILENO, ours))
            ends[1].fd = -1;
    int status = 0;
    return waitpid(child, &status, 0) == child && WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_FAILURE;
}
