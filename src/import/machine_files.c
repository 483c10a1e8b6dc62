/* Decides which file here, if any, stands for an image. */
#include <sys/auxv.h>
#include <sys/sysmacros.h>
#include <sys/utsname.h>

#include "image/locate.h"
#include "image/zip.h"
#include "import/machine.h"
#include "target/proc.h"

enum {
    MAX_FILES_TRIED = 64
};

bool wisp_machine_is_this_one(const struct wisp_foreign_machine *machine)
{
    struct utsname own;
    if (!*machine->host)
        return machine->shares_a_file;
    return uname(&own) == 0 && strcmp(own.nodename, machine->host) == 0 && strcmp(own.release, machine->release) == 0;
}

void wisp_machine_compare_file(struct wisp_foreign_machine *machine, const struct wisp_raw_map *map)
{
    struct stat status;
    if (*machine->host || machine->shares_a_file || !map->file.inode || machine->files_tried++ >= MAX_FILES_TRIED)
        return;
    machine->shares_a_file = stat(map->path, &status) == 0 && status.st_ino == map->file.inode &&
                             status.st_dev == makedev(map->file.major, map->file.minor);
}

bool wisp_perf_cache_path(const struct wisp_build_id *id, const char *name, char path[PATH_MAX])
{
    const char *home = getenv("HOME");
    struct wisp_short_text hex = wisp_format_hex(wisp_build_id_bytes(id));
    return home && id->size >= 2 &&
           snprintf(path, PATH_MAX, "%s/.debug/.build-id/%.2s/%s/%s", home, hex.text, hex.text + 2, name) < PATH_MAX;
}

/* The same inode on the same machine, not changed since. */
static bool is_the_very_file(const struct wisp_foreign_machine *machine, struct wisp_file_identity identity,
                             const struct wisp_file *file)
{
    return identity.inode && file->opened.st_ino == identity.inode && wisp_machine_is_this_one(machine) &&
           (!machine->recorded_at || wisp_timespec_ns(file->opened.st_ctim) <= machine->recorded_at);
}

static void warn_unchecked(struct wisp_foreign_machine *machine, const char *path)
{
    struct wisp_finding finding;
    wisp_finding_init(&finding, WISP_STALE_BINARY, "the recording has no build id to check %s against", path);
    wisp_finding_set_consequence(&finding, "its names are right only if it is of the build that ran");
    wisp_finding_set_fix(&finding, "record with perf record --buildid-all or --buildid-mmap");
    wisp_finding_set_subject(&finding, path);
    wisp_findings_add(&machine->findings, &finding);
}

/* For a file without a build id. Leaves the path here in `found`, and says whether it is certain to be the right one.
 */
static bool open_by_path(const struct wisp_foreign_machine *machine, const char *path,
                         struct wisp_file_identity identity, struct wisp_file *file, char found[PATH_MAX],
                         bool *is_certain)
{
    wisp_copy_text(found, PATH_MAX, path);
    *is_certain = identity.inode && wisp_file_open(file, path) && is_the_very_file(machine, identity, file);
    if (*is_certain)
        return true;
    wisp_file_close(file);
    for (size_t i = 0; i < machine->places->folder_count; i++)
        if (wisp_folder_resolve(&machine->places->folders[i], path, found) && wisp_file_open(file, found))
            return true;
    return false;
}

bool wisp_machine_find_in_archive(struct wisp_foreign_machine *machine, const struct wisp_raw_map *map,
                                  char path[PATH_MAX], uint64_t *offset)
{
    struct wisp_file archive = WISP_NO_FILE;
    struct wisp_zip_member member;
    bool is_certain = false;
    if (!wisp_ends_with(map->path, WISP_APK_ENDING))
        return false;
    const struct wisp_listed_file *listed = wisp_catalog_get(&machine->catalog, map->path);
    bool is_member = listed && listed->type != WISP_LISTED_DEX &&
                     open_by_path(machine, map->path, map->file, &archive, path, &is_certain) &&
                     wisp_zip_member_at(&archive, map->offset, &member) &&
                     snprintf(path, PATH_MAX, "%s" WISP_ZIP_SEPARATOR "%s", map->path, member.name) < PATH_MAX;
    wisp_file_close(&archive);
    if (is_member)
        *offset = map->offset - member.offset;
    return is_member;
}

static bool open_member(struct wisp_file *archive, const char *separator, struct wisp_elf *elf)
{
    struct wisp_zip_member member;
    return wisp_zip_member_named(archive, separator + strlen(WISP_ZIP_SEPARATOR), &member) &&
           wisp_zip_open_elf(archive, &member, elf);
}

static bool fits_machine(const struct wisp_foreign_machine *machine, const struct wisp_elf *elf)
{
    const struct wisp_arch *arch = wisp_arch_of_machine(machine->arch);
    return !arch || !elf->arch || elf->arch == arch || elf->arch == arch->compat;
}

static void open_without_build_id(struct wisp_machine_image *own)
{
    struct wisp_live_image *image = own->image;
    const char *separator = strstr(image->path, WISP_ZIP_SEPARATOR);
    char path[PATH_MAX];
    char found[PATH_MAX];
    bool is_certain = false;
    struct wisp_file file = WISP_NO_FILE;
    snprintf(path, sizeof(path), "%.*s", (int)(separator ? (size_t)(separator - image->path) : strlen(image->path)),
             image->path);
    if (!open_by_path(own->machine, path, own->identity, separator ? &file : &image->elf.file, found, &is_certain))
        return;
    bool is_open = separator ? open_member(&file, separator, &image->elf) : wisp_elf_parse(&image->elf);
    wisp_file_close(&file);
    if (!is_open || !fits_machine(own->machine, &image->elf)) {
        wisp_elf_close(&image->elf);
        return;
    }
    wisp_open_debug_file(&image->elf, found, &image->debug);
    if (!is_certain)
        warn_unchecked(own->machine, found);
}

/* An APK is installed under another name than it was built with, so each one is tried. */
static void seek_in_archives(const struct wisp_places *places, const char *separator, struct wisp_build build,
                             struct wisp_elf *elf)
{
    for (size_t i = 0; i < places->folder_count; i++) {
        wisp_folder_list(&places->folders[i]);
        WISP_FOR_EACH (candidate, &places->folders[i].files) {
            struct wisp_file archive = WISP_NO_FILE;
            bool is_found = wisp_ends_with(candidate->name, WISP_APK_ENDING) &&
                            wisp_file_open(&archive, candidate->path) && open_member(&archive, separator, elf) &&
                            wisp_elf_is_of_build(elf, build);
            wisp_file_close(&archive);
            if (is_found)
                return;
            wisp_elf_close(elf);
        }
    }
}

static void open_with_build_id(struct wisp_machine_image *own)
{
    struct wisp_live_image *image = own->image;
    const struct wisp_places *places = own->machine->places;
    struct wisp_wanted_file wanted = {.path = image->path,
                                      .build.id = wisp_build_id_bytes(&own->build_id),
                                      .for_unwinding = true,
                                      .may_download = true};
    struct wisp_located located;
    wisp_locate(places->folders, places->folder_count, &wanted, &located);
    char cached[PATH_MAX];
    if (!wisp_elf_is_parsed(&located.binary) &&
        wisp_perf_cache_path(&own->build_id, image->kind == WISP_IMAGE_BUILTIN ? "vdso" : "elf", cached) &&
        wisp_elf_open(&located.binary, cached) && !wisp_elf_is_of_build(&located.binary, wanted.build))
        wisp_elf_close(&located.binary);
    const char *separator = strstr(image->path, WISP_ZIP_SEPARATOR);
    if (!wisp_elf_is_parsed(&located.binary) && separator)
        seek_in_archives(places, separator, wanted.build, &located.binary);
    image->elf = located.binary;
    image->debug = located.debug;
    located.binary = located.debug = WISP_NO_ELF;
    wisp_located_close(&located);
}

static void find_own_vdso(void *context, const struct wisp_proc_mapping *mapping)
{
    struct wisp_elf *elf = context;
    if (mapping->start != getauxval(AT_SYSINFO_EHDR))
        return;
    size_t size = (size_t)(mapping->end - mapping->start);
    uint8_t *bytes = malloc(size);
    if (bytes && wisp_read_process_memory((uint32_t)getpid(), mapping->start, bytes, size) == size)
        wisp_file_from_memory(&elf->file, bytes, size);
    else
        free(bytes);
}

static bool open_own_vdso(struct wisp_machine_image *own)
{
    struct wisp_elf *elf = &own->image->elf;
    struct wisp_build build = {.id = wisp_build_id_bytes(&own->build_id)};
    if (strcmp(own->image->path, "[vdso]") != 0 || own->is_low != (getauxval(AT_SYSINFO_EHDR) <= UINT32_MAX))
        return false;
    wisp_visit_mappings((uint32_t)getpid(), find_own_vdso, elf);
    if (wisp_file_is_open(&elf->file) && wisp_elf_parse(elf) &&
        (build.id.size > 0 ? wisp_elf_is_of_build(elf, build) : wisp_machine_is_this_one(own->machine)))
        return true;
    wisp_elf_close(elf);
    return false;
}

void wisp_machine_open_files(struct wisp_machine_image *own)
{
    if (open_own_vdso(own))
        return;
    if (own->build_id.size > 0)
        open_with_build_id(own);
    else if (own->image->kind == WISP_IMAGE_FILE)
        open_without_build_id(own);
}
