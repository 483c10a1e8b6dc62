/* What is known to go wrong with the counters of certain SoCs, and how to mend it there. */
#pragma once

#include "base/util.h"

enum wisp_trouble {
    WISP_TROUBLE_NO_PMU,
    WISP_TROUBLE_NO_INTERRUPT,
    WISP_TROUBLE_GATED,
    WISP_TROUBLE_IDLE,
    WISP_TROUBLE_COUNT
};

struct wisp_soc {
    const char *name;
    const char *marks; /* parts of a device tree's compatible or of cpuinfo's Hardware, in any case, with | between */
    const char *fixes[WISP_TROUBLE_COUNT]; /* NULL where the usual one holds */
    const char *remark;                    /* for the doctor, or NULL */
    bool shares_interrupt;                 /* all its cores have one line between them */
};

/* `identity` is the device tree's compatible, or else the board's name. NULL if no SoC of the table fits. */
const struct wisp_soc *wisp_soc_find(const char *identity);
