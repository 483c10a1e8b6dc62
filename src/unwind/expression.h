/* Evaluates the DWARF expressions that call frame tables use. It stops after a fixed number of steps. */
#pragma once

#include "base/cursor.h"

struct wisp_expression_inputs {
    bool (*read_register)(void *context, uint64_t number, uint64_t *value);
    bool (*read_memory)(void *context, uint64_t address, size_t size, uint64_t *value);
    void *context;
    uint8_t word_size;
    const uint64_t *initial; /* what is on the stack at the start; may be NULL */
};

bool wisp_evaluate_expression(struct wisp_cursor program, const struct wisp_expression_inputs *inputs,
                              uint64_t *result);
