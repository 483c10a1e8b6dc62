/* The ptrace source, behind source.h. */
#pragma once

#include "source/source.h"

/*
 * Whether this process may trace the target, found without disturbing it. If not, the finding says why. A command whose
 * pid is 0 stands for any child.
 */
bool wisp_ptrace_is_usable(const struct wisp_target *target, struct wisp_finding *finding);

struct wisp_source *wisp_ptrace_source_open(struct wisp_sampling *sampling, struct wisp_findings *findings,
                                            struct wisp_error *error);
