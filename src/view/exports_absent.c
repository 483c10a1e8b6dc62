#include "view/exports.h"

bool wisp_prepare_export(enum wisp_export_format format, const char *name, const char *path,
                         struct wisp_load_options *load, struct wisp_error *error)
{
    (void)format, (void)path, (void)load;
    return wisp_fail(error,
                     "this lean build exports only folded stacks; on the workstation, run: "
                     "wisprof export --format %s -o OUT FILE",
                     name);
}

bool wisp_write_export(const struct wisp_export *export, struct wisp_error *error)
{
    (void)export, (void)error;
    return false;
}
