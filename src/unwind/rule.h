/*
 * A rule says how to get from a frame to its caller's, at one code address. Tables and code analysis both produce this
 * one form, and walk.c applies it. The CFA is the stack pointer as the caller will have it.
 */
#pragma once

#include "base/arch.h"
#include "base/stack.h"

enum wisp_place_kind {
    WISP_PLACE_UNKNOWN,
    WISP_PLACE_VALUE, /* base + offset */
    WISP_PLACE_SAVED, /* the word at base + offset */
};

/* Bases other than a register. For an expression, the offset is its number in the image's rules. */
enum {
    WISP_BASE_CFA = 0xf0,
    WISP_BASE_EXPRESSION
};

struct wisp_place {
    uint8_t kind;
    uint8_t base;
    uint16_t target; /* the caller's register that this gives */
    int32_t offset;
};

enum wisp_rule_kind {
    WISP_RULE_NONE,
    WISP_RULE_STEP,
    WISP_RULE_ROOT,         /* the outermost frame of its thread */
    WISP_RULE_NOT_A_RETURN, /* the address was taken for a return address, but no call precedes it */
};

enum {
    WISP_RULE_SIGNAL = 1 << 0,        /* the caller was interrupted: it has an exact pc, and maybe another stack */
    WISP_RULE_FRAME_POINTER = 1 << 1, /* assumes that the code keeps one */
    WISP_RULE_NEW_THREAD = 1 << 2,    /* just after clone: a root, if the call's result is 0 */
};

/* Registers that it does not list keep their value if calls preserve them, and become unknown if not. */
struct wisp_rule {
    uint8_t kind;
    uint8_t flags;
    uint8_t count;
    bool is_plain;  /* the CFA is a register plus an offset, and all else is saved near it; set when it is cached */
    uint32_t saved; /* if it is plain: a bit for each register that it lists */
    struct wisp_place cfa, return_address;
    struct wisp_place registers[WISP_MAX_REGISTERS];
};

/* Beside the frame flags: the thread was in the kernel when its registers were taken. */
enum {
    WISP_SITE_IN_KERNEL = 1 << WISP_FRAME_FLAG_BITS
};

/* A place in an image's code, by link-time address. */
struct wisp_site {
    uint64_t address;
    unsigned flags; /* WISP_FRAME_RETURN and WISP_FRAME_THUMB */
};

/* What is found out about a site. */
struct wisp_answer {
    struct wisp_rule rule;
    uint64_t function_start; /* WISP_UNKNOWN_START if nothing tells */
};

static inline struct wisp_place wisp_value_of(unsigned base, int32_t offset)
{
    return (struct wisp_place){.kind = WISP_PLACE_VALUE, .base = (uint8_t)base, .offset = offset};
}

static inline struct wisp_place wisp_saved_at(unsigned base, int32_t offset)
{
    return (struct wisp_place){.kind = WISP_PLACE_SAVED, .base = (uint8_t)base, .offset = offset};
}

/* The bytes of it that are filled. */
static inline size_t wisp_rule_size(const struct wisp_rule *rule)
{
    return offsetof(struct wisp_rule, registers) + rule->count * sizeof(struct wisp_place);
}

static inline void wisp_rule_start(struct wisp_rule *rule, struct wisp_place cfa, struct wisp_place return_address)
{
    *rule = (struct wisp_rule){.kind = WISP_RULE_STEP, .cfa = cfa, .return_address = return_address};
}

/* Once at most for each register. */
static inline void wisp_rule_add(struct wisp_rule *rule, unsigned target, struct wisp_place place)
{
    place.target = (uint16_t)target;
    rule->registers[rule->count++] = place;
}
