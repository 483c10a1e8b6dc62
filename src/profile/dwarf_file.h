/* libdw, loaded on demand, and one file as it sees it. Private to the *_libdw.c files. */
#pragma once

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "base/error.h"
#include "base/shared_library.h"
#include "image/elf.h"

#define WISP_LIBDW_FUNCTIONS(X) \
    X(dwarf_attr)               \
    X(dwarf_attr_integrate)     \
    X(dwarf_begin_elf)          \
    X(dwarf_child)              \
    X(dwarf_cu_info)            \
    X(dwarf_decl_line)          \
    X(dwarf_diecu)              \
    X(dwarf_diename)            \
    X(dwarf_end)                \
    X(dwarf_errmsg)             \
    X(dwarf_filesrc)            \
    X(dwarf_formref_die)        \
    X(dwarf_formstring)         \
    X(dwarf_formudata)          \
    X(dwarf_get_units)          \
    X(dwarf_getsrcfiles)        \
    X(dwarf_ranges)             \
    X(dwarf_setalt)             \
    X(dwarf_siblingof)          \
    X(dwarf_tag)                \
    X(elf_begin)                \
    X(elf_end)                  \
    X(elf_getdata)              \
    X(elf_getscn)               \
    X(elf_version)              \
    X(gelf_getshdr)             \
    X(gelf_update_shdr)

struct wisp_libdw {
    WISP_LIBDW_FUNCTIONS(WISP_LIBRARY_POINTER)
};

/* Valid once a file has been opened. */
extern struct wisp_libdw wisp_libdw;

/* Deeper entries are passed over. */
enum {
    WISP_MAX_DIE_DEPTH = 512
};

struct wisp_dwarf {
    Elf *elf;
    Dwarf *dwarf;
    struct wisp_bytes line_programs;
    WISP_VECTOR(uint8_t *) unpacked; /* sections that libelf was given in place of compressed ones */
};

/* Fills a zeroed struct. Close it even after a failure. */
bool wisp_dwarf_open(struct wisp_dwarf *file, struct wisp_elf *elf, struct wisp_error *error);
void wisp_dwarf_close(struct wisp_dwarf *file);

/* An attribute of the entry itself, or `otherwise`. */
uint64_t wisp_die_number(Dwarf_Die *die, unsigned name, uint64_t otherwise);
/* An attribute of the entry, or of one that it refers to for the rest. NULL if there is none. */
const char *wisp_die_text(Dwarf_Die *die, unsigned name);
