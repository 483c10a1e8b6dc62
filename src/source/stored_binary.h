/*
 * The binaries behind OProfile's sample files. A session knows them only by path and time of change, and each of its
 * keys is a distance from some place in the file.
 */
#pragma once

#include "image/elf.h"
#include "image/folder.h"
#include "recording/model.h"

#define WISP_STORED_NO_VMLINUX "/no-vmlinux"
#define WISP_STORED_KALLSYMS "/proc/kallsyms"

/* Where to look. Folders are listed when they are first needed. */
struct wisp_stored_places {
    const char *root; /* put before every path; "" for none */
    struct wisp_folder *folders;
    size_t folder_count;
};

/*
 * Tries the path under the root, then its base name anywhere in the folders. A module is NAME.ko.
 * Among several, one with the recorded `mtime` wins, and otherwise the one whose path ends most like the recorded one.
 */
bool wisp_stored_find(const struct wisp_stored_places *places, const char *name, uint64_t mtime, char found[PATH_MAX]);
/* The file offset that key 0 stands for: in a kernel or a module, that of .text. */
uint64_t wisp_stored_key_origin(const struct wisp_elf *elf, bool is_kernel);
/* Fills in what a recording would have said of the file. */
void wisp_stored_describe(struct wisp_elf *elf, struct wisp_image_entry *entry);
