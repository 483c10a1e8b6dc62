#include "remote/pull.h"

#include <fcntl.h>

#include "image/build_cache.h"

#define LARGEST_IMAGE (1024 * WISP_MIB)
#define PARTIAL_SUFFIX ".XXXXXX"

static bool holds_build(const char *path, struct wisp_build build)
{
    struct wisp_elf elf;
    if (!wisp_elf_open(&elf, path))
        return false;
    bool is_it = wisp_elf_is_of_build(&elf, build);
    wisp_elf_close(&elf);
    return is_it;
}

static void make_folders_for(char *path)
{
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, S_IRWXU);
        *slash = '/';
    }
}

static bool fail_to_pull(const struct wisp_image_entry *image, const char *cause, struct wisp_error *error)
{
    wisp_finding_init(&error->finding, WISP_NO_SYMBOLS, "cannot bring %s into the cache of builds: %s", image->path,
                      cause);
    wisp_finding_set_consequence(&error->finding, "the names in its MiniDebugInfo are missing from reports");
    wisp_finding_set_fix(&error->finding, "copy it into a folder, and give that to --sysroot");
    return false;
}

/* An image that has nothing to add is not worth a word about a cache that cannot be written. */
static bool fail_if_wanted(struct wisp_remote *remote, const struct wisp_image_entry *image, struct wisp_error *error)
{
    const char *cause = strerror(errno);
    return wisp_remote_fetch(remote, image->path, 0, -1) || fail_to_pull(image, cause, error);
}

bool wisp_pull_image(struct wisp_remote *remote, const struct wisp_image_entry *image, uint64_t *size,
                     struct wisp_error *error)
{
    struct wisp_build build = {image->build_id, image->code_checksum};
    char path[PATH_MAX];
    char partial[PATH_MAX + sizeof(PARTIAL_SUFFIX)];
    *size = 0;
    if (image->kind != WISP_IMAGE_FILE || !wisp_build_cache_path(build, path) || holds_build(path, build))
        return true;
    snprintf(partial, sizeof(partial), "%s" PARTIAL_SUFFIX, path);
    make_folders_for(partial);
    WISP_SCOPED_FD fd = mkostemp(partial, O_CLOEXEC);
    if (fd < 0)
        return fail_if_wanted(remote, image, error);

    bool is_fetched = wisp_remote_fetch(remote, image->path, WISP_MIN(image->file_size, LARGEST_IMAGE), fd);
    const char *cause = is_fetched || errno == ESTALE ? "it has changed since it ran" : strerror(errno);
    off_t fetched = lseek(fd, 0, SEEK_CUR);
    if (is_fetched && holds_build(partial, build) && rename(partial, path) == 0) {
        *size = (uint64_t)fetched;
        return true;
    }
    unlink(partial);
    return (is_fetched && fetched == 0) || fail_to_pull(image, cause, error);
}
