#include "source/source.h"

const char *const wisp_stack_mode_names[WISP_STACK_MODE_COUNT + 1] = {
    [WISP_STACKS_AUTO] = "auto", [WISP_STACKS_FP] = "fp", [WISP_STACKS_RAW] = "raw", [WISP_STACKS_NONE] = "none"};
