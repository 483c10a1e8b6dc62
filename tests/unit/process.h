/*
 * A made-up x86-64 or arm64 process to walk: one program, generated code, code whose file is gone, and a stack that the
 * test fills in.
 */
#pragma once

#include "elf_files.h"
#include "unwind/walk.h"

/* Each has a call in its middle. */
enum function {
    START,
    PLAIN,  /* 32 bytes, with the return address in the last word; on arm64 signed, after the caller's x29 */
    OTHER,  /* the same */
    FRAMED, /* found through the frame pointer */
    LEAF,
    BROKEN, /* its table makes no sense */
    STUB,   /* of the PLT */
    SIGRETURN,
    FUNCTION_COUNT
};

enum {
    FUNCTION_SIZE = 0x40,
    STACK_WORDS = 128,
    MAX_FRAMES = 40
};

#define LOADED_AT UINT64_C(0x5500000000)
#define GENERATED UINT64_C(0x6600000000)
#define FILELESS UINT64_C(0x7700000000)
#define STACK UINT64_C(0x7ff0000000)

struct process {
    struct wisp_elf elf;
    struct wisp_rules *rules;
    struct wisp_address_space space;
    struct wisp_bytes generated_code; /* at GENERATED + 16 */
    uint8_t stack[STACK_WORDS * sizeof(uint64_t)];
    struct wisp_memory memory;
    struct wisp_registers registers;
    struct wisp_walk walk;
    struct wisp_frame items[MAX_FRAMES];
    struct wisp_frames frames;
};

struct wisp_buffer program_file(uint16_t machine, enum table_form form);
/* False if the file cannot be unwound. Close the process even then. */
bool process_load(struct process *process, struct wisp_bytes file);
void process_open(struct process *process, uint16_t machine, enum table_form form);
void process_close(struct process *process);

uint64_t address_of(enum function function);
uint64_t return_into(const struct process *process, enum function function);
uint64_t slot_address(size_t slot);
void set_slot(struct process *process, size_t slot, uint64_t value);
void set_register(struct process *process, unsigned number, uint64_t value);

enum wisp_ending process_walk(struct process *process, uint64_t pc);
/* The frames' functions, innermost first. A `!` marks each that is not at a return address. */
const char *frame_names(const struct wisp_frames *frames);
