/* Sums each segment's samples under the segment's own ids, and translates the sums at its end, when joins are final. */
#include "profile/builds.h"
#include "profile/sums.h"
#include "profile/translate.h"

struct loader {
    struct wisp_profile *profile;
    const struct wisp_load_options *options;
    struct wisp_error *error;
    struct wisp_translator translator;
    struct wisp_sums of_segment; /* `extra` is the join */
    struct wisp_sums revised;    /* the segment's other samples: `stack` is the profile's, and `extra` the reach */
    struct wisp_sums of_tasks;   /* the segment's again, with no stacks */
    struct wisp_sums of_profile; /* `extra` is the reach */
    struct wisp_sum batch[WISP_SUMS_BATCH]; /* the latest samples, which are not yet in the segment's sums */
    size_t batch_count;
    bool batch_is_revised;
    size_t placed_moments; /* for the rest, `cell` is twice the index of a sum, plus one if that is revised */
    size_t placed_waits;   /* likewise, and `waker_stack` is the segment's */
};

static bool in_range(const struct loader *loader, uint64_t time)
{
    return time >= loader->options->from && time < loader->options->to;
}

static bool revise(struct loader *loader, struct wisp_sum *sum, const struct wisp_loose_stack *loose)
{
    sum->extra = loose->ending == WISP_ENDING_WHOLE ? WISP_REACH_WHOLE : WISP_REACH_CUT;
    sum->stack = wisp_translate_loose_stack(&loader->translator, loose);
    return sum->stack != WISP_NONE;
}

static uint32_t sum_of_batched(const struct loader *loader, size_t index)
{
    return 2 * loader->batch[index].place + loader->batch_is_revised;
}

static bool add_batch(struct loader *loader)
{
    struct wisp_profile *profile = loader->profile;
    size_t count = loader->batch_count;
    loader->batch_count = 0;
    if (!wisp_sums_add(loader->batch_is_revised ? &loader->revised : &loader->of_segment, loader->batch, count))
        return false;
    for (size_t i = 0; loader->options->keeps_moments && i < count; i++)
        profile->moments.items[profile->moments.count - count + i].cell = sum_of_batched(loader, i);
    return true;
}

static bool keep_moment(struct loader *loader, const struct wisp_sample *sample)
{
    struct wisp_moment moment = {sample->timeless ? 0 : sample->time, {sample->count, sample->weight}, WISP_NONE};
    return !loader->options->keeps_moments || WISP_PUSH(&loader->profile->moments, moment);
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
        .thread = wisp_translate_thread(&loader->translator, sample->thread, sample->labels),
        .cell = sum,
        .waker = sample->waker_thread ? wisp_translate_thread(&loader->translator, sample->waker_thread, sample->labels)
                                      : WISP_NONE,
        .waker_stack = sample->waker_stack,
        .state = sample->state,
        .goes_on = sample->goes_on,
    };
    return wait.thread != WISP_NONE && WISP_PUSH(&loader->profile->waits, wait);
}

static uint32_t cell_of_sum(const struct loader *loader, uint32_t sum)
{
    return sum == WISP_NONE ? WISP_NONE : (sum % 2 ? &loader->revised : &loader->of_segment)->all.items[sum / 2].place;
}

/* Once the segment's sums are translated. */
static void place_moments_and_waits(struct loader *loader)
{
    struct wisp_profile *profile = loader->profile;
    for (; loader->placed_moments < profile->moments.count; loader->placed_moments++) {
        uint32_t *cell = &profile->moments.items[loader->placed_moments].cell;
        *cell = cell_of_sum(loader, *cell);
    }
    for (; loader->placed_waits < profile->waits.count; loader->placed_waits++) {
        struct wisp_wait *wait = &profile->waits.items[loader->placed_waits];
        wait->cell = cell_of_sum(loader, wait->cell);
        wait->waker_stack = wait->waker_stack < WISP_ENDING_LIMIT
                                ? WISP_NONE
                                : wisp_translate_stack(&loader->translator, wait->waker_stack);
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

static bool unite_task(struct loader *loader, struct wisp_sum *sum)
{
    struct wisp_sum of_task = *sum;
    of_task.stack = of_task.extra = 0;
    sum->thread = 0;
    sum->cpu = WISP_UNKNOWN_CPU_NUMBER;
    return !loader->options->sums_tasks || wisp_sums_add(&loader->of_tasks, &of_task, 1);
}

static bool add_sample(struct loader *loader, const struct wisp_sample *stored, const struct wisp_sample *sample)
{
    double squared_weights = (double)sample->weight * (double)sample->weight / (double)WISP_MAX(sample->count, 1);
    struct wisp_sum sum = {.source = sample->source,
                           .thread = wisp_translate_thread(&loader->translator, sample->thread, sample->labels),
                           .cpu = sample->cpu,
                           .stack = sample->stack,
                           .extra = sample->join,
                           .state = sample->state,
                           .amount = {sample->count, sample->weight},
                           .squared_weights = squared_weights};
    if (sum.thread == WISP_NONE || (loader->options->unites_tasks && !unite_task(loader, &sum)))
        return false;
    const struct wisp_reviser *reviser = loader->options->reviser;
    struct wisp_loose_stack loose;
    bool is_revised = reviser && reviser->find_stack(reviser->context, loader->translator.segment, stored, &loose);
    bool fits_batch = loader->batch_count < WISP_SUMS_BATCH && is_revised == loader->batch_is_revised;
    if ((is_revised && !revise(loader, &sum, &loose)) || (!fits_batch && !add_batch(loader)) ||
        !keep_moment(loader, sample))
        return false;
    size_t index = loader->batch_count++;
    loader->batch[index] = sum;
    loader->batch_is_revised = is_revised;
    bool needs_sum = loader->options->keeps_waits && sample->waited;
    return !needs_sum || (add_batch(loader) && keep_wait(loader, stored, sum_of_batched(loader, index)));
}

static bool take_sample(void *context, const struct wisp_segment *segment, const struct wisp_sample *stored)
{
    struct loader *loader = context;
    struct wisp_profile *profile = loader->profile;
    struct wisp_sample sample = *stored;
    profile->duration = WISP_MAX(profile->duration, sample.timeless ? 0 : sample.time);
    loader->translator.segment = segment;
    if (clip_to_range(loader, &sample))
        return add_sample(loader, stored, &sample) || wisp_fail_memory(loader->error);
    profile->samples_out_of_range += sample.count;
    return keep_wait(loader, stored, WISP_NONE) || wisp_fail_memory(loader->error);
}

/* Their stacks are translated already. The place of each is then its cell. */
static bool add_to_profile(struct loader *loader, struct wisp_sums *sums)
{
    static const char *const marks[WISP_STATE_COUNT] = {NULL, "[runnable]", "[blocked]"};
    WISP_FOR_EACH (sum, &sums->all) {
        sum->source = wisp_translate_source(&loader->translator, sum->source);
        if (sum->stack != WISP_NONE && sum->state != WISP_STATE_RUNNING)
            sum->stack = wisp_add_mark(&loader->translator, sum->stack, marks[sum->state]);
        if (sum->stack == WISP_NONE)
            return false;
    }
    return wisp_sums_add(&loader->of_profile, sums->all.items, sums->all.count);
}

static bool translate_sums(struct loader *loader)
{
    if (!add_batch(loader) || !wisp_translator_settle(&loader->translator))
        return false;
    WISP_FOR_EACH (sum, &loader->of_segment.all) {
        enum wisp_reach reach = WISP_REACH_WHOLE;
        sum->stack = wisp_translate_sampled_stack(&loader->translator, sum->stack, sum->extra, &reach);
        sum->extra = reach;
    }
    if (!add_to_profile(loader, &loader->of_segment) || !add_to_profile(loader, &loader->revised))
        return false;
    WISP_FOR_EACH (sum, &loader->of_tasks.all) {
        sum->source = wisp_translate_source(&loader->translator, sum->source);
        if (!WISP_PUSH(&loader->profile->task_cells, wisp_sum_as_cell(sum)))
            return false;
    }
    place_moments_and_waits(loader);
    return true;
}

static void forget_segment(struct loader *loader)
{
    wisp_sums_free(&loader->of_segment);
    wisp_sums_free(&loader->revised);
    wisp_sums_free(&loader->of_tasks);
    wisp_translator_forget_segment(&loader->translator);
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
    struct wisp_profile *profile = loader->profile;
    WISP_FOR_EACH (loss, &segment->losses) {
        if (in_range(loader, loss->time)) {
            profile->lost += loss->lost;
            profile->throttled += loss->throttled;
        }
    }
    loader->translator.segment = segment;
    bool had_memory = translate_sums(loader) && keep_markers(profile, segment);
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
    struct wisp_profile *profile = loader->profile;
    profile->duration = WISP_MAX(profile->duration, profile->overview.progress.time);
    WISP_SORT(&profile->markers, wisp_compare_keys);
    if (!close_sources(profile) || !WISP_RESERVE(&profile->cells, loader->of_profile.all.count))
        return wisp_fail_memory(loader->error);
    WISP_FOR_EACH (sum, &loader->of_profile.all)
        profile->cells.items[profile->cells.count++] = wisp_sum_as_cell(sum);
    bool has_builds_to_unite = loader->options->unites_builds && wisp_profile_is_merged(profile);
    return !has_builds_to_unite || wisp_unite_builds(profile) || wisp_fail_memory(loader->error);
}

bool wisp_profile_load(struct wisp_profile *profile, int fd, const char *name, const struct wisp_load_options *options,
                       struct wisp_error *error)
{
    struct loader loader = {profile, options, error, .translator = {.tables.profile = profile, .options = options}};
    const struct wisp_reader_callbacks callbacks = {take_sample, end_segment, &loader};
    bool loaded = wisp_read_recording(fd, name, &callbacks, &profile->overview, error);
    forget_segment(&loader);
    wisp_translator_free(&loader.translator);
    loaded = loaded && complete(&loader);
    wisp_sums_free(&loader.of_profile);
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
    WISP_FREE_VECTOR(&profile->task_cells);
    WISP_FREE_VECTOR(&profile->moments);
    WISP_FREE_VECTOR(&profile->waits);
    WISP_FREE_VECTOR(&profile->markers);
    wisp_interner_free(&profile->strings);
}
