/* Whether ptrace may be used, and in which way. wisp_ptrace_is_usable of ptrace_source.h is made of this. */
#pragma once

#include "base/finding.h"
#include "target/proc.h"

enum wisp_ptrace_method {
    WISP_PTRACE_REFUSED,
    WISP_PTRACE_SEIZE,  /* Linux 3.4 and later, which stop a thread without a signal */
    WISP_PTRACE_ATTACH, /* earlier ones */
};

/* Tries it on a child made for the purpose, and leaves the target alone. The finding explains a refusal. */
enum wisp_ptrace_method wisp_ptrace_find_method(const struct wisp_target *target, struct wisp_finding *finding);
/* Why attaching failed with the errno `cause`. */
void wisp_ptrace_explain_refusal(const struct wisp_target *target, int cause, struct wisp_finding *finding);
