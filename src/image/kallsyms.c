#include "image/kallsyms.h"

#include "base/cursor.h"
#include "base/text.h"

enum {
    RUN_SIZE = 512
};

bool wisp_kallsyms_add(struct wisp_kallsyms *symbols, uint64_t address, const char *name)
{
    /* Aliases stay in one run. */
    if (symbols->runs.count == 0 ||
        (symbols->runs.items[symbols->runs.count - 1].size >= RUN_SIZE && address != symbols->address)) {
        if (!WISP_PUSH(&symbols->runs, (struct wisp_kallsyms_run){address, (uint32_t)symbols->bytes.size, 0}))
            return false;
        symbols->address = address;
        symbols->name[0] = '\0';
    }
    size_t shared = 0;
    while (name[shared] && name[shared] == symbols->name[shared])
        shared++;
    wisp_copy_text(symbols->name + shared, sizeof(symbols->name) - shared, name + shared);
    wisp_put_varint(&symbols->bytes, address - symbols->address);
    wisp_put_varint(&symbols->bytes, shared);
    wisp_put_bytes(&symbols->bytes, symbols->name + shared, strlen(symbols->name + shared) + 1);
    symbols->address = address;

    struct wisp_kallsyms_run *run = &symbols->runs.items[symbols->runs.count - 1];
    run->size = (uint32_t)symbols->bytes.size - run->offset;
    return !symbols->bytes.failed;
}

/* Lower is better. A linker's mark of a section's start often shares its address with the first function there. */
static size_t rank_name(const char *name)
{
    bool is_mark = wisp_ends_with(name, "text_start") || wisp_ends_with(name, "text_end") ||
                   wisp_ends_with(name, "_text") || strcmp(name, "_stext") == 0;
    if (is_mark || !*name)
        return is_mark ? SIZE_MAX - 1 : SIZE_MAX;
    /* On x86-64 a system call without arguments has three names, of which people know this one. */
    return wisp_starts_with(name, "__x64_sys_") ? 0 : strspn(name, "_");
}

bool wisp_kallsyms_find(const struct wisp_kallsyms *symbols, uint64_t address, uint64_t *start, uint64_t *end,
                        char name[WISP_KERNEL_NAME_SIZE])
{
    size_t count = WISP_COUNT_UP_TO(&symbols->runs, address);
    if (count == 0)
        return false;
    const struct wisp_kallsyms_run *run = &symbols->runs.items[count - 1];
    struct wisp_cursor cursor =
        wisp_cursor_over((struct wisp_bytes){symbols->bytes.data + run->offset, run->size}, false);
    char current[WISP_KERNEL_NAME_SIZE];
    *start = run->start;
    *end = count < symbols->runs.count ? run[1].start : UINT64_MAX;
    name[0] = '\0';
    while (wisp_cursor_left(&cursor) > 0) {
        uint64_t step = wisp_take_varint(&cursor);
        if (*start + step > address) {
            *end = *start + step;
            break;
        }
        size_t shared = (size_t)wisp_take_varint(&cursor);
        wisp_copy_text(current + shared, sizeof(current) - shared, wisp_take_string(&cursor));
        *start += step;
        if (step > 0 || rank_name(current) < rank_name(name))
            wisp_copy_text(name, WISP_KERNEL_NAME_SIZE, current);
    }
    return name[0] != '\0';
}

void wisp_kallsyms_free(struct wisp_kallsyms *symbols)
{
    WISP_FREE_VECTOR(&symbols->runs);
    wisp_buffer_free(&symbols->bytes);
}
