/* What the deployments over ssh and over adb share. Private to them. */
#pragma once

#include "remote/deploy.h"
#include "remote/lean_build.h"

enum {
    WISP_SCRIPT_SIZE = 4096, /* the longest command that an old adbd takes */
    /* Nothing is heard while the lean build travels, which on a slow line takes minutes. */
    WISP_UPLOAD_PATIENCE_FACTOR = 10
};

struct wisp_deployment {
    struct wisp_link *link;
    const struct wisp_remote_address *address;
    const char *name; /* of the target */
    unsigned patience;
    char file_name[sizeof(WISP_AGENT_PREFIX "0123456789abcdef")];
    struct wisp_lean_build build;
    struct wisp_error *error;
};

bool wisp_deploy_over_ssh(struct wisp_deployment *deployment);
bool wisp_deploy_over_adb(struct wisp_deployment *deployment);

/*
 * A script that answers "machine NAME". It then runs `use` for each place where a program can be stored and run, with
 * $f as the path of a trial file there, and at last answers "nowhere". Android 2's shell can run it, which has no `[`.
 */
void wisp_write_probe(const struct wisp_deployment *deployment, char script[WISP_SCRIPT_SIZE], const char *prelude,
                      const char *use);
/* The rest of an answer that starts with `word`, else NULL. */
const char *wisp_answer_to(const struct wisp_wire_frame *frame, const char *word);
/* Waits for the first answer, and loads the build. */
bool wisp_take_machine(struct wisp_deployment *deployment);
/* Judges what came in place of the agent's hello. `frame` is NULL if the link ended. */
bool wisp_take_hello(struct wisp_deployment *deployment, const struct wisp_wire_frame *frame);
