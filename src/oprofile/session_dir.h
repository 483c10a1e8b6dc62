/*
 * A session directory, for those who read it. With S for the directory:
 *
 *     S/samples/current/000001.wisp    one recording for each stretch of sampling; together they are the session
 *     S/samples/NAME/                  a saved session, or operf's "previous"
 *     S/samples/oprofiled.log          what the daemon did and found (operf.log for operf)
 *     S/samples/last-event             one sentence: the latest thing that bears on why there may be no samples
 *     S/lock                           the daemon's pid, for scripts; nothing here trusts it
 *
 * OProfile's own {root} and {kern} may lie beside the recordings. The newest recording may be growing, and any may have
 * been cut short. Each has
 * - the property WISP_PROPERTY_OPROFILE, for wisp_op_settings_parse: the events, the separation and so on;
 * - on each sample, the label WISP_LABEL_APPLICATION: the path of its process's executable. Kernel threads have none;
 * - the findings of its run, such as why the clock stood in for cycles.
 */
#pragma once

#include "base/vector.h"
#include "oprofile/settings.h"

#define WISP_SESSION_CURRENT "current"
#define WISP_SESSION_LOCK "lock"
#define WISP_SESSION_NOTE "last-event"
#define WISP_OPERF_SESSION_DIR "oprofile_data"

bool wisp_op_is_android(void);
/* /var/lib/oprofile, or on Android /data/oprofile. */
const char *wisp_session_default_dir(void);
/* The directory that opcontrol last used; any user may ask. False if there is none. */
bool wisp_session_last_dir(char directory[PATH_MAX]);
/* For root. */
void wisp_session_note_last_dir(const char *directory);

/* If a daemon is writing to this directory, waits until all its samples so far can be read. Any user may ask. */
void wisp_session_flush(const char *directory);
/* Why the current session has no recordings, as a message and a fix. Where there are some, their findings say more. */
void wisp_session_explain_empty(const char *directory, struct wisp_finding *finding);
