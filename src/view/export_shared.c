#include "base/text.h"
#include "profile/rows.h"
#include "view/export_formats.h"
#include "view/page_style.h"

struct wisp_amount *wisp_inclusive_amounts(const struct wisp_selection *selection)
{
    const struct wisp_profile *profile = selection->profile;
    struct wisp_amount *amounts = calloc(profile->stacks.count + 1, sizeof(*amounts));
    for (size_t stack = profile->stacks.count; amounts && stack-- > 0;) {
        uint32_t parent = profile->stacks.items[stack].parent;
        wisp_amount_add(&amounts[stack], selection->of_stack.items[stack]);
        if (parent != WISP_NONE)
            wisp_amount_add(&amounts[parent], amounts[stack]);
    }
    return amounts;
}

const char **wisp_function_files(const struct wisp_profile *profile)
{
    const char **files = calloc(profile->functions.count + 1, sizeof(*files));
    WISP_FOR_EACH (line, &profile->lines)
        if (files && !files[line->function])
            files[line->function] = line->file;
    return files;
}

static int compare_moments(const void *left, const void *right)
{
    const struct wisp_moment *a = left;
    const struct wisp_moment *b = right;
    return a->time != b->time ? WISP_COMPARE(a->time, b->time) : WISP_COMPARE(a->cell, b->cell);
}

struct wisp_moment *wisp_sorted_moments(const struct wisp_selection *selection, size_t *count)
{
    const struct wisp_profile *profile = selection->profile;
    WISP_SCOPED_MEMORY bool *is_selected = wisp_mark_cells(selection, selection->event);
    struct wisp_moment *moments = is_selected ? calloc(profile->moments.count + 1, sizeof(*moments)) : NULL;
    *count = 0;
    if (!moments)
        return NULL;
    WISP_FOR_EACH (moment, &profile->moments)
        if (is_selected[moment->cell])
            moments[(*count)++] = *moment;
    qsort(moments, *count, sizeof(*moments), compare_moments);
    return moments;
}

bool wisp_find_main_image(const struct wisp_selection *selection, uint32_t *image)
{
    struct wisp_rows rows = {0};
    bool had_memory = wisp_make_rows(selection, WISP_BY_IMAGE, &rows);
    uint64_t most = 0;
    *image = rows.count > 0 ? rows.items[0].item : WISP_NONE;
    for (size_t i = 0; i < rows.count && !selection->filters.image; i++) {
        const struct wisp_profile_image *own = &selection->profile->images.items[rows.items[i].item];
        if (own->entry.kind == WISP_IMAGE_FILE && !wisp_names_library(own->name) && rows.items[i].total.weight > most) {
            most = rows.items[i].total.weight;
            *image = rows.items[i].item;
        }
    }
    WISP_FREE_VECTOR(&rows);
    return had_memory;
}

uint64_t wisp_link_address(const struct wisp_profile_image *image, uint64_t offset)
{
    return wisp_image_entry_address(&image->entry, offset) + image->files.kernel_origin;
}

bool wisp_is_space(uint32_t code_point)
{
    static const uint32_t spaces[] = {' ', 0xa0, 0x1680, 0x202f, 0x205f, 0x3000, 0xfeff};
    for (size_t i = 0; i < WISP_COUNT_OF(spaces); i++)
        if (code_point == spaces[i])
            return true;
    return code_point >= 0x2000 && code_point <= 0x200a;
}

void wisp_print_escaping_first(FILE *out, const char *text, const char *misleading)
{
    uint32_t first = 0;
    if (*text && (strchr(misleading, *text) || (wisp_utf8_decode(text, &first) && wisp_is_space(first))))
        fprintf(out, "\\x%02x", (uint8_t)*text++);
    wisp_text_print(out, text);
}
