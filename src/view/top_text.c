#include <stdarg.h>

#include "base/text.h"
#include "view/terminal.h"
#include "view/top.h"

enum {
    NUMBERS_WIDTH = 16,
    GAP = 2,
    WIDEST_IMAGE = 20,
    NARROWEST_WITH_IMAGE = 50
};

const char *const wisp_top_order_names[WISP_TOP_ORDER_COUNT + 1] = {
    [WISP_TOP_BY_SELF] = "self",
    [WISP_TOP_BY_TOTAL] = "total",
    [WISP_TOP_BY_NAME] = "name",
};

struct sheet {
    FILE *out;
    struct wisp_top_view *view;
    struct wisp_top_tally *tally;
    size_t width;
};

WISP_PRINTF(2, 3) static void print_line(const struct sheet *sheet, const char *format, ...)
{
    char text[2 * WISP_KIB];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    wisp_text_print_clipped(sheet->out, text, sheet->view->is_screen ? sheet->width : SIZE_MAX);
    fputc('\n', sheet->out);
}

static uint64_t weight_of(const struct sheet *sheet, const struct wisp_top_row *row, enum wisp_top_measure measure)
{
    return wisp_top_over(&row->weights[measure], sheet->view->intervals);
}

/* Brings the rows to show to the front, in order, and returns their number. */
static size_t choose_rows(const struct sheet *sheet)
{
    const struct wisp_top_view *view = sheet->view;
    bool has_focus = sheet->tally->focus != NULL;
    size_t count = 0;
    WISP_FOR_EACH (item, &sheet->tally->rows) {
        struct wisp_top_row *row = *item;
        uint64_t weight = weight_of(sheet, row, has_focus ? WISP_TOP_CALLS : WISP_TOP_TOTAL);
        bool is_shown =
            weight > 0 && (has_focus || strcasestr(row->name, view->filter) || strcasestr(row->image, view->filter));
        if (!has_focus && view->order != WISP_TOP_BY_TOTAL)
            weight = view->order == WISP_TOP_BY_SELF ? weight_of(sheet, row, WISP_TOP_SELF) : 0;
        row->rank = is_shown ? weight + 1 : 0;
        count += is_shown;
    }
    wisp_top_sort(sheet->tally);
    return count;
}

static void place_cursor(const struct sheet *sheet, size_t count, size_t row_limit)
{
    struct wisp_top_view *view = sheet->view;
    struct wisp_top_row *const *rows = sheet->tally->rows.items;
    for (size_t i = 0; view->follows_row && !view->was_moved && i < count; i++)
        if (rows[i]->key == view->cursor_key)
            view->cursor = i;
    view->was_moved = false;
    view->cursor = WISP_MIN(view->cursor, count ? count - 1 : 0);
    view->cursor_key = count ? rows[view->cursor]->key : 0;
    view->first_shown = WISP_MIN(view->first_shown, view->cursor);
    if (view->cursor >= view->first_shown + row_limit)
        view->first_shown = view->cursor + 1 - row_limit;
}

static void print_heading(const struct sheet *sheet)
{
    const struct wisp_top_view *view = sheet->view;
    uint64_t span = view->intervals ? WISP_MIN(view->intervals * view->interval, view->elapsed) : view->elapsed;
    print_line(sheet, "top at %.1f s: %s", wisp_seconds(view->elapsed), view->target);
    print_line(sheet, "%s samples of %s (%s) in %s %.1f s; %s lost%s%s",
               wisp_format_count(wisp_top_over(&sheet->tally->samples, view->intervals)).text, view->event,
               view->source, view->intervals ? "the last" : "all", wisp_seconds(span),
               wisp_format_count(view->lost).text, *view->filter ? "; filter: " : "", view->filter);
    if (sheet->tally->focus)
        print_line(sheet, "Callers of %s", sheet->tally->focus);
    else if (view->is_screen && *view->finding->message)
        print_line(sheet, "[%s] %s", view->finding->id, view->finding->message);
    else if (view->is_screen)
        fputc('\n', sheet->out);
}

static void print_columns(const struct sheet *sheet, const char *numbers, const char *name, const char *image)
{
    size_t image_width = sheet->width < NARROWEST_WITH_IMAGE ? 0 : WIDEST_IMAGE;
    size_t before_image = sheet->width - WISP_MIN(image_width + GAP, sheet->width);
    size_t used = wisp_text_print_clipped(sheet->out, numbers, sheet->width);
    size_t room = (image_width ? before_image : sheet->width) - used;
    bool is_screen = sheet->view->is_screen;
    used += wisp_text_print_clipped(sheet->out, name, is_screen ? room : SIZE_MAX);
    if (image_width) {
        fprintf(sheet->out, "%*s", (int)(WISP_MAX(before_image, used) - used + GAP), "");
        wisp_text_print_clipped(sheet->out, image, is_screen ? image_width : SIZE_MAX);
    }
    fputc('\n', sheet->out);
}

static void print_row(const struct sheet *sheet, const struct wisp_top_row *row)
{
    const struct wisp_top_tally *tally = sheet->tally;
    uint64_t all = wisp_top_over(&tally->weight, sheet->view->intervals);
    double first = tally->focus ? wisp_percent(weight_of(sheet, row, WISP_TOP_CALLS),
                                               wisp_top_over(&tally->weight_of_focus, sheet->view->intervals))
                                : wisp_percent(weight_of(sheet, row, WISP_TOP_SELF), all);
    char numbers[2 * NUMBERS_WIDTH];
    snprintf(numbers, sizeof(numbers), "%5.1f%% %6.1f%%  ", first,
             wisp_percent(weight_of(sheet, row, WISP_TOP_TOTAL), all));
    print_columns(sheet, numbers, row->name, row->image);
}

static void print_titles(const struct sheet *sheet)
{
    static const char *const titles[WISP_TOP_ORDER_COUNT] = {" >self   total  ", "  self  >total  ",
                                                             "  self   total >"};
    bool has_focus = sheet->tally->focus != NULL;
    print_columns(sheet, has_focus ? ">calls   total  " : titles[sheet->view->order], has_focus ? "caller" : "function",
                  "image");
}

static void print_last_line(const struct sheet *sheet)
{
    const struct wisp_top_view *view = sheet->view;
    if (view->is_typing)
        print_line(sheet, "filter: %s_", view->filter);
    else if (*view->notice)
        print_line(sheet, "%s", view->notice);
    else
        print_line(sheet, "q quit  %s  Enter callers  a %s  w save",
                   sheet->tally->focus ? "Esc back" : "s sort  / filter", view->intervals ? "all time" : "recent");
}

static const char *explain_no_rows(const struct sheet *sheet)
{
    if (wisp_top_over(&sheet->tally->samples, 0) == 0)
        return "(no samples yet: the target is idle, or symbols are still being read)";
    return *sheet->view->filter || sheet->tally->focus ? "(no sample matches)" : "(no samples)";
}

void wisp_top_print(FILE *out, struct wisp_top_view *view, struct wisp_top_tally *tally, size_t width, size_t row_limit)
{
    const struct sheet sheet = {out, view, tally, width};
    size_t count = choose_rows(&sheet);
    if (view->is_screen)
        place_cursor(&sheet, count, row_limit);
    size_t first = view->is_screen ? view->first_shown : 0;
    print_heading(&sheet);
    print_titles(&sheet);
    for (size_t i = first; i - first < row_limit && (i < count || i == 0 || view->is_screen); i++) {
        if (i >= count) {
            print_line(&sheet, "%s", i > 0 ? "" : explain_no_rows(&sheet));
            continue;
        }
        if (view->is_screen && i == view->cursor)
            fputs(WISP_REVERSE_VIDEO, out);
        print_row(&sheet, tally->rows.items[i]);
    }
    if (view->is_screen)
        print_last_line(&sheet);
}
