/*
 * Symbols as OProfile chose them, so that its sessions give the rows that they always gave: whatever lies in a section
 * of code counts, sizes are ignored, and .dynsym is not used.
 */
#include "base/text.h"
#include "image/symbols.h"
#include "oprofile/report_images.h"

enum {
    HEXADECIMAL = 16,
    RANK_NOT_GLOBAL = 1U << 30,
    RANK_UNDERSCORE = 1U << 29,
    RANK_WEAK = 1U << 28,
};

struct table {
    struct wisp_op_image *image;
    struct wisp_elf *elf; /* the binary or its debug file */
    const char *names;
    size_t names_size;
};

static bool is_mark(const char *name)
{
    bool is_mapping_symbol = name[0] == '$' && name[1] && strchr("atdx", name[1]) && (!name[2] || name[2] == '.');
    return !*name || is_mapping_symbol || wisp_starts_with(name, ".L") || strcmp(name, "gcc2_compiled.") == 0;
}

static uint32_t rank_of(const char *name, unsigned binding, size_t index)
{
    return (binding != STB_GLOBAL ? RANK_NOT_GLOBAL : 0U) | (name[0] == '_' ? RANK_UNDERSCORE : 0U) |
           (binding == STB_WEAK ? RANK_WEAK : 0U) | (uint32_t)(index % RANK_WEAK);
}

/* A debug file's sections have the binary's addresses, but not its offsets. */
static const struct wisp_elf_section *code_section(const struct table *table, size_t index)
{
    if (index == SHN_UNDEF || index >= table->elf->sections.count)
        return NULL;
    const struct wisp_elf_section *section = &table->elf->sections.items[index];
    if (!(section->flags & SHF_EXECINSTR))
        return NULL;
    return table->elf == table->image->binary ? section : wisp_elf_section_named(table->image->binary, section->name);
}

/* Until the next symbol is known, it reaches to the end of its section. */
static void add_symbol(const struct table *table, const struct wisp_elf_symbol *entry)
{
    struct wisp_op_image *image = table->image;
    const struct wisp_elf_section *section = code_section(table, entry->section);
    if (!section || entry->type == STT_SECTION || entry->name >= table->names_size ||
        is_mark(table->names + entry->name))
        return;
    uint64_t value = table->elf->machine == EM_ARM ? entry->value & ~UINT64_C(1) : entry->value;
    uint64_t inside = table->elf->type == ET_REL ? value : value - section->address;
    if (inside > section->size)
        return;
    struct wisp_op_symbol symbol = {.size = section->size - inside, .address = section->address + inside};
    symbol.start = image->stored.is_anonymous ? symbol.address : section->offset + inside;
    symbol.name = table->names + entry->name;
    symbol.rank = rank_of(symbol.name, entry->binding, image->symbols.count);
    wisp_op_check(WISP_PUSH(&image->symbols, symbol));
}

static int compare_symbols(const void *left, const void *right)
{
    const struct wisp_op_symbol *a = left;
    const struct wisp_op_symbol *b = right;
    int order = WISP_COMPARE(a->start, b->start);
    order = order ? order : WISP_COMPARE(a->size == 0, b->size == 0);
    return order ? order : WISP_COMPARE(a->rank, b->rank);
}

/* Drops aliases, and ends each symbol at the next. The last one reaches to `end`. */
static void settle(struct wisp_op_image *image, uint64_t end)
{
    WISP_SORT(&image->symbols, compare_symbols);
    struct wisp_op_symbol *last = NULL;
    WISP_FOR_EACH (symbol, &image->symbols) {
        if (last && last->start == symbol->start)
            continue;
        if (last)
            last->size = WISP_MIN(last->size, symbol->start - last->start);
        last = last ? last + 1 : image->symbols.items;
        *last = *symbol;
    }
    if (!last)
        return;
    if (end > last->start)
        last->size = end - last->start;
    image->symbols.count = (size_t)(last - image->symbols.items) + 1;
}

static void read_table(struct wisp_op_query *query, struct wisp_op_image *image, struct wisp_elf *elf)
{
    const struct wisp_elf_section *section = elf ? wisp_elf_section_of_type(elf, SHT_SYMTAB) : NULL;
    if (!section || section->link >= elf->sections.count)
        return;
    size_t size = 0;
    struct table table = {.image = image, .elf = elf};
    WISP_SCOPED_MEMORY uint8_t *entries = wisp_elf_load_section(elf, section, WISP_MAX_DEBUG_SECTION_SIZE, &size);
    WISP_SCOPED_MEMORY uint8_t *names =
        wisp_elf_load_section(elf, &elf->sections.items[section->link], WISP_MAX_DEBUG_SECTION_SIZE, &table.names_size);
    if (!entries || !names)
        return;
    table.names = memcpy(wisp_op_allocate(query, table.names_size, 1), names, table.names_size);
    size_t step = wisp_elf_symbol_size(elf);
    for (size_t offset = 0; offset + step <= size; offset += step) {
        struct wisp_elf_symbol entry = wisp_elf_parse_symbol(elf, entries + offset);
        add_symbol(&table, &entry);
    }
}

void wisp_op_read_elf_symbols(struct wisp_op_query *query, struct wisp_op_image *image)
{
    read_table(query, image, image->debug);
    if (image->symbols.count == 0)
        read_table(query, image, image->binary);
    settle(image, image->stored.is_anonymous ? 0 : image->binary->file.size);
}

void wisp_op_read_kallsyms(struct wisp_op_query *query, struct wisp_op_image *image, const char *path)
{
    WISP_SCOPED_STREAM *list = fopen(path, "re");
    WISP_SCOPED_MEMORY char *line = NULL;
    for (size_t size = 0; list && getline(&line, &size, list) > 0;) {
        char *type = NULL;
        uint64_t address = strtoull(line, &type, HEXADECIMAL);
        if (!address || strlen(type) < sizeof(" T x") || !strchr("tTwW", type[1]) || strchr(type, '['))
            continue;
        char *name = type + strlen(" T ");
        name[strcspn(name, " \t\r\n")] = '\0';
        if (strcmp(name, "_text") == 0)
            image->origin = address;
        struct wisp_op_symbol symbol = {address, UINT64_MAX - address, address, .name = wisp_op_keep(query, name)};
        symbol.rank = rank_of(name, type[1] == 'T' ? STB_GLOBAL : STB_LOCAL, image->symbols.count);
        wisp_op_check(WISP_PUSH(&image->symbols, symbol));
    }
    if (!image->origin)
        image->symbols.count = 0;
    settle(image, 0);
    if (!image->origin)
        wisp_op_say("warning: %s gives no addresses, so the kernel's samples have no names.", path);
    else
        wisp_op_say("warning: the kernel's names come from %s, and are right only if that kernel was profiled.", path);
}
