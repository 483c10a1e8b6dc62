#include "oprofile/daemon_link.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/system.h"
#include "base/text.h"

#define FOLDER_MODE 0755
#define SOCKET_MODE 0666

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
    if (!wisp_daemon_path(WISP_DAEMON_SOCKET, false, path))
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
