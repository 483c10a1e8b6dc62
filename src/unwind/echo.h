/*
 * A thread's outer frames seldom change from one sample to the next. An echo keeps the outer frames of the last whole
 * walk, with the words of the stack that each step read. A walk that comes to the same place and finds the same words
 * takes those frames over, since the steps would give nothing else.
 *
 * Zero-initialise, and empty `kept` whenever the address space changes. It is only a cache, and does without memory.
 */
#pragma once

#include "unwind/walk.h"

/* All that plain steps from a return address depend on, besides the stack. */
struct wisp_echo_place {
    uint64_t sp, return_word;
    uint64_t fp; /* the register, or where it is saved */
    uint32_t fp_is_known, fp_is_saved;
};

struct wisp_echo_step {
    struct wisp_echo_place from;
    struct wisp_frame frame;
    struct wisp_echo_word {
        uint64_t address, value;
    } return_address, fp;                     /* the same, if the step read no frame pointer */
    uint64_t lowest_address, highest_address; /* of its words; once it is kept, of those of all outer steps too */
};

struct wisp_echo {
    WISP_VECTOR(struct wisp_echo_step) kept; /* outermost first */
    struct wisp_echo_place end;              /* where they lead */
    struct wisp_frame root;                  /* the frame there, unless the stack just ends */
    bool has_root;
    uint32_t whole_walks;
    /* Of the walk that is under way. */
    WISP_VECTOR(struct wisp_echo_step) fresh; /* its latest unbroken run of plain steps */
    struct wisp_echo_place place;             /* before its next step */
    size_t frames_stepped_from;
    size_t candidates; /* the kept steps that it may still come to */
    size_t taken_over;
};

void wisp_echo_free(struct wisp_echo *echo);

/* The rest is for the walk. */
void wisp_echo_begin(struct wisp_echo *echo);
/* After each step, from the last frame by `rule`. True if it has appended all the rest, with the root. */
bool wisp_echo_follow(struct wisp_echo *echo, struct wisp_walk *walk, const struct wisp_rule *rule,
                      const struct wisp_memory *memory, struct wisp_frames *frames);
/* After a whole walk. */
void wisp_echo_keep(struct wisp_echo *echo, struct wisp_frames *frames);
