#include "cli/view_browser.h"

#include <fcntl.h>
#include <string.h>
#include <sys/wait.h>

#include "base/system.h"

#define PAGE_PLACEHOLDER "%s"
#define DESKTOP_OPENER "xdg-open"

enum {
    MOST_WORDS = 32,
    EXIT_CANNOT_RUN = 127,
    /* A browser that has not failed within half a second is taken to have started. */
    LOOKS = 50,
    MS_BETWEEN_LOOKS = 10
};

/* It must outlive this terminal, and keep no pipe open. */
static _Noreturn void become_browser(char *const *words)
{
    int nowhere = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int fd = STDIN_FILENO; nowhere >= 0 && fd <= STDERR_FILENO; fd++)
        dup2(nowhere, fd);
    setsid();
    execvp(words[0], words);
    _exit(EXIT_CANNOT_RUN);
}

static bool has_started(pid_t pid)
{
    struct timespec pause = wisp_ns_timespec(MS_BETWEEN_LOOKS * WISP_NS_PER_MS);
    for (unsigned look = 0; look < LOOKS; look++) {
        int status = 0;
        if (waitpid(pid, &status, WNOHANG) == pid)
            return status == 0;
        nanosleep(&pause, NULL);
    }
    return true;
}

/* No shell sees the path. It replaces the placeholder, or comes last. */
static bool start_browser(char *command, char *path)
{
    char *words[MOST_WORDS + 2] = {0};
    size_t count = 0;
    bool has_path = false;
    char *rest = NULL;
    for (char *word = strtok_r(command, " ", &rest); word && count < MOST_WORDS; word = strtok_r(NULL, " ", &rest)) {
        bool is_placeholder = count > 0 && strstr(word, PAGE_PLACEHOLDER);
        words[count++] = is_placeholder ? path : word;
        has_path |= is_placeholder;
    }
    if (!has_path)
        words[count] = path;
    pid_t pid = count > 0 ? fork() : -1;
    if (pid == 0)
        become_browser(words);
    return pid > 0 && has_started(pid);
}

static bool is_set(const char *variable)
{
    const char *value = getenv(variable);
    return value && *value;
}

bool wisp_open_in_browser(const char *path, struct wisp_error *error)
{
    if (!is_set("BROWSER") && !is_set("DISPLAY") && !is_set("WAYLAND_DISPLAY"))
        return wisp_fail(error, "there is no display here; open the page in any browser, or set BROWSER");
    const char *chosen = getenv("BROWSER");
    const char *listed = chosen && *chosen ? chosen : DESKTOP_OPENER;
    WISP_SCOPED_MEMORY char *commands = strdup(listed);
    WISP_SCOPED_MEMORY char *whole_path = realpath(path, NULL);
    if (!commands || !whole_path)
        return wisp_fail_errno(error, "cannot open %s", path);
    char *rest = NULL;
    for (char *command = strtok_r(commands, ":", &rest); command; command = strtok_r(NULL, ":", &rest))
        if (start_browser(command, whole_path))
            return true;
    return wisp_fail(error, "'%s' did not start; open the page in any browser, or set BROWSER", listed);
}
