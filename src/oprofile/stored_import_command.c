/* opimport. The other commands read foreign sample files directly, so this is only for scripts that still call it. */
#include <sys/stat.h>

#include "base/text.h"
#include "oprofile/archive_files.h"
#include "oprofile/report_commands.h"
#include "source/stored_file.h"

struct import {
    struct wisp_op_query query;
    const char *abi_path, *output_path;
    bool is_forced, is_verbose;
};

#define FLAG(...) WISP_OP_FLAG(struct import, __VA_ARGS__)

static const struct wisp_op_flag flags[] = {
    FLAG(output_path, 'o', "output", "FILE", "the sample file to write, or to add to"),
    FLAG(abi_path, 'a', "abi", "FILE", "not needed: a sample file shows its own layout"),
    FLAG(is_forced, 'f', "force", NULL, "not needed: a file is always converted"),
    FLAG(is_verbose, 'V', "verbose", NULL, "say what was read"),
    {0},
};

static bool convert(struct import *import, const char *input, wisp_stored_counts *counts, struct wisp_buffer *file)
{
    struct wisp_stored_header header;
    struct wisp_error error;
    struct stat status;
    bool adds = stat(import->output_path, &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0 &&
                !wisp_op_is_same_file(input, import->output_path);
    if ((adds && !wisp_stored_read(import->output_path, &header, counts, &error)) ||
        !wisp_stored_read(input, &header, counts, &error))
        return wisp_op_say("error: %s", error.finding.message);
    if (import->is_verbose)
        wisp_op_say("%s is of format 0x%x; writing %zu counts", input, (unsigned)header.format, counts->count);
    wisp_stored_encode(file, &header, counts);
    wisp_op_check(!file->failed);
    return wisp_op_write_file(&import->query, import->output_path, (struct wisp_bytes){file->data, file->size});
}

static bool run(struct import *import)
{
    if (import->query.operands.count != 1)
        return wisp_op_say("error: must specify exactly 1 input file");
    if (!import->output_path)
        return wisp_op_say("error: must specify an output file with --output");
    const char *input = import->query.operands.items[0];
    if (wisp_ends_with(input, ".wisp"))
        return wisp_op_is_same_file(input, import->output_path) ||
               wisp_op_copy_into(&import->query, import->output_path, "", input);
    wisp_stored_counts counts = {0};
    struct wisp_buffer file = {0};
    bool is_converted = convert(import, input, &counts, &file);
    WISP_FREE_VECTOR(&counts);
    wisp_buffer_free(&file);
    return is_converted;
}

int wisp_opimport_command(int count, char **arguments)
{
    static const struct wisp_op_flag *const tables[] = {flags, NULL};
    struct import import = {.query = {.tool = "opimport", .example = "-o converted TIMER.0.0.all.all.all"}};
    int status = wisp_op_query_parse(&import.query, tables, "SAMPLE_FILE", count, arguments);
    if (status == WISP_OP_GO_ON)
        status = run(&import) ? EXIT_SUCCESS : EXIT_FAILURE;
    wisp_op_query_free(&import.query);
    return status;
}
