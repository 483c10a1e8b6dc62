/* opgprof: one image's samples as a gmon.out, in the image's word size and byte order, which is what gprof expects. */
#include <inttypes.h>

#include "oprofile/archive_files.h"
#include "oprofile/report_commands.h"
#include "oprofile/report_table.h"
#include "view/gmon_file.h"

enum {
    INSTRUCTION_ALIGNMENT = 4,
    WIDE_BIN = 8,
};

struct gprof {
    struct wisp_op_query query;
    const char *output_path;

    struct wisp_op_spec spec;
    struct wisp_op_data data;
    struct wisp_op_table table;
    struct wisp_op_image *image;
    struct wisp_gmon file;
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

static bool put_histogram(struct gprof *gprof)
{
    struct wisp_gmon_histogram histogram = {.low = UINT64_MAX, .bin_size = WIDE_BIN};
    WISP_FOR_EACH (spot, &gprof->table.spots) {
        histogram.low = WISP_MIN(histogram.low, spot->address);
        histogram.high = WISP_MAX(histogram.high, spot->address);
        if (spot->address % INSTRUCTION_ALIGNMENT != 0)
            histogram.bin_size = WISP_GMON_NARROWEST_BIN;
    }
    if (!wisp_gmon_can_hold(&histogram))
        return wisp_op_say("opgprof error: the samples do not lie in the code of %s", gprof->image->file_path);

    WISP_FOR_EACH (row, &gprof->table.rows)
        WISP_FOR_EACH (spot, &(*row)->spots)
            wisp_op_check(WISP_PUSH(&histogram.spots, (struct wisp_gmon_spot){spot->address, spot->counts[0]}));
    uint64_t dropped = wisp_gmon_put_histogram(&gprof->file, &histogram);
    if (dropped > 0)
        wisp_op_say("warning: gmon.out holds at most 65535 samples of an address; %" PRIu64 " are left out", dropped);
    WISP_FREE_VECTOR(&histogram.spots);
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
    wisp_gmon_put_arc(&gprof->file, ends[0], ends[1], arc.count);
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
    gprof->file.word_size = gprof->image->binary->word_size;
    gprof->file.big_endian = gprof->image->binary->big_endian;
    wisp_gmon_put_header(&gprof->file);
    if (!put_histogram(gprof))
        return false;
    put_arcs(gprof);
    wisp_op_check(!gprof->file.bytes.failed);
    wisp_op_data_print_findings(&gprof->data);
    return wisp_op_write_file(&gprof->query, gprof->output_path,
                              (struct wisp_bytes){gprof->file.bytes.data, gprof->file.bytes.size});
}

int wisp_opgprof_command(int count, char **arguments)
{
    static const struct wisp_op_flag *const tables[] = {flags, wisp_op_data_flags, NULL};
    struct gprof gprof = {
        .query = {.tool = "opgprof", .example = "./app && gprof -p ./app", .merge = WISP_OP_MERGE_ALL},
        .output_path = "gmon.out",
        .data = {.query = &gprof.query, .spec = &gprof.spec, .wants_arcs = true},
        .table = {.data = &gprof.data, .wants_spots = true}};
    int status = wisp_op_query_parse(&gprof.query, tables, "BINARY [SPECIFICATION...]", count, arguments);
    if (status == WISP_OP_GO_ON)
        status = run(&gprof) ? EXIT_SUCCESS : EXIT_FAILURE;
    wisp_buffer_free(&gprof.file.bytes);
    wisp_op_table_free(&gprof.table);
    wisp_op_data_free(&gprof.data);
    wisp_op_query_free(&gprof.query);
    return status;
}
