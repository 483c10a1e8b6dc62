/*
 * Derives rules from ARM, Thumb and arm64 machine code alone, with no tables and no symbols. docs/stacks.md has the
 * method. It answers only where its walks agree, and else refuses. For one image and one thread.
 */
#pragma once

#include "base/interner.h"
#include "image/symbols.h"
#include "unwind/layout.h"
#include "unwind/rule.h"

struct wisp_known_function {
    uint64_t frame_start; /* of the prologue */
    uint32_t start, end;
};

/* Set layout.code, and zero the rest. */
struct wisp_analysis {
    struct wisp_layout layout;
    /* One walk through a function answers for all its calls. */
    struct wisp_map call_rules; /* (return address, 0) to a number in `rules` */
    struct wisp_interner rules;
    WISP_VECTOR(struct wisp_known_function) functions; /* by frame_start */
};

/* Leaves room for what is added to an address here without a check. */
#define WISP_HIGHEST_ANALYSED (UINT32_MAX - 2 * WISP_MIB)

static inline uint32_t wisp_analysed_address(struct wisp_site site)
{
    return (uint32_t)site.address | (site.flags & WISP_FRAME_THUMB ? 1 : 0);
}

/* Each returns false, and a rule of kind NONE, if it refuses. A site must say whether it is Thumb code. */
bool wisp_analyse(struct wisp_analysis *analysis, struct wisp_site site, struct wisp_rule *rule);
/* The rule for a sampled address a few instructions before a return, which tables often leave out or get wrong. */
bool wisp_analyse_epilogue(struct wisp_analysis *analysis, struct wisp_site site, struct wisp_rule *rule);
/* Whether a sampled address of 32-bit ARM is Thumb code, which the kernel does not say. */
bool wisp_analyse_is_thumb(struct wisp_analysis *analysis, uint32_t address);
/* WISP_UNKNOWN_START if it cannot tell. */
uint64_t wisp_analyse_function_start(struct wisp_analysis *analysis, struct wisp_site site);
void wisp_analysis_free(struct wisp_analysis *analysis);
