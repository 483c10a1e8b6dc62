#include "profile/dwarf_file.h"

#include "image/unzstd.h"

#define LIBRARY_FILE "libdw.so.1"

struct wisp_libdw wisp_libdw;

/* libelf reads Zstandard only from 0.189 on, and only if it was built to. */
static bool unpack_if_zstd(struct wisp_dwarf *file, struct wisp_elf *elf, size_t index)
{
    const struct wisp_elf_section *section = &elf->sections.items[index];
    uint8_t method[sizeof(uint32_t)];
    if (!(section->flags & SHF_COMPRESSED) || !wisp_file_read(&elf->file, section->offset, method, sizeof(method)) ||
        wisp_load(method, sizeof(method), elf->big_endian) != WISP_ELFCOMPRESS_ZSTD)
        return true;
    Elf_Scn *place = wisp_libdw.elf_getscn(file->elf, index);
    Elf_Data *data = wisp_libdw.elf_getdata(place, NULL);
    GElf_Shdr header;
    size_t size = 0;
    uint8_t *bytes = wisp_elf_load_section(elf, section, WISP_MAX_DEBUG_SECTION_SIZE, &size);
    if (!bytes || !data || !wisp_libdw.gelf_getshdr(place, &header) || !WISP_PUSH(&file->unpacked, bytes)) {
        free(bytes);
        return false;
    }
    data->d_buf = bytes;
    data->d_size = size;
    data->d_type = ELF_T_BYTE;
    header.sh_flags &= ~(uint64_t)SHF_COMPRESSED;
    return wisp_libdw.gelf_update_shdr(place, &header) != 0;
}

/* libdw has decompressed the section in place. */
static void find_line_programs(struct wisp_dwarf *file, const struct wisp_elf *elf)
{
    const struct wisp_elf_section *section = wisp_elf_debug_section(elf, "line");
    if (!section)
        return;
    Elf_Scn *place = wisp_libdw.elf_getscn(file->elf, (size_t)(section - elf->sections.items));
    const Elf_Data *data = wisp_libdw.elf_getdata(place, NULL);
    if (data && data->d_buf)
        file->line_programs = (struct wisp_bytes){data->d_buf, data->d_size};
}

bool wisp_dwarf_open(struct wisp_dwarf *file, struct wisp_elf *elf, struct wisp_error *error)
{
    if (!wisp_load_library(LIBRARY_FILE, WISP_LIBDW_FUNCTIONS(WISP_LIBRARY_NAME), &wisp_libdw))
        return wisp_fail(error, "reading its debug info needs " LIBRARY_FILE ", of elfutils 0.175 or later");
    wisp_libdw.elf_version(EV_CURRENT);
    file->elf = wisp_libdw.elf_begin(elf->file.fd, ELF_C_READ_MMAP_PRIVATE, NULL);
    if (!file->elf)
        return wisp_fail(error, "libelf cannot read it");
    for (size_t i = 0; i < elf->sections.count; i++)
        if (!unpack_if_zstd(file, elf, i))
            return wisp_fail(error, "its section %s is damaged, or libzstd is missing", elf->sections.items[i].name);
    file->dwarf = wisp_libdw.dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
    if (!file->dwarf)
        return wisp_fail(error, "its debug info cannot be read: %s", wisp_libdw.dwarf_errmsg(-1));
    find_line_programs(file, elf);
    return true;
}

void wisp_dwarf_close(struct wisp_dwarf *file)
{
    if (file->dwarf)
        wisp_libdw.dwarf_end(file->dwarf);
    if (file->elf)
        wisp_libdw.elf_end(file->elf);
    WISP_FOR_EACH (bytes, &file->unpacked)
        free(*bytes);
    WISP_FREE_VECTOR(&file->unpacked);
}

uint64_t wisp_die_number(Dwarf_Die *die, unsigned name, uint64_t otherwise)
{
    Dwarf_Attribute attribute;
    Dwarf_Word value = 0;
    return wisp_libdw.dwarf_formudata(wisp_libdw.dwarf_attr(die, name, &attribute), &value) == 0 ? value : otherwise;
}

const char *wisp_die_text(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return wisp_libdw.dwarf_formstring(wisp_libdw.dwarf_attr_integrate(die, name, &attribute));
}
