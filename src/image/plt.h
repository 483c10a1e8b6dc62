/* Recognises PLT stubs by their code, so that no section header is needed. */
#pragma once

#include "image/elf.h"

struct wisp_plt_stub {
    uint64_t start, size;
    uint64_t slot; /* the address of the GOT entry that it jumps through */
};

/* False if `address` lies in no stub. The PLT's header, which calls the loader, is none. */
bool wisp_plt_stub_at(struct wisp_elf *elf, uint64_t address, struct wisp_plt_stub *stub);
