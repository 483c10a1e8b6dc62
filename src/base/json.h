/*
 * Writes JSON to a stream. Start with {.out = stream}. `key` is NULL for the outermost value and inside arrays.
 * Any bytes make a valid string: what is not UTF-8 becomes U+FFFD.
 */
#pragma once

#include "base/util.h"

struct wisp_json {
    FILE *out;
    unsigned depth;
    bool needs_comma;
};

void wisp_json_begin_object(struct wisp_json *json, const char *key);
void wisp_json_end_object(struct wisp_json *json);
void wisp_json_begin_array(struct wisp_json *json, const char *key);
void wisp_json_end_array(struct wisp_json *json);

/* NULL is written as null. */
void wisp_json_string(struct wisp_json *json, const char *key, const char *value);
void wisp_json_number(struct wisp_json *json, const char *key, uint64_t value);
void wisp_json_real(struct wisp_json *json, const char *key, double value);
void wisp_json_bool(struct wisp_json *json, const char *key, bool value);
