#include "import/machine.h"

#include "base/text.h"

/* simpleperf's mark on a mapping of code that Android's runtime compiled. */
#define PROTECTION_OF_JIT 0x4000U

static bool find_listed(const struct wisp_machine_image *own, uint64_t offset, struct wisp_symbol *symbol)
{
    if (!wisp_listed_symbol_at(own->listed, offset + own->bias, symbol))
        return false;
    symbol->start -= own->bias;
    return true;
}

static bool find_function(struct wisp_live_image *image, uint64_t offset, struct wisp_function_entry *function)
{
    const struct wisp_machine_image *own = wisp_machine_image_of(image);
    struct wisp_symbol symbol;
    uint32_t line = own->perf_map ? wisp_perf_map_find(own->perf_map, offset) : 0;
    if (!(line ? wisp_perf_map_read(own->perf_map, line, &symbol) : find_listed(own, offset, &symbol)))
        return false;
    *function = (struct wisp_function_entry){image->id, symbol.start, symbol.size, symbol.name};
    return true;
}

void wisp_machine_describe(struct wisp_machine_image *own)
{
    const struct wisp_arch *arch = wisp_arch_of_machine(own->machine->arch);
    struct wisp_image_entry *entry = &own->foreign.entry;
    if (own->build_id.size == 0)
        own->build_id = own->listed->build_id;
    entry->kind = own->image->kind;
    entry->build_id = wisp_build_id_bytes(&own->build_id);
    entry->elf_machine = arch ? arch->elf_machine : EM_NONE;
    entry->word_size = arch ? arch->word_size : sizeof(uint64_t);
    own->image->prepared = true;
}

static void prepare(struct wisp_live_image *image)
{
    struct wisp_machine_image *own = wisp_machine_image_of(image);
    wisp_machine_describe(own);
    image->is_generated = image->kind == WISP_IMAGE_ANONYMOUS || wisp_names_generated_code(image->path);
    if (image->kind == WISP_IMAGE_ANONYMOUS && image->pid && wisp_machine_is_this_one(own->machine)) {
        uint64_t booted_at = wisp_clock_ns(CLOCK_REALTIME) - wisp_clock_ns(CLOCK_BOOTTIME);
        if (!own->machine->recorded_at || own->machine->recorded_at > booted_at)
            own->perf_map = wisp_perf_map_new(image->pid, booted_at);
        if (own->perf_map)
            wisp_perf_map_update(own->perf_map);
    }
    if (image->is_generated)
        return;
    wisp_machine_open_files(own);
    if (wisp_elf_is_parsed(&image->elf))
        image->rules = wisp_rules_new(&image->elf, wisp_elf_is_parsed(&image->debug) ? &image->debug : NULL);
    /* A live run reads code a few bytes at a time, to stay small. Here the system calls would cost more. */
    if (image->rules)
        image->rules->code.pages = &image->rules->pages;
}

struct wisp_machine_image *wisp_machine_add_image(struct wisp_foreign_machine *machine, enum wisp_image_kind kind,
                                                  const char *path, const struct wisp_listed_file *listed)
{
    struct wisp_machine_image *own = calloc(1, sizeof(*own));
    struct wisp_live_image *image = wisp_image_new(kind, path, 0);
    if (!listed || !own || !image || !WISP_PUSH(&machine->images, own)) {
        free(own);
        wisp_image_free(image);
        machine->out_of_memory = true;
        return NULL;
    }
    own->foreign = (struct wisp_foreign_image){{.kind = kind, .path = image->path}, prepare, find_function};
    own->image = image;
    own->machine = machine;
    own->listed = listed;
    own->kernel_file = WISP_NO_ELF;
    image->foreign = &own->foreign;
    return own;
}

/* simpleperf gives each piece of generated code a path, under which it lists symbols by their run-time address. */
static bool has_listed_addresses(const struct wisp_raw_map *map, const struct wisp_listed_file *listed)
{
    return (map->protection & PROTECTION_OF_JIT) || listed->type == WISP_LISTED_MAP ||
           strstr(map->path, "_jit_app_cache") || strstr(map->path, "_jit_zygote_cache");
}

/* Old files do not say where the code starts in the file, but it is what gets mapped. */
static uint64_t bias_of(const struct wisp_listed_file *listed, uint64_t mapped_offset)
{
    if (listed->type != WISP_LISTED_ELF)
        return 0;
    return listed->first_address - (listed->first_place == WISP_UNKNOWN_PLACE ? mapped_offset : listed->first_place);
}

static struct wisp_machine_image *new_image(struct wisp_foreign_machine *machine, const struct wisp_raw_event *event,
                                            const struct wisp_listed_file *listed, uint64_t offset)
{
    const struct wisp_raw_map *map = &event->map;
    if (has_listed_addresses(map, listed))
        return wisp_machine_add_image(machine, WISP_IMAGE_ANONYMOUS, listed->path, listed);
    bool is_anonymous = wisp_is_anonymous_path(map->path) && listed->symbols.count == 0;
    enum wisp_image_kind kind = map->path[0] == '[' ? WISP_IMAGE_BUILTIN : WISP_IMAGE_FILE;
    struct wisp_machine_image *own = wisp_machine_add_image(machine, is_anonymous ? WISP_IMAGE_ANONYMOUS : kind,
                                                            is_anonymous ? "[anon]" : listed->path, listed);
    if (!own)
        return NULL;
    own->image->pid = own->foreign.entry.pid = is_anonymous ? event->pid : 0;
    own->identity = map->file;
    own->is_low = map->start <= UINT32_MAX;
    own->bias = bias_of(listed, offset);
    own->build_id.size = WISP_MIN(map->build_id.size, sizeof(own->build_id.bytes));
    if (own->build_id.size > 0)
        memcpy(own->build_id.bytes, map->build_id.data, own->build_id.size);
    return own;
}

/* Tells apart the images of one path. */
static uint64_t variant_of(const struct wisp_raw_event *event, const struct wisp_listed_file *listed)
{
    const struct wisp_raw_map *map = &event->map;
    if (wisp_is_anonymous_path(map->path))
        return event->pid;
    if (map->build_id.size > 0)
        return wisp_hash_bytes(map->build_id.data, map->build_id.size);
    /* 32-bit and 64-bit processes get different vDSOs. */
    if (map->path[0] == '[')
        return map->start > UINT32_MAX;
    return listed->build_id.size > 0 ? 0 : map->file.inode;
}

static struct wisp_live_image *image_of(void *context, const struct wisp_raw_event *event, uint64_t *offset)
{
    struct wisp_foreign_machine *machine = context;
    const struct wisp_raw_map *map = &event->map;
    char member[PATH_MAX];
    bool is_member = wisp_machine_find_in_archive(machine, map, member, offset);
    const struct wisp_listed_file *listed = wisp_catalog_get(&machine->catalog, is_member ? member : map->path);
    if (!listed)
        return NULL;
    uint64_t variant = variant_of(event, listed);
    uint32_t number = wisp_map_get(&machine->image_numbers, variant, listed->number);
    struct wisp_machine_image *own =
        number ? machine->images.items[number - 1] : new_image(machine, event, listed, *offset);
    if (!own ||
        (!number && !wisp_map_put(&machine->image_numbers, variant, listed->number, (uint32_t)machine->images.count)))
        return NULL;
    if (own->image->kind == WISP_IMAGE_ANONYMOUS)
        *offset = map->start;
    else if (listed->type == WISP_LISTED_DEX)
        *offset = map->offset;
    own->image->references++;
    return own->image;
}

/* The functions in which Android's and glibc's threads start, for an image whose code is not here. */
static bool is_first_frame(const struct wisp_frame *frame)
{
    static const char *const names[] = {"_start", "_start_main", "__libc_init", "__start_thread", "__bionic_clone",
                                        "clone",  "__clone",     "clone3",      "__clone3",       "__dl__start"};
    const struct wisp_live_image *image = frame->image;
    struct wisp_symbol symbol;
    if (image->rules) {
        const struct wisp_known_site *site = wisp_rules_at(image->rules, frame->offset, 0);
        if (site && site->rule->kind == WISP_RULE_ROOT)
            return true;
    }
    if (!image->foreign || !find_listed(wisp_machine_image_of(image), frame->offset, &symbol))
        return false;
    for (size_t i = 0; i < WISP_COUNT_OF(names); i++)
        if (strcmp(symbol.name, names[i]) == 0)
            return true;
    return false;
}

/* Such a chain points into each call, or at the bytecode that an interpreter runs, so no call precedes its addresses.
 */
static enum wisp_ending place_unwound_chain(void *context, struct wisp_addresses chain,
                                            const struct wisp_address_space *space, struct wisp_frames *frames)
{
    (void)context;
    struct wisp_code_region region = {0};
    for (size_t i = 0; i < chain.count; i++) {
        uint64_t address = chain.items[i];
        if (address - region.start >= region.size && !space->find(space->context, address, &region))
            return i > 0 && is_first_frame(&frames->items[frames->count - 1]) ? WISP_ENDING_WHOLE
                                                                              : WISP_ENDING_WALK_ENDED;
        if (frames->count == frames->limit)
            return WISP_ENDING_TOO_DEEP;
        frames->items[frames->count++] =
            (struct wisp_frame){region.image, address - region.start + region.offset, WISP_UNKNOWN_DISTANCE, 0};
    }
    return chain.count > 0 && is_first_frame(&frames->items[frames->count - 1]) ? WISP_ENDING_WHOLE
                                                                                : WISP_ENDING_WALK_ENDED;
}

struct wisp_foreign wisp_machine_foreign(struct wisp_foreign_machine *machine)
{
    return (struct wisp_foreign){image_of, wisp_machine_place_kernel_frames, place_unwound_chain, machine};
}

void wisp_machine_free(struct wisp_foreign_machine *machine)
{
    WISP_FOR_EACH (own, &machine->images) {
        wisp_perf_map_free((*own)->perf_map);
        wisp_symbols_free((*own)->kernel_symbols);
        wisp_elf_close(&(*own)->kernel_file);
        wisp_image_free((*own)->image);
        free(*own);
    }
    WISP_FREE_VECTOR(&machine->images);
    WISP_FREE_VECTOR(&machine->modules);
    wisp_map_free(&machine->image_numbers);
    wisp_kernel_free(machine->kallsyms);
    wisp_catalog_free(&machine->catalog);
}
