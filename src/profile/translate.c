#include "profile/translate.h"

static uint32_t translate_image(struct wisp_translator *translator, uint32_t id)
{
    if (!translator->known.images[id])
        translator->known.images[id] =
            wisp_tables_image(&translator->tables, &translator->segment->images.items[id]) + 1;
    return translator->known.images[id] - 1;
}

uint32_t wisp_translate_thread(struct wisp_translator *translator, uint32_t id, uint32_t labels)
{
    const struct wisp_segment *segment = translator->segment;
    uint32_t number = wisp_map_get(&translator->threads, id, labels);
    if (number)
        return number - 1;
    const char *device = labels ? wisp_label_value(&segment->labels.items[labels], WISP_LABEL_DEVICE) : NULL;
    uint32_t index = wisp_tables_thread(&translator->tables, &segment->threads.items[id], device);
    bool is_kept = index != WISP_NONE && wisp_map_put(&translator->threads, id, labels, index + 1);
    return is_kept ? index : WISP_NONE;
}

static uint32_t revised_function(struct wisp_translator *translator, uint32_t image,
                                 const struct wisp_loose_frame *frame)
{
    const struct wisp_reviser *reviser = translator->options->reviser;
    struct wisp_function_entry function;
    bool found = reviser->find_function(reviser->context, translator->segment, frame, &function);
    return wisp_tables_function(&translator->tables, image, found ? &function : NULL);
}

static uint32_t translate_function(struct wisp_translator *translator, const struct wisp_frame_entry *frame)
{
    const struct wisp_segment *segment = translator->segment;
    uint32_t image = translate_image(translator, frame->image);
    if (image == WISP_NONE)
        return WISP_NONE;
    if (translator->options->reviser && !(frame->function && *segment->functions.items[frame->function].name))
        return revised_function(translator, image, &(struct wisp_loose_frame){*frame, WISP_NO_START});
    if (!frame->function)
        return wisp_tables_function(&translator->tables, image, NULL);
    uint32_t *known = &translator->known.functions[frame->function];
    if (!*known)
        *known = wisp_tables_function(&translator->tables, image, &segment->functions.items[frame->function]) + 1;
    return *known - 1;
}

/* Returns the innermost of the frames at that address. */
static uint32_t add_frame(struct wisp_translator *translator, uint32_t function, const struct wisp_frame_entry *entry)
{
    const struct wisp_load_options *options = translator->options;
    const struct wisp_profile *profile = translator->tables.profile;
    size_t count = profile->frames.count;
    uint32_t frame = wisp_tables_frame(&translator->tables, function, entry->offset, entry->flags);
    if (!wisp_lines_are_supported() || frame == WISP_NONE || !options->reviser || options->no_debug_info)
        return frame;
    if (frame == count)
        return wisp_expand_frame(&translator->inlines, &translator->tables, frame,
                                 options->reviser->find_lines(options->reviser->context, translator->segment, entry),
                                 options->no_inline);
    while (frame + 1 < count && profile->frames.items[frame + 1].inlined_in == frame)
        frame++;
    return frame;
}

static uint32_t translate_frame(struct wisp_translator *translator, uint32_t id)
{
    const struct wisp_frame_entry *frame = &translator->segment->frames.items[id];
    if (!translator->known.frames[id])
        translator->known.frames[id] = add_frame(translator, translate_function(translator, frame), frame) + 1;
    return translator->known.frames[id] - 1;
}

/* Lists a stack's entries from the innermost, up to its root or, if asked, to one that is translated already. */
static bool trace_path(struct wisp_translator *translator, uint32_t *id, bool stop_at_known)
{
    translator->path.count = 0;
    for (; *id >= WISP_ENDING_LIMIT && !(stop_at_known && translator->known.stacks[*id]);
         *id = translator->segment->stacks.items[*id].parent)
        if (!WISP_PUSH(&translator->path, *id))
            return false;
    return true;
}

static uint32_t extend_by_path(struct wisp_translator *translator, uint32_t stack, bool remember)
{
    for (size_t i = translator->path.count; i > 0; i--) {
        uint32_t id = translator->path.items[i - 1];
        stack = wisp_tables_stack(&translator->tables, stack,
                                  translate_frame(translator, translator->segment->stacks.items[id].frame));
        if (stack == WISP_NONE)
            break;
        if (remember)
            translator->known.stacks[id] = stack + 1;
    }
    return stack;
}

uint32_t wisp_add_mark(struct wisp_translator *translator, uint32_t parent, const char *name)
{
    return wisp_tables_stack(&translator->tables, parent, wisp_tables_mark(&translator->tables, name));
}

uint32_t wisp_translate_stack(struct wisp_translator *translator, uint32_t id)
{
    bool is_empty = id < WISP_ENDING_LIMIT;
    if (!trace_path(translator, &id, true))
        return WISP_NONE;
    if (id >= WISP_ENDING_LIMIT)
        return extend_by_path(translator, translator->known.stacks[id] - 1, true);
    if (id <= WISP_ENDING_FLAT && !is_empty)
        return extend_by_path(translator, WISP_NONE, true);
    uint32_t mark = wisp_add_mark(translator, WISP_NONE, WISP_TRUNCATED_MARK);
    return mark == WISP_NONE ? WISP_NONE : extend_by_path(translator, mark, true);
}

static uint32_t translate_joined_stack(struct wisp_translator *translator, uint32_t outer, uint32_t inner)
{
    uint32_t stack = wisp_translate_stack(translator, outer);
    if (stack != WISP_NONE)
        stack = wisp_add_mark(translator, stack, WISP_JOINED_MARK);
    return stack != WISP_NONE && trace_path(translator, &inner, false) ? extend_by_path(translator, stack, false)
                                                                       : WISP_NONE;
}

static enum wisp_reach reach_of(const struct wisp_segment *segment, uint32_t stack, uint32_t join)
{
    unsigned ending = stack < WISP_ENDING_LIMIT ? WISP_ENDING_NO_STACK : segment->stacks.items[stack].ending;
    if (ending <= WISP_ENDING_FLAT)
        return ending == WISP_ENDING_WHOLE ? WISP_REACH_WHOLE : WISP_REACH_FLAT;
    return wisp_segment_outer_stack(segment, join) ? WISP_REACH_JOINED : WISP_REACH_CUT;
}

uint32_t wisp_translate_sampled_stack(struct wisp_translator *translator, uint32_t id, uint32_t join,
                                      enum wisp_reach *reach)
{
    *reach = reach_of(translator->segment, id, join);
    if (*reach != WISP_REACH_JOINED)
        return wisp_translate_stack(translator, id);
    return translate_joined_stack(translator, wisp_segment_outer_stack(translator->segment, join), id);
}

static uint32_t translate_loose_frame(struct wisp_translator *translator, const struct wisp_loose_frame *frame)
{
    const struct wisp_frame_entry *entry = &frame->entry;
    uint32_t key = entry->image << WISP_FRAME_FLAG_BITS | entry->flags;
    uint32_t number = wisp_map_get(&translator->loose_frames, entry->offset, key);
    if (number)
        return number - 1;
    uint32_t image = wisp_tables_image(&translator->tables, &translator->segment->images.items[entry->image]);
    uint32_t function = image == WISP_NONE ? WISP_NONE : revised_function(translator, image, frame);
    uint32_t index = add_frame(translator, function, entry);
    return index != WISP_NONE && wisp_map_put(&translator->loose_frames, entry->offset, key, index + 1) ? index
                                                                                                        : WISP_NONE;
}

uint32_t wisp_translate_loose_stack(struct wisp_translator *translator, const struct wisp_loose_stack *loose)
{
    bool is_whole = loose->ending == WISP_ENDING_WHOLE;
    uint32_t stack = is_whole ? WISP_NONE : wisp_add_mark(translator, WISP_NONE, WISP_TRUNCATED_MARK);
    bool had_memory = is_whole || stack != WISP_NONE;
    for (size_t i = 0; had_memory && i < loose->count; i++) {
        stack = wisp_tables_stack(&translator->tables, stack, translate_loose_frame(translator, &loose->frames[i]));
        had_memory = stack != WISP_NONE;
    }
    return stack;
}

static uint32_t *new_ids(size_t count)
{
    return calloc(count + 1, sizeof(uint32_t));
}

bool wisp_translator_settle(struct wisp_translator *translator)
{
    const struct wisp_segment *segment = translator->segment;
    struct wisp_translated_ids *known = &translator->known;
    *known = (struct wisp_translated_ids){new_ids(segment->sources.count), new_ids(segment->images.count),
                                          new_ids(segment->functions.count), new_ids(segment->frames.count),
                                          new_ids(segment->stacks.count)};
    bool had_memory = known->sources && known->images && known->functions && known->frames && known->stacks;
    /* Every source, so that an event with no samples is listed too. */
    for (uint32_t id = 1; had_memory && id < segment->sources.count; id++) {
        if (segment->sources.items[id].name) {
            known->sources[id] = wisp_tables_source(&translator->tables, segment, id) + 1;
            had_memory = known->sources[id] != 0;
        }
    }
    return had_memory;
}

void wisp_translator_forget_segment(struct wisp_translator *translator)
{
    struct wisp_translated_ids *known = &translator->known;
    free(known->sources);
    free(known->images);
    free(known->functions);
    free(known->frames);
    free(known->stacks);
    *known = (struct wisp_translated_ids){0};
    wisp_map_free(&translator->loose_frames);
    wisp_map_free(&translator->threads);
}

void wisp_translator_free(struct wisp_translator *translator)
{
    wisp_translator_forget_segment(translator);
    wisp_tables_free(&translator->tables);
    wisp_inlines_free(&translator->inlines);
    WISP_FREE_VECTOR(&translator->path);
}
