#include "pipeline/foreign_copy.h"

bool wisp_survey_converted(const struct wisp_opened_input *input, struct wisp_import *import, struct wisp_error *error)
{
    (void)import;
    return wisp_fail(error, "on the workstation run: wisprof import %s", input->name);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the full build's twin writes it */
int wisp_copy_converted(const struct wisp_opened_input *input, int out, uint64_t *size)
{
    (void)input;
    (void)out;
    (void)size;
    return ENOSYS;
}
