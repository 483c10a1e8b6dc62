/*
 * Files that lie uncompressed in a ZIP archive, as the libraries do that Android maps straight from an APK. Their paths
 * are written "archive!/member". Compressed members and those that need ZIP64 are passed over.
 */
#pragma once

#include <limits.h>

#include "image/elf.h"

#define WISP_ZIP_SEPARATOR "!/"
#define WISP_APK_ENDING ".apk"

struct wisp_zip_member {
    char name[PATH_MAX];
    uint64_t offset, size; /* of its bytes in the archive */
};

/* Both return false if there is no such member, or if the file is no sound archive. */
bool wisp_zip_member_named(struct wisp_file *archive, const char *name, struct wisp_zip_member *member);
bool wisp_zip_member_at(struct wisp_file *archive, uint64_t offset, struct wisp_zip_member *member);
/* Copies a member into memory and parses it. Leaves nothing to close on failure. */
bool wisp_zip_open_elf(struct wisp_file *archive, const struct wisp_zip_member *member, struct wisp_elf *elf);
/* Makes an archive that is open on a descriptor stand for that member alone. */
void wisp_zip_narrow(struct wisp_file *archive, const struct wisp_zip_member *member);
/* Opens a plain path, or that of a member. */
bool wisp_zip_open_file(struct wisp_file *file, const char *path);
