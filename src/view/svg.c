#include "view/svg.h"

#include "base/text.h"
#include "profile/tree.h"
#include "view/page_style.h"
#include "view/text_report.h"

/* In pixels. */
#define NARROWEST_BOX 0.2
#define CHARACTER_WIDTH 6.7 /* of the monospace font, so that a label's width is known */
enum {
    WIDTH = 1200,
    MARGIN = 12,
    GRAPH_WIDTH = WIDTH - 2 * MARGIN,
    ROW_HEIGHT = 18,
    LINE_HEIGHT = 17,
    BASELINE = 12,
    LABEL_MARGIN = 4,
    SHORTEST_LABEL = 5, /* characters */
    LINE_LENGTH = 170,  /* characters */
};

static const char style[] = "<style>\n"
                            "svg { font: 11px ui-monospace, Menlo, Consolas, 'DejaVu Sans Mono', monospace }\n"
                            "g:hover rect { stroke: #1f2126 }\n"
                            "</style>\n";

struct drawing {
    FILE *out;
    const struct wisp_selection *selection;
    struct wisp_tree tree;
    struct wisp_capture capture;
    size_t bottom; /* the top of the root's row */
};

static void print_name(struct drawing *drawing, const char *name, size_t width)
{
    wisp_print_as_markup(drawing->out, wisp_capture_shown(&drawing->capture, name, width));
}

/* As #rrggbb, which every reader of SVG knows. It is the page's light theme. */
static void print_colour(FILE *out, int hue)
{
    static const double lightness = 0.76;
    static const double half_chroma = 0.2;
    static const int channel_offsets[] = {0, 240, 120};
    if (hue == WISP_NO_HUE) {
        fputs("#e3e2de", out);
        return;
    }
    fputc('#', out);
    for (size_t i = 0; i < WISP_COUNT_OF(channel_offsets); i++) {
        double sector = (hue + channel_offsets[i]) % 360 / 30.0;
        double ramp = WISP_MIN(sector - 3, 9 - sector);
        fprintf(out, "%02x", (unsigned)(UINT8_MAX * (lightness - half_chroma * WISP_MAX(-1, WISP_MIN(ramp, 1)))));
    }
}

static double pixels_of(const struct drawing *drawing, uint64_t weight)
{
    return GRAPH_WIDTH * wisp_percent(weight, drawing->selection->total.weight) / 100;
}

static void draw_box(struct drawing *drawing, const struct wisp_node *node, size_t depth, uint64_t weight_before)
{
    FILE *out = drawing->out;
    const struct wisp_profile *profile = drawing->selection->profile;
    const char *name = depth ? profile->functions.items[node->function].name : "all";
    const char *image = depth ? wisp_function_image_name(profile, node->function) : "";
    double x = MARGIN + pixels_of(drawing, weight_before);
    double width = pixels_of(drawing, node->total.weight);
    size_t y = drawing->bottom - depth * ROW_HEIGHT;

    fputs("<g><title>", out);
    print_name(drawing, name, SIZE_MAX);
    fprintf(out, " (%s sample%s, %.2f%%)%s", wisp_format_count(node->total.samples).text,
            node->total.samples == 1 ? "" : "s", wisp_percent(node->total.weight, drawing->selection->total.weight),
            *image ? " in " : "");
    print_name(drawing, image, SIZE_MAX);
    fprintf(out, "</title><rect x=\"%.2f\" y=\"%zu\" width=\"%.2f\" height=\"%d\" rx=\"2\" fill=\"", x, y,
            width - WISP_MIN(1, width / 4), ROW_HEIGHT - 1);
    print_colour(out, depth ? wisp_function_hue(profile, node->function) : WISP_NO_HUE);
    fputs("\"/>", out);
    double room = (width - 2 * LABEL_MARGIN) / CHARACTER_WIDTH;
    if (room >= SHORTEST_LABEL) {
        fprintf(out, "<text x=\"%.2f\" y=\"%zu\">", x + LABEL_MARGIN, y + BASELINE);
        print_name(drawing, name, (size_t)room);
        fputs("</text>", out);
    }
    fputs("</g>\n", out);
}

static bool draw_boxes(struct drawing *drawing, size_t deepest)
{
    /* For each depth, the weight to the left of its next box. */
    WISP_SCOPED_MEMORY uint64_t *before = calloc(deepest + 2, sizeof(*before));
    if (!before)
        return false;
    size_t depth = 0;
    uint32_t node = 0;
    do {
        draw_box(drawing, &drawing->tree.items[node], depth, before[depth]);
        before[depth + 1] = before[depth];
        before[depth] += drawing->tree.items[node].total.weight;
        node = wisp_tree_next(&drawing->tree, node, &depth);
    } while (node);
    return true;
}

/* The description and the findings' causes, a line each. The caller frees it; NULL when out of memory. */
static char *make_caption(struct drawing *drawing)
{
    const struct wisp_findings *findings = &drawing->selection->findings;
    FILE *stream = wisp_capture_begin(&drawing->capture);
    if (!stream)
        return NULL;
    wisp_print_description(&(struct wisp_page){.out = stream, .width = LINE_LENGTH}, drawing->selection);
    for (size_t i = 0; i < findings->count; i++) {
        wisp_text_print_clipped(stream, findings->items[i].message, LINE_LENGTH - WISP_FINDING_NAME_SIZE);
        fputs(" [", stream);
        wisp_text_print(stream, findings->items[i].id);
        fputs("]\n", stream);
    }
    return strdup(wisp_capture_end(&drawing->capture));
}

static void draw_caption(FILE *out, char *caption)
{
    char *rest = NULL;
    size_t y = MARGIN + BASELINE;
    const char *look = "font-weight=\"bold\"";
    for (char *line = strtok_r(caption, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest), y += LINE_HEIGHT) {
        fprintf(out, "<text x=\"%d\" y=\"%zu\" %s>", MARGIN, y, look);
        wisp_print_as_markup(out, line);
        fputs("</text>\n", out);
        look = "fill=\"#666b76\"";
    }
}

static bool draw(struct drawing *drawing)
{
    WISP_SCOPED_MEMORY char *caption = make_caption(drawing);
    if (!caption)
        return false;
    size_t lines = 0;
    for (const char *c = caption; *c; c++)
        lines += *c == '\n';
    size_t deepest = 0;
    size_t depth = 0;
    for (uint32_t node = 0; (node = wisp_tree_next(&drawing->tree, node, &depth)) != 0;)
        deepest = WISP_MAX(deepest, depth);

    drawing->bottom = MARGIN + lines * LINE_HEIGHT + MARGIN + deepest * ROW_HEIGHT;
    size_t height = drawing->bottom + ROW_HEIGHT + MARGIN;
    fprintf(drawing->out,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%zu\" viewBox=\"0 0 %d %zu\" "
            "fill=\"#1f2126\">\n%s<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n",
            WIDTH, height, WIDTH, height, style);
    draw_caption(drawing->out, caption);
    bool had_memory = draw_boxes(drawing, deepest);
    fputs("</svg>\n", drawing->out);
    return had_memory && !drawing->capture.failed;
}

bool wisp_write_svg(FILE *out, const struct wisp_selection *selection)
{
    struct drawing drawing = {.out = out, .selection = selection};
    bool had_memory = wisp_make_call_tree(selection, false, &drawing.tree);
    if (had_memory) {
        wisp_tree_prune(&drawing.tree, (uint64_t)((double)selection->total.weight * NARROWEST_BOX / GRAPH_WIDTH));
        had_memory = draw(&drawing);
    }
    wisp_capture_free(&drawing.capture);
    WISP_FREE_VECTOR(&drawing.tree);
    return had_memory;
}
