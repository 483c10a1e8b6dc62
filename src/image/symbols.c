#include "image/symbols.h"

#include <inttypes.h>

#include "base/interner.h"
#include "image/mini_debug.h"
#include "image/plt.h"

enum {
    MAX_SYMBOLS = 8 << 20,
    ENTRIES_PER_READ = 512,
    MAX_ALIASES = 32, /* that are compared to choose a name */
    MAX_NESTED = 16,  /* symbols inside another, to look past */
    FIRST_NAME_READ = 256,
};

struct table {
    struct wisp_elf *elf;
    struct wisp_elf_table symbols, strings;
    bool complete; /* it lists local functions too, so code up to the next symbol is the last one's */
};

struct entry {
    uint64_t start;
    uint32_t size;
    uint32_t index; /* in the table */
};

struct wisp_symbols {
    struct table table;
    WISP_VECTOR(struct entry) entries; /* by start */
    struct wisp_elf *binary;
    /* MiniDebugInfo lists only what the binary does not export. */
    struct wisp_elf *mini_file;
    struct wisp_symbols *mini;
    struct wisp_map slots; /* a GOT slot to its relocation's offset in the file */
    bool slots_loaded;
    /* Names once read are kept, since the file may change later. */
    struct wisp_interner names;
    struct wisp_map name_of_start;
    char name[WISP_MAX_NAME_SIZE];
};

size_t wisp_elf_symbol_size(const struct wisp_elf *elf)
{
    return elf->word_size == sizeof(uint64_t) ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
}

struct wisp_elf_symbol wisp_elf_parse_symbol(const struct wisp_elf *elf, const uint8_t *bytes)
{
    struct wisp_cursor cursor = wisp_elf_cursor(elf, bytes, wisp_elf_symbol_size(elf));
    struct wisp_elf_symbol symbol = {.name = wisp_take_u32(&cursor)};
    if (elf->word_size == sizeof(uint32_t)) {
        symbol.value = wisp_take_u32(&cursor);
        symbol.size = wisp_take_u32(&cursor);
    }
    uint8_t info = wisp_take_u8(&cursor);
    symbol.type = ELF32_ST_TYPE(info);
    symbol.binding = ELF32_ST_BIND(info);
    wisp_skip(&cursor, 1);
    symbol.section = wisp_take_u16(&cursor);
    if (elf->word_size == sizeof(uint64_t)) {
        symbol.value = wisp_take_u64(&cursor);
        symbol.size = wisp_take_u64(&cursor);
    }
    return symbol;
}

static bool read_symbol(const struct table *table, uint64_t index, struct wisp_elf_symbol *symbol)
{
    uint8_t bytes[sizeof(Elf64_Sym)];
    size_t size = wisp_elf_symbol_size(table->elf);
    if (index >= table->symbols.size / size ||
        !wisp_file_read(&table->elf->file, table->symbols.offset + index * size, bytes, size))
        return false;
    *symbol = wisp_elf_parse_symbol(table->elf, bytes);
    return true;
}

/* Reads a name into WISP_MAX_NAME_SIZE bytes, without a version such as @@GLIBC_2.34. False if it is empty. */
static bool read_name(const struct table *table, uint32_t offset, char *name)
{
    uint64_t left = offset < table->strings.size ? table->strings.size - offset : 0;
    for (size_t wanted = FIRST_NAME_READ;; wanted = WISP_MAX_NAME_SIZE - 1) {
        size_t size = (size_t)WISP_MIN(wanted, left);
        if (!wisp_file_read(&table->elf->file, table->strings.offset + offset, name, size))
            return false;
        name[size] = '\0';
        if (strlen(name) < FIRST_NAME_READ || wanted > FIRST_NAME_READ)
            break;
    }
    name[strcspn(name, "@")] = '\0';
    return name[0] != '\0';
}

static bool names_code(const struct wisp_elf *elf, const struct wisp_elf_symbol *symbol)
{
    if (symbol->section == SHN_UNDEF || symbol->name == 0)
        return false;
    if (symbol->type == STT_FUNC || symbol->type == STT_GNU_IFUNC)
        return true;
    /* Assembly leaves out the type. On ARM such local symbols mostly mark code and data ($a, $t, $d, $x). */
    bool may_be_mapping_symbol = symbol->binding == STB_LOCAL && symbol->size == 0 && elf->machine != EM_X86_64;
    return symbol->type == STT_NOTYPE && !may_be_mapping_symbol && symbol->section < elf->sections.count &&
           (elf->sections.items[symbol->section].flags & SHF_EXECINSTR);
}

static int compare_entries(const void *left, const void *right)
{
    const struct entry *a = left;
    const struct entry *b = right;
    return a->start != b->start ? WISP_COMPARE(a->start, b->start) : WISP_COMPARE(a->index, b->index);
}

/* False when out of memory. A table that cannot be read gives no entries. */
static bool load_entries(struct wisp_symbols *symbols)
{
    struct wisp_elf *elf = symbols->table.elf;
    size_t size = wisp_elf_symbol_size(elf);
    size_t count = (size_t)WISP_MIN(symbols->table.symbols.size / size, MAX_SYMBOLS);
    uint64_t thumb_bit = elf->machine == EM_ARM;
    uint8_t bytes[ENTRIES_PER_READ * sizeof(Elf64_Sym)];
    for (size_t first = 0; first < count; first += ENTRIES_PER_READ) {
        size_t batch = WISP_MIN(count - first, ENTRIES_PER_READ);
        if (!wisp_file_read(&elf->file, symbols->table.symbols.offset + first * size, bytes, batch * size)) {
            symbols->entries.count = 0;
            break;
        }
        for (size_t i = 0; i < batch; i++) {
            struct wisp_elf_symbol symbol = wisp_elf_parse_symbol(elf, bytes + i * size);
            struct entry entry = {symbol.value & ~thumb_bit, (uint32_t)symbol.size, (uint32_t)(first + i)};
            if (names_code(elf, &symbol) && !WISP_PUSH(&symbols->entries, entry))
                return false;
        }
    }
    WISP_SORT(&symbols->entries, compare_entries);
    return true;
}

static bool find_full_table(struct wisp_elf *elf, struct table *table)
{
    const struct wisp_elf_section *section = elf ? wisp_elf_section_of_type(elf, SHT_SYMTAB) : NULL;
    if (!section || section->link >= elf->sections.count)
        return false;
    const struct wisp_elf_section *strings = &elf->sections.items[section->link];
    *table = (struct table){elf, {section->offset, section->size}, {strings->offset, strings->size}, true};
    return true;
}

static struct table dynamic_table(struct wisp_elf *elf)
{
    return (struct table){elf, elf->dynamic.symbols, elf->dynamic.strings, false};
}

static void free_symbols(struct wisp_symbols *symbols)
{
    if (!symbols)
        return;
    WISP_FREE_VECTOR(&symbols->entries);
    wisp_map_free(&symbols->slots);
    wisp_interner_free(&symbols->names);
    wisp_map_free(&symbols->name_of_start);
    free(symbols);
}

static struct wisp_symbols *load_symbols(struct wisp_elf *binary, struct wisp_elf *debug)
{
    /* Not calloc: most of the name's room is never touched. */
    struct wisp_symbols *symbols = malloc(sizeof(*symbols));
    if (!symbols)
        return NULL;
    memset(symbols, 0, offsetof(struct wisp_symbols, name));
    symbols->binary = binary;
    if (!find_full_table(debug, &symbols->table) && !find_full_table(binary, &symbols->table) && binary)
        symbols->table = dynamic_table(binary);
    if (!symbols->table.elf || load_entries(symbols))
        return symbols;
    free_symbols(symbols);
    return NULL;
}

struct wisp_symbols *wisp_symbols_load(struct wisp_elf *binary, struct wisp_elf *debug)
{
    struct wisp_symbols *symbols = load_symbols(binary, debug);
    if (symbols && binary && !symbols->table.complete && wisp_has_mini_debug(binary)) {
        symbols->mini_file = wisp_open_mini_debug(binary);
        symbols->mini = load_symbols(NULL, symbols->mini_file);
    }
    return symbols;
}

void wisp_symbols_free(struct wisp_symbols *symbols)
{
    if (symbols && symbols->mini_file) {
        wisp_elf_close(symbols->mini_file);
        free(symbols->mini_file);
    }
    if (symbols)
        free_symbols(symbols->mini);
    free_symbols(symbols);
}

void wisp_symbols_keep_section(struct wisp_symbols *symbols, size_t section)
{
    size_t kept = 0;
    WISP_FOR_EACH (entry, &symbols->entries) {
        struct wisp_elf_symbol symbol;
        if (read_symbol(&symbols->table, entry->index, &symbol) && symbol.section == section)
            symbols->entries.items[kept++] = *entry;
    }
    symbols->entries.count = kept;
}

/* Lower is better: people know a function by its exported name with the fewest underscores. */
static uint64_t rank_name(const char *name, const struct wisp_elf_symbol *symbol)
{
    uint64_t is_local = symbol->binding == STB_LOCAL;
    return is_local << 48 | (uint64_t)strspn(name, "_") << 32 | strlen(name);
}

/* Chooses among the entries up to `last` that have its start. */
static bool read_best_name(struct wisp_symbols *symbols, const struct entry *last)
{
    const struct entry *first = last;
    while (first > symbols->entries.items && first[-1].start == last->start && last - first < MAX_ALIASES)
        first--;
    uint64_t best_rank = UINT64_MAX;
    uint32_t best_name = 0;
    for (const struct entry *entry = first; entry <= last; entry++) {
        struct wisp_elf_symbol symbol;
        if (!read_symbol(&symbols->table, entry->index, &symbol) ||
            !read_name(&symbols->table, symbol.name, symbols->name))
            continue;
        if (first == last)
            return true;
        uint64_t rank = rank_name(symbols->name, &symbol) | (uint64_t)(entry->size == 0) << 56;
        if (rank < best_rank) {
            best_rank = rank;
            best_name = symbol.name;
        }
    }
    return best_name && read_name(&symbols->table, best_name, symbols->name);
}

static bool name_entry(struct wisp_symbols *symbols, const struct entry *entry, struct wisp_symbol *symbol)
{
    uint32_t number = wisp_map_get(&symbols->name_of_start, entry->start, 0);
    if (!number) {
        if (!read_best_name(symbols, &symbols->entries.items[WISP_COUNT_UP_TO(&symbols->entries, entry->start) - 1]))
            return false;
        number = wisp_intern(&symbols->names, symbols->name, strlen(symbols->name));
        if (!number || !wisp_map_put(&symbols->name_of_start, entry->start, 0, number))
            return false;
    }
    *symbol =
        (struct wisp_symbol){entry->start, entry->size, (const char *)wisp_interned(&symbols->names, number).data};
    return true;
}

static const struct entry *find_sized(const struct wisp_symbols *symbols, uint64_t address)
{
    size_t count = WISP_COUNT_UP_TO(&symbols->entries, address);
    for (size_t back = 1; back <= count && back <= MAX_ALIASES + MAX_NESTED; back++) {
        const struct entry *entry = &symbols->entries.items[count - back];
        if (address - entry->start < entry->size)
            return entry;
    }
    return NULL;
}

static bool in_one_section(const struct wisp_symbols *symbols, const struct entry *entry, uint64_t address)
{
    const struct wisp_elf *elf = symbols->table.elf;
    struct wisp_elf_symbol symbol;
    if (!read_symbol(&symbols->table, entry->index, &symbol) || symbol.section >= elf->sections.count)
        return false;
    const struct wisp_elf_section *section = &elf->sections.items[symbol.section];
    return address - section->address < section->size;
}

static const struct entry *find_sizeless(const struct wisp_symbols *symbols, uint64_t address, uint64_t function_start)
{
    size_t count = WISP_COUNT_UP_TO(&symbols->entries, address);
    if (count == 0)
        return NULL;
    const struct entry *nearest = &symbols->entries.items[count - 1];
    if (nearest->size != 0 || find_sized(symbols, nearest->start))
        return NULL;
    if (function_start != WISP_UNKNOWN_START)
        return function_start <= nearest->start ? nearest : NULL;
    return symbols->table.complete && in_one_section(symbols, nearest, address) ? nearest : NULL;
}

static size_t relocation_size(const struct wisp_elf *elf)
{
    return (size_t)elf->word_size * (elf->dynamic.has_addends ? 3 : 2);
}

/* Notes the relocations that a stub can go through: those with a symbol, and all of the PLT's own. */
static void load_slots(struct wisp_symbols *symbols, struct wisp_elf_table table, bool even_without_symbol)
{
    struct wisp_elf *elf = symbols->binary;
    size_t size = relocation_size(elf);
    size_t count = (size_t)WISP_MIN(table.size / size, MAX_SYMBOLS);
    unsigned symbol_shift = elf->word_size == sizeof(uint64_t) ? 32 : 8;
    uint8_t bytes[ENTRIES_PER_READ * sizeof(Elf64_Rela)];
    for (size_t first = 0; first < count; first += ENTRIES_PER_READ) {
        size_t batch = WISP_MIN(count - first, ENTRIES_PER_READ);
        if (!wisp_file_read(&elf->file, table.offset + first * size, bytes, batch * size))
            return;
        for (size_t i = 0; i < batch; i++) {
            struct wisp_cursor entry = wisp_elf_cursor(elf, bytes + i * size, size);
            uint64_t slot = wisp_take(&entry, elf->word_size);
            if (even_without_symbol || wisp_take(&entry, elf->word_size) >> symbol_shift)
                wisp_map_put(&symbols->slots, slot, 0, (uint32_t)(table.offset + (first + i) * size));
        }
    }
}

static bool read_relocation(struct wisp_symbols *symbols, uint64_t slot, uint64_t *symbol_index, uint64_t *addend)
{
    struct wisp_elf *elf = symbols->binary;
    if (!symbols->slots_loaded) {
        load_slots(symbols, elf->dynamic.plt_relocations, true);
        if (elf->machine == EM_X86_64) /* only its linkers make stubs for the other relocations */
            load_slots(symbols, elf->dynamic.relocations, false);
        symbols->slots_loaded = true;
    }
    uint8_t bytes[sizeof(Elf64_Rela)];
    uint32_t offset = wisp_map_get(&symbols->slots, slot, 0);
    if (!offset || !wisp_file_read(&elf->file, offset, bytes, relocation_size(elf)))
        return false;
    struct wisp_cursor entry = wisp_elf_cursor(elf, bytes, relocation_size(elf));
    wisp_skip(&entry, elf->word_size);
    *symbol_index = wisp_take(&entry, elf->word_size) >> (elf->word_size == sizeof(uint64_t) ? 32 : 8);
    *addend = wisp_take(&entry, elf->word_size);
    return true;
}

/* Names a stub as objdump does. */
static bool find_stub(struct wisp_symbols *symbols, uint64_t address, struct wisp_symbol *symbol)
{
    struct wisp_plt_stub stub;
    uint64_t index = 0;
    uint64_t addend = 0;
    if (!symbols->binary || !wisp_plt_stub_at(symbols->binary, address, &stub) ||
        !read_relocation(symbols, stub.slot, &index, &addend))
        return false;

    struct table table = dynamic_table(symbols->binary);
    /* Without section headers the table's size comes from its hash table, which may leave out what is imported. */
    if (table.symbols.size > 0)
        table.symbols.size = symbols->binary->file.size - table.symbols.offset;
    struct wisp_elf_symbol target;
    if (index == 0 && addend != 0)
        snprintf(symbols->name, sizeof(symbols->name), "*ABS*+0x%" PRIx64, addend);
    else if (index == 0)
        snprintf(symbols->name, sizeof(symbols->name), "*ABS*");
    else if (!read_symbol(&table, index, &target) || !read_name(&table, target.name, symbols->name))
        return false;
    size_t length = strlen(symbols->name);
    snprintf(symbols->name + length, sizeof(symbols->name) - length, "@plt");
    *symbol = (struct wisp_symbol){stub.start, stub.size, symbols->name};
    return true;
}

bool wisp_symbols_find(struct wisp_symbols *symbols, uint64_t address, uint64_t function_start,
                       struct wisp_symbol *symbol)
{
    const struct entry *entry = find_sized(symbols, address);
    if (!entry && find_stub(symbols, address, symbol))
        return true;
    const struct entry *hidden = !entry && symbols->mini ? find_sized(symbols->mini, address) : NULL;
    if (hidden)
        return name_entry(symbols->mini, hidden, symbol);
    if (!entry)
        entry = find_sizeless(symbols, address, function_start);
    return entry && name_entry(symbols, entry, symbol);
}

bool wisp_symbols_address_of(struct wisp_symbols *symbols, const char *name, uint64_t *address)
{
    WISP_FOR_EACH (entry, &symbols->entries) {
        struct wisp_elf_symbol symbol;
        if (read_symbol(&symbols->table, entry->index, &symbol) &&
            read_name(&symbols->table, symbol.name, symbols->name) && strcmp(symbols->name, name) == 0) {
            *address = entry->start;
            return true;
        }
    }
    return false;
}
