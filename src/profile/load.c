/* Sums each segment's samples under the segment's own ids, and translates the sums at its end, when joins are final. */
#include "profile/builds.h"
#include "profile/inlines.h"
#include "profile/sums.h"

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
    struct wisp_sums of_segment;  /* `extra` is the join */
    struct wisp_sums revised;     /* the segment's other samples: `stack` is the profile's, and `extra` the reach */
    struct wisp_map loose_frames; /* (offset, the segment's image and flags) to the profile's frame, plus one */
    struct wisp_map threads;      /* (the segment's thread, labels) to the profile's thread, plus one */
    struct wisp_sums of_profile;  /* `extra` is the reach */
    WISP_VECTOR(uint32_t) path;
    size_t placed_moments; /* for the rest, `cell` is twice the index of a sum, plus one if that is revised */
    size_t placed_waits;   /* likewise, and `waker_stack` is the segment's */
};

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

static uint32_t translate_thread(struct loader *loader, uint32_t id, const struct wisp_sample *sample)
{
    const struct wisp_segment *segment = loader->segment;
    uint32_t number = wisp_map_get(&loader->threads, id, sample->labels);
    if (number)
        return number - 1;
    const char *device =
        sample->labels ? wisp_label_value(&segment->labels.items[sample->labels], WISP_LABEL_DEVICE) : NULL;
    uint32_t index = wisp_tables_thread(&loader->tables, &segment->threads.items[id], device);
    bool is_kept = index != WISP_NONE && wisp_map_put(&loader->threads, id, sample->labels, index + 1);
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

static bool add_revised(struct loader *loader, struct wisp_sum *sum, const struct wisp_loose_stack *loose)
{
    bool is_whole = loose->ending == WISP_ENDING_WHOLE;
    sum->extra = is_whole ? WISP_REACH_WHOLE : WISP_REACH_CUT;
    sum->stack = is_whole ? WISP_NONE : add_mark(loader, WISP_NONE, WISP_TRUNCATED_MARK);
    bool had_memory = is_whole || sum->stack != WISP_NONE;
    for (size_t i = 0; had_memory && i < loose->count; i++) {
        sum->stack = wisp_tables_stack(&loader->tables, sum->stack, translate_loose_frame(loader, &loose->frames[i]));
        had_memory = sum->stack != WISP_NONE;
    }
    return had_memory && wisp_sums_add(&loader->revised, sum);
}

static bool keep_moment(struct loader *loader, const struct wisp_sample *sample, uint32_t sum)
{
    struct wisp_moment moment = {sample->timeless ? 0 : sample->time, {sample->count, sample->weight}, sum};
    return !loader->options->keeps_moments || WISP_PUSH(&loader->tables.profile->moments, moment);
}

/* `sum` is WISP_NONE outside the range, where only the pieces of a longer wait matter. */
static bool keep_wait(struct loader *loader, const struct wisp_sample *sample, uint32_t sum)
{
    bool is_whole = sample->waited == sample->weight && !sample->goes_on;
    if (!loader->options->keeps_waits || !sample->waited || sample->state == WISP_STATE_RUNNING ||
        (sum == WISP_NONE && is_whole))
        return true;
    struct wisp_wait wait = {
        .to = sample->time,
        .length = sample->waited,
        .thread = translate_thread(loader, sample->thread, sample),
        .cell = sum,
        .waker = sample->waker_thread ? translate_thread(loader, sample->waker_thread, sample) : WISP_NONE,
        .waker_stack = sample->waker_stack,
        .state = sample->state,
        .goes_on = sample->goes_on,
    };
    return wait.thread != WISP_NONE && WISP_PUSH(&loader->tables.profile->waits, wait);
}

static uint32_t cell_of_sum(const struct loader *loader, uint32_t sum)
{
    return sum == WISP_NONE ? WISP_NONE : (sum % 2 ? &loader->revised : &loader->of_segment)->all.items[sum / 2].cell;
}

/* Once the segment's sums are translated. */
static void place_moments_and_waits(struct loader *loader)
{
    struct wisp_profile *profile = loader->tables.profile;
    for (; loader->placed_moments < profile->moments.count; loader->placed_moments++) {
        uint32_t *cell = &profile->moments.items[loader->placed_moments].cell;
        *cell = cell_of_sum(loader, *cell);
    }
    for (; loader->placed_waits < profile->waits.count; loader->placed_waits++) {
        struct wisp_wait *wait = &profile->waits.items[loader->placed_waits];
        wait->cell = cell_of_sum(loader, wait->cell);
        wait->waker_stack =
            wait->waker_stack < WISP_ENDING_LIMIT ? WISP_NONE : translate_stack(loader, wait->waker_stack);
    }
}

/* A wait is a stretch of time, of which the range may hold a part. False if nothing of the sample is in the range. */
static bool clip_to_range(const struct loader *loader, struct wisp_sample *sample)
{
    const struct wisp_load_options *options = loader->options;
    if (!sample->waited || sample->weight == 0 || sample->timeless)
        return in_range(loader, sample->timeless ? 0 : sample->time);
    uint64_t start = sample->time - WISP_MIN(sample->weight, sample->time);
    uint64_t from = WISP_MAX(start, options->from);
    uint64_t to = WISP_MIN(sample->time, options->to);
    if (from == start && to == sample->time)
        return options->from < options->to;
    if (from >= to)
        return false;
    uint64_t count = (to - from) / WISP_MAX(sample->weight / sample->count, 1);
    sample->count = WISP_MAX(count, 1);
    sample->weight = to - from;
    sample->time = to;
    return true;
}

static bool add_sample(struct loader *loader, const struct wisp_sample *stored, const struct wisp_sample *sample)
{
    double squared_weights = (double)sample->weight * (double)sample->weight / (double)WISP_MAX(sample->count, 1);
    struct wisp_sum sum = {.source = sample->source,
                           .thread = translate_thread(loader, sample->thread, sample),
                           .cpu = sample->cpu,
                           .stack = sample->stack,
                           .extra = sample->join,
                           .state = sample->state,
                           .amount = {sample->count, sample->weight},
                           .squared_weights = squared_weights};
    if (loader->options->unites_tasks && sum.thread != WISP_NONE) {
        sum.thread = 0;
        sum.cpu = WISP_UNKNOWN_CPU_NUMBER;
    }
    const struct wisp_reviser *reviser = loader->options->reviser;
    struct wisp_loose_stack loose;
    bool is_revised = reviser && reviser->find_stack(reviser->context, loader->segment, stored, &loose);
    if (sum.thread == WISP_NONE ||
        !(is_revised ? add_revised(loader, &sum, &loose) : wisp_sums_add(&loader->of_segment, &sum)))
        return false;
    uint32_t place = is_revised ? 2 * loader->revised.latest + 1 : 2 * loader->of_segment.latest;
    return keep_moment(loader, sample, place) && keep_wait(loader, stored, place);
}

static bool take_sample(void *context, const struct wisp_segment *segment, const struct wisp_sample *stored)
{
    struct loader *loader = context;
    struct wisp_profile *profile = loader->tables.profile;
    struct wisp_sample sample = *stored;
    profile->duration = WISP_MAX(profile->duration, sample.timeless ? 0 : sample.time);
    loader->segment = segment;
    if (clip_to_range(loader, &sample))
        return add_sample(loader, stored, &sample) || wisp_fail_memory(loader->error);
    profile->samples_out_of_range += sample.count;
    return keep_wait(loader, stored, WISP_NONE) || wisp_fail_memory(loader->error);
}

static struct wisp_sum with_translated_stack(struct loader *loader, struct wisp_sum sum)
{
    uint32_t join = sum.extra;
    sum.extra = reach_of(loader->segment, sum.stack, join);
    sum.stack = sum.extra == WISP_REACH_JOINED
                    ? translate_joined_stack(loader, wisp_segment_outer_stack(loader->segment, join), sum.stack)
                    : translate_stack(loader, sum.stack);
    return sum;
}

/* Its stack is translated already. */
static bool translate_sum(struct loader *loader, struct wisp_sum sum, const uint32_t *sources)
{
    static const char *const marks[WISP_STATE_COUNT] = {NULL, "[runnable]", "[blocked]"};
    sum.source = sources[sum.source];
    if (sum.stack != WISP_NONE && sum.state != WISP_STATE_RUNNING)
        sum.stack = add_mark(loader, sum.stack, marks[sum.state]);
    return sum.stack != WISP_NONE && wisp_sums_add(&loader->of_profile, &sum);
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
        place_moments_and_waits(loader);
    loader->known = (struct translation){0};
    return had_memory;
}

static void forget_segment(struct loader *loader)
{
    wisp_sums_free(&loader->of_segment);
    wisp_sums_free(&loader->revised);
    wisp_map_free(&loader->loose_frames);
    wisp_map_free(&loader->threads);
}

static bool keep_markers(struct wisp_profile *profile, const struct wisp_segment *segment)
{
    WISP_FOR_EACH (marker, &segment->markers) {
        struct wisp_profile_marker kept = {marker->time, wisp_intern_text(&profile->strings, marker->text)};
        if (!kept.text || !WISP_PUSH(&profile->markers, kept))
            return false;
    }
    return true;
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
    bool had_memory = translate_segment(loader, segment) && keep_markers(profile, segment);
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
    WISP_SORT(&profile->markers, wisp_compare_keys);
    if (!close_sources(profile) || !WISP_RESERVE(&profile->cells, loader->of_profile.all.count))
        return wisp_fail_memory(loader->error);
    WISP_FOR_EACH (sum, &loader->of_profile.all)
        profile->cells.items[profile->cells.count++] = (struct wisp_cell){
            sum->source, sum->thread, sum->cpu, sum->stack, sum->extra, sum->state, sum->amount, sum->squared_weights};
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
    wisp_sums_free(&loader.of_profile);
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
    WISP_FREE_VECTOR(&profile->waits);
    WISP_FREE_VECTOR(&profile->markers);
    wisp_interner_free(&profile->strings);
}
