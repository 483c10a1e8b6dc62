/* print_lines FILE: for each hexadecimal address on its input, prints its inline chain as llvm-symbolizer does. */
#include <inttypes.h>

#include "profile/lines.h"

static bool print_chains(struct wisp_lines *lines)
{
    for (char text[sizeof("0xffffffffffffffff\n")]; fgets(text, sizeof(text), stdin);) {
        struct wisp_inline_chain chain;
        if (!wisp_lines_find(lines, strtoull(text, NULL, 0), &chain))
            return false;
        if (chain.count == 0)
            puts("??\n??:0");
        for (size_t i = chain.count; i > 0; i--) {
            const struct wisp_source_place *place = &chain.places[i - 1];
            printf("%s\n%s:%" PRIu32 "\n", *place->function ? place->function : "??", place->file ? place->file : "??",
                   place->line);
        }
        putchar('\n');
    }
    return true;
}

int main(int count, char **arguments)
{
    struct wisp_elf elf;
    struct wisp_error error;
    if (count != 2 || !wisp_elf_open(&elf, arguments[1])) {
        fputs("usage: print_lines ELF-FILE <addresses\n", stderr);
        return EXIT_FAILURE;
    }
    struct wisp_lines *lines = wisp_lines_open(&elf, NULL, &error);
    if (!lines)
        wisp_finding_print(stderr, &error.finding);
    bool printed = lines && print_chains(lines);
    wisp_lines_free(lines);
    wisp_elf_close(&elf);
    return printed ? EXIT_SUCCESS : EXIT_FAILURE;
}
