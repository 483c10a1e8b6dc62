/*
 * Writes a .wisp recording to a descriptor, which may be a pipe. For one thread at a time.
 *
 * Nothing here reports a failure at once. The first one, of a write or of memory, is kept as an errno, and from then on
 * nothing more is written; ids that come back may be 0. Ask wisp_writer_failure.
 *
 * Properties, findings, events and sources describe the whole run: the writer repeats them in each segment, and their
 * ids last. Every other id lasts until wisp_writer_next_segment. An entry that is given twice gets the same id.
 */
#pragma once

#include "base/buffer.h"
#include "base/finding.h"
#include "recording/model.h"

/* In place of a descriptor: the file is held for wisp_writer_take_file. */
#define WISP_IN_MEMORY (-2)

struct wisp_writer;

/* NULL when out of memory. The descriptor stays the caller's. */
struct wisp_writer *wisp_writer_new(int fd);
/* For a conversion, whose memory need not stay flat. */
void wisp_writer_let_tables_grow(struct wisp_writer *writer);
void wisp_writer_free(struct wisp_writer *writer);

void wisp_writer_property(struct wisp_writer *writer, const char *key, const char *value);
void wisp_writer_finding(struct wisp_writer *writer, const struct wisp_finding *finding);
uint32_t wisp_writer_event(struct wisp_writer *writer, const struct wisp_event_entry *event);
uint32_t wisp_writer_source(struct wisp_writer *writer, const struct wisp_source_entry *source);

uint32_t wisp_writer_thread(struct wisp_writer *writer, const struct wisp_thread_entry *thread);
uint32_t wisp_writer_labels(struct wisp_writer *writer, const struct wisp_labels_entry *labels);
uint32_t wisp_writer_image(struct wisp_writer *writer, const struct wisp_image_entry *image);
/* The id of a frame that was added before, or 0: this spares the search for its function. */
uint32_t wisp_writer_find_frame(const struct wisp_writer *writer, uint32_t image, uint64_t offset, uint8_t flags);
/* Makes the next frame at this offset a new one, for when other code has come to lie there. */
void wisp_writer_forget_frame(struct wisp_writer *writer, uint32_t image, uint64_t offset, uint8_t flags);
/* Stores a function apart from any frame. */
uint32_t wisp_writer_function(struct wisp_writer *writer, const struct wisp_function_entry *function);
/* `function` is NULL if no function is known to cover the offset. */
uint32_t wisp_writer_frame(struct wisp_writer *writer, uint32_t image, uint64_t offset, uint8_t flags,
                           const struct wisp_function_entry *function);
/* The stack that is `parent` (a stack, or an enum wisp_ending) and one more frame. */
uint32_t wisp_writer_stack(struct wisp_writer *writer, uint32_t parent, uint32_t frame);
/* A join for samples to refer to. It counts for nothing until it is given an outer stack. */
uint32_t wisp_writer_new_join(struct wisp_writer *writer);
/* An outer stack of 0 withdraws the join, for earlier samples too. */
void wisp_writer_set_join(struct wisp_writer *writer, uint32_t join, uint32_t outer_stack);

void wisp_writer_sample(struct wisp_writer *writer, const struct wisp_sample *sample);
void wisp_writer_mapping(struct wisp_writer *writer, const struct wisp_mapping_note *mapping);
void wisp_writer_loss(struct wisp_writer *writer, const struct wisp_loss *loss);
void wisp_writer_marker(struct wisp_writer *writer, const struct wisp_marker *marker);
void wisp_writer_arc(struct wisp_writer *writer, const struct wisp_arc *arc);
void wisp_writer_progress(struct wisp_writer *writer, const struct wisp_progress *progress);

/* Whether it is time for wisp_writer_next_segment, which the caller does between two samples. */
bool wisp_writer_segment_is_full(const struct wisp_writer *writer);
void wisp_writer_next_segment(struct wisp_writer *writer);

/* Hands all that was given so far to the kernel. */
void wisp_writer_flush(struct wisp_writer *writer);
/* Has the kernel put what was flushed on the storage. */
void wisp_writer_sync(struct wisp_writer *writer);
/* Marks the recording as complete, and flushes. */
void wisp_writer_finish(struct wisp_writer *writer);
/* After that: the file that was held in memory, which is the caller's to free. */
struct wisp_buffer wisp_writer_take_file(struct wisp_writer *writer);
/* After that: goes on with a new segment in another file, whose times a reader will count from `origin`. */
void wisp_writer_next_file(struct wisp_writer *writer, int fd, const struct wisp_progress *origin);

/* 0, or the errno of the first failure. */
int wisp_writer_failure(const struct wisp_writer *writer);
/* Of the current file, with the whole chunks that are not yet flushed. */
uint64_t wisp_writer_file_size(const struct wisp_writer *writer);
const struct wisp_findings *wisp_writer_findings(const struct wisp_writer *writer);
