/*
 * Parts of a mangled name refer to earlier ones, so a short name can stand for a text, or a search, that doubles with
 * each part. libiberty's interface of callbacks can be left at any point: it takes no lock, and allocates only to print
 * a Rust name that is not ASCII.
 */
#include "profile/demangle.h"

#include <setjmp.h>
#include <signal.h>
#include <string.h>

#include "base/system.h"
#include "base/thread_timer.h"

#define HAVE_DECL_BASENAME 1 /* or libiberty declares its own */
#include <libiberty/demangle.h>

#define OPTIONS (DMGL_PARAMS | DMGL_ANSI)
#define LONGEST_TEXT (64 * WISP_KIB)
#define MOST_CPU_TIME (50 * WISP_NS_PER_MS)
#define OVERTIME_SIGNAL SIGPROF

enum {
    /* Too short for more than about fifteen doublings in C++. Rust's names can hold a number to count to. */
    LONGEST_HARMLESS_NAME = 100
};

static _Thread_local struct {
    sigjmp_buf way_out;
    size_t length;
    char *text;
} work;

static void append(const char *part, size_t length, void *unused)
{
    (void)unused;
    if (length >= LONGEST_TEXT - work.length)
        siglongjmp(work.way_out, 1);
    memcpy(work.text + work.length, part, length);
    work.length += length;
}

static void give_up(int number)
{
    (void)number;
    if (work.text)
        siglongjmp(work.way_out, 1);
}

static bool start_timer(timer_t *timer)
{
    sigset_t overtime;
    sigemptyset(&overtime);
    sigaddset(&overtime, OVERTIME_SIGNAL);
    sigaction(OVERTIME_SIGNAL, &(struct sigaction){.sa_handler = give_up, .sa_flags = SA_NODEFER}, NULL);
    pthread_sigmask(SIG_UNBLOCK, &overtime, NULL);
    if (!wisp_make_thread_timer(CLOCK_THREAD_CPUTIME_ID, OVERTIME_SIGNAL, timer))
        return false;
    timer_settime(*timer, 0, &(struct itimerspec){.it_value = wisp_ns_timespec(MOST_CPU_TIME)}, NULL);
    return true;
}

/* Rust's older names are valid in C++ too, so it comes first. */
static bool demangle_within_limits(const char *name, char text[LONGEST_TEXT])
{
    volatile bool is_done = false;
    if (sigsetjmp(work.way_out, false) == 0) {
        work.text = text;
        work.length = 0;
        is_done = rust_demangle_callback(name, OPTIONS, append, NULL);
        if (!is_done) {
            work.length = 0;
            is_done = cplus_demangle_v3_callback(name, OPTIONS, append, NULL);
        }
    }
    work.text = NULL;
    text[work.length] = '\0';
    return is_done;
}

char *wisp_demangle(const char *name)
{
    if (name[0] != '_' || (name[1] != 'Z' && name[1] != 'R'))
        return NULL;
    /* The demangler knows nothing of a suffix such as @plt. */
    const char *suffix = name + strcspn(name, "@");
    WISP_SCOPED_MEMORY char *bare = strndup(name, (size_t)(suffix - name));
    WISP_SCOPED_MEMORY char *text = malloc(LONGEST_TEXT);
    if (!bare || !text)
        return NULL;
    timer_t timer;
    bool has_timer = (name[1] == 'R' || suffix - name > LONGEST_HARMLESS_NAME) && start_timer(&timer);
    bool is_readable = demangle_within_limits(bare, text);
    if (has_timer)
        timer_delete(timer);
    char *whole = NULL;
    return is_readable && asprintf(&whole, "%s%s", text, suffix) >= 0 ? whole : NULL;
}
