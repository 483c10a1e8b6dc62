#include "pipeline/foreign.h"

#include <ctype.h>

#include "base/text.h"

enum {
    START_SIZE = 4096
};

bool wisp_is_perf_folder(const char *path)
{
    (void)path;
    return false;
}

bool wisp_convert_foreign(struct wisp_opened_input *input, const struct wisp_symbol_paths *paths,
                          struct wisp_error *error)
{
    (void)paths;
    char start[START_SIZE] = "";
    if (pread(input->fd, start, sizeof(start) - 1, 0) <= 0)
        return true;
    size_t length = strcspn(start, "\r\n");
    bool looks_folded = length > 0 && isdigit((unsigned char)start[length - 1]);
    if (!looks_folded && !wisp_starts_with(start, "PERF") && !wisp_starts_with(start, "2ELIFREP"))
        return true;
    return wisp_fail(error,
                     "this lean build reads no perf.data or folded stacks; on the workstation run: wisprof report %s",
                     input->name);
}
