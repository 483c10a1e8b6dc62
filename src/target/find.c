#include "target/find.h"

#include <inttypes.h>
#include <limits.h>

#include "base/text.h"
#include "target/proc.h"

#define SHORTEST_PAUSE (2 * WISP_NS_PER_MS)

enum {
    /* In times the length of a search, so that waiting takes little of a slow CPU. */
    PAUSE_FACTOR = 9
};

static bool is_called(uint32_t pid, const char *name, struct wisp_task_status *status)
{
    char started_as[PATH_MAX];
    if (pid == (uint32_t)getpid() || !wisp_read_task_status(pid, pid, status) ||
        (strchr("ZX", status->state) && status->thread_count <= 1))
        return false;
    return wisp_names_task(name, 0, status->name) ||
           (wisp_read_task_text(pid, pid, "cmdline", started_as, sizeof(started_as)) &&
            (strcmp(started_as, name) == 0 || strcmp(wisp_base_name(started_as), name) == 0));
}

/* Leaves only the matches in the list. */
static void search(const char *name, struct wisp_ids *pids)
{
    size_t kept = 0;
    wisp_list_processes(pids);
    WISP_FOR_EACH (pid, pids) {
        struct wisp_task_status status;
        if (is_called(*pid, name, &status) && !is_called(status.parent_pid, name, &status))
            pids->items[kept++] = *pid;
    }
    pids->count = kept;
}

bool wisp_await_process(const char *name, void (*on_wait)(const char *name), uint32_t *pid, struct wisp_error *error)
{
    struct wisp_ids pids = {0};
    if (!wisp_process_of_thread((uint32_t)getpid()))
        return wisp_fail(error, "cannot look for %s without /proc; run: mount -t proc proc /proc", name);
    search(name, &pids);
    bool is_clear =
        pids.count < 2 ||
        wisp_fail(error, "%zu processes are called %s, such as %" PRIu32 " and %" PRIu32 "; give -p the number of one",
                  pids.count, name, pids.items[0], pids.items[1]);
    if (pids.count == 0)
        on_wait(name);
    while (pids.count == 0) {
        uint64_t began = wisp_clock_ns(CLOCK_THREAD_CPUTIME_ID);
        search(name, &pids);
        uint64_t cost = wisp_clock_ns(CLOCK_THREAD_CPUTIME_ID) - began;
        struct timespec pause = wisp_ns_timespec(pids.count ? 0 : SHORTEST_PAUSE + PAUSE_FACTOR * cost);
        nanosleep(&pause, NULL);
    }
    *pid = pids.items[0];
    WISP_FREE_VECTOR(&pids);
    return is_clear;
}
