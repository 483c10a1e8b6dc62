/* Imports folded stacks: lines of "root;...;leaf COUNT", as editors and shells save them. */
#pragma once

#include "import/feed.h"
#include "recording/writer.h"

/* Finishes the recording. If not even the first line is a stack, the error says that the format is unknown. */
bool wisp_import_folded(struct wisp_feed *feed, struct wisp_writer *writer, struct wisp_error *error);
