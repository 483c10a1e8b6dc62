#include "source/stack_gap.h"

#include "target/proc.h"

#define SMALLEST_PAGE (4 * WISP_KIB)
/* A 32-bit ARM kernel copies in bursts, and leaves out the whole of the one that faults. */
#define LONGEST_COPY_BURST 64U

uint64_t wisp_stack_gap(const struct wisp_memory *memory)
{
    /* Where calls push nothing, the stack pointer itself can lie in such a page. */
    if (memory->copy.size == 0)
        return memory->copy_address / SMALLEST_PAGE * SMALLEST_PAGE;
    uint64_t end = memory->copy_address + memory->copy.size;
    uint64_t page = (end + LONGEST_COPY_BURST) / SMALLEST_PAGE * SMALLEST_PAGE;
    return page >= end ? page : 0;
}

bool wisp_fill_stack_gap(uint32_t tid, const struct wisp_memory *memory, uint64_t gap)
{
    uint8_t byte = 0;
    uint64_t page = gap;
    while (page < memory->copy_address + WISP_LONGEST_COPY &&
           wisp_read_process_memory(tid, page, &byte, sizeof(byte)) > 0)
        page += SMALLEST_PAGE;
    return page > gap;
}
