#include "oprofile/report_images.h"

#include "base/text.h"
#include "pipeline/debug_files.h"

static void use_files(struct wisp_op_image *image, struct wisp_located *files)
{
    image->binary = wisp_elf_is_parsed(&files->binary) ? &files->binary : NULL;
    image->debug = wisp_elf_is_parsed(&files->debug) ? &files->debug : NULL;
}

/* The search starts from the file that was found, so that under a root this machine's own copy does not count. */
static void find_debug_file(struct wisp_op_data *data, struct wisp_op_image *image)
{
    struct wisp_located *files = &image->own_files;
    if (wisp_open_debug_file(&files->binary, image->file_path, &files->debug) || files->binary.build_id.size == 0 ||
        data->builds.folders.count == 0 || wisp_elf_section_of_type(&files->binary, SHT_SYMTAB))
        return;
    struct wisp_wanted_file wanted = {.path = image->file_path,
                                      .build.id = wisp_build_id_bytes(&files->binary.build_id)};
    struct wisp_located other = WISP_NOTHING_LOCATED;
    wisp_locate(data->builds.folders.items, data->builds.folders.count, &wanted, &other);
    struct wisp_elf *best = wisp_elf_is_parsed(&other.debug) ? &other.debug : &other.binary;
    files->debug = *best;
    *best = WISP_NO_ELF;
    wisp_located_close(&other);
}

static bool open_own_files(struct wisp_op_data *data, struct wisp_op_image *image, const char *path)
{
    if (!wisp_elf_open(&image->own_files.binary, path)) {
        image->own_files.binary = WISP_NO_ELF;
        return false;
    }
    image->file_path = wisp_op_keep(data->query, path);
    find_debug_file(data, image);
    use_files(image, &image->own_files);
    return true;
}

static void check_mtime(struct wisp_op_data *data, const struct wisp_op_image *image)
{
    if (image->mtime == 0) {
        if (image->has_header && !image->is_kernel)
            wisp_op_say("warning: could not check that the binary file %s has not been modified since the profile was "
                        "taken. Results may be inaccurate.",
                        image->file_path);
        return;
    }
    if (image->mtime == (uint64_t)image->binary->file.opened.st_mtime && !image->has_several_mtimes)
        return;
    wisp_op_say("warning: the last modified time of the binary file does not match that of the sample file for %s",
                image->file_path);
    if (!data->has_explained_mtime)
        wisp_op_say(
            "Either this is the wrong binary or the binary has been modified since the sample file was created.");
    data->has_explained_mtime = true;
}

static void find_stored_files(struct wisp_op_data *data, struct wisp_op_image *image)
{
    char path[PATH_MAX];
    if (image->stored.is_anonymous) {
        if (open_own_files(data, image, image->stored.jit_object))
            image->origin = image->stored.start;
    } else if (strcmp(image->path, WISP_STORED_KALLSYMS) == 0) {
        image->file_path = wisp_op_format(data->query, "%s%s", data->places.root, image->path);
    } else if (!wisp_stored_find(&data->places, image->path, image->mtime, path)) {
        if (strcmp(image->path, WISP_STORED_NO_VMLINUX) != 0 || wisp_op_data_is_legacy(data))
            wisp_op_say("warning: %s could not be found.", image->path);
    } else if (open_own_files(data, image, path)) {
        image->origin = wisp_stored_key_origin(image->binary, image->is_kernel);
    } else {
        wisp_op_say("warning: %s %s.", path,
                    access(path, R_OK) == 0 ? "is not in a usable binary format" : "could not be read");
    }
}

/* A recording has a kernel's names, and counts its offsets from _text. The vmlinux says where that lies. */
static void find_vmlinux(struct wisp_op_data *data, struct wisp_op_image *image)
{
    char path[PATH_MAX];
    if (!wisp_stored_find(&data->places, image->path, 0, path))
        return;
    struct wisp_debug_files *files =
        wisp_debug_files_get(&data->builds, &image->entry, wisp_op_keep(data->query, path));
    wisp_op_check(files != NULL);
    use_files(image, &files->own);
    image->file_path = files->own.binary_path;
    WISP_FOR_EACH (symbol, &image->symbols)
        symbol->address = files->kernel_text + symbol->start;
}

static void find_recorded_files(struct wisp_op_data *data, struct wisp_op_image *image)
{
    if (image->entry.kind != WISP_IMAGE_FILE)
        return;
    struct wisp_image_entry entry = image->entry;
    entry.file_size = 0; /* or the very file that was recorded would be passed over */
    struct wisp_known_build *build = wisp_builds_get(&data->builds, &entry, true);
    wisp_op_check(build != NULL);
    use_files(image, &build->files);
    if (image->binary)
        image->file_path = build->files.binary_path;
}

void wisp_op_image_find_files(struct wisp_op_data *data, struct wisp_op_image *image)
{
    if (image->has_files)
        return;
    image->has_files = true;
    if (!image->is_recorded)
        find_stored_files(data, image);
    else if (image->entry.kind != WISP_IMAGE_KERNEL)
        find_recorded_files(data, image);
    else if (strcmp(image->path, WISP_STORED_KALLSYMS) != 0)
        find_vmlinux(data, image);
}

static void read_stored_symbols(struct wisp_op_data *data, struct wisp_op_image *image)
{
    wisp_op_image_find_files(data, image);
    if (image->binary && !image->stored.is_anonymous)
        check_mtime(data, image);
    if (image->binary)
        wisp_op_read_elf_symbols(data->query, image);
    else if (image->file_path)
        wisp_op_read_kallsyms(data->query, image, image->file_path);
}

static void prepare_symbols(struct wisp_op_data *data, struct wisp_op_image *image)
{
    image->has_symbols = true;
    image->whole = (struct wisp_op_symbol){.name = image->name};
    if (!image->is_recorded) {
        read_stored_symbols(data, image);
        return;
    }
    WISP_SORT(&image->symbols, wisp_compare_keys);
    if (image->entry.kind == WISP_IMAGE_KERNEL)
        wisp_op_image_find_files(data, image); /* for its addresses */
}

struct wisp_op_symbol *wisp_op_image_symbol(struct wisp_op_data *data, struct wisp_op_image *image, uint64_t key)
{
    if (!image->has_symbols)
        prepare_symbols(data, image);
    uint64_t position = key + image->origin;
    size_t count = WISP_COUNT_UP_TO(&image->symbols, position);
    struct wisp_op_symbol *symbol = count ? &image->symbols.items[count - 1] : NULL;
    if (!symbol || position - symbol->start >= symbol->size)
        symbol = image->is_recorded || image->symbols.count == 0 ? &image->whole : NULL;
    if (symbol && !symbol->shown)
        wisp_op_name_symbol(data->query, symbol);
    return symbol;
}

uint64_t wisp_op_image_address(const struct wisp_op_image *image, const struct wisp_op_symbol *symbol, uint64_t key)
{
    if (symbol == &image->whole)
        return image->is_recorded ? wisp_image_entry_address(&image->entry, key) : key;
    return symbol->address + (key + image->origin - symbol->start);
}

/* Where the build is known, the search for debug info is that of wisprof's own reports. */
static void open_lines(struct wisp_op_data *data, struct wisp_op_image *image)
{
    image->has_lines = true;
    wisp_op_image_find_files(data, image);
    if (!image->is_recorded && image->binary) {
        struct wisp_elf *elf = wisp_located_with_lines(&image->own_files, NULL);
        struct wisp_error error;
        if (elf && !wisp_elf_section_named(elf, ".gnu_debugaltlink"))
            image->lines = image->own_lines = wisp_lines_open(elf, NULL, &error);
        image->entry.path = image->path;
        if (!image->lines)
            wisp_stored_describe(image->binary, &image->entry);
    }
    if (image->lines || !image->entry.path)
        return;
    const struct wisp_debug_files *files = wisp_debug_files_get(&data->builds, &image->entry, NULL);
    wisp_op_check(files != NULL);
    image->lines = files->lines;
    if (!image->lines && files->account.trouble)
        wisp_op_say("warning: no lines for %s: %s", image->name, files->account.trouble);
}

struct wisp_op_location wisp_op_image_locate(struct wisp_op_data *data, struct wisp_op_image *image, uint64_t address)
{
    if (!image->has_lines)
        open_lines(data, image);
    struct wisp_inline_chain chain = {0};
    if (image->lines)
        wisp_op_check(wisp_lines_find(image->lines, address, &chain));
    const struct wisp_source_place *place = chain.count ? &chain.places[chain.count - 1] : NULL;
    if (!place || !place->file)
        return (struct wisp_op_location){0};
    return (struct wisp_op_location){wisp_op_keep(data->query, place->file), place->line};
}

const char *wisp_op_found_name(const struct wisp_op_data *data, const char *name)
{
    uint32_t number = wisp_map_get(&data->stored_images, (uintptr_t)name, 0);
    const struct wisp_op_image *image = number ? data->images.items[number - 1] : NULL;
    return image && image->file_path && !image->stored.is_anonymous ? image->file_path : name;
}

void wisp_op_image_close(struct wisp_op_image *image)
{
    if (image->own_lines)
        wisp_lines_free(image->own_lines);
    wisp_located_close(&image->own_files);
    WISP_FREE_VECTOR(&image->symbols);
}
