#include "source/stored_binary.h"

#include "base/text.h"

static bool is_file(const char *path, struct stat *status)
{
    return stat(path, status) == 0 && S_ISREG(status->st_mode);
}

/* The kernel writes the dashes and commas of a module's name as underscores. */
static bool is_module_named(const char *file_name, const char *module)
{
    for (; *module; module++, file_name++)
        if (*file_name != *module && !(*module == '_' && (*file_name == '-' || *file_name == ',')))
            return false;
    return strcmp(file_name, ".ko") == 0;
}

static size_t common_end(const char *left, const char *right)
{
    size_t length = 0;
    for (size_t a = strlen(left), b = strlen(right); a > 0 && b > 0 && left[--a] == right[--b];)
        length++;
    return length;
}

/* Higher is better; 0 if the file cannot be the one. */
static size_t rank(const struct wisp_folder_file *file, const char *name, uint64_t mtime)
{
    const char *base = wisp_base_name(name);
    struct stat status;
    if ((strcmp(file->name, base) != 0 && !is_module_named(file->name, base)) || !is_file(file->path, &status))
        return 0;
    return 1 + common_end(file->path, name) + ((uint64_t)status.st_mtime == mtime ? PATH_MAX : 0);
}

static bool is_under(const char *root, const char *name, char found[PATH_MAX])
{
    struct stat status;
    if (*root)
        return wisp_folder_resolve(&(struct wisp_folder){.path = root}, name, found) && is_file(found, &status);
    wisp_copy_text(found, PATH_MAX, name);
    return is_file(found, &status);
}

static bool has_mtime(const char *path, uint64_t mtime)
{
    struct stat status;
    return is_file(path, &status) && (uint64_t)status.st_mtime == mtime;
}

bool wisp_stored_find(const struct wisp_stored_places *places, const char *name, uint64_t mtime, char found[PATH_MAX])
{
    bool is_in_place = is_under(places->root, name, found);
    if (is_in_place && has_mtime(found, mtime))
        return true;
    /* Only a file with the right time displaces the one at the recorded path. */
    size_t best = is_in_place ? PATH_MAX : 0;
    for (size_t i = 0; i < places->folder_count; i++) {
        wisp_folder_list(&places->folders[i]);
        WISP_FOR_EACH (file, &places->folders[i].files) {
            size_t its_rank = rank(file, name, mtime);
            if (its_rank > best) {
                best = its_rank;
                wisp_copy_text(found, PATH_MAX, file->path);
            }
        }
    }
    return best > 0;
}

uint64_t wisp_stored_key_origin(const struct wisp_elf *elf, bool is_kernel)
{
    const struct wisp_elf_section *text = is_kernel ? wisp_elf_section_named(elf, ".text") : NULL;
    return text ? text->offset : 0;
}

void wisp_stored_describe(struct wisp_elf *elf, struct wisp_image_entry *entry)
{
    entry->build_id = wisp_build_id_bytes(&elf->build_id);
    entry->code_checksum = elf->build_id.size ? 0 : wisp_elf_code_checksum(elf);
    entry->file_size = elf->file.size;
    entry->elf_machine = elf->machine;
    entry->word_size = elf->word_size;
    WISP_FOR_EACH (segment, &elf->segments)
        if (segment->type == PT_LOAD && (segment->flags & PF_X) && entry->range_count < WISP_MAX_CODE_RANGES)
            entry->ranges[entry->range_count++] =
                (struct wisp_code_range){segment->offset, segment->address, segment->file_size};
}
