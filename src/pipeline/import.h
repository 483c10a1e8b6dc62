/* Turns an input into a recording that holds all the names that the workstation's files know. */
#pragma once

#include "pipeline/load.h"

struct wisp_import_tally {
    uint64_t samples;
    uint64_t frames_named;    /* that had no name, counted in each segment */
    uint64_t stacks_improved; /* samples */
    uint64_t bytes;
};

struct wisp_import {
    const char *input_path, *output_path; /* either may be "-" */
    const struct wisp_symbol_paths *symbol_paths;
    /* The results. */
    struct wisp_import_tally tally;
    struct wisp_findings findings; /* those stored, and those about the files supplied */
    bool made_file;                /* rather than write to a stream or a device */
    bool has_judged_names;         /* `findings` has those about code without names */
};

/* Creates the output as recording/output.h says, but never at the input's cost. A failure leaves no new file. */
bool wisp_import(struct wisp_import *import, struct wisp_error *error);
