#include "view/svg.h"

bool wisp_write_svg(FILE *out, const struct wisp_selection *selection)
{
    (void)out;
    (void)selection;
    return false;
}
