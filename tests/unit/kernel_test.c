/* Kernel names from a made-up proc folder. */
#include "image/kernel.h"

#include <limits.h>

#include "support.h"

static char proc[] = P_tmpdir "/wisprof-XXXXXX";

/* NULL removes the file. */
static void set_file(const char *name, const char *text)
{
    char path[PATH_MAX];
    snprintf(path, sizeof(path), "%s/%s", proc, name);
    unlink(path);
    if (text) {
        WISP_SCOPED_STREAM *file = MUST(fopen(path, "we"));
        fputs(text, file);
    }
}

static struct wisp_kernel *load(const char *kallsyms, const char *modules)
{
    set_file("kallsyms", kallsyms);
    set_file("modules", modules);
    return MUST(wisp_kernel_load(proc));
}

static const char *name_at(struct wisp_kernel *kernel, uint64_t address)
{
    static char text[100];
    const struct wisp_kernel_part *part = wisp_kernel_part_at(kernel, address);
    struct wisp_symbol symbol;
    if (!part)
        return "nowhere";
    snprintf(text, sizeof(text), "%s %s", part->name,
             wisp_kernel_find(kernel, part, address, &symbol) ? symbol.name : "?");
    return text;
}

TEST(names_reach_to_the_next_symbol_of_their_part)
{
    struct wisp_kernel *kernel = load("0000000000000000 A fixed_percpu_data\n"
                                      "ffffffff81000000 T _text\n"
                                      "ffffffff81000000 T startup\n"
                                      "ffffffff81000000 T _stext\n"
                                      "ffffffff81000100 t __do_work\n"
                                      "ffffffff81000100 W do_work\n"
                                      "ffffffff81000140 t $x\n"
                                      "ffffffff81000200 r table\n"
                                      "ffffffff81000300 T last\n"
                                      "ffffffff81000400 T _etext\n"
                                      "ffffffffc0002080 t second_run\t[second]\n"
                                      "ffffffffc0001000 t first_run\t[first]\n",
                                      "second 4096 0 - Live 0xffffffffc0002000\n"
                                      "first 16384 1 second, Live 0xffffffffc0001000 (O)\n");
    const uint64_t text = UINT64_C(0xffffffff81000000);
    const uint64_t modules = UINT64_C(0xffffffffc0000000);
    assert_int_equal(wisp_kernel_visibility(kernel), WISP_KERNEL_VISIBLE);
    assert_string_equal(name_at(kernel, text - 1), "nowhere");
    assert_string_equal(name_at(kernel, text), "[kernel] startup");
    assert_string_equal(name_at(kernel, text + 0x1ff), "[kernel] do_work");
    assert_string_equal(name_at(kernel, text + 0x200), "[kernel] ?");
    assert_string_equal(name_at(kernel, text + 0x3ff), "[kernel] last");
    assert_string_equal(name_at(kernel, text + 0x400), "nowhere");
    assert_string_equal(name_at(kernel, modules + 0x1010), "[first] first_run");
    assert_string_equal(name_at(kernel, modules + 0x2010), "[second] ?");
    assert_string_equal(name_at(kernel, modules + 0x2090), "[second] second_run");
    wisp_kernel_free(kernel);
}

TEST(only_loading_and_unloading_outdate_the_names)
{
    struct wisp_kernel *kernel = load("c0008000 T _text\nc0009000 T _etext\n", "a 100 0 - Live 0xbf000000\n");
    set_file("modules", "a 100 5 - Live 0xbf000000\n");
    assert_false(wisp_kernel_is_outdated(kernel));
    set_file("modules", "b 100 0 - Live 0xbf000000\n");
    assert_true(wisp_kernel_is_outdated(kernel));
    wisp_kernel_free(kernel);
}

TEST(hidden_addresses_and_a_missing_file_are_told_apart)
{
    struct wisp_kernel *kernel =
        load("00000000 T _text\n00000000 T _etext\n\nc0 T\njunk", "a 100 0 - Live 0x00000000\n");
    assert_int_equal(wisp_kernel_visibility(kernel), WISP_KERNEL_ADDRESSES_HIDDEN);
    assert_string_equal(name_at(kernel, 16), "nowhere");
    wisp_kernel_free(kernel);
    kernel = load(NULL, NULL);
    assert_int_equal(wisp_kernel_visibility(kernel), WISP_KERNEL_NO_KALLSYMS);
    wisp_kernel_free(kernel);
}

static int make_folder(void **state)
{
    (void)state;
    return !mkdtemp(proc);
}

static int remove_folder(void **state)
{
    (void)state;
    set_file("kallsyms", NULL);
    set_file("modules", NULL);
    return rmdir(proc);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_reach_to_the_next_symbol_of_their_part),
        cmocka_unit_test(only_loading_and_unloading_outdate_the_names),
        cmocka_unit_test(hidden_addresses_and_a_missing_file_are_told_apart),
    };
    return cmocka_run_group_tests(tests, make_folder, remove_folder);
}
