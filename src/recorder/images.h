/*
 * The images that live processes have mapped, each opened once and shared.
 *
 * The recorder's thread owns an image until it is prepared. From then on its description and files no longer change,
 * and the writer's thread may read them too; that thread frees it, once it has been retired.
 */
#pragma once

#include "image/mapped.h"
#include "image/symbols.h"
#include "recorder/foreign.h"
#include "recording/raw.h"
#include "unwind/rules.h"

struct wisp_live_image {
    enum wisp_image_kind kind;
    char *path;
    uint32_t pid; /* of an anonymous image */
    struct wisp_elf elf, debug;
    enum wisp_mapped_result trouble;    /* why there is no file */
    struct wisp_foreign_image *foreign; /* NULL in a live run */

    /* The recorder's. */
    struct wisp_rules *rules;
    struct wisp_file_identity identity;
    uint32_t place; /* in the list, plus one; 0 once a newer file has its identity */
    uint32_t references;
    uint64_t cut_stacks;
    bool sought, prepared, is_generated;

    /* The writer's. */
    struct wisp_symbols *symbols;
    struct wisp_generated *generated; /* of an anonymous image */
    uint32_t id, id_segment;
    uint32_t code_checksum;
    bool reported;
};

/* Set `retire` and its context, and zero the rest. */
struct wisp_images {
    void (*retire)(void *context, struct wisp_live_image *image);
    void *context;
    WISP_VECTOR(struct wisp_live_image *) listed;
    struct wisp_map by_identity;
    WISP_VECTOR(struct wisp_live_image *) idle; /* mapped nowhere, but likely to be again; oldest first */
};

/*
 * Each returns a new reference, or NULL when out of memory. `mapped->path` is as the kernel gives it.
 * `offset` is that of the mapping in its file, and becomes that in the image, which may be a part of the file.
 */
struct wisp_live_image *wisp_images_get(struct wisp_images *images, const struct wisp_mapped_file *mapped, bool lazily,
                                        uint64_t *offset);
struct wisp_live_image *wisp_image_new(enum wisp_image_kind kind, const char *path, uint32_t pid);
void wisp_images_release(struct wisp_images *images, struct wisp_live_image *image);
/* Retires the idle ones. All others must have been released. */
void wisp_images_destroy(struct wisp_images *images);

/* Whether a mapping of this name is backed by no image at all. */
bool wisp_is_anonymous_path(const char *path);
/* Reads the image's headers, at the first hit. `mapped` says where it is mapped now. */
void wisp_image_prepare(struct wisp_live_image *image, const struct wisp_mapped_file *mapped);
void wisp_image_free(struct wisp_live_image *image);
