#include "image/mini_debug.h"

#include <lzma.h>

#include "base/shared_library.h"

#define MAX_UNPACKED_SIZE (512 * WISP_MIB)
#define FIRST_GUESS_RATIO 16

/* The size is stored only at the stream's end, so it is guessed until it is enough. */
static bool unpack(struct wisp_bytes packed, struct wisp_file *file)
{
    __typeof__(lzma_stream_buffer_decode) *decode = NULL;
    if (!wisp_load_library("liblzma.so.5", WISP_LIBRARY_NAME(lzma_stream_buffer_decode), (void *)&decode))
        return false;
    lzma_ret result = LZMA_BUF_ERROR;
    for (size_t room = WISP_MIN(packed.size, MAX_UNPACKED_SIZE / FIRST_GUESS_RATIO) * FIRST_GUESS_RATIO;
         result == LZMA_BUF_ERROR && room > 0 && room <= MAX_UNPACKED_SIZE; room *= 2) {
        uint64_t memory_limit = MAX_UNPACKED_SIZE;
        size_t consumed = 0;
        size_t produced = 0;
        uint8_t *bytes = malloc(room);
        result = bytes ? decode(&memory_limit, 0, NULL, packed.data, &consumed, packed.size, bytes, &produced, room)
                       : LZMA_MEM_ERROR;
        if (result == LZMA_OK)
            wisp_file_from_memory(file, bytes, produced);
        else
            free(bytes);
    }
    return result == LZMA_OK;
}

bool wisp_has_mini_debug(const struct wisp_elf *binary)
{
    return wisp_elf_section_named(binary, WISP_MINI_DEBUG_SECTION) != NULL;
}

struct wisp_elf *wisp_open_mini_debug(struct wisp_elf *binary)
{
    const struct wisp_elf_section *section = wisp_elf_section_named(binary, WISP_MINI_DEBUG_SECTION);
    size_t size = 0;
    WISP_SCOPED_MEMORY uint8_t *packed =
        section ? wisp_elf_load_section(binary, section, WISP_MAX_TABLE_SIZE, &size) : NULL;
    struct wisp_elf *mini = packed ? malloc(sizeof(*mini)) : NULL;
    if (!mini)
        return NULL;
    *mini = WISP_NO_ELF;
    if (unpack((struct wisp_bytes){packed, size}, &mini->file) && wisp_elf_parse(mini))
        return mini;
    wisp_elf_close(mini);
    free(mini);
    return NULL;
}
