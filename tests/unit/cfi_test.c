/* Call frame programs, the tables that hold them, and DWARF expressions. */
#include "elf_files.h"
#include "unwind/cfi.h"
#include "unwind/expression.h"

static void print_place(FILE *out, struct wisp_place place)
{
    const char *saved = place.kind == WISP_PLACE_SAVED ? "*" : "";
    if (place.kind == WISP_PLACE_UNKNOWN)
        fputs("?", out);
    else if (place.base == WISP_BASE_EXPRESSION)
        fprintf(out, "%sexpression", saved);
    else if (place.base == WISP_BASE_CFA)
        fprintf(out, "%scfa%+d", saved, (int)place.offset);
    else
        fprintf(out, "%sr%d%+d", saved, place.base, (int)place.offset);
}

/* The x86-64 rule this far into a function: its CFA, its return address, then its registers. */
static const char *rule_at(struct wisp_bytes program, uint64_t offset)
{
    struct wisp_cfi_entry entry = {.start = TEXT,
                                   .size = 0x100000,
                                   .code_alignment = 1,
                                   .data_alignment = -8,
                                   .return_register = 16,
                                   .common_program = wisp_cursor_over(BYTES("\x0c\x07\x08\x90\x01"), false),
                                   .program = wisp_cursor_over(program, false)};
    WISP_SCOPED(wisp_interner_free) struct wisp_interner expressions = {0};
    struct wisp_rule rule;
    if (!wisp_cfi_rule(&wisp_arch_x86_64, &entry, TEXT + offset, &expressions, &rule))
        return "broken";
    if (rule.kind == WISP_RULE_ROOT)
        return "root";
    struct capture text;
    print_place(capture_start(&text), rule.cfa);
    fputc(' ', text.out);
    print_place(text.out, rule.return_address);
    for (size_t i = 0; i < rule.count; i++) {
        fprintf(text.out, " r%d=", rule.registers[i].target);
        print_place(text.out, rule.registers[i]);
    }
    return capture_end(&text);
}

TEST(each_instruction_sets_its_part_of_the_rule)
{
    const struct {
        struct wisp_bytes program;
        const char *rule;
    } cases[] = {
        {BYTES("\x00\x2e\x10"), "r7+8 *cfa-8"},
        {BYTES("\x0e\x90\x01\x83\x02"), "r7+144 *cfa-8 r3=*cfa-16"},
        {BYTES("\x0e\x10\x0d\x06"), "r6+16 *cfa-8"},
        {BYTES("\x12\x06\x7e"), "r6+16 *cfa-8"},
        {BYTES("\x13\x7c"), "r7+32 *cfa-8"},
        {BYTES("\x05\x0c\x03\x11\x0d\x7f\x2f\x0e\x02"), "r7+8 *cfa-8 r12=*cfa-24 r13=*cfa+8 r14=*cfa+16"},
        {BYTES("\x14\x03\x02\x15\x06\x7f"), "r7+8 *cfa-8 r3=cfa-16 r6=cfa+8"},
        {BYTES("\x09\x10\x05"), "r7+8 r5+0"},
        {BYTES("\x07\x03"), "r7+8 *cfa-8 r3=?"},
        {BYTES("\x83\x02\x08\x03\x86\x03\xc6\x90\x05\x06\x10"), "r7+8 *cfa-8"},
        {BYTES("\x05\x50\x02\x80\x02"), "r7+8 *cfa-8"}, /* a vector register, and one that calls do not keep */
        {BYTES("\x0f\x01\x30\x10\x03\x01\x30\x16\x06\x01\x30"), "expression *cfa-8 r3=*expression r6=expression"},
        {BYTES("\x07\x10"), "root"},
        {BYTES("\x0b"), "broken"},
        {BYTES("\x0e"), "broken"},
        {BYTES("\x3f\x00"), "broken"},
        {BYTES("\x0e\xff\xff\xff\xff\x0f"), "broken"},
        {BYTES("\x0f\x01\x30\x0e\x08"), "broken"},
    };
    for (size_t i = 0; i < WISP_COUNT_OF(cases); i++)
        assert_string_equal(rule_at(cases[i].program, 0), cases[i].rule);
}

TEST(a_row_holds_from_its_address_to_the_next)
{
    struct wisp_bytes program = BYTES("\x41\x0e\x10\x02\x40\x0e\x18\x03\x00\x01\x0e\x20\x04\x00\x00\x01\x00\x0e\x28");
    const uint64_t starts[] = {1, 0x41, 0x141, 0x10141};
    const char *const rules[] = {"r7+8 *cfa-8", "r7+16 *cfa-8", "r7+24 *cfa-8", "r7+32 *cfa-8", "r7+40 *cfa-8"};
    for (size_t i = 0; i < WISP_COUNT_OF(starts); i++) {
        assert_string_equal(rule_at(program, starts[i] - 1), rules[i]);
        assert_string_equal(rule_at(program, starts[i]), rules[i + 1]);
    }
}

TEST(a_remembered_row_comes_back_after_an_epilogue)
{
    struct wisp_bytes program = BYTES("\x0e\x10\x83\x02\x41\x0a\x0e\x08\xc3\x41\x0b");
    assert_string_equal(rule_at(program, 1), "r7+8 *cfa-8");
    assert_string_equal(rule_at(program, 2), "r7+16 *cfa-8 r3=*cfa-16");
    uint8_t remembering[1000];
    memset(remembering, 0x0a, sizeof(remembering));
    assert_string_equal(rule_at((struct wisp_bytes){remembering, sizeof(remembering)}, 0), "broken");
}

static void check_table(struct elf_draft draft, enum table_form form)
{
    const struct draft_frame frames[] = {{TEXT, 0x10, BYTES("\x0e\x10")},
                                         {TEXT + 0x10, 0x08, BYTES("\x0e\x20")},
                                         {TEXT + 0x30, 0x10, BYTES("\x0e\x30")}};
    WISP_SCOPED(wisp_elf_close) struct wisp_elf elf;
    elf_add_frames(&draft, form, frames, WISP_COUNT_OF(frames));
    elf_finish_and_parse(&draft, &elf);
    WISP_SCOPED(wisp_pages_free) struct wisp_pages pages = {.file = &elf.file};
    WISP_SCOPED(wisp_cfi_close) struct wisp_cfi_table table;
    if (form < DEBUG_FRAME)
        wisp_cfi_open_eh_frame(&table, &elf, &pages);
    else
        wisp_cfi_open_debug_frame(&table, &elf);
    assert_int_equal(table.search_count, form == EH_FRAME_WITH_HEADER ? WISP_COUNT_OF(frames) : 0);

    for (uint64_t address = TEXT - 1; address <= TEXT + 0x40; address++) {
        const struct draft_frame *expected = NULL;
        for (size_t i = 0; i < WISP_COUNT_OF(frames); i++)
            expected = address - frames[i].start < frames[i].size ? &frames[i] : expected;
        struct wisp_cfi_entry entry;
        assert_int_equal(wisp_cfi_find(&table, address, &entry), expected != NULL);
        if (!expected)
            continue;
        assert_true(entry.start == expected->start && entry.size == expected->size);
        assert_true(entry.data_alignment == -8 && entry.return_register == 16);
        assert_int_equal(entry.program.size, expected->program.size);
        assert_memory_equal(entry.program.base, expected->program.data, expected->program.size);
    }
}

TEST(tables_of_each_form_class_and_byte_order_cover_exactly_their_functions)
{
    for (unsigned i = 0; i < 4; i++) {
        struct elf_draft draft = {.machine = EM_X86_64, .word = i & 1 ? 8 : 4, .big_endian = i & 2};
        for (unsigned form = 0; form < TABLE_FORM_COUNT; form++)
            check_table(draft, form);
        draft.has_no_sections = true;
        check_table(draft, EH_FRAME_WITH_HEADER);
    }
}

/* Register n below 20 holds 0x100 times n. */
static bool read_register(void *context, uint64_t number, uint64_t *value)
{
    (void)context;
    *value = number * 0x100;
    return number < 20;
}

/* A word from 0x100 up holds its address plus its size. */
static bool read_memory(void *context, uint64_t address, size_t size, uint64_t *value)
{
    (void)context;
    *value = address + size;
    return address >= 0x100;
}

static bool evaluate(struct wisp_bytes program, uint8_t word_size, uint64_t *result)
{
    struct wisp_expression_inputs inputs = {read_register, read_memory, NULL, word_size, NULL};
    return wisp_evaluate_expression(wisp_cursor_over(program, false), &inputs, result);
}

TEST(each_operation_gives_its_value_in_both_word_sizes)
{
    const struct {
        struct wisp_bytes program;
        int64_t value;
    } cases[] = {
        {BYTES("\x4f\x96"), 31},
        {BYTES("\x08\xff"), 255},
        {BYTES("\x09\xff"), -1},
        {BYTES("\x0a\x01\x80"), 0x8001},
        {BYTES("\x0d\xfe\xff\xff\xff"), -2},
        {BYTES("\x10\x80\x01"), 128},
        {BYTES("\x11\x7d"), -3},
        {BYTES("\x77\x78"), 0x6f8},
        {BYTES("\x92\x11\x01"), 0x1101},
        {BYTES("\x71\x00\x94\x02"), 0x102},
        {BYTES("\x33\x12\x1e"), 9},
        {BYTES("\x31\x32\x13"), 1},
        {BYTES("\x31\x32\x14"), 1},
        {BYTES("\x31\x32\x33\x15\x02"), 1},
        {BYTES("\x31\x35\x16\x1c"), 4},
        {BYTES("\x31\x32\x33\x17"), 2},
        {BYTES("\x31\x32\x33\x17\x13\x13"), 3},
        {BYTES("\x11\x7d\x19"), 3},
        {BYTES("\x33\x1f"), -3},
        {BYTES("\x30\x20"), -1},
        {BYTES("\x36\x33\x1a"), 2},
        {BYTES("\x36\x33\x21"), 7},
        {BYTES("\x36\x33\x27"), 5},
        {BYTES("\x11\x79\x32\x1b"), -3},
        {BYTES("\x37\x34\x1d"), 3},
        {BYTES("\x31\x23\x10"), 17},
        {BYTES("\x33\x32\x24"), 12},
        {BYTES("\x3c\x32\x25"), 3},
        {BYTES("\x11\x78\x31\x26"), -4},
        {BYTES("\x11\x7f\x31\x2d"), 1},
        {BYTES("\x31\x31\x2c"), 1},
        {BYTES("\x31\x31\x2b"), 0},
        {BYTES("\x31\x31\x2a"), 1},
        {BYTES("\x31\x32\x29"), 0},
        {BYTES("\x31\x32\x2e"), 1},
        {BYTES("\x35\x31\x28\x01\x00\x36"), 5},
        {BYTES("\x35\x30\x28\x01\x00\x36"), 6},
        {BYTES("\x35\x2f\x01\x00\x36"), 5},
    };
    for (size_t i = 0; i < WISP_COUNT_OF(cases); i++) {
        uint64_t wide = 0;
        uint64_t narrow = 0;
        if (!evaluate(cases[i].program, 8, &wide) || !evaluate(cases[i].program, 4, &narrow) ||
            wide != (uint64_t)cases[i].value || narrow != (uint32_t)cases[i].value)
            fail_msg("case %zu is wrong", i);
    }
}

TEST(senseless_expressions_fail)
{
    const struct wisp_bytes programs[] = {
        BYTES(""),
        BYTES("\x31\x22"),
        BYTES("\x31\x30\x1b"),
        BYTES("\x31\x30\x1d"),
        BYTES("\x30\x06"),
        BYTES("\x8f\x00"),
        BYTES("\x71\x00\x94\x09"),
        BYTES("\x31\x15\x01"),
        BYTES("\x31\x31\xe0"),
        BYTES("\x31\x2f\x10\x00"),
        BYTES("\x31\x2f\xfd\xff"),
        BYTES("\x31\x2f\xfc\xff"),
    };
    for (size_t i = 0; i < WISP_COUNT_OF(programs); i++) {
        uint64_t result = 0;
        if (evaluate(programs[i], 8, &result))
            fail_msg("case %zu was accepted", i);
    }
}

TEST(random_programs_end_with_a_value_that_fits_or_a_failure)
{
    uint64_t seed = 5;
    size_t values = 0;
    for (int round = 0; round < 20000; round++) {
        uint8_t program[12] = {0x09, 0x80, 0x31, 0x4f};
        for (size_t i = 4; i < sizeof(program); i++)
            program[i] = (uint8_t)random_below(&seed, round % 2 ? 0x38 : 0x100);
        size_t size = 5 + random_below(&seed, 8);
        uint64_t result = 0;
        if (evaluate((struct wisp_bytes){program, size}, 4, &result)) {
            assert_true(result <= UINT32_MAX);
            values++;
        }
        assert_true(*rule_at((struct wisp_bytes){program + 4, size - 4}, random_below(&seed, 64)));
    }
    assert_true(values > 500);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_instruction_sets_its_part_of_the_rule),
        cmocka_unit_test(a_row_holds_from_its_address_to_the_next),
        cmocka_unit_test(a_remembered_row_comes_back_after_an_epilogue),
        cmocka_unit_test(tables_of_each_form_class_and_byte_order_cover_exactly_their_functions),
        cmocka_unit_test(each_operation_gives_its_value_in_both_word_sizes),
        cmocka_unit_test(senseless_expressions_fail),
        cmocka_unit_test(random_programs_end_with_a_value_that_fits_or_a_failure),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
