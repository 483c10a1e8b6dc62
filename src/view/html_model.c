#include "view/html_model.h"

#include "view/page_style.h"

/* The step of the timeline is the smallest power of ten that keeps within these. */
enum {
    MOST_TICKS = 100000,
    MOST_SAMPLE_ROWS = 1000000,
    FEWEST_TICKS_TO_COARSEN = 1000,
    TICK_FACTOR = 10
};

/* Brings one profile's entries into the model. */
struct importer {
    struct wisp_html_model *model;
    const struct wisp_selection *selection;
    struct wisp_matcher *matcher; /* NULL outside a comparison */
    unsigned side;
    uint32_t *place_of_line, *stack_of_stack; /* 0 until known */
};

static uint32_t import_function(struct importer *importer, uint32_t frame)
{
    struct wisp_html_model *model = importer->model;
    const struct wisp_profile *profile = importer->selection->profile;
    uint32_t function = profile->frames.items[frame].function;
    struct wisp_compare_key key = {.image = wisp_function_image_name(profile, function),
                                   .function = profile->functions.items[function].name};
    uint32_t number = 0;
    if (!importer->matcher)
        number = wisp_intern(&model->function_keys, &function, sizeof(function));
    else if (wisp_matcher_key(importer->matcher, profile, frame, WISP_COMPARE_FUNCTIONS, &key))
        number = wisp_intern(&model->function_keys, (const char *[]){key.image, key.function}, 2 * sizeof(char *));
    if (number < model->functions.count)
        return number;
    struct wisp_html_function entry = {key.function, key.image, wisp_function_hue(profile, function)};
    return WISP_PUSH(&model->functions, entry) ? number : 0;
}

uint32_t wisp_html_model_find(const struct wisp_html_model *model, const struct wisp_compare_key *key)
{
    return wisp_interner_find(&model->function_keys, (const char *[]){key->image, key->function}, 2 * sizeof(char *));
}

/* The sides of a comparison were compiled from different texts, so they share no file. */
static uint32_t import_file(struct importer *importer, const struct wisp_profile_line *line)
{
    struct wisp_html_model *model = importer->model;
    const struct wisp_profile *profile = importer->selection->profile;
    const char *path = wisp_intern_text(&model->file_paths, line->file);
    uint32_t number = wisp_map_get(&model->file_numbers, (uintptr_t)path, importer->side);
    if (number || !path)
        return number;
    uint32_t image = profile->functions.items[line->function].image;
    struct wisp_html_file file = {path, image == WISP_NONE ? 0 : profile->images.items[image].files.built_at};
    number = (uint32_t)model->files.count;
    bool added =
        WISP_PUSH(&model->files, file) && wisp_map_put(&model->file_numbers, (uintptr_t)path, importer->side, number);
    return added ? number : 0;
}

static uint32_t import_place(struct importer *importer, uint32_t frame)
{
    struct wisp_html_model *model = importer->model;
    const struct wisp_profile *profile = importer->selection->profile;
    const struct wisp_profile_line *line = &profile->lines.items[profile->frames.items[frame].line];
    struct wisp_html_place place = {import_function(importer, frame), line->file ? import_file(importer, line) : 0,
                                    line->number};
    if (!place.function || (line->file && !place.file))
        return 0;
    uint64_t function_and_file = (uint64_t)place.function << 32 | place.file;
    uint32_t number = wisp_map_get(&model->place_numbers, function_and_file, place.line);
    if (number)
        return number;
    number = (uint32_t)model->places.count;
    bool added =
        WISP_PUSH(&model->places, place) && wisp_map_put(&model->place_numbers, function_and_file, place.line, number);
    return added ? number : 0;
}

/* Its parent is imported already. */
static uint32_t import_stack(struct importer *importer, const struct wisp_profile_stack *own)
{
    struct wisp_html_model *model = importer->model;
    uint32_t *place = &importer->place_of_line[importer->selection->profile->frames.items[own->frame].line];
    if (!*place)
        *place = import_place(importer, own->frame);
    struct wisp_html_stack stack = {.parent = own->parent == WISP_NONE ? 0 : importer->stack_of_stack[own->parent],
                                    .place = *place};
    uint32_t number = wisp_map_get(&model->stack_numbers, stack.parent, stack.place);
    if (number || !stack.place)
        return number;
    number = (uint32_t)model->stacks.count;
    bool added =
        WISP_PUSH(&model->stacks, stack) && wisp_map_put(&model->stack_numbers, stack.parent, stack.place, number);
    return added ? number : 0;
}

static bool import_stacks(struct importer *importer)
{
    const struct wisp_profile *profile = importer->selection->profile;
    WISP_SCOPED_MEMORY bool *is_used = calloc(profile->stacks.count + 1, sizeof(bool));
    if (!is_used)
        return false;
    for (size_t stack = profile->stacks.count; stack-- > 0;) {
        is_used[stack] |= importer->selection->of_stack.items[stack].samples > 0;
        if (is_used[stack] && profile->stacks.items[stack].parent != WISP_NONE)
            is_used[profile->stacks.items[stack].parent] = true;
    }
    for (size_t stack = 0; stack < profile->stacks.count; stack++) {
        if (!is_used[stack])
            continue;
        importer->stack_of_stack[stack] = import_stack(importer, &profile->stacks.items[stack]);
        if (!importer->stack_of_stack[stack])
            return false;
    }
    return true;
}

struct lane_key {
    uintptr_t device, name, tid;
};

static struct lane_key key_of_thread(const struct wisp_profile_thread *thread)
{
    return (struct lane_key){(uintptr_t)thread->device, (uintptr_t)thread->name, thread->tid};
}

uint32_t wisp_html_model_lane(const struct wisp_html_model *model, const struct wisp_profile_thread *thread)
{
    struct lane_key key = key_of_thread(thread);
    return wisp_interner_find(&model->thread_numbers, &key, sizeof(key)) - 1;
}

/* A lane for each row of `report --by thread`. WISP_NONE when out of memory. */
static uint32_t import_thread(struct wisp_html_model *model, const struct wisp_profile_thread *thread)
{
    struct lane_key key = key_of_thread(thread);
    uint32_t number = wisp_intern(&model->thread_numbers, &key, sizeof(key));
    return number <= model->threads.count || WISP_PUSH(&model->threads, *thread) ? number - 1 : WISP_NONE;
}

/* For each tick, where its selected moments start in a list by tick; then their number. From malloc. */
static size_t *count_ticks(const struct wisp_html_model *model, const struct wisp_profile *profile,
                           const bool *is_selected)
{
    size_t *starts = calloc((size_t)model->tick_count + 1, sizeof(size_t));
    if (!starts)
        return NULL;
    WISP_FOR_EACH (moment, &profile->moments)
        starts[moment->time / model->tick + 1] += is_selected[moment->cell];
    for (uint32_t tick = 0; tick < model->tick_count; tick++)
        starts[tick + 1] += starts[tick];
    return starts;
}

static bool import_moments(struct importer *importer)
{
    struct wisp_html_model *model = importer->model;
    const struct wisp_profile *profile = importer->selection->profile;
    WISP_SCOPED_MEMORY bool *is_selected = wisp_mark_cells(importer->selection, importer->selection->event);
    WISP_SCOPED_MEMORY size_t *next_of_tick = is_selected ? count_ticks(model, profile, is_selected) : NULL;
    WISP_SCOPED_MEMORY uint32_t *lanes = calloc(profile->threads.count + 1, sizeof(uint32_t)); /* plus one */
    if (!next_of_tick || !lanes || !WISP_RESERVE(&model->samples, next_of_tick[model->tick_count]))
        return false;
    model->samples.count = next_of_tick[model->tick_count];
    WISP_FOR_EACH (moment, &profile->moments) {
        const struct wisp_cell *cell = &profile->cells.items[moment->cell];
        if (!is_selected[moment->cell])
            continue;
        if (!lanes[cell->thread])
            lanes[cell->thread] = import_thread(model, &profile->threads.items[cell->thread]) + 1;
        if (!lanes[cell->thread])
            return false;
        uint32_t tick = (uint32_t)(moment->time / model->tick);
        model->samples.items[next_of_tick[tick]++] = (struct wisp_html_sample){
            tick, lanes[cell->thread] - 1, cell->state, importer->stack_of_stack[cell->stack], moment->amount};
    }
    return true;
}

static bool import_cells(struct importer *importer)
{
    WISP_FOR_EACH (cell, &importer->selection->cells) {
        struct wisp_html_sample sample = {
            .thread = importer->side, .stack = importer->stack_of_stack[cell->stack], .amount = cell->amount};
        if (!WISP_PUSH(&importer->model->samples, sample))
            return false;
    }
    return true;
}

static bool import_selection(struct importer importer)
{
    const struct wisp_profile *profile = importer.selection->profile;
    WISP_SCOPED_MEMORY uint32_t *places = calloc(profile->lines.count + 1, sizeof(uint32_t));
    WISP_SCOPED_MEMORY uint32_t *stacks = calloc(profile->stacks.count + 1, sizeof(uint32_t));
    importer.place_of_line = places;
    importer.stack_of_stack = stacks;
    return places && stacks && import_stacks(&importer) &&
           (importer.matcher ? import_cells(&importer) : import_moments(&importer));
}

static bool rank_stacks(struct wisp_html_model *model)
{
    struct wisp_html_stack *stacks = model->stacks.items;
    /* First how many lie under each, and then the rank of its next child. */
    WISP_SCOPED_MEMORY uint32_t *room = calloc(model->stacks.count, sizeof(uint32_t));
    if (!room)
        return false;
    for (size_t i = model->stacks.count - 1; i > 0; i--)
        room[stacks[i].parent] += room[i] + 1;
    room[0] = 1;
    for (size_t i = 1; i < model->stacks.count; i++) {
        stacks[i].depth = stacks[stacks[i].parent].depth + 1;
        stacks[i].rank = room[stacks[i].parent];
        room[stacks[i].parent] += room[i] + 1;
        room[i] = stacks[i].rank + 1;
    }
    return true;
}

static bool needs_coarser_tick(const struct wisp_html_model *model, size_t rows)
{
    return rows > MOST_SAMPLE_ROWS && model->tick_count > FEWEST_TICKS_TO_COARSEN;
}

/* The samples are by tick, so one tick's table is enough to find those that agree. It gives up on too fine a tick. */
static bool merge_samples(struct wisp_html_model *model)
{
    struct wisp_html_sample *samples = model->samples.items;
    struct wisp_map rows = {0}; /* plus one */
    uint32_t kept = 0;
    bool had_memory = true;
    for (size_t i = 0; had_memory && i < model->samples.count; i++) {
        struct wisp_html_sample sample = samples[i];
        if (needs_coarser_tick(model, kept)) {
            samples[kept++] = sample;
            continue;
        }
        if (kept > 0 && sample.tick != samples[kept - 1].tick)
            wisp_map_clear(&rows);
        uint64_t thread_and_stack = (uint64_t)sample.thread << 32 | sample.stack;
        uint32_t row = wisp_map_get(&rows, thread_and_stack, sample.state);
        if (row) {
            wisp_amount_add(&samples[row - 1].amount, sample.amount);
        } else {
            samples[kept++] = sample;
            had_memory = wisp_map_put(&rows, thread_and_stack, sample.state, kept);
        }
    }
    wisp_map_free(&rows);
    model->samples.count = kept;
    return had_memory;
}

static bool start(struct wisp_html_model *model, uint64_t duration)
{
    model->tick = 1;
    while (duration / model->tick >= MOST_TICKS)
        model->tick *= TICK_FACTOR;
    model->tick_count = (uint32_t)(duration / model->tick) + 1;
    return WISP_PUSH(&model->functions, (struct wisp_html_function){"all", "", WISP_NO_HUE}) &&
           WISP_PUSH(&model->files, (struct wisp_html_file){.path = ""}) &&
           WISP_PUSH(&model->places, (struct wisp_html_place){0}) &&
           WISP_PUSH(&model->stacks, (struct wisp_html_stack){0});
}

static bool finish(struct wisp_html_model *model)
{
    bool had_memory = merge_samples(model);
    while (had_memory && needs_coarser_tick(model, model->samples.count)) {
        model->tick *= TICK_FACTOR;
        model->tick_count = (model->tick_count - 1) / TICK_FACTOR + 1;
        WISP_FOR_EACH (sample, &model->samples)
            sample->tick /= TICK_FACTOR;
        had_memory = merge_samples(model);
    }
    return had_memory && rank_stacks(model);
}

bool wisp_html_model_of_profile(struct wisp_html_model *model, const struct wisp_selection *selection)
{
    return start(model, selection->profile->duration) &&
           import_selection((struct importer){.model = model, .selection = selection}) && finish(model);
}

bool wisp_html_model_of_comparison(struct wisp_html_model *model, struct wisp_comparison *comparison)
{
    bool had_memory = start(model, 0);
    for (unsigned side = 0; side < WISP_SIDE_COUNT; side++) {
        struct importer importer = {.model = model, .matcher = &comparison->matcher, .side = side};
        for (size_t run = 0; had_memory && run < comparison->sides[side].count; run++) {
            importer.selection = comparison->sides[side].items[run].selection;
            had_memory = import_selection(importer);
        }
    }
    return had_memory && finish(model);
}

void wisp_html_model_free(struct wisp_html_model *model)
{
    WISP_FREE_VECTOR(&model->functions);
    WISP_FREE_VECTOR(&model->files);
    WISP_FREE_VECTOR(&model->places);
    WISP_FREE_VECTOR(&model->stacks);
    WISP_FREE_VECTOR(&model->threads);
    WISP_FREE_VECTOR(&model->samples);
    wisp_interner_free(&model->function_keys);
    wisp_interner_free(&model->file_paths);
    wisp_map_free(&model->file_numbers);
    wisp_map_free(&model->place_numbers);
    wisp_map_free(&model->stack_numbers);
    wisp_interner_free(&model->thread_numbers);
}
