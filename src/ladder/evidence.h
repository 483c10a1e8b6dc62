/*
 * All that is known of a machine's means to sample. Gathering judges nothing, except that it skips a trial which could
 * hang the board. Each part is gathered when it is first asked for, so that a healthy machine pays for little.
 */
#pragma once

#include "pmu/access.h"
#include "pmu/board.h"
#include "pmu/machine.h"
#include "pmu/trial.h"
#include "source/oprofilefs_source.h"

enum {
    WISP_WITNESS_COUNT = 2
};

enum wisp_evidence_part {
    WISP_PART_ACCESS = 1 << 0, /* the trials below need it first */
    WISP_PART_COPIES = 1 << 1,
    WISP_PART_BOARD = 1 << 2,
    WISP_PART_MACHINE = 1 << 3,
    WISP_PART_CYCLES = 1 << 4, /* brings BOARD and MACHINE with it if anything is amiss */
    WISP_PART_WITNESSES = 1 << 5,
    WISP_PART_IDLE = 1 << 6,
    WISP_PART_PTRACE = 1 << 7,
    WISP_PART_OPROFILEFS = 1 << 8,
};

/* Zero-initialise, and set the target. */
struct wisp_evidence {
    struct wisp_target target;
    bool is_described; /* by a test: nothing is gathered */
    unsigned gathered;

    /* ACCESS */
    struct wisp_perf_access access;
    struct wisp_cpu_set online;
    /* COPIES */
    bool has_unwinder, perf_copies_stacks;
    /* BOARD */
    struct wisp_board board;
    /* MACHINE */
    char pmu_compatible[WISP_NODE_TEXT_SIZE]; /* for a node that the device tree lacks; may be empty */
    struct wisp_machine_facts machine;
    struct wisp_cpu_set present;
    struct wisp_pmu_interrupts interrupts;
    struct wisp_cpu_pmus pmus;
    /* CYCLES, WITNESSES and IDLE */
    struct wisp_trial cycles;
    struct wisp_trial witnesses[WISP_WITNESS_COUNT];
    struct wisp_trial cycles_after_idle;
    bool may_use_whole_cpus;
    /* PTRACE */
    bool ptrace_is_usable;
    struct wisp_finding ptrace_refusal;
    /* OPROFILEFS */
    struct wisp_oprofilefs_trial oprofilefs;

    struct wisp_trial event; /* of the last wisp_gather_event */
};

void wisp_gather(struct wisp_evidence *evidence, unsigned parts);
/* Counts one event on each CPU. */
void wisp_gather_event(struct wisp_evidence *evidence, const struct wisp_event *event);

/* Needs BOARD and MACHINE. */
bool wisp_evidence_shows_hypervisor(const struct wisp_evidence *evidence);
/* Needs OPROFILEFS. Whether the oprofile driver is there, or only has to be loaded. */
bool wisp_evidence_shows_driver(const struct wisp_evidence *evidence);
/* Whether several CPUs raise one interrupt line. One that takes another's overflow cannot clear it, and may hang. */
bool wisp_evidence_shows_shared_interrupt(const struct wisp_evidence *evidence);
