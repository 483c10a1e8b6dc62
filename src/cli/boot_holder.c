#include "cli/boot_holder.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <sys/stat.h>

#include "base/buffer.h"
#include "base/system.h"
#include "base/text.h"
#include "recording/output.h"

#define INIT_ROOT "/proc/1/root/"
#define MOST_HELD (sizeof(void *) == 4 ? 16 * WISP_MIB : 128 * WISP_MIB)
#define STORING_INTERVAL_MS 1000
/* The storage that was meant may be mounted late, over a folder that could be written all along. */
#define WATCH_AFTER_END (60 * WISP_NS_PER_SECOND)

struct holder {
    const char *path;
    struct wisp_buffer recording;
    struct stat file;
    size_t stored;
};

static volatile sig_atomic_t is_told_to_end;

static void note_ending(int number)
{
    (void)number;
    is_told_to_end = true;
}

/* It is open only for a moment each time, so that init can still check or remount the file system. */
static int open_file(struct holder *holder)
{
    char path[PATH_MAX];
    struct stat now;
    snprintf(path, sizeof(path), INIT_ROOT "%s", holder->path);
    if (holder->file.st_ino && lstat(path, &now) == 0 && now.st_dev == holder->file.st_dev &&
        now.st_ino == holder->file.st_ino)
        return open(path, O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);

    struct wisp_output output;
    struct wisp_error error;
    holder->stored = 0;
    holder->file.st_ino = 0;
    if (wisp_output_open(&output, path, &error))
        fstat(output.fd, &holder->file);
    return output.fd;
}

/* True if the file has it all. */
static bool store(struct holder *holder)
{
    const struct wisp_buffer *recording = &holder->recording;
    WISP_SCOPED_FD fd = recording->size > 0 ? open_file(holder) : -1;
    if (fd < 0)
        return false;
    if (holder->stored < recording->size && lseek(fd, (off_t)holder->stored, SEEK_SET) >= 0 &&
        wisp_write_fully(fd, recording->data + holder->stored, recording->size - holder->stored) && wisp_sync_file(fd))
        holder->stored = recording->size;
    return holder->stored == recording->size;
}

/* False at the end of the pipe, and when no more can be held. */
static bool receive(struct holder *holder, int pipe_fd)
{
    uint8_t bytes[16 * WISP_KIB];
    ssize_t count = read(pipe_fd, bytes, sizeof(bytes));
    if (count > 0)
        wisp_put_bytes(&holder->recording, bytes, (size_t)count);
    return (count > 0 || (count < 0 && errno == EINTR)) && !holder->recording.failed &&
           holder->recording.size < MOST_HELD;
}

static void follow_recorder(struct holder *holder, int pipe_fd)
{
    uint64_t next_storing = 0;
    struct pollfd watched = {.fd = pipe_fd, .events = POLLIN};
    while (poll(&watched, 1, STORING_INTERVAL_MS) <= 0 || receive(holder, pipe_fd)) {
        if (wisp_now() >= next_storing) {
            store(holder);
            next_storing = wisp_now() + STORING_INTERVAL_MS * WISP_NS_PER_MS;
        }
    }
    close(pipe_fd);
}

static void tell(const char *what, const char *path)
{
    fprintf(stderr, "wisprof: the boot's recording %s ", what);
    wisp_text_print(stderr, path);
    fputc('\n', stderr);
}

bool wisp_hold_boot_recording(int pipe_fd, const char *path)
{
    struct holder holder = {.path = path};
    /* `killall -USR1 wisprof` is meant for the recorder. */
    signal(SIGUSR1, SIG_IGN);
    signal(SIGUSR2, SIG_IGN);
    signal(SIGINT, SIG_IGN);
    signal(SIGTERM, note_ending);
    follow_recorder(&holder, pipe_fd);
    if (holder.recording.size == 0)
        return false;

    uint64_t watch_until = wisp_now() + WATCH_AFTER_END;
    bool is_stored = store(&holder);
    tell(is_stored ? "is in" : "is held in memory until it can be written to", path);
    while (!is_told_to_end && (!is_stored || wisp_now() < watch_until)) {
        poll(NULL, 0, STORING_INTERVAL_MS);
        is_stored = store(&holder);
    }
    wisp_buffer_free(&holder.recording);
    return is_stored;
}
