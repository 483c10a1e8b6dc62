#include "image/kernel.h"

#include <fcntl.h>
#include <limits.h>

#include "base/interner.h"
#include "base/system.h"
#include "base/text.h"
#include "image/kallsyms.h"

#define STREAM_BUFFER_SIZE (64 * WISP_KIB)

enum {
    LINE_SIZE = 1024,
    NOTES_SIZE = 1024
};

/* The symbols of modules come in no order, and wait here to be sorted. */
struct unsorted {
    uint64_t address;
    const char *name;
};

struct waiting {
    WISP_VECTOR(struct unsorted) all;
    struct wisp_interner names;
};

struct wisp_kernel {
    const char *proc;
    enum wisp_kernel_visibility visibility;
    struct wisp_kallsyms own_symbols, module_symbols;
    char name[WISP_KERNEL_NAME_SIZE]; /* the last that was found */
    struct wisp_kernel_part core;
    WISP_VECTOR(struct wisp_kernel_part) modules;
    struct wisp_interner module_names;
    uint32_t modules_checksum;
};

static FILE *open_in_proc(const struct wisp_kernel *kernel, const char *name)
{
    char path[PATH_MAX];
    snprintf(path, sizeof(path), "%s/%s", kernel->proc, name);
    return fopen(path, "re");
}

/* A line reads "name size uses users state address". */
static bool parse_module(char *line, const char **name, uint64_t *start, uint64_t *size)
{
    char *after_name = strchr(line, ' ');
    const char *address = strstr(line, " 0x");
    if (!after_name || !address)
        return false;
    *size = strtoull(after_name, NULL, 10);
    *start = strtoull(address, NULL, 16);
    *after_name = '\0';
    *name = line;
    return true;
}

static bool add_module(struct wisp_kernel *kernel, const char *name, uint64_t start, uint64_t size)
{
    char bracketed[LINE_SIZE + 2];
    snprintf(bracketed, sizeof(bracketed), "[%s]", name);
    struct wisp_kernel_part module = {.name = wisp_intern_text(&kernel->module_names, bracketed),
                                      .is_module = true,
                                      .start = start,
                                      .end = start + size};
    return module.name && WISP_PUSH(&kernel->modules, module);
}

/* Returns a checksum of the modules' names and places, and adds them to `into` unless that is NULL. */
static uint32_t scan_modules(const struct wisp_kernel *kernel, struct wisp_kernel *into)
{
    WISP_SCOPED_STREAM *stream = open_in_proc(kernel, "modules");
    uint32_t checksum = 0;
    char line[LINE_SIZE];
    while (stream && fgets(line, sizeof(line), stream)) {
        const char *name = NULL;
        uint64_t start = 0;
        uint64_t size = 0;
        if (!parse_module(line, &name, &start, &size) || start == 0)
            continue;
        checksum = wisp_crc32(wisp_crc32(checksum, name, strlen(name)), &start, sizeof(start));
        if (into && !add_module(into, name, start, size))
            break;
    }
    return checksum;
}

static void note_core_bounds(struct wisp_kernel_part *core, const char *name, uint64_t address)
{
    /* Old ARM kernels have _stext below _text. */
    if ((strcmp(name, "_text") == 0 || strcmp(name, "_stext") == 0) && (!core->start || address < core->start))
        core->start = address;
    else if (strcmp(name, "_etext") == 0 || strcmp(name, "_einittext") == 0)
        core->end = WISP_MAX(core->end, address);
}

/* ARM's marks of code and data, and the padding before a function, which can be half of all lines. */
static bool is_no_function(const char *name)
{
    return name[0] == '$' || wisp_starts_with(name, "__pfx_") || wisp_starts_with(name, "__cfi_");
}

/* A line reads "address type name", and after a tab "[module]". False when out of memory. */
static bool add_line(struct wisp_kernel *kernel, struct waiting *waiting, char *line)
{
    char *rest = strchr(line, ' ');
    if (!rest || !rest[1] || rest[2] != ' ' || is_no_function(rest + 3))
        return true;
    uint64_t address = strtoull(line, NULL, 16);
    if (address == 0)
        return true;
    char *name = rest + 3;
    size_t length = strcspn(name, "\t\n");
    bool in_module = name[length] == '\t';
    name[length] = '\0';
    if (name[0] == '_' && !in_module)
        note_core_bounds(&kernel->core, name, address);
    if (!strchr("tTwW", rest[1]))
        name[0] = '\0';

    struct wisp_kallsyms *own = &kernel->own_symbols;
    /* The kernel's own come sorted. The first of a run of data marks it all. */
    if (!in_module)
        return address < own->address || (!name[0] && !own->name[0]) || wisp_kallsyms_add(own, address, name);
    struct unsorted unsorted = {address, wisp_intern_text(&waiting->names, name)};
    return unsorted.name && WISP_PUSH(&waiting->all, unsorted);
}

static bool add_lines(struct wisp_kernel *kernel, FILE *stream)
{
    struct waiting waiting = {0};
    char line[LINE_SIZE];
    bool had_memory = true;
    while (had_memory && fgets(line, sizeof(line), stream))
        had_memory = add_line(kernel, &waiting, line);
    WISP_SORT(&waiting.all, wisp_compare_keys);
    WISP_FOR_EACH (unsorted, &waiting.all)
        had_memory = had_memory && wisp_kallsyms_add(&kernel->module_symbols, unsorted->address, unsorted->name);
    WISP_FREE_VECTOR(&waiting.all);
    wisp_interner_free(&waiting.names);
    return had_memory;
}

static bool load_symbols(struct wisp_kernel *kernel)
{
    WISP_SCOPED_MEMORY char *buffer = malloc(STREAM_BUFFER_SIZE);
    WISP_SCOPED_STREAM *stream = open_in_proc(kernel, "kallsyms");
    if (!stream) {
        kernel->visibility = errno == ENOENT ? WISP_KERNEL_NO_KALLSYMS : WISP_KERNEL_ADDRESSES_HIDDEN;
        return true;
    }
    if (!buffer || setvbuf(stream, buffer, _IOFBF, STREAM_BUFFER_SIZE) != 0 || !add_lines(kernel, stream))
        return false;
    kernel->visibility = kernel->core.start && kernel->core.end ? WISP_KERNEL_VISIBLE : WISP_KERNEL_ADDRESSES_HIDDEN;
    return true;
}

struct wisp_kernel *wisp_kernel_load(const char *proc)
{
    struct wisp_kernel *kernel = calloc(1, sizeof(*kernel));
    if (!kernel)
        return NULL;
    kernel->proc = proc;
    kernel->core.name = "[kernel]";
    kernel->modules_checksum = scan_modules(kernel, kernel);
    if (load_symbols(kernel))
        return kernel;
    wisp_kernel_free(kernel);
    return NULL;
}

void wisp_kernel_free(struct wisp_kernel *kernel)
{
    if (!kernel)
        return;
    wisp_kallsyms_free(&kernel->own_symbols);
    wisp_kallsyms_free(&kernel->module_symbols);
    WISP_FREE_VECTOR(&kernel->modules);

    wisp_interner_free(&kernel->module_names);
    free(kernel);
}

enum wisp_kernel_visibility wisp_kernel_visibility(const struct wisp_kernel *kernel)
{
    return kernel->visibility;
}

bool wisp_kernel_is_outdated(const struct wisp_kernel *kernel)
{
    return scan_modules(kernel, NULL) != kernel->modules_checksum;
}

void wisp_kernel_read_build_id(struct wisp_kernel_part *part)
{
    char path[PATH_MAX] = "/sys/kernel/notes";
    if (part->is_module)
        snprintf(path, sizeof(path), "/sys/module/%.*s/notes/.note.gnu.build-id", (int)strlen(part->name) - 2,
                 part->name + 1);
    uint8_t notes[NOTES_SIZE];
    WISP_SCOPED_FD fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t size = fd < 0 ? -1 : wisp_read_fully(fd, notes, sizeof(notes));
    if (size > 0)
        wisp_build_id_from_notes(wisp_cursor_over((struct wisp_bytes){notes, (size_t)size}, WISP_HOST_IS_BIG_ENDIAN),
                                 &part->build_id);
    part->build_id_read = true;
}

struct wisp_bytes wisp_kernel_build_id(struct wisp_kernel *kernel)
{
    if (!kernel->core.build_id_read)
        wisp_kernel_read_build_id(&kernel->core);
    return wisp_build_id_bytes(&kernel->core.build_id);
}

uint64_t wisp_kernel_start(const struct wisp_kernel *kernel)
{
    return kernel->core.start;
}

static bool holds(const struct wisp_kernel_part *part, uint64_t address)
{
    return address >= part->start && address < part->end;
}

const struct wisp_kernel_part *wisp_kernel_part_at(struct wisp_kernel *kernel, uint64_t address)
{
    struct wisp_kernel_part *found = NULL;
    if (holds(&kernel->core, address)) {
        found = &kernel->core;
    } else {
        /* A module's size includes data that may lie elsewhere, so ranges overlap: the nearest start is the right one.
         */
        WISP_FOR_EACH (module, &kernel->modules)
            if (holds(module, address) && (!found || module->start > found->start))
                found = module;
    }
    if (found && !found->build_id_read)
        wisp_kernel_read_build_id(found);
    return found;
}

bool wisp_kernel_find(struct wisp_kernel *kernel, const struct wisp_kernel_part *part, uint64_t address,
                      struct wisp_symbol *symbol)
{
    uint64_t start = 0;
    uint64_t end = 0;
    const struct wisp_kallsyms *symbols = part->is_module ? &kernel->module_symbols : &kernel->own_symbols;
    if (!wisp_kallsyms_find(symbols, address, &start, &end, kernel->name) || !holds(part, start))
        return false;
    *symbol = (struct wisp_symbol){start, WISP_MIN(end, part->end) - start, kernel->name};
    return true;
}
