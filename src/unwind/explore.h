/*
 * Follows every path through machine code from one address, keeping a machine for each.
 *
 * Compiled frames do not depend on the path, so each instruction is visited once. A call may never return, and what
 * follows it may be anything; so paths go on after a call only when there is nothing else, and the path through the
 * fewest calls gets to an address first.
 */
#pragma once

#include "unwind/machine.h"

enum {
    WISP_REMEMBERED_CALLS = 4
};

struct wisp_path {
    uint32_t address;
    uint32_t after_calls[WISP_REMEMBERED_CALLS]; /* the return addresses of its last calls, latest first; 0 for none */
    uint32_t pointed_at;                         /* by the last adr */
    uint32_t bound;                              /* of a table, by the last comparison; 0 if unknown */
    uint32_t false_until;                        /* up to this address, `false_condition` is known not to hold */
    uint8_t false_condition;
    uint8_t it_state;
    struct wisp_machine machine;
};

/* Each may be NULL. Those that return a bool end the path with false. */
struct wisp_explorer_hooks {
    /* Before each instruction. */
    bool (*visit)(void *context, const struct wisp_path *path, const struct wisp_instruction *instruction);
    /* With the path at a branch's destination. */
    bool (*branch)(void *context, const struct wisp_path *path);
    /* With the path at a call's return address. */
    bool (*call)(void *context, const struct wisp_path *path);
    /* After a jump that cannot be followed: a return, a tail call or a computed goto. The pc holds the destination. */
    void (*leave)(void *context, const struct wisp_path *path, const struct wisp_instruction *instruction);
};

struct wisp_marked_page;

/* Set the first five, and zero the rest. */
struct wisp_explorer {
    struct wisp_code *code;
    const struct wisp_explorer_hooks *hooks;
    void *context;
    unsigned budget;        /* of instructions. A hook ends the exploration by setting it to 0. */
    bool needs_every_entry; /* of a table whose size is unknown; else one will do */

    WISP_VECTOR(struct wisp_path) soon, later;
    size_t first_later;
    WISP_VECTOR(struct wisp_marked_page) pages;
    size_t last_page;
};

/* Runs until no path or no budget is left, and frees what it used. Without memory it leaves paths out. */
void wisp_explore(struct wisp_explorer *explorer, const struct wisp_path *start);
void wisp_path_start(struct wisp_path *path, const struct wisp_code *code, uint32_t address);
