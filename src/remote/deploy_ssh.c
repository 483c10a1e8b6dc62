/*
 * One login does it all. The login shell may be of any kind, so it is asked only to run `sh`, which reads the script
 * and then the lean build from its input. Each is sent only when it is awaited, as their readers may read ahead.
 */
#include <string.h>

#include "remote/deploy_steps.h"

/* Some busyboxes have no `head -c`. A dd of larger blocks would take a short read for a whole one. */
#define TAKE_BYTES                                \
    "case $(echo xy | head -c 1 2>/dev/null) in " \
    "x) take() { head -c \"$1\"; };; "            \
    "*) take() { dd bs=1 count=\"$1\" 2>/dev/null; };; esac"

/* Where the place turns out to be full, the rest is still read, and the next place gets a new copy. */
#define STORE_AND_RUN                                                                       \
    "echo " WISP_ANSWER_MARK "place; read size || exit; "                                   \
    "if take \"$size\" | { cat >\"$f\" 2>/dev/null || { cat >/dev/null; false; }; }; then " \
    "\"$f\" agent; exit; fi"

static void send_build(struct wisp_deployment *deployment)
{
    char size[sizeof("18446744073709551615\n")];
    snprintf(size, sizeof(size), "%zu\n", deployment->build.size);
    if (wisp_link_send(deployment->link, size, strlen(size)))
        wisp_link_send(deployment->link, deployment->build.bytes, deployment->build.size);
}

bool wisp_deploy_over_ssh(struct wisp_deployment *deployment)
{
    struct wisp_link *link = deployment->link;
    const char *const arguments[] = {"-T", deployment->address->ssh, "sh", NULL};
    char script[WISP_SCRIPT_SIZE];
    wisp_write_probe(deployment, script, TAKE_BYTES, STORE_AND_RUN);
    if (!wisp_link_open(link, (struct wisp_link_program){"ssh", "WISPROF_SSH"}, arguments, deployment->error))
        return false;
    wisp_link_send(link, script, strlen(script)); /* a failure shows in the answer */
    if (!wisp_take_machine(deployment))
        return false;

    struct wisp_wire_frame frame;
    while (wisp_link_receive(link, &frame)) {
        if (!wisp_answer_to(&frame, "place"))
            return wisp_take_hello(deployment, &frame);
        send_build(deployment);
    }
    return wisp_take_hello(deployment, NULL);
}
