#include "stat/sheet.h"

void wisp_sheet_free(struct wisp_sheet *sheet)
{
    WISP_FOR_EACH (row, sheet)
        free(row->observations);
    WISP_FREE_VECTOR(sheet);
}

static struct wisp_sheet_row *add_row(struct wisp_sheet *sheet, struct wisp_meter_site site, size_t event_count)
{
    struct wisp_observation *observations = calloc(event_count, sizeof(*observations));
    if (observations && WISP_PUSH(sheet, (struct wisp_sheet_row){site, observations}))
        return &sheet->items[sheet->count - 1];
    free(observations);
    return NULL;
}

static struct wisp_sheet_row *row_for(struct wisp_sheet *sheet, const struct wisp_stat_request *request,
                                      struct wisp_meter_place *place)
{
    if (request->split == WISP_NO_SPLIT)
        return &sheet->items[0];
    if (request->split == WISP_BY_THREAD) {
        wisp_place_note_name(place);
        return add_row(sheet, place->site, request->event_count);
    }
    WISP_FOR_EACH (row, sheet)
        if (row->site.cpu == place->site.cpu)
            return row;
    return add_row(sheet, (struct wisp_meter_site){.cpu = place->site.cpu}, request->event_count);
}

bool wisp_sheet_read(struct wisp_sheet *sheet, struct wisp_meter *meter)
{
    size_t event_count = meter->request->event_count;
    wisp_sheet_free(sheet);
    if (!add_row(sheet, (struct wisp_meter_site){.cpu = WISP_ANY_CPU}, event_count))
        return false;
    WISP_FOR_EACH (place, &meter->places) {
        struct wisp_sheet_row *row = row_for(sheet, meter->request, place);
        if (!row)
            return false;
        wisp_meter_observe(meter, place, row->observations);
    }
    struct wisp_observation *total = sheet->items[0].observations;
    for (size_t row = 1; row < sheet->count; row++) {
        for (size_t i = 0; i < event_count; i++) {
            wisp_reading_add(&total[i].reading, sheet->items[row].observations[i].reading);
            wisp_add_doubt(&total[i], sheet->items[row].observations[i].doubt);
        }
    }
    return true;
}
