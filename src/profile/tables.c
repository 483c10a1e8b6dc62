#include "profile/tables.h"

#include <limits.h>

#include "base/text.h"
#include "profile/demangle.h"

static struct wisp_buffer *new_key(struct wisp_tables *tables, uint64_t first, uint64_t second, const char *text)
{
    tables->key.size = 0;
    wisp_put_varint(&tables->key, first);
    wisp_put_varint(&tables->key, second);
    wisp_put_blob(&tables->key, text, strlen(text));
    return &tables->key;
}

/* The index for the key: the table's count if it is new, and WISP_NONE when out of memory. */
static uint32_t index_of_key(struct wisp_tables *tables, struct wisp_interner *keys)
{
    return (tables->key.failed ? 0 : wisp_intern(keys, tables->key.data, tables->key.size)) - 1;
}

static const char *keep_text(struct wisp_tables *tables, const char *text)
{
    return wisp_intern_text(&tables->profile->strings, text);
}

static bool keep_bytes(struct wisp_tables *tables, struct wisp_bytes *bytes)
{
    uint32_t number = wisp_intern(&tables->profile->strings, bytes->data, bytes->size);
    if (number)
        *bytes = wisp_interned(&tables->profile->strings, number);
    return number != 0;
}

static uint32_t add_event(struct wisp_tables *tables, const struct wisp_event_entry *entry)
{
    new_key(tables, entry->unit, 0, entry->name);
    uint32_t index = index_of_key(tables, &tables->event_keys);
    if (index != tables->profile->events.count)
        return index;
    struct wisp_profile_event event = {keep_text(tables, entry->name), entry->unit};
    return event.name && WISP_PUSH(&tables->profile->events, event) ? index : WISP_NONE;
}

uint32_t wisp_tables_source(struct wisp_tables *tables, const struct wisp_segment *segment, uint32_t id)
{
    const struct wisp_source_entry *entry = &segment->sources.items[id];
    uint32_t event = add_event(tables, &segment->events.items[entry->event]);
    wisp_put_bytes(new_key(tables, event, entry->from, entry->name), entry->measured, strlen(entry->measured));
    uint32_t index = event == WISP_NONE ? WISP_NONE : index_of_key(tables, &tables->source_keys);
    if (index != tables->profile->sources.count)
        return index;
    struct wisp_profile_source source = {event, keep_text(tables, entry->name), keep_text(tables, entry->measured),
                                         entry->from, 0};
    return source.name && source.measured && WISP_PUSH(&tables->profile->sources, source) ? index : WISP_NONE;
}

uint32_t wisp_tables_thread(struct wisp_tables *tables, const struct wisp_thread_entry *entry, const char *device)
{
    struct wisp_buffer *key = new_key(tables, entry->pid, entry->tid, entry->name);
    wisp_put_blob(key, entry->process_name, strlen(entry->process_name));
    if (device)
        wisp_put_bytes(key, device, strlen(device));
    uint32_t index = index_of_key(tables, &tables->thread_keys);
    if (index != tables->profile->threads.count)
        return index;
    struct wisp_profile_thread thread = {entry->pid, entry->tid, keep_text(tables, entry->name),
                                         keep_text(tables, entry->process_name),
                                         device ? keep_text(tables, device) : NULL};
    bool has_names = thread.name && thread.process_name && (thread.device || !device);
    return has_names && WISP_PUSH(&tables->profile->threads, thread) ? index : WISP_NONE;
}

uint32_t wisp_tables_image(struct wisp_tables *tables, const struct wisp_image_entry *entry)
{
    /* Kernel code in no known part is still the kernel's, where there is only one. */
    bool is_merged = wisp_profile_is_merged(tables->profile);
    bool is_kernel = !is_merged && strcmp(entry->path, WISP_KERNEL_PATH) == 0;
    struct wisp_buffer *key = new_key(tables, entry->code_checksum, is_kernel ? 0 : entry->word_size, entry->path);
    wisp_put_varint(key, is_merged ? entry->elf_machine : 0);
    if (!is_kernel)
        wisp_put_bytes(key, entry->build_id.data, entry->build_id.size);
    uint32_t index = index_of_key(tables, &tables->image_keys);
    if (index != tables->profile->images.count)
        return index;
    struct wisp_profile_image image = {.entry = *entry};
    image.entry.path = keep_text(tables, entry->path);
    if (!image.entry.path || !keep_bytes(tables, &image.entry.build_id) || !keep_bytes(tables, &image.entry.contents))
        return WISP_NONE;
    image.name = wisp_base_name(image.entry.path);
    return WISP_PUSH(&tables->profile->images, image) ? index : WISP_NONE;
}

static const char *readable_name(struct wisp_tables *tables, const struct wisp_profile_image *image,
                                 const struct wisp_function_entry *function)
{
    if (function && *function->name) {
        WISP_SCOPED_MEMORY char *demangled = wisp_demangle(function->name);
        return keep_text(tables, demangled ? demangled : function->name);
    }
    char name[NAME_MAX + sizeof("+0xffffffffffffffff")];
    wisp_name_by_address(name, sizeof(name), &image->entry, function);
    return keep_text(tables, name);
}

uint32_t wisp_tables_function(struct wisp_tables *tables, uint32_t image, const struct wisp_function_entry *entry)
{
    struct wisp_profile *profile = tables->profile;
    /* A JIT compiler moves its functions, and compiles them again. */
    bool has_place = entry && profile->images.items[image].entry.kind != WISP_IMAGE_ANONYMOUS;
    new_key(tables, image, has_place ? entry->start + 1 : 0, entry ? entry->name : "");
    uint32_t index = index_of_key(tables, &tables->function_keys);
    if (index != profile->functions.count)
        return index;
    struct wisp_profile_function function = {
        .image = image,
        .name = readable_name(tables, &profile->images.items[image], entry),
        .has_symbol = entry && *entry->name,
        .start = entry ? entry->start : 0,
        .size = entry ? entry->size : 0,
    };
    return function.name && WISP_PUSH(&profile->functions, function) ? index : WISP_NONE;
}

uint32_t wisp_tables_inlined_function(struct wisp_tables *tables, uint32_t image, const char *name)
{
    struct wisp_profile *profile = tables->profile;
    new_key(tables, WISP_NONE, profile->functions.count + 1, ""); /* no other entry has such a key */
    uint32_t index = index_of_key(tables, &tables->function_keys);
    struct wisp_profile_function function = {
        .image = image, .name = name, .has_symbol = true, .is_always_inlined = true};
    return index != WISP_NONE && WISP_PUSH(&profile->functions, function) ? index : WISP_NONE;
}

uint32_t wisp_tables_line(struct wisp_tables *tables, uint32_t function, const char *file, uint32_t line)
{
    struct wisp_profile *profile = tables->profile;
    uint32_t path = file ? wisp_intern(&profile->strings, file, strlen(file)) : 0;
    if (file && !path)
        return WISP_NONE;
    file = path ? (const char *)wisp_interned(&profile->strings, path).data : NULL;
    uint64_t key = (uint64_t)path << 32 | line;
    uint32_t number = wisp_map_get(&tables->lines, key, function);
    if (!number && function != WISP_NONE &&
        WISP_PUSH(&profile->lines, (struct wisp_profile_line){function, line, file}) &&
        wisp_map_put(&tables->lines, key, function, (uint32_t)profile->lines.count))
        number = (uint32_t)profile->lines.count;
    return number - 1;
}

uint32_t wisp_tables_frame(struct wisp_tables *tables, uint32_t function, uint64_t offset, uint8_t flags)
{
    struct wisp_profile *profile = tables->profile;
    uint32_t key = function << WISP_FRAME_FLAG_BITS | flags;
    uint32_t number = wisp_map_get(&tables->frames, offset, key);
    uint32_t line = number ? WISP_NONE : wisp_tables_line(tables, function, NULL, 0);
    if (line != WISP_NONE &&
        WISP_PUSH(&profile->frames, (struct wisp_profile_frame){function, line, WISP_NONE, flags, offset}) &&
        wisp_map_put(&tables->frames, offset, key, (uint32_t)profile->frames.count))
        number = (uint32_t)profile->frames.count;
    return number - 1;
}

uint32_t wisp_tables_mark(struct wisp_tables *tables, const char *name)
{
    struct wisp_profile *profile = tables->profile;
    new_key(tables, WISP_NONE, 0, name);
    uint32_t index = index_of_key(tables, &tables->function_keys);
    if (index == profile->functions.count) {
        struct wisp_profile_function mark = {.image = WISP_NONE, .name = keep_text(tables, name), .has_symbol = true};
        if (!mark.name || !WISP_PUSH(&profile->functions, mark))
            return WISP_NONE;
    }
    return wisp_tables_frame(tables, index, 0, 0);
}

static uint32_t add_stack(struct wisp_tables *tables, uint32_t parent, uint32_t frame)
{
    struct wisp_profile *profile = tables->profile;
    uint32_t number = wisp_trie_get(&tables->stacks, parent + 1, frame);
    if (!number && WISP_PUSH(&profile->stacks, (struct wisp_profile_stack){parent, frame}) &&
        wisp_trie_add(&tables->stacks, parent + 1, frame, (uint32_t)profile->stacks.count))
        number = (uint32_t)profile->stacks.count;
    return number - 1;
}

/* The frames of one address are neighbours, the outermost first. */
uint32_t wisp_tables_stack(struct wisp_tables *tables, uint32_t parent, uint32_t frame)
{
    if (frame == WISP_NONE)
        return WISP_NONE;
    for (uint32_t outer = wisp_real_frame(tables->profile, frame); outer <= frame; outer++) {
        parent = add_stack(tables, parent, outer);
        if (parent == WISP_NONE)
            break;
    }
    return parent;
}

void wisp_tables_free(struct wisp_tables *tables)
{
    wisp_interner_free(&tables->event_keys);
    wisp_interner_free(&tables->source_keys);
    wisp_interner_free(&tables->thread_keys);
    wisp_interner_free(&tables->image_keys);
    wisp_interner_free(&tables->function_keys);
    wisp_map_free(&tables->lines);
    wisp_map_free(&tables->frames);
    wisp_trie_free(&tables->stacks);
    wisp_buffer_free(&tables->key);
}
