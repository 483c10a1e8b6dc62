/* The targets for ELF files and their parts. A part is put in a file of its own, and then stacks are walked through it.
 */
#include "elf_files.h"
#include "image/plt.h"
#include "image/zip.h"
#include "profile/line_table.h"
#include "profile/lines.h"
#include "targets.h"
#include "unwind/walk.h"

enum {
    PLACES = 8, /* that are tried in each input */
    MOST_FRAMES = 6,
    STACK_WORDS = 64,
    CODE_SIZE = 128,
    EXIDX_ENTRY_SIZE = 8
};

#define STACK UINT64_C(0x7f000000)

static const struct {
    uint16_t machine;
    uint8_t word;
} machines[] = {{EM_ARM, 4}, {EM_AARCH64, 8}, {EM_X86_64, 8}};

static bool find_region(void *context, uint64_t address, struct wisp_code_region *region)
{
    struct wisp_rules *rules = context;
    *region = (struct wisp_code_region){BASE, rules->code.elf->file.size, 0, rules, rules, false};
    return address - region->start < region->size;
}

/* The registers and the stack are full of addresses of code and of the stack, so that walks get somewhere. */
static void walk_from(struct wisp_rules *rules, uint64_t offset, uint64_t span, uint64_t *seed)
{
    const struct wisp_arch *arch = rules->arch->arch;
    uint8_t stack[STACK_WORDS * sizeof(uint64_t)];
    struct wisp_registers registers = {.pc = BASE + offset + random_below(seed, span), .known = UINT32_MAX};
    registers.pc &= arch->code_mask;
    for (size_t at = 0; at < sizeof(stack); at += arch->word_size) {
        uint64_t word =
            random_below(seed, 2) ? BASE + offset + random_below(seed, span) : STACK + at + 2 * sizeof(word);
        store_number(stack + at, word, arch->word_size, false);
        registers.values[at / arch->word_size % WISP_MAX_REGISTERS] = word;
    }
    registers.values[arch->sp] = STACK;

    struct wisp_frame items[MOST_FRAMES];
    struct wisp_walk walk;
    wisp_walk_start(&walk, rules->arch, &registers);
    wisp_walk_run(&walk, &(struct wisp_memory){.copy_address = STACK, .copy = {stack, sizeof(stack)}},
                  &(struct wisp_address_space){.find = find_region, .context = rules},
                  &(struct wisp_frames){.items = items, .limit = MOST_FRAMES});
    wisp_rules_at(rules, offset + random_below(seed, span), random_below(seed, 1U << WISP_FRAME_FLAG_BITS));
}

static void unwind_through(struct wisp_elf *elf, uint64_t offset, uint64_t span)
{
    uint64_t seed = 1;
    struct wisp_rules *rules = span > 0 ? wisp_rules_new(elf, NULL) : NULL;
    for (int i = 0; rules && i < PLACES; i++)
        walk_from(rules, offset, span, &seed);
    wisp_rules_free(rules);
}

static void look_up_places(struct wisp_elf *elf, uint64_t address)
{
    struct wisp_error error;
    struct wisp_symbols *symbols = wisp_symbols_load(elf, NULL);
    struct wisp_lines *lines = wisp_lines_open(elf, NULL, &error);
    uint64_t seed = 1;
    for (int i = 0; symbols && i < PLACES; i++) {
        uint64_t place = address - CODE_SIZE / 2 + random_below(&seed, CODE_SIZE);
        struct wisp_symbol symbol;
        if (wisp_symbols_find(symbols, place, WISP_UNKNOWN_START, &symbol) && strlen(symbol.name) > WISP_MAX_NAME_SIZE)
            abort();
        wisp_plt_stub_at(elf, place, &(struct wisp_plt_stub){0});
        if (lines)
            wisp_lines_find(lines, place, &(struct wisp_inline_chain){0});
    }
    if (symbols)
        wisp_symbols_address_of(symbols, "main", &address);
    wisp_lines_free(lines);
    wisp_symbols_free(symbols);
}

static void use_elf(struct wisp_elf *elf)
{
    wisp_elf_code_checksum(elf);
    wisp_elf_is_program(elf);
    look_up_places(elf, elf->entry);
    WISP_FOR_EACH (segment, &elf->segments) {
        if (segment->type == PT_LOAD && (segment->flags & PF_X)) {
            unwind_through(elf, segment->offset, WISP_MIN(segment->file_size, elf->file.size));
            break;
        }
    }
}

void fuzz_elf(struct wisp_bytes input)
{
    WISP_SCOPED(wisp_elf_close) struct wisp_elf elf = WISP_NO_ELF;
    if (elf_parse_copy(&elf, input))
        use_elf(&elf);
}

static struct elf_draft choose_machine(struct wisp_bytes *input)
{
    unsigned choice = take_choice(input, WISP_COUNT_OF(machines));
    return (struct elf_draft){.machine = machines[choice].machine, .word = machines[choice].word};
}

/* Each word is a call, so that any aligned address passes for a return address. */
static void add_calls(struct elf_draft *draft)
{
    uint8_t code[CODE_SIZE];
    uint32_t call = draft->machine == EM_ARM ? 0xebfffffe : 0x94000000;
    for (size_t at = 0; at < sizeof(code); at += sizeof(call))
        store_number(code + at, draft->machine == EM_X86_64 ? 0xd0ffd0ff : call, sizeof(call), false);
    elf_add_text(draft, (struct wisp_bytes){code, sizeof(code)});
}

static void unwind_draft(struct elf_draft *draft, size_t code_size)
{
    WISP_SCOPED(wisp_elf_close) struct wisp_elf elf = WISP_NO_ELF;
    elf_finish_and_parse(draft, &elf);
    unwind_through(&elf, TEXT - BASE, code_size);
}

/* The input is a whole table, or else the program of one function in a sound table. */
void fuzz_cfi(struct wisp_bytes input)
{
    struct elf_draft draft = choose_machine(&input);
    unsigned form = take_choice(&input, TABLE_FORM_COUNT + 2);
    add_calls(&draft);
    if (form < TABLE_FORM_COUNT)
        elf_add_frames(&draft, form, &(struct draft_frame){TEXT, CODE_SIZE, input}, 1);
    else
        elf_add_section(&draft, form == TABLE_FORM_COUNT ? ".eh_frame" : ".debug_frame", SHT_PROGBITS, input);
    unwind_draft(&draft, CODE_SIZE);
}

/* The first byte says how many entries the index has. What follows them serves as .ARM.extab. */
void fuzz_exidx(struct wisp_bytes input)
{
    struct elf_draft draft = {.machine = EM_ARM, .word = sizeof(uint32_t)};
    size_t size = take_choice(&input, UINT8_MAX) * EXIDX_ENTRY_SIZE;
    add_calls(&draft);
    uint64_t address = elf_add_section(&draft, ".ARM.exidx", SHT_ARM_EXIDX, input);
    draft.segments[++draft.segment_count] =
        (struct wisp_elf_segment){PT_ARM_EXIDX, PF_R, address - BASE, address, size, size};
    unwind_draft(&draft, CODE_SIZE);
}

void fuzz_code(struct wisp_bytes input)
{
    struct elf_draft draft = choose_machine(&input);
    elf_add_text(&draft, input);
    unwind_draft(&draft, input.size);
}

void fuzz_lines(struct wisp_bytes input)
{
    WISP_SCOPED(wisp_elf_close) struct wisp_elf elf = WISP_NO_ELF;
    WISP_SCOPED(wisp_line_table_free) struct wisp_line_table table = {0};
    struct elf_draft draft = choose_machine(&input);
    add_calls(&draft);
    elf_finish_and_parse(&draft, &elf);
    wisp_line_table_read(&table, wisp_cursor_over(input, false), &elf);
    for (uint64_t address = TEXT; address < TEXT + CODE_SIZE; address += CODE_SIZE / PLACES) {
        const struct wisp_line_row *row = wisp_line_table_find(&table, address);
        if (row && row->address > address)
            abort();
    }
}

void fuzz_zip(struct wisp_bytes input)
{
    WISP_SCOPED(wisp_file_close) struct wisp_file archive = WISP_NO_FILE;
    WISP_SCOPED(wisp_elf_close) struct wisp_elf elf = WISP_NO_ELF;
    static struct wisp_zip_member member;
    uint8_t *copy = MUST(malloc(input.size + 1));
    memcpy(copy, input.data, input.size);
    wisp_file_from_memory(&archive, copy, input.size);
    if (!wisp_zip_member_at(&archive, input.size / 2, &member) && !wisp_zip_member_named(&archive, "lib/a.so", &member))
        return;
    if (!wisp_file_holds(&archive, member.offset, member.size))
        abort();
    wisp_zip_open_elf(&archive, &member, &elf);
}
