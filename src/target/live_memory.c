#include "target/live_memory.h"

#include "base/cursor.h"
#include "target/proc.h"

static bool read_live(void *context, uint64_t address, void *bytes, size_t size)
{
    struct wisp_live_memory *live = context;
    if (address - live->address >= live->size) {
        /* An aligned block lies within one page, so it is either all there or not at all. */
        live->address = address / sizeof(live->block) * sizeof(live->block);
        live->size = wisp_read_process_memory(live->tid, live->address, live->block, sizeof(live->block));
    }
    size_t into = (size_t)(address - live->address);
    if (into + size > live->size)
        return false;
    memcpy(bytes, live->block + into, size);
    return true;
}

void wisp_live_memory_init(struct wisp_live_memory *live, uint32_t tid)
{
    live->memory = (struct wisp_memory){.big_endian = WISP_HOST_IS_BIG_ENDIAN, .read = read_live, .context = live};
    live->tid = tid;
    live->address = live->size = 0;
}
