/*
 * Direct access to a file's bytes, as a mapping would give, but safe from the file changing: each page is copied in
 * when it is first asked for, and stays where it is. For one thread. Start with {.file = file}.
 */
#pragma once

#include "image/file.h"

struct wisp_pages {
    struct wisp_file *file;
    uint8_t *copy;   /* address space for the whole file */
    uint8_t *loaded; /* a bit for each page */
    size_t loaded_size;
};

/* Empty if the range is not wholly in the file, or cannot be read. */
struct wisp_bytes wisp_pages_get(struct wisp_pages *pages, uint64_t offset, uint64_t size);
/* Gives back the memory, and with it all bytes handed out. The pages can be used again. */
void wisp_pages_free(struct wisp_pages *pages);
