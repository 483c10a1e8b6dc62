/*
 * The machine that a file was recorded on, as the recorder needs it: the image behind each mapping and kernel address,
 * and the names in it. A file here stands for an image only as docs/import.md says.
 */
#pragma once

#include "base/finding.h"
#include "image/folder.h"
#include "image/kernel.h"
#include "image/perf_map.h"
#include "import/catalog.h"
#include "recorder/images.h"

enum {
    WISP_MACHINE_TEXT_SIZE = 128
};

/* Where the user said to look. */
struct wisp_places {
    struct wisp_folder *folders;
    size_t folder_count;
    const char *vmlinux; /* may be NULL */
};

struct wisp_machine_image {
    struct wisp_foreign_image foreign; /* first, so that `image->foreign` leads here */
    struct wisp_live_image *image;
    struct wisp_foreign_machine *machine;
    const struct wisp_listed_file *listed;
    struct wisp_build_id build_id;
    struct wisp_file_identity identity;
    bool is_low;   /* mapped below 4 GiB */
    uint64_t bias; /* turns an offset into the address of a listed symbol, or of the kernel */
    struct wisp_perf_map *perf_map;
    struct wisp_elf kernel_file; /* a vmlinux or a module */
    struct wisp_symbols *kernel_symbols;
    uint64_t kernel_file_bias;
};

struct wisp_kernel_region {
    uint64_t start, size;
    struct wisp_machine_image *image;
};

/* Set `places`, and zero the rest. */
struct wisp_foreign_machine {
    const struct wisp_places *places;
    char host[WISP_MACHINE_TEXT_SIZE], release[WISP_MACHINE_TEXT_SIZE], arch[WISP_MACHINE_TEXT_SIZE]; /* may be empty */
    uint64_t recorded_at; /* by the wall clock, the end; 0 if unknown */
    unsigned files_tried;
    bool shares_a_file; /* with this machine, by path, device and inode */
    struct wisp_catalog catalog;
    WISP_VECTOR(struct wisp_machine_image *) images;
    struct wisp_map image_numbers;
    struct wisp_findings findings;
    bool out_of_memory;

    char kernel_mark[WISP_MACHINE_TEXT_SIZE]; /* the symbol whose address the file gives */
    uint64_t kernel_mark_address;             /* 0 if it was hidden */
    struct wisp_machine_image *kernel;        /* from its first frame on */
    WISP_VECTOR(struct wisp_kernel_region) modules;
    struct wisp_kernel *kallsyms;
    uint64_t kallsyms_shift; /* from the recording's addresses to its own */
    char kallsyms_folder[PATH_MAX];
};

struct wisp_foreign wisp_machine_foreign(struct wisp_foreign_machine *machine);
/* Only after the recorder's finish. */
void wisp_machine_free(struct wisp_foreign_machine *machine);
/* Tells from a mapping whether a file that does not name its host was recorded here. */
void wisp_machine_compare_file(struct wisp_foreign_machine *machine, const struct wisp_raw_map *map);

/* Whether a path in the kernel's address space is that of a module. */
bool wisp_names_module(const char *path);
void wisp_machine_map_kernel(struct wisp_foreign_machine *machine, const struct wisp_raw_map *map);
/* Code that the kernel generated, such as a BPF program. */
void wisp_machine_add_kernel_symbol(struct wisp_foreign_machine *machine, uint64_t start, uint64_t size,
                                    const char *name);

/* The rest is for the machine_*.c files. */

static inline struct wisp_machine_image *wisp_machine_image_of(const struct wisp_live_image *image)
{
    return (struct wisp_machine_image *)image->foreign;
}

/* NULL when out of memory. */
struct wisp_machine_image *wisp_machine_add_image(struct wisp_foreign_machine *machine, enum wisp_image_kind kind,
                                                  const char *path, const struct wisp_listed_file *listed);
/* Fills in the entry's build id and architecture. */
void wisp_machine_describe(struct wisp_machine_image *own);
bool wisp_machine_is_this_one(const struct wisp_foreign_machine *machine);
/* The path of a file that perf keeps for a build. False if there can be none. */
bool wisp_perf_cache_path(const struct wisp_build_id *id, const char *name, char path[PATH_MAX]);
/* Opens the image's ELF file and debug file, if they can be had. */
void wisp_machine_open_files(struct wisp_machine_image *own);
/* For a mapping of an APK itself: the path of the library at `*offset`, which becomes an offset in that. */
bool wisp_machine_find_in_archive(struct wisp_foreign_machine *machine, const struct wisp_raw_map *map,
                                  char path[PATH_MAX], uint64_t *offset);
void wisp_machine_place_kernel_frames(void *context, struct wisp_frames *frames);
