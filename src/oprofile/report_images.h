/* An image's files, symbols and source lines. Each is read when it is first needed, with OProfile's warnings. */
#pragma once

#include "oprofile/report_data.h"

struct wisp_op_location {
    const char *file; /* NULL if unknown */
    uint32_t line;
};

/* Fills in `file_path`, `binary` and `debug`, as far as they can be found. */
void wisp_op_image_find_files(struct wisp_op_data *data, struct wisp_op_image *image);
/* The symbol that a key of a sheet belongs to. NULL if OProfile recorded it, and it lies outside all of them. */
struct wisp_op_symbol *wisp_op_image_symbol(struct wisp_op_data *data, struct wisp_op_image *image, uint64_t key);
/* The link-time address of a key within the symbol. */
uint64_t wisp_op_image_address(const struct wisp_op_image *image, const struct wisp_op_symbol *symbol, uint64_t key);
/* For inlined code, the innermost line. */
struct wisp_op_location wisp_op_image_locate(struct wisp_op_data *data, struct wisp_op_image *image, uint64_t address);
/* In its table of symbols, OProfile showed an image or an application by the path at which it found the file. */
const char *wisp_op_found_name(const struct wisp_op_data *data, const char *name);
void wisp_op_image_close(struct wisp_op_image *image);

/* Sets a symbol's `shown` and `is_wanted`. */
void wisp_op_name_symbol(struct wisp_op_query *query, struct wisp_op_symbol *symbol);

/* Private: each fills in `symbols` by OProfile's rules, which are not those of wisprof's own reports. */
void wisp_op_read_elf_symbols(struct wisp_op_query *query, struct wisp_op_image *image);
void wisp_op_read_kallsyms(struct wisp_op_query *query, struct wisp_op_image *image, const char *path);
