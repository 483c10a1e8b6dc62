#include "view/gmon_file.h"

#define MAX_BINS (256 * WISP_MIB)

enum {
    GMON_VERSION = 1,
    SPARE_HEADER_BYTES = 12,
    HISTOGRAM_TAG = 0,
    ARC_TAG = 1,
    UNIT_SIZE = 16, /* its name, padded, and then one letter */
};

static void put_number(struct wisp_gmon *gmon, uint64_t value, size_t width)
{
    for (size_t i = 0; i < width; i++)
        wisp_put_fixed(&gmon->bytes, value >> 8 * (gmon->big_endian ? width - 1 - i : i), 1);
}

void wisp_gmon_put_header(struct wisp_gmon *gmon)
{
    wisp_put_bytes(&gmon->bytes, "gmon", strlen("gmon"));
    put_number(gmon, GMON_VERSION, sizeof(uint32_t));
    wisp_put_bytes(&gmon->bytes, (const uint8_t[SPARE_HEADER_BYTES]){0}, SPARE_HEADER_BYTES);
}

bool wisp_gmon_can_hold(const struct wisp_gmon_histogram *histogram)
{
    return histogram->low <= histogram->high && (histogram->high - histogram->low) / histogram->bin_size < MAX_BINS;
}

static void put_unit(struct wisp_gmon *gmon, uint32_t hertz)
{
    char unit[UNIT_SIZE] = "";
    snprintf(unit, sizeof(unit), "%s", hertz ? "seconds" : "samples");
    unit[UNIT_SIZE - 1] = hertz ? 's' : '1';
    put_number(gmon, WISP_MAX(hertz, 1), sizeof(uint32_t));
    wisp_put_bytes(&gmon->bytes, unit, sizeof(unit));
}

uint64_t wisp_gmon_put_histogram(struct wisp_gmon *gmon, struct wisp_gmon_histogram *histogram)
{
    uint64_t low = histogram->low - histogram->low % histogram->bin_size;
    size_t bin_count = (size_t)((histogram->high - low) / histogram->bin_size) + 1;
    WISP_SCOPED_MEMORY uint16_t *bins = calloc(bin_count, sizeof(*bins));
    if (!bins) {
        gmon->bytes.failed = true;
        return 0;
    }
    uint64_t left = 0;
    WISP_FOR_EACH (spot, &histogram->spots) {
        uint16_t *bin = &bins[(spot->address - low) / histogram->bin_size];
        uint64_t taken = WISP_MIN(spot->count, (uint64_t)(UINT16_MAX - *bin));
        *bin = (uint16_t)(*bin + taken);
        spot->count -= taken;
        left += spot->count;
    }
    put_number(gmon, HISTOGRAM_TAG, 1);
    put_number(gmon, low, gmon->word_size);
    put_number(gmon, low + bin_count * histogram->bin_size, gmon->word_size);
    put_number(gmon, bin_count, sizeof(uint32_t));
    put_unit(gmon, histogram->hertz);
    for (size_t i = 0; i < bin_count; i++)
        put_number(gmon, bins[i], sizeof(uint16_t));
    return left;
}

void wisp_gmon_put_arc(struct wisp_gmon *gmon, uint64_t caller, uint64_t callee, uint64_t count)
{
    put_number(gmon, ARC_TAG, 1);
    put_number(gmon, caller, gmon->word_size);
    put_number(gmon, callee, gmon->word_size);
    put_number(gmon, WISP_MIN(count, UINT32_MAX), sizeof(uint32_t));
}
