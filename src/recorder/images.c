#include "recorder/images.h"

#include "base/text.h"
#include "image/locate.h"
#include "image/zip.h"
#include "recorder/memory_image.h"

#define DELETED_SUFFIX " (deleted)"
#define MAX_IDLE_IMAGES (sizeof(void *) == 4 ? 12 : 48)
/* No device has this number, so such identities can stand for names. */
#define NAMED_MAJOR 0xfff

bool wisp_is_anonymous_path(const char *path)
{
    static const char *const prefixes[] = {"//anon",    "[heap",       "[stack", "[anon",
                                           "/dev/zero", "/dev/ashmem", "/SYSV",  "/anon_hugepage"};
    for (size_t i = 0; i < WISP_COUNT_OF(prefixes); i++)
        if (wisp_starts_with(path, prefixes[i]))
            return true;
    return path[0] == '\0';
}

struct wisp_live_image *wisp_image_new(enum wisp_image_kind kind, const char *path, uint32_t pid)
{
    struct wisp_live_image *image = calloc(1, sizeof(*image));
    char *own_path = strndup(path, strlen(path) - (wisp_ends_with(path, DELETED_SUFFIX) ? strlen(DELETED_SUFFIX) : 0));
    if (!image || !own_path) {
        free(image);
        free(own_path);
        return NULL;
    }
    image->kind = kind;
    image->path = own_path;
    image->pid = pid;
    image->elf = image->debug = WISP_NO_ELF;
    image->references = 1;
    return image;
}

void wisp_image_free(struct wisp_live_image *image)
{
    if (!image)
        return;
    wisp_rules_free(image->rules);
    wisp_symbols_free(image->symbols);
    wisp_elf_close(&image->elf);
    wisp_elf_close(&image->debug);
    free(image->path);
    free(image);
}

static uint32_t device_of(const struct wisp_file_identity *identity)
{
    return identity->major << 20 ^ identity->minor;
}

static struct wisp_live_image *find(const struct wisp_images *images, const struct wisp_file_identity *identity)
{
    uint32_t place = wisp_map_get(&images->by_identity, identity->inode, device_of(identity));
    return place ? images->listed.items[place - 1] : NULL;
}

static void list(struct wisp_images *images, struct wisp_live_image *image)
{
    /* Without memory it is merely not shared. */
    uint32_t place = (uint32_t)images->listed.count + 1;
    if (WISP_RESERVE(&images->listed, place) &&
        wisp_map_put(&images->by_identity, image->identity.inode, device_of(&image->identity), place)) {
        images->listed.items[images->listed.count++] = image;
        image->place = place;
    }
}

static void unlist(struct wisp_images *images, struct wisp_live_image *image)
{
    if (!image->place)
        return;
    struct wisp_live_image *last = images->listed.items[--images->listed.count];
    last->place = image->place;
    images->listed.items[last->place - 1] = last;
    wisp_map_probe(&images->by_identity, last->identity.inode, device_of(&last->identity))->value = last->place;
    wisp_map_remove(&images->by_identity, image->identity.inode, device_of(&image->identity));
    image->place = 0;
}

static void take_from_idle(struct wisp_images *images, const struct wisp_live_image *image)
{
    size_t kept = 0;
    WISP_FOR_EACH (idle, &images->idle)
        if (*idle != image)
            images->idle.items[kept++] = *idle;
    images->idle.count = kept;
}

static void retire(struct wisp_images *images, struct wisp_live_image *image)
{
    take_from_idle(images, image);
    unlist(images, image);
    images->retire(images->context, image);
}

static void seek_file(struct wisp_live_image *image, const struct wisp_mapped_file *mapped)
{
    if (image->sought || image->kind != WISP_IMAGE_FILE)
        return;
    struct wisp_mapped_file wanted = *mapped;
    wanted.path = image->path;
    image->trouble = wisp_open_mapped_file(&wanted, &image->elf.file);
    image->sought = true;
}

/* An open descriptor keeps the inode's number from being given to another file, but not the file from changing. */
static bool is_still_good(struct wisp_live_image *image, const struct wisp_mapped_file *mapped)
{
    struct wisp_file *file = &image->elf.file;
    if (image->kind != WISP_IMAGE_FILE || !image->sought)
        return true;
    if (!wisp_file_is_open(file) || wisp_file_has_changed(file))
        return false;
    if (mapped->identity.inode != 0)
        return true;
    /* An old kernel gives only the path. */
    struct wisp_file now = WISP_NO_FILE;
    bool same = wisp_open_mapped_file(mapped, &now) == WISP_MAPPED_OPEN && now.opened.st_ino == file->opened.st_ino &&
                now.opened.st_dev == file->opened.st_dev;
    wisp_file_close(&now);
    return same;
}

static struct wisp_file_identity identity_of(const struct wisp_mapped_file *mapped)
{
    if (mapped->identity.inode != 0)
        return mapped->identity;
    size_t length = strlen(mapped->path);
    uint64_t name = (uint64_t)wisp_crc32(0, mapped->path, length) << 32 | wisp_hash_bytes(mapped->path, length);
    /* 32-bit and 64-bit processes get different vDSOs. */
    bool is_high_builtin = mapped->path[0] == '[' && mapped->start > UINT32_MAX;
    return (struct wisp_file_identity){.major = NAMED_MAJOR, .minor = is_high_builtin, .inode = name};
}

/* The image that is listed for `identity` if it is still good, else a new one, named `path`. */
static struct wisp_live_image *share(struct wisp_images *images, const struct wisp_mapped_file *mapped,
                                     struct wisp_file_identity identity, const char *path)
{
    struct wisp_live_image *image = find(images, &identity);
    if (image && is_still_good(image, mapped)) {
        if (image->references++ == 0)
            take_from_idle(images, image);
        return image;
    }
    if (image && image->references == 0)
        retire(images, image);
    else if (image)
        unlist(images, image);
    image = wisp_image_new(path[0] == '[' ? WISP_IMAGE_BUILTIN : WISP_IMAGE_FILE, path, 0);
    if (image) {
        image->identity = identity;
        list(images, image);
    }
    return image;
}

static bool find_library(struct wisp_file *archive, uint64_t offset, struct wisp_zip_member *member)
{
    char magic[SELFMAG];
    return wisp_zip_member_at(archive, offset, member) &&
           wisp_file_read(archive, member->offset, magic, sizeof(magic)) && memcmp(magic, ELFMAG, SELFMAG) == 0;
}

/* Android maps libraries straight from an APK. NULL if this is no such mapping. */
static struct wisp_live_image *get_from_archive(struct wisp_images *images, const struct wisp_mapped_file *mapped,
                                                uint64_t *offset)
{
    struct wisp_file archive = WISP_NO_FILE;
    struct wisp_zip_member member;
    struct wisp_live_image *image = NULL;
    char path[PATH_MAX];
    if (wisp_open_mapped_file(mapped, &archive) == WISP_MAPPED_OPEN && find_library(&archive, *offset, &member) &&
        snprintf(path, sizeof(path), "%s" WISP_ZIP_SEPARATOR "%s", mapped->path, member.name) < PATH_MAX) {
        struct wisp_file_identity identity = identity_of(mapped);
        identity.inode ^= (member.offset + 1) << 32; /* such offsets have 32 bits */
        image = share(images, mapped, identity, path);
    }
    if (image)
        *offset -= member.offset;
    if (image && !image->sought) {
        wisp_zip_narrow(&archive, &member);
        image->elf.file = archive;
        image->sought = true;
    } else {
        wisp_file_close(&archive);
    }
    return image;
}

struct wisp_live_image *wisp_images_get(struct wisp_images *images, const struct wisp_mapped_file *mapped, bool lazily,
                                        uint64_t *offset)
{
    struct wisp_live_image *image =
        wisp_ends_with(mapped->path, WISP_APK_ENDING) ? get_from_archive(images, mapped, offset) : NULL;
    if (!image)
        image = share(images, mapped, identity_of(mapped), mapped->path);
    /* A file that was just mapped may be gone in a moment, and its process with it. */
    if (image && !lazily)
        seek_file(image, mapped);
    return image;
}

void wisp_images_release(struct wisp_images *images, struct wisp_live_image *image)
{
    if (--image->references > 0)
        return;
    bool may_return = image->place && (image->elf.file.fd >= 0 || (image->kind == WISP_IMAGE_BUILTIN && image->rules));
    if (!may_return || !WISP_PUSH(&images->idle, image))
        retire(images, image);
    else if (images->idle.count > MAX_IDLE_IMAGES)
        retire(images, images->idle.items[0]);
}

void wisp_images_destroy(struct wisp_images *images)
{
    while (images->idle.count > 0)
        retire(images, images->idle.items[0]);
    WISP_FREE_VECTOR(&images->idle);
    WISP_FREE_VECTOR(&images->listed);
    wisp_map_free(&images->by_identity);
}

void wisp_image_prepare(struct wisp_live_image *image, const struct wisp_mapped_file *mapped)
{
    image->prepared = true;
    seek_file(image, mapped);
    if (image->kind == WISP_IMAGE_BUILTIN)
        wisp_copy_builtin_image(image->path, mapped, &image->elf);
    else if (image->kind == WISP_IMAGE_FILE && image->trouble != WISP_MAPPED_OPEN &&
             image->trouble != WISP_MAPPED_OVERWRITTEN)
        wisp_copy_mapped_image(mapped, &image->elf);

    if (wisp_file_is_open(&image->elf.file) && wisp_elf_parse(&image->elf)) {
        bool has_debug_file = wisp_open_debug_file(&image->elf, image->path, &image->debug);
        image->rules = wisp_rules_new(&image->elf, has_debug_file ? &image->debug : NULL);
        return;
    }
    /* JIT compilers keep their code in anonymous memory, or in files of their own making. */
    bool is_plain_file =
        image->kind == WISP_IMAGE_FILE && image->trouble == WISP_MAPPED_OPEN && !image->elf.file.changed;
    image->is_generated =
        image->kind == WISP_IMAGE_ANONYMOUS || is_plain_file || wisp_names_generated_code(image->path);
}
