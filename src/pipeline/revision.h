/*
 * One reading of a recording with the workstation's files: it finds names for frames that have none, and unwinds raw
 * samples again. A name that is stored never changes. For one thread.
 */
#pragma once

#include "pipeline/builds.h"
#include "profile/reviser.h"

struct wisp_revision;

/* `recording_path` lets it read ahead, and is NULL for a stream. The paths must outlive the result. */
struct wisp_revision *wisp_revision_new(const struct wisp_symbol_paths *paths, const char *recording_path,
                                        struct wisp_error *error);
void wisp_revision_free(struct wisp_revision *revision);

struct wisp_reviser wisp_revision_reviser(struct wisp_revision *revision);
/* Says which files the image has here. The texts last as long as the revision. False when out of memory. */
bool wisp_revision_files(struct wisp_revision *revision, const struct wisp_image_entry *image,
                         struct wisp_image_files *files);
/* Takes back or corrects those of the recorder's findings that no longer hold. */
void wisp_revision_amend(const struct wisp_revision *revision, struct wisp_findings *stored);
/* Adds the findings about the files that were supplied. */
void wisp_revision_explain(const struct wisp_revision *revision, struct wisp_findings *findings);
