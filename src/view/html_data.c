#include "view/html_data.h"

#include "base/buffer.h"

void wisp_html_text(struct wisp_html_data *data, const char *key, const char *text)
{
    wisp_json_string(&data->json, key, wisp_capture_shown(&data->shown, text, SIZE_MAX));
}

static void put_base64(struct wisp_buffer *text, const struct wisp_buffer *bytes)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    char *next = wisp_buffer_extend(text, (bytes->size + 2) / 3 * 4 + 1);
    if (!next)
        return;
    for (size_t at = 0; at < bytes->size; at += 3) {
        size_t taken = WISP_MIN(bytes->size - at, 3);
        uint32_t group = 0;
        for (size_t i = 0; i < 3; i++)
            group = group << 8 | (i < taken ? bytes->data[at + i] : 0);
        for (size_t i = 0; i < 4; i++)
            *next++ = (char)(i <= taken ? digits[group >> (18 - 6 * i) & 0x3f] : '=');
    }
    *next = '\0';
}

/* `keys` ends with NULL. It frees the columns. */
static void write_table(struct wisp_html_data *data, const char *name, size_t count, const char *const *keys,
                        struct wisp_buffer *columns)
{
    wisp_json_begin_object(&data->json, name);
    wisp_json_number(&data->json, "count", count);
    for (size_t i = 0; keys[i]; i++) {
        struct wisp_buffer text = {0};
        put_base64(&text, &columns[i]);
        data->shown.failed |= columns[i].failed || text.failed;
        wisp_json_string(&data->json, keys[i], text.failed ? "" : (const char *)text.data);
        wisp_buffer_free(&text);
        wisp_buffer_free(&columns[i]);
    }
    wisp_json_end_object(&data->json);
}

static void put_row(struct wisp_buffer *columns, const char *const *keys, const uint64_t *values)
{
    for (size_t i = 0; keys[i]; i++)
        wisp_put_varint(&columns[i], values[i]);
}

static void write_places(struct wisp_html_data *data, const struct wisp_html_model *model)
{
    static const char *const keys[] = {"function", "file", "line", NULL};
    struct wisp_buffer columns[WISP_COUNT_OF(keys)] = {0};
    WISP_FOR_EACH (place, &model->places)
        put_row(columns, keys, (const uint64_t[]){place->function, place->file, place->line});
    write_table(data, "places", model->places.count, keys, columns);
}

static void write_stacks(struct wisp_html_data *data, const struct wisp_html_model *model)
{
    static const char *const keys[] = {"depth", "place", NULL};
    struct wisp_buffer columns[WISP_COUNT_OF(keys)] = {0};
    WISP_SCOPED_MEMORY struct wisp_html_stack *ranked = calloc(model->stacks.count, sizeof(*ranked));
    if (!ranked) {
        data->shown.failed = true;
        return;
    }
    WISP_FOR_EACH (stack, &model->stacks)
        ranked[stack->rank] = *stack;
    for (size_t i = 0; i < model->stacks.count; i++)
        put_row(columns, keys, (const uint64_t[]){ranked[i].depth, ranked[i].place});
    write_table(data, "stacks", model->stacks.count, keys, columns);
}

static void write_samples(struct wisp_html_data *data, const struct wisp_html_model *model)
{
    static const char *const keys[] = {"step", "thread", "state", "stack", "samples", "weight", NULL};
    struct wisp_buffer columns[WISP_COUNT_OF(keys)] = {0};
    uint32_t tick = 0;
    WISP_FOR_EACH (row, &model->samples) {
        put_row(columns, keys,
                (const uint64_t[]){row->tick - tick, row->thread, row->state, model->stacks.items[row->stack].rank,
                                   row->amount.samples, row->amount.weight});
        tick = row->tick;
    }
    write_table(data, "samples", model->samples.count, keys, columns);
}

static void write_functions(struct wisp_html_data *data, const struct wisp_html_model *model)
{
    wisp_json_begin_array(&data->json, "functions");
    WISP_FOR_EACH (function, &model->functions) {
        wisp_json_begin_object(&data->json, NULL);
        wisp_html_text(data, "name", function->name);
        wisp_html_text(data, "image", function->image);
        if (function->hue != WISP_NO_HUE)
            wisp_json_number(&data->json, "hue", (uint64_t)function->hue);
        wisp_json_end_object(&data->json);
    }
    wisp_json_end_array(&data->json);
}

static void write_threads(struct wisp_html_data *data, const struct wisp_html_model *model)
{
    wisp_json_begin_array(&data->json, "threads");
    WISP_FOR_EACH (thread, &model->threads) {
        wisp_json_begin_object(&data->json, NULL);
        wisp_json_number(&data->json, "pid", thread->pid);
        wisp_json_number(&data->json, "tid", thread->tid);
        char name[WISP_FINDING_TEXT_SIZE];
        snprintf(name, sizeof(name), "%s%s%s", thread->device ? thread->device : "", thread->device ? ": " : "",
                 thread->name);
        wisp_html_text(data, "name", name);
        wisp_html_text(data, "process", thread->process_name);
        wisp_json_end_object(&data->json);
    }
    wisp_json_end_array(&data->json);
}

void wisp_html_tables(struct wisp_html_data *data, const struct wisp_html_model *model)
{
    wisp_json_number(&data->json, "tick", model->tick);
    wisp_json_number(&data->json, "ticks", model->tick_count);
    write_functions(data, model);
    write_threads(data, model);
    write_places(data, model);
    write_stacks(data, model);
    write_samples(data, model);
}

void wisp_html_changes(struct wisp_html_data *data, const struct wisp_html_model *model,
                       const struct wisp_comparison *comparison)
{
    struct wisp_json *json = &data->json;
    bool is_by_share = comparison->basis != WISP_BASIS_TIME;
    wisp_json_begin_object(json, "comparison");
    wisp_json_bool(json, "isByShare", is_by_share);
    wisp_json_begin_array(json, "runs");
    for (unsigned side = 0; side < WISP_SIDE_COUNT; side++)
        wisp_json_number(json, NULL, comparison->sides[side].count);
    wisp_json_end_array(json);
    wisp_json_begin_array(json, "changes");
    WISP_FOR_EACH (row, &comparison->rows) {
        const struct wisp_change *change = is_by_share ? &row->share : &row->weight;
        wisp_json_begin_object(json, NULL);
        wisp_json_number(json, "function", wisp_html_model_find(model, &row->key));
        wisp_json_real(json, "old", change->value[WISP_OLD]);
        wisp_json_real(json, "new", change->value[WISP_NEW]);
        wisp_json_bool(json, "significant", change->is_significant);
        wisp_json_end_object(json);
    }
    wisp_json_end_array(json);
    wisp_json_end_object(json);
}
