/*
 * The names of functions in DWARF. gcc gives no mangled name to a C++ function that is local to its file, such as a
 * lambda, so that one is put together from the namespaces and classes around it. Zero-initialise.
 */
#pragma once

#include "base/buffer.h"
#include "base/interner.h"
#include "profile/dwarf_file.h"

struct wisp_die_names {
    WISP_VECTOR(Dwarf_Die) children; /* of the entries searched so far, each one's in a run */
    struct wisp_map runs;            /* (an entry, which end) to that end of its run, plus one */
    struct wisp_buffer name;
    struct wisp_interner names;
};

/* Empty if it has no name, and NULL when out of memory. It lasts until `names` or the file is freed. */
const char *wisp_die_function_name(struct wisp_die_names *names, Dwarf_Die *function);
void wisp_die_names_free(struct wisp_die_names *names);
