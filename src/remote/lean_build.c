#include "remote/lean_build.h"

#include <limits.h>
#include <string.h>

#include "base/text.h"

#define FOLDER_VARIABLE "WISPROF_LEAN_DIR"
#define LARGEST_BUILD (64 * WISP_MIB)
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789_-"

static const struct {
    const char *machine, *target;
} targets[] = {
    {"x86_64", "x86_64"},  {"aarch64", "arm64"},   {"arm64-v8a", "arm64"},   {"armv8l", "arm64"},
    {"armv7l", "armv7"},   {"armv6l", "armv5"},    {"armeabi-v7a", "armv7"}, {"armeabi", "armv5"},
    {"armv5tel", "armv5"}, {"armv5tejl", "armv5"},
};

/* Beside the program's own folder: in the build tree, and where it is installed. */
static const char *const own_folders[] = {"target", "lib/wisprof"};

static const char *target_of(const char *name, bool has_vfp)
{
    for (size_t i = 0; i < WISP_COUNT_OF(targets); i++)
        if (strcmp(name, targets[i].machine) == 0)
            return strcmp(targets[i].target, "armv7") == 0 && !has_vfp ? "armv5" : targets[i].target;
    return NULL;
}

static bool load(struct wisp_lean_build *build, const char *folder, const char *target)
{
    struct wisp_file file = WISP_NO_FILE;
    if (snprintf(build->path, sizeof(build->path), "%s/%s/wisprof", folder, target) < (int)sizeof(build->path) &&
        wisp_file_open(&file, build->path))
        build->bytes = wisp_file_load(&file, 0, file.size, LARGEST_BUILD);
    build->size = (size_t)file.size;
    wisp_file_close(&file);
    return build->bytes != NULL;
}

/* A program that was copied into /tmp/bin must not send what anyone can put in /tmp/target. */
static bool is_trusted(const char *folder, const struct stat *program)
{
    struct stat status;
    return stat(folder, &status) == 0 &&
           (status.st_uid == 0 || status.st_uid == geteuid() || status.st_uid == program->st_uid);
}

static bool load_from_own_folders(struct wisp_lean_build *build, const char *target)
{
    struct stat status;
    WISP_SCOPED_MEMORY char *program = realpath("/proc/self/exe", NULL);
    if (!program || stat(program, &status) != 0)
        return false;
    for (size_t i = 0; i < WISP_COUNT_OF(own_folders); i++) {
        char folder[PATH_MAX];
        snprintf(folder, sizeof(folder), "%.*s../%s", (int)(wisp_base_name(program) - program), program,
                 own_folders[i]);
        if (is_trusted(folder, &status) && load(build, folder, target))
            return true;
    }
    return false;
}

bool wisp_load_lean_build(struct wisp_lean_build *build, const char *machine, struct wisp_error *error)
{
    char name[NAME_MAX];
    wisp_copy_trimmed(name, sizeof(name), machine, strspn(machine, NAME_CHARACTERS));
    if (!*name)
        return wisp_fail(error, "cannot tell the target's architecture: neither uname nor getprop names it");

    const char *known = target_of(name, wisp_ends_with(machine, " " WISP_VFP_FEATURE));
    const char *target = known ? known : name;
    const char *folder = getenv(FOLDER_VARIABLE);
    bool is_chosen = folder && *folder;
    if (is_chosen ? load(build, folder, target) : load_from_own_folders(build, target))
        return true;
    if (!known)
        return wisp_fail(error,
                         "there is no lean build for the target's architecture, %s; build one with -DWISPROF_LEAN=ON "
                         "and a static link, and put it in $" FOLDER_VARIABLE "/%s/wisprof",
                         name, name);
    if (is_chosen)
        return wisp_fail(error, "cannot read %s, the lean build that the target needs; make it with: ./dev cross %s",
                         build->path, target);
    return wisp_fail(error,
                     "the target needs the lean build %s; make it with `./dev cross %s` before installing, or "
                     "set " FOLDER_VARIABLE " to a folder with %s/wisprof",
                     target, target, target);
}
