/*
 * The workstation's files for the images of a recording. Each build is sought once, when it is first needed, and is
 * shared by all segments. For one thread.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "image/locate.h"
#include "recording/model.h"
#include "unwind/rules.h"

enum {
    WISP_MAX_SYSROOTS = 256
};

/* Where the user said to look. */
struct wisp_symbol_paths {
    const char *sysroots[WISP_MAX_SYSROOTS];
    size_t sysroot_count;
    const char *vmlinux;
};

struct wisp_known_build {
    struct wisp_located files;
    struct wisp_symbols *symbols;         /* NULL if the files know no name that the recorder did not */
    struct wisp_rules *rules;             /* made when they are first asked for */
    struct wisp_debug_files *debug_files; /* the same */
    bool is_sought;
};

struct wisp_builds {
    WISP_VECTOR(struct wisp_folder) folders;
    struct wisp_interner keys; /* a key's number is its build's place in `known`, plus one */
    WISP_VECTOR(struct wisp_known_build *) known;
    struct wisp_buffer key;
    struct wisp_findings findings; /* about files that were refused */
};

/* Fills in a zeroed struct. Fails if a path is no folder. Free it even then. */
bool wisp_builds_init(struct wisp_builds *builds, const struct wisp_symbol_paths *paths, struct wisp_error *error);
void wisp_builds_free(struct wisp_builds *builds);

/* Both return NULL when out of memory. The first seeks no files. */
struct wisp_known_build *wisp_builds_entry(struct wisp_builds *builds, const struct wisp_image_entry *image);
struct wisp_known_build *wisp_builds_get(struct wisp_builds *builds, const struct wisp_image_entry *image,
                                         bool for_unwinding);
/* NULL without the code, or an unwinder for it. */
struct wisp_rules *wisp_known_build_rules(struct wisp_known_build *build);
void wisp_known_build_close(struct wisp_known_build *build);
/* Adds the finding that `path`, which is of `its_build`, cannot stand for the image. */
void wisp_builds_refuse(struct wisp_builds *builds, const struct wisp_image_entry *image, const char *path,
                        const char *its_build);

struct wisp_wanted_file wisp_wanted_file_of(const struct wisp_image_entry *image);

static inline struct wisp_build wisp_build_of_image(const struct wisp_image_entry *image)
{
    return (struct wisp_build){image->build_id, image->code_checksum};
}
