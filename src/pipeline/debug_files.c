#include "pipeline/debug_files.h"

#include "base/system.h"

#define MAX_SHARED_LINK_SIZE (PATH_MAX + WISP_MAX_BUILD_ID_SIZE)

/* The account is only for people to read, so it may lose a text when memory runs out. */
static const char *keep(struct wisp_debug_files *files, const char *text)
{
    return text ? wisp_intern_text(&files->texts, text) : NULL;
}

static void refuse(void *context, const char *path, const char *reason, bool is_stale)
{
    struct wisp_debug_files *files = context;
    struct wisp_image_files *account = &files->account;
    char real[PATH_MAX];
    char other[PATH_MAX];
    for (size_t i = 0; i < account->refusal_count && realpath(path, real); i++)
        if (realpath(account->refusals[i].path, other) && strcmp(real, other) == 0)
            return;
    struct wisp_refusal refusal = {keep(files, path), keep(files, reason), is_stale};
    if (refusal.path && refusal.reason && account->refusal_count < WISP_MAX_REFUSALS)
        account->refusals[account->refusal_count++] = refusal;
}

/* dwz leaves the path and the build id of the file that it shares between several programs. */
static bool find_shared(struct wisp_debug_files *files, struct wisp_builds *builds, struct wisp_elf *elf,
                        const char *path, struct wisp_error *error)
{
    const struct wisp_elf_section *section = wisp_elf_section_named(elf, ".gnu_debugaltlink");
    if (!section)
        return !wisp_elf_section_named(elf, ".debug_sup") ||
               wisp_fail(error, "it was made by dwz --dwarf-5, whose supplementary file libdw cannot follow");
    WISP_SCOPED_MEMORY uint8_t *bytes =
        wisp_file_load(&elf->file, section->offset, section->size, MAX_SHARED_LINK_SIZE);
    struct wisp_cursor link = wisp_elf_cursor(elf, bytes, bytes ? (size_t)section->size : 0);
    const char *name = wisp_take_string(&link);
    struct wisp_wanted_file wanted = {.path = name, .for_lines = true, .may_download = true};
    wanted.build.id = wisp_take_bytes(&link, wisp_cursor_left(&link));

    char real[PATH_MAX];
    WISP_SCOPED_MEMORY char *beside = NULL;
    if (*name != '/' && realpath(path, real) &&
        asprintf(&beside, "%.*s%s", (int)(wisp_base_name(real) - real), real, name) >= 0)
        wanted.hint = beside;
    wisp_locate(builds->folders.items, builds->folders.count, &wanted, &files->shared);
    return wisp_located_with_lines(&files->shared, NULL) ||
           wisp_fail(error, "dwz has moved a part of its debug info to %.200s (%s), which was not found", name,
                     wisp_format_build(wanted.build).text);
}

static bool find_kernel_text(struct wisp_debug_files *files, struct wisp_elf *elf, struct wisp_error *error)
{
    struct wisp_symbols *symbols = wisp_symbols_load(elf, NULL);
    bool found = symbols && wisp_symbols_address_of(symbols, "_text", &files->kernel_text);
    /* As the recorder does, since old ARM kernels have _stext below _text. */
    uint64_t other = 0;
    if (found && wisp_symbols_address_of(symbols, "_stext", &other))
        files->kernel_text = WISP_MIN(files->kernel_text, other);
    wisp_symbols_free(symbols);
    return found || wisp_fail(error, "it has no symbol _text");
}

static void open_lines(struct wisp_debug_files *files, struct wisp_builds *builds, const struct wisp_image_entry *image)
{
    const char *path = NULL;
    struct wisp_elf *elf = wisp_located_with_lines(&files->own, &path);
    const char *shared_path = NULL;
    struct wisp_error error;
    if (!elf || !path)
        return;
    if (find_shared(files, builds, elf, path, &error) &&
        (image->kind != WISP_IMAGE_KERNEL || find_kernel_text(files, elf, &error)))
        files->lines = wisp_lines_open(elf, wisp_located_with_lines(&files->shared, &shared_path), &error);
    if (files->lines) {
        files->account.lines = keep(files, path);
        files->account.shared = keep(files, shared_path);
        if (wisp_elf_has_code(elf)) /* its symbols make for a better disassembly */
            files->account.code = files->account.lines;
        files->account.built_at = wisp_timespec_ns(elf->file.opened.st_mtim);
        return;
    }
    char trouble[PATH_MAX + WISP_FINDING_TEXT_SIZE];
    snprintf(trouble, sizeof(trouble), "%s: %s", path, error.finding.message);
    files->account.trouble = keep(files, trouble);
}

/* NULL if a file may have its lines. */
static const char *obstacle_of(const struct wisp_image_entry *image)
{
    if (image->kind == WISP_IMAGE_MODULE)
        return "the debug info of kernel modules is not read";
    if (image->kind != WISP_IMAGE_FILE && image->kind != WISP_IMAGE_KERNEL && image->kind != WISP_IMAGE_BARE_KERNEL)
        return "its code comes from no file";
    return image->build_id.size > 0 || image->code_checksum ? NULL : "the recording does not say which build ran";
}

static void seek(struct wisp_debug_files *files, struct wisp_builds *builds, const struct wisp_image_entry *image,
                 const char *vmlinux)
{
    files->account.trouble = obstacle_of(image);
    if (files->account.trouble)
        return;
    struct wisp_wanted_file wanted = wisp_wanted_file_of(image);
    wanted.for_lines = true;
    wanted.hint = image->kind == WISP_IMAGE_FILE ? NULL : vmlinux;
    wanted.observe = refuse;
    wanted.context = files;
    wisp_locate(builds->folders.items, builds->folders.count, &wanted, &files->own);
    files->account.code = keep(files, files->own.binary_path);
    open_lines(files, builds, image);
    if (!files->lines) {
        wisp_located_close(&files->own);
        wisp_located_close(&files->shared);
    }
}

struct wisp_debug_files *wisp_debug_files_get(struct wisp_builds *builds, const struct wisp_image_entry *image,
                                              const char *vmlinux)
{
    struct wisp_known_build *build = wisp_builds_entry(builds, image);
    if (!build || build->debug_files)
        return build ? build->debug_files : NULL;
    struct wisp_debug_files *files = malloc(sizeof(*files));
    if (!files)
        return NULL;
    *files = (struct wisp_debug_files){.own = WISP_NOTHING_LOCATED, .shared = WISP_NOTHING_LOCATED};
    build->debug_files = files;
    if (wisp_lines_are_supported()) /* lets the linker drop the search from a lean build */
        seek(files, builds, image, vmlinux);
    return files;
}

void wisp_debug_files_free(struct wisp_debug_files *files)
{
    if (!files)
        return;
    wisp_lines_free(files->lines);
    wisp_located_close(&files->own);
    wisp_located_close(&files->shared);
    wisp_interner_free(&files->texts);
    free(files);
}
