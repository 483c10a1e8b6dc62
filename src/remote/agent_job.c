#include "remote/agent_job.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/text.h"
#include "target/supervise.h"

/* The recorder gives its command a second, and may then have a driver's settings to put back. */
#define GRACE (3 * WISP_NS_PER_SECOND)

enum {
    PIPE_COUNT = 1 + WISP_STREAM_COUNT, /* by their numbers in the child */
    PAUSE_MICROSECONDS = 20000,
    MOST_GENERATIONS = 100,
    LONGEST_APP_NAME = 256
};

static uint32_t find_process_named(const char *name)
{
    struct wisp_ids pids = {0};
    uint32_t found = 0;
    wisp_list_processes(&pids);
    WISP_FOR_EACH (pid, &pids) {
        char text[LONGEST_APP_NAME];
        if (wisp_read_task_text(*pid, *pid, "cmdline", text, sizeof(text)) && strcmp(text, name) == 0)
            found = found ? found : *pid;
    }
    WISP_FREE_VECTOR(&pids);
    return found;
}

/* An app forks from Android's zygote, so it can only be attached to. */
static uint32_t await_app(const char *name)
{
    uint32_t pid = find_process_named(name);
    if (!pid)
        fprintf(stderr, "wisprof: waiting for %s to start; open it on the device\n", name);
    for (; !pid; pid = find_process_named(name))
        usleep(PAUSE_MICROSECONDS);
    return pid;
}

static int run_words(const struct wisp_agent_job *job, wisp_command_runner *run)
{
    char option[sizeof("--pid=4294967295")];
    char **arguments = (char **)calloc(job->words.size + 2, sizeof(*arguments));
    int count = 0;
    if (!arguments)
        return WISP_EXIT_OWN_FAILURE;
    for (size_t at = 0; at < job->words.size; at += strlen((char *)job->words.data + at) + 1) {
        arguments[count++] = (char *)job->words.data + at;
        if (count == 1 && job->app) {
            snprintf(option, sizeof(option), "--pid=%" PRIu32, await_app(job->app));
            arguments[count++] = option;
        }
    }
    int status = run(count, arguments);
    free((void *)arguments);
    return status;
}

/* Input is read in the child, and the others are written. */
static int childs_end(int number)
{
    return number != STDIN_FILENO;
}

__attribute__((noreturn)) static void run_child(const struct wisp_agent_job *job, wisp_command_runner *run,
                                                int pipes[PIPE_COUNT][2])
{
    setsid();
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    wisp_supervisor_take_for_terminal(getppid());
    for (int number = 0; number < PIPE_COUNT; number++)
        close(pipes[number][!childs_end(number)]);
    /* The agent has taken the numbers up to the last of these, so none is in the way. */
    for (int number = 0; number < PIPE_COUNT; number++) {
        dup2(pipes[number][childs_end(number)], number);
        close(pipes[number][childs_end(number)]);
    }
    fcntl(WISP_AGENT_FILE_FD, F_SETFD, FD_CLOEXEC);
    if (job->merges_errors)
        dup2(STDOUT_FILENO, STDERR_FILENO);

    sigset_t none;
    sigemptyset(&none);
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    sigprocmask(SIG_SETMASK, &none, NULL);
    exit(run_words(job, run));
}

bool wisp_agent_job_start(struct wisp_agent_job *job, wisp_command_runner *run)
{
    errno = job->words.failed ? ENOMEM : EINVAL;
    if (job->words.failed || job->words.size == 0 || job->words.data[job->words.size - 1] != '\0')
        return false;
    int pipes[PIPE_COUNT][2];
    for (int number = 0; number < PIPE_COUNT; number++)
        if (pipe2(pipes[number], O_CLOEXEC) != 0)
            return false;
    prctl(PR_SET_CHILD_SUBREAPER, 1); /* from Linux 3.4: orphans become the agent's children */

    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    pid_t pid = fork();
    if (pid == 0)
        run_child(job, run, pipes);
    sigprocmask(SIG_SETMASK, &before, NULL);
    if (pid < 0)
        return false;

    job->group = pid;
    for (int number = 0; number < PIPE_COUNT; number++) {
        int own = pipes[number][!childs_end(number)];
        close(pipes[number][childs_end(number)]);
        fcntl(own, F_SETFL, O_NONBLOCK);
        *(number == STDIN_FILENO ? &job->input : &job->streams[number - 1]) = own;
    }
    return true;
}

/* A terminal sends its two signals to the whole group. The others are passed on by the child. */
void wisp_agent_job_signal(const struct wisp_agent_job *job, int number)
{
    bool is_for_all = number == SIGINT || number == SIGQUIT;
    if (job->group && !job->has_ended && (!is_for_all || kill(-job->group, number) != 0))
        kill(job->group, number);
}

void wisp_agent_job_reap(struct wisp_agent_job *job)
{
    int status = 0;
    for (pid_t pid = 0; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
        if (pid != job->group || job->has_ended)
            continue;
        job->has_ended = true;
        job->exit_status =
            (uint8_t)(WIFSIGNALED(status) ? WISP_EXIT_SIGNAL_BASE + WTERMSIG(status) : WEXITSTATUS(status));
    }
}

/* False if there were none. A child's id cannot pass to another process before it is reaped. */
static bool kill_children(void)
{
    struct wisp_ids pids = {0};
    bool had_any = false;
    wisp_list_processes(&pids);
    WISP_FOR_EACH (pid, &pids) {
        struct wisp_task_status status;
        if (wisp_read_task_status(*pid, *pid, &status) && status.parent_pid == (uint32_t)getpid())
            had_any = kill((pid_t)*pid, SIGKILL) == 0 || had_any;
    }
    WISP_FREE_VECTOR(&pids);
    return had_any;
}

void wisp_agent_job_abort(struct wisp_agent_job *job)
{
    if (!job->group)
        return;
    wisp_agent_job_signal(job, SIGTERM);
    wisp_drop_fd(&job->input);
    for (size_t stream = 0; stream < WISP_STREAM_COUNT; stream++)
        wisp_drop_fd(&job->streams[stream]);
    for (uint64_t deadline = wisp_now() + GRACE; !job->has_ended && wisp_now() < deadline; wisp_agent_job_reap(job))
        usleep(PAUSE_MICROSECONDS);
    kill(-job->group, SIGKILL);
    for (unsigned generation = 0; generation < MOST_GENERATIONS && kill_children(); generation++) {
        usleep(PAUSE_MICROSECONDS);
        wisp_agent_job_reap(job);
    }
}
