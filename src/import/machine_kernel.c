/* The kernel of another machine, its modules and their names. */
#include "image/locate.h"
#include "import/machine.h"

#define TEXT_MARK "_text"
/* _stext lies this near to _text, and a kernel at a random place moves further. */
#define MARK_REACH (2 * WISP_MIB)

enum {
    MAX_MODULES = 65536
};

bool wisp_names_module(const char *path)
{
    const char *ending = strstr(wisp_base_name(path), ".ko");
    if (path[0] == '[')
        return !wisp_starts_with(path, "[kernel") && !wisp_starts_with(path, "[guest");
    return ending && (ending[strlen(".ko")] == '\0' || ending[strlen(".ko")] == '.');
}

static bool find_in_kallsyms(const struct wisp_machine_image *own, uint64_t address, struct wisp_symbol *symbol)
{
    struct wisp_kernel *kallsyms = own->machine->kallsyms;
    bool is_module = own->image->kind == WISP_IMAGE_MODULE;
    uint64_t shift = is_module ? 0 : own->machine->kallsyms_shift;
    const struct wisp_kernel_part *part = kallsyms ? wisp_kernel_part_at(kallsyms, address + shift) : NULL;
    if (!part || part->is_module != is_module ||
        (is_module && (part->start != own->bias || strcmp(part->name, own->image->path) != 0)) ||
        !wisp_kernel_find(kallsyms, part, address + shift, symbol))
        return false;
    symbol->start -= shift + own->bias;
    return true;
}

static bool find_listed(const struct wisp_listed_file *listed, uint64_t offset, uint64_t bias,
                        struct wisp_symbol *symbol)
{
    if (!wisp_listed_symbol_at(listed, offset + bias, symbol))
        return false;
    symbol->start -= bias;
    return true;
}

static bool find_symbol(const struct wisp_machine_image *own, uint64_t offset, struct wisp_symbol *symbol)
{
    const struct wisp_listed_file *listed = own->listed;
    const struct wisp_machine_image *kernel = own->machine->kernel;
    /* A module's symbols are listed by its file's addresses, or as kallsyms had them. */
    if ((listed->first_place != WISP_UNKNOWN_PLACE &&
         find_listed(listed, offset, listed->first_address - listed->first_place, symbol)) ||
        find_listed(listed, offset, own->bias, symbol) || find_in_kallsyms(own, offset + own->bias, symbol))
        return true;
    if (own != kernel && find_listed(kernel->listed, offset, own->bias, symbol) && symbol->start <= offset)
        return true;
    if (!own->kernel_symbols ||
        !wisp_symbols_find(own->kernel_symbols, offset + own->kernel_file_bias, WISP_UNKNOWN_START, symbol))
        return false;
    symbol->start -= own->kernel_file_bias;
    return true;
}

static bool find_function(struct wisp_live_image *image, uint64_t offset, struct wisp_function_entry *function)
{
    struct wisp_symbol symbol;
    if (!find_symbol(wisp_machine_image_of(image), offset, &symbol))
        return false;
    *function = (struct wisp_function_entry){image->id, symbol.start, symbol.size, symbol.name};
    return true;
}

static void add_region(struct wisp_foreign_machine *machine, uint64_t start, uint64_t size, const char *name,
                       const struct wisp_listed_file *listed)
{
    if (start == 0 || machine->modules.count >= MAX_MODULES)
        return;
    struct wisp_machine_image *own = wisp_machine_add_image(machine, WISP_IMAGE_MODULE, name, listed);
    if (!own || !WISP_RESERVE(&machine->modules, machine->modules.count + 1)) {
        machine->out_of_memory = true;
        return;
    }
    own->foreign.find_function = find_function;
    own->bias = start;
    struct wisp_kernel_region *regions = machine->modules.items;
    size_t place = WISP_COUNT_UP_TO(&machine->modules, start);
    memmove(regions + place + 1, regions + place, (machine->modules.count++ - place) * sizeof(*regions));
    regions[place] = (struct wisp_kernel_region){start, size, own};
}

/* As /proc/modules spells it, in brackets. */
static void name_module(const char *path, char *name, size_t size)
{
    const char *base = wisp_base_name(path);
    if (path[0] == '[')
        wisp_copy_text(name, size, path);
    else
        snprintf(name, size, "[%.*s]", (int)(strstr(base, ".ko") - base), base);
    for (char *dash = strchr(name, '-'); dash; dash = strchr(dash, '-'))
        *dash = '_';
}

void wisp_machine_map_kernel(struct wisp_foreign_machine *machine, const struct wisp_raw_map *map)
{
    bool is_module = wisp_names_module(map->path);
    if (!is_module && (machine->kernel || !wisp_starts_with(map->path, WISP_PERF_KERNEL_PATH)))
        return;
    struct wisp_listed_file *listed =
        wisp_catalog_get(&machine->catalog, is_module ? map->path : WISP_PERF_KERNEL_PATH);
    if (listed && map->build_id.size > 0 && map->build_id.size <= sizeof(listed->build_id.bytes)) {
        listed->build_id.size = map->build_id.size;
        memcpy(listed->build_id.bytes, map->build_id.data, map->build_id.size);
    }
    if (is_module) {
        char name[NAME_MAX];
        name_module(map->path, name, sizeof(name));
        add_region(machine, map->start, map->size, name, listed);
        return;
    }
    wisp_copy_text(machine->kernel_mark, sizeof(machine->kernel_mark), map->path + strlen(WISP_PERF_KERNEL_PATH));
    machine->kernel_mark_address =
        map->offset ? map->offset : map->start; /* perf gives the one, simpleperf the other */
}

void wisp_machine_add_kernel_symbol(struct wisp_foreign_machine *machine, uint64_t start, uint64_t size,
                                    const char *name)
{
    char key[NAME_MAX];
    snprintf(key, sizeof(key), "[kernel symbol %zu]", machine->images.count);
    if (machine->modules.count >= MAX_MODULES)
        return;
    struct wisp_listed_file *listed = wisp_catalog_get(&machine->catalog, key);
    if (listed)
        wisp_catalog_add_symbol(&machine->catalog, listed, start, size,
                                (struct wisp_bytes){(const uint8_t *)name, strlen(name)});
    add_region(machine, start, size, name, listed);
}

/* Keeps the table if it can be told where the recorded kernel lay in it. */
static bool use_kallsyms(struct wisp_foreign_machine *machine, struct wisp_kernel *kallsyms, bool may_have_moved)
{
    bool is_visible = kallsyms && wisp_kernel_visibility(kallsyms) == WISP_KERNEL_VISIBLE;
    uint64_t shift = is_visible ? wisp_kernel_start(kallsyms) - machine->kernel_mark_address : 0;
    bool marks_start = strcmp(machine->kernel_mark, TEXT_MARK) == 0;
    if (!is_visible || !(marks_start ? may_have_moved || shift == 0 : 0 - shift < MARK_REACH)) {
        wisp_kernel_free(kallsyms);
        return false;
    }
    machine->kallsyms = kallsyms;
    machine->kallsyms_shift = marks_start ? shift : 0;
    return true;
}

static void seek_kallsyms(struct wisp_foreign_machine *machine, const struct wisp_build_id *id)
{
    if (wisp_perf_cache_path(id, "", machine->kallsyms_folder) && access(machine->kallsyms_folder, F_OK) == 0 &&
        !wisp_machine_is_this_one(machine) && use_kallsyms(machine, wisp_kernel_load(machine->kallsyms_folder), true))
        return;
    struct wisp_kernel_part running = {0};
    wisp_kernel_read_build_id(&running);
    bool is_running =
        id->size > 0 ? running.build_id.size == id->size && memcmp(running.build_id.bytes, id->bytes, id->size) == 0
                     : wisp_machine_is_this_one(machine);
    if (is_running && use_kallsyms(machine, wisp_kernel_load("/proc"), id->size > 0))
        return;
    if (wisp_machine_is_this_one(machine) && wisp_perf_cache_path(id, "", machine->kallsyms_folder))
        use_kallsyms(machine, wisp_kernel_load(machine->kallsyms_folder), true);
}

static void locate_kernel_file(struct wisp_machine_image *own, const char *path)
{
    const struct wisp_places *places = own->machine->places;
    struct wisp_wanted_file wanted = {.path = path, .build.id = wisp_build_id_bytes(&own->build_id)};
    struct wisp_located located;
    wisp_locate(places->folders, places->folder_count, &wanted, &located);
    struct wisp_elf *named = wisp_elf_is_parsed(&located.debug) ? &located.debug : &located.binary;
    own->kernel_file = *named;
    *named = WISP_NO_ELF;
    wisp_located_close(&located);
}

static bool seek_vmlinux(struct wisp_machine_image *own, uint64_t *mark_in_file)
{
    const struct wisp_foreign_machine *machine = own->machine;
    struct wisp_elf *elf = &own->kernel_file;
    struct wisp_build build = {.id = wisp_build_id_bytes(&own->build_id)};
    if (!machine->places->vmlinux)
        locate_kernel_file(own, "/boot/vmlinux");
    else if (build.id.size == 0 || !wisp_elf_open(elf, machine->places->vmlinux) || !wisp_elf_is_of_build(elf, build))
        return false;
    struct wisp_symbols *symbols = wisp_elf_is_parsed(elf) ? wisp_symbols_load(elf, NULL) : NULL;
    if (symbols && wisp_symbols_address_of(symbols, machine->kernel_mark, mark_in_file))
        own->kernel_symbols = symbols;
    else
        wisp_symbols_free(symbols);
    return own->kernel_symbols != NULL;
}

static void explain_bare_kernel(struct wisp_machine_image *own)
{
    struct wisp_finding finding;
    wisp_finding_init(&finding, WISP_KERNEL_HIDDEN, "the file holds no names for its kernel%s%s",
                      *own->machine->release ? ", " : "", own->machine->release);
    wisp_finding_set_consequence(&finding, "time in the kernel is counted, but all under [kernel]");
    wisp_finding_set_fix(&finding, "add --vmlinux FILE (%s)",
                         wisp_format_build((struct wisp_build){.id = wisp_build_id_bytes(&own->build_id)}).text);
    wisp_finding_set_subject(&finding, WISP_KALLSYMS_SUBJECT);
    wisp_findings_add(&own->machine->findings, &finding);
}

/* Where _text is not known, offsets are those of a bare kernel, which a vmlinux can still be matched with. */
static void prepare_kernel(struct wisp_machine_image *own, uint64_t first_address)
{
    struct wisp_foreign_machine *machine = own->machine;
    uint64_t mark = machine->kernel_mark_address;
    uint64_t mark_in_file = 0;
    wisp_machine_describe(own);
    if (mark && own->listed->symbols.count == 0)
        seek_kallsyms(machine, &own->build_id);
    bool has_names = own->listed->symbols.count > 0 || machine->kallsyms || (mark && seek_vmlinux(own, &mark_in_file));
    uint64_t anchor = mark ? mark : first_address;
    if (has_names && mark && strcmp(machine->kernel_mark, TEXT_MARK) == 0) {
        own->image->kind = own->foreign.entry.kind = WISP_IMAGE_KERNEL;
        own->bias = mark;
    } else if (own->foreign.entry.elf_machine != EM_ARM) {
        own->bias = anchor - anchor % WISP_BARE_KERNEL_ALIGNMENT - WISP_BARE_KERNEL_REACH;
    }
    own->kernel_file_bias = own->bias - mark + mark_in_file;
    own->foreign.find_function = find_function;
    if (!has_names)
        explain_bare_kernel(own);
}

/* A module's sections all start at 0, and .text is loaded first. */
static void prepare_module(struct wisp_machine_image *own)
{
    wisp_machine_describe(own);
    locate_kernel_file(own, own->listed->path);
    struct wisp_elf *elf = &own->kernel_file;
    WISP_FOR_EACH (section, &elf->sections) {
        if (own->kernel_symbols || strcmp(section->name, ".text") != 0)
            continue;
        own->kernel_symbols = wisp_symbols_load(elf, NULL);
        if (own->kernel_symbols)
            wisp_symbols_keep_section(own->kernel_symbols, (size_t)(section - elf->sections.items));
    }
}

static struct wisp_machine_image *image_at(struct wisp_foreign_machine *machine, uint64_t address)
{
    size_t count = WISP_COUNT_UP_TO(&machine->modules, address);
    const struct wisp_kernel_region *region = count ? &machine->modules.items[count - 1] : NULL;
    /* Old tools let the last module reach up to the kernel, or beyond. */
    uint64_t mark = machine->kernel_mark_address;
    if (!region || address - region->start >= region->size || (region->start < mark && mark <= address))
        return machine->kernel;
    if (!region->image->image->prepared)
        prepare_module(region->image);
    return region->image;
}

void wisp_machine_place_kernel_frames(void *context, struct wisp_frames *frames)
{
    struct wisp_foreign_machine *machine = context;
    if (!machine->kernel) {
        machine->kernel = wisp_machine_add_image(machine, WISP_IMAGE_BARE_KERNEL, WISP_KERNEL_PATH,
                                                 wisp_catalog_get(&machine->catalog, WISP_PERF_KERNEL_PATH));
        if (!machine->kernel) {
            frames->count = 0;
            return;
        }
        prepare_kernel(machine->kernel, frames->items[frames->count - 1].offset);
    }
    for (struct wisp_frame *frame = frames->items; frame < frames->items + frames->count; frame++) {
        const struct wisp_machine_image *own = image_at(machine, frame->offset);
        frame->image = own->image;
        frame->offset -= own->bias;
    }
}
