/* Sums each segment's samples under the segment's own ids, and translates the sums at its end, when joins are final. */
#include "profile/builds.h"
#include "profile/inlines.h"

/* Amounts by source, the profile's thread, CPU, stack and one more number. */
struct sum {
    uint32_t source, thread, cpu, stack, extra;
    struct wisp_amount amount;
    double squared_weights;
    uint32_t cell; /* of the profile, once a segment's sum is translated */
};

struct sums {
    WISP_VECTOR(struct sum) all;
    struct wisp_map contexts, by_stack;
    uint32_t latest; /* the one that was last added to */
};

/* The profile's index for each id of the segment, plus one; 0 until it is needed. */
struct translation {
    uint32_t *images, *functions, *frames, *stacks;
};

struct loader {
    struct wisp_tables tables;
    struct wisp_inlines inlines;
    const struct wisp_load_options *options;
    struct wisp_error *error;
    const struct wisp_segment *segment;
    struct translation known;
    struct sums of_segment;       /* `extra` is the join */
    struct sums revised;          /* the segment's other samples: `stack` is the profile's, and `extra` the reach */
    struct wisp_map loose_frames; /* (offset, the segment's image and flags) to the profile's frame, plus one */
    struct wisp_map threads;      /* (the segment's thread, labels) to the profile's thread, plus one */
    struct sums of_profile;       /* `extra` is the reach */
    WISP_VECTOR(uint32_t) path;
    size_t placed_moments; /* for the rest, `cell` is twice the index of a sum, plus one if that is revised */
};

static bool add_to_sums(struct sums *sums, const struct sum *added)
{
    uint64_t thread_and_cpu = (uint64_t)added->cpu << 32 | added->thread;
    uint32_t context = wisp_map_get(&sums->contexts, thread_and_cpu, added->source);
    if (!context) {
        context = sums->contexts.count + 1;
        if (!wisp_map_put(&sums->contexts, thread_and_cpu, added->source, context))
            return false;
    }
    uint64_t stack_and_extra = (uint64_t)added->extra << 32 | added->stack;
    uint32_t number = wisp_map_get(&sums->by_stack, stack_and_extra, context);
    sums->latest = number ? number - 1 : (uint32_t)sums->all.count;
    if (!number)
        return WISP_PUSH(&sums->all, *added) &&
               wisp_map_put(&sums->by_stack, stack_and_extra, context, (uint32_t)sums->all.count);
    wisp_amount_add(&sums->all.items[number - 1].amount, added->amount);
    sums->all.items[number - 1].squared_weights += added->squared_weights;
    return true;
}

static void free_sums(struct sums *sums)
{
    WISP_FREE_VECTOR(&sums->all);
    wisp_map_free(&sums->contexts);
    wisp_map_free(&sums->by_stack);
}

static bool in_range(const struct loader *loader, uint64_t time)
{
    return time >= loader->options->from && time < loader->options->to;
}

static uint32_t translate_image(struct loader *loader, uint32_t id)
{
    if (!loader->known.images[id])
        loader->known.images[id] = wisp_tables_image(&loader->tables, &loader->segment->images.items[id]) + 1;
    return loader->known.images[id] - 1;
}

static uint32_t translate_thread(struct loader *loader, const struct wisp_sample *sample)
{
    const struct wisp_segment *segment = loader->segment;
    uint32_t number = wisp_map_get(&loader->threads, sample->thread, sample->labels);
    if (number)
        return number - 1;
    const char *device =
        sample->labels ? wisp_label_value(&segment->labels.items[sample->labels], WISP_LABEL_DEVICE) : NULL;
    uint32_t index = wisp_tables_thread(&loader->tables, &segment->threads.items[sample->thread], device);
    bool is_kept = index != WISP_NONE && wisp_map_put(&loader->threads, sample->thread, sample->labels, index + 1);
    return is_kept ? index : WISP_NONE;
}

static uint32_t revised_function(struct loader *loader, uint32_t image, const struct wisp_loose_frame *frame)
{
    const struct wisp_reviser *reviser = loader->options->reviser;
    struct wisp_function_entry function;
    bool found = reviser->find_function(reviser->context, loader->segment, frame, &function);
    return wisp_tables_function(&loader->tables, image, found ? &function : NULL);
}

static uint32_t translate_function(struct loader *loader, const struct wisp_frame_entry *frame)
{
    const struct wisp_segment *segment = loader->segment;
    uint32_t image = translate_image(loader, frame->image);
    if (image == WISP_NONE)
        return WISP_NONE;
    if (loader->options->reviser && !(frame->function && *segment->functions.items[frame->function].name))
        return revised_function(loader, image, &(struct wisp_loose_frame){*frame, WISP_NO_START});
    if (!frame->function)
        return wisp_tables_function(&loader->tables, image, NULL);
    uint32_t *known = &loader->known.functions[frame->function];
    if (!*known)
        *known = wisp_tables_function(&loader->tables, image, &segment->functions.items[frame->function]) + 1;
    return *known - 1;
}

/* Returns the innermost of the frames at that address. */
static uint32_t add_frame(struct loader *loader, uint32_t function, const struct wisp_frame_entry *entry)
{
    const struct wisp_load_options *options = loader->options;
    const struct wisp_profile *profile = loader->tables.profile;
    size_t count = profile->frames.count;
    uint32_t frame = wisp_tables_frame(&loader->tables, function, entry->offset, entry->flags);
    if (!wisp_lines_are_supported() || frame == WISP_NONE || !options->reviser || options->no_debug_info)
        return frame;
    if (frame == count)
        return wisp_expand_frame(&loader->inlines, &loader->tables, frame,
                                 options->reviser->find_lines(options->reviser->context, loader->segment, entry),
                                 options->no_inline);
    while (frame + 1 < count && profile->frames.items[frame + 1].inlined_in == frame)
        frame++;
    return frame;
}

static uint32_t translate_frame(struct loader *loader, uint32_t id)
{
    const struct wisp_frame_entry *frame = &loader->segment->frames.items[id];
    if (!loader->known.frames[id])
        loader->known.frames[id] = add_frame(loader, translate_function(loader, frame), frame) + 1;
    return loader->known.frames[id] - 1;
}

/* Lists a stack's entries from the innermost, up to its root or, if asked, to one that is translated already. */
static bool trace_path(struct loader *loader, uint32_t *id, bool stop_at_known)
{
    loader->path.count = 0;
    for (; *id >= WISP_ENDING_LIMIT && !(stop_at_known && loader->known.stacks[*id]);
         *id = loader->segment->stacks.items[*id].parent)
        if (!WISP_PUSH(&loader->path, *id))
            return false;
    return true;
}

static uint32_t extend_by_path(struct loader *loader, uint32_t stack, bool remember)
{
    for (size_t i = loader->path.count; i > 0; i--) {
        uint32_t id = loader->path.items[i - 1];
        stack =
            wisp_tables_stack(&loader->tables, stack, translate_frame(loader, loader->segment->stacks.items[id].frame));
        if (stack == WISP_NONE)
            break;
        if (remember)
            loader->known.stacks[id] = stack + 1;
    }
    return stack;
}

static uint32_t add_mark(struct loader *loader, uint32_t parent, const char *name)
{
    return wisp_tables_stack(&loader->tables, parent, wisp_tables_mark(&loader->tables, name));
}

static uint32_t translate_stack(struct loader *loader, uint32_t id)
{
    bool is_empty = id < WISP_ENDING_LIMIT;
    if (!trace_path(loader, &id, true))
        return WISP_NONE;
    if (id >= WISP_ENDING_LIMIT)
        return extend_by_path(loader, loader->known.stacks[id] - 1, true);
    if (id <= WISP_ENDING_FLAT && !is_empty)
        return extend_by_path(loader, WISP_NONE, true);
    uint32_t mark = add_mark(loader, WISP_NONE, WISP_TRUNCATED_MARK);
    return mark == WISP_NONE ? WISP_NONE : extend_by_path(loader, mark, true);
}

static uint32_t translate_joined_stack(struct loader *loader, uint32_t outer, uint32_t inner)
{
    uint32_t stack = translate_stack(loader, outer);
    if (stack != WISP_NONE)
        stack = add_mark(loader, stack, WISP_JOINED_MARK);
    return stack != WISP_NONE && trace_path(loader, &inner, false) ? extend_by_path(loader, stack, false) : WISP_NONE;
}

static enum wisp_reach reach_of(const struct wisp_segment *segment, uint32_t stack, uint32_t join)
{
    unsigned ending = stack < WISP_ENDING_LIMIT ? WISP_ENDING_NO_STACK : segment->stacks.items[stack].ending;
    if (ending <= WISP_ENDING_FLAT)
        return ending == WISP_ENDING_WHOLE ? WISP_REACH_WHOLE : WISP_REACH_FLAT;
    return wisp_segment_outer_stack(segment, join) ? WISP_REACH_JOINED : WISP_REACH_CUT;
}

static uint32_t translate_loose_frame(struct loader *loader, const struct wisp_loose_frame *frame)
{
    const struct wisp_frame_entry *entry = &frame->entry;
    uint32_t key = entry->image << WISP_FRAME_FLAG_BITS | entry->flags;
    uint32_t number = wisp_map_get(&loader->loose_frames, entry->offset, key);
    if (number)
        return number - 1;
    uint32_t image = wisp_tables_image(&loader->tables, &loader->segment->images.items[entry->image]);
    uint32_t function = image == WISP_NONE ? WISP_NONE : revised_function(loader, image, frame);
    uint32_t index = add_frame(loader, function, entry);
    return index != WISP_NONE && wisp_map_put(&loader->loose_frames, entry->offset, key, index + 1) ? index : WISP_NONE;
}

static bool add_revised(struct loader *loader, struct sum *sum, const struct wisp_loose_stack *loose)
{
    bool is_whole = loose->ending == WISP_ENDING_WHOLE;
    sum->extra = is_whole ? WISP_REACH_WHOLE : WISP_REACH_CUT;
    sum->stack = is_whole ? WISP_NONE : add_mark(loader, WISP_NONE, WISP_TRUNCATED_MARK);
    bool had_memory = is_whole || sum->stack != WISP_NONE;
    for (size_t i = 0; had_memory && i < loose->count; i++) {
        sum->stack = wisp_tables_stack(&loader->tables, sum->stack, translate_loose_frame(loader, &loose->frames[i]));
        had_memory = sum->stack != WISP_NONE;
    }
    return had_memory && add_to_sums(&loader->revised, sum);
}

static bool keep_moment(struct loader *loader, const struct wisp_sample *sample, uint64_t time, bool is_revised)
{
    uint32_t sum = is_revised ? 2 * loader->revised.latest + 1 : 2 * loader->of_segment.latest;
    struct wisp_moment moment = {time, {sample->count, sample->weight}, sum, sample->state};
    return !loader->options->keeps_moments || WISP_PUSH(&loader->tables.profile->moments, moment);
}

/* Once the segment's sums are translated. */
static void place_moments(struct loader *loader)
{
    struct wisp_profile *profile = loader->tables.profile;
    for (; loader->placed_moments < profile->moments.count; loader->placed_moments++) {
        uint32_t *cell = &profile->moments.items[loader->placed_moments].cell;
        *cell = (*cell % 2 ? &loader->revised : &loader->of_segment)->all.items[*cell / 2].cell;
    }
}

static bool take_sample(void *context, const struct wisp_segment *segment, const struct wisp_sample *sample)
{
    struct loader *loader = context;
    struct wisp_profile *profile = loader->tables.profile;
    uint64_t time = sample->timeless ? 0 : sample->time;
    profile->duration = WISP_MAX(profile->duration, time);
    if (!in_range(loader, time)) {
        profile->samples_out_of_range += sample->count;
        return true;
    }
    loader->segment = segment;
    uint32_t thread = translate_thread(loader, sample);
    if (thread == WISP_NONE)
        return wisp_fail_memory(loader->error);
    double squared_weights = (double)sample->weight * (double)sample->weight / (double)WISP_MAX(sample->count, 1);
    struct sum sum = {sample->source,  thread,       sample->cpu,
                      sample->stack,   sample->join, {sample->count, sample->weight},
                      squared_weights, WISP_NONE};
    const struct wisp_reviser *reviser = loader->options->reviser;
    struct wisp_loose_stack loose;
    bool is_revised = reviser && reviser->find_stack(reviser->context, segment, sample, &loose);
    bool had_memory = is_revised ? add_revised(loader, &sum, &loose) : add_to_sums(&loader->of_segment, &sum);
    return (had_memory && keep_moment(loader, sample, time, is_revised)) || wisp_fail_memory(loader->error);
}

static struct sum with_translated_stack(struct loader *loader, struct sum sum)
{
    uint32_t join = sum.extra;
    sum.extra = reach_of(loader->segment, sum.stack, join);
    sum.stack = sum.extra == WISP_REACH_JOINED
                    ? translate_joined_stack(loader, wisp_segment_outer_stack(loader->segment, join), sum.stack)
                    : translate_stack(loader, sum.stack);
    return sum;
}

/* Its stack is translated already. */
static bool translate_sum(struct loader *loader, struct sum sum, const uint32_t *sources)
{
    sum.source = sources[sum.source];
    return sum.stack != WISP_NONE && add_to_sums(&loader->of_profile, &sum);
}

static uint32_t *new_ids(size_t count)
{
    return calloc(count + 1, sizeof(uint32_t));
}

static bool translate_segment(struct loader *loader, const struct wisp_segment *segment)
{
    WISP_SCOPED_MEMORY uint32_t *sources = new_ids(segment->sources.count);
    WISP_SCOPED_MEMORY uint32_t *images = new_ids(segment->images.count);
    WISP_SCOPED_MEMORY uint32_t *functions = new_ids(segment->functions.count);
    WISP_SCOPED_MEMORY uint32_t *frames = new_ids(segment->frames.count);
    WISP_SCOPED_MEMORY uint32_t *stacks = new_ids(segment->stacks.count);
    bool had_memory = sources && images && functions && frames && stacks;
    loader->segment = segment;
    loader->known = (struct translation){images, functions, frames, stacks};

    /* Every source, so that an event with no samples is listed too. */
    for (uint32_t id = 1; had_memory && id < segment->sources.count; id++) {
        if (segment->sources.items[id].name) {
            sources[id] = wisp_tables_source(&loader->tables, segment, id);
            had_memory = sources[id] != WISP_NONE;
        }
    }
    for (size_t i = 0; had_memory && i < loader->of_segment.all.count; i++) {
        had_memory = translate_sum(loader, with_translated_stack(loader, loader->of_segment.all.items[i]), sources);
        loader->of_segment.all.items[i].cell = loader->of_profile.latest;
    }
    for (size_t i = 0; had_memory && i < loader->revised.all.count; i++) {
        had_memory = translate_sum(loader, loader->revised.all.items[i], sources);
        loader->revised.all.items[i].cell = loader->of_profile.latest;
    }
    if (had_memory)
        place_moments(loader);
    loader->known = (struct translation){0};
    return had_memory;
}

static void forget_segment(struct loader *loader)
{
    free_sums(&loader->of_segment);
    free_sums(&loader->revised);
    wisp_map_free(&loader->loose_frames);
    wisp_map_free(&loader->threads);
}

static bool end_segment(void *context, const struct wisp_segment *segment)
{
    struct loader *loader = context;
    struct wisp_profile *profile = loader->tables.profile;
    WISP_FOR_EACH (loss, &segment->losses) {
        if (in_range(loader, loss->time)) {
            profile->lost += loss->lost;
            profile->throttled += loss->throttled;
        }
    }
    bool had_memory = translate_segment(loader, segment);
    forget_segment(loader);
    const struct wisp_reviser *reviser = loader->options->reviser;
    had_memory = had_memory && (!reviser || reviser->end_segment(reviser->context, segment));
    return had_memory || wisp_fail_memory(loader->error);
}

/* A source lasts until the next one of its event takes over. They are listed in that order, unless merged. */
static bool close_sources(struct wisp_profile *profile)
{
    WISP_SCOPED_MEMORY uint64_t *ends = malloc((profile->events.count + 1) * sizeof(*ends));
    if (!ends)
        return false;
    for (size_t i = 0; i < profile->events.count; i++)
        ends[i] = profile->duration;
    for (size_t i = profile->sources.count; i > 0; i--) {
        struct wisp_profile_source *source = &profile->sources.items[i - 1];
        source->to = ends[source->event];
        if (!wisp_profile_is_merged(profile))
            ends[source->event] = source->from;
    }
    return true;
}

static bool complete(struct loader *loader)
{
    struct wisp_profile *profile = loader->tables.profile;
    profile->duration = WISP_MAX(profile->duration, profile->overview.progress.time);
    if (!close_sources(profile) || !WISP_RESERVE(&profile->cells, loader->of_profile.all.count))
        return wisp_fail_memory(loader->error);
    WISP_FOR_EACH (sum, &loader->of_profile.all)
        profile->cells.items[profile->cells.count++] = (struct wisp_cell){
            sum->source, sum->thread, sum->cpu, sum->stack, sum->extra, sum->amount, sum->squared_weights};
    bool has_builds_to_unite = loader->options->unites_builds && wisp_profile_is_merged(profile);
    return !has_builds_to_unite || wisp_unite_builds(profile) || wisp_fail_memory(loader->error);
}

bool wisp_profile_load(struct wisp_profile *profile, int fd, const char *name, const struct wisp_load_options *options,
                       struct wisp_error *error)
{
    struct loader loader = {.tables.profile = profile, .options = options, .error = error};
    const struct wisp_reader_callbacks callbacks = {take_sample, end_segment, &loader};
    bool loaded = wisp_read_recording(fd, name, &callbacks, &profile->overview, error);
    wisp_tables_free(&loader.tables);
    wisp_inlines_free(&loader.inlines);
    loaded = loaded && complete(&loader);
    forget_segment(&loader);
    free_sums(&loader.of_profile);
    WISP_FREE_VECTOR(&loader.path);
    return loaded;
}

void wisp_profile_free(struct wisp_profile *profile)
{
    wisp_overview_free(&profile->overview);
    WISP_FREE_VECTOR(&profile->events);
    WISP_FREE_VECTOR(&profile->sources);
    WISP_FREE_VECTOR(&profile->threads);
    WISP_FREE_VECTOR(&profile->images);
    WISP_FREE_VECTOR(&profile->functions);
    WISP_FREE_VECTOR(&profile->lines);
    WISP_FREE_VECTOR(&profile->frames);
    WISP_FREE_VECTOR(&profile->stacks);
    WISP_FREE_VECTOR(&profile->cells);
    WISP_FREE_VECTOR(&profile->moments);
    wisp_interner_free(&profile->strings);
}
