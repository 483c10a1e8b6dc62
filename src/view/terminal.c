#include "view/terminal.h"

#include <ctype.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/wait.h>

#include "base/hash.h"
#include "base/system.h"

/* The second screen, no cursor, and no wrapping: a name in wide characters takes more columns than were counted. */
#define ENTER "\033[?1049h\033[?25l\033[?7l\033[m\033[2J"
/* Without a second screen, the prompt comes below the last line. */
#define LEAVE "\033[m\033[999;1H\r\n\033[?7h\033[?25h\033[?1049l"
/* The cursor stops in the far corner, and the terminal says where that is. */
#define ASK_SIZE "\033[999;999H\033[6n"

enum {
    USUAL_COLUMNS = 80,
    USUAL_LINES = 24,
    MOST_COLUMNS = 1000
};

static void send_text(const char *text)
{
    wisp_write_fully(STDOUT_FILENO, text, strlen(text));
}

static struct termios key_by_key(struct termios modes)
{
    modes.c_lflag &= ~(tcflag_t)(ICANON | ECHO | ISIG | IEXTEN);
    modes.c_cc[VMIN] = 1;
    modes.c_cc[VTIME] = 0;
    return modes;
}

/* Reads whether the terminal is taken, until wisprof is gone. A shell may have set modes of its own by then. */
__attribute__((noreturn)) static void keep(const struct wisp_terminal *terminal, int fd)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    setpgid(0, 0);
    bool is_taken = false;
    while (read(fd, &is_taken, sizeof(is_taken)) > 0) {
    }
    struct termios now;
    if (is_taken && tcgetattr(STDIN_FILENO, &now) == 0) {
        if (now.c_lflag == key_by_key(terminal->before).c_lflag)
            tcsetattr(STDIN_FILENO, TCSANOW, &terminal->before);
        send_text(LEAVE);
    }
    _exit(EXIT_SUCCESS);
}

/* A console that controls no session has no foreground, and is anyone's. */
static bool is_in_background(void)
{
    pid_t group = tcgetpgrp(STDIN_FILENO);
    return group > 0 && group != getpgrp();
}

static void set_size(struct wisp_terminal *terminal, size_t columns, size_t lines)
{
    terminal->columns = columns ? WISP_MIN(columns, MOST_COLUMNS) : USUAL_COLUMNS;
    terminal->lines = lines ? WISP_MIN(lines, WISP_MOST_SCREEN_LINES) : USUAL_LINES;
    memset(terminal->shown, 0, sizeof(terminal->shown));
}

static size_t number_in_environment(const char *name)
{
    const char *text = getenv(name);
    return text ? strtoul(text, NULL, 10) : 0;
}

bool wisp_terminal_open(struct wisp_terminal *terminal)
{
    const char *type = getenv("TERM");
    int ends[2];
    *terminal = (struct wisp_terminal){.keeper_fd = -1};
    if (!isatty(STDOUT_FILENO) || tcgetattr(STDIN_FILENO, &terminal->before) != 0 || is_in_background() ||
        (type && strcmp(type, "dumb") == 0) || pipe2(ends, O_CLOEXEC) != 0)
        return false;
    set_size(terminal, number_in_environment("COLUMNS"), number_in_environment("LINES"));
    terminal->keeper = fork();
    if (terminal->keeper == 0) {
        close(ends[1]);
        keep(terminal, ends[0]);
    }
    close(ends[0]);
    terminal->keeper_fd = ends[1];
    return true;
}

void wisp_terminal_close(struct wisp_terminal *terminal)
{
    wisp_terminal_give_back(terminal);
    wisp_drop_fd(&terminal->keeper_fd);
    if (terminal->keeper > 0 && kill(terminal->keeper, SIGKILL) == 0)
        waitpid(terminal->keeper, NULL, 0);
    terminal->keeper = 0;
}

static void set_taken(struct wisp_terminal *terminal, bool is_taken)
{
    terminal->is_taken = is_taken;
    wisp_write_fully(terminal->keeper_fd, &is_taken, sizeof(is_taken));
}

/* False if the kernel does not know it, as on a serial line. */
static bool read_size(struct winsize *size)
{
    return ioctl(STDOUT_FILENO, TIOCGWINSZ, size) == 0 && size->ws_col > 0 && size->ws_row > 0;
}

static bool follow_size(struct wisp_terminal *terminal)
{
    struct winsize size;
    if (!read_size(&size) || (WISP_MIN(size.ws_col, MOST_COLUMNS) == terminal->columns &&
                              WISP_MIN(size.ws_row, WISP_MOST_SCREEN_LINES) == terminal->lines))
        return false;
    set_size(terminal, size.ws_col, size.ws_row);
    return true;
}

void wisp_terminal_take(struct wisp_terminal *terminal)
{
    if (is_in_background())
        return;
    struct termios modes = key_by_key(terminal->before);
    struct winsize size;
    set_taken(terminal, true);
    tcsetattr(STDIN_FILENO, TCSANOW, &modes);
    send_text(read_size(&size) ? ENTER : ENTER ASK_SIZE);
    set_size(terminal, terminal->columns, terminal->lines);
    follow_size(terminal);
}

void wisp_terminal_give_back(struct wisp_terminal *terminal)
{
    if (!terminal->is_taken)
        return;
    send_text(LEAVE);
    tcsetattr(STDIN_FILENO, TCSAFLUSH, &terminal->before); /* an unread answer must not reach the shell */
    set_taken(terminal, false);
}

void wisp_terminal_show(struct wisp_terminal *terminal, const char *text)
{
    for (size_t line = 0; terminal->is_taken && line < terminal->lines; line++) {
        size_t length = strcspn(text, "\n");
        uint32_t hash = wisp_hash_bytes(text, length);
        if (hash != terminal->shown[line])
            printf("\033[%zu;1H\033[K%.*s%s", line + 1, (int)length, text, *text == '\033' ? "\033[m" : "");
        terminal->shown[line] = hash;
        text += length + (text[length] != '\0');
    }
    fflush(stdout);
}

/* Of a whole sequence: ESC, [ or O, numbers, and a last byte. */
static int decode(struct wisp_terminal *terminal, char last)
{
    char *rest = NULL;
    size_t number = strtoul(terminal->sequence + 2, &rest, 10);
    if (last >= 'A' && last <= 'D')
        return WISP_KEY_UP + (last - 'A');
    if (last == '~' && (number == 5 || number == 6))
        return number == 5 ? WISP_KEY_PAGE_UP : WISP_KEY_PAGE_DOWN;
    if (last != 'R' || *rest != ';' || number < 2)
        return WISP_KEY_NONE;
    set_size(terminal, strtoul(rest + 1, NULL, 10), number);
    return WISP_KEY_RESIZED;
}

static int take_byte(struct wisp_terminal *terminal, uint8_t byte)
{
    size_t length = byte == WISP_KEY_ESCAPE ? 0 : terminal->sequence_length;
    terminal->sequence_length = 0;
    if (length == 0 ? byte != WISP_KEY_ESCAPE : length == 1 && byte != '[' && byte != 'O')
        return byte;
    terminal->sequence[length] = (char)byte;
    if (length >= 2 && !isdigit(byte) && byte != ';')
        return decode(terminal, (char)byte);
    terminal->sequence_length = WISP_MIN(length + 1, WISP_LONGEST_KEY - 1);
    return WISP_KEY_NONE;
}

int wisp_terminal_key(struct wisp_terminal *terminal, int milliseconds)
{
    struct pollfd input = {.fd = terminal->is_taken ? STDIN_FILENO : -1, .events = POLLIN};
    if (terminal->is_taken && follow_size(terminal))
        return WISP_KEY_RESIZED;
    if (poll(&input, 1, milliseconds) <= 0) {
        bool was_escape_alone = terminal->sequence_length == 1;
        if (was_escape_alone)
            terminal->sequence_length = 0;
        return was_escape_alone ? WISP_KEY_ESCAPE : WISP_KEY_NONE;
    }
    uint8_t byte = 0;
    if (read(STDIN_FILENO, &byte, 1) == 1)
        return take_byte(terminal, byte);
    return is_in_background() ? WISP_KEY_NONE : WISP_KEY_HUNG_UP;
}
