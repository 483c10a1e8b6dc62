#include "unwind/code.h"

#define WINDOW_ALIGNMENT ((uint64_t)4 * WISP_KIB)

bool wisp_code_move_window(struct wisp_code *code, uint64_t address, size_t size)
{
    const struct wisp_elf_segment *segment = code->elf ? wisp_elf_segment_at(code->elf, address) : NULL;
    if (!segment || !wisp_file_holds(&code->elf->file, segment->offset, segment->file_size))
        return false;
    uint64_t first = segment->offset + (address - segment->address);
    uint64_t segment_end = segment->offset + segment->file_size;
    if (size > segment_end - first)
        return false;

    uint64_t start = 0;
    if (code->pages) {
        start = WISP_MAX(first / WINDOW_ALIGNMENT * WINDOW_ALIGNMENT, segment->offset);
        uint64_t end =
            WISP_MIN((first + size + WINDOW_ALIGNMENT - 1) / WINDOW_ALIGNMENT * WINDOW_ALIGNMENT, segment_end);
        code->window = wisp_pages_get(code->pages, start, end - start);
    } else {
        start = first - WISP_MIN(first - segment->offset, sizeof(code->few) / 2);
        size_t count = (size_t)WISP_MIN(segment_end - start, sizeof(code->few));
        bool was_read = size <= sizeof(code->few) / 2 && wisp_file_read(&code->elf->file, start, code->few, count);
        code->window = (struct wisp_bytes){code->few, was_read ? count : 0};
    }
    code->window_address = address - (first - start);
    return code->window.size > 0;
}

bool wisp_code_equals(struct wisp_code *code, uint64_t address, const char *bytes, size_t size)
{
    const uint8_t *found = wisp_code_bytes(code, address, size);
    return found && memcmp(found, bytes, size) == 0;
}
