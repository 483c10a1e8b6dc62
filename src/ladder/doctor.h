/* The doctor: gathers all the evidence, makes the choice that `record` would make for a command, and lists each fix. */
#pragma once

#include "ladder/choose.h"

/* Zero-initialise. */
struct wisp_diagnosis {
    struct wisp_evidence evidence;
    struct wisp_sampling sampling;
    const char *source; /* NULL if none works */
    struct wisp_findings findings;
    char debug_registers[4096]; /* lines from the kernel module, if it is loaded and this is root */
};

/* Changes no setting. */
void wisp_diagnose(struct wisp_diagnosis *diagnosis);
/* The evidence and the findings on one screen, ending with the source and the fixes. */
void wisp_diagnosis_print(FILE *out, const struct wisp_diagnosis *diagnosis, const struct wisp_cores *cores);
void wisp_diagnosis_write_json(FILE *out, const struct wisp_diagnosis *diagnosis, const struct wisp_cores *cores);
