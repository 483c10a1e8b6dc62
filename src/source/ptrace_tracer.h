/*
 * The insides of the ptrace source, all for the one thread that traces.
 *
 * ptrace_look.c asks running threads to stop. ptrace_stops.c attaches, and answers every stop, whatever its cause.
 * ptrace_sample.c makes a sample of a thread that was asked. ptrace_waits.c tells of states, for --wall.
 */
#pragma once

#include "source/ptrace_access.h"
#include "source/ptrace_guardian.h"
#include "source/ptrace_pace.h"
#include "source/ptrace_tasks.h"
#include "source/source.h"
#include "source/stack_gap.h"

struct wisp_tracer {
    struct wisp_sampling sampling;
    enum wisp_ptrace_method method;
    const struct wisp_register_layout *native_layout;
    struct wisp_source_client client; /* only its sink, until the run */
    struct wisp_traced_tasks tasks;
    struct wisp_ptrace_pace pace;
    struct wisp_guardian guardian;
    uint32_t looks;
    uint64_t look_began; /* the latest */
    int look_cpu;
    bool out_of_memory;
    uint8_t stack_copy[WISP_LONGEST_COPY];
};

void wisp_tracer_look(struct wisp_tracer *tracer);

bool wisp_tracer_attach(struct wisp_tracer *tracer, struct wisp_error *error);
/* Answers one stop, or returns at about `deadline`. */
void wisp_tracer_serve(struct wisp_tracer *tracer, uint64_t deadline);
/* Answers the stops that are on their way, for a limited time. */
void wisp_tracer_settle(struct wisp_tracer *tracer);
/* Lets the thread's process go on if SIGCONT has come. */
void wisp_tracer_check_held(struct wisp_tracer *tracer, const struct wisp_traced_thread *thread);

void wisp_tracer_sample(struct wisp_tracer *tracer, struct wisp_traced_thread *thread,
                        const struct wisp_stopped_thread *stopped);
/* Tells the client the name in the thread's status, if that is news. */
void wisp_tracer_send_name(struct wisp_tracer *tracer, struct wisp_traced_thread *thread, bool by_exec);
/* Tells the client what is news of the name and the mappings of a thread that is not stopped. */
void wisp_tracer_describe(struct wisp_tracer *tracer, struct wisp_traced_thread *thread);

/* Call it when a look has renewed the thread's status and schedule. */
void wisp_tracer_follow_waits(struct wisp_tracer *tracer, struct wisp_traced_thread *thread);
