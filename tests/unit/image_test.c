/* ELF headers, symbols and PLT stubs, in files of both classes and byte orders. */
#include <fcntl.h>

#include "base/system.h"
#include "elf_files.h"
#include "image/symbols.h"

#define SCOPED_ELF WISP_SCOPED(wisp_elf_close) struct wisp_elf

static const uint8_t blank_code[0x200];

static const struct draft_symbol exported[] = {
    {"puts", .type = STT_FUNC, .binding = STB_GLOBAL, .is_undefined = true},
    {"bare", TEXT + 0x140, 0, STT_FUNC, STB_GLOBAL, false},
    {"last", TEXT + 0x180, 0x10, STT_FUNC, STB_GLOBAL, false},
};

static const struct draft_symbol all_symbols[] = {
    {"after_gap", TEXT + 0x20, 0x10, STT_FUNC, STB_LOCAL, false},
    {"first", TEXT, 0x10, STT_FUNC, STB_GLOBAL, false},
    {"m", TEXT + 0x40, 0x10, STT_FUNC, STB_LOCAL, false},
    {"__libc_malloc", TEXT + 0x40, 0x10, STT_FUNC, STB_GLOBAL, false},
    {"malloc@@GLIBC_2.2", TEXT + 0x40, 0x10, STT_FUNC, STB_WEAK, false},
    {"a", TEXT + 0x40, 0, STT_FUNC, STB_GLOBAL, false},
    {"outer", TEXT + 0x60, 0x30, STT_FUNC, STB_GLOBAL, false},
    {"inner", TEXT + 0x70, 0x08, STT_FUNC, STB_LOCAL, false},
    {"label", TEXT + 0x80, 0, STT_NOTYPE, STB_GLOBAL, false},
    {"table", TEXT + 0xa0, 0x10, STT_OBJECT, STB_GLOBAL, false},
    {"assembly", TEXT + 0x1c0, 0, STT_NOTYPE, STB_GLOBAL, false},
};

static struct elf_draft library(unsigned layout, bool has_no_sections)
{
    struct elf_draft draft = {.machine = EM_MIPS,
                              .word = layout & 1 ? 8 : 4,
                              .big_endian = layout & 2,
                              .has_no_sections = has_no_sections,
                              .entry = TEXT + 4};
    elf_add_text(&draft, (struct wisp_bytes){blank_code, sizeof(blank_code)});
    elf_add_build_id(&draft, BYTES("12345"));
    elf_add_dynamic(&draft, exported, WISP_COUNT_OF(exported), layout == 1 || layout == 2, 0);
    elf_add_symbols(&draft, all_symbols, WISP_COUNT_OF(all_symbols));
    return draft;
}

static const char *name_in(struct wisp_symbols *symbols, uint64_t address, uint64_t function_start)
{
    struct wisp_symbol symbol = {.name = "none"};
    wisp_symbols_find(symbols, address, function_start, &symbol);
    return symbol.name;
}

static const char *name_at(struct wisp_symbols *symbols, uint64_t address)
{
    return name_in(symbols, address, WISP_UNKNOWN_START);
}

TEST(headers_read_the_same_with_and_without_sections)
{
    for (unsigned i = 0; i < 8; i++) {
        struct elf_draft draft = library(i % 4, i >= 4);
        SCOPED_ELF elf;
        elf_finish_and_parse(&draft, &elf);
        assert_true(elf.word_size == draft.word && elf.big_endian == draft.big_endian);
        assert_true(elf.machine == EM_MIPS && elf.entry == TEXT + 4);
        assert_int_equal(elf.build_id.size, 5);
        assert_memory_equal(elf.build_id.bytes, "12345", 5);
        assert_int_equal(wisp_elf_section_named(&elf, ".text") == NULL, draft.has_no_sections);
        uint64_t address = 0;
        assert_true(wisp_elf_code_address(&elf, 0x210, &address));
        assert_int_equal(address, BASE + 0x210);
        assert_false(wisp_elf_code_address(&elf, elf.file.size, &address));
    }
}

TEST(the_code_checksum_follows_the_code_and_not_the_section_headers)
{
    uint32_t checksums[3];
    for (size_t i = 0; i < WISP_COUNT_OF(checksums); i++) {
        struct elf_draft draft = library(1, i == 1);
        draft.bytes.data[TEXT - BASE] = i == 2;
        SCOPED_ELF elf;
        elf_finish_and_parse(&draft, &elf);
        checksums[i] = wisp_elf_code_checksum(&elf);
    }
    assert_int_equal(checksums[0], checksums[1]);
    assert_int_not_equal(checksums[0], checksums[2]);
}

TEST(a_symbol_names_only_what_it_covers)
{
    const struct {
        uint64_t offset;
        const char *name;
    } cases[] = {{0, "first"},     {0x0f, "first"}, {0x10, "none"},      {0x1f, "none"},  {0x20, "after_gap"},
                 {0x44, "malloc"}, {0x50, "none"},  {0x74, "inner"},     {0x78, "outer"}, {0x84, "outer"},
                 {0x90, "none"},   {0xa4, "none"},  {0x1ff, "assembly"}, {0x200, "none"}};
    for (unsigned layout = 0; layout < 4; layout++) {
        struct elf_draft draft = library(layout, false);
        SCOPED_ELF elf;
        elf_finish_and_parse(&draft, &elf);
        struct wisp_symbols *symbols = MUST(wisp_symbols_load(&elf, NULL));
        assert_string_equal(name_at(symbols, TEXT - 1), "none");
        for (size_t i = 0; i < WISP_COUNT_OF(cases); i++)
            assert_string_equal(name_at(symbols, TEXT + cases[i].offset), cases[i].name);
        assert_string_equal(name_in(symbols, TEXT + 0x1f0, TEXT + 0x1e0), "none");
        wisp_symbols_free(symbols);
    }
}

TEST(a_file_without_sections_has_its_exported_names_and_those_of_its_debug_file)
{
    for (unsigned layout = 0; layout < 4; layout++) {
        struct elf_draft drafts[] = {library(layout, true), library(layout, false)};
        SCOPED_ELF elf;
        SCOPED_ELF debug;
        elf_finish_and_parse(&drafts[0], &elf);
        elf_finish_and_parse(&drafts[1], &debug);
        struct wisp_symbols *symbols = MUST(wisp_symbols_load(&elf, NULL));
        assert_string_equal(name_at(symbols, TEXT + 0x184), "last");
        assert_string_equal(name_at(symbols, TEXT), "none");
        /* Functions that are not exported may follow one with no size. */
        assert_string_equal(name_at(symbols, TEXT + 0x150), "none");
        assert_string_equal(name_in(symbols, TEXT + 0x150, TEXT + 0x140), "bare");
        wisp_symbols_free(symbols);
        symbols = MUST(wisp_symbols_load(&elf, &debug));
        assert_string_equal(name_at(symbols, TEXT), "first");
        wisp_symbols_free(symbols);
    }
}

TEST(arm_symbols_lose_their_thumb_bit_and_marks_are_no_names)
{
    const struct draft_symbol thumb[] = {{"thumb", TEXT + 1, 8, STT_FUNC, STB_GLOBAL, false},
                                         {"$d", TEXT + 8, 0, STT_NOTYPE, STB_LOCAL, false}};
    struct elf_draft draft = {.machine = EM_ARM, .word = 4};
    elf_add_text(&draft, (struct wisp_bytes){blank_code, sizeof(blank_code)});
    elf_add_symbols(&draft, thumb, WISP_COUNT_OF(thumb));
    SCOPED_ELF elf;
    elf_finish_and_parse(&draft, &elf);
    struct wisp_symbols *symbols = MUST(wisp_symbols_load(&elf, NULL));
    assert_string_equal(name_at(symbols, TEXT), "thumb");
    assert_string_equal(name_at(symbols, TEXT + 8), "none");
    wisp_symbols_free(symbols);
}

TEST(a_stub_is_named_after_its_target)
{
    const struct {
        uint16_t machine;
        struct wisp_bytes code;
        uint64_t slot;
    } stubs[] = {
        {EM_X86_64, BYTES("\xff\x25\x00\x10\x00\x00\x68\x00\x00\x00\x00\xe9\xe0\xff\xff\xff"), TEXT + 0x1006},
        {EM_X86_64, BYTES("\xf3\x0f\x1e\xfa\xf2\xff\x25\x00\x10\x00\x00\x0f\x1f\x44\x00\x00"), TEXT + 0x100b},
        {EM_X86_64, BYTES("\xff\x25\x00\x10\x00\x00\x66\x90"), TEXT + 0x1006},
        {EM_AARCH64, BYTES("\x10\x00\x00\xb0\x11\x06\x40\xf9\x10\x22\x00\x91\x20\x02\x1f\xd6"), BASE + 0x1008},
        {EM_ARM, BYTES("\x00\xc6\x8f\xe2\x01\xca\x8c\xe2\x10\xf0\xbc\xe5"), TEXT + 0x1018},
    };
    for (size_t i = 0; i < WISP_COUNT_OF(stubs); i++) {
        struct elf_draft draft = {
            .machine = stubs[i].machine, .word = stubs[i].machine == EM_ARM ? 4 : 8, .has_no_sections = true};
        elf_add_text(&draft, stubs[i].code);
        elf_add_dynamic(&draft, exported, 1, false, stubs[i].slot);
        SCOPED_ELF elf;
        elf_finish_and_parse(&draft, &elf);
        struct wisp_symbols *symbols = MUST(wisp_symbols_load(&elf, NULL));
        for (uint64_t address = TEXT - 1; address <= TEXT + stubs[i].code.size; address++)
            assert_string_equal(name_at(symbols, address), address - TEXT < stubs[i].code.size ? "puts@plt" : "none");
        wisp_symbols_free(symbols);
    }
}

TEST(a_file_that_changes_gives_no_more_names)
{
    char path[] = P_tmpdir "/wisprof-XXXXXX";
    WISP_SCOPED_FD fd = mkstemp(path);
    struct elf_draft draft = library(1, false);
    WISP_SCOPED(wisp_buffer_free) struct wisp_buffer file = elf_finish(&draft);
    assert_true(wisp_write_fully(fd, file.data, file.size));
    SCOPED_ELF elf;
    assert_true(wisp_elf_open(&elf, path));
    unlink(path);
    struct wisp_symbols *symbols = MUST(wisp_symbols_load(&elf, NULL));
    assert_string_equal(name_at(symbols, TEXT), "first");

    /* The same size, at another time. */
    assert_int_equal(futimens(fd, (const struct timespec[]){{.tv_sec = 1}, {.tv_sec = 1}}), 0);
    assert_string_equal(name_at(symbols, TEXT + 0x20), "none");
    assert_string_equal(name_at(symbols, TEXT), "first");
    assert_true(wisp_file_has_changed(&elf.file));
    wisp_symbols_free(symbols);
}

TEST(only_regular_files_open)
{
    struct wisp_file file;
    assert_false(wisp_file_open(&file, "/dev/null"));
    assert_false(wisp_file_open(&file, "/"));
    assert_int_equal(errno, EISDIR);
}

TEST(cut_and_mutated_files_give_only_symbols_that_start_before_the_address)
{
    static const uint16_t machines[] = {EM_ARM, EM_X86_64, EM_MIPS, EM_AARCH64};
    uint64_t seed = 6;
    size_t found = 0;
    for (unsigned round = 0; round < 3000; round++) {
        struct elf_draft draft = library(round % 4, round % 3 == 0);
        draft.machine = machines[round % 4];
        WISP_SCOPED(wisp_buffer_free) struct wisp_buffer file = elf_finish(&draft);
        mutate(&seed, file.data, round % 5 ? file.size : 0x100);
        SCOPED_ELF elf;
        if (!elf_parse_copy(&elf,
                            (struct wisp_bytes){file.data, round % 7 ? file.size : random_below(&seed, file.size)}))
            continue;
        wisp_elf_code_checksum(&elf);
        struct wisp_symbols *symbols = MUST(wisp_symbols_load(&elf, NULL));
        for (uint64_t address = TEXT; address < TEXT + sizeof(blank_code); address += 0x20) {
            struct wisp_symbol symbol;
            if (wisp_symbols_find(symbols, address, WISP_UNKNOWN_START, &symbol)) {
                assert_true(*symbol.name && symbol.start <= address);
                found++;
            }
        }
        wisp_symbols_free(symbols);
    }
    assert_true(found > 3000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(headers_read_the_same_with_and_without_sections),
        cmocka_unit_test(the_code_checksum_follows_the_code_and_not_the_section_headers),
        cmocka_unit_test(a_symbol_names_only_what_it_covers),
        cmocka_unit_test(a_file_without_sections_has_its_exported_names_and_those_of_its_debug_file),
        cmocka_unit_test(arm_symbols_lose_their_thumb_bit_and_marks_are_no_names),
        cmocka_unit_test(a_stub_is_named_after_its_target),
        cmocka_unit_test(a_file_that_changes_gives_no_more_names),
        cmocka_unit_test(only_regular_files_open),
        cmocka_unit_test(cut_and_mutated_files_give_only_symbols_that_start_before_the_address),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
