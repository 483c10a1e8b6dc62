/* `stat`: counts events on a target, once or several times. */
#include "cli/remote_call.h"
#include "cli/result_file.h"
#include "cli/stat_options.h"

int wisp_stat_command(char *const *arguments)
{
    int status = 0;
    if (wisp_divert_remote_call(WISP_REMOTE_STAT, &wisp_stat_syntax, arguments, &status))
        return status;
    WISP_SCOPED_MEMORY struct wisp_stat_options *options = calloc(1, sizeof(*options));
    if (!options)
        return WISP_EXIT_OWN_FAILURE;
    enum wisp_parse_result parsed = wisp_parse_stat_options(arguments, options);
    if (parsed != WISP_PARSED)
        return parsed == WISP_HELP_SHOWN ? EXIT_SUCCESS : WISP_EXIT_OWN_FAILURE;
    struct wisp_error error;
    if (options->output_path && !wisp_result_spares_recording(options->output_path, &error))
        return wisp_complain(&error, WISP_EXIT_OWN_FAILURE);
    return wisp_stat_run(options);
}
