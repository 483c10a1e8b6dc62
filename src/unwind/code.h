/* Machine code to look at: an image's, by link-time address, or a few bytes that were copied from a process. */
#pragma once

#include "image/elf.h"
#include "image/pages.h"

struct wisp_code {
    struct wisp_elf *elf;     /* NULL for copied bytes */
    struct wisp_pages *pages; /* for reading much; NULL to read a few bytes at a time, into `few` */
    uint8_t few[256];
    /* What was fetched last. */
    uint64_t window_address;
    struct wisp_bytes window;
};

/* Makes the window hold `size` bytes at `address`, if the image has them. */
bool wisp_code_move_window(struct wisp_code *code, uint64_t address, size_t size);

/* The bytes, or NULL. */
static inline const uint8_t *wisp_code_bytes(struct wisp_code *code, uint64_t address, size_t size)
{
    uint64_t into = address - code->window_address;
    if (into < code->window.size && size <= code->window.size - into)
        return code->window.data + into;
    return wisp_code_move_window(code, address, size) ? code->window.data + (address - code->window_address) : NULL;
}

/* 1 to 8 bytes as a little-endian number, which instructions are on all supported machines; 0 if they are not there. */
static inline uint64_t wisp_code_fetch(struct wisp_code *code, uint64_t address, size_t size)
{
    const uint8_t *bytes = wisp_code_bytes(code, address, size);
    return bytes ? wisp_load(bytes, size, false) : 0;
}

/* Whether the code at `address` is that of a string literal. */
#define WISP_CODE_IS(code, address, literal) wisp_code_equals(code, address, literal, sizeof(literal) - 1)
bool wisp_code_equals(struct wisp_code *code, uint64_t address, const char *bytes, size_t size);
