#include "profile/lines.h"

bool wisp_lines_are_supported(void)
{
    return false;
}

bool wisp_require_lines(const char *command, struct wisp_error *error)
{
    return wisp_fail(error, "this build reads no debug info; copy the recording to a workstation and run: wisprof %s",
                     command);
}

struct wisp_lines *wisp_lines_open(struct wisp_elf *elf, struct wisp_elf *shared, struct wisp_error *error)
{
    (void)elf;
    (void)shared;
    wisp_require_lines("report", error);
    return NULL;
}

void wisp_lines_free(struct wisp_lines *lines)
{
    (void)lines;
}

bool wisp_lines_find(struct wisp_lines *lines, uint64_t address, struct wisp_inline_chain *chain)
{
    (void)lines;
    (void)address;
    *chain = (struct wisp_inline_chain){0};
    return true;
}
