#include "image/locate.h"

#include <limits.h>

#include "base/text.h"

bool wisp_open_installed_debug_file(const struct wisp_elf *binary, struct wisp_elf *debug)
{
    const struct wisp_build_id *id = &binary->build_id;
    if (id->size < 2)
        return false;
    struct wisp_short_text hex = wisp_format_hex(wisp_build_id_bytes(id));
    char path[PATH_MAX];
    snprintf(path, sizeof(path), "/usr/lib/debug/.build-id/%.2s/%s.debug", hex.text, hex.text + 2);
    if (!wisp_elf_open(debug, path))
        return false;
    if (debug->build_id.size == id->size && memcmp(debug->build_id.bytes, id->bytes, id->size) == 0)
        return true;
    wisp_elf_close(debug);
    return false;
}
