/* The symbols that simpleperf embeds in its files. Each function returns false for damage. */
#pragma once

#include "import/catalog.h"

/* The feature in its first form, and in its second, whose entries are protocol buffers. */
bool wisp_simpleperf_read_files(struct wisp_catalog *catalog, struct wisp_cursor *cursor);
bool wisp_simpleperf_read_files_2(struct wisp_catalog *catalog, struct wisp_cursor *cursor);
/* The body of the record that holds the text of /proc/kallsyms. */
bool wisp_simpleperf_read_kallsyms(struct wisp_catalog *catalog, struct wisp_cursor *cursor);
/* The bodies of the records that came before the feature: one for each file, and one for each symbol. */
bool wisp_simpleperf_read_old_file(struct wisp_catalog *catalog, struct wisp_cursor *cursor);
bool wisp_simpleperf_read_old_symbol(struct wisp_catalog *catalog, struct wisp_cursor *cursor);
