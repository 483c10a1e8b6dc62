/*
 * A folder that the user named to search for files: a copy of a target's root, a folder of symbols, or a build tree.
 * For one thread. Start with {.path = path}.
 */
#pragma once

#include <limits.h>

#include "base/interner.h"

enum {
    WISP_MAX_FOLDER_ENTRIES = 500000,
    WISP_MAX_FOLDER_DEPTH = 40
};

struct wisp_folder_file {
    const char *path, *name;
    bool is_link;
    /* For whoever searches, to look into each file only once. */
    bool was_read;
    uint32_t build_id_hash, layout_hash;
};

struct wisp_folder {
    const char *path; /* "" for this machine's own root */
    WISP_VECTOR(struct wisp_folder_file) files;
    struct wisp_interner paths;
    size_t entries_seen;
    bool is_listed, is_cut_short;
};

/* What `path` would lead to if the folder were the root: no link and no ".." leaves it. False if nothing is there. */
bool wisp_folder_resolve(const struct wisp_folder *folder, const char *path, char resolved[PATH_MAX]);
/* Fills in `files`, once, within the limits above. It follows no link to a folder. */
void wisp_folder_list(struct wisp_folder *folder);
void wisp_folder_free(struct wisp_folder *folder);
