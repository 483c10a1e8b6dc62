/* opgprof: one image's samples as a gmon.out, in the image's word size and byte order, which is what gprof expects. */
#include <inttypes.h>

#include "oprofile/archive_files.h"
#include "oprofile/report_commands.h"
#include "oprofile/report_table.h"

#define MAX_BINS (256 * WISP_MIB)

enum {
    GMON_VERSION = 1,
    SPARE_HEADER_BYTES = 12,
    HISTOGRAM_TAG = 0,
    ARC_TAG = 1,
    INSTRUCTION_ALIGNMENT = 4,
    NARROW_BIN = 2,
    WIDE_BIN = 8,
};

struct gprof {
    struct wisp_op_query query;
    const char *output_path;

    struct wisp_op_spec spec;
    struct wisp_op_data data;
    struct wisp_op_table table;
    struct wisp_op_image *image;
    struct wisp_buffer file;
};

#define FLAG(...) WISP_OP_FLAG(struct gprof, __VA_ARGS__)

static const struct wisp_op_flag flags[] = {
    FLAG(output_path, 'o', "output-filename", "FILE", "write there, not to gmon.out"),
    FLAG(query.threshold_text, 't', "threshold", "PERCENT", "leave out symbols with a smaller share"),
    {0},
};

/* A program is taken without its libraries. Anything else must be a single image. */
static bool choose_image(struct gprof *gprof)
{
    struct wisp_op_data *data = &gprof->data;
    bool has_program = false;
    WISP_FOR_EACH (sheet, &data->sheets)
        has_program = has_program || (!sheet->callee && wisp_op_sheet_is_own(sheet));
    size_t kept = 0;
    WISP_FOR_EACH (sheet, &data->sheets) {
        bool is_current = sheet->image->name == sheet->image->path;
        if (is_current && (has_program ? wisp_op_sheet_is_own(sheet) : !sheet->callee || sheet->callee == sheet->image))
            data->sheets.items[kept++] = *sheet;
        else
            WISP_FREE_VECTOR(&sheet->counts);
    }
    data->sheets.count = kept;
    wisp_op_data_classify(data, true);
    if (data->classes.count != 1 || data->has_several_applications)
        return wisp_op_say("error: specify exactly one binary to process and give an event: or count: specification "
                           "if necessary");
    gprof->image = data->classes.items[0].first->image;
    wisp_op_image_find_files(data, gprof->image);
    return gprof->image->binary ||
           wisp_op_say("opgprof error: %s, as it was profiled, is needed; give its folder with -p", gprof->image->path);
}

static void put_number(struct gprof *gprof, uint64_t value, size_t width)
{
    for (size_t i = 0; i < width; i++)
        wisp_put_fixed(&gprof->file, value >> 8 * (gprof->image->binary->big_endian ? width - 1 - i : i), 1);
}

static void put_address(struct gprof *gprof, uint64_t address)
{
    put_number(gprof, address, gprof->image->binary->word_size);
}

static bool put_histogram(struct gprof *gprof)
{
    static const char unit[] = "samples\0\0\0\0\0\0\0\0"
                               "1";
    uint64_t low = UINT64_MAX;
    uint64_t high = 0;
    uint64_t bin = WIDE_BIN;
    WISP_FOR_EACH (spot, &gprof->table.spots) {
        low = WISP_MIN(low, spot->address);
        high = WISP_MAX(high, spot->address);
        if (spot->address % INSTRUCTION_ALIGNMENT != 0)
            bin = NARROW_BIN;
    }
    low -= low % bin;
    uint64_t bin_count = (high - low) / bin + 1;
    if (gprof->table.spots.count == 0 || bin_count > MAX_BINS)
        return wisp_op_say("opgprof error: the samples do not lie in the code of %s", gprof->image->file_path);

    uint16_t *bins = wisp_op_allocate(&gprof->query, (size_t)bin_count, sizeof(*bins));
    uint64_t dropped = 0;
    WISP_FOR_EACH (row, &gprof->table.rows) {
        WISP_FOR_EACH (spot, &(*row)->spots) {
            uint16_t *count = &bins[(spot->address - low) / bin];
            uint64_t sum = *count + spot->counts[0];
            *count = (uint16_t)WISP_MIN(sum, UINT16_MAX);
            dropped += sum - *count;
        }
    }
    if (dropped > 0)
        wisp_op_say("warning: gmon.out holds at most 65535 samples of an address; %" PRIu64 " are left out", dropped);
    put_number(gprof, HISTOGRAM_TAG, 1);
    put_address(gprof, low);
    put_address(gprof, low + bin_count * bin);
    put_number(gprof, bin_count, sizeof(uint32_t));
    put_number(gprof, 1, sizeof(uint32_t)); /* samples to the unit */
    wisp_put_bytes(&gprof->file, unit, sizeof(unit) - 1);
    for (size_t i = 0; i < bin_count; i++)
        put_number(gprof, bins[i], sizeof(uint16_t));
    return true;
}

static void put_arc(struct gprof *gprof, struct wisp_stored_count arc)
{
    uint64_t ends[] = {wisp_arc_caller(arc.key), wisp_arc_callee(arc.key)};
    for (size_t i = 0; i < WISP_COUNT_OF(ends); i++) {
        const struct wisp_op_symbol *symbol = wisp_op_image_symbol(&gprof->data, gprof->image, ends[i]);
        if (!symbol)
            return;
        ends[i] = wisp_op_image_address(gprof->image, symbol, ends[i]);
    }
    put_number(gprof, ARC_TAG, 1);
    put_address(gprof, ends[0]);
    put_address(gprof, ends[1]);
    put_number(gprof, WISP_MIN(arc.count, UINT32_MAX), sizeof(uint32_t));
}

static void put_arcs(struct gprof *gprof)
{
    wisp_stored_counts arcs = {0};
    WISP_FOR_EACH (sheet, &gprof->data.sheets)
        for (size_t i = 0; sheet->callee && i < sheet->counts.count; i++)
            wisp_op_check(WISP_PUSH(&arcs, sheet->counts.items[i]));
    WISP_SORT(&arcs, wisp_compare_keys);
    WISP_FOR_EACH (arc, &arcs) {
        if (arc + 1 < arcs.items + arcs.count && arc[1].key == arc->key)
            arc[1].count += arc->count;
        else
            put_arc(gprof, *arc);
    }
    WISP_FREE_VECTOR(&arcs);
}

static bool run(struct gprof *gprof)
{
    if (!wisp_op_query_settle(&gprof->query) || !wisp_op_spec_parse_one(&gprof->query, &gprof->spec) ||
        !wisp_op_data_load(&gprof->data) || !choose_image(gprof))
        return false;
    wisp_op_table_build(&gprof->table);
    wisp_op_table_trim(&gprof->table);
    wisp_put_bytes(&gprof->file, "gmon", strlen("gmon"));
    put_number(gprof, GMON_VERSION, sizeof(uint32_t));
    wisp_put_bytes(&gprof->file, (const uint8_t[SPARE_HEADER_BYTES]){0}, SPARE_HEADER_BYTES);
    if (!put_histogram(gprof))
        return false;
    put_arcs(gprof);
    wisp_op_check(!gprof->file.failed);
    wisp_op_data_print_findings(&gprof->data);
    return wisp_op_write_file(&gprof->query, gprof->output_path,
                              (struct wisp_bytes){gprof->file.data, gprof->file.size});
}

int wisp_opgprof_command(int count, char **arguments)
{
    static const struct wisp_op_flag *const tables[] = {flags, wisp_op_data_flags, NULL};
    struct gprof gprof = {.query = {.tool = "opgprof", .merge = WISP_OP_MERGE_ALL},
                          .output_path = "gmon.out",
                          .data = {.query = &gprof.query, .spec = &gprof.spec, .wants_arcs = true},
                          .table = {.data = &gprof.data, .wants_spots = true}};
    int status = wisp_op_query_parse(&gprof.query, tables, "BINARY [SPECIFICATION...]", count, arguments);
    if (status == WISP_OP_GO_ON)
        status = run(&gprof) ? EXIT_SUCCESS : EXIT_FAILURE;
    wisp_buffer_free(&gprof.file);
    wisp_op_table_free(&gprof.table);
    wisp_op_data_free(&gprof.data);
    wisp_op_query_free(&gprof.query);
    return status;
}
