#include "recorder/generated.h"

#include "image/perf_map.h"

#define UPDATE_INTERVAL (10 * WISP_NS_PER_MS)

enum {
    WAS_UNNAMED = 1 << WISP_FRAME_FLAG_BITS
};

struct wisp_generated {
    struct wisp_perf_map *map;
    uint64_t updated_at;
    /* (offset, flags) to the number of the line that its frame is named from, plus one; (address, WAS_UNNAMED) to 1. */
    struct wisp_map frames;
    uint32_t segment; /* that those are of */
};

/* NULL when out of memory. */
static struct wisp_generated *state_of(const struct wisp_namer *namer, struct wisp_live_image *image)
{
    if (!image->generated)
        image->generated = calloc(1, sizeof(*image->generated));
    struct wisp_generated *state = image->generated;
    if (state && !state->map)
        state->map = wisp_perf_map_new(image->pid, namer->started_at);
    if (!state || !state->map)
        return NULL;
    if (state->segment != namer->segment)
        wisp_map_free(&state->frames);
    state->segment = namer->segment;
    return state;
}

static bool read_function(struct wisp_generated *state, uint32_t line, uint32_t image_id,
                          struct wisp_function_entry *function)
{
    struct wisp_symbol symbol;
    if (!line || !wisp_perf_map_read(state->map, line, &symbol))
        return false;
    *function = (struct wisp_function_entry){image_id, symbol.start, symbol.size, symbol.name};
    return true;
}

uint32_t wisp_generated_frame(struct wisp_namer *namer, uint32_t image_id, const struct wisp_frame *frame)
{
    uint8_t flags = (uint8_t)frame->flags;
    struct wisp_generated *state = state_of(namer, frame->image);
    if (!state)
        return wisp_writer_frame(namer->writer, image_id, frame->offset, flags, NULL);
    uint32_t known = wisp_map_get(&state->frames, frame->offset, flags);
    uint64_t now = wisp_now();
    if (!known || now - state->updated_at >= UPDATE_INTERVAL) {
        wisp_perf_map_update(state->map);
        state->updated_at = now;
    }
    uint64_t address = wisp_lookup_offset(frame->offset, flags);
    uint32_t line = wisp_perf_map_find(state->map, address);
    if (known == line + 1)
        return wisp_writer_frame(namer->writer, image_id, frame->offset, flags, NULL);

    struct wisp_function_entry function;
    bool found = read_function(state, line, image_id, &function);
    /* Without memory for these, a frame is stored twice, or stays unnamed. */
    wisp_map_put(&state->frames, frame->offset, flags, line + 1);
    if (!found)
        wisp_map_put(&state->frames, address, WAS_UNNAMED, 1);
    wisp_writer_forget_frame(namer->writer, image_id, frame->offset, flags);
    return wisp_writer_frame(namer->writer, image_id, frame->offset, flags, found ? &function : NULL);
}

static void store_late_names(const struct wisp_namer *namer, struct wisp_generated *state, uint32_t image_id)
{
    wisp_perf_map_update(state->map);
    for (uint32_t i = 0; i < state->frames.capacity; i++) {
        const struct wisp_map_slot *slot = &state->frames.slots[i];
        struct wisp_function_entry function;
        if (slot->value && slot->narrow == WAS_UNNAMED &&
            read_function(state, wisp_perf_map_find(state->map, slot->wide), image_id, &function))
            wisp_writer_function(namer->writer, &function);
    }
}

void wisp_generated_finish(struct wisp_namer *namer, struct wisp_live_image *image)
{
    struct wisp_generated *state = image->generated;
    if (!state)
        return;
    if (state->segment == namer->segment)
        store_late_names(namer, state, image->id);
    wisp_perf_map_free(state->map);
    wisp_map_free(&state->frames);
    free(state);
    image->generated = NULL;
}
