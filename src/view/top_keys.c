#include "view/terminal.h"
#include "view/top.h"

static void go_to_top(struct wisp_top_view *view)
{
    view->cursor = 0;
    view->follows_row = false;
}

static void move_cursor(struct wisp_top_view *view, bool is_down, size_t steps)
{
    view->cursor = is_down ? view->cursor + steps : view->cursor - WISP_MIN(steps, view->cursor);
    view->follows_row = view->was_moved = true;
}

static bool type_filter(struct wisp_top_view *view, int key)
{
    size_t length = strlen(view->filter);
    if (key == WISP_KEY_DELETE || key == '\b') {
        while (length > 0 && (view->filter[--length] & 0xc0) == 0x80) { /* a character's later bytes */
        }
    } else if (key == '\r' || key == '\n' || key == WISP_KEY_ESCAPE) {
        view->is_typing = false;
        length = key == WISP_KEY_ESCAPE ? 0 : length;
    } else if (key < ' ' || key >= WISP_KEY_NONE) {
        return false;
    } else if (length + 1 < sizeof(view->filter)) {
        view->filter[length++] = (char)key;
    }
    view->filter[length] = '\0';
    return true;
}

static void show_callers(const struct wisp_top_view *view, struct wisp_top_tally *tally)
{
    WISP_FOR_EACH (row, &tally->rows)
        if ((*row)->key == view->cursor_key)
            wisp_top_set_focus(tally, (*row)->name);
}

static bool change_rows(struct wisp_top_view *view, struct wisp_top_tally *tally, int key)
{
    switch (key) {
    case 's':
        view->order = (view->order + 1) % WISP_TOP_ORDER_COUNT;
        return true;
    case '/':
        wisp_top_set_focus(tally, NULL);
        view->is_typing = true;
        return true;
    case 'c':
    case '\r':
    case '\n':
    case WISP_KEY_RIGHT:
        show_callers(view, tally);
        return true;
    case WISP_KEY_ESCAPE:
    case WISP_KEY_LEFT:
        if (!tally->focus)
            view->filter[0] = '\0';
        wisp_top_set_focus(tally, NULL);
        return true;
    default:
        return false;
    }
}

bool wisp_top_press(struct wisp_top_view *view, struct wisp_top_tally *tally, int key, size_t rows_of_page)
{
    if (key != WISP_KEY_RESIZED)
        view->notice[0] = '\0';
    if ((view->is_typing && type_filter(view, key)) || change_rows(view, tally, key))
        go_to_top(view);
    else if (key == WISP_KEY_UP || key == WISP_KEY_DOWN || key == 'k' || key == 'j')
        move_cursor(view, key == WISP_KEY_DOWN || key == 'j', 1);
    else if (key == WISP_KEY_PAGE_UP || key == WISP_KEY_PAGE_DOWN)
        move_cursor(view, key == WISP_KEY_PAGE_DOWN, rows_of_page);
    else if (key == 'a')
        view->intervals = view->intervals ? 0 : WISP_TOP_RECENT_INTERVALS;
    else
        return false;
    return true;
}
