#include "image/pages.h"

#include <sys/mman.h>

#define PAGE_BYTES (4 * WISP_KIB)
#define MAX_FILE_SIZE (sizeof(void *) == 4 ? UINT64_C(1) << 30 : UINT64_C(1) << 36)

static bool reserve(struct wisp_pages *pages)
{
    if (pages->file->size > MAX_FILE_SIZE)
        return false;
    size_t size = (size_t)pages->file->size;
    if (!pages->loaded)
        pages->loaded = calloc(size / PAGE_BYTES / 8 + 1, 1);
    if (!pages->loaded)
        return false;
    void *copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (copy == MAP_FAILED)
        return false;
    madvise(copy, size, MADV_NOHUGEPAGE); /* or one page read would cost 2 MiB */
    pages->copy = copy;
    return true;
}

static bool is_loaded(const struct wisp_pages *pages, size_t page)
{
    return pages->loaded[page / 8] & 1U << page % 8;
}

/* Loads the pages from `first` on that are missing, up to `last` or to the next that is there. */
static bool load_run(struct wisp_pages *pages, size_t first, size_t last)
{
    size_t end = first + 1;
    while (end <= last && !is_loaded(pages, end))
        end++;
    size_t offset = first * PAGE_BYTES;
    size_t size = (size_t)WISP_MIN(end * PAGE_BYTES, pages->file->size) - offset;
    if (!wisp_file_read(pages->file, offset, pages->copy + offset, size))
        return false;
    pages->loaded_size += size;
    for (size_t page = first; page < end; page++)
        pages->loaded[page / 8] |= (uint8_t)(1U << page % 8);
    return true;
}

struct wisp_bytes wisp_pages_get(struct wisp_pages *pages, uint64_t offset, uint64_t size)
{
    const struct wisp_bytes nothing = {0};
    if (size == 0 || !wisp_file_holds(pages->file, offset, size))
        return nothing;
    if (pages->file->memory)
        return (struct wisp_bytes){pages->file->memory + offset, (size_t)size};
    if (!pages->copy && !reserve(pages))
        return nothing;

    size_t last = (size_t)(offset + size - 1) / PAGE_BYTES;
    for (size_t page = (size_t)offset / PAGE_BYTES; page <= last; page++)
        if (!is_loaded(pages, page) && !load_run(pages, page, last))
            return nothing;
    return (struct wisp_bytes){pages->copy + offset, (size_t)size};
}

void wisp_pages_free(struct wisp_pages *pages)
{
    if (pages->copy)
        munmap(pages->copy, (size_t)pages->file->size);
    free(pages->loaded);
    *pages = (struct wisp_pages){.file = pages->file};
}
