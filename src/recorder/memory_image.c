#include "recorder/memory_image.h"

#include <sys/auxv.h>

#include "target/proc.h"

#define MAX_BUILTIN_SIZE (256 * WISP_KIB)
#define MAX_COPIED_SIZE (sizeof(void *) == 4 ? 32 * WISP_MIB : 512 * WISP_MIB)

enum {
    MAX_PIECES = 16
};

void wisp_copy_builtin_image(const char *name, const struct wisp_mapped_file *mapped, struct wisp_elf *elf)
{
    uint64_t size = mapped->end - mapped->start;
    uint8_t *bytes = size <= MAX_BUILTIN_SIZE ? malloc((size_t)size) : NULL;
    if (!bytes)
        return;
    /* Our own vDSO is the same as that of any process of our word size, and needs no permission to read. */
    uint64_t own = getauxval(AT_SYSINFO_EHDR);
    bool have_same = own && strcmp(name, "[vdso]") == 0 && (own > UINT32_MAX) == (mapped->start > UINT32_MAX);
    if ((have_same && wisp_read_process_memory((uint32_t)getpid(), own, bytes, (size_t)size) == size) ||
        wisp_read_process_memory(mapped->pid, mapped->start, bytes, (size_t)size) == size)
        wisp_file_from_memory(&elf->file, bytes, (size_t)size);
    else
        free(bytes);
}

struct pieces {
    const struct wisp_mapped_file *mapped;
    struct wisp_proc_mapping items[MAX_PIECES];
    size_t count;
    bool still_mapped;
};

static void collect_piece(void *context, const struct wisp_proc_mapping *mapping)
{
    struct pieces *pieces = context;
    const struct wisp_mapped_file *mapped = pieces->mapped;
    if (mapping->file.inode != mapped->identity.inode || mapping->file.inode == 0 || !mapping->readable)
        return;
    /* A second copy of the file starts again at offset 0. Keep the one that holds our mapping. */
    if (mapping->offset == 0 && mapping->start <= mapped->start)
        pieces->count = 0;
    if (pieces->count < MAX_PIECES && (pieces->count == 0 || mapping->offset != 0 || !mapping->executable))
        pieces->items[pieces->count++] = *mapping;
    if (mapping->executable && mapping->start <= mapped->start && mapped->start < mapping->end)
        pieces->still_mapped = true;
}

void wisp_copy_mapped_image(const struct wisp_mapped_file *mapped, struct wisp_elf *elf)
{
    struct pieces pieces = {.mapped = mapped};
    wisp_visit_mappings(mapped->pid, collect_piece, &pieces);
    if (!pieces.still_mapped || pieces.count == 0 || pieces.items[0].offset != 0)
        return;

    uint64_t size = 0;
    for (size_t i = 0; i < pieces.count; i++) {
        const struct wisp_proc_mapping *piece = &pieces.items[i];
        if (piece->offset > MAX_COPIED_SIZE || piece->end - piece->start > MAX_COPIED_SIZE - piece->offset)
            return;
        size = WISP_MAX(size, piece->offset + (piece->end - piece->start));
    }
    uint8_t *bytes = size ? calloc((size_t)size, 1) : NULL;
    if (!bytes)
        return;
    for (size_t i = 0; i < pieces.count; i++) {
        const struct wisp_proc_mapping *piece = &pieces.items[i];
        if (!wisp_read_process_memory(mapped->pid, piece->start, bytes + piece->offset,
                                      (size_t)(piece->end - piece->start))) {
            free(bytes);
            return;
        }
    }
    wisp_file_from_memory(&elf->file, bytes, (size_t)size);
    elf->copied_from = pieces.items[0].start;
}
