/* Writes a selection in the formats of other tools. An optional part. docs/export.md says what each one holds. */
#pragma once

#include "profile/selection.h"

enum wisp_export_format {
    WISP_EXPORT_FOLDED,
    WISP_EXPORT_HTML,
    WISP_EXPORT_SVG,
    /* Those from here on are this part's. */
    WISP_EXPORT_PPROF,
    WISP_EXPORT_SPEEDSCOPE,
    WISP_EXPORT_CALLGRIND,
    WISP_EXPORT_PERF_SCRIPT,
    WISP_EXPORT_GMON,
    WISP_EXPORT_FORMAT_COUNT
};

struct wisp_export {
    enum wisp_export_format format;
    const struct wisp_selection *selection; /* it has samples */
    FILE *notes;                            /* for telling the user what a format leaves out */
    /* Called once the selection has proved to fit the format. It gives NULL with the error. */
    FILE *(*open)(void *context, struct wisp_error *error);
    void *context;
};

/* Whether this build can write the format to that path, which is NULL for standard output. Sets what it must load. */
bool wisp_prepare_export(enum wisp_export_format format, const char *name, const char *path,
                         struct wisp_load_options *load, struct wisp_error *error);
/* A failed write shows on the stream, which is the caller's to close. */
bool wisp_write_export(const struct wisp_export *export, struct wisp_error *error);
