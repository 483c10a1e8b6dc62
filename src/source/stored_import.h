/* Not in the lean build. Imports OProfile's sample files: counts with no time and no stack, and arcs. Names come from
 * the binaries. */
#pragma once

#include "recording/writer.h"
#include "source/stored_binary.h"
#include "source/stored_session.h"

/* A file that cannot be read becomes a finding. The writer's own failure is for the caller to ask. */
bool wisp_stored_import(const struct wisp_stored_session *session, const struct wisp_stored_places *places,
                        struct wisp_writer *writer, struct wisp_error *error);
