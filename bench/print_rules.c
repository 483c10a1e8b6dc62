/*
 * Prints what code analysis alone says of addresses in an ELF file, for bench/oracle.py to judge.
 *
 * A question is a line "KIND ADDRESS START": `r` for a return address, `s` for a sampled one, or `w` for where the
 * registers point at the address, by a walk from the function's true start. Thumb addresses are odd.
 */
#include <inttypes.h>

#include "unwind/analysis.h"

#include "unwind/explore.h"

enum {
    LINE_SIZE = 128,
    WALK_BUDGET = 100000
};

static void print_place(const char *name, struct wisp_place place)
{
    static const char *const kinds[] = {"unknown", "value", "saved"};
    printf(" %s=%s,%d,%" PRId32, name, kinds[place.kind], place.base == WISP_BASE_CFA ? -1 : place.base, place.offset);
}

static void print_rule(struct wisp_analysis *analysis, uint32_t address, bool is_return)
{
    struct wisp_code *code = analysis->layout.code;
    bool is_thumb = address & 1;
    struct wisp_site site = {address & ~1U, is_return ? WISP_FRAME_RETURN : 0};
    if (!is_return && code->elf->machine == EM_ARM)
        is_thumb = wisp_analyse_is_thumb(analysis, address & ~1U);
    site.flags |= is_thumb ? WISP_FRAME_THUMB : 0;

    struct wisp_rule rule;
    bool found = wisp_analyse(analysis, site, &rule);
    printf("%d %" PRIx64, is_thumb, wisp_analyse_function_start(analysis, site));
    if (!found)
        return;
    print_place("cfa", rule.cfa);
    print_place("ra", rule.return_address);
    for (unsigned i = 0; i < rule.count; i++) {
        char name[sizeof("65535")];
        snprintf(name, sizeof(name), "%u", rule.registers[i].target);
        print_place(name, rule.registers[i]);
    }
}

struct walk {
    struct wisp_explorer explorer;
    uint32_t address;
};

static bool print_if_there(void *context, const struct wisp_path *path)
{
    struct walk *walk = context;
    if (path->address != walk->address || walk->explorer.budget == 0)
        return true;
    for (unsigned number = 0; number < WISP_MAX_REGISTERS; number++)
        if (wisp_is_on_stack(&path->machine, path->machine.registers[number]))
            printf(" %u=%" PRId32, number, path->machine.registers[number].offset);
    walk->explorer.budget = 0;
    return false;
}

static bool visit(void *context, const struct wisp_path *path, const struct wisp_instruction *instruction)
{
    (void)instruction;
    return print_if_there(context, path);
}

static void print_registers(struct wisp_code *code, uint32_t address, uint32_t start)
{
    static const struct wisp_explorer_hooks hooks = {.visit = visit, .call = print_if_there};
    struct walk walk = {
        {.code = code, .hooks = &hooks, .context = &walk, .budget = WALK_BUDGET, .needs_every_entry = true}, address};
    struct wisp_path path;
    wisp_path_start(&path, code, start);
    wisp_explore(&walk.explorer, &path);
}

int main(int count, char **arguments)
{
    struct wisp_elf elf;
    if (count != 2 || !wisp_elf_open(&elf, arguments[1]) || !elf.arch || elf.arch->lr == WISP_NO_REGISTER) {
        fputs("usage: print_rules ARM-OR-ARM64-FILE < QUESTIONS\n", stderr);
        return EXIT_FAILURE;
    }
    struct wisp_pages pages = {.file = &elf.file};
    struct wisp_code code = {.elf = &elf, .pages = &pages};
    struct wisp_analysis analysis = {.layout.code = &code};
    char line[LINE_SIZE];
    while (fgets(line, sizeof(line), stdin)) {
        char *rest = NULL;
        uint32_t address = (uint32_t)strtoul(line + 1, &rest, 16);
        if (line[0] == 'w')
            print_registers(&code, address, (uint32_t)strtoul(rest, NULL, 16));
        else
            print_rule(&analysis, address, line[0] == 'r');
        putchar('\n');
    }
    wisp_analysis_free(&analysis);
    wisp_pages_free(&pages);
    wisp_elf_close(&elf);
    return EXIT_SUCCESS;
}
