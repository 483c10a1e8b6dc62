#include "profile/die_names.h"

enum {
    MAX_REFERENCES = 16
};

enum {
    RUN_START,
    RUN_END
};

/* The entry that stands inside the function's class or namespace. */
static Dwarf_Die declaration_of(Dwarf_Die die)
{
    for (unsigned i = 0; i < MAX_REFERENCES; i++) {
        Dwarf_Attribute attribute;
        Dwarf_Die next;
        if ((!wisp_libdw.dwarf_attr(&die, DW_AT_abstract_origin, &attribute) &&
             !wisp_libdw.dwarf_attr(&die, DW_AT_specification, &attribute)) ||
            !wisp_libdw.dwarf_formref_die(&attribute, &next))
            break;
        die = next;
    }
    return die;
}

static bool list_children(struct wisp_die_names *names, Dwarf_Die parent)
{
    uintptr_t key = (uintptr_t)parent.addr;
    if (wisp_map_get(&names->runs, key, RUN_END))
        return true;
    if (!wisp_map_put(&names->runs, key, RUN_START, (uint32_t)names->children.count + 1))
        return false;
    Dwarf_Die child;
    for (int end = wisp_libdw.dwarf_child(&parent, &child); !end; end = wisp_libdw.dwarf_siblingof(&child, &child))
        if (!WISP_PUSH(&names->children, child))
            return false;
    return wisp_map_put(&names->runs, key, RUN_END, (uint32_t)names->children.count + 1);
}

/* Entries are stored depth first, so the last child that starts at or before the target holds it. */
static bool step_towards(const struct wisp_die_names *names, Dwarf_Die *die, const Dwarf_Die *target)
{
    size_t first = wisp_map_get(&names->runs, (uintptr_t)die->addr, RUN_START) - 1;
    size_t low = first;
    for (size_t high = wisp_map_get(&names->runs, (uintptr_t)die->addr, RUN_END) - 1; low < high;) {
        size_t middle = low + (high - low) / 2;
        if ((uintptr_t)names->children.items[middle].addr <= (uintptr_t)target->addr)
            low = middle + 1;
        else
            high = middle;
    }
    if (low > first)
        *die = names->children.items[low - 1];
    return low > first && die->addr != target->addr;
}

static void put_owner(struct wisp_buffer *name, Dwarf_Die *owner)
{
    int tag = wisp_libdw.dwarf_tag(owner);
    if (tag == DW_TAG_lexical_block)
        return;
    const char *text = wisp_libdw.dwarf_diename(owner);
    if (!text)
        text = tag == DW_TAG_namespace ? "(anonymous namespace)" : "{unnamed}";
    wisp_put_bytes(name, text, strlen(text));
    wisp_put_bytes(name, "::", strlen("::"));
}

static bool is_in_c(Dwarf_Die *unit)
{
    uint64_t language = wisp_die_number(unit, DW_AT_language, 0);
    return language == DW_LANG_C89 || language == DW_LANG_C || language == DW_LANG_C99 || language == DW_LANG_C11;
}

static const char *qualify(struct wisp_die_names *names, Dwarf_Die declaration, const char *plain)
{
    Dwarf_Die owner;
    if (!wisp_libdw.dwarf_diecu(&declaration, &owner, NULL, NULL) || is_in_c(&owner))
        return plain;
    names->name.size = 0;
    for (unsigned depth = 0; depth < WISP_MAX_DIE_DEPTH; depth++) {
        if (!list_children(names, owner))
            return NULL;
        if (!step_towards(names, &owner, &declaration))
            break;
        put_owner(&names->name, &owner);
    }
    wisp_put_bytes(&names->name, plain, strlen(plain) + 1);
    return names->name.failed ? NULL : wisp_intern_text(&names->names, (const char *)names->name.data);
}

const char *wisp_die_function_name(struct wisp_die_names *names, Dwarf_Die *function)
{
    const char *name = wisp_die_text(function, DW_AT_linkage_name);
    if (!name)
        name = wisp_die_text(function, DW_AT_MIPS_linkage_name);
    if (name)
        return name;
    name = wisp_die_text(function, DW_AT_name);
    return name ? qualify(names, declaration_of(*function), name) : "";
}

void wisp_die_names_free(struct wisp_die_names *names)
{
    WISP_FREE_VECTOR(&names->children);
    wisp_map_free(&names->runs);
    wisp_buffer_free(&names->name);
    wisp_interner_free(&names->names);
}
