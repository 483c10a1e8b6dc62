#include "profile/lines.h"

#include "profile/die_names.h"
#include "profile/line_table.h"
#include "profile/source_path.h"

#define NO_SCOPE WISP_NO_SPAN
#define VERSION_WITH_RANGES 3

/* A function with code, or a call that was inlined. */
struct scope {
    Dwarf_Die die;
    uint32_t caller; /* NO_SCOPE for a function */
    /* Read at the first hit. */
    struct wisp_source_place place;
    const char *call_file;
    uint32_t call_line;
};

struct unit {
    Dwarf_Die die;
    bool is_indexed;
    struct wisp_line_table table;
    Dwarf_Files *files;
    size_t file_count;
    WISP_VECTOR(struct scope) scopes;
    struct wisp_spans spans; /* of the scopes */
};

struct wisp_lines {
    const struct wisp_elf *elf;
    struct wisp_dwarf file, shared;
    WISP_VECTOR(struct unit) units;
    struct wisp_spans spans; /* of the units */
    struct wisp_die_names names;
    struct wisp_interner paths;
    struct wisp_map path_of_file; /* (a unit's files, an index) to the path's number */
    bool out_of_memory;
    struct wisp_source_place places[WISP_MAX_INLINE_DEPTH];
};

bool wisp_lines_are_supported(void)
{
    return true;
}

bool wisp_require_lines(const char *command, struct wisp_error *error)
{
    (void)command;
    (void)error;
    return true;
}

static void note_memory(struct wisp_lines *lines, bool had_memory)
{
    lines->out_of_memory = lines->out_of_memory || !had_memory;
}

/* Leaves out what the linker has dropped. False if no range is left. */
static bool add_ranges(struct wisp_lines *lines, Dwarf_Die *die, struct wisp_spans *spans, size_t item)
{
    size_t before = spans->count;
    Dwarf_Addr base = 0;
    Dwarf_Addr start = 0;
    Dwarf_Addr end = 0;
    for (ptrdiff_t next = 0; (next = wisp_libdw.dwarf_ranges(die, next, &base, &start, &end)) > 0;)
        if (wisp_elf_is_code(lines->elf, start))
            note_memory(lines, wisp_spans_add(spans, start, end, (uint32_t)item));
    return spans->count > before;
}

/* The scope that the entry's children lie in. */
static uint32_t enter(struct wisp_lines *lines, struct unit *unit, Dwarf_Die *die, uint32_t outer)
{
    bool is_function = wisp_libdw.dwarf_tag(die) == DW_TAG_subprogram;
    if (!is_function && (outer == NO_SCOPE || wisp_libdw.dwarf_tag(die) != DW_TAG_inlined_subroutine))
        return outer;
    size_t index = unit->scopes.count;
    note_memory(lines, WISP_RESERVE(&unit->scopes, index + 1));
    /* A call with no range of its own may still have calls with code inside it. */
    if (lines->out_of_memory || (!add_ranges(lines, die, &unit->spans, index) && is_function))
        return NO_SCOPE;
    unit->scopes.items[unit->scopes.count++] = (struct scope){.die = *die, .caller = is_function ? NO_SCOPE : outer};
    return (uint32_t)index;
}

/* Even a class can hold code: gcc puts a lambda's there. */
static void index_scopes(struct wisp_lines *lines, struct unit *unit, Dwarf_Die root)
{
    struct level {
        Dwarf_Die die;
        uint32_t scope;
    } path[WISP_MAX_DIE_DEPTH];
    path[0].scope = NO_SCOPE;
    size_t depth = wisp_libdw.dwarf_child(&root, &path[0].die) == 0;
    while (depth > 0) {
        struct level *level = &path[depth - 1];
        uint32_t scope = enter(lines, unit, &level->die, level->scope);
        if (depth < WISP_MAX_DIE_DEPTH && wisp_libdw.dwarf_child(&level->die, &path[depth].die) == 0) {
            path[depth++].scope = scope;
            continue;
        }
        while (depth > 0 && wisp_libdw.dwarf_siblingof(&path[depth - 1].die, &path[depth - 1].die) != 0)
            depth--;
    }
    wisp_spans_sort(&unit->spans, false);
}

static void read_line_table(struct wisp_lines *lines, Dwarf_Die *unit, struct wisp_line_table *table)
{
    struct wisp_cursor programs = wisp_cursor_over(lines->file.line_programs, lines->elf->big_endian);
    wisp_seek(&programs, wisp_die_number(unit, DW_AT_stmt_list, UINT64_MAX));
    note_memory(lines, wisp_line_table_read(table, programs, lines->elf));
}

static void index_unit(struct wisp_lines *lines, struct unit *unit)
{
    unit->is_indexed = true;
    read_line_table(lines, &unit->die, &unit->table);
    if (wisp_libdw.dwarf_getsrcfiles(&unit->die, &unit->files, &unit->file_count) != 0)
        unit->file_count = 0;

    /* With -gsplit-dwarf the entries are in a .dwo file, which libdw looks for. */
    uint8_t type = 0;
    Dwarf_Die split = {0};
    wisp_libdw.dwarf_cu_info(unit->die.cu, NULL, &type, NULL, &split, NULL, NULL, NULL);
    index_scopes(lines, unit, type == DW_UT_skeleton && split.addr ? split : unit->die);
}

static void add_unit(struct wisp_lines *lines, Dwarf_Die *die, Dwarf_Half version)
{
    size_t index = lines->units.count;
    note_memory(lines, WISP_PUSH(&lines->units, (struct unit){.die = *die}));
    if (lines->out_of_memory || (version >= VERSION_WITH_RANGES && add_ranges(lines, die, &lines->spans, index)))
        return;
    /* Strict DWARF 2 cannot say that a unit has several ranges. */
    struct wisp_line_table table = {0};
    read_line_table(lines, die, &table);
    WISP_FOR_EACH (span, &table.spans)
        note_memory(lines, wisp_spans_add(&lines->spans, span->start, span->end, (uint32_t)index));
    wisp_line_table_free(&table);
}

static bool list_units(struct wisp_lines *lines, struct wisp_error *error)
{
    Dwarf_CU *unit = NULL;
    Dwarf_Die die;
    Dwarf_Half version = 0;
    uint8_t type = 0;
    while (wisp_libdw.dwarf_get_units(lines->file.dwarf, unit, &unit, &version, &type, &die, NULL) == 0)
        if (type == DW_UT_compile || type == DW_UT_skeleton)
            add_unit(lines, &die, version);
    wisp_spans_sort(&lines->spans, true);
    if (lines->out_of_memory)
        return wisp_fail_memory(error);
    return lines->spans.count > 0 || wisp_fail(error, "its debug info is damaged, or describes no code");
}

struct wisp_lines *wisp_lines_open(struct wisp_elf *elf, struct wisp_elf *shared, struct wisp_error *error)
{
    struct wisp_lines *lines = calloc(1, sizeof(*lines));
    if (!lines) {
        wisp_fail_memory(error);
        return NULL;
    }
    lines->elf = elf;
    bool opened =
        wisp_dwarf_open(&lines->file, elf, error) && (!shared || wisp_dwarf_open(&lines->shared, shared, error));
    if (opened && shared)
        wisp_libdw.dwarf_setalt(lines->file.dwarf, lines->shared.dwarf);
    if (opened && list_units(lines, error))
        return lines;
    wisp_lines_free(lines);
    return NULL;
}

void wisp_lines_free(struct wisp_lines *lines)
{
    if (!lines)
        return;
    WISP_FOR_EACH (unit, &lines->units) {
        wisp_line_table_free(&unit->table);
        WISP_FREE_VECTOR(&unit->scopes);
        WISP_FREE_VECTOR(&unit->spans);
    }
    WISP_FREE_VECTOR(&lines->units);
    WISP_FREE_VECTOR(&lines->spans);
    wisp_die_names_free(&lines->names);
    wisp_interner_free(&lines->paths);
    wisp_map_free(&lines->path_of_file);
    wisp_dwarf_close(&lines->file);
    wisp_dwarf_close(&lines->shared);
    free(lines);
}

/* NULL if the unit has no such file. */
static const char *path_of(struct wisp_lines *lines, struct unit *unit, uint64_t index)
{
    if (index >= unit->file_count)
        return NULL;
    uint32_t number = wisp_map_get(&lines->path_of_file, (uintptr_t)unit, (uint32_t)index);
    if (!number) {
        const char *stored = wisp_libdw.dwarf_filesrc(unit->files, (size_t)index, NULL, NULL);
        if (!stored || strcmp(stored, "???") == 0) /* libdw's name for file 0 before DWARF 5 */
            return NULL;
        char path[PATH_MAX];
        wisp_tidy_source_path(wisp_die_text(&unit->die, DW_AT_comp_dir), stored, path);
        number = wisp_intern(&lines->paths, path, strlen(path));
        note_memory(lines, number && wisp_map_put(&lines->path_of_file, (uintptr_t)unit, (uint32_t)index, number));
    }
    return number ? (const char *)wisp_interned(&lines->paths, number).data : NULL;
}

/* dwarf_decl_file aborts on some split units. */
static const char *defining_file(Dwarf_Die *die)
{
    Dwarf_Attribute attribute;
    Dwarf_Word index = 0;
    Dwarf_Die unit;
    Dwarf_Files *files = NULL;
    bool found =
        wisp_libdw.dwarf_formudata(wisp_libdw.dwarf_attr_integrate(die, DW_AT_decl_file, &attribute), &index) == 0 &&
        wisp_libdw.dwarf_cu_info(attribute.cu, NULL, NULL, &unit, NULL, NULL, NULL, NULL) == 0 &&
        wisp_libdw.dwarf_getsrcfiles(&unit, &files, NULL) == 0;
    return found ? wisp_libdw.dwarf_filesrc(files, (size_t)index, NULL, NULL) : NULL;
}

static void read_scope(struct wisp_lines *lines, struct unit *unit, struct scope *scope)
{
    int line = 0;
    wisp_libdw.dwarf_decl_line(&scope->die, &line);
    scope->place.function = wisp_die_function_name(&lines->names, &scope->die);
    scope->place.function_file = defining_file(&scope->die);
    scope->place.function_line = (uint32_t)line;
    scope->call_file = path_of(lines, unit, wisp_die_number(&scope->die, DW_AT_call_file, UINT64_MAX));
    scope->call_line = (uint32_t)wisp_die_number(&scope->die, DW_AT_call_line, 0);
    note_memory(lines, scope->place.function != NULL);
}

/* Fills the places from their end. A chain that is too long loses its middle. */
static struct wisp_inline_chain make_chain(struct wisp_lines *lines, struct unit *unit, uint64_t address)
{
    const struct wisp_line_row *row = wisp_line_table_find(&unit->table, address);
    const char *file = row ? path_of(lines, unit, row->file) : NULL;
    uint32_t line = row ? row->line : 0;
    size_t first = WISP_MAX_INLINE_DEPTH;
    for (uint32_t index = wisp_spans_find(&unit->spans, address); index != NO_SCOPE;) {
        struct scope *scope = &unit->scopes.items[index];
        if (!scope->place.function)
            read_scope(lines, unit, scope);
        first -= first > 0;
        lines->places[first] = scope->place;
        lines->places[first].file = file;
        lines->places[first].line = line;
        file = scope->call_file;
        line = scope->call_line;
        index = scope->caller;
    }
    if (first == WISP_MAX_INLINE_DEPTH && row)
        lines->places[--first] = (struct wisp_source_place){.function = "", .file = file, .line = line};
    return (struct wisp_inline_chain){lines->places + first, WISP_MAX_INLINE_DEPTH - first};
}

bool wisp_lines_find(struct wisp_lines *lines, uint64_t address, struct wisp_inline_chain *chain)
{
    *chain = (struct wisp_inline_chain){0};
    uint32_t index = wisp_spans_find(&lines->spans, address);
    if (index == WISP_NO_SPAN)
        return true;
    struct unit *unit = &lines->units.items[index];
    if (!unit->is_indexed)
        index_unit(lines, unit);
    struct wisp_inline_chain found = make_chain(lines, unit, address);
    if (!lines->out_of_memory)
        *chain = found;
    return !lines->out_of_memory;
}
