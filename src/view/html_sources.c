/* The source text in a page: only the lines near those that have samples. */
#include <inttypes.h>

#include "view/html_data.h"

enum {
    CONTEXT_LINES = 5, /* as many as web/source.js shows */
    TAB_WIDTH = 4,
    LONGEST_LINE = 400
};

static void write_line(struct wisp_html_data *data, uint32_t number, const char *line)
{
    char key[sizeof("4294967295")];
    char spaced[LONGEST_LINE + TAB_WIDTH + 1];
    size_t length = 0;
    for (; *line && length < LONGEST_LINE; line++) {
        size_t columns = *line == '\t' ? TAB_WIDTH - length % TAB_WIDTH : 1;
        memset(spaced + length, *line == '\t' ? ' ' : *line, columns);
        length += columns;
    }
    spaced[length] = '\0';
    snprintf(key, sizeof(key), "%" PRIu32, number);
    wisp_html_text(data, key, spaced);
}

/* `places` are those of one file, by line. */
static void write_excerpts(struct wisp_html_data *data, const struct wisp_source_file *source,
                           const struct wisp_html_place *places, size_t count)
{
    uint32_t next = 1;
    for (size_t i = 0; i < count; i++) {
        uint32_t line = places[i].line;
        if (line == 0 || line > source->lines.count)
            continue;
        next = WISP_MAX(next, line - WISP_MIN(line, CONTEXT_LINES));
        for (; next <= line + CONTEXT_LINES && next <= source->lines.count; next++)
            write_line(data, next, wisp_source_line(source, next));
    }
}

static void write_file(struct wisp_html_data *data, const struct wisp_html_file *file,
                       const struct wisp_source_paths *sources, const struct wisp_html_place *places, size_t count)
{
    struct wisp_source_file source = {0};
    struct wisp_error error;
    wisp_json_begin_object(&data->json, NULL);
    wisp_html_text(data, "path", file->path);
    if (sources && !wisp_source_file_read(&source, file->path, sources, &error))
        wisp_html_text(data, "note", error.finding.message);
    else if (file->built_at && source.changed_at > file->built_at)
        wisp_html_text(data, "note", "it has changed since the build, so its lines may not match");
    wisp_json_begin_object(&data->json, "text");
    write_excerpts(data, &source, places, count);
    wisp_json_end_object(&data->json);
    wisp_json_end_object(&data->json);
    wisp_source_file_free(&source);
}

static int compare_places(const void *left, const void *right)
{
    const struct wisp_html_place *a = left;
    const struct wisp_html_place *b = right;
    return a->file != b->file ? WISP_COMPARE(a->file, b->file) : WISP_COMPARE(a->line, b->line);
}

void wisp_html_files(struct wisp_html_data *data, const struct wisp_html_model *model,
                     const struct wisp_source_paths *sources)
{
    size_t count = model->places.count;
    WISP_SCOPED_MEMORY struct wisp_html_place *places = calloc(count, sizeof(*places));
    if (!places) {
        data->shown.failed = true;
        return;
    }
    memcpy(places, model->places.items, count * sizeof(*places));
    qsort(places, count, sizeof(*places), compare_places);

    wisp_json_begin_array(&data->json, "files");
    size_t end = 0;
    for (uint32_t file = 0; file < model->files.count; file++) {
        size_t first = end;
        while (end < count && places[end].file == file)
            end++;
        write_file(data, &model->files.items[file], file ? sources : NULL, places + first, end - first);
    }
    wisp_json_end_array(&data->json);
}
