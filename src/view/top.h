/* What `top` shows, as a screen or as a plain snapshot, and the keys that change it. */
#pragma once

#include "profile/top_tally.h"

enum wisp_top_order {
    WISP_TOP_BY_SELF,
    WISP_TOP_BY_TOTAL,
    WISP_TOP_BY_NAME,
    WISP_TOP_ORDER_COUNT
};

/* As --sort spells them; ends with NULL. */
extern const char *const wisp_top_order_names[WISP_TOP_ORDER_COUNT + 1];

enum {
    WISP_TOP_FILTER_SIZE = 128,
    WISP_TOP_LINES_AROUND_ROWS = 5
};

struct wisp_top_view {
    const char *target, *event, *source;
    uint64_t elapsed, interval, lost;
    const struct wisp_finding *finding; /* its message is empty if there is none */

    unsigned intervals; /* the latest so many are shown; 0 for the whole run */
    unsigned order;
    char filter[WISP_TOP_FILTER_SIZE];

    /* Only a screen has these. */
    bool is_screen, is_typing;
    char notice[WISP_FINDING_TEXT_SIZE]; /* stands in for the list of keys, until the next key */
    size_t first_shown, cursor;
    uint64_t cursor_key; /* of the row under the cursor */
    bool follows_row;    /* the cursor stays on that row as the order changes */
    bool was_moved;      /* by a key, since the last screen */
};

/* At most `row_limit` rows, in lines of at most `width` columns. It sorts the tally. */
void wisp_top_print(FILE *out, struct wisp_top_view *view, struct wisp_top_tally *tally, size_t width,
                    size_t row_limit);
/* For a byte or an enum wisp_key. False if the key is not the view's. */
bool wisp_top_press(struct wisp_top_view *view, struct wisp_top_tally *tally, int key, size_t rows_of_page);
