#include "oprofile/daemon_link.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/system.h"
#include "base/text.h"

#define FOLDER_MODE 0755
#define SOCKET_MODE 0666
#define LONGEST_CHANGE (5 * WISP_NS_PER_SECOND) /* of a daemon that starts or ends */
#define POLL_INTERVAL (5 * WISP_NS_PER_MS)

enum {
    PATIENCE_SECONDS = 15, /* as OProfile's, before it killed its daemon */
    START_PATIENCE_SECONDS = 120,
    BACKLOG = 64
};

/* Old and small systems have no /run, or a root that cannot be written to. */
static const char *const folders[] = {"/run/wisprof", "/var/run/wisprof", "/dev/.wisprof"};

static bool is_roots_own(const char *folder)
{
    struct stat status;
    return lstat(folder, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == 0 &&
           !(status.st_mode & (S_IWGRP | S_IWOTH));
}

bool wisp_daemon_path(const char *name, bool may_create, char path[PATH_MAX])
{
    for (int creates = 0; creates <= may_create; creates++) {
        for (size_t i = 0; i < WISP_COUNT_OF(folders); i++) {
            if (creates && mkdir(folders[i], FOLDER_MODE) == 0)
                chmod(folders[i], FOLDER_MODE);
            snprintf(path, PATH_MAX, "%s/%s", folders[i], name);
            if (is_roots_own(folders[i]))
                return true;
        }
    }
    return false;
}

static int open_socket(struct sockaddr_un *address, int flags)
{
    char path[PATH_MAX];
    if (!wisp_daemon_path("socket", false, path))
        return -1;
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    wisp_copy_text(address->sun_path, sizeof(address->sun_path), path);
    return socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | flags, 0);
}

enum wisp_daemon_answer wisp_daemon_order(enum wisp_order order, struct wisp_daemon_reply *reply)
{
    *reply = (struct wisp_daemon_reply){0};
    struct sockaddr_un address;
    WISP_SCOPED_FD fd = open_socket(&address, 0);
    if (fd < 0)
        return WISP_DAEMON_ABSENT;
    struct timeval patience = {.tv_sec = order == WISP_ORDER_START ? START_PATIENCE_SECONDS : PATIENCE_SECONDS};
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
    if (connect(fd, (struct sockaddr *)&address, sizeof(address)) != 0)
        return errno == EAGAIN ? WISP_DAEMON_SILENT : WISP_DAEMON_ABSENT;

    char letter = (char)order;
    bool is_sent = send(fd, &letter, 1, MSG_NOSIGNAL) == 1;
    ssize_t size = is_sent ? wisp_read_fully(fd, reply, sizeof(*reply)) : 0;
    if (size != (ssize_t)sizeof(*reply)) {
        bool is_late = size < 0 && errno == EAGAIN;
        *reply = (struct wisp_daemon_reply){0};
        return is_late ? WISP_DAEMON_SILENT : WISP_DAEMON_ABSENT;
    }
    reply->session_dir[PATH_MAX - 1] = reply->text[PATH_MAX - 1] = '\0';
    return WISP_DAEMON_REPLIED;
}

int wisp_daemon_listen(void)
{
    struct sockaddr_un address;
    WISP_SCOPED_FD fd = open_socket(&address, SOCK_NONBLOCK);
    if (fd < 0)
        return -1;
    unlink(address.sun_path);
    bool is_ready = bind(fd, (struct sockaddr *)&address, sizeof(address)) == 0 &&
                    chmod(address.sun_path, SOCKET_MODE) == 0 && listen(fd, BACKLOG) == 0;
    return is_ready ? wisp_take_fd(&fd) : -1;
}

static int open_lock(const char *name)
{
    char path[PATH_MAX];
    return wisp_daemon_path(name, true, path) ? open(path, O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR) : -1;
}

int wisp_daemon_lock(const char *name, bool waits)
{
    WISP_SCOPED_FD fd = open_lock(name);
    struct flock lock = {.l_type = F_WRLCK};
    return fd >= 0 && fcntl(fd, waits ? F_SETLKW : F_SETLK, &lock) == 0 ? wisp_take_fd(&fd) : -1;
}

/* False if there is none. `pid` is not positive if it is in another namespace. */
static bool find_holder(pid_t *pid)
{
    WISP_SCOPED_FD fd = open_lock(WISP_DAEMON_LOCK);
    struct flock lock = {.l_type = F_WRLCK};
    bool is_held = fd >= 0 && fcntl(fd, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
    *pid = is_held ? lock.l_pid : 0;
    return is_held;
}

static bool pause_before(uint64_t deadline)
{
    struct timespec pause = wisp_ns_timespec(POLL_INTERVAL);
    nanosleep(&pause, NULL);
    return wisp_now() < deadline;
}

enum wisp_daemon_answer wisp_daemon_find(struct wisp_daemon_reply *reply)
{
    uint64_t deadline = wisp_now() + LONGEST_CHANGE;
    do {
        if (!find_holder(&(pid_t){0}))
            return WISP_DAEMON_ABSENT;
        enum wisp_daemon_answer answer = wisp_daemon_order(WISP_ORDER_ASK, reply);
        if (answer != WISP_DAEMON_ABSENT)
            return answer;
    } while (pause_before(deadline));
    return WISP_DAEMON_SILENT;
}

bool wisp_daemon_await_end(void)
{
    uint64_t deadline = wisp_now() + LONGEST_CHANGE;
    while (find_holder(&(pid_t){0}))
        if (!pause_before(deadline))
            return false;
    return true;
}

bool wisp_daemon_kill(void)
{
    pid_t pid = 0;
    if (find_holder(&pid) && pid > 0)
        kill(pid, SIGKILL);
    return wisp_daemon_await_end();
}
