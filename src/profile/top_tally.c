#include "profile/top_tally.h"

#include "base/text.h"
#include "profile/demangle.h"

#define MOST_ROWS (sizeof(void *) == 4 ? 2048U : 16384U)

enum {
    LONGEST_NAME = 512
};

static void add(struct wisp_top_sum *sum, uint64_t amount)
{
    sum->of[WISP_TOP_WHOLE_RUN] += amount;
    sum->of[WISP_TOP_LATEST] += amount;
}

static void shift(struct wisp_top_sum *sum)
{
    uint64_t *latest = &sum->of[WISP_TOP_LATEST];
    memmove(latest + 1, latest, (WISP_TOP_RECENT_INTERVALS - 1) * sizeof(*latest));
    *latest = 0;
}

uint64_t wisp_top_over(const struct wisp_top_sum *sum, unsigned intervals)
{
    uint64_t amount = intervals ? 0 : sum->of[WISP_TOP_WHOLE_RUN];
    for (unsigned i = 0; i < intervals; i++)
        amount += sum->of[WISP_TOP_LATEST + i];
    return amount;
}

static bool is_focus(const struct wisp_top_tally *tally, const char *name)
{
    return tally->focus && wisp_starts_with(name, tally->focus) && strchr("(", name[strlen(tally->focus)]);
}

static bool enlist(struct wisp_top_tally *tally, struct wisp_top_row *row)
{
    return WISP_PUSH(&tally->by_age, row) && wisp_map_put(&tally->by_key, row->key, 0, (uint32_t)tally->by_age.count);
}

static struct wisp_top_row *find_row(struct wisp_top_tally *tally, const char *name, const char *image)
{
    size_t name_size = strlen(name) + 1;
    size_t image_size = strlen(image) + 1;
    uint64_t key = (uint64_t)wisp_hash_bytes(name, name_size) << 32 |
                   wisp_crc32(wisp_crc32(0, name, name_size), image, image_size);
    uint32_t number = wisp_map_get(&tally->by_key, key, 0);
    if (number)
        return tally->by_age.items[number - 1];

    struct wisp_top_row *row = calloc(1, sizeof(*row) + name_size + image_size);
    if (!row || !WISP_PUSH(&tally->rows, row)) {
        free(row);
        return NULL;
    }
    row->name = memcpy(row + 1, name, name_size);
    row->image = memcpy(row->name + name_size, image, image_size);
    row->key = key;
    row->is_focus = is_focus(tally, name);
    return enlist(tally, row) ? row : NULL;
}

static struct wisp_top_row *name_frame(struct wisp_top_tally *tally, const struct wisp_segment *segment,
                                       const struct wisp_frame_entry *frame)
{
    const struct wisp_image_entry *image = &segment->images.items[frame->image];
    const struct wisp_function_entry *function = frame->function ? &segment->functions.items[frame->function] : NULL;
    const char *image_name = wisp_base_name(image->path);
    char name[LONGEST_NAME];
    if (function && *function->name) {
        WISP_SCOPED_MEMORY char *demangled = wisp_demangle(function->name);
        wisp_copy_text(name, sizeof(name), demangled ? demangled : function->name);
    } else {
        wisp_name_by_address(name, sizeof(name), image, function);
    }
    return find_row(tally, name, image_name);
}

static struct wisp_top_row *row_of_frame(struct wisp_top_tally *tally, const struct wisp_segment *segment, uint32_t id)
{
    while (tally->of_frame.count <= id)
        if (!WISP_PUSH(&tally->of_frame, NULL))
            return NULL;
    if (!tally->of_frame.items[id])
        tally->of_frame.items[id] = name_frame(tally, segment, &segment->frames.items[id]);
    return tally->of_frame.items[id];
}

static int compare_rows(const void *left, const void *right)
{
    const struct wisp_top_row *a = *(struct wisp_top_row *const *)left;
    const struct wisp_top_row *b = *(struct wisp_top_row *const *)right;
    int by_name = a->rank == b->rank ? strcmp(a->name, b->name) : 0;
    return a->rank != b->rank ? WISP_COMPARE(b->rank, a->rank) : by_name ? by_name : WISP_COMPARE(a->key, b->key);
}

void wisp_top_sort(struct wisp_top_tally *tally)
{
    WISP_SORT(&tally->rows, compare_rows);
}

static void drop_rows_from(struct wisp_top_tally *tally, size_t first)
{
    while (tally->rows.count > first)
        free(tally->rows.items[--tally->rows.count]);
    tally->by_age.count = tally->of_frame.count = 0;
    wisp_map_free(&tally->by_key);
}

/* A row is as warm as the sum of its shares, of the whole run and of the recent intervals. */
static bool forget_colder_half(struct wisp_top_tally *tally)
{
    uint64_t recent = wisp_top_over(&tally->weight, WISP_TOP_RECENT_INTERVALS);
    uint64_t scale = wisp_top_over(&tally->weight, 0) / (recent + 1) + 1;
    WISP_FOR_EACH (row, &tally->rows) {
        const struct wisp_top_sum *total = &(*row)->weights[WISP_TOP_TOTAL];
        (*row)->rank = wisp_top_over(total, 0) + scale * wisp_top_over(total, WISP_TOP_RECENT_INTERVALS);
    }
    wisp_top_sort(tally);
    drop_rows_from(tally, MOST_ROWS / 2);
    WISP_FOR_EACH (row, &tally->rows)
        if (!enlist(tally, *row))
            return false;
    return true;
}

bool wisp_top_count(struct wisp_top_tally *tally, const struct wisp_segment *segment, const struct wisp_sample *sample)
{
    if (tally->rows.count >= MOST_ROWS && !forget_colder_half(tally))
        return false;
    add(&tally->samples, sample->count);
    add(&tally->weight, sample->weight);
    uint64_t serial = tally->samples.of[WISP_TOP_WHOLE_RUN];
    enum {
        FOCUS_UNSEEN,
        IN_FOCUS,
        CALLER_SEEN
    } stage = FOCUS_UNSEEN;
    for (uint32_t stack = sample->stack; stack >= WISP_ENDING_LIMIT; stack = segment->stacks.items[stack].parent) {
        struct wisp_top_row *row = row_of_frame(tally, segment, segment->stacks.items[stack].frame);
        if (!row)
            return false;
        if (stack == sample->stack)
            add(&row->weights[WISP_TOP_SELF], sample->weight);
        if (row->counted_for != serial)
            add(&row->weights[WISP_TOP_TOTAL], sample->weight);
        row->counted_for = serial;
        if (stage == FOCUS_UNSEEN && row->is_focus) {
            add(&tally->weight_of_focus, sample->weight);
            stage = IN_FOCUS;
        } else if (stage == IN_FOCUS && !row->is_focus) {
            add(&row->weights[WISP_TOP_CALLS], sample->weight);
            stage = CALLER_SEEN;
        }
    }
    return true;
}

void wisp_top_end_segment(struct wisp_top_tally *tally)
{
    tally->of_frame.count = 0;
}

void wisp_top_next_interval(struct wisp_top_tally *tally)
{
    shift(&tally->samples);
    shift(&tally->weight);
    shift(&tally->weight_of_focus);
    WISP_FOR_EACH (row, &tally->rows)
        for (unsigned measure = 0; measure < WISP_TOP_MEASURE_COUNT; measure++)
            shift(&(*row)->weights[measure]);
}

void wisp_top_set_focus(struct wisp_top_tally *tally, const char *name)
{
    free(tally->focus);
    tally->focus = name ? strdup(name) : NULL;
    tally->weight_of_focus = (struct wisp_top_sum){0};
    WISP_FOR_EACH (row, &tally->rows) {
        (*row)->is_focus = is_focus(tally, (*row)->name);
        (*row)->weights[WISP_TOP_CALLS] = (struct wisp_top_sum){0};
    }
}

void wisp_top_tally_free(struct wisp_top_tally *tally)
{
    drop_rows_from(tally, 0);
    WISP_FREE_VECTOR(&tally->rows);
    WISP_FREE_VECTOR(&tally->by_age);
    WISP_FREE_VECTOR(&tally->of_frame);
    free(tally->focus);
}
