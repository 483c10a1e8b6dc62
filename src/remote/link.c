#include "remote/link.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <wordexp.h>

#include "base/system.h"
#include "base/text.h"
#include "base/vector.h"

enum {
    TICKS_A_SECOND = 10,
    TICK_MS = 1000 / TICKS_A_SECOND,
    /* A login that takes this long may be waiting for the user, to touch a key or to visit a page. */
    TICKS_BEFORE_SHOWING = 3 * TICKS_A_SECOND,
    PAUSE_MICROSECONDS = 500,
    NOT_RUN = 127
};

#define TIME_TO_END (5 * WISP_NS_PER_SECOND)

/* Some clients set handlers whatever they inherit, and some shells clear the mask. So it is both. */
static void deafen(void)
{
    static const int numbers[] = {SIGINT, SIGQUIT, SIGHUP, SIGUSR1, SIGUSR2};
    sigset_t blocked;
    sigemptyset(&blocked);
    for (size_t i = 0; i < WISP_COUNT_OF(numbers); i++) {
        signal(numbers[i], SIG_IGN);
        sigaddset(&blocked, numbers[i]);
    }
    sigprocmask(SIG_SETMASK, &blocked, NULL);
}

__attribute__((noreturn)) static void run_child(const char *const *words, const int ends[3])
{
    deafen();
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        dup2(ends[fd], fd);
    execvp(words[0], (char *const *)(uintptr_t)words);
    dprintf(STDERR_FILENO, "cannot run %s: %s\n", words[0], errno == ENOENT ? "it is not installed" : strerror(errno));
    _exit(NOT_RUN);
}

static bool spawn(struct wisp_link *link, const char *const *words)
{
    int *own[] = {&link->out_fd, &link->wire.fd, &link->errors_fd};
    int theirs[] = {-1, -1, -1};
    bool has_all = true;
    for (size_t i = 0; i < WISP_COUNT_OF(own); i++) {
        int ends[2] = {-1, -1};
        has_all = has_all && socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0;
        *own[i] = ends[0];
        theirs[i] = ends[1];
    }
    signal(SIGCHLD, SIG_DFL);
    pid_t pid = has_all ? fork() : -1;
    if (pid == 0)
        run_child(words, theirs);
    for (size_t i = 0; i < WISP_COUNT_OF(own); i++) {
        wisp_drop_fd(&theirs[i]);
        if (pid < 0)
            wisp_drop_fd(own[i]);
    }
    link->pid = WISP_MAX(pid, 0);
    return pid > 0;
}

bool wisp_link_open(struct wisp_link *link, struct wisp_link_program program, const char *const *arguments,
                    struct wisp_error *error)
{
    const char *chosen = getenv(program.variable);
    wordexp_t command = {0};
    memset(link, 0, sizeof(*link));
    if (wordexp(chosen && chosen[strspn(chosen, " \t")] ? chosen : program.name, &command, WRDE_NOCMD) != 0)
        return wisp_fail(error, "%s must be one plain command with its options, not: %s", program.variable, chosen);

    WISP_VECTOR(const char *) words = {0};
    bool had_memory = true;
    for (size_t i = 0; i < command.we_wordc; i++)
        had_memory = had_memory && WISP_PUSH(&words, command.we_wordv[i]);
    for (const char *const *argument = arguments; *argument; argument++)
        had_memory = had_memory && WISP_PUSH(&words, *argument);
    bool is_open = had_memory && WISP_PUSH(&words, NULL) && spawn(link, words.items);
    if (!is_open)
        wisp_fail_errno(error, "cannot start %s", program.name);
    WISP_FREE_VECTOR(&words);
    wordfree(&command);
    return is_open;
}

bool wisp_link_send(struct wisp_link *link, const void *data, size_t size)
{
    for (size_t sent = 0; sent < size;) {
        ssize_t count = send(link->out_fd, (const uint8_t *)data + sent, size - sent, MSG_NOSIGNAL);
        if (count < 0 && errno != EINTR)
            return false;
        sent += (size_t)WISP_MAX(count, 0);
    }
    return true;
}

static void add_remark(struct wisp_link *link, const char *text)
{
    size_t room = sizeof(link->remarks) - 1;
    size_t length = strnlen(text, room);
    size_t held = strlen(link->remarks);
    size_t kept = WISP_MIN(held, room - length);
    memmove(link->remarks, link->remarks + held - kept, kept);
    wisp_copy_text(link->remarks + kept, length + 1, text);
}

/* False if there were none. */
static bool read_errors(struct wisp_link *link)
{
    char text[WISP_KIB];
    ssize_t count = recv(link->errors_fd, text, sizeof(text) - 1, MSG_DONTWAIT);
    if (count == 0)
        wisp_drop_fd(&link->errors_fd);
    text[WISP_MAX(count, 0)] = '\0';
    add_remark(link, text);
    return count > 0;
}

static void show_remarks(struct wisp_link *link)
{
    char *rest = NULL;
    for (char *line = strtok_r(link->remarks, "\r\n", &rest); line; line = strtok_r(NULL, "\r\n", &rest)) {
        wisp_text_print(stderr, line);
        fputc('\n', stderr);
    }
    *link->remarks = '\0';
}

static bool is_told_to_stop(void)
{
    sigset_t pending;
    sigpending(&pending);
    return sigismember(&pending, SIGINT) || sigismember(&pending, SIGTERM) || sigismember(&pending, SIGHUP);
}

/* Silence is counted in ticks, so that time spent suspended is no part of it. */
static bool await_bytes(struct wisp_link *link)
{
    for (unsigned ticks = 0; !link->patience || ticks < link->patience * TICKS_A_SECOND;) {
        struct pollfd watched[] = {{.fd = link->wire.fd, .events = POLLIN}, {.fd = link->errors_fd, .events = POLLIN}};
        if (link->yields_to_signals && is_told_to_stop())
            return false;
        int ready = poll(watched, WISP_COUNT_OF(watched), TICK_MS);
        if (watched[1].revents)
            read_errors(link);
        if (watched[0].revents)
            return wisp_wire_fill(&link->wire);
        if (ready == 0 && ++ticks >= TICKS_BEFORE_SHOWING && !link->patience && isatty(STDERR_FILENO))
            show_remarks(link);
    }
    link->has_fallen_silent = true;
    return false;
}

bool wisp_link_receive(struct wisp_link *link, struct wisp_wire_frame *frame)
{
    do {
        while (wisp_wire_next(&link->wire, frame)) {
            if (frame->kind)
                return true;
            const char *answer = strstr((const char *)frame->data, WISP_ANSWER_MARK);
            if (answer) {
                answer += strlen(WISP_ANSWER_MARK);
                *frame = (struct wisp_wire_frame){.data = (const uint8_t *)answer, .size = strlen(answer)};
                return true;
            }
            add_remark(link, (const char *)frame->data);
            add_remark(link, "\n");
        }
    } while (await_bytes(link));
    shutdown(link->out_fd, SHUT_RDWR); /* a sender may be waiting for room */
    return false;
}

static void discard_output(struct wisp_link *link)
{
    while (recv(link->wire.fd, link->wire.bytes, sizeof(link->wire.bytes), MSG_DONTWAIT) > 0)
        continue;
}

bool wisp_link_close(struct wisp_link *link)
{
    if (!link->pid)
        return false;
    wisp_drop_fd(&link->out_fd);
    int status = -1;
    uint64_t deadline = wisp_now() + (link->has_fallen_silent ? 0 : TIME_TO_END);
    while (waitpid(link->pid, &status, WNOHANG) == 0) {
        if (wisp_now() >= deadline) {
            kill(link->pid, SIGKILL);
            waitpid(link->pid, &status, 0);
            break;
        }
        discard_output(link);
        usleep(PAUSE_MICROSECONDS);
    }
    while (read_errors(link))
        continue;
    wisp_drop_fd(&link->wire.fd);
    wisp_drop_fd(&link->errors_fd);
    link->pid = 0;
    return status == 0;
}

/* ssh ends with the cause. adb and run-as start with it, and may add advice. */
const char *wisp_link_cause(struct wisp_link *link)
{
    if (link->has_fallen_silent)
        return "it stopped answering";
    const char *cause = "it ended without a word";
    char *rest = NULL;
    for (char *line = strtok_r(link->remarks, "\r\n", &rest); line; line = strtok_r(NULL, "\r\n", &rest)) {
        size_t length = strlen(line);
        if (line[length - 1] == '.')
            line[length - 1] = '\0';
        cause = line;
        if (wisp_starts_with(line, "adb: ") || wisp_starts_with(line, "error: ") || wisp_starts_with(line, "run-as: "))
            break;
    }
    return cause;
}
