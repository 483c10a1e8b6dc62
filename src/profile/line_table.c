#include "profile/line_table.h"

#define LONG_FORMAT_MARK 0xffffffffU

enum {
    OLDEST_VERSION = 2,
    VERSION_WITH_BUNDLES = 4,
    VERSION_WITH_ADDRESS_SIZE = 5,
    NEWEST_VERSION = 5,
};

enum {
    OP_EXTENDED = 0,
    OP_COPY = 1,
    OP_ADVANCE_PC = 2,
    OP_ADVANCE_LINE = 3,
    OP_SET_FILE = 4,
    OP_CONST_ADD_PC = 8,
    OP_FIXED_ADVANCE_PC = 9,
    OP_HIGHEST = 255,
    EXTENDED_END_SEQUENCE = 1,
    EXTENDED_SET_ADDRESS = 2,
};

#define FIRST_ROW ((struct wisp_line_row){.file = 1, .line = 1})

struct machine {
    struct wisp_line_table *table;
    const struct wisp_elf *elf;
    struct wisp_cursor program;
    uint8_t instruction_size, line_range, first_special;
    int64_t line_base;
    struct wisp_bytes operand_counts; /* of the standard opcodes, from 1 */
    struct wisp_line_row row;
    size_t first_row; /* of this sequence */
};

static bool read_header(struct machine *machine, struct wisp_cursor section)
{
    uint64_t length = wisp_take_u32(&section);
    bool is_long = length == LONG_FORMAT_MARK;
    machine->program = wisp_take_cursor(&section, is_long ? wisp_take_u64(&section) : length);
    struct wisp_cursor *program = &machine->program;
    uint16_t version = wisp_take_u16(program);
    if (version >= VERSION_WITH_ADDRESS_SIZE)
        wisp_skip(program, 2); /* the sizes of an address and of a segment selector */
    struct wisp_cursor header = wisp_take_cursor(program, is_long ? wisp_take_u64(program) : wisp_take_u32(program));
    machine->instruction_size = wisp_take_u8(&header);
    wisp_skip(&header, version >= VERSION_WITH_BUNDLES ? 2 : 1); /* operations in a bundle; the default of is_stmt */
    machine->line_base = wisp_take_signed(&header, 1);
    machine->line_range = wisp_take_u8(&header);
    machine->first_special = wisp_take_u8(&header);
    machine->operand_counts = wisp_take_bytes(&header, machine->first_special - 1U);
    return !header.overrun && version >= OLDEST_VERSION && version <= NEWEST_VERSION && machine->line_range > 0;
}

/* Of the rows at one address, the last holds. */
static bool add_row(struct machine *machine)
{
    struct wisp_line_table *table = machine->table;
    if (table->rows.count > machine->first_row &&
        table->rows.items[table->rows.count - 1].address == machine->row.address)
        table->rows.count--;
    return WISP_PUSH(&table->rows, machine->row);
}

static bool end_sequence(struct machine *machine)
{
    struct wisp_line_table *table = machine->table;
    struct wisp_line_sequence sequence = {machine->first_row, table->rows.count - machine->first_row};
    uint64_t end = machine->row.address;
    machine->row = FIRST_ROW;
    if (sequence.row_count == 0 || !wisp_elf_is_code(machine->elf, table->rows.items[sequence.first_row].address)) {
        table->rows.count = sequence.first_row;
        return true;
    }
    machine->first_row = table->rows.count;
    return WISP_PUSH(&table->sequences, sequence) &&
           wisp_spans_add(&table->spans, table->rows.items[sequence.first_row].address, end,
                          (uint32_t)table->sequences.count - 1);
}

static bool run_extended(struct machine *machine)
{
    struct wisp_cursor operands = wisp_take_cursor(&machine->program, wisp_take_varint(&machine->program));
    uint8_t opcode = wisp_take_u8(&operands);
    size_t width = wisp_cursor_left(&operands);
    if (opcode == EXTENDED_SET_ADDRESS && width >= 1 && width <= sizeof(uint64_t))
        machine->row.address = wisp_take(&operands, width);
    return opcode != EXTENDED_END_SEQUENCE || end_sequence(machine);
}

static void advance(struct machine *machine, uint64_t instructions)
{
    machine->row.address += instructions * machine->instruction_size;
}

static bool run_standard(struct machine *machine, uint8_t opcode)
{
    struct wisp_cursor *program = &machine->program;
    switch (opcode) {
    case OP_EXTENDED:
        return run_extended(machine);
    case OP_COPY:
        return add_row(machine);
    case OP_ADVANCE_PC:
        advance(machine, wisp_take_varint(program));
        return true;
    case OP_ADVANCE_LINE:
        machine->row.line += (uint32_t)wisp_take_sleb128(program);
        return true;
    case OP_SET_FILE:
        machine->row.file = (uint32_t)wisp_take_varint(program);
        return true;
    case OP_CONST_ADD_PC:
        advance(machine, (unsigned)(OP_HIGHEST - machine->first_special) / machine->line_range);
        return true;
    case OP_FIXED_ADVANCE_PC:
        machine->row.address += wisp_take_u16(program);
        return true;
    default:
        for (unsigned i = 0; i < machine->operand_counts.data[opcode - 1]; i++)
            wisp_take_varint(program);
        return true;
    }
}

static bool run_special(struct machine *machine, unsigned number)
{
    advance(machine, number / machine->line_range);
    machine->row.line += (uint32_t)(machine->line_base + number % machine->line_range);
    return add_row(machine);
}

bool wisp_line_table_read(struct wisp_line_table *table, struct wisp_cursor cursor, const struct wisp_elf *elf)
{
    struct machine machine = {.table = table, .elf = elf, .row = FIRST_ROW};
    if (!read_header(&machine, cursor))
        return true;
    bool had_memory = true;
    while (had_memory && wisp_cursor_left(&machine.program) > 0) {
        uint8_t opcode = wisp_take_u8(&machine.program);
        had_memory = opcode < machine.first_special ? run_standard(&machine, opcode)
                                                    : run_special(&machine, (unsigned)opcode - machine.first_special);
    }
    wisp_spans_sort(&table->spans, true);
    return had_memory;
}

const struct wisp_line_row *wisp_line_table_find(const struct wisp_line_table *table, uint64_t address)
{
    uint32_t index = wisp_spans_find(&table->spans, address);
    if (index == WISP_NO_SPAN)
        return NULL;
    const struct wisp_line_sequence *sequence = &table->sequences.items[index];
    const struct wisp_line_row *rows = &table->rows.items[sequence->first_row];
    size_t count = wisp_count_up_to(rows, sequence->row_count, sizeof(*rows), address);
    return count > 0 ? &rows[count - 1] : NULL;
}

void wisp_line_table_free(struct wisp_line_table *table)
{
    WISP_FREE_VECTOR(&table->rows);
    WISP_FREE_VECTOR(&table->sequences);
    WISP_FREE_VECTOR(&table->spans);
}
