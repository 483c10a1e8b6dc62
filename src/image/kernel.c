#include "image/kernel.h"

#include <fcntl.h>
#include <limits.h>

#include "base/buffer.h"
#include "base/interner.h"
#include "base/system.h"
#include "base/text.h"

#define STREAM_BUFFER_SIZE (64 * WISP_KIB)
#define NO_NAME UINT32_MAX

enum {
    LINE_SIZE = 1024,
    NOTES_SIZE = 1024
};

struct entry {
    uint64_t address;
    uint32_t name; /* an offset in `names`; NO_NAME where code gives way to data */
};

struct wisp_kernel {
    const char *proc;
    enum wisp_kernel_visibility visibility;
    WISP_VECTOR(struct entry) entries; /* by address */
    struct wisp_buffer names;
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

/* A line reads "address type name", and after a tab "[module]". False when out of memory. */
static bool add_line(struct wisp_kernel *kernel, char *line)
{
    char *rest = NULL;
    struct entry entry = {.address = strtoull(line, &rest, 16), .name = NO_NAME};
    if (entry.address == 0 || rest[0] != ' ' || !rest[1] || rest[2] != ' ')
        return true;
    bool is_code = strchr("tTwW", rest[1]) != NULL;
    char *name = rest + 3;
    size_t length = strcspn(name, "\t\n");
    bool in_module = name[length] == '\t';
    name[length] = '\0';
    /* ARM's marks of code and data, and the padding before a function, are no functions. */
    if (name[0] == '$' || wisp_starts_with(name, "__pfx_"))
        return true;
    if (name[0] == '_' && !in_module)
        note_core_bounds(&kernel->core, name, entry.address);

    if (is_code) {
        entry.name = (uint32_t)kernel->names.size;
        wisp_put_bytes(&kernel->names, name, length + 1);
    } else if (!in_module &&
               (kernel->entries.count == 0 || kernel->entries.items[kernel->entries.count - 1].name == NO_NAME)) {
        return true; /* the kernel's own symbols come sorted, so one of a run of data marks it all */
    }
    return WISP_PUSH(&kernel->entries, entry) && !kernel->names.failed;
}

static void sort_entries(struct wisp_kernel *kernel)
{
    for (size_t i = 1; i < kernel->entries.count; i++) {
        if (kernel->entries.items[i].address < kernel->entries.items[i - 1].address) {
            WISP_SORT(&kernel->entries, wisp_compare_keys);
            return;
        }
    }
}

static bool load_symbols(struct wisp_kernel *kernel)
{
    WISP_SCOPED_MEMORY char *buffer = malloc(STREAM_BUFFER_SIZE);
    WISP_SCOPED_STREAM *stream = open_in_proc(kernel, "kallsyms");
    if (!stream) {
        kernel->visibility = errno == ENOENT ? WISP_KERNEL_NO_KALLSYMS : WISP_KERNEL_ADDRESSES_HIDDEN;
        return true;
    }
    if (!buffer || setvbuf(stream, buffer, _IOFBF, STREAM_BUFFER_SIZE) != 0)
        return false;
    char line[LINE_SIZE];
    while (fgets(line, sizeof(line), stream))
        if (!add_line(kernel, line))
            return false;
    sort_entries(kernel);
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
    WISP_FREE_VECTOR(&kernel->entries);
    WISP_FREE_VECTOR(&kernel->modules);
    wisp_buffer_free(&kernel->names);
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

static void read_build_id(struct wisp_kernel_part *part)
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
        read_build_id(found);
    return found;
}

/* Lower is better. A linker's mark of a section's start often shares its address with the first function there. */
static size_t rank_name(const char *name)
{
    bool is_mark = wisp_ends_with(name, "text_start") || wisp_ends_with(name, "text_end") ||
                   wisp_ends_with(name, "_text") || strcmp(name, "_stext") == 0;
    /* On x86-64 a system call without arguments has three names, of which people know this one. */
    size_t underscores = wisp_starts_with(name, "__x64_sys_") ? 0 : strspn(name, "_");
    return is_mark ? SIZE_MAX - 1 : underscores;
}

bool wisp_kernel_find(const struct wisp_kernel *kernel, const struct wisp_kernel_part *part, uint64_t address,
                      struct wisp_symbol *symbol)
{
    size_t count = WISP_COUNT_UP_TO(&kernel->entries, address);
    const struct entry *entries = kernel->entries.items;
    if (count == 0 || !holds(part, entries[count - 1].address))
        return false;
    symbol->start = entries[count - 1].address;
    symbol->size =
        (count < kernel->entries.count ? WISP_MIN(entries[count].address, part->end) : part->end) - symbol->start;

    size_t best_rank = SIZE_MAX;
    for (size_t i = count; i > 0 && entries[i - 1].address == symbol->start; i--) {
        if (entries[i - 1].name == NO_NAME)
            continue;
        const char *name = (const char *)kernel->names.data + entries[i - 1].name;
        if (rank_name(name) <= best_rank) {
            best_rank = rank_name(name);
            symbol->name = name;
        }
    }
    return best_rank != SIZE_MAX;
}
