#include "pipeline/builds.h"

#include <dirent.h>

#include "base/system.h"
#include "image/mini_debug.h"
#include "pipeline/debug_files.h"

#define MAX_BUILTIN_SIZE (256 * WISP_KIB)
/* The longest part of a path that a finding shows, so that the build ids always fit. */
#define SHOWN_PATH_LENGTH 140

bool wisp_builds_init(struct wisp_builds *builds, const struct wisp_symbol_paths *paths, struct wisp_error *error)
{
    for (size_t i = 0; i < paths->sysroot_count; i++) {
        const char *path = paths->sysroots[i];
        DIR *stream = opendir(path);
        if (!stream && errno == ENOTDIR)
            return wisp_fail(error, "--sysroot needs a folder, and %s is none; name the folder that holds it", path);
        if (!stream)
            return wisp_fail_errno(error, "cannot search --sysroot %s", path);
        closedir(stream);
        if (!WISP_PUSH(&builds->folders, (struct wisp_folder){.path = path}))
            return wisp_fail_memory(error);
    }
    wisp_allow_many_files(); /* each build keeps up to two open, and a recording of a whole system has hundreds */
    return true;
}

static struct wisp_elf *if_parsed(struct wisp_elf *elf)
{
    return wisp_elf_is_parsed(elf) ? elf : NULL;
}

struct wisp_rules *wisp_known_build_rules(struct wisp_known_build *build)
{
    if (!build->rules && wisp_elf_is_parsed(&build->files.binary) && wisp_elf_has_code(&build->files.binary))
        build->rules = wisp_rules_new(&build->files.binary, if_parsed(&build->files.debug));
    return build->rules;
}

void wisp_known_build_close(struct wisp_known_build *build)
{
    if (wisp_lines_are_supported())
        wisp_debug_files_free(build->debug_files);
    wisp_rules_free(build->rules);
    wisp_symbols_free(build->symbols);
    wisp_located_close(&build->files);
}

void wisp_builds_free(struct wisp_builds *builds)
{
    WISP_FOR_EACH (build, &builds->known) {
        wisp_known_build_close(*build);
        free(*build);
    }
    WISP_FOR_EACH (folder, &builds->folders)
        wisp_folder_free(folder);
    WISP_FREE_VECTOR(&builds->folders);
    WISP_FREE_VECTOR(&builds->known);
    wisp_interner_free(&builds->keys);
    wisp_buffer_free(&builds->key);
}

void wisp_builds_refuse(struct wisp_builds *builds, const struct wisp_image_entry *image, const char *path,
                        const char *its_build)
{
    size_t hidden = strlen(path) > SHOWN_PATH_LENGTH ? strlen(path) - SHOWN_PATH_LENGTH : 0;
    const char *name = image->kind == WISP_IMAGE_FILE ? wisp_base_name(image->path) : "kernel";
    struct wisp_finding finding;
    wisp_finding_init(&finding, WISP_STALE_BINARY, "%s%s (%s) is of another build than the %.64s that ran (%s)",
                      hidden ? "..." : "", path + hidden, its_build, name,
                      wisp_format_build(wisp_build_of_image(image)).text);
    wisp_finding_set_consequence(&finding, "it is not used, since its names would be wrong");
    wisp_finding_set_fix(&finding, "supply the file of the build that ran, or install this build and record again");
    wisp_finding_set_subject(&finding, path);
    wisp_findings_add(&builds->findings, &finding);
}

static void report_cut_searches(struct wisp_builds *builds)
{
    WISP_FOR_EACH (folder, &builds->folders) {
        if (!folder->is_cut_short)
            continue;
        struct wisp_finding finding;
        wisp_finding_init(&finding, WISP_NO_SYMBOLS, "only the first %s files under %s were searched",
                          wisp_format_count(folder->files.count).text, folder->path);
        wisp_finding_set_consequence(&finding, "files with symbols may have been missed");
        wisp_finding_set_fix(&finding, "give --sysroot a smaller folder; it can be repeated");
        wisp_finding_set_subject(&finding, folder->path);
        wisp_findings_add(&builds->findings, &finding);
    }
}

struct wisp_wanted_file wisp_wanted_file_of(const struct wisp_image_entry *image)
{
    return (struct wisp_wanted_file){
        .path = image->kind == WISP_IMAGE_FILE ? image->path : "/boot/vmlinux",
        .build = wisp_build_of_image(image),
        .code_address = image->ranges[0].address,
        .code_size = image->ranges[0].size,
        .file_size = image->file_size,
        .may_download = image->kind == WISP_IMAGE_FILE, /* a kernel's file is too big to fetch unasked */
    };
}

static void locate(struct wisp_builds *builds, const struct wisp_image_entry *image, bool for_unwinding,
                   struct wisp_located *files)
{
    struct wisp_wanted_file wanted = wisp_wanted_file_of(image);
    wanted.for_unwinding = for_unwinding;
    wisp_locate(builds->folders.items, builds->folders.count, &wanted, files);
    if (files->refused_path)
        wisp_builds_refuse(builds, image, files->refused_path, files->refused_build.text);
    report_cut_searches(builds);
}

/* The recording holds it, without the zeros at its end. */
static void restore_builtin(const struct wisp_image_entry *image, struct wisp_located *files)
{
    *files = WISP_NOTHING_LOCATED;
    uint64_t size = WISP_MAX(image->file_size, image->contents.size);
    uint8_t *bytes = image->contents.size > 0 && size <= MAX_BUILTIN_SIZE ? calloc((size_t)size, 1) : NULL;
    if (!bytes)
        return;
    memcpy(bytes, image->contents.data, image->contents.size);
    wisp_file_from_memory(&files->binary.file, bytes, (size_t)size);
    wisp_elf_parse(&files->binary);
}

static bool load(struct wisp_builds *builds, const struct wisp_image_entry *image, bool for_unwinding,
                 struct wisp_known_build *build)
{
    if (image->kind == WISP_IMAGE_BUILTIN)
        restore_builtin(image, &build->files);
    else
        locate(builds, image, for_unwinding, &build->files);
    struct wisp_elf *binary = if_parsed(&build->files.binary);
    struct wisp_elf *debug = if_parsed(&build->files.debug);
    /* The recorder has given the exported names of its own file, but not for the frames that a new walk finds. */
    bool wants_exported =
        image->kind != WISP_IMAGE_BARE_KERNEL && (for_unwinding || build->files.binary.file.size != image->file_size);
    if (!debug &&
        !(binary && (wants_exported || wisp_has_mini_debug(binary) || wisp_elf_section_of_type(binary, SHT_SYMTAB))))
        return true;
    build->symbols = wisp_symbols_load(binary, debug);
    return build->symbols != NULL;
}

struct wisp_known_build *wisp_builds_entry(struct wisp_builds *builds, const struct wisp_image_entry *image)
{
    struct wisp_buffer *key = &builds->key;
    key->size = 0;
    wisp_put_varint(key, image->kind);
    wisp_put_varint(key, image->code_checksum);
    wisp_put_blob(key, image->build_id.data, image->build_id.size);
    wisp_put_bytes(key, image->path, strlen(image->path));
    uint32_t number = key->failed ? 0 : wisp_interner_find(&builds->keys, key->data, key->size);
    if (number)
        return builds->known.items[number - 1];

    struct wisp_known_build *build = calloc(1, sizeof(*build));
    if (!build || key->failed || !WISP_RESERVE(&builds->known, builds->known.count + 1) ||
        !wisp_intern(&builds->keys, key->data, key->size)) {
        free(build);
        return NULL;
    }
    builds->known.items[builds->known.count++] = build;
    build->files = WISP_NOTHING_LOCATED;
    return build;
}

struct wisp_known_build *wisp_builds_get(struct wisp_builds *builds, const struct wisp_image_entry *image,
                                         bool for_unwinding)
{
    struct wisp_known_build *build = wisp_builds_entry(builds, image);
    if (!build || build->is_sought)
        return build;
    build->is_sought = true;
    return load(builds, image, for_unwinding, build) ? build : NULL;
}
