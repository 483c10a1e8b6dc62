#include "process.h"

enum {
    CALL_AT = 0x10,
    REGION_SIZE = 0x10000
};

static void write_x86_64(uint8_t *code, struct draft_frame *frames)
{
    memset(code, 0x90, FUNCTION_COUNT * FUNCTION_SIZE);
    for (size_t i = 0; i < STUB; i++)
        store_number(code + i * FUNCTION_SIZE + CALL_AT, 0xe8, 5, false);
    const struct wisp_bytes sigreturn = BYTES("\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05");
    memcpy(code + SIGRETURN * FUNCTION_SIZE, sigreturn.data, sigreturn.size);
    frames[PLAIN].program = frames[OTHER].program = BYTES("\x44\x0e\x20");
    frames[FRAMED].program = BYTES("\x0c\x06\x10\x86\x02");
    /* The linker's own: rsp + 8, and 8 more from byte 11 of each 16. */
    frames[STUB].program = BYTES("\x0f\x0b\x77\x08\x80\x00\x3f\x1a\x3b\x2a\x33\x24\x22");
}

static void write_arm64(uint8_t *code, struct draft_frame *frames)
{
    for (size_t at = 0; at < FUNCTION_COUNT * FUNCTION_SIZE; at += 4)
        store_number(code + at, at % FUNCTION_SIZE == CALL_AT ? 0x94000001 : 0xd503201f, 4, false);
    const uint32_t stub[] = {0x90000010, 0xf9400211, 0x91000210, 0xd61f0220};
    for (size_t i = 0; i < WISP_COUNT_OF(stub); i++)
        store_number(code + STUB * FUNCTION_SIZE + 4 * i, stub[i], 4, false);
    store_number(code + SIGRETURN * FUNCTION_SIZE, UINT64_C(0xd4000001d2801168), 8, false);
    frames[PLAIN].program = frames[OTHER].program = BYTES("\x44\x2d\x0e\x20\x9d\x02\x9e\x01");
    frames[FRAMED].program = BYTES("\x0c\x1d\x10\x9d\x02\x9e\x01");
}

struct wisp_buffer program_file(uint16_t machine, enum table_form form)
{
    uint8_t code[FUNCTION_COUNT * FUNCTION_SIZE];
    struct draft_frame frames[FUNCTION_COUNT];
    for (size_t i = 0; i < FUNCTION_COUNT; i++)
        frames[i] = (struct draft_frame){TEXT + i * FUNCTION_SIZE, FUNCTION_SIZE, BYTES("")};
    frames[BROKEN].program = BYTES("\x0b");
    (machine == EM_X86_64 ? write_x86_64 : write_arm64)(code, frames);

    struct elf_draft draft = {.machine = machine, .word = 8, .entry = TEXT};
    elf_add_text(&draft, (struct wisp_bytes){code, sizeof(code)});
    draft.sections[TEXT_SECTION].name = ".plt"; /* stubs are sought in no other */
    elf_add_frames(&draft, form, frames, machine == EM_X86_64 ? SIGRETURN : STUB);
    return elf_finish(&draft);
}

static bool find_region(void *context, uint64_t address, struct wisp_code_region *region)
{
    struct process *process = context;
    const struct wisp_code_region regions[] = {
        {LOADED_AT, REGION_SIZE, 0, process, process->rules, false},
        {GENERATED, REGION_SIZE, GENERATED, NULL, NULL, true},
        {FILELESS, REGION_SIZE, 0, NULL, NULL, false},
    };
    for (size_t i = 0; i < WISP_COUNT_OF(regions); i++) {
        if (address - regions[i].start < regions[i].size) {
            *region = regions[i];
            return true;
        }
    }
    return false;
}

static bool read_code(void *context, uint64_t address, void *bytes, size_t size)
{
    struct wisp_bytes code = ((struct process *)context)->generated_code;
    for (size_t i = 0; i < size; i++) {
        uint64_t at = address + i - (GENERATED + 16);
        ((uint8_t *)bytes)[i] = at < code.size ? code.data[at] : 0;
    }
    return true;
}

bool process_load(struct process *process, struct wisp_bytes file)
{
    *process = (struct process){
        .space = {.find = find_region, .read_code = read_code, .context = process},
        .memory = {.copy_address = STACK, .copy = {process->stack, sizeof(process->stack)}},
    };
    if (!elf_parse_copy(&process->elf, file))
        return false;
    process->rules = wisp_rules_new(&process->elf, NULL);
    if (process->rules)
        set_register(process, process->elf.arch->sp, STACK);
    return process->rules;
}

void process_open(struct process *process, uint16_t machine, enum table_form form)
{
    struct wisp_buffer file = program_file(machine, form);
    assert_true(process_load(process, bytes_of(&file)));
    wisp_buffer_free(&file);
}

void process_close(struct process *process)
{
    wisp_rules_free(process->rules);
    wisp_elf_close(&process->elf);
}

uint64_t address_of(enum function function)
{
    return LOADED_AT + (TEXT - BASE) + (uint64_t)function * FUNCTION_SIZE;
}

uint64_t return_into(const struct process *process, enum function function)
{
    return address_of(function) + CALL_AT + (process->elf.machine == EM_X86_64 ? 5 : 4);
}

uint64_t slot_address(size_t slot)
{
    return STACK + slot * sizeof(uint64_t);
}

void set_slot(struct process *process, size_t slot, uint64_t value)
{
    store_number(process->stack + slot * sizeof(value), value, sizeof(value), false);
}

void set_register(struct process *process, unsigned number, uint64_t value)
{
    process->registers.values[number] = value;
    process->registers.known |= 1U << number;
}

enum wisp_ending process_walk(struct process *process, uint64_t pc)
{
    process->registers.pc = pc;
    process->frames = (struct wisp_frames){.items = process->items, .limit = MAX_FRAMES};
    wisp_walk_start(&process->walk, wisp_unwind_arch_of(process->elf.arch), &process->registers);
    return wisp_walk_run(&process->walk, &process->memory, &process->space, &process->frames);
}

const char *frame_names(const struct wisp_frames *frames)
{
    static const char *const names[] = {"start", "plain", "other", "framed", "leaf", "broken", "stub", "sigreturn"};
    struct capture text;
    capture_start(&text);
    for (size_t i = 0; i < frames->count; i++) {
        const struct wisp_frame *frame = &frames->items[i];
        uint64_t function = (frame->offset - (TEXT - BASE)) / FUNCTION_SIZE;
        fprintf(text.out, "%s%s%s", i ? " " : "", frame->image && function < FUNCTION_COUNT ? names[function] : "?",
                frame->flags & WISP_FRAME_RETURN ? "" : "!");
    }
    return capture_end(&text);
}
