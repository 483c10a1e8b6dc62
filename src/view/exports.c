#include "view/export_formats.h"

bool wisp_prepare_export(enum wisp_export_format format, const char *name, const char *path,
                         struct wisp_load_options *load, struct wisp_error *error)
{
    bool is_binary = format == WISP_EXPORT_PPROF || format == WISP_EXPORT_GMON;
    if (is_binary && !path && isatty(STDOUT_FILENO))
        return wisp_fail(error, "%s is not for a terminal; redirect it, or name a file with -o", name);
    load->keeps_moments = format == WISP_EXPORT_SPEEDSCOPE || format == WISP_EXPORT_PERF_SCRIPT;
    load->no_inline = load->no_inline || format == WISP_EXPORT_GMON;
    load->unites_builds = format == WISP_EXPORT_SPEEDSCOPE || format == WISP_EXPORT_CALLGRIND;
    return true;
}

bool wisp_write_export(const struct wisp_export *export, struct wisp_error *error)
{
    switch (export->format) {
    case WISP_EXPORT_PPROF:
        return wisp_write_pprof(export, error);
    case WISP_EXPORT_SPEEDSCOPE:
        return wisp_write_speedscope(export, error);
    case WISP_EXPORT_CALLGRIND:
        return wisp_write_callgrind(export, error);
    case WISP_EXPORT_PERF_SCRIPT:
        return wisp_write_perf_script(export, error);
    default:
        return wisp_write_gmon(export, error);
    }
}
