/* opcontrol's command line, in OProfile's dialect or in Android's. */
#pragma once

#include "oprofile/settings.h"

enum wisp_control_action {
    WISP_CONTROL_HELP = 1 << 0,
    WISP_CONTROL_VERSION = 1 << 1,
    WISP_CONTROL_LIST = 1 << 2,
    WISP_CONTROL_INIT = 1 << 3,
    WISP_CONTROL_SETUP = 1 << 4, /* on Android it ends the daemon and clears the session */
    WISP_CONTROL_START_DAEMON = 1 << 5,
    WISP_CONTROL_START = 1 << 6,
    WISP_CONTROL_DUMP = 1 << 7,
    WISP_CONTROL_STOP = 1 << 8,
    WISP_CONTROL_SHUTDOWN = 1 << 9,
    WISP_CONTROL_RESET = 1 << 10,
    WISP_CONTROL_SAVE = 1 << 11,
    WISP_CONTROL_STATUS = 1 << 12,
    WISP_CONTROL_SET = 1 << 13 /* some setting is given */
};

struct wisp_control_call {
    bool is_android; /* set by the caller */
    unsigned actions;
    bool names_events;
    const char *saved_name;
    const char *verbosity; /* NULL unless it is verbose */
};

/*
 * Reads the words after the command's name. With `settings`, it checks and applies the settings among them; without,
 * it only finds out what is asked for.
 */
bool wisp_control_parse(char *const *words, struct wisp_control_call *call, struct wisp_op_settings *settings,
                        struct wisp_error *error);
/* Makes the paths of the image filter the real ones. With `warns`, it points out those that do not exist. */
bool wisp_control_resolve_images(struct wisp_op_settings *settings, bool warns, struct wisp_error *error);
