#include "remote/agent.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <termios.h>

#include "base/system.h"
#include "base/text.h"
#include "image/mini_debug.h"
#include "image/zip.h"
#include "target/command.h"

enum {
    PULSE_MS = 1000,
    /* More than a pipe holds. A process that stays behind may write for ever. */
    MOST_LAST_READS = 128
};

enum {
    AT_LINK_IN,
    AT_LINK_OUT,
    AT_SIGNALS,
    AT_INPUT,
    AT_STREAMS,
    WATCHED_COUNT = AT_STREAMS + WISP_STREAM_COUNT
};

struct backlog {
    struct wisp_buffer bytes;
    size_t written;
};

struct agent {
    struct wisp_wire wire;
    struct backlog to_link, to_job;
    struct wisp_agent_job job;
    wisp_command_runner *run;
    struct wisp_elf image; /* that is being sent */
    uint64_t image_sent;
    uint64_t patience, heard_at, pulsed_at;
    bool has_told_exit, is_over;
};

static int signal_pipe[2];

static void note_signal(int number)
{
    int kept = errno;
    wisp_write_fully(signal_pipe[1], &(uint8_t){(uint8_t)number}, 1);
    errno = kept;
}

static void send_frame(struct agent *agent, int kind, const void *data, size_t size)
{
    wisp_put_frame(&agent->to_link.bytes, kind, data, size);
}

/* False if the reader is gone. */
static bool write_some(struct backlog *backlog, int fd)
{
    ssize_t count = write(fd, backlog->bytes.data + backlog->written, backlog->bytes.size - backlog->written);
    backlog->written += (size_t)WISP_MAX(count, 0);
    if (backlog->written == backlog->bytes.size)
        backlog->written = backlog->bytes.size = 0;
    return count >= 0 || errno == EAGAIN || errno == EINTR;
}

static void start_job(struct agent *agent, bool merges_errors)
{
    agent->job.merges_errors = merges_errors;
    if (agent->job.group || wisp_agent_job_start(&agent->job, agent->run))
        return;
    char text[WISP_KIB];
    snprintf(text, sizeof(text), "wisprof: cannot start a process on the target: %s\n", strerror(errno));
    send_frame(agent, WISP_FRAME_STREAM + WISP_STREAM_ERRORS, text, strlen(text));
    agent->job.has_ended = true;
    agent->job.exit_status = WISP_EXIT_OWN_FAILURE;
}

static void open_image(struct agent *agent, const char *path)
{
    wisp_elf_close(&agent->image);
    agent->image_sent = 0;
    if (wisp_zip_open_file(&agent->image.file, path) && wisp_elf_parse(&agent->image) &&
        wisp_elf_section_named(&agent->image, WISP_MINI_DEBUG_SECTION))
        return;
    wisp_elf_close(&agent->image);
    send_frame(agent, WISP_FRAME_IMAGE, NULL, 0);
}

static void send_image_part(struct agent *agent)
{
    uint8_t part[WISP_LARGEST_FRAME];
    size_t size = (size_t)WISP_MIN(agent->image.file.size - agent->image_sent, sizeof(part));
    if (!wisp_file_read(&agent->image.file, agent->image_sent, part, size))
        size = 0;
    send_frame(agent, WISP_FRAME_IMAGE, part, size);
    agent->image_sent += size;
    if (size == 0)
        wisp_elf_close(&agent->image);
}

static void pass_signal(struct agent *agent, size_t index)
{
    for (size_t i = 0; wisp_wire_signals[i]; i++)
        if (i == index)
            wisp_agent_job_signal(&agent->job, wisp_wire_signals[i]);
}

static void obey(struct agent *agent, const struct wisp_wire_frame *frame)
{
    const char *text = (const char *)frame->data;
    uint8_t byte = frame->data[0];
    switch (frame->kind) {
    case WISP_FRAME_WORDS:
        wisp_put_bytes(&agent->job.words, frame->data, frame->size);
        break;
    case WISP_FRAME_APP:
        free(agent->job.app);
        agent->job.app = strdup(text);
        agent->is_over = !agent->job.app;
        break;
    case WISP_FRAME_PATIENCE:
        agent->patience = strtoul(text, NULL, 10) * WISP_NS_PER_SECOND;
        break;
    case WISP_FRAME_START:
        start_job(agent, byte);
        break;
    case WISP_FRAME_INPUT:
        wisp_put_bytes(&agent->to_job.bytes, frame->data, frame->size);
        if (frame->size == 0)
            wisp_drop_fd(&agent->job.input);
        break;
    case WISP_FRAME_SIGNAL:
        pass_signal(agent, byte);
        break;
    case WISP_FRAME_CLOSE:
        wisp_drop_fd(&agent->job.streams[byte % WISP_STREAM_COUNT]);
        break;
    case WISP_FRAME_PULL:
        open_image(agent, text);
        break;
    default:
        agent->is_over = agent->is_over || frame->kind == WISP_FRAME_BYE;
    }
}

static void listen_to_link(struct agent *agent)
{
    agent->is_over = !wisp_wire_fill(&agent->wire) || agent->is_over;
    agent->heard_at = wisp_now();
    for (struct wisp_wire_frame frame; !agent->is_over && wisp_wire_next(&agent->wire, &frame);)
        obey(agent, &frame);
}

/* False if there was nothing to pass. */
static bool pass_stream(struct agent *agent, int stream)
{
    uint8_t bytes[WISP_LARGEST_FRAME];
    ssize_t count = read(agent->job.streams[stream], bytes, sizeof(bytes));
    if (count > 0)
        send_frame(agent, WISP_FRAME_STREAM + stream, bytes, (size_t)count);
    else if (count == 0)
        wisp_drop_fd(&agent->job.streams[stream]);
    return count > 0;
}

static void pass_input(struct agent *agent)
{
    if (!write_some(&agent->to_job, agent->job.input))
        wisp_drop_fd(&agent->job.input);
    else if (agent->to_job.bytes.size == 0)
        send_frame(agent, WISP_FRAME_HUNGRY, NULL, 0);
}

static void take_signal(struct agent *agent)
{
    uint8_t number = SIGCHLD;
    if (read(signal_pipe[0], &number, 1) == 1 && number != SIGCHLD)
        agent->is_over = true;
    wisp_agent_job_reap(&agent->job);
}

static void tell_exit(struct agent *agent)
{
    for (int stream = 0; stream < WISP_STREAM_COUNT; stream++) {
        for (unsigned reads = 0; reads < MOST_LAST_READS && pass_stream(agent, stream); reads++)
            continue;
        wisp_drop_fd(&agent->job.streams[stream]);
    }
    send_frame(agent, WISP_FRAME_EXIT, &agent->job.exit_status, 1);
    agent->has_told_exit = true;
}

/* Nothing more is read while the link has a backlog, so a slow link holds up the writers and takes no memory. */
static void serve_once(struct agent *agent)
{
    bool has_backlog = agent->to_link.bytes.size > 0;
    struct pollfd watched[WATCHED_COUNT] = {
        [AT_LINK_IN] = {.fd = STDIN_FILENO, .events = POLLIN},
        [AT_LINK_OUT] = {.fd = has_backlog ? STDOUT_FILENO : -1, .events = POLLOUT},
        [AT_SIGNALS] = {.fd = signal_pipe[0], .events = POLLIN},
        [AT_INPUT] = {.fd = agent->to_job.bytes.size > 0 ? agent->job.input : -1, .events = POLLOUT},
    };
    for (int stream = 0; stream < WISP_STREAM_COUNT; stream++)
        watched[AT_STREAMS + stream] =
            (struct pollfd){.fd = has_backlog ? -1 : agent->job.streams[stream], .events = POLLIN};
    if (poll(watched, WATCHED_COUNT, PULSE_MS) < 0)
        return;

    if (watched[AT_LINK_OUT].revents && !write_some(&agent->to_link, STDOUT_FILENO))
        agent->is_over = true;
    if (watched[AT_INPUT].revents)
        pass_input(agent);
    for (int stream = 0; stream < WISP_STREAM_COUNT; stream++)
        if (watched[AT_STREAMS + stream].revents)
            pass_stream(agent, stream);
    if (watched[AT_SIGNALS].revents)
        take_signal(agent);
    if (watched[AT_LINK_IN].revents)
        listen_to_link(agent);
    else if (wisp_now() - agent->heard_at > agent->patience)
        agent->is_over = true;
}

static void speak(struct agent *agent)
{
    if (agent->job.has_ended && !agent->has_told_exit)
        tell_exit(agent);
    if (agent->to_link.bytes.size > 0)
        return;
    if (wisp_file_is_open(&agent->image.file)) {
        send_image_part(agent);
    } else if (wisp_now() - agent->pulsed_at >= PULSE_MS * WISP_NS_PER_MS) {
        send_frame(agent, WISP_FRAME_PULSE, NULL, 0);
        agent->pulsed_at = wisp_now();
    }
}

/* An old adbd always gives its shell a terminal, which would echo and edit what it gets. */
static void make_link_raw(void)
{
    struct termios modes;
    if (tcgetattr(STDIN_FILENO, &modes) == 0) {
        cfmakeraw(&modes);
        tcsetattr(STDIN_FILENO, TCSANOW, &modes);
    }
    fcntl(STDOUT_FILENO, F_SETFL, fcntl(STDOUT_FILENO, F_GETFL) | O_NONBLOCK);
}

static bool catch_signals(void)
{
    static const int caught[] = {SIGCHLD, SIGHUP, SIGINT, SIGTERM};
    if (pipe2(signal_pipe, O_CLOEXEC | O_NONBLOCK) != 0)
        return false;
    sigset_t none;
    sigemptyset(&none);
    for (size_t i = 0; i < WISP_COUNT_OF(caught); i++)
        sigaction(caught[i], &(struct sigaction){.sa_handler = note_signal, .sa_flags = SA_NOCLDSTOP}, NULL);
    signal(SIGPIPE, SIG_IGN);
    return sigprocmask(SIG_SETMASK, &none, NULL) == 0;
}

int wisp_serve_as_agent(wisp_command_runner *run)
{
    static struct agent agent;
    /* From here on nothing is left in the file system, whatever ends this process. */
    if (wisp_starts_with(wisp_base_name(program_invocation_name), WISP_AGENT_PREFIX))
        unlink(program_invocation_name);
    prctl(PR_SET_NAME, "wisprof");
    if (!catch_signals())
        return WISP_EXIT_OWN_FAILURE;
    make_link_raw();

    agent.run = run;
    agent.job = (struct wisp_agent_job){.input = -1, .streams = {-1, -1, -1}};
    agent.image = WISP_NO_ELF;
    agent.patience = WISP_USUAL_PATIENCE * WISP_NS_PER_SECOND;
    agent.heard_at = agent.pulsed_at = wisp_now();
    send_frame(&agent, WISP_FRAME_HELLO, WISP_WIRE_GREETING, strlen(WISP_WIRE_GREETING));
    while (!agent.is_over && !agent.to_link.bytes.failed && !agent.to_job.bytes.failed) {
        speak(&agent);
        serve_once(&agent);
    }
    /* A command may have died of the same cause as the link, and left children. */
    if (!agent.has_told_exit || agent.to_link.bytes.size > 0)
        wisp_agent_job_abort(&agent.job);
    return EXIT_SUCCESS;
}
