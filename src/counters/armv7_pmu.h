/*
 * Borrows counters of an ARMv7 PMU, reads them past their wraps, and gives them back as they were. The caller stays on
 * one CPU from the borrowing to the giving back, and lets no other thread at the registers during a call.
 */
#pragma once

#include "counters/registers.h"

enum {
    WISP_ARMV7_CYCLES = 0xff, /* the event code that stands for the cycle counter */
    WISP_ARMV7_MOST_COUNTERS = 32
};

struct wisp_armv7_counter {
    uint32_t code;
    uint64_t total;
    /* While it is borrowed: */
    unsigned number;
    uint32_t last;
    bool is_shared; /* it was counting this event already, and is left running */
    uint32_t old_type, old_count;
};

/* Set `port`, `items`, `count` and each counter's `code`. No two codes are alike, and the PMU has enough counters for
 * them. */
struct wisp_armv7_loan {
    const struct wisp_armv7_port *port;
    struct wisp_armv7_counter *items;
    size_t count;
    uint32_t mask; /* a bit for each counter's number */
    uint32_t old_control, old_enabled, old_selection;
};

bool wisp_armv7_is_open(const struct wisp_armv7_port *port);
/* Beside the cycle counter. The registers must be open. */
unsigned wisp_armv7_counter_count(const struct wisp_armv7_port *port);

/* False if the registers are closed. */
bool wisp_armv7_borrow(struct wisp_armv7_loan *loan);

enum wisp_armv7_update {
    WISP_ARMV7_UPDATED,
    WISP_ARMV7_UNSURE, /* a counter wrapped, and had the time to do so again */
    WISP_ARMV7_LOST    /* the registers were closed, reset or set up anew: the loan is over */
};

/* Adds to each total what was counted since the last update. */
enum wisp_armv7_update wisp_armv7_update(struct wisp_armv7_loan *loan, uint64_t time_since_last);
void wisp_armv7_give_back(const struct wisp_armv7_loan *loan);
