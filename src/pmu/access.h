/* What this process may do with perf_event, and which one barrier keeps it from more. */
#pragma once

#include "pmu/open.h"

/* The highest kernel.perf_event_paranoid at which an ordinary user may profile each of these. */
enum {
    WISP_PARANOID_WHOLE_CPUS = 0,
    WISP_PARANOID_KERNEL = 1,
    WISP_PARANOID_USER_CODE = 2
};

struct wisp_perf_access {
    int refusal; /* the errno of opening the CPU clock; 0 if it opens */
    bool may_see_kernel;
    bool whole_cpus; /* it was asked for those, and not for this thread */
    long paranoid;
    bool is_root, has_seccomp_filter, selinux_enforces, is_android;
};

/* Opens the clock without starting it. Under a seccomp filter a child tries first, since some kill the caller. */
void wisp_perf_try_access(bool whole_cpus, struct wisp_perf_access *access);
/* With no child, for the library: after a fork, each page of the caller would fault again. */
void wisp_perf_try_access_in_place(bool whole_cpus, struct wisp_perf_access *access);

/* For an access with a refusal: `no-perf-events` or `not-permitted`, or no id if descriptors or memory ran out. */
void wisp_perf_explain_no_access(const struct wisp_perf_access *access, struct wisp_error *error);
/* For one that may not see the kernel: `kernel-hidden`. */
void wisp_perf_explain_hidden_kernel(const struct wisp_perf_access *access, struct wisp_finding *finding);
