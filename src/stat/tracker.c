#include "stat/tracker.h"

#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "target/command.h"

enum {
    EVENT_SHIFT = 16,
    EVENT_STOP = 128, /* older C libraries lack its name */
    OPTIONS = PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK
};

bool wisp_tracker_begin(struct wisp_tracker *tracker, struct wisp_meter *meter, struct wisp_error *error)
{
    uint32_t pid = meter->request->target.pid;
    if (meter->places.count == 0)
        return true;
    if (ptrace(PTRACE_SEIZE, (pid_t)pid, 0L, (long)OPTIONS) != 0)
        return wisp_fail_errno(error, "--per-thread on a command needs ptrace and Linux 3.4 (with -p it does not)");
    signal(SIGCHLD, SIG_DFL);
    tracker->meter = meter;
    return wisp_map_put(&tracker->places, 0, pid, 1) || wisp_fail_memory(error);
}

static struct wisp_meter_place *place_of(const struct wisp_tracker *tracker, uint32_t tid)
{
    uint32_t number = wisp_map_get(&tracker->places, 0, tid);
    return number ? &tracker->meter->places.items[number - 1] : NULL;
}

static void welcome(struct wisp_tracker *tracker, uint32_t tid)
{
    struct wisp_meter *meter = tracker->meter;
    if (!meter->is_running || place_of(tracker, tid))
        return;
    /* A stop at the exit shows its last name. The first thread does without: its exec may fail, unserved. */
    ptrace(PTRACE_SETOPTIONS, (pid_t)tid, 0L, (long)(OPTIONS | PTRACE_O_TRACEEXIT));
    tracker->lacks_memory |=
        !wisp_meter_add_thread(meter, tid) || !wisp_map_put(&tracker->places, 0, tid, (uint32_t)meter->places.count);
}

static void resume(pid_t tid, int status)
{
    int event = status >> EVENT_SHIFT;
    if (event == EVENT_STOP && WSTOPSIG(status) != SIGTRAP)
        ptrace(PTRACE_LISTEN, tid, 0L, 0L); /* job control has stopped it, and will continue it */
    else
        ptrace(PTRACE_CONT, tid, 0L, event ? 0L : (long)WSTOPSIG(status));
}

void wisp_tracker_serve(struct wisp_tracker *tracker)
{
    int status = 0;
    struct rusage usage;
    if (!tracker->meter)
        return;
    wisp_place_note_name(&tracker->meter->places.items[0]);
    for (pid_t tid = 0; (tid = wisp_wait_for_traced(WNOHANG, &status, &usage)) > 0;) {
        if (WIFSTOPPED(status))
            welcome(tracker, (uint32_t)tid);
        struct wisp_meter_place *place = place_of(tracker, (uint32_t)tid);
        if (place && status >> EVENT_SHIFT == PTRACE_EVENT_EXIT)
            wisp_place_note_name(place);
        if (WIFSTOPPED(status)) {
            resume(tid, status);
        } else if (place) {
            wisp_meter_retire(tracker->meter, place);
            wisp_map_remove(&tracker->places, 0, (uint32_t)tid);
        }
    }
}

void wisp_tracker_free(struct wisp_tracker *tracker)
{
    wisp_map_free(&tracker->places);
    tracker->meter = NULL;
}
