#include "cli/remote_call.h"

int wisp_run_remotely(const struct wisp_remote_call *call)
{
    struct wisp_error error;
    wisp_fail(&error, "this lean build cannot reach other machines; use --ssh and --adb on the workstation");
    return wisp_complain(&error, wisp_remote_failure_status(call->kind));
}
