#include "remote/remote.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/stat.h>

#include "base/system.h"

enum {
    PULSE_MS = 500,
    LEAST_PATIENCE = 2,
    MOST_PATIENCE = 86400
};

/* What the sending thread is told. */
enum {
    AGENT_IS_HUNGRY,
    STOP
};

struct wisp_remote {
    const struct wisp_remote_address *address;
    struct wisp_link link;
    struct wisp_remote_job job;
    pthread_t owner, sender, receiver;
    bool has_sender, has_receiver;
    int news[2];

    pthread_mutex_t sending;
    struct wisp_buffer frame;

    uint64_t next_sync;
    _Atomic uint64_t bytes;
    atomic_int exit_status, write_failure;
    atomic_bool has_exited, has_ended, is_abandoned;
};

static void send_frame(struct wisp_remote *remote, int kind, const void *data, size_t size)
{
    pthread_mutex_lock(&remote->sending);
    remote->frame.size = 0;
    wisp_put_frame(&remote->frame, kind, data, size);
    wisp_link_send(&remote->link, remote->frame.data, remote->frame.size); /* the receiver learns of a failure */
    pthread_mutex_unlock(&remote->sending);
}

static void send_byte(struct wisp_remote *remote, int kind, size_t byte)
{
    send_frame(remote, kind, &(uint8_t){(uint8_t)byte}, 1);
}

static void tell_sender(struct wisp_remote *remote, uint8_t news)
{
    wisp_write_fully(remote->news[1], &news, 1);
}

/* False if there was nothing to read after all. A job in the background gets EIO from its terminal. */
static bool pass_input(struct wisp_remote *remote)
{
    uint8_t bytes[WISP_LARGEST_FRAME];
    ssize_t count = read(STDIN_FILENO, bytes, sizeof(bytes));
    if (count < 0 && (errno == EAGAIN || (errno == EIO && isatty(STDIN_FILENO))))
        return false;
    send_frame(remote, WISP_FRAME_INPUT, bytes, (size_t)WISP_MAX(count, 0));
    return true;
}

/* It goes on after the job, so that the agent waits while images are chosen. */
static void *send_input_and_pulses(void *argument)
{
    struct wisp_remote *remote = argument;
    bool is_hungry = remote->job.passes_input;
    bool should_rest = false;
    for (uint8_t news = AGENT_IS_HUNGRY; news != STOP;) {
        bool wants_input = is_hungry && !should_rest && !remote->has_ended;
        struct pollfd watched[] = {{.fd = remote->news[0], .events = POLLIN},
                                   {.fd = wants_input ? STDIN_FILENO : -1, .events = POLLIN}};
        should_rest = false;
        if (poll(watched, WISP_COUNT_OF(watched), PULSE_MS) == 0)
            send_frame(remote, WISP_FRAME_PULSE, NULL, 0);
        if (watched[0].revents && read(remote->news[0], &news, 1) == 1)
            is_hungry = remote->job.passes_input;
        else if (watched[1].revents && !remote->has_ended)
            should_rest = is_hungry = !pass_input(remote);
    }
    return NULL;
}

/* Another program may have made a shared terminal or pipe non-blocking. */
static bool write_patiently(int fd, const struct wisp_wire_frame *frame)
{
    for (size_t written = 0; written < frame->size;) {
        ssize_t count = write(fd, frame->data + written, frame->size - written);
        if (count < 0 && errno != EINTR && (errno != EAGAIN || poll(&(struct pollfd){fd, POLLOUT, 0}, 1, -1) < 0))
            return false;
        written += (size_t)WISP_MAX(count, 0);
    }
    return true;
}

static void sync_file(struct wisp_remote *remote)
{
    int fd = remote->job.sinks[WISP_STREAM_FILE];
    if (fd >= 0 && !remote->write_failure && fdatasync(fd) != 0 && errno != EINVAL && errno != EROFS)
        remote->write_failure = errno;
    remote->next_sync = wisp_now() + remote->job.sync_interval;
}

static void store(struct wisp_remote *remote, const struct wisp_wire_frame *frame)
{
    if (remote->write_failure)
        return;
    if (!write_patiently(remote->job.sinks[WISP_STREAM_FILE], frame)) {
        remote->write_failure = errno;
        return;
    }
    remote->bytes += frame->size;
    if (remote->job.sync_interval && wisp_now() >= remote->next_sync)
        sync_file(remote);
}

static void take_stream(struct wisp_remote *remote, size_t stream, const struct wisp_wire_frame *frame)
{
    int *sink = &remote->job.sinks[stream];
    if (*sink < 0)
        return;
    if (stream == WISP_STREAM_FILE) {
        store(remote, frame);
    } else if (!write_patiently(*sink, frame)) {
        *sink = -1;
        send_byte(remote, WISP_FRAME_CLOSE, stream);
    }
}

static void *receive(void *argument)
{
    struct wisp_remote *remote = argument;
    for (struct wisp_wire_frame frame; !remote->has_exited && wisp_link_receive(&remote->link, &frame);) {
        if (frame.kind >= WISP_FRAME_STREAM && frame.kind < WISP_FRAME_STREAM + WISP_STREAM_COUNT) {
            take_stream(remote, (size_t)(frame.kind - WISP_FRAME_STREAM), &frame);
        } else if (frame.kind == WISP_FRAME_HUNGRY) {
            tell_sender(remote, AGENT_IS_HUNGRY);
        } else if (frame.kind == WISP_FRAME_EXIT) {
            remote->exit_status = frame.data[0];
            remote->has_exited = true;
        }
    }
    sync_file(remote);
    remote->has_ended = true;
    pthread_kill(remote->owner, SIGCHLD);
    return NULL;
}

static bool read_patience(unsigned *patience, struct wisp_error *error)
{
    const char *text = getenv(WISP_PATIENCE_VARIABLE);
    char *end = NULL;
    unsigned long seconds = text && *text ? strtoul(text, &end, 10) : WISP_USUAL_PATIENCE;
    *patience = (unsigned)seconds;
    return (!(end && *end) && seconds >= LEAST_PATIENCE && seconds <= MOST_PATIENCE) ||
           wisp_fail(error, WISP_PATIENCE_VARIABLE " needs a number of seconds from %d to %d, not '%s'", LEAST_PATIENCE,
                     MOST_PATIENCE, text);
}

struct wisp_remote *wisp_remote_connect(const struct wisp_remote_address *address, struct wisp_error *error)
{
    struct wisp_remote *remote = calloc(1, sizeof(*remote));
    unsigned patience = 0;
    if (!remote) {
        wisp_fail_memory(error);
        return NULL;
    }
    remote->address = address;
    remote->owner = pthread_self();
    remote->news[0] = remote->news[1] = -1;
    pthread_mutex_init(&remote->sending, NULL);
    if (read_patience(&patience, error) && wisp_deploy(&remote->link, address, patience, error))
        return remote;
    wisp_remote_close(remote);
    return NULL;
}

static bool lead_to_one_file(int first, int second)
{
    struct stat a;
    struct stat b;
    return fstat(first, &a) == 0 && fstat(second, &b) == 0 && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

static void send_job(struct wisp_remote *remote)
{
    const struct wisp_remote_job *job = &remote->job;
    char patience[sizeof("4294967295")];
    snprintf(patience, sizeof(patience), "%u", remote->link.patience);
    send_frame(remote, WISP_FRAME_PATIENCE, patience, strlen(patience));
    for (size_t at = 0; at < job->words.size; at += WISP_LARGEST_FRAME)
        send_frame(remote, WISP_FRAME_WORDS, job->words.data + at, WISP_MIN(job->words.size - at, WISP_LARGEST_FRAME));
    if (remote->address->app)
        send_frame(remote, WISP_FRAME_APP, remote->address->app, strlen(remote->address->app));
    send_byte(remote, WISP_FRAME_START,
              lead_to_one_file(job->sinks[WISP_STREAM_OUTPUT], job->sinks[WISP_STREAM_ERRORS]));
    if (!job->passes_input)
        send_frame(remote, WISP_FRAME_INPUT, NULL, 0);
}

bool wisp_remote_start(struct wisp_remote *remote, const struct wisp_remote_job *job, struct wisp_error *error)
{
    remote->job = *job;
    if (pipe2(remote->news, O_CLOEXEC | O_NONBLOCK) != 0)
        return wisp_fail_errno(error, "cannot make a pipe");
    send_job(remote);
    remote->has_sender = wisp_start_thread(&remote->sender, send_input_and_pulses, remote);
    remote->has_receiver = remote->has_sender && wisp_start_thread(&remote->receiver, receive, remote);
    return remote->has_receiver || wisp_fail_errno(error, "cannot start a thread");
}

void wisp_remote_signal(struct wisp_remote *remote, int number)
{
    for (size_t i = 0; wisp_wire_signals[i]; i++)
        if (wisp_wire_signals[i] == number)
            send_byte(remote, WISP_FRAME_SIGNAL, i);
}

void wisp_remote_abandon(struct wisp_remote *remote)
{
    remote->is_abandoned = true;
    send_frame(remote, WISP_FRAME_BYE, NULL, 0);
}

bool wisp_remote_has_ended(const struct wisp_remote *remote)
{
    return remote->has_ended;
}

struct wisp_remote_outcome wisp_remote_outcome(const struct wisp_remote *remote)
{
    return (struct wisp_remote_outcome){remote->exit_status, remote->write_failure, remote->bytes};
}

static void end_link(struct wisp_remote *remote)
{
    if (remote->link.pid)
        send_frame(remote, WISP_FRAME_BYE, NULL, 0);
    if (remote->has_receiver)
        pthread_join(remote->receiver, NULL);
    if (remote->has_sender) {
        tell_sender(remote, STOP);
        pthread_join(remote->sender, NULL);
    }
    remote->has_sender = remote->has_receiver = false;
    wisp_link_close(&remote->link);
}

bool wisp_remote_finish(struct wisp_remote *remote, struct wisp_error *error)
{
    pthread_join(remote->receiver, NULL);
    remote->has_receiver = false;
    if (remote->has_exited)
        return true;
    end_link(remote);
    const char *name = wisp_address_name(remote->address);
    if (remote->is_abandoned)
        return wisp_fail(error, "the command on %s did not end, and was killed", name);
    return wisp_fail(error, "the link to %s was lost (%s)", name, wisp_link_cause(&remote->link));
}

bool wisp_remote_fetch(struct wisp_remote *remote, const char *path, uint64_t limit, int fd)
{
    int failure = 0;
    send_frame(remote, WISP_FRAME_PULL, path, strnlen(path, WISP_LARGEST_FRAME));
    for (struct wisp_wire_frame frame; wisp_link_receive(&remote->link, &frame);) {
        if (frame.kind != WISP_FRAME_IMAGE)
            continue;
        if (frame.size == 0) {
            errno = failure;
            return !failure;
        }
        if (!failure && frame.size > limit)
            failure = ESTALE;
        if (!failure && !wisp_write_fully(fd, frame.data, frame.size))
            failure = errno;
        limit -= WISP_MIN(limit, frame.size);
    }
    errno = ECONNRESET;
    return false;
}

void wisp_remote_close(struct wisp_remote *remote)
{
    if (!remote)
        return;
    end_link(remote);
    wisp_drop_fd(&remote->news[0]);
    wisp_drop_fd(&remote->news[1]);
    wisp_buffer_free(&remote->frame);
    pthread_mutex_destroy(&remote->sending);
    free(remote);
}
