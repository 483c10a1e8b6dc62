/* What the unwinder needs to know of an architecture's code. base/arch.h says how to add one. */
#pragma once

#include "unwind/analysis.h"

struct wisp_unwind_arch {
    const struct wisp_arch *arch;
    /* Whether a call instruction ends just before this return address. */
    bool (*follows_call)(struct wisp_code *code, struct wisp_site site);
    /* Recognises the code that a signal handler returns to. It goes before any table. */
    bool (*signal_rule)(struct wisp_code *code, struct wisp_site site, struct wisp_answer *answer);
    /* Whether this is the return from the system call that starts a thread on a new stack. */
    bool (*follows_clone)(struct wisp_code *code, struct wisp_site site);
    /* Works out what the kernel does not say of a sampled address, such as its instruction set. May be NULL. */
    void (*settle_site)(struct wisp_analysis *analysis, struct wisp_site *site, bool was_in_kernel);
    /* The rule where no DWARF table has one. The answer comes empty. */
    void (*rule_from_code)(struct wisp_analysis *analysis, struct wisp_site site, struct wisp_answer *answer);
    /* The rule for generated code, which is assumed to keep a frame pointer. `code` may hold nothing. */
    void (*rule_for_generated)(struct wisp_code *code, struct wisp_site site, struct wisp_rule *rule);
    /* The address that the call before a return address names; 0 if it goes through a register or memory. */
    uint64_t (*direct_callee)(struct wisp_code *code, struct wisp_site site);
    bool (*sets_frame_pointer)(struct wisp_code *code, uint64_t function); /* may be NULL */
    /* Whether the code is read at length, and also where a table covers it. */
    bool analyses_code;
    /* Whether a frame pointer also gives the caller's stack pointer, rather than only a bound below it. */
    bool frame_pointer_gives_sp;
    /* Narrower masks to try on a return address, for kernels whose address space leaves more room for a signature. */
    const uint64_t *narrower_code_masks; /* ends with 0; may be NULL */
};

extern const struct wisp_unwind_arch wisp_unwind_x86_64, wisp_unwind_arm64, wisp_unwind_arm;

/* NULL if there is no unwinder for it. */
const struct wisp_unwind_arch *wisp_unwind_arch_of(const struct wisp_arch *arch);
