/*
 * Puts the lean build on a target and starts it as an agent. The target needs only a shell and a few of its usual
 * tools, and a failure leaves nothing there.
 */
#pragma once

#include "remote/link.h"

struct wisp_remote_address {
    const char *ssh;    /* its destination; NULL for adb */
    const char *serial; /* of the device; NULL leaves the choice to adb */
    const char *app;    /* PACKAGE or PACKAGE:PROCESS, or NULL */
};

/* For messages. */
const char *wisp_address_name(const struct wisp_remote_address *address);
/* On success the agent has said hello on the link, which has this patience. On failure the link is closed. */
bool wisp_deploy(struct wisp_link *link, const struct wisp_remote_address *address, unsigned patience,
                 struct wisp_error *error);
