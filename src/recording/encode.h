/* Encodes the fields of each kind of entry. Private to the writer; decode.c is its mirror. */
#pragma once

#include "base/buffer.h"
#include "base/finding.h"
#include "recording/format.h"

void wisp_encode_event(struct wisp_buffer *out, const struct wisp_event_entry *event);
void wisp_encode_source(struct wisp_buffer *out, const struct wisp_source_entry *source);
void wisp_encode_thread(struct wisp_buffer *out, const struct wisp_thread_entry *thread);
void wisp_encode_labels(struct wisp_buffer *out, const struct wisp_labels_entry *labels);
void wisp_encode_image(struct wisp_buffer *out, const struct wisp_image_entry *image);
void wisp_encode_function(struct wisp_buffer *out, const struct wisp_function_entry *function);
void wisp_encode_frame(struct wisp_buffer *out, const struct wisp_frame_entry *frame, uint64_t function_start);
void wisp_encode_property(struct wisp_buffer *out, const char *key, const char *value);
void wisp_encode_finding(struct wisp_buffer *out, const struct wisp_finding *finding);
void wisp_encode_mapping(struct wisp_buffer *out, const struct wisp_mapping_note *mapping);
void wisp_encode_loss(struct wisp_buffer *out, const struct wisp_loss *loss);
void wisp_encode_marker(struct wisp_buffer *out, const struct wisp_marker *marker);
void wisp_encode_arc(struct wisp_buffer *out, const struct wisp_arc *arc);
/* `scratch` is used for the optional parts. */
void wisp_encode_sample(struct wisp_buffer *out, struct wisp_sample_context *context, const struct wisp_sample *sample,
                        struct wisp_buffer *scratch);
