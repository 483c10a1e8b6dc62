/*
 * The rules of one image. Each address's is derived once, from the best that there is (a signal trampoline's code,
 * .eh_frame, .debug_frame, the entry point, EXIDX, the code itself), and is then found by one lookup. For one thread.
 */
#pragma once

#include "base/interner.h"
#include "unwind/arch.h"
#include "unwind/cfi_table.h"

#define WISP_UNKNOWN_DISTANCE UINT32_MAX

struct wisp_known_site {
    const struct wisp_rule *rule; /* only its first `count` registers are there */
    uint32_t into_function;       /* bytes from the function's start, or WISP_UNKNOWN_DISTANCE */
    bool is_thumb;
    uint8_t callee; /* private */
};

struct wisp_rules {
    const struct wisp_unwind_arch *arch;
    struct wisp_pages pages;
    struct wisp_code code;
    struct wisp_cfi_table eh_frame, debug_frame;
    struct wisp_analysis analysis;
    struct wisp_map index; /* (file offset, frame flags) to a place in `sites`, plus one */
    WISP_VECTOR(struct wisp_known_site) sites;
    struct wisp_interner distinct_rules, expressions;
};

/* `debug` may be NULL. Both files must outlive the rules. NULL if there is no unwinder for them, or no memory. */
struct wisp_rules *wisp_rules_new(struct wisp_elf *binary, struct wisp_elf *debug);
void wisp_rules_free(struct wisp_rules *rules);

/* For wisp_rules_at. */
struct wisp_known_site *wisp_rules_derive(struct wisp_rules *rules, uint64_t offset, unsigned frame_flags);

/* What is known at a file offset, valid until the next call. NULL when out of memory. */
static inline struct wisp_known_site *wisp_rules_at(struct wisp_rules *rules, uint64_t offset, unsigned frame_flags)
{
    uint32_t place = wisp_map_get(&rules->index, offset, frame_flags);
    return place ? &rules->sites.items[place - 1] : wisp_rules_derive(rules, offset, frame_flags);
}

/*
 * Whether the call before this return address goes to a function that has tables and keeps a frame pointer. If a frame
 * pointer led here from other code, it was that function's, and the frames between were skipped.
 */
bool wisp_rules_calls_framed_function(struct wisp_rules *rules, uint64_t offset, unsigned frame_flags);
