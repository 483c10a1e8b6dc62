#include "oprofile/daemon.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>

#include "base/text.h"
#include "oprofile/commands.h"
#include "oprofile/daemon_link.h"
#include "oprofile/daemon_sampler.h"
#include "oprofile/safe_folder.h"
#include "oprofile/session_dir.h"

#define LOG_NAME "oprofiled.log"
/* Between two flushes for users other than root. Those who ask sooner wait, and share the next. */
#define FLUSH_SPACING (250 * WISP_NS_PER_MS)

enum {
    MOST_CLIENTS = 64,
    LISTENER = 0,
    SIGNALS,
    FIRST_CLIENT
};

struct client {
    int fd;
    bool is_root, awaits_flush;
};

struct daemon {
    struct wisp_sampler sampler;
    int listener, signals;
    struct client clients[MOST_CLIENTS]; /* oldest first */
    size_t client_count;
    uint64_t next_flush;
    bool must_quit;
    struct wisp_daemon_reply reply;
};

static bool obey(struct daemon *daemon, enum wisp_order order, FILE *notices)
{
    daemon->must_quit = daemon->must_quit || order == WISP_ORDER_QUIT;
    if (order == WISP_ORDER_STOP || order == WISP_ORDER_QUIT)
        wisp_sampler_stop(&daemon->sampler, notices);
    else if (order == WISP_ORDER_START)
        return wisp_sampler_start(&daemon->sampler, notices);
    else if (order == WISP_ORDER_FLUSH)
        return wisp_sampler_flush(&daemon->sampler, notices);
    return true;
}

/* Leaves the answer in `reply`. */
static void carry_out(struct daemon *daemon, enum wisp_order order)
{
    struct wisp_sampler *sampler = &daemon->sampler;
    struct wisp_daemon_reply *reply = &daemon->reply;
    *reply = (struct wisp_daemon_reply){.pid = (uint32_t)getpid(), .was_sampling = sampler->is_wanted};
    wisp_copy_text(reply->session_dir, sizeof(reply->session_dir), sampler->settings->session_dir);
    WISP_SCOPED_STREAM *notices = fmemopen(reply->text, sizeof(reply->text) - 1, "w");
    reply->is_done = obey(daemon, order, notices ? notices : stderr);

    struct wisp_tally tally =
        sampler->collector.live ? wisp_live_tally(sampler->collector.live) : (struct wisp_tally){0};
    reply->is_sampling = sampler->is_wanted;
    reply->samples = (uint32_t)(sampler->samples + tally.samples);
    reply->lost = (uint32_t)(sampler->lost + tally.lost);
}

static void dismiss(struct daemon *daemon, size_t index, bool gets_reply)
{
    struct client *client = &daemon->clients[index];
    if (gets_reply)
        send(client->fd, &daemon->reply, sizeof(daemon->reply), MSG_DONTWAIT | MSG_NOSIGNAL);
    close(client->fd);
    memmove(client, client + 1, (--daemon->client_count - index) * sizeof(*client));
}

static void hear(struct daemon *daemon, size_t index)
{
    struct client *client = &daemon->clients[index];
    char order = 0;
    bool is_allowed = recv(client->fd, &order, 1, MSG_DONTWAIT) == 1 && (client->is_root || order == WISP_ORDER_ASK);
    if (is_allowed)
        carry_out(daemon, (enum wisp_order)order);
    if (!is_allowed && order == WISP_ORDER_FLUSH)
        client->awaits_flush = true;
    else
        dismiss(daemon, index, is_allowed);
}

static bool serve_flushes(struct daemon *daemon)
{
    bool is_flushed = false;
    for (size_t i = daemon->client_count; i-- > 0;) {
        if (!daemon->clients[i].awaits_flush)
            continue;
        if (!is_flushed && wisp_now() < daemon->next_flush)
            return false;
        if (!is_flushed) {
            carry_out(daemon, WISP_ORDER_FLUSH);
            daemon->next_flush = wisp_now() + FLUSH_SPACING;
        }
        is_flushed = true;
        dismiss(daemon, i, true);
    }
    return true;
}

/* Users who hold connections open lose them, and cannot keep root out. */
static void admit(struct daemon *daemon)
{
    WISP_SCOPED_FD fd =
        accept(daemon->listener, NULL, NULL); /* NOLINT(android-cloexec-accept): ARM's 2.6.32 has no accept4 */
    struct ucred peer;
    if (fd < 0 || getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)}) != 0)
        return;
    if (daemon->client_count == MOST_CLIENTS) {
        size_t oldest = 0;
        while (oldest < MOST_CLIENTS - 1 && daemon->clients[oldest].is_root)
            oldest++;
        dismiss(daemon, oldest, false);
    }
    daemon->clients[daemon->client_count++] = (struct client){.fd = wisp_take_fd(&fd), .is_root = peer.uid == 0};
}

/* After SIGHUP the samples go to a new file, in whatever is the current session by then. */
static void take_signal(struct daemon *daemon)
{
    struct signalfd_siginfo info;
    if (read(daemon->signals, &info, sizeof(info)) != sizeof(info))
        return;
    carry_out(daemon, info.ssi_signo == SIGHUP ? WISP_ORDER_STOP : WISP_ORDER_QUIT);
    daemon->sampler.is_wanted = daemon->reply.was_sampling && !daemon->must_quit;
    daemon->sampler.next_try = 0;
}

static void serve(struct daemon *daemon)
{
    while (!daemon->must_quit) {
        bool may_sleep = serve_flushes(daemon) && !daemon->sampler.is_wanted;
        struct pollfd watched[FIRST_CLIENT + MOST_CLIENTS] = {
            [LISTENER] = {daemon->listener, POLLIN, 0}, [SIGNALS] = {daemon->signals, POLLIN, 0}};
        size_t count = daemon->client_count;
        for (size_t i = 0; i < count; i++)
            watched[FIRST_CLIENT + i] =
                (struct pollfd){daemon->clients[i].awaits_flush ? -1 : daemon->clients[i].fd, POLLIN, 0};
        poll(watched, FIRST_CLIENT + count, may_sleep ? -1 : WISP_SAMPLER_ROUND_MS);

        if (watched[SIGNALS].revents)
            take_signal(daemon);
        wisp_sampler_tend(&daemon->sampler);
        for (size_t i = count; i-- > 0 && !daemon->must_quit;)
            if (watched[FIRST_CLIENT + i].revents)
                hear(daemon, i);
        if (watched[LISTENER].revents)
            admit(daemon);
    }
}

static bool close_inherited(void *context, int folder, const char *name)
{
    long fd = strtol(name, NULL, 10);
    /* The listing's own descriptor is among them, and is the only one that closes at an exec. */
    if (fd > STDERR_FILENO && fd != folder && fd != *(int *)context && fcntl((int)fd, F_GETFD) == 0)
        close((int)fd);
    return true;
}

/* Whoever waits for the end of a pipe that it inherited, such as ssh or make, must not wait for the daemon. */
static bool detach(struct daemon *daemon, int ready_fd, struct wisp_error *error)
{
    WISP_SCOPED_FD descriptors = open("/proc/self/fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    wisp_folder_each(descriptors, close_inherited, &ready_fd);
    setsid();
    prctl(PR_SET_NAME, "oprofiled");
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGHUP);
    sigprocmask(SIG_SETMASK, &signals, NULL);
    daemon->signals = signalfd(-1, &signals, SFD_CLOEXEC);
    return (daemon->signals >= 0 && chdir("/") == 0) || wisp_fail_errno(error, "oprofiled: cannot detach");
}

/* Neither the log nor the lock file is needed, so a full disk may refuse them. */
static int open_log(const char *directory, int session, struct wisp_error *error)
{
    WISP_SCOPED_FD samples = wisp_folder_enter(session, "samples", true);
    if (samples < 0) {
        wisp_folder_fail(error, directory);
        return -1;
    }
    char pid[sizeof("-2147483648")];
    snprintf(pid, sizeof(pid), "%d", (int)getpid());
    wisp_folder_write_line(session, WISP_SESSION_LOCK, pid);
    wisp_session_note(samples, "the daemon was started, but sampling never was");
    renameat(samples, LOG_NAME, samples, LOG_NAME ".old");
    int log = wisp_folder_create_file(samples, LOG_NAME);
    return log >= 0 ? log : open("/dev/null", O_WRONLY | O_CLOEXEC);
}

static void redirect_streams(int log)
{
    WISP_SCOPED_FD nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    dup2(nothing >= 0 ? nothing : log, STDIN_FILENO);
    dup2(log, STDOUT_FILENO);
    dup2(log, STDERR_FILENO);
}

static bool take_post(struct daemon *daemon, struct wisp_error *error)
{
    if (wisp_daemon_lock(WISP_DAEMON_LOCK, false) < 0)
        return errno == EAGAIN || errno == EACCES
                   ? wisp_fail(error, "oprofiled: a daemon is running already; end it with opcontrol --shutdown")
                   : wisp_fail_errno(error, "oprofiled: could not create its lock file under /run or /dev");
    daemon->listener = wisp_daemon_listen();
    return daemon->listener >= 0 || wisp_fail_errno(error, "oprofiled: cannot make its socket");
}

static int live(struct daemon *daemon, bool is_paused, int ready_fd)
{
    const char *directory = daemon->sampler.settings->session_dir;
    struct wisp_error error;
    if (!detach(daemon, ready_fd, &error) || !take_post(daemon, &error))
        return wisp_op_complain(&error);
    int session = wisp_folder_open(directory, true);
    int log = open_log(directory, session, &error);
    if (log < 0)
        return wisp_op_complain(&error);
    wisp_session_note_last_dir(directory);

    WISP_SCOPED_FD caller = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    redirect_streams(log);
    wisp_log_time("oprofiled started");
    carry_out(daemon, is_paused ? WISP_ORDER_ASK : WISP_ORDER_START);
    dprintf(caller, "%s", daemon->reply.text);
    wisp_drop_fd(&caller);
    if (daemon->reply.is_done && write(ready_fd, "", 1) == 1) {
        close(ready_fd);
        serve(daemon);
    }
    wisp_log_time("oprofiled stopped");
    unlinkat(session, WISP_SESSION_LOCK, 0);
    return EXIT_SUCCESS;
}

bool wisp_daemon_launch(const struct wisp_op_settings *settings, bool is_paused)
{
    struct daemon daemon = {0};
    int ready[2];
    fflush(NULL);
    pid_t child = pipe2(ready, O_CLOEXEC) == 0 ? fork() : -1;
    if (child < 0) {
        perror("oprofiled: cannot start");
        return false;
    }
    if (child == 0) {
        close(ready[0]);
        daemon.sampler.settings = settings;
        _exit(live(&daemon, is_paused, ready[1]));
    }
    close(ready[1]);
    WISP_SCOPED_FD answer = ready[0];
    return wisp_read_fully(answer, &(char){0}, 1) == 1;
}
