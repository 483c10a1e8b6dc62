#include "view/html.h"

bool wisp_require_pages(const char *command, struct wisp_error *error)
{
    return wisp_fail(error, "this lean build draws no flame graphs; on the workstation, run: wisprof %s", command);
}

bool wisp_write_html(FILE *out, const struct wisp_selection *selection, const struct wisp_source_paths *sources)
{
    (void)out;
    (void)selection;
    (void)sources;
    return false;
}
