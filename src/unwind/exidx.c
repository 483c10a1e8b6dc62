#include "unwind/exidx.h"

#include "unwind/decode_arm.h"

enum {
    WORD = 4,
    ENTRY_SIZE = 8,
    CANNOT_UNWIND = 1,
    MAX_EXTRA_WORDS = 15,
    FINISH = 0xb0,
    DOUBLE = 8
};

struct program {
    uint8_t bytes[(MAX_EXTRA_WORDS + 1) * WORD];
    size_t size;
};

/* The virtual stack pointer, as a register and an offset, and where each register was popped from. */
struct unwinder {
    struct wisp_cursor opcodes; /* its overrun flag marks every kind of failure */
    unsigned base;
    uint32_t offset;
    uint32_t popped;
    struct wisp_place places[WISP_ARM_PC + 1];
};

static uint32_t data_word(struct wisp_code *code, uint32_t address)
{
    const uint8_t *bytes = wisp_code_bytes(code, address, WORD);
    return bytes ? (uint32_t)wisp_load(bytes, WORD, code->elf->big_endian) : CANNOT_UNWIND;
}

/* A 31-bit distance from its own place. */
static uint32_t pointer_at(struct wisp_code *code, uint32_t address)
{
    return address + (uint32_t)wisp_sign_extend(data_word(code, address), 31);
}

/* The address of the entry that covers `address`, or 0. */
static uint32_t find_entry(struct wisp_code *code, uint32_t address)
{
    const struct wisp_elf_segment *table = wisp_elf_segment_of_type(code->elf, PT_ARM_EXIDX);
    uint32_t low = 0;
    for (uint32_t high = table ? (uint32_t)table->file_size / ENTRY_SIZE : 0; low < high;) {
        uint32_t middle = low + (high - low) / 2;
        if ((pointer_at(code, (uint32_t)table->address + middle * ENTRY_SIZE) & ~1U) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? (uint32_t)table->address + (low - 1) * ENTRY_SIZE : 0;
}

static void add_opcodes(struct program *program, uint32_t word, unsigned count)
{
    while (count-- > 0)
        program->bytes[program->size++] = (uint8_t)(word >> 8 * count);
}

static bool read_program(struct wisp_code *code, uint32_t entry, struct program *program)
{
    uint32_t at = entry + WORD;
    uint32_t word = data_word(code, at);
    if (word == CANNOT_UNWIND)
        return false;
    if (!wisp_bit(word, 31)) {
        at = pointer_at(code, at);
        word = data_word(code, at);
    }

    unsigned extra_words = 0;
    if (!wisp_bit(word, 31)) { /* a personality routine; those of gcc and clang keep the opcodes after it */
        at += WORD;
        word = data_word(code, at);
        extra_words = word >> 24;
        add_opcodes(program, word, 3);
    } else if (word >> 24 == 0x80) {
        add_opcodes(program, word, 3);
    } else if (word >> 24 <= 0x82) {
        extra_words = wisp_bits(word, 23, 16);
        add_opcodes(program, word, 2);
    }
    if (program->size == 0 || extra_words > MAX_EXTRA_WORDS || !wisp_code_bytes(code, at, (extra_words + 1) * WORD))
        return false;
    for (unsigned i = 1; i <= extra_words; i++)
        add_opcodes(program, data_word(code, at + i * WORD), WORD);
    return true;
}

static void require(struct unwinder *unwinder, bool condition)
{
    if (!condition)
        unwinder->opcodes.overrun = true;
}

static void pop(struct unwinder *unwinder, uint32_t mask)
{
    require(unwinder, mask != 0 && !wisp_bit(unwinder->popped, WISP_ARM_SP));
    for (unsigned number = 0; number <= WISP_ARM_PC; number++) {
        if (wisp_bit(mask, number)) {
            unwinder->places[number] = wisp_saved_at(unwinder->base, (int32_t)unwinder->offset);
            unwinder->offset += WORD;
        }
    }
    unwinder->popped |= mask;
}

/* The opcodes from 0xb1 up, most of which pop registers that are of no interest. Returns the bytes passed over. */
static uint32_t run_high_opcode(struct unwinder *unwinder, uint8_t opcode)
{
    struct wisp_cursor *opcodes = &unwinder->opcodes;
    uint32_t count = (opcode & 7U) + 1;
    if (opcode == 0xb1) {
        uint8_t mask = wisp_take_u8(opcodes);
        require(unwinder, mask <= 0xf);
        pop(unwinder, mask);
        return 0;
    }
    if (opcode == 0xb2)
        return 0x204 + (uint32_t)wisp_take_varint(opcodes) * WORD;
    if (opcode == 0xb3 || opcode == 0xc6 || opcode == 0xc8 || opcode == 0xc9)
        return ((wisp_take_u8(opcodes) & 0xfU) + 1) * DOUBLE + (opcode == 0xb3 ? WORD : 0);
    if (opcode == 0xb4 || opcode == 0xb5) /* pointer authentication */
        return opcode == 0xb4 ? WORD : 0;
    if (opcode >= 0xb8 && opcode <= 0xbf)
        return count * DOUBLE + WORD;
    if (opcode == 0xc7)
        return (uint32_t)__builtin_popcount(wisp_take_u8(opcodes)) * WORD;
    require(unwinder, (opcode >= 0xc0 && opcode <= 0xc5) || (opcode >= 0xd0 && opcode <= 0xd7));
    return count * DOUBLE;
}

static void run_opcode(struct unwinder *unwinder, uint8_t opcode)
{
    uint32_t words = (opcode & 0x3fU) + 1;
    if (opcode < 0x80) {
        unwinder->offset += opcode < 0x40 ? words * WORD : 0 - words * WORD;
    } else if (opcode < 0x90) {
        pop(unwinder, ((opcode & 0xfU) << 8 | wisp_take_u8(&unwinder->opcodes)) << 4);
    } else if (opcode < 0xa0) {
        unwinder->base = opcode & 0xfU;
        unwinder->offset = 0;
        require(unwinder, unwinder->base != WISP_ARM_SP && unwinder->base != WISP_ARM_PC &&
                              !wisp_bit(unwinder->popped, unwinder->base));
    } else if (opcode < FINISH) {
        pop(unwinder, ((2U << (opcode & 7)) - 1) << 4 | (uint32_t)wisp_bit(opcode, 3) << WISP_ARM_LR);
    } else {
        unwinder->offset += run_high_opcode(unwinder, opcode);
    }
}

static struct wisp_place from_cfa(const struct unwinder *unwinder, unsigned number)
{
    struct wisp_place place = unwinder->places[number];
    if (place.base != unwinder->base || wisp_bit(unwinder->popped, WISP_ARM_SP))
        return place;
    return wisp_saved_at(WISP_BASE_CFA, (int32_t)((uint32_t)place.offset - unwinder->offset));
}

bool wisp_exidx_rule(struct wisp_code *code, uint32_t address, struct wisp_rule *rule)
{
    struct program program = {0};
    uint32_t entry = find_entry(code, address);
    if (!entry || !read_program(code, entry, &program))
        return false;
    struct unwinder unwinder = {.opcodes = wisp_cursor_over((struct wisp_bytes){program.bytes, program.size}, false),
                                .base = WISP_ARM_SP};
    while (wisp_cursor_left(&unwinder.opcodes) > 0) {
        uint8_t opcode = wisp_take_u8(&unwinder.opcodes);
        if (opcode == FINISH)
            break;
        run_opcode(&unwinder, opcode);
    }
    if (unwinder.opcodes.overrun)
        return false;

    unsigned returns_through = wisp_bit(unwinder.popped, WISP_ARM_PC) ? WISP_ARM_PC : WISP_ARM_LR;
    wisp_rule_start(rule,
                    wisp_bit(unwinder.popped, WISP_ARM_SP) ? unwinder.places[WISP_ARM_SP]
                                                           : wisp_value_of(unwinder.base, (int32_t)unwinder.offset),
                    wisp_bit(unwinder.popped, returns_through) ? from_cfa(&unwinder, returns_through)
                                                               : wisp_value_of(WISP_ARM_LR, 0));
    for (unsigned number = 0; number < WISP_ARM_IP; number++)
        if (wisp_bit(unwinder.popped & wisp_arch_arm.preserved, number))
            wisp_rule_add(rule, number, from_cfa(&unwinder, number));
    return true;
}
