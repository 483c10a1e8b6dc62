/*
 * The instructions in a range of a file, from an objdump that knows its architecture: the one that the user names, or
 * $OBJDUMP, or else the first on PATH that works among the cross toolchains', the host's own and LLVM's.
 */
#pragma once

#include "base/error.h"
#include "base/interner.h"

struct wisp_code_request {
    const char *path;    /* of an ELF file that holds the code */
    uint64_t start, end; /* link-time addresses */
    bool is_thumb;       /* for 32-bit ARM code that no mapping symbol describes */
    const char *objdump; /* NULL: choose one */
};

struct wisp_listed_instruction {
    uint64_t address;
    const char *text; /* the mnemonic and the operands, with spaces for tabs */
};

struct wisp_disassembly {
    WISP_VECTOR(struct wisp_listed_instruction) instructions; /* by address */
    struct wisp_interner texts;
};

/* Fills a zeroed result. The error names the tool that is missing or failed. Free it even after a failure. */
bool wisp_disassemble(struct wisp_disassembly *disassembly, const struct wisp_code_request *request,
                      struct wisp_error *error);
void wisp_disassembly_free(struct wisp_disassembly *disassembly);
