#include "import/catalog.h"

struct wisp_listed_file *wisp_catalog_get(struct wisp_catalog *catalog, const char *path)
{
    uint32_t number = wisp_interner_find(&catalog->paths, path, strlen(path));
    if (number)
        return catalog->files.items[number - 1];
    struct wisp_listed_file *file = calloc(1, sizeof(*file));
    if (file && WISP_RESERVE(&catalog->files, catalog->files.count + 1))
        number = wisp_intern(&catalog->paths, path, strlen(path));
    if (!number) {
        free(file);
        catalog->out_of_memory = true;
        return NULL;
    }
    file->path = (const char *)wisp_interned(&catalog->paths, number).data;
    file->number = number;
    file->type = WISP_LISTED_OTHER;
    file->first_place = WISP_UNKNOWN_PLACE;
    catalog->files.items[catalog->files.count++] = file;
    return file;
}

void wisp_catalog_add_symbol(struct wisp_catalog *catalog, struct wisp_listed_file *file, uint64_t start, uint64_t size,
                             struct wisp_bytes name)
{
    if (name.size == 0)
        return;
    uint32_t number = wisp_intern(&catalog->names, name.data, WISP_MIN(name.size, WISP_MAX_NAME_SIZE));
    if (!number ||
        !WISP_PUSH(&file->symbols,
                   (struct wisp_symbol){start, size, (const char *)wisp_interned(&catalog->names, number).data}))
        catalog->out_of_memory = true;
}

void wisp_listed_sort(struct wisp_listed_file *file)
{
    WISP_SORT(&file->symbols, wisp_compare_keys);
}

bool wisp_listed_symbol_at(const struct wisp_listed_file *file, uint64_t address, struct wisp_symbol *symbol)
{
    size_t count = WISP_COUNT_UP_TO(&file->symbols, address);
    if (count == 0)
        return false;
    *symbol = file->symbols.items[count - 1];
    /* Only whole tables have no gaps, and only the kernel's comes whole. */
    if (symbol->size == 0 && count < file->symbols.count && file->type == WISP_LISTED_KERNEL)
        symbol->size = file->symbols.items[count].start - symbol->start;
    return address - symbol->start < symbol->size;
}

void wisp_catalog_settle(struct wisp_catalog *catalog)
{
    if (catalog->numbers_by_id.count > 0)
        WISP_FOR_EACH (file, &catalog->files)
            wisp_listed_sort(*file);
    catalog->is_settled = true;
}

void wisp_catalog_free(struct wisp_catalog *catalog)
{
    wisp_map_free(&catalog->numbers_by_id);
    WISP_FOR_EACH (file, &catalog->files) {
        WISP_FREE_VECTOR(&(*file)->symbols);
        free(*file);
    }
    WISP_FREE_VECTOR(&catalog->files);
    wisp_interner_free(&catalog->paths);
    wisp_interner_free(&catalog->names);
}
